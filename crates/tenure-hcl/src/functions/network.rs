//! IP address ranges.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use super::{Call, Function, MANY};
use crate::Value;
use crate::error::{Error, Result};

pub(super) const FUNCTIONS: &[Function] = &[
    ("cidrhost", 2..=2, cidrhost),
    ("cidrnetmask", 1..=1, |c| {
        let network = Network::parse(&c[0])?;
        in_range((network.width == 32).then(|| network.address(!network.last_host()).into()))
    }),
    ("cidrsubnet", 3..=3, cidrsubnet),
    ("cidrsubnets", 1..=MANY, cidrsubnets),
];

#[derive(Clone, Copy)]
struct Network {
    first: u128,
    prefix: u32,
    /// 32 or 128.
    width: u32,
}

fn in_range<T>(result: Option<T>) -> Result<T> {
    result.ok_or_else(|| Error::Invalid("the address range is not valid or too small".into()))
}

impl Network {
    fn parse(value: &Value) -> Result<Self> {
        let text = value.text()?;
        let (address, prefix) = in_range(text.split_once('/'))?;
        let (first, width) = match in_range(address.parse().ok())? {
            IpAddr::V4(address) => (address.to_bits().into(), 32),
            IpAddr::V6(address) => (address.to_bits(), 128),
        };
        let network = Self {
            first,
            width,
            prefix: in_range(prefix.parse().ok().filter(|prefix| *prefix <= width))?,
        };
        Ok(Self { first: first & !network.last_host(), ..network })
    }

    fn last_host(self) -> u128 {
        u128::MAX.checked_shr(128 - (self.width - self.prefix)).unwrap_or(0)
    }

    fn address(self, bits: u128) -> String {
        if self.width == 32 {
            Ipv4Addr::from_bits(bits as u32).to_string()
        } else {
            Ipv6Addr::from_bits(bits).to_string()
        }
    }

    /// The first subnet whose prefix is longer by `bits`.
    fn narrowed(self, bits: &Value) -> Result<Self> {
        let prefix =
            u32::try_from(bits.integer()?).ok().and_then(|bits| bits.checked_add(self.prefix));
        Ok(Self { prefix: in_range(prefix.filter(|prefix| *prefix <= self.width))?, ..self })
    }

    /// The range of the size of `subnet` that starts `offset` addresses into this one.
    fn subnet_at(self, subnet: Self, offset: Option<u128>) -> Result<Value> {
        let offset = in_range(offset.filter(|offset| *offset <= self.last_host()))?;
        Ok(format!("{}/{}", self.address(self.first + offset), subnet.prefix).into())
    }
}

fn cidrhost(call: &Call) -> Result<Value> {
    let (network, number) = (Network::parse(&call[0])?, call[1].integer()?);
    let distance = u128::from(number.unsigned_abs());
    let host =
        if number < 0 { network.last_host().checked_sub(distance - 1) } else { Some(distance) };
    Ok(network
        .address(network.first + in_range(host.filter(|host| *host <= network.last_host()))?)
        .into())
}

fn cidrsubnet(call: &Call) -> Result<Value> {
    let network = Network::parse(&call[0])?;
    let (subnet, number) = (network.narrowed(&call[1])?, u128::try_from(call[2].integer()?).ok());
    network.subnet_at(
        subnet,
        number.and_then(|number| number.checked_mul(subnet.last_host().saturating_add(1))),
    )
}

fn cidrsubnets(call: &Call) -> Result<Value> {
    let (network, mut used) = (Network::parse(&call[0])?, 0_u128);
    let next = |bits: &Value| {
        let subnet = network.narrowed(bits)?;
        let size = subnet.last_host().saturating_add(1);
        let offset = used.checked_next_multiple_of(size);
        used = offset.unwrap_or(used).saturating_add(size);
        network.subnet_at(subnet, offset)
    };
    call[1..].iter().map(next).collect()
}

//! The module registry protocol: from an address and a version constraint to a download location.

use std::time::Duration;

use semver::Version;
use serde_json::Value;
use tenure_model::Json;

const DEFAULT_HOST: &str = "registry.terraform.io";
const TIMEOUT: Duration = Duration::from_secs(20);

/// The source address from which the newest version that fits `constraint` is downloaded.
pub(super) fn location(address: &str, constraint: &str) -> Result<String, String> {
    let (host, module) = address
        .split_once('/')
        .filter(|_| address.matches('/').count() == 3)
        .unwrap_or((DEFAULT_HOST, address));
    if !address.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:".contains(c)) {
        return Err("it is not a registry address".to_owned());
    }
    let is_loopback = matches!(host.split(':').next(), Some("127.0.0.1" | "localhost"));
    let origin = format!("{}://{host}", if is_loopback { "http" } else { "https" });
    let services = get(&format!("{origin}/.well-known/terraform.json"))?.0;
    let base = match services["modules.v1"].text().trim_end_matches('/') {
        url if url.starts_with("https://") => url.to_owned(),
        path if path.starts_with('/') => format!("{origin}{path}"),
        _ => return Err(format!("{host} is not a module registry")),
    };
    let listed = get(&format!("{base}/{module}/versions"))?.0;
    let versions =
        listed["modules"][0]["versions"].items().iter().map(|entry| entry["version"].text());
    let fitting = versions
        .filter_map(|text| Some((parse(text)?.0, text)))
        .filter(|(version, _)| allows(constraint, version));
    let (_, newest) = fitting.max().ok_or("the registry has no version that fits")?;
    let (body, header) = get(&format!("{base}/{module}/{newest}/download"))?;
    Ok(header.unwrap_or_else(|| body["location"].text().to_owned()))
}

/// The JSON body, if any, and the `X-Terraform-Get` header.
fn get(url: &str) -> Result<(Value, Option<String>), String> {
    let roots =
        ureq::tls::TlsConfig::builder().root_certs(ureq::tls::RootCerts::PlatformVerifier).build();
    let mut config = ureq::Agent::config_builder().timeout_global(Some(TIMEOUT)).tls_config(roots);
    if url.starts_with("http:") {
        config = config.proxy(None);
    }
    let failed = |error| format!("the registry could not be read: {error}");
    let mut response = config.build().new_agent().get(url).call().map_err(failed)?;
    let header = response
        .headers()
        .get("x-terraform-get")
        .and_then(|value| value.to_str().ok())
        .map(str::to_owned);
    let body = response.body_mut().read_to_string().map_err(failed)?;
    Ok((serde_json::from_str(&body).unwrap_or_default(), header))
}

/// A version, and how many of its numbers are written.
fn parse(text: &str) -> Option<(Version, usize)> {
    let text = text.trim().trim_start_matches('v');
    let (numbers, suffix) = text.split_at(text.find(['-', '+']).unwrap_or(text.len()));
    let written = numbers.split('.').count();
    Some((
        format!("{numbers}{}{suffix}", ".0".repeat(3_usize.checked_sub(written)?)).parse().ok()?,
        written,
    ))
}

/// Terraform's constraints. Only an exact one chooses a prerelease.
fn allows(constraint: &str, version: &Version) -> bool {
    let holds = |part: &str| {
        let bound = part.trim_start_matches(|c| "=!<>~ ".contains(c));
        let Some((bound_version, written)) = parse(bound) else { return false };
        match part[..part.len() - bound.len()].trim() {
            "" | "=" => *version == bound_version,
            _ if !version.pre.is_empty() => false,
            "!=" => *version != bound_version,
            ">" => *version > bound_version,
            ">=" => *version >= bound_version,
            "<" => *version < bound_version,
            "<=" => *version <= bound_version,
            "~>" => {
                *version >= bound_version
                    && version.major == bound_version.major
                    && (written < 3 || version.minor == bound_version.minor)
            }
            _ => false,
        }
    };
    if constraint.trim().is_empty() {
        version.pre.is_empty()
    } else {
        constraint.split(',').all(holds)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn constraints_choose_as_terraform_does() {
        let newest = |constraint| {
            let versions = ["1.2.0", "1.2.9", "1.9.0", "2.0.0", "3.0.0-rc1"].into_iter();
            versions.rev().find(|text| allows(constraint, &parse(text).unwrap().0))
        };
        assert_eq!(newest(""), Some("2.0.0"));
        assert_eq!(newest("~> 1.2"), Some("1.9.0"));
        assert_eq!(newest("~>1.2.0"), Some("1.2.9"));
        assert_eq!(newest(">= 1.2, < 2, != 1.9.0"), Some("1.2.9"));
        assert_eq!(newest("3.0.0-rc1"), Some("3.0.0-rc1"));
        assert_eq!(newest("> 2"), None);
    }
}

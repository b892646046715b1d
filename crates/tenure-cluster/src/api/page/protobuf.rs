//! A list in Kubernetes' protobuf: a magic number, then an envelope whose second field is the list.

use prost::Message;

use super::{Format, Stop};
use crate::{ClusterError, Result};

const MAGIC: &[u8] = b"k8s\0";
const LONGEST_VARINT: usize = 10;
const LENGTH_DELIMITED: usize = 2;

const ENVELOPE_TYPE: usize = 1;
const ENVELOPE_CONTENT: usize = 2;
const LIST_METADATA: usize = 1;
const LIST_ITEM: usize = 2;

#[derive(Default)]
pub(in crate::api) struct Protobuf {
    place: Place,
    token: String,
}

#[derive(Clone, Copy, Default)]
enum Place {
    #[default]
    Start,
    Envelope,
    /// So many bytes of the list are still to come.
    List(usize),
}

#[derive(Message)]
struct TypeMeta {
    #[prost(string, tag = "2")]
    kind: String,
}

#[derive(Message)]
struct ListMeta {
    #[prost(string, tag = "3")]
    token: String,
}

impl Format for Protobuf {
    type Item = Vec<u8>;

    fn step(&mut self, rest: &mut &[u8], items: &mut Vec<Vec<u8>>) -> Result<(), Stop> {
        let before = rest.len();
        self.place = match self.place {
            Place::Start if take(rest, MAGIC.len())? == MAGIC => Place::Envelope,
            Place::Start => return Err(Stop::Malformed),
            Place::Envelope => match field(rest)? {
                (ENVELOPE_CONTENT, length) => Place::List(length),
                (ENVELOPE_TYPE, length)
                    if decode::<TypeMeta>(take(rest, length)?)?.kind.ends_with("MetadataList") =>
                {
                    Place::Envelope
                }
                _ => return Err(Stop::Malformed),
            },
            // The envelope's last fields are always empty.
            Place::List(0) => return Err(Stop::Hungry),
            Place::List(left) => {
                let (number, length) = field(rest)?;
                let content = take(rest, length)?;
                let left = left.checked_sub(before - rest.len()).ok_or(Stop::Malformed)?;
                match number {
                    LIST_METADATA => self.token = decode::<ListMeta>(content)?.token,
                    LIST_ITEM => items.push(content.to_vec()),
                    _ => {}
                }
                Place::List(left)
            }
        };
        Ok(())
    }

    fn token(self) -> Result<String> {
        match self.place {
            Place::List(0) => Ok(self.token),
            _ => Err(ClusterError::cut_short()),
        }
    }
}

/// A field's number and length. Envelopes and lists have no other sort of field.
fn field(rest: &mut &[u8]) -> Result<(usize, usize), Stop> {
    let key = varint(rest)?;
    if key & 7 == LENGTH_DELIMITED { Ok((key >> 3, varint(rest)?)) } else { Err(Stop::Malformed) }
}

fn varint(rest: &mut &[u8]) -> Result<usize, Stop> {
    let stop = if rest.len() < LONGEST_VARINT { Stop::Hungry } else { Stop::Malformed };
    prost::decode_length_delimiter(rest).or(Err(stop))
}

fn take<'b>(rest: &mut &'b [u8], length: usize) -> Result<&'b [u8], Stop> {
    rest.split_off(..length).ok_or(Stop::Hungry)
}

fn decode<M: Message + Default>(bytes: &[u8]) -> Result<M, Stop> {
    M::decode(bytes).or(Err(Stop::Malformed))
}

#[cfg(test)]
mod tests {
    use super::super::Page;
    use super::*;

    fn wrap(number: u8, content: &[u8]) -> Vec<u8> {
        let mut field = vec![number << 3 | 2];
        prost::encode_length_delimiter(content.len(), &mut field).unwrap();
        [&field, content].concat()
    }

    fn page(kind: &str, items: &[Vec<u8>]) -> Vec<u8> {
        let metadata = wrap(1, &ListMeta { token: "next".into() }.encode_to_vec());
        let list = [metadata, items.iter().flat_map(|item| wrap(2, item)).collect()].concat();
        [MAGIC.into(), wrap(1, &TypeMeta { kind: kind.into() }.encode_to_vec()), wrap(2, &list)]
            .concat()
    }

    #[test]
    fn a_page_may_break_off_at_any_byte_and_is_whole_only_at_its_last() {
        let items = [vec![0x12; 300], Vec::new(), vec![0xff; 3]];
        let page = page("PartialObjectMetadataList", &items);
        for at in 0..page.len() {
            let (first, second) = page.split_at(at);
            let read = Page::<Protobuf>::read(first, &[second, &wrap(3, b"")].concat());
            assert_eq!(read.unwrap(), (items.to_vec(), "next".to_owned()), "at {at}");
            assert!(Page::<Protobuf>::read(first, b"").unwrap_err().message.contains("cut short"));
        }
    }

    #[test]
    fn only_a_list_of_metadata_is_a_page() {
        for bytes in [page("Status", &[]), page("PodList", &[]), b"<html>".into()] {
            assert!(Page::<Protobuf>::read(&bytes, b"").unwrap_err().message.contains("expected"));
        }
    }
}

//! Just enough of MongoDB's wire protocol to administer a server that we have set up.
//!
//! The image's `mongosh` could do it too, but it is a Node.js program, too slow to poll with.

use std::ffi::CStr;
use std::io;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

const OP_MSG: u32 = 2013;

/// Our commands have small answers. More means that the peer is not MongoDB.
const MESSAGE_LIMIT: u32 = 1 << 20;

pub(super) async fn run(stream: &mut TcpStream, command: Field) -> io::Result<Vec<u8>> {
    let body = document(&[command, string("$db", "admin")]);
    // The length, two ids, the kind and flags. Then comes the one section, of kind 0.
    let header = [21 + body.len() as u32, 0, 0, OP_MSG, 0].map(u32::to_le_bytes);
    stream.write_all(&[header.as_flattened(), &[0], &body].concat()).await?;
    let length = stream.read_u32_le().await?;
    if !(4..=MESSAGE_LIMIT).contains(&length) {
        return Err(io::Error::other("the answer is not MongoDB's"));
    }
    let mut answer = vec![0; length as usize - 4];
    stream.read_exact(&mut answer).await?;
    // The rest of the header, the flags and the section's kind come before the document.
    Ok(answer.get(17..).unwrap_or_default().to_vec())
}

/// The value of a document's field.
pub(super) fn find<'a>(document: &'a [u8], name: &str) -> Option<&'a [u8]> {
    fields(document).find_map(|(found, value)| (found == name).then_some(value))
}

/// A document's names and values, up to one of a kind that no answer to our commands has.
pub(super) fn fields(document: &[u8]) -> impl Iterator<Item = (&str, &[u8])> {
    let mut rest = document.get(4..).unwrap_or_default();
    std::iter::from_fn(move || {
        let (kind, named) = rest.split_first()?;
        let name = CStr::from_bytes_until_nul(named).ok()?.to_str().ok()?;
        let value = &named[name.len() + 1..];
        let prefix = || Some(u32::from_le_bytes(*value.first_chunk()?) as usize);
        let length = match kind {
            0x0a => 0,
            0x08 => 1,
            0x10 => 4,
            0x01 | 0x09 | 0x11 | 0x12 => 8,
            0x07 => 12,
            0x03 | 0x04 => prefix()?,
            0x02 => prefix()? + 4,
            0x05 => prefix()? + 5,
            _ => return None,
        };
        let (value, after) = value.split_at_checked(length)?;
        rest = after;
        Some((name, value))
    })
}

/// An element of a BSON document.
pub(super) type Field = Vec<u8>;

pub(super) fn int(name: &str, value: i32) -> Field {
    field(0x10, name, &value.to_le_bytes())
}

pub(super) fn string(name: &str, value: &str) -> Field {
    let length = (value.len() as u32 + 1).to_le_bytes();
    field(0x02, name, &[&length, value.as_bytes(), &[0]].concat())
}

pub(super) fn object(name: &str, fields: &[Field]) -> Field {
    field(0x03, name, &document(fields))
}

pub(super) fn array(name: &str, items: &[Field]) -> Field {
    field(0x04, name, &document(items))
}

fn field(kind: u8, name: &str, value: &[u8]) -> Field {
    [&[kind], name.as_bytes(), &[0], value].concat()
}

fn document(fields: &[Field]) -> Vec<u8> {
    let fields = fields.concat();
    [&(fields.len() as u32 + 5).to_le_bytes(), fields.as_slice(), &[0]].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_document_gives_its_fields_and_a_damaged_one_no_panic() {
        let whole = document(&[string("a", "x"), object("b", &[int("c", 7)]), int("d", 1)]);
        assert_eq!(fields(&whole).map(|(name, _)| name).collect::<String>(), "abd");
        assert_eq!(find(find(&whole, "b").unwrap(), "c"), Some(&7i32.to_le_bytes()[..]));
        let mut rng = fastrand::Rng::with_seed(5);
        for _ in 0..3000 {
            let mut damaged = whole[..rng.usize(1..whole.len())].to_vec();
            let at = rng.usize(..damaged.len());
            damaged[at] = rng.u8(..);
            assert!(fields(&damaged).count() < damaged.len());
        }
    }
}

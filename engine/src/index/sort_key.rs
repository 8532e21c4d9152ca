//! The index sort as one string of bytes, since tantivy sorts by a single field.

use tiebreak_model::{Document, FieldSort, Mapping, Missing, Order, SortMode};

use crate::encoding::{Encoding, with_term_bytes};

/// tantivy cuts a longer key short without saying so.
pub const MAX_BYTES: usize = 65_000;

/// Replaces `key` with bytes that sort as the document does.
///
/// They end with the write number, because tantivy's merge is not stable across segments.
pub fn encode(mapping: &Mapping, document: &Document, write: u64, key: &mut Vec<u8>) {
    key.clear();
    for sort in &mapping.index_sort {
        match chosen_value(mapping, document, sort) {
            None => key.push(if sort.missing == Missing::First { 0 } else { 2 }),
            Some(bytes) => {
                key.push(1);
                let flip = if sort.order == Order::Desc { 0xff } else { 0 };
                key.extend(bytes.iter().map(|byte| byte ^ flip));
            }
        }
    }
    key.extend_from_slice(&write.to_be_bytes());
}

type Bytes = smallvec::SmallVec<[u8; 32]>;

fn chosen_value(mapping: &Mapping, document: &Document, sort: &FieldSort) -> Option<Bytes> {
    let field = sort.field?;
    let encoding = Encoding::of(mapping.fields[field].kind);
    let values =
        document.values.iter().filter(|(id, _)| *id == field).map(|(_, value)| match encoding {
            Encoding::Ordinal => with_term_bytes(value, terminated),
            _ => Bytes::from_slice(&encoding.key(value).to_be_bytes()),
        });
    if sort.mode == SortMode::Max { values.max() } else { values.min() }
}

/// Escapes zeros and ends with two, so that no value is a prefix of another and order is kept.
fn terminated(term: &[u8]) -> Bytes {
    let mut bytes = Bytes::new();
    for &byte in term {
        bytes.push(byte);
        if byte == 0 {
            bytes.push(0xff);
        }
    }
    bytes.extend_from_slice(&[0, 0]);
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terminated_terms_keep_their_order_whatever_follows() {
        let terms: [&[u8]; 6] = [b"", b"\0", b"\0\0", b"a", b"a\0", b"ab"];
        for pair in terms.windows(2) {
            let (mut lesser, greater) = (terminated(pair[0]), terminated(pair[1]));
            lesser.push(0xff);
            assert!(lesser < greater, "{pair:?}");
        }
    }
}

//! A Bloom filter of a field's terms, which is read in place.
//!
//! A rare term is absent from most segments. One word here says so, where the dictionary would be
//! walked a byte of the term at a time.

use std::io::{self, Write};

use xxhash_rust::xxh3::xxh3_64;

use super::{Array, Damaged, FileReader, FileWriter, Section};

/// A byte a term, at which about one absent term in thirty is looked up after all.
const TERMS_PER_WORD: usize = 8;

pub struct TermFilter(Array<u64>);

pub struct TermFilterBuilder(Vec<u64>);

/// The word that stands for `term`, and its four bits there.
#[inline]
fn place(term: &[u8], words: usize) -> (usize, u64) {
    let hash = xxh3_64(term);
    let bits = (0..4).fold(0, |bits, nth| bits | 1 << (hash >> (6 * nth) & 63));
    ((((hash >> 32) * words as u64) >> 32) as usize, bits)
}

impl TermFilter {
    pub fn open(file: &FileReader, section: Section) -> Result<Self, Damaged> {
        let words: Array<u64> = file.array(section)?;
        if words.is_empty() { Err(Damaged("an empty term filter")) } else { Ok(Self(words)) }
    }

    #[inline]
    pub fn may_hold(&self, term: &[u8]) -> bool {
        let (word, bits) = place(term, self.0.len());
        self.0[word] & bits == bits
    }

    pub fn bytes(&self) -> u64 {
        self.0.bytes()
    }
}

impl TermFilterBuilder {
    pub fn new(terms: usize) -> Self {
        Self(vec![0; terms / TERMS_PER_WORD + 1])
    }

    pub fn add(&mut self, term: &[u8]) {
        let (word, bits) = place(term, self.0.len());
        self.0[word] |= bits;
    }

    pub fn write(&self, file: &mut FileWriter<impl Write>) -> io::Result<Section> {
        file.array(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use tantivy::directory::OwnedBytes;

    use super::*;

    #[test]
    fn every_term_is_held_and_few_others_are() {
        let term = |number: u32| format!("/var/log/{number}").into_bytes();
        let mut builder = TermFilterBuilder::new(10_000);
        (0..10_000).for_each(|number| builder.add(&term(number)));
        let mut file = FileWriter::new(Vec::new());
        let section = builder.write(&mut file).unwrap();
        let (file, section) =
            FileReader::open(OwnedBytes::new(file.finish(&section).unwrap())).unwrap();
        let filter = TermFilter::open(&file, section).unwrap();
        assert!((0..10_000).all(|number| filter.may_hold(&term(number))));
        assert!((10_000..20_000).filter(|&number| filter.may_hold(&term(number))).count() < 500);
    }
}

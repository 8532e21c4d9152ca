//! The skip index: a summary of a column for each [`Span`], on up to four levels.
//!
//! An entry's doc range is not stored, because it follows from the entry's level and place.

use std::io::{self, Write};

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

use super::{Array, Damaged, FileReader, FileWriter, Section, Totals};
use crate::blocks::{BLOCK_DOCS, FAN_OUT, Span};
use crate::encoding::{Encoding, KeyRange};

const MAX_LEVELS: usize = 4;

/// [`Totals`] in 40 bytes.
#[derive(Clone, Copy, Debug, Pod, Zeroable, Serialize, Deserialize)]
#[repr(C)]
pub struct SkipEntry {
    min: u64,
    max: u64,
    /// The halves of the key sum, or a float sum's bits and zero.
    sum: [u64; 2],
    /// Documents that have a value.
    pub docs: u32,
    pub values: u32,
}

impl SkipEntry {
    pub fn new(totals: &Totals, encoding: Encoding) -> Self {
        let sum = match encoding {
            Encoding::Float => [totals.float_sum.to_bits(), 0],
            _ => [totals.key_sum as u64, (totals.key_sum >> 64) as u64],
        };
        Self {
            min: totals.min,
            max: totals.max,
            sum,
            docs: totals.docs as u32,
            values: totals.values as u32,
        }
    }

    /// The least and greatest key, or `None` if no document has a value.
    #[inline]
    pub fn keys(&self) -> Option<KeyRange> {
        KeyRange::new(self.min, self.max)
    }

    #[inline]
    pub fn totals(&self, encoding: Encoding) -> Totals {
        let (key_sum, float_sum) = match encoding {
            Encoding::Float => (0, f64::from_bits(self.sum[0])),
            _ => (u128::from(self.sum[0]) | u128::from(self.sum[1]) << 64, 0.0),
        };
        let (docs, values) = (self.docs.into(), self.values.into());
        Totals { docs, values, min: self.min, max: self.max, key_sum, float_sum }
    }
}

/// No levels at all for a field with `skip_list: false`.
pub struct SkipIndex {
    levels: Vec<Array<SkipEntry>>,
}

impl SkipIndex {
    /// Writes level 0 from the totals of each block, and further levels while one has several entries.
    pub fn write(
        mut level: Vec<Totals>,
        encoding: Encoding,
        file: &mut FileWriter<impl Write>,
    ) -> io::Result<Vec<Section>> {
        let mut sections = Vec::new();
        loop {
            let entries: Vec<_> =
                level.iter().map(|totals| SkipEntry::new(totals, encoding)).collect();
            sections.push(file.array(&entries)?);
            if level.len() == 1 || sections.len() == MAX_LEVELS {
                return Ok(sections);
            }
            level = level.chunks(FAN_OUT).map(merged).collect();
        }
    }

    pub fn open(file: &FileReader, sections: Vec<Section>, docs: u32) -> Result<Self, Damaged> {
        let mut entries = (docs as usize).div_ceil(BLOCK_DOCS);
        let mut levels = Vec::new();
        for section in sections {
            levels.push(file.sized(section, entries)?);
            entries = entries.div_ceil(FAN_OUT);
        }
        Ok(Self { levels })
    }

    #[inline]
    pub fn entry(&self, span: Span) -> Option<&SkipEntry> {
        Some(&self.levels.get(span.level as usize)?[span.index()])
    }

    pub fn bytes(&self) -> u64 {
        self.levels.iter().map(Array::bytes).sum()
    }
}

pub fn merged(parts: &[Totals]) -> Totals {
    let mut all = Totals::EMPTY;
    parts.iter().for_each(|part| all.merge(part));
    all
}

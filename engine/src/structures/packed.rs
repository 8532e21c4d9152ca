//! Keys stored so that SIMD can compare them where they lie.
//!
//! A key is `base + code * step`. Each block has its own base and a code width of 1, 2, 4 or 8
//! bytes. tantivy's bit-packed columns are smaller, but have to be unpacked before each use.

use std::io::{self, Write};

use bytemuck::{Pod, Zeroable, cast_slice};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::strips::Strips;
use super::{Array, Damaged, FileReader, FileWriter, Section};
use crate::blocks::kernels::{self, Code, Codes, with_codes};
use crate::blocks::{BLOCK_DOCS, BLOCK_WORDS, Mask};
use crate::encoding::KeyRange;

/// Follows the last code, so that any can be read as a whole word.
const PADDING: usize = 8;

#[derive(Serialize, Deserialize)]
pub struct PackedContents {
    step: u64,
    headers: Section,
    codes: Section,
    strips: Option<Section>,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Header {
    base: u64,
    /// Where the codes start, in lines of 64 bytes.
    line: u32,
    /// Groups of 64 codes.
    groups: u16,
    width: u16,
}

impl Header {
    #[inline]
    fn bytes(self) -> std::ops::Range<usize> {
        let start = self.line as usize * 64;
        start..start + usize::from(self.groups) * 64 * usize::from(self.width)
    }
}

pub struct Packed {
    /// Divides every difference between keys, such as 1,000 for times in whole seconds.
    step: u64,
    headers: Array<Header>,
    codes: Array<u8>,
    /// One for each block, if the keys are nearly in order.
    strips: Option<Array<Strips>>,
}

/// One block of a [`Packed`].
#[derive(Clone, Copy)]
pub struct PackedBlock<'a> {
    pub base: u64,
    pub step: u64,
    pub codes: Codes<'a>,
    /// Those of all blocks, and this one's place among them.
    pub(super) strips: Option<(&'a Array<Strips>, usize)>,
}

impl Packed {
    pub fn write(keys: &[u64], file: &mut FileWriter<impl Write>) -> io::Result<PackedContents> {
        let step = common_step(keys);
        let (mut headers, mut bytes, mut strips) = (Vec::new(), Vec::new(), Vec::new());
        for block in keys.chunks(BLOCK_DOCS) {
            let (base, max) =
                block.iter().copied().minmax().into_option().expect("chunks are not empty");
            strips.push(Strips::new(block, (max - base) / step, |key| (key - base) / step));
            let line = (bytes.len() / 64) as u32;
            let width = match (max - base) / step {
                0..=0xff => append::<u8>(block, base, step, &mut bytes),
                0x100..=0xffff => append::<u16>(block, base, step, &mut bytes),
                0x1_0000..=0xffff_ffff => append::<u32>(block, base, step, &mut bytes),
                _ => append::<u64>(block, base, step, &mut bytes),
            };
            headers.push(Header { base, line, groups: block.len().div_ceil(64) as u16, width });
        }
        bytes.extend([0; PADDING]);
        let narrow = strips.iter().filter(|strips| strips.are_narrow()).count();
        let strips = (2 * narrow > strips.len()).then(|| file.array(&strips)).transpose()?;
        Ok(PackedContents {
            step,
            strips,
            headers: file.array(&headers)?,
            codes: file.array(&bytes)?,
        })
    }

    pub fn open(file: &FileReader, contents: PackedContents, keys: u32) -> Result<Self, Damaged> {
        let blocks = (keys as usize).div_ceil(BLOCK_DOCS);
        let packed = Self {
            step: contents.step,
            headers: file.sized(contents.headers, blocks)?,
            strips: contents.strips.map(|strips| file.sized(strips, blocks)).transpose()?,
            codes: file.array(contents.codes)?,
        };
        let fits = |(block, header): (usize, &Header)| {
            let groups = (keys as usize - block * BLOCK_DOCS).min(BLOCK_DOCS).div_ceil(64);
            matches!(header.width, 1 | 2 | 4 | 8)
                && usize::from(header.groups) == groups
                && header.bytes().end + PADDING <= packed.codes.len()
        };
        if packed.step == 0 || !packed.headers.iter().enumerate().all(fits) {
            return Err(Damaged("a block of codes does not fit its column"));
        }
        Ok(packed)
    }

    #[inline]
    pub fn block(&self, block: usize) -> PackedBlock<'_> {
        let header = self.headers[block];
        let bytes = &self.codes[header.bytes()];
        let codes = match header.width {
            1 => Codes::U8(bytes),
            2 => Codes::U16(cast_slice(bytes)),
            4 => Codes::U32(cast_slice(bytes)),
            _ => Codes::U64(cast_slice(bytes)),
        };
        PackedBlock {
            base: header.base,
            step: self.step,
            codes,
            strips: self.strips.as_ref().map(|strips| (strips, block)),
        }
    }

    #[inline(always)]
    pub fn get(&self, at: u32) -> u64 {
        // Reading eight bytes whatever the width leaves no branch to mispredict.
        let Header { base, line, width, .. } = self.headers[at as usize / BLOCK_DOCS];
        let start = line as usize * 64 + at as usize % BLOCK_DOCS * usize::from(width);
        let bytes = self.codes[start..].first_chunk().expect("the codes are padded");
        let (word, spare_bits) = (u64::from_ne_bytes(*bytes), 64 - 8 * width);
        let code = if cfg!(target_endian = "little") { word << spare_bits } else { word };
        base + (code >> spare_bits) * self.step
    }

    pub fn bytes(&self) -> u64 {
        self.headers.bytes() + self.codes.bytes() + self.strips.as_ref().map_or(0, Array::bytes)
    }
}

impl PackedBlock<'_> {
    #[inline]
    pub fn get(self, at: u32) -> u64 {
        with_codes!(self.codes, codes => self.key(codes[at as usize % BLOCK_DOCS]))
    }

    #[inline]
    pub fn key(self, code: impl Into<u64>) -> u64 {
        self.base + code.into() * self.step
    }

    /// Replaces `out` with `convert` of the key of each of `docs`.
    #[inline]
    pub fn gather(self, docs: &[u32], out: &mut Vec<u64>, convert: impl Fn(u64) -> u64) {
        out.clear();
        with_codes!(self.codes, codes => {
            out.extend(docs.iter().map(|&doc| convert(self.key(codes[doc as usize % BLOCK_DOCS]))));
        });
    }

    /// Clears from `mask` each document whose key is outside `keys`.
    pub fn keep_in_range(self, keys: KeyRange, mask: &mut Mask) {
        let low = keys.low.saturating_sub(self.base).div_ceil(self.step);
        match keys.high.checked_sub(self.base).map(|high| high / self.step) {
            Some(high) if low <= high => {
                let narrow =
                    |(strips, at): (&Array<Strips>, usize)| strips[at].narrow(low, high, mask);
                let words = self.strips.map_or(0..BLOCK_WORDS, narrow);
                kernels::keep_in_range(self.codes, low, high, mask, words)
            }
            _ => *mask = Mask::EMPTY,
        }
    }
}

fn append<C: Code + Pod>(keys: &[u64], base: u64, step: u64, bytes: &mut Vec<u8>) -> u16 {
    let code = |key: &u64| C::truncate(if step == 1 { key - base } else { (key - base) / step });
    let mut codes: Vec<C> = keys.iter().map(code).collect();
    codes.resize(keys.len().next_multiple_of(64), C::truncate(0));
    bytes.extend_from_slice(cast_slice(&codes));
    size_of::<C>() as u16
}

/// The greatest common divisor of the differences between keys.
fn common_step(keys: &[u64]) -> u64 {
    let mut step = 0;
    for pair in keys.windows(2) {
        let mut rest = pair[0].abs_diff(pair[1]);
        (step, rest) = (rest, step);
        while rest != 0 {
            (step, rest) = (rest, step % rest);
        }
        if step == 1 {
            break;
        }
    }
    step.max(1)
}

//! SIMD loops over one block, compiled for each instruction set and chosen at run time.

use std::ops::Range;
use std::sync::LazyLock;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use super::{BLOCK_WORDS, Mask};

static LEVEL: LazyLock<Level> = LazyLock::new(Level::new);

/// The values of a block as offsets from its base, in the narrowest type that holds them. Slices
/// are padded to a multiple of 64.
#[derive(Clone, Copy, Debug)]
pub enum Codes<'a> {
    U8(&'a [u8]),
    U16(&'a [u16]),
    U32(&'a [u32]),
    U64(&'a [u64]),
}

/// Evaluates `$body` with `$slice` bound to the codes, whatever their width.
macro_rules! with_codes {
    ($codes:expr, $slice:ident => $body:expr) => {
        match $codes {
            Codes::U8($slice) => $body,
            Codes::U16($slice) => $body,
            Codes::U32($slice) => $body,
            Codes::U64($slice) => $body,
        }
    };
}
pub(crate) use with_codes;

/// The least, the greatest and the sum of some codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CodeTotals {
    pub min: u64,
    pub max: u64,
    pub sum: u128,
}

/// A width of code, with its SIMD vector.
pub trait Code: Copy + Into<u64> + fearless_simd::SimdIntElement {
    type Vector<S: Simd>: SimdInt<S, Element = Self, ByteVector = S::u8s>;
    const GREATEST: u64;
    /// In a 64-bit lane, the bits of every other code, or the low half of a 64-bit code.
    const ALTERNATE: u64;
    fn truncate(code: u64) -> Self;
}

macro_rules! code {
    ($type:ty, $vector:ident, $alternate:expr) => {
        impl Code for $type {
            type Vector<S: Simd> = S::$vector;
            const GREATEST: u64 = <$type>::MAX as u64;
            const ALTERNATE: u64 = $alternate;
            #[inline(always)]
            fn truncate(code: u64) -> Self {
                code as $type
            }
        }
    };
}
code!(u8, u8s, 0x00ff_00ff_00ff_00ff);
code!(u16, u16s, 0x0000_ffff_0000_ffff);
code!(u32, u32s, 0xffff_ffff);
code!(u64, u64s, 0xffff_ffff);

#[inline]
pub fn count_ones(words: &[u64]) -> u32 {
    dispatch!(*LEVEL, _ => words.iter().map(|word| u64::from(word.count_ones())).sum::<u64>() as u32)
}

#[inline]
pub(super) fn combine(mask: &mut Mask, words: &[u64], merge: impl Fn(u64, u64) -> u64) {
    let words: &[u64; BLOCK_WORDS] = words.try_into().expect("a mask meets one block of a bitmap");
    dispatch!(*LEVEL, _ => {
        // Working on a copy tells the compiler that the two sides do not overlap.
        let mut merged = mask.0;
        for (own, other) in merged.iter_mut().zip(words) {
            *own = merge(*own, *other);
        }
        mask.0 = merged;
    });
}

/// Clears from `words` of `mask` each document whose code is outside `low..=high`.
pub fn keep_in_range(codes: Codes, low: u64, high: u64, mask: &mut Mask, words: Range<usize>) {
    let (first, mask) = (words.start * 64, &mut mask.0[words]);
    with_codes!(codes, codes => {
        let codes = codes.get(first..).unwrap_or_default();
        dispatch!(*LEVEL, simd => keep_in_range_with(simd, codes, low, high, mask))
    });
}

#[inline(always)]
fn keep_in_range_with<S: Simd, C: Code>(
    simd: S,
    codes: &[C],
    low: u64,
    high: u64,
    words: &mut [u64],
) {
    if low > C::GREATEST {
        return words.fill(0);
    }
    let lanes = C::Vector::<S>::LEN;
    // Subtraction wraps, so one unsigned comparison tests both ends.
    let width = C::Vector::<S>::splat(simd, C::truncate(high.min(C::GREATEST) - low));
    let low = C::Vector::<S>::splat(simd, C::truncate(low));
    for (word, codes) in words.iter_mut().zip(codes.as_chunks::<64>().0) {
        if *word == 0 {
            continue;
        }
        let mut inside = 0;
        for first in (0..64).step_by(lanes) {
            let vector = C::Vector::<S>::from_slice(simd, &codes[first..first + lanes]);
            inside |= (vector - low).simd_le(width).to_bitmask() << first;
        }
        *word &= inside;
    }
}

/// Totals the codes of the documents in `mask`, which is not empty.
pub fn totals(codes: Codes, mask: &Mask) -> CodeTotals {
    with_codes!(codes, codes => dispatch!(*LEVEL, simd => totals_with(simd, codes, mask)))
}

#[inline(always)]
fn totals_with<S: Simd, C: Code>(simd: S, codes: &[C], mask: &Mask) -> CodeTotals {
    let lanes = C::Vector::<S>::LEN;
    let half = C::ALTERNATE.trailing_ones();
    let zero = C::Vector::<S>::splat(simd, C::truncate(0));
    let (mut min, mut max) = (!zero, zero);
    // Even and odd codes are summed apart, which leaves each twice its width to grow into. That is
    // enough for a block even with bytes in 128-bit vectors: 256 additions of at most 255.
    let (mut even, mut odd) = (S::u64s::splat(simd, 0), S::u64s::splat(simd, 0));
    for (&word, codes) in mask.0.iter().zip(codes.as_chunks::<64>().0) {
        if word == 0 {
            continue;
        }
        for first in (0..64).step_by(lanes) {
            let vector = C::Vector::<S>::from_slice(simd, &codes[first..first + lanes]);
            let chosen = <C::Vector<S> as SimdBase<S>>::Mask::from_bitmask(simd, word >> first);
            min = chosen.select(min.min(vector), min);
            let kept = chosen.select(vector, zero);
            max = max.max(kept);
            let wide: S::u64s = kept.bitcast();
            even += wide & C::ALTERNATE;
            odd += (wide >> half) & C::ALTERNATE;
        }
    }
    let odd_shift = if size_of::<C>() == 8 { half } else { 0 };
    let sum = u128::from(add_fields(even, half)) + (u128::from(add_fields(odd, half)) << odd_shift);
    CodeTotals { min: min.reduce_min().into(), max: max.reduce_max().into(), sum }
}

/// Adds up the fields of `2 * half` bits that the lanes of `sums` are divided into.
#[inline(always)]
fn add_fields<S: Simd, V: SimdInt<S, Element = u64>>(mut sums: V, half: u32) -> u64 {
    for (bits, alternate) in [(16, u16::ALTERNATE), (32, u32::ALTERNATE)] {
        if 2 * half <= bits {
            sums = (sums & alternate) + ((sums >> bits) & alternate);
        }
    }
    sums.reduce_sum()
}

/// Replaces `docs` with the documents of `mask`, whose block starts at `first`.
pub fn list_docs(mask: &Mask, first: u32, docs: &mut Vec<u32>) {
    let count = mask.count() as usize;
    // Whole vectors are stored, so the last one needs room past the end.
    docs.resize(count + 16, 0);
    dispatch!(*LEVEL, simd => list_docs_with(simd, mask, first, docs));
    docs.truncate(count);
}

#[inline(always)]
fn list_docs_with<S: Simd>(simd: S, mask: &Mask, first: u32, docs: &mut [u32]) {
    let lanes = S::u32s::LEN;
    let places = S::u32s::from_fn(simd, |lane| lane as u32);
    let mut listed = 0;
    for (at, &word) in mask.0.iter().enumerate() {
        if word == 0 {
            continue;
        }
        for lane in (0..64).step_by(lanes) {
            let bits = word >> lane & ((1 << lanes) - 1);
            let ids = places + (first + (at * 64 + lane) as u32);
            ids.compress(S::mask32s::from_bitmask(simd, bits))
                .store_slice(&mut docs[listed..listed + lanes]);
            listed += bits.count_ones() as usize;
        }
    }
}

/// The dot product in 32 bits, summed in no particular order.
pub fn dot(left: &[f32], right: &[f32]) -> f32 {
    dispatch!(*LEVEL, simd => dot_with(simd, left, right))
}

#[inline(always)]
fn dot_with<S: Simd>(simd: S, left: &[f32], right: &[f32]) -> f32 {
    let (left, right) = (left.chunks_exact(S::f32s::LEN), right.chunks_exact(S::f32s::LEN));
    let tail: f32 = left.remainder().iter().zip(right.remainder()).map(|(a, b)| a * b).sum();
    let mut sums = S::f32s::splat(simd, 0.0);
    for (a, b) in left.zip(right) {
        sums = S::f32s::from_slice(simd, a).mul_add(S::f32s::from_slice(simd, b), sums);
    }
    sums.reduce_sum() + tail
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::blocks::{BLOCK_DOCS, Span};

    /// The best instruction set of this machine, and each lesser one that can be chosen.
    fn levels() -> Vec<Level> {
        let mut levels = vec![*LEVEL, Level::baseline()];
        #[cfg(target_arch = "x86_64")]
        levels.extend(
            [LEVEL.as_avx2().map(Level::Avx2), LEVEL.as_sse4_2().map(Level::Sse4_2)]
                .into_iter()
                .flatten(),
        );
        levels
    }

    fn agrees_with_scalar_loops<C: Code>() {
        let scramble = |seed: u64| {
            seed.wrapping_mul(0x9e37_79b9_7f4a_7c15)
                .rotate_left(23)
                .wrapping_mul(0xff51_afd7_ed55_8ccd)
        };
        let block = Span::root(BLOCK_DOCS as u32);
        let mixed: Vec<C> =
            (0..BLOCK_DOCS as u64).map(|at| C::truncate(scramble(at) >> (at % 64))).collect();
        let greatest = vec![C::truncate(u64::MAX); BLOCK_DOCS];
        let sparse =
            Mask(std::array::from_fn(|at| if at % 3 == 0 { 0 } else { scramble(at as u64) }));
        for level in levels() {
            for (codes, mask) in [(&mixed, &sparse), (&greatest, &Mask::full(block))] {
                let mut docs = Vec::new();
                mask.for_each(block, |doc| docs.push(doc));
                let mut listed = vec![0; docs.len() + 16];
                dispatch!(level, simd => list_docs_with(simd, mask, 0, &mut listed));
                assert_eq!(listed[..docs.len()], docs);

                let values = || docs.iter().map(|&doc| -> u64 { codes[doc as usize].into() });
                let expected = CodeTotals {
                    min: values().min().unwrap(),
                    max: values().max().unwrap(),
                    sum: values().map(u128::from).sum(),
                };
                assert_eq!(dispatch!(level, simd => totals_with(simd, codes, mask)), expected);

                for (low, high) in [(0, 0), (3, 200), (C::GREATEST, u64::MAX), (70_000, 1 << 40)] {
                    let (mut actual, mut expected) = (mask.clone(), mask.clone());
                    dispatch!(level, simd => keep_in_range_with(simd, codes, low, high, &mut actual.0));
                    expected
                        .retain(block, |doc| (low..=high).contains(&codes[doc as usize].into()));
                    assert_eq!(actual, expected, "{level:?}, {low}..={high}");
                }
            }
        }
    }

    #[test]
    fn kernels_agree_with_scalar_loops_at_every_width_and_level() {
        agrees_with_scalar_loops::<u8>();
        agrees_with_scalar_loops::<u16>();
        agrees_with_scalar_loops::<u32>();
        agrees_with_scalar_loops::<u64>();
    }

    #[test]
    fn the_dot_product_includes_its_tail() {
        let vector: Vec<f32> = (1..=19).map(|n| n as f32).collect();
        assert_eq!(dot(&vector, &vector), 2_470.0);
    }
}

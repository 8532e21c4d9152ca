//! Random choices in integer arithmetic, which gives the same result on every platform.

use rand::RngExt;

/// A generator whose output `rand` keeps fixed, and which is cheap enough to seed per document.
pub type Rng = rand::rngs::Xoshiro256PlusPlus;

/// A number below `n`, where `k` is drawn in proportion to `1 / (k + 1)`.
///
/// `rand_distr::Zipf` would go through the platform's `powf`.
pub fn zipf(rng: &mut Rng, n: u32) -> u32 {
    loop {
        // Every octave is proposed equally often, and thinned from its low end to its high end.
        let low = 1u32 << rng.random_range(0..=n.ilog2());
        let rank = low + rng.random_range(0..low);
        if rank <= n && rng.random_range(0..rank) < low {
            return rank - 1;
        }
    }
}

/// One of `choices`, in proportion to its weight.
pub fn weighted<T: Copy>(rng: &mut Rng, choices: &[(T, u32)]) -> T {
    by_weight(rng, choices.iter().copied())
}

pub fn by_weight<T>(rng: &mut impl RngExt, choices: impl Iterator<Item = (T, u32)> + Clone) -> T {
    let mut left = rng.random_range(0..choices.clone().map(|(_, weight)| weight).sum::<u32>());
    for (choice, weight) in choices {
        match left.checked_sub(weight) {
            Some(rest) => left = rest,
            None => return choice,
        }
    }
    unreachable!("the draw is below the sum of the weights")
}

/// Scatters the bits of `value`, one to one. It is the last step of SplitMix64.
pub fn mix(value: u64) -> u64 {
    let value = (value ^ (value >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let value = (value ^ (value >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ (value >> 31)
}

/// Where the shuffle of `0..len` named by `key` puts `index`, without making the shuffle.
pub fn permute(index: u64, len: u64, key: u64) -> u64 {
    // A Feistel network permutes the next power of four; following its cycle comes back in range.
    let half_bits = len.next_power_of_two().ilog2().div_ceil(2);
    let mask = (1 << half_bits) - 1;
    let mut value = index;
    loop {
        let (mut left, mut right) = (value >> half_bits, value & mask);
        for round in 1..=4 {
            (left, right) = (right, left ^ (mix(key ^ (round << 56) ^ right) & mask));
        }
        value = left << half_bits | right;
        if value < len {
            return value;
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    #[test]
    fn permute_reaches_every_index_once() {
        for len in [1, 2, 3, 4, 5, 17, 251, 1_000] {
            let mut seen: Vec<u64> = (0..len).map(|index| permute(index, len, len)).collect();
            seen.sort_unstable();
            assert!(seen.into_iter().eq(0..len));
        }
    }

    #[test]
    fn zipf_follows_the_harmonic_series() {
        let mut rng = Rng::seed_from_u64(1);
        let mut counts = [0.0; 10];
        for _ in 0..200_000 {
            counts[zipf(&mut rng, 10) as usize] += 1.0;
        }
        for (k, count) in counts.iter().enumerate() {
            let ratio = count * (k + 1) as f64 / counts[0];
            assert!((0.95..1.05).contains(&ratio), "rank {k}: {ratio}");
        }
    }
}

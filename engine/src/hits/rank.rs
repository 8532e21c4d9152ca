//! Ranks: sort values as integers, of which the least comes first in any direction.

use tiebreak_model::Order;

use crate::encoding::KeyRange;

/// One key's value, with the direction and the place of missing values folded in.
///
/// It takes more than 64 bits, since a missing value ranks beyond every key. Two low bits let a
/// term that the index lacks (a cursor, say) take a place between two ordinals.
pub type Rank = u128;

pub const MISSING_FIRST: Rank = 0;
pub const MISSING_LAST: Rank = Rank::MAX;

/// The low bits of a value that is in the index. An absent term has less.
const PRESENT: u8 = 3;
const VALUES_START: Rank = 1 << 66;
const VALUES_WIDTH: Rank = (1 << 66) - 1;

#[inline]
pub fn of_key(key: u64, order: Order) -> Rank {
    just_before(key, PRESENT, order)
}

/// The rank of something less than `key` and greater than the key before it. Several such things
/// are told apart by `nudge`, from 0 to 2.
#[inline]
pub fn just_before(key: u64, nudge: u8, order: Order) -> Rank {
    VALUES_START + directed(Rank::from(key) << 2 | Rank::from(nudge), order)
}

#[inline]
fn directed(place: Rank, order: Order) -> Rank {
    match order {
        Order::Asc => place,
        Order::Desc => VALUES_WIDTH - place,
    }
}

/// The key that has this rank, if one does.
pub fn key(rank: Rank, order: Order) -> Option<u64> {
    keys_between(rank, rank, order).map(|keys| keys.low)
}

/// The keys whose ranks lie from `first` to `last`.
pub fn keys_between(first: Rank, last: Rank, order: Order) -> Option<KeyRange> {
    let first = first.saturating_sub(VALUES_START);
    let last = last.checked_sub(VALUES_START)?.min(VALUES_WIDTH);
    if first > last {
        return None;
    }
    let (low, high) = match order {
        Order::Asc => (first, last),
        Order::Desc => (directed(last, order), directed(first, order)),
    };
    KeyRange::new((low >> 2) as u64, (high.checked_sub(PRESENT.into())? >> 2) as u64)
}

/// A rank for each sort key. The three small sizes are plain arrays, so that collecting on no key,
/// one or two compiles to straight-line code, while all sizes share the one comparison.
pub trait Ranks: Clone + Ord + Send + Sync + AsRef<[Rank]> {
    fn build(keys: usize, rank: impl FnMut(usize) -> Rank) -> Self;
}

impl<const KEYS: usize> Ranks for [Rank; KEYS] {
    #[inline]
    fn build(_: usize, rank: impl FnMut(usize) -> Rank) -> Self {
        std::array::from_fn(rank)
    }
}

pub type AnyRanks = smallvec::SmallVec<[Rank; 2]>;

impl Ranks for AnyRanks {
    fn build(keys: usize, rank: impl FnMut(usize) -> Rank) -> Self {
        (0..keys).map(rank).collect()
    }
}

#[cfg(test)]
mod tests {
    use quickcheck::{Gen, QuickCheck};

    use super::*;

    #[test]
    fn ranks_follow_the_direction_and_missing_values_lie_beyond_all_keys() {
        fn law(left: u64, right: u64, descending: bool) -> bool {
            let order = if descending { Order::Desc } else { Order::Asc };
            let (left_rank, right_rank) = (of_key(left, order), of_key(right, order));
            left_rank.cmp(&right_rank)
                == if descending { right.cmp(&left) } else { left.cmp(&right) }
                && (MISSING_FIRST + 1..MISSING_LAST).contains(&left_rank)
                && key(left_rank, order) == Some(left)
                && key(just_before(left, 2, order), order).is_none()
                && keys_between(left_rank.min(right_rank), left_rank.max(right_rank), order)
                    == KeyRange::new(left.min(right), left.max(right))
        }
        QuickCheck::new()
            .rng(Gen::from_size_and_seed(100, 1))
            .tests(5_000)
            .quickcheck(law as fn(_, _, _) -> _);
    }
}

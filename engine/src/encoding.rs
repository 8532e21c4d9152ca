//! Keys: values as 64-bit integers that sort as the values do.

use std::ops::Bound;

use tantivy::{f64_to_u64, i64_to_u64, u64_to_f64, u64_to_i64};
use tiebreak_model::{FieldKind, Scalar};

/// The keys from `low` to `high`, both included. Never empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KeyRange {
    pub low: u64,
    pub high: u64,
}

impl KeyRange {
    pub const ALL: Self = Self { low: 0, high: u64::MAX };

    pub fn new(low: u64, high: u64) -> Option<Self> {
        (low <= high).then_some(Self { low, high })
    }

    pub fn only(key: u64) -> Self {
        Self { low: key, high: key }
    }

    #[inline]
    pub fn contains(self, key: u64) -> bool {
        self.low <= key && key <= self.high
    }

    #[inline]
    pub fn encloses(self, other: Self) -> bool {
        self.low <= other.low && other.high <= self.high
    }

    #[inline]
    pub fn intersect(self, other: Self) -> Option<Self> {
        Self::new(self.low.max(other.low), self.high.min(other.high))
    }

    pub fn hull(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }
}

/// How a field's values become keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Signed,
    Unsigned,
    /// IEEE total order, so `-0.0` precedes `0.0`.
    Float,
    /// The key is the value's place in a sorted dictionary.
    Ordinal,
}

impl Encoding {
    /// The column of a text field holds its token counts, and a vector field's holds zeros.
    pub fn of(kind: FieldKind) -> Self {
        match kind {
            FieldKind::Long | FieldKind::Integer | FieldKind::Date | FieldKind::Boolean => {
                Self::Signed
            }
            FieldKind::Double | FieldKind::Float => Self::Float,
            FieldKind::Keyword | FieldKind::Ip => Self::Ordinal,
            _ => Self::Unsigned,
        }
    }

    /// The encoding that suits a literal which stands in for an unmapped field.
    pub fn for_literal(value: Option<&Scalar>) -> Self {
        match value {
            Some(Scalar::Int(int)) if *int > i128::from(i64::MAX) => Self::Unsigned,
            Some(Scalar::Int(_)) | None => Self::Signed,
            Some(Scalar::Float(_)) => Self::Float,
            Some(Scalar::Text(_) | Scalar::Ip(_)) => Self::Ordinal,
        }
    }

    /// The key of a number of this encoding's type.
    pub fn key(self, value: &Scalar) -> u64 {
        match (self, value) {
            (Self::Float, _) => f64_to_u64(as_f64(value)),
            (_, Scalar::Int(int)) => self.clamped_key(*int),
            _ => self.clamped_key(as_f64(value) as i128),
        }
    }

    /// The key of the integer nearest to `int` that the type can hold.
    pub fn clamped_key(self, int: i128) -> u64 {
        int.saturating_sub(self.int(0)).clamp(0, u64::MAX.into()) as u64
    }

    #[inline]
    pub fn int(self, key: u64) -> i128 {
        if self == Self::Signed { u64_to_i64(key).into() } else { key.into() }
    }

    #[inline]
    pub fn float(self, key: u64) -> f64 {
        match self {
            Self::Float => u64_to_f64(key),
            Self::Signed => u64_to_i64(key) as f64,
            Self::Unsigned | Self::Ordinal => key as f64,
        }
    }

    pub fn scalar(self, key: u64) -> Scalar {
        match self {
            Self::Float => Scalar::Float(u64_to_f64(key)),
            _ => Scalar::Int(self.int(key)),
        }
    }

    /// Every key that stands for a number.
    pub fn domain(self) -> KeyRange {
        match self {
            Self::Float => {
                KeyRange { low: f64_to_u64(f64::NEG_INFINITY), high: f64_to_u64(f64::INFINITY) }
            }
            _ => KeyRange::ALL,
        }
    }

    /// The keys whose values, read as 64-bit floats, are at least `from` and less than `to`.
    pub fn half_open(self, from: f64, to: f64) -> Option<KeyRange> {
        let domain = self.domain();
        let low = first_key(domain, |key| self.float(key) >= from)?;
        let high = match first_key(domain, |key| self.float(key) >= to) {
            Some(past) => past.checked_sub(1)?,
            None => domain.high,
        };
        KeyRange::new(low, high)
    }
}

pub fn date_key(millis: i128) -> u64 {
    i64_to_u64(millis.clamp(i64::MIN.into(), i64::MAX.into()) as i64)
}

/// The first key of `keys` that passes `test`, which every later key passes too.
pub fn first_key(keys: KeyRange, test: impl Fn(u64) -> bool) -> Option<u64> {
    let KeyRange { mut low, mut high } = keys;
    while low < high {
        let middle = low.midpoint(high);
        if test(middle) { high = middle } else { low = middle + 1 }
    }
    test(low).then_some(low)
}

/// The keys of a numeric field that lie between two bounds, as a query wrote them.
pub fn numeric_range(
    kind: FieldKind,
    lower: Bound<&Scalar>,
    upper: Bound<&Scalar>,
) -> Option<KeyRange> {
    let encoding = Encoding::of(kind);
    // The nearest keys at or below and at or above a bound, which may lie outside the type.
    let around = |bound: &Scalar| -> (i128, i128) {
        if encoding == Encoding::Float {
            let key = match kind {
                FieldKind::Float => f64_to_u64(f64::from(as_f64(bound) as f32)),
                _ => f64_to_u64(as_f64(bound)),
            };
            return (key.into(), key.into());
        }
        let (floor, ceiling) = match bound {
            Scalar::Int(int) => (*int, *int),
            _ => (as_f64(bound).floor() as i128, as_f64(bound).ceil() as i128),
        };
        (floor.saturating_sub(encoding.int(0)), ceiling.saturating_sub(encoding.int(0)))
    };
    let low = match lower {
        Bound::Included(bound) => around(bound).1,
        Bound::Excluded(bound) => around(bound).0.saturating_add(1),
        Bound::Unbounded => 0,
    };
    let high = match upper {
        Bound::Included(bound) => around(bound).0,
        Bound::Excluded(bound) => around(bound).1.saturating_sub(1),
        Bound::Unbounded => i128::MAX,
    };
    KeyRange::new(low.max(0).try_into().ok()?, high.min(u64::MAX.into()).try_into().ok()?)
}

fn as_f64(value: &Scalar) -> f64 {
    match value {
        Scalar::Int(int) => *int as f64,
        Scalar::Float(float) => *float,
        other => unreachable!("the parser lets only numbers reach a numeric field, not {other:?}"),
    }
}

/// Calls `use_bytes` with the dictionary form of a keyword or an IP.
pub fn with_term_bytes<R>(value: &Scalar, use_bytes: impl FnOnce(&[u8]) -> R) -> R {
    match value {
        Scalar::Text(text) => use_bytes(text.as_bytes()),
        Scalar::Ip(ip) => use_bytes(&ip.to_be_bytes()),
        other => unreachable!("the parser lets only terms reach a dictionary, not {other:?}"),
    }
}

#[cfg(test)]
mod tests {
    use quickcheck::{Gen, QuickCheck, Testable};

    use super::*;

    fn check(law: impl Testable) {
        QuickCheck::new().rng(Gen::from_size_and_seed(100, 1)).tests(2_000).quickcheck(law);
    }

    #[test]
    fn integer_keys_keep_order_and_decode() {
        fn law(left: i64, right: i64) -> bool {
            let key = |int: i64| Encoding::Signed.key(&Scalar::Int(int.into()));
            key(left).cmp(&key(right)) == left.cmp(&right)
                && Encoding::Signed.int(key(left)) == left.into()
        }
        check(law as fn(_, _) -> _);
    }

    #[test]
    fn float_keys_keep_order() {
        fn law(left: f64, right: f64) -> bool {
            let key = |float: f64| Encoding::Float.key(&Scalar::Float(float));
            key(left).cmp(&key(right)) == left.total_cmp(&right)
        }
        check(law as fn(_, _) -> _);
    }

    #[test]
    fn fractional_and_extreme_bounds_are_exact_on_integers() {
        let ints = |lower, upper| {
            let keys = numeric_range(FieldKind::Long, lower, upper)?;
            Some((Encoding::Signed.int(keys.low), Encoding::Signed.int(keys.high)))
        };
        let (low, high, max) =
            (Scalar::Float(-4.5), Scalar::Float(2.5), Scalar::Int(i64::MAX.into()));
        assert_eq!(ints(Bound::Excluded(&low), Bound::Excluded(&high)), Some((-4, 2)));
        assert_eq!(ints(Bound::Included(&high), Bound::Included(&high)), None);
        assert_eq!(ints(Bound::Excluded(&max), Bound::Unbounded), None);
    }
}

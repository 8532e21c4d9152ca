//! Values, and their order.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

use tiebreak_model::{Order, Scalar};

/// A borrowed [`Scalar`] that can be ordered and hashed. Text is in UTF-8 byte order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Value<'a> {
    Int(i128),
    Float(Float),
    Text(&'a str),
    Ip(u128),
}

impl Value<'_> {
    pub fn float(number: f64) -> Self {
        Self::Float(Float(number))
    }

    pub fn as_int(self) -> i128 {
        match self {
            Self::Int(number) => number,
            other => panic!("the parser let {other:?} reach integer arithmetic"),
        }
    }

    pub fn as_f64(self) -> f64 {
        match self {
            // The same result as below, where 128-bit conversion is a slow library call.
            Self::Int(number) if number.unsigned_abs() < 1 << 63 => number as i64 as f64,
            Self::Int(number) => number as f64,
            Self::Float(number) => number.0,
            other => panic!("the parser let {other:?} reach arithmetic"),
        }
    }

    pub fn to_scalar(self) -> Scalar {
        match self {
            Self::Int(number) => Scalar::Int(number),
            Self::Float(number) => Scalar::Float(number.0),
            Self::Text(text) => Scalar::Text(text.to_owned()),
            Self::Ip(address) => Scalar::Ip(address),
        }
    }
}

impl<'a> From<&'a Scalar> for Value<'a> {
    #[inline]
    fn from(scalar: &'a Scalar) -> Self {
        match scalar {
            Scalar::Int(number) => Self::Int(*number),
            Scalar::Float(number) => Self::float(*number),
            Scalar::Text(text) => Self::Text(text),
            Scalar::Ip(address) => Self::Ip(*address),
        }
    }
}

/// Borrows a sort key, a cursor or a bucket key.
pub fn borrow_all(scalars: &[Option<Scalar>]) -> Vec<Option<Value<'_>>> {
    let borrow = |scalar| Option::as_ref(scalar).map(Value::from);
    scalars.iter().map(borrow).collect()
}

/// A float for which `-0.0` is less than `0.0`.
#[derive(Clone, Copy, Debug)]
pub struct Float(pub f64);

impl Ord for Float {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.total_cmp(&other.0)
    }
}

impl PartialOrd for Float {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Float {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Float {}

impl Hash for Float {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.to_bits().hash(state);
    }
}

/// Turns an ascending comparison into one in the direction of `order`.
pub fn directed(ascending: Ordering, order: Order) -> Ordering {
    match order {
        Order::Asc => ascending,
        Order::Desc => ascending.reverse(),
    }
}

//! The order of hits.

use crate::{FieldId, GlobalDocId, Scalar};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Asc,
    Desc,
}

impl Order {
    pub(crate) const NAMES: &[(&str, Self)] = &[("asc", Self::Asc), ("desc", Self::Desc)];

    /// The value that stands for several unless a mode is named: the one that sorts first.
    pub(crate) fn default_mode(self) -> SortMode {
        match self {
            Self::Asc => SortMode::Min,
            Self::Desc => SortMode::Max,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum SortKey {
    /// Its sort value is a `Scalar::Float` that holds the 32-bit score.
    Score(Order),
    Field(FieldSort),
}

impl SortKey {
    pub fn order(&self) -> Order {
        match self {
            Self::Score(order) => *order,
            Self::Field(sort) => sort.order,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct FieldSort {
    /// `None` under `unmapped_type`: no document has a value.
    pub field: Option<FieldId>,
    pub order: Order,
    pub mode: SortMode,
    pub missing: Missing,
}

/// Which value stands for a document that has several.
///
/// `Sum`, `Avg` and `Median` are for numbers and dates. On integers they are exact, halves round
/// up, and a sum is clamped to 64 bits (unsigned for `unsigned_long`). Floats are added in
/// ascending order in 64 bits, starting from the least value, and the result is rounded to 32
/// bits for a `float` field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SortMode {
    Min,
    Max,
    Sum,
    Avg,
    Median,
}

/// Where a document without a value goes, whatever the direction.
#[derive(Clone, Debug, PartialEq)]
pub enum Missing {
    First,
    Last,
    /// It sorts and prints as this value, which is of the field's type and may be infinite.
    Value(Scalar),
}

/// The hit after which a page starts.
#[derive(Clone, Debug, PartialEq)]
pub struct Cursor {
    /// One for each sort key, of that key's type. `None` stands where missing values go, and never
    /// occurs with `Missing::Value` or a score.
    pub values: Vec<Option<Scalar>>,
    /// Without it, every document that ties with `values` is passed over.
    pub address: Option<GlobalDocId>,
}

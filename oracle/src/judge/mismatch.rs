//! How an answer is wrong.

use std::fmt::{self, Display};
use std::net::Ipv6Addr;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use tiebreak_model::Total;

use crate::value::Value;

/// The first difference that the judge found. It prints as a short diff.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mismatch {
    pub kind: MismatchKind,
    /// The type of the innermost aggregation around the difference, such as `date_histogram`.
    pub aggregation: Option<String>,
    /// Where in the response, such as `hits[3].sort`.
    pub path: String,
    pub expected: String,
    pub actual: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MismatchKind {
    /// A 5xx, a crash or a timeout.
    Failed,
    /// A valid request was refused.
    Refused,
    /// An invalid request was answered.
    Accepted,
    /// The response does not have the parts that the request asks for.
    Shape,
    /// A hit that is unknown, deleted, in a failed shard, or does not match the query.
    StrayHit,
    /// A document, or a collapsed group, appears twice.
    RepeatedHit,
    HitBeforeCursor,
    Score,
    SortValue,
    Address,
    Group,
    Source,
    HitOrder,
    HitCount,
    /// The hits are in order, and are not the ones that belong on the page.
    WrongHits,
    TieOrder,
    MaxScore,
    Total,
    Metric,
    Interval,
    MissingBucket,
    StrayBucket,
    BucketCount,
    BucketOrder,
    /// `sum_other_doc_count` or `doc_count_error_upper_bound`.
    OtherCount,
    Significance,
}

impl Display for MismatchKind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Failed => "no answer",
            Self::Refused => "valid request refused",
            Self::Accepted => "invalid request answered",
            Self::Shape => "malformed response",
            Self::StrayHit => "hit that should not be there",
            Self::RepeatedHit => "repeated hit",
            Self::HitBeforeCursor => "hit before the cursor",
            Self::Score => "wrong score",
            Self::SortValue => "wrong sort value",
            Self::Address => "wrong address",
            Self::Group => "wrong collapse value",
            Self::Source => "wrong source",
            Self::HitOrder => "hits out of order",
            Self::HitCount => "wrong number of hits",
            Self::WrongHits => "wrong hits",
            Self::TieOrder => "ties in the wrong order",
            Self::MaxScore => "wrong max_score",
            Self::Total => "wrong total",
            Self::Metric => "wrong value",
            Self::Interval => "wrong interval",
            Self::MissingBucket => "missing bucket",
            Self::StrayBucket => "bucket that should not be there",
            Self::BucketCount => "wrong doc_count",
            Self::BucketOrder => "buckets out of order",
            Self::OtherCount => "wrong count of other documents",
            Self::Significance => "wrong significance",
        })
    }
}

/// The outcome of checking one part of an answer.
pub(super) type Check = Result<(), Mismatch>;

/// Characters shown of each side.
const SHOWN_CHARS: usize = 400;

impl Mismatch {
    pub(super) fn new(
        kind: MismatchKind,
        path: impl Display,
        expected: impl Display,
        actual: impl Display,
    ) -> Self {
        let shorten = |mut text: String| {
            if let Some((end, _)) = text.char_indices().nth(SHOWN_CHARS) {
                text.replace_range(end.., "…");
            }
            text
        };
        Self {
            kind,
            aggregation: None,
            path: path.to_string(),
            expected: shorten(expected.to_string()),
            actual: shorten(actual.to_string()),
        }
    }

    /// Puts `prefix` before the path.
    pub(super) fn within(mut self, prefix: impl Display) -> Self {
        self.path.insert_str(0, &prefix.to_string());
        self
    }

    /// A label that mismatches of one kind share, such as `wrong doc_count in range`.
    pub fn cause(&self) -> String {
        match &self.aggregation {
            Some(aggregation) => format!("{} in {aggregation}", self.kind),
            None => self.kind.to_string(),
        }
    }
}

impl Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { path, expected, actual, .. } = self;
        write!(f, "{} at {path}\n- expected: {expected}\n+ actual:   {actual}", self.cause())
    }
}

/// Passes if `holds`. The two sides are printed only if it does not.
pub(super) fn ensure(
    holds: bool,
    kind: MismatchKind,
    path: &str,
    expected: &dyn Show,
    actual: &dyn Show,
) -> Check {
    match holds {
        true => Ok(()),
        false => Err(Mismatch::new(kind, path, expected.show(), actual.show())),
    }
}

pub(super) fn ensure_equal<T: PartialEq + Show>(
    kind: MismatchKind,
    path: &str,
    expected: T,
    actual: T,
) -> Check {
    ensure(expected == actual, kind, path, &expected, &actual)
}

/// How one side of a diff is printed.
pub(super) trait Show {
    fn show(&self) -> String;
}

macro_rules! show_as {
    ($format:literal: $($type:ty),*) => {$(
        impl Show for $type {
            fn show(&self) -> String {
                format!($format, self)
            }
        }
    )*};
}

show_as!("{}": u64, i64, usize, &str, String);
show_as!("{:?}": f32, f64, tiebreak_model::GlobalDocId);

impl Show for Value<'_> {
    fn show(&self) -> String {
        match self {
            Value::Int(number) => number.to_string(),
            Value::Float(number) => number.0.show(),
            Value::Text(text) => format!("{text:?}"),
            Value::Ip(address) => Ipv6Addr::from(*address).to_canonical().to_string(),
        }
    }
}

impl Show for Total {
    fn show(&self) -> String {
        match self {
            Total::Exact(count) => count.to_string(),
            Total::AtLeast(count) => format!("at least {count}"),
        }
    }
}

impl<T: Show> Show for Option<T> {
    fn show(&self) -> String {
        self.as_ref().map_or("none".to_owned(), Show::show)
    }
}

impl<T: Show> Show for Vec<T> {
    fn show(&self) -> String {
        format!("[{}]", self.iter().map(Show::show).join(", "))
    }
}

impl<T: Show + PartialEq> Show for std::ops::RangeInclusive<T> {
    fn show(&self) -> String {
        match self.start() == self.end() {
            true => self.start().show(),
            false => format!("{} to {}", self.start().show(), self.end().show()),
        }
    }
}

/// A few `items` around the one at `at`, and how many there are.
pub(super) fn excerpt(items: impl ExactSizeIterator<Item = String>, at: usize) -> String {
    let (count, start) = (items.len(), at.saturating_sub(2));
    let shown = items.skip(start).take(6).collect_vec();
    let before = (start > 0).then(|| "…".to_owned());
    let after = (start + shown.len() < count).then(|| "…".to_owned());
    format!("[{}] ({count} in all)", before.into_iter().chain(shown).chain(after).join(", "))
}

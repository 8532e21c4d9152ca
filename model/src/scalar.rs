//! One value of a field, a query bound, a sort key or a bucket key.

/// A typed value. It has no ordering on purpose: each evaluator writes its own.
#[derive(Clone, Debug, PartialEq)]
pub enum Scalar {
    /// Any integer type, a date in epoch milliseconds, or a boolean as 0 or 1.
    Int(i128),
    /// A double, or a float widened to 64 bits. Never NaN.
    Float(f64),
    /// A keyword, or the unanalyzed value of a text field.
    Text(String),
    /// An address as 16 big-endian bytes, with IPv4 at `::ffff:a.b.c.d`.
    Ip(u128),
}

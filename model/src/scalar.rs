//! One value of a field, a query bound, a sort key or a bucket key.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr};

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

impl Scalar {
    /// Reads an IPv4 or IPv6 address.
    pub fn parse_ip(text: &str) -> Option<Self> {
        Some(Self::from_ip(text.parse().ok()?))
    }

    pub(crate) fn from_ip(address: IpAddr) -> Self {
        Self::Ip(match address {
            IpAddr::V4(address) => address.to_ipv6_mapped().to_bits(),
            IpAddr::V6(address) => address.to_bits(),
        })
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Int(number) => number.fmt(out),
            Self::Float(number) => write!(out, "{number:?}"),
            Self::Text(text) => text.fmt(out),
            Self::Ip(bits) => Ipv6Addr::from_bits(*bits).to_canonical().fmt(out),
        }
    }
}

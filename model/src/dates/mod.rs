//! Date formats and date math. A date is milliseconds since 1970-01-01T00:00:00Z.

/// One or more formats joined by `||`. All are tried when reading; the first prints.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DateFormat {}

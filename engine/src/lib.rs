//! quickcheck.

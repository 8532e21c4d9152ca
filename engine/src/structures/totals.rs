//! The count, extremes and sum of some values.

use crate::encoding::{Encoding, KeyRange};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Totals {
    /// Documents that have a value.
    pub docs: u64,
    pub values: u64,
    pub min: u64,
    pub max: u64,
    /// The exact sum of the keys, which gives that of an integer field.
    pub key_sum: u128,
    /// The sum of a float field.
    pub float_sum: f64,
}

impl Totals {
    pub const EMPTY: Self =
        Self { docs: 0, values: 0, min: u64::MAX, max: 0, key_sum: 0, float_sum: 0.0 };

    /// Adds one value. The caller counts its document.
    #[inline]
    pub fn add(&mut self, key: u64, encoding: Encoding) {
        self.values += 1;
        self.min = self.min.min(key);
        self.max = self.max.max(key);
        if encoding == Encoding::Float {
            self.float_sum += encoding.float(key);
        } else {
            self.key_sum += u128::from(key);
        }
    }

    /// Adds `docs` documents whose only value is `key`.
    pub fn add_repeated(&mut self, key: u64, docs: u64, encoding: Encoding) {
        if docs > 0 {
            self.merge(&Self {
                docs,
                values: docs,
                min: key,
                max: key,
                key_sum: u128::from(key) * u128::from(docs),
                float_sum: encoding.float(key) * docs as f64,
            });
        }
    }

    #[inline]
    pub fn merge(&mut self, other: &Self) {
        self.docs += other.docs;
        self.values += other.values;
        self.min = self.min.min(other.min);
        self.max = self.max.max(other.max);
        self.key_sum += other.key_sum;
        self.float_sum += other.float_sum;
    }

    pub fn keys(&self) -> Option<KeyRange> {
        KeyRange::new(self.min, self.max)
    }

    pub fn sum(&self, encoding: Encoding) -> f64 {
        match encoding {
            Encoding::Float => self.float_sum,
            _ => (self.key_sum as i128 + encoding.int(0) * i128::from(self.values)) as f64,
        }
    }
}

//! Seeded choices.

use std::cell::RefCell;

use rand::distr::uniform::{SampleRange, SampleUniform};
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::Value;

use crate::generated::draw::by_weight;

/// A generator that is used through `&self`, so that one choice can be an argument of another.
pub struct Dice(RefCell<ChaCha8Rng>);

impl Dice {
    /// Dice with one seed and different streams are unrelated.
    pub fn new(seed: u64, stream: u64) -> Self {
        let mut generator = ChaCha8Rng::seed_from_u64(seed);
        generator.set_stream(stream);
        Self(RefCell::new(generator))
    }

    pub fn chance(&self, probability: f64) -> bool {
        self.0.borrow_mut().random_bool(probability)
    }

    pub fn range<T: SampleUniform>(&self, range: impl SampleRange<T>) -> T {
        self.0.borrow_mut().random_range(range)
    }

    /// One of `choices`, which is not empty. Listing a choice twice makes it twice as likely.
    pub fn pick<T: Clone>(&self, choices: &[T]) -> T {
        choices[self.range(0..choices.len())].clone()
    }

    /// The choices come with their weights.
    pub fn weighted<T: Copy>(&self, choices: &[(u32, T)]) -> T {
        by_weight(
            &mut *self.0.borrow_mut(),
            choices.iter().map(|&(weight, choice)| (choice, weight)),
        )
    }

    /// From `least` to `most` results of `make`.
    pub fn several<T>(&self, least: usize, most: usize, make: impl FnMut() -> T) -> Vec<T> {
        std::iter::repeat_with(make).take(self.range(least..=most)).collect()
    }

    pub fn shuffle<T>(&self, items: &mut [T]) {
        items.shuffle(&mut *self.0.borrow_mut());
    }

    /// With some probability, sets an option of a JSON object.
    pub fn maybe<T: Into<Value>>(
        &self,
        probability: f64,
        object: &mut Value,
        key: &str,
        make: impl FnOnce() -> T,
    ) {
        if self.chance(probability) {
            object[key] = make().into();
        }
    }
}

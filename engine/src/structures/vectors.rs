//! The vectors of one field, one after another by document.

use std::io::{self, Write};

use serde::{Deserialize, Serialize};

use super::{Array, Damaged, FileReader, FileWriter, Section};

#[derive(Serialize, Deserialize)]
pub struct VectorContents {
    dimension: u16,
    components: Section,
    lengths: Section,
}

/// A document without a vector has zeros here; the field's column says which those are.
pub struct Vectors {
    dimension: usize,
    components: Array<f32>,
    lengths: Array<f64>,
}

impl Vectors {
    pub fn write(
        components: &[f32],
        dimension: usize,
        file: &mut FileWriter<impl Write>,
    ) -> io::Result<VectorContents> {
        let lengths: Vec<f64> = components.chunks(dimension).map(Self::length_of).collect();
        Ok(VectorContents {
            dimension: dimension.try_into().map_err(io::Error::other)?,
            components: file.array(components)?,
            lengths: file.array(&lengths)?,
        })
    }

    pub fn open(file: &FileReader, contents: VectorContents, docs: u32) -> Result<Self, Damaged> {
        let (dimension, docs) = (usize::from(contents.dimension), docs as usize);
        Ok(Self {
            dimension,
            components: file.sized(contents.components, docs * dimension)?,
            lengths: file.sized(contents.lengths, docs)?,
        })
    }

    /// The dot product in 64 bits, summed from the first component to the last.
    pub fn exact_dot(left: &[f32], right: &[f32]) -> f64 {
        left.iter().zip(right).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum()
    }

    pub fn length_of(vector: &[f32]) -> f64 {
        Self::exact_dot(vector, vector).sqrt()
    }

    /// The vector of `doc` and its Euclidean length.
    #[inline]
    pub fn get(&self, doc: u32) -> (&[f32], f64) {
        (
            &self.components[doc as usize * self.dimension..][..self.dimension],
            self.lengths[doc as usize],
        )
    }

    pub fn bytes(&self) -> u64 {
        self.components.bytes() + self.lengths.bytes()
    }
}

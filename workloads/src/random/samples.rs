//! What a dataset's fields hold, so that requests can aim at it.

use std::cmp::Ordering;

use tiebreak_model::{Dataset, DatasetError, Document, Field, FieldKind, Scalar};

/// A dataset up to this size is read whole.
const READ_WHOLE: u64 = 40_000;
/// A larger one is read in this many evenly spread runs, the first and last documents included.
const RUNS: u64 = 40;
const RUN_DOCS: u64 = 256;

pub struct Sample {
    pub field: Field,
    /// The values seen, with repeats, in ascending order.
    pub values: Vec<Scalar>,
    pub has_arrays: bool,
}

impl Sample {
    /// One for each field that requests can use.
    pub fn all(dataset: &Dataset) -> Result<Vec<Self>, DatasetError> {
        let empty =
            |field: &Field| Self { field: field.clone(), values: Vec::new(), has_arrays: false };
        let mut samples: Vec<Self> = dataset.mapping.fields.iter().map(empty).collect();
        let writes = dataset.write_count();
        let (runs, run_docs) = if writes <= READ_WHOLE { (1, writes) } else { (RUNS, RUN_DOCS) };
        let mut document = Document::default();
        for run in 0..runs {
            let start = (writes - run_docs) * run / (RUNS - 1);
            dataset.read_writes(start..start + run_docs, &mut |write, source| {
                dataset.parse(write, source, &mut document)?;
                document.values.sort_by_key(|(field, _)| *field);
                for of_field in document.values.chunk_by(|left, right| left.0 == right.0) {
                    let sample = &mut samples[of_field[0].0];
                    sample.has_arrays |= of_field.len() > 1;
                    sample.values.extend(of_field.iter().map(|(_, value)| value.clone()));
                }
                Ok(())
            })?;
        }
        samples.retain(|Self { field, .. }| {
            field.kind != FieldKind::Unsupported
                && field.indexed
                && (field.doc_values || !field.kind.is_sortable())
        });
        samples.iter_mut().for_each(|sample| sample.values.sort_by(compare));
        Ok(samples)
    }

    pub fn name(&self) -> &str {
        &self.field.name
    }

    pub fn kind(&self) -> FieldKind {
        self.field.kind
    }

    /// A number, and not a date or a boolean.
    pub fn is_number(&self) -> bool {
        self.is_float()
            || matches!(self.kind(), FieldKind::Long | FieldKind::Integer | FieldKind::UnsignedLong)
    }

    pub fn is_float(&self) -> bool {
        matches!(self.kind(), FieldKind::Double | FieldKind::Float)
    }

    pub fn is_date(&self) -> bool {
        self.kind() == FieldKind::Date
    }

    /// The least and the greatest number seen, or zeros.
    pub fn extent(&self) -> (f64, f64) {
        (self.values.first().map_or(0.0, as_f64), self.values.last().map_or(0.0, as_f64))
    }

    /// Whether every number seen is nearer to zero than `limit`.
    pub fn is_within(&self, limit: f64) -> bool {
        let (least, most) = self.extent();
        -limit < least && most < limit
    }

    pub fn has_negative_zero(&self) -> bool {
        let mut numbers = self.values.iter().map(as_f64);
        numbers.any(|number| number == 0.0 && number.is_sign_negative())
    }
}

pub fn as_f64(value: &Scalar) -> f64 {
    match value {
        Scalar::Int(number) => *number as f64,
        Scalar::Float(number) => *number,
        Scalar::Text(_) | Scalar::Ip(_) => 0.0,
    }
}

pub fn compare(left: &Scalar, right: &Scalar) -> Ordering {
    match (left, right) {
        (Scalar::Int(left), Scalar::Int(right)) => left.cmp(right),
        (Scalar::Text(left), Scalar::Text(right)) => left.cmp(right),
        (Scalar::Ip(left), Scalar::Ip(right)) => left.cmp(right),
        _ => as_f64(left).total_cmp(&as_f64(right)),
    }
}

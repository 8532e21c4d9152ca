//! A query as tantivy's stock queries.

use std::fmt::Write;
use std::ops::Bound;

use tantivy::Term;
use tantivy::query::{
    AllQuery, BooleanQuery, BoostQuery, ConstScoreQuery, DisjunctionMaxQuery, EmptyQuery,
    ExistsQuery, InvertedIndexRangeQuery, Occur, PhraseQuery, RangeQuery, RegexQuery, TermQuery,
    TermSetQuery,
};
use tantivy::schema::IndexRecordOption;
use tiebreak_model::{BoolQuery, FieldId, FieldKind, Glob, Mapping, Query, Scalar, SearchError};

use crate::schema::{self, Storage};
use crate::unsupported;

pub type StockQuery = Box<dyn tantivy::query::Query>;

/// tantivy's two ways to find a range of values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RangeForm {
    /// Scans the column, which is what it does unless told otherwise.
    Column,
    /// Joins the postings of each value, which wins when there are few.
    Postings,
}

#[derive(Clone, Copy)]
pub struct Translator<'a> {
    pub mapping: &'a Mapping,
    pub ranges: RangeForm,
}

impl Translator<'_> {
    pub fn query(self, query: &Query) -> Result<StockQuery, SearchError> {
        Ok(match query {
            Query::All { boost: 1.0 } => Box::new(AllQuery),
            Query::All { boost } => constant(Box::new(AllQuery), *boost),
            Query::None => Box::new(EmptyQuery),
            Query::Term { field, term, boost } => {
                let query = TermQuery::new(word(*field, term), IndexRecordOption::WithFreqs);
                self.scored(*field, Box::new(query), *boost)
            }
            Query::Phrase { field, terms, boost } => {
                let terms = terms.iter().map(|term| word(*field, term)).collect();
                self.scored(*field, Box::new(PhraseQuery::new(terms)), *boost)
            }
            Query::Range { field, lower, upper } => {
                self.range(*field, lower.as_ref(), upper.as_ref())?
            }
            Query::AnyOf { field, values } => {
                let exact =
                    |value| self.bounds(*field, Bound::Included(value), Bound::Included(value));
                let terms = values.iter().filter_map(|value| only_term(&exact(value)?));
                Box::new(TermSetQuery::new(terms))
            }
            Query::Wildcard { field, pattern, ignore_case } => {
                match RegexQuery::from_pattern(&regex(pattern, *ignore_case), schema::field(*field))
                {
                    Ok(query) => Box::new(query),
                    Err(_) => return unsupported("automaton as large as this pattern needs"),
                }
            }
            Query::Exists { field } => self.exists(*field)?,
            Query::Constant { filter, score } => constant(self.query(filter)?, *score),
            Query::Bool(clauses) => self.boolean(clauses)?,
            Query::Best(clauses) => {
                let clauses = clauses.iter().map(|clause| self.query(clause));
                Box::new(DisjunctionMaxQuery::new(clauses.collect::<Result<_, _>>()?))
            }
        })
    }

    fn scored(self, id: FieldId, query: StockQuery, boost: f32) -> StockQuery {
        let field = &self.mapping.fields[id];
        if field.kind != FieldKind::Text && !field.use_similarity {
            constant(query, boost)
        } else if boost == 1.0 {
            // Left bare, since block-max pruning does not see through a boost.
            query
        } else {
            Box::new(BoostQuery::new(query, boost))
        }
    }

    fn boolean(self, query: &BoolQuery) -> Result<StockQuery, SearchError> {
        let mut clauses = Vec::new();
        for (occur, queries) in [
            (Occur::Must, &query.must),
            (Occur::Should, &query.should),
            (Occur::MustNot, &query.must_not),
        ] {
            for query in queries {
                clauses.push((occur, self.query(query)?));
            }
        }
        for filter in &query.filter {
            clauses.push((Occur::Must, constant(self.query(filter)?, 0.0)));
        }
        if query.min_should > query.should.len() {
            return Ok(Box::new(EmptyQuery));
        }
        // Without a positive clause, tantivy matches nothing.
        if query.must.is_empty() && query.filter.is_empty() && query.min_should == 0 {
            clauses.push((Occur::Must, constant(Box::new(AllQuery), 0.0)));
        }
        let query = BooleanQuery::with_minimum_required_clauses(clauses, query.min_should);
        Ok(Box::new(query))
    }

    fn exists(self, field: FieldId) -> Result<StockQuery, SearchError> {
        match Storage::of(self.mapping, field) {
            Storage::Text | Storage::None => unsupported("`exists` for a field without a column"),
            _ => Ok(Box::new(ExistsQuery::new(schema::name(field), false))),
        }
    }

    fn range(
        self,
        field: FieldId,
        lower: Bound<&Scalar>,
        upper: Bound<&Scalar>,
    ) -> Result<StockQuery, SearchError> {
        let Some(bounds) = self.bounds(field, lower, upper) else {
            return Ok(Box::new(EmptyQuery));
        };
        Ok(match (only_term(&bounds), bounds, self.ranges) {
            (Some(term), ..) => Box::new(TermQuery::new(term, IndexRecordOption::Basic)),
            (_, (Bound::Unbounded, Bound::Unbounded), _) => self.exists(field)?,
            (_, (lower, upper), RangeForm::Column) => Box::new(RangeQuery::new(lower, upper)),
            (_, (lower, upper), RangeForm::Postings) => {
                Box::new(InvertedIndexRangeQuery::new(lower, upper))
            }
        })
    }

    /// The bounds in the field's type, or `None` if no value of that type lies between them.
    fn bounds(self, id: FieldId, lower: Bound<&Scalar>, upper: Bound<&Scalar>) -> Option<Bounds> {
        let field = schema::field(id);
        let integers = |min: i128, max: i128, term: &dyn Fn(i128) -> Term| {
            let low = nearest_integer(lower, 1).map_or(min, |low| low.max(min));
            let high = nearest_integer(upper, -1).map_or(max, |high| high.min(max));
            (low <= high).then(|| (Bound::Included(term(low)), Bound::Included(term(high))))
        };
        let is_narrow = self.mapping.fields[id].kind == FieldKind::Float;
        let term = |value: &Scalar| match *value {
            Scalar::Text(ref text) => word(id, text),
            Scalar::Ip(address) => Term::from_field_ip_addr(field, address.into()),
            Scalar::Int(value) if is_narrow => Term::from_field_f64(field, (value as f32).into()),
            Scalar::Float(value) if is_narrow => Term::from_field_f64(field, (value as f32).into()),
            Scalar::Int(value) => Term::from_field_f64(field, value as f64),
            Scalar::Float(value) => Term::from_field_f64(field, value),
        };
        match Storage::of(self.mapping, id) {
            Storage::I64 => integers(i64::MIN.into(), i64::MAX.into(), &|value| {
                Term::from_field_i64(field, value as i64)
            }),
            Storage::U64 => {
                integers(0, u64::MAX.into(), &|value| Term::from_field_u64(field, value as u64))
            }
            _ => Some((lower.map(term), upper.map(term))),
        }
    }
}

type Bounds = (Bound<Term>, Bound<Term>);

fn only_term(bounds: &Bounds) -> Option<Term> {
    match bounds {
        (Bound::Included(lower), Bound::Included(upper)) if lower == upper => Some(lower.clone()),
        _ => None,
    }
}

/// The first integer that `bound` admits, going up (`step` 1) or down (-1) from it.
fn nearest_integer(bound: Bound<&Scalar>, step: i128) -> Option<i128> {
    let (Bound::Included(value) | Bound::Excluded(value)) = bound else {
        return None;
    };
    let (integer, is_exact) = match *value {
        Scalar::Int(value) => (value, true),
        Scalar::Float(value) if step > 0 => (value.ceil() as i128, value.fract() == 0.0),
        Scalar::Float(value) => (value.floor() as i128, value.fract() == 0.0),
        _ => unreachable!("a bound on an integer field is a number"),
    };
    let is_left_out = is_exact && matches!(bound, Bound::Excluded(_));
    Some(integer.saturating_add(if is_left_out { step } else { 0 }))
}

fn word(field: FieldId, text: &str) -> Term {
    Term::from_field_text(schema::field(field), text)
}

fn constant(query: StockQuery, score: f32) -> StockQuery {
    Box::new(ConstScoreQuery::new(query, score))
}

fn regex(pattern: &[Glob], ignore_case: bool) -> String {
    let mut regex = String::from("(?s)");
    for piece in pattern {
        let written = match *piece {
            Glob::AnyChar => write!(regex, "."),
            Glob::AnyRun => write!(regex, ".*"),
            Glob::Char(letter) if ignore_case && letter.is_ascii_alphabetic() => {
                let (lower, upper) = (letter.to_ascii_lowercase(), letter.to_ascii_uppercase());
                write!(regex, "[{lower}{upper}]")
            }
            Glob::Char(other) => write!(regex, "\\x{{{:x}}}", u32::from(other)),
        };
        written.expect("a string takes any text");
    }
    regex
}

/// Whether [`RangeForm`] can change how `query` runs.
pub fn has_range(query: &Query) -> bool {
    match query {
        Query::Range { lower, upper, .. } => lower != upper,
        Query::Constant { filter, .. } => has_range(filter),
        Query::Bool(query) => [&query.must, &query.filter, &query.should, &query.must_not]
            .iter()
            .any(|clauses| clauses.iter().any(has_range)),
        Query::Best(clauses) => clauses.iter().any(has_range),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bound_on_an_integer_field_moves_inwards() {
        let (half, two) = (Scalar::Float(-2.5), Scalar::Float(2.0));
        assert_eq!(nearest_integer(Bound::Excluded(&half), 1), Some(-2));
        assert_eq!(nearest_integer(Bound::Included(&half), -1), Some(-3));
        assert_eq!(nearest_integer(Bound::Included(&two), 1), Some(2));
        assert_eq!(nearest_integer(Bound::Excluded(&two), -1), Some(1));
    }
}

//! Whether one document matches a query, and with what score.

use std::cmp::Ordering;
use std::ops::Bound;

use foldhash::HashSet;
use tiebreak_model::{BoolQuery, FieldId, FieldKind, Glob, Query, Scalar};

use crate::bm25::{Scoring, Weight};
use crate::column::{Code, Column};
use crate::table::{Doc, Table};
use crate::value::Value;

/// Gives the score of a document that matches, and `None` for one that does not.
pub type Matcher<'a> = Box<dyn Fn(Doc) -> Option<f32> + Sync + 'a>;

/// Without `scoring`, BM25 statistics are not gathered and the scores mean nothing.
pub fn matcher<'a>(table: &'a Table, query: &'a Query, scoring: Option<Scoring>) -> Matcher<'a> {
    match query {
        Query::All { boost } => Box::new(|_| Some(*boost)),
        Query::None => Box::new(|_| None),
        Query::Term { field, term, boost } => {
            phrase(table, *field, std::slice::from_ref(term), *boost, scoring)
        }
        Query::Phrase { field, terms, boost } => phrase(table, *field, terms, *boost, scoring),
        Query::Range { field, lower, upper } => {
            let convert = |bound| at_field_precision(bound, table.kind(*field));
            let (lower, upper) = (lower.as_ref().map(convert), upper.as_ref().map(convert));
            any_value(table.column(*field), move |value| {
                is_within(value, lower, Ordering::Greater)
                    && is_within(value, upper, Ordering::Less)
            })
        }
        Query::AnyOf { field, values } => {
            let convert = |value| as_field_value(value, table.kind(*field));
            let wanted: HashSet<Value> = values.iter().filter_map(convert).collect();
            any_value(table.column(*field), move |value| wanted.contains(&value))
        }
        Query::Wildcard { field, pattern, ignore_case } => any_value(
            table.column(*field),
            |value| matches!(value, Value::Text(text) if fits(pattern, text, *ignore_case)),
        ),
        Query::Exists { field } => Box::new(|doc| table.column(*field).exists(doc).then_some(0.0)),
        Query::Constant { filter, score } => {
            let filter = matcher(table, filter, None);
            Box::new(move |doc| filter(doc).map(|_| *score))
        }
        Query::Bool(query) => boolean(table, query, scoring),
        Query::Best(clauses) => {
            let clauses = matchers(table, clauses, scoring);
            Box::new(move |doc| clauses.iter().filter_map(|clause| clause(doc)).reduce(f32::max))
        }
    }
}

fn matchers<'a>(
    table: &'a Table,
    queries: &'a [Query],
    scoring: Option<Scoring>,
) -> Vec<Matcher<'a>> {
    queries.iter().map(|query| matcher(table, query, scoring)).collect()
}

fn boolean<'a>(table: &'a Table, query: &'a BoolQuery, scoring: Option<Scoring>) -> Matcher<'a> {
    let must = matchers(table, &query.must, scoring);
    let should = matchers(table, &query.should, scoring);
    let filter = matchers(table, &query.filter, None);
    let must_not = matchers(table, &query.must_not, None);
    Box::new(move |doc| {
        if filter.iter().any(|clause| clause(doc).is_none())
            || must_not.iter().any(|clause| clause(doc).is_some())
        {
            return None;
        }
        let (mut must_sum, mut should_sum, mut should_count) = (0.0, 0.0, 0);
        for clause in &must {
            must_sum += f64::from(clause(doc)?);
        }
        for score in should.iter().filter_map(|clause| clause(doc)) {
            should_sum += f64::from(score);
            should_count += 1;
        }
        (should_count >= query.min_should).then_some(must_sum as f32 + should_sum as f32)
    })
}

/// A term is a phrase of one token.
fn phrase<'a>(
    table: &'a Table,
    field: FieldId,
    terms: &[String],
    boost: f32,
    scoring: Option<Scoring>,
) -> Matcher<'a> {
    let column = table.column(field);
    let codes = terms.iter().map(|term| column.code_of(Value::Text(term)));
    let Some(codes) = codes.collect::<Option<Vec<Code>>>() else {
        return Box::new(|_| None);
    };
    let weight = scoring.and_then(|scoring| Weight::new(table, field, &codes, boost, scoring));
    Box::new(move |doc| {
        let windows = column.codes(doc).windows(codes.len());
        let frequency = windows.filter(|window| window.iter().eq(&codes)).count();
        (frequency > 0)
            .then(|| weight.as_ref().map_or(boost, |weight| weight.score(doc, frequency)))
    })
}

fn any_value<'a>(column: &'a Column, test: impl Fn(Value<'a>) -> bool + Sync + 'a) -> Matcher<'a> {
    Box::new(move |doc| column.values(doc).find(|&value| test(value)).map(|_| 0.0))
}

/// Rounds a number as a floating-point field would. For an integer field it stays as written.
fn at_field_precision(scalar: &Scalar, kind: FieldKind) -> Value<'_> {
    let value = Value::from(scalar);
    match kind {
        FieldKind::Double => Value::float(value.as_f64()),
        FieldKind::Float => Value::float((value.as_f64() as f32).into()),
        _ => value,
    }
}

/// The value of the field's type that equals `scalar`, if there is one.
fn as_field_value(scalar: &Scalar, kind: FieldKind) -> Option<Value<'_>> {
    match at_field_precision(scalar, kind) {
        Value::Float(number) if !matches!(kind, FieldKind::Double | FieldKind::Float) => {
            (number.0.fract() == 0.0).then_some(Value::Int(number.0 as i128))
        }
        value => Some(value),
    }
}

/// Whether `value` is on the `inner` side of `bound`.
#[inline(always)]
fn is_within(value: Value, bound: Bound<Value>, inner: Ordering) -> bool {
    match bound {
        Bound::Unbounded => true,
        Bound::Included(bound) => compare_with_bound(value, bound) != inner.reverse(),
        Bound::Excluded(bound) => compare_with_bound(value, bound) == inner,
    }
}

#[inline(always)]
fn compare_with_bound(value: Value, bound: Value) -> Ordering {
    match (value, bound) {
        (Value::Int(value), Value::Float(bound)) => {
            let floor = bound.0.floor();
            let at_floor = if floor < bound.0 { Ordering::Less } else { Ordering::Equal };
            value.cmp(&(floor as i128)).then(at_floor)
        }
        _ => value.cmp(&bound),
    }
}

/// Whether the whole of `text` fits `pattern`.
fn fits(mut pattern: &[Glob], mut text: &str, ignore_case: bool) -> bool {
    // What followed the latest `*`, and the text that it has not swallowed.
    let mut after_run: Option<(&[Glob], &str)> = None;
    while let Some((next, rest)) = split_first(text) {
        let same =
            |wanted: char| wanted == next || ignore_case && wanted.eq_ignore_ascii_case(&next);
        match pattern {
            [Glob::AnyRun, tail @ ..] => (pattern, after_run) = (tail, Some((tail, text))),
            [Glob::AnyChar, tail @ ..] => (pattern, text) = (tail, rest),
            [Glob::Char(wanted), tail @ ..] if same(*wanted) => (pattern, text) = (tail, rest),
            // A mismatch: the latest `*` swallows one more character.
            _ => match after_run.and_then(|(tail, left)| Some((tail, split_first(left)?.1))) {
                Some(retry) => ((pattern, text), after_run) = (retry, Some(retry)),
                None => return false,
            },
        }
    }
    pattern.iter().all(|glob| *glob == Glob::AnyRun)
}

fn split_first(text: &str) -> Option<(char, &str)> {
    let mut chars = text.chars();
    Some((chars.next()?, chars.as_str()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wildcards_backtrack_and_count_characters() {
        let fits = |pattern: &str, text, ignore_case| {
            let glob = |character| match character {
                '*' => Glob::AnyRun,
                '?' => Glob::AnyChar,
                character => Glob::Char(character),
            };
            fits(&Vec::from_iter(pattern.chars().map(glob)), text, ignore_case)
        };
        for (pattern, text) in [("*", ""), ("*aab", "aaab"), ("a*b*c", "abbcbc"), ("?", "é")] {
            assert!(fits(pattern, text, false), "{pattern} {text}");
        }
        for (pattern, text) in [("?", ""), ("*ab", "aba"), ("a", "ab"), ("??", "é"), ("A", "a")] {
            assert!(!fits(pattern, text, false), "{pattern} {text}");
        }
        assert!(fits("A", "a", true));
        assert!(!fits("É", "é", true));
    }

    #[test]
    fn integers_are_compared_exactly_with_fractions() {
        let compare = |value, bound| compare_with_bound(Value::Int(value), Value::float(bound));
        assert_eq!(compare(-3, -2.5), Ordering::Less);
        assert_eq!(compare(-2, -2.5), Ordering::Greater);
        assert_eq!(compare(0, -0.0), Ordering::Equal);
        assert_eq!(compare((1 << 53) + 1, 2f64.powi(53)), Ordering::Greater);
        assert_eq!(compare(u64::MAX.into(), f64::INFINITY), Ordering::Less);
    }
}

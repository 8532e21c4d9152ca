//! Queries on one field, as the query DSL and query strings both need them.

use std::ops::Bound;

use ipnet::IpNet;
use jiff::tz::TimeZone;

use super::fields::Found;
use super::{Parser, at_most};
use crate::analyzer::analyze;
use crate::dates::{DateFormat, Fill};
use crate::json::{Result, finite, invalid, unsupported};
use crate::limits::{MAX_CLAUSES, MAX_PATTERN_CHARS};
use crate::{BoolQuery, Field, FieldKind, Glob, Query, RequestError, Scalar};

/// How dates are read, where a request says so.
#[derive(Default)]
pub(super) struct DateOptions {
    pub format: Option<DateFormat>,
    pub zone: Option<TimeZone>,
}

/// How the words of a text combine.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Words {
    Any,
    All,
    Phrase,
}

pub(super) const OPERATORS: &[(&str, Words)] = &[("or", Words::Any), ("and", Words::All)];

pub(super) fn constant(filter: Query) -> Query {
    Query::Constant { filter: Box::new(filter), score: 1.0 }
}

pub(super) fn any(mut should: Vec<Query>) -> Query {
    match should.len() {
        0 | 1 => should.pop().unwrap_or(Query::None),
        _ => Query::Bool(BoolQuery { should, min_should: 1, ..Default::default() }),
    }
}

impl Parser<'_> {
    /// Equality, without analysis.
    pub(super) fn term(&self, found: Found, text: &str, dates: &DateOptions) -> Result<Query> {
        let (id, field) = found;
        self.count_clause()?;
        if field.kind.is_text() || field.kind == FieldKind::Keyword {
            return Ok(Query::Term { field: id, term: text.to_owned(), boost: 1.0 });
        }
        let span = self.span(field, text, dates)?;
        Ok(span.map_or(Query::None, |span| constant(between(found, span))))
    }

    pub(super) fn any_of(&self, found: Found, texts: &[impl AsRef<str>]) -> Result<Query> {
        let (mut values, mut clauses) = (Vec::new(), Vec::new());
        for text in texts {
            match self.span(found.1, text.as_ref(), &DateOptions::default())? {
                Some((least, most)) if least == most => values.push(least),
                Some(span) => {
                    self.count_clause()?;
                    clauses.push(between(found, span));
                }
                None => {}
            }
        }
        if !values.is_empty() {
            self.count_clause()?;
            clauses.push(Query::AnyOf { field: found.0, values });
        }
        Ok(constant(any(clauses)))
    }

    /// The least and greatest values that equal `text`. A partial date or a network has many.
    fn span(
        &self,
        field: &Field,
        text: &str,
        dates: &DateOptions,
    ) -> Result<Option<(Scalar, Scalar)>> {
        if field.kind == FieldKind::Ip && text.contains('/') {
            let network: IpNet = text.parse().map_err(|_| misfit(field, text))?;
            let ends = [network.network(), network.broadcast()].map(Scalar::from_ip);
            return Ok(Some(ends.into()));
        }
        let is_integer =
            matches!(field.kind, FieldKind::Long | FieldKind::Integer | FieldKind::UnsignedLong);
        if is_integer && finite(text).is_some_and(|number| number.fract() != 0.0) {
            return Ok(None);
        }
        let value = |fill| self.bound(field, text, dates, fill);
        Ok(Some((value(Fill::Down)?, value(Fill::Up)?)))
    }

    pub(super) fn range(
        &self,
        (id, field): Found,
        (lower, upper): (Bound<&str>, Bound<&str>),
        dates: &DateOptions,
    ) -> Result<Query> {
        self.count_clause()?;
        if (lower, upper) == (Bound::Unbounded, Bound::Unbounded) {
            return Ok(constant(Query::Exists { field: id }));
        }
        let read = |bound: Bound<&str>, inside, outside| match bound {
            Bound::Included(text) => self.bound(field, text, dates, inside).map(Bound::Included),
            Bound::Excluded(text) => self.bound(field, text, dates, outside).map(Bound::Excluded),
            Bound::Unbounded => Ok(Bound::Unbounded),
        };
        Ok(constant(Query::Range {
            field: id,
            lower: read(lower, Fill::Down, Fill::Up)?,
            upper: read(upper, Fill::Up, Fill::Down)?,
        }))
    }

    fn bound(&self, field: &Field, text: &str, dates: &DateOptions, fill: Fill) -> Result<Scalar> {
        let value = match field.kind {
            FieldKind::Keyword | FieldKind::Text | FieldKind::MatchOnlyText => {
                Some(Scalar::Text(text.to_owned()))
            }
            FieldKind::Date => Some(Scalar::Int(self.date(field, text, dates, fill)?.into())),
            FieldKind::Ip => Scalar::parse_ip(text),
            FieldKind::Boolean => text.parse::<bool>().ok().map(|flag| Scalar::Int(flag.into())),
            FieldKind::Vector { .. } | FieldKind::Unsupported => None,
            _ if text.ends_with("Infinity") => return Err(unsupported!("an infinite bound")),
            _ => number(field.kind, text),
        };
        value.ok_or_else(|| misfit(field, text))
    }

    pub(super) fn date(
        &self,
        field: &Field,
        text: &str,
        dates: &DateOptions,
        fill: Fill,
    ) -> Result<i64> {
        let format = dates.format.as_ref().unwrap_or(&field.date_format);
        let zone = dates.zone.clone().unwrap_or(TimeZone::UTC);
        format.parse_math(text, self.now_millis, &zone, fill)
    }

    /// Analyzes `text` if the field is text. `None` means that it has no tokens.
    pub(super) fn words(
        &self,
        found: Found,
        text: &str,
        words: Words,
        dates: &DateOptions,
    ) -> Result<Option<Query>> {
        if !found.1.kind.is_text() {
            return self.term(found, text, dates).map(Some);
        }
        let mut terms = Vec::new();
        analyze(text, |token| {
            if terms.len() <= MAX_CLAUSES {
                terms.push(token.to_owned());
            }
        });
        if words == Words::Phrase && terms.len() > 1 {
            self.count_clauses(terms.len())?;
            return Ok(Some(Query::Phrase { field: found.0, terms, boost: 1.0 }));
        }
        let clauses = terms.iter().map(|term| self.term(found, term, dates));
        let clauses = clauses.collect::<Result<Vec<_>>>()?;
        Ok(match (clauses.len(), words) {
            (0, _) => None,
            (2.., Words::All) => {
                Some(Query::Bool(BoolQuery { must: clauses, ..Default::default() }))
            }
            _ => Some(any(clauses)),
        })
    }

    pub(super) fn wildcard(
        &self,
        (id, field): Found,
        pattern: Vec<Glob>,
        ignore_case: bool,
    ) -> Result<Query> {
        if !field.kind.is_text() && field.kind != FieldKind::Keyword {
            return Err(invalid!(
                "a prefix, wildcard or case-insensitive query needs keyword or text, and `{}` is {}",
                field.name,
                field.type_name
            ));
        }
        self.count_clause()?;
        at_most(pattern.len(), MAX_PATTERN_CHARS, "characters in a pattern")?;
        Ok(constant(Query::Wildcard { field: id, pattern, ignore_case }))
    }

    /// Whether a field, or any field inside an object, has a value.
    pub(super) fn exists(&self, name: &str) -> Result<Query> {
        let mut fields = self.expand(name)?;
        if fields.is_empty() {
            fields = self.expand(&format!("{name}.*"))?;
        }
        self.count_clause()?;
        let clauses = fields.into_iter().map(|(field, mapped)| match mapped.kind {
            FieldKind::Vector { .. } => Err(unsupported!("`exists` on vector field `{name}`")),
            _ => Ok(Query::Exists { field }),
        });
        Ok(constant(any(clauses.collect::<Result<_>>()?)))
    }
}

fn misfit(field: &Field, text: &str) -> RequestError {
    invalid!("field `{}`: {}", field.name, field.misfit(text))
}

fn between((field, _): Found, (least, most): (Scalar, Scalar)) -> Query {
    Query::Range { field, lower: Bound::Included(least), upper: Bound::Included(most) }
}

/// A number as written, if it lies within the range of the type.
fn number(kind: FieldKind, text: &str) -> Option<Scalar> {
    let float = finite(text)?;
    let integer = text.trim().parse::<i128>().ok();
    let range = match kind {
        FieldKind::Integer => i32::MIN.into()..=i32::MAX.into(),
        FieldKind::Long => i64::MIN.into()..=i64::MAX.into(),
        FieldKind::UnsignedLong => 0..=i128::from(u64::MAX),
        FieldKind::Float if (float as f32).is_infinite() => return None,
        _ if text == "-0" => return Some(Scalar::Float(float)),
        _ => return Some(integer.map_or(Scalar::Float(float), Scalar::Int)),
    };
    let within = |number: f64| range.contains(&(number as i128));
    match integer {
        Some(integer) => range.contains(&integer).then_some(Scalar::Int(integer)),
        None => (within(float.floor()) && within(float.ceil())).then_some(Scalar::Float(float)),
    }
}

/// Reads a wildcard pattern, in which a backslash takes the next character as it is.
pub(super) fn globs(mut pattern: impl Iterator<Item = char>) -> Vec<Glob> {
    let next = || {
        Some(match pattern.next()? {
            '*' => Glob::AnyRun,
            '?' => Glob::AnyChar,
            '\\' => Glob::Char(pattern.next().unwrap_or('\\')),
            c => Glob::Char(c),
        })
    };
    std::iter::from_fn(next).collect()
}

/// Multiplies the scores of `query`.
pub(super) fn boost(query: &mut Query, factor: f64) -> Result<()> {
    /// Far enough below the largest 32-bit float that no sum of scores reaches it.
    const MAX_BOOST: f32 = 1e30;
    if factor < 0.0 {
        return Err(invalid!("`boost` cannot be negative"));
    }
    let all = |clauses: &mut [Query]| clauses.iter_mut().try_for_each(|q| boost(q, factor));
    match query {
        Query::All { boost }
        | Query::Term { boost, .. }
        | Query::Phrase { boost, .. }
        | Query::Constant { score: boost, .. } => {
            *boost *= factor.abs() as f32;
            match *boost <= MAX_BOOST {
                true => Ok(()),
                false => Err(unsupported!("a boost above {MAX_BOOST:e}")),
            }
        }
        Query::Bool(bool) => all(&mut bool.must).and(all(&mut bool.should)),
        Query::Best(clauses) => all(clauses),
        _ => Ok(()),
    }
}

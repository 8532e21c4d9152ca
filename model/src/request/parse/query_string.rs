//! Query strings, read as Lucene's classic parser reads them: `AND` and `OR` have no precedence,
//! and only make their neighbours required or optional.

use std::ops::Bound;

use super::fields::Found;
use super::leaf::{DateOptions, OPERATORS, Words, boost, globs};
use super::lexer::{Token, tokens, unescape};
use super::query::{bound, settle, with_minimum_should_match};
use super::{Parser, at_most, deeper};
use crate::analyzer::lowercase;
use crate::json::{Object, Result, finite, invalid, require_literal, unsupported};
use crate::limits::{MAX_PARTS, MAX_QUERY_STRING_CHARS};
use crate::{BoolQuery, Query};

const KEYS: &str = "query default_field fields default_operator minimum_should_match lenient
    time_zone boost analyze_wildcard auto_generate_synonyms_phrase_query";
const OTHER_KEYS: &str = "_name analyzer quote_analyzer quote_field_suffix allow_leading_wildcard
    enable_position_increments escape fuzziness fuzzy_max_expansions fuzzy_prefix_length
    fuzzy_rewrite fuzzy_transpositions max_determinized_states phrase_slop rewrite tie_breaker type";

struct Reader<'a> {
    parser: &'a Parser<'a>,
    tokens: &'a [Token<'a>],
    options: &'a Options<'a>,
}

struct Options<'a> {
    /// The field of a clause that names none, if there is just one.
    field: Option<&'a str>,
    /// Otherwise these, each with an optional `^boost`.
    fields: Vec<&'a str>,
    operator: Words,
    lenient: bool,
    analyze_wildcard: bool,
    dates: DateOptions,
}

#[derive(Clone, Copy, PartialEq)]
enum Occur {
    Must,
    Should,
    MustNot,
}

impl<'a> Parser<'a> {
    pub(super) fn query_string(&self, body: Object, depth: usize) -> Result<Query> {
        let body = body.allow(KEYS, OTHER_KEYS)?;
        let (field, fields) = (body.text("default_field")?, body.texts("fields")?);
        if field.is_some() && fields.is_some() {
            return Err(invalid!("`query_string` takes `default_field` or `fields`, not both"));
        }
        let mut options = self.options(field, fields.unwrap_or_default());
        options.operator = body.choice("default_operator", OPERATORS)?.unwrap_or(Words::Any);
        options.lenient = body.flag("lenient")?.unwrap_or(options.lenient);
        options.analyze_wildcard = body.flag("analyze_wildcard")?.unwrap_or(false);
        options.dates = DateOptions::read(body)?;
        let text = require_literal("query", body.require("query")?)?;
        with_minimum_should_match(self.read_string(&text, &options, depth)?, body)
    }

    /// As in Quickwit, `*` is every document and all words are required.
    pub(super) fn quickwit_query(&self, text: &str, fields: Vec<&str>) -> Result<Query> {
        if text.trim() == "*" {
            return Ok(Query::All { boost: 1.0 });
        }
        let options = Options { operator: Words::All, ..self.options(None, fields) };
        self.read_string(text, &options, 0)
    }

    fn options<'b>(&self, mut field: Option<&'b str>, mut fields: Vec<&'b str>) -> Options<'b>
    where
        'a: 'b,
    {
        if field.is_none() && fields.is_empty() {
            fields = self.mapping.default_fields.iter().map(String::as_str).collect();
        }
        if fields.contains(&"*") {
            field = Some("*");
        }
        Options {
            field,
            fields,
            operator: Words::Any,
            lenient: field == Some("*"),
            analyze_wildcard: false,
            dates: DateOptions::default(),
        }
    }

    fn read_string(&self, text: &str, options: &Options, depth: usize) -> Result<Query> {
        at_most(text.chars().count(), MAX_QUERY_STRING_CHARS, "characters in a query string")?;
        at_most(options.fields.len(), MAX_PARTS, "fields in a query string")?;
        let tokens = tokens(text)?;
        if tokens.is_empty() {
            return Ok(Query::None);
        }
        let mut reader = Reader { parser: self, tokens: &tokens, options };
        let query = reader.group(options.field, depth)?;
        match reader.tokens {
            [] => Ok(query.unwrap_or(Query::None)),
            _ => Err(invalid!("stray `)` in the query string")),
        }
    }
}

impl<'a> Reader<'a> {
    fn take(&mut self, wanted: &[Token]) -> Option<Token<'a>> {
        let (&token, rest) = self.tokens.split_first()?;
        wanted.contains(&token).then(|| {
            self.tokens = rest;
            token
        })
    }

    /// Clauses up to a `)` or the end. `None` means that analysis left nothing of them.
    fn group(&mut self, field: Option<&str>, depth: usize) -> Result<Option<Query>> {
        let mut clauses: Vec<(Occur, Query)> = Vec::new();
        let required = self.options.operator == Words::All;
        let mut first = true;
        while first || !matches!(self.tokens, [] | [Token::Close, ..]) {
            if let Some(text) = self.run_of_words() {
                let occur = if required { Occur::Must } else { Occur::Should };
                let queries = match self.text(field, &text)? {
                    Some(Query::Bool(bool)) => [bool.must, bool.should].concat(),
                    other => other.into_iter().collect(),
                };
                clauses.extend(queries.into_iter().map(|query| (occur, query)));
            } else {
                let joint = if first { None } else { self.take(&[Token::And, Token::Or]) };
                let sign = self.take(&[Token::Plus, Token::Minus, Token::Not]);
                let query = self.clause(field, depth)?;
                let occur = place(&mut clauses, joint, sign, required);
                clauses.extend(query.map(|query| (occur, query)));
            }
            first = false;
        }
        Ok(combine(clauses))
    }

    /// Two or more plain words in a row go to the field as one text, so `k:(a b)` on a keyword
    /// looks for `a b`. A word before an operator, a colon or a boost is not part of the run.
    fn run_of_words(&mut self) -> Option<String> {
        use Token::{And, Boost, Colon, Or, Pattern, Word};
        let mut words = Vec::new();
        let mut rest = self.tokens;
        while let [Word(word), after @ ..] = rest {
            if matches!(after, [And | Or | Colon | Boost(_) | Pattern("*"), ..]) {
                break;
            }
            words.push(unescape(word));
            rest = after;
        }
        (words.len() > 1).then(|| {
            self.tokens = rest;
            words.join(" ")
        })
    }

    fn clause(&mut self, field: Option<&str>, depth: usize) -> Result<Option<Query>> {
        let mut named = None;
        if let [Token::Word(name) | Token::Pattern(name @ "*"), Token::Colon, rest @ ..] =
            self.tokens
        {
            (named, self.tokens) = (Some(unescape(name)), rest);
        }
        let field = named.as_deref().or(field);
        let incomplete = || invalid!("the query string lacks a term, or has a stray `:` or `^`");
        let (&token, rest) = self.tokens.split_first().ok_or_else(incomplete)?;
        self.tokens = rest;
        let mut query = match (token, rest) {
            (Token::Open, _) => {
                let group = self.group(field, deeper(depth)?)?;
                let unclosed = || invalid!("a `(` in the query string is not closed");
                self.take(&[Token::Close]).ok_or_else(unclosed)?;
                group
            }
            (Token::Minus, [Token::Word(number), rest @ ..]) if finite(number).is_some() => {
                self.parser.extension("a negative number without `\\` before its sign")?;
                self.tokens = rest;
                self.text(field, &format!("-{number}"))?
            }
            (Token::Word(word), _) => self.text(field, &unescape(word))?,
            (Token::Quoted(text), _) => self.words(field, &unescape(text), Words::Phrase)?,
            (Token::Pattern(pattern), _) => self.pattern(field, pattern)?,
            (Token::Range(ends), _) => {
                let texts = ends.map(|end| end.0.map(unescape));
                let bounds = [0, 1].map(|end| bound(texts[end].as_deref(), ends[end].1));
                self.range(field, bounds)?
            }
            _ => return Err(incomplete()),
        };
        if let [Token::Boost(factor), rest @ ..] = self.tokens {
            self.tokens = rest;
            query.iter_mut().try_for_each(|query| boost(query, *factor))?;
        }
        Ok(query)
    }

    /// Unquoted text, which may be a comparison such as `>=10`.
    fn text(&self, field: Option<&str>, text: &str) -> Result<Option<Query>> {
        let comparison = [">=", "<=", ">", "<"].into_iter().find_map(|sign| {
            let value = text.strip_prefix(sign).filter(|value| !value.is_empty());
            Some((sign, bound(Some(value?), sign.len() == 2)))
        });
        match comparison.filter(|_| field.is_some()) {
            Some((">" | ">=", lower)) => self.range(field, [lower, Bound::Unbounded]),
            Some((_, upper)) => self.range(field, [Bound::Unbounded, upper]),
            None => self.words(field, text, self.options.operator),
        }
    }

    fn words(&self, field: Option<&str>, text: &str, words: Words) -> Result<Option<Query>> {
        if field == Some("_exists_") {
            return self.parser.exists(text).map(Some);
        }
        self.across(field, |found| self.parser.words(found, text, words, &self.options.dates))
    }

    fn pattern(&self, field: Option<&str>, pattern: &str) -> Result<Option<Query>> {
        match (field, pattern) {
            (Some("*"), "*") => return Ok(Some(Query::All { boost: 1.0 })),
            (Some(name), "*") => return self.parser.exists(name).map(Some),
            _ => {}
        }
        if self.options.analyze_wildcard && pattern != "*" {
            return Err(unsupported!("a wildcard under `analyze_wildcard`"));
        }
        self.across(field, |found| {
            let pattern = globs(normalize(found, pattern).chars());
            self.parser.wildcard(found, pattern, false).map(Some)
        })
    }

    fn range(&self, field: Option<&str>, bounds: [Bound<&str>; 2]) -> Result<Option<Query>> {
        self.across(field, |found| {
            let texts = bounds.map(|bound| bound.map(|text| normalize(found, text)));
            let bounds = texts.each_ref().map(|bound| bound.as_ref().map(String::as_str));
            self.parser.range(found, bounds.into(), &self.options.dates).map(Some)
        })
    }

    /// The best of one query on each field that a clause applies to.
    fn across(
        &self,
        field: Option<&str>,
        make: impl Fn(Found) -> Result<Option<Query>>,
    ) -> Result<Option<Query>> {
        let (mut queries, mut mapped) = (Vec::new(), false);
        for &pattern in field.as_ref().map_or(&self.options.fields[..], std::slice::from_ref) {
            let (pattern, factor) = pattern.split_once('^').unwrap_or((pattern, "1"));
            let factor =
                finite(factor).ok_or_else(|| invalid!("bad boost on field `{pattern}`"))?;
            for found in self.parser.expand(pattern)? {
                mapped = true;
                match self.parser.forgive(make(found), self.options.lenient)? {
                    Some(Query::None) if !queries.is_empty() => {}
                    Some(mut query) => {
                        boost(&mut query, factor)?;
                        queries.push(query);
                    }
                    None => {}
                }
            }
        }
        Ok(match queries.len() {
            0 if !mapped => Some(Query::None),
            0 | 1 => queries.pop(),
            _ => Some(Query::Best(queries)),
        })
    }
}

fn normalize((_, field): Found, text: &str) -> String {
    match field.kind.is_text() {
        true => lowercase(text).collect(),
        false => text.to_owned(),
    }
}

/// How a new clause occurs. The operator before it also changes the clause before that.
fn place(
    clauses: &mut [(Occur, Query)],
    joint: Option<Token>,
    sign: Option<Token>,
    required: bool,
) -> Occur {
    let joined = match joint {
        Some(Token::And) => Some(Occur::Must),
        Some(_) if required => Some(Occur::Should),
        _ => None,
    };
    if let Some((before @ (Occur::Must | Occur::Should), _)) = clauses.last_mut() {
        *before = joined.unwrap_or(*before);
    }
    match (sign, joined) {
        (Some(Token::Minus | Token::Not), _) => Occur::MustNot,
        (_, Some(occur)) => occur,
        _ if required || sign.is_some() => Occur::Must,
        _ => Occur::Should,
    }
}

fn combine(mut clauses: Vec<(Occur, Query)>) -> Option<Query> {
    if matches!(clauses[..], [] | [(Occur::Must | Occur::Should, _)]) {
        return clauses.pop().map(|(_, query)| query);
    }
    let mut bool = BoolQuery::default();
    for (occur, query) in clauses {
        match occur {
            Occur::Must => bool.must.push(query),
            Occur::Should => bool.should.push(query),
            Occur::MustNot => bool.must_not.push(query),
        }
    }
    Some(settle(bool))
}

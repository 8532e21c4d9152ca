//! Turns a query into a [`Filter`] over one segment.

use std::ops::Bound;

use foldhash::{HashMap, HashMapExt};
use tantivy::postings::TermInfo;
use tantivy::schema::IndexRecordOption;
use tiebreak_model::{BoolQuery, FieldId, FieldKind, Glob, Query, Scalar};

use super::filter::Bits;
use super::{DocList, Filter, ScorePlan, wildcard};
use crate::Switches;
use crate::blocks::{empty_bitmap, set_bit};
use crate::encoding::{Encoding, KeyRange, numeric_range, with_term_bytes};
use crate::index::{READABLE, Segment, schema};
use crate::structures::for_each_run;

/// Past this many alternatives, one bitmap of them all is quicker than asking each about a block.
const FEW_CLAUSES: usize = 8;

/// Sorts after every term that it is appended to a prefix of, since no UTF-8 byte is this high.
const PAST_PREFIX: u8 = 0xff;

pub struct Compiler<'a> {
    segment: &'a Segment,
    switches: Switches,
    /// When scoring, each clause's filter by the clause's address, so that the scorer can share
    /// its decoded postings.
    clauses: Option<HashMap<usize, Filter<'a>>>,
}

impl<'a> Compiler<'a> {
    pub fn new(segment: &'a Segment, switches: Switches) -> Self {
        Self { segment, switches, clauses: None }
    }

    pub fn for_scoring(segment: &'a Segment, switches: Switches, plan: &ScorePlan) -> Self {
        let mut compiler = Self { segment, switches, clauses: Some(HashMap::default()) };
        let mut clauses = HashMap::with_capacity(2 * plan.leaves.len());
        for leaf in &plan.leaves {
            if let (Query::Term { field, .. }, Some(postings)) = (leaf.query, &leaf.postings) {
                let own = postings.binary_search_by_key(&segment.number, |&(number, _)| number);
                let filter = own
                    .map_or(Filter::None, |at| compiler.postings(*field, postings[at].1.clone()));
                clauses.insert(std::ptr::from_ref(leaf.query).addr(), filter);
            }
        }
        compiler.clauses = Some(clauses);
        compiler
    }

    /// The live documents that match.
    pub fn live(&mut self, query: &Query) -> Filter<'a> {
        match Filter::alive(self.segment) {
            Filter::All => self.compile(query),
            alive => Filter::and([self.compile(query), alive]),
        }
    }

    /// The documents that match, deleted or not.
    pub fn compile(&mut self, query: &Query) -> Filter<'a> {
        let address = std::ptr::from_ref(query).addr();
        if let Some(filter) = self.clauses.as_ref().and_then(|clauses| clauses.get(&address)) {
            return filter.clone();
        }
        let filter = match query {
            Query::All { .. } => return Filter::All,
            Query::None => return Filter::None,
            Query::Term { field, term, .. } => self.term(*field, term.as_bytes()),
            Query::Phrase { field, terms, .. } => self.phrase(*field, terms),
            Query::Range { field, lower, upper } => {
                self.range(*field, lower.as_ref(), upper.as_ref())
            }
            Query::AnyOf { field, values } => self.any_of(*field, values),
            Query::Wildcard { field, pattern, ignore_case } => {
                self.wildcard(*field, pattern, *ignore_case)
            }
            Query::Exists { field } => Filter::exists(self.segment.column(*field)),
            Query::Constant { filter, .. } => self.compile(filter),
            // Putting remembered clauses together again costs no more than copying the whole.
            Query::Bool(bool) => return self.bool(bool),
            Query::Best(clauses) => return Filter::at_least(1, self.each(clauses)),
        };
        if let Some(clauses) = &mut self.clauses {
            clauses.insert(address, filter.clone());
        }
        filter
    }

    fn each(&mut self, queries: &[Query]) -> Vec<Filter<'a>> {
        queries.iter().map(|query| self.compile(query)).collect()
    }

    fn bool(&mut self, query: &BoolQuery) -> Filter<'a> {
        // A range can rule a segment out before any term is looked up.
        let is_range = |clause: &&Query| match clause {
            Query::Constant { filter, .. } => matches!(**filter, Query::Range { .. }),
            other => matches!(other, Query::Range { .. }),
        };
        let required = || query.must.iter().chain(&query.filter);
        let mut clauses = Vec::new();
        for clause in required().filter(is_range).chain(required().filter(|it| !is_range(it))) {
            match self.compile(clause) {
                Filter::None => return Filter::None,
                filter => clauses.push(filter),
            }
        }
        if query.min_should > 0 {
            clauses.push(Filter::at_least(query.min_should, self.each(&query.should)));
        }
        clauses.push(Filter::at_least(1, self.each(&query.must_not)).negated());
        Filter::and(clauses)
    }

    fn kind(&self, field: FieldId) -> FieldKind {
        self.segment.mapping().fields[field].kind
    }

    fn has_dictionary(&self, field: FieldId) -> bool {
        schema::is_text(self.kind(field)) || Encoding::of(self.kind(field)) == Encoding::Ordinal
    }

    pub fn term(&self, field: FieldId, term: &[u8]) -> Filter<'a> {
        self.segment.look_up(field, term).map_or(Filter::None, |term| self.postings(field, term))
    }

    pub(super) fn postings(&self, field: FieldId, term: TermInfo) -> Filter<'a> {
        let scored = self.clauses.is_some() && self.kind(field) == FieldKind::Text;
        if term.doc_freq == self.segment.docs && !scored {
            return Filter::All;
        }
        if let Some(bitmap) = self.segment.fields[field].structures.bitmaps.get(&term) {
            return Filter::Bitmap(Bits::Term(bitmap), term.doc_freq);
        }
        let option = if scored { IndexRecordOption::WithFreqs } else { IndexRecordOption::Basic };
        Filter::docs(DocList::of_term(self.segment.postings(field), term, option))
    }

    fn phrase(&self, field: FieldId, terms: &[String]) -> Filter<'a> {
        let terms: Option<Vec<TermInfo>> =
            terms.iter().map(|term| self.segment.look_up(field, term.as_bytes())).collect();
        terms.map_or(Filter::None, |terms| {
            Filter::docs(DocList::of_phrase(self.segment.postings(field), &terms))
        })
    }

    fn range(&self, field: FieldId, lower: Bound<&Scalar>, upper: Bound<&Scalar>) -> Filter<'a> {
        if !self.has_dictionary(field) {
            return self.numbers(field, numeric_range(self.kind(field), lower, upper));
        }
        let bytes = |value| with_term_bytes(value, <[u8]>::to_vec);
        // The term right after another is that one with a zero byte appended.
        let successor = |value| [bytes(value), vec![0]].concat();
        let from = match lower {
            Bound::Included(value) => bytes(value),
            Bound::Excluded(value) => successor(value),
            Bound::Unbounded => Vec::new(),
        };
        let to = match upper {
            Bound::Included(value) if lower == upper => return self.term(field, &bytes(value)),
            Bound::Included(value) => successor(value),
            Bound::Excluded(value) => bytes(value),
            Bound::Unbounded => vec![PAST_PREFIX; 17],
        };
        self.term_range(field, &from, &to)
    }

    fn numbers(&self, field: FieldId, keys: Option<KeyRange>) -> Filter<'a> {
        match keys {
            Some(keys) if keys.low == keys.high && schema::has_postings(self.kind(field)) => {
                self.term(field, &keys.low.to_be_bytes())
            }
            keys => Filter::range(self.segment, field, keys, self.switches),
        }
    }

    /// The documents with a term that is at least `from` and less than `to`.
    fn term_range(&self, field: FieldId, from: &[u8], to: &[u8]) -> Filter<'a> {
        if schema::is_text(self.kind(field)) {
            return self.terms_where(field, from, to, |_| true);
        }
        let ordinal = |term| self.segment.seek_term(field, term).unwrap_or_else(|next| next);
        let keys = ordinal(to).checked_sub(1).and_then(|last| KeyRange::new(ordinal(from), last));
        Filter::range(self.segment, field, keys, self.switches)
    }

    fn wildcard(&self, field: FieldId, pattern: &[Glob], ignore_case: bool) -> Filter<'a> {
        let prefix = wildcard::literal_prefix(pattern, ignore_case);
        let past = [prefix.as_bytes(), &[PAST_PREFIX]].concat();
        if pattern[prefix.chars().count()..] == [Glob::AnyRun] {
            return self.term_range(field, prefix.as_bytes(), &past);
        }
        self.terms_where(field, prefix.as_bytes(), &past, |term| {
            str::from_utf8(term).is_ok_and(|term| wildcard::matches(pattern, term, ignore_case))
        })
    }

    fn terms_where(
        &self,
        field: FieldId,
        from: &[u8],
        to: &[u8],
        test: impl Fn(&[u8]) -> bool,
    ) -> Filter<'a> {
        let mut stream = self
            .segment
            .postings(field)
            .terms()
            .range()
            .ge(from)
            .lt(to)
            .into_stream()
            .expect(READABLE);
        let mut terms = Vec::new();
        while stream.advance() {
            if test(stream.key()) {
                terms.push(stream.value().clone());
            }
        }
        self.union(field, terms)
    }

    fn any_of(&self, field: FieldId, values: &[Scalar]) -> Filter<'a> {
        if self.has_dictionary(field) {
            let terms = values.iter().filter_map(|value| {
                with_term_bytes(value, |term| self.segment.look_up(field, term))
            });
            return self.union(field, terms.collect());
        }
        let exactly =
            |value| numeric_range(self.kind(field), Bound::Included(value), Bound::Included(value));
        let mut keys: Vec<u64> = values.iter().filter_map(exactly).map(|keys| keys.low).collect();
        if schema::has_postings(self.kind(field)) {
            return self.union(
                field,
                keys.iter()
                    .filter_map(|key| self.segment.look_up(field, &key.to_be_bytes()))
                    .collect(),
            );
        }
        if keys.len() <= FEW_CLAUSES {
            return Filter::at_least(
                1,
                keys.into_iter().map(|key| self.numbers(field, Some(KeyRange::only(key)))),
            );
        }
        let Some(column) = self.segment.column(field) else {
            return Filter::None;
        };
        keys.sort_unstable();
        let mut words = empty_bitmap(self.segment.docs);
        (0..self.segment.docs)
            .filter(|&doc| column.keys(doc).any(|key| keys.binary_search(&key).is_ok()))
            .for_each(|doc| set_bit(&mut words, doc));
        Filter::built(words)
    }

    fn union(&self, field: FieldId, terms: Vec<TermInfo>) -> Filter<'a> {
        if terms.len() <= FEW_CLAUSES {
            return Filter::at_least(1, terms.into_iter().map(|term| self.postings(field, term)));
        }
        let mut words = empty_bitmap(self.segment.docs);
        for term in &terms {
            if let Some(bitmap) = self.segment.fields[field].structures.bitmaps.get(term) {
                words.iter_mut().zip(bitmap.docs.iter()).for_each(|(word, more)| *word |= more);
                continue;
            }
            let postings = self
                .segment
                .postings(field)
                .read_block_postings_from_terminfo(term, IndexRecordOption::Basic);
            for_each_run(&mut postings.expect(READABLE), |docs, _| {
                docs.iter().for_each(|&doc| set_bit(&mut words, doc))
            });
        }
        Filter::built(words)
    }
}

//! The documents that an aggregation is over, and the walk down the skip index that reads them.

use tiebreak_model::FieldId;

use super::Aggregator;
use crate::blocks::Span;
use crate::encoding::KeyRange;
use crate::index::Segment;
use crate::parallel;
use crate::query::{Cover, Filter};
use crate::switches::Scan;

/// Spans of this level, 32,768 documents, are what threads share out.
const TASK_LEVEL: u32 = 1;

/// A filter for each segment that may hold any of the documents.
pub struct DocSet<'a> {
    pub parts: Vec<Part<'a>>,
}

pub struct Part<'a> {
    pub segment: &'a Segment,
    pub filter: Filter<'a>,
}

impl<'a> DocSet<'a> {
    pub fn new(parts: impl IntoIterator<Item = (&'a Segment, Filter<'a>)>) -> Self {
        let parts = parts.into_iter().filter(|(_, filter)| !matches!(filter, Filter::None));
        Self { parts: parts.map(|(segment, filter)| Part { segment, filter }).collect() }
    }

    /// The documents that also match the filter that `narrower` gives for their segment.
    pub fn and(&self, narrower: impl Fn(&'a Segment) -> Filter<'a>) -> Self {
        Self::new(
            self.parts.iter().map(|part| {
                (part.segment, Filter::and([part.filter.clone(), narrower(part.segment)]))
            }),
        )
    }

    /// At least the number of documents.
    pub fn size_hint(&self) -> u64 {
        self.parts.iter().map(Part::size_hint).sum()
    }

    /// Encloses every key of a numeric field that the documents have, from metadata alone.
    pub fn key_bounds(&self, field: Option<FieldId>) -> Option<KeyRange> {
        let bounds = |part: &Part| {
            let held = part.segment.column(field)?.whole.keys()?;
            held.intersect(part.filter.confines(field?).unwrap_or(KeyRange::ALL))
        };
        self.parts.iter().filter_map(bounds).reduce(KeyRange::hull)
    }
}

impl Part<'_> {
    pub fn size_hint(&self) -> u64 {
        self.filter.size_hint(self.segment.docs).into()
    }
}

/// What to do with each span of a document set. A span is offered whole before its children are.
pub trait Visitor: Sync {
    type State: Send;

    fn new_state(&self) -> Self::State;

    /// Answers for a whole segment from values in order, if that is possible.
    fn rewrite(&self, _state: &mut Self::State, _part: &Part, _scan: &mut Scan) -> bool {
        false
    }

    /// Answers for a span without reading a value, if that is possible.
    fn settle(
        &self,
        state: &mut Self::State,
        part: &Part,
        span: Span,
        cover: Cover,
        scan: &mut Scan,
    ) -> bool;

    fn read(&self, state: &mut Self::State, part: &Part, block: Span, scan: &mut Scan);
}

/// The three decisions for each span: skip it, count it in bulk, or descend and finally scan.
pub fn descend<V: Visitor>(
    visitor: &V,
    state: &mut V::State,
    part: &Part,
    span: Span,
    scan: &mut Scan,
) {
    match part.filter.cover(span, scan) {
        Cover::None => scan.skipped(span),
        cover if visitor.settle(state, part, span, cover, scan) => {}
        _ if span.is_block() => visitor.read(state, part, span, scan),
        _ => span.children().for_each(|child| descend(visitor, state, part, child, scan)),
    }
}

impl Aggregator<'_> {
    /// Shows every span of `docs` to `visitor`, and gives the state of each thread that took part.
    pub(super) fn visit<V: Visitor>(&self, docs: &DocSet, visitor: &V) -> Vec<V::State> {
        let new_state = || (visitor.new_state(), Scan::new(self.switches));
        let (mut state, mut scan) = new_state();
        let mut tasks = Vec::new();
        for part in &docs.parts {
            if !visitor.rewrite(&mut state, part, &mut scan) {
                divide(visitor, &mut state, part, part.segment.root(), &mut scan, &mut tasks);
            }
        }
        let states =
            parallel::fold(&tasks, (state, scan), new_state, |(state, scan), &(part, span)| {
                if !self.is_late() {
                    descend(visitor, state, part, span, scan);
                }
            });
        let finish = |(state, scan): (V::State, Scan)| {
            self.record(scan.work);
            state
        };
        states.into_iter().map(finish).collect()
    }
}

/// Settles the upper levels where that takes no time, and lists what is left as tasks.
fn divide<'p, 'a, V: Visitor>(
    visitor: &V,
    state: &mut V::State,
    part: &'p Part<'a>,
    span: Span,
    scan: &mut Scan,
    tasks: &mut Vec<(&'p Part<'a>, Span)>,
) {
    if span.level <= TASK_LEVEL {
        return tasks.push((part, span));
    }
    match part.filter.cover(span, scan) {
        Cover::None => scan.skipped(span),
        Cover::All if visitor.settle(state, part, span, Cover::All, scan) => {}
        _ => span.children().for_each(|child| divide(visitor, state, part, child, scan, tasks)),
    }
}

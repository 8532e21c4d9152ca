//! Works out where each document lies, by acting out the layout on lists of documents.

use std::collections::{BTreeMap, BTreeSet};

use tiebreak_model::{GlobalDocId, SegmentSize};

use crate::ranking::compare_on_field;
use crate::table::{Doc, Table};

type Segment = Vec<Doc>;

/// The address of each document, and the number of segments. `shards` has each document's shard.
pub fn assign(table: &Table, shards: &[u32]) -> (Vec<GlobalDocId>, usize) {
    let mut addresses = vec![GlobalDocId { split: 0, segment: 0, doc: 0 }; shards.len()];
    let mut segment_count = 0;
    for (split, mut segments) in cut(table, shards) {
        // A document that is merged away has no address, but still tells which shard it was in.
        for &doc in segments.iter().flatten() {
            addresses[doc as usize].split = split;
        }
        merge(table, &mut segments);
        segment_count += segments.len();
        for (segment, mut docs) in (0..).zip(segments) {
            apply_index_sort(table, &mut docs);
            for (place, doc) in (0..).zip(docs) {
                addresses[doc as usize] = GlobalDocId { split, segment, doc: place };
            }
        }
    }
    (addresses, segment_count)
}

/// The segments of each split before any merge, each in arrival order.
fn cut(table: &Table, shards: &[u32]) -> BTreeMap<u32, Vec<Segment>> {
    let layout = &table.dataset.layout;
    let writes = shards.len() as u64;
    let cuts = |after: &[u64], every: u64| -> BTreeSet<u64> {
        let multiples = (1..).map(|n| n * every).take_while(|&at| 0 < at && at < writes);
        after.iter().copied().filter(|&at| at < writes).chain(multiples).collect()
    };
    let split_cuts = cuts(&layout.split_after, layout.split_every);
    let mut segment_ends = &cuts(&layout.flush_after, layout.flush_every) | &split_cuts;
    segment_ends.insert(writes);

    let mut splits: BTreeMap<u32, Vec<Segment>> = BTreeMap::new();
    let mut start = 0;
    for end in segment_ends {
        let mut open: BTreeMap<u32, Segment> = BTreeMap::new();
        for write in start..end {
            open.entry(shards[write as usize]).or_default().push(write as Doc);
        }
        let earlier_cuts = split_cuts.range(..=start).count() as u32;
        for (shard, segment) in open {
            let split = earlier_cuts * table.shard_count() + shard;
            splits.entry(split).or_default().push(segment);
        }
        start = end;
    }
    splits
}

fn merge(table: &Table, segments: &mut Vec<Segment>) {
    let size = |segment: &Segment| {
        let live = segment.iter().filter(|&&doc| table.is_live(doc)).count() as u64;
        SegmentSize { live, deleted: segment.len() as u64 - live }
    };
    let policy = table.dataset.layout.merge;
    while let Some(inputs) = policy.next_merge(&Vec::from_iter(segments.iter().map(size))) {
        let mut merged = segments[inputs.clone()].concat();
        merged.retain(|&doc| table.is_live(doc));
        segments.splice(inputs, (!merged.is_empty()).then_some(merged));
    }
}

fn apply_index_sort(table: &Table, docs: &mut Segment) {
    // Stable sorts, last key first, leave ties in arrival order.
    for key in table.dataset.mapping.index_sort.iter().rev() {
        docs.sort_by(|&left, &right| compare_on_field(table, key, left, right));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::testing::Fixture;

    fn addresses(
        settings: serde_json::Value,
        layout: serde_json::Value,
    ) -> Vec<(String, [u32; 3])> {
        let docs = json!([{"n": 5}, {"n": 1}, {"n": 5}, {}, {"n": 0}]);
        let fixture = Fixture::with(settings, layout, docs);
        let hits = fixture.answer(json!({"query": "*"})).hits;
        let place = |hit: tiebreak_model::Hit| {
            let address = hit.address.unwrap();
            (hit.id, [address.split, address.segment, address.doc])
        };
        hits.into_iter().rev().map(place).collect()
    }

    fn expected<const N: usize>(places: [(u32, [u32; 3]); N]) -> Vec<(String, [u32; 3])> {
        places.map(|(id, place)| (id.to_string(), place)).to_vec()
    }

    #[test]
    fn a_deleted_document_keeps_its_place_until_a_merge() {
        let mut layout = json!({"flush_after": [2], "split_after": [4], "delete": ["0"]});
        assert_eq!(
            addresses(json!({}), layout.clone()),
            expected([(1, [0, 0, 1]), (2, [0, 1, 0]), (3, [0, 1, 1]), (4, [1, 0, 0])])
        );
        layout["merge"] = json!({"policy": "force"});
        assert_eq!(
            addresses(json!({}), layout),
            expected([(1, [0, 0, 0]), (2, [0, 0, 1]), (3, [0, 0, 2]), (4, [1, 0, 0])])
        );
    }

    #[test]
    fn an_index_sort_orders_a_segment_and_leaves_ties_in_arrival_order() {
        let settings = json!({"index.sort.field": "n", "index.sort.order": "desc"});
        let layout = json!({"update": [{"id": "1", "source": {"n": 5}}]});
        assert_eq!(
            addresses(settings, layout),
            expected([
                (0, [0, 0, 0]),
                (2, [0, 0, 1]),
                (1, [0, 0, 2]),
                (4, [0, 0, 4]),
                (3, [0, 0, 5])
            ])
        );
    }
}

//! Which shard a document goes to, computed as OpenSearch computes it.

use crate::Mapping;

impl Mapping {
    /// The shard for an `_id` or a custom routing value.
    pub fn shard_for(&self, routing: &str) -> u32 {
        if self.shards == 1 {
            return 0;
        }
        let utf16: Vec<u8> = routing.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let hash = murmur3::murmur3_32_of_slice(&utf16, 0).cast_signed();
        let slots = self.routing_shards.unwrap_or(default_slots(self.shards));
        hash.rem_euclid(slots.cast_signed()).cast_unsigned() / (slots / self.shards)
    }
}

/// OpenSearch hashes into enough slots to let each shard be split in two until there are 1,024.
fn default_slots(shards: u32) -> u32 {
    let splits = 10u32.saturating_sub(shards.next_power_of_two().ilog2());
    shards << splits.max(1)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn shards_are_those_recorded_from_opensearch() {
        let ids = "0 1 2 3 4 5 6 7 99 1234 9999999 é😀";
        for (shards, slots, expected) in [
            (2, None, [1, 0, 0, 0, 1, 0, 0, 0, 1, 0, 1, 0]),
            (3, None, [1, 2, 1, 1, 1, 0, 2, 0, 1, 2, 2, 0]),
            (5, None, [3, 4, 3, 0, 1, 0, 3, 2, 1, 1, 0, 3]),
            (7, None, [1, 0, 3, 2, 4, 2, 2, 1, 1, 4, 1, 4]),
            (8, None, [5, 0, 0, 1, 7, 3, 0, 2, 5, 1, 5, 2]),
            (16, None, [11, 0, 1, 3, 15, 6, 1, 5, 11, 2, 10, 5]),
            (4, Some(12), [0, 3, 1, 0, 1, 1, 3, 2, 1, 0, 0, 2]),
            (3, Some(3), [0, 2, 0, 2, 0, 0, 0, 0, 2, 1, 1, 2]),
        ] {
            let settings = json!({"number_of_shards": shards, "number_of_routing_shards": slots});
            let mapping = Mapping::parse(&json!({"settings": settings})).unwrap();
            let actual: Vec<_> = ids.split(' ').map(|id| mapping.shard_for(id)).collect();
            assert_eq!(actual, expected, "{shards} shards");
        }
    }
}

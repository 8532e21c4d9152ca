//! The `_id`s that clients choose, and the positions that the engine knows documents by.

use std::collections::HashMap;
use std::sync::Arc;

/// Holds only the ids that are not their document's position, so most loads need no memory here.
#[derive(Clone, Default)]
pub struct Ids {
    count: u64,
    positions: HashMap<Arc<str>, u64>,
    names: HashMap<u64, Arc<str>>,
}

impl Ids {
    pub fn position(&self, id: &str) -> Option<u64> {
        let is_own = |position: &u64| {
            *position < self.count
                && !self.names.contains_key(position)
                && position.to_string() == id
        };
        self.positions.get(id).copied().or_else(|| id.parse().ok().filter(is_own))
    }

    /// The id of the document at `position`, if it is not that number.
    pub fn name(&self, position: u64) -> Option<&str> {
        self.names.get(&position).map(|name| &**name)
    }

    /// An id that no document has, for one that came without.
    pub fn unused(&self) -> String {
        let mut id = self.count.to_string();
        while self.positions.contains_key(id.as_str()) {
            id.push('_');
        }
        id
    }

    /// Gives the next position to a new `id`.
    pub fn add(&mut self, id: &str) -> u64 {
        let position = self.count;
        self.count += 1;
        if id != position.to_string() {
            let name = Arc::<str>::from(id);
            self.positions.insert(name.clone(), position);
            self.names.insert(position, name);
        }
        position
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chosen_id_never_collides_with_a_position() {
        let mut ids = Ids::default();
        ids.add("1");
        assert_eq!(ids.unused(), "1_");
        ids.add("1_");
        ids.add("2");
        let positions = ["0", "1", "1_", "2", "02", "3"].map(|id| ids.position(id));
        assert_eq!(positions, [None, Some(0), Some(1), Some(2), None, None]);
        assert_eq!([0, 2].map(|position| ids.name(position)), [Some("1"), None]);
    }
}

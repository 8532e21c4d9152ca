//! The server's indexes, by name.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};
use tiebreak_model::star_match;

use super::error::{ApiError, Result};
use super::index::ServedIndex;

pub struct Catalog {
    directory: PathBuf,
    indexes: Mutex<BTreeMap<String, Arc<ServedIndex>>>,
}

impl Catalog {
    pub fn new(directory: &Path) -> Self {
        Self { directory: directory.to_owned(), indexes: Mutex::default() }
    }

    pub fn create(&self, name: &str, body: Value) -> Result<()> {
        match self.indexes().entry(name.to_owned()) {
            Entry::Occupied(_) => Err(ApiError::invalid(
                "resource_already_exists_exception",
                format!("index [{name}] already exists"),
            )),
            Entry::Vacant(entry) => {
                entry.insert(self.new_index(name, body)?);
                Ok(())
            }
        }
    }

    /// A write to an unknown index creates it, with a dynamic mapping.
    pub fn get_or_create(&self, name: &str) -> Result<Arc<ServedIndex>> {
        Ok(match self.indexes().entry(name.to_owned()) {
            Entry::Occupied(entry) => entry.get().clone(),
            Entry::Vacant(entry) => entry.insert(self.new_index(name, json!({}))?).clone(),
        })
    }

    /// The indexes that a comma-separated list of names and patterns stands for.
    pub fn resolve(&self, list: &str, may_be_absent: bool) -> Result<Vec<Arc<ServedIndex>>> {
        let indexes = self.indexes();
        let patterns = list.split(',').map(|pattern| if pattern == "_all" { "*" } else { pattern });
        let is_absent =
            |name: &&str| !may_be_absent && !name.contains('*') && !indexes.contains_key(*name);
        if let Some(name) = patterns.clone().find(is_absent) {
            return Err(ApiError::no_such_index(name));
        }
        let is_named = |index: &&Arc<ServedIndex>| {
            patterns.clone().any(|pattern| star_match(pattern, &index.name))
        };
        Ok(indexes.values().filter(is_named).cloned().collect())
    }

    /// Their files go when the last request that uses them ends.
    pub fn remove(&self, indexes: &[Arc<ServedIndex>]) {
        self.indexes().retain(|_, index| !indexes.iter().any(|gone| Arc::ptr_eq(gone, index)));
    }

    fn new_index(&self, name: &str, body: Value) -> Result<Arc<ServedIndex>> {
        let is_forbidden =
            |character: char| character.is_uppercase() || r#" "*\<|,>/?#:"#.contains(character);
        if name.is_empty()
            || name.len() > 255
            || name.starts_with(['_', '-', '+'])
            || name.contains(is_forbidden)
            || matches!(name, "." | "..")
        {
            let rule = r#"1 to 255 bytes, in lower case, not starting with _, - or +, and without a space or any of "*\<|,>/?#:"#;
            return Err(ApiError::invalid(
                "invalid_index_name_exception",
                format!("Invalid index name [{name}]: a name is {rule}"),
            ));
        }
        Ok(Arc::new(ServedIndex::new(name, body, &self.directory)?))
    }

    fn indexes(&self) -> MutexGuard<'_, BTreeMap<String, Arc<ServedIndex>>> {
        // A panic cannot leave the map half changed.
        self.indexes.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }
}

//! The edits that make an index smaller. Each keeps the layout's ids and cuts in step.

use std::collections::BTreeSet;

use serde_json::{Map, Value};
use tiebreak_model::{Dataset, Layout, MergePolicy, Search, Update, flat_settings};
use tiebreak_workloads::random::RandomIndex;

/// An edit that may not apply. The search says which fields are needed.
pub(super) type Edit = fn(&mut RandomIndex, &Search);

/// The boldest first.
pub(super) const EDITS: [Edit; 13] = [
    |index, search| {
        remove_settings(index, "index.");
        apply_changes(index);
        index.layout = Layout::default();
        remove_unused_fields(index, search);
    },
    remove_unused_fields,
    |index, _| remove_settings(index, "index.number_of"),
    |index, search| {
        remove_settings(index, "index.sort");
        remove_unused_fields(index, search);
    },
    |index, _| apply_changes(index),
    |index, _| index.layout.update.clear(),
    |index, _| index.layout.delete.clear(),
    |index, _| index.layout.merge = MergePolicy::None,
    |index, _| index.layout.route_by = None,
    |index, _| {
        index.layout.split_after.clear();
        index.layout.split_every = Layout::default().split_every;
    },
    |index, _| {
        index.layout.flush_after.clear();
        index.layout.flush_every = Layout::default().flush_every;
    },
    |index, _| sources(index).for_each(keep_first_values),
    |index, _| remove_parameters(&mut index.index_body),
];

/// The first `most_docs` documents of a dataset, in a form that can be edited.
pub(super) fn editable(dataset: &Dataset, most_docs: u64) -> Option<RandomIndex> {
    let mut docs = Vec::new();
    let read =
        dataset.corpus.read(0..dataset.corpus.doc_count().min(most_docs), &mut |_, source| {
            docs.push(serde_json::from_str(source).map_err(std::io::Error::from)?);
            Ok(())
        });
    read.ok()?;
    let is_whole = docs.len() as u64 == dataset.corpus.doc_count();
    let layout = if is_whole { dataset.layout.clone() } else { Layout::default() };
    let mut index_body = dataset.index_body.clone();
    index_body["settings"] = flat_settings(&index_body).ok()?.into();
    Some(RandomIndex { index_body, docs, layout })
}

/// Keeps the documents whose positions `keeps` accepts. Their ids close up.
pub(super) fn keep_docs(index: &RandomIndex, keeps: impl Fn(usize) -> bool) -> RandomIndex {
    let old = &index.layout;
    let kept: Vec<usize> = (0..index.docs.len()).filter(|&position| keeps(position)).collect();
    let new_id = |id: &String| Some(kept.binary_search(&id.parse().ok()?).ok()?.to_string());
    let new_update =
        |update: &Update| Some(Update { id: new_id(&update.id)?, source: update.source.clone() });
    let new_cut = |&cut: &u64| {
        let updates =
            &old.update[..(cut as usize).saturating_sub(index.docs.len()).min(old.update.len())];
        let updates = updates.iter().filter(|update| new_id(&update.id).is_some());
        (kept.partition_point(|&position| position < cut as usize) + updates.count()) as u64
    };
    let update: Vec<_> = old.update.iter().filter_map(new_update).collect();
    let inside = 1..(kept.len() + update.len()) as u64;
    let new_cuts = |cuts: &[u64]| {
        let cuts = cuts.iter().map(new_cut).filter(|cut| inside.contains(cut));
        Vec::from_iter(BTreeSet::from_iter(cuts))
    };
    RandomIndex {
        index_body: index.index_body.clone(),
        docs: kept.iter().map(|&position| index.docs[position].clone()).collect(),
        layout: Layout {
            flush_after: new_cuts(&old.flush_after),
            split_after: new_cuts(&old.split_after),
            delete: old.delete.iter().filter_map(new_id).collect(),
            update,
            ..old.clone()
        },
    }
}

/// Puts updates in place of what they replace, and leaves deleted documents out.
fn apply_changes(index: &mut RandomIndex) {
    for Update { id, source } in std::mem::take(&mut index.layout.update) {
        if let Some(doc) = id.parse().ok().and_then(|id: usize| index.docs.get_mut(id)) {
            *doc = source;
        }
    }
    let deleted: BTreeSet<usize> =
        index.layout.delete.iter().filter_map(|id| id.parse().ok()).collect();
    *index = keep_docs(index, |position| !deleted.contains(&position));
}

fn remove_settings(index: &mut RandomIndex, prefix: &str) {
    if let Some(settings) = index.index_body["settings"].as_object_mut() {
        settings.retain(|name, _| !name.starts_with(prefix));
    }
}

fn sources(index: &mut RandomIndex) -> impl Iterator<Item = &mut Map<String, Value>> {
    let updates = index.layout.update.iter_mut().map(|update| &mut update.source);
    index.docs.iter_mut().chain(updates).filter_map(Value::as_object_mut)
}

/// A field is in use if its name is a word of the request, the settings or the routing.
fn remove_unused_fields(index: &mut RandomIndex, search: &Search) {
    let text = format!(
        "{} {} {:?}",
        without_aggregation_names(&search.body),
        index.index_body["settings"],
        index.layout.route_by
    );
    let words: BTreeSet<_> =
        text.split(|c: char| !c.is_alphanumeric() && !"._@".contains(c)).collect();
    let is_used = |name: &String, _: &mut Value| {
        let inner = format!("{name}.");
        words.iter().any(|word| word == name || word.starts_with(&inner))
    };
    if let Some(Value::Object(properties)) = index.index_body.pointer_mut("/mappings/properties") {
        properties.retain(is_used);
    }
    sources(index).for_each(|source| source.retain(is_used));
}

fn without_aggregation_names(parent: &Value) -> Value {
    let mut parent = parent.clone();
    if let Some(named) = parent.get_mut("aggs") {
        let aggregations = named.as_object().into_iter().flat_map(Map::values);
        *named = aggregations.map(without_aggregation_names).collect();
    }
    parent
}

/// Leaves each field one value or none.
fn keep_first_values(source: &mut Map<String, Value>) {
    source.retain(|_, value| {
        while let Value::Array(items) = value {
            *value = items.iter().find(|item| !item.is_null()).cloned().unwrap_or_default();
        }
        !value.is_null()
    });
}

fn remove_parameters(index_body: &mut Value) {
    if let Some(Value::Object(properties)) = index_body.pointer_mut("/mappings/properties") {
        let definitions = properties.values_mut().filter_map(Value::as_object_mut);
        definitions.for_each(|definition| {
            definition.retain(|key, _| ["type", "format", "properties"].contains(&&**key))
        });
    }
}

/// Edits of single documents and cuts, which are worth a load each only in a small index.
pub(super) fn fine_edits(index: &RandomIndex) -> Vec<RandomIndex> {
    let mut edited = Vec::new();
    let mut edit = |change: &dyn Fn(&mut RandomIndex)| {
        edited.push(index.clone());
        edited.last_mut().map(change);
    };
    if index.index_body["settings"]["index.number_of_shards"].as_u64() > Some(2) {
        edit(&|index| index.index_body["settings"]["index.number_of_shards"] = 2.into());
    }
    for place in (0..index.layout.flush_after.len()).filter(|_| index.layout.flush_after.len() > 1)
    {
        edit(&|index| {
            index.layout.flush_after.remove(place);
        });
    }
    for (position, doc) in index.docs.iter().enumerate() {
        for (name, value) in doc.as_object().into_iter().flatten() {
            let items = value.as_array().map_or(&[][..], Vec::as_slice);
            let shorter = match items.len() {
                0 | 1 => vec![],
                2 => items.to_vec(),
                length => vec![items[..length.div_ceil(2)].into(), items[length / 2..].into()],
            };
            for value in shorter {
                edit(&|index| index.docs[position][name] = value.clone());
            }
        }
    }
    edited
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn ids_and_cuts_follow_the_documents_that_stay() {
        let update = |id| json!({"id": id, "source": {}});
        let layout = json!({"flush_after": [1, 3, 5], "delete": ["1", "3"], "update": [update("1"), update("2")]});
        let index = RandomIndex {
            index_body: json!({}),
            docs: (0..4).map(|n| json!({"n": n})).collect(),
            layout: serde_json::from_value(layout).unwrap(),
        };
        let kept = keep_docs(&index, |position| position != 1);
        let expected = json!({"flush_after": [1, 2, 3], "delete": ["2"], "update": [update("1")]});
        assert_eq!(kept.layout, serde_json::from_value(expected).unwrap());
        assert_eq!(kept.docs[1], json!({"n": 2}));
    }
}

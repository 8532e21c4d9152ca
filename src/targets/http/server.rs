//! Which server is at the other end, and what its version can take.

use serde_json::{Value, json};
use tiebreak_model::*;

/// A larger index is merged as the server sees fit, so that a benchmark meets it at its best.
const MOST_WRITES_UNMERGED: u64 = 200_000;

#[derive(Clone, Debug)]
pub struct Server {
    pub name: String,
    product: Product,
    version: (u32, u32),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Product {
    OpenSearch,
    Elasticsearch,
    /// `tiebreak serve`.
    Tiebreak,
}

impl Server {
    /// Reads the reply to `GET /`.
    pub fn from_root(root: &Value) -> Option<Self> {
        let number = root["version"]["number"].as_str()?;
        let product = match root["version"]["distribution"].as_str() {
            Some("tiebreak") => Product::Tiebreak,
            Some("opensearch") => Product::OpenSearch,
            _ => Product::Elasticsearch,
        };
        let mut parts = number.split('.').map(str::parse);
        let version = (parts.next()?.ok()?, parts.next()?.ok()?);
        let name = match product {
            Product::Tiebreak => "tiebreak serve".to_owned(),
            _ => format!("{product:?} {number}"),
        };
        Some(Self { name, product, version })
    }

    pub fn is_tiebreak(&self) -> bool {
        self.product == Product::Tiebreak
    }

    /// Whether the server has what OpenSearch added in `version`.
    fn has(&self, version: (u32, u32)) -> bool {
        self.is_tiebreak() || (self.product == Product::OpenSearch && self.version >= version)
    }

    /// The dataset's create-index body, with caches off and segments left as they are cut.
    pub fn index_body(&self, dataset: &Dataset) -> Result<Value, LoadError> {
        let mut body = dataset.index_body.clone();
        let mut settings = flat_settings(&body).map_err(|error| LoadError::Failed(error.0))?;
        // These could reach beyond the index, or name one that existed before it.
        let foreign = "lifecycle plugins opendistro uuid version creation_date provided_name auto_expand_replicas";
        settings.retain(|name, _| {
            !foreign.split(' ').any(|group| name.split('.').nth(1) == Some(group))
        });
        let chooses_merges = settings.keys().any(|name| name.starts_with("index.merge"));
        let mut set = |name: &str, value: Value| settings.insert(format!("index.{name}"), value);
        set("number_of_shards", dataset.mapping.shards.into());
        set("number_of_replicas", 0.into());
        set("refresh_interval", "-1".into());
        set("queries.cache.enabled", false.into());
        set("requests.cache.enable", false.into());
        set("translog.durability", "async".into());
        if !chooses_merges && dataset.write_count() <= MOST_WRITES_UNMERGED {
            if self.has((2, 11)) {
                // The default policy would also merge a segment for its share of deletes.
                set("merge.policy", "log_byte_size".into());
                set("merge.log_byte_size_policy.merge_factor", 1000.into());
            } else {
                set("merge.policy.segments_per_tier", 1000.into());
            }
        }
        body["settings"] = json!(settings);
        if let Some(body) = body.as_object_mut() {
            // An alias would join this index to the cluster's own.
            body.shift_remove("aliases");
        }
        if let Some(mappings) = body.get_mut("mappings").filter(|_| !self.has((3, 3))) {
            remove_newer_parameters(mappings);
        }
        Ok(body)
    }

    /// Why the server's answer to a valid request could not be held against the oracle's.
    pub fn lacks(
        &self,
        search: &Search,
        request: &Request,
        mapping: &Mapping,
    ) -> Option<&'static str> {
        let scores = |kinds: &[FieldKind]| {
            let picks = |field: FieldId| kinds.contains(&mapping.fields[field].kind);
            request.size > 0 && request.needs_scores() && scores_field(&request.query, &picks)
        };
        if self.is_tiebreak() {
            None
        } else if search.is_quickwit_form() {
            Some("Quickwit's request form")
        } else if request.retrieval.is_some() {
            Some("exact vector search")
        } else if request.search_after.as_ref().is_some_and(|cursor| cursor.address.is_some()) {
            Some("a cursor with an address")
        } else if !self.has((3, 0)) && scores(&[FieldKind::Text]) {
            Some("BM25 with the factor k1 + 1, as before OpenSearch 3.0")
        } else if !self.has((3, 3)) && scores(&[FieldKind::Keyword]) {
            Some("BM25 on keywords, as before OpenSearch 3.3")
        } else if scores(&[FieldKind::Boolean]) {
            Some("BM25 on booleans")
        } else {
            None
        }
    }
}

/// Whether a field that `picks` accepts has a leaf that adds to the score.
fn scores_field(query: &Query, picks: &impl Fn(FieldId) -> bool) -> bool {
    let any = |clauses: &[Query]| clauses.iter().any(|clause| scores_field(clause, picks));
    match query {
        Query::Term { field, .. } | Query::Phrase { field, .. } => picks(*field),
        // OpenSearch turns these into a term query when they leave a boolean one value.
        Query::Constant { filter, .. } => match &**filter {
            Query::Range { field, lower, upper } => {
                picks(*field) && !is_text_bound(lower) && !is_text_bound(upper)
            }
            Query::AnyOf { field, values } => {
                picks(*field) && !values.iter().any(|value| matches!(value, Scalar::Text(_)))
            }
            _ => false,
        },
        Query::Bool(bool) => any(&bool.must) || any(&bool.should),
        Query::Best(clauses) => any(clauses),
        _ => false,
    }
}

fn is_text_bound(bound: &std::ops::Bound<Scalar>) -> bool {
    use std::ops::Bound::{Excluded, Included};
    matches!(bound, Included(Scalar::Text(_)) | Excluded(Scalar::Text(_)))
}

/// A field that happens to have one of these names is an object, and stays.
fn remove_newer_parameters(mapping: &mut Value) {
    match mapping {
        Value::Object(entries) => {
            entries.retain(|key, value| {
                value.is_object() || (key != "skip_list" && key != "use_similarity")
            });
            entries.values_mut().for_each(remove_newer_parameters);
        }
        Value::Array(templates) => templates.iter_mut().for_each(remove_newer_parameters),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// 2.19.1 scores 0.2877 where 3.5.0 scores 0.1308.
    #[test]
    fn only_the_scores_of_an_older_bm25_go_unchecked() {
        let fields =
            json!({"mappings": {"properties": {"text": {"type": "text"}, "n": {"type": "long"}}}});
        let mapping = Mapping::parse(&fields).unwrap();
        let lacks = |number: &str, sort: &str| {
            let root = json!({"version": {"distribution": "opensearch", "number": number}});
            let search =
                Search::new(json!({"query": {"match": {"text": "a"}}, "sort": {sort: {}}}));
            let request = Request::parse(&search, &mapping, Rules::OpenSearch).unwrap();
            Server::from_root(&root).unwrap().lacks(&search, &request, &mapping).is_some()
        };
        assert!(lacks("2.19.1", "_score"));
        assert!(!lacks("2.19.1", "n") && !lacks("3.5.0-SNAPSHOT", "_score"));
    }

    /// 3.5.0 scores the first 0.1308, where `terms` on any other type scores 1.
    #[test]
    fn the_score_of_terms_goes_unchecked_on_a_boolean_alone() {
        let fields = json!({"b": {"type": "boolean"}, "k": {"type": "keyword"}});
        let mapping = Mapping::parse(&json!({"mappings": {"properties": fields}})).unwrap();
        let root = json!({"version": {"distribution": "opensearch", "number": "3.5.0"}});
        for (field, lacks) in [("b", true), ("k", false)] {
            let search = Search::new(json!({"query": {"terms": {field: ["false"]}}}));
            let request = Request::parse(&search, &mapping, Rules::OpenSearch).unwrap();
            let server = Server::from_root(&root).unwrap();
            assert_eq!(server.lacks(&search, &request, &mapping).is_some(), lacks);
        }
    }
}

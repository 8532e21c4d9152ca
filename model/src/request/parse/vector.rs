//! The `knn` and `hybrid` queries.

use serde::Deserialize;
use serde_json::Value;

use super::{Parser, at_most};
use crate::json::{Object, Result, invalid, unsupported};
use crate::limits::MAX_RESULT_WINDOW;
use crate::{Hybrid, Knn, Order, Query, Request, Retrieval, SortKey};

impl Parser<'_> {
    /// `None` for any other query.
    pub(super) fn retrieval(&self, query: &Value) -> Result<Option<Retrieval>> {
        Ok(match Object::new("query", query)?.only_entry()? {
            ("knn", body) => Some(Retrieval::Knn(self.knn(body)?)),
            ("hybrid", body) => Some(Retrieval::Hybrid(self.hybrid(body)?)),
            _ => None,
        })
    }

    fn knn(&self, body: &Value) -> Result<Knn> {
        let (name, options) = Object::new("knn", body)?.only_entry()?;
        let options = Object::new("knn", options)?.allow(
            "vector k filter method_parameters",
            "boost _name min_score max_distance rescore expand_nested_docs ignore_unmapped",
        )?;
        let unmapped = || invalid!("`knn` field `{name}` is not in the mapping");
        let (id, field) = self.field(name)?.ok_or_else(unmapped)?;
        let vector = Vec::<f32>::deserialize(options.require("vector")?);
        let vector = vector.map_err(|_| invalid!("`vector` must be a list of numbers"))?;
        field.check_vector(&vector).map_err(|cause| invalid!("`knn` on `{name}`: {cause}"))?;
        let k = options.count("k", 1)?.ok_or_else(|| options.lacks("k"))?;
        let ef_search = match options.object("method_parameters")? {
            Some(method) => method.allow("ef_search", "nprobes")?.count("ef_search", 1)?,
            None => None,
        };
        at_most(k.max(ef_search.unwrap_or(0)), MAX_RESULT_WINDOW, "for `k` and `ef_search`")?;
        let filter = options.get("filter").map(|filter| self.query(filter, 1));
        let filter = filter.transpose()?.unwrap_or(Query::All { boost: 1.0 });
        Ok(Knn { field: id, vector, k, filter, ef_search })
    }

    fn hybrid(&self, body: &Value) -> Result<Hybrid> {
        let known = "queries rank_constant rerank_window";
        let body = Object::new("hybrid", body)?.allow(known, "pagination_depth filter")?;
        let knn_in = |query: &Value| {
            query.as_object().is_some_and(|q| q.len() == 1 && q.contains_key("knn"))
        };
        let (text, knn) = match body.list("queries")? {
            [text, knn] | [knn, text] if knn_in(knn) => (text, &knn["knn"]),
            _ => {
                return Err(unsupported!("`hybrid` of anything but one text query and one `knn`"));
            }
        };
        Ok(Hybrid {
            text: self.query(text, 1)?,
            knn: self.knn(knn)?,
            rank_constant: body.count("rank_constant", 1)?.unwrap_or(60) as u32,
            rerank_window: body.count("rerank_window", 1)?,
        })
    }
}

/// A vector search gives one ranked list and nothing else.
pub(super) fn check_plain(request: &Request) -> Result<()> {
    let plain = request.sort == [SortKey::Score(Order::Desc)]
        && request.aggregations.is_empty()
        && request.search_after.is_none()
        && request.collapse.is_none();
    match request.retrieval.is_none() || plain {
        true => Ok(()),
        false => Err(unsupported!("a vector search with a sort, cursor, collapse or aggregation")),
    }
}

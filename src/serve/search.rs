//! `_search` and `_count`

use std::sync::Arc;
use std::time::Instant;

use jiff::Timestamp;
use serde_json::{Value, json};
use tiebreak_model::{Request, Rules, Search, Total};

use super::catalog::Catalog;
use super::error::{ApiError, Result};
use super::index::ServedIndex;
use super::routes::Call;
use super::status;

pub fn search(catalog: &Catalog, pattern: &str, mut call: Call) -> Result<String> {
    let start = Instant::now();
    let Some(index) = only_index(catalog, pattern, &mut call)? else {
        let hits = json!({"total": {"value": 0, "relation": "eq"}, "max_score": 0.0, "hits": []});
        return Ok(
            json!({"took": 0, "timed_out": false, "_shards": status::shards(&[]), "hits": hits})
                .to_string(),
        );
    };
    let snapshot = index.searchable()?;
    let mapping = snapshot.index.mapping();
    let request = Request::parse(&as_search(call.json()?, call), mapping, Rules::OpenSearch)?;
    let (mut response, _) = snapshot.index.search(&request, Default::default())?;
    for hit in &mut response.hits {
        hit.address = None;
        if let Some(name) = hit.id.parse().ok().and_then(|position| snapshot.ids.name(position)) {
            name.clone_into(&mut hit.id);
        }
    }
    let mut view = response.view(&request, mapping);
    view.index = Some(&index.name);
    view.took_millis = Some(start.elapsed().as_millis() as u64);
    view.to_text().map_err(ApiError::internal)
}

pub fn count(catalog: &Catalog, pattern: &str, mut call: Call) -> Result<String> {
    let index = only_index(catalog, pattern, &mut call)?;
    let mut body = call.json()?;
    if !body.as_object().is_some_and(|body| body.keys().all(|key| key == "query")) {
        return Err(ApiError::invalid(
            "parsing_exception",
            "the body of a count holds only `query`",
        ));
    }
    (body["size"], body["track_total_hits"]) = (json!(0), json!(true));
    let mut count = 0;
    if let Some(index) = &index {
        let snapshot = index.searchable()?;
        let request =
            Request::parse(&as_search(body, call), snapshot.index.mapping(), Rules::OpenSearch)?;
        let Some(Total::Exact(total)) =
            snapshot.index.search(&request, Default::default())?.0.total
        else {
            return Err(ApiError::bad_request("a count takes no `track_total_hits`"));
        };
        count = total;
    }
    Ok(json!({"count": count, "_shards": status::shards(index.as_slice())}).to_string())
}

fn as_search(body: Value, call: Call) -> Search {
    Search { body, params: call.params, now_millis: Timestamp::now().as_millisecond() }
}

/// `None` for a pattern that names no index.
fn only_index(
    catalog: &Catalog,
    pattern: &str,
    call: &mut Call,
) -> Result<Option<Arc<ServedIndex>>> {
    let mut indexes = catalog.resolve(pattern, call.take_flag("ignore_unavailable")?)?;
    match indexes.len() {
        0 | 1 => Ok(indexes.pop()),
        count => Err(ApiError::unsupported(format!(
            "searching several indexes at once: `{pattern}` names {count}"
        ))),
    }
}

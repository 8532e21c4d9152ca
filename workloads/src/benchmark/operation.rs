//! One operation of an OpenSearch Benchmark workload, and the case that it becomes.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};
use tiebreak_model::{FieldKind, Mapping, Request, Rules, Search};

use crate::case::parameter_text;
use crate::{Case, MAX_PAGES};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Operation {
    name: Option<String>,
    operation_type: String,
    index: Option<String>,
    body: Value,
    param_source: Option<String>,
    request_params: BTreeMap<String, Value>,
    /// A number, or `all`.
    pages: Value,
    results_per_page: Option<u64>,
}

/// Adds the operations that schedules define in place.
pub fn collect_inline(node: &Value, operations: &mut Vec<Operation>) -> serde_json::Result<()> {
    match node {
        Value::Object(_) if node["operation"].is_object() => {
            let mut operation = Operation::deserialize(&node["operation"])?;
            operation.name = operation.name.or(node["name"].as_str().map(Into::into));
            operations.push(operation);
            Ok(())
        }
        Value::Object(keys) => (keys.values()).try_for_each(|v| collect_inline(v, operations)),
        Value::Array(items) => items.iter().try_for_each(|v| collect_inline(v, operations)),
        _ => Ok(()),
    }
}

impl Operation {
    pub fn name(&self) -> &str {
        self.name.as_deref().unwrap_or(&self.operation_type)
    }

    /// The case to run on the index made of `indices`, or why there is none.
    pub fn into_case(
        self,
        mapping: &Mapping,
        indices: &[String],
        now_millis: i64,
    ) -> Result<Case, String> {
        let kind = self.operation_type.as_str();
        if !["search", "paginated-search", "scroll-search"].contains(&kind) {
            return Err("not a search in the query DSL".into());
        }
        if self.param_source.is_some() {
            return Err("its request comes from Python code (`param-source`)".into());
        }
        if let Some(index) = &self.index
            && !names_any(index, indices)
        {
            return Err(format!("it searches `{index}`, which is not loaded"));
        }
        let name = self.name().to_owned();
        let mut body = self.body;
        if !body.is_object() {
            return Err("it has no `body`".into());
        }
        let pages = match &self.pages {
            Value::Null => 1,
            pages => pages.as_u64().unwrap_or(u64::MAX),
        };
        if let Some(size) = self.results_per_page {
            body["size"] = size.into();
        }
        if pages > 1 && body.get("sort").is_none() {
            let date = mapping.fields.iter().find(|f| f.kind == FieldKind::Date);
            let date =
                date.ok_or("a scroll is run as paging by time, and there is no date field")?;
            body["sort"] = json!([{&date.name: "asc"}]);
        }
        let params = self.request_params.into_iter();
        let search = Search {
            body,
            params: params.map(|(k, v)| (k, parameter_text(v))).collect(),
            now_millis,
        };
        Request::parse(&search, mapping, Rules::Reference).map_err(|error| error.to_string())?;
        Ok(Case { pages: pages.clamp(1, MAX_PAGES.into()) as u32, ..Case::of_search(name, search) })
    }
}

/// Whether an index expression, such as `logs-*,other`, covers one of `indices`.
fn names_any(expression: &str, indices: &[String]) -> bool {
    let mut patterns = expression.split(',').flat_map(glob::Pattern::new);
    expression == "_all" || patterns.any(|pattern| indices.iter().any(|name| pattern.matches(name)))
}

//! The `settings` of a create-index body.

use serde_json::{Map, Value};

use super::{Dynamic, DynamicRules, Mapping, MappingError, ObjectField};
use crate::json::{Object, Result, choose, invalid, one_or_many, unsupported};
use crate::limits::{MAX_RAISED_WINDOW, MAX_RESULT_WINDOW, MAX_SHARDS};
use crate::{FieldSort, Missing, Order, SortMode};

const READ: &str = "number_of_shards number_of_routing_shards sort.field sort.order sort.mode
    sort.missing query.default_field max_result_window mapping.total_fields.limit mapping.coerce
    mapping.ignore_malformed";

/// Settings, and groups of them, that change no answer. A field that names one of the analyzers or
/// similarities defined here is unsupported.
const HARMLESS: &str = "number_of_replicas number_of_search_replicas auto_expand_replicas
    refresh_interval queries.cache requests.cache fielddata.cache translog merge merge_on_flush
    codec compound_format use_compound_file store search.slowlog indexing.slowlog search.idle
    search.concurrent search.concurrent_segment_search routing.allocation routing.rebalance
    unassigned priority replication soft_deletes gc_deletes knn write.wait_for_active_shards
    shard.check_on_startup load_fixed_bitset_filters_eagerly hidden lifecycle plugins opendistro
    highlight mapping.depth.limit mapping.nested_fields mapping.nested_objects
    mapping.field_name_length max_inner_result_window max_rescore_window max_script_fields
    max_docvalue_fields_search max_ngram_diff max_shingle_diff max_refresh_listeners
    max_regex_length max_slices_per_scroll analysis similarity uuid version creation_date
    provided_name";

const UNSUPPORTED: &str = "analysis.analyzer.default analysis.analyzer.default_search
    similarity.default default_pipeline final_pipeline search.default_pipeline blocks
    routing_partition_size max_terms_count query_string query.parse pluggable composite
    composite_index derived_source append_only";

/// The settings of a create-index body, each under its full name, such as `index.sort.field`.
pub fn flat_settings(body: &Value) -> std::result::Result<Map<String, Value>, MappingError> {
    let mut flat = Map::new();
    if let Some(settings) = body.get("settings") {
        flatten("", Object::new("settings", settings)?.entries, &mut flat)?;
    }
    Ok(flat)
}

fn flatten(
    prefix: &str,
    settings: &Map<String, Value>,
    flat: &mut Map<String, Value>,
) -> Result<()> {
    for (key, value) in settings {
        let name = format!("{prefix}{key}");
        if let Value::Object(group) = value {
            flatten(&format!("{name}."), group, flat)?;
            continue;
        }
        let name = format!("index.{}", name.strip_prefix("index.").unwrap_or(&name));
        if flat.insert(name.clone(), value.clone()).is_some() {
            return Err(invalid!("setting `{name}` is given twice"));
        }
    }
    Ok(())
}

fn check_name(name: &str) -> Result<()> {
    let within = |groups: &str| {
        groups.split_ascii_whitespace().any(|group| {
            let rest = name["index.".len()..].strip_prefix(group);
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        })
    };
    if within(UNSUPPORTED) {
        Err(unsupported!("setting `{name}`"))
    } else if within(READ) || within(HARMLESS) {
        Ok(())
    } else {
        Err(invalid!("unknown setting `{name}`"))
    }
}

impl Mapping {
    /// A mapping that has no fields yet.
    pub(super) fn from_settings(settings: Object) -> Result<Self> {
        settings.entries.keys().try_for_each(|name| check_name(name))?;
        let shards = settings.count("index.number_of_shards", 1)?.unwrap_or(1) as u32;
        if shards > MAX_SHARDS {
            return Err(invalid!("an index has at most {MAX_SHARDS} shards, not {shards}"));
        }
        let routing_shards = settings.count("index.number_of_routing_shards", 1)?;
        let routing_shards = routing_shards.map(|slots| slots as u32);
        if routing_shards.is_some_and(|slots| slots % shards != 0) {
            return Err(invalid!(
                "`index.number_of_routing_shards` must be a multiple of {shards}"
            ));
        }
        let default_fields = settings.texts("index.query.default_field")?.unwrap_or(vec!["*"]);
        let window = settings.count("index.max_result_window", 1)?;
        Ok(Self {
            fields: Vec::new(),
            shards,
            index_sort: Vec::new(),
            default_fields: default_fields.into_iter().map(String::from).collect(),
            source_enabled: true,
            max_result_window: window.unwrap_or(MAX_RESULT_WINDOW).min(MAX_RAISED_WINDOW),
            routing_shards,
            objects: vec![ObjectField {
                prefix: String::new(),
                dynamic: Dynamic::Add,
                children: Default::default(),
            }],
            ids: Default::default(),
            rules: DynamicRules::from_settings(settings)?,
        })
    }

    pub(super) fn read_index_sort(&self, settings: Object) -> Result<Vec<FieldSort>> {
        let names = settings.texts("index.sort.field")?.unwrap_or_default();
        let count = names.len();
        let orders = per_field(settings, "index.sort.order", count, Order::NAMES)?;
        let modes = [("min", SortMode::Min), ("max", SortMode::Max)];
        let modes = per_field(settings, "index.sort.mode", count, &modes)?;
        let places = [("_last", &Missing::Last), ("_first", &Missing::First)];
        let places = per_field(settings, "index.sort.missing", count, &places)?;
        let key = |(place, name): (usize, &str)| {
            let id = self.field_id(name);
            let id =
                id.ok_or_else(|| invalid!("index sort field `{name}` is not in the mapping"))?;
            let field = &self.fields[id];
            if !field.unsupported.is_empty() {
                return Err(unsupported!("index sort field `{name}` {}", field.unsupported));
            }
            if !field.doc_values || !field.kind.is_sortable() {
                return Err(invalid!("index sort field `{name}` has no doc values to sort on"));
            }
            let order = orders.get(place).copied().unwrap_or(Order::Asc);
            Ok(FieldSort {
                field: Some(id),
                order,
                mode: modes.get(place).copied().unwrap_or(order.default_mode()),
                missing: places.get(place).map_or(Missing::Last, |&place| place.clone()),
            })
        };
        names.into_iter().enumerate().map(key).collect()
    }
}

/// A choice for each sort field, or none at all.
fn per_field<T: Copy>(
    settings: Object,
    key: &str,
    count: usize,
    choices: &[(&str, T)],
) -> Result<Vec<T>> {
    match settings.get(key).map(one_or_many) {
        None => Ok(Vec::new()),
        Some([_, ..]) if count == 0 => Err(invalid!("`{key}` needs `index.sort.field`")),
        Some(words) if words.len() != count => Err(invalid!(
            "`{key}` has {} values: give one for each of the {count} sort fields",
            words.len()
        )),
        Some(words) => words.iter().map(|word| choose(key, word, choices)).collect(),
    }
}

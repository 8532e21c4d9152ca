//! The `mappings` of a create-index body: objects, fields and their parameters.

use serde_json::Value;

use super::{Dynamic, Field, FieldId, FieldKind, Mapping, Node, ObjectField, Similarity};
use crate::RequestError;
use crate::dates::DateFormat;
use crate::json::{Object, Result, has_word, invalid, literal, unsupported};
use crate::limits::{MAX_DIMENSION, MAX_FIELD_DEPTH};

/// Types that OpenSearch or Elasticsearch has and tiebreak keeps in the source only.
const OTHER_TYPES: &str = "alias binary completion constant_keyword date_nanos date_range
    dense_vector double_range flat_object flattened float_range geo_point geo_shape half_float
    histogram integer_range ip_range join long_range nested percolator rank_feature rank_features
    scaled_float search_as_you_type semantic sparse_vector token_count version wildcard xy_point
    xy_shape";
const METADATA: &str =
    "_id _index _source _routing _seq_no _version _field_names _ignored _nested_path";
const COMMON: &str = "type index store doc_values fields copy_to meta boost
    time_series_dimension time_series_metric";
/// Parameters that change matching or scoring unless they have these values.
const TEXT_DEFAULTS: [(&str, &str); 9] = [
    ("analyzer", "standard default"),
    ("search_analyzer", "standard default"),
    ("search_quote_analyzer", "standard default"),
    ("similarity", "BM25"),
    ("norms", "true"),
    ("index_options", "positions offsets"),
    ("position_increment_gap", "100"),
    ("fielddata", "false"),
    ("index_phrases", "false"),
];
const KEYWORD_DEFAULTS: [(&str, &str); 5] = [
    ("normalizer", ""),
    ("similarity", "BM25"),
    ("norms", "false"),
    ("index_options", "docs"),
    ("split_queries_on_whitespace", "false"),
];

impl Mapping {
    pub(super) fn read_root(&mut self, root: Object) -> Result<()> {
        let root = root.allow(
            "properties dynamic dynamic_templates date_detection dynamic_date_formats
             numeric_detection _source _meta _data_stream_timestamp _field_names",
            "_routing _doc derived runtime composite enabled",
        )?;
        if let Some(source) = root.object("_source")? {
            let source = source.allow("enabled", "includes excludes mode")?;
            self.source_enabled = source.flag("enabled")?.unwrap_or(true);
        }
        self.rules.read(root)?;
        self.read_object(0, root)?;
        let mut copies = self.fields.iter().flat_map(|field| &field.copy_to);
        match copies.find(|name| self.field_id(name).is_none()) {
            Some(name) => Err(unsupported!("`copy_to` of unmapped field `{name}`")),
            None => Ok(()),
        }
    }

    fn read_object(&mut self, object: usize, definition: Object) -> Result<()> {
        let modes =
            [("true", Dynamic::Add), ("false", Dynamic::Ignore), ("strict", Dynamic::Refuse)];
        if let Some(dynamic) = definition.choice("dynamic", &modes)? {
            self.objects[object].dynamic = dynamic;
        }
        let properties = definition.object("properties")?;
        for (key, definition) in properties.iter().flat_map(|p| p.entries) {
            let (mut parent, mut key) = (object, key.as_str());
            while let Some((first, rest)) = key.split_once('.') {
                (parent, key) = (self.child_object(parent, first)?, rest);
            }
            self.add_property(parent, key, definition)?;
        }
        Ok(())
    }

    /// Maps the undotted `key` of an object.
    pub(super) fn add_property(
        &mut self,
        parent: usize,
        key: &str,
        definition: &Value,
    ) -> Result<Node> {
        let name = format!("{}{key}", self.objects[parent].prefix);
        let definition = Object::new(&name, definition)?;
        if definition.text("type")?.is_some_and(|name| name != "object") {
            let field = self.add_field(definition)?;
            return self.add_child(parent, key, Node::Field(field));
        }
        definition.allow("type properties dynamic enabled", "disable_objects subobjects")?;
        if definition.flag("enabled")? == Some(false) {
            return self.add_child(parent, key, Node::Disabled);
        }
        let object = self.child_object(parent, key)?;
        self.read_object(object, definition)?;
        Ok(Node::Object(object))
    }

    fn child_object(&mut self, parent: usize, key: &str) -> Result<usize> {
        let outer = &self.objects[parent];
        if let Some(&(Node::Object(object), _)) = outer.children.get(key) {
            return Ok(object);
        }
        let prefix = format!("{}{key}.", outer.prefix);
        if prefix.matches('.').count() >= MAX_FIELD_DEPTH {
            return Err(invalid!("more than {MAX_FIELD_DEPTH} levels of objects"));
        }
        let (object, dynamic) = (self.objects.len(), outer.dynamic);
        self.objects.push(ObjectField { prefix, dynamic, children: Default::default() });
        self.add_child(parent, key, Node::Object(object))?;
        Ok(object)
    }

    fn add_child(&mut self, parent: usize, key: &str, node: Node) -> Result<Node> {
        let most = self.rules.max_fields;
        if self.fields.len() + self.objects.len() - 1 > most {
            return Err(invalid!(
                "more than {most} fields: raise `index.mapping.total_fields.limit`"
            ));
        }
        let ObjectField { prefix, children, .. } = &mut self.objects[parent];
        if key.trim().is_empty() {
            return Err(invalid!("a field name, or a part of one, is empty in `{prefix}`"));
        }
        if parent == 0 && has_word(METADATA, key) {
            return Err(invalid!("`{key}` is a metadata field, which a document cannot hold"));
        }
        match children.insert(key.to_owned(), (node, children.len())) {
            Some(_) => Err(invalid!("field `{prefix}{key}` is mapped twice")),
            None => Ok(node),
        }
    }

    fn add_field(&mut self, definition: Object) -> Result<FieldId> {
        let id = self.fields.len();
        let field = Field::read(definition, self.rules.coerce, self.rules.ignore_malformed)?;
        self.fields.push(field);
        self.ids.insert(definition.name.to_owned(), id);
        for (key, inner) in definition.object("fields")?.iter().flat_map(|f| f.entries) {
            let name = format!("{}.{key}", definition.name);
            self.add_field(Object::new(&name, inner)?)?;
        }
        self.fields[id].multi_fields = (id + 1..self.fields.len()).collect();
        Ok(id)
    }
}

impl Field {
    /// A field of a type with its default parameters, outside any mapping.
    pub(crate) fn of_type(name: &str, type_name: &str) -> Result<Self> {
        let definition = serde_json::json!({"type": type_name});
        Self::read(Object::new(name, &definition)?, true, false)
    }

    fn read(definition: Object, coerce: bool, ignore_malformed: bool) -> Result<Self> {
        let type_name = definition.require_text("type")?;
        let (kind, unsupported) = match read_kind(definition, type_name) {
            Err(RequestError::Unsupported(reason)) => (FieldKind::Unsupported, reason),
            kind => (kind?, String::new()),
        };
        let signed = |bits: u32| -(1 << (bits - 1))..=(1 << (bits - 1)) - 1;
        let copy_to = definition.texts("copy_to")?.unwrap_or_default();
        let mut field = Self {
            name: definition.name.to_owned(),
            kind,
            skip_list: definition.flag("skip_list")?.unwrap_or(true),
            use_similarity: definition.flag("use_similarity")?.unwrap_or(false),
            date_format: DateFormat::default(),
            type_name: type_name.to_owned(),
            indexed: definition.flag("index")?.unwrap_or(true),
            doc_values: definition.flag("doc_values")?.unwrap_or(true) && !kind.is_text(),
            unsupported,
            null_value: None,
            ignore_above: definition.count("ignore_above", 0)?,
            ignore_malformed: definition.flag("ignore_malformed")?.unwrap_or(ignore_malformed),
            coerce: definition.flag("coerce")?.unwrap_or(coerce),
            integers: match type_name {
                "byte" => signed(8),
                "short" => signed(16),
                "integer" => signed(32),
                "unsigned_long" => 0..=u64::MAX.into(),
                _ => signed(64),
            },
            multi_fields: Vec::new(),
            copy_to: copy_to.into_iter().map(String::from).collect(),
        };
        if let Some(format) = definition.text("format")?.filter(|_| kind == FieldKind::Date) {
            field.date_format = DateFormat::new(format)?;
        }
        if let Some(value) = definition.get("null_value").filter(|_| kind.is_sortable()) {
            let value = field.convert_json(value);
            let value =
                value.map_err(|cause| invalid!("`null_value` of `{}`: {cause}", field.name))?;
            field.null_value = Some(value).filter(|value| !field.ignores(&value.to_string()));
        }
        if !field.indexed && !field.doc_values {
            field.kind = FieldKind::Unsupported;
        }
        Ok(field)
    }
}

/// `Unsupported` here leaves the field in the source, with that reason.
fn read_kind(definition: Object, type_name: &str) -> Result<FieldKind> {
    const NUMBER: &str = "null_value coerce ignore_malformed skip_list";
    const TEXT: &str =
        "term_vector eager_global_ordinals index_prefixes fielddata_frequency_filter";
    const KEYWORD: &str = "null_value ignore_above use_similarity eager_global_ordinals skip_list";
    const DATE: &str = "null_value format print_format locale ignore_malformed skip_list";
    let (kind, parameters, defaults): (_, _, &[_]) = match type_name {
        "long" => (FieldKind::Long, NUMBER, &[]),
        "integer" | "short" | "byte" => (FieldKind::Integer, NUMBER, &[]),
        "unsigned_long" => (FieldKind::UnsignedLong, NUMBER, &[]),
        "double" => (FieldKind::Double, NUMBER, &[]),
        "float" => (FieldKind::Float, NUMBER, &[]),
        "date" => (FieldKind::Date, DATE, &[("locale", "en en_US en-US ROOT")]),
        "boolean" => (FieldKind::Boolean, "null_value skip_list", &[]),
        "ip" => (FieldKind::Ip, "null_value ignore_malformed skip_list", &[]),
        "keyword" => (FieldKind::Keyword, KEYWORD, &KEYWORD_DEFAULTS),
        "text" => (FieldKind::Text, TEXT, &TEXT_DEFAULTS),
        "match_only_text" => (FieldKind::MatchOnlyText, TEXT, &TEXT_DEFAULTS),
        "knn_vector" => return read_vector(definition),
        _ if has_word(OTHER_TYPES, type_name) => {
            return Err(unsupported!("has type `{type_name}`"));
        }
        _ => {
            return Err(invalid!("field `{}` has unknown type `{type_name}`", definition.name));
        }
    };
    let checked: Vec<_> = defaults.iter().map(|default| default.0).collect();
    definition.allow(&format!("{COMMON} {parameters} {}", checked.join(" ")), "")?;
    for (key, usual) in [("boost", "1 1.0")].iter().chain(defaults) {
        let value = definition.get(key).and_then(literal);
        if let Some(value) = value.filter(|value| !has_word(usual, value)) {
            return Err(unsupported!("has `{key}` set to `{value}`"));
        }
    }
    // Dates are printed in the first of their formats.
    if let Some(printed) = definition.text("print_format")? {
        let formats = definition.text("format")?.unwrap_or("strict_date_optional_time");
        if formats.split("||").next() != Some(printed) {
            return Err(unsupported!("has `print_format` set to `{printed}`"));
        }
    }
    Ok(kind)
}

fn read_vector(definition: Object) -> Result<FieldKind> {
    let known = format!("{COMMON} dimension space_type method");
    let definition = definition.allow(&known, "model_id data_type mode compression_level")?;
    let dimension = definition.count("dimension", 1)?;
    let dimension = dimension.ok_or_else(|| definition.lacks("dimension"))?;
    if dimension > MAX_DIMENSION {
        return Err(invalid!("a vector's dimension is at most {MAX_DIMENSION}"));
    }
    let method = definition.object("method")?.unwrap_or(definition);
    let similarity = match definition.text("space_type")?.or(method.text("space_type")?) {
        Some("cosinesimil") => Similarity::Cosine,
        Some("innerproduct") => Similarity::InnerProduct,
        other => return Err(unsupported!("has space type `{}`", other.unwrap_or("l2"))),
    };
    Ok(FieldKind::Vector { dimension, similarity })
}

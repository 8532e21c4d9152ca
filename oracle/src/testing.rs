//! Small datasets for unit tests.

use std::sync::Arc;

use serde_json::{Value, json};
use tiebreak_model::{Dataset, Response, Rules, Search};

use crate::{Expectation, Oracle};

pub struct Fixture(Oracle);

impl Fixture {
    pub fn new(docs: Value) -> Self {
        Self::with(json!({}), json!({}), docs)
    }

    pub fn with(settings: Value, layout: Value, docs: Value) -> Self {
        let index = json!({"settings": settings, "mappings": {"properties": {
            "n": {"type": "long"},
            "x": {"type": "double"},
            "k": {"type": "keyword"},
            "text": {"type": "text"},
            "v": {"type": "knn_vector", "dimension": 2, "space_type": "cosinesimil"},
        }}});
        let docs: Vec<String> = docs.as_array().unwrap().iter().map(Value::to_string).collect();
        let layout = serde_json::from_value(layout).unwrap();
        let dataset = Dataset::new(index, layout, Arc::new(docs)).unwrap();
        Self(Oracle::load(&dataset, &|_| ()).unwrap())
    }

    pub fn expect(&self, body: Value) -> Expectation {
        self.0.expect(&Search::new(body), Rules::Reference)
    }

    pub fn answer(&self, body: Value) -> Response {
        self.expect(body).response().unwrap().clone()
    }
}

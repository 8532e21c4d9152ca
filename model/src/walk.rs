//! Streams a document's JSON through the mapping's tree of objects, without building a tree of its
//! own. This is the hot loop of every load.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt;

use serde::de::{DeserializeSeed, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::mapping::{Dynamic, Node};
use crate::{DocumentError, FieldId, Mapping};

/// Receives values as JSON text, so that a number in a keyword field keeps its spelling.
pub(crate) trait Leaves {
    fn mapped(&mut self, field: FieldId, json: &str) -> Result<(), String>;

    /// A key that dynamic mapping may add.
    fn unmapped(&mut self, name: &dyn Fn() -> String, json: &str) -> Result<(), String>;
}

pub(crate) fn walk(
    mapping: &Mapping,
    source: &str,
    leaves: &mut impl Leaves,
) -> Result<(), DocumentError> {
    let mut parser = serde_json::Deserializer::from_str(source);
    let root = ObjectWalk { mapping, object: 0, leaves };
    let walked = parser.deserialize_map(root).and_then(|()| parser.end());
    // The caller names the line of the file, which "line 1" would contradict.
    walked.map_err(|error| {
        DocumentError(error.to_string().replace(" at line 1 column", " at column"))
    })
}

/// Whether a value is `null`, or arrays that hold nothing else.
pub(crate) fn holds_nothing(json: &str) -> bool {
    json.bytes().all(|byte| b"[], \t\r\nnul".contains(&byte))
}

struct ObjectWalk<'a, L> {
    mapping: &'a Mapping,
    object: usize,
    leaves: &'a mut L,
}

#[derive(Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

impl<L: Leaves> ObjectWalk<'_, L> {
    fn enter(&mut self, object: usize) -> ObjectWalk<'_, L> {
        ObjectWalk { mapping: self.mapping, object, leaves: self.leaves }
    }

    fn value<'de, A: MapAccess<'de>>(&mut self, node: Node, map: &mut A) -> Result<(), A::Error> {
        match node {
            Node::Object(object) => map.next_value_seed(self.enter(object)),
            Node::Disabled => map.next_value().map(|IgnoredAny| ()),
            Node::Field(field) => {
                let json: &RawValue = map.next_value()?;
                self.leaves.mapped(field, json.get()).map_err(A::Error::custom)
            }
        }
    }

    /// Follows a key that may be dotted, or unmapped.
    fn path<'de, A: MapAccess<'de>>(&mut self, key: &str, map: &mut A) -> Result<(), A::Error> {
        let object = &self.mapping.objects[self.object];
        let name = || format!("{}{key}", object.prefix);
        let (first, rest) = key.split_once('.').map_or((key, None), |(a, b)| (a, Some(b)));
        match (object.children.get(first), rest, object.dynamic) {
            (Some(&(node, _)), None, _) => self.value(node, map),
            (Some(&(Node::Object(inner), _)), Some(rest), _) => self.enter(inner).path(rest, map),
            (Some(&(Node::Field(id), _)), ..) if !self.mapping.fields[id].holds_objects() => {
                let field = &self.mapping.fields[id].name;
                Err(A::Error::custom(format!("`{}`: field `{field}` is not an object", name())))
            }
            (Some(_), ..) | (None, _, Dynamic::Ignore) => self.value(Node::Disabled, map),
            (None, _, Dynamic::Refuse) => Err(A::Error::custom(format!(
                "field `{}` is not in the mapping, which is strict",
                name()
            ))),
            (None, _, Dynamic::Add) => {
                let json: &RawValue = map.next_value()?;
                self.leaves.unmapped(&name, json.get()).map_err(A::Error::custom)
            }
        }
    }
}

impl<'de, L: Leaves> DeserializeSeed<'de> for ObjectWalk<'_, L> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de, L: Leaves> Visitor<'de> for ObjectWalk<'_, L> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.mapping.objects[self.object].prefix.strip_suffix('.') {
            Some(name) => write!(out, "an object in field `{name}`"),
            None => out.write_str("a JSON object"),
        }
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(self.enter(self.object))?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<(), A::Error> {
        let object = &self.mapping.objects[self.object];
        // One bit for each of the first children; the set is rarely needed.
        let (mut seen_bits, mut seen_keys) = (0u128, None);
        while let Some(Key(key)) = map.next_key()? {
            let child = object.children.get(&*key);
            let is_new = match child {
                Some(&(_, place @ ..128)) => {
                    let before = seen_bits;
                    seen_bits |= 1 << place;
                    seen_bits != before
                }
                _ => seen_keys.get_or_insert_with(HashSet::new).insert(key.clone()),
            };
            match child {
                _ if !is_new => {
                    let name = format!("{}{key}", object.prefix);
                    return Err(A::Error::custom(format!("key `{name}` appears twice")));
                }
                Some(&(node, _)) => self.value(node, &mut map)?,
                None => self.path(&key, &mut map)?,
            }
        }
        Ok(())
    }
}

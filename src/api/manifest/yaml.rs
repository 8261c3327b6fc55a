//! YAML to JSON values that remember where each field was written, and back.

use std::fmt;

use serde::de::{self, MapAccess, SeqAccess};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};
use serde_saphyr::{Location, Spanned, UserMessageFormatter};

use super::{MAX_FILE_BYTES, ManifestError};

/// Where a value starts, and the same for its fields or items.
#[derive(Clone, Debug, Default)]
pub struct Places {
    start: (u64, u64),
    fields: Vec<(String, Places)>,
    items: Vec<Places>,
}

impl Places {
    /// The line and column of `path`, or of as much of it as exists. Keys may hold dots.
    pub fn find(&self, path: &str) -> (u64, u64) {
        let item = || {
            let (index, rest) = path.strip_prefix('[')?.split_once(']')?;
            Some((self.items.get(index.parse::<usize>().ok()?)?, rest))
        };
        let fields = self.fields.iter().filter_map(|(key, places)| {
            let rest = path.strip_prefix(key.as_str())?;
            (rest.is_empty() || rest.starts_with(['.', '['])).then_some((places, rest))
        });
        match fields.min_by_key(|(_, rest)| rest.len()).or_else(item) {
            Some((places, rest)) => places.find(rest.trim_start_matches('.')),
            None => self.start,
        }
    }

    pub fn has(&self, path: &str) -> bool {
        self.fields.iter().any(|(key, places)| match path.strip_prefix(key.as_str()) {
            Some("") => true,
            rest => {
                rest.and_then(|rest| rest.strip_prefix('.')).is_some_and(|rest| places.has(rest))
            }
        })
    }

    pub fn into_items_of(self, key: &str) -> Vec<Self> {
        let field = self.fields.into_iter().find(|(held, _)| held == key);
        field.map_or_default(|(_, places)| places.items)
    }
}

pub fn parse(file: &str, text: &str) -> Result<Vec<(Value, Places)>, ManifestError> {
    // Any file within the size limit passes, unless its aliases blow it up.
    let most = MAX_FILE_BYTES as usize;
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_documents: most,
            max_events: most,
            max_nodes: most,
            max_merge_keys: most,
            max_aliases: most,
            enforce_alias_anchor_ratio: false,
        },
        emit_comments: false,
        legacy_octal_numbers: true,
        with_snippet: false,
    };
    let documents = serde_saphyr::iter_from_str_with_options::<Spanned<Node>>(text, options);
    let documents = documents.map(|node| node.map(|node| node.value.at(node.referenced)));
    documents.collect::<Result<_, _>>().map_err(|error| {
        let cause = error.render_with_formatter(&UserMessageFormatter);
        let Some((line, column)) = error.location().map(|at| (at.line(), at.column())) else {
            return ManifestError { place: file.to_owned(), cause };
        };
        let cause = cause.replace(&format!(" at line {line}, column {column}"), "");
        ManifestError { place: format!("{file}:{line}:{column}"), cause }
    })
}

/// Block style, with nothing folded, and text quoted wherever any YAML reader might take it for more.
pub fn to_yaml(value: &impl Serialize) -> Result<String, serde_saphyr::SerializeError> {
    let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
    serde_saphyr::to_string_with_options(value, options)
}

struct Node(Value, Places);

impl Node {
    fn scalar<E>(value: impl Into<Value>) -> Result<Self, E> {
        Ok(Self(value.into(), Places::default()))
    }

    fn at(self, location: Location) -> (Value, Places) {
        (self.0, Places { start: (location.line(), location.column()), ..self.1 })
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NodeVisitor)
    }
}

struct NodeVisitor;

impl<'de> de::Visitor<'de> for NodeVisitor {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a value that JSON can hold")
    }

    fn visit_unit<E>(self) -> Result<Node, E> {
        Node::scalar(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Node, E> {
        Node::scalar(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Node, E> {
        Node::scalar(value)
    }

    fn visit_i64<E>(self, value: i64) -> Result<Node, E> {
        Node::scalar(value)
    }

    fn visit_u64<E>(self, value: u64) -> Result<Node, E> {
        Node::scalar(value)
    }

    /// kubectl sends `2.0` as `2`.
    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Node, E> {
        match value as i64 {
            _ if !value.is_finite() => Err(E::custom("a number must be finite")),
            whole if whole as f64 == value => Node::scalar(whole),
            _ => Node::scalar(value),
        }
    }

    fn visit_str<E>(self, value: &str) -> Result<Node, E> {
        Node::scalar(value)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Node, A::Error> {
        let (mut values, mut items) = (Vec::new(), Vec::new());
        while let Some(item) = seq.next_element::<Spanned<Node>>()? {
            let (value, places) = item.value.at(item.referenced);
            values.push(value);
            items.push(places);
        }
        Ok(Node(values.into(), Places { items, ..Places::default() }))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Node, A::Error> {
        let (mut values, mut fields) = (Map::new(), Vec::new());
        while let Some((key, node)) = map.next_entry::<Spanned<String>, Node>()? {
            let (value, places) = node.at(key.referenced);
            if !value.is_null() {
                values.insert(key.value.clone(), value);
            }
            fields.push((key.value, places));
        }
        Ok(Node(values.into(), Places { fields, ..Places::default() }))
    }
}

//! Pods, nodes and bindings travel as protobuf, which costs the API server far less than JSON.
//!
//! What arrives becomes the JSON of the fields that fairq reads, so that there is still one decoder.

mod json;
pub mod schema;
#[cfg(test)]
mod tests;
mod wire;

use fairq_engine::Binding;

use json::Json;
use schema::Shape;
use wire::{Draft, Malformed, Value, find, take_field};

pub const MEDIA_TYPE: &str = "application/vnd.kubernetes.protobuf";
/// Begins an envelope: a message that holds an object's kind, and then the object.
const MAGIC: &[u8] = b"k8s\0";

pub fn can_read(kind: &str) -> bool {
    schema::of_kind(kind.as_bytes()).is_some()
}

/// A pod, a node or a Status, in its envelope.
pub fn object_as_json(envelope: &[u8]) -> serde_json::Result<String> {
    as_json(&Shape::Envelope, envelope)
}

pub fn watch_event_as_json(event: &[u8]) -> serde_json::Result<String> {
    as_json(&schema::WATCH_EVENT, event)
}

/// The list's metadata, and its items. Each is turned when it is reached, since text can grow sixfold.
pub fn list_as_json(
    envelope: &[u8],
) -> serde_json::Result<(String, impl Iterator<Item = serde_json::Result<String>>)> {
    let list = List::open(envelope).map_err(serde::de::Error::custom)?;
    let items = list.items.into_iter().map(|item| as_json(list.shape, item));
    Ok((as_json(&schema::LIST_METADATA, list.metadata)?, items))
}

struct List<'a> {
    metadata: &'a [u8],
    /// Of each item.
    shape: &'static Shape,
    items: Vec<&'a [u8]>,
}

impl<'a> List<'a> {
    fn open(envelope: &'a [u8]) -> Result<Self, Malformed> {
        let (kind, mut fields) = open_envelope(envelope)?;
        let shape = kind.strip_suffix(b"List").and_then(schema::of_kind).ok_or(Malformed)?;
        let (metadata, mut items) = (find(fields, 1)?.bytes()?, Vec::new());
        while !fields.is_empty() {
            if let (2, item) = take_field(&mut fields)? {
                items.push(item.bytes()?);
            }
        }
        Ok(Self { metadata, shape, items })
    }
}

fn as_json(shape: &Shape, bytes: &[u8]) -> serde_json::Result<String> {
    serde_json::to_string(&Json(shape, Value::Bytes(bytes)))
}

/// The first event of a watch and what follows it, once all of that event has come.
pub fn split_watch_event(stream: &[u8]) -> Option<(&[u8], &[u8])> {
    let (length, rest) = stream.split_first_chunk()?;
    rest.split_at_checked(u32::from_be_bytes(*length) as usize)
}

/// The body of a call that binds a pod, if it still has its UID, and stamps it.
pub fn binding(Binding { pod, node, stamp, .. }: &Binding) -> Vec<u8> {
    let mut metadata = Draft::default().with(1, &pod.key.name).with(5, &pod.uid);
    for (key, value) in stamp.annotations() {
        metadata = metadata.with(12, Draft::default().with(1, key).with(2, value));
    }
    let target = Draft::default().with(1, "Node").with(3, node);
    envelope("Binding", Draft::default().with(1, metadata).with(2, target))
}

fn envelope(kind: &str, object: Draft) -> Vec<u8> {
    let kind = Draft::default().with(1, "v1").with(2, kind);
    [MAGIC, Draft::default().with(1, kind).with(2, object).as_ref()].concat()
}

/// The kind and the object.
fn open_envelope(envelope: &[u8]) -> Result<(&[u8], &[u8]), Malformed> {
    let envelope = envelope.strip_prefix(MAGIC).ok_or(Malformed)?;
    let kind = find(find(envelope, 1)?.bytes()?, 2)?.bytes()?;
    match find(envelope, 2)? {
        Value::Bytes(object) => Ok((kind, object)),
        _ => Err(Malformed),
    }
}

//! Writes protobuf as the API server would have written it in JSON, less the fields that the schema lacks.

use jiff::Timestamp;
use serde::ser::{Error, Serialize, SerializeMap, SerializeSeq, Serializer};

use super::schema::{self, Field, Shape};
use super::wire::{Malformed, Value, find, take_field};

/// For a list or a map, the value is a run of fields, one for each item.
pub struct Json<'a>(pub &'a Shape, pub Value<'a>);

impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let Self(shape, value) = *self;
        let bytes = || read(value.bytes());
        let part = |number| read(find(bytes()?, number));
        match shape {
            Shape::Text => out.serialize_str(&String::from_utf8_lossy(bytes()?)),
            Shape::Number => out.serialize_i64(read(value.number())?),
            Shape::Flag => out.serialize_bool(read(value.number())? != 0),
            Shape::Time => match Timestamp::from_second(read(part(1)?.number())?) {
                Ok(time) => out.collect_str(&time),
                Err(_) => out.serialize_str("out of range"),
            },
            Shape::Wrapped(inner) => Self(inner, part(1)?).serialize(out),
            Shape::Envelope => {
                let (kind, object) = read(super::open_envelope(bytes()?))?;
                let shape = read(schema::of_kind(kind).ok_or(Malformed))?;
                Json(shape, Value::Bytes(object)).serialize(out)
            }
            Shape::Message(fields) | Shape::Inline(fields) => {
                let mut map = out.serialize_map(None)?;
                write_fields(&mut map, fields, bytes()?)?;
                map.end()
            }
            Shape::List(item) => {
                let (mut list, mut run) = (out.serialize_seq(None)?, bytes()?);
                while !run.is_empty() {
                    list.serialize_element(&Self(item, read(take_field(&mut run))?.1))?;
                }
                list.end()
            }
            Shape::Map(item) => {
                let (mut map, mut run) = (out.serialize_map(None)?, bytes()?);
                while !run.is_empty() {
                    let entry = read(read(take_field(&mut run))?.1.bytes())?;
                    let (key, value) = (read(find(entry, 1))?, read(find(entry, 2))?);
                    map.serialize_entry(&Self(&Shape::Text, key), &Self(item, value))?;
                }
                map.end()
            }
        }
    }
}

fn write_fields<M: SerializeMap>(
    map: &mut M,
    fields: &[Field],
    mut message: &[u8],
) -> Result<(), M::Error> {
    while !message.is_empty() {
        let start = message;
        let (number, value) = read(take_field(&mut message))?;
        let Some((_, name, shape)) = fields.iter().find(|field| field.0 == number) else {
            continue;
        };
        match (shape, value) {
            // Go writes these even when they are not set.
            (Shape::Text | Shape::Time, Value::Bytes([])) => {}
            (Shape::Inline(fields), _) => write_fields(map, fields, read(value.bytes())?)?,
            (Shape::List(_) | Shape::Map(_), _) => {
                // Go writes the items of a field one after another.
                let mut ahead = message;
                while take_field(&mut ahead).is_ok_and(|next| next.0 == number) {
                    message = ahead;
                }
                let run = &start[..start.len() - message.len()];
                map.serialize_entry(name, &Json(shape, Value::Bytes(run)))?;
            }
            _ => map.serialize_entry(name, &Json(shape, value))?,
        }
    }
    Ok(())
}

fn read<T, E: Error>(outcome: Result<T, Malformed>) -> Result<T, E> {
    outcome.map_err(E::custom)
}

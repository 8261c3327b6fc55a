//! A field that the protobuf schema lacks would read as unset in every object.

use std::cell::RefCell;
use std::collections::BTreeSet;

use serde::de::value::{Error, MapDeserializer, SeqDeserializer};
use serde::de::{DeserializeOwned, IntoDeserializer, Visitor};
use serde::{Deserializer, forward_to_deserialize_any};

use crate::cluster::decode::objects::Node;
use crate::cluster::decode::pod::Pod;
use crate::cluster::protobuf::schema::{Field, NODE, POD, Shape};

/// Each as `Struct.field`.
#[derive(Default)]
struct Names {
    read: BTreeSet<String>,
    sent: BTreeSet<String>,
}

/// Offers one of everything in a shape, and notes what is asked for.
struct Probe<'a>(&'static Shape, &'a RefCell<Names>);

fn flattened(fields: &'static [Field]) -> Vec<&'static Field> {
    let each = |field: &'static Field| match field.2 {
        Shape::Inline(inner) => flattened(inner),
        _ => vec![field],
    };
    fields.iter().flat_map(each).collect()
}

impl<'de> Deserializer<'de> for Probe<'_> {
    type Error = Error;

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        read: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let Self(Shape::Message(fields), names) = self else { panic!("{name} is no message") };
        let sent = flattened(fields);
        names.borrow_mut().read.extend(read.iter().map(|field| format!("{name}.{field}")));
        names.borrow_mut().sent.extend(sent.iter().map(|field| format!("{name}.{}", field.1)));
        let entries = sent.into_iter().map(|field| (field.1, Self(&field.2, names)));
        visitor.visit_map(MapDeserializer::new(entries))
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.0 {
            Shape::Number => visitor.visit_i64(1),
            Shape::Flag => visitor.visit_bool(true),
            Shape::List(item) => {
                visitor.visit_seq(SeqDeserializer::new([Self(item, self.1)].into_iter()))
            }
            Shape::Map(item) => {
                visitor.visit_map(MapDeserializer::new([("a", Self(item, self.1))].into_iter()))
            }
            _ => visitor.visit_str("1"),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_enum(variants[0].into_deserializer())
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct
        seq tuple tuple_struct map identifier ignored_any
    }
}

impl IntoDeserializer<'_> for Probe<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

/// The fields that are only read, or only sent.
fn unmatched<T: DeserializeOwned>(shape: &'static Shape) -> Vec<String> {
    let names = RefCell::default();
    T::deserialize(Probe(shape, &names)).unwrap();
    let Names { read, sent } = names.into_inner();
    read.symmetric_difference(&sent).cloned().collect()
}

#[test]
fn the_protobuf_schema_has_just_the_fields_of_a_pod_that_are_read() {
    // Only a PersistentVolume has a handle.
    assert_eq!(unmatched::<Pod>(&POD), ["Target.volumeHandle"]);
}

#[test]
fn the_protobuf_schema_has_just_the_fields_of_a_node_that_are_read() {
    assert_eq!(unmatched::<Node>(&NODE), [""; 0]);
}

//! The values that users write either as text or as a number.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use fairq_engine::{Amount, Name, Portions, ResourceList};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::quantity::{self, QuantityError};
use super::{duration, rules};

/// A quantity, such as `4`, `0.5` or `16Gi`. What it amounts to depends on its resource.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Quantity(Name);

impl Quantity {
    pub fn amount(&self, resource: &str) -> Result<Amount, QuantityError> {
        quantity::parse(resource, &self.0)
    }
}

/// A quantity, or a percentage of the cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Share(pub Name);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span(pub Duration);

impl Span {
    pub fn duration(self) -> Duration {
        self.0
    }
}

/// An error starts with the name of the resource.
pub fn resource_list(list: &BTreeMap<Name, Quantity>) -> Result<ResourceList, String> {
    convert(list, |resource, quantity| quantity.amount(resource))
}

pub(super) fn portions(field: &str, list: &BTreeMap<Name, Share>) -> Result<Portions, String> {
    convert(list, |resource, share| quantity::parse_portion(resource, &share.0))
        .map_err(|error| format!("{field}.{error}"))
}

fn convert<T, U>(
    list: &BTreeMap<Name, T>,
    parse: impl Fn(&str, &T) -> Result<U, QuantityError>,
) -> Result<Vec<(Name, U)>, String> {
    let entry = |(name, value): (&Name, &T)| match parse(name, value) {
        Ok(parsed) => Ok((name.clone(), parsed)),
        Err(error) => Err(format!("{name}: {error}")),
    };
    list.iter().map(entry).collect()
}

/// Takes a number as the text that it was written as.
struct Scalar(&'static str);

impl de::Visitor<'_> for Scalar {
    type Value = Name;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.0)
    }

    fn visit_str<E>(self, text: &str) -> Result<Name, E> {
        Ok(text.into())
    }

    fn visit_u64<E>(self, number: u64) -> Result<Name, E> {
        Ok(number.to_string().into())
    }

    fn visit_i64<E>(self, number: i64) -> Result<Name, E> {
        Ok(number.to_string().into())
    }

    /// The shortest digits that give this float are those that the user wrote.
    fn visit_f64<E>(self, number: f64) -> Result<Name, E> {
        Ok(number.to_string().into())
    }
}

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let quantity = Self(deserializer.deserialize_any(Scalar("a quantity"))?);
        quantity.amount("").map_err(de::Error::custom)?;
        Ok(quantity)
    }
}

impl<'de> Deserialize<'de> for Share {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Scalar("a quantity or a percentage")).map(Self)
    }
}

impl<'de> Deserialize<'de> for Span {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = deserializer.deserialize_any(Scalar("a duration"))?;
        duration::parse(&text).map(Self).map_err(de::Error::custom)
    }
}

fn serialize_scalar<S: Serializer>(text: &str, serializer: S) -> Result<S::Ok, S::Error> {
    match text.parse() {
        Ok(whole) => serializer.serialize_i64(whole),
        Err(_) => serializer.serialize_str(text),
    }
}

impl Serialize for Quantity {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serialize_scalar(&self.0, serializer)
    }
}

impl Serialize for Share {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serialize_scalar(&self.0, serializer)
    }
}

impl Serialize for Span {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&duration::format(self.0))
    }
}

/// A number, or text of this pattern. `x-kubernetes-int-or-string` would refuse `0.5`, and a structural
/// schema has no other union, so this one has no type and makes the other types impossible.
fn number_or_text(pattern: &rules::Pattern) -> Schema {
    json_schema!({
        "x-kubernetes-preserve-unknown-fields": true,
        "pattern": pattern.regex,
        "maxLength": 64,
        "minimum": 0,
        "not": {"enum": [true, false, {}, []]},
        "maxProperties": 0,
        "maxItems": 0,
    })
}

impl JsonSchema for Quantity {
    fn schema_name() -> Cow<'static, str> {
        "Quantity".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        number_or_text(&rules::QUANTITY)
    }
}

impl JsonSchema for Share {
    fn schema_name() -> Cow<'static, str> {
        "Share".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        number_or_text(&rules::SHARE)
    }
}

impl JsonSchema for Span {
    fn schema_name() -> Cow<'static, str> {
        "Span".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "x-kubernetes-int-or-string": true,
            "maxLength": 32,
            "x-kubernetes-validations": [rules::DURATION],
        })
    }
}

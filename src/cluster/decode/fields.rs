//! The parts that several kinds have. Short text is held inline, so little of this allocates.

use std::fmt;
use std::marker::PhantomData;

use fairq_engine::{self as engine, Amount, Key, Labels, Name, Time, labels};
use serde::de::{self, IgnoredAny, MapAccess};
use serde::{Deserialize, Deserializer};

use crate::api::{quantity, time};

pub const BIND_COMPLETED: &str = "pv.kubernetes.io/bind-completed";
pub const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";
pub const BETA_STORAGE_CLASS: &str = "volume.beta.kubernetes.io/storage-class";

/// The usual shape of an object.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Object<Spec: Default, Status: Default = IgnoredAny> {
    pub metadata: Metadata,
    pub spec: Spec,
    pub status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: Name,
    pub namespace: Name,
    pub uid: Name,
    pub resource_version: Name,
    pub generation: i64,
    pub creation_timestamp: Timestamp,
    pub deletion_timestamp: Timestamp,
    pub labels: Pairs<AnyLabel>,
    pub annotations: Pairs<KnownAnnotation>,
    pub owner_references: Vec<OwnerReference>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct OwnerReference {
    kind: Name,
    name: Name,
    uid: Name,
    controller: bool,
}

impl Metadata {
    pub fn key(&self) -> Key {
        Key { namespace: self.namespace.clone(), name: self.name.clone() }
    }

    pub fn created(&self) -> Time {
        self.creation_timestamp.time().unwrap_or_default()
    }

    /// A time out of range counts as long past, so that nothing waits for it.
    pub fn deleted(&self) -> Option<Time> {
        self.deletion_timestamp.0.as_ref().map(|text| time::parse(text).unwrap_or_default())
    }

    pub fn controller(&self) -> Option<engine::Owner> {
        let OwnerReference { kind, name, uid, .. } =
            self.owner_references.iter().find(|owner| owner.controller)?;
        Some(engine::Owner { kind: kind.clone(), name: name.clone(), uid: uid.clone() })
    }
}

/// Parsed only when asked for, since most are not.
#[derive(Default, Deserialize)]
pub struct Timestamp(Option<Name>);

impl Timestamp {
    pub fn time(&self) -> Option<Time> {
        self.0.as_deref().and_then(time::parse)
    }
}

/// Which entries of a map are kept, and as what.
pub trait Entries {
    type Value: de::DeserializeOwned;

    fn keeps(_key: &str) -> bool {
        true
    }
}

pub enum AnyLabel {}

impl Entries for AnyLabel {
    type Value = Name;
}

pub enum KnownAnnotation {}

impl Entries for KnownAnnotation {
    type Value = Name;

    fn keeps(key: &str) -> bool {
        key.starts_with(labels::PREFIX)
            || [BIND_COMPLETED, SELECTED_NODE, BETA_STORAGE_CLASS].contains(&key)
    }
}

/// A map, as a list sorted by key. The values that `E` does not keep are skipped unread.
pub struct Pairs<E: Entries>(pub Vec<(Name, E::Value)>);

impl<E: Entries> Default for Pairs<E> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<E: Entries> Pairs<E> {
    pub fn get(&self, key: &str) -> Option<&E::Value> {
        self.search(key).ok().map(|at| &self.0[at].1)
    }

    pub fn search(&self, key: &str) -> Result<usize, usize> {
        self.0.binary_search_by(|(held, _)| held.as_str().cmp(key))
    }
}

impl From<Pairs<AnyLabel>> for Labels {
    fn from(pairs: Pairs<AnyLabel>) -> Self {
        pairs.0.into_iter().collect()
    }
}

impl<'de, E: Entries> Deserialize<'de> for Pairs<E> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de, E: Entries> de::Visitor<'de> for Pairs<E> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a map")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(key) = map.next_key_seed(KeptKey::<E>(PhantomData))? {
            match key {
                Some(key) => self.0.push((key, map.next_value()?)),
                None => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        self.0.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        Ok(self)
    }
}

struct KeptKey<E>(PhantomData<E>);

impl<'de, E: Entries> de::DeserializeSeed<'de> for KeptKey<E> {
    type Value = Option<Name>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl<E: Entries> de::Visitor<'_> for KeptKey<E> {
    type Value = Option<Name>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<Error>(self, key: &str) -> Result<Self::Value, Error> {
        Ok(E::keeps(key).then(|| key.into()))
    }
}

/// A quantity in thousandths of its unit, which is as finely as the API server keeps one.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Name")]
pub struct Thousandths(pub Amount);

impl TryFrom<Name> for Thousandths {
    type Error = quantity::QuantityError;

    fn try_from(text: Name) -> Result<Self, Self::Error> {
        quantity::parse_thousandths(&text).map(Self)
    }
}

impl Entries for Thousandths {
    type Value = Self;
}

impl Thousandths {
    /// In the engine's unit for the resource, rounded up.
    pub fn amount(self, resource: &str) -> Amount {
        let amount = if resource == "cpu" { self.0 } else { (self.0 + 999) / 1000 };
        amount.min(engine::MAX_AMOUNT)
    }
}

pub type Quantities = Pairs<Thousandths>;

impl From<Quantities> for engine::ResourceList {
    /// Sorted, and without zeros.
    fn from(quantities: Quantities) -> Self {
        let present = quantities.0.into_iter().filter(|(_, quantity)| quantity.0 > 0);
        let entry = |(name, quantity): (Name, Thousandths)| {
            let amount = quantity.amount(&name);
            (name, amount)
        };
        present.map(entry).collect()
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Resources {
    pub requests: Quantities,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LabelSelector {
    match_labels: Pairs<AnyLabel>,
    match_expressions: Vec<Requirement>,
}

impl From<LabelSelector> for engine::Selector {
    fn from(selector: LabelSelector) -> Self {
        let equal = selector.match_labels.0.into_iter();
        let equal = equal.map(|(key, value)| engine::Requirement::equals(key, value));
        Self(equal.chain(selector.match_expressions.into_iter().map(Into::into)).collect())
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Requirement {
    key: Name,
    /// An unknown one is damage, and is then absent.
    operator: Option<Operator>,
    values: Vec<Name>,
}

#[derive(Deserialize)]
enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
    Gt,
    Lt,
}

impl From<Requirement> for engine::Requirement {
    fn from(Requirement { key, operator, values }: Requirement) -> Self {
        let operator = match operator {
            Some(Operator::In) => engine::Operator::In,
            Some(Operator::NotIn) => engine::Operator::NotIn,
            Some(Operator::Exists) => engine::Operator::Exists,
            Some(Operator::DoesNotExist) => engine::Operator::DoesNotExist,
            Some(Operator::Gt) => engine::Operator::Gt,
            Some(Operator::Lt) => engine::Operator::Lt,
            None => engine::Operator::Unknown,
        };
        Self { key, operator, values }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeSelector {
    pub node_selector_terms: Vec<NodeTerm>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeTerm {
    match_expressions: Vec<Requirement>,
    match_fields: Vec<Requirement>,
}

impl From<NodeTerm> for engine::NodeTerm {
    fn from(term: NodeTerm) -> Self {
        Self {
            labels: engine::Selector(each(term.match_expressions)),
            fields: each(term.match_fields),
        }
    }
}

pub fn each<T: Into<U>, U>(items: Vec<T>) -> Vec<U> {
    items.into_iter().map(Into::into).collect()
}

pub fn unless_empty(name: Name) -> Option<Name> {
    (!name.is_empty()).then_some(name)
}

pub fn count(number: i64) -> u32 {
    number.clamp(0, u32::MAX.into()) as u32
}

/// `None` for an effect that this release does not know.
pub fn taint_effect(effect: &str) -> Option<engine::TaintEffect> {
    match effect {
        "NoSchedule" => Some(engine::TaintEffect::NoSchedule),
        "PreferNoSchedule" => Some(engine::TaintEffect::PreferNoSchedule),
        "NoExecute" => Some(engine::TaintEffect::NoExecute),
        _ => None,
    }
}

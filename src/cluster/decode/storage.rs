//! Claims, volumes and their drivers. A damaged claim or volume is one that no pod can use.

use fairq_engine::{self as engine, AccessModes, Amount, Event, Key, Name, StorageEvent};
use serde::Deserialize;

use super::fields::{
    BETA_STORAGE_CLASS, BIND_COMPLETED, LabelSelector, Metadata, NodeSelector, Object, Quantities,
    Resources, SELECTED_NODE, Thousandths, count, each, unless_empty,
};
use super::volumes::{Source, migrated};
use super::{Context, Lean};

pub type Claim = Object<ClaimSpec, Status>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClaimSpec {
    storage_class_name: Name,
    volume_attributes_class_name: Name,
    volume_name: Name,
    resources: Resources,
    access_modes: Vec<AccessMode>,
    volume_mode: VolumeMode,
    selector: LabelSelector,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Status {
    phase: Name,
}

#[derive(PartialEq, Deserialize)]
#[expect(clippy::enum_variant_names, reason = "Kubernetes names them")]
enum AccessMode {
    ReadWriteOnce,
    ReadOnlyMany,
    ReadWriteMany,
    ReadWriteOncePod,
}

#[derive(Default, PartialEq, Deserialize)]
enum VolumeMode {
    #[default]
    Filesystem,
    Block,
}

fn access(modes: &[AccessMode]) -> AccessModes {
    AccessModes {
        read_write_once: modes.contains(&AccessMode::ReadWriteOnce),
        read_only_many: modes.contains(&AccessMode::ReadOnlyMany),
        read_write_many: modes.contains(&AccessMode::ReadWriteMany),
        read_write_once_pod: modes.contains(&AccessMode::ReadWriteOncePod),
    }
}

fn class(metadata: &Metadata, named: Name) -> Name {
    metadata.annotations.get(BETA_STORAGE_CLASS).cloned().unwrap_or(named)
}

fn bytes(quantity: Thousandths) -> Amount {
    quantity.amount("storage")
}

fn size(quantities: &Quantities) -> Amount {
    quantities.get("storage").copied().map_or(0, bytes)
}

impl Lean for Claim {
    fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    fn into_event(self, context: &Context) -> Event {
        let Self { metadata, spec, status } = self;
        let claim = engine::Claim {
            uid: metadata.uid.clone(),
            controller: metadata.controller().map(|owner| owner.uid),
            class: class(&metadata, spec.storage_class_name),
            attributes_class: spec.volume_attributes_class_name,
            volume: unless_empty(spec.volume_name),
            bind_completed: metadata.annotations.get(BIND_COMPLETED).is_some(),
            selected_node: metadata.annotations.get(SELECTED_NODE).cloned(),
            lost: status.phase == "Lost" || context.damage.outside_status().is_some(),
            deleting: metadata.deleted().is_some(),
            size: size(&spec.resources.requests),
            access: access(&spec.access_modes),
            block: spec.volume_mode == VolumeMode::Block,
            selector: spec.selector.into(),
        };
        Event::Storage(StorageEvent::Claim(metadata.key(), Some(Box::new(claim))))
    }
}

pub type Volume = Object<VolumeSpec, Status>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct VolumeSpec {
    storage_class_name: Name,
    volume_attributes_class_name: Name,
    capacity: Quantities,
    access_modes: Vec<AccessMode>,
    volume_mode: VolumeMode,
    node_affinity: VolumeAffinity,
    claim_ref: Option<ClaimRef>,
    #[serde(flatten)]
    source: Source,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct VolumeAffinity {
    required: Option<NodeSelector>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ClaimRef {
    namespace: Name,
    name: Name,
    uid: Name,
}

impl Lean for Volume {
    fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    fn into_event(self, context: &Context) -> Event {
        let Self { metadata, spec, status } = self;
        let volume = engine::Volume {
            version: metadata.resource_version.clone(),
            class: class(&metadata, spec.storage_class_name),
            attributes_class: spec.volume_attributes_class_name,
            size: size(&spec.capacity),
            access: access(&spec.access_modes),
            block: spec.volume_mode == VolumeMode::Block,
            node_affinity: match context.damage.outside_status() {
                Some(_) => Some(Vec::new()),
                None => spec.node_affinity.required.map(|nodes| each(nodes.node_selector_terms)),
            },
            claim: spec.claim_ref.map(|claim| engine::ClaimRef {
                key: Key::new(claim.namespace, claim.name),
                uid: unless_empty(claim.uid),
            }),
            available: status.phase == "Available",
            deleting: metadata.deleted().is_some(),
            disk: spec.source.persistent_disk(),
            labels: metadata.labels.into(),
        };
        Event::Storage(StorageEvent::Volume(metadata.name, Some(Box::new(volume))))
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Class {
    metadata: Metadata,
    provisioner: Name,
    volume_binding_mode: Name,
    allowed_topologies: Vec<Topology>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Topology {
    match_label_expressions: Vec<OneOf>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct OneOf {
    key: Name,
    values: Vec<Name>,
}

impl From<OneOf> for engine::Requirement {
    fn from(OneOf { key, values }: OneOf) -> Self {
        Self { key, operator: engine::Operator::In, values }
    }
}

impl From<Topology> for engine::Selector {
    /// An empty term matches no node, where an empty selector would match them all.
    fn from(Topology { match_label_expressions: mut terms }: Topology) -> Self {
        if terms.is_empty() {
            terms.push(OneOf::default());
        }
        Self(each(terms))
    }
}

impl Lean for Class {
    fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    fn into_event(self, context: &Context) -> Event {
        let class = engine::StorageClass {
            provisioner: migrated(self.provisioner),
            // Otherwise pods wait until something else has bound their claims.
            waits_for_consumer: self.volume_binding_mode == "WaitForFirstConsumer"
                && context.damage.first().is_none(),
            allowed_topologies: each(self.allowed_topologies),
        };
        Event::Storage(StorageEvent::Class(self.metadata.name, Some(Box::new(class))))
    }
}

pub type CsiNode = Object<CsiNodeSpec>;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct CsiNodeSpec {
    drivers: Option<Vec<NodeDriver>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeDriver {
    name: Name,
    allocatable: AttachLimit,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct AttachLimit {
    count: Option<i64>,
}

impl Lean for CsiNode {
    fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    fn into_event(self, _: &Context) -> Event {
        let drivers = self.spec.drivers.into_iter().flatten();
        let limits =
            drivers.filter_map(|driver| Some((driver.name, count(driver.allocatable.count?))));
        Event::Storage(StorageEvent::AttachLimits(self.metadata.name, Some(limits.collect())))
    }
}

pub type CsiDriver = Object<CsiDriverSpec>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CsiDriverSpec {
    storage_capacity: bool,
}

impl Lean for CsiDriver {
    fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    fn into_event(self, _: &Context) -> Event {
        Event::Storage(StorageEvent::Driver(self.metadata.name, Some(self.spec.storage_capacity)))
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Capacity {
    metadata: Metadata,
    storage_class_name: Name,
    node_topology: Option<LabelSelector>,
    capacity: Option<Thousandths>,
    maximum_volume_size: Option<Thousandths>,
}

impl Lean for Capacity {
    fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    fn into_event(self, context: &Context) -> Event {
        let capacity = engine::StorageCapacity {
            class: self.storage_class_name,
            nodes: self.node_topology.filter(|_| context.damage.first().is_none()).map(Into::into),
            largest: self.maximum_volume_size.or(self.capacity).map(bytes),
        };
        Event::Storage(StorageEvent::Capacity(self.metadata.key(), Some(Box::new(capacity))))
    }
}

pub type Attachment = Object<AttachmentSpec>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AttachmentSpec {
    node_name: Name,
    source: AttachmentSource,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct AttachmentSource {
    persistent_volume_name: Option<Name>,
}

impl Lean for Attachment {
    fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    fn into_event(self, _: &Context) -> Event {
        let AttachmentSpec { node_name: node, source } = self.spec;
        let attachment = source
            .persistent_volume_name
            .map(|volume| Box::new(engine::Attachment { node, volume }));
        Event::Storage(StorageEvent::Attachment(self.metadata.name, attachment))
    }
}

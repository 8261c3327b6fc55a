//! Claims, volumes and what their drivers can do.

use super::{Key, Labels, NodeTerm, Selector};
use crate::{Amount, Name};

/// `None` says that the object is gone.
#[derive(Clone, Debug)]
pub enum StorageEvent {
    Claim(Key, Option<Box<Claim>>),
    Volume(Name, Option<Box<Volume>>),
    Class(Name, Option<Box<StorageClass>>),
    /// A CSINode, by its node's name: each driver that has an `allocatable.count`, with that count.
    AttachLimits(Name, Option<Vec<(Name, u32)>>),
    /// A CSIDriver's `storageCapacity`: whether it publishes its capacity.
    Driver(Name, Option<bool>),
    Capacity(Key, Option<Box<StorageCapacity>>),
    Attachment(Name, Option<Box<Attachment>>),
}

/// A PersistentVolumeClaim.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Claim {
    pub uid: Name,
    /// The UID of its controlling owner.
    pub controller: Option<Name>,
    /// The annotation `volume.beta.kubernetes.io/storage-class`, else `storageClassName`, else empty.
    pub class: Name,
    /// `volumeAttributesClassName`, or empty.
    pub attributes_class: Name,
    /// `volumeName`, unless it is empty.
    pub volume: Option<Name>,
    /// Whether it has the annotation `pv.kubernetes.io/bind-completed`.
    pub bind_completed: bool,
    /// The annotation `volume.kubernetes.io/selected-node`.
    pub selected_node: Option<Name>,
    /// Its phase is `Lost`.
    pub lost: bool,
    pub deleting: bool,
    /// The bytes of `storage` that it requests.
    pub size: Amount,
    pub access: AccessModes,
    /// `volumeMode: Block`.
    pub block: bool,
    /// Over volumes' labels. Empty if it has none.
    pub selector: Selector,
}

/// A PersistentVolume.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Volume {
    /// Its `resourceVersion`.
    pub version: Name,
    pub labels: Labels,
    /// The annotation `volume.beta.kubernetes.io/storage-class`, else `storageClassName`, else empty.
    pub class: Name,
    /// `volumeAttributesClassName`, or empty.
    pub attributes_class: Name,
    /// Its capacity of `storage`, in bytes.
    pub size: Amount,
    pub access: AccessModes,
    /// `volumeMode: Block`.
    pub block: bool,
    /// The terms of `nodeAffinity.required`.
    pub node_affinity: Option<Vec<NodeTerm>>,
    pub claim: Option<ClaimRef>,
    /// Its phase is `Available`.
    pub available: bool,
    pub deleting: bool,
    /// Its `csi` source, or an in-tree cloud disk under the CSI driver that replaced it.
    pub disk: Option<Disk>,
}

/// A volume's `claimRef`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ClaimRef {
    pub key: Key,
    /// `None` if it is empty, as when a user reserves the volume for a claim.
    pub uid: Option<Name>,
}

/// What a CSI driver attaches to a node.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Disk {
    pub driver: Name,
    pub handle: Name,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AccessModes {
    pub read_write_once: bool,
    pub read_only_many: bool,
    pub read_write_many: bool,
    pub read_write_once_pod: bool,
}

impl AccessModes {
    pub fn covers(self, wanted: Self) -> bool {
        self.read_write_once >= wanted.read_write_once
            && self.read_only_many >= wanted.read_only_many
            && self.read_write_many >= wanted.read_write_many
            && self.read_write_once_pod >= wanted.read_write_once_pod
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StorageClass {
    /// As written, but an in-tree cloud provisioner goes under the CSI driver that replaced it.
    pub provisioner: Name,
    /// `volumeBindingMode: WaitForFirstConsumer`.
    pub waits_for_consumer: bool,
    /// Each term's `matchLabelExpressions`, as `In` requirements. With no terms, every node will do.
    pub allowed_topologies: Vec<Selector>,
}

/// A CSIStorageCapacity.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StorageCapacity {
    pub class: Name,
    /// `nodeTopology`. `None` matches no node.
    pub nodes: Option<Selector>,
    /// `maximumVolumeSize`, else `capacity`, in bytes. `None` has room for nothing.
    pub largest: Option<Amount>,
}

/// A VolumeAttachment. One whose source is not a PersistentVolume is reported as gone.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Attachment {
    pub node: Name,
    /// `source.persistentVolumeName`.
    pub volume: Name,
}

/// A write that must be made, and must take effect, before a pod is bound.
///
/// It has taken effect once the claim has a `volume` and `bind_completed`, and has failed if the claim
/// is gone or has another UID. Pods that share a claim each carry the action, so finding the write
/// already made is no failure.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum VolumeAction {
    /// Set the volume's `claimRef` to the claim, with its UID, provided that the volume is still at
    /// `version`. Unless it was `reserved` for the claim, also set the annotation
    /// `pv.kubernetes.io/bound-by-controller: "yes"`. It has failed if the volume goes to another claim,
    /// or the claim to another volume.
    Bind { claim: Key, claim_uid: Name, volume: Name, version: Name, reserved: bool },
    /// Set the claim's annotation `volume.kubernetes.io/selected-node`. It has failed if the annotation
    /// is then removed, or names another node.
    Provision { claim: Key, claim_uid: Name, node: Name },
}

impl VolumeAction {
    pub fn claim(&self) -> &Key {
        match self {
            Self::Bind { claim, .. } | Self::Provision { claim, .. } => claim,
        }
    }
}

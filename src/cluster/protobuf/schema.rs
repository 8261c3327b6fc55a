//! The number of each field that fairq reads, from Kubernetes' `generated.proto` files.
//!
//! Kubernetes never changes or reuses a number. A test fails if `decode` reads a field that is not here.

use Shape::*;

pub enum Shape {
    Text,
    Number,
    Flag,
    Time,
    /// A message of one field, which stands for that field.
    Wrapped(&'static Shape),
    /// An object that says its own kind.
    Envelope,
    Message(&'static [Field]),
    /// A message whose fields JSON puts among its parent's.
    Inline(&'static [Field]),
    List(&'static Shape),
    Map(&'static Shape),
}

/// Its number, and its name in JSON.
pub type Field = (u64, &'static str, Shape);

pub fn of_kind(kind: &[u8]) -> Option<&'static Shape> {
    match kind {
        b"Pod" => Some(&POD),
        b"Node" => Some(&NODE),
        b"Status" => Some(&STATUS),
        _ => None,
    }
}

pub const WATCH_EVENT: Shape = Message(&[(1, "type", Text), (2, "object", Wrapped(&Envelope))]);

const STATUS: Shape = Message(&[
    (3, "message", Text),
    (5, "details", Message(&[(4, "causes", List(&Message(&[(1, "reason", Text)])))])),
    (6, "code", Number),
]);

pub const LIST_METADATA: Shape = Message(&[(2, "resourceVersion", Text), (3, "continue", Text)]);

pub const NODE: Shape =
    Message(&[(1, "metadata", METADATA), (2, "spec", NODE_SPEC), (3, "status", NODE_STATUS)]);

const NODE_SPEC: Shape = Message(&[
    (4, "unschedulable", Flag),
    (5, "taints", List(&Message(&[(1, "key", Text), (2, "value", Text), (3, "effect", Text)]))),
]);

const NODE_STATUS: Shape = Message(&[
    (2, "allocatable", QUANTITIES),
    (4, "conditions", List(&Message(&[(1, "type", Text), (2, "status", Text)]))),
]);

pub const POD: Shape =
    Message(&[(1, "metadata", METADATA), (2, "spec", SPEC), (3, "status", POD_STATUS)]);

const METADATA: Shape = Message(&[
    (1, "name", Text),
    (3, "namespace", Text),
    (5, "uid", Text),
    (6, "resourceVersion", Text),
    (7, "generation", Number),
    (8, "creationTimestamp", Time),
    (9, "deletionTimestamp", Time),
    (11, "labels", Map(&Text)),
    (12, "annotations", Map(&Text)),
    (13, "ownerReferences", List(&OWNER)),
]);

const OWNER: Shape =
    Message(&[(1, "kind", Text), (3, "name", Text), (4, "uid", Text), (6, "controller", Flag)]);

const SPEC: Shape = Message(&[
    (1, "volumes", List(&Message(&[(1, "name", Text), (2, "", VOLUME_SOURCE)]))),
    (2, "containers", List(&CONTAINER)),
    (4, "terminationGracePeriodSeconds", Number),
    (7, "nodeSelector", Map(&Text)),
    (10, "nodeName", Text),
    (18, "affinity", AFFINITY),
    (19, "schedulerName", Text),
    (20, "initContainers", List(&CONTAINER)),
    (22, "tolerations", List(&TOLERATION)),
    (25, "priority", Number),
    (31, "preemptionPolicy", Text),
    (32, "overhead", QUANTITIES),
    (33, "topologySpreadConstraints", List(&SPREAD)),
    (38, "schedulingGates", List(&UNREAD)),
    (39, "resourceClaims", List(&UNREAD)),
    (40, "resources", RESOURCES),
]);

/// Only its presence matters.
const UNREAD: Shape = Message(&[]);
const QUANTITIES: Shape = Map(&Wrapped(&Text));
const RESOURCES: Shape = Message(&[(2, "requests", QUANTITIES)]);

const CONTAINER: Shape = Message(&[
    (1, "name", Text),
    (6, "ports", List(&PORT)),
    (8, "resources", RESOURCES),
    (24, "restartPolicy", Text),
]);

const PORT: Shape = Message(&[(2, "hostPort", Number), (4, "protocol", Text), (5, "hostIP", Text)]);

const VOLUME_SOURCE: Shape = Inline(&[
    (3, "gcePersistentDisk", Message(&[(1, "pdName", Text), (4, "readOnly", Flag)])),
    (4, "awsElasticBlockStore", Message(&[(1, "volumeID", Text)])),
    (8, "iscsi", Message(&[(2, "iqn", Text), (6, "readOnly", Flag)])),
    (10, "persistentVolumeClaim", Message(&[(1, "claimName", Text)])),
    (11, "rbd", RBD),
    (13, "cinder", Message(&[(1, "volumeID", Text)])),
    (20, "vsphereVolume", Message(&[(1, "volumePath", Text)])),
    (22, "azureDisk", Message(&[(2, "diskURI", Text)])),
    (24, "portworxVolume", Message(&[(1, "volumeID", Text)])),
    (28, "csi", Message(&[(1, "driver", Text)])),
    (29, "ephemeral", UNREAD),
]);

const RBD: Shape = Message(&[
    (1, "monitors", List(&Text)),
    (2, "image", Text),
    (4, "pool", Text),
    (8, "readOnly", Flag),
]);

const TOLERATION: Shape =
    Message(&[(1, "key", Text), (2, "operator", Text), (3, "value", Text), (4, "effect", Text)]);

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

const AFFINITY: Shape = Message(&[
    (1, "nodeAffinity", NODE_AFFINITY),
    (2, "podAffinity", POD_AFFINITY),
    (3, "podAntiAffinity", POD_AFFINITY),
]);

const NODE_AFFINITY: Shape = Message(&[
    (1, REQUIRED, Message(&[(1, "nodeSelectorTerms", List(&NODE_TERM))])),
    (2, PREFERRED, List(&Message(&[(1, "weight", Number), (2, "preference", NODE_TERM)]))),
]);

const NODE_TERM: Shape =
    Message(&[(1, "matchExpressions", REQUIREMENTS), (2, "matchFields", REQUIREMENTS)]);

const POD_AFFINITY: Shape = Message(&[
    (1, REQUIRED, List(&POD_TERM)),
    (2, PREFERRED, List(&Message(&[(1, "weight", Number), (2, "podAffinityTerm", POD_TERM)]))),
]);

const POD_TERM: Shape = Message(&[
    (1, "labelSelector", SELECTOR),
    (2, "namespaces", List(&Text)),
    (3, "topologyKey", Text),
    (4, "namespaceSelector", SELECTOR),
]);

const SELECTOR: Shape =
    Message(&[(1, "matchLabels", Map(&Text)), (2, "matchExpressions", REQUIREMENTS)]);

const REQUIREMENTS: Shape =
    List(&Message(&[(1, "key", Text), (2, "operator", Text), (3, "values", List(&Text))]));

const SPREAD: Shape = Message(&[
    (1, "maxSkew", Number),
    (2, "topologyKey", Text),
    (3, "whenUnsatisfiable", Text),
    (4, "labelSelector", SELECTOR),
    (5, "minDomains", Number),
    (6, "nodeAffinityPolicy", Text),
    (7, "nodeTaintsPolicy", Text),
    (8, "matchLabelKeys", List(&Text)),
]);

const POD_STATUS: Shape = Message(&[
    (1, "phase", Text),
    (2, "conditions", List(&CONDITION)),
    (7, "startTime", Time),
    (8, "containerStatuses", List(&CONTAINER_STATUS)),
    (10, "initContainerStatuses", List(&CONTAINER_STATUS)),
    (11, "nominatedNodeName", Text),
    (19, "allocatedResources", QUANTITIES),
    (20, "resources", RESOURCES),
]);

const CONDITION: Shape = Message(&[
    (1, "type", Text),
    (2, "status", Text),
    (4, "lastTransitionTime", Time),
    (5, "reason", Text),
    (6, "message", Text),
]);

const CONTAINER_STATUS: Shape = Message(&[
    (1, "name", Text),
    (10, "allocatedResources", QUANTITIES),
    (11, "resources", RESOURCES),
]);

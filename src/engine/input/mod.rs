//! What the engine is told: the few fields of each Kubernetes object that it reads.

mod application;
mod constraints;
mod node;
mod pod;
mod queue;
mod selector;
mod storage;

pub use application::*;
pub use constraints::*;
pub use node::*;
pub use pod::*;
pub use queue::*;
pub use selector::*;
pub use storage::*;

use crate::Name;

/// The name of a namespaced object.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub namespace: Name,
    pub name: Name,
}

impl Key {
    pub fn new(namespace: impl Into<Name>, name: impl Into<Name>) -> Self {
        Self { namespace: namespace.into(), name: name.into() }
    }
}

impl std::fmt::Display for Key {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// One change. `None` says that the object is gone. Events may come in any order, and may repeat.
#[derive(Clone, Debug)]
pub enum Event {
    Queue(Name, Option<Box<Queue>>),
    Namespace(Name, Option<Labels>),
    Node(Name, Option<Box<Node>>),
    /// By UID. Every pod of the cluster, whoever schedules it and whatever its phase.
    Pod(Name, Option<Box<Pod>>),
    /// An `Err` is why the object could not be read.
    Application(Key, Option<Result<Box<Application>, String>>),
    /// The `minMember` of a scheduler-plugins PodGroup.
    PodGroup(Key, Option<u32>),
    Budget(Key, Option<Budget>),
    Storage(StorageEvent),
    /// The binding of the pod with this UID has certainly not happened, and will not.
    BindFailed(Name),
    /// The pod with this UID was not evicted, and will not be by that request.
    EvictionRefused {
        uid: Name,
        by_budget: bool,
    },
}

/// A PodDisruptionBudget.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Budget {
    /// `None` selects no pod.
    pub selector: Option<Selector>,
    /// Zero while the status is older than the spec.
    pub disruptions_allowed: u32,
}

//! From an object's JSON to an engine event, through types that hold only the fields that fairq reads.
//!
//! Whatever else an object holds is skipped undecoded. A field that fairq does read and cannot understand
//! is cut out by `salvage`, and each kind then errs on its safe side, so no object can stop a watch.

mod constraints;
mod fields;
mod objects;
mod pod;
mod salvage;
mod size;
mod storage;
#[cfg(test)]
mod tests;
mod volumes;

use fairq_engine::{Event, Key, Name, StorageEvent};
use serde::de::DeserializeOwned;

use fields::Metadata;
use salvage::Damage;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, strum::EnumIter, strum::IntoStaticStr, strum::Display,
)]
pub enum Kind {
    Queue,
    Namespace,
    Node,
    Pod,
    Application,
    PodGroup,
    Budget,
    Claim,
    Volume,
    StorageClass,
    CsiNode,
    CsiDriver,
    StorageCapacity,
    Attachment,
}

#[derive(Clone, Debug)]
pub struct Decoded {
    pub key: Key,
    pub uid: Name,
    pub resource_version: Name,
    pub generation: i64,
    pub event: Event,
}

/// The fields of one kind.
trait Lean: DeserializeOwned {
    fn metadata(&self) -> &Metadata;
    fn into_event(self, context: &Context) -> Event;
}

struct Context<'a> {
    scheduler_name: &'a str,
    damage: Damage,
}

impl Kind {
    /// The path of its API group, and its plural.
    pub fn api(self) -> (&'static str, &'static str) {
        const CORE: &str = "/api/v1";
        const FAIRQ: &str = "/apis/fairq.dev/v1alpha1";
        const STORAGE: &str = "/apis/storage.k8s.io/v1";
        match self {
            Self::Queue => (FAIRQ, "queues"),
            Self::Namespace => (CORE, "namespaces"),
            Self::Node => (CORE, "nodes"),
            Self::Pod => (CORE, "pods"),
            Self::Application => (FAIRQ, "applications"),
            Self::PodGroup => ("/apis/scheduling.x-k8s.io/v1alpha1", "podgroups"),
            Self::Budget => ("/apis/policy/v1", "poddisruptionbudgets"),
            Self::Claim => (CORE, "persistentvolumeclaims"),
            Self::Volume => (CORE, "persistentvolumes"),
            Self::StorageClass => (STORAGE, "storageclasses"),
            Self::CsiNode => (STORAGE, "csinodes"),
            Self::CsiDriver => (STORAGE, "csidrivers"),
            Self::StorageCapacity => (STORAGE, "csistoragecapacities"),
            Self::Attachment => (STORAGE, "volumeattachments"),
        }
    }

    pub fn namespaced(self) -> bool {
        use Kind::*;
        matches!(self, Pod | Application | PodGroup | Budget | Claim | StorageCapacity)
    }

    /// Fails only for text that is not a JSON object.
    pub fn decode(self, json: &str, scheduler_name: &str) -> Result<Decoded, serde_json::Error> {
        let decode = match self {
            Self::Queue => decode::<objects::Queue>,
            Self::Namespace => decode::<objects::Namespace>,
            Self::Node => decode::<objects::Node>,
            Self::Pod => decode::<pod::Pod>,
            Self::Application => decode::<objects::Application>,
            Self::PodGroup => decode::<objects::PodGroup>,
            Self::Budget => decode::<objects::Budget>,
            Self::Claim => decode::<storage::Claim>,
            Self::Volume => decode::<storage::Volume>,
            Self::StorageClass => decode::<storage::Class>,
            Self::CsiNode => decode::<storage::CsiNode>,
            Self::CsiDriver => decode::<storage::CsiDriver>,
            Self::StorageCapacity => decode::<storage::Capacity>,
            Self::Attachment => decode::<storage::Attachment>,
        };
        decode(json, scheduler_name)
    }

    /// The event for an object's deletion.
    pub fn gone(self, key: &Key, uid: &Name) -> Event {
        let (key, name) = (key.clone(), key.name.clone());
        match self {
            Self::Queue => Event::Queue(name, None),
            Self::Namespace => Event::Namespace(name, None),
            Self::Node => Event::Node(name, None),
            Self::Pod => Event::Pod(uid.clone(), None),
            Self::Application => Event::Application(key, None),
            Self::PodGroup => Event::PodGroup(key, None),
            Self::Budget => Event::Budget(key, None),
            Self::Claim => Event::Storage(StorageEvent::Claim(key, None)),
            Self::Volume => Event::Storage(StorageEvent::Volume(name, None)),
            Self::StorageClass => Event::Storage(StorageEvent::Class(name, None)),
            Self::CsiNode => Event::Storage(StorageEvent::AttachLimits(name, None)),
            Self::CsiDriver => Event::Storage(StorageEvent::Driver(name, None)),
            Self::StorageCapacity => Event::Storage(StorageEvent::Capacity(key, None)),
            Self::Attachment => Event::Storage(StorageEvent::Attachment(name, None)),
        }
    }
}

fn decode<T: Lean>(json: &str, scheduler_name: &str) -> Result<Decoded, serde_json::Error> {
    let (object, damage) = salvage::read::<T>(json)?;
    let metadata = object.metadata();
    if let Some(fault) = damage.first() {
        tracing::warn!(object = %metadata.key(), uid = %metadata.uid, %fault, "cannot read a field");
    }
    Ok(Decoded {
        key: metadata.key(),
        uid: metadata.uid.clone(),
        resource_version: metadata.resource_version.clone(),
        generation: metadata.generation,
        event: object.into_event(&Context { scheduler_name, damage }),
    })
}

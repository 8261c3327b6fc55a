//! Whose a pod is, for a caller who may not see all that decides it. It never guesses in silence.

use fairq_engine::{Key, Name, Pod, labels};
use serde::Serialize;

use super::snapshot::Snapshot;
use crate::cluster::decode::Kind;

/// `None` is unknown.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Identity {
    pub queue: Option<Name>,
    pub user: Option<Name>,
    /// An Application that the caller may not read could name another queue or user.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub presumed: bool,
}

impl Identity {
    /// Of the first of an application's pods, which the engine puts with this queue and user.
    pub fn of(snapshot: &Snapshot, key: &Key, pods: &[&Pod], queue: &Name, user: &Name) -> Self {
        let saw_labels = snapshot.saw(Kind::Namespace);
        let saw_object = snapshot.saw(Kind::Application);
        if saw_labels && saw_object {
            return Self { queue: Some(queue.clone()), user: Some(user.clone()), presumed: false };
        }
        // A bound pod that asks for the same has had the same answer.
        let asks = |pod: &Pod| {
            (pod.labels.get(labels::QUEUE).cloned(), pod.annotations.get(labels::USER).cloned())
        };
        let mut bound = pods.iter().filter(|pod| pod.node.is_some() && asks(pod) == asks(pods[0]));
        if let Some(stamped) = bound.find(|pod| pod.annotations.get(labels::BOUND_QUEUE).is_some())
        {
            let stamp = |name| stamped.annotations.get(name).cloned();
            let (queue, user) = (stamp(labels::BOUND_QUEUE), stamp(labels::BOUND_USER));
            return Self { queue, user, presumed: false };
        }
        let object = snapshot.applications.get(key);
        let names_queue = object.is_some_and(|object| object.queue.is_some())
            || pods.iter().any(|pod| pod.labels.get(labels::QUEUE).is_some());
        let names_user = object.is_some_and(|object| object.user.is_some())
            || pods.iter().any(|pod| pod.annotations.get(labels::USER).is_some());
        Self {
            queue: (saw_labels || names_queue).then(|| queue.clone()),
            user: (saw_labels || !names_user).then(|| user.clone()),
            presumed: !saw_object,
        }
    }

    /// With `?` for what is presumed or unknown.
    pub fn show(&self, part: &Option<Name>) -> String {
        let doubt = if self.presumed || part.is_none() { "?" } else { "" };
        format!("{}{doubt}", part.as_deref().unwrap_or_default())
    }

    pub fn is_in_doubt(&self) -> bool {
        self.presumed || self.queue.is_none() || self.user.is_none()
    }
}

pub const DOUBT: &str = "A ? marks what those could change. It is settled once a pod is bound.";

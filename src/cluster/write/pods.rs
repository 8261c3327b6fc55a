//! Waiting pods' conditions and nominations.

use std::collections::HashMap;
use std::sync::Arc;

use fairq_engine::{Key, Name, PodRef, Reason};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::Writer;
use super::events::Notice;
use super::line::{Line, Pace, Turn};
use super::view::WaitingPod;
use crate::cluster::decode::Kind;
use crate::cluster::driver::wall_time;
use crate::cluster::request::{ApiError, Call, Metadata, STRATEGIC_PATCH, object_path};

pub struct PodStatuses {
    unwritten: Mutex<HashMap<Name, Change>>,
    conditions: Line<Name>,
    /// Evictions wait for these, so they do not stand behind conditions.
    nominations: Line<Name>,
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Change {
    key: Key,
    condition: Option<(Reason, Arc<str>)>,
    /// `Some(None)` clears it.
    nomination: Option<Option<Name>>,
}

impl Change {
    /// The version makes the write fail if the pod has been bound since it was last seen.
    fn patch(&self, pod: WaitingPod) -> Value {
        let mut status = json!({});
        if let Some((reason, message)) = &self.condition {
            let mut condition = json!({
                "type": "PodScheduled",
                "status": "False",
                "reason": reason.to_string(),
                "message": message,
            });
            if !pod.told {
                condition["lastTransitionTime"] = json!(crate::api::time::format(wall_time()));
            }
            status["conditions"] = json!([condition]);
        }
        if let Some(node) = &self.nomination {
            status["nominatedNodeName"] = json!(node);
        }
        json!({"metadata": {"resourceVersion": pod.version.to_string()}, "status": status})
    }
}

impl PodStatuses {
    pub fn new() -> Self {
        Self {
            unwritten: Mutex::default(),
            conditions: Line::new(Pace::new(500, 25, 500)),
            nominations: Line::new(Pace::new(500, 200, 500)),
        }
    }

    pub fn explain(&self, pod: PodRef, reason: Reason, message: Arc<str>) {
        self.change(&pod, |change| change.condition = Some((reason, message)));
        self.conditions.join(pod.uid);
    }

    pub fn nominate(&self, pod: PodRef, node: Option<Name>) {
        self.change(&pod, |change| change.nomination = Some(node));
        self.nominations.join(pod.uid);
    }

    fn change(&self, pod: &PodRef, edit: impl FnOnce(&mut Change)) {
        let new = || Change { key: pod.key.clone(), ..Change::default() };
        edit(self.unwritten.lock().entry(pod.uid.clone()).or_insert_with(new));
    }

    pub fn forget(&self, uid: &Name) {
        self.unwritten.lock().remove(uid);
    }

    pub fn is_nominating(&self, uid: &Name) -> bool {
        self.unwritten.lock().get(uid).is_some_and(|change| change.nomination.is_some())
    }

    pub fn unwritten(&self) -> usize {
        self.unwritten.lock().len()
    }

    /// Keeps whatever has changed again since `written` was read.
    fn mark_written(&self, uid: &Name, written: &Change) {
        let mut unwritten = self.unwritten.lock();
        let Some(change) = unwritten.get_mut(uid) else { return };
        change.condition.take_if(|it| Some(&*it) == written.condition.as_ref());
        change.nomination.take_if(|it| Some(&*it) == written.nomination.as_ref());
        if change.condition.is_some() {
            self.conditions.join(uid.clone());
        } else if change.nomination.is_none() {
            unwritten.remove(uid);
        }
    }
}

impl Writer {
    pub(super) fn start_pod_statuses(&'static self) {
        self.pods.nominations.serve(self, 4, move |uid| self.write_pod_status(uid));
        self.pods.conditions.serve(self, 4, move |uid| async move {
            // The nomination's write will carry the condition.
            match self.pods.is_nominating(&uid) {
                true => Ok(Turn::NothingToWrite),
                false => self.write_pod_status(uid).await,
            }
        });
    }

    async fn write_pod_status(&self, uid: Name) -> Result<Turn, ApiError> {
        let change = self.pods.unwritten.lock().get(&uid).cloned();
        let pod = self.view.lock().waiting.get(&uid).copied();
        let (Some(change), Some(pod)) = (change, pod) else {
            self.pods.forget(&uid);
            return Ok(Turn::NothingToWrite);
        };
        let path = object_path(Kind::Pod, &change.key) + "/status";
        let answer = self.api.write(&Call::patch(path, STRATEGIC_PATCH, &change.patch(pod))).await;
        let answer = answer.inspect_err(|error| {
            // The watch is about to bring a newer version of the pod, or its end.
            if !error.is_conflict() && !error.is_not_found() {
                self.api.complain("pod_status", &change.key, error);
            }
        })?;
        let version = Metadata::of(&answer)?.version()?;
        if let Some(pod) = self.view.lock().waiting.get_mut(&uid) {
            pod.version = pod.version.max(version);
            pod.told |= change.condition.is_some();
        }
        self.pods.mark_written(&uid, &change);
        if let Some((_, message)) = change.condition {
            self.record(Notice::failed_scheduling(PodRef { key: change.key, uid }, message));
        }
        Ok(Turn::Wrote)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pod() -> PodRef {
        PodRef { key: Key::new("team", "a"), uid: "u".into() }
    }

    fn pending(statuses: &PodStatuses) -> Change {
        statuses.unwritten.lock()["u"].clone()
    }

    #[test]
    fn one_write_carries_the_latest_condition_and_nomination() {
        let statuses = PodStatuses::new();
        statuses.explain(pod(), Reason::QueueLimit, "old".into());
        statuses.nominate(pod(), Some("n".into()));
        statuses.explain(pod(), Reason::Unschedulable, "new".into());
        statuses.nominate(pod(), None);
        let patch = pending(&statuses).patch(WaitingPod { version: 7, told: true });
        let condition = json!({
            "type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "new"
        });
        let status = json!({"conditions": [condition], "nominatedNodeName": null});
        assert_eq!(patch, json!({"metadata": {"resourceVersion": "7"}, "status": status}));
    }

    #[test]
    fn a_change_made_during_a_write_is_not_lost() {
        let statuses = PodStatuses::new();
        statuses.nominate(pod(), Some("n".into()));
        statuses.explain(pod(), Reason::QueueLimit, "old".into());
        let written = pending(&statuses);
        statuses.explain(pod(), Reason::Unschedulable, "new".into());
        statuses.mark_written(&pod().uid, &written);
        assert!(!statuses.is_nominating(&pod().uid));
        let rest = pending(&statuses);
        assert_eq!(rest.condition, Some((Reason::Unschedulable, "new".into())));
        statuses.mark_written(&pod().uid, &rest);
        assert_eq!(statuses.unwritten(), 0);
    }
}

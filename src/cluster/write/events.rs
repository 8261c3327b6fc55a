//! Kubernetes events. They go last, and are the only writes that may be dropped.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use fairq_engine::{Binding, Eviction, Key, Name, PodRef, Stamp};
use jiff::Timestamp;
use parking_lot::Mutex;
use serde::Serialize;
use tokio::sync::Notify;
use tokio::time::sleep;

use super::Writer;
use super::line::Pace;
use crate::cluster::request::{Call, escaped};

/// Of each of the two ranks. Past it the oldest is dropped.
const KEPT: usize = 10_000;
const WORKERS: usize = 2;
const ATTEMPTS: u32 = 4;
const LONGEST_NOTE: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
enum Reason {
    Scheduled,
    FailedScheduling,
    Preempted,
    WouldPreempt,
    Starved,
    StarvationEnded,
}

pub struct Notice {
    reason: Reason,
    key: Key,
    uid: Name,
    note: Note,
    at: Timestamp,
}

enum Note {
    Text(Arc<str>),
    /// Thousands of these wait behind a backlog, so the text is made when it is sent.
    Assigned {
        node: Name,
        stamp: Arc<Stamp>,
    },
}

impl Notice {
    fn new(reason: Reason, PodRef { key, uid }: PodRef, note: Note) -> Self {
        Self { reason, key, uid, note, at: Timestamp::now() }
    }

    pub fn scheduled(Binding { pod, node, stamp, .. }: Binding) -> Self {
        Self::new(Reason::Scheduled, pod, Note::Assigned { node, stamp })
    }

    pub fn failed_scheduling(pod: PodRef, message: Arc<str>) -> Self {
        Self::new(Reason::FailedScheduling, pod, Note::Text(message))
    }

    pub fn preempted(eviction: &Eviction) -> Self {
        Self::new(Reason::Preempted, eviction.pod.clone(), Note::Text(eviction.message.clone()))
    }

    pub fn would_preempt(eviction: &Eviction) -> Self {
        let note = format!("Dry run, so not evicted: {}", eviction.message);
        Self::new(Reason::WouldPreempt, eviction.pod.clone(), Note::Text(note.into()))
    }

    /// With no message, the starvation has ended.
    pub fn starvation(key: Key, uid: Name, message: Option<Arc<str>>) -> Self {
        let reason = if message.is_some() { Reason::Starved } else { Reason::StarvationEnded };
        let note = message.unwrap_or_else(|| "The queue is no longer starved".into());
        Self { reason, key, uid, note: Note::Text(note), at: Timestamp::now() }
    }

    fn text(&self) -> String {
        let mut text = match &self.note {
            Note::Text(text) => text.to_string(),
            Note::Assigned { node, stamp } => {
                format!("Successfully assigned {} to {node} in queue {}", self.key, stamp.queue)
            }
        };
        text.truncate(text.floor_char_boundary(LONGEST_NOTE));
        text
    }

    /// Whether the pod's own status says as much.
    fn is_routine(&self) -> bool {
        matches!(self.reason, Reason::Scheduled | Reason::FailedScheduling)
    }

    /// Events about objects that have no namespace go in `default`, where kubectl finds them.
    fn namespace(&self) -> &str {
        if self.key.namespace.is_empty() { "default" } else { &self.key.namespace }
    }

    fn to_event<'a>(&'a self, controller: &'a str, instance: &'a str) -> EventBody<'a> {
        let (pod, queue) = (("v1", "Pod"), ("fairq.dev/v1alpha1", "Queue"));
        let ((api_version, kind), action, level) = match self.reason {
            Reason::Scheduled => (pod, "Binding", "Normal"),
            Reason::FailedScheduling => (pod, "Scheduling", "Warning"),
            Reason::Preempted | Reason::WouldPreempt => (pod, "Preempting", "Normal"),
            Reason::Starved => (queue, "Scheduling", "Warning"),
            Reason::StarvationEnded => (queue, "Scheduling", "Normal"),
        };
        let Key { namespace, name } = &self.key;
        let prefix = name[..name.floor_char_boundary(200)].trim_end_matches(['-', '.']);
        EventBody {
            api_version: "events.k8s.io/v1",
            kind: "Event",
            metadata: EventMetadata { name: format!("{prefix}.{:x}", self.at.as_nanosecond()) },
            event_time: format!("{:.6}", self.at),
            reporting_controller: controller,
            reporting_instance: instance,
            r#type: level,
            action,
            reason: self.reason,
            note: self.text(),
            regarding: Reference { api_version, kind, namespace, name, uid: &self.uid },
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct EventBody<'a> {
    api_version: &'a str,
    kind: &'a str,
    metadata: EventMetadata,
    event_time: String,
    reporting_controller: &'a str,
    reporting_instance: &'a str,
    r#type: &'a str,
    action: &'a str,
    reason: Reason,
    note: String,
    regarding: Reference<'a>,
}

/// The API server reads an empty field as absent.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Reference<'a> {
    api_version: &'a str,
    kind: &'a str,
    namespace: &'a str,
    name: &'a str,
    uid: &'a str,
}

#[derive(Serialize)]
struct EventMetadata {
    name: String,
}

pub struct Events {
    instance: String,
    /// The notable ones, then the routine ones.
    ranks: Mutex<[VecDeque<Notice>; 2]>,
    added: Notify,
    pace: Pace,
}

impl Events {
    pub fn new(instance: String) -> Self {
        Self {
            instance,
            ranks: Mutex::default(),
            added: Notify::new(),
            pace: Pace::new(1000, 2, 1000),
        }
    }

    pub fn unwritten(&self) -> usize {
        self.ranks.lock().iter().map(VecDeque::len).sum()
    }

    /// Returns the one dropped to make room.
    fn add(&self, notice: Notice) -> Option<Notice> {
        let rank = &mut self.ranks.lock()[usize::from(notice.is_routine())];
        let dropped = if rank.len() >= KEPT { rank.pop_front() } else { None };
        rank.push_back(notice);
        self.added.notify_one();
        dropped
    }

    fn take(&self) -> Option<Notice> {
        self.ranks.lock().iter_mut().find_map(VecDeque::pop_front)
    }
}

impl Writer {
    pub(super) fn record(&self, notice: Notice) {
        if self.events.add(notice).is_some() {
            self.api.metrics.events_dropped.inc();
        }
    }

    pub(super) fn start_events(&'static self) {
        for _ in 0..WORKERS {
            tokio::spawn(async move {
                loop {
                    self.events.pace.ready(self).await;
                    match self.events.take() {
                        Some(notice) => self.write_event(&notice).await,
                        None => self.events.added.notified().await,
                    }
                }
            });
        }
    }

    async fn write_event(&self, notice: &Notice) {
        // The field takes 63 characters, and a scheduler's name may have more.
        let controller = Some(self.settings.name.as_str()).filter(|name| name.len() <= 63);
        let event = notice.to_event(controller.unwrap_or("fairq"), &self.events.instance);
        let path =
            format!("/apis/events.k8s.io/v1/namespaces/{}/events", escaped(notice.namespace()));
        let call = Call::post(path, &event);
        for failures in 0..ATTEMPTS {
            self.events.pace.charge(self);
            let error = match self.api.write(&call).await {
                Ok(_) => return,
                // An earlier attempt was written after all.
                Err(error) if error.is_conflict() => return,
                Err(error) if error.is_not_found() || error.has_cause("NamespaceTerminating") => {
                    break;
                }
                Err(error) => error,
            };
            self.api.complain("event", &notice.key, &error);
            if !error.is_transient() {
                break;
            }
            sleep(error.pause(failures).max(Duration::from_millis(200))).await;
        }
        self.api.metrics.events_dropped.inc();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn notice(reason: Reason, name: &str, note: &str) -> Notice {
        Notice::new(
            reason,
            PodRef { key: Key::new("team", name), uid: "u".into() },
            Note::Text(note.into()),
        )
    }

    #[test]
    fn a_flood_of_routine_events_neither_drops_nor_delays_a_preemption() {
        let events = Events::new(String::new());
        let flood =
            || (0..KEPT).filter_map(|_| events.add(notice(Reason::Scheduled, "a", ""))).count();
        assert_eq!(flood(), 0);
        events.add(notice(Reason::Preempted, "b", ""));
        assert_eq!(flood(), KEPT);
        assert_eq!(events.take().unwrap().reason, Reason::Preempted);
    }

    #[test]
    fn the_longest_names_and_notes_still_make_a_valid_event() {
        let name = format!("{}.{}", "a".repeat(199), "b".repeat(53));
        let notice = notice(Reason::FailedScheduling, &name, &"€".repeat(999));
        let EventBody { metadata: EventMetadata { name }, note, .. } = notice.to_event("", "");
        assert!(name.len() <= 253 && !name.contains(".."), "{name}");
        assert_eq!(note.len(), 1023);
    }
}

//! Carries out the engine's decisions, and publishes its reports.
//!
//! Bindings and evictions are each followed until their outcome is `certain`. Everything else waits
//! in a `line` of its own, which slows down while bindings are queued but never stops.

mod bindings;
mod certain;
mod events;
mod evictions;
mod line;
mod pods;
mod statuses;
mod view;
mod volumes;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use fairq_engine::{Decision, Event, Key, Name};
use parking_lot::Mutex;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::sync::{Notify, Semaphore};
use tokio::time::{sleep, timeout};

use super::api::Api;
use super::decode::{Decoded, Kind};
use super::driver::{Inbox, Input, Output};
use super::request::Version;
use crate::api::{ApplicationStatus, QueueStatus, SchedulerStatus};
use events::Events;
use pods::PodStatuses;
use statuses::Statuses;
use view::View;

/// Each call in flight has a connection of its own. With fewer, etcd makes smaller batches.
const BINDINGS_AT_ONCE: usize = 64;
/// With this many bindings waiting or in flight, other writes are kept to their small share.
const BUSY_BACKLOG: usize = 16;
const EVICTIONS_AT_ONCE: usize = 8;
/// At a stop: how long to go on binding, and then how long to wait for the last answers.
const DRAIN_TIME: Duration = Duration::from_secs(5);
const SETTLE_TIME: Duration = Duration::from_secs(2);

pub struct Writer {
    pub api: Api,
    pub inbox: Inbox,
    /// Bindings that wait for nothing but the API server.
    pub backlog: Tally,
    evictions: Tally,
    /// Bindings and evictions that have been sent, and whose outcome is not known.
    doubts: Tally,
    binding_slots: Semaphore,
    eviction_slots: Semaphore,
    status_slot: Semaphore,
    stopping: AtomicBool,
    view: Mutex<View>,
    storage_changed: Notify,
    pods: PodStatuses,
    queues: Statuses<QueueStatus>,
    applications: Statuses<ApplicationStatus>,
    events: Events,
    settings: SchedulerStatus,
}

impl Writer {
    pub fn new(api: Api, inbox: Inbox, identity: String, settings: SchedulerStatus) -> Self {
        Self {
            api,
            inbox,
            backlog: Tally::default(),
            evictions: Tally::default(),
            doubts: Tally::default(),
            binding_slots: Semaphore::new(BINDINGS_AT_ONCE),
            eviction_slots: Semaphore::new(EVICTIONS_AT_ONCE),
            status_slot: Semaphore::new(1),
            stopping: AtomicBool::new(false),
            view: Mutex::default(),
            storage_changed: Notify::new(),
            pods: PodStatuses::new(),
            queues: Statuses::new(),
            applications: Statuses::new(),
            events: Events::new(identity),
            settings,
        }
    }

    pub fn start(&'static self, mut outputs: UnboundedReceiver<Output>) {
        self.start_pod_statuses();
        self.start_statuses();
        self.start_events();
        tokio::spawn(async move {
            while let Some(output) = outputs.recv().await {
                match output {
                    // A step is dropped whole or carried out whole, so that no gang is split.
                    Output::Decisions(..) if self.is_stopping() => {}
                    Output::Decisions(decisions, _counted) => self.carry_out(decisions),
                    Output::Reports(reports) => self.publish(reports),
                }
            }
        });
    }

    fn carry_out(&'static self, decisions: Vec<Decision>) {
        let mut gangs = BTreeMap::<_, Vec<_>>::new();
        for decision in decisions {
            tracing::debug!(?decision, "decided");
            match decision {
                Decision::Bind(binding) => {
                    self.pods.forget(&binding.pod.uid);
                    if binding.gang {
                        let application = binding.stamp.application.clone();
                        let gang = (binding.pod.key.namespace.clone(), application);
                        gangs.entry(gang).or_default().push(binding);
                    } else {
                        self.bind_together(vec![binding]);
                    }
                }
                Decision::Wait { pod, reason, message } => self.pods.explain(pod, reason, message),
                Decision::Nominate { pod, node } => self.pods.nominate(pod, node),
                Decision::Evict(eviction) => drop(tokio::spawn(self.evict(eviction))),
                Decision::WouldEvict(eviction) => self.report_dry_run(&eviction),
            }
        }
        gangs.into_values().for_each(|gang| self.bind_together(gang));
    }

    /// Takes what the writers need from a watched object, and passes it on to the engine.
    pub fn notice(&self, decoded: Decoded, version: Version, json: &str) {
        match decoded.event {
            Event::Queue(..) => self.queues.notice(self, decoded, version, json),
            Event::Application(..) => self.applications.notice(self, decoded, version, json),
            event => self.pass_on(event, version),
        }
    }

    pub fn notice_gone(&self, kind: Kind, key: &Key, uid: &Name) {
        match kind {
            Kind::Queue => self.queues.notice_gone(key),
            Kind::Application => self.applications.notice_gone(key),
            _ => {}
        }
        self.pass_on(kind.gone(key, uid), Version::MAX);
    }

    fn pass_on(&self, event: Event, version: Version) {
        self.view.lock().apply(&event, version);
        if matches!(event, Event::Storage(_)) {
            self.storage_changed.notify_waiters();
        }
        self.tell_engine(event);
    }

    fn tell_engine(&self, event: Event) -> u64 {
        self.inbox.send(Input::Event(event))
    }

    /// Makes the bindings already decided, and ends all writing. Returns whether it is certain that
    /// no binding or eviction can still take effect.
    pub async fn finish(&self) -> bool {
        self.stopping.store(true, SeqCst);
        let _ = timeout(DRAIN_TIME, self.backlog.emptied()).await;
        self.api.fence.shut_for_good();
        timeout(SETTLE_TIME, self.doubts.emptied()).await.is_ok()
    }

    fn is_stopping(&self) -> bool {
        self.stopping.load(SeqCst)
    }

    /// Whether other writes would slow bindings down.
    fn is_busy(&self) -> bool {
        self.backlog.get() >= BUSY_BACKLOG
    }

    pub fn backlogs(&self) -> [(&'static str, usize); 5] {
        [
            ("binding", self.backlog.get()),
            ("eviction", self.evictions.get()),
            ("pod_status", self.pods.unwritten()),
            ("object_status", self.queues.unwritten() + self.applications.unwritten()),
            ("event", self.events.unwritten()),
        ]
    }
}

/// A count of unfinished work.
#[derive(Default)]
pub struct Tally(AtomicUsize);

/// Work that counts until this is dropped.
pub struct Counted(&'static Tally, usize);

impl Tally {
    pub fn get(&self) -> usize {
        self.0.load(SeqCst)
    }

    pub fn count(&'static self, amount: usize) -> Counted {
        self.0.fetch_add(amount, SeqCst);
        Counted(self, amount)
    }

    async fn emptied(&self) {
        while self.get() > 0 {
            sleep(Duration::from_millis(10)).await;
        }
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.0.fetch_sub(self.1, SeqCst);
    }
}

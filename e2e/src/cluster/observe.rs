//! Reading what happened, and waiting for it.

use std::fmt::Debug;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::objects::*;
use crate::wait::POLL;
use crate::{Cluster, Counts, Fields, Must, PATIENCE, fail, text};

/// How long a state must last to count as settled: longer than the tests' preemption timeouts.
const HOLD: Duration = Duration::from_secs(2);

impl Cluster {
    /// Waits until `attempt` gives something.
    #[track_caller]
    pub fn until<T>(&self, what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
        self.poll(|| attempt().ok_or_else(|| format!("gave up waiting for {what}")))
    }

    /// Waits until `observe` gives `expected`.
    #[track_caller]
    pub fn eventually<T: PartialEq<E> + Debug, E: Debug>(
        &self,
        mut observe: impl FnMut() -> T,
        expected: E,
    ) {
        self.poll(|| compare(&observe(), &expected));
    }

    /// Waits until `observe` gives `expected`, and requires that it go on doing so for a while.
    #[track_caller]
    pub fn stays<T: PartialEq<E> + Debug, E: Debug>(
        &self,
        mut observe: impl FnMut() -> T,
        expected: E,
    ) {
        self.poll(|| compare(&observe(), &expected));
        let reached = Instant::now();
        while reached.elapsed() < HOLD {
            std::thread::sleep(POLL);
            self.check_kubelets();
            if let Err(difference) = compare(&observe(), &expected) {
                fail(format!("it did not last: {difference}"));
            }
        }
    }

    /// Waits until the groups have these numbers of running pods: `"web: 3, db: 0"`.
    #[track_caller]
    pub fn reaches(&self, running: impl Fields) {
        let running = counts(running);
        self.eventually(|| self.running_of(&running), running.clone());
    }

    /// The groups reach these numbers of running pods and stay there, and nothing has been evicted.
    #[track_caller]
    pub fn settles(&self, running: impl Fields) {
        self.settles_evicting(running, "");
    }

    /// The same, with these evictions since the test began and no others.
    #[track_caller]
    pub fn settles_evicting(&self, running: impl Fields, evicted: impl Fields) {
        let (running, evicted) = (counts(running), counts(evicted));
        let observe = || [("running", self.running_of(&running)), ("evicted", self.evicted())];
        self.stays(observe, [("running", running.clone()), ("evicted", evicted)]);
    }

    /// Waits until the group's waiting pods give exactly these reasons: `"QueueLimit: 3"`.
    #[track_caller]
    pub fn waits(&self, group: &str, reasons: impl Fields) {
        self.eventually(|| self.reasons(group), counts(reasons));
    }

    /// Waits until fairq has seen the present spec of a Queue or an Application. Watches keep no
    /// common order, so without this it may see a later pod first.
    #[track_caller]
    pub fn acknowledges(&self, path: &str) {
        let generation = self.get(path)["metadata"]["generation"].take();
        self.eventually(|| self.get(path)["status"]["observedGeneration"].take(), generation);
    }

    /// Waits until fairq has published its flags, which the commands read.
    #[track_caller]
    pub fn publishes_flags(&self) {
        self.until("the flags", || self.status("root")["scheduler"].as_object().map(drop));
    }

    /// The running pods of each group, as the kubelets last saw them.
    pub fn running(&self) -> Counts {
        tally(self.kubelets.view().pods.values().filter(|pod| is_running(pod)).map(group_of))
    }

    /// The evictions from each group since the test began.
    pub fn evicted(&self) -> Counts {
        self.kubelets.view().evicted.clone()
    }

    /// The group's pods that have neither finished nor been deleted, in the order of their numbers.
    #[track_caller]
    pub fn group(&self, group: &str) -> Vec<Value> {
        let mut pods = self.list(&format!("{PODS}?labelSelector=group%3D{group}"));
        pods.retain(|pod| !is_finished(pod) && !is_deleting(pod));
        pods.sort_by_key(|pod| (name_of(pod).len(), name_of(pod).to_owned()));
        pods
    }

    /// The nodes of the group's bound pods, sorted.
    #[track_caller]
    pub fn placed(&self, group: &str) -> Vec<String> {
        let mut nodes: Vec<_> =
            self.group(group).iter().filter_map(node_of).map(str::to_owned).collect();
        nodes.sort();
        nodes
    }

    /// The reasons that the group's waiting pods give.
    #[track_caller]
    pub fn reasons(&self, group: &str) -> Counts {
        tally(
            self.group(group)
                .iter()
                .filter_map(refusal)
                .map(|condition| text(&condition["reason"])),
        )
    }

    /// The messages that the group's waiting pods give.
    #[track_caller]
    pub fn messages(&self, group: &str) -> Vec<String> {
        self.group(group)
            .iter()
            .filter_map(refusal)
            .map(|condition| text(&condition["message"]).to_owned())
            .collect()
    }

    /// A queue's status, or null while the queue or its status is missing.
    pub fn status(&self, queue: &str) -> Value {
        self.queue_object(queue)["status"].take()
    }

    /// An amount in a queue's status, in base units: `amount("a", "allocated", "cpu")`.
    pub fn amount(&self, queue: &str, field: &str, resource: &str) -> f64 {
        quantity(&self.status(queue)[field][resource])
    }

    /// The queues' fair shares of CPU, to a tenth.
    pub fn shares(&self, queues: &[&str]) -> Vec<f64> {
        queues
            .iter()
            .map(|queue| (self.amount(queue, "fairShare", "cpu") * 10.0).round() / 10.0)
            .collect()
    }

    /// A queue's condition of that type, or null.
    pub fn condition(&self, queue: &str, kind: &str) -> Value {
        condition_of(&self.queue_object(queue), kind).clone()
    }

    /// The events with this reason, in the core API's form (`involvedObject`, `message`).
    #[track_caller]
    pub fn events(&self, reason: &str) -> Vec<Value> {
        self.list(&format!("/api/v1/events?fieldSelector=reason%3D{reason}"))
    }

    /// The pods of each group by state, for the report of a failed test.
    pub(super) fn describe_pods(&self) -> String {
        let describe = |pod: &Value| {
            let state = match refusal(pod) {
                Some(condition) => {
                    format!("{} ({})", text(&condition["reason"]), text(&condition["message"]))
                }
                None if is_deleting(pod) => "Terminating".to_owned(),
                None => text(&pod["status"]["phase"]).to_owned(),
            };
            format!("{}: {state}", group_of(pod))
        };
        let states: Vec<_> = self.kubelets.view().pods.values().map(describe).collect();
        let lines = tally(states.iter().map(String::as_str)).into_iter().take(40);
        lines.fold("---- pods".to_owned(), |all, (state, count)| {
            format!("{all}\n{count:>5} of {state}")
        })
    }

    fn queue_object(&self, name: &str) -> Value {
        self.api().get(&format!("{QUEUES}/{name}")).unwrap_or_default()
    }

    fn running_of(&self, groups: &Counts) -> Counts {
        let running = self.running();
        groups
            .keys()
            .map(|group| (group.clone(), running.get(group).copied().unwrap_or_default()))
            .collect()
    }

    #[track_caller]
    fn poll<T>(&self, mut attempt: impl FnMut() -> Result<T, String>) -> T {
        let start = Instant::now();
        loop {
            self.check_kubelets();
            match attempt() {
                Ok(value) => return value,
                Err(message) if start.elapsed() > PATIENCE => fail(message),
                Err(_) => std::thread::sleep(POLL + start.elapsed() / 50),
            }
        }
    }

    #[track_caller]
    fn check_kubelets(&self) {
        let fault = self.kubelets.view().fault.clone();
        if let Some(fault) = fault {
            fail(fault);
        }
    }
}

fn compare<T: PartialEq<E> + Debug, E: Debug>(seen: &T, expected: &E) -> Result<(), String> {
    if seen == expected { Ok(()) } else { Err(format!("expected {expected:?}, saw {seen:?}")) }
}

fn refusal(pod: &Value) -> Option<&Value> {
    Some(condition_of(pod, "PodScheduled")).filter(|condition| condition["status"] == "False")
}

#[track_caller]
fn counts(fields: impl Fields) -> Counts {
    serde_json::from_value(fields.into_json()).must()
}

fn tally<'a>(names: impl Iterator<Item = &'a str>) -> Counts {
    let mut counts = Counts::new();
    names.for_each(|name| *counts.entry(name.to_owned()).or_default() += 1);
    counts
}

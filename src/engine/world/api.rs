//! The API server's part: keeping objects, and the writes that decisions ask for.

use std::collections::BTreeMap;

use smol_str::ToSmolStr;

use super::World;
use super::pods::has_finished;
use crate::*;

/// Everything but the pods.
#[derive(Clone, Debug, Default)]
pub(super) struct Objects {
    queues: BTreeMap<Name, Box<Queue>>,
    namespaces: BTreeMap<Name, Labels>,
    nodes: BTreeMap<Name, Box<Node>>,
    applications: BTreeMap<Key, Result<Box<Application>, String>>,
    pod_groups: BTreeMap<Key, u32>,
    budgets: BTreeMap<Key, Budget>,
    storage: Vec<StorageEvent>,
}

impl Objects {
    pub fn events(&self) -> impl Iterator<Item = Event> {
        fn each<K: Clone, V: Clone>(
            objects: &BTreeMap<K, V>,
            event: fn(K, Option<V>) -> Event,
        ) -> impl Iterator<Item = Event> {
            objects.iter().map(move |(key, object)| event(key.clone(), Some(object.clone())))
        }
        each(&self.queues, Event::Queue)
            .chain(each(&self.namespaces, Event::Namespace))
            .chain(each(&self.nodes, Event::Node))
            .chain(each(&self.applications, Event::Application))
            .chain(each(&self.pod_groups, Event::PodGroup))
            .chain(each(&self.budgets, Event::Budget))
            .chain(self.storage.iter().cloned().map(Event::Storage))
    }

    fn budgets_over<'a>(&'a self, pod: &'a Pod) -> impl Iterator<Item = (&'a Key, &'a Budget)> {
        self.budgets
            .range(Key::new(pod.key.namespace.clone(), "")..)
            .take_while(|(key, _)| key.namespace == pod.key.namespace)
            .filter(|(_, budget)| budget.selector.as_ref().is_some_and(|s| s.matches(&pod.labels)))
    }
}

fn keep<K: Ord + Clone, V: Clone>(objects: &mut BTreeMap<K, V>, key: &K, object: &Option<V>) {
    match object {
        Some(object) => objects.insert(key.clone(), object.clone()),
        None => objects.remove(key),
    };
}

impl World {
    /// Stores the change and tells the engine. A new pod gets the default `Life`, and one that is
    /// removed this way is not replaced.
    pub fn apply(&mut self, event: Event) {
        let objects = &mut self.objects;
        match &event {
            Event::Queue(name, queue) => keep(&mut objects.queues, name, queue),
            Event::Namespace(name, labels) => keep(&mut objects.namespaces, name, labels),
            Event::Node(name, node) => keep(&mut objects.nodes, name, node),
            Event::Application(key, object) => keep(&mut objects.applications, key, object),
            Event::PodGroup(key, members) => keep(&mut objects.pod_groups, key, members),
            Event::Budget(key, budget) => keep(&mut objects.budgets, key, budget),
            Event::Storage(change) => objects.storage.push(change.clone()),
            Event::Pod(uid, Some(pod)) => return self.put(uid, Pod::clone(pod)),
            Event::Pod(uid, None) => return self.remove(uid),
            Event::BindFailed(_) | Event::EvictionRefused { .. } => {}
        }
        self.tell(event);
    }

    pub fn nodes(&self) -> impl Iterator<Item = (&Name, &Node)> {
        self.objects.nodes.iter().map(|(name, node)| (name, &**node))
    }

    /// Checks that no node holds more than it has, and the engine's accounts. Slow; for tests.
    pub fn audit(&self) -> Result<(), String> {
        let slot = (Name::new_static("pods"), 1);
        let mut used = BTreeMap::<(&Name, &Name), Amount>::new();
        for (_, pod) in self.pods().filter(|(_, pod)| !has_finished(pod)) {
            let Some(node) = &pod.node else { continue };
            for (resource, amount) in pod.requests.iter().chain([&slot]) {
                *used.entry((node, resource)).or_default() += amount;
            }
        }
        for ((name, resource), used) in used {
            let Some(node) = self.objects.nodes.get(name) else { continue };
            let size = node.allocatable.iter().find(|(held, _)| held == resource);
            let size = size.map_or(0, |&(_, amount)| amount);
            if used > size {
                return Err(format!("node {name} holds {used} of {resource}, and has {size}"));
            }
        }
        self.engine.audit()
    }

    pub(super) fn carry_out(&mut self, decision: Decision) {
        match decision {
            Decision::Bind(binding) => self.bind(binding),
            Decision::Wait { pod, reason, message } => self.patch_waiting(&pod.uid, |pod| {
                pod.told = Some((reason.to_smolstr(), message.to_string()));
            }),
            Decision::Nominate { pod, node } => {
                self.patch_waiting(&pod.uid, |pod| pod.nominated_node = node);
            }
            Decision::Evict(eviction) => self.evict(eviction),
            Decision::WouldEvict(_) => {}
        }
    }

    fn patch_waiting(&mut self, uid: &Name, patch: impl FnOnce(&mut Pod)) {
        if let Some(resident) = self.pods.get_mut(uid).filter(|r| r.pod.node.is_none()) {
            patch(&mut resident.pod);
            self.echo(uid);
        }
    }

    fn bind(&mut self, Binding { pod: PodRef { uid, .. }, node, stamp, .. }: Binding) {
        let fails = spend(&mut self.knobs.failing_bindings);
        let resident = self.pods.get_mut(&uid).filter(|resident| {
            let pod = &resident.pod;
            !fails && pod.node.is_none() && pod.deleted.is_none() && !pod.gated
        });
        let Some(resident) = resident else { return self.tell(Event::BindFailed(uid)) };
        let pod = &mut resident.pod;
        let stamp = stamp.annotations().map(|(key, value)| (Name::new_static(key), value.into()));
        pod.annotations = pod.annotations.iter().cloned().chain(stamp).collect();
        pod.node = Some(node);
        pod.phase = Phase::Running;
        pod.started = Some(self.now);
        pod.nominated_node = None;
        pod.told = None;
        let restored = std::mem::take(&mut resident.spent_budgets);
        self.echo(&uid);
        self.begin_life(&uid);
        self.adjust_budgets(&restored, 1);
    }

    fn evict(&mut self, Eviction { pod: PodRef { uid, .. }, grace_period, .. }: Eviction) {
        let Some(pod) = self.pods.get(&uid).map(|resident| &resident.pod) else { return };
        if spend(&mut self.knobs.failing_evictions) {
            return self.tell(Event::EvictionRefused { uid, by_budget: false });
        }
        if pod.deleted.is_some() {
            return;
        }
        let disrupts = pod.phase == Phase::Running;
        let budgets: Vec<_> = self.objects.budgets_over(pod).filter(|_| disrupts).collect();
        let is_spent = budgets.iter().any(|(_, budget)| budget.disruptions_allowed == 0);
        // The Eviction API gives up on a pod that is under several budgets.
        if is_spent || budgets.len() > 1 || self.knobs.protected.contains(&uid) {
            return self.tell(Event::EvictionRefused { uid, by_budget: true });
        }
        let budgets: Vec<Key> = budgets.into_iter().map(|(key, _)| key.clone()).collect();
        self.adjust_budgets(&budgets, -1);
        if let Some(resident) = self.pods.get_mut(&uid) {
            resident.spent_budgets = budgets;
        }
        self.terminate(&uid, grace_period);
    }

    fn adjust_budgets(&mut self, keys: &[Key], change: i32) {
        for key in keys {
            let Some(mut budget) = self.objects.budgets.get(key).cloned() else { continue };
            budget.disruptions_allowed = budget.disruptions_allowed.saturating_add_signed(change);
            self.apply(Event::Budget(key.clone(), Some(budget)));
        }
    }

    /// Keeps what a queue's status would: since when it has been starved.
    pub(super) fn store_starvation(&mut self) {
        for report in self.engine.queue_reports() {
            let queue = self.objects.queues.entry(report.name);
            queue.or_insert_with(|| Box::new(QueueSpec::default().into())).starved = report.starved;
        }
    }
}

/// Takes one, if there is one.
fn spend(count: &mut u32) -> bool {
    std::mem::replace(count, count.saturating_sub(1)) > 0
}

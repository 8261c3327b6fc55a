//! Terse ways to describe a cluster and to ask what became of it. Sizes are in whole CPUs.

use std::collections::BTreeMap;
use std::time::Duration;

use fairq_engine::world::{Exit, Life, Replacement, Work, World};
pub use fairq_engine::*;

pub const GPU: &str = "nvidia.com/gpu";

pub fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

pub fn cpus(count: Amount) -> Portions {
    vec![("cpu".into(), Portion::Absolute(count * 1000))]
}

pub fn request(name: &str, role: Role, min_count: u32, cpus: Amount) -> Request {
    let resources = vec![("cpu".into(), cpus * 1000)];
    Request { name: name.into(), role, min_count, resources, ..Request::default() }
}

pub struct Cluster {
    pub world: World,
    pub decisions: Vec<Decision>,
    queues: BTreeMap<Name, QueueSpec>,
    succeeded: Vec<Event>,
}

/// Pods named `GROUP-N`, of the application `GROUP`. They run for ever, and come back when evicted.
pub struct Pods {
    pub pod: Pod,
    pub life: Life,
    count: usize,
}

pub fn pods(group: &str, count: usize) -> Pods {
    let pod = Pod {
        key: Key::new("team", group),
        ours: true,
        grace_period: seconds(30),
        ..Pod::default()
    };
    let life = Life::default().replaced(Replacement::AtOnce).exiting(Exit::Within(seconds(1)));
    Pods { pod, life, count }.cpu(1).app(group)
}

impl Pods {
    pub fn asks(mut self, resource: &str, amount: Amount) -> Self {
        self.pod.requests.retain(|(name, _)| name != resource);
        self.pod.requests.push((resource.into(), amount));
        self
    }

    pub fn cpu(self, count: Amount) -> Self {
        self.asks("cpu", count * 1000)
    }

    pub fn label(mut self, key: &str, value: &str) -> Self {
        self.pod.labels =
            self.pod.labels.iter().cloned().chain([(key.into(), value.into())]).collect();
        self
    }

    pub fn annotation(mut self, key: &str, value: &str) -> Self {
        let annotations = self.pod.annotations.iter().cloned();
        self.pod.annotations = annotations.chain([(key.into(), value.into())]).collect();
        self
    }

    pub fn queue(self, name: &str) -> Self {
        self.label(labels::QUEUE, name)
    }

    pub fn app(self, name: &str) -> Self {
        self.label(labels::APPLICATION, name)
    }

    pub fn request(self, app: &str, name: &str) -> Self {
        self.app(app).label(labels::REQUEST, name)
    }

    pub fn driver(self) -> Self {
        self.label(labels::ROLE, "driver")
    }

    pub fn gang(self, min: usize) -> Self {
        self.annotation(labels::MIN_MEMBERS, &min.to_string())
    }

    pub fn namespace(self, name: &str) -> Self {
        self.with(|pod| pod.key.namespace = name.into())
    }

    pub fn owner(self, kind: &str, name: &str, uid: &str) -> Self {
        self.with(|pod| {
            pod.owner = Some(Owner { kind: kind.into(), name: name.into(), uid: uid.into() })
        })
    }

    pub fn priority(self, priority: i32) -> Self {
        self.with(|pod| pod.priority = priority)
    }

    pub fn exits(mut self, exit: Exit) -> Self {
        self.life = self.life.exiting(exit);
        self
    }

    pub fn with(mut self, change: impl FnOnce(&mut Pod)) -> Self {
        change(&mut self.pod);
        self
    }
}

fn group_of(key: &Key) -> &str {
    key.name.rsplit_once('-').map_or(&key.name, |(group, _)| group)
}

impl Cluster {
    /// Nodes n0, n1, ... with these CPUs.
    pub fn of(nodes: &[Amount]) -> Self {
        Self::with(Config::default(), nodes)
    }

    pub fn with(config: Config, nodes: &[Amount]) -> Self {
        let world = World::new(config, Time(0));
        let mut cluster =
            Self { world, decisions: Vec::new(), queues: BTreeMap::new(), succeeded: Vec::new() };
        ["team", "red", "blue"].into_iter().for_each(|name| cluster.namespace(name, &[]));
        nodes
            .iter()
            .enumerate()
            .for_each(|(at, &cpus)| cluster.node(&format!("n{at}"), cpus, |_| {}));
        cluster
    }

    pub fn node(&mut self, name: &str, cpus: Amount, change: impl FnOnce(&mut Node)) {
        let allocatable =
            vec![("cpu".into(), cpus * 1000), ("memory".into(), 1 << 40), ("pods".into(), 250)];
        let mut node = Node { allocatable, ready: true, ..Node::default() };
        change(&mut node);
        self.world.apply(Event::Node(name.into(), Some(Box::new(node))));
    }

    pub fn namespace(&mut self, name: &str, labels: &[(&str, &str)]) {
        self.world.apply(Event::Namespace(name.into(), Some(labels.iter().copied().collect())));
    }

    /// Makes or changes a queue.
    pub fn queue(&mut self, name: &str, change: impl FnOnce(&mut QueueSpec)) {
        let spec = self.queues.entry(name.into()).or_default();
        change(spec);
        self.world.apply(Event::Queue(name.into(), Some(Box::new(spec.clone().into()))));
    }

    pub fn queues(&mut self, names: &[&str]) {
        names.iter().for_each(|name| self.queue(name, |_| {}));
    }

    pub fn child(&mut self, name: &str, parent: &str) {
        self.queue(name, |spec| spec.parent = Some(parent.into()));
    }

    pub fn application(&mut self, name: &str, spec: Application) {
        self.world.apply(Event::Application(Key::new("team", name), Some(Ok(Box::new(spec)))));
    }

    /// Adds the pods at the same moment, and lets two seconds pass.
    pub fn add<const N: usize>(&mut self, all: [Pods; N]) {
        for Pods { pod, life, count } in all {
            self.world.submit([Work::new(pod, count, life)]);
        }
        self.wait(2);
    }

    pub fn wait(&mut self, time: u64) {
        self.decisions.extend(self.world.run_for(seconds(time)));
        assert_eq!(self.world.audit(), Ok(()));
    }

    fn live(&self, group: &str) -> Vec<(&Name, &Pod)> {
        let lives = |pod: &Pod| {
            pod.deleted.is_none() && matches!(pod.phase, Phase::Pending | Phase::Running)
        };
        let mut pods: Vec<_> = self
            .world
            .pods()
            .filter(|(_, pod)| group_of(&pod.key) == group && lives(pod))
            .collect();
        pods.sort_by_key(|&(uid, _)| uid);
        pods
    }

    /// Lets running pods succeed, a second apart.
    pub fn finish(&mut self, group: &str, count: usize) {
        let running =
            self.live(group).into_iter().filter(|(_, pod)| pod.node.is_some()).take(count);
        for (uid, pod) in running.map(|(uid, pod)| (uid.clone(), pod.clone())).collect::<Vec<_>>() {
            let success = Event::Pod(uid, Some(Box::new(Pod { phase: Phase::Succeeded, ..pod })));
            self.succeeded.push(success.clone());
            self.world.apply(success);
            self.wait(1);
        }
        // The world clears a submission away when all of it has ended, where a cluster would keep it.
        self.succeeded.iter().for_each(|success| self.world.apply(success.clone()));
    }

    pub fn nodes_of(&self, group: &str) -> Vec<&str> {
        self.live(group).into_iter().filter_map(|(_, pod)| pod.node.as_deref()).collect()
    }

    pub fn running<const N: usize>(&self, groups: [&str; N]) -> [usize; N] {
        groups.map(|group| self.nodes_of(group).len())
    }

    pub fn evictions(&self) -> impl Iterator<Item = &Eviction> {
        self.decisions.iter().filter_map(|decision| match decision {
            Decision::Evict(eviction) => Some(eviction),
            _ => None,
        })
    }

    pub fn evicted<const N: usize>(&self, groups: [&str; N]) -> [usize; N] {
        groups.map(|group| {
            self.evictions().filter(|eviction| group_of(&eviction.pod.key) == group).count()
        })
    }

    /// How many waiting pods have each reason, as in `QueueLimit: 3, Unschedulable: 1`.
    pub fn reasons(&self, group: &str) -> String {
        let mut counts = BTreeMap::<&str, usize>::new();
        for (_, pod) in self.live(group).into_iter().filter(|(_, pod)| pod.node.is_none()) {
            *counts.entry(pod.told.as_ref().map_or("none", |(reason, _)| reason)).or_default() += 1;
        }
        counts
            .iter()
            .map(|(reason, count)| format!("{reason}: {count}"))
            .collect::<Vec<_>>()
            .join(", ")
    }

    pub fn message(&self, group: &str) -> &str {
        let waiting = self.live(group).into_iter().filter(|(_, pod)| pod.node.is_none());
        waiting
            .filter_map(|(_, pod)| pod.told.as_ref())
            .map(|(_, message)| message.as_str())
            .next()
            .unwrap_or_default()
    }

    /// The queue, user, application and role that the group's first bound pod is stamped with.
    pub fn stamp(&self, group: &str) -> [&str; 4] {
        let bound = self.live(group).into_iter().map(|(_, pod)| pod).find(|pod| pod.node.is_some());
        [labels::BOUND_QUEUE, labels::BOUND_USER, labels::BOUND_APPLICATION, labels::BOUND_ROLE]
            .map(|key| {
                bound.and_then(|pod| pod.annotations.get(key)).map_or("", |value| value.as_str())
            })
    }

    pub fn report(&self, queue: &str) -> QueueReport {
        self.world
            .engine()
            .queue_reports()
            .into_iter()
            .find(|report| report.name == queue)
            .unwrap_or_default()
    }

    pub fn allocated(&self, queue: &str) -> Amount {
        whole_cpus(&self.report(queue).total.allocated)
    }

    pub fn shares<const N: usize>(&self, queues: [&str; N]) -> [Amount; N] {
        queues.map(|queue| whole_cpus(&self.report(queue).total.fair_share))
    }
}

fn whole_cpus(list: &ResourceList) -> Amount {
    list.iter().find(|(name, _)| name == "cpu").map_or(0, |(_, amount)| amount / 1000)
}

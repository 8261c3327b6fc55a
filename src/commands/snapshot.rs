//! As much of the cluster as the caller may list, in a virtual cluster with the production engine.

use std::collections::BTreeMap;

use anyhow::Context;
use fairq_engine::world::{Life, Replacement, World};
use fairq_engine::{self as engine, Application, Config, Event, Key, Labels, Name, Pod};
use futures::future::try_join_all;
use strum::IntoEnumIterator;

use super::queues::Queues;
use super::scheduler::{self, Overrides};
use crate::cluster::decode::Kind;
use crate::cluster::{self, EngineOptions};

pub struct Snapshot {
    pub world: World,
    pub config: Config,
    pub scheduler_name: Name,
    pub queues: Queues,
    /// Why it seems that no scheduler runs.
    pub absence: Option<String>,
    /// The kinds that the caller may not list in the whole cluster.
    pub partial: Vec<Kind>,
    /// Those of them that it may not read in the namespace either.
    pub unseen: Vec<Kind>,
    pub engine_queues: BTreeMap<Name, Box<engine::Queue>>,
    pub namespaces: BTreeMap<Name, Labels>,
    pub applications: BTreeMap<Key, Box<Application>>,
}

impl Snapshot {
    /// Where the whole cluster may not be read, it reads `namespace`.
    pub async fn take(
        client: &kube::Client,
        overrides: &Overrides,
        namespace: Option<&str>,
    ) -> anyhow::Result<Self> {
        let queues = Queues::list(client).await?;
        let options = overrides.resolve(&queues)?;
        let reader = Reader { client, scheduler_name: &options.scheduler_name };
        let absence = scheduler::absence(client, &queues).await;
        let kinds: Vec<Kind> = Kind::iter().filter(|&kind| kind != Kind::Pod).collect();
        let lists = try_join_all(kinds.iter().map(|&kind| reader.list(kind, None))).await?;
        let mut lists: Vec<_> = kinds.into_iter().zip(lists).collect();
        // Other namespaces' pods are many, and tell nothing unless all else is known.
        let wants_all = namespace.is_none() || lists.iter().all(|(_, list)| list.is_some());
        let pods = if wants_all { reader.list(Kind::Pod, None).await? } else { None };
        lists.push((Kind::Pod, pods));

        let mut snapshot = Self::new(&options, queues, absence);
        for (kind, mut list) in lists {
            if list.is_none() {
                snapshot.partial.push(kind);
            }
            if let (None, Some(namespace)) = (&list, namespace) {
                list = match kind {
                    Kind::Namespace => reader.namespace(namespace).await?,
                    Kind::Pod | Kind::Application | Kind::PodGroup => {
                        reader.list(kind, Some(namespace)).await?
                    }
                    _ => None,
                };
            }
            match list {
                Some(events) => events.into_iter().for_each(|event| snapshot.add(event)),
                None => snapshot.unseen.push(kind),
            }
        }
        Ok(snapshot)
    }

    pub fn new(options: &EngineOptions, queues: Queues, absence: Option<String>) -> Self {
        Self {
            world: World::new(options.config(), crate::cluster::wall_time()),
            config: options.config(),
            scheduler_name: options.scheduler_name.clone(),
            queues,
            absence,
            partial: Vec::new(),
            unseen: Vec::new(),
            engine_queues: BTreeMap::new(),
            namespaces: BTreeMap::new(),
            applications: BTreeMap::new(),
        }
    }

    pub fn add(&mut self, event: Event) {
        match &event {
            Event::Queue(name, Some(queue)) => {
                self.engine_queues.insert(name.clone(), queue.clone());
            }
            Event::Namespace(name, Some(labels)) => {
                self.namespaces.insert(name.clone(), labels.clone());
            }
            Event::Application(key, Some(Ok(application))) => {
                self.applications.insert(key.clone(), application.clone());
            }
            _ => {}
        }
        match event {
            Event::Pod(uid, Some(pod)) => {
                let life = Life::default().replaced(replacement(&pod));
                self.world.adopt(uid, *pod, life);
            }
            event => self.world.apply(event),
        }
    }

    /// Whether the engine knows all that the scheduler knows. If not, its verdicts must not be shown.
    pub fn is_whole(&self) -> bool {
        self.partial.is_empty()
    }

    pub fn saw(&self, kind: Kind) -> bool {
        !self.unseen.contains(&kind)
    }

    /// For the reader: `pods, nodes`.
    pub fn names(kinds: &[Kind]) -> String {
        kinds.iter().map(|kind| kind.api().1).collect::<Vec<_>>().join(", ")
    }

    /// Tells a caller with a partial view what it lacks, and what stands in for it.
    pub fn blind_spots(&self) -> Option<String> {
        let others = !self.saw(Kind::Pod) || self.partial.contains(&Kind::Pod);
        let named = [
            (!self.saw(Kind::Node), "nodes"),
            (!self.saw(Kind::Namespace), "the namespace's labels"),
            (!self.saw(Kind::Application), "Application objects"),
            (others && !self.saw(Kind::Node), "other pods on the nodes"),
        ];
        let named: Vec<_> =
            named.iter().filter(|(blind, _)| *blind).map(|(_, what)| *what).collect();
        let lacking = match (named.is_empty(), self.unseen.is_empty()) {
            _ if self.is_whole() => return None,
            (false, _) => named.join(", "),
            (true, false) => Self::names(&self.unseen),
            (true, true) => "other namespaces".into(),
        };
        Some(format!(
            "Not seen with your rights: {lacking}. This rests on what fairq last wrote on the pods \
             and the queues."
        ))
    }
}

/// When its controller would make the pod anew. One that is leaving has been replaced already.
fn replacement(pod: &Pod) -> Replacement {
    match pod.owner.as_ref().filter(|_| pod.deleted.is_none()).map(|owner| owner.kind.as_str()) {
        None | Some("Node") => Replacement::Never,
        Some("ReplicaSet" | "ReplicationController" | "Job") => Replacement::AtOnce,
        Some(_) => Replacement::WhenGone,
    }
}

/// Its methods give `None` for what the caller may not read.
struct Reader<'a> {
    client: &'a kube::Client,
    scheduler_name: &'a str,
}

impl Reader<'_> {
    async fn list(
        &self,
        kind: Kind,
        namespace: Option<&str>,
    ) -> anyhow::Result<Option<Vec<Event>>> {
        let mut events = Vec::new();
        let keep = |decoded: cluster::decode::Decoded| events.push(decoded.event);
        match cluster::list(self.client, kind, namespace, self.scheduler_name, keep).await {
            Ok(_) => Ok(Some(events)),
            Err(error) if error.is_not_found() => Ok(Some(Vec::new())),
            Err(error) if error.is_forbidden() => {
                // The API server forbids even what it does not serve.
                let is_served =
                    kind != Kind::PodGroup || !is_status(&self.get(kind.api().0).await, 404);
                Ok((!is_served).then(Vec::new))
            }
            Err(error) => Err(error).with_context(|| format!("cannot list {}", kind.api().1)),
        }
    }

    async fn namespace(&self, name: &str) -> anyhow::Result<Option<Vec<Event>>> {
        let answer = self.get(&format!("/api/v1/namespaces/{name}")).await;
        if is_status(&answer, 403) || is_status(&answer, 404) {
            return Ok(None);
        }
        let json = answer.with_context(|| format!("cannot read namespace {name}"))?;
        Ok(Some(vec![Kind::Namespace.decode(&json, self.scheduler_name)?.event]))
    }

    async fn get(&self, path: &str) -> kube::Result<String> {
        get(self.client, path).await
    }
}

pub async fn get(client: &kube::Client, path: &str) -> kube::Result<String> {
    let request = http::Request::get(path).body(Vec::new()).map_err(kube::Error::HttpError)?;
    client.request_text(request).await
}

pub fn is_status<T>(answer: &kube::Result<T>, code: u16) -> bool {
    matches!(answer, Err(kube::Error::Api(status)) if status.code == code)
}

#[cfg(test)]
impl Snapshot {
    /// One node with `cores`, and the queues of a YAML map of names to objects.
    pub fn of(cores: i128, queues: &str) -> Self {
        let queues = Queues::of(queues);
        let options = Overrides::default().resolve(&queues).unwrap();
        let mut snapshot = Self::new(&options, queues.clone(), None);
        for (name, queue) in &queues.0 {
            snapshot.add(Event::Queue(name.into(), Some(Box::new(queue.settings().into()))));
        }
        let allocatable = vec![("cpu".into(), cores * 1_000), ("pods".into(), 100)];
        let node = engine::Node { allocatable, ready: true, ..Default::default() };
        snapshot.add(Event::Node("n0".into(), Some(Box::new(node))));
        snapshot.add(Event::Namespace("red".into(), Some(Labels::default())));
        snapshot
    }

    /// A pod of one core in namespace `red`, whose name is its UID.
    pub fn add_pod(&mut self, name: &str, queue: &str, edit: impl FnOnce(&mut Pod)) {
        let mut pod = Pod {
            key: Key::new("red", name),
            created: engine::Time(self.world.now().0 - 60_000),
            labels: [(engine::labels::QUEUE, queue)].into_iter().collect(),
            ours: true,
            requests: vec![("cpu".into(), 1_000)],
            ..Pod::default()
        };
        edit(&mut pod);
        self.add(Event::Pod(name.into(), Some(Box::new(pod))));
    }
}

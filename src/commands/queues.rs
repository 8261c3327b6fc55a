//! The Queue objects, which any signed-in user may read.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::anyhow;
use fairq_engine::{self as engine, MAX_DEPTH, ROOT_QUEUE};
use kube::api::{Api, ListParams, ObjectMeta};
use serde::Deserialize;
use serde_json::Value;

use crate::api::{self, Condition, QueueStatus};

/// A Queue with its spec left as it is stored, so that a wrong one cannot fail the list.
#[derive(Clone, Debug, Default, Deserialize, kube::Resource)]
#[resource(inherit = api::Queue)]
pub struct Queue {
    pub metadata: ObjectMeta,
    #[serde(default)]
    pub spec: Value,
    pub status: Option<QueueStatus>,
}

impl Queue {
    pub fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    pub fn parent(&self) -> Option<&str> {
        (self.name() != ROOT_QUEUE).then(|| self.spec["parent"].as_str().unwrap_or(ROOT_QUEUE))
    }

    pub fn is_closed(&self) -> bool {
        self.spec["state"] == "Closed"
    }

    /// The defaults, if the spec cannot be read.
    pub fn settings(&self) -> engine::QueueSpec {
        let spec = api::QueueSpec::deserialize(&self.spec).ok();
        spec.and_then(|spec| spec.to_engine().ok()).unwrap_or_default()
    }

    pub fn status(&self) -> Cow<'_, QueueStatus> {
        self.status.as_ref().map_or_default(Cow::Borrowed)
    }

    /// Whether the scheduler has yet to report on the present spec.
    pub fn is_stale(&self) -> bool {
        let generation = self.metadata.generation.unwrap_or_default();
        self.status.as_ref().is_none_or(|status| status.observed_generation < generation)
    }

    pub fn fault(&self) -> Option<&Condition> {
        self.condition("Ready").filter(|ready| !ready.is_true())
    }

    pub fn starved(&self) -> Option<&Condition> {
        self.condition("Starved").filter(|starved| starved.is_true())
    }

    pub fn guarantee_reduced(&self) -> Option<&Condition> {
        self.condition("GuaranteeReduced").filter(|reduced| reduced.is_true())
    }

    fn condition(&self, kind: &str) -> Option<&Condition> {
        self.status.as_ref()?.condition(kind)
    }
}

/// A queue's place in the drawn tree.
pub struct Branch<'a> {
    pub queue: &'a Queue,
    pub depth: usize,
    /// The lines that lead to it.
    pub lines: String,
}

/// By name.
#[derive(Clone, Debug, Default)]
pub struct Queues(pub BTreeMap<String, Queue>);

impl FromIterator<Queue> for Queues {
    fn from_iter<I: IntoIterator<Item = Queue>>(queues: I) -> Self {
        Self(queues.into_iter().map(|queue| (queue.name().to_owned(), queue)).collect())
    }
}

impl Queues {
    pub async fn list(client: &kube::Client) -> anyhow::Result<Self> {
        match Api::<Queue>::all(client.clone()).list(&ListParams::default()).await {
            Ok(list) => Ok(list.into_iter().collect()),
            Err(kube::Error::Api(status)) if status.code == 404 => Err(anyhow!(
                "this cluster has no queues.fairq.dev: install fairq, or choose another --context"
            )),
            Err(kube::Error::Api(status)) => Err(anyhow!("cannot list queues: {}", status.message)),
            Err(error) => Err(anyhow::Error::new(error).context("cannot list queues")),
        }
    }

    pub fn get(&self, name: &str) -> Option<&Queue> {
        self.0.get(name)
    }

    /// The queue and its ancestors, nearest first, as far as they exist.
    pub fn path(&self, name: &str) -> Vec<&Queue> {
        let mut seen = BTreeSet::new();
        std::iter::successors(self.get(name), |queue| self.get(queue.parent()?))
            .take_while(|queue| seen.insert(queue.name()))
            .collect()
    }

    /// The name that `wrong` may be a misspelling of.
    pub fn nearest(&self, wrong: &str) -> Option<&str> {
        let scored = self.0.keys().map(|name| (strsim::damerau_levenshtein(name, wrong), name));
        let (edits, name) = scored.min()?;
        (edits <= (wrong.len() / 3).min(3)).then_some(name)
    }

    /// The leaves under `top` that take applications.
    pub fn open_leaves(&self, top: &str) -> Vec<&str> {
        let parents: BTreeSet<_> = self.0.values().filter_map(Queue::parent).collect();
        let is_open = |name: &&str| {
            self.path(name).iter().all(|queue| !queue.is_closed() && queue.fault().is_none())
        };
        let names = self.branches(Some(top)).into_iter().map(|branch| branch.queue.name());
        names.filter(|name| !parents.contains(name)).filter(is_open).collect()
    }

    /// Depth first from `top`. With no `top`, from root, and then whatever root does not reach.
    pub fn branches(&self, top: Option<&str>) -> Vec<Branch<'_>> {
        let mut children = BTreeMap::<Option<&str>, Vec<&Queue>>::new();
        for queue in self.0.values() {
            let parent = queue.parent().filter(|parent| self.0.contains_key(*parent));
            children.entry(parent).or_default().push(queue);
        }
        let mut tops: Vec<&Queue> = self.get(top.unwrap_or(ROOT_QUEUE)).into_iter().collect();
        if top.is_none() {
            // What remains after the orphans is in a cycle, or under one.
            tops.extend(children.get(&None).into_iter().flatten().copied().chain(self.0.values()));
        }
        let (mut branches, mut seen) = (Vec::new(), BTreeSet::new());
        for top in tops {
            if !seen.insert(top.name()) {
                continue;
            }
            let mut stack =
                vec![(Branch { queue: top, depth: 0, lines: String::new() }, "".into())];
            while let Some((branch, trunk)) = stack.pop() {
                let trunk: String = trunk;
                let below = children.get(&Some(branch.queue.name())).into_iter().flatten();
                let below = below.rev().filter(|queue| seen.insert(queue.name()));
                for (from_last, &queue) in below.enumerate() {
                    let (twig, onward) =
                        if from_last == 0 { ("└─ ", "   ") } else { ("├─ ", "│  ") };
                    let depth = branch.depth + 1;
                    let onward = if depth < MAX_DEPTH { onward } else { "" };
                    let lines = format!("{trunk}{twig}");
                    stack.push((Branch { queue, depth, lines }, format!("{trunk}{onward}")));
                }
                branches.push(branch);
            }
        }
        branches
    }
}

#[cfg(test)]
impl Queues {
    /// From a YAML map of names to objects.
    pub fn of(yaml: &str) -> Self {
        let objects: BTreeMap<String, Value> = serde_saphyr::from_str(yaml).unwrap();
        let queue = |(name, mut object): (String, Value)| {
            object["metadata"]["name"] = name.into();
            serde_json::from_value::<Queue>(object).unwrap()
        };
        objects.into_iter().map(queue).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tangle() -> Queues {
        Queues::of(
            "{root: {}, a: {}, a1: {spec: {parent: a}}, a2: {spec: {parent: a, state: Closed}},
              analytics: {}, lost: {spec: {parent: gone}}, x: {spec: {parent: z}}, z: {spec: {parent: x}}}",
        )
    }

    #[test]
    fn every_queue_is_drawn_once_even_in_a_cycle() {
        let queues = tangle();
        let drawn = queues.branches(None).into_iter().map(|b| b.lines + b.queue.name());
        let expected =
            ["root", "├─ a", "│  ├─ a1", "│  └─ a2", "└─ analytics", "lost", "x", "└─ z"];
        assert_eq!(drawn.collect::<Vec<_>>(), expected);
        assert_eq!(queues.path("x").len(), 2);
    }

    #[test]
    fn only_open_leaves_are_offered() {
        assert_eq!(tangle().open_leaves("root"), ["a1", "analytics"]);
    }

    #[test]
    fn only_a_close_name_is_suggested() {
        assert_eq!(tangle().nearest("analytcis"), Some("analytics"));
        assert_eq!(tangle().nearest("q"), None);
    }
}

//! Why no node will take a pod, in words.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::candidates::Candidates;
use super::census::Query;
use super::filters::{is_soft, tolerates};
use super::intern::Id;
use super::nodes::{CORDONED, NOT_READY};
use super::pods::Class;
use super::sets::NodeSet;
use super::sift::Witness;
use super::slots::{Slot, Thing};
use super::volumes::Obstacle;
use super::{Among, Fleet};
use crate::*;

/// A message names no more than this, so that it fits in an event.
const MAX_CLAUSES: usize = 6;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cause {
    NodeSelector,
    NodeAffinity,
    Locality,
    Taints,
    Resource(ResourceId),
    Slot(Id<Slot>),
    AffinityKey(Id<Query>),
    Affinity(Id<Query>),
    AntiAffinity(Id<Query>),
    OthersAntiAffinity(Id<Query>),
    SpreadKey(Id<Query>),
    Spread(Id<Query>),
    Volume(Obstacle),
}

/// The constraints that ruled some node out.
struct Verdict {
    left: Candidates,
    causes: Vec<Cause>,
    /// The nodes that reached the check of taints.
    tested_for_taints: Candidates,
}

impl Verdict {
    fn blame(&mut self, cause: Cause) {
        if !self.causes.contains(&cause) {
            self.causes.push(cause);
        }
    }
}

impl Witness for Verdict {
    fn saw(&mut self, left: &Candidates, cause: Cause) {
        if left.len() < self.left.len() {
            self.blame(cause);
            let before = std::mem::replace(&mut self.left, left.clone());
            if cause == Cause::Taints {
                self.tested_for_taints = before;
            }
        }
    }
}

impl Fleet {
    /// Names the constraints that rule the nodes out, with no figure that changes often. It is asked for each
    /// waiting class at each review, so it is remembered, and stays the same while pods merely come and go.
    pub fn explain(&mut self, pod: PodId, names: &ResourceNames) -> Arc<str> {
        let class = self.pods[pod].class;
        let hopeless = self.class_pools(class).is_empty();
        if let Some(known) = &self.memory(class).explanation {
            return known.clone();
        }
        let among = if hopeless { Among::Daemons } else { Among::Everyone };
        let Some(text) = self.describe(class, among, names) else {
            return "The nodes that fit this pod are needed for other pods.".into();
        };
        self.memory(class).explanation.insert(text.into()).clone()
    }

    /// `None` if some node fits.
    fn describe(
        &mut self,
        class: Id<Class>,
        among: Among,
        names: &ResourceNames,
    ) -> Option<String> {
        let mut nodes = self.nodes_of(PoolSet::ALL);
        if nodes.is_empty() {
            return Some("There are no nodes that this scheduler may use.".into());
        }
        let mut verdict = Verdict {
            left: nodes.clone(),
            causes: Vec::new(),
            tested_for_taints: Candidates::default(),
        };
        self.sift(class, among, &mut nodes, &mut verdict);
        let needs = match self.needs(class, among) {
            Ok(needs) => needs,
            Err(obstacle) => {
                return Some(format!("Waiting for a volume: {}.", self.storage.describe(obstacle)));
            }
        };
        nodes.test(NodeSet::EMPTY, |node| {
            needs.check(node).map_err(|obstacle| verdict.blame(Cause::Volume(obstacle))).is_ok()
        });
        if !nodes.is_empty() {
            return None;
        }

        // What stopped the nodes that came nearest is the most use, so it goes first.
        let mut clauses: Vec<String> = Vec::new();
        for &cause in verdict.causes.iter().rev() {
            let clause = self.clause(cause, class, &verdict, names);
            if !clauses.contains(&clause) && clauses.len() < MAX_CLAUSES {
                clauses.push(clause);
            }
        }
        let lead = match among {
            Among::Everyone => "No node fits now",
            Among::Daemons => "No node could fit this pod",
        };
        Some(format!("{lead}: {}.", clauses.join("; ")))
    }

    fn clause(
        &self,
        cause: Cause,
        class: Id<Class>,
        verdict: &Verdict,
        names: &ResourceNames,
    ) -> String {
        let profile = self.profiles.key(self.classes.key(class).profile);
        let key = |query| &self.census.tallies.key(query).topology_key;
        let pairs =
            |labels: &Labels| some_of(labels.iter().map(|(key, value)| format!("{key}={value}")));
        match cause {
            Cause::NodeSelector => {
                format!(
                    "node selector {} does not match",
                    pairs(&profile.constraints.node_selector)
                )
            }
            Cause::NodeAffinity => "required node affinity does not match".into(),
            Cause::Locality => {
                format!("outside the request's locality {}", pairs(&profile.locality))
            }
            Cause::Taints => self.taints_clause(&profile.constraints, &verdict.tested_for_taints),
            Cause::Resource(ResourceId::PODS) => "too many pods".into(),
            Cause::Resource(resource) => format!("insufficient {}", names.name(resource)),
            Cause::Slot(slot) => match &self.slots.key(slot).thing {
                Thing::Port(port, protocol) => {
                    format!("host port {port}/{} is in use", format!("{protocol:?}").to_uppercase())
                }
                Thing::Disk(disk) => format!("disk {disk} is in use"),
            },
            Cause::AffinityKey(query) => format!("no label {} for pod affinity", key(query)),
            Cause::Affinity(query) => {
                format!("pod affinity by {} finds no matching pod", key(query))
            }
            Cause::AntiAffinity(query) => format!("pod anti-affinity by {}", key(query)),
            Cause::OthersAntiAffinity(query) => {
                format!("another pod's anti-affinity by {}", key(query))
            }
            Cause::SpreadKey(query) => format!("no label {} for topology spread", key(query)),
            Cause::Spread(query) => {
                format!("topology spread by {} would exceed maxSkew", key(query))
            }
            Cause::Volume(obstacle) => self.storage.describe(obstacle),
        }
    }

    /// Names keys alone, since some values are timestamps.
    fn taints_clause(&self, constraints: &Constraints, nodes: &Candidates) -> String {
        let barring = self.nodes.tainted.iter().filter(|(taint, tainted)| {
            !is_soft(taint)
                && !tolerates(&constraints.tolerations, taint)
                && nodes.intersects(tainted)
        });
        let keys: BTreeSet<&Name> = barring.map(|(taint, _)| &taint.key).collect();
        let glossed = keys.into_iter().map(|key| match key {
            key if *key == CORDONED.key => format!("{key} (cordoned)"),
            key if *key == NOT_READY.key => format!("{key} (not Ready)"),
            key => key.to_string(),
        });
        format!("untolerated taint {}", some_of(glossed))
    }
}

fn some_of(mut items: impl Iterator<Item = String>) -> String {
    let listed = items.by_ref().take(3).collect::<Vec<_>>().join(", ");
    if items.next().is_some() { listed + " and more" } else { listed }
}

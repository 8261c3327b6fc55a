//! The domains that a node label divides the nodes into, and counts for each domain.

use rustc_hash::FxHashMap;

use super::filters::Filter;
use super::intern::{Id, Interner, adjust};
use super::nodes::Nodes;
use super::sets::{NodeSet, Patch};
use crate::{Name, Node, NodeId};

pub(super) type DomainId = Id<Name>;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct TopologyKey(pub Name);

#[derive(Clone, Default)]
pub(super) struct Topology {
    /// By the label's value. Each member node is a holder.
    pub domains: Interner<Name, Patch>,
    by_node: Vec<Option<DomainId>>,
    /// The nodes that have the label.
    pub labelled: NodeSet,
}

/// A node's change of domain. A domain that it had or has to itself is left out.
pub(super) struct Move {
    pub left: Option<DomainId>,
    pub joined: Option<DomainId>,
}

impl Topology {
    pub fn new(key: &TopologyKey, nodes: &Nodes) -> Self {
        let mut topology = Self::default();
        for (id, _, node) in nodes.existing() {
            topology.place(id, node.labels.get(&key.0));
        }
        topology
    }

    pub fn domain(&self, node: NodeId) -> Option<DomainId> {
        *self.by_node.get(node.0 as usize)?
    }

    pub fn value(&self, node: NodeId) -> Option<&Name> {
        self.domain(node).map(|domain| self.domains.key(domain))
    }

    pub fn place(&mut self, node: NodeId, value: Option<&Name>) -> Option<Move> {
        if self.value(node) == value {
            return None;
        }
        let left = self.domain(node).filter(|&domain| {
            self.domains[domain].set(node, false);
            self.domains.release(domain).is_none()
        });
        let domain = value.map(|value| self.domains.acquire(value.clone()));
        if let Some(domain) = domain {
            self.domains[domain].set(node, true);
        }
        self.by_node.resize(self.by_node.len().max(node.0 as usize + 1), None);
        self.by_node[node.0 as usize] = domain;
        self.labelled.set(node, domain.is_some());
        let joined = domain.filter(|&domain| self.domains.holders(domain) > 1);
        left.or(joined).map(|_| Move { left, joined })
    }
}

/// Which nodes a spread constraint counts.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Eligibility {
    pub topology_key: Name,
    /// Those of the pod's other constraints too.
    pub keys: Vec<Name>,
    pub filters: Vec<Filter>,
}

impl Eligibility {
    pub fn admits(&self, name: &Name, node: &Node) -> bool {
        self.keys.iter().all(|key| node.labels.get(key).is_some())
            && self.filters.iter().all(|filter| filter.score(name, node) == 1)
    }

    pub fn nodes(&self, nodes: &Nodes) -> NodeSet {
        nodes
            .existing()
            .filter(|(_, name, node)| self.admits(name, node))
            .map(|(id, ..)| id)
            .collect()
    }
}

#[derive(Clone)]
pub(super) struct Eligible {
    pub nodes: NodeSet,
    /// How many domains have one of them, as of that tick of the nodes' clock.
    pub domains: usize,
    pub as_of: Option<u64>,
}

/// A count for each domain, and the nodes at each count but zero.
#[derive(Clone, PartialEq)]
pub(super) struct Counts {
    /// If not, all counts above zero share the level 1.
    pub graded: bool,
    by_domain: FxHashMap<DomainId, i32>,
    /// Ascending.
    levels: Vec<(i32, NodeSet)>,
}

impl Counts {
    pub fn new(graded: bool) -> Self {
        Self { graded, by_domain: FxHashMap::default(), levels: Vec::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.by_domain.is_empty()
    }

    pub fn levels(&self) -> impl Iterator<Item = (i64, &NodeSet)> {
        self.levels.iter().map(|(count, nodes)| (i64::from(*count), nodes))
    }

    /// Of counts that are not graded, the nodes whose domain has any.
    pub fn present(&self) -> &NodeSet {
        self.levels.first().map_or(NodeSet::EMPTY, |(_, nodes)| nodes)
    }

    /// The least count, given how many domains there are.
    pub fn least(&self, domains: usize) -> i64 {
        let lowest = self.levels().next().filter(|_| self.by_domain.len() >= domains);
        lowest.map_or(0, |(count, _)| count)
    }

    /// Returns whether the domain changed its level.
    pub fn add(&mut self, topology: &Topology, domain: DomainId, by: i32) -> bool {
        let count = adjust(&mut self.by_domain, domain, by);
        let (before, after) = (self.level(count - by), self.level(count));
        if before != after {
            let patch = &topology.domains[domain];
            self.edit(after, |nodes| nodes.set_patch(patch, true));
            self.edit(before, |nodes| nodes.set_patch(patch, false));
        }
        before != after
    }

    /// Follows a node whose own pods are not counted at the time.
    pub fn follow(&mut self, node: NodeId, change: &Move) {
        for (domain, member) in [(change.left, false), (change.joined, true)] {
            if let Some(&count) = domain.and_then(|domain| self.by_domain.get(&domain)) {
                self.edit(self.level(count), |nodes| nodes.set(node, member));
            }
        }
    }

    fn level(&self, count: i32) -> i32 {
        if self.graded { count } else { count.signum() }
    }

    fn edit(&mut self, level: i32, change: impl FnOnce(&mut NodeSet)) {
        if level == 0 {
            return;
        }
        let at =
            self.levels.binary_search_by_key(&level, |(level, _)| *level).unwrap_or_else(|at| {
                self.levels.insert(at, (level, NodeSet::default()));
                at
            });
        change(&mut self.levels[at].1);
        if self.levels[at].1.is_empty() {
            self.levels.remove(at);
        }
    }
}

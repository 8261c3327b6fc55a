//! How many pods each selector matches in each topology domain.
//!
//! Pods that no selector can tell apart are one `Kin`, and a selector with a topology key is a `Query`.
//! The two are matched when either first appears, through an index of labels. After that a pod's coming
//! or going touches only the tallies that count it.

use rustc_hash::{FxHashMap, FxHashSet};

use super::intern::{Id, Interner, adjust};
use super::nodes::Nodes;
use super::topology::{Counts, Eligibility, Eligible, Topology, TopologyKey};
use super::{Among, Pair};
use crate::*;

/// Keys that no selector reads any more are kept up to this number, since a change is a pass over all pods.
const MAX_IDLE_KEYS: usize = 16;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Kin {
    pub namespace: Name,
    /// Only those that selectors read.
    pub labels: Labels,
    pub terminating: bool,
    pub daemon: bool,
}

#[derive(Clone, Default)]
pub(super) struct Relatives {
    pub queries: Vec<Id<Query>>,
    pub on: FxHashMap<NodeId, i32>,
    /// When a query last stopped matching.
    pub unlinked_at: u64,
}

/// The pods that one term selects.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Scope {
    pub selector: Selector,
    pub namespaces: Vec<Name>,
    pub namespace_selector: Option<Selector>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Query {
    /// A pod must be in all of them. `None` matches no pod.
    pub scopes: Option<Vec<Scope>>,
    pub topology_key: Name,
    pub purpose: Purpose,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Purpose {
    Requirement,
    Preference,
    Spread(Eligibility),
}

#[derive(Clone)]
pub(super) struct Tally {
    pub topology: Id<TopologyKey>,
    pub eligible: Option<Id<Eligibility>>,
    anchors: Vec<Anchor>,
    /// The pods that the query matches.
    pub members: Pair<Counts>,
    /// The pods that have it as a term: one for each required anti-affinity, or a preference's weight.
    pub owners: Pair<Counts>,
    pub members_at: u64,
    pub owners_at: u64,
}

/// Something that a kin has, and that a query can be filed under.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Anchor {
    Label(Name, Name),
    Namespace(Name),
    Everything,
}

#[derive(Clone, Default)]
struct Anchored {
    kins: FxHashSet<Id<Kin>>,
    queries: FxHashSet<Id<Query>>,
}

#[derive(Clone, Default)]
pub(super) struct Census {
    pub kins: Interner<Kin, Relatives>,
    pub tallies: Interner<Query, Tally>,
    pub topologies: Interner<TopologyKey, Topology>,
    pub eligible: Interner<Eligibility, Eligible>,
    index: FxHashMap<Anchor, Anchored>,
    namespaces: FxHashMap<Name, Labels>,
    /// The label keys that kins keep, and how many requirements read each.
    keys: FxHashMap<Name, u32>,
    keys_changed: bool,
    /// Counts changes to tallies.
    pub clock: u64,
}

impl Kin {
    fn anchors(&self) -> impl Iterator<Item = Anchor> {
        let labels =
            self.labels.iter().map(|(key, value)| Anchor::Label(key.clone(), value.clone()));
        labels.chain([Anchor::Namespace(self.namespace.clone()), Anchor::Everything])
    }
}

impl Query {
    fn requirements(&self) -> impl Iterator<Item = &Requirement> {
        self.scopes.iter().flatten().flat_map(|scope| &scope.selector.0)
    }

    /// Lists of anchors, such that a matching kin has one from each list.
    fn anchor_choices(&self) -> impl Iterator<Item = Vec<Anchor>> {
        let listed = self.requirements().filter(|requirement| requirement.operator == Operator::In);
        let labels = listed.map(|Requirement { key, values, .. }| {
            values.iter().map(|value| Anchor::Label(key.clone(), value.clone())).collect()
        });
        let named = self.scopes.iter().flatten().filter(|scope| scope.namespace_selector.is_none());
        let namespaces =
            named.map(|scope| scope.namespaces.iter().cloned().map(Anchor::Namespace).collect());
        labels.chain(namespaces).chain([self.scopes.iter().map(|_| Anchor::Everything).collect()])
    }
}

impl Tally {
    pub fn blank(&self) -> Self {
        let blank =
            |counts: &Pair<Counts>| Pair::from_fn(|among| Counts::new(counts[among].graded));
        Self { members: blank(&self.members), owners: blank(&self.owners), ..self.clone() }
    }
}

impl Census {
    /// The labels that selectors read.
    pub fn project(&self, labels: &Labels) -> Labels {
        labels.iter().filter(|(key, _)| self.keys.contains_key(key)).cloned().collect()
    }

    /// Whether `project` has changed its mind, so that every pod's kin must be found again.
    pub fn take_keys_changed(&mut self) -> bool {
        let changed = std::mem::take(&mut self.keys_changed);
        if changed && self.keys.values().filter(|&&readers| readers == 0).count() > MAX_IDLE_KEYS {
            self.keys.retain(|_, readers| *readers > 0);
        }
        changed
    }

    pub fn matches(&self, query: &Query, kin: &Kin) -> bool {
        let in_scope = |scope: &Scope| {
            let selected = |selector: &Selector| match self.namespaces.get(&kin.namespace) {
                Some(labels) => selector.matches(labels),
                None => selector.matches(&Labels::default()),
            };
            scope.selector.matches(&kin.labels)
                && (scope.namespaces.contains(&kin.namespace)
                    || scope.namespace_selector.as_ref().is_some_and(selected))
        };
        !(kin.terminating && matches!(query.purpose, Purpose::Spread(_)))
            && query.scopes.as_ref().is_some_and(|scopes| scopes.iter().all(in_scope))
    }

    pub fn acquire_kin(&mut self, kin: Kin) -> Id<Kin> {
        self.kins.share(&kin).unwrap_or_else(|| {
            let queries = self.queries_matching(&kin);
            let id = self.kins.insert(kin, Relatives { queries, ..Relatives::default() });
            for anchor in self.kins.key(id).anchors() {
                self.index.entry(anchor).or_default().kins.insert(id);
            }
            id
        })
    }

    pub fn release_kin(&mut self, id: Id<Kin>) {
        if let Some((kin, _)) = self.kins.release(id) {
            kin.anchors().for_each(|anchor| self.unfile(&anchor, |filed| filed.kins.remove(&id)));
        }
    }

    fn queries_matching(&self, kin: &Kin) -> Vec<Id<Query>> {
        let filed = kin.anchors().filter_map(|anchor| self.index.get(&anchor));
        let queries = filed.flat_map(|filed| filed.queries.iter().copied());
        queries.filter(|&query| self.matches(self.tallies.key(query), kin)).collect()
    }

    fn kins_under(&self, anchors: &[Anchor]) -> FxHashSet<Id<Kin>> {
        let filed = anchors.iter().filter_map(|anchor| self.index.get(anchor));
        filed.flat_map(|filed| filed.kins.iter().copied()).collect()
    }

    fn unfile(&mut self, anchor: &Anchor, remove: impl FnOnce(&mut Anchored) -> bool) {
        if let Some(filed) = self.index.get_mut(anchor)
            && remove(filed)
            && filed.kins.is_empty()
            && filed.queries.is_empty()
        {
            self.index.remove(anchor);
        }
    }

    pub fn acquire_query(&mut self, query: Query, nodes: &Nodes) -> Id<Query> {
        if let Some(id) = self.tallies.share(&query) {
            return id;
        }
        for requirement in query.requirements() {
            self.keys_changed |= !self.keys.contains_key(&requirement.key);
            *self.keys.entry(requirement.key.clone()).or_default() += 1;
        }
        let crowd = |anchors: &Vec<Anchor>| -> usize {
            let filed = anchors.iter().filter_map(|anchor| self.index.get(anchor));
            filed.map(|filed| filed.kins.len() + filed.queries.len()).sum()
        };
        let anchors = query.anchor_choices().min_by_key(crowd).unwrap_or_default();
        let key = TopologyKey(query.topology_key.clone());
        let counts = || Pair::from_fn(|_| Counts::new(query.purpose != Purpose::Requirement));
        let tally = Tally {
            topology: self.topologies.acquire_with(key, |key| Topology::new(key, nodes)),
            eligible: match &query.purpose {
                Purpose::Spread(rule) => Some(self.eligible.acquire_with(rule.clone(), |rule| {
                    Eligible { nodes: rule.nodes(nodes), domains: 0, as_of: None }
                })),
                Purpose::Requirement | Purpose::Preference => None,
            },
            anchors: anchors.clone(),
            members: counts(),
            owners: counts(),
            members_at: 0,
            owners_at: 0,
        };
        let id = self.tallies.insert(query, tally);
        for kin in self.kins_under(&anchors) {
            if self.matches(self.tallies.key(id), self.kins.key(kin)) {
                self.kins[kin].queries.push(id);
                self.count_kin(kin, id, 1);
            }
        }
        for anchor in anchors {
            self.index.entry(anchor).or_default().queries.insert(id);
        }
        id
    }

    pub fn release_query(&mut self, id: Id<Query>) {
        let Some((query, tally)) = self.tallies.release(id) else { return };
        self.clock += 1;
        for kin in self.kins_under(&tally.anchors) {
            let relatives = &mut self.kins[kin];
            if let Some(at) = relatives.queries.iter().position(|&query| query == id) {
                relatives.queries.swap_remove(at);
                relatives.unlinked_at = self.clock;
            }
        }
        for anchor in &tally.anchors {
            self.unfile(anchor, |filed| filed.queries.remove(&id));
        }
        for requirement in query.requirements() {
            self.keys.entry(requirement.key.clone()).and_modify(|readers| *readers -= 1);
        }
        self.topologies.release(tally.topology);
        if let Some(eligible) = tally.eligible {
            self.eligible.release(eligible);
        }
    }

    /// Returns whether that changed what any query matches.
    pub fn set_namespace(&mut self, name: &Name, labels: Option<&Labels>) -> bool {
        let before = match labels {
            Some(labels) => self.namespaces.insert(name.clone(), labels.clone()),
            None => self.namespaces.remove(name),
        };
        if before.as_ref() == labels {
            return false;
        }
        let mut changed = false;
        for kin in self.kins_under(&[Anchor::Namespace(name.clone())]) {
            let now = self.queries_matching(self.kins.key(kin));
            let before = std::mem::replace(&mut self.kins[kin].queries, now.clone());
            for (these, others, by) in [(&before, &now, -1), (&now, &before, 1)] {
                for &query in these.iter().filter(|query| !others.contains(query)) {
                    self.count_kin(kin, query, by);
                    changed = true;
                }
            }
        }
        changed
    }

    /// For a node whose labels or taints have changed, while its own pods are not counted.
    pub fn follow_node(&mut self, id: NodeId, nodes: &Nodes) {
        let node = nodes.get(id);
        for (_, rule, eligible) in self.eligible.iter_mut() {
            eligible.nodes.set(id, node.is_some_and(|(name, node)| rule.admits(name, node)));
        }
        for (topology_id, key, topology) in self.topologies.iter_mut() {
            let value = node.and_then(|(_, node)| node.labels.get(&key.0));
            let Some(change) = topology.place(id, value) else { continue };
            for (.., tally) in self.tallies.iter_mut().filter(|(.., t)| t.topology == topology_id) {
                for among in Among::BOTH {
                    tally.members[among].follow(id, &change);
                    tally.owners[among].follow(id, &change);
                }
            }
        }
    }

    /// Counts again the domains that a spread constraint has, if nodes have changed.
    pub fn refresh(&mut self, query: Id<Query>, nodes: &Nodes) {
        let tally = &self.tallies[query];
        let Some(eligible) = tally.eligible.map(|id| &mut self.eligible[id]) else { return };
        if eligible.as_of.replace(nodes.clock) != Some(nodes.clock) {
            let domains = self.topologies[tally.topology].domains.iter();
            eligible.domains =
                domains.filter(|(.., patch)| patch.intersects(&eligible.nodes)).count();
        }
    }

    /// Counts a pod on a node, `by` 1 or -1, with the terms that it owns and their weights.
    pub fn count(&mut self, kin: Id<Kin>, owned: &[(Id<Query>, i32)], node: NodeId, by: i32) {
        self.clock += 1;
        let (&Kin { daemon, .. }, relatives) = self.kins.entry(kin);
        adjust(&mut relatives.on, node, by);
        for &query in &relatives.queries {
            let tally = &mut self.tallies[query];
            tally.add_members((&self.topologies, &self.eligible), node, daemon, by, self.clock);
        }
        for &(query, weight) in owned {
            self.tallies[query].add_owners(&self.topologies, node, daemon, weight * by, self.clock);
        }
    }

    fn count_kin(&mut self, kin: Id<Kin>, query: Id<Query>, sign: i32) {
        self.clock += 1;
        let (daemon, tally) = (self.kins.key(kin).daemon, &mut self.tallies[query]);
        for (&node, &pods) in &self.kins[kin].on {
            let maps = (&self.topologies, &self.eligible);
            tally.add_members(maps, node, daemon, pods * sign, self.clock);
        }
    }

    pub fn is_blank(&self) -> bool {
        self.kins.len() + self.tallies.len() + self.topologies.len() + self.eligible.len() == 0
            && self.index.is_empty()
            && self.keys.values().all(|&readers| readers == 0)
    }
}

type Topologies = Interner<TopologyKey, Topology>;

impl Tally {
    pub fn add_members(
        &mut self,
        (topologies, eligible): (&Topologies, &Interner<Eligibility, Eligible>),
        node: NodeId,
        daemon: bool,
        by: i32,
        now: u64,
    ) {
        if self.eligible.is_none_or(|id| eligible[id].nodes.contains(node))
            && add(&mut self.members, &topologies[self.topology], node, daemon, by)
        {
            self.members_at = now;
        }
    }

    pub fn add_owners(&mut self, all: &Topologies, node: NodeId, daemon: bool, by: i32, now: u64) {
        if add(&mut self.owners, &all[self.topology], node, daemon, by) {
            self.owners_at = now;
        }
    }
}

fn add(
    counts: &mut Pair<Counts>,
    topology: &Topology,
    node: NodeId,
    daemon: bool,
    by: i32,
) -> bool {
    let Some(domain) = topology.domain(node) else { return false };
    let changes =
        Among::counting(daemon).iter().map(|&among| counts[among].add(topology, domain, by));
    changes.filter(|&changed| changed).count() > 0
}

//! Which pool each node is in, and how much each pool has to share.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::mem::take;

use super::Engine;
use super::state::State;
use crate::slab::grown_to;
use crate::*;

/// The pool of nodes that fairq does not know, or may not use.
const DEFAULT: PoolId = PoolId(0);

/// Where the smallest pools go when there are too many.
const MERGED_POOL: &str = "other";

/// Taints that come and go with a node's health or its autoscaler, and so make no pool.
const PASSING_TAINTS: [&str; 7] = [
    "node.kubernetes.io/",
    "node.cloudprovider.kubernetes.io/",
    "ToBeDeletedByClusterAutoscaler",
    "cluster-autoscaler.kubernetes.io/",
    "karpenter.sh/",
    "node.cluster.x-k8s.io/",
    "agent-not-ready",
];

#[derive(Clone)]
pub struct Pools {
    /// By pool id. A free id has an empty name.
    pub sizes: Vec<(Name, Resources)>,
    pub total: Resources,
    /// By node id.
    nodes: Vec<NodeRecord>,
    /// By node id too, and apart so that it stays in the cache: each move of a pod reads it.
    memberships: Vec<Membership>,
    /// How many nodes ask for each pool, and where they are put.
    wanted: BTreeMap<Name, (usize, Option<PoolId>)>,
    needs_assigning: bool,
    unmeasured: Vec<NodeId>,
}

#[derive(Clone, Default)]
struct NodeRecord {
    /// `None` if it does not exist, or is outside the node selector.
    wants: Option<Name>,
    allocatable: Option<Resources>,
    /// What it adds to the size of which pool.
    adds: Option<(PoolId, Resources)>,
    unmeasured: bool,
}

#[derive(Clone, Copy, Default)]
struct Membership {
    pool: Option<PoolId>,
    /// Usable, Ready and not cordoned.
    counts: bool,
}

impl Default for Pools {
    fn default() -> Self {
        Self {
            sizes: vec![(Name::new_static(DEFAULT_POOL), Resources::new())],
            total: Resources::new(),
            nodes: Vec::new(),
            memberships: Vec::new(),
            wanted: BTreeMap::new(),
            needs_assigning: false,
            unmeasured: Vec::new(),
        }
    }
}

impl Pools {
    pub fn of(&self, node: NodeId) -> PoolId {
        self.membership(node).pool.unwrap_or(DEFAULT)
    }

    fn membership(&self, node: NodeId) -> Membership {
        self.memberships.get(usize::from(node)).copied().unwrap_or_default()
    }

    fn membership_mut(&mut self, node: NodeId) -> &mut Membership {
        grown_to(&mut self.memberships, node)
    }

    pub fn name(&self, pool: PoolId) -> &Name {
        &self.sizes[usize::from(pool)].0
    }

    pub fn size(&self, pool: PoolId) -> &Resources {
        &self.sizes[usize::from(pool)].1
    }

    pub fn ids(&self) -> impl Iterator<Item = PoolId> + use<> {
        (0..self.sizes.len()).map(PoolId::from)
    }

    /// The nodes that take pods in these pools, with their allocatable resources.
    pub fn nodes_in(&self, pools: PoolSet) -> impl Iterator<Item = (NodeId, &Resources)> {
        let is_in = move |&node: &NodeId| {
            self.membership(node).pool.is_some_and(|pool| pools.contains(pool))
        };
        let nodes = (0..self.nodes.len()).map(NodeId::from).filter(is_in);
        nodes.filter_map(|node| Some((node, self.allocatable(node)?)))
    }

    pub fn allocatable(&self, node: NodeId) -> Option<&Resources> {
        self.nodes.get(usize::from(node))?.allocatable.as_ref()
    }

    pub fn counts(&self, node: NodeId) -> bool {
        self.membership(node).counts
    }

    fn node_mut(&mut self, node: NodeId) -> &mut NodeRecord {
        grown_to(&mut self.nodes, node)
    }

    /// Other schedulers' pods shrink a node that counts, and fairq's are all that one which does not adds.
    pub fn note_pod_moved(&mut self, node: NodeId, ours: bool) {
        if !(ours && self.counts(node)) {
            self.remeasure(node);
        }
    }

    fn remeasure(&mut self, node: NodeId) {
        if !std::mem::replace(&mut self.node_mut(node).unmeasured, true) {
            self.unmeasured.push(node);
        }
    }

    /// Gives an id to each pool that is wanted, and keeps the ids that are in use where it can.
    fn assign(&mut self) {
        self.wanted.retain(|_, (nodes, _)| *nodes > 0);
        let mut by_size: Vec<_> =
            self.wanted.iter().filter(|(name, _)| *name != DEFAULT_POOL).collect();
        by_size.sort_by_key(|(_, (nodes, _))| Reverse(*nodes));
        let mut names: Vec<Name> = by_size.into_iter().map(|(name, _)| name.clone()).collect();
        if names.len() >= PoolSet::CAPACITY {
            names.retain(|name| name != MERGED_POOL);
            names.truncate(PoolSet::CAPACITY - 2);
            names.push(Name::new_static(MERGED_POOL));
        }
        for (name, _) in self.sizes.iter_mut().skip(1).filter(|(name, _)| !names.contains(name)) {
            *name = Name::default();
        }
        for name in names {
            if self.sizes.iter().all(|(taken, _)| *taken != name) {
                match self.sizes.iter_mut().find(|(taken, _)| taken.is_empty()) {
                    Some((free, _)) => *free = name,
                    None => self.sizes.push((name, Resources::new())),
                }
            }
        }
        let find =
            |name: &str| self.sizes.iter().position(|(taken, _)| taken == name).map(PoolId::from);
        for (name, (_, pool)) in &mut self.wanted {
            *pool = find(name).or_else(|| find(MERGED_POOL));
        }
    }
}

impl Engine {
    pub(super) fn set_node(&mut self, name: &Name, node: Option<Node>) {
        let id = self.fleet.node_id(name);
        self.pools.remeasure(id);
        if self.fleet.node(id) == node.as_ref() {
            return;
        }
        let usable = node.as_ref().filter(|node| self.config.node_selector.matches(&node.labels));
        let wants = usable.map(|node| pool_name(node, &self.config.pool_label));
        self.pools.membership_mut(id).counts =
            usable.is_some_and(|node| node.ready && !node.cordoned);
        let record = self.pools.node_mut(id);
        record.allocatable =
            node.as_ref().map(|node| self.resource_names.resources(&node.allocatable));
        let left = std::mem::replace(&mut record.wants, wants.clone());

        let mut pool = None;
        for (name, change) in [(wants, 1), (left, -1)] {
            let Some(name) = name else { continue };
            let (nodes, assigned) = self.pools.wanted.entry(name).or_default();
            *nodes = nodes.saturating_add_signed(change);
            self.pools.needs_assigning |= *nodes == 0 || assigned.is_none();
            pool = pool.or(assigned.filter(|_| change > 0));
        }
        self.put_node(id, node, pool);
        self.drop_holds(|hold| hold.has_seat_on(id));
        (self.dirty.fleet, self.dirty.entitlements) = (true, true);
    }

    /// The pods on it are charged in its pool, so they move with it.
    fn put_node(&mut self, id: NodeId, node: Option<Node>, pool: Option<PoolId>) {
        let moved =
            if self.pools.of(id) == pool.unwrap_or(DEFAULT) { &[] } else { self.fleet.pods_on(id) }
                .to_vec();
        moved.iter().for_each(|&pod| self.book(pod, -1));
        self.pools.membership_mut(id).pool = pool;
        moved.iter().for_each(|&pod| self.book(pod, 1));
        self.pools.remeasure(id);
        match node.zip(self.pools.allocatable(id).cloned()) {
            Some((node, allocatable)) => self.fleet.set_node(id, node, allocatable, pool),
            None => self.fleet.remove_node(id),
        }
    }

    pub(super) fn assign_pools(&mut self) {
        if !take(&mut self.pools.needs_assigning) {
            return;
        }
        self.pools.assign();
        for id in (0..self.pools.nodes.len()).map(NodeId::from) {
            let record = &self.pools.nodes[usize::from(id)];
            let pool = record.wants.as_ref().and_then(|name| self.pools.wanted.get(name)?.1);
            if pool != self.pools.membership(id).pool {
                self.put_node(id, self.fleet.node(id).cloned(), pool);
            }
        }
        self.drop_holds(|_| true);
    }

    pub(super) fn measure_pools(&mut self) {
        let mut resized = false;
        for id in take(&mut self.pools.unmeasured) {
            let adds = Some((self.pools.of(id), self.contribution(id)))
                .filter(|(_, amount)| !amount.is_empty());
            let record = self.pools.node_mut(id);
            record.unmeasured = false;
            if record.adds != adds {
                resized = true;
                for (entry, sign) in
                    [(std::mem::replace(&mut record.adds, adds.clone()), -1), (adds, 1)]
                {
                    let Some((pool, amount)) = entry else { continue };
                    self.pools.sizes[usize::from(pool)].1.add_times(&amount, sign);
                    self.pools.total.add_times(&amount, sign);
                }
            }
            if self.fleet.node(id).is_none() && self.fleet.pods_on(id).is_empty() {
                self.fleet.forget_node(id);
            }
        }
        if resized {
            self.pace.note_resize();
        }
    }

    /// What a node adds to its pool's size.
    pub(super) fn contribution(&self, id: NodeId) -> Resources {
        let used = |ours: bool| -> Resources {
            let pods = self.fleet.pods_on(id).iter().map(|&pod| &self.pods[pod]);
            let theirs = pods.filter(|pod| {
                pod.claims.is_some() == ours && !matches!(pod.state, State::Reserved(_))
            });
            theirs.map(|pod| &pod.size).sum()
        };
        match self.pools.allocatable(id) {
            Some(allocatable) if self.pools.counts(id) => allocatable.beyond(&used(false)),
            Some(allocatable) => used(true).min(allocatable),
            None => used(true),
        }
    }
}

fn pool_name(node: &Node, pool_label: &str) -> Name {
    if let Some(name) = node.labels.get(pool_label).filter(|name| !name.is_empty()) {
        return name.clone();
    }
    let lasts = |taint: &&Taint| {
        taint.effect != TaintEffect::PreferNoSchedule
            && !PASSING_TAINTS.iter().any(|part| taint.key.contains(part))
    };
    let text = |taint: &Taint| match taint.value.as_str() {
        "" => taint.key.to_string(),
        value => format!("{}={value}", taint.key),
    };
    let mut taints: Vec<String> = node.taints.iter().filter(lasts).map(text).collect();
    taints.sort();
    taints.dedup();
    if taints.is_empty() { Name::new_static(DEFAULT_POOL) } else { taints.join(",").into() }
}

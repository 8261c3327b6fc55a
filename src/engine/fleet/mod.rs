//! The nodes, what is on them, and where a pod may go. It knows nothing of queues.
//!
//! Placing, gangs, holds and preemption all ask the same questions here. A trial is a run of `occupy`
//! and `vacate`, undone by their inverses.
//!
//! Every constraint keeps, as pods and nodes change, the set of nodes that it allows or forbids. A search
//! intersects those sets (`sift`), checks volumes node by node (`volumes`), and narrows what is left by
//! preference (`prefer`) and by fullness (`packing`). Pods share all that they have in common (`intern`).

mod audit;
mod candidates;
mod census;
mod explain;
mod filters;
mod intern;
mod nodes;
mod packing;
mod pods;
mod prefer;
mod profile;
mod room;
mod search;
mod sets;
mod shelves;
mod sift;
mod slots;
mod storage;
mod topology;
mod volumes;

use std::ops::{Index, IndexMut};

use self::intern::Interner;
use crate::slab::SideTable;
use crate::*;

/// What placement needs to know about a pod.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Footprint {
    pub namespace: Name,
    pub labels: Labels,
    /// With the `pods` slot.
    pub requests: Resources,
    pub constraints: Constraints,
    /// A DaemonSet's or a static pod: it would be on its node even if all else left.
    pub daemon: bool,
    pub terminating: bool,
    /// Node labels that its request prefers, above every other preference.
    pub locality: Labels,
    /// Whether only nodes with those labels will do for now. `pools` and `could_fit` ignore this.
    pub locality_required: bool,
}

/// A `Footprint` as the fleet keeps it, in parts that pods share.
#[derive(Clone, Copy, Debug)]
pub struct FootprintRef<'a> {
    pub namespace: &'a Name,
    pub labels: &'a Labels,
    pub requests: &'a Resources,
    pub constraints: &'a Constraints,
    pub daemon: bool,
    pub terminating: bool,
    pub locality: &'a Labels,
    pub locality_required: bool,
}

impl FootprintRef<'_> {
    pub fn to_footprint(self) -> Footprint {
        Footprint {
            namespace: self.namespace.clone(),
            labels: self.labels.clone(),
            requests: self.requests.clone(),
            constraints: self.constraints.clone(),
            daemon: self.daemon,
            terminating: self.terminating,
            locality: self.locality.clone(),
            locality_required: self.locality_required,
        }
    }
}

/// What has happened since `Fleet::take_changes` was last called. Trials that were undone may count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Changes {
    /// Nodes, namespaces or storage changed, or a pod was updated or left while it occupied a node, so
    /// that a pod that found no node may find one now. `occupy` and `vacate` do not set this.
    pub relieved: bool,
    /// `pools` may answer differently for some class.
    pub reach: bool,
    /// `class` may answer differently for some pod, because selectors have begun to read another label.
    pub classes: bool,
}

/// The pods that a question takes to be there.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Among {
    Everyone,
    Daemons,
}

impl Among {
    const BOTH: [Self; 2] = [Self::Everyone, Self::Daemons];

    /// Those that a pod is among.
    fn counting(daemon: bool) -> &'static [Self] {
        if daemon { &Self::BOTH } else { &[Self::Everyone] }
    }
}

/// One for each `Among`.
#[derive(Clone, Default, PartialEq)]
struct Pair<T>([T; 2]);

impl<T> Pair<T> {
    fn from_fn(make: impl FnMut(Among) -> T) -> Self {
        Self(Among::BOTH.map(make))
    }
}

impl<T> Index<Among> for Pair<T> {
    type Output = T;
    fn index(&self, among: Among) -> &T {
        &self.0[among as usize]
    }
}

impl<T> IndexMut<Among> for Pair<T> {
    fn index_mut(&mut self, among: Among) -> &mut T {
        &mut self.0[among as usize]
    }
}

/// Held to the range that Kubernetes allows, so that no sum can wrap.
fn weight<T>(preferred: &Weighted<T>) -> i32 {
    preferred.weight.clamp(-100, 100)
}

#[derive(Clone)]
pub struct Fleet {
    nodes: nodes::Nodes,
    pods: SideTable<PodId, pods::Record>,
    labels: pods::LabelSets,
    classes: Interner<pods::Class, pods::ClassState>,
    profiles: Interner<profile::Profile, profile::Compiled>,
    filters: filters::Filters,
    slots: slots::Slots,
    census: census::Census,
    storage: storage::Storage,
    history: search::History,
    changes: Changes,
}

impl Fleet {
    pub fn new(packing: Packing) -> Self {
        Self {
            nodes: nodes::Nodes::new(packing),
            pods: Default::default(),
            labels: Default::default(),
            classes: Default::default(),
            profiles: Default::default(),
            filters: Default::default(),
            slots: Default::default(),
            census: Default::default(),
            storage: Default::default(),
            history: Default::default(),
            changes: Default::default(),
        }
    }

    /// The id for a node's name, whether or not such a node exists: pods may be seen before their node, and
    /// outlive it. Until `set_node` it takes no new pods. Ids are dense.
    pub fn node_id(&mut self, name: &Name) -> NodeId {
        self.nodes.id(name)
    }

    /// Frees the id, for reuse, of a node that does not exist and that no pod occupies.
    pub fn forget_node(&mut self, node: NodeId) {
        self.nodes.forget(node);
    }

    pub fn node_name(&self, node: NodeId) -> &Name {
        &self.nodes.hosts[node].name
    }

    /// The node as it was last set, if it exists.
    pub fn node(&self, node: NodeId) -> Option<&Node> {
        self.nodes.get(node).map(|(_, node)| node)
    }

    /// Adds or updates a node. With no `pool` it is outside `--node-selector`: it takes no pods, but those on
    /// it count for affinity and spread. Not being Ready and being cordoned act as their taints do.
    pub fn set_node(
        &mut self,
        id: NodeId,
        node: Node,
        allocatable: Resources,
        pool: Option<PoolId>,
    ) {
        self.replace_node(id, Some(node), allocatable, pool);
    }

    /// The pods on it go on occupying its id.
    pub fn remove_node(&mut self, node: NodeId) {
        self.replace_node(node, None, Resources::new(), None);
    }

    fn replace_node(
        &mut self,
        id: NodeId,
        node: Option<Node>,
        allocatable: Resources,
        pool: Option<PoolId>,
    ) {
        let host = &self.nodes.hosts[id];
        if host.node == node && host.allocatable == allocatable && host.pool == pool {
            return;
        }
        self.count_pods_on(id, -1);
        self.nodes.describe(id, node);
        self.census.follow_node(id, &self.nodes);
        self.count_pods_on(id, 1);
        self.nodes.set_pool(id, pool);
        self.nodes.set_allocatable(id, allocatable);
        self.changes.relieved = true;
        self.unsettle();
    }

    pub fn set_namespace(&mut self, name: &Name, labels: Option<&Labels>) {
        if self.census.set_namespace(name, labels) {
            self.changes.relieved = true;
            self.unsettle();
        }
    }

    pub fn apply_storage(&mut self, event: StorageEvent) {
        self.changes.relieved |= self.storage.apply(event);
    }

    pub fn pods_on(&self, node: NodeId) -> &[PodId] {
        &self.nodes.hosts[node].pods
    }

    /// Allocatable less what occupies it. Amounts may be negative.
    pub fn free(&self, node: NodeId) -> &Resources {
        &self.nodes.hosts[node].free[Among::Everyone]
    }

    /// Puts every remembered answer in doubt.
    fn unsettle(&mut self) {
        self.history.epoch += 1;
        self.changes.reach = true;
    }
}

//! The nodes, what is on them, and where a pod may go. It knows nothing of queues.
//!
//! Placing, gangs, holds and preemption all ask the same questions here. A trial is a run of `occupy`
//! and `vacate`, undone by their inverses.
#![allow(unused_variables)]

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

#[derive(Clone)]
pub struct Fleet {}

impl Fleet {
    pub fn new(packing: Packing) -> Self {
        todo!()
    }

    /// The id for a node's name, whether or not such a node exists: pods may be seen before their node, and
    /// outlive it. Until `set_node` it takes no new pods. Ids are dense.
    pub fn node_id(&mut self, name: &Name) -> NodeId {
        todo!()
    }

    /// Frees the id, for reuse, of a node that does not exist and that no pod occupies.
    pub fn forget_node(&mut self, node: NodeId) {
        todo!()
    }

    pub fn node_name(&self, node: NodeId) -> &Name {
        todo!()
    }

    /// The node as it was last set, if it exists.
    pub fn node(&self, node: NodeId) -> Option<&Node> {
        todo!()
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
        todo!()
    }

    /// The pods on it go on occupying its id.
    pub fn remove_node(&mut self, node: NodeId) {
        todo!()
    }

    pub fn set_namespace(&mut self, name: &Name, labels: Option<&Labels>) {
        todo!()
    }

    pub fn apply_storage(&mut self, event: StorageEvent) {
        todo!()
    }

    /// Adds a pod, on no node, or updates one where it is. The caller's ids are dense.
    pub fn set_pod(&mut self, pod: PodId, footprint: Footprint) {
        todo!()
    }

    /// Vacates it too, if it is on a node.
    pub fn remove_pod(&mut self, pod: PodId) {
        todo!()
    }

    pub fn footprint(&self, pod: PodId) -> &Footprint {
        todo!()
    }

    /// Puts a pod that is on no node on this one, fit or not, and assumes the volumes that it would get there.
    pub fn occupy(&mut self, pod: PodId, node: NodeId) {
        todo!()
    }

    /// The exact inverse of `occupy`.
    pub fn vacate(&mut self, pod: PodId) {
        todo!()
    }

    pub fn pods_on(&self, node: NodeId) -> &[PodId] {
        todo!()
    }

    /// Allocatable less what occupies it. Amounts may be negative.
    pub fn free(&self, node: NodeId) -> &Resources {
        todo!()
    }

    /// For a pod on no node. The id stays valid while some pod has that footprint, or until `Changes::classes`.
    pub fn class(&mut self, pod: PodId) -> ClassId {
        todo!()
    }

    /// The pools with a node where `could_fit` holds. Remembered for the class.
    pub fn pools(&mut self, pod: PodId) -> PoolSet {
        todo!()
    }

    /// Whether it would fit that node if only the daemons were there.
    pub fn could_fit(&mut self, pod: PodId, node: NodeId) -> bool {
        todo!()
    }

    /// Whether every hard constraint lets it go there now. Cheap enough to ask after each `vacate` of a trial.
    pub fn fits(&mut self, pod: PodId, node: NodeId) -> bool {
        todo!()
    }

    /// The best node in these pools where it fits now. A miss is remembered for the class, so asking again
    /// costs only as much as has changed since.
    pub fn find(&mut self, pod: PodId, pools: PoolSet) -> Option<NodeId> {
        todo!()
    }

    /// False only if no node of the pool has this much free. Nearly free of cost.
    pub fn may_fit(&self, pool: PoolId, size: &Resources) -> bool {
        todo!()
    }

    /// Whether another pod's arrival on some node could let it fit: it has required affinity or hard spread.
    pub fn awaits_pods(&self, pod: PodId) -> bool {
        todo!()
    }

    /// What must be written for the volumes that `occupy` assumed.
    pub fn volume_actions(&self, pod: PodId) -> Vec<VolumeAction> {
        todo!()
    }

    /// Names the constraints that rule the nodes out, with no figure that changes often. It is asked for each
    /// waiting class at each review, so it is remembered, and stays the same while pods merely come and go.
    pub fn explain(&mut self, pod: PodId) -> std::sync::Arc<str> {
        todo!()
    }

    pub fn take_changes(&mut self) -> Changes {
        todo!()
    }

    /// Checks the indexes against what they would be if built from scratch. Slow; for tests.
    pub fn audit(&self) -> Result<(), String> {
        todo!()
    }
}

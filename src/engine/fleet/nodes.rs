//! The table of nodes: what each has, what is left of it, and the sets that follow from that.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::packing::Packer;
use super::room::Room;
use super::sets::NodeSet;
use super::{Among, Pair};
use crate::prefetch::{prefetch, prefetch_text};
use crate::slab::{Slab, grown_to};
use crate::*;

pub(super) static CORDONED: Taint = no_schedule("node.kubernetes.io/unschedulable");
pub(super) static NOT_READY: Taint = no_schedule("node.kubernetes.io/not-ready");

const fn no_schedule(key: &'static str) -> Taint {
    Taint {
        key: Name::new_static(key),
        value: Name::new_static(""),
        effect: TaintEffect::NoSchedule,
    }
}

/// With those that its state stands for, which the node controller may not have added yet.
pub(super) fn taints(node: &Node) -> impl Iterator<Item = &Taint> {
    let implied = [node.cordoned.then_some(&CORDONED), (!node.ready).then_some(&NOT_READY)];
    node.taints.iter().chain(implied.into_iter().flatten())
}

/// A node's name, whether or not the node exists.
#[derive(Clone, Default)]
pub(super) struct Host {
    pub name: Name,
    pub node: Option<Node>,
    pub pool: Option<PoolId>,
    pub allocatable: Resources,
    pub free: Pair<Resources>,
    pub pods: Vec<PodId>,
    /// How many of `pods` are not daemons.
    pub workers: i32,
}

impl Host {
    /// What a pod's arrival reads beyond the record itself.
    pub fn prefetch_contents(&self) {
        prefetch_text(&self.name);
        self.pods.last().into_iter().for_each(prefetch);
        self.allocatable.prefetch_others();
        self.free[Among::Everyone].prefetch_others();
    }
}

#[derive(Clone)]
pub(super) struct Nodes {
    pub hosts: Slab<NodeId, Host>,
    ids: FxHashMap<Name, NodeId>,
    /// Counts changes to labels and taints.
    pub clock: u64,
    /// By node.
    pub changed_at: Vec<u64>,
    /// By pool.
    pub pools: Vec<NodeSet>,
    pub tainted: BTreeMap<Taint, NodeSet>,
    pub room: Pair<Room>,
    pub packer: Packer,
}

impl Nodes {
    pub fn new(packing: Packing) -> Self {
        Self {
            hosts: Slab::default(),
            ids: FxHashMap::default(),
            clock: 0,
            changed_at: Vec::new(),
            pools: Vec::new(),
            tainted: BTreeMap::new(),
            room: Pair::default(),
            packer: Packer::new(packing),
        }
    }

    pub fn id(&mut self, name: &Name) -> NodeId {
        self.ids.get(name).copied().unwrap_or_else(|| {
            let id = self.hosts.insert(Host { name: name.clone(), ..Host::default() });
            self.ids.insert(name.clone(), id);
            self.changed_at.resize(self.changed_at.len().max(id.0 as usize + 1), 0);
            id
        })
    }

    pub fn forget(&mut self, id: NodeId) {
        if self.hosts.get(id).is_some_and(|host| host.node.is_none() && host.pods.is_empty()) {
            self.ids.remove(&self.hosts.remove(id).name);
        }
    }

    /// The name and the node, if it exists.
    pub fn get(&self, id: NodeId) -> Option<(&Name, &Node)> {
        let host = self.hosts.get(id)?;
        Some((&host.name, host.node.as_ref()?))
    }

    pub fn existing(&self) -> impl Iterator<Item = (NodeId, &Name, &Node)> {
        self.hosts.iter().filter_map(|(id, host)| Some((id, &host.name, host.node.as_ref()?)))
    }

    pub fn pool(&self, pool: PoolId) -> &NodeSet {
        self.pools.get(pool.0 as usize).unwrap_or(NodeSet::EMPTY)
    }

    /// Those that have nodes.
    pub fn each_pool(&self) -> impl Iterator<Item = (PoolId, &NodeSet)> {
        (0..).map(PoolId).zip(&self.pools).filter(|(_, nodes)| !nodes.is_empty())
    }

    pub fn describe(&mut self, id: NodeId, node: Option<Node>) {
        let host = &mut self.hosts[id];
        for taint in host.node.iter().flat_map(taints) {
            if let Some(nodes) = self.tainted.get_mut(taint) {
                nodes.set(id, false);
                if nodes.is_empty() {
                    self.tainted.remove(taint);
                }
            }
        }
        for taint in node.iter().flat_map(taints) {
            self.tainted.entry(taint.clone()).or_default().set(id, true);
        }
        host.node = node;
        self.clock += 1;
        self.changed_at[id.0 as usize] = self.clock;
    }

    pub fn set_pool(&mut self, id: NodeId, pool: Option<PoolId>) {
        if let Some(before) = std::mem::replace(&mut self.hosts[id].pool, pool) {
            self.pools[before.0 as usize].set(id, false);
        }
        if let Some(pool) = pool {
            grown_to(&mut self.pools, pool).set(id, true);
        }
    }

    pub fn set_allocatable(&mut self, id: NodeId, allocatable: Resources) {
        let before = std::mem::replace(&mut self.hosts[id].allocatable, allocatable.clone());
        for among in Among::BOTH {
            self.add_room(id, among, &before, -1);
            self.add_room(id, among, &allocatable, 1);
        }
        self.packer.equip(id, &self.hosts[id]);
    }

    /// Charges a pod to a node, `by` 1 or -1.
    pub fn charge(&mut self, id: NodeId, requests: &Resources, daemon: bool, by: i32) {
        for &among in Among::counting(daemon) {
            self.add_room(id, among, requests, -by);
        }
        let host = &mut self.hosts[id];
        host.workers += if daemon { 0 } else { by };
        self.packer.rank(id, host);
    }

    fn add_room(&mut self, id: NodeId, among: Among, amounts: &Resources, times: i32) {
        let free = &mut self.hosts[id].free[among];
        for (resource, amount) in amounts.iter() {
            free.add(resource, amount * Amount::from(times));
            self.room[among].set(id, resource, free.get(resource));
        }
    }
}

//! Where a pod may go, and what is remembered of the answers.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::candidates::Candidates;
use super::intern::Id;
use super::pods::Class;
use super::sets::NodeSet;
use super::{Among, Changes, Fleet};
use crate::*;

/// Past this many nodes that gained room, a new search is as quick as a look at each.
const RELIEVED: usize = 32;

/// If a pod's volumes rule out this many tiers of the best nodes, few will do, and it is quicker to check all.
const TIERS_IN_TURN: usize = 64;

#[derive(Clone)]
pub(super) struct History {
    /// Counts the changes that could bear on any answer: to nodes, namespaces and daemons.
    pub epoch: u64,
    /// A ring of the last nodes that a pod left.
    relieved: [NodeId; RELIEVED],
    reliefs: u64,
    /// The classes whose pools can change within an epoch, with other pods or with storage.
    pub watched: FxHashSet<Id<Class>>,
    watched_at: Moment,
}

impl Default for History {
    fn default() -> Self {
        Self {
            epoch: 0,
            relieved: [NodeId(0); RELIEVED],
            reliefs: 0,
            watched: FxHashSet::default(),
            watched_at: Moment::default(),
        }
    }
}

impl History {
    pub fn relieve(&mut self, node: NodeId) {
        self.relieved[self.reliefs as usize % RELIEVED] = node;
        self.reliefs += 1;
    }

    fn relieved_since(&self, reliefs: u64) -> Option<impl Iterator<Item = NodeId>> {
        let nodes = (reliefs..self.reliefs).map(|at| self.relieved[at as usize % RELIEVED]);
        (self.reliefs - reliefs <= RELIEVED as u64).then_some(nodes)
    }
}

/// A reading of the fleet's clocks.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Moment {
    epoch: u64,
    census: u64,
    storage: u64,
}

#[derive(Clone, Default)]
pub(super) struct Memory {
    pools: Option<(PoolSet, Moment)>,
    miss: Option<Miss>,
    /// It lasts as long as `pools` does.
    pub explanation: Option<Arc<str>>,
}

#[derive(Clone, Copy)]
struct Miss {
    pools: PoolSet,
    at: Moment,
    reliefs: u64,
}

impl Fleet {
    /// The pools with a node where `could_fit` holds. Remembered for the class.
    pub fn pools(&mut self, pod: PodId) -> PoolSet {
        self.class_pools(self.pods[pod].class)
    }

    /// Whether it would fit that node if only the daemons were there.
    pub fn could_fit(&mut self, pod: PodId, node: NodeId) -> bool {
        self.admits(pod, node, Among::Daemons)
    }

    /// Whether every hard constraint lets it go there now. Cheap enough to ask after each `vacate` of a trial.
    pub fn fits(&mut self, pod: PodId, node: NodeId) -> bool {
        self.admits(pod, node, Among::Everyone)
    }

    /// The best node in these pools where it fits now. A miss is remembered for the class, so asking again
    /// costs only as much as has changed since.
    pub fn find(&mut self, pod: PodId, pools: PoolSet) -> Option<NodeId> {
        let class = self.pods[pod].class;
        let pools = match self.standing_miss(class, pools) {
            Some(missed) => missed,
            None => match self.search(class, pools) {
                Some(node) => return Some(node),
                None => pools,
            },
        };
        self.memory(class).miss =
            Some(Miss { pools, at: self.now(), reliefs: self.history.reliefs });
        None
    }

    /// False only if no node of the pool has this much free. Nearly free of cost.
    pub fn may_fit(&self, pool: PoolId, size: &Resources) -> bool {
        const LOOKS: usize = 64;
        let room = &self.nodes.room[Among::Everyone];
        let asked = || size.iter().filter(|&(_, amount)| amount > 0);
        let mut sets = SmallVec::<&NodeSet, 6>::new();
        sets.push(self.nodes.pool(pool));
        asked().for_each(|(resource, amount)| sets.push(room.roughly(resource, amount)));
        NodeSet::common(&sets).enumerate().any(|(looks, node)| {
            looks == LOOKS || asked().all(|(id, amount)| amount <= room.get(node, id).into())
        })
    }

    /// Whether another pod's arrival on some node could let it fit: it has required affinity or hard spread.
    pub fn awaits_pods(&self, pod: PodId) -> bool {
        let compiled = &self.profiles[self.classes.key(self.pods[pod].class).profile];
        !compiled.affinity.is_empty() || compiled.required_spread().next().is_some()
    }

    /// Not to be called in the middle of a trial.
    pub fn take_changes(&mut self) -> Changes {
        let now = self.now();
        if std::mem::replace(&mut self.history.watched_at, now) != now {
            for class in std::mem::take(&mut self.history.watched) {
                if self.classes[class].placed < self.classes.holders(class) {
                    self.history.watched.insert(class);
                    self.class_pools(class);
                } else {
                    self.classes[class].memory = None;
                }
            }
        }
        std::mem::take(&mut self.changes)
    }

    pub(super) fn nodes_of(&self, pools: PoolSet) -> Candidates {
        let chosen = self.nodes.each_pool().filter(|&(pool, _)| pools.contains(pool));
        Candidates::union(chosen.map(|(_, nodes)| nodes))
    }

    pub(super) fn memory(&mut self, class: Id<Class>) -> &mut Memory {
        self.classes[class].memory.get_or_insert_default()
    }

    fn now(&self) -> Moment {
        Moment { epoch: self.history.epoch, census: self.census.clock, storage: self.storage.clock }
    }

    fn admits(&mut self, pod: PodId, node: NodeId, among: Among) -> bool {
        if self.nodes.hosts.get(node).is_none_or(|host| host.pool.is_none()) {
            return false;
        }
        let (class, mut nodes) = (self.pods[pod].class, Candidates::one(node));
        self.sift(class, among, &mut nodes, &mut ());
        !nodes.is_empty() && self.needs(class, among).is_ok_and(|needs| needs.check(node).is_ok())
    }

    fn search(&mut self, class: Id<Class>, pools: PoolSet) -> Option<NodeId> {
        let mut nodes = self.nodes_of(pools);
        self.sift(class, Among::Everyone, &mut nodes, &mut ());
        if self.needs(class, Among::Everyone).ok()?.is_empty() {
            return self.best(class, nodes).iter().next();
        }
        // Volumes are checked node by node, so the best go first, and one that will do spares the rest.
        for _ in 0..TIERS_IN_TURN {
            let tier = self.best(class, nodes.clone());
            let needs = self.needs(class, Among::Everyone).ok()?;
            let found = tier.iter().find(|&node| needs.check(node).is_ok());
            if found.is_some() || tier.is_empty() {
                return found;
            }
            nodes.remove(&tier);
        }
        let needs = self.needs(class, Among::Everyone).ok()?;
        nodes.test(NodeSet::EMPTY, |node| needs.check(node).is_ok());
        self.best(class, nodes).iter().next()
    }

    /// The pools of the class's last miss, if they include these and nothing since can have helped.
    fn standing_miss(&self, id: Id<Class>, pools: PoolSet) -> Option<PoolSet> {
        let miss = self.classes[id].memory.as_ref()?.miss?;
        let class = self.classes.key(id);
        let (compiled, kin) = (&self.profiles[class.profile], &self.census.kins[class.kin]);
        let (tallies, then) = (&self.census.tallies, miss.at.census);
        let spread = compiled.required_spread().map(|spread| &spread.query);
        let mut counted = compiled.affinity.iter().chain(&compiled.anti_affinity).chain(spread);
        let stands = miss.at.epoch == self.history.epoch
            && (pools == miss.pools || pools.iter().all(|pool| miss.pools.contains(pool)))
            && (compiled.mounts.is_empty() || miss.at.storage == self.storage.clock)
            && kin.unlinked_at <= then
            && kin.queries.iter().all(|&query| tallies[query].owners_at <= then)
            && counted.all(|&query| tallies[query].members_at <= then)
            && self.history.relieved_since(miss.reliefs)?.all(|node| {
                let host = self.nodes.hosts.get(node);
                host.is_none_or(|host| !class.requests.fits_in(&host.free[Among::Everyone]))
            });
        stands.then_some(miss.pools)
    }

    pub(super) fn class_pools(&mut self, class: Id<Class>) -> PoolSet {
        let now = self.now();
        let known = self.memory(class).pools.filter(|(_, at)| at.epoch == now.epoch);
        let compiled = &self.profiles[self.classes.key(class).profile];
        let mut restocked = false;
        if let Some((pools, at)) = known {
            let tallies = &self.census.tallies;
            restocked = self.storage.changed_since(&compiled.mounts, at.storage);
            if !restocked && compiled.affinity.iter().all(|&id| tallies[id].members_at <= at.census)
            {
                return pools;
            }
        }
        if !compiled.affinity.is_empty() || !compiled.mounts.is_empty() {
            self.history.watched.insert(class);
        }
        let pools = self.reachable_pools(class);
        self.changes.reach |= known.is_some_and(|(before, _)| before != pools);
        let memory = self.memory(class);
        memory.pools = Some((pools, now));
        if restocked || known.is_none_or(|(before, _)| before != pools) {
            memory.explanation = None;
        }
        pools
    }

    fn reachable_pools(&mut self, class: Id<Class>) -> PoolSet {
        let mut nodes = self.nodes_of(PoolSet::ALL);
        self.sift(class, Among::Daemons, &mut nodes, &mut ());
        let Ok(needs) = self.needs(class, Among::Daemons) else { return PoolSet::default() };
        let reached = |pool: &NodeSet| {
            nodes.intersects(pool)
                && (needs.is_empty()
                    || nodes.iter().any(|node| pool.contains(node) && needs.check(node).is_ok()))
        };
        self.nodes.each_pool().filter(|(_, nodes)| reached(nodes)).map(|(pool, _)| pool).collect()
    }
}

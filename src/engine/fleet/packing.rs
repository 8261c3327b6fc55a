//! The choice among nodes that a pod likes equally.

use super::Among;
use super::candidates::Candidates;
use super::nodes::Host;
use super::sets::{NodeSet, Ranks};
use crate::{Amount, NodeId, Packing, ResourceId, Resources};

const FULLNESS_STEPS: u32 = 1024;

#[derive(Clone)]
pub(super) struct Packer {
    packing: Packing,
    /// For each resource that not every pod needs, the nodes that have it. Rarest first.
    equipped: Vec<(ResourceId, NodeSet)>,
    sized: NodeSet,
    fullness: Ranks,
    size: Ranks,
}

fn is_special(resource: ResourceId) -> bool {
    ![ResourceId::CPU, ResourceId::MEMORY, ResourceId::PODS].contains(&resource)
}

impl Packer {
    pub fn new(packing: Packing) -> Self {
        Self {
            packing,
            equipped: Vec::new(),
            sized: NodeSet::default(),
            fullness: Ranks::default(),
            size: Ranks::default(),
        }
    }

    /// For a node whose allocatable resources have changed from `before`.
    pub fn equip(&mut self, id: NodeId, before: &Resources, host: &Host) {
        let resources = before.iter().chain(host.allocatable.iter()).map(|(resource, _)| resource);
        for resource in resources.filter(|&resource| is_special(resource)) {
            let at = self.equipped.iter().position(|(held, _)| *held == resource);
            let at = at.unwrap_or_else(|| {
                self.equipped.push((resource, NodeSet::default()));
                self.equipped.len() - 1
            });
            self.equipped[at].1.set(id, host.allocatable.get(resource) > 0);
        }
        self.equipped.retain(|(_, nodes)| !nodes.is_empty());
        self.equipped.sort_by_key(|(resource, nodes)| (nodes.len(), *resource));
        self.sized.set(id, !host.allocatable.is_empty());
        self.size.set(id, size(host));
        self.rank(id, host);
    }

    pub fn rank(&mut self, id: NodeId, host: &Host) {
        self.fullness.set(id, fullness(host));
    }

    pub fn choose(&self, candidates: &mut Candidates, requests: &Resources) {
        for (resource, nodes) in &self.equipped {
            if requests.get(*resource) == 0 && nodes.len() < self.sized.len() {
                candidates.avoid(nodes);
            }
        }
        match self.packing {
            Packing::Pack => candidates.keep_highest(&self.fullness),
            Packing::Spread => candidates.keep_lowest(&self.fullness),
        }
        candidates.keep_highest(&self.size);
    }

    pub fn audit(&self, id: NodeId, host: &Host) -> bool {
        self.fullness.get(id) == fullness(host) && self.size.get(id) == size(host)
    }
}

/// Zero for a node with only daemons.
fn fullness(host: &Host) -> u32 {
    if host.workers == 0 {
        return 0;
    }
    let (mut common, mut special) = (0.0, 0.0_f64);
    for (resource, total) in host.allocatable.iter() {
        let free = host.free[Among::Everyone].get(resource).max(0);
        let used = 1.0 - float(free) / float(total);
        if is_special(resource) {
            special = special.max(used);
        } else {
            common += used;
        }
    }
    1 + ((common + special) / 4.0 * f64::from(FULLNESS_STEPS - 2)) as u32
}

fn size(host: &Host) -> u32 {
    (host.allocatable.get(ResourceId::CPU) / 1000).min(1023) as u32
}

fn float(amount: Amount) -> f64 {
    amount as i64 as f64
}

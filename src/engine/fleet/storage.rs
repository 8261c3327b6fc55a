//! Claims, volumes and attachments as they are, and as they will be once the pods on nodes are bound.

use rustc_hash::FxHashMap;

use super::Among;
use super::intern::{Id, Interner, adjust};
use super::nodes::Nodes;
use super::shelves::Shelves;
use super::volumes::Needs;
use crate::*;

pub(super) type ClaimId = Id<Key>;
pub(super) type VolumeId = Id<Name>;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Mount {
    /// With the UID that must control it, if it is ephemeral.
    Claim(ClaimId, Option<Name>),
    Disk(Disk),
}

pub(super) type Mounts = Box<[Mount]>;

/// A claim's name, whether or not the claim exists.
#[derive(Clone, Default)]
pub(super) struct ClaimEntry {
    pub claim: Option<Box<Claim>>,
    /// The volume that it names.
    pub volume: Option<VolumeId>,
    /// The volumes that name it.
    pub reserved: Vec<VolumeId>,
    /// The pods on nodes that use it.
    pub users: u32,
    /// How they will have it met, while it is unbound.
    pub assumed: Option<Choice>,
    /// The volume last assumed, so that undoing a trial brings the same one back.
    pub recent: Option<Name>,
    changed_at: u64,
}

/// How an unbound claim is to be met.
#[derive(Clone, PartialEq)]
pub(super) enum Choice {
    Existing(VolumeId),
    ProvisionFor(Name),
}

/// A volume's name, whether or not the volume exists.
#[derive(Clone, Default)]
pub(super) struct VolumeEntry {
    pub volume: Option<Box<Volume>>,
    /// The claims that name it.
    claims: Vec<ClaimId>,
    pub assumed_for: Option<ClaimId>,
}

#[derive(Clone, Default)]
pub(super) struct Storage {
    pub claims: Interner<Key, ClaimEntry>,
    pub volumes: Interner<Name, VolumeEntry>,
    pub classes: FxHashMap<Name, Box<StorageClass>>,
    pub unclaimed: Shelves<Name, VolumeId>,
    /// Whether each driver publishes its capacity.
    pub drivers: FxHashMap<Name, bool>,
    capacities: FxHashMap<Key, Box<StorageCapacity>>,
    /// The nodes of each capacity, by the largest volume that it has room for.
    pub room: Shelves<Key, Selector>,
    /// By node name.
    pub limits: FxHashMap<Name, Vec<(Name, u32)>>,
    attachments: FxHashMap<Name, (Name, VolumeId)>,
    /// By node name.
    pub attached: FxHashMap<Name, FxHashMap<VolumeId, i32>>,
    pub mounted: FxHashMap<NodeId, FxHashMap<Mount, i32>>,
    /// Counts every change that could let a pod fit.
    pub clock: u64,
    /// When something last changed that any unbound claim may depend on.
    supply_at: u64,
    limits_at: u64,
}

/// Returns whether that changed anything.
fn put<K: Eq + std::hash::Hash, V: PartialEq>(
    map: &mut FxHashMap<K, V>,
    key: K,
    value: Option<V>,
) -> bool {
    let changed = map.get(&key) != value.as_ref();
    match value {
        Some(value) => map.insert(key, value),
        None => map.remove(&key),
    };
    changed
}

/// Adds to a count in a map of maps, and forgets a map that is empty.
fn adjust_within<A, B>(maps: &mut FxHashMap<A, FxHashMap<B, i32>>, outer: &A, inner: B, by: i32)
where
    A: Clone + Eq + std::hash::Hash,
    B: Eq + std::hash::Hash,
{
    let counts = maps.entry(outer.clone()).or_default();
    adjust(counts, inner, by);
    if counts.is_empty() {
        maps.remove(outer);
    }
}

impl Storage {
    /// Returns whether that changed anything.
    pub fn apply(&mut self, event: StorageEvent) -> bool {
        let now = self.clock + 1;
        let (changed, stamp) = match event {
            StorageEvent::Claim(key, claim) => (self.set_claim(key, claim, now), None),
            StorageEvent::Volume(name, volume) => (self.set_volume(name, volume, now), None),
            StorageEvent::Attachment(name, attachment) => {
                (self.set_attachment(name, attachment), None)
            }
            StorageEvent::Class(name, class) => {
                (put(&mut self.classes, name, class), Some(&mut self.supply_at))
            }
            StorageEvent::Driver(name, publishes) => {
                (put(&mut self.drivers, name, publishes), Some(&mut self.supply_at))
            }
            StorageEvent::Capacity(key, capacity) => {
                (self.set_capacity(key, capacity), Some(&mut self.supply_at))
            }
            StorageEvent::AttachLimits(node, limits) => {
                let limits = limits.filter(|limits| !limits.is_empty());
                (put(&mut self.limits, node, limits), Some(&mut self.limits_at))
            }
        };
        if changed {
            self.clock = now;
            stamp.into_iter().for_each(|stamp| *stamp = now);
        }
        changed
    }

    /// Whether a pod with these mounts might have other nodes than it had then, if it were alone.
    pub fn changed_since(&self, mounts: &[Mount], then: u64) -> bool {
        mounts.iter().any(|mount| {
            self.limits_at > then
                || matches!(mount, Mount::Claim(id, _) if {
                    let entry = &self.claims[*id];
                    entry.changed_at > then || (entry.volume.is_none() && self.supply_at > then)
                })
        })
    }

    fn set_claim(&mut self, key: Key, claim: Option<Box<Claim>>, now: u64) -> bool {
        let id = self.claims.acquire(key);
        let changed = self.claims[id].claim != claim;
        if changed {
            let named = claim.as_ref().and_then(|claim| claim.volume.clone());
            let volume = named.map(|name| self.volumes.acquire(name));
            let entry = &mut self.claims[id];
            let same =
                matches!((&entry.claim, &claim), (Some(old), Some(new)) if old.uid == new.uid);
            let settled = !same
                || claim
                    .as_ref()
                    .is_some_and(|claim| claim.volume.is_some() && claim.bind_completed);
            let (exists, existed) = (claim.is_some(), entry.claim.is_some());
            (entry.claim, entry.changed_at) = (claim, now);
            if let Some(before) = std::mem::replace(&mut entry.volume, volume) {
                self.volumes[before].claims.retain(|&claim| claim != id);
                self.volumes.release(before);
            }
            if let Some(volume) = volume {
                self.volumes[volume].claims.push(id);
            }
            if settled {
                self.unassume(id);
                self.claims[id].recent = None;
            }
            match (existed, exists) {
                (false, true) => drop(self.claims.hold(id)),
                (true, false) => drop(self.claims.release(id)),
                _ => {}
            }
        }
        self.claims.release(id);
        changed
    }

    fn set_volume(&mut self, name: Name, volume: Option<Box<Volume>>, now: u64) -> bool {
        let id = self.volumes.acquire(name);
        let changed = self.volumes[id].volume != volume;
        if changed {
            if let Some(before) = self.volumes[id].volume.take() {
                self.file(id, &before, false, now);
                self.volumes.release(id);
            }
            if let Some(volume) = volume {
                self.file(id, &volume, true, now);
                self.volumes[id].volume = Some(volume);
                self.volumes.hold(id);
            }
            for &claim in &self.volumes[id].claims {
                self.claims[claim].changed_at = now;
            }
        }
        self.volumes.release(id);
        changed
    }

    /// Enters a volume under the claim that it names, or else on the shelves; or takes it out.
    fn file(&mut self, id: VolumeId, volume: &Volume, present: bool, now: u64) {
        if let Some(reference) = &volume.claim {
            let claim = self.claims.acquire(reference.key.clone());
            let entry = &mut self.claims[claim];
            entry.changed_at = now;
            if present {
                entry.reserved.push(id);
            } else {
                entry.reserved.retain(|&reserved| reserved != id);
                // The hold just taken, and the one from its entry.
                self.claims.release(claim);
                self.claims.release(claim);
            }
            return;
        }
        self.supply_at = now;
        let place = (volume.size, self.volumes.key(id).clone());
        let anywhere = [NodeTerm::default()];
        for term in volume.node_affinity.as_deref().unwrap_or(&anywhere) {
            self.unclaimed.set(&volume.class, &term.labels, place.clone(), present.then_some(id));
        }
    }

    fn set_capacity(&mut self, key: Key, capacity: Option<Box<StorageCapacity>>) -> bool {
        for (filed, present) in [(self.capacities.get(&key), false), (capacity.as_ref(), true)] {
            if let Some(StorageCapacity { class, nodes: Some(nodes), largest: Some(size) }) =
                filed.map(Box::as_ref)
            {
                self.room.set(class, nodes, (*size, key.clone()), present.then(|| nodes.clone()));
            }
        }
        put(&mut self.capacities, key, capacity)
    }

    fn set_attachment(&mut self, name: Name, attachment: Option<Box<Attachment>>) -> bool {
        let now =
            attachment.map(|attachment| (attachment.node, self.volumes.acquire(attachment.volume)));
        if let Some((node, volume)) = &now {
            adjust_within(&mut self.attached, node, *volume, 1);
        }
        if let Some((node, volume)) = self.attachments.get(&name) {
            adjust_within(&mut self.attached, node, *volume, -1);
            self.volumes.release(*volume);
        }
        put(&mut self.attachments, name, now)
    }

    pub fn acquire_mounts(&mut self, namespace: &Name, volumes: &[PodVolume]) -> Mounts {
        let mut claim =
            |name: &Name| self.claims.acquire(Key::new(namespace.clone(), name.clone()));
        let mounts = volumes.iter().filter_map(|volume| match volume {
            PodVolume::Claim(name) => Some(Mount::Claim(claim(name), None)),
            PodVolume::Ephemeral { claim: name, pod_uid } => {
                Some(Mount::Claim(claim(name), Some(pod_uid.clone())))
            }
            PodVolume::Attached(disk) => Some(Mount::Disk(disk.clone())),
            PodVolume::Exclusive { .. } => None,
        });
        mounts.collect()
    }

    pub fn release_mounts(&mut self, mounts: &[Mount]) {
        for claim in claims(mounts) {
            self.claims.release(claim);
        }
    }

    pub fn mount(&mut self, mounts: &[Mount], node: NodeId, nodes: &Nodes) {
        if mounts.is_empty() {
            return;
        }
        let needs = Needs::new(self, nodes, mounts, Among::Everyone);
        let choices = needs.and_then(|needs| needs.choose(node)).unwrap_or_default();
        for (id, choice) in choices {
            if self.claims[id].assumed.as_ref() == Some(&choice) {
                continue;
            }
            self.unassume(id);
            if let Choice::Existing(volume) = choice {
                self.volumes.hold(volume);
                self.volumes[volume].assumed_for = Some(id);
                self.claims[id].recent = Some(self.volumes.key(volume).clone());
            }
            self.claims[id].assumed = Some(choice);
        }
        claims(mounts).for_each(|claim| self.claims[claim].users += 1);
        mounts.iter().for_each(|mount| adjust_within(&mut self.mounted, &node, mount.clone(), 1));
        // A pod that shares a claim with this one needs no further attachment here.
        self.clock += 1;
    }

    pub fn unmount(&mut self, mounts: &[Mount], node: NodeId) {
        for mount in mounts {
            adjust_within(&mut self.mounted, &node, mount.clone(), -1);
            self.clock += 1;
        }
        for claim in claims(mounts) {
            self.claims[claim].users -= 1;
            if self.claims[claim].users == 0 {
                self.unassume(claim);
            }
        }
    }

    fn unassume(&mut self, claim: ClaimId) {
        if let Some(Choice::Existing(volume)) = self.claims[claim].assumed.take() {
            self.volumes[volume].assumed_for.take_if(|assumed| *assumed == claim);
            self.volumes.release(volume);
        }
    }
}

pub(super) fn claims(mounts: &[Mount]) -> impl Iterator<Item = ClaimId> {
    mounts.iter().filter_map(|mount| match mount {
        Mount::Claim(claim, _) => Some(*claim),
        Mount::Disk(_) => None,
    })
}

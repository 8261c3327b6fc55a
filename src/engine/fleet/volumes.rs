//! Whether a pod can have its volumes on a node, and which it would get.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::filters::any_matches;
use super::intern::Id;
use super::nodes::Nodes;
use super::pods::{Class, Record};
use super::storage::{Choice, ClaimId, Mount, Storage, VolumeId, claims};
use super::{Among, Fleet};
use crate::*;

const NO_PROVISIONER: &str = "kubernetes.io/no-provisioner";

/// Each label that ties a volume to a zone or region, and the one that stands in for it on a node.
const ZONE_LABELS: [(&str, &str); 4] = [
    ("failure-domain.beta.kubernetes.io/zone", "topology.kubernetes.io/zone"),
    ("failure-domain.beta.kubernetes.io/region", "topology.kubernetes.io/region"),
    ("topology.kubernetes.io/zone", "topology.kubernetes.io/zone"),
    ("topology.kubernetes.io/region", "topology.kubernetes.io/region"),
];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Obstacle {
    Claim(ClaimId, Trouble),
    AttachLimit,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Trouble {
    Missing,
    Lost,
    Deleting,
    Foreign,
    Unbound,
    VolumeMissing,
    InUse,
    Affinity,
    Zone,
    SelectedElsewhere,
    NoVolume,
    Topology,
    Capacity,
}

/// What a pod's volumes ask of a node.
pub(super) struct Needs<'a> {
    storage: &'a Storage,
    nodes: &'a Nodes,
    mounts: &'a [Mount],
    among: Among,
    bound: Vec<(ClaimId, &'a Volume)>,
    /// Smallest first, so that a small claim does not take the only large volume.
    unbound: Vec<Unbound<'a>>,
}

struct Unbound<'a> {
    id: ClaimId,
    claim: &'a Claim,
    class: &'a StorageClass,
}

/// What takes one of a driver's attachments.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Attachable<'a> {
    Disk(&'a Name),
    Unbound(ClaimId),
}

type Choices = SmallVec<(ClaimId, Choice), 2>;

impl<'a> Needs<'a> {
    /// Fails if no node will do.
    pub fn new(
        storage: &'a Storage,
        nodes: &'a Nodes,
        mounts: &'a [Mount],
        among: Among,
    ) -> Result<Self, Obstacle> {
        let mut needs =
            Self { storage, nodes, mounts, among, bound: Vec::new(), unbound: Vec::new() };
        for mount in mounts {
            if let Mount::Claim(id, owner) = mount {
                needs.add(*id, owner.as_ref()).map_err(|trouble| Obstacle::Claim(*id, trouble))?;
            }
        }
        needs.unbound.sort_by_key(|unbound| unbound.claim.size);
        Ok(needs)
    }

    fn add(&mut self, id: ClaimId, owner: Option<&Name>) -> Result<(), Trouble> {
        let storage = self.storage;
        let entry = &storage.claims[id];
        let claim = entry.claim.as_deref().ok_or(Trouble::Missing)?;
        require(!claim.lost, Trouble::Lost)?;
        require(!claim.deleting, Trouble::Deleting)?;
        require(owner.is_none() || owner == claim.controller.as_ref(), Trouble::Foreign)?;
        let taken = claim.access.read_write_once_pod && entry.users > 0;
        require(!taken || self.among == Among::Daemons, Trouble::InUse)?;
        if let Some(volume) = entry.volume {
            require(claim.bind_completed, Trouble::Unbound)?;
            self.bound.push((id, storage.volume(volume).ok_or(Trouble::VolumeMissing)?));
        } else if self.unbound.iter().all(|unbound| unbound.id != id) {
            let class = storage.classes.get(&claim.class).filter(|class| class.waits_for_consumer);
            let class = class.ok_or(Trouble::Unbound)?;
            self.unbound.push(Unbound { id, claim, class });
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.mounts.is_empty()
    }

    pub fn check(&self, id: NodeId) -> Result<(), Obstacle> {
        let Some((name, node)) = self.nodes.get(id).filter(|_| !self.is_empty()) else {
            return Ok(());
        };
        for &(claim, volume) in &self.bound {
            check_reach(volume, name, &node.labels)
                .map_err(|trouble| Obstacle::Claim(claim, trouble))?;
        }
        self.choose(id)?;
        require(self.within_limits(id, name), Obstacle::AttachLimit)
    }

    /// How each unbound claim would be met there.
    pub fn choose(&self, id: NodeId) -> Result<Choices, Obstacle> {
        let mut choices = Choices::new();
        let Some((name, node)) = self.nodes.get(id) else { return Ok(choices) };
        for unbound in &self.unbound {
            let choice = self.meet(unbound, name, node, &choices);
            choices.push((
                unbound.id,
                choice.map_err(|trouble| Obstacle::Claim(unbound.id, trouble))?,
            ));
        }
        Ok(choices)
    }

    fn meet(
        &self,
        unbound: &Unbound,
        name: &Name,
        node: &Node,
        chosen: &Choices,
    ) -> Result<Choice, Trouble> {
        let entry = &self.storage.claims[unbound.id];
        let assumed = entry.assumed.as_ref().filter(|_| self.among == Among::Everyone);
        let selected = match assumed {
            Some(Choice::ProvisionFor(node)) => Some(node),
            _ => None,
        };
        if let Some(selected) = unbound.claim.selected_node.as_ref().or(selected) {
            require(selected == name, Trouble::SelectedElsewhere)?;
            return self.provision(unbound, name, node);
        }
        // A volume that names the claim will be bound to it whatever is chosen here.
        let promised =
            entry.reserved.iter().copied().find(|&id| self.is_reserved(id, unbound.claim));
        let promised = promised.or(match assumed {
            Some(&Choice::Existing(id)) if self.is_free(id, unbound) => Some(id),
            _ => None,
        });
        if let Some(id) = promised {
            check_reach(
                self.storage.volume(id).ok_or(Trouble::VolumeMissing)?,
                name,
                &node.labels,
            )?;
            return Ok(Choice::Existing(id));
        }

        let usable = |id: VolumeId| {
            self.is_free(id, unbound)
                && self.storage.volume(id).is_some_and(|volume| volume.reaches(name, &node.labels))
                && chosen.iter().all(|(_, choice)| *choice != Choice::Existing(id))
        };
        let recent = entry.recent.as_ref().filter(|_| self.among == Among::Everyone);
        let recent =
            recent.and_then(|name| self.storage.volumes.find(name)).filter(|&id| usable(id));
        let Claim { class, size, .. } = unbound.claim;
        let smallest = || self.storage.unclaimed.smallest(class, node, *size, |&id| usable(id));
        match recent.or_else(|| smallest().copied()) {
            Some(id) => Ok(Choice::Existing(id)),
            None => self.provision(unbound, name, node),
        }
    }

    fn provision(&self, unbound: &Unbound, name: &Name, node: &Node) -> Result<Choice, Trouble> {
        let StorageClass { provisioner, allowed_topologies: allowed, .. } = unbound.class;
        require(!provisioner.is_empty() && provisioner != NO_PROVISIONER, Trouble::NoVolume)?;
        let reached = |nodes: &Selector| nodes.matches(&node.labels);
        let allows = |term: &Selector| !term.0.is_empty() && reached(term);
        require(allowed.is_empty() || allowed.iter().any(allows), Trouble::Topology)?;
        let Claim { class, size, .. } = unbound.claim;
        if *size > 0 && self.storage.drivers.get(provisioner) == Some(&true) {
            self.storage.room.smallest(class, node, *size, reached).ok_or(Trouble::Capacity)?;
        }
        Ok(Choice::ProvisionFor(name.clone()))
    }

    fn is_reserved(&self, id: VolumeId, claim: &Claim) -> bool {
        self.storage.volume(id).is_some_and(|volume| {
            let uid = volume.claim.as_ref().and_then(|reference| reference.uid.as_ref());
            uid.is_none_or(|uid| *uid == claim.uid) && suits(volume, claim)
        })
    }

    fn is_free(&self, id: VolumeId, unbound: &Unbound) -> bool {
        let (entry, claim) = (&self.storage.volumes[id], unbound.claim);
        (self.among == Among::Daemons
            || entry.assumed_for.is_none_or(|holder| holder == unbound.id))
            && entry.volume.as_ref().is_some_and(|volume| {
                volume.claim.is_none()
                    && volume.available
                    && suits(volume, claim)
                    && volume.access.covers(claim.access)
                    && claim.selector.matches(&volume.labels)
            })
    }

    /// A node that is over a limit still takes a pod that needs no further attachment.
    fn within_limits(&self, id: NodeId, name: &Name) -> bool {
        let storage = self.storage;
        let Some(limits) = storage.limits.get(name) else { return true };
        let others = self.among == Among::Everyone;
        let mounted = storage.mounted.get(&id).filter(|_| others);
        let attached = storage.attached.get(name).filter(|_| others);
        let at_most =
            self.mounts.len() + mounted.map_or(0, |m| m.len()) + attached.map_or(0, |a| a.len());
        limits.iter().filter(|(_, limit)| at_most > *limit as usize).all(|(driver, limit)| {
            let of_driver = |(by, what): (&Name, Attachable<'a>)| (by == driver).then_some(what);
            let mounted =
                mounted.into_iter().flatten().filter_map(|(mount, _)| storage.attachable(mount));
            let attached = attached.into_iter().flatten().filter_map(|(&id, _)| storage.disk(id));
            let mut all: FxHashSet<_> = mounted.chain(attached).filter_map(of_driver).collect();
            let before = all.len();
            all.extend(
                self.mounts
                    .iter()
                    .filter_map(|mount| storage.attachable(mount))
                    .filter_map(of_driver),
            );
            all.len() == before || all.len() <= *limit as usize
        })
    }
}

fn require<E>(condition: bool, otherwise: E) -> Result<(), E> {
    condition.ok_or(otherwise)
}

fn suits(volume: &Volume, claim: &Claim) -> bool {
    !volume.deleting
        && volume.class == claim.class
        && volume.size >= claim.size
        && volume.block == claim.block
        && volume.attributes_class == claim.attributes_class
}

fn check_reach(volume: &Volume, name: &Name, labels: &Labels) -> Result<(), Trouble> {
    let affinity = volume.node_affinity.as_ref();
    require(affinity.is_none_or(|terms| any_matches(terms, name, labels)), Trouble::Affinity)?;
    let in_zone = ZONE_LABELS.iter().all(|(key, newer)| {
        let Some(listed) = volume.labels.get(key) else { return true };
        let mut zones = listed.split("__").map(str::trim);
        let here = labels.get(key).or_else(|| labels.get(newer));
        // Kubernetes ignores a list with an empty entry.
        zones.clone().any(str::is_empty) || here.is_some_and(|here| zones.any(|zone| zone == here))
    });
    require(in_zone || ZONE_LABELS.iter().all(|(key, _)| labels.get(key).is_none()), Trouble::Zone)
}

impl Volume {
    /// Whether a pod on the node with this name and these labels can use it.
    pub fn reaches(&self, node: &Name, labels: &Labels) -> bool {
        check_reach(self, node, labels).is_ok()
    }
}

impl Storage {
    fn volume(&self, id: VolumeId) -> Option<&Volume> {
        self.volumes[id].volume.as_deref()
    }

    fn disk(&self, id: VolumeId) -> Option<(&Name, Attachable<'_>)> {
        let disk = self.volume(id)?.disk.as_ref()?;
        Some((&disk.driver, Attachable::Disk(&disk.handle)))
    }

    /// With its driver. A claim with no volume yet counts against its class's provisioner.
    fn attachable<'a>(&'a self, mount: &'a Mount) -> Option<(&'a Name, Attachable<'a>)> {
        match *mount {
            Mount::Disk(ref disk) => Some((&disk.driver, Attachable::Disk(&disk.handle))),
            Mount::Claim(id, _) => match self.claims[id].volume {
                Some(volume) if self.volume(volume).is_some() => self.disk(volume),
                _ => {
                    let class = self.classes.get(&self.claims[id].claim.as_ref()?.class)?;
                    Some((&class.provisioner, Attachable::Unbound(id)))
                }
            },
        }
    }

    fn action(&self, id: ClaimId, choice: Choice) -> Option<VolumeAction> {
        let entry = &self.claims[id];
        let (claim, claim_uid) = (self.claims.key(id).clone(), entry.claim.as_ref()?.uid.clone());
        Some(match choice {
            Choice::ProvisionFor(node) => VolumeAction::Provision { claim, claim_uid, node },
            Choice::Existing(id) => VolumeAction::Bind {
                claim,
                claim_uid,
                volume: self.volumes.key(id).clone(),
                // For a volume that has gone since, the action is given all the same, and fails.
                version: self.volume(id).map_or_default(|volume| volume.version.clone()),
                reserved: entry.reserved.contains(&id),
            },
        })
    }

    pub fn describe(&self, obstacle: Obstacle) -> String {
        let Obstacle::Claim(id, trouble) = obstacle else {
            return "the limit of attached volumes is reached".into();
        };
        let text = match trouble {
            Trouble::Missing => "does not exist",
            Trouble::Lost => "has lost its volume",
            Trouble::Deleting => "is being deleted",
            Trouble::Foreign => "was not created for this pod",
            Trouble::Unbound => "is not bound, and has no storage class that waits for a pod",
            Trouble::VolumeMissing => "is bound to a volume that does not exist",
            Trouble::InUse => "is ReadWriteOncePod and in use by another pod",
            Trouble::Affinity => "has a volume whose node affinity does not match",
            Trouble::Zone => "has a volume in another zone or region",
            Trouble::SelectedElsewhere => "is being provisioned for another node",
            Trouble::NoVolume => "finds no available volume",
            Trouble::Topology => "is outside its storage class's allowed topologies",
            Trouble::Capacity => "finds too little storage capacity",
        };
        format!("PersistentVolumeClaim {} {text}", self.claims.key(id).name)
    }
}

impl Fleet {
    /// What must be written for the volumes that `occupy` assumed.
    pub fn volume_actions(&self, pod: PodId) -> Vec<VolumeAction> {
        let Record { class, node: Some(node), .. } = self.pods[pod] else { return Vec::new() };
        let mut actions = Vec::new();
        for id in claims(self.mounts(class)) {
            let entry = &self.storage.claims[id];
            // A claim that was made again since has nothing assumed, and the pod must still wait for it.
            let fresh = || Choice::ProvisionFor(self.node_name(node).clone());
            let choice = entry.assumed.clone().or_else(|| entry.volume.is_none().then(fresh));
            let action = choice.and_then(|choice| self.storage.action(id, choice));
            actions.extend(action.filter(|action| !actions.contains(action)));
        }
        actions
    }

    pub(super) fn needs(&self, class: Id<Class>, among: Among) -> Result<Needs<'_>, Obstacle> {
        Needs::new(&self.storage, &self.nodes, self.mounts(class), among)
    }

    fn mounts(&self, class: Id<Class>) -> &[Mount] {
        &self.profiles[self.classes.key(class).profile].mounts
    }
}

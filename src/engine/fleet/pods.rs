//! Pods, their classes, and their coming to and going from nodes.

use super::census::Kin;
use super::intern::{Id, Interner};
use super::profile::Profile;
use super::search::Memory;
use super::{Among, Fleet, Footprint, FootprintRef};
use crate::prefetch::{prefetch, prefetch_text};
use crate::*;

#[derive(Clone, Copy)]
pub(super) struct Record {
    pub labels: Id<Labels>,
    pub class: Id<Class>,
    pub node: Option<NodeId>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Class {
    pub profile: Id<Profile>,
    pub kin: Id<Kin>,
    pub requests: Resources,
}

#[derive(Clone, Default)]
pub(super) struct ClassState {
    /// How many of its pods are on nodes.
    pub placed: u32,
    pub memory: Option<Box<Memory>>,
}

/// Pods' labels. Sets that differ, as a StatefulSet's do, still share their long strings.
#[derive(Clone, Default)]
pub(super) struct LabelSets {
    pub sets: Interner<Labels>,
    pub strings: Interner<Name>,
}

impl LabelSets {
    fn acquire(&mut self, labels: &Labels) -> Id<Labels> {
        self.sets.share(labels).unwrap_or_else(|| {
            let mut share = |text: &Name| {
                if !text.is_heap_allocated() {
                    return text.clone();
                }
                let id = self.strings.acquire(text.clone());
                self.strings.key(id).clone()
            };
            let shared = labels.iter().map(|(key, value)| (share(key), share(value))).collect();
            self.sets.insert(shared, ())
        })
    }

    fn release(&mut self, id: Id<Labels>) {
        let Some((labels, ())) = self.sets.release(id) else { return };
        let strings = labels.iter().flat_map(|(key, value)| [key, value]);
        for text in strings.filter(|text| text.is_heap_allocated()) {
            if let Some(id) = self.strings.find(text) {
                self.strings.release(id);
            }
        }
    }
}

impl Fleet {
    /// Adds a pod, on no node, or updates one where it is. The caller's ids are dense.
    pub fn set_pod(&mut self, pod: PodId, footprint: Footprint) {
        let Footprint { namespace, labels, requests, constraints, daemon, terminating, .. } =
            footprint;
        let profile = self.acquire_profile(Profile {
            namespace: namespace.clone(),
            own_labels: Profile::own_labels(&constraints, &labels),
            constraints,
            locality: footprint.locality,
            locality_required: footprint.locality_required,
        });
        if self.census.take_keys_changed() {
            self.reclassify();
        }
        let kin = Kin { namespace, labels: self.census.project(&labels), terminating, daemon };
        let class = self.acquire_class(profile, kin, requests);
        let labels = self.labels.acquire(&labels);
        let Some(before) = self.pods.get(pod).copied() else {
            self.pods.insert(pod, Record { labels, class, node: None });
            return;
        };
        if let Some(node) = before.node.filter(|_| before.class != class) {
            self.charge(before.class, node, -1);
            self.charge(class, node, 1);
            self.changes.relieved = true;
        }
        self.pods.insert(pod, Record { labels, class, ..before });
        self.labels.release(before.labels);
        self.release_class(before.class);
    }

    /// Vacates it too, if it is on a node.
    pub fn remove_pod(&mut self, pod: PodId) {
        let Some(&record) = self.pods.get(pod) else { return };
        self.changes.relieved |= record.node.is_some();
        self.vacate(pod);
        self.pods.remove(pod);
        self.labels.release(record.labels);
        self.release_class(record.class);
    }

    pub fn footprint(&self, pod: PodId) -> FootprintRef<'_> {
        let record = self.pods[pod];
        let class = self.classes.key(record.class);
        let (profile, kin) = (self.profiles.key(class.profile), self.census.kins.key(class.kin));
        FootprintRef {
            namespace: &profile.namespace,
            labels: self.labels.sets.key(record.labels),
            requests: &class.requests,
            constraints: &profile.constraints,
            daemon: kin.daemon,
            terminating: kin.terminating,
            locality: &profile.locality,
            locality_required: profile.locality_required,
        }
    }

    /// Puts a pod that is on no node on this one, fit or not, and assumes the volumes that it would get there.
    pub fn occupy(&mut self, pod: PodId, node: NodeId) {
        self.vacate(pod);
        let Some(record) = self.pods.get_mut(pod) else { return };
        record.node = Some(node);
        let class = record.class;
        self.nodes.hosts[node].prefetch_contents();
        self.nodes.hosts[node].pods.push(pod);
        self.charge(class, node, 1);
    }

    /// The exact inverse of `occupy`.
    pub fn vacate(&mut self, pod: PodId) {
        let Some(record) = self.pods.get_mut(pod) else { return };
        let (class, Some(node)) = (record.class, record.node.take()) else { return };
        let pods = &mut self.nodes.hosts[node].pods;
        if let Some(at) = pods.iter().rposition(|&held| held == pod) {
            pods.remove(at);
        }
        self.charge(class, node, -1);
    }

    /// The id stays valid while some pod has that footprint, or until `Changes::classes`.
    pub fn class(&self, pod: PodId) -> ClassId {
        ClassId(self.pods[pod].class.0)
    }

    pub(crate) fn foresee_class(&self, class: ClassId) {
        self.classes.prefetch(usize::from(class).into());
    }

    pub(crate) fn foresee_node(&self, node: NodeId) {
        self.nodes.hosts.prefetch(node);
        self.nodes.room[Among::Everyone].prefetch(node);
    }

    /// After `foresee_class`.
    pub(crate) fn foresee_placing(&self, pod: PodId, id: ClassId) {
        self.pods.prefetch(pod);
        if let Some(class) = self.classes.get(usize::from(id).into()) {
            self.profiles.prefetch(class.profile);
            self.census.kins.prefetch(class.kin);
            self.memory_of(id).into_iter().for_each(prefetch);
        }
    }

    /// After `foresee_placing`.
    pub(crate) fn foresee_explaining(&self, class: ClassId) {
        let memory = self.memory_of(class);
        memory.and_then(|memory| memory.explanation.as_deref()).into_iter().for_each(prefetch_text);
    }

    fn memory_of(&self, class: ClassId) -> Option<&Memory> {
        let id = usize::from(class).into();
        self.classes.get(id).and_then(|_| self.classes[id].memory.as_deref())
    }

    /// Enters a pod of this class in every index, `by` 1, or takes it out, `by` -1.
    fn charge(&mut self, id: Id<Class>, node: NodeId, by: i32) {
        let (class, state) = self.classes.entry(id);
        state.placed = state.placed.wrapping_add_signed(by);
        let compiled = &self.profiles[class.profile];
        let daemon = self.census.kins.key(class.kin).daemon;
        self.nodes.charge(node, &class.requests, daemon, by);
        self.census.count(class.kin, &compiled.owned, node, by);
        for &slot in &compiled.held {
            Among::counting(daemon).iter().for_each(|&among| self.slots[slot][among].add(node, by));
        }
        if by > 0 {
            self.storage.mount(&compiled.mounts, node, &self.nodes);
        } else {
            self.storage.unmount(&compiled.mounts, node);
            self.history.relieve(node);
        }
        if daemon {
            self.unsettle();
        }
    }

    /// Enters the pods on a node in the census alone, or takes them out.
    pub(super) fn count_pods_on(&mut self, node: NodeId, by: i32) {
        for &pod in &self.nodes.hosts[node].pods {
            let class = self.classes.key(self.pods[pod].class);
            self.census.count(class.kin, &self.profiles[class.profile].owned, node, by);
        }
    }

    /// Takes over the caller's hold on the profile.
    fn acquire_class(&mut self, profile: Id<Profile>, kin: Kin, requests: Resources) -> Id<Class> {
        let class = Class { profile, kin: self.census.acquire_kin(kin), requests };
        let Some(id) = self.classes.share(&class) else {
            return self.classes.insert(class, ClassState::default());
        };
        self.census.release_kin(class.kin);
        self.release_profile(profile);
        id
    }

    fn release_class(&mut self, id: Id<Class>) {
        if let Some((class, _)) = self.classes.release(id) {
            self.history.watched.remove(&id);
            self.census.release_kin(class.kin);
            self.release_profile(class.profile);
        }
    }

    /// Moves each pod to the class that the labels which selectors now read give it.
    fn reclassify(&mut self) {
        let moved = self.pods.iter().filter_map(|(pod, record)| {
            let labels = self.census.project(self.labels.sets.key(record.labels));
            let kin = self.census.kins.key(self.classes.key(record.class).kin);
            (kin.labels != labels).then(|| (pod, *record, Kin { labels, ..kin.clone() }))
        });
        for (pod, before, kin) in moved.collect::<Vec<_>>() {
            let Class { profile, kin: old_kin, requests } = self.classes.key(before.class).clone();
            let profile = self.profiles.hold(profile);
            let class = self.acquire_class(profile, kin, requests);
            if let Some(node) = before.node {
                self.census.count(old_kin, &[], node, -1);
                self.census.count(self.classes.key(class).kin, &[], node, 1);
                self.classes[before.class].placed -= 1;
                self.classes[class].placed += 1;
            }
            self.pods.insert(pod, Record { class, ..before });
            self.release_class(before.class);
            self.changes.classes = true;
        }
    }
}

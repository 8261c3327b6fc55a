//! Takes events in. It records facts and marks what they touch; `settle` draws the conclusions.

use std::time::Duration;

use super::Engine;
use super::identity::{Claims, read_stamp};
use super::state::*;
use crate::fleet::Footprint;
use crate::index::KeyHash;
use crate::*;

const NO_DEVICE_CLAIMS: Name =
    Name::new_static("fairq does not allocate device claims (spec.resourceClaims)");

const FIRST_REFUSAL_RESPITE: Duration = Duration::from_secs(60);

impl Engine {
    /// Takes note of a change. Cheap: the work that follows is done once for a batch, by `step`.
    pub fn apply(&mut self, event: Event, now: Time) {
        self.now = self.now.max(now);
        match event {
            Event::Queue(name, queue) => self.tree.set(name, queue),
            Event::Namespace(name, labels) => self.set_namespace(name, labels),
            Event::Node(name, node) => self.set_node(&name, node.map(|node| *node)),
            Event::Pod(uid, Some(pod)) => self.set_pod(uid, *pod),
            Event::Pod(uid, None) => self.remove_pod_by_uid(&uid),
            Event::Application(key, object) => self.set_application(key, object),
            Event::PodGroup(key, min_member) => self.set_pod_group(key, min_member),
            Event::Budget(key, budget) => self.set_budget(key, budget),
            Event::Storage(event) => {
                self.fleet.apply_storage(event);
                self.dirty.fleet = true;
            }
            Event::BindFailed(uid) => self.take_back_binding(&uid),
            Event::EvictionRefused { uid, by_budget } => self.spare(&uid, by_budget),
        }
    }

    fn set_namespace(&mut self, name: Name, labels: Option<Labels>) {
        if self.namespaces.get(&name) == labels.as_ref() {
            return;
        }
        self.fleet.set_namespace(&name, labels.as_ref());
        match labels {
            Some(labels) => self.namespaces.insert(name.clone(), labels),
            None => self.namespaces.remove(&name),
        };
        self.dirty.namespaces.insert(name);
    }

    fn set_application(&mut self, key: Key, object: Option<Result<Box<Application>, String>>) {
        let id = self.family_id(key);
        if self.families[id].object != object {
            if let Some(Ok(spec)) = &object {
                spec.requests
                    .iter()
                    .for_each(|request| drop(self.resource_names.resources(&request.resources)));
            }
            self.dirty.rooms.retain(|(app, ..)| !self.families[id].apps.contains(app));
            self.families[id].object = object;
            self.dirty.pods.extend(&self.families[id].pods);
            for app in self.families[id].apps.clone() {
                self.apps[app].has_object = self.families[id].object.is_some();
                // Its requests may be others now, so what was held for them is worked out afresh.
                self.release_reservations_of(app);
                self.apps[app].room_seen_to = false;
                self.touch_app(app);
                self.drop_phantoms(app);
            }
            self.pace.note_change();
        }
        // Its phantoms may have been all that was left of it.
        if self.families.get(id).is_some() {
            self.drop_family_if_unused(id);
        }
    }

    fn set_pod_group(&mut self, key: Key, min_member: Option<u32>) {
        let group = self.pod_groups.entry(key.clone()).or_default();
        if group.min_member != min_member {
            group.min_member = min_member;
            self.dirty.pods.extend(&group.pods);
        }
        self.drop_pod_group_if_unused(&key);
    }

    fn drop_pod_group_if_unused(&mut self, key: &Key) {
        if self
            .pod_groups
            .get(key)
            .is_some_and(|group| group.min_member.is_none() && group.pods.is_empty())
        {
            self.pod_groups.remove(key);
        }
    }

    fn set_budget(&mut self, key: Key, budget: Option<Budget>) {
        let budgets = self.budgets.entry(key.namespace.clone()).or_default();
        let allows_more = match budget {
            Some(budget) => {
                let allowed = budget.disruptions_allowed;
                budgets
                    .insert(key.name, budget)
                    .is_some_and(|old| old.disruptions_allowed < allowed)
            }
            None => budgets.remove(&key.name).is_some(),
        };
        if budgets.is_empty() {
            self.budgets.remove(&key.namespace);
        }
        if allows_more {
            self.dirty.spared.retain(|&id| {
                let here = self.pods[id].key.namespace == key.namespace;
                if here {
                    self.pods[id].history_mut().spared_until = None;
                }
                !here
            });
        }
        self.pace.note_detail();
    }

    fn spare(&mut self, uid: &Name, by_budget: bool) {
        let Some(id) = self.find_pod(uid) else { return };
        let was_counted = self.pods[id].history_mut().evicted_until.take().is_some();
        if let (Post { app: Some(app), role: Role::Driver, .. }, true) =
            (&self.pods[id].post, was_counted)
        {
            self.note_kept_driver(*app);
        }
        let covering = self.budgets_over(id).next().map(|(name, _)| name.clone());
        let budgets = self.budgets.get_mut(&self.pods[id].key.namespace);
        // The budget was not spent after all, and the API server has no change of it to tell.
        if let Some(budget) =
            covering.zip(budgets).and_then(|(name, budgets)| budgets.get_mut(&name))
        {
            budget.disruptions_allowed += u32::from(was_counted && !by_budget);
        }
        let history = self.pods[id].history_mut();
        history.spared_until =
            Some(self.now + FIRST_REFUSAL_RESPITE * (1 << history.refusals.min(4)));
        history.refusals += 1;
        if by_budget {
            self.dirty.spared.insert(id);
        }
        self.dirty.pods.push(id);
        self.pace.review_now();
    }

    fn set_pod(&mut self, uid: Name, pod: Pod) {
        let mut facts = facts(&pod);
        // Another scheduler's pod matters only while it takes room, or is about to.
        if !pod.ours
            && (facts.finished.is_some()
                || facts.node.as_ref().or(facts.expected_node.as_ref()).is_none())
        {
            return self.remove_pod_by_uid(&uid);
        }
        let known = self.find_pod(&uid);
        let id = known.unwrap_or_else(|| {
            let seniority = Seniority { created: pod.created, serial: self.next_serial() };
            let hash = KeyHash::of(uid.as_str());
            let id = self.pods.insert(PodRecord {
                uid,
                key: pod.key.clone(),
                seniority,
                ..Default::default()
            });
            self.pod_ids.insert(hash, id);
            id
        });
        let claims = pod.ours.then(|| Claims::of(&pod));

        let record = &mut self.pods[id];
        if facts.node.is_some() {
            // It can be a victim now, which matters only where someone is starved or outranks it.
            if std::mem::take(&mut record.unconfirmed) && !self.waiting_users.is_empty() {
                self.pace.note_detail();
            }
            facts.started = facts.started.or(record.facts.started);
            // The copy that it has is shared with its application's other pods.
            if facts.stamp == record.facts.stamp {
                facts.stamp.clone_from(&record.facts.stamp);
            }
        } else if record.facts.node.is_some() {
            // This is from before the binding.
            let Facts { node, stamp, started, .. } = record.facts.clone();
            facts = Facts {
                node,
                stamp,
                started,
                expected_node: record.facts.expected_node.clone(),
                ..facts
            };
        } else if self.leading && record.reservation.is_some() {
            facts.expected_node.clone_from(&record.facts.expected_node);
        }
        if !record.told_by_us {
            let told = pod.told.as_ref();
            record.told = told.and_then(|(reason, message)| {
                Some((reason.parse().ok()?, message.as_str().into()))
            });
        }
        let was_in_fleet = known.is_some() && record.facts.finished.is_none();

        let application = |claims: &Option<Claims>, facts: &Facts| {
            let stamped = facts.stamp.as_ref().map(|stamp| &stamp.application);
            stamped.or(claims.as_ref().map(|claims| &claims.application)).cloned()
        };
        let renamed = application(&claims, &facts) != application(&record.claims, &record.facts);
        // `reconcile` reads neither, so a pod that starts needs no other look.
        (record.facts.started, record.facts.running) = (facts.started, facts.running);
        let mut changed = known.is_none() || record.facts != facts;
        // What a success is booked under must not change while it is booked.
        if renamed || record.claims != claims || (changed && record.state == State::Succeeded) {
            self.withdraw(id);
            let family =
                application(&claims, &facts).map(|name| Key::new(pod.key.namespace.clone(), name));
            self.set_claims(id, claims, family);
            changed = true;
        }
        if facts.finished.is_none() {
            changed |= self.set_footprint(id, pod, was_in_fleet);
        } else if was_in_fleet {
            self.withdraw(id);
            self.fleet.remove_pod(id);
        }
        self.pods[id].facts = facts;
        if changed {
            self.dirty.pods.push(id);
        }
    }

    /// True if it changed.
    fn set_footprint(&mut self, id: PodId, pod: Pod, in_fleet: bool) -> bool {
        let mut requests = self.resource_names.resources(&pod.requests);
        requests.set(ResourceId::PODS, 1);
        let old = in_fleet.then(|| self.fleet.footprint(id));
        let footprint = Footprint {
            namespace: pod.key.namespace,
            labels: pod.labels,
            requests,
            constraints: pod.constraints,
            // A tenant can write any owner, so no pod of fairq's own gets a daemon's standing.
            daemon: !pod.ours
                && pod.owner.is_some_and(|owner| owner.kind == "DaemonSet" || owner.kind == "Node"),
            terminating: pod.deleted.is_some(),
            locality: old.map_or_default(|old| old.locality.clone()),
            locality_required: old.is_some_and(|old| old.locality_required),
        };
        let changed = old.is_none_or(|old| {
            let same_spec =
                *old.requests == footprint.requests && *old.constraints == footprint.constraints;
            !same_spec
                || *old.labels != footprint.labels
                || (old.daemon, old.terminating) != (footprint.daemon, footprint.terminating)
        });
        if changed {
            self.reshape(id, footprint);
        }
        changed
    }

    /// Changes what the fleet knows of a pod. One that waits leaves its group, until it is reconciled.
    pub(super) fn reshape(&mut self, id: PodId, footprint: Footprint) {
        if self.pods[id].group.is_some() {
            self.leave_line(id);
        }
        if self.pods[id].size != footprint.requests {
            self.note_departure(id);
            self.rebook(id, |pod| pod.size.clone_from(&footprint.requests));
        }
        self.fleet.set_pod(id, footprint);
    }

    fn set_claims(&mut self, id: PodId, claims: Option<Claims>, family: Option<Key>) {
        let pod = &mut self.pods[id];
        let old = std::mem::replace(&mut pod.claims, claims);
        let key = |claims: &Option<Claims>| {
            Some(Key::new(pod.key.namespace.clone(), claims.as_ref()?.pod_group()?.clone()))
        };
        let (left, joined) = (key(&old), key(&pod.claims));
        if let Some(key) = left {
            self.pod_groups.entry(key.clone()).or_default().pods.remove(&id);
            self.drop_pod_group_if_unused(&key);
        }
        if let Some(key) = joined {
            self.pod_groups.entry(key).or_default().pods.insert(id);
        }
        let family = family.map(|key| self.family_id(key));
        self.set_family(id, family);
    }

    fn remove_pod_by_uid(&mut self, uid: &Name) {
        if let Some(id) = self.find_pod(uid) {
            self.pod_ids.remove(KeyHash::of(uid.as_str()), id);
            self.remove_pod(id);
        }
    }

    pub(super) fn remove_pod(&mut self, id: PodId) {
        self.withdraw(id);
        self.set_claims(id, None, None);
        self.set_pod_timer(id, None);
        self.expected.remove(&id);
        self.dirty.spared.remove(&id);
        if self.pods.remove(id).facts.finished.is_none() {
            self.fleet.remove_pod(id);
        }
    }
}

fn facts(pod: &Pod) -> Facts {
    let pinned = || pod.constraints.pinned_node().filter(|_| !pod.ours);
    Facts {
        finished: matches!(pod.phase, Phase::Succeeded | Phase::Failed)
            .then_some(pod.phase == Phase::Succeeded),
        node: pod.node.clone(),
        expected_node: pod
            .nominated_node
            .as_ref()
            .or_else(pinned)
            .filter(|_| pod.node.is_none())
            .cloned(),
        // Before a binding, or on another scheduler's pod, anyone could have written it.
        stamp: (pod.ours && pod.node.is_some()).then(|| read_stamp(&pod.annotations)).flatten(),
        started: pod.started,
        deleted: pod.deleted,
        grace_period: pod.grace_period,
        priority: pod.priority,
        never_preempts: pod.never_preempts,
        gated: pod.gated,
        unsupported: pod
            .unreadable
            .clone()
            .or_else(|| pod.has_device_claims.then_some(NO_DEVICE_CLAIMS)),
        running: pod.phase == Phase::Running,
    }
}

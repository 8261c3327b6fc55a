//! Makes families, users, applications and groups when their first pod comes, and drops them after their last.

use std::cmp::Reverse;

use smallvec::SmallVec;

use super::Engine;
use super::state::*;
use crate::index::KeyHash;
use crate::*;

impl Engine {
    pub(super) fn find_pod(&self, uid: &str) -> Option<PodId> {
        self.pod_ids.find(KeyHash::of(uid), |id| self.pods[id].uid == uid)
    }

    pub(super) fn find_family(&self, key: &Key) -> Option<FamilyId> {
        self.family_ids.find(KeyHash::of(key), |id| self.families[id].key == *key)
    }

    pub(super) fn family_id(&mut self, key: Key) -> FamilyId {
        self.find_family(&key).unwrap_or_else(|| {
            let hash = KeyHash::of(&key);
            let id = self.families.insert(Family { key, ..Default::default() });
            self.family_ids.insert(hash, id);
            id
        })
    }

    pub(super) fn drop_family_if_unused(&mut self, id: FamilyId) {
        let family = &mut self.families[id];
        if family.pods.is_empty() {
            family.lead = None;
            if family.object.is_none() {
                self.family_ids.remove(KeyHash::of(&self.families.remove(id).key), id);
            }
        }
    }

    /// For a pod that is withdrawn.
    pub(super) fn set_family(&mut self, id: PodId, family: Option<FamilyId>) {
        let old = self.pods[id].family;
        if old.map(|(family, _)| family) == family {
            return;
        }
        self.pods[id].family = family.map(|family| {
            self.families[family].pods.push(id);
            (family, self.families[family].pods.len() as u32 - 1)
        });
        if let Some((left, place)) = old {
            let pods = &mut self.families[left].pods;
            pods.swap_remove(place as usize);
            if let Some(&moved) = pods.get(place as usize) {
                self.pods[moved].family = old;
            }
            self.drop_family_if_unused(left);
        }
    }

    /// The caller must give the application a pod.
    pub(super) fn app_id(
        &mut self,
        family: FamilyId,
        queue: QueueId,
        user: Name,
        seniority: Seniority,
    ) -> AppId {
        let belongs = |user_id: UserId| {
            self.users[user_id].queue == queue && self.users[user_id].name == user
        };
        if let Some(&app) =
            self.families[family].apps.iter().find(|&&app| belongs(self.apps[app].user))
        {
            return app;
        }
        let user = self.user_id(queue, user);
        let id = self.apps.insert(App {
            family,
            has_object: self.families[family].object.is_some(),
            user,
            seniority,
            standing: Standing::Pending,
            contending_since: None,
            priority: 0,
            priorities: SmallVec::new(),
            held: SmallVec::new(),
            tally: Tally::default(),
            leaving: 0,
            drivers: 0,
            parts: Vec::new(),
            groups: SmallVec::new(),
            lined: None,
            stamp: None,
            room_seen_to: false,
            dirty: false,
        });
        self.families[family].apps.push(id);
        self.users[user].apps.insert((seniority, id));
        id
    }

    fn user_id(&mut self, queue: QueueId, name: Name) -> UserId {
        if let Some(&id) = self.tree.queues[queue].users.get(&name) {
            return id;
        }
        let (parent, serial) = (self.tree.queues[queue].party, self.next_serial());
        let depth = self.accounts[parent].depth + 1;
        let party = self.accounts.insert(Account {
            parent: Some(parent),
            depth,
            ..Account::new(queue, None, serial)
        });
        let id = self.users.insert(User {
            name: name.clone(),
            queue,
            party,
            apps: Default::default(),
            lines: SmallVec::new(),
            demand: Resources::new(),
            activity: Activity::Empty,
            lowest_running_priority: None,
        });
        self.accounts[party].user = Some(id);
        self.tree.queues[queue].users.insert(name, id);
        id
    }

    /// For a pod that is parked.
    pub(super) fn set_post(&mut self, id: PodId, post: Post) {
        let seniority = self.pods[id].seniority;
        if let Some(app_id) = post.app {
            let app = &mut self.apps[app_id];
            match app.priorities.iter_mut().find(|(priority, _)| *priority == post.priority) {
                Some((_, count)) => *count += 1,
                None => app.priorities.push((post.priority, 1)),
            }
            if seniority < app.seniority {
                let listed = &mut self.users[app.user].apps;
                listed.remove(&(std::mem::replace(&mut app.seniority, seniority), app_id));
                listed.insert((seniority, app_id));
            }
        }
        let old = std::mem::replace(&mut self.pods[id].post, post);
        if let Some(app_id) = old.app {
            let priorities = &mut self.apps[app_id].priorities;
            priorities.retain_mut(|(priority, count)| {
                *count -= u32::from(*priority == old.priority);
                *count > 0
            });
            if priorities.is_empty() {
                self.drop_app(app_id);
            }
        }
    }

    fn drop_app(&mut self, id: AppId) {
        let app = self.apps.remove(id);
        self.contenders.remove(&id);
        self.holding_room.remove(&id);
        self.families[app.family].apps.retain(|other| *other != id);
        let listed = &mut self.users[app.user].apps;
        listed.remove(&(app.seniority, id));
        if listed.is_empty() {
            let user = self.users.remove(app.user);
            self.accounts.remove(user.party);
            self.tree.queues[user.queue].users.remove(&user.name);
        }
    }

    /// Puts a parked pod that has an application in the group of its like.
    pub(super) fn join_line(&mut self, id: PodId) {
        let class = self.fleet.class(id);
        let pod = &self.pods[id];
        let Some(app) = pod.post.app else { return };
        let request_priority = Reverse(pod.post.request.map_or(0, |(_, priority)| priority));
        let precedence = Precedence {
            role: pod.post.role,
            request_priority,
            priority: Reverse(pod.post.priority),
        };
        let key = GroupKey {
            app,
            class,
            precedence,
            part: pod.post.part.clone(),
            owner: pod.owner().cloned(),
            never_preempts: pod.facts.never_preempts,
        };
        let hash = KeyHash::of(&key);
        let known = self.group_ids.find(hash, |group| self.groups[group].key == key);
        let group = known.unwrap_or_else(|| {
            let group = self.groups.insert(Group {
                key,
                size: pod.size.clone(),
                pools: self.fleet.pools(id),
                pods: Default::default(),
                first: None,
                members: 0,
                order: GroupOrder { kind: pod.size.kind(), precedence, oldest: pod.seniority },
                demand: 0,
                verdict: Verdict::default(),
                futile: None,
            });
            self.group_ids.insert(hash, group);
            group
        });
        self.groups[group].members += 1;
        self.groups[group].verdict.told = false;
        self.pods[id].group = Some(group);
        self.set_state(id, State::Waiting);
    }

    /// Parks a pod that waits or is reserved.
    pub(super) fn leave_line(&mut self, id: PodId) {
        if let Some(reservation) = self.pods[id].reservation {
            self.release(reservation);
        }
        self.set_state(id, State::Parked);
        self.leave_group(id);
    }

    /// For a pod that no longer waits.
    pub(super) fn leave_group(&mut self, id: PodId) {
        let Some(group_id) = self.pods[id].group.take() else { return };
        let group = &mut self.groups[group_id];
        group.members -= 1;
        group.verdict.told &= group.verdict.capped.is_none();
        if group.members == 0 {
            self.group_ids.remove(KeyHash::of(&self.groups.remove(group_id).key), group_id);
        }
    }

    /// Takes a pod off its node and out of its application.
    pub(super) fn withdraw(&mut self, id: PodId) {
        if self.barred.remove(&id).is_some() {
            self.pace.note_detail();
        }
        let pod = &self.pods[id];
        if pod.state == State::Parked && pod.post.app.is_none() {
            return;
        }
        self.note_departure(id);
        self.leave_line(id);
        self.set_post(id, Post::default());
    }

    /// Marks what may change because this pod gives up its place, or some of it.
    pub(super) fn note_departure(&mut self, id: PodId) {
        let pod = &self.pods[id];
        let (state, app, family) = (pod.state, pod.post.app, pod.family);
        if let (State::Bound(_), Some(app), false) = (state, app, pod.phantom) {
            self.note_own_exit(app);
        }
        self.dirty.relieved |= state.node().is_some();
        match (state, app, family) {
            (State::Succeeded, _, Some((family, _))) => self.touch_family(family),
            (_, Some(app), _) => self.touch_app(app),
            _ => {}
        }
        self.pace.note_change();
    }

    /// The application's pods that are in a state that passes.
    pub(super) fn pods_of(&self, app: AppId, passes: impl Fn(&PodRecord) -> bool) -> Vec<PodId> {
        let pods = self.pods.prefetching(&self.families[self.apps[app].family].pods);
        pods.filter(|&id| self.pods[id].post.app == Some(app) && passes(&self.pods[id])).collect()
    }
}

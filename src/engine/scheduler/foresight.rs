//! Which records the next piece of work will read. Each stage loads together what the last one points to.

use super::Engine;
use super::state::Group;
use crate::prefetch::{BATCH, prefetch, prefetch_text};
use crate::*;

impl Engine {
    /// Once it looks like this group's turn.
    pub(super) fn foresee_turn(&self, group: &Group) {
        group.first.into_iter().for_each(|pod| self.pods.prefetch(pod));
        self.fleet.foresee_class(group.key.class);
        self.apps[group.key.app].stamp.as_deref().into_iter().for_each(prefetch);
        group.pods.first().into_iter().for_each(prefetch);
    }

    /// Before the group's first pod is placed, and best after `foresee_turn`.
    pub(super) fn foresee_placing(&self, id: GroupId) {
        let group = &self.groups[id];
        let Some(pod) = group.first else { return };
        self.fleet.foresee_placing(pod, group.key.class);
        let pod = &self.pods[pod];
        [&pod.uid, &pod.key.name, &pod.key.namespace]
            .into_iter()
            .for_each(|name| prefetch_text(name));
    }

    /// Before these pods are reconciled.
    pub(super) fn foresee_pods(&self, ids: &[PodId]) {
        ids.iter().for_each(|&id| self.pods.prefetch(id));
        let pods = || ids.iter().filter_map(|&id| self.pods.get(id));
        let families = || pods().filter_map(|pod| Some(pod.family?.0));
        families().for_each(|family| self.families.prefetch(family));
        for pod in pods() {
            pod.facts.stamp.as_deref().into_iter().for_each(prefetch);
            pod.owner().into_iter().for_each(|owner| prefetch_text(owner));
        }
        for family in families().map(|family| &self.families[family]) {
            family.apps.first().into_iter().for_each(|&app| self.apps.prefetch(app));
            family.succeeded.first().into_iter().for_each(prefetch);
        }
    }

    /// Before these users' applications are read.
    pub(super) fn foresee_users(&self, ids: &[UserId]) {
        ids.iter().for_each(|&id| self.users.prefetch(id));
        for user in ids.iter().map(|&id| &self.users[id]) {
            self.accounts.prefetch(user.party);
            user.apps.first().into_iter().for_each(prefetch);
        }
        let apps = ids.iter().flat_map(|&id| &self.users[id].apps).map(|&(_, app)| app);
        self.foresee_apps(&apps.take(8 * BATCH).collect::<Vec<_>>());
    }

    /// Before these users' pods are listed.
    pub(super) fn foresee_families(&self, ids: &[UserId]) {
        self.foresee_users(ids);
        let apps = ids.iter().flat_map(|&id| &self.users[id].apps).take(8 * BATCH);
        let families = apps.map(|&(_, app)| self.apps[app].family);
        families.clone().for_each(|family| self.families.prefetch(family));
        families.for_each(|family| prefetch(self.families[family].pods.as_slice()));
    }

    /// Before it is asked why the first pod of each of these applications waits, and perhaps whether it has room.
    pub(super) fn foresee_verdicts(&self, ids: &[AppId], seeks_room: bool) {
        self.foresee_apps(ids);
        let fronts = ids.iter().filter_map(|&id| self.apps[id].groups.first());
        let groups = || fronts.clone().map(|&group| &self.groups[group]);
        groups().for_each(|group| self.fleet.foresee_class(group.key.class));
        for (pod, class) in groups().filter_map(|group| Some((group.first?, group.key.class))) {
            if seeks_room {
                self.pods.prefetch(pod);
            }
            self.fleet.foresee_placing(pod, class);
        }
        groups().for_each(|group| self.fleet.foresee_explaining(group.key.class));
    }

    /// Before these applications, their users and their first groups are read.
    pub(super) fn foresee_apps(&self, ids: &[AppId]) {
        ids.iter().for_each(|&id| self.apps.prefetch(id));
        let mut last_user = None;
        for app in ids.iter().filter_map(|&id| self.apps.get(id)) {
            if last_user.replace(app.user) != Some(app.user) {
                self.users.prefetch(app.user);
            }
            app.groups.first().into_iter().for_each(|&group| self.groups.prefetch(group));
        }
    }
}

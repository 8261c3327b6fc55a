//! Checks the incremental accounts against sums made from scratch.

use rustc_hash::FxHashMap;

use super::Engine;
use super::state::*;
use crate::*;

fn check<T: PartialEq + std::fmt::Debug>(
    what: impl FnOnce() -> String,
    kept: T,
    summed: T,
) -> Result<(), String> {
    if kept == summed {
        Ok(())
    } else {
        Err(format!("{}: the engine has {kept:?}, but the pods give {summed:?}", what()))
    }
}

impl Engine {
    /// Slow; for tests.
    pub fn audit(&self) -> Result<(), String> {
        self.fleet.audit()?;
        check(
            || "open trials and holds".into(),
            (self.trail.len(), self.imposed.is_empty()),
            (0, true),
        )?;
        self.audit_accounts()?;
        self.audit_applications()?;
        self.audit_pods()
    }

    fn audit_accounts(&self) -> Result<(), String> {
        let mut amounts: FxHashMap<(PartyId, PoolId), (Resources, Resources)> =
            FxHashMap::default();
        let mut started: FxHashMap<PartyId, Started> = FxHashMap::default();
        for (_, pod) in self.pods.iter() {
            let Some((app, node)) = pod.post.app.zip(pod.state.node()) else { continue };
            let leaving = matches!(pod.state, State::Leaving(_));
            for (party, _) in self.path(self.party_of(app)) {
                let (held, transient) = amounts.entry((party, self.pools.of(node))).or_default();
                *(if leaving { transient } else { held }) += &pod.size;
                if !leaving && pod.post.role == Role::Driver {
                    started.entry(party).or_default().add(&Started {
                        applications: 0,
                        driver_pods: 1,
                        drivers: pod.size.clone(),
                    });
                }
            }
        }
        for (id, _) in self.apps.iter().filter(|(_, app)| app.has_started()) {
            self.path(self.party_of(id))
                .for_each(|(party, _)| started.entry(party).or_default().applications += 1);
        }
        for (party, account) in self.accounts.iter() {
            let name = || {
                format!("queue {}, user {:?}", self.tree.queues[account.queue].name, account.user)
            };
            check(name, &account.started, &started.remove(&party).unwrap_or_default())?;
            for pool in &account.pools {
                check(
                    name,
                    (pool.held.clone(), pool.transient.clone()),
                    amounts.remove(&(party, pool.pool)).unwrap_or_default(),
                )?;
            }
        }
        check(|| "accounts that are missing".into(), 0, amounts.len())?;
        check(|| "accounts".into(), self.accounts.len(), self.users.len() + self.tree.queues.len())
    }

    fn audit_applications(&self) -> Result<(), String> {
        for (id, app) in self.apps.iter() {
            let name = || format!("application {}", self.families[app.family].key);
            let count = |passes: &dyn Fn(&PodRecord) -> bool| self.pods_of(id, passes).len() as i32;
            let tally = Tally {
                waiting: count(&|pod| pod.state == State::Waiting),
                reserved: count(&|pod| matches!(pod.state, State::Reserved(_))),
                running: count(&|pod| matches!(pod.state, State::Bound(_)) && !pod.phantom),
                phantoms: count(&|pod| matches!(pod.state, State::Bound(_)) && pod.phantom),
            };
            check(name, app.tally, tally)?;
            check(name, app.has_object, self.families[app.family].object.is_some())?;
            check(
                name,
                app.priorities.iter().map(|&(_, pods)| pods as i32).sum(),
                count(&|_| true),
            )?;
            let staying =
                self.pods_of(id, |pod| matches!(pod.state, State::Bound(_) | State::Reserved(_)));
            check(name, app.held(), staying.iter().map(|&pod| &self.pods[pod].size).sum())?;
            check(
                name,
                app.groups.iter().map(|&group| self.groups[group].len() as i32).sum(),
                tally.waiting,
            )?;
            check(name, app.groups.is_sorted_by_key(|&group| self.groups[group].order), true)?;
            if app.lined.is_some() {
                check(name, self.groups_outside_bounds(app), Vec::new())?;
            }
        }
        let lined = self
            .apps
            .iter()
            .filter_map(|(_, app)| app.lined.as_ref())
            .map(|(_, kinds)| kinds.len())
            .sum();
        let in_lines = self
            .users
            .iter()
            .flat_map(|(_, user)| &user.lines)
            .map(|line| line.apps.len())
            .sum::<usize>();
        check(|| "entries in lines".into(), in_lines, lined)?;
        let unused = self
            .families
            .iter()
            .filter(|(_, family)| family.pods.is_empty() && family.object.is_none())
            .count();
        check(|| "unused families".into(), unused, 0)
    }

    /// Those that a walk could skip, going by the bounds of their user's line.
    fn groups_outside_bounds(&self, app: &App) -> Vec<GroupId> {
        let is_within = |group: &Group, line: &UserLine| {
            line.kind == group.order.kind
                && line.smallest.fits_in(&group.size)
                && group.pools.iter().all(|pool| line.pools.contains(pool))
        };
        let is_outside = |&id: &GroupId| {
            let (group, lines) = (&self.groups[id], &self.users[app.user].lines);
            !group.pools.is_empty() && !lines.iter().any(|line| is_within(group, line))
        };
        app.groups.iter().copied().filter(is_outside).collect()
    }

    fn audit_pods(&self) -> Result<(), String> {
        for (id, pod) in self.pods.iter() {
            let name = || format!("pod {} in state {:?}", pod.key, pod.state);
            check(
                name,
                pod.state.node().is_none_or(|node| self.fleet.pods_on(node).contains(&id)),
                true,
            )?;
            check(name, pod.reservation.is_some(), matches!(pod.state, State::Reserved(_)))?;
            check(
                name,
                pod.group.is_some(),
                !pod.phantom && matches!(pod.state, State::Waiting | State::Reserved(_)),
            )?;
            let in_use = pod.state != State::Parked
                || self.spare_phantoms.contains(&id)
                || self.holds.values().any(|hold| hold.has_member(id));
            check(name, !pod.phantom || in_use, true)?;
        }
        for (id, group) in self.groups.iter() {
            let first = group.pods.first().map(|&(_, pod)| pod);
            check(|| format!("the first pod of {id:?}"), group.first, first)?;
        }
        let members = self.groups.iter().map(|(_, group)| group.members as usize).sum();
        check(
            || "members of groups".into(),
            members,
            self.pods.iter().filter(|(_, pod)| pod.group.is_some()).count(),
        )
    }
}

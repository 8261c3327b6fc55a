//! Which applications may start. One that has started stays admitted. The others are judged afresh each time,
//! so a restart changes nothing.

use std::cmp::Reverse;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Engine;
use super::caps::{Bound, Field, Limit};
use super::demand::Prospect;
use super::settle::Timer;
use super::state::*;
use crate::*;

/// One round of admission.
#[derive(Default)]
struct Round {
    /// By applications that have not started.
    taken: FxHashMap<PartyId, Started>,
    driver_limits: FxHashMap<PartyId, Limits>,
    /// A user's large driver is not overtaken by that user's later, smaller ones.
    held_drivers: FxHashMap<UserId, Limit>,
    /// Those that an earlier leader has freed room for. They go first, and have passed the driver limit.
    nominated: FxHashSet<AppId>,
}

impl Engine {
    /// Settles what needs no comparison with other applications.
    pub(super) fn refresh_standing(&mut self, id: AppId) {
        let app = &self.apps[id];
        let queue = &self.tree.queues[self.users[app.user].queue];
        let has_driver = || {
            app.groups.iter().any(|&group| self.groups[group].key.precedence.role == Role::Driver)
        };
        let standing = if app.has_started() {
            Standing::Admitted
        } else if queue.spec.closed && !self.is_between_pods(app) {
            Standing::Closed
        } else if !queue.is_leaf && !self.is_between_pods(app) {
            Standing::NotLeaf
        } else if queue.counts_applications || has_driver() {
            if self.contenders.insert(id) {
                self.set_standing(id, Standing::Pending);
            }
            return;
        } else {
            Standing::Admitted
        };
        self.contenders.remove(&id);
        self.set_standing(id, standing);
    }

    /// A Job that runs its pods one after another has begun, though none of them runs at this moment.
    pub(super) fn is_between_pods(&self, app: &App) -> bool {
        let queue = &self.tree.queues[self.users[app.user].queue].name;
        let done = self.families[app.family].succeeded.iter().map(|(success, _)| success);
        let mut done_here =
            done.filter(|success| success.owner.is_some() && success.queue.as_ref() == Some(queue));
        done_here.any(|success| {
            app.groups.iter().any(|&group| self.groups[group].key.owner == success.owner)
        })
    }

    fn set_standing(&mut self, id: AppId, standing: Standing) {
        let app = &mut self.apps[id];
        if matches!(standing, Standing::Admitted | Standing::Hopeful)
            && app.contending_since.is_none()
        {
            app.contending_since = Some(self.now);
            let family = &self.families[app.family];
            if !app.has_started() && family.requests().iter().any(|request| request.min_count > 0) {
                self.timers.insert((self.now + family.gang_timeout(), Timer::App(id)));
            }
        }
        let was_admitted = app.is_admitted();
        app.standing = standing;
        if app.is_admitted() == was_admitted {
            return;
        }
        if app.is_admitted() {
            self.dirty.awake.push(app.user);
        }
        self.reline(id);
        self.pace.note_change();
    }

    pub(super) fn admit(&mut self) {
        let nominated = self.dirty.nominated.iter().filter_map(|&pod| self.pods.get(pod)?.post.app);
        let mut round = Round { nominated: nominated.collect(), ..Round::default() };
        // Those that only lack nodes come second. They take no place from the others, but no more of them
        // than the limits allow may ask an autoscaler for nodes.
        let mut lacking_nodes = Vec::new();
        for id in self.contenders_in_turn(&round.nominated) {
            let standing = match self.prospect(id) {
                Prospect::Demand => self.judge(id, &mut round, true).unwrap_or(Standing::Admitted),
                Prospect::LacksNodes => {
                    lacking_nodes.push(id);
                    continue;
                }
                Prospect::None => self.judge(id, &mut round, false).unwrap_or(Standing::Hopeful),
            };
            self.set_standing(id, standing);
        }
        for id in lacking_nodes {
            let standing = self.judge(id, &mut round, true).unwrap_or(Standing::Hopeful);
            self.set_standing(id, standing);
        }
        self.pace.admission_done();
    }

    /// Users take turns, counting what they have running; one user's applications go by priority, then age.
    fn contenders_in_turn(&mut self, nominated: &FxHashSet<AppId>) -> Vec<AppId> {
        self.contenders.retain(|&id| !self.apps[id].has_started());
        let mut own_order: Vec<_> = self
            .contenders
            .iter()
            .map(|&id| {
                (self.apps[id].user, Reverse(self.apps[id].priority), self.apps[id].seniority, id)
            })
            .collect();
        own_order.sort_unstable();
        let mut turns = Vec::with_capacity(own_order.len());
        for own in own_order.chunk_by(|a, b| a.0 == b.0) {
            let account = &self.accounts[self.users[own[0].0].party];
            let numbered = own.iter().zip(account.started.applications..);
            turns.extend(numbered.map(|(&(.., id), turn)| (turn, account.last_served, id)));
        }
        turns.sort_unstable_by_key(|&turn| (!nominated.contains(&turn.2), turn));
        turns.into_iter().map(|(.., id)| id).collect()
    }

    /// The limit in its way. If there is none and it `counts`, it takes its place.
    fn judge(&self, id: AppId, round: &mut Round, counts: bool) -> Option<Standing> {
        let app = &self.apps[id];
        let mut wanted = Started { applications: 1, ..Started::default() };
        for group in app.groups.iter().map(|&group| &self.groups[group]) {
            if group.key.precedence.role == Role::Driver {
                wanted.driver_pods += group.len() as i32;
                wanted.drivers.add_times(&group.size, group.len().into());
            }
        }
        let user = self.party_of(id);
        if let Some(limit) = self.application_limit(user, round) {
            return Some(Standing::Limited(Box::new(limit)));
        }
        if wanted.driver_pods > 0 && !round.nominated.contains(&id) {
            let earlier = round.held_drivers.get(&app.user).copied();
            if let Some(limit) =
                earlier.or_else(|| self.driver_limit_in_way(user, &wanted.drivers, round))
            {
                if counts {
                    round.held_drivers.insert(app.user, limit);
                }
                return Some(Standing::Limited(Box::new(limit)));
            }
        }
        if counts {
            self.path(user)
                .for_each(|(party, _)| round.taken.entry(party).or_default().add(&wanted));
        }
        None
    }

    fn application_limit(&self, user: PartyId, round: &Round) -> Option<Limit> {
        self.path(user).find_map(|(party, account)| {
            let (field, limit) = match account.user {
                Some(_) => (
                    Field::UserApplications,
                    self.tree.queues[account.queue].spec.users.max_applications?,
                ),
                None => (Field::Applications, self.entitlement(account.queue)?.max_applications?),
            };
            let used = account.started.applications
                + round.taken.get(&party).map_or(0, |taken| taken.applications);
            let bound = Bound { field, queue: account.queue, resource: None };
            let limit = Limit { bound, party, limit: limit.into(), used: used.into(), wanted: 1 };
            (limit.used >= limit.limit).then_some(limit)
        })
    }

    fn driver_limit_in_way(
        &self,
        user: PartyId,
        wanted: &Resources,
        round: &mut Round,
    ) -> Option<Limit> {
        let Round { taken, driver_limits, .. } = round;
        let has_drivers = |party: PartyId| {
            self.accounts[party].started.driver_pods
                + taken.get(&party).map_or(0, |taken| taken.driver_pods)
                > 0
        };
        if !self.accounts[user].parent.is_some_and(has_drivers) {
            return None;
        }
        self.path(user).filter(|&(party, _)| has_drivers(party)).find_map(|(party, account)| {
            let limits = driver_limits.entry(party).or_insert_with(|| self.driver_limit(party));
            wanted.iter().find_map(|(resource, wanted)| {
                let used = account.started.drivers.get(resource)
                    + taken.get(&party).map_or(0, |taken| taken.drivers.get(resource));
                let limit = limits.get(resource).filter(|&limit| used + wanted > limit)?;
                let field =
                    if account.user.is_some() { Field::UserDrivers } else { Field::Drivers };
                Some(Limit {
                    bound: Bound { field, queue: account.queue, resource: Some(resource) },
                    party,
                    limit,
                    used,
                    wanted,
                })
            })
        })
    }

    /// How much a party's drivers may take. Leaves and root have a limit; so has any party with a cap, which
    /// its drivers could otherwise fill.
    pub(super) fn driver_limit(&self, party: PartyId) -> Limits {
        let account = &self.accounts[party];
        let queue = &self.tree.queues[account.queue];
        let mut room: Limits =
            self.caps(party, None).map(|cap| (cap.resource, cap.limit)).collect();
        if account.user.is_none() && (queue.is_leaf || account.parent.is_none()) {
            let root = &self.accounts[self.tree.queues[self.tree.root].party];
            let mut within_reach = self.pools.total.beyond(&root.share());
            within_reach += &account.share();
            for resource in self.resource_names.ids() {
                let capacity = self
                    .entitlement(account.queue)
                    .map_or(0, |entitlement| entitlement.capacity.get(resource));
                room.tighten(resource, capacity.max(within_reach.get(resource)));
            }
        }
        let part = Portion::Billionths(
            (queue.driver_fraction() * f64::from(Portion::WHOLE)).round() as u32,
        );
        room.iter().map(|(resource, amount)| (resource, part.of(amount))).collect()
    }
}

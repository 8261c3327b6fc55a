//! Takes room back for the starved, and for a user's higher-priority applications.
//!
//! One round is one long trial. Pods that are leaving are lifted first, so that their room counts before anyone
//! else is evicted. Then each unit with a `claim` is offered, in the order of the line, to a `search` for victims.
//! docs/preemption.md has the rules, and the argument that evictions stop.

mod claim;
mod returns;
mod search;
mod victims;

use std::sync::Arc;
use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};

use self::claim::Right;
pub use self::returns::Returns;
use self::search::Plan;
use self::victims::Candidates;
use super::Engine;
use super::gangs::Gang;
use super::gangs::Unit;
use super::line::{Line, Outcome};
use super::reservations::EXIT_SLACK;
use super::state::*;
use crate::*;

/// How many pods and nodes one round may look at in vain before it lets other work through.
const FUTILE_WORK_PER_ROUND: usize = 200_000;

/// Searches that failed are not repeated for this long, for each pod or node that they looked at.
const RESPITE_PER_WORK: Duration = Duration::from_micros(100);

/// A search that failed is made once in each series. All are retried together, or they would keep waking each other.
#[derive(Clone, Default)]
pub struct Searches {
    series: u64,
    /// When the next series may begin.
    respite_ends: Time,
    /// The last round ran out of work, and the series goes on.
    unfinished: bool,
}

#[derive(Default)]
struct Round {
    /// Whether a search was left for the next series.
    postponed: bool,
    /// When a pod that may not be evicted yet may be.
    next_chance: Option<Time>,
    /// In each pool: of all that are over their share, or of one user.
    candidates: FxHashMap<(PoolId, Option<UserId>), Candidates>,
    /// Evictions planned under each disruption budget.
    spent: FxHashMap<Key, u32>,
    work: usize,
    futile_work: usize,
    /// Whether a budget spared a pod in the search at hand.
    met_budget: bool,
    plans: Vec<(Unit, Plan)>,
    /// Applications that go whole.
    doomed: FxHashSet<AppId>,
    /// The pools that the plans change. What a queue holds in one pool moves its shares in the others.
    changed: PoolSet,
    /// How many pods of each group have a plan.
    planned: FxHashMap<GroupId, u32>,
}

impl Engine {
    fn adopt_plan(&self, unit: Unit, plan: Plan, round: &mut Round) {
        unit.groups
            .iter()
            .for_each(|&(group, count)| *round.planned.entry(group).or_default() += count);
        round
            .doomed
            .extend(plan.victims.iter().filter(|victim| victim.whole).map(|victim| victim.app));
        let places = plan.seats.iter().chain(plan.victims.iter().flat_map(|victim| &victim.pods));
        places.for_each(|&(_, node)| round.changed.insert(self.pools.of(node)));
        round.plans.push((unit, plan));
    }

    pub(super) fn preempt(&mut self) {
        let users = self.would_be_preemptors();
        if users.is_empty() && self.reservations.len() == 0 {
            return;
        }
        let resumed = std::mem::take(&mut self.searches.unfinished);
        let begins_series = !resumed && self.now >= self.searches.respite_ends;
        self.searches.series += u64::from(begins_series);
        let lifted = self.lift_leaving(EXIT_SLACK);
        let before = self.reservations.len();
        let delayed = self.drop_hopeless_reservations();
        let any_dropped = self.reservations.len() < before;
        let mut round = Round::default();
        let start = self.checkpoint();
        if self.config.preemption == PreemptionMode::On {
            self.plan_around_overdue(delayed, &mut round);
        }
        // Pods that have lost their room must first be seen waiting again.
        if any_dropped {
            self.pace.review_now();
        } else if !self.serve(Line::new(self, &users, false), |engine, unit, pool| {
            engine.offer(unit, pool, &mut round)
        }) {
            self.searches.unfinished = true;
            self.pace.note_detail();
        }
        if begins_series || resumed {
            // In whole tenths of a second, so that on a small cluster every review tries again.
            let tenths = (RESPITE_PER_WORK * round.futile_work as u32).as_millis() as u64 / 100;
            self.searches.respite_ends =
                self.searches.respite_ends.max(self.now) + Duration::from_millis(tenths * 100);
        }
        if round.postponed && !begins_series && !resumed {
            self.pace.review_after(self.searches.respite_ends);
        }
        round.next_chance.into_iter().for_each(|time| self.pace.review_after(time));
        if self.config.preemption == PreemptionMode::DryRun {
            let evictions: Vec<_> =
                round.plans.iter().flat_map(|(unit, plan)| self.evictions(unit, plan)).collect();
            self.roll_back(start);
            for (victim, eviction) in evictions {
                if !std::mem::replace(&mut self.pods[victim].history_mut().reported_as_victim, true)
                {
                    self.decisions.push(Decision::WouldEvict(eviction));
                }
            }
        } else {
            self.commit(start);
            self.carry_out(round);
        }
        self.put_back(lifted);
        self.sweep_phantoms();
    }

    /// The users that have been starved for long enough, or have a higher priority waiting than running.
    fn would_be_preemptors(&mut self) -> Vec<UserId> {
        if self.config.preemption == PreemptionMode::Off {
            return Vec::new();
        }
        let mut users = Vec::new();
        for hunger in &self.hungers {
            let app = self.groups[hunger.group].key.app;
            let policy = self.policy_of(app);
            let Some(account) =
                self.accounts[hunger.party].pool(hunger.pool).filter(|_| policy.enabled)
            else {
                continue;
            };
            let Starvation { below_guarantee, below_fair_share } = account.starved;
            let timeouts = [
                (below_guarantee, policy.guarantee_after),
                (below_fair_share, policy.fair_share_after),
            ];
            for due in timeouts.into_iter().filter_map(|(since, timeout)| Some(since? + timeout)) {
                if due > self.now {
                    self.pace.review_at(due)
                } else {
                    users.push(self.apps[app].user)
                }
            }
        }
        let outranks_own = |&user: &UserId| {
            let user = &self.users[user];
            let policy = self.tree.queues[user.queue].policy;
            let mut waiting = user.lines.iter().flat_map(|line| {
                let repairing = line.apps.keys().take_while(|order| !order.intact).count();
                line.apps.keys().take(repairing + 1)
            });
            let lowest =
                user.lowest_running_priority.filter(|_| policy.enabled && policy.preemptible);
            lowest.is_some_and(|lowest| waiting.any(|order| order.priority.0 > lowest))
        };
        users.extend(self.waiting_users.iter().copied().filter(outranks_own));
        users.sort_unstable();
        users.dedup();
        users
    }

    /// A pod that overstays still uses its queue's share, or that queue would seem to have nothing more to give.
    fn plan_around_overdue(&mut self, delayed: Vec<ReservationId>, round: &mut Round) {
        if delayed.is_empty() {
            return;
        }
        let overdue = |&id: &PodId| {
            let pod = self
                .pods
                .get(id)
                .filter(|pod| pod.due().is_some_and(|due| due + EXIT_SLACK <= self.now))?;
            Some((self.party_of(pod.post.app?), self.pools.of(pod.state.node()?), pod.size.clone()))
        };
        let overdue: Vec<_> = self.leaving.iter().filter_map(overdue).collect();
        let count_as_held = |engine: &mut Self, times: Amount| {
            for (party, pool, size) in &overdue {
                engine.for_path(*party, |account| {
                    account.pool_mut(*pool).held.add_times(size, times);
                    account.pool_mut(*pool).transient.add_times(size, -times);
                });
            }
        };
        count_as_held(self, 1);
        delayed.into_iter().for_each(|id| self.plan_detour(id, round));
        count_as_held(self, -1);
    }

    /// Moves a reservation to other room if there is a plan for that, and else leaves it as it is.
    fn plan_detour(&mut self, id: ReservationId, round: &mut Round) {
        let reservation = self.reservations[id].clone();
        let real = reservation
            .seats
            .iter()
            .find_map(|&(pod, node)| Some((self.pods[pod].group?, self.pools.of(node))));
        let Some((group, pool)) = real.filter(|_| !reservation.is_detour) else { return };
        let start = self.checkpoint();
        for &(pod, _) in &reservation.seats {
            self.try_state(
                pod,
                if self.pods[pod].phantom { State::Parked } else { State::Waiting },
            );
        }
        let unit = match self.runnable_gang(reservation.app) {
            Gang::Ready { unit, .. } if self.reserves_members(id) => Some(unit),
            gang => (!gang.includes(&self.groups[group])).then(|| self.single(group)),
        };
        let planned = unit.and_then(|unit| {
            let plan = self
                .rights(&unit, pool)
                .iter()
                .find_map(|right| self.plan(&unit, pool, right, round))?;
            Some((unit, Plan { is_detour: true, ..plan }))
        });
        let Some((unit, plan)) = planned else { return self.roll_back(start) };
        self.release_but(id, &plan.seats);
        self.adopt_plan(unit, plan, round);
    }

    fn offer(&mut self, unit: &Unit, pool: PoolId, round: &mut Round) -> Outcome {
        let front = &self.groups[unit.front];
        let may_not = unit.groups.iter().any(|&(group, _)| self.groups[group].key.never_preempts);
        let mut rights = if may_not || front.verdict.has_room() {
            Default::default()
        } else {
            self.rights(unit, pool)
        };
        // Where a cap leaves some pods out of the demand, the share was given for the others.
        let is_demand = |&(group, count): &(GroupId, u32)| {
            round.planned.get(&group).unwrap_or(&0) + count <= self.groups[group].demand
        };
        rights.retain(|right| {
            matches!(right, Right::Priority(_)) || unit.groups.iter().all(is_demand)
        });
        if rights.is_empty() || round.doomed.contains(&unit.app) || self.is_orphaned(unit) {
            return Outcome::Passed;
        }
        // The shares here are out of date until the next round.
        if round.changed.iter().any(|changed| changed != pool)
            && self.config.preemption == PreemptionMode::On
        {
            self.pace.review_now();
            return Outcome::Passed;
        }
        let searched = front.futile.filter(|futile| futile.series == self.searches.series);
        let mut searched = searched.map_or_default(|futile| futile.pools);
        if searched.contains(pool) {
            round.postponed = true;
            return Outcome::Passed;
        }
        if round.futile_work > FUTILE_WORK_PER_ROUND {
            return Outcome::Stop;
        }
        (round.work, round.met_budget) = (0, false);
        match rights.iter().find_map(|right| self.plan_beside_holds(unit, pool, right, round)) {
            Some(plan) => {
                self.groups[unit.front].futile = None;
                self.adopt_plan(unit.clone(), plan, round);
                Outcome::Served
            }
            None => {
                round.futile_work += round.work;
                let reason = match () {
                    () if rights.iter().all(|right| matches!(right, Right::Priority(_))) => {
                        StarvedReason::Waiting
                    }
                    () if round.met_budget => StarvedReason::DisruptionBudget,
                    () => StarvedReason::NoVictims,
                };
                searched.insert(pool);
                self.groups[unit.front].futile =
                    Some(Futile { reason, series: self.searches.series, pools: searched });
                Outcome::Passed
            }
        }
    }

    /// Workers whose driver is on its way out will follow it.
    fn is_orphaned(&self, unit: &Unit) -> bool {
        let app = &self.apps[unit.app];
        let is_driver =
            |&(group, _): &(GroupId, u32)| self.groups[group].key.precedence.role == Role::Driver;
        let leaves = |pod: &PodRecord| {
            pod.post.role == Role::Driver && pod.facts.node.is_some() && pod.due().is_some()
        };
        app.drivers == 0
            && self.families[app.family].lead.is_some()
            && !unit.groups.iter().any(is_driver)
            && !self.pods_of(unit.app, leaves).is_empty()
    }

    fn carry_out(&mut self, round: Round) {
        for (key, spent) in round.spent {
            if let Some(budget) =
                self.budgets.get_mut(&key.namespace).and_then(|budgets| budgets.get_mut(&key.name))
            {
                budget.disruptions_allowed = budget.disruptions_allowed.saturating_sub(spent);
            }
        }
        if !round.plans.is_empty() {
            self.forget_old_victims();
        }
        for (unit, plan) in round.plans {
            let evictions = self.evictions(&unit, &plan);
            let reservation = self.reserve(unit.app, plan.seats, None);
            self.reservations[reservation].is_detour = plan.is_detour;
            self.give_up_phantoms(&unit);
            for victim in plan.victims {
                self.note_victim(unit.app, &victim);
                for (pod, node) in victim.pods {
                    if self.pods[pod].phantom {
                        self.spare_phantoms.push(pod);
                    } else {
                        self.set_state(pod, State::Leaving(node));
                    }
                }
                self.touch_app(victim.app);
            }
            for (victim, eviction) in evictions {
                let pod = &mut self.pods[victim];
                let grace_period = eviction.grace_period.unwrap_or(pod.facts.grace_period);
                pod.history_mut().evicted_until = Some(self.now + grace_period);
                self.decisions.push(Decision::Evict(eviction));
            }
            // Room that phantoms held is free at once.
            self.dirty.relieved = true;
        }
    }

    fn evictions(&self, unit: &Unit, plan: &Plan) -> Vec<(PodId, Eviction)> {
        let real = |&&(pod, _): &&(PodId, NodeId)| !self.pods[pod].phantom;
        let Some(preemptor) =
            plan.seats.iter().find(real).map(|&(pod, _)| self.pods[pod].reference())
        else {
            return Vec::new();
        };
        let user = &self.users[self.apps[unit.app].user];
        let preemptor_queue = &self.tree.queues[user.queue].name;
        let mut evictions = Vec::new();
        for victim in &plan.victims {
            let queue = &self.tree.queues[self.users[self.apps[victim.app].user].queue];
            let cause = match victim.reason {
                EvictionReason::Guarantee => "which was below its guarantee".into(),
                EvictionReason::FairShare if queue.name != *preemptor_queue => {
                    "which was below its fair share".into()
                }
                EvictionReason::FairShare => {
                    format!("whose user \"{}\" was below its fair share", user.name)
                }
                EvictionReason::Priority => {
                    "where it has a higher priority and the same user".to_string()
                }
            };
            let whole = if victim.whole {
                "; its application cannot run without the pods taken, and goes whole"
            } else {
                ""
            };
            let message: Arc<str> = format!(
                "Evicted for pod {} of queue \"{preemptor_queue}\", {cause}{whole}",
                preemptor.key
            )
            .into();
            let longest = queue.policy.max_grace_period;
            evictions.extend(victim.pods.iter().filter(real).map(|&(id, _)| {
                let pod = &self.pods[id];
                let eviction = Eviction {
                    pod: pod.reference(),
                    queue: queue.name.clone(),
                    reason: victim.reason,
                    grace_period: (pod.facts.grace_period > longest).then_some(longest),
                    preemptor: preemptor.clone(),
                    preemptor_queue: preemptor_queue.clone(),
                    message: message.clone(),
                };
                (id, eviction)
            }));
        }
        evictions
    }
}

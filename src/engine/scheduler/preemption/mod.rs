//! Takes room back for the starved, and for a user's higher-priority applications.
//!
//! One round is one long trial. Pods that are leaving are lifted first, so that their room counts before anyone
//! else is evicted. Then each unit with a `claim` is offered, in the order of the line, to a `search` for victims.
//! docs/preemption.md has the rules, and the argument that evictions stop.

mod claim;
mod search;
mod victims;

use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashMap;

use self::claim::Right;
use self::search::Plan;
use self::victims::Candidates;
use super::Engine;
use super::gangs::Unit;
use super::line::{Line, Outcome};
use super::state::*;
use crate::*;

/// How many pods and nodes one round may look at in vain before it lets other work through.
const FUTILE_WORK_PER_ROUND: usize = 200_000;

/// A search that failed is not repeated for this long, for each pod or node that it looked at.
const RESPITE_PER_WORK: Duration = Duration::from_micros(100);

#[derive(Default)]
struct Round {
    /// In each pool: of all that are over their share, or of one user.
    candidates: FxHashMap<(PoolId, Option<UserId>), Candidates>,
    /// Evictions planned under each disruption budget.
    spent: FxHashMap<Key, u32>,
    work: usize,
    futile_work: usize,
    /// Whether a budget spared a pod in the search at hand.
    met_budget: bool,
    plans: Vec<(Unit, Plan)>,
}

impl Engine {
    pub(super) fn preempt(&mut self) {
        let users = self.would_be_preemptors();
        if users.is_empty() && self.reservations.len() == 0 {
            return;
        }
        let lifted = self.lift_leaving();
        let before = self.reservations.len();
        self.drop_hopeless_reservations();
        let mut round = Round::default();
        let start = self.checkpoint();
        // Pods that have lost their room must first be seen waiting again.
        if self.reservations.len() < before {
            self.pace.review_now();
        } else if !self.serve(Line::new(self, users, false), |engine, unit, pool| {
            engine.offer(unit, pool, &mut round)
        }) {
            self.pace.note_detail();
        }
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
                let repairing = line.apps.iter().take_while(|order| !order.intact).count();
                line.apps.iter().take(repairing + 1)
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

    fn offer(&mut self, unit: &Unit, pool: PoolId, round: &mut Round) -> Outcome {
        let front = &self.groups[unit.front];
        let may_not = unit.groups.iter().any(|&(group, _)| self.groups[group].key.never_preempts);
        let rights = if may_not || front.verdict.has_room() {
            Default::default()
        } else {
            self.rights(unit, pool)
        };
        if rights.is_empty() {
            return Outcome::Passed;
        }
        if let Some((_, retry_at)) = front.futile.filter(|&(_, retry_at)| retry_at > self.now) {
            self.pace.review_at(retry_at);
            return Outcome::Passed;
        }
        if round.futile_work > FUTILE_WORK_PER_ROUND {
            return Outcome::Stop;
        }
        (round.work, round.met_budget) = (0, false);
        match rights.iter().find_map(|right| self.plan(unit, pool, right, round)) {
            Some(plan) => {
                self.groups[unit.front].futile = None;
                round.plans.push((unit.clone(), plan));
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
                // In whole tenths of a second, so that on a small cluster every review tries again.
                let respite = Duration::from_millis(
                    (RESPITE_PER_WORK * round.work as u32).as_millis() as u64 / 100 * 100,
                );
                self.groups[unit.front].futile = Some((reason, self.now + respite));
                Outcome::Passed
            }
        }
    }

    fn carry_out(&mut self, round: Round) {
        for (key, spent) in round.spent {
            if let Some(budget) =
                self.budgets.get_mut(&key.namespace).and_then(|budgets| budgets.get_mut(&key.name))
            {
                budget.disruptions_allowed = budget.disruptions_allowed.saturating_sub(spent);
            }
        }
        for (unit, plan) in round.plans {
            let evictions = self.evictions(&unit, &plan);
            self.reserve(unit.app, plan.seats, None);
            self.give_up_phantoms(&unit);
            for victim in plan.victims {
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

//! What must hold at each step of every scenario.

use std::collections::BTreeMap;

use fairq_engine::world::{Step, World};
use fairq_engine::*;

use crate::ledger::{Entry, Ledger, State, size_of, sum};
use crate::scenario::*;

#[derive(Clone, Debug)]
pub struct Violation {
    pub property: &'static str,
    pub detail: String,
}

pub type Verdict = Result<(), Violation>;

/// Returns a `Violation` of the property unless the condition holds.
macro_rules! require {
    ($condition:expr, $property:literal, $($detail:tt)+) => {
        if !$condition {
            let detail = format!($($detail)+);
            return Err($crate::properties::Violation { property: $property, detail });
        }
    };
}
pub(crate) use require;

/// How long after its last victim is gone a preemptor may take to be bound.
const PATIENCE_SECONDS: u64 = 10;
const LONGEST_RETRY_SECONDS: u64 = 65;

/// Evictions made for a pod that has not been bound yet.
struct Debt {
    job: Name,
    victims: Vec<Name>,
    room_free_since: Option<Time>,
}

pub struct Watcher<'a> {
    scenario: &'a Scenario,
    /// Decisions on their way to the world, each with when it arrives.
    in_flight: Vec<(Time, Decision)>,
    retries_until: Time,
    cluster: Size,
    /// By preemptor.
    debts: BTreeMap<Name, Debt>,
}

fn evictions(step: &Step) -> impl Iterator<Item = &Eviction> {
    step.decisions.iter().filter_map(|decision| match decision {
        Decision::Evict(eviction) => Some(eviction),
        _ => None,
    })
}

impl<'a> Watcher<'a> {
    pub fn new(scenario: &'a Scenario) -> Self {
        Self {
            scenario,
            in_flight: Vec::new(),
            retries_until: at(0),
            cluster: [0; 4],
            debts: BTreeMap::new(),
        }
    }

    /// Writes on their way, and the pause after a failed binding, are in no object.
    pub fn knows_more_than_is_stored(&self, now: Time) -> bool {
        self.has_writes_in_flight(now) || now < self.retries_until
    }

    fn has_writes_in_flight(&self, now: Time) -> bool {
        self.in_flight.iter().any(|&(arrives, _)| arrives > now)
    }

    /// A mishap excuses the plans that it may have spoilt. A restart spoils only those that were half written.
    pub fn excuse(&mut self, mishap: &Mishap, now: Time) {
        if *mishap != Mishap::Restart || self.has_writes_in_flight(now) {
            self.debts.clear();
        }
        if *mishap == Mishap::Restart {
            self.in_flight.clear();
        }
    }

    pub fn check(&mut self, world: &World, step: &Step) -> Verdict {
        let audit = world.audit();
        require!(audit.is_ok(), "the accounts add up", "{audit:?}");
        self.in_flight.retain(|&(arrives, _)| arrives > world.now());
        let mut before = Ledger::new(self.scenario, world);
        self.in_flight.iter().for_each(|(_, decision)| before.assume(decision));
        let mut after = before.clone();
        for decision in &step.decisions {
            after.assume(decision);
            let arrives = Time(world.now().0 + self.scenario.latency_ms as i64);
            self.in_flight.push((arrives, decision.clone()));
            if matches!(decision, Decision::Bind(_)) && world.knobs.failing_bindings > 0 {
                self.retries_until = arrives + seconds(LONGEST_RETRY_SECONDS);
            }
            match decision {
                Decision::Bind(binding) => self.check_binding(&before, &after, binding)?,
                Decision::Evict(eviction) => self.check_victim(world, &before, eviction)?,
                _ => {}
            }
        }
        self.check_gangs(&before, &after, step)?;
        self.check_need(world, &after, step)?;
        self.check_victims_shares(world, &before, &after, step)?;
        self.check_debts(world, &after, step)
    }

    fn check_binding(&self, before: &Ledger, after: &Ledger, binding: &Binding) -> Verdict {
        let uid = &binding.pod.uid;
        let state = before.pod(uid).map(|pod| pod.state);
        require!(
            state == Some(State::Waiting),
            "only waiting pods are bound",
            "{uid} is {state:?}"
        );
        let breach = after.breach(after.pod(uid).unwrap());
        require!(breach.is_none(), "no limit is passed", "{uid} breaks {}", breach.unwrap());
        Ok(())
    }

    fn check_victim(&self, world: &World, before: &Ledger, eviction: &Eviction) -> Verdict {
        let uid = &eviction.pod.uid;
        let victim = before.pod(uid).filter(|pod| pod.state == State::Running);
        require!(victim.is_some(), "only running pods are evicted", "{uid}");
        let victim = victim.unwrap();
        if eviction.queue == eviction.preemptor_queue {
            return Ok(());
        }
        let path = || self.scenario.path(&victim.job.queue);
        let age = victim.started.map_or(seconds(0), |started| world.now().since(started));
        let protected = path().any(|team| team.not_preemptible)
            || age < seconds(path().find_map(|team| team.min_runtime).unwrap_or(0))
            || self.scenario.path(&eviction.preemptor_queue).any(|team| team.never_preempts);
        require!(!protected, "the preemption settings are honoured", "{uid} is evicted");
        Ok(())
    }

    fn check_gangs(&self, before: &Ledger, after: &Ledger, step: &Step) -> Verdict {
        for job in self.scenario.jobs.iter().filter(|job| job.gang.is_some()) {
            let starts =
                before.workers(job, State::Running) == 0 && after.workers(job, State::Running) > 0;
            let lacks = after.lacks(job);
            require!(!starts || lacks == 0, "a gang starts whole", "{} lacks {lacks}", job.name);
        }
        for victim in evictions(step).filter_map(|eviction| before.pod(&eviction.pod.uid)) {
            let job = victim.job;
            let needed = victim.is_driver || before.lacks(job) == 0 && after.lacks(job) > 0;
            let survivors = after.of_job(job, State::Running).count();
            require!(
                !needed || survivors == 0,
                "a pod that its application needs goes only with all of it",
                "{} goes, and {survivors} stay",
                victim.uid
            );
        }
        Ok(())
    }

    /// Only where no room can have been promised to anyone, which the ledger would take for free.
    fn check_need(&self, world: &World, after: &Ledger, step: &Step) -> Verdict {
        let Some(preemptor) = evictions(step).next().and_then(|it| after.pod(&it.preemptor.uid))
        else {
            return Ok(());
        };
        let is_for_another = |(_, decision): &(Time, Decision)| matches!(decision, Decision::Nominate { pod, .. } if pod.uid != *preemptor.uid);
        // Room under a hold is spoken for, and the ledger knows only who has waited long enough for one.
        let wait = seconds(self.scenario.queues[0].fair_share_after.unwrap_or(0));
        let may_hold = |pod: &Entry| {
            pod.state == State::Waiting
                && (&pod.job.name, pod.size) != (&preemptor.job.name, preemptor.size)
                && at(pod.job.arrives) + wait <= world.now()
                && (pod.job.gang.is_some() || !after.fits(vec![pod.clone()]))
        };
        let is_promised = after.pods.iter().any(may_hold)
            || self.in_flight.iter().any(is_for_another)
            || world.pods().any(|(_, pod)| pod.nominated_node.is_some())
            || world.now() < self.retries_until
            || after.pods.iter().any(|pod| pod.is_driver && pod.job.gang.is_some());
        require!(
            is_promised || preemptor.job.gang.is_some() || !after.fits(vec![preemptor.clone()]),
            "nobody is evicted for a pod that has room",
            "{} fits",
            preemptor.uid
        );
        Ok(())
    }

    /// Each queue that loses pods to another must have been over its share before the last of them went.
    fn check_victims_shares(
        &self,
        world: &World,
        before: &Ledger,
        after: &Ledger,
        step: &Step,
    ) -> Verdict {
        if evictions(step).next().is_none() {
            return Ok(());
        }
        let reports = world.engine().queue_reports();
        let victims: Vec<_> = evictions(step).filter_map(|it| before.pod(&it.pod.uid)).collect();
        let slots_matter = self.scenario.nodes.iter().any(|node| node.size[SLOTS] < 110);
        let was_over = |team: &Team, victim: &Entry| {
            let pool = victim.pool.unwrap();
            let under = |pod: &Entry| {
                pod.is_in_pool(pool) && self.scenario.is_under(&pod.job.queue, &team.name)
            };
            let whole = after.of_job(victim.job, State::Running).next().is_none();
            let together = |other: &&&Entry| {
                other.uid == victim.uid || whole && other.job.name == victim.job.name
            };
            let lost = victims.iter().filter(together).filter(|it| under(it)).map(|it| it.size);
            // The room held for a gang's absent workers goes with its driver, and is no eviction.
            let present =
                before.of_job(victim.job, State::Running).filter(|it| !it.is_driver).count();
            let absent =
                victim.job.gang.filter(|_| victim.is_driver).unwrap_or(0).saturating_sub(present);
            let worker = size_of(&victim.job.template("worker", victim.job.size));
            let last = sum(lost.chain(std::iter::repeat_n(worker, absent)));
            let report = reports.iter().find(|report| report.name == team.name).unwrap();
            let Some(amounts) = report.pools.get(POOLS[pool]) else { return false };
            // The report knows of room held for absent workers, which the ledger does not.
            let (allocated, share) = (exact(&amounts.allocated), exact(&amounts.fair_share));
            // A pod that overstays is using its queue's share, and one that is nominated is about to.
            let stored = |pod: &Entry| world.pod(pod.uid);
            let overstays = |pod: &Entry| {
                stored(pod).and_then(|it| it.deleted).is_some_and(|due| due < world.now())
            };
            let leaving =
                after.held(|pod| under(pod) && pod.state == State::Leaving && !overstays(pod));
            let staying = after.held(|pod| under(pod) && pod.state == State::Running);
            // What its own pods take from each other may have gone later.
            let internal = evictions(step)
                .filter(|it| self.scenario.is_under(&it.preemptor_queue, &team.name));
            let internal = sum(internal
                .filter_map(|it| before.pod(&it.pod.uid))
                .filter(|it| under(it))
                .map(|it| it.size));
            let promised = self.promised(world, after, &team.name, pool);
            let over = |at: usize| {
                let kept = staying[at].max(allocated[at] - leaving[at]) + promised[at];
                kept + internal[at] + last[at] > share[at]
            };
            (0..SLOTS + usize::from(slots_matter)).any(over)
        };
        for eviction in evictions(step) {
            let path = self.scenario.path(&eviction.queue);
            for team in
                path.filter(|team| !self.scenario.is_under(&eviction.preemptor_queue, &team.name))
            {
                require!(
                    victims.iter().any(|it| self.scenario.is_under(&it.job.queue, &team.name)
                        && was_over(team, it)),
                    "no queue within its share loses a pod to another",
                    "{} loses {}",
                    team.name,
                    eviction.pod.uid
                );
            }
        }
        Ok(())
    }

    /// The room that is being freed for a queue's nominated pods, or kept after a failed binding. It counts
    /// towards the queue's share.
    fn promised(&self, world: &World, after: &Ledger, queue: &str, pool: usize) -> Size {
        let nominated_node = |pod: &Entry| {
            let latest = self.in_flight.iter().rev().find_map(|(_, decision)| match decision {
                Decision::Nominate { pod: named, node } if named.uid == *pod.uid => Some(node),
                _ => None,
            });
            latest.unwrap_or(&world.pod(pod.uid)?.nominated_node).clone()
        };
        let may_be_retried =
            |pod: &Entry| pod.job.gang.is_some() && world.now() < self.retries_until;
        let is_promised = |pod: &&Entry| {
            pod.state == State::Waiting
                && self.scenario.is_under(&pod.job.queue, queue)
                && (nominated_node(pod).is_some() || may_be_retried(pod))
        };
        sum(after.pods.iter().filter(is_promised).flat_map(|pod| {
            let here =
                nominated_node(pod).is_none_or(|node| self.scenario.machine(&node).pool == pool);
            // No object says where the room for a driver's absent workers is, and it may be in another pool.
            let absent = pod.job.gang.filter(|_| pod.is_driver).unwrap_or(0);
            let worker = size_of(&pod.job.template("worker", pod.job.size));
            std::iter::repeat_n(worker, absent).chain(here.then_some(pod.size))
        }))
    }

    fn check_debts(&mut self, world: &World, after: &Ledger, step: &Step) -> Verdict {
        self.check_overdue(world.now())?;
        for eviction in evictions(step) {
            let preemptor = after.pod(&eviction.preemptor.uid);
            require!(
                preemptor.is_some(),
                "every eviction serves a placement",
                "{} is gone",
                eviction.preemptor.uid
            );
            let job = preemptor.unwrap().job.name.clone();
            let debt = Debt { job, victims: Vec::new(), room_free_since: None };
            let debt = self.debts.entry(eviction.preemptor.uid.clone()).or_insert(debt);
            debt.victims.push(eviction.pod.uid.clone());
        }
        self.pass_on_debts(after, step);
        // As pods leave a node that does not count, the cluster shrinks, and percentage caps with it.
        let cluster = std::mem::replace(&mut self.cluster, after.capacity(None));
        let is_failing = world.knobs.failing_evictions > 0 || world.now() < self.retries_until;
        if is_failing || self.cluster < cluster {
            self.debts.clear();
        }
        self.debts.retain(|uid, _| after.pod(uid).is_none_or(|pod| pod.node.is_none()));
        // A gang, or a pod whose victim overstays, may be waiting for room that was freed in another pod's name.
        let is_there = |uid: &Name| after.pod(uid).is_some_and(Entry::holds_room);
        let waiting = self.debts.values().filter(|debt| debt.victims.iter().any(is_there));
        let waiting: Vec<_> = waiting.map(|debt| debt.job.clone()).collect();
        let any_leaving =
            after.pods.iter().any(|pod| pod.state == State::Leaving && pod.holds_room());
        for debt in self.debts.values_mut() {
            let since = debt.room_free_since.unwrap_or(world.now());
            debt.room_free_since = (!any_leaving && !waiting.contains(&debt.job)).then_some(since);
        }
        Ok(())
    }

    /// A plan that is made anew may name another of the application's pods that is just like the first.
    fn pass_on_debts(&mut self, after: &Ledger, step: &Step) {
        let nominations = |placed: bool| {
            step.decisions.iter().filter_map(move |decision| match decision {
                Decision::Nominate { pod, node } if node.is_some() == placed => after.pod(&pod.uid),
                _ => None,
            })
        };
        for dropped in nominations(false) {
            let is_alike =
                |it: &&Entry| (&it.job.name, it.size) == (&dropped.job.name, dropped.size);
            if let Some(heir) = nominations(true).find(is_alike)
                && let Some(debt) = self.debts.remove(dropped.uid)
            {
                self.debts.entry(heir.uid.clone()).or_insert(debt);
            }
        }
    }

    pub fn check_overdue(&self, now: Time) -> Verdict {
        for (preemptor, debt) in &self.debts {
            require!(
                debt.room_free_since
                    .is_none_or(|since| now.since(since) <= seconds(PATIENCE_SECONDS)),
                "every eviction serves a placement",
                "{:?} went for {preemptor}, which is not bound",
                debt.victims
            );
        }
        Ok(())
    }
}

pub fn check_all_zero(engine: &Engine) -> Verdict {
    for report in engine.queue_reports() {
        let is_zero = |it: &Amounts| {
            it.allocated.is_empty() && it.demand.is_empty() && it.fair_share.is_empty()
        };
        let is_empty = report.pools.values().chain([&report.total]).all(is_zero)
            && (report.admitted_applications, report.active_users) == (0, 0)
            && report.pending_pods.values().all(|&count| count == 0)
            && (report.activity, report.starved) == Default::default();
        require!(is_empty, "every account is zero at the end", "{report:?}");
    }
    let applications = engine.application_reports(false);
    let left = applications.iter().find(|it| !it.has_object || it.counts != Counts::default());
    require!(left.is_none(), "every account is zero at the end", "{left:?}");
    Ok(())
}

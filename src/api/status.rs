//! What the scheduler writes back. An unchanged report gives an equal status, so nothing is written twice.

use std::collections::BTreeMap;

use fairq_engine::{
    self as engine, ApplicationPhase, ApplicationReport, Name, QueueReport, ResourceList,
    Starvation, StarvedReason, Time,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{quantity, time};

/// Quantities by resource.
pub type Quantities = BTreeMap<Name, String>;

/// What the queue is owed and what it uses, with the queues below it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct QueueStatus {
    /// The generation of the spec that this status reflects.
    pub observed_generation: i64,
    /// Its parent. Only root has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub parent: Option<Name>,
    /// Active; Idle, with only drivers and nothing waiting; or Empty, with no demand.
    #[schemars(with = "String")]
    pub activity: Name,
    #[serde(flatten)]
    pub total: AmountsStatus,
    /// The same amounts for each pool of nodes.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, AmountsStatus>")]
    pub pools: BTreeMap<Name, AmountsStatus>,
    /// Its capacity of memory, as a percentage of the cluster's.
    pub capacity_percent: f64,
    /// Its limit on admitted applications, whether set or derived from its parent's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_applications: Option<u32>,
    /// How many applications are admitted.
    pub admitted_applications: u32,
    /// How many users have an admitted application with demand.
    pub active_users: u32,
    /// How many pods wait.
    pub pending_pods: u32,
    /// Since when it has been starved. Preemption's timeouts count from here, across restarts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub starved_since: Option<StarvedSince>,
    /// Ready, Starved and GuaranteeReduced.
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// On root only: how the scheduler is set up, so that the commands predict with the same settings.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scheduler: Option<SchedulerStatus>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct AmountsStatus {
    /// Its guarantee, after any shrinking to fit.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, String>")]
    pub guaranteed: Quantities,
    /// Its cap. A resource that is not named is unlimited.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, String>")]
    pub max: Quantities,
    /// Its share when every queue wants everything.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, String>")]
    pub capacity: Quantities,
    /// Its running pods, and the waiting pods that could run.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, String>")]
    pub demand: Quantities,
    /// What it is owed now. Never more than its demand.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, String>")]
    pub fair_share: Quantities,
    /// What its bound pods request, with the room held for absent workers.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, String>")]
    pub allocated: Quantities,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct StarvedSince {
    /// Since when it has been starved below its guarantee.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("format" = "date-time"))]
    pub guarantee: Option<String>,
    /// Since when it has been starved below its fair share.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("format" = "date-time"))]
    pub fair_share: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct SchedulerStatus {
    /// Its --scheduler-name.
    pub name: String,
    /// Its --node-selector.
    pub node_selector: String,
    /// Its --pool-label.
    pub pool_label: String,
    /// Its --preemption: on, dry-run or off.
    pub preemption: String,
    /// Its --packing: pack or spread.
    pub packing: String,
    /// Its Lease, as NAMESPACE/NAME. Absent without leader election.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lease: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    /// What the condition is about.
    #[serde(rename = "type")]
    #[schemars(with = "String")]
    pub kind: Name,
    /// True or False.
    #[schemars(with = "String")]
    pub status: Name,
    /// Why, in one word.
    #[serde(default)]
    #[schemars(with = "String")]
    pub reason: Name,
    /// Why, for people.
    #[serde(default)]
    pub message: String,
    /// When the status last changed.
    #[serde(default)]
    #[schemars(extend("format" = "date-time"))]
    pub last_transition_time: String,
    /// The generation of the spec that this condition reflects.
    #[serde(default)]
    pub observed_generation: i64,
}

impl Condition {
    pub fn is_true(&self) -> bool {
        self.status == "True"
    }
}

/// Makes conditions that keep the transition time of those that they replace.
struct Conditions<'a> {
    previous: &'a [Condition],
    generation: i64,
    now: Time,
}

impl Conditions<'_> {
    fn make(&self, kind: &str, holds: bool, reason: &str, message: &str) -> Condition {
        let status = if holds { "True" } else { "False" };
        let same = self.previous.iter().find(|old| old.kind == kind && old.status == status);
        let since = same.and_then(|old| time::parse(&old.last_transition_time));
        Condition {
            kind: kind.into(),
            status: status.into(),
            reason: reason.into(),
            message: message.to_owned(),
            last_transition_time: time::format(since.unwrap_or(self.now)),
            observed_generation: self.generation,
        }
    }
}

impl QueueStatus {
    pub fn from_report(
        report: &QueueReport,
        generation: i64,
        previous: Option<&Self>,
        now: Time,
    ) -> Self {
        let previous = previous.map_or(&[][..], |status| &status.conditions);
        let conditions = Conditions { previous, generation, now };
        let Starvation { below_guarantee, below_fair_share } = report.starved;
        Self {
            observed_generation: generation,
            parent: report.parent.clone(),
            activity: Name::new_static(report.activity.into()),
            total: (&report.total).into(),
            pools: report
                .pools
                .iter()
                .map(|(pool, amounts)| (pool.clone(), amounts.into()))
                .collect(),
            capacity_percent: (report.capacity_percent * 100.0).round() / 100.0,
            max_applications: report.max_applications,
            admitted_applications: report.admitted_applications,
            active_users: report.active_users,
            pending_pods: report.pending_pods.values().sum(),
            starved_since: below_guarantee.or(below_fair_share).map(|_| StarvedSince {
                guarantee: below_guarantee.map(time::format),
                fair_share: below_fair_share.map(time::format),
            }),
            conditions: vec![
                match &report.fault {
                    None => conditions.make("Ready", true, "Valid", ""),
                    Some(fault) => {
                        conditions.make("Ready", false, fault.reason.into(), &fault.message)
                    }
                },
                match report.starved_reason {
                    None => conditions.make("Starved", false, "NotStarved", ""),
                    Some(reason) => {
                        let message = starved_message(report.starved, reason);
                        conditions.make("Starved", true, reason.into(), &message)
                    }
                },
                match &report.guarantee_reduced {
                    None => conditions.make("GuaranteeReduced", false, "Fits", ""),
                    Some(message) => {
                        conditions.make("GuaranteeReduced", true, "DoesNotFit", message)
                    }
                },
            ],
            scheduler: None,
        }
    }

    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.kind == kind)
    }

    pub fn starvation(&self) -> Starvation {
        self.starved_since.as_ref().map_or_default(StarvedSince::to_engine)
    }
}

impl StarvedSince {
    pub fn to_engine(&self) -> Starvation {
        Starvation {
            below_guarantee: self.guarantee.as_deref().and_then(time::parse),
            below_fair_share: self.fair_share.as_deref().and_then(time::parse),
        }
    }
}

fn starved_message(starved: Starvation, reason: StarvedReason) -> String {
    let below = if starved.below_guarantee.is_some() { "guarantee" } else { "fair share" };
    let why = match reason {
        StarvedReason::Waiting => {
            "it waits for pods to finish, and preempts once its timeout has passed"
        }
        StarvedReason::PreemptionDisabled => "it may not preempt",
        StarvedReason::NoVictims => "no pods that may be evicted would make room for it",
        StarvedReason::DisruptionBudget => {
            "a PodDisruptionBudget protects the pods that would make room"
        }
        StarvedReason::VictimsTerminating => "it waits for evicted pods to exit",
    };
    format!("The queue is below its {below}; {why}.")
}

pub fn quantities(list: &ResourceList) -> Quantities {
    list.iter().map(|(name, amount)| (name.clone(), quantity::format(name, *amount))).collect()
}

impl From<&engine::Amounts> for AmountsStatus {
    fn from(amounts: &engine::Amounts) -> Self {
        Self {
            guaranteed: quantities(&amounts.guaranteed),
            max: quantities(&amounts.max),
            capacity: quantities(&amounts.capacity),
            demand: quantities(&amounts.demand),
            fair_share: quantities(&amounts.fair_share),
            allocated: quantities(&amounts.allocated),
        }
    }
}

impl AmountsStatus {
    /// As near as the rounded quantities tell. What is no quantity is left out.
    pub fn to_engine(&self) -> engine::Amounts {
        let list = |quantities: &Quantities| {
            let entry = |(name, text): (&Name, &String)| {
                Some((name.clone(), quantity::parse(name, text).ok()?))
            };
            quantities.iter().filter_map(entry).collect()
        };
        engine::Amounts {
            guaranteed: list(&self.guaranteed),
            max: list(&self.max),
            capacity: list(&self.capacity),
            demand: list(&self.demand),
            fair_share: list(&self.fair_share),
            allocated: list(&self.allocated),
        }
    }
}

/// Where the application runs, and how far it has got.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ApplicationStatus {
    /// The generation of the spec that this status reflects.
    pub observed_generation: i64,
    /// Empty, with no pods; Pending, until it is admitted; Admitted; Running; or Finished.
    #[schemars(with = "String")]
    pub phase: Name,
    /// The queue that it is charged to.
    #[schemars(with = "String")]
    pub queue: Name,
    /// The user that it is charged to.
    #[schemars(with = "String")]
    pub user: Name,
    /// Its priority, whether set or taken from its pods.
    pub priority: i32,
    #[serde(flatten)]
    pub counts: Counts,
    /// The same counts for each request.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub requests: Vec<RequestStatus>,
    /// What its bound pods request, with the room held for absent workers.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, String>")]
    pub allocated: Quantities,
    /// What it is owed now.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, String>")]
    pub fair_share: Quantities,
    /// Admitted, and Waiting, which has the reason that most of its waiting pods have.
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Counts {
    /// Pods that are bound and have not ended.
    pub running: u32,
    /// Pods that are not bound yet.
    pub waiting: u32,
    /// Pods that have succeeded.
    pub succeeded: u32,
    /// Members that do not exist yet, for which room is held.
    pub held: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RequestStatus {
    /// The request's name.
    #[schemars(with = "String")]
    pub name: Name,
    #[serde(flatten)]
    pub counts: Counts,
}

impl From<engine::Counts> for Counts {
    fn from(engine::Counts { running, waiting, succeeded, held }: engine::Counts) -> Self {
        Self { running, waiting, succeeded, held }
    }
}

impl ApplicationStatus {
    pub fn from_report(
        report: &ApplicationReport,
        generation: i64,
        previous: Option<&Self>,
        now: Time,
    ) -> Self {
        let previous = previous.map_or(&[][..], |status| &status.conditions);
        let conditions = Conditions { previous, generation, now };
        let phase: &'static str = report.phase.into();
        let admitted =
            matches!(report.phase, ApplicationPhase::Admitted | ApplicationPhase::Running);
        let request = |(name, counts): &(Name, engine::Counts)| RequestStatus {
            name: name.clone(),
            counts: (*counts).into(),
        };
        Self {
            observed_generation: generation,
            phase: Name::new_static(phase),
            queue: report.queue.clone(),
            user: report.user.clone(),
            priority: report.priority,
            counts: report.counts.into(),
            requests: report.requests.iter().map(request).collect(),
            allocated: quantities(&report.allocated),
            fair_share: quantities(&report.fair_share),
            conditions: vec![
                conditions.make("Admitted", admitted, phase, ""),
                match &report.waiting {
                    None => conditions.make("Waiting", false, "NotWaiting", ""),
                    Some((reason, message)) => {
                        conditions.make("Waiting", true, reason.into(), message)
                    }
                },
            ],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unchanged_report_gives_an_equal_status_and_only_a_change_moves_a_time() {
        let mut report = QueueReport::default();
        let first = QueueStatus::from_report(&report, 1, None, Time(1000));
        assert_eq!(QueueStatus::from_report(&report, 1, Some(&first), Time(9000)), first);

        report.starved.below_guarantee = Some(Time(5000));
        report.starved_reason = Some(StarvedReason::NoVictims);
        let second = QueueStatus::from_report(&report, 2, Some(&first), Time(9000));
        let since = |kind| time::parse(&second.condition(kind).unwrap().last_transition_time);
        assert_eq!((since("Ready"), since("Starved")), (Some(Time(1000)), Some(Time(9000))));
        assert!(second.conditions.iter().all(|condition| condition.observed_generation == 2));
        assert_eq!(second.starvation(), report.starved);
    }
}

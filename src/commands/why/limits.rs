//! The four limits: their figures, and how to get past them.

use fairq_engine::{Amount, LimitHit, Name, Reason};

use super::{Case, figure};
use crate::commands::lens::Figures;

/// The figures of the limit that the message names, where the queue's status has them and bears it
/// out. It has none for users or drivers, and a gang's size is not the pod's.
pub fn from_status(case: &Case) -> Option<LimitHit> {
    let (queue, field) = (case.queue_in_message()?, setting(case)?);
    let status = case.snapshot.queues.get(&queue)?.status();
    let (resource, limit, used, wanted) = match field {
        "maxApplications" => {
            (None, status.max_applications?.into(), status.admitted_applications.into(), 1)
        }
        "max" if !case.may_be_in_gang() => {
            let slot = (Name::new_static("pods"), 1);
            let mut requests = case.pod.requests.iter().cloned().chain([slot]);
            let (resource, wanted) = requests.find(|(name, _)| case.words().any(|w| w == name))?;
            let Figures { allocated, max, .. } = Figures::of(&status.total, &resource);
            (Some(resource), max?, allocated, wanted)
        }
        _ => return None,
    };
    let hit = LimitHit { queue, field: field.into(), resource, limit, used, wanted };
    (used + wanted > limit).then_some(hit)
}

/// The field of a Queue that the message names.
fn setting<'a>(case: &'a Case) -> Option<&'a str> {
    let fields = ["max", "maxApplications", "maxDriverPercent"];
    case.words().find(|word| fields.iter().any(|field| word.rsplit('.').next() == Some(field)))
}

pub fn advise(case: &Case, reason: Reason) -> Vec<String> {
    let Some(hit) = &case.limit else { return without_figures(case, reason) };
    let LimitHit { queue, field, limit, used, wanted, .. } = hit;
    let amount = |amount: Amount| match &hit.resource {
        Some(resource) => format!("{} {resource}", figure(hit, amount)),
        None => format!("{amount} of the applications"),
    };
    let whose = whose(case, queue);
    let excess = amount((used + wanted - limit).max(1));
    let wait = match (&hit.resource, reason) {
        // A queue's first driver always fits.
        (_, Reason::DriverLimit) if wanted > limit => {
            format!("Wait for the drivers of {whose} to end.")
        }
        (_, Reason::DriverLimit) => format!("Wait for drivers of {whose} to give up {excess}."),
        (Some(_), _) if wanted > limit => {
            format!("Ask for at most {}: waiting will not help.", amount(*limit))
        }
        (Some(_), _) => format!("Wait for pods of {whose} to give up {excess}."),
        (None, _) if wanted > limit => "Use another queue: waiting will not help.".into(),
        (None, _) => format!("Wait for {excess} of {whose} to end."),
    };
    let enough = figure(hit, used + wanted);
    let raise = match &hit.resource {
        _ if reason == Reason::DriverLimit => format!("Raise spec.{field} of queue {queue}."),
        Some(resource) => {
            format!("Raise spec.{field}.{resource} of queue {queue} to {enough} or more.")
        }
        None => format!("Set spec.{field} of queue {queue} to {enough} or more."),
    };
    vec![wait, raise]
}

fn whose(case: &Case, queue: &str) -> String {
    match case.says("the user") {
        true => format!("its user in queue {queue}"),
        false => format!("queue {queue}"),
    }
}

fn without_figures(case: &Case, reason: Reason) -> Vec<String> {
    let (Some(queue), Some(field)) = (case.queue_in_message(), setting(case)) else {
        return vec!["Change what the message names.".into()];
    };
    let whose = whose(case, &queue);
    let wait = match reason {
        _ if case.says("asks for more") => "Ask for less: waiting will not help.".into(),
        Reason::ApplicationLimit => format!("Wait for applications of {whose} to end."),
        Reason::DriverLimit => format!("Wait for drivers of {whose} to end."),
        _ => format!("Wait for pods of {whose} to end."),
    };
    vec![wait, format!("Raise spec.{field} of queue {queue}.")]
}

//! The four limits: their figures, and how to get past them.

use fairq_engine::{Amount, LimitHit, Name, Reason};

use super::{Case, figure};
use crate::commands::lens::Figures;
use crate::commands::queues::Queue;

/// The limit that the queues' status shows to be in the way. Status has no figures for users or drivers.
pub fn from_status(case: &Case) -> Option<LimitHit> {
    let named = case.queue_in_message();
    let mut path = case.path();
    path.retain(|queue| named.as_ref().is_none_or(|named| named == queue.name()));
    path.into_iter().find_map(|queue| match case.reason? {
        Reason::QueueLimit => cap(case, queue),
        Reason::ApplicationLimit => applications(queue),
        _ => None,
    })
}

fn cap(case: &Case, queue: &Queue) -> Option<LimitHit> {
    let status = queue.status();
    let requests = case.pod.requests.iter().cloned().chain([(Name::new_static("pods"), 1)]);
    requests.into_iter().find_map(|(resource, wanted)| {
        let Figures { allocated: used, max, .. } = Figures::of(&status.total, &resource);
        let limit = max.filter(|&max| used + wanted > max)?;
        let (queue, field) = (queue.name().into(), "max".into());
        Some(LimitHit { queue, field, resource: Some(resource), limit, used, wanted })
    })
}

fn applications(queue: &Queue) -> Option<LimitHit> {
    let status = queue.status();
    let (used, limit) = (status.admitted_applications, status.max_applications?);
    (used >= limit).then(|| LimitHit {
        queue: queue.name().into(),
        field: "maxApplications".into(),
        resource: None,
        limit: limit.into(),
        used: used.into(),
        wanted: 1,
    })
}

pub fn advise(case: &Case, reason: Reason) -> Vec<String> {
    let Some(hit) = &case.limit else { return without_figures(case, reason) };
    let LimitHit { queue, field, limit, used, wanted, .. } = hit;
    let amount = |amount: Amount| match &hit.resource {
        Some(resource) => format!("{} {resource}", figure(hit, amount)),
        None => format!("{amount} of them"),
    };
    let whose = match (field.starts_with("users."), &case.identity.user) {
        (true, Some(user)) => format!("user {user} in queue {queue}"),
        (true, None) => format!("its user in queue {queue}"),
        (false, _) => format!("queue {queue}"),
    };
    let excess = amount((used + wanted - limit).max(1));
    let wait = match (&hit.resource, reason) {
        _ if wanted > limit => match &hit.resource {
            Some(_) => format!("It can never fit this limit. Ask for at most {}.", amount(*limit)),
            None => format!("This limit admits nothing of {whose}. Use another queue."),
        },
        (None, _) => format!("Wait for applications of {whose} to end: {excess} must."),
        (_, Reason::DriverLimit) => format!("Wait for drivers of {whose} to give up {excess}."),
        _ => format!("Wait for pods of {whose} to give up {excess}."),
    };
    let enough = figure(hit, used + wanted);
    let raise = match (field.as_str(), &hit.resource) {
        ("maxDriverPercent", _) => {
            format!("Raise spec.maxDriverPercent of queue {queue}, or its weight or guarantee.")
        }
        ("users.minPercent", _) => {
            format!("Lower spec.users.minPercent of queue {queue}, to serve more users at a time.")
        }
        (_, Some(resource)) => {
            format!("Raise spec.{field}.{resource} of queue {queue} to {enough} or more.")
        }
        (_, None) => format!("Set spec.{field} of queue {queue} to {enough} or more."),
    };
    vec![wait, raise]
}

fn without_figures(case: &Case, reason: Reason) -> Vec<String> {
    let queue = case.queue_in_message().map_or("the queue".into(), |name| format!("queue {name}"));
    let (wait, field) = match reason {
        Reason::UserLimit => ("its user's pods or applications", "the limits under spec.users"),
        Reason::ApplicationLimit => {
            ("applications", "spec.maxApplications or spec.users.maxApplications")
        }
        Reason::DriverLimit => ("other applications' drivers", "spec.maxDriverPercent"),
        _ => ("pods", "spec.max, or the pool's max,"),
    };
    vec![
        format!("Wait for {wait} in {queue} to end, unless it is past the limit on its own."),
        format!("Change {field} of {queue}."),
    ]
}

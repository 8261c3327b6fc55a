//! The answer as people read it.

use std::time::Duration;

use super::{Answer, Limit, Outlook, State};
use crate::api::{AmountsStatus, Quantities};
use crate::commands::warnings;
use crate::output::{BOLD, DIM, GOOD, PLAIN, Table, Text, WARN, age, count, paragraph};

pub fn render(answer: &Answer, width: usize) -> String {
    let mut text = format!("{}\n", headline(answer));
    if let Some(message) = answer.message.as_ref().filter(|message| !message.is_empty()) {
        text += &paragraph("", message, width);
    }
    if answer.state != State::OtherScheduler {
        text += &format!("\n{}", facts(answer, width));
    }
    text += &figures(answer).map_or_default(|table| format!("\n{table}"));
    if !answer.advice.is_empty() {
        text += &format!("\n{}\n", Text::styled(BOLD, "What would change that"));
        text.extend(answer.advice.iter().map(|advice| paragraph("- ", advice, width)));
    }
    text + &warnings(&answer.warnings, width)
}

fn headline(answer: &Answer) -> Text {
    let node = answer.node.as_deref().unwrap_or_default();
    let waited = age(Duration::from_secs(answer.age_seconds));
    let reason = answer.reason.as_ref().map_or_default(|reason| format!(": {reason}"));
    let (style, state) = match answer.state {
        State::Waiting => (WARN, format!("has waited {waited}{reason}")),
        State::Unanswered => {
            (WARN, format!("has waited {waited} with no answer from fairq{reason}"))
        }
        State::Gated => (WARN, "is held back by a scheduling gate".into()),
        State::Placeable => (GOOD, "has room, and nothing blocks it".into()),
        State::Reserved => (GOOD, format!("has room being freed for it on node {node}")),
        State::Bound => (GOOD, format!("is not waiting: it is bound to node {node}")),
        State::Terminating => (PLAIN, "is not waiting: it is being deleted".into()),
        State::Finished => (PLAIN, "is not waiting: it has finished".into()),
        State::OtherScheduler => {
            (PLAIN, format!("belongs to {}, not to fairq{reason}", answer.scheduler_name))
        }
    };
    Text::styled(BOLD, format!("{}/{} ", answer.namespace, answer.pod))
        + Text::styled(style.bold(), state)
}

fn facts(answer: &Answer, width: usize) -> String {
    let identity = &answer.identity;
    let requests: Vec<_> = answer.requests.iter().map(|(name, n)| format!("{n} {name}")).collect();
    let application = answer.application.as_ref().zip(answer.role);
    let known = |text: String| application.map(|_| text);
    let facts = [
        ("Application", application.map(|(name, role)| format!("{name}, as a {role}"))),
        ("Queue", known(identity.show(&identity.queue))),
        ("User", known(identity.show(&identity.user))),
        (
            "Requests",
            Some(if requests.is_empty() { "nothing".into() } else { requests.join(", ") }),
        ),
        ("Limit", answer.limit.as_ref().map(limit)),
        ("Outlook", answer.outlook.as_ref().map(outlook)),
    ];
    let line = |(name, fact): (&str, Option<String>)| {
        Some(paragraph(Text::styled(DIM, format!("{name:13}")), &fact?, width))
    };
    facts.into_iter().filter_map(line).collect()
}

fn limit(Limit { queue, field, resource, limit, used, wanted }: &Limit) -> String {
    let what = resource.as_deref().unwrap_or("applications");
    format!("{field} of queue {queue} allows {limit} {what}; {used} taken, and it needs {wanted}")
}

fn outlook(outlook: &Outlook) -> String {
    let evictions = match outlook.evictions {
        0 => String::new(),
        pods => format!(", after its queue evicts {}", count(pods, "pod")),
    };
    match outlook.starts_in_seconds.zip(outlook.node.as_ref()) {
        None => "it waits until pods finish or something is changed".into(),
        Some((0, node)) => format!("bound to {node} at once{evictions}"),
        Some((seconds, node)) => {
            format!("bound to {node} in about {}{evictions}", age(Duration::from_secs(seconds)))
        }
    }
}

/// Its queue and that queue's ancestors, in the resources that it asks for.
fn figures(answer: &Answer) -> Option<Table> {
    let needs_room = ["QueueLimit", "UserLimit", "DriverLimit", "Unschedulable"];
    let needs_room =
        answer.reason.as_ref().is_some_and(|reason| needs_room.contains(&reason.as_str()));
    let leaf = answer.queues.first().filter(|_| needs_room || answer.state == State::Reserved)?;
    let mut rows: Vec<(String, &AmountsStatus)> = answer
        .queues
        .iter()
        .rev()
        .map(|queue| (queue.name.to_string(), &queue.status.total))
        .collect();
    if leaf.status.pools.len() > 1 {
        let wanted = leaf.status.pools.iter().filter(|(_, amounts)| !amounts.demand.is_empty());
        rows.extend(wanted.map(|(pool, amounts)| (format!("  in pool {pool}"), amounts)));
    }
    let mut resources: Vec<&str> = answer.requests.keys().map(|name| name.as_str()).collect();
    if resources.is_empty()
        || answer.limit.as_ref().is_some_and(|l| l.resource.as_deref() == Some("pods"))
    {
        resources.push("pods");
    }
    let mut table =
        Table::new(["RESOURCE", "QUEUE", ">USED", ">SHARE", ">WANTED", ">GUAR", ">MAX"]);
    for resource in resources {
        for (at, (name, amounts)) in rows.iter().enumerate() {
            let cell = |list: &Quantities, absent| {
                list.get(resource).map_or(Text::styled(DIM, absent), Text::plain)
            };
            table.row([
                Text::plain(if at == 0 { resource } else { "" }),
                Text::plain(name),
                cell(&amounts.allocated, "0"),
                cell(&amounts.fair_share, "0"),
                cell(&amounts.demand, "0"),
                cell(&amounts.guaranteed, "-"),
                cell(&amounts.max, "-"),
            ]);
        }
    }
    Some(table)
}

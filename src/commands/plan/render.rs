//! A plan as people read it.

use std::time::Duration;

use fairq_engine::Name;
use serde_json::Value;

use super::apply::{Action, Change};
use super::{Eviction, Outcome, Plan};
use crate::api::{Condition, QueueStatus};
use crate::commands::lens::{Figures, Lens, Unit};
use crate::commands::{some_of, warnings};
use crate::output::{self, BAD, BOLD, DIM, GOOD, Table, Text, WARN, count, paragraph};

/// With more queues than this, those that nothing happens to are left out.
const MOST_STILL_ROWS: usize = 40;

pub fn render(plan: &Plan, lens: &Lens, root: &QueueStatus, main: &Name, width: usize) -> String {
    let mut sections = vec![changes(&plan.changes, width)];
    sections.extend(shares(plan, lens, main, true));
    if lens.resource.is_none() {
        let others =
            lens.resources(root).into_iter().filter(|name| *name != main && *name != "pods");
        sections.extend(others.filter_map(|resource| shares(plan, lens, resource, false)));
    }
    sections.extend(troubles(plan, width));
    sections.push(evictions(plan, width));
    let horizon = output::age(Duration::from_secs(plan.horizon_seconds));
    let basis =
        format!("Nothing was changed. This looks {horizon} ahead, as if no pod came or finished.");
    sections.push(format!("{}\n", Text::styled(DIM, basis)));
    sections.join("\n") + &warnings(&plan.warnings, width)
}

fn heading(text: impl std::fmt::Display) -> String {
    format!("{}\n", Text::styled(BOLD, text))
}

fn changes(changes: &[Change], width: usize) -> String {
    if changes.is_empty() {
        return heading("No queue would change.");
    }
    let show = |value: &Option<Value>| match value {
        None => "unset".to_owned(),
        Some(Value::String(text)) => text.clone(),
        Some(value) => value.to_string(),
    };
    let line = |change: &Change| {
        let (style, sign, fate) = match change.action {
            Action::Create => (GOOD, "+ ", Some("created")),
            Action::Update => (WARN, "~ ", None),
            Action::Delete => (BAD, "- ", Some("deleted")),
            Action::Reset => (WARN, "~ ", Some("back to its defaults")),
        };
        let fields = change.fields.iter().map(|field| match change.action {
            Action::Create => format!("{} {}", field.field, show(&field.after)),
            _ => format!("{} {} → {}", field.field, show(&field.before), show(&field.after)),
        });
        let parts: Vec<_> = fate.map(String::from).into_iter().chain(fields).collect();
        paragraph(
            Text::styled(style, sign),
            &format!("{}: {}", change.queue, parts.join(", ")),
            width,
        )
    };
    heading(format!("{} would change", count(changes.len(), "queue")))
        + &changes.iter().map(line).collect::<String>()
}

/// Any but the main resource has a table only if more than its capacities change.
fn shares(plan: &Plan, lens: &Lens, resource: &str, is_main: bool) -> Option<String> {
    let sides = |queue: &Outcome| {
        [&queue.before, &queue.after].map(|side| side.as_ref().map(|s| lens.figures(s, resource)))
    };
    let all: Vec<_> = plan.queues.iter().map(|queue| (queue, sides(queue))).collect();
    let terms = |side: Option<Figures>| {
        let f = side.unwrap_or_default();
        (f.fair_share, f.allocated, f.guaranteed, f.max)
    };
    let shows_all = is_main && all.len() <= MOST_STILL_ROWS;
    if !is_main && all.iter().all(|(_, [old, new])| terms(*old) == terms(*new)) {
        return None;
    }
    let rows: Vec<_> = all.iter().filter(|(_, [old, new])| shows_all || old != new).collect();
    let largest =
        rows.iter().flat_map(|(_, sides)| sides.iter().flatten()).map(|f| f.capacity).max()?;
    let unit = Unit::of(resource, largest);
    let mut table = Table::new(["QUEUE", "SHARE", "USED", "GUAR", "MAX", "CAPACITY"]);
    for (queue, sides) in &rows {
        let cell = |pick: fn(Figures) -> Option<i128>| {
            let [old, new] =
                sides.map(|side| side.and_then(pick).map_or("-".into(), |a| unit.show(a)));
            if old == new {
                Text::styled(DIM, old)
            } else {
                Text::plain(old) + " → " + Text::styled(BOLD, new)
            }
        };
        table.row([
            Text::plain(&queue.name),
            cell(|f| Some(f.fair_share)),
            cell(|f| Some(f.allocated)),
            cell(|f| Some(f.guaranteed).filter(|&amount| amount > 0)),
            cell(|f| f.max),
            cell(|f| Some(f.capacity)),
        ]);
    }
    let unit = if unit.name.is_empty() { String::new() } else { format!(", in{}", unit.name) };
    let rest = match all.len() - rows.len() {
        0 => String::new(),
        still => {
            format!("{}\n", Text::styled(DIM, format!("and {} unchanged", count(still, "queue"))))
        }
    };
    Some(
        heading(format!("{resource}{}{unit}: now → after", lens.place()))
            + &table.to_string()
            + &rest,
    )
}

fn troubles(plan: &Plan, width: usize) -> Option<String> {
    fn with<'a>(status: &'a Option<QueueStatus>, kind: &str, holds: bool) -> Option<&'a Condition> {
        status.as_ref()?.condition(kind).filter(|condition| condition.is_true() == holds)
    }
    let mut lines = Vec::new();
    for Outcome { name, before, after } in &plan.queues {
        match (with(before, "Ready", false), with(after, "Ready", false)) {
            (None, Some(new)) => {
                lines.push((BAD, format!("{name} would not be ready: {}", new.message)))
            }
            (Some(_), Some(new)) => {
                lines.push((WARN, format!("{name} would still not be ready: {}", new.message)))
            }
            (Some(_), None) if after.is_some() => {
                lines.push((GOOD, format!("{name} would become ready.")))
            }
            _ => {}
        }
        if let (None, Some(new)) =
            (with(before, "GuaranteeReduced", true), with(after, "GuaranteeReduced", true))
        {
            lines.push((WARN, format!("{name} would have a reduced guarantee: {}", new.message)));
        }
        let is_leaf = || {
            plan.queues
                .iter()
                .filter_map(|q| q.after.as_ref())
                .all(|s| s.parent.as_ref() != Some(name))
        };
        if let Some(starved) = with(after, "Starved", true).filter(|_| is_leaf()) {
            lines.push((WARN, format!("{name} would be left starved. {}", starved.message)));
        }
    }
    for away in &plan.turned_away {
        let pods = count(away.pods, "pod");
        lines.push((
            BAD,
            format!("{pods} for queue {} would wait with {}.", away.queue, away.reason),
        ));
    }
    let lines =
        lines.iter().map(|(style, line)| paragraph(Text::styled(*style, "! "), line, width));
    Some(lines.collect::<String>()).filter(|lines| !lines.is_empty())
}

fn evictions(plan: &Plan, width: usize) -> String {
    let (anyway, caused): (Vec<_>, Vec<_>) = plan.evictions.iter().partition(|e| e.anyway);
    let fate =
        if plan.dry_run { "reported for eviction (--preemption=dry-run)" } else { "evicted" };
    let mut text = match caused.len() {
        0 if anyway.is_empty() => heading("No pod would be evicted."),
        0 => heading("No pod would be evicted because of this."),
        pods => heading(format!("{} would be {fate}", count(pods, "pod"))) + &victims(&caused),
    };
    if !anyway.is_empty() {
        let pods = count(anyway.len(), "pod");
        text += &format!("\n{}", heading(format!("{pods} will be {fate} with or without this")));
        text += &victims(&anyway);
    }
    if !plan.spared.is_empty() {
        text += &format!(
            "\n{}",
            heading(format!("{} would be spared", count(plan.spared.len(), "pod")))
        );
        text += &paragraph("", &some_of(plan.spared.iter().map(name)), width);
    }
    text
}

fn name(eviction: &Eviction) -> String {
    format!("{}/{}", eviction.namespace, eviction.pod.as_deref().unwrap_or("(a replacement)"))
}

fn victims(evictions: &[&Eviction]) -> String {
    let mut table = Table::new(["POD", "QUEUE", ">IN", "FOR", "THEN"]);
    for eviction in evictions {
        table.row([
            name(eviction).into(),
            Text::plain(&eviction.queue),
            output::age(Duration::from_secs(eviction.after_seconds)).into(),
            format!("{} of {}", eviction.reason.replace('_', " "), eviction.for_queue).into(),
            if eviction.has_controller { "recreated".into() } else { Text::styled(BAD, "lost") },
        ]);
    }
    table.to_string()
}

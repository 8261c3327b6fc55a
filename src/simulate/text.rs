//! The summary for people: its sentences and tables, and how a terminal shows them.

use std::fmt::Write;
use std::time::Duration;

use fairq_engine::{DEFAULT_QUEUE, Name, ResourceList};

use super::summary::{Ending, QueueSummary, Spread, Summary, Unstarted};
use crate::api::quantity;
use crate::output::{self, BOLD, Table, Text, WARN, count, paragraph};

/// Jobs, and groups of pods that never ran, past this many are left to `-o json`.
pub const MOST_LISTED: usize = 30;
/// More would not fit across a terminal.
const MOST_RESOURCES: usize = 4;

/// A table that the terminal and the report both show.
pub struct Section {
    pub title: &'static str,
    /// One that begins with `>` is over figures.
    pub headings: Vec<String>,
    /// How far each row's first cell is indented, and the cells.
    pub rows: Vec<(usize, Vec<String>)>,
    pub left_out: usize,
}

pub fn seconds(seconds: u64) -> String {
    output::age(Duration::from_secs(seconds))
}

/// `gpu` for `nvidia.com/gpu`, unless that could mean two of them.
pub fn short_name<'a>(resource: &'a str, all: &[Name]) -> &'a str {
    fn last(name: &str) -> &str {
        name.rsplit('/').next().unwrap_or(name)
    }
    let is_alone = all.iter().filter(|other| last(other) == last(resource)).count() == 1;
    if is_alone { last(resource) } else { resource }
}

pub fn outcome(summary: &Summary) -> String {
    let root = summary.root();
    let mut text = format!(
        "In {} on {}, {} started, {} finished and {} evicted.",
        seconds(summary.seconds),
        count(summary.nodes, "node"),
        count(root.started as usize, "pod"),
        root.finished,
        if root.evicted == 1 { "1 was".into() } else { format!("{} were", root.evicted) },
    );
    if root.evicted > 0 {
        let _ = write!(text, " Evictions lost {} of pod time.", seconds(root.lost_pod_seconds));
    }
    if root.would_evict > 0 {
        let _ = write!(text, " Preemption would have evicted {}.", root.would_evict);
    }
    let left = format!("{} running and {} waiting", root.running, summary.waiting());
    match summary.ending {
        Ending::Finished => text,
        Ending::Settled => format!("{text} That leaves {left}, and nothing more would change."),
        Ending::TimeUp => format!("{text} Time ran out with {left}."),
    }
}

pub fn sections(summary: &Summary) -> Vec<Section> {
    let resources = || summary.resources.iter().take(MOST_RESOURCES);
    let headings = |before: &[&str], after: &[&str]| {
        let own = |names: &[&str]| names.iter().map(ToString::to_string).collect::<Vec<_>>();
        let heading =
            |name: &Name| format!(">{}", short_name(name, &summary.resources).to_uppercase());
        [own(before), resources().map(heading).collect(), own(after)].concat()
    };
    let by_queue = |cells: &dyn Fn(&QueueSummary) -> Vec<String>| {
        let shown = summary.queues.iter().filter(|q| q.name != DEFAULT_QUEUE || q.was_used());
        shown
            .map(|queue| (queue.depth, [vec![queue.name.to_string()], cells(queue)].concat()))
            .collect()
    };
    let or_dash = |cell: Option<String>| cell.unwrap_or_else(|| "-".into());
    let spread = |spread: Option<Spread>| {
        let parts: [fn(Spread) -> u64; 3] = [|s| s.median, |s| s.p95, |s| s.max];
        parts.map(|part| or_dash(spread.map(part).map(seconds)))
    };

    let run = Section {
        title: "Over the run (resources: mean use of the cluster)",
        headings: headings(
            &["QUEUE", ">STARTED", ">EVICTED", ">WAIT P50", ">P95", ">MAX", ">STARVED"],
            &[],
        ),
        rows: by_queue(&|queue| {
            let starved = Some(queue.starved_seconds.total).filter(|&total| total > 0);
            let mut cells = vec![queue.started.to_string(), queue.evicted.to_string()];
            cells.extend(spread(queue.wait_seconds));
            cells.push(or_dash(starved.map(seconds)));
            cells.extend(resources().map(|name| format!("{:.0}%", queue.utilisation(name))));
            cells
        }),
        left_out: 0,
    };
    let has_memory = summary.root().report.capacity_percent > 0.0;
    let end = Section {
        title: "At the end (resources: allocated/fair share; apps: admitted/limit)",
        headings: headings(&["QUEUE", ">RUNNING", ">WAITING"], &[">CAPACITY", ">APPS"]),
        rows: by_queue(&|queue| {
            let (report, total) = (&queue.report, &queue.report.total);
            let mut cells = vec![queue.running.to_string(), queue.waiting().to_string()];
            cells.extend(resources().map(|name| {
                format!("{}/{}", amount(&total.allocated, name), amount(&total.fair_share, name))
            }));
            let percent = (report.capacity_percent * 100.0).round() / 100.0;
            cells.push(or_dash(has_memory.then(|| format!("{percent}%"))));
            let limit = report.max_applications.map_or(String::new(), |limit| format!("/{limit}"));
            cells.push(format!("{}{limit}", report.admitted_applications));
            cells
        }),
        left_out: 0,
    };
    let jobs = summary.jobs.iter().take(MOST_LISTED).map(|job| {
        let counts = [job.name.to_string(), job.arrived.to_string(), job.ended.to_string()];
        (0, [counts, spread(job.took_seconds)].concat())
    });
    let jobs = Section {
        title: "Jobs",
        headings: ["JOB", ">ARRIVED", ">ENDED", ">TOOK P50", ">P95", ">MAX"].map(Into::into).into(),
        rows: jobs.collect(),
        left_out: summary.jobs.len().saturating_sub(MOST_LISTED),
    };
    let is_any_left = summary.ending != Ending::Finished || summary.jobs.is_empty();
    let has_any_ended = summary.jobs.iter().any(|job| job.ended > 0);
    [Some(run), is_any_left.then_some(end), has_any_ended.then_some(jobs)]
        .into_iter()
        .flatten()
        .collect()
}

fn amount(list: &ResourceList, resource: &str) -> String {
    quantity::format(
        resource,
        list.iter().find(|(name, _)| name == resource).map_or(0, |held| held.1),
    )
}

pub fn unstarted(group: &Unstarted) -> String {
    let (pods, wait) = (count(group.pods as usize, "pod"), seconds(group.longest_wait_seconds));
    let queue = if group.queue.is_empty() { String::new() } else { format!(" in {}", group.queue) };
    format!("{pods} of {}{queue}, waiting up to {wait}", group.job)
}

/// What is amiss with the queues at the end.
pub fn warnings(summary: &Summary) -> Vec<String> {
    let of_queue = |QueueSummary { name, report, .. }: &QueueSummary| {
        let fault =
            report.fault.as_ref().map(|f| format!("Queue {name} is not Ready: {}", f.message));
        let reduced = report.guarantee_reduced.as_ref();
        fault.or(reduced.map(|cause| format!("Queue {name} has a reduced guarantee: {cause}")))
    };
    summary.queues.iter().filter_map(of_queue).collect()
}

pub fn left_out(count: usize) -> String {
    format!("{count} more are listed by -o json.")
}

pub fn describe(summary: &Summary, width: usize) -> String {
    let title = |title| format!("{}\n", Text::styled(BOLD, title));
    let more = |count| if count > 0 { left_out(count) + "\n" } else { String::new() };
    let description = summary.description.iter().flat_map(|text| text.lines());
    let description = description.filter(|line| !line.trim().is_empty());
    let mut blocks: Vec<_> = description.map(|line| paragraph("", line, width)).collect();
    blocks.push(paragraph("", &outcome(summary), width));
    for section in sections(summary) {
        let mut table = Table::new(&section.headings);
        for (depth, mut cells) in section.rows {
            cells[0].insert_str(0, &"  ".repeat(depth));
            table.row(cells);
        }
        blocks.push(format!("{}{table}{}", title(section.title), more(section.left_out)));
    }
    if !summary.never_ran.is_empty() {
        let groups = summary.never_ran.iter().take(MOST_LISTED).map(|group| {
            let why = format!("{}: {}", group.reason, group.message);
            paragraph("- ", &unstarted(group), width) + &paragraph("  ", &why, width)
        });
        let rest = more(summary.never_ran.len().saturating_sub(MOST_LISTED));
        blocks.push(title("Pods that never ran") + &groups.collect::<String>() + &rest);
    }
    let warn = |warning: &String| paragraph(Text::styled(WARN, "! "), warning, width);
    blocks.push(warnings(summary).iter().map(warn).collect());
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n")
}

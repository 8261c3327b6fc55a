//! The `--report` page. It loads nothing, and `maud` escapes every name that goes into it.

mod chart;

use fairq_engine::ROOT_QUEUE;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::history::{History, Measure};
use super::summary::{QueueSummary, Summary};
use super::text::{self, MOST_LISTED, Section, seconds, short_name};
use crate::output::{age, count, safe};
use chart::{Chart, Series};

/// More would make the page slow to open.
const MOST_CHARTS: usize = 100;
const MOST_RESOURCES: usize = 6;
/// As many as the style sheet has colours.
const MOST_BANDS: usize = 8;

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";

pub fn page(summary: &Summary, history: &History) -> String {
    let title = safe(summary.name.as_deref().unwrap_or("Simulation"));
    let resources = || history.resources.iter().take(MOST_RESOURCES).enumerate();
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                title { (title) " · fairq" }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                header {
                    p.brand { "fairq simulate" }
                    h1 { (title) }
                    @for line in summary.description.iter().flat_map(|text| text.lines()) {
                        p { (safe(line)) }
                    }
                    p.muted { (text::outcome(summary)) }
                    @for warning in text::warnings(summary) { p.warning { (safe(&warning)) } }
                }
                (headline(summary))
                nav hidden aria-label="Resource" {
                    @for (_, name) in resources() { button type="button" { (safe(name)) } }
                }
                @for (at, _) in resources() { (charts(summary, history, at)) }
                @for section in text::sections(summary) { (table(&section)) }
                (never_ran(summary))
                footer.muted {
                    "Each point is a mean over " (age(history.period())) ". Seed " (summary.seed)
                    ". fairq " (env!("CARGO_PKG_VERSION")) "."
                }
                script { (PreEscaped(include_str!("page.js"))) }
            }
        }
    };
    page.into_string()
}

fn headline(summary: &Summary) -> Markup {
    let root = summary.root();
    let waits = root.wait_seconds.iter().flat_map(|wait| {
        [(seconds(wait.median), "median wait".into()), (seconds(wait.p95), "p95 wait".into())]
    });
    let used = summary.resources.iter().take(3).map(|name| {
        let label = format!("of {} used", short_name(name, &summary.resources));
        (format!("{:.0}%", root.utilisation(name)), label)
    });
    let counts = [
        (root.started, "pods started"),
        (root.evicted, "evicted"),
        (summary.waiting(), "never ran"),
    ];
    let counts = counts.map(|(number, label)| (number.to_string(), label.to_owned()));
    html! {
        ul.figures {
            @for (figure, label) in counts.into_iter().chain(waits).chain(used) {
                li { strong { (figure) } (safe(&label)) }
            }
        }
    }
}

/// Those that were used, and used most of this resource, in the order of the tree.
fn busiest<'a>(
    queues: impl Iterator<Item = &'a QueueSummary>,
    resource: &str,
    most: usize,
) -> (Vec<&'a QueueSummary>, usize) {
    let mut used: Vec<_> = queues.filter(|queue| queue.was_used()).enumerate().collect();
    let left_out = used.len().saturating_sub(most);
    used.sort_by(|a, b| b.1.utilisation(resource).total_cmp(&a.1.utilisation(resource)));
    used.truncate(most);
    used.sort_by_key(|&(at, _)| at);
    (used.into_iter().map(|(_, queue)| queue).collect(), left_out)
}

fn charts(summary: &Summary, history: &History, at: usize) -> Markup {
    let resource = &history.resources[at];
    let asks = |queue: &&QueueSummary| {
        let any = |measure| history.series(&queue.name, measure).iter().any(|&amount| amount > 0.0);
        any(Measure::Demand(at)) || any(Measure::Allocated(at))
    };
    let (queues, left_out) =
        busiest(summary.queues.iter().skip(1).filter(asks), resource, MOST_CHARTS);
    html! {
        section.resource {
            h2 { "Allocated " (safe(resource)) @if resource == "cpu" { ", in cores" } }
            (overview(summary, history, at))
            h2 { "Share against allocation" }
            ul.legend {
                @for (class, label, _) in lines(at) { li { i class=(class) {} (label) } }
                li { i.below-share {} "Starved below fair share" }
                li { i.below-guarantee {} "Starved below guarantee" }
                li { i.evictions {} "Evictions" }
            }
            div.grid { @for queue in queues { (queue_chart(queue, history, at)) } }
            @if left_out > 0 {
                p.muted { "Not charted, as they used the least: " (count(left_out, "queue")) "." }
            }
        }
    }
}

fn lines(at: usize) -> [(&'static str, &'static str, Measure); 5] {
    [
        ("allocated", "Allocated", Measure::Allocated(at)),
        ("demand", "Demand", Measure::Demand(at)),
        ("guarantee", "Guarantee", Measure::Guaranteed(at)),
        ("limit", "Cap", Measure::Limit(at)),
        ("share", "Fair share", Measure::FairShare(at)),
    ]
}

/// What is allocated, stacked by the first level of the tree that tells queues apart.
fn overview(summary: &Summary, history: &History, at: usize) -> Markup {
    let resource = &history.resources[at];
    let level = |depth| summary.queues.iter().filter(move |q| q.depth == depth && q.was_used());
    let depth = (1..).find(|&d| level(d).count() != 1 || level(d + 1).count() == 0).unwrap_or(1);
    let (queues, _) = busiest(level(depth), resource, MOST_BANDS);

    let mut rest = history.series(ROOT_QUEUE, Measure::Allocated(at));
    let mut bands = Vec::new();
    for (colour, queue) in queues.into_iter().enumerate() {
        let values = history.series(&queue.name, Measure::Allocated(at));
        rest.iter_mut().zip(&values).for_each(|(rest, value)| *rest = (*rest - value).max(0.0));
        bands.push(Series::new(format!("band band-{colour}"), &queue.name, values));
    }
    let cluster = Series::new("limit", "Cluster", history.series(ROOT_QUEUE, Measure::Limit(at)));
    let others = Series::new("band band-rest", "Other queues", rest);
    bands.extend((others.peak() > cluster.peak() / 1000.0).then_some(others));
    bands.retain(|band| band.peak() > 0.0);

    let stacked =
        history.series(ROOT_QUEUE, Measure::Allocated(at)).into_iter().fold(0.0, f64::max);
    let chart = Chart::new(history, resource, cluster.peak().max(stacked));
    html! {
        figure.overview {
            ul.legend {
                @for band in bands.iter().chain([&cluster]) { li { i class=(band.class) {} (band.label) } }
            }
            (chart.draw("The cluster", html! { (chart.stack(&bands)) (chart.line(&cluster)) }))
        }
    }
}

fn queue_chart(queue: &QueueSummary, history: &History, at: usize) -> Markup {
    let resource = &history.resources[at];
    let series = |class: &str, label, measure| {
        Series::new(class, label, history.series(&queue.name, measure))
    };
    let [allocated, demand, guarantee, cap, share] =
        lines(at).map(|(class, label, measure)| series(class, label, measure));
    // Demand and a cap may be far above the rest, and would flatten it.
    let held = allocated.peak().max(share.peak()).max(guarantee.peak());
    let near = [demand.peak(), cap.peak()].into_iter().filter(|&peak| peak <= held * 2.0);
    let chart = Chart::new(history, resource, near.fold(held, f64::max));
    let marks = html! {
        (chart.shade(&series("below-share", "Starved below fair share", Measure::BelowFairShare)))
        (chart.shade(&series("below-guarantee", "Starved below guarantee", Measure::BelowGuarantee)))
        (chart.area(&allocated))
        @for line in [&demand, &guarantee, &cap, &share] { (chart.line(line)) }
        (chart.ticks(&series("evictions", "Evicted", Measure::Evictions)))
    };
    let parent = queue.report.parent.as_ref().filter(|parent| *parent != ROOT_QUEUE);
    html! {
        figure {
            figcaption {
                h3 {
                    @if let Some(parent) = parent { span.muted { (safe(parent)) " / " } }
                    (safe(&queue.name))
                }
                span.muted {
                    (queue.started) " started"
                    @if queue.evicted > 0 { " · " (queue.evicted) " evicted" }
                    @if queue.starved_seconds.total > 0 { " · starved " (seconds(queue.starved_seconds.total)) }
                }
            }
            (chart.draw(&queue.name, marks))
        }
    }
}

fn table(section: &Section) -> Markup {
    let (title, note) = section.title.split_once(" (").unwrap_or((section.title, ""));
    html! {
        h2 { (title) " " small.muted { (note.trim_end_matches(')')) } }
        div.card {
            table {
                thead { tr { @for heading in &section.headings { th { (safe(heading.trim_start_matches('>'))) } } } }
                tbody {
                    @for (depth, cells) in &section.rows {
                        tr style={ "--depth:" (depth) } { @for cell in cells { td { (safe(cell)) } } }
                    }
                }
            }
        }
        @if section.left_out > 0 { p.muted { (text::left_out(section.left_out)) } }
    }
}

fn never_ran(summary: &Summary) -> Markup {
    let left_out = summary.never_ran.len().saturating_sub(MOST_LISTED);
    html! {
        @if !summary.never_ran.is_empty() {
            h2 { "Pods that never ran" }
            dl.card {
                @for group in summary.never_ran.iter().take(MOST_LISTED) {
                    dt { (safe(&text::unstarted(group))) }
                    dd.muted { code { (group.reason) } " " (safe(&group.message)) }
                }
            }
            @if left_out > 0 { p.muted { (text::left_out(left_out)) } }
        }
    }
}

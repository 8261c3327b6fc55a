//! The figures as Markdown tables and an SVG chart.

use crate::drain::{Comparison, Drain};

/// The first column is text, and the others are figures.
pub fn table(headings: &[&str], rows: &[Vec<String>]) -> String {
    let rows: String = rows.iter().map(|row| format!("| {} |\n", row.join(" | "))).collect();
    format!("| {} |\n|---|{}\n{rows}", headings.join(" | "), "--:|".repeat(headings.len() - 1))
}

pub fn tables(comparisons: &[Comparison]) -> String {
    let ratios = |Comparison { title, ceiling, fairq, kube }: &Comparison| {
        let against_kube =
            |ratio: &dyn Fn(&Drain) -> String| kube.as_ref().map_or("–".to_owned(), ratio);
        vec![
            title.clone(),
            format!("{:.0}", fairq.rate()),
            format!("{ceiling:.0}"),
            format!("{:.0}%", fairq.rate() / ceiling * 100.0),
            against_kube(&|kube| format!("{:.1}×", fairq.rate() / kube.rate())),
            against_kube(&|kube| {
                format!("1/{:.1}", kube.cpu_millis_per_pod() / fairq.cpu_millis_per_pod())
            }),
            against_kube(&|kube| format!("1/{:.1}", kube.peak_mebibytes / fairq.peak_mebibytes)),
        ]
    };
    let detail = |title: &str, name: &str, drain: &Drain| {
        vec![
            format!("{title}: {name}"),
            drain.bound.to_string(),
            format!("{:.0}", drain.rate()),
            format!("{:.1} s", drain.seconds),
            format!("{:.1} s", drain.quiet_seconds.max(drain.seconds)),
            drain.events.to_string(),
            format!("{:.2} ms", drain.cpu_millis_per_pod()),
            format!("{:.0} MiB", drain.peak_mebibytes),
        ]
    };
    let details = comparisons.iter().flat_map(|Comparison { title, fairq, kube, .. }| {
        [detail(title, "fairq", fairq)]
            .into_iter()
            .chain(kube.as_ref().map(|kube| detail(title, "kube-scheduler", kube)))
    });
    let summary = table(
        &[
            "Backlog",
            "fairq, pods/s",
            "Ceiling",
            "Of the ceiling",
            "Rate against kube-scheduler",
            "CPU",
            "Memory",
        ],
        &comparisons.iter().map(ratios).collect::<Vec<_>>(),
    );
    let headings = [
        "Run",
        "Bound",
        "Pods/s",
        "Last binding",
        "Last write",
        "Events",
        "CPU a pod",
        "Peak memory",
    ];
    format!("{summary}\n{}", table(&headings, &details.collect::<Vec<_>>()))
}

/// A group of bars for each backlog.
pub fn chart(comparisons: &[Comparison]) -> String {
    const LEFT: f64 = 130.0;
    const LONGEST: f64 = 540.0;
    let bars = |comparison: &Comparison| {
        let kube = comparison.kube.as_ref().map(|kube| ("kube-scheduler", "#e69f00", kube.rate()));
        [
            Some(("ceiling", "#b8bec6", comparison.ceiling)),
            Some(("fairq", "#0072b2", comparison.fairq.rate())),
            kube,
        ]
    };
    let fastest = comparisons.iter().flat_map(bars).flatten().map(|bar| bar.2).fold(1.0, f64::max);

    let mut shapes = vec![
        r#"<text x="16" y="28" font-size="16" font-weight="bold">Pods bound a second</text>"#
            .to_owned(),
    ];
    let mut y = 28;
    for comparison in comparisons {
        y += 28;
        shapes.push(format!(
            r#"<text x="16" y="{y}" font-weight="bold">{}</text>"#,
            comparison.title
        ));
        for (name, colour, rate) in bars(comparison).into_iter().flatten() {
            y += 18;
            let width = rate / fastest * LONGEST;
            shapes.extend([
                format!(r#"<text x="{}" y="{y}" text-anchor="end">{name}</text>"#, LEFT - 8.0),
                format!(
                    r#"<rect x="{LEFT}" y="{}" width="{width:.1}" height="14" fill="{colour}"/>"#,
                    y - 11
                ),
                format!(r#"<text x="{:.1}" y="{y}">{rate:.0}</text>"#, LEFT + width + 6.0),
            ]);
        }
    }
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"730\" height=\"{}\" font-family=\"sans-serif\" font-size=\"13\">\n\
         <rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n{}\n</svg>\n",
        y + 20,
        shapes.join("\n")
    )
}

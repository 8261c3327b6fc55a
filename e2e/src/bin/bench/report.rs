//! The figures as Markdown tables and an SVG chart.

use crate::drain::{Comparison, Drain, Round};
use crate::figures::Figures;

/// A scheduler's turn in a round, if it had one.
type Turn = fn(&Round) -> Option<&Drain>;

const FAIRQ: Turn = |round| Some(&round.fairq);
const KUBE: Turn = |round| round.kube.as_ref();

/// The first column is text, and the others are figures.
pub fn table(headings: &[&str], rows: &[Vec<String>]) -> String {
    let rows: String = rows.iter().map(|row| format!("| {} |\n", row.join(" | "))).collect();
    format!("| {} |\n|---|{}\n{rows}", headings.join(" | "), "--:|".repeat(headings.len() - 1))
}

impl Comparison {
    fn figures(&self, figure: impl Fn(&Round) -> Option<f64>) -> Option<Figures> {
        Figures::of(self.rounds.iter().filter_map(figure))
    }

    fn median(&self, turn: Turn, figure: fn(&Drain) -> f64) -> Option<f64> {
        self.figures(|round| turn(round).map(figure)).map(|figures| figures.median())
    }

    fn ceiling(&self) -> Option<f64> {
        self.figures(|round| Some(round.ceiling)).map(|figures| figures.median())
    }

    /// Each ratio is taken within a round.
    fn summary(&self) -> Vec<String> {
        let against_kube = |ratio: fn(&Drain, &Drain) -> f64| {
            self.figures(|round| Some(ratio(&round.fairq, round.kube.as_ref()?)))
        };
        let of_ceiling = |ceiling: fn(&Round) -> f64| {
            let percent =
                self.figures(|round| Some(round.fairq.rate() / ceiling(round) * 100.0))?;
            Some(format!("{:.0}%{}", percent.median(), range(&percent, 0)))
        };
        let rate = against_kube(|fairq, kube| fairq.rate() / kube.rate());
        let cpu =
            against_kube(|fairq, kube| kube.cpu_millis_per_pod() / fairq.cpu_millis_per_pod());
        let memory = against_kube(|fairq, kube| kube.peak_mebibytes / fairq.peak_mebibytes);
        let cells = [
            Some(self.title.clone()),
            self.median(FAIRQ, Drain::rate).map(|rate| format!("{rate:.0}")),
            self.ceiling().map(|rate| format!("{rate:.0}")),
            of_ceiling(|round| round.ceiling),
            of_ceiling(|round| round.protobuf_ceiling),
            rate.map(|it| format!("{:.1}×{}", it.median(), range(&it, 1))),
            cpu.map(|it| format!("1/{:.1}", it.median())),
            memory.map(|it| format!("1/{:.1}", it.median())),
        ];
        cells.map(|cell| cell.unwrap_or("–".to_owned())).into()
    }

    fn detail(&self, name: &str, turn: Turn) -> Option<Vec<String>> {
        let median = |figure| self.median(turn, figure);
        Some(vec![
            format!("{}: {name}", self.title),
            format!("{:.0}", median(|it| it.bound as f64)?),
            format!("{:.0}", median(Drain::rate)?),
            format!("{:.1} s", median(|it| it.seconds)?),
            format!("{:.1} s", median(|it| it.quiet_seconds.max(it.seconds))?),
            format!("{:.0}", median(|it| it.events as f64)?),
            format!("{:.2} ms", median(Drain::cpu_millis_per_pod)?),
            format!("{:.0} MiB", median(|it| it.peak_mebibytes)?),
        ])
    }
}

fn range(figures: &Figures, places: usize) -> String {
    let [least, most] = [0, 100].map(|percent| format!("{:.places$}", figures.percentile(percent)));
    if least == most { String::new() } else { format!(" ({least}–{most})") }
}

pub fn tables(comparisons: &[Comparison]) -> String {
    let details = comparisons
        .iter()
        .flat_map(|it| [it.detail("fairq", FAIRQ), it.detail("kube-scheduler", KUBE)])
        .flatten();
    let summary = table(
        &[
            "Backlog",
            "fairq, pods/s",
            "Ceiling",
            "Of the ceiling",
            "Of the ceiling in protobuf",
            "Rate against kube-scheduler",
            "CPU",
            "Memory",
        ],
        &comparisons.iter().map(Comparison::summary).collect::<Vec<_>>(),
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
        [
            comparison.ceiling().map(|rate| ("ceiling", "#b8bec6", rate)),
            comparison.median(FAIRQ, Drain::rate).map(|rate| ("fairq", "#0072b2", rate)),
            comparison.median(KUBE, Drain::rate).map(|rate| ("kube-scheduler", "#e69f00", rate)),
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

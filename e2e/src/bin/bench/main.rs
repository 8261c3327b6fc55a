//! Measures fairq beside kube-scheduler and the API server's ceiling. docs/performance.md has the method.

mod backlog;
mod ceiling;
mod contender;
mod drain;
mod figures;
mod history;
mod quiet;
mod report;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};
use fairq_e2e::trace::Trace;

use crate::backlog::{Backlog, Shape};

#[derive(Parser)]
#[command(
    about = "Measures fairq beside kube-scheduler on a local control plane, and prints Markdown"
)]
struct Options {
    /// What to measure [default: everything, with `trace` only if --trace is given]
    scenarios: Vec<Scenario>,
    /// Multiplies the numbers of nodes and pods
    #[arg(long, default_value_t = 1.0)]
    scale: f64,
    /// How many turns each contender gets. Backlogs report medians, and `quiet` pools its samples
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..))]
    rounds: u8,
    /// A folder with the node and pod lists of Alibaba's cluster-trace-gpu-v2023
    #[arg(long)]
    trace: Option<PathBuf>,
    /// Leave kube-scheduler out, which takes most of the time
    #[arg(long)]
    skip_kube_scheduler: bool,
    /// Where to write the chart of binding rates
    #[arg(long, default_value = "target/performance.svg")]
    chart: PathBuf,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Scenario {
    /// 10,000 like pods on 1,000 nodes
    Like,
    /// The same, with anti-affinity by host within each application
    AntiAffinity,
    /// The same, with no two pods of one size
    Sizes,
    /// The same, with each pod an application of its own
    Applications,
    /// The same, in gangs of ten
    Gangs,
    /// The trace that --trace names
    Trace,
    /// 20,000 like pods on 5,000 nodes
    Large,
    /// Latency from creation to binding, then CPU and writes while nothing changes
    Quiet,
    /// A scrape of /metrics, and `fairq tree`, with 1,000 queues
    Queues,
}

fn main() -> Result<()> {
    let mut options = Options::parse();
    ensure!(
        options.scale > 0.0 && options.scale <= 100.0,
        "--scale must be above 0 and at most 100"
    );
    let trace = options.trace.as_deref().map(Trace::read).transpose()?;
    if options.scenarios.is_empty() {
        options.scenarios = Scenario::value_variants().to_vec();
        options.scenarios.retain(|&scenario| scenario != Scenario::Trace || trace.is_some());
    }
    let scaled = |count: usize| (count as f64 * options.scale).ceil() as usize;
    let synthetic = |shape, nodes, pods| Backlog::synthetic(shape, scaled(nodes), scaled(pods));
    let compare = !options.skip_kube_scheduler;

    let (mut drains, mut others) = (Vec::new(), Vec::new());
    for scenario in &options.scenarios {
        let backlog = match scenario {
            Scenario::Like => synthetic(Shape::Like, 1_000, 10_000),
            Scenario::AntiAffinity => synthetic(Shape::AntiAffinity, 1_000, 10_000),
            Scenario::Sizes => synthetic(Shape::Sizes, 1_000, 10_000),
            Scenario::Applications => synthetic(Shape::Applications, 1_000, 10_000),
            Scenario::Gangs => synthetic(Shape::Gangs, 1_000, 10_000),
            Scenario::Large => synthetic(Shape::Like, 5_000, 20_000),
            Scenario::Trace => {
                Backlog::traced(trace.as_ref().context("`trace` needs --trace")?, options.scale)
            }
            Scenario::Quiet => {
                let resident = synthetic(Shape::Like, 1_000, 3_000).bound();
                others.push(quiet::latency_and_idling(
                    &resident,
                    scaled(300),
                    compare,
                    options.rounds,
                ));
                continue;
            }
            Scenario::Queues => {
                others.push(quiet::many_queues(
                    &synthetic(Shape::Like, 200, 2_000).in_queues(scaled(1_000)),
                    scaled(200),
                ));
                continue;
            }
        };
        match drain::compare(&backlog, compare, options.rounds)
            .with_context(|| backlog.title.clone())
        {
            Ok(comparison) => drains.push(comparison),
            Err(error) => others.push(Err(error)),
        }
    }

    // A scenario that failed does not cost the figures of the others.
    if !drains.is_empty() {
        println!("{}", report::tables(&drains));
    }
    others.iter().flatten().for_each(|table| println!("{table}"));
    others
        .iter()
        .filter_map(|other| other.as_ref().err())
        .for_each(|error| eprintln!("Error: {error:#}"));
    if !drains.is_empty() {
        let chart = &options.chart;
        std::fs::write(chart, report::chart(&drains))
            .with_context(|| format!("writing {}", chart.display()))?;
        eprintln!("Wrote {}", chart.display());
    }
    ensure!(others.iter().all(Result::is_ok), "some scenarios failed");
    Ok(())
}

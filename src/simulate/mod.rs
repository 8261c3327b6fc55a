//! `fairq simulate`: the engine on a described cluster and workload, on a virtual clock.
//!
//! `scenario` reads the files, and `run` plays them in a `World`. Meanwhile `tally` keeps the totals
//! that become the `summary`, and `history` the series that `report` charts.

mod history;
mod progress;
mod report;
mod run;
mod scenario;
mod summary;
mod tally;
#[cfg(test)]
mod tests;
mod text;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, ensure};

use crate::api::{duration, manifest};
use crate::cluster::EngineOptions;
use crate::output::{self, Output};
use scenario::Scenario;

#[derive(Clone, Debug, clap::Args)]
// Every simulated pod is this scheduler's, whatever its name.
#[command(mut_arg("scheduler_name", |flag| flag.hide(true)))]
pub struct Options {
    /// Scenarios, and manifests of Queues, Applications, Nodes and Namespaces; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Also write one HTML page that charts share against allocation over time
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Stop at this simulated time [default: the scenario's, or when nothing more happens]
    #[arg(long, value_name = "DURATION", value_parser = length)]
    duration: Option<Duration>,
    /// Draw other random arrivals, counts and durations [default: the scenario's, or 0]
    #[arg(long, value_name = "NUMBER")]
    seed: Option<u64>,
    #[command(flatten)]
    output: Output,
    #[command(flatten, next_help_heading = "Scheduler")]
    engine: EngineOptions,
}

fn length(text: &str) -> Result<Duration, String> {
    scenario::run_length(duration::parse(text).map_err(|error| error.to_string())?)
}

pub fn run(options: Options) -> anyhow::Result<()> {
    let documents = manifest::read(&options.files)?;
    let scenario = Scenario::read(&documents, options.duration, options.seed)?;
    if let Some(page) = &options.report {
        check_destination(page, &options.files)?;
    }
    scenario.warnings.iter().for_each(|warning| output::note(format!("warning: {warning}")));
    let (summary, history) =
        run::play(&scenario, options.engine.config(), options.report.is_some())?;
    if let Some((page, history)) = options.report.zip(history) {
        std::fs::write(&page, report::page(&summary, &history))
            .with_context(|| format!("cannot write {}", page.display()))?;
    }
    options.output.print(&summary, || text::describe(&summary, output::width()))
}

/// Fails before a long run, not after it. `--report *.yaml` must not cost the user a scenario.
fn check_destination(page: &std::path::Path, inputs: &[PathBuf]) -> anyhow::Result<()> {
    let place = page.canonicalize().ok();
    let is_input = place.is_some() && inputs.iter().any(|input| input.canonicalize().ok() == place);
    let is_manifest = page.extension().is_some_and(|e| e == "yaml" || e == "yml" || e == "json");
    ensure!(
        !is_input && !is_manifest,
        "--report would write HTML to {}: name a page, such as report.html",
        page.display()
    );
    let opened = std::fs::File::options().create(true).append(true).open(page);
    opened.map(drop).with_context(|| format!("cannot write {}", page.display()))
}

//! Measurements on a cluster with no backlog.

use std::ops::Range;
use std::pin::pin;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use fairq_e2e::{
    Api, ControlPlane, Output, PATIENCE, PODS, Value, block_on, fairq_binary, name_of, node_of,
    pods_in,
};
use futures::TryStreamExt;
use http::Method;

use crate::backlog::{Backlog, Policies, Shape, synthetic_pod};
use crate::contender::{Scheduler, cpu_seconds, spawn};
use crate::figures::Figures;
use crate::history::{History, while_repeating};
use crate::report::table;

const BETWEEN_PODS: Duration = Duration::from_millis(50);
const IDLE: Duration = Duration::from_secs(20);

/// What a scheduler's rounds add up to.
#[derive(Default)]
struct Totals {
    latencies: Vec<Duration>,
    idle_cpu_seconds: f64,
    idle_writes: u64,
}

impl Totals {
    fn add_round(
        &mut self,
        plane: &ControlPlane,
        scheduler: Scheduler,
        mut probes: Range<usize>,
    ) -> Result<()> {
        let process = spawn(plane, scheduler.command(plane)?.0)?;
        // The first pod waits for the scheduler to start.
        block_on(latencies(plane.api(), probes.by_ref().take(1)))?;
        History::start(plane)?.until_quiet(&process, 0)?;
        self.latencies.extend(block_on(latencies(plane.api(), probes))?);

        History::start(plane)?.until_quiet(&process, 0)?;
        let (cpu, writes) = (cpu_seconds(&process)?, writes_but_leases(plane)?);
        std::thread::sleep(IDLE);
        self.idle_cpu_seconds += cpu_seconds(&process)? - cpu;
        self.idle_writes += writes_but_leases(plane)? - writes;
        Ok(())
    }
}

pub fn latency_and_idling(
    resident: &Backlog,
    probes: usize,
    with_kube: bool,
    rounds: u8,
) -> Result<String> {
    let loaded = resident.load()?;
    let schedulers = [Scheduler::Fairq].into_iter().chain(with_kube.then_some(Scheduler::Kube));
    let mut totals: Vec<_> = schedulers.map(|scheduler| (scheduler, Totals::default())).collect();
    let first = resident.pods.len();
    for _ in 0..rounds {
        for (scheduler, totals) in &mut totals {
            let plane = loaded.start(scheduler.policies())?;
            totals.add_round(&plane, *scheduler, first..first + 1 + probes)?;
        }
    }
    let idle = IDLE * rounds.into();
    let row = |(scheduler, totals): &(Scheduler, Totals)| {
        vec![
            scheduler.name().to_owned(),
            percentile(&totals.latencies, 50),
            percentile(&totals.latencies, 99),
            format!("{:.2}% of a core", totals.idle_cpu_seconds / idle.as_secs_f64() * 100.0),
            totals.idle_writes.to_string(),
        ]
    };
    let rows: Vec<_> = totals.iter().map(row).collect();
    let title = format!("Quiet, {} pods on {} nodes", resident.pods.len(), resident.nodes.len());
    let writes = format!("Writes in {} s, leases aside", idle.as_secs());
    Ok(table(
        &[&title, "Creation to binding, median", "99th percentile", "Idle CPU", &writes],
        &rows,
    ))
}

pub fn many_queues(backlog: &Backlog, probes: usize) -> Result<String> {
    let plane = backlog.load()?.start(Policies::With)?;
    let (command, port) = Scheduler::Fairq.command(&plane)?;
    let mut history = History::start(&plane)?;
    let process = spawn(&plane, command)?;
    history.until_quiet(&process, backlog.pods.len() as u64)?;

    let metrics = Api::plain(&format!("http://127.0.0.1:{port}"));
    let scrape = || metrics.text("/metrics");
    // A page is served again for a second for each megabyte, and each scrape here must make a new one.
    let until_stale = Duration::from_micros(scrape()?.len() as u64) + Duration::from_millis(100);
    let probe = |name: &str, first: usize| -> Result<Vec<String>> {
        let times = block_on(latencies(plane.api(), first..first + probes))?;
        Ok(vec![name.to_owned(), percentile(&times, 50), percentile(&times, 100), "–".to_owned()])
    };
    let rows = [
        timed("Scrape of `/metrics`", until_stale, scrape)?,
        probe("Creation to binding", backlog.pods.len())?,
        while_repeating(Duration::from_millis(100), scrape, || {
            probe("The same, scraped ten times a second", backlog.pods.len() + probes)
        })?,
        timed("`fairq tree`", Duration::ZERO, || {
            Output::of(plane.command(fairq_binary()?).arg("tree"))?.success()
        })?,
    ];
    Ok(table(&[&format!("With {} queues", backlog.queues), "Median", "Slowest", "Lines"], &rows))
}

fn timed(name: &str, pause: Duration, action: impl Fn() -> Result<String>) -> Result<Vec<String>> {
    let (mut times, mut lines) = (Vec::new(), 0);
    for _ in 0..11 {
        std::thread::sleep(pause);
        let start = Instant::now();
        let output = action().context(name.to_owned())?;
        times.push(start.elapsed());
        lines = output.lines().count();
    }
    Ok(vec![name.to_owned(), percentile(&times, 50), percentile(&times, 100), lines.to_string()])
}

/// Creates pods one at a time, and times each from the call until a watch shows it bound.
async fn latencies(api: &Api, numbers: impl Iterator<Item = usize>) -> Result<Vec<Duration>> {
    let version = api.version_of(PODS).await?;
    let mut events = pin!(api.watch_lines(PODS, version).await?);
    // The watch has taken the connection, and opening another must not count as latency.
    api.call(Method::GET, "/version", &Value::Null).await?;
    let mut latencies = Vec::new();
    for number in numbers {
        let pod = synthetic_pod(Shape::Like, number);
        tokio::time::sleep(BETWEEN_PODS).await;
        let start = Instant::now();
        api.call(Method::POST, &pods_in("default"), &pod).await?;
        loop {
            let line = tokio::time::timeout(PATIENCE, events.try_next())
                .await
                .context("a pod was not bound")??;
            let event: Value = serde_json::from_str(&line.context("the watch ended")?)?;
            if name_of(&event["object"]) == name_of(&pod) && node_of(&event["object"]).is_some() {
                break;
            }
        }
        latencies.push(start.elapsed());
    }
    Ok(latencies)
}

/// By the API server's own count, which includes writes that changed nothing.
fn writes_but_leases(plane: &ControlPlane) -> Result<u64> {
    let is_write = |line: &&str| {
        line.starts_with("apiserver_request_total{")
            && !["resource=\"leases\"", "verb=\"GET\"", "verb=\"LIST\"", "verb=\"WATCH\""]
                .iter()
                .any(|label| line.contains(label))
    };
    let metrics = plane.api().text("/metrics")?;
    metrics
        .lines()
        .filter(is_write)
        .map(|line| Ok(line.rsplit(' ').next().unwrap_or_default().parse::<u64>()?))
        .sum()
}

fn percentile(times: &[Duration], percent: usize) -> String {
    let millis = Figures::of(times.iter().map(|time| time.as_secs_f64() * 1e3));
    millis.map_or_default(|millis| format!("{:.1} ms", millis.percentile(percent)))
}

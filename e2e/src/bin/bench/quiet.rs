//! Measurements on a cluster with no backlog.

use std::pin::pin;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use fairq_e2e::{
    Api, ControlPlane, Output, PATIENCE, PODS, Value, block_on, fairq_binary, name_of, node_of,
    pods_in, resource_version,
};
use futures::TryStreamExt;
use http::Method;

use crate::backlog::{Backlog, Shape, synthetic_pod};
use crate::contender::{Scheduler, cpu_seconds, spawn};
use crate::drain::History;
use crate::report::table;

const BETWEEN_PODS: Duration = Duration::from_millis(50);
const IDLE: Duration = Duration::from_secs(20);

pub fn latency_and_idling(resident: &Backlog, probes: usize, with_kube: bool) -> Result<String> {
    let loaded = resident.load()?;
    let mut rows = Vec::new();
    for scheduler in [Scheduler::Fairq].into_iter().chain(with_kube.then_some(Scheduler::Kube)) {
        let plane = loaded.start()?;
        let process = spawn(&plane, scheduler.command(&plane)?.0)?;
        let first = resident.pods.len();
        // The first pod waits for the scheduler to start.
        block_on(latencies(plane.api(), first..first + 1))?;
        History::start(&plane)?.until_quiet(&process, 0)?;
        let latencies = block_on(latencies(plane.api(), first + 1..first + 1 + probes))?;

        History::start(&plane)?.until_quiet(&process, 0)?;
        let (cpu, writes) = (cpu_seconds(&process)?, writes_but_leases(&plane)?);
        std::thread::sleep(IDLE);
        rows.push(vec![
            scheduler.name().to_owned(),
            percentile(&latencies, 50),
            percentile(&latencies, 99),
            format!(
                "{:.2}% of a core",
                (cpu_seconds(&process)? - cpu) / IDLE.as_secs_f64() * 100.0
            ),
            (writes_but_leases(&plane)? - writes).to_string(),
        ]);
    }
    let title = format!("Quiet, {} pods on {} nodes", resident.pods.len(), resident.nodes.len());
    let writes = format!("Writes in {} s, leases aside", IDLE.as_secs());
    Ok(table(
        &[&title, "Creation to binding, median", "99th percentile", "Idle CPU", &writes],
        &rows,
    ))
}

pub fn many_queues(backlog: &Backlog) -> Result<String> {
    let plane = backlog.load()?.start()?;
    let (command, port) = Scheduler::Fairq.command(&plane)?;
    let mut history = History::start(&plane)?;
    let process = spawn(&plane, command)?;
    history.until_quiet(&process, backlog.pods.len() as u64)?;

    let metrics = Api::plain(&format!("http://127.0.0.1:{port}"));
    let rows = [
        timed("Scrape of `/metrics`", || metrics.text("/metrics"))?,
        timed("`fairq tree`", || {
            Output::of(plane.command(fairq_binary()?).arg("tree"))?.success()
        })?,
    ];
    Ok(table(&[&format!("With {} queues", backlog.queues), "Median", "Slowest", "Lines"], &rows))
}

fn timed(name: &str, action: impl Fn() -> Result<String>) -> Result<Vec<String>> {
    let (mut times, mut lines) = (Vec::new(), 0);
    for _ in 0..11 {
        let start = Instant::now();
        let output = action().context(name.to_owned())?;
        times.push(start.elapsed());
        lines = output.lines().count();
    }
    Ok(vec![name.to_owned(), percentile(&times, 50), percentile(&times, 100), lines.to_string()])
}

/// Creates pods one at a time, and times each from the call until a watch shows it bound.
async fn latencies(api: &Api, numbers: std::ops::Range<usize>) -> Result<Vec<Duration>> {
    let version =
        resource_version(&api.call(Method::GET, &format!("{PODS}?limit=1"), &Value::Null).await?);
    let mut events = pin!(api.watch_lines(PODS, version).await?);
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
    let mut sorted = times.to_vec();
    sorted.sort();
    let rank = (sorted.len() * percent).div_ceil(100).saturating_sub(1);
    format!("{:.1} ms", sorted.get(rank).copied().unwrap_or_default().as_secs_f64() * 1e3)
}

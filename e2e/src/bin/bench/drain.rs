//! Times the draining of a backlog.
//!
//! A watch would load the API server, and by more for one contender than for another. So the
//! benchmark only notes etcd's revision as time passes. No kubelet runs, so a bound pod's resource
//! version is the revision of its binding, and the highest of them dates the last one.

use std::pin::pin;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use fairq_e2e::{
    Api, ControlPlane, PATIENCE, PODS, Process, Value, block_on, items, json, name_of, node_of,
    pods_in, resource_version, text,
};
use futures::StreamExt;
use http::Method;

use crate::backlog::{Backlog, Shape};
use crate::contender::{Scheduler, cpu_seconds, peak_mebibytes, spawn};

/// Binding calls in flight for the ceiling: as many as fairq's.
const CONCURRENCY: usize = 64;
const SAMPLE: Duration = Duration::from_millis(25);
const SILENCE: Duration = Duration::from_secs(3);
/// Leases are renewed even when all is quiet.
const BACKGROUND_WRITES: u64 = 4;

pub struct Comparison {
    pub title: String,
    /// In bindings a second.
    pub ceiling: f64,
    pub fairq: Drain,
    pub kube: Option<Drain>,
}

pub struct Drain {
    pub bound: usize,
    /// From the start of the process to the last binding.
    pub seconds: f64,
    /// From the start of the process until it stopped writing. The rest is measured to that point.
    pub quiet_seconds: f64,
    pub cpu_seconds: f64,
    pub peak_mebibytes: f64,
    pub events: u64,
}

impl Drain {
    /// Of each figure by itself.
    fn median(rounds: &[Self]) -> Self {
        let of = |figure: fn(&Self) -> f64| median(rounds.iter().map(figure).collect());
        Self {
            bound: of(|it| it.bound as f64) as usize,
            seconds: of(|it| it.seconds),
            quiet_seconds: of(|it| it.quiet_seconds),
            cpu_seconds: of(|it| it.cpu_seconds),
            peak_mebibytes: of(|it| it.peak_mebibytes),
            events: of(|it| it.events as f64) as u64,
        }
    }

    pub fn rate(&self) -> f64 {
        self.bound as f64 / self.seconds
    }

    pub fn cpu_millis_per_pod(&self) -> f64 {
        self.cpu_seconds * 1e3 / self.bound as f64
    }
}

pub fn compare(backlog: &Backlog, with_kube: bool, rounds: u8) -> Result<Comparison> {
    let loaded = backlog.load()?;
    let measure = |scheduler: Scheduler| -> Result<Drain> {
        let drain = drain(&loaded.start()?, scheduler, backlog).context(scheduler.name())?;
        eprintln!(
            "  {}: {:.0} pods/s, {:.2} ms CPU a pod",
            scheduler.name(),
            drain.rate(),
            drain.cpu_millis_per_pod()
        );
        Ok(drain)
    };
    let (mut ceilings, mut fairq, mut kube) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..rounds {
        let ceiling = ceiling(&loaded.start()?, backlog)?;
        eprintln!("  ceiling: {ceiling:.0} pods/s");
        ceilings.push(ceiling);
        fairq.push(measure(Scheduler::Fairq)?);
        if with_kube && backlog.shape != Shape::Gangs {
            kube.push(measure(Scheduler::Kube)?);
        }
    }
    Ok(Comparison {
        title: backlog.title.clone(),
        ceiling: median(ceilings),
        fairq: Drain::median(&fairq),
        kube: (!kube.is_empty()).then(|| Drain::median(&kube)),
    })
}

/// Of an even number, the higher of the two in the middle.
fn median(mut figures: Vec<f64>) -> f64 {
    figures.sort_by(f64::total_cmp);
    figures.get(figures.len() / 2).copied().unwrap_or_default()
}

fn drain(plane: &ControlPlane, scheduler: Scheduler, backlog: &Backlog) -> Result<Drain> {
    let (command, _) = scheduler.command(plane)?;
    let mut history = History::start(plane)?;
    let process = spawn(plane, command)?;
    let quiet = history.until_quiet(&process, backlog.pods.len() as u64 / 2)?;
    let (cpu_seconds, peak_mebibytes) = (cpu_seconds(&process)?, peak_mebibytes(&process)?);
    process.kill();

    let pods = plane.api().list(PODS)?;
    let bindings: Vec<_> =
        pods.iter().filter(|pod| node_of(pod).is_some()).map(resource_version).collect();
    // Only a trace may hold more than fits.
    let complete = bindings.len() == pods.len() || backlog.shape == Shape::Trace;
    ensure!(
        complete,
        "it stopped after {} of {} pods\n{}",
        bindings.len(),
        pods.len(),
        process.tail(10)
    );
    let last = bindings.iter().max().context("it bound no pod")?;
    let events = plane.api().get("/api/v1/namespaces/default/events?limit=1")?;
    Ok(Drain {
        bound: bindings.len(),
        seconds: history
            .time_of(*last)
            .context("it bound a pod after it had fallen quiet")?
            .as_secs_f64(),
        quiet_seconds: quiet.as_secs_f64(),
        cpu_seconds,
        peak_mebibytes,
        events: items(&events["items"]).len() as u64
            + events["metadata"]["remainingItemCount"].as_u64().unwrap_or(0),
    })
}

/// The rate of bare binding calls, beside the one pod watch that any scheduler needs.
fn ceiling(plane: &ControlPlane, backlog: &Backlog) -> Result<f64> {
    let api = plane.api();
    let bindings = backlog.pods.iter().zip(backlog.nodes.iter().cycle()).map(|(pod, node)| {
        let binding =
            json!({"metadata": {"name": name_of(pod)}, "target": {"name": name_of(node)}});
        (format!("{}/{}/binding", pods_in("default"), name_of(pod)), binding)
    });
    let version = resource_version(&api.get(&format!("{PODS}?limit=1"))?);
    let start = Instant::now();
    block_on(async {
        tokio::select! {
            bound = api.call_concurrently(CONCURRENCY, Method::POST, bindings) => bound,
            watched = read_watch(api, version) => watched,
        }
    })?;
    Ok(backlog.pods.len() as f64 / start.elapsed().as_secs_f64())
}

/// Reads pod events without decoding them, and resumes when the server cuts the watch off.
async fn read_watch(api: &Api, mut version: u64) -> Result<()> {
    loop {
        let (mut lines, mut last) = (pin!(api.watch_lines(PODS, version).await?), String::new());
        while let Some(Ok(line)) = lines.next().await {
            last = line;
        }
        version = version.max(resource_version(
            &serde_json::from_str::<Value>(&last).unwrap_or_default()["object"],
        ));
    }
}

/// etcd's revision over time.
pub struct History {
    etcd: Api,
    start: Instant,
    samples: Vec<(Duration, u64)>,
}

impl History {
    pub fn start(plane: &ControlPlane) -> Result<Self> {
        let mut history =
            Self { etcd: Api::plain(plane.etcd_url()), start: Instant::now(), samples: Vec::new() };
        history.sample()?;
        history.start = Instant::now();
        Ok(history)
    }

    fn sample(&mut self) -> Result<(Duration, u64)> {
        let reply =
            block_on(self.etcd.call(Method::POST, "/v3/kv/range", &json!({"key": "AA=="})))?;
        let sample = (self.start.elapsed(), text(&reply["header"]["revision"]).parse()?);
        self.samples.push(sample);
        Ok(sample)
    }

    /// Samples until there have been at least `writes` and they have stopped. Returns when they did.
    pub fn until_quiet(&mut self, process: &Process, writes: u64) -> Result<Duration> {
        let first = self.samples[0].1;
        loop {
            std::thread::sleep(SAMPLE);
            process.alive()?;
            let (now, revision) = self.sample()?;
            let busy_until =
                self.time_of(revision.saturating_sub(BACKGROUND_WRITES)).unwrap_or_default();
            let silence = now.saturating_sub(busy_until);
            if revision - first >= writes && silence > SILENCE {
                return Ok(busy_until);
            }
            ensure!(
                silence < PATIENCE,
                "it made only {} writes\n{}",
                revision - first,
                process.tail(10)
            );
            ensure!(now < Duration::from_secs(1_800), "it was still writing after half an hour");
        }
    }

    fn time_of(&self, revision: u64) -> Option<Duration> {
        self.samples
            .get(self.samples.partition_point(|sample| sample.1 < revision))
            .map(|sample| sample.0)
    }
}

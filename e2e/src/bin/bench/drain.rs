//! Times the draining of a backlog.
//!
//! A watch would load the API server, and by more for one contender than for another. So the
//! benchmark only notes etcd's revision as time passes. No kubelet runs, so a bound pod's resource
//! version is the revision of its binding, and the highest of them dates the last one.

use anyhow::{Context, Result, ensure};
use fairq_e2e::{ControlPlane, PODS, items, node_of, resource_version};

use crate::backlog::{Backlog, Policies, Shape};
use crate::ceiling::{Encoding, ceiling};
use crate::contender::{Scheduler, cpu_seconds, peak_mebibytes, spawn};
use crate::history::History;

pub struct Comparison {
    pub title: String,
    pub rounds: Vec<Round>,
}

/// One turn of each contender. They are close in time, so the machine's speed is much the same for all.
pub struct Round {
    /// In bindings a second.
    pub ceiling: f64,
    pub protobuf_ceiling: f64,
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
        let plane = loaded.start(scheduler.policies())?;
        let drain = drain(&plane, scheduler, backlog).context(scheduler.name())?;
        eprintln!(
            "  {}: {:.0} pods/s, {:.2} ms CPU a pod",
            scheduler.name(),
            drain.rate(),
            drain.cpu_millis_per_pod()
        );
        Ok(drain)
    };
    let bare = |encoding| -> Result<f64> {
        let rate = ceiling(&loaded.start(Policies::Without)?, backlog, encoding)?;
        eprintln!("  ceiling, {encoding:?}: {rate:.0} pods/s");
        Ok(rate)
    };
    let round = |_| {
        let (protobuf_ceiling, ceiling) = (bare(Encoding::Protobuf)?, bare(Encoding::Json)?);
        let fairq = measure(Scheduler::Fairq)?;
        let kube = (with_kube && backlog.shape != Shape::Gangs).then(|| measure(Scheduler::Kube));
        Ok(Round { ceiling, protobuf_ceiling, fairq, kube: kube.transpose()? })
    };
    let rounds = (0..rounds).map(round).collect::<Result<_>>()?;
    Ok(Comparison { title: backlog.title.clone(), rounds })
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

//! The benchmarks themselves.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use fairq_engine::world::{Life, Work, World};
use fairq_engine::*;
use nix::sys::resource::UsageWho::{RUSAGE_CHILDREN, RUSAGE_SELF};

use crate::backlog::PLAIN;
use crate::cluster::{self, NAMESPACES, NODES, PODS, PODS_AN_APPLICATION};
use crate::meter::{Metered, cpu_time, peak_memory, timed};
use crate::{Outcome, Row};

const MIB: f64 = (1 << 20) as f64;

fn milliseconds(time: Duration) -> String {
    format!("{:.1} ms", time.as_secs_f64() * 1e3)
}

fn rates(measure: &str, metered: &Metered) -> Vec<Row> {
    let rate = |time: Duration| format!("{:.0} /s", metered.bindings as f64 / time.as_secs_f64());
    vec![
        (format!("{measure}, deciding"), rate(metered.stepping), "100,000 /s"),
        ("the same, with every event that the pods cause".into(), rate(metered.total()), ""),
    ]
}

pub fn backlog() -> Outcome<Vec<Row>> {
    Ok(rates("placements from a backlog of 150,000, 5,000 nodes, 1,000 queues", &PLAIN.bind(1)?))
}

pub fn memory() -> Outcome<Vec<Row>> {
    PLAIN.bind(1)?.engine.observe(Time(60_000));
    let peak = format!("{:.0} MiB", peak_memory(RUSAGE_SELF)? / MIB);
    Ok(vec![("peak resident memory, 150,000 pods on 5,000 nodes".into(), peak, "250 MiB")])
}

pub fn scale() -> Outcome<Vec<Row>> {
    let per_pod = |scale| -> Outcome<[f64; 2]> {
        let time = PLAIN.bind(scale)?.total().as_secs_f64() * 1e6;
        Ok([time, peak_memory(RUSAGE_SELF)?].map(|figure| figure / (PODS * scale) as f64))
    };
    let (small, large) = (per_pod(1)?, per_pod(10)?);
    let row = |at: usize, what, unit, decimals: usize| {
        let (small, large) = (small[at], large[at]);
        let growth = large / small;
        let result = format!("{growth:.2}× ({small:.decimals$} to {large:.decimals$} {unit})");
        (format!("{what} per pod at ten times the pods and nodes"), result, "2×")
    };
    Ok(vec![row(0, "time", "µs", 1), row(1, "memory", "bytes", 0)])
}

fn world_of(cores: Amount) -> World {
    let mut world = World::new(Config::default(), Time(0));
    cluster::objects(NODES, cores).for_each(|event| world.apply(event));
    world
}

fn submit(world: &mut World, application: usize, life: impl Fn(usize) -> Life) {
    let first = application * PODS_AN_APPLICATION;
    let lives = (first..first + PODS_AN_APPLICATION).map(life).collect();
    world.submit([Work { template: cluster::pod(first), lives }]);
}

/// A full cluster, where 10,000 applications have asked for nearly twice its cores.
fn full_world() -> World {
    let mut world = world_of(32);
    for application in 0..PODS / PODS_AN_APPLICATION {
        submit(&mut world, application, |_| Life::default());
    }
    world.run_for(Duration::from_secs(5));
    world
}

/// The clock runs at the target's speed: 100,000 pods finish each second.
pub fn churn() -> Outcome<Vec<Row>> {
    let metered = replace_pods(100_000, Duration::from_millis(5), 1_300)?;
    Ok(rates("placements on a full cluster with 100,000 waiting", &metered))
}

/// At a speed that an API server can follow, fewer placements share each step and each review.
pub fn load() -> Outcome<Vec<Row>> {
    const TICK: Duration = Duration::from_millis(100);
    const TICKS: u32 = 800;
    let metered = replace_pods(1_000, TICK, TICKS)?;
    let (time, seconds) = (metered.total().as_secs_f64(), (TICK * TICKS).as_secs_f64());
    let (bindings, percent) = (metered.bindings as f64, time / seconds * 100.0);
    let measure = format!("CPU under the same churn, at {:.0} pods a second", bindings / seconds);
    let result = format!("{percent:.1}% of a core ({:.0} µs a pod)", time / bindings * 1e6);
    Ok(vec![(measure, result, "")])
}

/// About `rate` pods finish each second, and applications arrive to keep 100,000 pods waiting.
fn replace_pods(rate: usize, tick: Duration, ticks: u32) -> Outcome<Metered> {
    const WAITING: usize = 100_000;
    let longest = (2 * 1000 * PODS / rate) as u64;
    let life = |index| {
        Life::running_for(Duration::from_millis(1 + cluster::scramble(index) as u64 % longest))
    };
    let mut world = world_of(56);
    world.knobs.tick = tick;
    let (mut applications, mut bound) = (0, PODS);
    let mut advance = |world: &mut World| {
        while applications * PODS_AN_APPLICATION < bound + WAITING {
            submit(world, applications, life);
            applications += 1;
        }
        if world.now() == Time(0) {
            bound = 0;
        }
        world.watch_until(world.now() + tick, |_, step| {
            bound += step.decisions.iter().filter(|d| matches!(d, Decision::Bind(_))).count();
        });
    };
    (0..ticks / 4).for_each(|_| advance(&mut world));
    let mut metered = Metered::new(world.engine().clone());
    for _ in 0..ticks {
        metered.make(world.record(&mut advance))?;
    }
    Ok(metered)
}

pub fn shares() -> Outcome<Vec<Row>> {
    const ROUNDS: u32 = 20;
    let mut world = full_world();
    let (mut engine, mut now) = (world.observe().clone(), world.now());
    // An observation computes shares and then reviews. A second one finds the shares current.
    let mut after = |change: &dyn Fn(usize) -> Event| -> Outcome<[String; 2]> {
        let (mut both, mut review) = (Duration::ZERO, Duration::ZERO);
        for event in (0..ROUNDS as usize).map(change) {
            now = now + Duration::from_secs(1);
            engine.apply(event, now);
            timed(&mut both, || engine.observe(now))?;
            timed(&mut review, || engine.observe(now))?;
        }
        Ok([both.saturating_sub(review), review].map(|time| milliseconds(time / ROUNDS)))
    };
    let new_pod = |round| {
        let index = PODS + round * PODS_AN_APPLICATION;
        Event::Pod(cluster::uid(index), Some(Box::new(cluster::pod(index))))
    };
    let new_weight = |round| cluster::department(0, 1.0 + (round + 1) as f64 / 100.0);
    let ([shares, review], [reweighed, _]) = (after(&new_pod)?, after(&new_weight)?);
    let measure = "shares of 1,000 queues and 10,000 applications, after demand changes";
    Ok(vec![
        (measure.into(), shares, "10 ms"),
        ("the same, after a queue changes".into(), reweighed, "10 ms"),
        ("a review of why each of their pods waits".into(), review, ""),
    ])
}

pub fn preemption() -> Outcome<Vec<Row>> {
    const NEWCOMERS: usize = 1_000;
    let mut world = full_world();
    let mut spec = QueueSpec::default();
    spec.terms.guaranteed = vec![("cpu".into(), Portion::Absolute(NEWCOMERS as Amount * 2000))];
    spec.preemption.guarantee_after = Some(Duration::from_secs(5));
    world.apply(cluster::queue("newcomer".into(), spec));
    let mut template = cluster::pod(PODS);
    template.labels = [(labels::QUEUE, "newcomer")].into_iter().collect();
    template.requests = vec![("cpu".into(), 2000), ("memory".into(), 4 << 30)];

    let plan = |template: Pod, budgets: usize| -> Outcome<String> {
        let mut world = world.clone();
        (0..budgets).for_each(|namespace| world.apply(cluster::budget(namespace)));
        world.submit([Work::new(template, NEWCOMERS, Life::default())]);
        world.run_for(Duration::from_secs(4));
        let mut metered = Metered::new(world.engine().clone());
        let calls = world.record(|world| drop(world.run_for(Duration::from_secs(20))));
        let decisions = metered.make(calls)?;
        let count = |is: fn(&Decision) -> bool| decisions.iter().filter(|d| is(d)).count();
        let nominated = count(|d| matches!(d, Decision::Nominate { node: Some(_), .. }));
        if nominated + metered.bindings < NEWCOMERS {
            return Err(format!("room was planned for only {nominated} pods").into());
        }
        let victims = count(|d| matches!(d, Decision::Evict(_)));
        Ok(format!("{} ({victims} victims)", milliseconds(metered.stepping)))
    };
    let annotations = [(labels::MIN_MEMBERS, NEWCOMERS.to_string())].into_iter().collect();
    let gang = Pod { annotations, ..template.clone() };
    Ok(vec![
        (
            "planning room for 1,000 pods on 5,000 full nodes".into(),
            plan(template.clone(), 0)?,
            "100 ms",
        ),
        ("the same, for one gang".into(), plan(gang, 0)?, "100 ms"),
        ("single pods, where every pod is under a budget".into(), plan(template, NAMESPACES)?, ""),
    ])
}

/// Runs the release build of `fairq` in Cargo's target folder.
pub fn day() -> Outcome<Vec<Row>> {
    let program = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("release/fairq");
    let scenario = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/simulate/day.yaml");
    let run = Command::new(&program).arg("simulate").arg(scenario).output().map_err(|error| {
        format!("cannot run {}, which `cargo build --release` makes: {error}", program.display())
    })?;
    if !run.status.success() {
        return Err(String::from_utf8_lossy(&run.stderr).into());
    }
    let (time, memory) = (cpu_time(RUSAGE_CHILDREN)?, peak_memory(RUSAGE_CHILDREN)? / MIB);
    let result = format!("{:.1} s ({memory:.0} MiB)", time.as_secs_f64());
    Ok(vec![("`fairq simulate` of a day: 1,000 nodes, 1,000,000 pods".into(), result, "60 s")])
}

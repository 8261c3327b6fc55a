//! CPU time and peak memory.

use std::time::Duration;

use fairq_engine::world::Call;
use fairq_engine::{Decision, Engine};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;

use crate::Outcome;

pub fn cpu_time(of: UsageWho) -> Outcome<Duration> {
    let usage = getrusage(of)?;
    Ok(Duration::from_micros((usage.user_time() + usage.system_time()).num_microseconds() as u64))
}

/// The most that has been resident, in bytes.
pub fn peak_memory(of: UsageWho) -> Outcome<f64> {
    let unit = if cfg!(target_os = "macos") { 1.0 } else { 1024.0 };
    Ok(getrusage(of)?.max_rss() as f64 * unit)
}

/// Adds the CPU time of `work` to `total`.
pub fn timed<T>(total: &mut Duration, work: impl FnOnce() -> T) -> Outcome<T> {
    let before = cpu_time(UsageWho::RUSAGE_SELF)?;
    let result = work();
    *total += cpu_time(UsageWho::RUSAGE_SELF)? - before;
    Ok(result)
}

/// An engine, and the time that has been spent in it.
pub struct Metered {
    pub engine: Engine,
    pub applying: Duration,
    pub stepping: Duration,
    pub bindings: usize,
}

impl Metered {
    pub fn new(engine: Engine) -> Self {
        Self { engine, applying: Duration::ZERO, stepping: Duration::ZERO, bindings: 0 }
    }

    pub fn total(&self) -> Duration {
        self.applying + self.stepping
    }

    /// Never inlined, so that a profile can tell the engine's time from the benchmark's.
    #[inline(never)]
    pub fn make(&mut self, calls: Vec<Call>) -> Outcome<Vec<Decision>> {
        let is_step = |call: &Call| matches!(call, Call::Step(..));
        let mut decisions = Vec::new();
        let mut calls = calls.into_iter().peekable();
        while let Some(steps) = calls.peek().map(is_step) {
            let total = if steps { &mut self.stepping } else { &mut self.applying };
            timed(total, || {
                while let Some(call) = calls.next_if(|call| is_step(call) == steps) {
                    decisions.append(&mut call.make(&mut self.engine));
                }
            })?;
        }
        self.bindings += decisions.iter().filter(|d| matches!(d, Decision::Bind(_))).count();
        Ok(decisions)
    }
}

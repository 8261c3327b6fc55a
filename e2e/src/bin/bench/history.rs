//! etcd's revision over time, by which writes are dated without a watch.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use fairq_e2e::{Api, ControlPlane, PATIENCE, Process, block_on, json, text};
use http::Method;

const SAMPLE: Duration = Duration::from_millis(25);
const SILENCE: Duration = Duration::from_secs(3);
/// Leases are renewed even when all is quiet.
const BACKGROUND_WRITES: u64 = 4;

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

    /// Samples while `work` runs, so that it bears the same load as a scheduler that is timed.
    pub fn beside<T: Send>(&mut self, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        while_repeating(SAMPLE, || self.sample(), work)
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

    pub fn time_of(&self, revision: u64) -> Option<Duration> {
        self.samples
            .get(self.samples.partition_point(|sample| sample.1 < revision))
            .map(|sample| sample.0)
    }
}

pub fn while_repeating<A, T: Send>(
    pause: Duration,
    mut action: impl FnMut() -> Result<A>,
    work: impl FnOnce() -> Result<T> + Send,
) -> Result<T> {
    std::thread::scope(|scope| {
        let work = scope.spawn(work);
        while !work.is_finished() {
            action()?;
            std::thread::sleep(pause);
        }
        work.join().ok().context("the measurement panicked")?
    })
}

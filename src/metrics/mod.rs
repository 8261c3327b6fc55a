//! What Prometheus scrapes. Counters are kept here; `queues` makes gauges from the latest reports.

mod queues;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use fairq_engine::{EvictionReason, Name, QueueReport, Time};
use parking_lot::Mutex;
use prometheus::core::Collector;
use prometheus::{
    Histogram, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Opts,
    Registry, TextEncoder,
};

const WAIT_BUCKETS: [f64; 10] =
    [1.0, 5.0, 15.0, 60.0, 300.0, 900.0, 3600.0, 14_400.0, 43_200.0, 86_400.0];
const STEP_BUCKETS: [f64; 8] = [0.0001, 0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10.0];

pub struct Metrics {
    /// What every replica exports.
    of_process: Registry,
    /// What only the leader exports.
    of_queues: Registry,
    reports: Mutex<Arc<[Arc<QueueReport>]>>,
    counted_queues: Mutex<HashMap<Name, QueueCounters>>,
    binds: IntCounterVec,
    waits: HistogramVec,
    preemptions: IntCounterVec,
    dry_runs: IntCounterVec,
    leader: IntGauge,
    backlog: IntGaugeVec,
    api_errors: IntCounterVec,
    evictions_refused: IntCounterVec,
    steps: Histogram,
    pub bind_failures: IntCounter,
    pub events_dropped: IntCounter,
}

struct QueueCounters {
    binds: IntCounter,
    waits: Histogram,
    /// Whether the reports being read name this queue.
    reported: bool,
}

fn register<C: Collector + Clone + 'static>(
    registry: &Registry,
    made: prometheus::Result<C>,
) -> prometheus::Result<C> {
    let collector = made?;
    registry.register(Box::new(collector.clone()))?;
    Ok(collector)
}

impl Metrics {
    pub fn new() -> prometheus::Result<Self> {
        let (process, queues) = (Registry::new(), Registry::new());
        let counter = |name, help| register(&process, IntCounter::new(name, help));
        let counters = |registry, name, help, labels: &[&str]| {
            register(registry, IntCounterVec::new(Opts::new(name, help), labels))
        };
        let version = Opts::new("fairq_build_info", "Always 1.")
            .const_label("version", env!("CARGO_PKG_VERSION"));
        register(&process, IntGauge::with_opts(version))?.set(1);
        let waits = HistogramOpts::new("fairq_pod_wait_seconds", "From creation to binding.");
        let steps = HistogramOpts::new("fairq_engine_step_seconds", "One round of decisions.");
        let backlog = Opts::new("fairq_write_backlog", "Writes decided and not yet made.");
        let leader = IntGauge::new("fairq_leader", "1 while this replica leads and is ready.");
        let evictions_refused = counters(
            &process,
            "fairq_evictions_refused_total",
            "Evictions that did not happen.",
            &["reason"],
        )?;
        for reason in ["budget", "other"] {
            evictions_refused.with_label_values(&[reason]);
        }
        Ok(Self {
            binds: counters(&queues, "fairq_binds_total", "Pods bound.", &["queue"])?,
            waits: register(
                &queues,
                HistogramVec::new(waits.buckets(WAIT_BUCKETS.into()), &["queue"]),
            )?,
            preemptions: counters(
                &queues,
                "fairq_preemptions_total",
                "Pods evicted, by their own queue.",
                &["queue", "reason"],
            )?,
            dry_runs: counters(
                &queues,
                "fairq_dry_run_preemptions_total",
                "Pods that a dry run would have evicted, by their own queue.",
                &["queue", "reason"],
            )?,
            api_errors: counters(
                &process,
                "fairq_api_errors_total",
                "Calls to the API server that failed.",
                &["operation", "code"],
            )?,
            bind_failures: counter("fairq_bind_failures_total", "Binding calls that failed.")?,
            events_dropped: counter("fairq_events_dropped_total", "Events never written.")?,
            leader: register(&process, leader)?,
            backlog: register(&process, IntGaugeVec::new(backlog, &["kind"]))?,
            steps: register(&process, Histogram::with_opts(steps.buckets(STEP_BUCKETS.into())))?,
            evictions_refused,
            reports: Mutex::default(),
            counted_queues: Mutex::default(),
            of_process: process,
            of_queues: queues,
        })
    }

    /// Starts the series of new queues at zero, and removes those of queues that are gone.
    pub fn set_queues(&self, reports: Vec<Arc<QueueReport>>) {
        for report in &reports {
            self.count_for(&report.name, |counters| counters.reported = true);
        }
        self.counted_queues.lock().retain(|queue, counters| {
            if !counters.reported {
                self.remove_series(queue);
            }
            std::mem::take(&mut counters.reported)
        });
        *self.reports.lock() = reports.into();
    }

    fn count_for(&self, queue: &Name, count: impl FnOnce(&mut QueueCounters)) {
        count(self.counted_queues.lock().entry(queue.clone()).or_insert_with(|| {
            for reason in EvictionReason::ALL {
                self.preemptions.with_label_values(&[queue, reason.as_str()]);
                self.dry_runs.with_label_values(&[queue, reason.as_str()]);
            }
            QueueCounters {
                binds: self.binds.with_label_values(&[queue]),
                waits: self.waits.with_label_values(&[queue]),
                reported: false,
            }
        }));
    }

    fn remove_series(&self, queue: &str) {
        let _ = self.binds.remove_label_values(&[queue]);
        let _ = self.waits.remove_label_values(&[queue]);
        for reason in EvictionReason::ALL {
            let _ = self.preemptions.remove_label_values(&[queue, reason.as_str()]);
            let _ = self.dry_runs.remove_label_values(&[queue, reason.as_str()]);
        }
    }

    pub fn bound(&self, queue: &Name, waited: Duration) {
        self.count_for(queue, |counters| {
            counters.binds.inc();
            counters.waits.observe(waited.as_secs_f64());
        });
    }

    pub fn preempted(&self, queue: &Name, reason: EvictionReason) {
        self.count_for(queue, |_| {
            self.preemptions.with_label_values(&[queue, reason.as_str()]).inc()
        });
    }

    pub fn would_preempt(&self, queue: &Name, reason: EvictionReason) {
        self.count_for(queue, |_| self.dry_runs.with_label_values(&[queue, reason.as_str()]).inc());
    }

    pub fn eviction_refused(&self, by_budget: bool) {
        self.evictions_refused
            .with_label_values(&[if by_budget { "budget" } else { "other" }])
            .inc();
    }

    /// `code` is `None` when there was no answer.
    pub fn api_error(&self, operation: &str, code: Option<u16>) {
        let code = code.map_or("none".into(), |code| code.to_string());
        self.api_errors.with_label_values(&[operation, &code]).inc();
    }

    pub fn engine_step(&self, took: Duration) {
        self.steps.observe(took.as_secs_f64());
    }

    /// The page in Prometheus's text format. It takes no lock that scheduling would wait long for.
    pub fn render(
        &self,
        leading: bool,
        ready: bool,
        backlogs: &[(&str, usize)],
        now: Time,
    ) -> String {
        self.leader.set((leading && ready).into());
        for &(kind, length) in backlogs {
            self.backlog.with_label_values(&[kind]).set(length as i64);
        }
        // Encoding fails only for an empty family, and `gather` leaves those out.
        let mut page = String::new();
        let _ = TextEncoder.encode_utf8(&self.of_process.gather(), &mut page);
        if leading {
            let _ = TextEncoder.encode_utf8(&self.of_queues.gather(), &mut page);
            let reports = self.reports.lock().clone();
            queues::render(&reports, now, &mut page);
        }
        page
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_queues(metrics: &Metrics, names: &[&str]) -> String {
        let report =
            |&name: &&str| Arc::new(QueueReport { name: name.into(), ..Default::default() });
        metrics.set_queues(names.iter().map(report).collect());
        metrics.render(true, true, &[], Time(0))
    }

    #[test]
    fn a_queues_series_start_at_zero_and_leave_with_it() {
        let metrics = Metrics::new().unwrap();
        let page = with_queues(&metrics, &["a", "b"]);
        assert!(page.contains("fairq_binds_total{queue=\"b\"} 0\n"));
        assert!(page.contains("fairq_preemptions_total{queue=\"b\",reason=\"guarantee\"} 0\n"));
        metrics.bound(&"a".into(), Duration::ZERO);
        metrics.preempted(&"gone".into(), EvictionReason::Priority);
        let page = with_queues(&metrics, &["a"]);
        assert!(page.contains("fairq_binds_total{queue=\"a\"} 1\n"));
        assert!(!page.contains("\"b\"") && !page.contains("\"gone\""), "{page}");
    }

    #[test]
    fn a_leader_whose_view_is_stale_does_not_count_as_one() {
        let page = Metrics::new().unwrap().render(true, false, &[], Time(0));
        assert!(page.contains("fairq_leader 0\n"), "{page}");
    }

    #[test]
    fn a_replica_that_does_not_lead_exports_no_queue() {
        let metrics = Metrics::new().unwrap();
        with_queues(&metrics, &["a"]);
        let page = metrics.render(false, true, &[], Time(0));
        assert!(page.contains("fairq_leader 0\n") && !page.contains("queue="), "{page}");
    }
}

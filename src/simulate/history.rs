//! Each queue's amounts over time, as means over a bounded number of equal periods.

use std::collections::BTreeMap;
use std::time::Duration;

use fairq_engine::{Name, QueueReport, ResourceList, Time};

/// Even, because pairs are merged when a run outgrows them.
const PERIODS: usize = 360;

/// Each `usize` is an index into `History::resources`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Measure {
    Allocated(usize),
    FairShare(usize),
    Demand(usize),
    Guaranteed(usize),
    /// The queue's `max`, or for `root` the whole cluster.
    Limit(usize),
    /// The part of the time.
    BelowGuarantee,
    BelowFairShare,
    /// A count, not a mean.
    Evictions,
}

#[derive(Debug)]
pub struct History {
    pub resources: Vec<Name>,
    period_millis: i64,
    end: Time,
    /// Sums of amount times milliseconds. A series that was always zero is absent.
    sums: BTreeMap<Name, BTreeMap<Measure, Vec<f32>>>,
}

impl History {
    pub fn new(resources: Vec<Name>, duration: Option<Duration>) -> Self {
        let seconds = duration.map_or(1, |duration| duration.as_secs().div_ceil(PERIODS as u64));
        Self {
            resources,
            period_millis: seconds as i64 * 1000,
            end: Time(0),
            sums: BTreeMap::new(),
        }
    }

    pub fn period(&self) -> Duration {
        Time(self.period_millis).since(Time(0))
    }

    /// The length of the run. The last period may be cut short.
    pub fn periods(&self) -> f64 {
        self.end.0 as f64 / self.period_millis as f64
    }

    pub fn add(&mut self, from: Time, to: Time, reports: &[QueueReport], cluster: &ResourceList) {
        self.extend_to(to);
        let period = self.period_millis;
        for QueueReport { name, parent, total, starved, .. } in reports {
            let amounts = self.resources.iter().enumerate().flat_map(|(at, resource)| {
                let of = |list: &ResourceList| {
                    list.iter().find(|(name, _)| name == resource).map_or(0.0, |held| held.1 as f32)
                };
                [
                    (Measure::Allocated(at), of(&total.allocated)),
                    (Measure::FairShare(at), of(&total.fair_share)),
                    (Measure::Demand(at), of(&total.demand)),
                    (
                        Measure::Guaranteed(at),
                        parent.as_ref().map_or(0.0, |_| of(&total.guaranteed)),
                    ),
                    (Measure::Limit(at), of(if parent.is_some() { &total.max } else { cluster })),
                ]
            });
            let starvation = [
                (Measure::BelowGuarantee, starved.below_guarantee.is_some().into()),
                (Measure::BelowFairShare, starved.below_fair_share.is_some().into()),
            ];
            let series = self.sums.entry(name.clone()).or_default();
            for (measure, amount) in amounts.chain(starvation).filter(|&(_, amount)| amount > 0.0) {
                let sums = series.entry(measure).or_insert_with(|| vec![0.0; PERIODS]);
                for at in from.0 / period..(to.0 + period - 1) / period {
                    let overlap = to.0.min((at + 1) * period) - from.0.max(at * period);
                    sums[at as usize] += amount * overlap as f32;
                }
            }
        }
    }

    pub fn add_eviction(&mut self, queue: &Name, now: Time) {
        self.extend_to(now);
        let series = self.sums.entry(queue.clone()).or_default();
        let counts = series.entry(Measure::Evictions).or_insert_with(|| vec![0.0; PERIODS]);
        counts[((now.0 / self.period_millis) as usize).min(PERIODS - 1)] += 1.0;
    }

    fn extend_to(&mut self, time: Time) {
        self.end = self.end.max(time);
        while self.end.0 > self.period_millis * PERIODS as i64 {
            self.period_millis *= 2;
            for sums in self.sums.values_mut().flat_map(BTreeMap::values_mut) {
                *sums = sums.chunks(2).map(|pair| pair.iter().sum()).collect();
                sums.resize(PERIODS, 0.0);
            }
        }
    }

    /// One value for each period.
    pub fn series(&self, queue: &str, measure: Measure) -> Vec<f64> {
        let sums = self.sums.get(queue).and_then(|series| series.get(&measure));
        let value = |at: usize| {
            let length = self.period_millis.min(self.end.0 - at as i64 * self.period_millis);
            let sum = sums.map_or(0.0, |sums| f64::from(sums[at]));
            if measure == Measure::Evictions { sum } else { sum / length as f64 }
        };
        (0..self.periods().ceil() as usize).map(value).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_that_outgrows_the_periods_keeps_its_means() {
        let mut history = History::new(vec!["cpu".into()], None);
        let holding = |amount| {
            let mut report = QueueReport { name: "a".into(), ..QueueReport::default() };
            report.total.allocated = vec![("cpu".into(), amount)];
            [report]
        };
        history.add(Time(0), Time(1_000), &holding(8), &Vec::new());
        history.add(Time(1_000), Time(1_001_000), &holding(4), &Vec::new());
        let series = history.series("a", Measure::Allocated(0));
        assert_eq!((history.period().as_secs(), series.len()), (4, 251));
        assert_eq!([series[0], series[1], series[250]], [5.0, 4.0, 4.0]);
    }
}

//! When the work that looks at everything is redone. Its cost grows with the cluster, so a large cluster
//! gathers more changes for each round, and a small one is always up to date.

use std::time::Duration;

use crate::Time;

const MIN_REVIEW_GAP: Duration = Duration::from_millis(100);
const MAX_REVIEW_GAP: Duration = Duration::from_secs(3);
const REVIEW_GAP_PER_RECORD: Duration = Duration::from_millis(2);

/// How many records one change pays for, towards a round that visits them all.
const RECORDS_PER_CHANGE: usize = 4;

/// Changes that come very fast pay less, so that such rounds take little of the time: before this much has passed
/// for each record, each record takes `CHANGES_PER_RECORD_IN_A_RUSH` changes.
const SHARES_GAP_PER_RECORD: Duration = Duration::from_micros(20);
const CHANGES_PER_RECORD_IN_A_RUSH: usize = 4;

/// A change that can move shares a long way counts as this many.
const LARGE_CHANGE: usize = 32;

/// Up to this many records, one change pays for a round.
const ALWAYS_EXACT: usize = (1 + LARGE_CHANGE) * RECORDS_PER_CHANGE;

#[derive(Clone, Debug)]
pub struct Pace {
    pub reviews: u64,
    changes_since_shares: usize,
    shared_at: Time,
    changes_since_admission: usize,
    /// The pools' sizes have changed since the shares were computed.
    pub resized: bool,
    unreviewed: bool,
    earliest_review: Time,
    /// A timeout that the last review saw coming.
    appointment: Option<Time>,
}

impl Default for Pace {
    fn default() -> Self {
        Self {
            reviews: 0,
            changes_since_shares: 0,
            shared_at: Time::default(),
            changes_since_admission: 0,
            resized: false,
            unreviewed: true,
            earliest_review: Time(i64::MIN),
            appointment: None,
        }
    }
}

impl Pace {
    pub fn note_change(&mut self) {
        self.note(1);
    }

    pub fn note_large_change(&mut self) {
        self.note(LARGE_CHANGE);
    }

    pub fn note_resize(&mut self) {
        self.resized = true;
        self.note(LARGE_CHANGE);
    }

    fn note(&mut self, changes: usize) {
        self.changes_since_shares += changes;
        self.changes_since_admission += changes;
        self.unreviewed = true;
    }

    /// A change that moves no share, but may matter to a review.
    pub fn note_detail(&mut self) {
        self.unreviewed = true;
    }

    pub fn review_now(&mut self) {
        self.review_at(Time(i64::MIN));
    }

    pub fn review_at(&mut self, time: Time) {
        self.appointment = Some(self.appointment.map_or(time, |other| other.min(time)));
    }

    /// For a retry, which is not worth a review ahead of its turn.
    pub fn review_after(&mut self, time: Time) {
        self.review_at(time.max(self.earliest_review));
    }

    pub fn next_review(&self) -> Option<Time> {
        self.unreviewed.then_some(self.earliest_review).into_iter().chain(self.appointment).min()
    }

    pub fn begin_review(&mut self, now: Time, records: usize, spacing: u32) {
        let gap = REVIEW_GAP_PER_RECORD.saturating_mul(records as u32).min(MAX_REVIEW_GAP);
        let gap = gap.saturating_mul(spacing).max(MIN_REVIEW_GAP);
        self.reviews += 1;
        self.unreviewed = false;
        self.earliest_review = now + gap;
        self.appointment = None;
    }

    /// How many changes make a computation of shares due. With no `records`, any does.
    pub fn price_of_shares(&self, records: usize, now: Time) -> usize {
        let large = records.saturating_sub(ALWAYS_EXACT);
        let rushed = now.since(self.shared_at) < SHARES_GAP_PER_RECORD * large as u32;
        if rushed { large * CHANGES_PER_RECORD_IN_A_RUSH } else { price(records) }
    }

    pub fn shares_are_due(&self, price: usize) -> bool {
        self.changes_since_shares >= price
    }

    pub fn admission_is_due(&self, records: usize) -> bool {
        self.changes_since_admission >= price(records)
    }

    pub fn shares_done(&mut self, now: Time) {
        (self.changes_since_shares, self.shared_at) = (0, now);
    }

    pub fn admission_done(&mut self) {
        self.changes_since_admission = 0;
    }
}

fn price(records: usize) -> usize {
    records.div_ceil(RECORDS_PER_CHANGE).saturating_sub(LARGE_CHANGE).max(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn are_due(records: usize, changes: usize, milliseconds_since: i64) -> bool {
        let mut pace = Pace::default();
        pace.shares_done(Time(0));
        pace.note(changes);
        pace.shares_are_due(pace.price_of_shares(records, Time(milliseconds_since)))
    }

    #[test]
    fn a_small_clusters_shares_follow_each_change_at_once() {
        assert!(are_due(ALWAYS_EXACT, 1, 0));
        assert!(!are_due(ALWAYS_EXACT, 0, 1_000));
    }

    #[test]
    fn a_large_clusters_shares_wait_for_more_changes_in_a_rush() {
        assert!(!are_due(20_000, 4_000, 400));
        assert!(are_due(20_000, 5_000, 400));
        assert!(!are_due(20_000, 5_000, 390));
        assert!(are_due(20_000, 80_000, 0));
    }
}

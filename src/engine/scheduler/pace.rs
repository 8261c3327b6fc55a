//! When the work that looks at everything is redone. Its cost grows with the cluster, so a large cluster
//! gathers more changes for each round, and a small one is always up to date.

use std::time::Duration;

use crate::Time;

const MIN_REVIEW_GAP: Duration = Duration::from_millis(100);
const MAX_REVIEW_GAP: Duration = Duration::from_secs(3);
const REVIEW_GAP_PER_RECORD: Duration = Duration::from_millis(2);

/// How many records one change pays for, towards a round that visits them all.
const RECORDS_PER_CHANGE: usize = 4;

/// A change that can move shares a long way counts as this many.
const LARGE_CHANGE: usize = 32;

#[derive(Clone, Debug)]
pub struct Pace {
    pub reviews: u64,
    changes_since_shares: usize,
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

    /// With no `records`, any change makes it due.
    pub fn shares_are_due(&self, records: usize) -> bool {
        is_paid_for(self.changes_since_shares, records)
    }

    pub fn admission_is_due(&self, records: usize) -> bool {
        is_paid_for(self.changes_since_admission, records)
    }

    pub fn shares_done(&mut self) {
        self.changes_since_shares = 0;
    }

    pub fn admission_done(&mut self) {
        self.changes_since_admission = 0;
    }
}

fn is_paid_for(changes: usize, records: usize) -> bool {
    changes > 0 && (changes + LARGE_CHANGE) * RECORDS_PER_CHANGE >= records
}

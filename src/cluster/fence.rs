//! Whether this replica may write, and for how long.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::Instant;

/// How long a standby waits, after it last saw the lease change, before it takes it.
pub const LEASE_DURATION: Duration = Duration::from_secs(15);
/// Counted from when the last successful renewal was sent, as is the next.
const LAST_WRITE_STARTS: Duration = Duration::from_secs(10);
const LAST_WRITE_ENDS: Duration = Duration::from_secs(14);
pub const WRITE_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Right {
    #[default]
    Standby,
    Renewed(Instant),
    /// There is no election.
    Unopposed,
    GivenUp,
}

impl Right {
    fn write_timeout(self, now: Instant) -> Option<Duration> {
        match self {
            Self::Standby | Self::GivenUp => None,
            Self::Unopposed => Some(WRITE_TIMEOUT),
            Self::Renewed(at) => (now < at + LAST_WRITE_STARTS)
                .then(|| WRITE_TIMEOUT.min(at + LAST_WRITE_ENDS - now)),
        }
    }
}

/// It reads the clock at each write, so a process that was paused finds it shut when it wakes.
#[derive(Default)]
pub struct Fence(watch::Sender<Right>);

impl Fence {
    pub fn is_open(&self) -> bool {
        self.0.borrow().write_timeout(Instant::now()).is_some()
    }

    /// Waits until a write may start, and says how long it may take.
    pub async fn pass(&self) -> Duration {
        let mut changes = self.0.subscribe();
        loop {
            if let Some(timeout) = changes.borrow_and_update().write_timeout(Instant::now()) {
                return timeout;
            }
            let _ = changes.changed().await;
        }
    }

    pub fn renewed(&self, sent: Instant) {
        self.set(Right::Renewed(sent));
    }

    pub fn open_unopposed(&self) {
        self.set(Right::Unopposed);
    }

    pub fn shut_for_good(&self) {
        self.set(Right::GivenUp);
    }

    fn set(&self, right: Right) {
        self.0.send_modify(|held| *held = if *held == Right::GivenUp { *held } else { right });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_write_ends_before_a_standby_may_take_the_lease() {
        let renewed = Instant::now();
        for tenths in 0..200 {
            let elapsed = Duration::from_millis(100 * tenths);
            let timeout = Right::Renewed(renewed).write_timeout(renewed + elapsed);
            assert_eq!(timeout.is_some(), tenths < 100);
            assert!(timeout.is_none_or(|timeout| elapsed + timeout < LEASE_DURATION));
        }
    }

    #[test]
    fn a_late_renewal_does_not_reopen_a_fence_that_was_given_up() {
        let fence = Fence::default();
        assert!(!fence.is_open());
        fence.open_unopposed();
        assert!(fence.is_open());
        fence.shut_for_good();
        fence.renewed(Instant::now());
        assert!(!fence.is_open());
    }
}

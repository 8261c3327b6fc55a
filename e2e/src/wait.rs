//! Waiting, and failing.

use std::fmt::Display;
use std::time::{Duration, Instant};

use anyhow::Result;

/// The longest wait for anything. Only a failing test spends it, so it can suit a loaded machine.
pub const PATIENCE: Duration = Duration::from_secs(90);
pub(crate) const POLL: Duration = Duration::from_millis(100);

/// Repeats `attempt` until it succeeds, and returns its last error once [`PATIENCE`] runs out.
pub fn retry<T>(mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    let start = Instant::now();
    loop {
        match attempt() {
            Err(_) if start.elapsed() < PATIENCE => std::thread::sleep(POLL),
            outcome => return outcome,
        }
    }
}

/// Fails the test, at the line of the test that led here.
#[track_caller]
#[expect(clippy::panic, reason = "a panic is how a test fails")]
pub fn fail(message: impl Display) -> ! {
    panic!("{message:#}")
}

/// Turns an error into a failed test, with all its causes.
pub trait Must<T> {
    #[track_caller]
    fn must(self) -> T;
}

impl<T, E: Into<anyhow::Error>> Must<T> for Result<T, E> {
    fn must(self) -> T {
        match self {
            Ok(value) => value,
            Err(error) => fail(error.into()),
        }
    }
}

//! Tells on standard error how far a long run has come.

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use crate::output::age;

/// One line that is rewritten on a terminal; elsewhere, a new line now and then.
pub struct Progress {
    on_terminal: bool,
    last_shown: Instant,
    has_shown: bool,
}

impl Progress {
    pub fn start() -> Self {
        Self {
            on_terminal: io::stderr().is_terminal(),
            last_shown: Instant::now(),
            has_shown: false,
        }
    }

    pub fn show(&mut self, now: Duration, duration: Option<Duration>, started: u64) {
        let pause = Duration::from_millis(if self.on_terminal { 500 } else { 10_000 });
        if self.last_shown.elapsed() < pause {
            return;
        }
        (self.last_shown, self.has_shown) = (Instant::now(), true);
        let of = duration.map_or(String::new(), |duration| {
            format!(" of {} ({:.0}%)", age(duration), 100.0 * now.div_duration_f64(duration))
        });
        let end = if self.on_terminal { "\x1b[K\r" } else { "\n" };
        let _ = write!(io::stderr(), "Simulated {}{of}, {started} pods started{end}", age(now));
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.on_terminal && self.has_shown {
            let _ = write!(io::stderr(), "\x1b[K");
        }
    }
}

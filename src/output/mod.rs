//! How the commands print: formats, colour, tables, and text that cannot control the terminal.

mod table;
mod text;

use std::io::{self, Write};
use std::time::Duration;

use anyhow::Context;
use serde::Serialize;

pub use table::Table;
pub use text::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Json,
    Yaml,
}

/// The `-o` option.
#[derive(Clone, Copy, Debug, Default, clap::Args)]
pub struct Output {
    /// Print for a program to read
    #[arg(short = 'o', long = "output", value_name = "FORMAT")]
    pub format: Option<Format>,
}

impl Output {
    /// Prints `value` in the format that was asked for, or else what `for_people` makes.
    pub fn print(
        self,
        value: &impl Serialize,
        for_people: impl FnOnce() -> String,
    ) -> anyhow::Result<()> {
        print(&self.render(value, for_people)?)
    }

    pub fn render(
        self,
        value: &impl Serialize,
        for_people: impl FnOnce() -> String,
    ) -> anyhow::Result<String> {
        Ok(match self.format {
            Some(Format::Json) => serde_json::to_string_pretty(value)? + "\n",
            Some(Format::Yaml) => crate::api::manifest::to_yaml(value)?,
            None => for_people(),
        })
    }
}

/// Standard output's reader has left, as `head` does. It ends a command quietly.
#[derive(Debug, thiserror::Error)]
#[error("standard output was closed")]
pub struct ClosedPipe;

/// Writes to standard output, without colour where that is no terminal or `NO_COLOR` is set.
pub fn print(text: &str) -> anyhow::Result<()> {
    let mut out = anstream::stdout().lock();
    written(out.write_all(text.as_bytes()).and_then(|()| out.flush()))
}

/// Replaces what the terminal shows. Moving the cursor is not colour, so `NO_COLOR` leaves it alone.
pub fn redraw(text: &str) -> anyhow::Result<()> {
    written(io::stdout().write_all(b"\x1b[H\x1b[2J"))?;
    print(text)
}

fn written(result: io::Result<()>) -> anyhow::Result<()> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(ClosedPipe.into()),
        result => result.context("cannot write to standard output"),
    }
}

/// Writes one line to standard error. There is nowhere to report a failure.
pub fn note(line: impl Into<Text>) {
    notes(&format!("{}\n", line.into()));
}

/// Writes lines that are already [`safe`] to standard error.
pub fn notes(lines: &str) {
    let _ = anstream::stderr().write_all(lines.as_bytes());
}

/// Columns and rows of the terminal on standard output.
pub fn terminal() -> Option<(usize, usize)> {
    let (columns, rows) = terminal_size::terminal_size_of(io::stdout())?;
    Some((columns.0.into(), rows.0.into()))
}

/// The columns to lay text out in: the terminal's, or 80.
pub fn width() -> usize {
    terminal().map_or(80, |(columns, _)| columns)
}

/// A length of time in its two largest units, such as `45s`, `3m20s` or `2d4h`.
pub fn age(duration: Duration) -> String {
    let seconds = duration.as_secs();
    let two = |large, unit, small, next| match small {
        0 => format!("{large}{unit}"),
        _ => format!("{large}{unit}{small}{next}"),
    };
    match seconds {
        0..60 => format!("{seconds}s"),
        60..3_600 => two(seconds / 60, 'm', seconds % 60, 's'),
        3_600..86_400 => two(seconds / 3_600, 'h', seconds / 60 % 60, 'm'),
        _ => two(seconds / 86_400, 'd', seconds / 3_600 % 24, 'h'),
    }
}

/// `1 pod`, `2 pods`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_age_has_its_two_largest_units() {
        let cases = [(0, "0s"), (59, "59s"), (60, "1m"), (200, "3m20s"), (187_200, "2d4h")];
        for (seconds, expected) in cases {
            assert_eq!(age(Duration::from_secs(seconds)), expected);
        }
    }
}

//! The commands that read a live cluster. They write nothing, and use only the caller's rights.
//!
//! `tree` reads the `queues` alone. `apps`, `why` and `plan` take a `snapshot` of whatever the caller may
//! list and give it to an engine set up as the running `scheduler` is; `forecast` runs that engine on.

pub mod apps;
mod forecast;
mod identity;
mod lens;
pub mod plan;
mod queues;
mod scheduler;
mod snapshot;
pub mod tree;
pub mod why;

use crate::api::quantities;
use crate::output::{self, Text, WARN};

/// Joins the first few, and counts the rest.
fn some_of(items: impl IntoIterator<Item = impl ToString>) -> String {
    const SHOWN: usize = 8;
    let mut items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    if items.len() > SHOWN + 1 {
        let rest = items.split_off(SHOWN).len();
        items.push(format!("and {rest} more"));
    }
    items.join(", ")
}

/// What a reader must know to trust the rest, after an empty line.
fn warnings(notes: &[String], width: usize) -> String {
    let lines = notes.iter().map(|note| output::paragraph(Text::styled(WARN, "! "), note, width));
    if notes.is_empty() { String::new() } else { format!("\n{}", lines.collect::<String>()) }
}

#[cfg(test)]
fn without_colour(text: &str) -> String {
    anstream::adapter::strip_str(text).to_string()
}

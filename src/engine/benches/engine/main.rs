//! The engine's benchmarks. `cargo bench -p fairq-engine --bench engine -- [NAME...]` prints a
//! Markdown table. Times are CPU time.

mod backlog;
mod cases;
mod cluster;
mod features;
mod meter;
mod placement;

use std::error::Error;
use std::process::Command;

type Outcome<T> = Result<T, Box<dyn Error>>;

/// What is measured, the figure, and the target.
type Row = (String, String, &'static str);

type Case = fn() -> Outcome<Vec<Row>>;

const CASES: [(&str, Case); 10] = [
    ("backlog", cases::backlog),
    ("churn", cases::churn),
    ("load", cases::load),
    ("placement", placement::placement),
    ("features", features::features),
    ("shares", cases::shares),
    ("memory", cases::memory),
    ("scale", cases::scale),
    ("preemption", cases::preemption),
    ("day", cases::day),
];

/// Runs one case here. Each gets a process of its own, so that it has its own peak of memory.
const ALONE: &str = "--alone";

fn main() -> Outcome<()> {
    let (flags, names): (Vec<_>, Vec<_>) =
        std::env::args().skip(1).partition(|argument| argument.starts_with('-'));
    let has = |flag: &str| flags.iter().any(|given| given == flag);
    // `cargo test --all-targets` runs this too, without the flag.
    if !has("--bench") && !has(ALONE) {
        return Ok(());
    }
    let known = CASES.map(|(name, _)| name);
    if let Some(name) = names.iter().find(|name| !known.contains(&name.as_str())) {
        return Err(format!("no benchmark is named {name}; there are {}", known.join(", ")).into());
    }
    if !has(ALONE) {
        println!("| Benchmark | Measure | Result | Target |\n|---|---|---|---|");
    }
    let is_chosen = |name: &str| names.is_empty() || names.iter().any(|chosen| chosen == name);
    for (name, case) in CASES.into_iter().filter(|(name, _)| is_chosen(name)) {
        if has(ALONE) {
            for (measure, result, target) in case()? {
                println!("| `{name}` | {measure} | {result} | {target} |");
            }
        } else if !Command::new(std::env::current_exe()?).args([ALONE, name]).status()?.success() {
            return Err(format!("the benchmark {name} failed").into());
        }
    }
    Ok(())
}

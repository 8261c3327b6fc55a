//! `fairq tree`: the queues with their shares, from the Queue objects alone.

mod bar;
mod render;

use std::time::Duration;

use anyhow::bail;
use fairq_engine::ROOT_QUEUE;
use futures::StreamExt;
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{self, Event};
use serde::Serialize;
use serde_json::Value;

use super::lens::Lens;
use super::queues::{Queue, Queues};
use super::scheduler;
use crate::api::QueueStatus;
use crate::output::{self, Format, Output};
use render::View;

/// How often `--watch` redraws, at most.
const FRAME: Duration = Duration::from_millis(500);
const FRAMES_PER_LEASE_CHECK: u64 = 20;

#[derive(clap::Args, Debug)]
pub struct Options {
    /// Show only this queue and those below it
    queue: Option<String>,
    #[command(flatten)]
    lens: Lens,
    /// Keep the tree up to date until interrupted
    #[arg(short, long)]
    watch: bool,
    #[command(flatten)]
    output: Output,
}

#[derive(Serialize)]
struct Listing<'a> {
    queues: Vec<Entry<'a>>,
    warnings: &'a [String],
}

#[derive(Serialize)]
struct Entry<'a> {
    name: &'a str,
    parent: Option<&'a str>,
    depth: usize,
    spec: &'a Value,
    status: Option<&'a QueueStatus>,
}

pub async fn run(client: kube::Client, mut options: Options) -> anyhow::Result<()> {
    let queues = Queues::list(&client).await?;
    let top = options.queue.as_deref().unwrap_or(ROOT_QUEUE);
    if options.queue.is_some() && queues.get(top).is_none() {
        let hint = queues.nearest(top).map(|name| format!("; did you mean {name}?"));
        bail!("there is no queue {top}{}", hint.unwrap_or_default());
    }
    let status = |name| queues.get(name).map_or_default(Queue::status);
    // Chosen once, so that a watch does not jump between resources.
    options.lens.resource = Some(options.lens.choose(&status(ROOT_QUEUE), &status(top))?);
    if options.watch {
        return watch(client, &options, queues).await;
    }
    let warnings = Vec::from_iter(scheduler::absence(&client, &queues).await);
    output::print(&frame(&options, &queues, &warnings)?)
}

fn frame(options: &Options, queues: &Queues, warnings: &[String]) -> anyhow::Result<String> {
    let branches = queues.branches(options.queue.as_deref());
    let entries = branches.iter().map(|branch| Entry {
        name: branch.queue.name(),
        parent: branch.queue.parent(),
        depth: branch.depth,
        spec: &branch.queue.spec,
        status: branch.queue.status.as_ref(),
    });
    options.output.render(&Listing { queues: entries.collect(), warnings }, || {
        let terminal = output::terminal();
        let view = View {
            root: &queues.get(ROOT_QUEUE).map_or_default(Queue::status),
            branches: &branches,
            lens: &options.lens,
            warnings,
            width: output::width(),
            cuts_names: terminal.is_some(),
            // Off a terminal, a clock that ticks would print the tree again every second.
            now: (terminal.is_some() || !options.watch).then(crate::cluster::wall_time),
        };
        match terminal {
            Some((_, rows)) if options.watch => render::clipped(&view.render(), rows),
            _ => view.render(),
        }
    })
}

async fn watch(client: kube::Client, options: &Options, mut queues: Queues) -> anyhow::Result<()> {
    let api = kube::Api::<Queue>::all(client.clone());
    let mut events = watcher::watcher(api, watcher::Config::default()).default_backoff().boxed();
    let mut ticks = tokio::time::interval(FRAME);
    ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    let (mut relisted, mut shown) = (Vec::new(), String::new());
    let (mut absence, mut failure, mut frames) = (None, None, 0);
    loop {
        tokio::select! {
            Some(event) = events.next() => {
                failure = event.as_ref().err().map(|error| format!("This is out of date: {error}"));
                match event {
                    Ok(Event::Init) => relisted.clear(),
                    Ok(Event::InitApply(queue)) => relisted.push(queue),
                    Ok(Event::InitDone) => queues = relisted.drain(..).collect(),
                    Ok(Event::Apply(queue)) => drop(queues.0.insert(queue.name().into(), queue)),
                    Ok(Event::Delete(queue)) => drop(queues.0.remove(queue.name())),
                    Err(_) => {}
                }
            }
            _ = ticks.tick() => {
                if frames % FRAMES_PER_LEASE_CHECK == 0 || absence.is_some() {
                    absence = scheduler::absence(&client, &queues).await;
                }
                frames += 1;
                let warnings: Vec<_> = failure.iter().chain(&absence).cloned().collect();
                let next = frame(options, &queues, &warnings)?;
                if next != shown {
                    show(options.output, &next, shown.is_empty())?;
                    shown = next;
                }
            }
        }
    }
}

fn show(output: Output, frame: &str, is_first: bool) -> anyhow::Result<()> {
    let between = match output.format {
        None if output::terminal().is_some() => return output::redraw(frame),
        None if !is_first => "\n",
        Some(Format::Yaml) if !is_first => "---\n",
        _ => "",
    };
    output::print(&format!("{between}{frame}"))
}

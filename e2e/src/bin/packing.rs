//! How well the engine packs a trace's pods, given to it as one backlog.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;
use fairq_e2e::GPU;
use fairq_e2e::trace::{Trace, TracePod};
use fairq_engine::*;

#[derive(Parser)]
#[command(about = "How well the engine packs a trace's pods, given to it as one backlog")]
struct Options {
    /// The folder of Alibaba's cluster-trace-gpu-v2023.
    trace: PathBuf,
}

fn size(cpu_milli: u64, memory_mib: u64, gpus: u64) -> ResourceList {
    let amounts = [("cpu", cpu_milli), ("memory", memory_mib << 20), (GPU, gpus)];
    amounts.map(|(name, amount)| (name.into(), amount.into())).into()
}

/// Each binding, as the pod's index and the node's name.
fn place(trace: &Trace, pods: &[TracePod], packing: Packing) -> Result<Vec<(usize, Name)>> {
    let mut engine = Engine::new(Config { packing, ..Config::default() });
    let now = Time(pods.len() as _);
    for queue in [ROOT_QUEUE, DEFAULT_QUEUE] {
        engine.apply(Event::Queue(queue.into(), Some(Box::new(QueueSpec::default().into()))), now);
    }
    engine.apply(Event::Namespace("default".into(), Some(Labels::default())), now);
    for (index, node) in trace.nodes.iter().enumerate() {
        let mut allocatable = size(node.cpu_milli, node.memory_mib, node.gpu);
        allocatable.push(("pods".into(), 110));
        let node = Node { allocatable, ready: true, ..Node::default() };
        engine.apply(Event::Node(format!("n{index}").into(), Some(node.into())), now);
    }
    for (index, pod) in pods.iter().enumerate() {
        let name = Name::new(index.to_string());
        let pod = Pod {
            key: Key::new("default", name.clone()),
            created: Time(index as _),
            ours: true,
            requests: size(pod.cpu_milli, pod.memory_mib, pod.num_gpu),
            ..Pod::default()
        };
        engine.apply(Event::Pod(name, Some(pod.into())), now);
    }
    let mut bound = Vec::new();
    loop {
        for decision in engine.step(now, pods.len()) {
            if let Decision::Bind(binding) = decision {
                bound.push((binding.pod.uid.parse()?, binding.node));
            }
        }
        if !engine.has_more_to_bind() {
            return Ok(bound);
        }
    }
}

fn main() -> Result<()> {
    let trace = Trace::read(&Options::parse().trace)?;
    let gpus: u64 = trace.nodes.iter().map(|node| node.gpu).sum();
    println!("| Backlog | `--packing` | Pods bound | GPUs at work | Nodes left empty |");
    println!("|---|---|---|---|---|");
    let half = &trace.pods[..trace.pods.len() / 2];
    for (backlog, pods) in [("All pods", &trace.pods[..]), ("The first half", half)] {
        for (flag, packing) in [("pack", Packing::Pack), ("spread", Packing::Spread)] {
            let bound = place(&trace, pods, packing)?;
            let working: u64 = bound.iter().map(|(index, _)| pods[*index].num_gpu).sum();
            let used: HashSet<_> = bound.iter().map(|(_, node)| node).collect();
            println!(
                "| {backlog} | `{flag}` | {} of {} | {working} of {gpus} ({:.1}%) | {} of {} |",
                bound.len(),
                pods.len(),
                100.0 * working as f64 / gpus.max(1) as f64,
                trace.nodes.len() - used.len(),
                trace.nodes.len(),
            );
        }
    }
    Ok(())
}

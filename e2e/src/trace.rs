//! Reads a cluster trace in the format of Alibaba's cluster-trace-gpu-v2023.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde::de::DeserializeOwned;

const NODE_FILE: &str = "openb_node_list_all_node.csv";
const POD_FILE: &str = "openb_pod_list_default.csv";

pub struct Trace {
    pub nodes: Vec<TraceNode>,
    pub pods: Vec<TracePod>,
}

#[derive(Deserialize)]
pub struct TraceNode {
    pub cpu_milli: u64,
    pub memory_mib: u64,
    pub gpu: u64,
}

/// A pod that shares a GPU counts as asking for a whole one.
#[derive(Deserialize)]
pub struct TracePod {
    pub cpu_milli: u64,
    pub memory_mib: u64,
    pub num_gpu: u64,
}

impl Trace {
    /// Reads the trace's list of all nodes and its default list of pods from `folder`.
    pub fn read(folder: &Path) -> Result<Self> {
        Ok(Self { nodes: rows(&folder.join(NODE_FILE))?, pods: rows(&folder.join(POD_FILE))? })
    }
}

fn rows<T: DeserializeOwned>(path: &Path) -> Result<Vec<T>> {
    let read = || -> Result<_> {
        let bytes = fs::read(path)?;
        let mut reader =
            csv::ReaderBuilder::new().trim(csv::Trim::All).from_reader(bytes.as_slice());
        Ok(reader.deserialize().collect::<Result<_, _>>()?)
    };
    read().with_context(|| format!("reading {}", path.display()))
}

//! How fast the API server binds pods for a client that decides nothing.

use std::pin::pin;
use std::time::Instant;

use anyhow::Result;
use fairq_e2e::{
    Api, ControlPlane, PODS, Value, block_on, json, name_of, pods_in, resource_version,
};
use futures::StreamExt;
use http::Method;

use crate::backlog::Backlog;
use crate::history::History;

/// Binding calls in flight: as many as fairq's.
const CONCURRENCY: usize = 64;

/// The rate of bare binding calls, beside the one pod watch that any scheduler needs.
pub fn ceiling(plane: &ControlPlane, backlog: &Backlog) -> Result<f64> {
    let api = plane.api();
    let bindings = backlog.pods.iter().zip(backlog.nodes.iter().cycle()).map(|(pod, node)| {
        let binding =
            json!({"metadata": {"name": name_of(pod)}, "target": {"name": name_of(node)}});
        (format!("{}/{}/binding", pods_in("default"), name_of(pod)), binding)
    });
    let version = resource_version(&api.get(&format!("{PODS}?limit=1"))?);
    History::start(plane)?.beside(|| {
        let start = Instant::now();
        block_on(async {
            tokio::select! {
                bound = api.call_concurrently(CONCURRENCY, Method::POST, bindings) => bound,
                watched = read_watch(api, version) => watched,
            }
        })?;
        Ok(backlog.pods.len() as f64 / start.elapsed().as_secs_f64())
    })
}

/// Reads pod events without decoding them, and resumes when the server cuts the watch off.
async fn read_watch(api: &Api, mut version: u64) -> Result<()> {
    loop {
        let (mut lines, mut last) = (pin!(api.watch_lines(PODS, version).await?), String::new());
        while let Some(Ok(line)) = lines.next().await {
            last = line;
        }
        version = version.max(resource_version(
            &serde_json::from_str::<Value>(&last).unwrap_or_default()["object"],
        ));
    }
}

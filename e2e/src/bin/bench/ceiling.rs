//! How fast the API server binds pods for a client that decides nothing.

use std::pin::pin;
use std::time::Instant;

use anyhow::Result;
use fairq_e2e::{Api, ControlPlane, PODS, block_on, json, name_of, pods_in};
use futures::{StreamExt, TryStreamExt, io, stream};
use http::Method;

use crate::backlog::Backlog;
use crate::history::History;

/// Binding calls in flight: as many as fairq's.
const CONCURRENCY: usize = 64;

#[derive(Clone, Copy, Debug)]
pub enum Encoding {
    Json,
    Protobuf,
}

impl Encoding {
    fn media_type(self) -> &'static str {
        match self {
            Self::Json => "application/json",
            Self::Protobuf => "application/vnd.kubernetes.protobuf",
        }
    }

    fn binding(self, pod: &str, node: &str) -> String {
        // Everything here is shorter than 128 bytes, so each length takes one byte, and all is text.
        let field = |number: u8, value: &str| {
            format!("{}{}{value}", char::from(number << 3 | 2), char::from(value.len() as u8))
        };
        match self {
            Self::Json => json!({"metadata": {"name": pod}, "target": {"name": node}}).to_string(),
            Self::Protobuf => {
                let kind = field(1, "v1") + &field(2, "Binding");
                let binding = field(1, &field(1, pod)) + &field(2, &field(3, node));
                format!("k8s\0{}{}", field(1, &kind), field(2, &binding))
            }
        }
    }
}

/// The rate of bare binding calls, beside the one pod watch that any scheduler needs.
pub fn ceiling(plane: &ControlPlane, backlog: &Backlog, encoding: Encoding) -> Result<f64> {
    let api = plane.api();
    let bind = async |(pod, node)| {
        let path = format!("{}/{}/binding", pods_in("default"), name_of(pod));
        let body = encoding.binding(name_of(pod), name_of(node));
        api.send(Method::POST, &path, encoding.media_type(), body).await.map(drop)
    };
    let version = block_on(api.version_of(PODS))?;
    History::start(plane)?.beside(|| {
        let pairs = stream::iter(backlog.pods.iter().zip(backlog.nodes.iter().cycle()));
        let start = Instant::now();
        block_on(async {
            tokio::select! {
                bound = pairs.map(Ok).try_for_each_concurrent(CONCURRENCY, &bind) => bound,
                Err(error) = read_watch(api, version, encoding) => Err(error),
            }
        })?;
        Ok(backlog.pods.len() as f64 / start.elapsed().as_secs_f64())
    })
}

/// Reads pod events without decoding them. If the server cuts the watch off, those missed are skipped.
async fn read_watch(api: &Api, mut version: u64, encoding: Encoding) -> Result<!> {
    loop {
        let events = pin!(api.watch_bytes(PODS, version, encoding.media_type()).await?);
        let _ = io::copy_buf(events, &mut io::sink()).await;
        version = api.version_of(PODS).await?;
    }
}

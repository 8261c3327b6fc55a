//! Watches in, writes out, and the lease.

pub mod decode;
mod options;

pub use options::{EngineOptions, Options};

pub async fn run(_config: kube::Config, _options: Options) -> anyhow::Result<()> {
    anyhow::bail!("the scheduler is not wired up yet")
}

//! `fairq run`, from start to stop.

use std::io::{self, IsTerminal};
use std::time::Duration;

use anyhow::Context;
use fairq_engine::{Engine, Key};
use futures::future::join_all;
use http::HeaderValue;
use http::header::USER_AGENT;
use strum::IntoEnumIterator;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{sleep, timeout};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::api::Api;
use super::decode::Kind;
use super::driver::{Driver, Health, Inbox, Input};
use super::lease::Election;
use super::options::{LogFormat, Options};
use super::server::Server;
use super::watch::Watch;
use super::write::Writer;
use crate::metrics::Metrics;

const RELEASE_TIMEOUT: Duration = Duration::from_secs(3);

pub async fn run(mut config: kube::Config, options: Options) -> anyhow::Result<()> {
    start_logging(&options);
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let listener = TcpListener::bind(options.listen)
        .await
        .with_context(|| format!("cannot listen on {}; --listen names another", options.listen))?;

    let scheduler_name = &options.engine.scheduler_name;
    let identity = identity();
    let lease = options.leader_elect.then(|| Key {
        namespace: options.lease_namespace.unwrap_or(config.default_namespace.as_str().into()),
        name: options.lease_name.unwrap_or(scheduler_name.clone()),
    });
    tracing::info!(
        version = env!("CARGO_PKG_VERSION"),
        cluster = %config.cluster_url,
        listen = %listener.local_addr()?,
        %scheduler_name,
        identity,
        "starting"
    );

    // Whether a call may be repeated depends on the call, so the client must not repeat any.
    config.default_retry = false;
    let agent = HeaderValue::from_static(concat!("fairq/", env!("CARGO_PKG_VERSION")));
    config.headers.push((USER_AGENT, agent));
    let client = config.try_into().context("cannot set up the connection to the cluster")?;

    let (inbox, inputs) = Inbox::new();
    let (outputs, decided) = tokio::sync::mpsc::unbounded_channel();
    let api = Api::new(client, Metrics::new()?);
    let settings = options.engine.to_status(lease.as_ref());
    let writer = forever(Writer::new(api, inbox, identity.clone(), settings));
    let health = forever(Health::default());
    let driver = Driver::new(Engine::new(options.engine.config()), writer, health, outputs);
    std::thread::Builder::new().name("engine".into()).spawn(move || driver.run(&inputs))?;
    writer.start(decided);
    tokio::spawn(forever(Server::new(writer, health)).run(listener));

    let watches: Vec<_> = Kind::iter()
        .map(|kind| forever(Watch::new(kind, writer, scheduler_name.clone())))
        .collect();
    let mut election = lease.map(|lease| Election::new(&writer.api, lease, identity));
    let stop = async {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tracing::info!("stopping");
        writer.finish().await
    };
    let settled = tokio::select! {
        lost = lead(election.as_mut(), writer, health, &watches) => return Err(lost),
        settled = stop => settled,
    };
    if let Some(mut election) = election {
        if !settled {
            tracing::warn!("a write may still take effect, so the lease is left to lapse");
        } else if timeout(RELEASE_TIMEOUT, election.release()).await.is_err() {
            tracing::warn!("cannot release the lease, so it is left to lapse");
        }
    }
    Ok(())
}

/// Watches, stands by, and then leads. It returns only when the lease is lost.
async fn lead(
    election: Option<&mut Election>,
    writer: &'static Writer,
    health: &Health,
    watches: &[&'static Watch],
) -> anyhow::Error {
    let start_watches = || watches.iter().for_each(|watch| drop(tokio::spawn(watch.run())));
    let start_deciding = || {
        tracing::info!("leading");
        writer.inbox.send(Input::Lead);
    };
    let Some(election) = election else {
        writer.api.fence.open_unopposed();
        start_deciding();
        start_watches();
        return std::future::pending().await;
    };
    // Lists that start after the lease is taken need no catching up.
    let led_first = election.try_acquire().await.unwrap_or(false);
    start_watches();
    if !led_first {
        while !health.is_ready() {
            sleep(Duration::from_millis(50)).await;
        }
        tracing::info!("standing by");
        election.acquire().await;
    }
    let take_over = async {
        if !led_first {
            join_all(watches.iter().map(|watch| watch.catch_up())).await;
        }
        start_deciding();
        std::future::pending().await
    };
    tokio::select! {
        lost = election.hold() => lost,
        never = take_over => never,
    }
}

/// The scheduler's parts last as long as the process, and are shared by its tasks.
fn forever<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

fn identity() -> String {
    let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "fairq".into());
    format!("{host:.100}_{:016x}", rand::random::<u64>())
}

fn start_logging(options: &Options) {
    // The libraries repeat every failed call, which only helps when tracing.
    let libraries = match options.log_level {
        tracing::Level::TRACE => LevelFilter::DEBUG,
        _ => LevelFilter::OFF,
    };
    let filter = Targets::new().with_default(libraries).with_target("fairq", options.log_level);
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(io::stderr)
        .with_target(false)
        .log_internal_errors(false);
    let lines = match options.log_format {
        LogFormat::Text => lines.with_ansi(io::stderr().is_terminal()).boxed(),
        LogFormat::Json => lines.json().flatten_event(true).boxed(),
    };
    tracing_subscriber::registry().with(lines).with(filter).init();
    // A task that died alone would leave room charged, or a kind unwatched, for ever.
    std::panic::set_hook(Box::new(|panic| {
        tracing::error!(%panic, backtrace = %std::backtrace::Backtrace::capture(), "crashed");
        std::process::exit(101);
    }));
}

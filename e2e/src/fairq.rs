//! The scheduler under test.

use std::ffi::OsStr;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::{Api, Cluster, Fields, Must, Process, free_port, text};

/// The binary that the variable `FAIRQ` names, else the one that Cargo built for the tests or beside this program.
pub fn fairq_binary() -> Result<PathBuf> {
    let path = match ["FAIRQ", "CARGO_BIN_EXE_fairq"].into_iter().find_map(std::env::var_os) {
        Some(path) => std::path::absolute(path)?,
        None => std::env::current_exe()?.with_file_name("fairq"),
    };
    ensure!(
        path.is_file(),
        "{} is not there: run `cargo build`, or name the binary in FAIRQ",
        path.display()
    );
    Ok(path)
}

/// A `fairq run` that has not started yet.
#[must_use = "nothing runs before `spawn`"]
pub struct Launch<'a> {
    cluster: &'a Cluster,
    command: Command,
    kubeconfig: Option<PathBuf>,
}

impl<'a> Launch<'a> {
    #[track_caller]
    pub(crate) fn new(cluster: &'a Cluster) -> Self {
        let mut command = cluster.plane().command(fairq_binary().must());
        command.arg("run");
        Self { cluster, command, kubeconfig: None }
    }

    /// Arguments after `run`, but not `--listen`. Leader election is off unless one names it.
    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// In place of the kubeconfig of the chart's service account.
    pub fn kubeconfig(mut self, path: impl AsRef<Path>) -> Self {
        self.kubeconfig = Some(path.as_ref().to_owned());
        self
    }

    /// Starts it, and does not wait for it to be ready.
    #[track_caller]
    pub fn spawn(mut self) -> Fairq {
        let kubeconfig =
            self.kubeconfig.map_or_else(|| self.cluster.plane().scheduler_kubeconfig(), Ok).must();
        let address = format!("127.0.0.1:{}", free_port());
        self.command.env("KUBECONFIG", kubeconfig).arg(format!("--listen={address}"));
        if !self.command.get_args().any(|arg| arg.to_string_lossy().starts_with("--leader-elect")) {
            self.command.arg("--leader-elect=false");
        }
        let http = Api::plain(&format!("http://{address}"));
        Fairq { process: self.cluster.spawn("fairq", self.command), address, http }
    }
}

/// A running scheduler. It lasts as long as its cluster, and can be signalled as a [`Process`].
#[derive(Clone)]
pub struct Fairq {
    process: Process,
    address: String,
    http: Api,
}

impl Deref for Fairq {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

impl Fairq {
    /// Where it serves metrics and probes, as `HOST:PORT`.
    pub fn address(&self) -> &str {
        &self.address
    }

    pub fn get(&self, path: &str) -> Result<String> {
        self.http.text(path)
    }

    /// Waits until `/readyz` succeeds.
    #[track_caller]
    pub fn ready(&self) {
        self.until(|| self.get("/readyz")).context("waiting for fairq to be ready").must();
    }

    #[track_caller]
    pub fn metrics(&self) -> String {
        self.get("/metrics").must()
    }

    /// The sum of the series of `name` that carry `labels`, if there are any.
    #[track_caller]
    pub fn metric(&self, name: &str, labels: impl Fields) -> Option<f64> {
        let labels = labels.into_json();
        let labels = labels.as_object().into_iter().flatten();
        let wanted: Vec<_> =
            labels.map(|(key, value)| format!("{key}=\"{}\"", text(value))).collect();
        let value = |line: &str| {
            let (series, value) = line.rsplit_once(' ')?;
            let parts: Vec<_> = series.split(['{', ',', '}']).collect();
            let matches =
                parts[0] == name && wanted.iter().all(|label| parts.contains(&label.as_str()));
            value.parse::<f64>().ok().filter(|_| matches)
        };
        self.metrics().lines().filter_map(value).reduce(|sum, value| sum + value)
    }
}

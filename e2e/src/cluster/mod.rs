//! What a test holds: a control plane with kubelets, and the processes that the test started.
//!
//! Methods here fail the test instead of returning errors. `build` makes objects, and `observe`
//! reads them and waits for them.

mod build;
mod observe;

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use anyhow::Result;
use parking_lot::Mutex;
use serde_json::Value;
use tempfile::TempDir;

pub use self::build::{Nodes, Pods};
use crate::kubelets::Kubelets;
use crate::plane::Snapshot;
use crate::process::scratch_folder;
use crate::{
    Api, ControlPlane, Fairq, Fields, Launch, Must, Output, Process, fail, fairq_binary, program,
    retry,
};

/// How many there are of each group, or of each reason.
pub type Counts = BTreeMap<String, usize>;

/// Control planes between tests, each with the state that it is taken back to. There are never
/// more than there are test threads.
static IDLE: Mutex<Vec<(Arc<ControlPlane>, Snapshot)>> = Mutex::new(Vec::new());

pub struct Cluster {
    plane: Arc<ControlPlane>,
    /// Present when the control plane is borrowed.
    clean: Option<Snapshot>,
    kubelets: Kubelets,
    processes: Mutex<Vec<Process>>,
    nodes_made: AtomicUsize,
    folder: TempDir,
}

impl Cluster {
    /// An empty cluster with the chart installed, on a borrowed control plane.
    ///
    /// A test that changes or deletes fairq's CRDs needs [`Self::fresh`]: the API server would still
    /// be putting their schemas and discovery back when the next test began.
    #[track_caller]
    #[expect(clippy::new_without_default, reason = "it starts servers")]
    pub fn new() -> Self {
        let idle = IDLE.lock().pop();
        let (plane, clean) = match idle {
            Some((plane, clean)) => {
                clean.restore(&plane).must();
                (plane, clean)
            }
            None => {
                let plane = plane_with_chart().must();
                let clean = Snapshot::take(&plane).must();
                (plane, clean)
            }
        };
        Self::on(plane, Some(clean))
    }

    /// The same on a control plane of its own, which costs several seconds of CPU.
    #[track_caller]
    pub fn fresh() -> Self {
        Self::on(plane_with_chart().must(), None)
    }

    /// A control plane of its own, with neither chart nor CRDs.
    #[track_caller]
    pub fn bare() -> Self {
        Self::on(Arc::new(ControlPlane::start().must()), None)
    }

    #[track_caller]
    fn on(plane: Arc<ControlPlane>, clean: Option<Snapshot>) -> Self {
        let (kubelets, folder) = (Kubelets::start(plane.api().clone()), scratch_folder().must());
        Self {
            plane,
            clean,
            kubelets,
            processes: Mutex::default(),
            nodes_made: AtomicUsize::new(0),
            folder,
        }
    }

    pub fn plane(&self) -> &ControlPlane {
        &self.plane
    }

    /// An administrator's client, for requests that may fail.
    pub fn api(&self) -> &Api {
        self.plane.api()
    }

    /// A scratch folder.
    pub fn dir(&self) -> &Path {
        self.folder.path()
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.api().get(path).must()
    }

    #[track_caller]
    pub fn list(&self, path: &str) -> Vec<Value> {
        self.api().list(path).must()
    }

    #[track_caller]
    pub fn create(&self, path: &str, object: impl Fields) -> Value {
        self.api().create(path, object).must()
    }

    /// Applies a merge patch.
    #[track_caller]
    pub fn patch(&self, path: &str, patch: impl Fields) -> Value {
        self.api().patch(path, patch).must()
    }

    #[track_caller]
    pub fn delete(&self, path: &str) -> Value {
        self.api().delete(path).must()
    }

    /// Runs `kubectl apply` on YAML of any number of documents.
    #[track_caller]
    pub fn apply(&self, yaml: &str) {
        let file = tempfile::NamedTempFile::new_in(self.dir()).must();
        // Older versions of kubectl read a file that begins with a brace as JSON.
        std::fs::write(&file, format!("---\n{yaml}")).must();
        self.kubectl(&["apply", "--filename", &file.path().to_string_lossy()]).success().must();
    }

    /// Starts the scheduler with the chart's rights, and waits until it is ready.
    #[track_caller]
    pub fn start(&self) -> Fairq {
        self.start_with(&[])
    }

    #[track_caller]
    pub fn start_with(&self, args: &[&str]) -> Fairq {
        let fairq = self.launch().args(args).spawn();
        fairq.ready();
        fairq
    }

    #[track_caller]
    pub fn launch(&self) -> Launch<'_> {
        Launch::new(self)
    }

    /// Starts kube-controller-manager with these controllers, such as `job` or `disruption`.
    #[track_caller]
    pub fn controllers(&self, names: &[&str]) -> Process {
        self.spawn("kube-controller-manager", self.plane.controller_manager(names).must())
    }

    #[track_caller]
    pub fn kube_scheduler(&self) -> Process {
        self.spawn("kube-scheduler", self.plane.kube_scheduler().must())
    }

    /// A command for one of the programs that [`program`] knows, as an administrator.
    #[track_caller]
    pub fn command(&self, name: &str) -> Command {
        self.plane.command(program(name).must())
    }

    /// Starts a process that lasts as long as the cluster. Its log is printed if the test fails.
    #[track_caller]
    pub fn spawn(&self, name: &str, mut command: Command) -> Process {
        let mut processes = self.processes.lock();
        let process = Process::spawn(
            &mut command,
            self.dir().join(format!("{name}-{}.log", processes.len())),
        )
        .must();
        processes.push(process.clone());
        process
    }

    /// Runs a fairq command to its end, as an administrator.
    #[track_caller]
    pub fn cli(&self, args: &[&str]) -> Output {
        Output::of(self.plane.command(fairq_binary().must()).args(args)).must()
    }

    #[track_caller]
    pub fn kubectl(&self, args: &[&str]) -> Output {
        Output::of(self.command("kubectl").args(args)).must()
    }

    #[track_caller]
    pub fn helm(&self, args: &[&str]) -> Output {
        Output::of(self.command("helm").args(args)).must()
    }
}

fn plane_with_chart() -> Result<Arc<ControlPlane>> {
    let plane = ControlPlane::start()?;
    plane.install_chart()?;
    // kubectl finds kinds by discovery, which lists them some time after they are served.
    let kubectl = program("kubectl")?;
    retry(|| Output::of(plane.command(&kubectl).args(["get", "queues,fqapp"]))?.success())?;
    Ok(Arc::new(plane))
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.kubelets.stop();
        let processes = std::mem::take(self.processes.get_mut());
        processes.iter().for_each(Process::kill);
        let panicked = processes.iter().any(|process| process.log().contains("panicked at"));
        let fault =
            self.kubelets.view().fault.take().or(panicked.then(|| "a process panicked".to_owned()));

        if std::thread::panicking() || fault.is_some() {
            eprintln!("{}", self.describe_pods());
            processes.iter().for_each(|process| eprintln!("{}", process.tail(40)));
            if let Some(fault) = fault.filter(|_| !std::thread::panicking()) {
                fail(fault);
            }
        } else if let Some(clean) = self.clean.take()
            && self.api().text("/readyz").is_ok()
        {
            IDLE.lock().push((self.plane.clone(), clean));
        }
    }
}

//! etcd and kube-apiserver on loopback, and the programs that may be run beside them.

mod snapshot;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use kube::config::{KubeConfigOptions, Kubeconfig};
use parking_lot::Mutex;
use serde_json::json;
use tempfile::TempDir;

pub(crate) use self::snapshot::Snapshot;
use crate::process::scratch_folder;
use crate::{Api, Output, Process, QUEUES, block_on, free_port, program, retry, root, text};

/// Where the chart is installed, as the release `fairq`.
pub const CHART_NAMESPACE: &str = "fairq-system";

pub struct ControlPlane {
    api: Api,
    api_server: Mutex<Process>,
    etcd: Process,
    files: Files,
}

/// The folder of a control plane, and the addresses that its files name.
struct Files {
    folder: TempDir,
    port: u16,
    etcd_url: String,
}

impl ControlPlane {
    pub fn start() -> Result<Self> {
        Self::start_from(None)
    }

    /// Starts on a copy of what [`Self::save`] wrote, if given.
    pub fn start_from(saved: Option<&Path>) -> Result<Self> {
        let etcd_url = format!("http://127.0.0.1:{}", free_port());
        let files = Files { folder: scratch_folder()?, port: free_port(), etcd_url };
        if let Some(saved) = saved {
            copy(saved, &files.path("etcd"))?;
        }
        let token = format!("{:032x}", rand::random::<u128>());
        fs::write(files.path("tokens"), format!("{token},admin,admin,system:masters\n"))?;
        let mut key = Command::new(program("openssl")?);
        key.args(["ecparam", "-genkey", "-name", "prime256v1", "-noout", "-out"])
            .arg(files.path("signing.key"));
        Output::of(&mut key)?.success()?;

        let etcd = files.start_etcd()?;
        let api_server = files.start_api_server()?;
        let kubeconfig = files.write_kubeconfig("admin", &files.url(), &token, "default")?;
        // The server makes its certificate as it starts.
        let api = api_server.until(|| {
            etcd.alive()?;
            let (kubeconfig, options) =
                (Kubeconfig::read_from(&kubeconfig)?, KubeConfigOptions::default());
            let api =
                Api::new(block_on(kube::Config::from_custom_kubeconfig(kubeconfig, &options))?)?;
            api.text("/readyz")?;
            api.get("/api/v1/namespaces/default/services/kubernetes")?;
            Ok(api)
        });
        Ok(Self {
            api: api.context("starting kube-apiserver")?,
            api_server: Mutex::new(api_server),
            etcd,
            files,
        })
    }

    /// Stops, and copies etcd's data to the new folder `to`.
    pub fn save(self, to: &Path) -> Result<()> {
        self.stop_api_server();
        self.etcd.kill();
        copy(&self.files.path("etcd"), to)
    }

    /// Installs the chart with Helm. Its Deployment makes no pods unless that controller is started.
    pub fn install_chart(&self) -> Result<()> {
        let mut helm = self.command(program("helm")?);
        helm.args([
            "install",
            "fairq",
            "charts/fairq",
            "--set=image.repository=fairq",
            "--create-namespace",
        ]);
        Output::of(helm.args(["--namespace", CHART_NAMESPACE]))?
            .success()
            .context("installing the chart")?;
        retry(|| self.api.get(QUEUES).and(self.api.get("/apis/fairq.dev/v1alpha1/applications")))
            .map(drop)
    }

    /// An administrator's client.
    pub fn api(&self) -> &Api {
        &self.api
    }

    pub fn url(&self) -> String {
        self.files.url()
    }

    /// An administrator's kubeconfig.
    pub fn kubeconfig(&self) -> PathBuf {
        self.files.path("admin.kubeconfig")
    }

    /// A kubeconfig with the rights of the chart's service account.
    pub fn scheduler_kubeconfig(&self) -> Result<PathBuf> {
        self.write_kubeconfig(
            "fairq",
            &self.url(),
            &self.token(CHART_NAMESPACE, "fairq")?,
            CHART_NAMESPACE,
        )
    }

    /// The API server's certificate and its authority's. The key is `apiserver.key`, beside it.
    pub fn certificate(&self) -> PathBuf {
        self.files.path("apiserver.crt")
    }

    pub fn etcd_url(&self) -> &str {
        &self.files.etcd_url
    }

    /// Writes `NAME.kubeconfig`, and returns its path.
    pub fn write_kubeconfig(
        &self,
        name: &str,
        server: &str,
        token: &str,
        namespace: &str,
    ) -> Result<PathBuf> {
        self.files.write_kubeconfig(name, server, token, namespace)
    }

    /// A token of a service account, good for a day.
    pub fn token(&self, namespace: &str, account: &str) -> Result<String> {
        let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token");
        Ok(text(&self.api.create(&path, "spec: {expirationSeconds: 86400}")?["status"]["token"])
            .to_owned())
    }

    /// A command that runs in the repository's top folder, and knows of no cluster but this one.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command
            .current_dir(root())
            .env("KUBECONFIG", self.kubeconfig())
            .env("KUBECACHEDIR", self.files.path("cache"));
        for variable in
            ["KUBERNETES_SERVICE_HOST", "HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"]
        {
            command.env_remove(variable);
        }
        for (variable, _) in std::env::vars_os() {
            if ["HELM_", "FAIRQ_"]
                .iter()
                .any(|prefix| variable.to_string_lossy().starts_with(prefix))
            {
                command.env_remove(variable);
            }
        }
        command
    }

    /// kube-controller-manager, with only the named controllers.
    pub fn controller_manager(&self, controllers: &[&str]) -> Result<Command> {
        let mut command = self.component("kube-controller-manager")?;
        command.arg(format!("--controllers={}", controllers.join(",")));
        Ok(command)
    }

    pub fn kube_scheduler(&self) -> Result<Command> {
        self.component("kube-scheduler")
    }

    fn component(&self, name: &str) -> Result<Command> {
        let mut command = self.command(program(name)?);
        command.args([
            "--leader-elect=false",
            "--secure-port=0",
            "--kube-api-qps=10000",
            "--kube-api-burst=10000",
        ]);
        command.arg("--kubeconfig").arg(self.kubeconfig());
        Ok(command)
    }

    pub fn api_server(&self) -> Process {
        self.api_server.lock().clone()
    }

    pub fn stop_api_server(&self) {
        self.api_server.lock().kill();
    }

    /// Kills the API server if it runs, and starts it again at the same address.
    pub fn restart_api_server(&self) -> Result<()> {
        self.stop_api_server();
        let server = self.files.start_api_server()?;
        *self.api_server.lock() = server.clone();
        server.until(|| self.api.text("/readyz")).map(drop)
    }
}

impl Files {
    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn url(&self) -> String {
        format!("https://127.0.0.1:{}", self.port)
    }

    fn start_etcd(&self) -> Result<Process> {
        let mut etcd = Command::new(program("etcd")?);
        etcd.current_dir(&self.folder).args([
            "--data-dir=etcd",
            "--heartbeat-interval=20",
            "--election-timeout=200",
        ]);
        etcd.args([
            "--listen-client-urls",
            &self.etcd_url,
            "--advertise-client-urls",
            &self.etcd_url,
        ]);
        etcd.arg(format!("--listen-peer-urls=http://127.0.0.1:{}", free_port()));
        Process::spawn(&mut etcd, self.path("etcd.log"))
    }

    fn start_api_server(&self) -> Result<Process> {
        let mut server = Command::new(program("kube-apiserver")?);
        server.current_dir(&self.folder).args(["--etcd-servers", &self.etcd_url]);
        server.arg(format!("--secure-port={}", self.port)).args([
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            // Inside loopback, so that nothing sent to a Service leaves the machine.
            "--service-cluster-ip-range=127.1.0.0/24",
            "--cert-dir=.",
            "--token-auth-file=tokens",
            "--authorization-mode=RBAC",
            "--service-account-issuer=fairq-e2e",
            "--service-account-key-file=signing.key",
            "--service-account-signing-key-file=signing.key",
            // The pinned etcd cannot serve streaming lists.
            "--feature-gates=WatchList=false",
            // These wait for controllers that do not run here.
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
        ]);
        Process::spawn(&mut server, self.path("kube-apiserver.log"))
    }

    fn write_kubeconfig(
        &self,
        name: &str,
        server: &str,
        token: &str,
        namespace: &str,
    ) -> Result<PathBuf> {
        let cluster =
            json!({"server": server, "certificate-authority": self.path("apiserver.crt")});
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "local",
            "clusters": [{"name": "local", "cluster": cluster}],
            "users": [{"name": name, "user": {"token": token}}],
            "contexts": [{"name": "local", "context": {"cluster": "local", "user": name, "namespace": namespace}}],
        });
        // Renamed into place, because a process that is starting may be reading the last one.
        let (draft, path) =
            (self.path(&format!("{name}.draft")), self.path(&format!("{name}.kubeconfig")));
        fs::write(&draft, config.to_string())?;
        fs::rename(draft, &path)?;
        Ok(path)
    }
}

fn copy(from: &Path, to: &Path) -> Result<()> {
    Output::of(Command::new("cp").arg("-R").arg(from).arg(to))?.success().map(drop)
}

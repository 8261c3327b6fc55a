//! Finds the programs that the tests run, and installs the missing ones into `.tools/`.

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};

use crate::Output;

/// The repository's top folder.
pub fn root() -> &'static Path {
    let e2e = Path::new(env!("CARGO_MANIFEST_DIR"));
    e2e.parent().unwrap_or(e2e)
}

/// The path of a program: from `KUBEBUILDER_ASSETS` or `PATH`, else a pinned build in `.tools/`.
pub fn program(name: &str) -> Result<PathBuf> {
    let folders =
        ["KUBEBUILDER_ASSETS", "PATH"].map(|variable| env::var_os(variable).unwrap_or_default());
    match folders
        .iter()
        .flat_map(env::split_paths)
        .map(|folder| folder.join(name))
        .find(|path| path.is_file())
    {
        Some(path) => Ok(path),
        None => installed(name).with_context(|| {
            format!("{name} is missing: put it on PATH or in the folder KUBEBUILDER_ASSETS")
        }),
    }
}

fn installed(name: &str) -> Result<PathBuf> {
    let package = match name {
        "kube-apiserver" | "kube-controller-manager" | "kube-scheduler" => {
            "kubernetes-server=1.34.3"
        }
        "kubectl" => "kubernetes-client=1.34.3",
        "etcd" => "etcd=3.4.16",
        "helm" => "kubernetes-helm=4.2.0",
        "prometheus" => "prometheus=2.34.0",
        "openssl" | "promtool" => name,
        _ => bail!("no build of it is pinned"),
    };
    let tools = root().join(".tools");
    let prefix = tools.join(package.replace('=', "-"));
    fs::create_dir_all(&tools)?;
    let lock = File::create(tools.join("lock"))?;
    lock.lock()?;

    let complete = prefix.join("complete");
    if !complete.exists() {
        eprintln!("Installing {package} into {}", prefix.display());
        if prefix.exists() {
            fs::remove_dir_all(&prefix)?;
        }
        if name == "promtool" {
            unpack_promtool(&prefix)?
        } else {
            create_environment(&prefix, package)?
        }
        File::create(complete)?;
    }
    Ok(prefix.join("bin").join(name))
}

fn create_environment(prefix: &Path, package: &str) -> Result<()> {
    let mut create = Command::new("micromamba");
    create
        .args([
            "create",
            "--yes",
            "--override-channels",
            "--channel=conda-forge",
            package,
            "--prefix",
        ])
        .arg(prefix);
    Output::of(&mut create)
        .and_then(Output::success)
        .context("installing it with micromamba")
        .map(drop)
}

/// conda-forge has no promtool. Unpacking Debian's package needs no root and starts no service.
fn unpack_promtool(prefix: &Path) -> Result<()> {
    const SCRIPT: &str = "apt-get download promtool || apt-get download prometheus
        dpkg-deb --extract ./*.deb package && mv package/usr/bin/promtool bin/ && rm -r package ./*.deb";
    fs::create_dir_all(prefix.join("bin"))?;
    let unpacked = Output::of(Command::new("sh").args(["-ec", SCRIPT]).current_dir(prefix));
    unpacked.and_then(Output::success).context("unpacking it from Debian's package").map(drop)
}

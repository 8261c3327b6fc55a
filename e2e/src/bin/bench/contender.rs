//! Starting the two schedulers, and reading what they use.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result};
use fairq_e2e::{ControlPlane, Process, fairq_binary, free_port, json, program};

use crate::backlog::Policies;

#[derive(Clone, Copy)]
pub enum Scheduler {
    Fairq,
    Kube,
}

impl Scheduler {
    pub fn name(self) -> &'static str {
        match self {
            Self::Fairq => "fairq",
            Self::Kube => "kube-scheduler",
        }
    }

    pub fn policies(self) -> Policies {
        match self {
            Self::Fairq => Policies::With,
            Self::Kube => Policies::Without,
        }
    }

    /// Its command, and the port of fairq's metrics. Both take the pods that name `fairq`.
    pub fn command(self, plane: &ControlPlane) -> Result<(Command, u16)> {
        let port = free_port();
        let mut command;
        match self {
            Self::Fairq => {
                command = plane.command(fairq_binary()?);
                command.env("KUBECONFIG", plane.scheduler_kubeconfig()?);
                command.args(["run", &format!("--listen=127.0.0.1:{port}")]);
            }
            Self::Kube => {
                let config = json!({
                    "apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration",
                    "clientConnection": {"kubeconfig": plane.kubeconfig(), "qps": 10_000, "burst": 10_000},
                    "leaderElection": {"leaderElect": false},
                    "profiles": [{"schedulerName": "fairq"}],
                });
                let path = plane.kubeconfig().with_file_name("kube-scheduler.json");
                fs::write(&path, config.to_string())?;
                command = plane.command(program("kube-scheduler")?);
                command.args(["--secure-port=0", "--config"]).arg(path);
            }
        }
        Ok((command, port))
    }
}

pub fn spawn(plane: &ControlPlane, mut command: Command) -> Result<Process> {
    Process::spawn(&mut command, plane.kubeconfig().with_file_name("scheduler.log"))
}

/// User and system time so far.
pub fn cpu_seconds(process: &Process) -> Result<f64> {
    const TICKS_PER_SECOND: f64 = 100.0;
    process.alive()?;
    let stat = fs::read_to_string(format!("/proc/{}/stat", process.id()))?;
    let after_name = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
    Ok(after_name.skip(11).take(2).map(str::parse::<f64>).sum::<Result<f64, _>>()?
        / TICKS_PER_SECOND)
}

pub fn peak_mebibytes(process: &Process) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{}/status", process.id()))?;
    let peak = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:"))
        .context("no peak memory is reported")?;
    Ok(peak.trim_end_matches("kB").trim().parse::<f64>()? / 1024.0)
}

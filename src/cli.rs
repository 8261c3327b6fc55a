//! The command line.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand};
use kube::config::{KubeConfigOptions, Kubeconfig};

use crate::commands::{apps, plan, tree, why};
use crate::{cluster, output};

#[derive(Parser)]
#[command(name = "fairq", version, about)]
struct Cli {
    #[command(flatten)]
    connection: Connection,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the scheduler
    Run(cluster::Options),

    /// Show the queues, with what each uses against its fair share, guarantee and cap
    Tree(tree::Options),
    /// List the applications, with or without an Application object
    Apps(apps::Options),
    /// Tell why a pod waits, and what would change that
    Why(why::Options),
    /// Show what applying some queues would do to shares and running pods, and change nothing
    Plan(plan::Options),

    /// Run the scheduler's engine on a described cluster and workload, on a virtual clock
    Simulate(crate::simulate::Options),

    /// Print the Queues for a YARN fair-scheduler.xml or capacity-scheduler.xml
    Import(crate::import::Options),

    /// Print a script that completes fairq's commands in a shell
    Completions { shell: clap_complete::Shell },
}

async fn execute(Cli { connection, command }: Cli) -> anyhow::Result<()> {
    match command {
        Command::Run(options) => cluster::run(connection.config().await?, options).await,

        Command::Tree(options) => tree::run(connection.client().await?, options).await,
        Command::Apps(options) => apps::run(connection.client().await?, options).await,
        Command::Why(options) => why::run(connection.client().await?, options).await,
        Command::Plan(options) => plan::run(&connection, options).await,

        Command::Simulate(options) => crate::simulate::run(options),

        Command::Import(options) => crate::import::run(&options),

        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "fairq", &mut script);
            output::print(&String::from_utf8_lossy(&script))
        }
    }
}

/// Which cluster to talk to, chosen as kubectl chooses it.
#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Cluster")]
pub struct Connection {
    /// The kubeconfig file [default: $KUBECONFIG, ~/.kube/config, or the pod's service account]
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context to use
    #[arg(long, global = true, value_name = "NAME")]
    context: Option<String>,
    /// The namespace [default: the context's]
    #[arg(short, long, global = true, value_parser = cluster::object_name)]
    namespace: Option<fairq_engine::Name>,
}

impl Connection {
    pub async fn client(&self) -> anyhow::Result<kube::Client> {
        self.config().await?.try_into().context("cannot set up the connection to the cluster")
    }

    async fn config(&self) -> anyhow::Result<kube::Config> {
        let mut config = self.find().await?;
        if let Some(namespace) = &self.namespace {
            config.default_namespace = namespace.to_string();
        }
        Ok(config)
    }

    async fn find(&self) -> anyhow::Result<kube::Config> {
        let options = KubeConfigOptions { context: self.context.clone(), ..Default::default() };
        let found = match (&self.kubeconfig, &self.context) {
            (Some(path), _) => match Kubeconfig::read_from(path) {
                Ok(file) => kube::Config::from_custom_kubeconfig(file, &options).await,
                Err(error) => Err(error),
            },
            (None, Some(_)) => kube::Config::from_kubeconfig(&options).await,
            (None, None) => {
                return kube::Config::infer()
                    .await
                    .context("cannot find a cluster: pass --kubeconfig or set KUBECONFIG");
            }
        };
        found.context("cannot use the kubeconfig")
    }
}

pub fn main() -> ExitCode {
    let arguments = Cli::command().bin_name(invoked_as()).get_matches();
    let cli = Cli::from_arg_matches(&arguments).unwrap_or_else(|error| error.exit());
    // One thread does all I/O. The scheduler's engine has a thread of its own.
    let outcome = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .context("cannot start the runtime")
        .and_then(|runtime| {
            let outcome = runtime.block_on(execute(cli));
            runtime.shutdown_background();
            outcome
        });
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if error.is::<output::ClosedPipe>() => ExitCode::SUCCESS,
        Err(error) => {
            let message = format!("error: {}", describe(error.as_ref()));
            message.lines().for_each(output::note);
            ExitCode::FAILURE
        }
    }
}

/// The name that usage messages show.
fn invoked_as() -> &'static str {
    let program = std::env::args_os().next().unwrap_or_default();
    match Path::new(&program).file_stem() {
        Some(name) if name == "kubectl-fairq" => "kubectl fairq",
        _ => "fairq",
    }
}

/// An error with its causes, leaving out those that its message already quotes.
pub fn describe(error: &(dyn std::error::Error + 'static)) -> String {
    let causes = std::iter::successors(error.source(), |cause| cause.source());
    causes.map(ToString::to_string).fold(error.to_string(), |text, cause| {
        if text.contains(&cause) { text } else { format!("{text}: {cause}") }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_arguments_are_consistent() {
        Cli::command().debug_assert();
    }

    #[test]
    fn a_cause_is_told_once() {
        let error = anyhow::anyhow!("refused").context("connect: refused").context("cannot list");
        assert_eq!(describe(error.as_ref()), "cannot list: connect: refused");
    }
}

//! Child processes and scratch folders that never outlive this process.

use std::fs::{self, File};
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicU16, Ordering};
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result, anyhow, ensure};
use parking_lot::Mutex;
use tempfile::TempDir;

use crate::{Must, retry};

/// Cleans up when this process ends in any way, SIGKILL included: a shell waits for its input to
/// close, then kills the process group that every child joins and removes the scratch folder.
struct Janitor {
    group: i32,
    scratch: PathBuf,
    _waiting: [Child; 2],
}

static JANITOR: LazyLock<Result<Janitor>> = LazyLock::new(|| {
    let waiting = |command: &mut Command| {
        command
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
    };
    // etcd syncs every write, which costs nothing in memory.
    let parent = Some(PathBuf::from("/dev/shm"))
        .filter(|path| path.is_dir())
        .unwrap_or_else(std::env::temp_dir);
    let scratch = TempDir::with_prefix_in("fairq-e2e-", parent)?.keep();
    let leader = waiting(&mut Command::new("cat"))?;
    let script = format!("read _; kill -9 -{}; sleep 1; rm -rf \"$0\"", leader.id());
    let shell = waiting(Command::new("sh").args(["-c", &script]).arg(&scratch))?;
    Ok(Janitor { group: leader.id().try_into()?, scratch, _waiting: [leader, shell] })
});

fn janitor() -> Result<&'static Janitor> {
    JANITOR.as_ref().map_err(|error| anyhow!("preparing to clean up: {error:#}"))
}

/// A folder that is removed when dropped, or else when this process ends.
pub fn scratch_folder() -> Result<TempDir> {
    Ok(TempDir::new_in(&janitor()?.scratch)?)
}

/// A loopback port that nothing listens on. It lies below the range that the kernel gives to
/// clients, so that no connection takes it before its server starts.
pub fn free_port() -> u16 {
    static NEXT: LazyLock<AtomicU16> = LazyLock::new(|| AtomicU16::new(rand::random()));
    loop {
        let port = 12_000 + NEXT.fetch_add(1, Ordering::Relaxed) % 20_000;
        if TcpListener::bind(("127.0.0.1", port)).is_ok() {
            return port;
        }
    }
}

/// A running program. It is killed when the last clone is dropped.
#[derive(Clone)]
pub struct Process(Arc<Running>);

struct Running {
    child: Mutex<Child>,
    log: PathBuf,
}

impl Drop for Running {
    fn drop(&mut self) {
        kill(self.child.get_mut());
    }
}

fn kill(child: &mut Child) {
    // An error means that it has ended already.
    let _ = child.kill().and_then(|()| child.wait());
}

impl Process {
    /// Starts `command`, with its output appended to the file `log`.
    pub fn spawn(command: &mut Command, log: PathBuf) -> Result<Self> {
        let file = File::options().create(true).append(true).open(&log)?;
        command
            .process_group(janitor()?.group)
            .stdin(Stdio::null())
            .stdout(file.try_clone()?)
            .stderr(file);
        let child = command
            .spawn()
            .with_context(|| format!("starting {}", command.get_program().display()))?;
        Ok(Self(Arc::new(Running { child: Mutex::new(child), log })))
    }

    pub fn id(&self) -> u32 {
        self.0.child.lock().id()
    }

    pub fn kill(&self) {
        kill(&mut self.0.child.lock());
    }

    /// Sends a signal by its name: `TERM`, `STOP`, `CONT`.
    #[track_caller]
    pub fn signal(&self, name: &str) {
        self.alive().must();
        let script = format!("kill -s {name} {}", self.id());
        Output::of(Command::new("sh").args(["-c", &script])).and_then(Output::success).must();
    }

    /// How it ended, if it has.
    pub fn exited(&self) -> Option<ExitStatus> {
        self.0.child.lock().try_wait().ok().flatten()
    }

    /// An error that quotes the log, if it has ended.
    pub fn alive(&self) -> Result<()> {
        self.exited().map_or(Ok(()), |status| {
            Err(anyhow!("the process ended with {status}\n{}", self.tail(15)))
        })
    }

    /// Repeats `attempt` until it succeeds, but gives up at once if the process ends.
    pub fn until<T>(&self, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
        retry(|| match self.alive() {
            Ok(()) => attempt().map(Ok),
            Err(ended) => Ok(Err(ended)),
        })?
    }

    /// Waits for it to end by itself.
    #[track_caller]
    pub fn wait(&self) -> ExitStatus {
        retry(|| self.exited().context("the process is still running")).must()
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy_owned(fs::read(&self.0.log).unwrap_or_default())
    }

    /// The end of the log, under a heading.
    pub fn tail(&self, count: usize) -> String {
        let log = self.log();
        let lines: Vec<_> = log.lines().collect();
        let name = self.0.log.file_name().map_or(Path::new(""), Path::new).display();
        format!("---- {name}\n{}", lines[lines.len().saturating_sub(count)..].join("\n"))
    }
}

/// What a finished command printed.
#[derive(Debug)]
pub struct Output {
    /// -1 when a signal ended it.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// Runs `command` to its end.
    pub fn of(command: &mut Command) -> Result<Self> {
        let output = command.process_group(janitor()?.group).output();
        let output =
            output.with_context(|| format!("running {}", command.get_program().display()))?;
        let [stdout, stderr] = [output.stdout, output.stderr].map(String::from_utf8_lossy_owned);
        Ok(Self { code: output.status.code().unwrap_or(-1), stdout, stderr })
    }

    /// The standard output of a command that succeeded.
    pub fn success(self) -> Result<String> {
        ensure!(self.code == 0, "exit code {}\n{}{}", self.code, self.stdout, self.stderr);
        Ok(self.stdout)
    }
}

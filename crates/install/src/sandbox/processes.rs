//! Child processes: started, recorded, waited for and stopped.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use rustix::process::{Pid, Signal, kill_process_group};
use serde::Serialize;
use tokio::process::{Child, Command};
use tokio::time::{Instant, sleep, timeout};

/// Leads the process group that every child joins, and kills it when its input closes.
/// The kernel closes that pipe however the sandbox ends, SIGKILL included.
const REAPER: &str = "trap '' HUP INT TERM; read -r _; kill -s KILL 0";

const START_TIMEOUT: Duration = Duration::from_secs(180);
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(20);
const POLL: Duration = Duration::from_millis(100);
/// Short, because a sandbox's state is thrown away.
const STOP_TIMEOUT: Duration = Duration::from_secs(1);
const LOG_LINES: usize = 15;

/// How to start one process.
#[derive(Default, Serialize)]
pub(super) struct Launch {
    pub program: PathBuf,
    pub args: Vec<String>,
    /// Laid over the sandbox's own environment. `None` removes a variable.
    pub env: BTreeMap<String, Option<String>>,
    /// Where it serves health and metrics, for Tidegate's own processes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub admin: Option<SocketAddr>,
}

/// `processes/NAME.json`: enough to signal a process or start it again.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Record<'a> {
    pid: Option<u32>,
    process_group: i32,
    dir: &'a Path,
    log: PathBuf,
    #[serde(flatten)]
    launch: &'a Launch,
}

/// How a child ended.
#[derive(Debug, thiserror::Error)]
#[error("{name} stopped ({status}); see {}", log.display())]
pub(super) struct Exit {
    name: &'static str,
    status: String,
    log: PathBuf,
}

pub(super) struct Processes {
    dir: PathBuf,
    reaper: Child,
    group: Pid,
    children: Vec<(&'static str, Child)>,
}

impl Processes {
    /// Children run in `dir`, so their paths stay short however long it is:
    /// a Unix socket's address holds only about 100 bytes.
    pub(super) fn new(dir: &Path) -> Result<Self> {
        let reaper = Command::new("/bin/sh")
            .args(["-c", REAPER])
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .context("cannot start /bin/sh")?;
        let group = reaper
            .id()
            .and_then(|id| Pid::from_raw(id.try_into().ok()?))
            .context("/bin/sh has no process id")?;
        Ok(Self {
            dir: dir.to_owned(),
            reaper,
            group,
            children: Vec::new(),
        })
    }

    pub(super) fn start(&mut self, name: &'static str, launch: &Launch) -> Result<()> {
        let log = File::options()
            .create(true)
            .append(true)
            .open(self.log(name))?;
        let process_group = self.group.as_raw_nonzero().get();
        let mut command = Command::new(&launch.program);
        for (variable, value) in &launch.env {
            match value {
                Some(value) => command.env(variable, value),
                None => command.env_remove(variable),
            };
        }
        let child = command
            .args(&launch.args)
            .current_dir(&self.dir)
            .process_group(process_group)
            .stdin(Stdio::null())
            .stdout(log.try_clone()?)
            .stderr(log)
            .spawn()
            .with_context(|| format!("cannot start {}", launch.program.display()))?;
        let record = Record {
            pid: child.id(),
            process_group,
            dir: &self.dir,
            log: self.log(name),
            launch,
        };
        let record = serde_json::to_vec_pretty(&record)?;
        self.children.push((name, child));
        fs::write(self.dir.join(format!("processes/{name}.json")), record)?;
        Ok(())
    }

    /// Repeats `attempt` until it succeeds. Gives up at once if any child exits.
    pub(super) async fn until<T>(
        &mut self,
        goal: &str,
        attempt: impl AsyncFn() -> Result<T>,
    ) -> Result<T> {
        let deadline = Instant::now() + START_TIMEOUT;
        loop {
            let outcome = tokio::select! {
                biased;
                exit = self.next_exit() => bail!("{exit}, which ends:\n{}", tail(&exit.log)),
                outcome = timeout(ATTEMPT_TIMEOUT, attempt()) => outcome,
            };
            match outcome.unwrap_or_else(|_| Err(anyhow!("no answer"))) {
                Ok(value) => return Ok(value),
                Err(error) if Instant::now() > deadline => {
                    let logs = self.dir.join("logs");
                    bail!(
                        "gave up waiting for {goal}: {error:#} (see {})",
                        logs.display()
                    );
                }
                Err(_) => sleep(POLL).await,
            }
        }
    }

    /// Waits for any child to exit.
    pub(super) async fn next_exit(&mut self) -> Exit {
        if self.children.is_empty() {
            return std::future::pending().await;
        }
        let exits = self
            .children
            .iter_mut()
            .map(|(_, child)| Box::pin(child.wait()));
        let (status, index, _) = futures::future::select_all(exits).await;
        let (name, _) = self.children.remove(index);
        let status = status.map_or_else(|error| error.to_string(), |status| status.to_string());
        Exit {
            name,
            status,
            log: self.log(name),
        }
    }

    /// Stops every child and whatever else has joined their group.
    pub(super) async fn stop(mut self) {
        for signal in [Signal::TERM, Signal::KILL] {
            // The reaper is not waited for until below, so the group's id cannot have been reused.
            let _ = kill_process_group(self.group, signal);
            let exits = self.children.iter_mut().map(|(_, child)| child.wait());
            let _ = timeout(STOP_TIMEOUT, futures::future::join_all(exits)).await;
        }
        for (_, child) in &mut self.children {
            let _ = child.wait().await;
        }
        let _ = self.reaper.wait().await;
    }

    fn log(&self, name: &str) -> PathBuf {
        self.dir.join(format!("logs/{name}.log"))
    }
}

fn tail(log: &Path) -> String {
    let bytes = fs::read(log).unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    let lines: Vec<_> = text.lines().collect();
    lines[lines.len().saturating_sub(LOG_LINES)..].join("\n")
}

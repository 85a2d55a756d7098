//! Runs outside programs: with an argument list, a bare environment, and limits on time, output
//! and how many run at once.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;
use tokio::sync::Semaphore;

const TIME_LIMIT: Duration = Duration::from_secs(120);
const MAX_OUTPUT_BYTES: usize = 64 << 20;
const MAX_MESSAGE_CHARS: usize = 500;

/// Programs that wait on the network queue apart, so that a dead host delays no local work.
static LOCAL_SLOTS: Semaphore = Semaphore::const_new(8);
static NETWORK_SLOTS: Semaphore = Semaphore::const_new(32);

/// Where this machine keeps its programs and the authorities that it trusts.
const INHERITED: [&str; 3] = ["PATH", "SSL_CERT_FILE", "SSL_CERT_DIR"];

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot run {0}: {1}")]
    Io(&'static str, std::io::Error),
    #[error("{0} did not finish within {seconds} seconds", seconds = TIME_LIMIT.as_secs())]
    Timeout(&'static str),
    #[error("{0} printed more than {size} MiB", size = MAX_OUTPUT_BYTES >> 20)]
    TooLarge(&'static str),
    #[error("{0} needed more than {1} MiB of memory")]
    Memory(&'static str, u64),
    #[error("{0} failed: {1}")]
    Failed(&'static str, String),
}

pub struct Output {
    pub succeeded: bool,
    pub stdout: Vec<u8>,
    /// Its standard error, as one bounded line.
    pub stderr: String,
}

pub struct Program {
    name: &'static str,
    command: Command,
    input: Vec<u8>,
    slots: &'static Semaphore,
    max_memory_mib: Option<u64>,
}

impl Program {
    /// `folder` is its working folder and its home.
    pub fn new(name: &'static str, folder: &Path) -> Self {
        let mut command = Command::new(name);
        let inherited = INHERITED
            .iter()
            .filter_map(|key| Some((key, std::env::var_os(key)?)));
        command
            .env_clear()
            .envs(inherited)
            .env("HOME", folder)
            .env("LC_ALL", "C")
            .current_dir(folder)
            .process_group(0)
            .kill_on_drop(true)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        Self {
            name,
            command,
            input: Vec::new(),
            slots: &LOCAL_SLOTS,
            max_memory_mib: None,
        }
    }

    #[must_use]
    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    /// Unlike arguments, variables are hidden from other users, so credentials go here.
    #[must_use]
    pub fn env(mut self, key: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.command.env(key, value);
        self
    }

    #[must_use]
    pub fn input(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.input = bytes.into();
        self
    }

    #[must_use]
    pub fn uses_network(mut self) -> Self {
        self.slots = &NETWORK_SLOTS;
        self
    }

    /// On Linux, it is ended once it holds this much, before it can exhaust the pod's memory.
    #[must_use]
    pub fn max_memory_mib(mut self, size: u64) -> Self {
        self.max_memory_mib = Some(size);
        self
    }

    /// The same for a Go program, which is told to collect its garbage well before that.
    #[must_use]
    pub fn go_memory_mib(self, size: u64) -> Self {
        let soft = format!("{}MiB", size / 2);
        (self.env("GOMAXPROCS", "2").env("GOMEMLIMIT", soft)).max_memory_mib(size)
    }

    /// Its standard output, if it succeeds.
    pub async fn run(self) -> Result<Vec<u8>, Error> {
        let name = self.name;
        match self.output().await? {
            output if output.succeeded => Ok(output.stdout),
            output => Err(Error::Failed(name, output.stderr)),
        }
    }

    /// Dropping the future ends the program and all that it started.
    pub async fn output(self) -> Result<Output, Error> {
        let _slot = self.slots.acquire().await;
        let name = self.name;
        let finished = tokio::time::timeout(TIME_LIMIT, Box::pin(self.spawn_and_wait())).await;
        finished.unwrap_or(Err(Error::Timeout(name)))
    }

    async fn spawn_and_wait(mut self) -> Result<Output, Error> {
        let name = self.name;
        let mut child = self
            .command
            .spawn()
            .map_err(|error| Error::Io(name, error))?;
        let mut group = ProcessGroup(child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)));
        let stdin = child.stdin.take();
        let write_input = async move {
            if let Some(mut stdin) = stdin {
                // A program that stops reading says why in its exit status.
                _ = stdin.write_all(&self.input).await;
            }
            Ok(())
        };
        let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
        let exchange =
            async { tokio::try_join!(write_input, read(name, stdout), read(name, stderr)) };
        let ((), stdout, stderr) = tokio::select! {
            exchanged = exchange => exchanged?,
            Some(size) = exceeded_memory(child.id(), self.max_memory_mib) => return Err(Error::Memory(name, size)),
        };
        let status = child.wait().await.map_err(|error| Error::Io(name, error))?;
        group.0 = None;
        let stderr = one_line(&String::from_utf8_lossy(&stderr));
        Ok(Output {
            succeeded: status.success(),
            stdout,
            stderr,
        })
    }
}

/// Kills a program's process group when dropped, unless the program has been reaped.
struct ProcessGroup(Option<Pid>);

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        if let Some(leader) = self.0 {
            _ = kill_process_group(leader, Signal::KILL);
        }
    }
}

/// Polls the resident memory of a process, and returns the limit once it is passed. `None` if the
/// process cannot be watched. An rlimit would not do: Go reserves its address space in advance.
async fn exceeded_memory(id: Option<u32>, limit_mib: Option<u64>) -> Option<u64> {
    let (path, limit) = (format!("/proc/{}/status", id?), limit_mib?);
    loop {
        tokio::time::sleep(Duration::from_millis(20)).await;
        let status = std::fs::read_to_string(&path).ok()?;
        let kib = status.split_once("VmRSS:")?.1.split_whitespace().next()?;
        if kib.parse::<u64>().ok()? > limit << 10 {
            return Some(limit);
        }
    }
}

async fn read(name: &'static str, pipe: Option<impl AsyncRead + Unpin>) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe {
        let mut pipe = pipe.take(MAX_OUTPUT_BYTES as u64 + 1);
        pipe.read_to_end(&mut bytes)
            .await
            .map_err(|error| Error::Io(name, error))?;
    }
    if bytes.len() > MAX_OUTPUT_BYTES {
        return Err(Error::TooLarge(name));
    }
    Ok(bytes)
}

/// Another program's text as one line with single spaces, short enough for a status.
pub fn one_line(text: &str) -> String {
    let spaced = text.replace(char::is_whitespace, "\n");
    tidegate_api::text::one_line(&spaced, MAX_MESSAGE_CHARS, "")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shell(script: &str) -> Program {
        Program::new("sh", &std::env::temp_dir()).args(["-c", script])
    }

    #[tokio::test]
    async fn input_and_output_larger_than_a_pipe_pass_through() {
        let bytes = vec![b'x'; 1 << 20];
        assert_eq!(
            shell("cat").input(bytes.clone()).run().await.unwrap(),
            bytes
        );
    }

    #[tokio::test]
    async fn our_own_variables_are_withheld() {
        assert_eq!(
            shell("echo \"[$CARGO_PKG_NAME]\"").run().await.unwrap(),
            b"[]\n"
        );
    }

    #[tokio::test]
    async fn a_failure_gives_its_cause_on_one_line() {
        let error = shell("printf 'no\\n\\033such file\\n' >&2; exit 3")
            .run()
            .await
            .unwrap_err();
        assert_eq!(error.to_string(), "sh failed: no such file");
    }

    #[tokio::test]
    async fn too_much_output_is_cut_off() {
        let error = shell("head -c 70000000 /dev/zero").run().await.unwrap_err();
        assert_eq!(error.to_string(), "sh printed more than 64 MiB");
    }
}

//! Programs, ports and folders that do not outlive the tests.

use std::fs::{self, File};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU16, Ordering};

use rustix::process::Pid;
pub use rustix::process::Signal;
use tempfile::TempDir;

use super::{eventually, unique};

/// Leads the process group of every [`Process`]. Its input closes when the test process
/// ends, however that happens; it then stops the group and removes the scratch folder.
const GUARDIAN: &str =
    r#"trap '' HUP INT TERM; read -r _; kill -s TERM 0; sleep 3; rm -rf "$1"; kill -s KILL 0"#;

struct Guardian {
    shell: Child,
    scratch: PathBuf,
}

static RUN: LazyLock<Guardian> = LazyLock::new(|| {
    let scratch = TempDir::with_prefix("tidegate-").unwrap().keep();
    let shell = Command::new("/bin/sh")
        .args(["-c", GUARDIAN, "sh"])
        .arg(&scratch)
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    Guardian { shell, scratch }
});

/// A new folder, gone when dropped or when the tests end.
pub fn scratch() -> TempDir {
    tempfile::tempdir_in(&RUN.scratch).unwrap()
}

/// Fails the test unless all of `programs` are on PATH, so that it cannot pass without running.
#[track_caller]
pub fn need(programs: &[&str]) {
    let missing = programs.iter().filter(|name| which::which(name).is_err());
    let missing = missing.copied().collect::<Vec<_>>().join(", ");
    assert!(
        missing.is_empty(),
        "this test needs {missing}: run `make tools`, and add .tools/bin to PATH"
    );
}

/// The binary under test, cut off from the developer's own settings and clusters.
/// `TEST_BINARY` names another than the checkout's, such as a released one.
pub fn tidegate() -> Command {
    let built = env!("CARGO_BIN_EXE_tidegate").into();
    let mut command = Command::new(std::env::var_os("TEST_BINARY").unwrap_or(built));
    for (name, _) in std::env::vars_os() {
        if name.as_encoded_bytes().starts_with(b"TIDEGATE_") {
            command.env_remove(name);
        }
    }
    command
        .env("KUBECONFIG", RUN.scratch.join("no-kubeconfig"))
        .env_remove("KUBERNETES_SERVICE_HOST")
        .env_remove("HTTPS_PROXY")
        .env_remove("https_proxy");
    command
}

/// A loopback address that no other test is given. Its port is below those of
/// sandboxes and outgoing connections, so it stays free until it is bound.
pub fn free_address() -> SocketAddr {
    static NEXT: LazyLock<AtomicU16> = LazyLock::new(|| rand::random_range(10_000..18_000).into());
    (0..2_000)
        .map(|_| SocketAddr::from((Ipv4Addr::LOCALHOST, NEXT.fetch_add(1, Ordering::Relaxed))))
        .find(|address| TcpListener::bind(address).is_ok())
        .expect("a free port")
}

/// False for a zombie too: an orphan may wait long to be reaped in a container.
pub fn is_running(pid: u32) -> bool {
    let Ok(stat) = fs::read_to_string(format!("/proc/{pid}/stat")) else {
        return rustix::process::test_kill_process(as_pid(pid)).is_ok();
    };
    !stat.contains(") Z ")
}

pub(super) fn as_pid(pid: u32) -> Pid {
    Pid::from_raw(pid.try_into().unwrap()).unwrap()
}

/// Shows the end of a log in the output of a failing test.
pub(super) fn show_tail(log: &Path) {
    let bytes = fs::read(log).unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    let lines: Vec<_> = text.lines().collect();
    let tail = lines[lines.len().saturating_sub(20)..].join("\n");
    eprintln!("--- {} ends:\n{tail}", log.display());
}

/// A background process, killed when dropped or when the tests end.
pub struct Process {
    child: Child,
    log: PathBuf,
}

impl Process {
    /// Both of its output streams go to [`Self::log`].
    pub fn spawn(command: &mut Command) -> Self {
        let name = Path::new(command.get_program()).file_name().unwrap();
        let log = RUN.scratch.join(unique(name.to_str().unwrap()));
        Self::spawn_logging_to(command, log.with_extension("log"))
    }

    pub(super) fn spawn_logging_to(command: &mut Command, log: PathBuf) -> Self {
        let file = File::options()
            .create(true)
            .append(true)
            .open(&log)
            .unwrap();
        let child = command
            .process_group(RUN.shell.id().try_into().unwrap())
            .stdin(Stdio::null())
            .stdout(file.try_clone().unwrap())
            .stderr(file)
            .spawn();
        let child = child.unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
        Self { child, log }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap()).into_owned()
    }

    /// Waits for a line that holds `text`, and returns it. Fails at once if the process exits.
    #[track_caller]
    pub fn await_line(&mut self, text: &str) -> String {
        eventually(&format!("a line with {text:?}"), || {
            let exit = self.exit_status();
            let log = self.log();
            let line = log.lines().find(|line| line.contains(text));
            assert!(
                line.is_some() || exit.is_none(),
                "exited with {exit:?}:\n{log}"
            );
            line.map(String::from).ok_or(log)
        })
    }

    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().unwrap()
    }

    pub fn signal(&mut self, signal: Signal) {
        if self.exit_status().is_none() {
            rustix::process::kill_process(as_pid(self.pid()), signal).unwrap();
        }
    }

    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        eventually("the process to exit", || {
            self.exit_status().ok_or("it runs")
        })
    }

    /// Sends the signal and waits for the exit.
    #[track_caller]
    pub fn stop(&mut self, signal: Signal) -> ExitStatus {
        self.signal(signal);
        self.wait()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            show_tail(&self.log);
        }
    }
}

//! Clusters to test on, each one a `tidegate sandbox`.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::net::SocketAddr;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Condvar, LazyLock, Mutex};
use std::thread::{self, ThreadId};

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::Method;
use reqwest::blocking::{Client, RequestBuilder};
use serde::Deserialize;
use serde_json::Value;
use tempfile::TempDir;

use super::process::{as_pid, show_tail};
use super::{
    Kubectl, Process, Signal, await_ready, eventually, free_address, https, need, scratch,
    tidegate, until,
};

const PROGRAMS: [&str; 5] = [
    "etcd",
    "kube-apiserver",
    "kube-controller-manager",
    "kube-scheduler",
    "kubectl",
];

static SHARED: LazyLock<Sandbox> = LazyLock::new(|| {
    // A stall on a loaded machine must not cost the one controller its Lease.
    Sandbox::start(None, |command| command.env("TIDEGATE_LEASE_DURATION", "5m"))
});

/// The sandbox that all tests share.
#[track_caller]
pub fn shared() -> &'static Sandbox {
    need(&PROGRAMS);
    &SHARED
}

/// A sandbox of the test's own, with extra variables such as `TIDEGATE_MAX_MODE`.
/// Waits while another test has one.
#[track_caller]
pub fn private(env: &[(&str, &str)]) -> Sandbox {
    let env = env.iter().copied();
    need(&PROGRAMS);
    Sandbox::start(Some(Turn::take()), |command| command.envs(env))
}

/// A private control plane and node, with nothing of Tidegate's installed.
#[track_caller]
pub fn bare() -> Sandbox {
    need(&PROGRAMS);
    Sandbox::start(Some(Turn::take()), |command| command.arg("--bare"))
}

/// Tidegate's processes, attached to a [`bare`] cluster.
pub fn attach(cluster: &Sandbox) -> Sandbox {
    Sandbox::start(None, |command| {
        command.arg("--attach").arg(&cluster.kubeconfig)
    })
}

pub fn sandbox_command(dir: &Path) -> Command {
    let mut command = tidegate();
    command.args(["sandbox", "--dir"]).arg(dir);
    command
}

/// Lets one test at a time run private control planes, as many as it needs.
struct Turn;

static HOLDERS: Mutex<Vec<ThreadId>> = Mutex::new(Vec::new());
static RELEASED: Condvar = Condvar::new();

impl Turn {
    fn take() -> Self {
        let me = thread::current().id();
        let taken = |holders: &mut Vec<ThreadId>| holders.iter().any(|&holder| holder != me);
        RELEASED
            .wait_while(HOLDERS.lock().unwrap(), taken)
            .unwrap()
            .push(me);
        Self
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        HOLDERS.lock().unwrap().pop();
        RELEASED.notify_all();
    }
}

/// How the sandbox started one of its processes.
#[derive(Deserialize)]
pub struct Record {
    pub pid: u32,
    pub admin: Option<SocketAddr>,
    pub log: PathBuf,
    pub args: Vec<String>,
    pub env: BTreeMap<String, Option<String>>,
    program: PathBuf,
    dir: PathBuf,
}

impl Record {
    /// The value of `--name=value`.
    pub fn flag(&self, name: &str) -> Option<&str> {
        let mut flags = self.args.iter().filter_map(|arg| arg.split_once('='));
        flags
            .find(|(flag, _)| *flag == name)
            .map(|(_, value)| value)
    }

    /// The same command again, where each `--name=value` of `flags` replaces its namesake.
    pub fn command(&self, flags: &[&str]) -> Command {
        let name = |flag: &str| flag.split('=').next().map(String::from);
        let kept = |arg: &&String| flags.iter().all(|flag| name(flag) != name(arg));
        let mut command = Command::new(&self.program);
        command
            .current_dir(&self.dir)
            .args(self.args.iter().filter(kept))
            .args(flags);
        let isolated = tidegate();
        for (variable, _) in isolated.get_envs() {
            command.env_remove(variable);
        }
        for (variable, value) in &self.env {
            match value {
                Some(value) => command.env(variable, value),
                None => command.env_remove(variable),
            };
        }
        command
    }
}

/// Dereferences to kubectl as the administrator, `admin`.
///
/// Its processes are named `etcd`, `kube-apiserver`, `kube-controller-manager`,
/// `kube-scheduler`, `evaluator`, `webhook`, `controller` and `agent`.
pub struct Sandbox {
    /// The processes that a test has ended, and what has replaced each.
    replaced: Mutex<HashMap<String, Option<Process>>>,
    /// `tidegate sandbox` itself.
    pub process: Process,
    pub dir: PathBuf,
    admin: Kubectl,
    client: Client,
    server: String,
    token: String,
    _scratch: TempDir,
    _turn: Option<Turn>,
}

impl Sandbox {
    fn start(turn: Option<Turn>, adjust: impl FnOnce(&mut Command) -> &mut Command) -> Self {
        let scratch = scratch();
        // Every test shows that a path too long for a Unix socket, with a space in it, works.
        let dir = scratch.path().join(format!("sandbox {}", "x".repeat(100)));
        let mut process = Process::spawn(adjust(&mut sandbox_command(&dir)));
        process.await_line("ready: ");
        let kubeconfig = dir.join("kubeconfig");
        let config: Value = serde_saphyr::from_slice(&fs::read(&kubeconfig).unwrap()).unwrap();
        let text = |pointer| config.pointer(pointer).and_then(Value::as_str).unwrap();
        let authority =
            BASE64_STANDARD.decode(text("/clusters/0/cluster/certificate-authority-data"));
        Self {
            replaced: Mutex::default(),
            process,
            dir,
            admin: Kubectl::new(&kubeconfig),
            client: https(str::from_utf8(&authority.unwrap()).unwrap()),
            server: text("/clusters/0/cluster/server").into(),
            token: text("/users/0/user/token").into(),
            _scratch: scratch,
            _turn: turn,
        }
    }

    pub(super) fn is_shared(&self) -> bool {
        LazyLock::get(&SHARED).is_some_and(|shared| std::ptr::eq(self, shared))
    }

    /// A request to the API server as the administrator: far cheaper than kubectl.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let url = format!("{}{path}", self.server);
        self.client.request(method, url).bearer_auth(&self.token)
    }

    /// Posts an object to a collection's path. The error is the API server's message.
    pub fn post(&self, path: &str, object: &Value) -> Result<Value, String> {
        let response = self.request(Method::POST, path).json(object).send();
        let response = response.map_err(|error| error.to_string())?;
        let accepted = response.status().is_success();
        let body: Value = response.json().map_err(|error| error.to_string())?;
        if accepted {
            Ok(body)
        } else {
            Err(body["message"].as_str().unwrap_or_default().into())
        }
    }

    pub fn record(&self, name: &str) -> Record {
        let path = self.dir.join(format!("processes/{name}.json"));
        serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
    }

    pub fn log(&self, name: &str) -> String {
        fs::read_to_string(self.record(name).log).unwrap()
    }

    /// Signals a process without waiting: `STOP` and `CONT` pause and resume it.
    pub fn signal(&self, name: &str, signal: Signal) {
        match self.replaced.lock().unwrap().get_mut(name) {
            Some(Some(process)) => process.signal(signal),
            Some(None) => {}
            None => rustix::process::kill_process(as_pid(self.record(name).pid), signal).unwrap(),
        }
    }

    /// Ends a process with `KILL` or `TERM`, and waits until it has gone.
    #[track_caller]
    pub fn stop(&self, name: &str, signal: Signal) {
        self.signal(name, signal);
        let previous = self.replaced.lock().unwrap().insert(name.into(), None);
        match previous {
            Some(Some(mut process)) => {
                process.wait();
            }
            Some(None) => {}
            None => {
                // The sandbox says so once it has reaped the process, and so freed its ports.
                let report = format!("{name} stopped");
                until(&report, || {
                    self.process.log().contains(&format!(": {report}"))
                });
            }
        }
    }

    /// Starts a [stopped](Self::stop) process as it was, but for `flags`, and waits until it is ready.
    #[track_caller]
    pub fn restart(&self, name: &str, flags: &[&str]) {
        let record = self.record(name);
        let process = Process::spawn_logging_to(&mut record.command(flags), record.log.clone());
        self.replaced
            .lock()
            .unwrap()
            .insert(name.into(), Some(process));
        if let Some(admin) = record.admin {
            await_ready(admin);
        } else {
            let ready = || {
                self.request(Method::GET, "/readyz")
                    .send()?
                    .error_for_status()
            };
            eventually("the API server", ready);
        }
    }

    /// Starts a second copy of one of Tidegate's processes, and returns it with its admin
    /// address. A webhook or evaluator needs its own `--listen=...` among `flags`.
    pub fn replica(&self, name: &str, flags: &[&str]) -> (Process, SocketAddr) {
        let admin = free_address();
        let own = format!("--admin-listen={admin}");
        let mut command = self
            .record(name)
            .command(&[flags, &[own.as_str()]].concat());
        (Process::spawn(&mut command), admin)
    }

    /// Starts a second webhook, with an evaluator of its own in the same process.
    pub fn embedded_replica(&self, listen: SocketAddr) -> (Process, SocketAddr) {
        let (mut record, admin) = (self.record("evaluator"), free_address());
        record.args[0] = "webhook".into();
        let own = [
            format!("--listen={listen}"),
            format!("--admin-listen={admin}"),
        ];
        let mut command = record.command(&[&own[0], &own[1], "--tls-dir=tls"]);
        (Process::spawn(&mut command), admin)
    }

    /// A client that trusts the webhook's certificate.
    pub fn webhook_client(&self) -> Client {
        self.client.clone()
    }

    /// Of a process or its replacement.
    pub fn pid(&self, name: &str) -> u32 {
        match self.replaced.lock().unwrap().get(name) {
            Some(Some(process)) => process.pid(),
            _ => self.record(name).pid,
        }
    }

    /// Shows the ends of Tidegate's logs in the output of a failing test.
    pub(super) fn show_logs(&self) {
        for name in ["evaluator", "webhook", "controller", "agent"] {
            show_tail(&self.dir.join(format!("logs/{name}.log")));
        }
    }
}

impl Deref for Sandbox {
    type Target = Kubectl;

    fn deref(&self) -> &Kubectl {
        &self.admin
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        if thread::panicking() {
            self.show_logs();
        } else {
            self.process.stop(Signal::TERM);
        }
    }
}

//! The engines, each behind TLS on loopback.

use std::fs;
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::Command;

use bytes::Bytes;
use reqwest::blocking::Client;
use serde_json::Value;
use tempfile::TempDir;

use crate::rules;
use crate::support::{self, Authority, Process, Sandbox, eventually, free_address, https, scratch};

pub struct Server {
    pub url: String,
    pub authority: String,
    pub processes: Vec<Process>,
    client: Client,
    _dir: TempDir,
}

/// Where Tidegate gets its gates.
#[derive(Clone, Copy)]
pub enum Gates<'a> {
    /// As an install does: it watches the cluster, and reports to the record.
    Cluster(&'a Sandbox),
    /// The 20 rules, and so many more on other kinds.
    File(usize),
}

/// The binary under test.
pub fn built() -> PathBuf {
    support::tidegate().get_program().into()
}

impl Server {
    pub fn opa() -> Self {
        Self::start(
            &which::which("opa").unwrap(),
            "/",
            |address| {
                let tls = "--tls-cert-file=tls.crt --tls-private-key-file=tls.key";
                let quiet = "--skip-version-check --log-level=error";
                vec![format!(
                    "run --server {quiet} {tls} --addr={address} rules.rego"
                )]
            },
            None,
        )
    }

    /// One of the engines in `benches/.rivals`.
    pub fn rival(engine: &str) -> Self {
        let program = std::env::var_os("BENCH_RIVALS").expect("run this with scripts/bench.sh");
        Self::start(
            program.as_ref(),
            "/validate",
            |address| vec![format!("{engine} {address}")],
            None,
        )
    }

    pub fn tidegate(program: &Path, has_sidecar: bool, gates: Gates) -> Self {
        let source = match gates {
            Gates::Cluster(_) => "",
            Gates::File(_) => "--policies=gates.json",
        };
        let lines = |address: &str| {
            let webhook = format!("webhook --tls-dir=. --listen={address}");
            match has_sidecar {
                true => vec![
                    format!("{webhook} --evaluator=unix:socket"),
                    format!("evaluator --listen=unix:socket {source}"),
                ],
                false => vec![format!("{webhook} {source}")],
            }
        };
        Self::start(program, "/validate", lines, Some(gates))
    }

    /// Runs a copy of `program`, so that no other server shares its pages.
    fn start(
        program: &Path,
        path: &str,
        lines: impl FnOnce(&str) -> Vec<String>,
        gates: Option<Gates>,
    ) -> Self {
        let (dir, authority, address) = (scratch(), Authority::new(), free_address());
        authority.issue(dir.path());
        let copy = dir.path().join(program.file_name().unwrap());
        fs::copy(program, &copy).unwrap();
        match gates {
            None => fs::write(dir.path().join("rules.rego"), rules::rego()),
            Some(Gates::File(others)) => fs::write(
                dir.path().join("gates.json"),
                rules::gates(others).to_string(),
            ),
            Some(Gates::Cluster(sandbox)) => {
                fs::copy(&sandbox.kubeconfig, dir.path().join("kubeconfig")).map(drop)
            }
        }
        .unwrap();
        let spawn = |line: String| {
            let mut command = Command::new(&copy);
            command
                .args(line.split_whitespace())
                .current_dir(dir.path());
            Process::spawn(command.env_clear().env("KUBECONFIG", "kubeconfig"))
        };
        let processes = lines(&address.to_string()).into_iter().map(spawn).collect();
        eventually("the server's port", || TcpStream::connect(address));
        Self {
            url: format!("https://{address}{path}"),
            processes,
            client: https(&authority.pem()),
            authority: authority.pem(),
            _dir: dir,
        }
    }

    /// The message of the denial, if the review is denied.
    pub fn denial(&self, review: Bytes) -> reqwest::Result<Option<String>> {
        let request = self
            .client
            .post(&self.url)
            .header("content-type", "application/json");
        let answer: Value = request.body(review).send()?.error_for_status()?.json()?;
        let response = &answer["response"];
        Ok((response["allowed"] != true).then(|| response["status"]["message"].to_string()))
    }

    /// A measure, summed over its processes.
    pub fn total<T: std::iter::Sum>(&self, measure: fn(u32) -> T) -> T {
        self.processes.iter().map(Process::pid).map(measure).sum()
    }
}

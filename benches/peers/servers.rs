//! The engines, each behind TLS on loopback.

use std::fs;
use std::process::Command;

use bytes::Bytes;
use reqwest::blocking::Client;
use serde_json::Value;
use tempfile::TempDir;

use crate::rules;
use crate::support::{
    Authority, Process, Sandbox, eventually, free_address, https, scratch, tidegate,
};

pub struct Server {
    pub url: String,
    pub authority: String,
    pub processes: Vec<Process>,
    client: Client,
    _dir: TempDir,
}

impl Server {
    pub fn opa() -> Self {
        Self::start("/", |dir, address| {
            fs::write(dir.path().join("rules.rego"), rules::rego()).unwrap();
            let mut opa = Command::new("opa");
            opa.args([
                "run",
                "--server",
                "--skip-version-check",
                "--log-level=error",
            ])
            .args(["--tls-cert-file=tls.crt", "--tls-private-key-file=tls.key"])
            .args(["--addr", address, "rules.rego"]);
            vec![opa]
        })
    }

    pub fn tidegate(gates: usize, has_sidecar: bool) -> Self {
        Self::start("/validate", |dir, address| {
            fs::write(
                dir.path().join("gates.json"),
                rules::gates(gates).to_string(),
            )
            .unwrap();
            let (mut webhook, mut sidecar) = (tidegate(), tidegate());
            webhook.args(["webhook", "--tls-dir=.", "--listen", address]);
            if !has_sidecar {
                webhook.arg("--policies=gates.json");
                return vec![webhook];
            }
            webhook.arg("--evaluator=unix:socket");
            sidecar.args(["evaluator", "--listen=unix:socket", "--policies=gates.json"]);
            vec![webhook, sidecar]
        })
    }

    /// The embedded webhook as an install runs it: it watches a cluster, and reports to the record.
    pub fn tidegate_on(sandbox: &Sandbox) -> Self {
        sandbox.kubectl("create namespace shop").ok();
        sandbox.apply(&rules::gates(rules::RULES.len())).ok();
        Self::start("/validate", |_, address| {
            vec![sandbox.tidegate(&format!("webhook --tls-dir=. --listen={address}"))]
        })
    }

    fn start(path: &str, commands: impl FnOnce(&TempDir, &str) -> Vec<Command>) -> Self {
        let (dir, authority, address) = (scratch(), Authority::new(), free_address());
        authority.issue(dir.path());
        let spawn = |mut command: Command| Process::spawn(command.current_dir(dir.path()));
        let server = Self {
            url: format!("https://{address}{path}"),
            processes: commands(&dir, &address.to_string())
                .into_iter()
                .map(spawn)
                .collect(),
            client: https(&authority.pem()),
            authority: authority.pem(),
            _dir: dir,
        };
        let review = Bytes::from(rules::review(rules::good(1), 1).to_string());
        eventually("a verdict", || match server.allows(review.clone()) {
            Ok(true) => Ok(()),
            other => Err(format!("{other:?}")),
        });
        server
    }

    pub fn allows(&self, review: Bytes) -> reqwest::Result<bool> {
        let request = self
            .client
            .post(&self.url)
            .header("content-type", "application/json");
        let answer: Value = request.body(review).send()?.error_for_status()?.json()?;
        Ok(answer["response"]["allowed"] == true)
    }
}

//! Command lines, with how each ended under a release.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use regex::Regex;
use serde_json::{Value, json};

use super::compare::Differences;
use super::servers::Servers;
use crate::support::{Output, Run, Sandbox, need, tidegate};

/// Runs bash in a folder, where `tidegate` is the binary under test.
pub struct Shell {
    folder: PathBuf,
    variables: Vec<(&'static str, String)>,
}

impl Shell {
    pub fn offline(folder: &Path) -> Self {
        need(&["bash", "jq", "helm", "kustomize"]);
        Self {
            folder: folder.into(),
            variables: Vec::new(),
        }
    }

    /// As the cluster's administrator, and with a login for git in `GIT_URL` and `GIT_TOKEN`.
    pub fn on(cluster: &Sandbox, servers: &Servers, folder: &Path) -> Self {
        need(&["curl"]);
        let (gitea, cache) = (&servers.gitea, cluster.kubeconfig.with_file_name("cache"));
        let login = format!("://shop:{}@", gitea.token);
        let variables = vec![
            ("KUBECONFIG", cluster.kubeconfig.display().to_string()),
            ("KUBECACHEDIR", cache.display().to_string()),
            ("KUBERC", "off".into()),
            ("GIT_URL", gitea.url.replace("://", &login)),
            ("GIT_TOKEN", gitea.token.clone()),
            ("GIT_CONFIG_GLOBAL", "/dev/null".into()),
            ("no_proxy", "*".into()),
        ];
        Self {
            variables,
            ..Self::offline(folder)
        }
    }

    pub fn run(&self, line: &str) -> Output {
        let isolated = tidegate();
        let mut bash = Command::new("bash");
        for (name, value) in isolated.get_envs() {
            match value {
                Some(value) => bash.env(name, value),
                None => bash.env_remove(name),
            };
        }
        let script = format!(r#"tidegate() {{ "$BINARY" "$@"; }}; export -f tidegate; {line}"#);
        bash.current_dir(&self.folder)
            .env("BINARY", isolated.get_program())
            .envs(self.variables.iter().cloned())
            .args(["-o", "pipefail", "-c", &script])
            .run()
    }

    /// The exit status, the output if it is JSON, and the gates that errors and warnings name.
    pub fn sample(&self, line: &str) -> Value {
        let output = self.run(line);
        let gate = Regex::new(r"[a-z0-9-]+ \((org|team)\)").unwrap();
        let gates = gate.find_iter(&output.stderr).map(|found| found.as_str());
        let gates = BTreeSet::from_iter(gates);
        let mut sample = json!({"command": line, "exit": output.code, "gates": gates});
        if let Ok(printed) = serde_json::from_str::<Value>(&output.stdout) {
            sample["json"] = printed;
        }
        eprintln!("$ {line}\n{}", output.stderr);
        sample
    }

    pub fn replay(&self, samples: &[Value]) -> Differences {
        let mut differences = Differences::default();
        for stored in samples {
            let line = stored["command"].as_str().unwrap();
            differences.compare(&format!("`{line}` "), stored, &self.sample(line));
        }
        differences
    }
}

//! kubectl, and the two ways to ask what it would be told.

use serde_json::{Value, json};

use super::path::{Path, State, Verdict};
use crate::support::fixtures::With;
use crate::support::{Kubectl, Process, Run, Sandbox, http, unique};

enum Tool {
    Kubectl,
    Check,
    /// The running dashboard, and its address.
    Dashboard(
        #[allow(dead_code, reason = "dropping it ends the process")] Process,
        String,
    ),
}

/// Each has a workload of its own, which kubectl deploys once the table lets it.
struct Direct {
    tool: Tool,
    kubectl: Kubectl,
    namespace: String,
    name: String,
    sent: Option<State>,
}

pub fn paths<'a>(sandbox: &Sandbox, namespace: Option<&str>) -> Vec<Box<dyn Path + 'a>> {
    let mut dashboard = Process::spawn(&mut sandbox.tidegate("ui --listen=127.0.0.1:0"));
    let root = dashboard.await_line("ready: ").replace("ready: ", "");
    let own = || sandbox.tenant_in("direct", "prod").namespace.clone();
    let path = |tool| -> Box<dyn Path> {
        let namespace = namespace.map_or_else(own, str::to_owned);
        Box::new(Direct {
            tool,
            kubectl: sandbox.within(&namespace),
            namespace,
            name: unique("cart"),
            sent: None,
        })
    };
    [Tool::Kubectl, Tool::Check, Tool::Dashboard(dashboard, root)]
        .map(path)
        .into()
}

impl Direct {
    fn manifest(&self, state: State) -> Value {
        let objects = state.objects(&self.name).into_iter();
        let objects = objects.map(|object| object.with("/metadata/namespace", &*self.namespace));
        json!({"apiVersion": "v1", "kind": "List", "items": Vec::from_iter(objects)})
    }
}

impl Path for Direct {
    fn name(&self) -> &'static str {
        match self.tool {
            Tool::Kubectl => "kubectl",
            Tool::Check => "check",
            Tool::Dashboard(..) => "dashboard",
        }
    }

    fn override_namespaces(&self) -> Vec<String> {
        vec![self.namespace.clone()]
    }

    fn send(&mut self, state: State) {
        self.sent = Some(state);
    }

    fn verdict(&mut self) -> Option<Verdict> {
        let state = self.sent?;
        let manifest = self.manifest(state);
        // `list` is the field of its gates, and `name` that of a gate's name.
        let of_entry = |entry: &Value, list: &str, name: &str| {
            let gates = entry[list].as_array().unwrap().iter();
            let closed = gates.filter(|gate| gate["result"] == "fail" || gate["result"] == "error");
            let closed = Vec::from_iter(closed.map(|gate| gate[name].as_str().unwrap()));
            match entry["allowed"] == true {
                true => Verdict::Allowed,
                false => Verdict::held(&closed, entry["opensAt"].as_str()),
            }
        };
        Some(match &self.tool {
            Tool::Kubectl => {
                if !state.has_extra {
                    let name = &self.name;
                    let line =
                        format!("delete --dry-run=server deployment/{name} configmap/{name}-extra");
                    self.kubectl.kubectl(&line).ok();
                }
                match self.kubectl.dry_run(&manifest) {
                    output if output.succeeded() => Verdict::Allowed,
                    output => {
                        // A rollback beside the denied object warns of the same gate.
                        let lines = output.stderr.lines();
                        let errors = lines.filter(|line| !line.starts_with("Warning"));
                        Verdict::of_message(&Vec::from_iter(errors).join("\n"))
                    }
                }
            }
            Tool::Check => {
                let mut command = self.kubectl.tidegate("check --cluster -f - -o json");
                let entries = command.run_with_input(manifest.to_string()).json();
                let mut all = entries.as_array().unwrap().iter();
                let denied = all.find(|entry| entry["allowed"] == false);
                of_entry(denied.unwrap_or(&entries[0]), "results", "gate")
            }
            Tool::Dashboard(_, link) => {
                let (root, token) = link.split_once("?token=").unwrap();
                let form = json!({"manifest": manifest.to_string(), "cluster": true});
                let response = http()
                    .post(format!("{root}api/playground"))
                    .bearer_auth(token)
                    .json(&form)
                    .send();
                let answer: Value = response.unwrap().json().unwrap();
                of_entry(&answer["verdicts"][0], "gates", "name")
            }
        })
    }

    fn finish(&mut self, kept: bool) {
        if kept {
            let state = self.sent.unwrap();
            self.kubectl.await_allowed(&self.manifest(state));
            self.kubectl.apply(&self.manifest(state)).ok();
            if self.namespace != super::EXEMPT {
                state.await_healthy(&self.kubectl, &self.name);
            }
        }
    }
}

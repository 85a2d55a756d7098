//! What the table asks of each way to send a change.

use regex::Regex;
use serde_json::{Value, json};

use crate::support::{Kubectl, eventually_eq, fixtures};

pub const REPOSITORY: &str = "registry.test/cart";

/// An app: a Deployment's version, one setting outside it, and one more object.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct State {
    pub version: &'static str,
    pub setting: u16,
    pub has_extra: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Allowed,
    Held {
        gates: Vec<String>,
        opens_at: Option<String>,
    },
}

pub trait Path: Send {
    fn name(&self) -> &'static str;

    /// The namespaces whose GateOverrides count.
    fn override_namespaces(&self) -> Vec<String>;

    fn send(&mut self, state: State);

    /// `None` while there is none on what was sent last.
    fn verdict(&mut self) -> Option<Verdict>;

    /// Waits until what was sent runs healthy or, unless it is to be `kept`, takes it back.
    fn finish(&mut self, kept: bool);
}

impl State {
    pub fn image(self) -> String {
        format!("{REPOSITORY}:{}", self.version)
    }

    /// The Deployment, then a ConfigMap with the setting and perhaps one more.
    pub fn objects(self, name: &str) -> Vec<Value> {
        let config_map = |name: String, value: u16| {
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name},
                "data": {"port": value.to_string()}})
        };
        let mut objects = vec![
            fixtures::deployment(name, &self.image()),
            config_map(name.to_owned(), self.setting),
        ];
        objects.extend(
            self.has_extra
                .then(|| config_map(format!("{name}-extra"), 0)),
        );
        objects
    }

    /// Waits until the history shows this version healthy, as a rollback to it will need.
    #[track_caller]
    pub fn await_healthy(self, namespace: &Kubectl, name: &str) {
        eventually_eq(
            &format!("{name} to be healthy"),
            json!([[self.image()], true]),
            || {
                let history = namespace.find(&format!("releasehistory/deployment-{name}"));
                let release = &history["spec"]["releases"][0];
                json!([release["images"], release["healthySince"].is_string()])
            },
        );
    }

    pub fn is_deployed(self, namespace: &Kubectl, name: &str) -> bool {
        let deployment = namespace.find(&format!("deployment/{name}"));
        deployment["spec"]["template"]["spec"]["containers"][0]["image"] == self.image()
    }
}

impl Verdict {
    pub fn held(gates: &[&str], opens_at: Option<&str>) -> Self {
        Self::Held {
            gates: gates.iter().map(|&gate| gate.to_owned()).collect(),
            opens_at: opens_at.map(str::to_owned),
        }
    }

    /// From a denial, or from the message of a held delivery.
    pub fn of_message(message: &str) -> Self {
        let gates = Regex::new(r"([a-z-]+)(?: \(org\))?: closed in").unwrap();
        let gates = Vec::from_iter(
            gates
                .captures_iter(message)
                .map(|found| found.extract::<1>().1[0]),
        );
        let opening = Regex::new(r"opens at (\S+Z)").unwrap().captures(message);
        Self::held(&gates, opening.map(|found| found.extract::<1>().1[0]))
    }
}

//! One test's corner of a sandbox.

use std::ops::Deref;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use reqwest::Method;
use serde_json::{Value, json};

use super::fixtures::{self, With};
use super::{Kubectl, Sandbox, eventually};

pub const POLICY_NAMESPACE: &str = "platform-policies";

/// The kinds that would go on polling, and slow every later test.
const POLLERS: [(&str, &str); 9] = [
    ("cd.wardn.space/v1alpha1", "apps"),
    ("fleet.cattle.io/v1alpha1", "gitrepos"),
    ("fleet.cattle.io/v1alpha1", "helmops"),
    ("fleet.cattle.io/v1alpha1", "imagescans"),
    ("kardinal.io/v1alpha1", "metricchecks"),
    ("kardinal.io/v1alpha1", "pipelines"),
    ("kardinal.io/v1alpha1", "subscriptions"),
    ("metrics.keptn.sh/v1", "keptnmetrics"),
    ("tidegate.io/v1alpha1", "httpchecks"),
];

/// A name that no other test has, and that is the start of no other such name.
pub fn unique(stem: &str) -> String {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    format!("{stem}-{:04}", NEXT.fetch_add(1, Ordering::Relaxed))
}

fn gates(namespace: &str) -> String {
    format!("/apis/kardinal.io/v1alpha1/namespaces/{namespace}/policygates")
}

/// A new namespace. Dereferences to kubectl there, as the administrator.
pub struct Tenant<'a> {
    pub namespace: String,
    pub environment: String,
    sandbox: &'a Sandbox,
    kubectl: Kubectl,
    org_gates: Mutex<Vec<String>>,
}

impl Sandbox {
    /// A namespace in an environment of its own, so that no other test's org gate reaches it.
    pub fn tenant(&self, stem: &str) -> Tenant<'_> {
        self.tenant_in(stem, &unique("env"))
    }

    pub fn tenant_in(&self, stem: &str, environment: &str) -> Tenant<'_> {
        let namespace = unique(stem);
        self.post(
            "/api/v1/namespaces",
            &fixtures::namespace(&namespace, environment),
        )
        .unwrap();
        let account = format!("/api/v1/namespaces/{namespace}/serviceaccounts/default");
        eventually(&account, || {
            self.request(Method::GET, &account)
                .send()?
                .error_for_status()
        });
        Tenant {
            kubectl: self.within(&namespace),
            namespace,
            environment: environment.into(),
            sandbox: self,
            org_gates: Mutex::default(),
        }
    }

    /// Waits until every PolicyGate written or deleted so far has taken effect. Gates arrive
    /// in order on one watch, so it is enough to see a newer one deny. For other facts,
    /// use [`Kubectl::await_denied`] and [`Kubectl::await_allowed`].
    #[track_caller]
    pub fn settle(&self) {
        let name = unique("marker");
        let marker = json!({
            "expression": format!("object.metadata.name != '{name}'"),
            "message": "in force",
            "match": {"kinds": ["Deployment"]},
        });
        self.post(&gates("default"), &fixtures::rule(&name, marker))
            .unwrap();
        let probe = fixtures::deployment(&name, "marker:1");
        let dry_run = "/apis/apps/v1/namespaces/default/deployments?dryRun=All";
        // A sandbox whose mode is capped only warns.
        eventually("the gates to be in force", || {
            let response = self
                .request(Method::POST, dry_run)
                .json(&probe)
                .send()
                .unwrap();
            let answer = format!("{:?}", response.headers()) + &response.text().unwrap();
            if answer.contains("in force") {
                Ok(())
            } else {
                Err(answer)
            }
        });
        self.delete_gate("default", &name);
    }

    fn delete_gate(&self, namespace: &str, name: &str) {
        let path = format!("{}/{name}", gates(namespace));
        // A test may have deleted it already, or stopped the API server.
        let _ = self.request(Method::DELETE, &path).send();
    }
}

impl Tenant<'_> {
    /// Puts an org gate for this environment in force, and returns its unique name.
    #[track_caller]
    pub fn org_gate(&self, stem: &str, spec: Value) -> String {
        self.org(fixtures::gate(stem, &self.environment, spec))
    }

    /// Like [`Self::org_gate`], for a whole PolicyGate. It goes when the tenant is dropped.
    #[track_caller]
    pub fn org(&self, gate: Value) -> String {
        let name = unique(gate["metadata"]["name"].as_str().unwrap());
        self.org_gates.lock().unwrap().push(name.clone());
        let gate = gate
            .with("/metadata/name", name.as_str())
            .labelled("kardinal.io/scope", "org");
        self.sandbox.post(&gates(POLICY_NAMESPACE), &gate).unwrap();
        self.sandbox.settle();
        name
    }

    /// Puts a gate in force in this namespace.
    #[track_caller]
    pub fn team_gate(&self, name: &str, spec: Value) {
        let gate = fixtures::gate(name, &self.environment, spec);
        self.sandbox.post(&gates(&self.namespace), &gate).unwrap();
        self.sandbox.settle();
    }

    /// Closes this environment with an org gate, and returns the gate's name.
    #[track_caller]
    pub fn freeze(&self) -> String {
        self.org_gate(
            "freeze",
            json!({"expression": "false", "message": "Deploys are frozen"}),
        )
    }

    /// Deletes an org gate, and waits until that has taken effect.
    #[track_caller]
    pub fn lift(&self, gate: &str) {
        self.sandbox.delete_gate(POLICY_NAMESPACE, gate);
        self.sandbox.settle();
    }

    /// kubectl here as a user who holds a ClusterRole, such as `edit`, in this namespace.
    #[track_caller]
    pub fn user(&self, name: &str, role: &str) -> Kubectl {
        let binding = unique("binding");
        let bind = format!("create rolebinding {binding} --clusterrole={role} --user={name}");
        self.kubectl(&bind).ok();
        let user = self.as_user(name);
        let rules = &self.get(&format!("clusterrole/{role}"))["rules"];
        let first = |key: &str| rules[0][key][0].as_str().unwrap();
        let (verb, resource, group) = (first("verbs"), first("resources"), first("apiGroups"));
        super::until("the binding to take effect", || {
            (self.sandbox).may(name, &self.namespace, verb, resource, group)
        });
        user
    }

    /// Applies a Deployment and waits until it has rolled out.
    #[track_caller]
    pub fn deploy(&self, name: &str, image: &str) {
        self.apply(&fixtures::deployment(name, image)).ok();
        self.await_rollout(&format!("deployment/{name}"));
    }
}

impl Deref for Tenant<'_> {
    type Target = Kubectl;

    fn deref(&self) -> &Kubectl {
        &self.kubectl
    }
}

impl Drop for Tenant<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.sandbox.show_logs();
        }
        for gate in self.org_gates.get_mut().unwrap() {
            self.sandbox.delete_gate(POLICY_NAMESPACE, gate);
        }
        for (group, plural) in POLLERS.iter().filter(|_| self.sandbox.is_shared()) {
            let path = format!("/apis/{group}/namespaces/{}/{plural}", self.namespace);
            let _ = self.sandbox.request(Method::DELETE, &path).send();
        }
    }
}

//! A team with a namespace, a repository, a deployer and one App, `cart`.

use std::ops::Deref;

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::fixtures::{self, With};
use crate::support::gitea::{self, Repository};
use crate::support::{self, Output, Run, Sandbox, Tenant, eventually, unique};

pub fn config(name: &str, value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"key": value}})
}

pub fn secret(name: &str, key: &str, value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": {key: value}})
}

pub fn cart(tag: &str) -> Value {
    fixtures::deployment("cart", &format!("cart:{tag}"))
}

pub fn yaml(objects: &[Value]) -> String {
    Vec::from_iter(objects.iter().map(Value::to_string)).join("\n---\n")
}

pub fn condition<'a>(status: &'a Value, type_: &str) -> &'a Value {
    let mut conditions = status["conditions"].as_array().into_iter().flatten();
    let found = conditions.find(|it| it["type"] == type_);
    found.unwrap_or(&Value::Null)
}

/// Dereferences to the team's [`Tenant`].
pub struct Team<'a> {
    pub sandbox: &'a Sandbox,
    pub repository: Repository,
    tenant: Tenant<'a>,
}

impl Team<'static> {
    pub fn shared(objects: &[Value]) -> Self {
        Self::on(support::shared(), objects)
    }
}

impl<'a> Team<'a> {
    /// The repository is private, and has `objects` in the folder `app`.
    pub fn on(sandbox: &'a Sandbox, objects: &[Value]) -> Self {
        let repository = gitea::shared().repository("app", &[("app/all.yaml", &yaml(objects))]);
        let tenant = sandbox.tenant("app");
        let deployer = format!(
            "system:serviceaccount:{}:tidegate-deployer",
            tenant.namespace
        );
        tenant.user(&deployer, "edit");
        let team = Self {
            sandbox,
            repository,
            tenant,
        };
        team.create("secrets", &team.repository.secret("git"));
        team
    }

    /// An automated App that prunes, with `changes` merged into its spec.
    pub fn app(&self, changes: Value) -> Value {
        let git = json!({"repoURL": self.repository.url, "branch": "main", "path": "app", "credentialRef": "git"});
        let mut spec = json!({
            "source": {"type": "Git", "git": git},
            "destination": {"namespace": self.namespace},
            "syncPolicy": {"automated": true, "prune": true},
        });
        json_patch::merge(&mut spec, &changes);
        fixtures::object("cd.wardn.space/v1alpha1", "App", "cart", spec)
    }

    #[track_caller]
    pub fn start(&self, changes: Value) {
        self.create("apps", &self.app(changes));
    }

    /// Merges `changes` into the App's spec.
    #[track_caller]
    pub fn change(&self, changes: Value) {
        self.merge("apps/cart", &json!({"spec": changes}));
    }

    /// Replaces the objects in git, tells the App, and returns the commit.
    pub fn push(&self, objects: &[Value]) -> String {
        self.push_files(&[("app/all.yaml", &yaml(objects))])
    }

    pub fn push_files(&self, files: &[(&str, &str)]) -> String {
        let commit = self.repository.commit(files);
        self.refresh();
        commit
    }

    /// Has the App look at its source, and gives the status of a whole pass that came after.
    #[track_caller]
    pub fn refresh(&self) -> Value {
        let mark = unique("refresh");
        let nudge = json!({}).annotated("tidegate.io/refreshed-at", &mark);
        self.merge("apps/cart", &nudge);
        self.await_status("a fresh look", |it| it["observedRefresh"] == *mark)
    }

    /// `tidegate app VERB cart REST`.
    pub fn run(&self, verb: &str, rest: &str) -> Output {
        let line = format!("app {verb} cart {rest} --timeout=2m -n {}", self.namespace);
        self.tidegate(&line).run()
    }

    pub fn status(&self) -> Value {
        self.read("apps/cart")["status"].take()
    }

    /// Waits for a status that describes the App's current spec.
    #[track_caller]
    pub fn await_status(&self, goal: &str, holds: impl Fn(&Value) -> bool) -> Value {
        eventually(goal, || {
            let mut app = self.read("apps/cart");
            let status = app["status"].take();
            let is_current = status["observedGeneration"] == app["metadata"]["generation"];
            match is_current && holds(&status) {
                true => Ok(status),
                false => Err(status),
            }
        })
    }

    /// Waits for the condition Ready to have this reason, and `text` in its message.
    #[track_caller]
    pub fn await_reason(&self, reason: &str, text: &str) -> Value {
        self.await_status(&format!("{reason} with {text:?}"), |status| {
            let ready = condition(status, "Ready");
            ready["reason"] == reason && ready["message"].as_str().unwrap().contains(text)
        })
    }

    /// Waits until the App is Synced and Healthy, at a revision that holds `revision`.
    #[track_caller]
    pub fn await_running(&self, revision: &str) -> Value {
        self.await_reason("SyncSuccessful", revision)
    }

    /// `Null` when there is no Deployment.
    pub fn image(&self) -> Value {
        let deployment = &self.read("deployments/cart");
        deployment["spec"]["template"]["spec"]["containers"][0]["image"].clone()
    }

    /// The value in a ConfigMap that [`config`] made, or `Null`.
    pub fn value(&self, name: &str) -> Value {
        self.read(&format!("configmaps/{name}"))["data"]["key"].take()
    }

    /// `target` is `PLURAL/NAME`. `Null` when there is no such object.
    pub fn read(&self, target: &str) -> Value {
        let response = self.sandbox.request(Method::GET, &self.path(target));
        match response.send().unwrap() {
            response if response.status() == 404 => Value::Null,
            response => response.error_for_status().unwrap().json().unwrap(),
        }
    }

    #[track_caller]
    pub fn create(&self, plural: &str, object: &Value) {
        self.sandbox.post(&self.path(plural), object).unwrap();
    }

    #[track_caller]
    pub fn merge(&self, target: &str, patch: &Value) {
        let request = self.sandbox.request(Method::PATCH, &self.path(target));
        let request = request.header("content-type", "application/merge-patch+json");
        let response = request.body(patch.to_string()).send().unwrap();
        assert_eq!(response.status(), 200, "{}", response.text().unwrap());
    }

    fn path(&self, target: &str) -> String {
        let api = match target.split('/').next().unwrap() {
            "apps" => "apis/cd.wardn.space/v1alpha1",
            "deployments" => "apis/apps/v1",
            _ => "api/v1",
        };
        format!("/{api}/namespaces/{}/{target}", self.namespace)
    }
}

impl<'a> Deref for Team<'a> {
    type Target = Tenant<'a>;

    fn deref(&self) -> &Tenant<'a> {
        &self.tenant
    }
}

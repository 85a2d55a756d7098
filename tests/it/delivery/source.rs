//! A repository whose folders reach one namespace: each through an App, or all through a GitRepo.

use std::collections::BTreeSet;
use std::fs;
use std::ops::Deref;

use serde_json::{Value, json};

use crate::apps::team::{Team, condition, yaml};
use crate::support::fixtures::{With, object};
use crate::support::{Kubectl, Sandbox, eventually, unique};

pub const FLEET_API: &str = "fleet.cattle.io/v1alpha1";
pub const APPS: &str = "apps.cd.wardn.space";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Front {
    App,
    Fleet,
}

/// Paths and contents.
pub type Files = Vec<(String, String)>;

pub fn claim(name: &str) -> Value {
    let spec =
        json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    object("v1", "PersistentVolumeClaim", name, spec)
}

/// Runs `test` for both, side by side.
pub fn for_both(test: impl Fn(Front) + Sync) {
    std::thread::scope(|scope| {
        scope.spawn(|| test(Front::App));
        test(Front::Fleet);
    });
}

/// Dereferences to its [`Team`].
pub struct Source<'a> {
    pub front: Front,
    pub fleet: Kubectl,
    team: Team<'a>,
}

impl<'a> Source<'a> {
    pub fn new(sandbox: &'a Sandbox, front: Front) -> Self {
        let (team, fleet) = (Team::on(sandbox, &[]), sandbox.within("fleet-local"));
        if front == Front::Fleet {
            fleet.apply(&team.repository.secret(&team.namespace)).ok();
            let spec = json!({
                "repo": team.repository.url,
                "branch": "main",
                "clientSecretName": team.namespace,
                "pollingInterval": "1s",
                "paths": ["live/*"],
                "targets": [{"clusterName": "local"}],
            });
            fleet
                .apply(&object(FLEET_API, "GitRepo", &team.namespace, spec))
                .ok();
        }
        Self { front, fleet, team }
    }

    /// The files of `live/NAME`. `settings` go in its fleet.yaml.
    pub fn folder(&self, name: &str, mut files: Files, settings: Value) -> Files {
        if self.front == Front::Fleet {
            let settings = settings.with("/defaultNamespace", self.namespace.as_str());
            files.push(("fleet.yaml".into(), settings.to_string()));
        }
        files
            .into_iter()
            .map(|(path, text)| (format!("live/{name}/{path}"), text))
            .collect()
    }

    pub fn plain(&self, name: &str, objects: &[Value], settings: Value) -> Files {
        self.folder(name, vec![("all.yaml".into(), yaml(objects))], settings)
    }

    /// Makes `files` all that `live` holds, and gives the commit.
    pub fn commit(&self, files: &Files) -> String {
        _ = fs::remove_dir_all(self.repository.pull().join("live"));
        let mark = unique("commit");
        let clone = self.repository.git(&["rev-parse", "--show-toplevel"]);
        for (path, text) in files.iter().chain([&("README".into(), mark)]) {
            let path = std::path::Path::new(clone.trim()).join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        self.repository.push("Change")
    }

    /// Makes or changes the App `name`, which follows `live/FOLDER`.
    pub fn point_app(&self, name: &str, folder: &str) {
        let spec = json!({"source": {"git": {"path": format!("live/{folder}")}}, "syncPolicy": {"selfHeal": true}});
        self.apply(&self.app(spec).with("/metadata/name", name))
            .ok();
    }

    /// Commits the folder `cart` alone, and has it looked at.
    pub fn release(&self, files: &Files) -> String {
        let commit = self.commit(files);
        if self.front == Front::App {
            self.point_app("cart", "cart");
            self.refresh();
        }
        commit
    }

    /// Releases plain manifests, and waits until they run.
    #[track_caller]
    pub fn deliver(&self, objects: &[Value], settings: Value) {
        self.await_ready(&self.release(&self.plain("cart", objects, settings)));
    }

    pub fn deployments(&self) -> Vec<Value> {
        self.fleet.list(&format!(
            "bundledeployments -A -l fleet.cattle.io/repo-name={}",
            self.namespace
        ))
    }

    /// Waits until every App or deployment runs `commit`, and has nothing left to prune.
    #[track_caller]
    pub fn await_ready(&self, commit: &str) {
        eventually(&format!("{:?} to run {commit}", self.front), || {
            let all = match self.front {
                Front::App => self.list(APPS),
                Front::Fleet => self.deployments(),
            };
            let runs = |object: &Value| {
                let (metadata, status) = (&object["metadata"], &object["status"]);
                let is_current = match self.front {
                    Front::App => {
                        status["revision"] == commit
                            && status["observedGeneration"] == metadata["generation"]
                    }
                    Front::Fleet => {
                        metadata["labels"]["fleet.cattle.io/commit"] == commit
                            && status["appliedDeploymentID"] == object["spec"]["stagedDeploymentID"]
                            && status["awaitsPrune"].is_null()
                    }
                };
                is_current && condition(status, "Ready")["status"] == "True"
            };
            match all.iter().find(|object| !runs(object)) {
                None if !all.is_empty() => Ok(()),
                behind => {
                    Err(json!(behind.map(|object| [
                        &object["metadata"]["name"],
                        &object["status"]
                    ])))
                }
            }
        });
    }

    /// Waits until an App's or a deployment's status holds `text`.
    #[track_caller]
    pub fn await_message(&self, text: &str) {
        eventually(&format!("{:?} to say {text:?}", self.front), || {
            let all = match self.front {
                Front::App => self.list(APPS),
                Front::Fleet => self.deployments(),
            };
            let said =
                Value::from_iter(all.iter().map(|object| object["status"].clone())).to_string();
            said.contains(text).then_some(()).ok_or(said)
        });
    }

    /// Deletes the App `cart` with its objects, or the GitRepo, and waits until that is done.
    #[track_caller]
    pub fn remove(&self) {
        if self.front == Front::App {
            self.run("delete", "--cascade")
                .ok()
                .prints(&["Deleted the App"]);
            return;
        }
        self.fleet
            .kubectl(&format!("delete gitrepo {}", self.namespace))
            .ok();
        self.await_records(&[]);
    }

    /// Waits until the agent has a record of these folders, and of no other.
    #[track_caller]
    pub fn await_records(&self, folders: &[&str]) {
        let prefix = format!("{}-live-", self.namespace);
        eventually("the agent's records", || {
            let records = self
                .sandbox
                .within("tidegate-system")
                .list("secrets -l tidegate.io/fleet-record");
            let names = records.iter().filter_map(|record| {
                record["metadata"]["annotations"]["tidegate.io/bundle-deployment"]
                    .as_str()?
                    .strip_prefix(&prefix)
            });
            let names = BTreeSet::from_iter(names);
            (names == folders.iter().copied().collect())
                .then_some(())
                .ok_or(format!("{names:?}"))
        });
    }

    /// `Null` once the object is gone or going. `target` is `PLURAL/NAME`.
    pub fn uid(&self, target: &str) -> Value {
        let mut metadata = self.read(target)["metadata"].take();
        match metadata["deletionTimestamp"].is_null() {
            true => metadata["uid"].take(),
            false => Value::Null,
        }
    }
}

impl<'a> Deref for Source<'a> {
    type Target = Team<'a>;

    fn deref(&self) -> &Team<'a> {
        &self.team
    }
}

impl Drop for Source<'_> {
    /// A GitRepo that is left would poll for as long as the shared sandbox lives.
    fn drop(&mut self) {
        if self.front == Front::Fleet {
            _ = self.fleet.kubectl(&format!(
                "delete gitrepo {} --ignore-not-found",
                self.namespace
            ));
        }
    }
}

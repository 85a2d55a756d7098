//! An App, a staging environment, a Fleet Bundle and a promotion step.

use serde_json::{Value, json};

use super::EXEMPT;
use super::path::{Path, REPOSITORY, State, Verdict};
use crate::support::fixtures::{self, With};
use crate::support::gitea::{self, Repository};
use crate::support::{Kubectl, Run, Sandbox, eventually_eq, unique};

enum Source {
    App(Repository),
    Staging,
    Fleet,
}

/// A module that delivers whole sets, and says in its Ready condition what holds one.
struct Delivery {
    source: Source,
    name: String,
    /// Where the App, environment or Bundle is.
    home: (String, Kubectl),
    /// Where its objects go.
    target: (String, Kubectl),
    running: Option<State>,
    sent: Option<State>,
    /// The App's refresh that asked for what was sent.
    refresh: String,
}

pub fn paths<'a>(sandbox: &Sandbox, namespace: Option<&str>) -> Vec<Box<dyn Path + 'a>> {
    let place = |name: &str| (name.to_owned(), sandbox.within(name));
    let target = |environment| match namespace {
        Some(name) => place(name),
        None => place(&sandbox.tenant_in("target", environment).namespace),
    };
    let delivery = |source, home, target| -> Box<dyn Path> {
        let (name, refresh) = (unique("cart"), String::new());
        Box::new(Delivery {
            source,
            name,
            home,
            target,
            running: None,
            sent: None,
            refresh,
        })
    };
    let repository = gitea::shared().repository("app", &[("README", "")]);
    let app = target("prod");
    app.1.apply(&repository.secret("git")).ok();
    let account = format!("--serviceaccount={}:tidegate-deployer", app.0);
    (app.1.kubectl(&format!(
        "create rolebinding deployer --clusterrole=edit {account}"
    )))
    .ok();
    let staging = target("prod");
    vec![
        delivery(Source::App(repository), app.clone(), app),
        delivery(Source::Staging, staging.clone(), staging),
        // Only the Cluster is in prod, so admission does not stand in for the manager.
        delivery(Source::Fleet, place("fleet-local"), target("ungated")),
        Box::new(Promotion::new(
            place(&sandbox.tenant("pipeline").namespace),
            target("prod"),
        )),
    ]
}

impl Delivery {
    fn resource(&self) -> String {
        let plural = match self.source {
            Source::App(_) => "apps.cd.wardn.space",
            Source::Staging => "devstagingenvironments",
            Source::Fleet => "bundles.fleet.cattle.io",
        };
        format!("{plural}/{}", self.name)
    }
}

impl Path for Delivery {
    fn name(&self) -> &'static str {
        match self.source {
            Source::App(_) => "app",
            Source::Staging => "staging",
            Source::Fleet => "fleet",
        }
    }

    fn override_namespaces(&self) -> Vec<String> {
        vec![self.home.0.clone()]
    }

    fn send(&mut self, state: State) {
        let name = &self.name;
        let manifests =
            Vec::from_iter(state.objects(name).iter().map(Value::to_string)).join("\n---\n");
        let owner = match &self.source {
            Source::App(repository) => {
                self.refresh = repository.commit(&[("app/all.yaml", &manifests)]);
                let git = json!({"repoURL": repository.url, "branch": "main", "path": "app", "credentialRef": "git"});
                let spec = json!({"source": {"type": "Git", "git": git}, "destination": {"namespace": self.target.0},
                    "syncPolicy": {"automated": true, "prune": true}});
                fixtures::object("cd.wardn.space/v1alpha1", "App", name, spec)
                    .annotated("tidegate.io/refreshed-at", &self.refresh)
            }
            Source::Staging => {
                let spec = json!({"deployment": {"image": state.image(), "port": 8080}, "service": {"port": state.setting},
                    "ingress": {"enabled": state.has_extra, "host": format!("{name}.test")}});
                fixtures::object(
                    "apps.example.com/v1alpha1",
                    "DevStagingEnvironment",
                    name,
                    spec,
                )
            }
            Source::Fleet => {
                let spec = json!({"defaultNamespace": self.target.0, "targets": [{"clusterName": "local"}],
                    "resources": [{"name": "all.yaml", "content": manifests}]});
                fixtures::object("fleet.cattle.io/v1alpha1", "Bundle", name, spec)
            }
        };
        self.home.1.apply(&owner).ok();
        self.sent = Some(state);
    }

    fn verdict(&mut self) -> Option<Verdict> {
        let owner = self.home.1.get(&self.resource());
        let status = &owner["status"];
        let is_current = status["observedGeneration"] == owner["metadata"]["generation"]
            && status["observedRefresh"].as_str().unwrap_or_default() == self.refresh;
        let mut conditions = status["conditions"]
            .as_array()
            .filter(|_| is_current)?
            .iter();
        let ready = conditions.find(|condition| condition["type"] == "Ready")?;
        if ready["reason"] == "HeldByGate" {
            return Some(Verdict::of_message(ready["message"].as_str()?));
        }
        (ready["status"] == "True" && self.sent?.is_deployed(&self.target.1, &self.name))
            .then_some(Verdict::Allowed)
    }

    fn finish(&mut self, kept: bool) {
        if kept {
            self.running = self.sent;
        }
        let Some(running) = self.running else {
            assert_eq!(
                self.target
                    .1
                    .list("deployments,configmaps -l delivery.tidegate.io/watched")
                    .len(),
                0
            );
            self.home
                .1
                .kubectl(&format!("delete {}", self.resource()))
                .ok();
            if let Source::App(repository) = &self.source {
                repository.commit(&[("app/all.yaml", "")]);
            }
            return;
        };
        if !kept {
            // Had any of the held change gone through, this would be a change too, and be held.
            self.send(running);
            eventually_eq(
                "the held change to be withdrawn",
                Some(Verdict::Allowed),
                || self.verdict(),
            );
        }
        if self.target.0 != EXEMPT {
            running.await_healthy(&self.target.1, &self.name);
        }
    }
}

/// A Pipeline of one environment. The test syncs its repository, as Argo CD or Flux would.
struct Promotion {
    repository: Repository,
    home: (String, Kubectl),
    target: (String, Kubectl),
    /// The Bundles that were verified, oldest first.
    verified: Vec<(String, State)>,
    sent: Option<(String, State)>,
}

impl Promotion {
    fn new(home: (String, Kubectl), target: (String, Kubectl)) -> Self {
        let deployment = fixtures::deployment("cart", REPOSITORY).to_string();
        let files = [
            ("prod/kustomization.yaml", "resources: [cart.yaml]\n"),
            ("prod/cart.yaml", &deployment),
        ];
        let repository = gitea::shared().repository("gitops", &files);
        let git = json!({"url": repository.url, "branch": "main", "provider": "gitea", "secretRef": {"name": "git"}});
        let health = json!({"resource": {"namespace": target.0, "name": "cart"}});
        let spec = json!({"git": git, "environments": [{"name": "prod", "path": "prod", "health": health}]});
        home.1.apply(&repository.secret("git")).ok();
        home.1
            .apply(&fixtures::object(
                "kardinal.io/v1alpha1",
                "Pipeline",
                "cart",
                spec,
            ))
            .ok();
        Self {
            repository,
            home,
            target,
            verified: Vec::new(),
            sent: None,
        }
    }

    fn step(&self) -> Value {
        let (bundle, _) = self.sent.as_ref().unwrap();
        let steps = self
            .home
            .1
            .list(&format!("promotionsteps -l kardinal.io/bundle={bundle}"));
        steps
            .first()
            .map(|step| step["status"].clone())
            .unwrap_or_default()
    }
}

impl Path for Promotion {
    fn name(&self) -> &'static str {
        "promotion"
    }

    fn override_namespaces(&self) -> Vec<String> {
        vec![self.home.0.clone(), self.target.0.clone()]
    }

    fn send(&mut self, state: State) {
        let name = unique("bundle");
        let mut bundle = fixtures::bundle(&name, "cart", REPOSITORY, state.version);
        let current = self.verified.last();
        if current.is_some_and(|(_, current)| current.setting != state.setting) {
            let commit = self.repository.git(&["rev-parse", "HEAD"]);
            let config = json!({"gitRepo": self.repository.url, "commitSHA": commit.trim()});
            bundle = bundle
                .with("/spec/type", "mixed")
                .with("/spec/configRef", config);
        }
        let is_earlier = self
            .verified
            .iter()
            .rev()
            .skip(1)
            .any(|(_, earlier)| *earlier == state);
        if is_earlier {
            let line = format!("rollback cart --env prod -n {}", self.home.0);
            self.home.1.tidegate(&line).run().ok();
            let rollbacks = self
                .home
                .1
                .list("bundles.kardinal.io -l kardinal.io/rollback");
            self.sent = Some((
                rollbacks[0]["metadata"]["name"]
                    .as_str()
                    .unwrap()
                    .to_owned(),
                state,
            ));
        } else {
            self.home.1.apply(&bundle).ok();
            self.sent = Some((name, state));
        }
    }

    fn verdict(&mut self) -> Option<Verdict> {
        let step = self.step();
        let message = step["message"].as_str()?;
        match step["state"].as_str()? {
            "HealthChecking" => Some(Verdict::Allowed),
            "Pending" if message.contains("held by") => Some(Verdict::of_message(message)),
            _ => None,
        }
    }

    fn finish(&mut self, kept: bool) {
        let (bundle, state) = self.sent.clone().unwrap();
        if !kept || self.target.0 == EXEMPT {
            self.home
                .1
                .kubectl(&format!("delete bundles.kardinal.io/{bundle}"))
                .ok();
            return;
        }
        let mut sync = self.target.1.command("apply --kustomize");
        sync.arg(self.repository.pull().join("prod")).run().ok();
        eventually_eq("the step to be verified", "Verified", || {
            self.step()["state"].take()
        });
        state.await_healthy(&self.target.1, "cart");
        self.verified.push((bundle, state));
    }
}

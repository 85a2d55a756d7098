//! An app with a repository, two environments and a Pipeline.

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::fixtures;
use crate::support::gitea::{self, Repository};
use crate::support::{self, Output, Run, Sandbox, Tenant, eventually, need};

pub const IMAGE: &str = "registry.test/shop/cart";
pub const KUSTOMIZATION: &str = "\
# Promotions edit this file.
resources:
    - ../../base

images:
    - name: registry.test/shop/cart
      newTag: v0   # what runs here
";

/// The Pipeline `cart` lives in the namespace of `test`.
pub struct App<'a> {
    pub sandbox: &'a Sandbox,
    pub repository: Repository,
    pub test: Tenant<'a>,
    pub prod: Tenant<'a>,
}

impl App<'static> {
    pub fn shared() -> Self {
        Self::on(support::shared())
    }
}

impl<'a> App<'a> {
    pub fn on(sandbox: &'a Sandbox) -> Self {
        let deployment = fixtures::deployment("cart", IMAGE).to_string();
        let files = [
            ("base/kustomization.yaml", "resources: [cart.yaml]\n"),
            ("base/cart.yaml", &deployment),
            ("envs/test/kustomization.yaml", KUSTOMIZATION),
            ("envs/prod/kustomization.yaml", KUSTOMIZATION),
        ];
        need(&["kustomize"]);
        let repository = gitea::shared().repository("gitops", &files);
        let app = Self {
            sandbox,
            test: sandbox.tenant("test"),
            prod: sandbox.tenant("prod"),
            repository,
        };
        app.create("secrets", &app.repository.secret("git"));
        app
    }

    fn tenant(&self, stage: &str) -> &Tenant<'a> {
        if stage == "test" {
            &self.test
        } else {
            &self.prod
        }
    }

    /// The environment `test` or `prod` under its unique name, with more fields merged in.
    pub fn stage(&self, stage: &str, more: Value) -> Value {
        let Tenant {
            namespace,
            environment,
            ..
        } = self.tenant(stage);
        let health = json!({"resource": {"namespace": namespace, "name": "cart"}});
        let mut whole =
            json!({"name": environment, "path": format!("envs/{stage}"), "health": health});
        json_patch::merge(&mut whole, &more);
        whole
    }

    pub fn pipeline(&self, name: &str, environments: &[Value]) -> Value {
        let git = json!({"url": self.repository.url, "branch": "main", "provider": "gitea", "secretRef": {"name": "git"}});
        fixtures::object(
            "kardinal.io/v1alpha1",
            "Pipeline",
            name,
            json!({"git": git, "environments": environments}),
        )
    }

    pub fn start(&self, environments: &[Value]) {
        self.create("pipelines", &self.pipeline("cart", environments));
    }

    /// Creates a Bundle that is named after its tag.
    pub fn release(&self, tag: &str) {
        self.create("bundles", &fixtures::bundle(tag, "cart", IMAGE, tag));
    }

    /// Starts a Pipeline of its own for a Bundle of the same name, whose tag is `2.10`.
    pub fn launch(&self, pipeline: &Value) {
        let name = pipeline["metadata"]["name"].as_str().unwrap();
        self.create("pipelines", pipeline);
        self.create("bundles", &fixtures::bundle(name, name, IMAGE, "2.10"));
    }

    #[track_caller]
    pub fn create(&self, plural: &str, object: &Value) {
        self.sandbox.post(&self.path(plural), object).unwrap();
    }

    /// `target` is a plural, and perhaps `/NAME`.
    pub fn read(&self, target: &str) -> Value {
        self.sandbox
            .request(Method::GET, &self.path(target))
            .send()
            .unwrap()
            .json()
            .unwrap()
    }

    /// Waits until the text at a JSON pointer holds `wanted`, and returns the object.
    #[track_caller]
    pub fn await_field(&self, target: &str, pointer: &str, wanted: &str) -> Value {
        eventually(&format!("{wanted:?} at {pointer} of {target}"), || {
            let object = self.read(target);
            let found = object
                .pointer(pointer)
                .map(Value::to_string)
                .unwrap_or_default();
            if found.contains(wanted) {
                Ok(object)
            } else {
                Err(object["status"].clone())
            }
        })
    }

    /// Waits until a Bundle's step is in `state` and says `message`, and returns its status.
    #[track_caller]
    pub fn await_step(&self, bundle: &str, stage: &str, state: &str, message: &str) -> Value {
        let environment = &self.tenant(stage).environment;
        let steps = format!(
            "promotionsteps?labelSelector=kardinal.io/bundle={bundle},kardinal.io/environment={environment}"
        );
        eventually(
            &format!("{bundle} to be {state} in {stage}, saying {message:?}"),
            || {
                let status = self.read(&steps)["items"][0]["status"].clone();
                let is_wanted = status["state"] == state
                    && status["message"].as_str().unwrap().contains(message);
                assert!(
                    is_wanted || status["phase"] != "Failed",
                    "{bundle} failed in {stage}: {status}"
                );
                if is_wanted { Ok(status) } else { Err(status) }
            },
        )
    }

    #[track_caller]
    pub fn await_bundle(&self, bundle: &str, phase: &str) -> Value {
        self.await_field(&format!("bundles/{bundle}"), "/status/phase", phase)
    }

    /// Does what Argo CD or Flux would.
    pub fn sync(&self, stage: &str) -> Output {
        let folder = self.repository.pull().join("envs").join(stage);
        self.tenant(stage)
            .command("apply --kustomize")
            .arg(folder)
            .run()
    }

    /// Syncs a Bundle once it is written, and waits until it is verified.
    #[track_caller]
    pub fn roll_out(&self, bundle: &str, stage: &str) {
        self.await_step(bundle, stage, "HealthChecking", "");
        self.sync(stage).ok();
        self.await_step(bundle, stage, "Verified", "");
    }

    /// In prod.
    pub fn let_deployer_edit_applications(&self) {
        self.prod
            .kubectl("create role editor --verb=get,patch --resource=applications.argoproj.io")
            .ok();
        let account = format!("--serviceaccount={}:tidegate-deployer", self.test.namespace);
        self.prod
            .kubectl(&format!(
                "create rolebinding editor --role=editor {account}"
            ))
            .ok();
    }

    pub fn kustomization(&self, stage: &str) -> String {
        self.repository
            .read(&format!("envs/{stage}/kustomization.yaml"))
    }

    pub fn tidegate(&self, line: &str) -> Output {
        self.test
            .tidegate(line)
            .args(["-n", &self.test.namespace])
            .run()
    }

    fn path(&self, target: &str) -> String {
        let group = if target == "secrets" {
            "api/v1"
        } else {
            "apis/kardinal.io/v1alpha1"
        };
        format!("/{group}/namespaces/{}/{target}", self.test.namespace)
    }
}

pub fn with_tag(tag: &str) -> String {
    KUSTOMIZATION.replace("v0", tag)
}

pub fn kardinal(kind: &str, name: &str, spec: Value) -> Value {
    fixtures::object("kardinal.io/v1alpha1", kind, name, spec)
}

pub fn reviewed() -> Value {
    json!({"approval": "pr-review"})
}

//! The gates under policies/, offline and on the real API server.

use std::fs;
use std::path::{Path, PathBuf};

use reqwest::Method;
use serde_json::{Value, json};

use super::{Folder, in_repository};
use crate::support::fixtures::{self, WORKLOAD_KINDS, With, workload};
use crate::support::{self, Run, Sandbox, Signal, eventually};

fn yaml_files(folder: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(in_repository(folder))
        .unwrap()
        .map(|it| it.unwrap().path());
    let mut files: Vec<_> = entries
        .filter(|it| it.extension().is_some_and(|it| it == "yaml"))
        .collect();
    files.sort();
    files
}

fn read(path: &Path) -> Value {
    serde_saphyr::from_slice(&fs::read(path).unwrap()).unwrap()
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

#[test]
fn every_gate_is_listed_and_passes_its_cases() {
    let readme = fs::read_to_string(in_repository("policies/README.md")).unwrap();
    for file in yaml_files("policies") {
        let name = file.file_stem().unwrap().to_str().unwrap();
        assert!(
            readme.contains(&format!("[{name}]({name}.yaml)")),
            "{name} is not in the README"
        );
        let suite = read(&in_repository(&format!("policies/tests/{name}.test.yaml")));
        for allowed in [true, false] {
            let is_such = |case: &Value| {
                case["expect"]["gate"] == name && case["expect"]["allowed"] == allowed
            };
            assert!(
                items(&suite["cases"]).iter().any(is_such),
                "{name} has no case with allowed: {allowed}"
            );
        }
    }
    let output = Folder::new()
        .command("test")
        .arg(in_repository("policies"))
        .run();
    output.ok().prints(&[" 0 failed"]).never_says("warning");
}

#[test]
fn the_rules_read_every_workload_kind() {
    let container = json!({
        "name": "app",
        "image": "registry.example.com/cart:1.0.0",
        "resources": {"limits": {"cpu": 1, "memory": "1Gi"}},
        "securityContext": {
            "allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "runAsNonRoot": true,
            "capabilities": {"drop": ["ALL"]}, "seccompProfile": {"type": "RuntimeDefault"},
        },
    });
    let hardened = |kind: &str| {
        let (object, template) = match (workload(kind, "cart", "-"), kind) {
            (pod, "Pod") => (pod, ""),
            (job, "Job") => (
                job.with("/spec/activeDeadlineSeconds", 60),
                "/spec/template",
            ),
            (cron, "CronJob") => (
                cron.with("/spec/jobTemplate/spec/activeDeadlineSeconds", 60),
                "/spec/jobTemplate/spec/template",
            ),
            (other, _) => (other, "/spec/template"),
        };
        (object.with(&format!("{template}/spec/containers/0"), container.clone()))
            .with(&format!("{template}/spec/serviceAccountName"), "cart")
            .labelled("app.kubernetes.io/name", "cart")
            .labelled("team", "shop")
    };
    let reference = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "cart"});
    let borrowing = hardened("Rollout").with("/spec", json!({"workloadRef": reference}));
    let folder = Folder::new();
    folder.write_all(
        "good.yaml",
        &[&WORKLOAD_KINDS.map(hardened)[..], &[borrowing]].concat(),
    );
    folder.write_all(
        "bad.yaml",
        &WORKLOAD_KINDS.map(|kind| workload(kind, "cart", "cart")),
    );
    let check = |flags: &str| {
        folder
            .command(&format!("check {flags} -o json -p"))
            .arg(in_repository("policies"))
            .run()
    };

    let clean = check("-f good.yaml -e dev");
    clean
        .ok()
        .says(&["no release gate lists the environment dev"]);
    assert_eq!(
        clean.stderr.matches("warning").count(),
        1,
        "{}",
        clean.stderr
    );
    for entry in items(&check("-f good.yaml -f bad.yaml -e prod").exits(1).json()) {
        assert!(
            items(&entry["results"])
                .iter()
                .all(|it| it["result"] != "error"),
            "{entry}"
        );
    }
    for entry in items(&check("-f bad.yaml -e dev").exits(1).json()) {
        let passed = items(&entry["results"])
            .iter()
            .filter(|it| it["result"] == "pass");
        let passed: Vec<_> = passed
            .filter(|it| it["gate"] != "probes")
            .map(|it| &it["gate"])
            .collect();
        assert_eq!(
            passed,
            ["baseline-pod-security", "no-plaintext-secrets"],
            "{entry}"
        );
    }
}

#[test]
fn check_agrees_with_a_server_dry_run() {
    let sandbox = support::private(&[]);
    // The cases bring their own metric values and histories.
    if sandbox.dir.join("processes/controller.json").exists() {
        sandbox.stop("controller", Signal::KILL);
    }
    sandbox
        .apply(&fixtures::crd("argoproj.io", "v1alpha1", "Rollout"))
        .ok();
    sandbox.kubectl("create clusterrolebinding all --clusterrole=cluster-admin --group=system:authenticated").ok();
    for environment in ["dev", "staging"] {
        sandbox
            .apply(&fixtures::namespace(
                &format!("shop-{environment}"),
                environment,
            ))
            .ok();
    }
    let applied = sandbox
        .command("apply --dry-run=server -f")
        .arg(in_repository("policies"))
        .run();
    applied.ok().never_says("Warning");

    let mut compared = 0;
    for file in yaml_files("policies/tests") {
        let suite = read(&file);
        let cases: Vec<_> = items(&suite["cases"])
            .iter()
            .filter(|it| it["at"].is_null())
            // A server asks a registry, and takes no stated facts.
            .filter(|case| {
                items(&case["facts"])
                    .iter()
                    .all(|fact| fact["kind"] != "ImageFacts")
            })
            .collect();
        let path = |it: &Value| file.with_file_name(it.as_str().unwrap());
        let policies: Vec<_> = items(&suite["policies"]).iter().map(path).collect();
        for case in cases {
            Server(&sandbox).compare(case, &policies);
            compared += 1;
        }
    }
    assert!(compared > 70, "only {compared} cases were compared");
}

struct Server<'a>(&'a Sandbox);

impl Server<'_> {
    fn compare(&self, case: &Value, policies: &[PathBuf]) {
        let (namespaces, facts): (Vec<_>, Vec<_>) = items(&case["facts"])
            .iter()
            .cloned()
            .partition(|it| it["kind"] == "Namespace");
        let environment = case["environment"].as_str().unwrap();
        let namespace = namespaces
            .first()
            .cloned()
            .unwrap_or(fixtures::namespace("default", ""));
        let namespace = namespace.labelled("tidegate.io/environment", environment);
        let offline = offline_verdict(
            case,
            policies,
            &[&facts[..], std::slice::from_ref(&namespace)].concat(),
        );
        assert_eq!(
            offline["allowed"], case["expect"]["allowed"],
            "{}",
            case["name"]
        );

        self.send(Method::PUT, "/api/v1/namespaces/default", &namespace)
            .unwrap();
        let texts = policies.iter().map(|it| fs::read_to_string(it).unwrap());
        let mut stored: Vec<Value> = texts
            .flat_map(|it| serde_saphyr::from_multiple(&it).unwrap())
            .collect();
        stored.retain(|it| !facts.iter().any(|fact| address(fact) == address(it)));
        stored.extend(facts.into_iter().chain(case.get("old").cloned()));
        stored.iter().for_each(|it| self.store(it));
        self.0.settle();
        eventually(&format!("the server to agree on {}", case["name"]), || {
            let answer = self.dry_run(case);
            let denial = answer.as_ref().err().map_or("", String::as_str);
            let says = |it: &Value| {
                denial.contains(&format!(
                    "{} (org): {}",
                    text(&it["gate"]),
                    text(&it["message"])
                ))
            };
            let mut failed = items(&offline["results"])
                .iter()
                .filter(|it| it["result"] != "pass");
            let agrees = if offline["allowed"] == true {
                answer.is_ok()
            } else {
                failed.all(says)
            };
            agrees
                .then_some(())
                .ok_or(format!("check: {offline}\nserver: {answer:?}"))
        });
        for object in &stored {
            self.send(Method::DELETE, &address(object), &json!({}))
                .unwrap();
        }
    }

    fn dry_run(&self, case: &Value) -> Result<(), String> {
        let (method, path) = match case.get("old") {
            Some(old) => (Method::PUT, address(old)),
            None => (Method::POST, collection(&case["object"])),
        };
        let mut request = self
            .0
            .request(method, &format!("{path}?dryRun=All&fieldValidation=Strict"));
        request = request.header("Impersonate-User", case["as"].as_str().unwrap_or("nobody"));
        for group in items(&case["groups"]) {
            request = request.header("Impersonate-Group", text(group));
        }
        outcome(request.json(&case["object"])).map(drop)
    }

    /// Writes as a user whom gates do not judge, with the status too.
    fn store(&self, object: &Value) {
        let created = self
            .send(Method::POST, &collection(object), object)
            .unwrap();
        if let Some(status) = object.get("status") {
            let path = format!("{}/status", address(object));
            self.send(Method::PUT, &path, &created.with("/status", status.clone()))
                .unwrap();
        }
    }

    fn send(&self, method: Method, path: &str, body: &Value) -> Result<Value, String> {
        let request = self.0.request(method, path).json(body);
        outcome(request.header("Impersonate-User", "system:kube-controller-manager"))
    }
}

fn offline_verdict(case: &Value, policies: &[PathBuf], facts: &[Value]) -> Value {
    let folder = Folder::new();
    folder.write_all("facts.yaml", facts);
    folder.write("new.yaml", &case["object"]);
    let mut command = folder.command("check -f new.yaml -o json --as");
    command.arg(case["as"].as_str().unwrap_or("nobody"));
    for group in items(&case["groups"]) {
        command.args(["--as-group", text(group)]);
    }
    for path in policies {
        command.arg("-p").arg(path);
    }
    if let Some(old) = case.get("old") {
        folder.write("old.yaml", old);
        command.args(["--old", "old.yaml"]);
    }
    command.args(["-p", "facts.yaml"]).run().json()[0].take()
}

fn outcome(request: reqwest::blocking::RequestBuilder) -> Result<Value, String> {
    let response = request.send().unwrap();
    let accepted = response.status().is_success();
    let body = response.text().unwrap();
    let json: Value = serde_json::from_str(&body).map_err(|_| body)?;
    if accepted {
        Ok(json)
    } else {
        Err(text(&json["message"]).to_owned())
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn collection(object: &Value) -> String {
    let (api_version, kind) = (text(&object["apiVersion"]), text(&object["kind"]));
    let root = if api_version == "v1" { "api" } else { "apis" };
    let plural = format!("{}s", kind.to_lowercase()).replace("historys", "histories");
    let namespace = object["metadata"]["namespace"]
        .as_str()
        .unwrap_or("default");
    match kind {
        "ChangeWindow" => format!("/{root}/{api_version}/{plural}"),
        _ => format!("/{root}/{api_version}/namespaces/{namespace}/{plural}"),
    }
}

fn address(object: &Value) -> String {
    format!(
        "{}/{}",
        collection(object),
        text(&object["metadata"]["name"])
    )
}

#[test]
fn docker_hub_can_be_allowed_however_an_image_is_spelt() {
    let folder = Folder::new();
    let gate = fs::read_to_string(in_repository("policies/allowed-registries.yaml")).unwrap();
    folder.write(
        "gate.yaml",
        gate.replace("mirror.example.com/", "docker.io/library/"),
    );
    for (image, code) in [
        ("nginx:1", 0),
        ("library/nginx:1", 0),
        ("docker.io/nginx:1", 0),
        ("index.docker.io/library/nginx:1", 0),
        ("shop/nginx:1", 1),
        ("localhost/nginx:1", 1),
        ("docker.io.example/library/nginx:1", 1),
    ] {
        folder.write("web.yaml", workload("Deployment", "web", image));
        let verdict = folder.run("check -f web.yaml -p gate.yaml -e prod");
        verdict
            .exits(code)
            .prints(&[["allowed", image][code as usize]]);
    }
}

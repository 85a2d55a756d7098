//! What an agent does with each option, on the sandbox's own cluster.

use serde_json::{Value, json};

use super::agent_rig::{API, Api, FAIL, FLEET, chart, config_map, files, secret};
use crate::support::fixtures::{With, crd, deployment, object, workload};
use crate::support::{Sandbox, Tenant, eventually, eventually_eq, need, shared, unique, until};

/// A Bundle for the local cluster, whose objects go to a tenant's namespace.
struct Local<'a> {
    name: String,
    fleet: Api,
    deployments: Api,
    shop: Api,
    tenant: Tenant<'a>,
}

impl<'a> Local<'a> {
    fn new(sandbox: &'a Sandbox) -> Self {
        let (fleet, tenant) = (Api::of(sandbox).within(FLEET), sandbox.tenant("fleet"));
        Self {
            name: unique("shop"),
            deployments: fleet.deployments_of("local"),
            shop: fleet.within(&tenant.namespace),
            fleet,
            tenant,
        }
    }

    #[track_caller]
    fn apply(&self, resources: Value, options: Value) {
        let mut spec = json!({"defaultNamespace": self.tenant.namespace, "resources": resources, "targets": [{"clusterName": "local"}]});
        json_patch::merge(&mut spec, &options);
        self.fleet.apply(&object(API, "Bundle", &self.name, spec));
    }

    fn deployment(&self) -> Value {
        self.deployments
            .find(&format!("bundledeployment/{}", self.name))
    }

    #[track_caller]
    fn await_state(&self, state: &str, texts: &[&str]) -> Value {
        self.deployments.await_state(&self.name, state, texts)
    }

    #[track_caller]
    fn await_value(&self, map: &str, value: &str) {
        eventually_eq(map, value, || {
            self.shop.find(&format!("configmap/{map}"))["data"]["value"].clone()
        });
    }

    /// Returns once the agent is done with it.
    fn delete(&self) {
        self.fleet.delete(&format!("bundle/{}", self.name));
        let record = format!("secret/tidegate-record-{}", self.name);
        until("the agent to forget it", || {
            !self.fleet.within("tidegate-system").has(&record)
        });
    }
}

#[test]
fn objects_are_stamped_watched_pruned_and_removed() {
    let sandbox = shared();
    let it = Local::new(sandbox);
    let definition = crd(&format!("{}.example", it.name), "v1", "Widget");
    let definition_name = format!("crd/{}", definition["metadata"]["name"].as_str().unwrap());
    let widget = object(
        &format!("{}.example/v1", it.name),
        "Widget",
        "idle",
        json!({}),
    );
    let mut objects = vec![
        deployment("cart", "cart:1").with("/spec/replicas", 1),
        config_map("a", "1"),
        definition,
        widget,
        config_map("b", "1"),
    ];
    let lenient = json!({
        "diff": {"comparePatches": [{"kind": "Deployment", "name": "cart", "jsonPointers": ["/spec/replicas"]}]},
        "ignore": {"conditions": [{"type": "Ready", "reason": "Idle"}]},
    });
    it.apply(files(&objects), lenient.clone());
    assert_eq!(it.await_state("Ready", &[])["resourceCounts"]["ready"], 5);
    let metadata = &it.shop.find("deployment/cart")["metadata"];
    assert_eq!(
        metadata["annotations"]["objectset.rio.cattle.io/id"],
        format!("default-{}", it.name)
    );
    assert_eq!(metadata["annotations"]["tidegate.io/deployer"], "fleet");

    let condition = |reason: &str| {
        let status = json!({"status": {"conditions": [{"type": "Ready", "status": "False", "reason": reason}]}});
        it.tenant
            .patch(
                &format!("widgets.{}.example/idle --subresource=status", it.name),
                &status,
            )
            .ok();
    };
    condition("Broken");
    it.await_state("NotReady", &["Widget"]);
    condition("Idle");
    it.shop
        .patch("deployment/cart", json!({"spec": {"replicas": 2}}));
    it.shop
        .patch("configmap/a", json!({"data": {"value": "edited"}}));
    it.shop.delete("configmap/b");
    let status = it.await_state("Modified", &["patch", "\"missing\":true"]);
    let key = |name: &str| json!({"apiVersion": "v1", "kind": "ConfigMap", "namespace": it.tenant.namespace, "name": name});
    let modified = json!([
        key("a").with("/patch", r#"{"data":{"value":"1"}}"#),
        key("b").with("/missing", true)
    ]);
    assert_eq!(status["modifiedStatus"], modified);

    it.apply(
        files(&objects),
        lenient.clone().with("/forceSyncGeneration", 1),
    );
    it.await_state("Ready", &["\"syncGeneration\":1"]);
    it.await_value("a", "1");
    it.await_value("b", "1");

    objects.pop();
    it.apply(files(&objects), lenient);
    until("b to be pruned", || it.shop.find("configmap/b").is_null());
    it.delete();
    assert!(it.shop.find("configmap/a").is_null() && it.shop.find("deployment/cart").is_null());
    assert!(!sandbox.find(&definition_name).is_null());
}

#[test]
fn a_namespace_is_made_labelled_enforced_and_deleted() {
    let sandbox = shared();
    let (it, namespace) = (Local::new(sandbox), unique("made"));
    let stray = config_map("a", "1").with("/metadata/namespace", "default");
    let options = |labels: Value| json!({"namespace": namespace, "namespaceLabels": labels, "deleteNamespace": true});
    let labels = || it.shop.find(&format!("namespace/{namespace}"))["metadata"]["labels"].clone();
    it.apply(
        files(std::slice::from_ref(&stray)),
        options(json!({"team": "shop", "tier": "1"})),
    );
    it.await_state("Ready", &[]);
    assert_eq!(
        it.shop.within(&namespace).find("configmap/a")["data"]["value"],
        "1"
    );
    assert_eq!(labels()["tier"], "1");

    let role = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": it.name}});
    it.apply(files(&[stray, role]), options(json!({"team": "shop"})));
    it.await_state("ErrApplied", &["is cluster-scoped"]);
    assert_eq!(
        labels(),
        json!({"team": "shop", "kubernetes.io/metadata.name": namespace})
    );

    it.delete();
    let left = it.shop.find(&format!("namespace/{namespace}"));
    assert!(left.is_null() || !left["metadata"]["deletionTimestamp"].is_null());
}

#[test]
fn a_restricted_bundle_goes_only_to_a_namespace_that_was_labelled_for_it() {
    let sandbox = shared();
    let it = Local::new(sandbox);
    let (namespace, labels) = (&it.tenant.namespace, json!({"team": "shop"}));
    let options = json!({
        "namespace": namespace,
        "namespaceLabels": labels,
        "allowedTargetNamespaceSelector": {"matchLabels": labels},
    });
    it.apply(files(&[config_map("a", "1")]), options);
    it.await_state("ErrApplied", &["allowedTargetNamespaceSelector"]);
    assert!(!it.shop.has("configmap/a"));
    it.shop.patch(
        &format!("namespace/{namespace}"),
        json!({}).labelled("team", "shop"),
    );
    it.await_value("a", "1");
}

#[test]
fn a_service_account_bounds_what_is_written() {
    let sandbox = shared();
    let (it, account) = (Local::new(sandbox), unique("deployer"));
    let options = json!({"serviceAccount": account});
    it.apply(files(&[config_map("a", "1")]), options.clone());
    it.await_state("ErrApplied", &["has no ServiceAccount tidegate-system/"]);

    sandbox
        .within("tidegate-system")
        .kubectl(&format!("create serviceaccount {account}"))
        .ok();
    it.tenant.user(
        &format!("system:serviceaccount:tidegate-system:{account}"),
        "edit",
    );
    it.apply(files(&[config_map("a", "2")]), options.clone());
    it.await_value("a", "2");

    let outside = config_map(&it.name, "1").with("/metadata/namespace", "default");
    it.apply(files(&[config_map("a", "3"), outside]), options);
    it.await_state("ErrApplied", &["forbidden", &account]);
    assert_eq!(it.shop.find("configmap/a")["data"]["value"], "2");
}

#[test]
fn a_release_waits_for_its_dependency_and_its_clusters_own_gates() {
    let sandbox = shared();
    let (base, it) = (Local::new(sandbox), Local::new(sandbox));
    let gate = it.tenant.freeze();
    let objects = [config_map("a", "1"), deployment("cart", "cart:1")];
    it.apply(files(&objects), json!({"dependsOn": [{"name": base.name}]}));
    it.await_state("WaitApplied", &["which is not on this cluster"]);

    base.apply(
        files(&[deployment("db", "db:1").with(FAIL, "fail")]),
        json!({}),
    );
    it.await_state("WaitApplied", &["which is NotReady"]);
    base.apply(files(&[deployment("db", "db:2")]), json!({}));
    it.await_state("WaitApplied", &["HeldByGate", &gate]);
    assert!(it.shop.find("configmap/a").is_null());
    it.tenant.lift(&gate);
    it.await_state("Ready", &[]);
}

#[test]
fn a_cycle_and_values_without_a_chart_are_named() {
    let sandbox = shared();
    let (one, other) = (Local::new(sandbox), Local::new(sandbox));
    let objects = || files(&[config_map("a", "1")]);
    one.apply(objects(), json!({"dependsOn": [{"name": other.name}]}));
    other.apply(objects(), json!({"dependsOn": [{"name": one.name}]}));
    let cycle = format!("a cycle: {0} -> {1} -> {0}", one.name, other.name);
    one.await_state("WaitApplied", &[&cycle]);

    other.apply(objects(), json!({"helm": {"values": {"a": 1}}}));
    other.await_state("ErrApplied", &["helm.values", "has no chart"]);
    other.apply(objects(), json!({}));
    one.await_state("Ready", &[]);
}

#[test]
fn a_pause_stops_the_correction_of_drift() {
    let sandbox = shared();
    let it = Local::new(sandbox);
    let apply = |paused: bool| {
        it.apply(
            files(&[config_map("a", "1")]),
            json!({"correctDrift": {"enabled": true}, "paused": paused}),
        );
        eventually_eq("the pause", paused, || {
            it.deployment()["spec"]["paused"] == true
        });
    };
    apply(false);
    it.await_state("Ready", &[]);
    apply(true);
    // The agent may not have heard of the pause when the first edit arrives.
    eventually("an edit to stand", || {
        it.shop
            .patch("configmap/a", json!({"data": {"value": "by hand"}}));
        let state = it.deployment()["status"]["display"]["state"].clone();
        (state == "Modified").then_some(()).ok_or(state)
    });
    apply(false);
    it.await_value("a", "1");
}

#[test]
fn a_chart_reads_its_cluster_and_runs_its_hooks() {
    need(&["helm"]);
    let sandbox = shared();
    let it = Local::new(sandbox);
    let hook = |name: &str, events: &str| {
        let job = workload("Job", name, "migrate:1").with("/spec/backoffLimit", 0);
        job.annotated("helm.sh/hook", events)
    };
    let release = |version: &str, migration: Value| {
        let objects = [
            config_map("a", &format!("{{{{ .Values.colour }}}} {version}")),
            config_map(
                "served",
                "{{ .Capabilities.APIVersions.Has `kardinal.io/v1alpha1/PolicyGate` }}",
            ),
            migration,
            hook("greet", "post-install").annotated("helm.sh/hook-delete-policy", "hook-succeeded"),
            hook("retreat", "pre-rollback"),
        ];
        let helm = json!({"values": {"colour": "red"}, "valuesFrom": [{"secretKeyRef": {"name": "local"}}]});
        it.apply(chart(&objects), json!({"helm": helm}));
    };
    let migration = hook("migrate", "pre-install,pre-upgrade");
    release("1", migration.clone());
    it.await_state("ErrApplied", &["helm.valuesFrom", "does not exist"]);
    it.shop
        .apply(&secret("local", "values.yaml", "colour: blue"));
    it.await_state("Ready", &[]);
    it.await_value("a", "blue 1");
    it.await_value("served", "true");
    let jobs = it.shop.list("job");
    assert_eq!(
        (jobs.len(), &jobs[0]["status"]["succeeded"]),
        (1, &json!(1))
    );

    release("2", migration.with(FAIL, "fail"));
    it.await_state("ErrApplied", &["the hook Job migrate: it failed"]);
    assert_eq!(it.shop.find("configmap/a")["data"]["value"], "blue 1");
    it.delete();
    assert!(it.shop.list("job").is_empty());
}

#[test]
fn an_atomic_release_that_fails_is_undone() {
    need(&["helm"]);
    let it = Local::new(shared());
    let release = |version: &str, fails: bool| {
        let cart = deployment("cart", &format!("cart:{version}"));
        let objects = [
            if fails { cart.with(FAIL, "fail") } else { cart },
            config_map("a", version),
            config_map(&format!("only-in-{version}"), "1"),
            config_map("retreat", version).annotated("helm.sh/hook", "post-rollback"),
        ];
        let seconds = if fails { 2 } else { 300 };
        let helm = json!({"atomic": true, "takeOwnership": true, "timeoutSeconds": seconds});
        it.apply(chart(&objects), json!({"helm": helm}));
    };
    let undone = ["cart is not ready", "helm.atomic has undone the release"];
    // A failed install takes away only what it created.
    it.shop.apply(&config_map("a", "0"));
    release("1", true);
    it.await_state("ErrApplied", &undone);
    assert!(it.shop.has("configmap/a") && !it.shop.has("configmap/only-in-1"));

    release("2", false);
    it.await_state("Ready", &[]);
    release("3", true);
    it.await_state("ErrApplied", &undone);
    let value = |name: &str| it.shop.find(&format!("configmap/{name}"))["data"]["value"].take();
    assert_eq!(
        json!(["a", "retreat", "only-in-2", "only-in-3"].map(value)),
        json!(["2", "2", "1", null])
    );
    let pod = &it.shop.find("deployment/cart")["spec"]["template"]["spec"];
    assert_eq!(pod["containers"][0]["image"], "cart:2");
    it.delete();
}

#[test]
fn wait_for_jobs_keeps_the_post_hooks_from_a_failed_job() {
    need(&["helm"]);
    let it = Local::new(shared());
    let job = workload("Job", "seed", "seed:1").with("/spec/backoffLimit", 0);
    let hook = config_map("after", "1").annotated("helm.sh/hook", "post-install");
    it.apply(
        chart(&[job.with(FAIL, "fail"), hook]),
        json!({"helm": {"waitForJobs": true}}),
    );
    it.await_state("ErrApplied", &["seed is not ready"]);
    assert!(!it.shop.has("configmap/after"));
    it.delete();
}

#[test]
fn what_is_taken_over_from_helm_is_removed_like_the_rest() {
    let sandbox = shared();
    let it = Local::new(sandbox);
    it.shop
        .apply(&config_map("a", "0").annotated("meta.helm.sh/release-name", "old"));
    it.apply(
        files(&[config_map("a", "1")]),
        json!({"helm": {"takeOwnership": true}}),
    );
    it.await_state("Ready", &[]);
    it.await_value("a", "1");
    it.delete();
    assert!(!it.shop.has("configmap/a"));
}

#[test]
fn a_held_release_cannot_relabel_its_namespace_out_of_the_freeze() {
    let sandbox = shared();
    let it = Local::new(sandbox);
    let freeze = it.tenant.freeze();
    let elsewhere = json!({"namespaceLabels": {"tidegate.io/environment": unique("dev")}});
    it.apply(files(&[deployment("cart", "cart:1")]), elsewhere);
    it.await_state("WaitApplied", &[&freeze]);
    let namespace = sandbox.get(&format!("namespace/{}", it.tenant.namespace));
    assert_eq!(
        namespace["metadata"]["labels"]["tidegate.io/environment"],
        *it.tenant.environment
    );
    it.delete();
}

#[test]
fn view_and_edit_read_no_kind_that_may_hold_a_secret() {
    let team = shared().tenant("roles");
    for (role, answer) in [
        ("view", "no"),
        ("edit", "no"),
        ("tidegate-fleet-reader", "yes"),
    ] {
        let user = team.user(&unique("user"), role);
        let may_list = |kind: &str| {
            user.kubectl(&format!("auth can-i list {kind}.fleet.cattle.io"))
                .stdout
                .trim()
                .to_owned()
        };
        eventually_eq("the right to GitRepos", "yes", || may_list("gitrepos"));
        assert_eq!(
            ["bundles", "bundledeployments"].map(may_list),
            [answer; 2],
            "{role}"
        );
    }
}

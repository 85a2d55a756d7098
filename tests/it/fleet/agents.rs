//! A manager and two more clusters. Three control planes are costly, so one test tells the whole
//! story, a chapter to a method.

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use reqwest::Method;
use serde_json::{Value, json};

use super::agent_rig::{
    API, Api, Downstream, FAIL, FLEET, assert_refused, chart, config_map, files, secret,
};
use crate::support::fixtures::{With, deployment, object, workload};
use crate::support::{Run, Sandbox, Signal, eventually, eventually_eq, need, private, until};

const HOME: &str = "cattle-fleet-system";
const ENVIRONMENT: &str = "tidegate.io/environment";
const IMAGE: &str = "/spec/jobTemplate/spec/template/spec/containers/0/image";

/// `dev` and the local cluster are the first partition, and `prod` is the second.
struct Fleet {
    dev: Downstream,
    prod: Downstream,
    manager: Api,
    sandbox: Sandbox,
    dev_name: String,
}

#[test]
fn three_clusters_register_roll_out_and_outlast_outages() {
    need(&["helm"]);
    let sandbox = private(&[]);
    let mut fleet = Fleet {
        dev: Downstream::start(),
        prod: Downstream::start(),
        manager: Api::of(&sandbox).within(FLEET),
        sandbox,
        dev_name: String::new(),
    };
    fleet.both_register();
    fleet.each_gets_its_own_values();
    fleet.an_agent_reaches_only_its_own();
    fleet.an_offline_agent_holds_the_rollout_and_catches_up();
    fleet.a_broken_update_never_reaches_the_second_partition();
    fleet.a_freeze_holds_prod_while_dev_updates();
    fleet.drift_is_reported_and_corrected();
    fleet.a_removed_target_loses_its_objects_unless_they_are_kept();
    fleet.a_restored_manager_removes_nothing();
    fleet.a_deleted_cluster_keeps_its_workloads();
    fleet.with_the_manager_down_nothing_is_deleted();
}

/// The Bundle's workload is a CronJob, which needs no controller in order to be ready.
#[track_caller]
fn cart(cluster: &Api) -> Value {
    cluster.within("shop").find("cronjob/cart")
}

#[track_caller]
fn image(cluster: &Api) -> Value {
    cart(cluster).pointer(IMAGE).cloned().unwrap_or_default()
}

fn edit_by_hand(cluster: &Api) {
    let edited = workload("CronJob", "cart", "cart:hotfix");
    cluster.within("shop").patch("cronjob/cart", edited);
}

impl Fleet {
    fn release(&self, version: &str, more: &[Value]) {
        let ring = |name: &str| json!({"matchLabels": {"ring": name}});
        let objects = [
            workload("CronJob", "cart", version),
            config_map("settings", "{{ .Values.size }} {{ .Values.cluster }}"),
        ];
        let spec = json!({
            "defaultNamespace": "shop",
            "resources": chart(&[&objects, more].concat()),
            "helm": {"values": {"size": "small", "cluster": "${ .ClusterName }"}},
            "targets": [
                {"clusterName": "prod", "helm": {"values": {"size": "large"}}},
                {"clusterSelector": {}},
            ],
            "rolloutStrategy": {"partitions": [
                {"name": "first", "clusterSelector": ring("first"), "maxUnavailable": 1},
                {"name": "second", "clusterSelector": ring("second")},
            ]},
        });
        self.manager.apply(&object(API, "Bundle", "shop", spec));
    }

    /// A Bundle of one ConfigMap of the same name.
    fn extra(&self, name: &str, clusters: &[&str], keeps: bool) {
        let targets = Vec::from_iter(clusters.iter().map(|it| json!({"clusterName": it})));
        let spec = json!({"resources": files(&[config_map(name, "1")]), "targets": targets, "keepResources": keeps});
        self.manager.apply(&object(API, "Bundle", name, spec));
    }

    fn clusters(&self) -> [&Api; 3] {
        [&self.dev, &self.manager, &self.prod]
    }

    fn images(&self) -> [Value; 3] {
        self.clusters().map(image)
    }

    #[track_caller]
    fn await_bundle(&self, goal: &str, holds: impl Fn(&Value) -> bool) {
        eventually(goal, || {
            let bundle = self.manager.find("bundle/shop");
            let status = &bundle["status"];
            let is_current = status["observedGeneration"] == bundle["metadata"]["generation"];
            (is_current && holds(status))
                .then_some(())
                .ok_or(status.clone())
        });
    }

    #[track_caller]
    fn await_everywhere(&self, wanted: &str) {
        self.await_bundle("all to be ready", |status| status["summary"]["ready"] == 3);
        assert_eq!(self.images(), [wanted; 3]);
    }

    /// Waits until the manager has seen dev in `state`, and shows that no other got the update.
    #[track_caller]
    fn await_halt(&self, state: &str) {
        self.await_bundle("the rollout to halt", |status| {
            let listed = status["summary"]["nonReadyResources"].as_array();
            let is_dev = |it: &&Value| it["name"].to_string().contains(&self.dev_name);
            let dev = listed.into_iter().flatten().find(is_dev);
            dev.is_some_and(|it| it["bundleState"] == state)
                && status["partitions"][0]["unavailable"] == 2
        });
        for cluster in ["local", "prod"] {
            let found = self
                .manager
                .deployments_of(cluster)
                .find("bundledeployment/shop");
            assert_eq!(
                found["spec"]["deploymentID"],
                found["status"]["appliedDeploymentID"]
            );
        }
    }

    fn both_register(&mut self) {
        let manager = &self.manager;
        manager.await_text("cluster/local", "/status/agent/lastSeen");
        manager.patch("cluster/local", json!({}).labelled("ring", "first"));

        manager.apply(
            &object(API, "ClusterRegistrationToken", "new", json!({"ttl": "1h"}))
                .labelled("ring", "first")
                .labelled(ENVIRONMENT, "dev"),
        );
        let labels = format!("--cluster-label ring=first --cluster-label {ENVIRONMENT}=dev");
        let printed = self
            .sandbox
            .tidegate(&format!("agent manifests new -n {FLEET} {labels}"))
            .run();
        self.dev.await_serving();
        let mut apply = self
            .dev
            .kubectl(self.dev.folder.path())
            .command("apply --server-side -f -");
        apply
            .run_with_input(&printed.ok().stdout)
            .ok()
            .never_says("Warning");
        self.dev
            .start_agent(HOME)
            .await_line("in touch with the manager");
        self.dev_name = manager.await_text("clusterregistration", "/items/0/status/clusterName");
        assert!(!self.dev.within(HOME).has("secret/tidegate-agent-bootstrap"));

        self.prod.await_serving();
        manager.apply(&secret("prod", "value", &self.prod.kubeconfig()));
        let prod = object(API, "Cluster", "prod", json!({"kubeConfigSecret": "prod"}));
        manager.apply(
            &prod
                .labelled("ring", "second")
                .labelled(ENVIRONMENT, "prod"),
        );
        until("the agent's Deployment", || {
            self.prod.within(HOME).has("deployment/tidegate-agent")
        });
        self.prod.start_agent(HOME);
        for name in [self.dev_name.as_str(), "prod"] {
            assert_eq!(
                manager.await_text(&format!("cluster/{name}"), "/status/agent/namespace"),
                HOME
            );
        }
    }

    fn each_gets_its_own_values(&self) {
        self.release("cart:1", &[]);
        self.extra("only-dev", &[&self.dev_name], false);
        self.await_everywhere("cart:1");
        let settings =
            |it: &Api| it.within("shop").find("configmap/settings")["data"]["value"].clone();
        let small = format!("small {}", self.dev_name);
        assert_eq!(
            self.clusters().map(settings),
            [small.as_str(), "small local", "large prod"]
        );
    }

    fn an_agent_reaches_only_its_own(&self) {
        until("only-dev", || self.dev.has("configmap/only-dev"));
        let prod = Api::through(&self.prod.within(HOME).find("secret/tidegate-agent"));
        let sight = |cluster: &str, bundle: &str| {
            let found = self
                .manager
                .deployments_of(cluster)
                .find(&format!("bundledeployment/{bundle}"));
            let content = found["spec"]["deploymentID"]
                .as_str()
                .unwrap()
                .split(':')
                .next()
                .unwrap();
            (
                prod.within(found["metadata"]["namespace"].as_str().unwrap()),
                format!("content/{content}"),
            )
        };
        let (own, own_content) = sight("prod", "shop");
        let (other, other_content) = sight(&self.dev_name, "only-dev");
        assert!(own.has("bundledeployment/shop") && prod.has(&own_content));
        for (place, method, target) in [
            (&other, Method::GET, "bundledeployment"),
            (&other, Method::GET, "bundledeployment/shop"),
            (&other, Method::PATCH, "bundledeployment/shop/status"),
            (&other, Method::GET, "secret"),
            (&prod, Method::GET, other_content.as_str()),
            (&prod, Method::GET, "content"),
            (&prod, Method::GET, "bundle"),
            (&prod, Method::PATCH, "cluster/prod"),
            (&prod, Method::PATCH, "cluster/local/status"),
            (&own, Method::PATCH, "bundledeployment/shop"),
            (&own, Method::POST, "bundledeployment"),
            (&own, Method::DELETE, "bundledeployment/shop"),
        ] {
            assert_refused(place.send(method, target, &Value::Null), "is forbidden");
        }
    }

    fn an_offline_agent_holds_the_rollout_and_catches_up(&mut self) {
        self.dev.agent().stop(Signal::KILL);
        self.manager.delete("bundle/only-dev");
        self.release("cart:2", &[]);
        self.await_halt("WaitApplied");
        let deployments = self.manager.deployments_of(&self.dev_name);
        until("its deployment to go", || {
            !deployments.has("bundledeployment/only-dev")
        });
        assert_eq!(self.images(), ["cart:1"; 3]);
        assert!(self.dev.has("configmap/only-dev"));

        self.dev.start_agent(HOME);
        self.await_everywhere("cart:2");
        until("only-dev to be cleaned up", || {
            !self.dev.has("configmap/only-dev")
        });
    }

    fn a_broken_update_never_reaches_the_second_partition(&self) {
        self.release(
            "cart:3",
            &[deployment("broken", "broken:1").with(FAIL, "fail")],
        );
        self.await_halt("NotReady");
        assert_eq!(self.images(), ["cart:3", "cart:2", "cart:2"]);
    }

    fn a_freeze_holds_prod_while_dev_updates(&self) {
        let prod = self.sandbox.tenant_in("gates", "prod");
        let gate = prod.freeze();
        self.release("cart:4", &[]);
        self.await_bundle("prod to be held", |status| {
            status["held"].to_string().contains(&gate) && status["summary"]["ready"] == 2
        });
        assert_eq!(self.images(), ["cart:4", "cart:4", "cart:2"]);
        until("the prune", || {
            !self.dev.within("shop").has("deployment/broken")
        });
        prod.lift(&gate);
        self.await_everywhere("cart:4");
    }

    fn drift_is_reported_and_corrected(&self) {
        edit_by_hand(&self.prod);
        self.manager
            .deployments_of("prod")
            .await_state("shop", "Modified", &["cart:4"]);
        self.await_bundle("the drift to show", |status| {
            status["display"]["state"] == "Modified"
        });
        assert_eq!(image(&self.prod), "cart:hotfix");
        self.manager.patch(
            "bundle/shop",
            json!({"spec": {"correctDrift": {"enabled": true}}}),
        );
        self.await_everywhere("cart:4");
    }

    fn a_removed_target_loses_its_objects_unless_they_are_kept(&self) {
        for (name, keeps) in [("removed", false), ("kept", true)] {
            let map = format!("configmap/{name}");
            self.extra(name, &[&self.dev_name, "prod"], keeps);
            until(name, || self.prod.has(&map) && self.dev.has(&map));
            self.extra(name, &[&self.dev_name], keeps);
            let record = format!("secret/tidegate-record-{name}");
            until("the agent to forget it", || {
                !self.prod.within(HOME).has(&record)
            });
            assert_eq!((self.prod.has(&map), self.dev.has(&map)), (keeps, true));
        }
    }

    /// A snapshot keeps every uid, and lacks what came later. Here the deployment and its Bundle vanish
    /// while the controller is stopped, and the agent's record is put ahead of the other deployment.
    fn a_restored_manager_removes_nothing(&mut self) {
        let deployments = self.manager.deployments_of("prod");
        self.extra("later", &["prod"], false);
        deployments.await_state("later", "Ready", &[]);
        self.sandbox.stop("controller", Signal::TERM);
        self.manager.delete("bundle/later");
        deployments.delete("bundledeployment/later");
        self.prod.agent().await_line("its removal was not ordered");
        self.sandbox.restart("controller", &[]);
        assert!(self.prod.has("configmap/later"));

        let release = |objects: &[Value]| {
            let spec = json!({"resources": files(objects), "targets": [{"clusterName": "prod"}]});
            self.manager.apply(&object(API, "Bundle", "later", spec));
        };
        release(&[config_map("later", "2"), config_map("since", "1")]);
        deployments.await_state("later", "Ready", &["since"]);
        self.prod.agent().stop(Signal::TERM);
        let home = self.prod.within(HOME);
        let stored = home.find("secret/tidegate-record-later")["data"]["record.json.gz"].take();
        let packed = BASE64_STANDARD.decode(stored.as_str().unwrap()).unwrap();
        let record: Value = serde_json::from_reader(GzDecoder::new(&*packed)).unwrap();
        let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
        serde_json::to_writer(&mut encoder, &record.with("/version/generation", 100)).unwrap();
        let ahead = BASE64_STANDARD.encode(encoder.finish().unwrap());
        home.patch(
            "secret/tidegate-record-later",
            json!({"data": {"record.json.gz": ahead}}),
        );
        release(&[config_map("later", "1")]);
        self.prod.start_agent(HOME).await_line("gone back in time");
        eventually("the older release, with nothing to prune", || {
            let status = deployments.await_state("later", "Ready", &[]);
            (!status.to_string().contains("since"))
                .then_some(())
                .ok_or(status)
        });
        assert_eq!(self.prod.find("configmap/later")["data"]["value"], "1");
        assert!(self.prod.has("configmap/since"));
    }

    /// The agent sees its deployments vanish, and then loses its rights.
    fn a_deleted_cluster_keeps_its_workloads(&mut self) {
        let deployments = self.manager.deployments_of(&self.dev_name);
        self.manager.delete(&format!("cluster/{}", self.dev_name));
        until("its deployments to go", || {
            deployments.list("bundledeployment").is_empty()
        });
        self.dev.agent().await_line("reconcile failed");
        assert!(image(&self.dev) == "cart:4" && self.dev.has("configmap/removed"));
    }

    fn with_the_manager_down_nothing_is_deleted(&mut self) {
        let (before, shop) = (
            cart(&self.prod)["metadata"]["uid"].clone(),
            self.prod.within("shop"),
        );
        for process in [
            "controller",
            "agent",
            "kube-controller-manager",
            "kube-scheduler",
            "kube-apiserver",
        ] {
            self.sandbox.stop(process, Signal::KILL);
        }
        self.prod.agent().await_line("Connection refused");
        shop.delete("configmap/settings");
        until("the agent to carry on alone", || {
            shop.has("configmap/settings")
        });
        self.prod.agent().stop(Signal::TERM);
        self.prod.start_agent(HOME).await_line("out of touch");

        self.sandbox.restart("kube-apiserver", &[]);
        self.prod.agent().await_line("in touch with the manager");
        edit_by_hand(&self.prod);
        eventually_eq("the agent to be at work", "cart:4", || image(&self.prod));
        assert_eq!(cart(&self.prod)["metadata"]["uid"], before);
        assert!(image(&self.dev) == "cart:4" && self.dev.has("configmap/removed"));
    }
}

use serde_json::{Value as Json, json};

use super::*;
use tidegate_cel::Arena;

fn deployment() -> Json {
    json!({"apiVersion": "apps/v1", "kind": "Deployment",
        "metadata": {"name": "cart", "namespace": "shop", "generation": 2},
        "spec": {"replicas": 2, "template": {
            "metadata": {"labels": {"app": "cart"}},
            "spec": {"containers": [{"name": "main", "image": "cart:1"}]}}}})
}

fn pod() -> Json {
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "db-0", "namespace": "shop"},
        "spec": {"containers": [{"name": "main", "image": "db:1"}]}})
}

fn merged(mut object: Json, patch: &Json) -> Json {
    json_patch::merge(&mut object, patch);
    object
}

fn inspect<T>(object: &Json, old: &Json, read: impl FnOnce(Release) -> T) -> T {
    let arena = Arena::new();
    let [object, old] = [object, old].map(|json| Value::from_json(json, &arena));
    let request = Request::imagine(&arena, object, old, "dev", []).unwrap();
    read(Release::new(request))
}

fn change(old: Json, patch: Json) -> Change {
    inspect(&merged(old.clone(), &patch), &old, |release| {
        release.change(&Settings::default())
    })
}

fn template_metadata(metadata: Json) -> Json {
    json!({"spec": {"template": {"metadata": metadata}}})
}

fn restart() -> Json {
    template_metadata(json!({"annotations": {"kubectl.kubernetes.io/restartedAt": "now"}}))
}

#[test]
fn only_template_changes_release_a_deployment() {
    let image = json!({"spec": {"template": {"spec": {"containers": [{"image": "cart:2"}]}}}});
    let checksum = template_metadata(json!({"annotations": {"checksum": "1"}}));
    let hash_label = template_metadata(json!({"labels": {"pod-template-hash": "1"}}));
    for patch in [image, checksum, hash_label] {
        assert_eq!(change(deployment(), patch), Change::Template);
    }
    let scale = json!({"spec": {"replicas": 9}});
    let pause = json!({"spec": {"paused": true}});
    let relabel = json!({"metadata": {"labels": {"team": "a"}}});
    for patch in [json!({}), scale, pause, relabel, restart()] {
        assert_eq!(change(deployment(), patch), Change::Incidental);
    }
}

#[test]
fn a_template_starts_when_the_spec_stops_keeping_it_from_pods() {
    let strategy =
        |strategy: Json, replicas: i64| json!({"updateStrategy": strategy, "replicas": replicas});
    let partition = |at: i64, replicas| {
        strategy(
            json!({"type": "RollingUpdate", "rollingUpdate": {"partition": at}}),
            replicas,
        )
    };
    let on_delete =
        |replicas| strategy(json!({"type": "OnDelete", "rollingUpdate": null}), replicas);
    for (old, new, starts) in [
        (json!({"paused": true}), json!({"paused": false}), true),
        (json!({"paused": true}), json!({"replicas": 9}), false),
        (
            json!({"paused": true, "replicas": 0}),
            json!({"paused": false}),
            false,
        ),
        (
            json!({"paused": true, "replicas": 0}),
            json!({"replicas": 1}),
            true,
        ),
        (json!({"replicas": 0}), json!({"replicas": 1}), true),
        (json!({"suspend": true}), json!({"suspend": false}), true),
        (partition(2, 2), partition(1, 2), true),
        (partition(2, 2), partition(2, 3), true),
        (partition(2, 2), on_delete(2), true),
        (partition(9, 2), partition(2, 2), false),
        (partition(1, 2), partition(0, 2), false),
        (on_delete(2), partition(0, 2), true),
        (on_delete(2), on_delete(3), true),
        (on_delete(2), on_delete(1), false),
        (on_delete(2), partition(2, 2), false),
    ] {
        let stored = merged(deployment(), &json!({"spec": old}));
        let expected = if starts {
            Change::Start
        } else {
            Change::Incidental
        };
        assert_eq!(
            change(stored, json!({"spec": new})),
            expected,
            "{old} to {new}"
        );
    }
}

#[test]
fn a_template_is_the_same_however_it_is_spelt() {
    let with_spec = |spec: Json| json!({"spec": {"template": {"spec": spec}}});
    let short = with_spec(json!({
        "serviceAccountName": "cart", "volumes": [{"name": "a"}, {"name": "b", "secret": {"secretName": "b"}}],
        "hostNetwork": false, "nodeSelector": {}, "tolerations": [],
        "containers": [{"name": "main", "image": "nginx", "ports": [{"containerPort": 80}],
            "env": [{"name": "A", "value": ""}], "readinessProbe": {"httpGet": {"port": 80}},
            "resources": {"limits": {"cpu": 0.5, "memory": "1024Mi"}}}]}));
    let long = with_spec(json!({
        "serviceAccountName": "cart", "serviceAccount": "cart", "dnsPolicy": "ClusterFirst", "restartPolicy": "Always",
        "schedulerName": "default-scheduler", "securityContext": {}, "terminationGracePeriodSeconds": 30,
        "volumes": [{"name": "a", "emptyDir": {}}, {"name": "b", "secret": {"secretName": "b", "defaultMode": 420}}],
        "containers": [{"name": "main", "image": "docker.io/library/nginx:latest", "imagePullPolicy": "Always",
            "terminationMessagePath": "/dev/termination-log", "terminationMessagePolicy": "File",
            "ports": [{"containerPort": 80, "protocol": "TCP"}], "env": [{"name": "A"}],
            "readinessProbe": {"httpGet": {"port": 80, "path": "/", "scheme": "HTTP"},
                "timeoutSeconds": 1, "periodSeconds": 10, "successThreshold": 1, "failureThreshold": 3},
            "resources": {"limits": {"cpu": "500m", "memory": "1Gi"}}}]}));
    let [short, long] = [short, long].map(|patch| merged(deployment(), &patch));
    let hash = |object: &Json| {
        inspect(object, &Json::Null, |release| {
            release.workload.unwrap().template_hash(&[])
        })
    };
    assert_eq!(hash(&short), hash(&long));
    assert_eq!(
        inspect(&long, &short, |release| release
            .change(&Settings::default())),
        Change::Incidental
    );
    for other in [
        json!({"nodeSelector": {"pool": ""}}),
        json!({"terminationGracePeriodSeconds": 0}),
        json!({"automountServiceAccountToken": false}),
        json!({"serviceAccountName": "admin"}),
    ] {
        assert_ne!(
            hash(&merged(short.clone(), &with_spec(other.clone()))),
            hash(&short),
            "{other}"
        );
        assert_eq!(change(short.clone(), with_spec(other)), Change::Template);
    }
}

#[test]
fn a_pod_is_released_by_its_images() {
    for (spec, expected) in [
        (json!({"containers": [{"image": "db:2"}]}), Change::Template),
        (json!({"ephemeralContainers": [{}]}), Change::Content),
        (json!({"activeDeadlineSeconds": 5}), Change::Incidental),
    ] {
        assert_eq!(change(pod(), json!({"spec": spec})), expected);
    }
}

#[test]
fn pointing_a_rollout_at_another_workload_is_a_release() {
    let rollout = json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout",
        "spec": {"workloadRef": {"kind": "Deployment", "name": "a"}}});
    let repoint = json!({"spec": {"workloadRef": {"name": "b"}}});
    assert_eq!(change(rollout, repoint), Change::Template);
}

#[test]
fn the_stored_template_hash_is_stable() {
    let hash = |patch: Json| {
        let object = merged(deployment(), &patch);
        inspect(&object, &Json::Null, |release| {
            release
                .workload
                .unwrap()
                .template_hashes(&[])
                .as_written()
                .to_owned()
        })
    };
    let copy = template_metadata(json!({"labels": {"pod-template-hash": "abc"}}));
    assert_eq!(hash(json!({})), "c438cecc33733900c70c1a2b54398eab");
    assert_eq!(hash(restart()), hash(json!({})));
    assert_eq!(hash(copy), hash(json!({})));
    let relabelled = template_metadata(json!({"labels": {"app": "till"}}));
    assert_ne!(hash(relabelled), hash(json!({})));
}

#[test]
fn identity_prefers_the_template_then_keptn_then_annotations() {
    let identity = |patch: Json| {
        inspect(&merged(deployment(), &patch), &Json::Null, |release| {
            let it = release.workload.unwrap();
            format!("{} {} {}", it.app(), it.name(), it.version())
        })
    };
    assert_eq!(identity(json!({})), "cart cart 1");
    let declared = json!({
        "metadata": {"annotations": {"keptn.sh/app": "outer", "keptn.sh/version": "7"}},
        "spec": {"template": {"metadata": {
            "labels": {"app.kubernetes.io/part-of": "shop", "keptn.sh/workload": "basket"},
            "annotations": {"app.kubernetes.io/name": "fallback"}}}}});
    assert_eq!(identity(declared), "shop basket 7");
}

#[test]
fn the_deployer_is_read_from_tracking_metadata_first() {
    let helm = json!({"labels": {"app.kubernetes.io/managed-by": "Helm"},
        "annotations": {"meta.helm.sh/release-name": "cart"},
        "managedFields": [{"manager": "kubectl-set"}]});
    let argo = |id| json!({"annotations": {"argocd.argoproj.io/tracking-id": id}});
    for (patch, expected) in [
        (json!({}), "helm"),
        (argo("shop:apps/Deployment:shop/cart"), "argocd"),
        (argo("shop:apps/Deployment:shop/other"), "helm"),
        (
            json!({"labels": {"helm.toolkit.fluxcd.io/name": "a"}}),
            "flux",
        ),
        (json!({"annotations": null}), "kubectl"),
        (json!({"annotations": null, "managedFields": null}), "other"),
    ] {
        let metadata = json!({"metadata": merged(helm.clone(), &patch)});
        let object = merged(deployment(), &metadata);
        let deployer = inspect(&object, &Json::Null, |release| release.deployer());
        assert_eq!(deployer.as_str(), expected, "{patch}");
    }
}

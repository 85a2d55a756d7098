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
    inspect(&merged(old.clone(), &patch), &old, |release| release.change)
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
fn resuming_releases_unless_the_template_has_rolled_out() {
    for (observed, replicas, updated, expected) in [
        (2, 2, 2, Change::Incidental),
        (2, 2, 0, Change::Resume),
        (1, 2, 2, Change::Resume),
        (2, 0, 0, Change::Resume),
    ] {
        let paused = json!({"spec": {"paused": true}, "status":
            {"observedGeneration": observed, "replicas": replicas, "updatedReplicas": updated}});
        let resume = json!({"spec": {"paused": false}});
        assert_eq!(change(merged(deployment(), &paused), resume), expected);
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
            release.workload.unwrap().template_hash()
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

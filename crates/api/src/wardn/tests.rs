use serde_json::{Value, json};

use super::*;

/// Each line is a change to the spec, `=>`, and the start of the error, the warning or `ok`.
#[track_caller]
fn expect(source: &Value, table: &str) {
    for line in table.trim().lines() {
        let (changes, wanted) = line.split_once("=>").unwrap();
        let changes = (changes.replace("NOW", "initiatedAt: '2027-01-01T00:00:00Z'"))
            .replace("SUM", &format!("'sha256:{}'", "a".repeat(64)));
        let mut spec = json!({"source": source, "destination": {"namespace": "shop"}});
        let changes = serde_saphyr::from_str(&format!("{{{changes}}}")).unwrap();
        json_patch::merge(&mut spec, &changes);
        let app = json!({"apiVersion": "cd.wardn.space/v1alpha1", "kind": "App", "metadata": {"name": "cart"}, "spec": spec});
        let found = match crate::check(GROUP, "App", &app, None).unwrap() {
            Ok(warnings) if warnings.is_empty() => "ok".into(),
            Ok(warnings) => format!("warning: {}", warnings.join("; ")),
            Err(error) => error.to_string(),
        };
        assert!(found.starts_with(wanted.trim()), "{line}\n gave {found}");
        assert!(!found.contains("hunter2"), "{found}");
    }
}

#[test]
fn git_apps() {
    expect(
        &json!({"type": "Git", "git": {"repoURL": "https://git.invalid/shop.git"}}),
        r#"
        syncPolicy: {automated: true, selfHeal: true} => ok
        syncPolicy: {selfHeal: true} => warning: spec.syncPolicy.selfHeal: has no effect
        source: {type: HelmChart, git: null} => spec.source.type: HelmChart is not supported
        source: {catalog: {name: x}} => spec.source.catalog: is not supported
        source: {type: Image} => spec.source: must have the one
        source: {git: {repoURL: "https://a:hunter2@git.invalid/x"}} => spec.source.git.repoURL: must not hold a password; use a credentialRef
        source: {git: {credentialRef: other/git}} => spec.source.git.credentialRef: must be the name of a Secret
        source: {git: {path: a/../..}} => spec.source.git.path
        source: {git: {manifestType: Raw, helm: {}}} => spec.source.git.helm: is not for
        source: {git: {helm: {inlineValues: "a: 1"}}} => ok
        source: {git: {helm: {inlineValues: "a: [hunter2"}}} => spec.source.git.helm.inlineValues
        source: {git: {kustomize: {images: [cart]}}} => spec.source.git.kustomize.images[0]
        source: {git: {substitution: {a-b: c}}} => spec.source.git.substitution
        destination: {cluster: other/prod} => spec.destination.cluster: must be the name of a Secret
        notifications: {slack: {webhookURL: hunter2}} => spec.notifications.slack.webhookURL
        notifications: {slack: {secretRef: other/slack}} => spec.notifications.slack.secretRef
        notifications: {slack: {secretRef: slack}} => spec.notifications.slack: has no effect
        webhook: {enabled: true} => warning: spec.webhook has no secretRef
        webhook: {enabled: true, secretRef: other/hook} => spec.webhook.secretRef
        operation: {kind: Deploy, tag: v1, NOW} => spec.operation.kind: Deploy is only for an Image
        operation: {kind: Sync, revision: abcd, NOW} => spec.operation.revision: is only for the kind Rollback
        operation: {kind: Rollback, NOW} => spec.operation.revision: must be a commit's hash
        operation: {kind: Approve, NOW} => warning: spec.operation has no objectHash
        operation: {kind: Approve, objectHash: SUM, NOW} => ok
        operation: {kind: Approve, dryRun: true, NOW} => spec.operation.dryRun
    "#,
    );
}

#[test]
fn image_apps() {
    expect(
        &json!({"type": "Image", "image": {"repository": "registry.invalid:5000/cart", "tag": "1"}}),
        r#"
        source: {image: {workload: {port: 80, resources: {limits: {cpu: 0.5}}}, ingress: {enabled: true}}} => ok
        source: {image: {repository: "cart:1"}} => spec.source.image.repository
        source: {image: {tag: "a b"}} => spec.source.image.tag
        source: {image: {registryRef: hub}} => spec.source.image.registryRef: has no effect
        source: {image: {ingress: {enabled: true}}} => spec.source.image.ingress: needs workload.port
        source: {image: {workload: {resources: {cpu: 1}}}} => spec.source.image.workload.resources
        source: {image: {workload: {env: [{name: A, store: {id: x}}]}}} => spec.source.image.workload.env[0].store: is not supported
        source: {image: {autoscaling: {scaleToZero: true}}} => spec.source.image.autoscaling.scaleToZero: is not supported
        source: {image: {autoscaling: {enabled: true, minReplicas: 3, maxReplicas: 2}}} => spec.source.image.autoscaling.maxReplicas: must be at least 3
        operation: {kind: Deploy, NOW} => spec.operation.tag
        operation: {kind: Rollback, revision: v1, NOW} => ok
    "#,
    );
}

#[test]
fn each_way_to_change_an_image() {
    let digest = format!("sha256:{}", "a".repeat(64));
    for (text, wanted) in [
        ("a.test/cart=2", ["a.test/cart", "", "2", ""]),
        ("a.test:5000/cart:2", ["a.test:5000/cart", "", "2", ""]),
        ("cart=basket:2", ["cart", "basket", "2", ""]),
        ("cart=a.test:5000/x", ["cart", "a.test:5000/x", "", ""]),
        (&format!("cart@{digest}"), ["cart", "", "", &digest]),
    ] {
        let change = ImageChange::parse(text).unwrap();
        assert_eq!(
            [change.name, change.new_name, change.tag, change.digest],
            wanted
        );
    }
    for text in ["", "cart", "cart=", "=2", "cart@1"] {
        assert_eq!(ImageChange::parse(text), None, "{text}");
    }
}

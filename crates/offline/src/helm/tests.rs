use std::io::Write as _;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::write::GzEncoder;

use super::*;

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn read_packed(status: &str, packed: &[u8]) -> Result<Option<PendingRelease>, ReleaseError> {
    let release = BASE64_STANDARD.encode(BASE64_STANDARD.encode(packed));
    let secret = json!({"metadata": {"labels": {"status": status}}, "data": {"release": release}});
    let settings = Settings {
        extra_kinds: vec!["Secret".into(), "Ingress.networking.k8s.io".into()],
        ..Settings::default()
    };
    PendingRelease::read(&secret, &settings)
}

fn packed(manifest: &str) -> Vec<u8> {
    let release = json!({"name": "cart", "manifest": manifest, "hooks": null});
    gzip(release.to_string().as_bytes())
}

#[test]
fn only_what_gates_judge_is_read_and_never_a_secret() {
    let manifest = "---\n# Source: a.yaml\napiVersion: v1\nkind: Secret\n\
        ---\napiVersion: v1\nkind: Service\n\
        ---\n{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: Secret}, {apiVersion: v1, kind: Pod}]}\n\
        ---\r\napiVersion: networking.k8s.io/v1\r\nkind: Ingress\r\n\
        ---\n# Source: broken.yaml\nkind: Pod\na: [\n\
        ---\napiVersion: v1\nkind: Service\nkind: \"ConfigMap\"\ndata:\n  a: |\n    ---\n    kind: Job\n";
    let release = read_packed("pending-upgrade", &packed(manifest));
    let release = release.unwrap().unwrap();
    let kinds = (release.documents.iter()).map(|(_, document)| text(&document.object["kind"]));
    assert_eq!(Vec::from_iter(kinds), ["Pod", "Ingress", "ConfigMap"]);
    assert_eq!(release.unread, ["broken.yaml"]);
}

#[test]
fn a_release_that_is_malformed_or_past_a_limit_is_refused_unless_it_is_a_rollback() {
    let laughs = (1..12).fold("kind: Pod\na0: &a0 [x, x]\n".to_owned(), |yaml, level| {
        let aliases = format!("*a{}, ", level - 1).repeat(9);
        yaml + &format!("a{level}: &a{level} [{aliases}]\n")
    });
    let long = format!(
        "kind: Pod\na: &a {}\nb: [{}]",
        "x".repeat(1 << 20),
        "*a, ".repeat(999)
    );
    let maps = format!("---\nkind: Pod\na: [{}]\n", "{}, ".repeat(40_000));
    let pods = "---\napiVersion: v1\nkind: Pod\n".repeat(1001);
    let hooks = json!({"name": "cart", "hooks": vec![json!({"manifest": ""}); 1001]});
    for (bytes, error) in [
        (packed("a")[..20].to_vec(), ReleaseError::Compression),
        (gzip(b"[password]"), ReleaseError::Json),
        (Vec::new(), ReleaseError::Json),
        (gzip(&vec![b' '; 17 << 20]), ReleaseError::TooLarge),
        (packed(&pods), ReleaseError::TooManyObjects),
        (
            gzip(hooks.to_string().as_bytes()),
            ReleaseError::TooManyObjects,
        ),
        (packed(&laughs), ReleaseError::TooManyValues),
        (packed(&long), ReleaseError::TooManyValues),
        (packed(&maps.repeat(3)), ReleaseError::TooManyValues),
    ] {
        assert_eq!(read_packed("pending-install", &bytes).err(), Some(error));
        assert!(read_packed("pending-rollback", &bytes).is_ok());
    }
}

#[test]
fn an_apply_removes_what_helm_set_and_keeps_the_rest() {
    let env = |name: &str| format!(r#"k:{{"name":"{name}"}}"#);
    let port = r#"k:{"containerPort":80,"protocol":"TCP"}"#;
    let managers = json!([
        {"fieldsV1": {"f:metadata": {"f:annotations": {"f:meta.helm.sh/release-name": {}}},
            "f:spec": {"f:nodeSelector": {}, "f:probe": {"f:path": {}}, "f:args": {},
                "f:ports": {port: {".": {}}}, "f:env": {env("KEPT"): {".": {}}, env("GONE"): {".": {}}}}}},
        {"fieldsV1": {"f:spec": {"f:replicas": {}, "f:env": {env("BY_HAND"): {".": {}}}}}},
    ]);
    let live = json!({"metadata": {"managedFields": managers}, "spec": {
        "replicas": 7, "nodeSelector": {"a": "1", "b": "2"}, "probe": {"path": "/", "period": 10},
        "args": ["a", "b"], "ports": [{"containerPort": 80, "protocol": "TCP"}],
        "env": [{"name": "INJECTED"}, {"name": "KEPT"}, {"name": "GONE"}, {"name": "BY_HAND"}]}});
    let mut manifest = json!({"spec": {"nodeSelector": {"a": "1"}, "args": ["a"],
        "ports": [{"containerPort": 80}], "env": [{"name": "KEPT"}]}});
    merge::keep_unmanaged(&mut manifest, &live);
    let wanted = json!({"replicas": 7, "nodeSelector": {"a": "1"}, "args": ["a"],
        "ports": [{"containerPort": 80, "protocol": "TCP"}],
        "env": [{"name": "INJECTED"}, {"name": "KEPT"}, {"name": "BY_HAND"}]});
    assert_eq!(manifest["spec"], wanted);
}

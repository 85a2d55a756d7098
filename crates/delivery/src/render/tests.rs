//! These run the real Helm and Kustomize, which CI has.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;
use tar::EntryType::Regular;
use tempfile::TempDir;

use super::*;
use crate::chart::files::tests::archive;
use tidegate_api::json::text;

const CHART: &str = "apiVersion: v2\nname: cart\nversion: 1.0.0\n";

fn folder(files: &[(&str, &str)]) -> TempDir {
    let root = tempfile::tempdir().unwrap();
    for (path, content) in files {
        let path = root.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    root
}

fn config_map(name: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\n")
}

fn names(objects: &[Value]) -> Vec<&str> {
    objects
        .iter()
        .map(|object| text(&object["metadata"]["name"]))
        .collect()
}

fn release() -> HelmRelease {
    HelmRelease {
        chart: "cart".into(),
        name: "live".into(),
        namespace: "shop".into(),
        ..HelmRelease::default()
    }
}

/// Fails the test unless the program is on PATH, so that it cannot pass without running.
#[track_caller]
fn need(program: &str) {
    assert!(
        which::which(program).is_ok(),
        "this test needs {program}: run `make tools`, and add .tools/bin to PATH"
    );
}

async fn refusal(root: &Path, release: &HelmRelease) -> String {
    helm(root, release)
        .await
        .err()
        .expect("a refusal")
        .to_string()
}

#[tokio::test]
async fn plain_files_are_read_in_order() {
    let root = folder(&[
        ("app/b.yml", &config_map("b")),
        ("app/a/a.yaml", &config_map("a")),
        ("app/.hidden/c.yaml", "["),
        ("app/README.md", "["),
    ]);
    assert_eq!(
        names(&plain(root.path(), "./app/").await.unwrap()),
        ["a", "b"]
    );
}

#[tokio::test]
async fn a_bad_plain_file_is_named() {
    let many = format!("{}---\n", config_map("a")).repeat(MAX_OBJECTS + 1);
    let outer = folder(&[
        ("private/a.yaml", &config_map("a")),
        ("root/broken/a.yaml", "a: ["),
        ("root/values/a.yaml", "\nreplicas: 2"),
        ("root/many/a.yaml", &many),
        ("root/leaky/README.md", ""),
    ]);
    let root = outer.path().join("root");
    symlink("../../private", root.join("leaky/out")).unwrap();
    for (path, start) in [
        ("broken", "broken/a.yaml: "),
        (
            "values",
            "values/a.yaml: line 2: not a Kubernetes object: apiVersion",
        ),
        ("many", "more than 5000 objects"),
        ("leaky", "leaky/out: a link that leaves"),
        ("leaky/out", "leaky/out: no such file"),
        ("../private", "../private: no such file"),
    ] {
        let error = plain(&root, path).await.unwrap_err().to_string();
        assert!(error.starts_with(start), "{path}: {error}");
    }
}

#[tokio::test]
async fn kustomize_builds_an_overlay() {
    need("kustomize");
    let root = folder(&[
        ("base/a.yaml", &config_map("a")),
        ("base/kustomization.yaml", "resources: [a.yaml]"),
        (
            "prod/kustomization.yaml",
            "resources: [../base]\nnamePrefix: prod-",
        ),
    ]);
    assert_eq!(
        names(&kustomize(root.path(), "prod").await.unwrap()),
        ["prod-a"]
    );
}

#[tokio::test]
async fn helm_renders_a_chart_with_its_dependencies() {
    need("helm");
    let main = config_map("{{ .Release.Name }}")
        + "  labels: {a: first, a: last}\ndata:\n  all: '{{ .Values.a }} {{ .Values.b }} {{ .Values.c }} \
           {{ .Release.Namespace }} {{ .Capabilities.KubeVersion.Minor }} {{ .Capabilities.APIVersions.Has \"x.test/v1\" }}'\n  \
           text: |\n    line\n";
    let hook =
        |name, event| config_map(name) + &format!("  annotations: {{helm.sh/hook: {event}}}\n");
    let dependencies = "dependencies: [{name: near, version: 1.0.0, repository: 'file://../near'}, {name: packed, version: 1.0.0}]";
    let root = folder(&[
        ("cart/Chart.yaml", &format!("{CHART}{dependencies}")),
        ("cart/values.yaml", "{a: chart, b: chart, c: chart}"),
        (
            "cart/values.schema.json",
            r##"{"$schema": "http://json-schema.org/draft-07/schema#", "properties": {"a": {"$ref": "#/definitions/a"}}, "definitions": {"a": {"type": "string"}}}"##,
        ),
        (
            "cart/crds/crd.yaml",
            &format!("---\n{}---\n{}", config_map("crd-1"), config_map("crd-2")),
        ),
        ("cart/templates/main.yaml", &main),
        ("cart/templates/empty.yaml", "# nothing"),
        ("cart/templates/hook.yaml", &hook("migrate", "pre-upgrade")),
        ("cart/templates/test.yaml", &hook("probe", "test")),
        ("cart/charts/.keep", ""),
        ("near/Chart.yaml", &CHART.replace("cart", "near")),
        ("near/templates/a.yaml", &config_map("near")),
    ]);
    let packed = archive(&[
        (
            "packed/Chart.yaml",
            Regular,
            &CHART.replace("cart", "packed"),
        ),
        ("packed/templates/a.yaml", Regular, &config_map("packed")),
    ]);
    fs::write(root.path().join("cart/charts/packed-1.0.0.tgz"), packed).unwrap();
    let release = HelmRelease {
        values: vec![json!({"b": "low", "c": "low"}), Value::Null],
        secret_values: vec![json!({"c": "high"})],
        kube_version: Some("v1.31.2".into()),
        api_versions: vec!["x.test/v1".into()],
        ..release()
    };
    let Rendered { objects, hooks, .. } = helm(root.path(), &release).await.unwrap();
    assert_eq!(
        names(&objects),
        ["crd-1", "crd-2", "near", "packed", "live"]
    );
    assert_eq!(names(&hooks), ["migrate"]);
    assert_eq!(objects[4]["metadata"]["labels"], json!({"a": "last"}));
    assert_eq!(
        objects[4]["data"],
        json!({"all": "chart low high shop 31 true", "text": "line\n"})
    );
}

#[tokio::test]
async fn a_helm_error_names_the_template_and_no_secret() {
    need("helm");
    let root = folder(&[
        ("cart/Chart.yaml", CHART),
        (
            "cart/templates/a.yaml",
            "{{ fail (print \"weak password: \" .Values.password) }}",
        ),
    ]);
    let release = HelmRelease {
        secret_values: vec![json!({"password": "hunter2"})],
        ..release()
    };
    let error = refusal(root.path(), &release).await;
    assert!(
        error.contains("cart/templates/a.yaml") && error.ends_with("weak password: ***"),
        "{error}"
    );
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_chart_cannot_take_the_controllers_memory() {
    need("helm");
    let root = folder(&[
        ("cart/Chart.yaml", CHART),
        (
            "cart/templates/a.yaml",
            "# {{ repeat 800000000 \"a\" | len }}",
        ),
    ]);
    let error = refusal(root.path(), &release()).await;
    assert!(error.contains("more than 320 MiB"), "{error}");
}

/// Each is refused before Helm starts.
#[tokio::test]
async fn a_chart_reaches_nothing_outside_the_checkout() {
    let needs =
        |repository| format!("{CHART}dependencies: [{{name: db, repository: '{repository}'}}]");
    let schema = "values.schema.json";
    for (file, content, cause) in [
        (
            "Chart.yaml",
            needs("file://../../private"),
            "cart/Chart.yaml: the dependency \"db\" is not in the checkout",
        ),
        (
            "Chart.yaml",
            needs("https://charts.invalid"),
            "\"db\" is not in charts/",
        ),
        ("Chart.yaml", needs("file://."), "in a loop"),
        (
            schema,
            r#"{"allOf": [{"$ref": "https://a.invalid/s"}]}"#.into(),
            "cart/values.schema.json: $ref \"https://a.invalid/s\" points outside",
        ),
        (
            schema,
            r#"{"$ref": "../../private/Chart.yaml"}"#.into(),
            "points outside",
        ),
        (
            schema,
            r#"{"$schema": "http://json-schema.org/other"}"#.into(),
            "points outside",
        ),
    ] {
        let outer = folder(&[
            ("private/Chart.yaml", CHART),
            ("root/cart/Chart.yaml", CHART),
            (&format!("root/cart/{file}"), &content),
        ]);
        let error = refusal(&outer.path().join("root"), &release()).await;
        assert!(error.contains(cause), "{content}: {error}");
    }

    let outer = folder(&[
        ("private", ""),
        ("root/cart/Chart.yaml", CHART),
        ("root/cart/charts/.keep", ""),
    ]);
    let root = outer.path().join("root");
    let packed = archive(&[
        ("db/Chart.yaml", Regular, CHART),
        (
            "db/values.schema.json",
            Regular,
            r#"{"$ref": "https://a.invalid/s"}"#,
        ),
    ]);
    fs::write(root.join("cart/charts/db.tgz"), packed).unwrap();
    let error = refusal(&root, &release()).await;
    assert!(
        error.starts_with("cart/charts/db.tgz/values.schema.json: $ref"),
        "{error}"
    );
    symlink("../../private", root.join("cart/key")).unwrap();
    assert_eq!(
        refusal(&root, &release()).await,
        "cart/key: a link that leaves the checkout"
    );
}

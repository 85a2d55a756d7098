use serde_json::{Value, json};

use super::*;
use tidegate_api::fleet::{BundleResource, Cluster, MAX_UNPACKED_BYTES, Options};

fn cluster() -> Cluster {
    serde_json::from_value(json!({
        "metadata": {
            "name": "eu-1",
            "namespace": "edge",
            "labels": {"env": "prod", "version": "1.10", "example.test/zone": "no"},
            "annotations": {"note": "a: b\nadmin: true"},
        },
        "spec": {"templateValues": {"replicas": 3, "hosts": ["b", "a"], "db": {"password": "hunter2"}}},
    }))
    .unwrap()
}

fn filled(helm: Value) -> Result<Value, String> {
    let mut options: Options = serde_json::from_value(json!({"helm": helm})).unwrap();
    let done = Preprocessor::default().apply(&mut options, &cluster());
    done.map(|()| options.helm.values.into())
        .map_err(|error| error.to_string())
}

fn value(template: &str) -> Result<Value, String> {
    filled(json!({"values": {"v": template}})).map(|values| values["v"].clone())
}

#[test]
fn a_template_reads_its_cluster() {
    for (template, expected) in [
        ("${ .ClusterNamespace }/${.ClusterName}", json!("edge/eu-1")),
        ("${ .ClusterValues.replicas }", json!(3)),
        ("${ .ClusterValues.replicas | quote }", json!("3")),
        ("${ .ClusterValues.replicas }\n", json!("3\n")),
        ("${ .ClusterValues.hosts | toJson }", json!(["b", "a"])),
        ("${ eq .ClusterLabels.env \"prod\" }", json!(true)),
        ("${ .ClusterLabels.version }", json!("1.10")),
        (
            "${ index .ClusterLabels \"example.test/zone\" }",
            json!("no"),
        ),
        (
            "${ index .ClusterLabels \"tier\" | default \"gold\" }",
            json!("gold"),
        ),
        ("${ .ClusterAnnotations.note }", json!("a: b\nadmin: true")),
        (
            "${ if hasKey .ClusterLabels \"x\" }${ .ClusterLabels.x }${ end }",
            Value::Null,
        ),
        (
            "${ range $i, $h := .ClusterValues.hosts }${ $h }${ $i }${ end }",
            json!("b0a1"),
        ),
        (
            "a {{ .Release.Name }} {${ \"}\\\"\" }}",
            json!("a {{ .Release.Name }} {}\"}"),
        ),
        ("a  ${- /* it's } */ -}  é${ `é` }", json!("aéé")),
        ("global.fleet.clusterLabels.env", json!("prod")),
        ("global.fleet.clusterLabels.absent", json!("")),
    ] {
        assert_eq!(value(template), Ok(expected), "{template}");
    }
}

/// The expected values are what Helm's Sprig gives.
#[test]
fn the_functions_agree_with_sprig() {
    for (call, expected) in [
        (
            r#"title "hello wORLD-foo_bar""#,
            json!("Hello WORLD-Foo_bar"),
        ),
        (
            r#"list (substr -1 3 "hello") (substr 2 99 "hello") (trunc -3 "hello")"#,
            json!(["hel", "llo", "llo"]),
        ),
        (r#"nindent 2 "a\nb""#, json!("\n  a\n  b")),
        (
            r#"list (split "." "a.b") (splitList "" "ab")"#,
            json!([{"_0": "a", "_1": "b"}, ["a", "b"]]),
        ),
        (
            r#"regexReplaceAll "a(x*)b" "-ab-axxb-" "${1}W""#,
            json!("-W-xxW-"),
        ),
        (
            r#"list (default 5 0) (coalesce 0 "" "x") (ternary 1 2 false)"#,
            json!([5, "x", 2]),
        ),
        (
            r#"list (add 1 "2" 3) (div -7 2) (int "3.0") (until -2)"#,
            json!([6, -3, 3, [0, -1]]),
        ),
        (
            r#"list (uniq (list 1 1 "1")) (join "-" (list 1 "a" nil))"#,
            json!([[1, "1"], "1-a"]),
        ),
        (r#"omit (dict "a" 1 "b" 2) "a""#, json!({"b": 2})),
        (r#"dig "a" "c" "no" (dict "a" (dict "b" 1))"#, json!("no")),
    ] {
        let helm = json!({"templateValues": {"v": format!("${{ toJson ({call}) }}")}});
        assert_eq!(filled(helm), Ok(json!({"v": expected})), "{call}");
    }
}

#[test]
fn template_values_win_and_keys_are_templates_too() {
    let helm = json!({
        "values": {"a": {"b": 1}, "${ .ClusterName }": [{"c": "${ .ClusterLabels.env }"}]},
        "templateValues": {"a": "${ range .ClusterValues.hosts }- ${ . }\n${ end }"},
    });
    let expected = json!({"a": ["b", "a"], "eu-1": [{"c": "prod"}]});
    assert_eq!(filled(helm), Ok(expected));
    let values = json!({"script": "echo ${HOME}"});
    let helm = json!({"values": values, "disablePreProcess": true});
    assert_eq!(filled(helm), Ok(values.clone()));
    let escaped = json!({"values": {"script": r#"echo ${ "${" }HOME}"#}});
    assert_eq!(filled(escaped), Ok(values));
}

#[test]
fn a_bad_template_names_its_field_and_cause_and_no_value() {
    let doubling = "${ $a := list 1 }${ range 40 }${ $a = list $a $a }${ end }";
    for (template, cause) in [
        ("${ .ClusterValues.db.user }", "the key \"user\" is missing"),
        ("${ .ClusterLabels.my-label }", "read such a key with index"),
        (
            "${ .ClusterLabels.tier | default \"a\" }",
            "the key \"tier\" is missing",
        ),
        ("${ index .ClusterLabels \"tier\" }", "is missing or null"),
        ("${ upper .ClusterValues.db }", "upper: cannot take (a map)"),
        ("${ .ClusterName", "no closing"),
        ("${ env \"HOME\" }", "function env not defined"),
        ("${ now }", "function now not defined"),
        ("${ fail \"no region\" }", "fail: no region"),
        ("${ div 1 0 }", "division by zero"),
        ("${ repeat 999999999999 \"ab\" }", "bytes allowed"),
        ("${ until 999999999999 }", "elements allowed"),
        (
            "${ range 9999 }${ range 9999 }${ end }${ end }",
            "iterations allowed",
        ),
        (doubling, "elements allowed"),
        ("${ define \"a\" }${ end }", "define is not supported"),
    ] {
        let error = value(template).unwrap_err();
        assert!(
            error.starts_with("cluster eu-1: helm.values.v: ") && error.contains(cause),
            "{template}: {error}"
        );
        assert!(!error.contains("hunter2"), "{error}");
    }
}

#[test]
fn fleets_names_are_kept() {
    let long = "a-long-folder/with-many-parts/that-goes-on/and-on/and-on";
    for (path, expected) in [
        ("", "shop"),
        ("apps/cart", "shop-apps-cart"),
        ("apps/My_Cart", "shop-apps-my-cart-2a51a723"),
        (
            long,
            "shop-a-long-folder-with-many-parts-that-goes-on-189fe",
        ),
    ] {
        assert_eq!(discover::bundle_name("shop", path), expected);
    }
}

async fn rendered(resources: &[BundleResource]) -> Result<Vec<Value>, String> {
    let input = Input {
        is_upgrade: false,
        cluster: None,
        name: "shop",
        resources,
        options: &Options::default(),
        sources: &[],
        kube_version: None,
        api_versions: &[],
    };
    render(input)
        .await
        .map(|rendered| rendered.objects)
        .map_err(|error| error.to_string())
}

#[tokio::test]
async fn a_resource_stays_within_its_bundle_and_its_limit() {
    for name in [
        "../a.yaml",
        "a/../../a.yaml",
        "/tmp/a.yaml",
        ".",
        ".git/config",
    ] {
        let error = rendered(&[BundleResource::new(name, b"")])
            .await
            .unwrap_err();
        assert_eq!(error, format!("{name}: not a path within the Bundle"));
    }
    let half = BundleResource::compressed("a.txt", &vec![0; MAX_UNPACKED_BYTES / 2 + 1]);
    let twin = BundleResource {
        name: "b.txt".into(),
        ..half.clone()
    };
    let error = rendered(&[half, twin]).await.unwrap_err();
    assert!(
        error.starts_with("b.txt") && error.contains("32 MiB"),
        "{error}"
    );

    let manifest = b"{apiVersion: v1, kind: Secret, metadata: {name: a}}";
    let objects = rendered(&[BundleResource::compressed("", manifest)]).await;
    assert_eq!(objects.unwrap()[0]["kind"], "Secret");
}

#[test]
fn a_patch_merges_lists_as_kubernetes_does() {
    let pod = |env: Value| json!({"apiVersion": "v1", "spec": {"containers": [{"name": "a", "env": env}]}});
    let named = |names: &str| Value::from_iter(names.chars().map(|name| json!({"name": name})));
    for (change, expected) in [
        (named("n"), "nabc"),
        (named("bn"), "abnc"),
        (json!([{"name": "b", "$patch": "delete"}]), "ac"),
        (json!([{"name": "n"}, {"$patch": "replace"}]), "n"),
    ] {
        let mut objects = [pod(named("abc"))];
        patch::apply(&mut objects, &[pod(change)]).unwrap();
        assert_eq!(objects, [pod(named(expected))]);
    }
    let refusal = patch::apply(&mut [pod(named("a"))], &[json!({"spec": "a:b"})]);
    assert_eq!(refusal.unwrap_err().to_string(), "spec must be a map");
    let custom = |env| json!({"apiVersion": "example.test/v1", "spec": {"env": named(env)}});
    let mut objects = [custom("abc")];
    patch::apply(&mut objects, &[custom("n")]).unwrap();
    assert_eq!(objects, [custom("n")]);
}

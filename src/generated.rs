//! Keeps `config/`, `certs/`, the chart's data files and the manual's reference in step with the source.
//!
//! To write them again: `UPDATE_GENERATED=1 cargo test --bin tidegate generated`

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use crate::modules::MODULES;
use crate::reference;
use tidegate_api::documents::to_yaml;
use tidegate_install::{Values, base, certificates, manifests};

const COMMAND: &str = "UPDATE_GENERATED=1 cargo test --bin tidegate generated";
const CHART: &str = "charts/tidegate";

/// Nothing else belongs in these folders.
const GENERATED_FOLDERS: [&str; 6] = [
    "certs",
    "charts/tidegate/modules",
    "config/crd",
    "config/manager",
    "config/rbac",
    "config/webhook",
];

type Files = BTreeMap<String, String>;

fn yaml(value: &impl serde::Serialize) -> String {
    serde_saphyr::to_string(value).unwrap()
}

fn kustomization(resources: &[&str]) -> String {
    yaml(&json!({
        "apiVersion": "kustomize.config.k8s.io/v1beta1",
        "kind": "Kustomization",
        "resources": resources,
    }))
}

fn kustomize_files() -> Files {
    let mut folders = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
    for object in manifests(&Values::default(), MODULES) {
        let kind = object["kind"].as_str().unwrap();
        let (folder, stem) = match kind {
            "CustomResourceDefinition" => {
                ("config/crd", object["metadata"]["name"].as_str().unwrap())
            }
            "Issuer" | "Certificate" => ("certs", kind),
            "Service" => ("config/webhook", kind),
            _ if kind.ends_with("WebhookConfiguration") => ("config/webhook", kind),
            _ if kind.starts_with("ValidatingAdmissionPolicy") => ("config/rbac", kind),
            _ if kind.contains("Role") || kind == "ServiceAccount" => ("config/rbac", kind),
            _ => ("config/manager", kind),
        };
        let name = format!("{}.yaml", stem.to_lowercase());
        folders
            .entry(folder)
            .or_default()
            .entry(name)
            .or_default()
            .push(object);
    }
    // The CRDs are apart, so that `kubectl delete -k config/` takes no gate or history with it.
    let parts = kustomization(&["rbac", "../certs", "manager", "webhook"]);
    let mut files = Files::from([("config/kustomization.yaml".into(), parts)]);
    for (folder, contents) in folders {
        let names: Vec<_> = contents.keys().map(String::as_str).collect();
        files.insert(
            format!("{folder}/kustomization.yaml"),
            kustomization(&names),
        );
        for (name, objects) in contents {
            files.insert(format!("{folder}/{name}"), to_yaml(&objects).unwrap());
        }
    }
    files
}

fn values_schema() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    json!(settings.into_generator().into_root_schema_for::<Values>())
}

fn chart_files() -> Files {
    let chart = json!({
        "apiVersion": "v2",
        "name": "tidegate",
        "description": env!("CARGO_PKG_DESCRIPTION"),
        "version": env!("CARGO_PKG_VERSION"),
        "appVersion": env!("CARGO_PKG_VERSION"),
        // Webhooks' matchConditions are stable from this version.
        "kubeVersion": ">=1.30.0-0",
    });
    let mut schema = values_schema();
    let values = commented_defaults(&schema);
    // Helm adds this key to the values of a chart that is another's dependency.
    schema["properties"]["global"] = json!({"type": "object"});
    allow_empty_keys(&mut schema);
    schema["required"] = json!(["policyNamespaces"]);
    schema["properties"]["policyNamespaces"]["type"] = "array".into();

    let mut files = vec![
        ("Chart.yaml".to_owned(), yaml(&chart)),
        ("values.yaml".into(), values),
        ("values.schema.json".into(), format!("{schema:#}\n")),
        ("empty-values.yaml".into(), yaml(&Values::when_empty())),
        ("base.yaml".into(), yaml(&base::resources())),
        (
            "certificates.yaml".into(),
            yaml(&certificates::objects(&Values::default())),
        ),
    ];
    for module in MODULES {
        files.push((
            format!("modules/{}.yaml", module.name()),
            yaml(&module.resources()),
        ));
    }
    (files.into_iter())
        .map(|(name, text)| (format!("{CHART}/{name}"), text))
        .collect()
}

/// Lets a key with no value reach the templates, which fill it in. Helm either removes such a key
/// or leaves it null.
fn allow_empty_keys(schema: &mut Value) {
    let Some(schema) = schema.as_object_mut() else {
        return;
    };
    schema.remove("required");
    let properties = schema.get_mut("properties").and_then(Value::as_object_mut);
    for (_, property) in properties.into_iter().flatten() {
        if property["type"] == "array" || property["type"] == "object" {
            property["type"] = json!([property["type"], "null"]);
        }
        allow_empty_keys(property);
    }
}

/// The default values, in the order of their fields, each under its description.
fn commented_defaults(schema: &Value) -> String {
    let mut text = String::new();
    let mut parent = &Value::Null;
    for line in yaml(&Values::default()).lines() {
        let key = line.split(':').next().unwrap();
        let name = key.trim_start();
        let indent = &key[..key.len() - name.len()];
        let field = if indent.is_empty() { schema } else { parent };
        let field = &field["properties"][name];
        if indent.is_empty() && !field.is_null() {
            parent = field;
            text.push('\n');
        }
        for comment in field["description"].as_str().unwrap_or_default().lines() {
            text += &format!("{indent}# {comment}\n");
        }
        text += &format!("{line}\n");
    }
    text
}

#[test]
fn generated_files_are_current() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let update = std::env::var_os("UPDATE_GENERATED").is_some();
    let mut files = kustomize_files();
    files.extend(chart_files());
    files.extend(reference::pages(&values_schema()));

    let mut stale = Vec::new();
    for folder in GENERATED_FOLDERS {
        for entry in fs::read_dir(root.join(folder)).into_iter().flatten() {
            let name = format!("{folder}/{}", entry.unwrap().file_name().display());
            if name.ends_with(".yaml") && !files.contains_key(&name) {
                stale.push((name, None));
            }
        }
    }
    for (name, mut text) in files {
        if name.ends_with(".yaml") {
            text.insert_str(0, &format!("# Generated by: {COMMAND}\n"));
        } else if name.ends_with(".md") {
            text.insert_str(0, &format!("<!-- Generated by: {COMMAND} -->\n"));
        }
        if fs::read_to_string(root.join(&name)).ok().as_ref() != Some(&text) {
            stale.push((name, Some(text)));
        }
    }

    let names: Vec<_> = stale.iter().map(|(name, _)| name).collect();
    assert!(
        update || names.is_empty(),
        "{names:?} are stale; run: {COMMAND}"
    );
    for (name, text) in stale {
        let path = root.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        match text {
            Some(text) => fs::write(path, text).unwrap(),
            None => fs::remove_file(path).unwrap(),
        }
    }
}

//! Puts stored objects straight into a sandbox's etcd, where an upgrade finds them.
//!
//! Through the API they would get new uids, generations and creation times, to which owner
//! references, statuses and an agent's records all refer.

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::blocking::Client;
use reqwest::{Certificate, Identity};
use serde_json::{Value, json};

use super::objects::{BUILT_IN, CRD, group, text};
use crate::support::Sandbox;

/// `crds` must have the definition of each custom object.
pub fn put(cluster: &Sandbox, objects: &[Value], crds: &[Value]) {
    let server = cluster.record("kube-apiserver");
    let url = format!("{}/v3/kv/put", server.flag("--etcd-servers").unwrap());
    let read = |flag| std::fs::read(cluster.dir.join(server.flag(flag).unwrap())).unwrap();
    let pair = [read("--etcd-certfile"), read("--etcd-keyfile")].concat();
    let client = Client::builder()
        .no_proxy()
        .tls_certs_only(Certificate::from_pem_bundle(&read("--etcd-cafile")).unwrap())
        .identity(Identity::from_pem(&pair).unwrap())
        .build()
        .unwrap();
    for object in objects {
        let pair = json!({
            "key": BASE64_STANDARD.encode(key(object, crds)),
            "value": BASE64_STANDARD.encode(object.to_string()),
        });
        let response = client.post(&url).json(&pair).send().unwrap();
        response.error_for_status().unwrap();
    }
}

fn key(object: &Value, crds: &[Value]) -> String {
    let kind = text(&object["kind"]);
    let folder = match BUILT_IN.iter().find(|(built_in, _)| *built_in == kind) {
        Some((_, folder)) => (*folder).to_owned(),
        None if kind == CRD => "apiextensions.k8s.io/customresourcedefinitions".into(),
        None => {
            let mut specs = crds.iter().map(|crd| &crd["spec"]);
            let spec =
                specs.find(|spec| spec["group"] == group(object) && spec["names"]["kind"] == kind);
            let spec = spec.unwrap_or_else(|| panic!("no CRD defines {kind}.{}", group(object)));
            format!("{}/{}", group(object), text(&spec["names"]["plural"]))
        }
    };
    let name = text(&object["metadata"]["name"]);
    match object["metadata"]["namespace"].as_str() {
        Some(namespace) => format!("/registry/{folder}/{namespace}/{name}"),
        None => format!("/registry/{folder}/{name}"),
    }
}

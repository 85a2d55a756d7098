//! What cert-manager needs in order to issue the webhook's certificate.
//!
//! The API server's CA bundle and the pods' mounted certificate change at different
//! moments. So the CA keeps its key when it is renewed, which lets any leaf verify against
//! the old CA certificate and the new. It is also renewed far more than a leaf's lifetime
//! before it expires, so that no leaf outlives it.

use serde_json::{Value, json};

use crate::names::WEBHOOK;
use crate::values::Values;

const API_VERSION: &str = "cert-manager.io/v1";
const SELF_SIGNED: &str = "tidegate-self-signed";
const AUTHORITY: &str = "tidegate-ca";

pub fn objects(values: &Values) -> Vec<Value> {
    if !values.certificate.cert_manager {
        return Vec::new();
    }
    let object = |kind, name, spec| values.object(API_VERSION, kind, name, json!({"spec": spec}));
    let authority = json!({
        "isCA": true,
        "commonName": AUTHORITY,
        "secretName": AUTHORITY,
        "duration": days(3650),
        "renewBefore": days(365),
        "privateKey": {"algorithm": "ECDSA", "size": 256, "rotationPolicy": "Never"},
        "issuerRef": {"kind": "Issuer", "name": SELF_SIGNED},
    });
    let leaf = json!({
        "dnsNames": [format!("{WEBHOOK}.{}.svc", values.namespace)],
        "secretName": values.certificate.secret_name,
        "duration": days(30),
        "renewBefore": days(15),
        "usages": ["digital signature", "server auth"],
        "privateKey": {"algorithm": "ECDSA", "size": 256, "rotationPolicy": "Always"},
        "issuerRef": {"kind": "Issuer", "name": AUTHORITY},
    });
    vec![
        object("Issuer", SELF_SIGNED, json!({"selfSigned": {}})),
        object("Certificate", AUTHORITY, authority),
        object(
            "Issuer",
            AUTHORITY,
            json!({"ca": {"secretName": AUTHORITY}}),
        ),
        object("Certificate", WEBHOOK, leaf),
    ]
}

/// In the form that cert-manager writes back, so that GitOps tools see no drift.
fn days(count: u32) -> String {
    format!("{}h0m0s", count * 24)
}

//! The values that let only the API server call the webhook.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

pub(crate) const CLIENT_CA_FOLDER: &str = "/etc/tidegate/client-ca";

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct WebhookAccess {
    /// A ConfigMap whose key ca.crt signs the API server's client certificate. Set up the API
    /// server first: every caller without such a certificate is refused. None when empty.
    pub client_ca_config_map: String,
    /// The only peers that a NetworkPolicy lets reach the webhook, such as
    /// {ipBlock: {cidr: 192.0.2.0/28}}. There is no NetworkPolicy when empty.
    pub from: Vec<Map<String, Value>>,
}

impl WebhookAccess {
    /// The body of the NetworkPolicy for the pods with `labels`, if there is one. It leaves the
    /// ports of probes and metrics open.
    pub(crate) fn network_policy(&self, labels: &Value, port: u16) -> Option<Value> {
        let tcp = |port| json!({"protocol": "TCP", "port": port});
        (!self.from.is_empty()).then(|| {
            json!({"spec": {
                "podSelector": {"matchLabels": labels},
                "policyTypes": ["Ingress"],
                "ingress": [
                    {"from": self.from, "ports": [tcp(port)]},
                    {"ports": [tcp(9090), tcp(9091)]},
                ],
            }})
        })
    }
}

//! The install value `proxy`, and the variables that it gives every container.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use tidegate_api::{Invalid, require};

/// What is never sent through the proxy. The kubelet fills in the API server's address.
const IN_CLUSTER: &str = "$(KUBERNETES_SERVICE_HOST),localhost,127.0.0.1,.svc,.cluster.local";

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Proxy {
    /// Its address, such as http://proxy.example:3128. None is used when this and secretName are empty.
    #[schemars(pattern("^(http://[^@ ]+)?$"))]
    pub url: String,
    /// For an address that holds a password, a Secret with the key url, in place of the value url.
    pub secret_name: String,
    /// Further hosts to reach directly: names with all below them, addresses or CIDRs.
    #[schemars(inner(pattern("^[^, ]+$")))]
    pub no_proxy: Vec<String>,
}

impl Proxy {
    pub(crate) fn check(&self) -> Result<(), Invalid> {
        let host = self.url.strip_prefix("http://");
        require(
            self.url.is_empty()
                || host.is_some_and(|host| !host.is_empty() && !host.contains(['@', ' '])),
            "proxy.url",
            "must be an http:// URL with no password; for one with a password, use proxy.secretName",
        )?;
        require(
            self.url.is_empty() || self.secret_name.is_empty(),
            "proxy.secretName",
            "cannot be used with proxy.url",
        )?;
        let is_one_host = |host: &String| !host.is_empty() && !host.contains([',', ' ']);
        require(
            self.no_proxy.iter().all(is_one_host),
            "proxy.noProxy",
            "each entry must be one host, with no comma",
        )
    }

    pub(crate) fn variables(&self) -> Vec<Value> {
        let proxy = match (self.url.as_str(), self.secret_name.as_str()) {
            ("", "") => return Vec::new(),
            (url, "") => json!({"name": "HTTPS_PROXY", "value": url}),
            (_, secret) => {
                let source = json!({"secretKeyRef": {"name": secret, "key": "url"}});
                json!({"name": "HTTPS_PROXY", "valueFrom": source})
            }
        };
        let direct = [&[IN_CLUSTER.to_owned()], self.no_proxy.as_slice()].concat();
        vec![
            proxy,
            json!({"name": "NO_PROXY", "value": direct.join(",")}),
        ]
    }
}

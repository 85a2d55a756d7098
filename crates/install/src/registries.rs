//! The install value `registries`. Its objects are mounted, so no process needs a right to read them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Registries {
    /// A Secret with the key .dockerconfigjson, as `kubectl create secret docker-registry` makes.
    pub secret_name: String,
    /// A ConfigMap with the key ca.crt, for registries with a private certificate authority.
    pub ca_config_map: String,
}

/// A volume, and the flag that names a file in it.
pub(crate) struct Mounted {
    pub name: &'static str,
    pub folder: String,
    pub flag: String,
    pub volume: Value,
}

impl Registries {
    /// Each is optional, or a missing one would keep the webhook from starting, and so stop all deploys.
    pub(crate) fn mounted(&self) -> Vec<Mounted> {
        let secret =
            json!({"secretName": self.secret_name, "defaultMode": 0o444, "optional": true});
        let config_map = json!({"name": self.ca_config_map, "optional": true});
        let all = [
            (
                &self.secret_name,
                "registry-config",
                ".dockerconfigjson",
                "secret",
                secret,
            ),
            (
                &self.ca_config_map,
                "registry-ca",
                "ca.crt",
                "configMap",
                config_map,
            ),
        ];
        let named = all.into_iter().filter(|(object, ..)| !object.is_empty());
        let mounted = named.map(|(_, name, file, kind, source)| Mounted {
            name,
            folder: format!("/etc/tidegate/{name}"),
            flag: format!("--{name}=/etc/tidegate/{name}/{file}"),
            volume: json!({"name": name, kind: source}),
        });
        mounted.collect()
    }
}

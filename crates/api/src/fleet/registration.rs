//! How a cluster joins the fleet: a token, the request made with it, and what the agent is given.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use kube::CustomResource;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::names;
use crate::shape::{Invalid, Shape, Warnings, not_blank, require};
use crate::time::GoDuration;

/// Holds the answers to requests, and nothing else: a token may read any Secret there by name.
pub const ANSWER_NAMESPACE: &str = "cattle-fleet-clusters-system";
/// How long a request and its answer are kept.
pub const ANSWER_LIFE: Duration = Duration::from_mins(40);

/// An agent removes nothing while this CustomResourceDefinition is being deleted.
pub const DEPLOYMENT_CRD: &str = "bundledeployments.fleet.cattle.io";

/// The ClusterRole that an agent holds in its cluster's namespace.
pub const AGENT_ROLE: &str = "tidegate-fleet-agent";
/// The ClusterRole that a token holds in its own namespace.
pub const REQUEST_ROLE: &str = "tidegate-fleet-request";
/// The ClusterRole that a token holds in [`ANSWER_NAMESPACE`].
pub const ANSWER_ROLE: &str = "tidegate-fleet-answer";

/// The random text is the only thing that stops one token holder from reading another's answer.
const SHORTEST_RANDOM: usize = 32;

#[derive(CustomResource, Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(not(test), kube(schema = "disabled"))]
#[kube(
    group = "fleet.cattle.io",
    version = "v1alpha1",
    kind = "ClusterRegistrationToken",
    namespaced,
    status = "TokenStatus",
    doc = "Lets agents add their clusters to this namespace.",
    printcolumn = r#"{"name":"Secret","type":"string","jsonPath":".status.secretName"}"#,
    printcolumn = r#"{"name":"Expires","type":"string","jsonPath":".status.expires"}"#
)]
pub struct TokenSpec {
    /// How long after its creation the token is deleted. Never, when absent or zero.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ttl: Option<GoDuration>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
pub struct TokenStatus {
    /// When the token stops working.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires: Option<Timestamp>,
    /// The Secret whose key `values` holds what an agent needs.
    pub secret_name: String,
}

impl TokenSpec {
    /// How long the token is valid. `None` means that it never expires.
    pub fn lifetime(&self) -> Result<Option<Duration>, Invalid> {
        let is_endless = |ttl: &GoDuration| {
            let parsed = ttl.0.parse::<kube::core::Duration>();
            parsed.is_ok_and(|ttl| ttl.is_negative() || Duration::from(ttl).is_zero())
        };
        let ttl = self.ttl.as_ref().filter(|ttl| !is_endless(ttl));
        ttl.map(|ttl| ttl.parse("spec.ttl")).transpose()
    }
}

impl Shape for ClusterRegistrationToken {
    const IMMUTABLE: Option<&'static str> = Some("delete this token and create another");

    fn check(&self) -> Result<Warnings, Invalid> {
        let endless = "spec.ttl is not set, so the token works until it is deleted";
        let is_endless = self.spec.lifetime()?.is_none();
        Ok(Vec::from_iter(is_endless.then(|| endless.to_owned())))
    }
}

#[derive(CustomResource, Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(not(test), kube(schema = "disabled"))]
#[kube(
    group = "fleet.cattle.io",
    version = "v1alpha1",
    kind = "ClusterRegistration",
    namespaced,
    status = "RegistrationStatus",
    doc = "An agent's request to join. It is answered once, and deleted after 40 minutes.",
    printcolumn = r#"{"name":"Cluster","type":"string","jsonPath":".status.clusterName"}"#,
    printcolumn = r#"{"name":"Granted","type":"boolean","jsonPath":".status.granted"}"#,
    printcolumn = r#"{"name":"Refusal","type":"string","jsonPath":".status.refusal"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct RegistrationSpec {
    /// What the cluster is known by. A Cluster with the same clientID is used, or else one is made.
    #[serde(rename = "clientID")]
    pub client_id: String,
    /// The agent's own secret, of at least 32 characters. The answer is filed under it.
    pub client_random: String,
    /// Labels for the Cluster, if one is made.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub cluster_labels: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
pub struct RegistrationStatus {
    /// The Cluster that the request is for.
    pub cluster_name: String,
    /// Whether the agent was given that Cluster's credentials.
    pub granted: bool,
    /// Why it was not.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub refusal: String,
}

impl RegistrationSpec {
    /// The name of the Cluster to make when none has this clientID.
    pub fn new_cluster_name(&self) -> String {
        format!("cluster-{:.12}", sha256(&[&self.client_id]))
    }

    /// The Secret in [`ANSWER_NAMESPACE`]. Whoever knows its name and holds a token can read it.
    pub fn answer_name(&self) -> String {
        format!("c-{:.61}", sha256(&[&self.client_id, &self.client_random]))
    }

    /// A hash that identifies the agent, and reveals neither its secret nor its answer's name.
    pub fn fingerprint(&self) -> String {
        sha256(&["fingerprint:", &self.answer_name()])
    }

    /// The labels, less those that only a manager may set.
    pub fn permitted_labels(&self) -> BTreeMap<&str, &str> {
        let reserved = ["fleet.cattle.io/", "management.cattle.io/"];
        (self.cluster_labels.iter())
            .filter(|(key, _)| !reserved.iter().any(|prefix| key.starts_with(prefix)))
            .map(|(key, value)| (key.as_str(), value.as_str()))
            .collect()
    }
}

impl Shape for ClusterRegistration {
    const IMMUTABLE: Option<&'static str> = Some("create another ClusterRegistration");

    fn check(&self) -> Result<Warnings, Invalid> {
        not_blank(&self.spec.client_id, "spec.clientID")?;
        require(
            self.spec.client_random.len() >= SHORTEST_RANDOM,
            "spec.clientRandom",
            format_args!("must be at least {SHORTEST_RANDOM} random characters"),
        )?;
        for (key, value) in &self.spec.cluster_labels {
            let reason = format_args!("{key}={value} is not a valid label");
            require(is_label(key, value), "spec.clusterLabels", reason)?;
        }
        Ok(Warnings::new())
    }
}

/// Whether the API server would take this label.
pub fn is_label(key: &str, value: &str) -> bool {
    let (prefix, name) = key.split_once('/').unwrap_or(("none", key));
    names::is_dns_subdomain(prefix)
        && names::is_label_value(name)
        && (value.is_empty() || names::is_label_value(value))
}

/// The manager's address and credentials, as stored in a token's Secret and in an agent's own.
/// It has no `Debug`, so it cannot slip into a log.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ManagerLogin {
    #[serde(rename = "apiServerURL")]
    pub url: String,
    /// PEM. The machine's own authorities are trusted when it is empty.
    #[serde(rename = "apiServerCA")]
    pub authority: String,
    pub token: String,
    /// Where the Cluster is, or will be.
    pub cluster_namespace: String,
    /// Empty until the cluster is registered.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub cluster_name: String,
    #[serde(rename = "clientID", skip_serializing_if = "String::is_empty")]
    pub client_id: String,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
}

impl ManagerLogin {
    /// Its key in a Secret.
    pub const KEY: &str = "values";

    /// Reads it from a Secret's values.
    pub fn read(secret: &BTreeMap<String, String>) -> Result<Self, Invalid> {
        // The parser's own message would quote the text.
        let manager_login: Self = (secret.get(Self::KEY))
            .and_then(|text| serde_saphyr::from_str(text).ok())
            .ok_or_else(|| Invalid::new(Self::KEY, "is missing, or is not a YAML map"))?;
        let is_https = url::Url::parse(&manager_login.url).is_ok_and(|url| url.scheme() == "https");
        require(is_https, "apiServerURL", "must be an https:// URL")?;
        not_blank(&manager_login.token, "token")?;
        not_blank(&manager_login.cluster_namespace, "clusterNamespace")?;
        Ok(manager_login)
    }

    /// A Secret that holds it. JSON is YAML too.
    pub fn secret(&self, namespace: &str, name: &str) -> serde_json::Value {
        serde_json::json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"namespace": namespace, "name": name},
            "stringData": {Self::KEY: format!("{:#}\n", serde_json::json!(self))},
        })
    }
}

fn sha256(parts: &[&str]) -> String {
    hex::encode(Sha256::digest(parts.concat()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_fleets() {
        // The SHA-256 of "abc" is the first test vector of FIPS 180.
        let spec = |id: &str, random: &str| RegistrationSpec {
            client_id: id.into(),
            client_random: random.into(),
            ..RegistrationSpec::default()
        };
        assert_eq!(spec("abc", "x").new_cluster_name(), "cluster-ba7816bf8f01");
        assert_eq!(
            spec("a", "bc").answer_name(),
            "c-ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f2001"
        );
    }

    #[test]
    fn a_ttl_that_is_not_positive_never_ends() {
        let lifetime = |text: &str| {
            let ttl = Some(GoDuration(text.into()));
            TokenSpec { ttl }
                .lifetime()
                .map_err(|error| error.to_string())
        };
        assert_eq!(lifetime("90m"), Ok(Some(Duration::from_mins(90))));
        assert_eq!((lifetime("0s"), lifetime("-1h")), (Ok(None), Ok(None)));
        assert!(lifetime("10d").unwrap_err().ends_with("write 240h"));
    }

    #[test]
    fn a_bad_pass_is_named_and_never_quoted() {
        let error = |text: &str| {
            let secret = [(ManagerLogin::KEY.to_owned(), text.to_owned())].into();
            ManagerLogin::read(&secret).err().unwrap().to_string()
        };
        assert_eq!(
            error("token: [hunter2"),
            "values: is missing, or is not a YAML map"
        );
        assert!(error("apiServerURL: http://manager.invalid").starts_with("apiServerURL: "));
    }
}

//! How requests from outside the cluster reach an environment.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::container::check_port;
use crate::names;
use crate::shape::{Invalid, require};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct IngressSpec {
    /// There is an Ingress only while this is true.
    #[serde(default)]
    pub enabled: bool,
    /// The host name. Every host when absent.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub host: String,
    /// The path that leads to the app. / when absent.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub path: String,
    /// How that path matches. Prefix when absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path_type: Option<PathType>,
    /// The IngressClass. The cluster's default when absent.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub ingress_class_name: String,
    /// Annotations for the ingress controller.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
    /// Serve HTTPS.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tls: Option<IngressTls>,
    /// Further paths of the same host, each leading to a Service in this namespace.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub routes: Vec<Route>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct IngressTls {
    /// The Secret with the certificate and key. The ingress controller's own when absent.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub secret_name: String,
    /// The hosts that the certificate covers. The Ingress's host when absent.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hosts: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Route {
    /// Such as /orders.
    pub path: String,
    /// How the path matches. Prefix when absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path_type: Option<PathType>,
    /// The Service's name.
    pub service: String,
    /// The Service's port.
    pub port: i32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub enum PathType {
    #[default]
    Prefix,
    Exact,
    ImplementationSpecific,
}

impl IngressSpec {
    pub fn path(&self) -> &str {
        match self.path.as_str() {
            "" => "/",
            path => path,
        }
    }

    /// Fields are named from `spec.ingress` down.
    pub(super) fn check(&self) -> Result<(), Invalid> {
        let host = self.host.strip_prefix("*.").unwrap_or(&self.host);
        require(
            self.host.is_empty() || names::is_dns_subdomain(host),
            "host",
            format_args!("{:?} is not a lower-case host name", self.host),
        )?;
        require(self.path().starts_with('/'), "path", "must start with /")?;
        let mut seen = BTreeSet::from([(self.path(), self.path_type.unwrap_or_default())]);
        for (index, route) in self.routes.iter().enumerate() {
            let field = |name| format!("routes[{index}].{name}");
            let is_absolute = route.path.starts_with('/');
            require(is_absolute, &field("path"), "must start with /")?;
            require(
                seen.insert((&route.path, route.path_type.unwrap_or_default())),
                &field("path"),
                format_args!("{} has a route already", route.path),
            )?;
            require(
                names::is_dns_label(&route.service),
                &field("service"),
                format_args!("{:?} cannot name a Service", route.service),
            )?;
            check_port(Some(route.port), &field("port"))?;
        }
        Ok(())
    }
}

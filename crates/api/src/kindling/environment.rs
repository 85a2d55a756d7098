//! DevStagingEnvironment: an app, its way in, and the servers that it needs.

use std::collections::BTreeSet;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use serde::{Deserialize, Serialize};

use super::container::{EnvVar, Resources, check_container, check_port};
use super::dependency::Dependency;
use super::ingress::{IngressSpec, Route};
use crate::names;
use crate::object_key::ObjectKey;
use crate::shape::{Invalid, Shape, Warnings, at_least, ignored, not_blank, require};

const MAX_DEPENDENCIES: usize = 32;

#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(not(test), kube(schema = "disabled"))]
#[kube(
    group = "apps.example.com",
    version = "v1alpha1",
    kind = "DevStagingEnvironment",
    namespaced,
    shortname = "dse",
    category = "tidegate",
    status = "EnvironmentStatus",
    doc = "Runs one image with a Service, an optional Ingress and the servers that it needs.",
    printcolumn = r#"{"name":"Image","type":"string","jsonPath":".spec.deployment.image"}"#,
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"Reason","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].reason"}"#,
    printcolumn = r#"{"name":"URL","type":"string","jsonPath":".status.url"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct EnvironmentSpec {
    /// The app's pods.
    pub deployment: DeploymentSpec,
    /// The app's address in the cluster.
    pub service: ServiceSpec,
    /// The app's address outside it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ingress: Option<IngressSpec>,
    /// Servers to run beside the app. Each gives it a variable with a connection URL.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dependencies: Vec<Dependency>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct DeploymentSpec {
    /// The image to run.
    pub image: String,
    /// Where the app listens.
    pub port: i32,
    /// How many pods to run. 1 when absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replicas: Option<i32>,
    /// Replaces the image's entry point.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub command: Vec<String>,
    /// Replaces the image's arguments.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<String>,
    /// The app's variables. They follow those of its dependencies, and may refer to them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub env: Vec<EnvVar>,
    /// The app's CPU and memory.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resources: Option<Resources>,
    /// Decides both readiness and liveness.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub health_check: Option<HealthCheck>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct HealthCheck {
    /// The protocol. http when absent.
    #[serde(rename = "type", default, skip_serializing_if = "Option::is_none")]
    pub type_: Option<HealthCheckType>,
    /// The HTTP path. /healthz when absent.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub path: String,
    /// The app's port when absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub port: Option<i32>,
    /// The wait before the first check. 5 when absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub initial_delay_seconds: Option<i32>,
    /// The time between checks. 10 when absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub period_seconds: Option<i32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum HealthCheckType {
    #[default]
    Http,
    Grpc,
    None,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct ServiceSpec {
    /// The port that clients use.
    pub port: i32,
    /// The pod's port behind it. The app's port when absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target_port: Option<i32>,
    /// ClusterIP when absent.
    #[serde(rename = "type", default, skip_serializing_if = "Option::is_none")]
    pub type_: Option<ServiceType>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub enum ServiceType {
    #[default]
    ClusterIP,
    NodePort,
    LoadBalancer,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct EnvironmentStatus {
    /// How many of the app's pods serve.
    #[serde(default)]
    pub available_replicas: i32,
    /// The app's Deployment has rolled out.
    #[serde(default)]
    pub deployment_ready: bool,
    /// The Service exists.
    #[serde(default)]
    pub service_ready: bool,
    /// The Ingress exists.
    #[serde(default)]
    pub ingress_ready: bool,
    /// Every dependency's Deployment has rolled out.
    #[serde(default)]
    pub dependencies_ready: bool,
    /// Where the Ingress serves the app.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub url: String,
    /// Claims that still hold the data of removed dependencies.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub kept_claims: Vec<String>,
    /// The objects that belong to this environment alone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inventory: Vec<ObjectKey>,
    /// The hash of the objects that were last delivered in full.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub synced_hash: String,
    /// Digests of the last three sets of objects that ran healthy. Gates see a return to one as a rollback.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub healthy_revisions: Vec<String>,
    /// The generation that this status describes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// Ready, with the reason when it is not.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(test, schemars(schema_with = "crate::schema::conditions"))]
    pub conditions: Vec<Condition>,
}

impl DevStagingEnvironment {
    /// The name of its Deployment, Service and Ingress.
    pub fn app(&self) -> String {
        let name = self.metadata.name.as_deref();
        name.unwrap_or_default().replace('.', "-")
    }

    /// The route to the app and then the others. `None` without an Ingress.
    pub fn routes(&self) -> Option<Vec<Route>> {
        let ingress = self
            .spec
            .ingress
            .as_ref()
            .filter(|ingress| ingress.enabled)?;
        let primary = Route {
            path: ingress.path().into(),
            path_type: ingress.path_type,
            service: self.app(),
            port: self.spec.service.port,
        };
        Some([&[primary], &ingress.routes[..]].concat())
    }

    /// What it asks of the shared instance with this name.
    pub fn share_of(&self, instance: &str) -> Option<&Dependency> {
        let mut dependencies = self.spec.dependencies.iter();
        dependencies.find(|dependency| dependency.shared && dependency.instance("") == instance)
    }

    fn check_dependencies(&self) -> Result<(), Invalid> {
        let dependencies = &self.spec.dependencies;
        require(
            dependencies.len() <= MAX_DEPENDENCIES,
            "spec.dependencies",
            format_args!("may list at most {MAX_DEPENDENCIES}"),
        )?;
        let (mut instances, mut variables) = (BTreeSet::new(), BTreeSet::new());
        for (index, dependency) in dependencies.iter().enumerate() {
            let field = format!("spec.dependencies[{index}]");
            dependency.check().map_err(|error| error.under(&field))?;
            let instance = dependency.instance(&self.app());
            self.check_service_name(&instance)?;
            let reason = format!("{instance} is listed twice");
            require(instances.insert(instance), &field, reason)?;
            let variable = dependency.variable();
            let reason = format_args!("another dependency sets {variable}; set envVarName");
            require(variables.insert(variable), &field, reason)?;
            for (extra, _) in dependency.type_.recipe().extras {
                let reason = format_args!("another dependency sets {extra}");
                require(variables.insert(*extra), &field, reason)?;
            }
        }
        Ok(())
    }

    fn check_service_name(&self, name: &str) -> Result<(), Invalid> {
        let holds = names::is_dns_label(name) && name.starts_with(char::is_alphabetic);
        require(
            holds || self.metadata.name.is_none(),
            "metadata.name",
            format_args!(
                "the Service's name {name} must start with a letter and fit in 63 characters"
            ),
        )
    }
}

impl DeploymentSpec {
    fn check(&self) -> Result<(), Invalid> {
        not_blank(&self.image, "image")?;
        check_port(Some(self.port), "port")?;
        at_least(0, self.replicas, "replicas")?;
        if let Some(health) = &self.health_check {
            check_port(health.port, "healthCheck.port")?;
            let delay = health.initial_delay_seconds;
            at_least(0, delay, "healthCheck.initialDelaySeconds")?;
            at_least(1, health.period_seconds, "healthCheck.periodSeconds")?;
        }
        check_container(&self.env, self.resources.as_ref())
    }
}

impl Shape for DevStagingEnvironment {
    fn check(&self) -> Result<Warnings, Invalid> {
        let spec = &self.spec;
        self.check_service_name(&self.app())?;
        (spec.deployment.check()).map_err(|error| error.under("spec.deployment"))?;
        check_port(Some(spec.service.port), "spec.service.port")?;
        check_port(spec.service.target_port, "spec.service.targetPort")?;
        if let Some(ingress) = &spec.ingress {
            (ingress.check()).map_err(|error| error.under("spec.ingress"))?;
        }
        self.check_dependencies()?;
        Ok(Warnings::new())
    }

    fn ignored_fields(&self) -> Vec<Invalid> {
        // kindling's CRD fills in the default path whatever the type.
        let has_path = self
            .spec
            .deployment
            .health_check
            .as_ref()
            .is_some_and(|check| {
                check.type_ == Some(HealthCheckType::Grpc)
                    && !matches!(&*check.path, "" | "/healthz")
            });
        let field = "deployment.healthCheck.path";
        let mut fields = ignored("spec", &[(has_path, field, " when the type is grpc")]);
        for (index, dependency) in self.spec.dependencies.iter().enumerate() {
            fields.extend(dependency.ignored_fields(&format!("spec.dependencies[{index}]")));
        }
        fields
    }
}

//! A task: a script or a container that runs as a Job.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Container;
use kube::CustomResource;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::fields::{Strings, reference, web_address};
use super::progress::State;
use crate::defaults::is_default;
use crate::shape::{Invalid, Shape, Warnings, at_least, not_blank, parse, require};
use crate::time::GoDuration;

#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(not(test), kube(schema = "disabled"))]
#[kube(
    group = "lifecycle.keptn.sh",
    version = "v1",
    kind = "KeptnTaskDefinition",
    namespaced,
    status = "TaskDefinitionStatus",
    doc = "What a task runs: exactly one of deno, python and container."
)]
#[serde(rename_all = "camelCase")]
pub struct KeptnTaskDefinitionSpec {
    /// A script for the Deno runner.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deno: Option<Script>,
    /// The obsolete name of deno.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub function: Option<Script>,
    /// A script for the Python runner.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub python: Option<Script>,
    /// A container, as in a Pod. It gains the variable KEPTN_CONTEXT.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, schemars(schema_with = "crate::schema::free_map"))]
    pub container: Option<Map<String, Value>>,
    /// How often a failed attempt is repeated.
    #[serde(default = "default_retries")]
    pub retries: i32,
    /// How long all attempts together may take.
    #[serde(default = "default_timeout")]
    pub timeout: GoDuration,
    /// The ServiceAccount, in the task's namespace, that the pod runs as.
    #[serde(default, skip_serializing_if = "Named::is_empty")]
    pub service_account: Named,
    /// Whether the pod gets that account's token.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub automount_service_account_token: Option<Automount>,
    /// How long a finished Job is kept.
    #[serde(default = "default_ttl")]
    pub ttl_seconds_after_finished: i32,
    /// Secrets, in the task's namespace, for pulling the image.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub image_pull_secrets: Vec<Named>,
}

pub(super) fn default_retries() -> i32 {
    10
}

fn default_timeout() -> GoDuration {
    GoDuration("5m".into())
}

fn default_ttl() -> i32 {
    300
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Named {
    /// The object's name.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub name: String,
}

impl Named {
    pub fn is_empty(&self) -> bool {
        self.name.is_empty()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Automount {
    /// True to mount it.
    #[serde(rename = "type")]
    pub enabled: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", default)]
pub struct Script {
    /// Another KeptnTaskDefinition, which gives the code and the runtime.
    #[serde(skip_serializing_if = "is_default")]
    pub function_ref: Named,
    /// The code itself.
    #[serde(skip_serializing_if = "is_default")]
    pub inline: Inline,
    /// A ConfigMap beside this definition, with the code under the key code.
    #[serde(skip_serializing_if = "is_default")]
    pub config_map_ref: Named,
    /// Where the task's pod downloads the code.
    #[serde(skip_serializing_if = "is_default")]
    pub http_ref: HttpRef,
    /// Given to the script as JSON in DATA.
    #[serde(skip_serializing_if = "is_default")]
    pub parameters: Parameters,
    /// Given to the script in SECURE_DATA.
    #[serde(skip_serializing_if = "is_default")]
    pub secure_parameters: SecureParameters,
    /// Given to the runner in CMD_ARGS. Python takes it as interpreter flags.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub cmd_parameters: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Inline {
    /// The script's text.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub code: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct HttpRef {
    /// An http or https URL.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub url: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Parameters {
    /// Names and values.
    #[serde(default, skip_serializing_if = "Strings::is_empty")]
    pub map: Strings,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct SecureParameters {
    /// A Secret in the task's namespace, with the key SECURE_DATA.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub secret: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct TaskDefinitionStatus {
    /// Where the script is kept.
    #[serde(default, skip_serializing_if = "is_default")]
    pub function: FunctionStatus,
    /// When the spec was last seen to change. Absent until it has been edited.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changed_at: Option<Timestamp>,
    /// The generation that changedAt describes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct FunctionStatus {
    /// The ConfigMap that holds it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub config_map: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Language {
    Deno,
    Python,
}

pub enum Runtime<'a> {
    Script(Language, &'a Script),
    Container(&'a Map<String, Value>),
}

/// Where a script's code comes from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Code<'a> {
    Function(&'a str),
    Inline(&'a str),
    ConfigMap(&'a str),
    Url(&'a str),
}

impl Script {
    /// The sources that are set, with their fields. The first one counts.
    fn sources(&self) -> impl Iterator<Item = (&'static str, Code<'_>)> {
        let all: [(_, &str, fn(_) -> _); 4] = [
            ("functionRef", &self.function_ref.name, Code::Function),
            ("inline", &self.inline.code, Code::Inline),
            ("configMapRef", &self.config_map_ref.name, Code::ConfigMap),
            ("httpRef", &self.http_ref.url, Code::Url),
        ];
        (all.into_iter().filter(|(_, text, _)| !text.is_empty()))
            .map(|(field, text, code)| (field, code(text)))
    }

    pub fn code(&self) -> Option<Code<'_>> {
        self.sources().next().map(|(_, code)| code)
    }

    fn check(&self, field: &str) -> Result<(), Invalid> {
        let needs = "needs one of functionRef, inline, configMapRef and httpRef";
        let (first, code) = self
            .sources()
            .next()
            .ok_or_else(|| Invalid::new(field, needs))?;
        let name = format!("{field}.{first}.name");
        match code {
            Code::Function(parent) => reference(parent, "KeptnTaskDefinition", &name)?,
            Code::ConfigMap(map) => reference(map, "ConfigMap", &name)?,
            Code::Url(url) => drop(web_address(url, &format!("{field}.httpRef.url"))?),
            Code::Inline(_) => {}
        }
        self.secure_parameters.check(field)
    }
}

impl SecureParameters {
    fn check(&self, parent: &str) -> Result<(), Invalid> {
        let field = format!("{parent}.secureParameters.secret");
        match self.secret.as_str() {
            "" => Ok(()),
            name => reference(name, "Secret in the task's namespace", &field),
        }
    }
}

impl KeptnTaskDefinitionSpec {
    /// The one runtime, and its field.
    pub fn runtime(&self) -> Result<(&'static str, Runtime<'_>), Invalid> {
        let scripts = [
            ("spec.deno", Language::Deno, &self.deno),
            ("spec.function", Language::Deno, &self.function),
            ("spec.python", Language::Python, &self.python),
        ];
        let container = self.container.as_ref().map(Runtime::Container);
        let mut set = (scripts.into_iter())
            .filter_map(|(field, language, script)| {
                Some((field, Runtime::Script(language, script.as_ref()?)))
            })
            .chain(container.map(|runtime| ("spec.container", runtime)));
        match (set.next(), set.next()) {
            (Some(only), None) => Ok(only),
            (Some((first, _)), Some((second, _))) => Err(Invalid::new(
                second,
                format_args!("cannot be set beside {first}; a definition has one runtime"),
            )),
            _ => Err(Invalid::new(
                "spec",
                "needs one of deno, python and container",
            )),
        }
    }
}

impl Shape for KeptnTaskDefinition {
    fn check(&self) -> Result<Warnings, Invalid> {
        let spec = &self.spec;
        match spec.runtime()? {
            (field, Runtime::Script(_, script)) => script.check(field)?,
            (field, Runtime::Container(container)) => {
                check_container(container).map_err(|error| error.under(field))?;
            }
        }
        let mut warnings = Warnings::new();
        if spec.function.is_some() {
            warnings.push("spec.function is obsolete; it runs as spec.deno".into());
        }
        at_least(0, Some(spec.retries), "spec.retries")?;
        at_least(
            0,
            Some(spec.ttl_seconds_after_finished),
            "spec.ttlSecondsAfterFinished",
        )?;
        spec.timeout.parse("spec.timeout")?;
        if !spec.service_account.is_empty() {
            reference(
                &spec.service_account.name,
                "ServiceAccount",
                "spec.serviceAccount.name",
            )?;
        }
        Ok(warnings)
    }

    fn ignored_fields(&self) -> Vec<Invalid> {
        let Ok((parent, Runtime::Script(_, script))) = self.spec.runtime() else {
            return Vec::new();
        };
        let mut sources = script.sources().map(|(field, _)| field);
        let reason = format!(
            "has no effect beside {}",
            sources.next().unwrap_or_default()
        );
        (sources.map(|field| Invalid::new(field, &reason).under(parent))).collect()
    }
}

fn check_container(fields: &Map<String, Value>) -> Result<(), Invalid> {
    // A quantity may be written as a number, which only the API server can read.
    let mut fields = fields.clone();
    fields.remove("resources");
    let container: Container = parse(&fields.into())?;
    let named = crate::names::is_dns_label(&container.name);
    require(named, "name", "must be a DNS label, such as check")?;
    not_blank(&container.image.unwrap_or_default(), "image")
}

#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(not(test), kube(schema = "disabled"))]
#[kube(
    group = "lifecycle.keptn.sh",
    version = "v1",
    kind = "KeptnTask",
    namespaced,
    status = "TaskStatus",
    doc = "One run of a KeptnTaskDefinition, as one Job.",
    printcolumn = r#"{"name":"AppName","type":"string","jsonPath":".spec.context.appName"}"#,
    printcolumn = r#"{"name":"WorkloadName","type":"string","jsonPath":".spec.context.workloadName"}"#,
    printcolumn = r#"{"name":"Job Name","type":"string","jsonPath":".status.jobName"}"#,
    printcolumn = r#"{"name":"Status","type":"string","jsonPath":".status.status"}"#,
    printcolumn = r#"{"name":"Message","type":"string","priority":1,"jsonPath":".status.message"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct KeptnTaskSpec {
    /// The definition, in this namespace or else the shared one.
    pub task_definition: String,
    /// Given to the task as JSON in KEPTN_CONTEXT.
    #[serde(default, skip_serializing_if = "is_default")]
    pub context: TaskContext,
    /// Parameters that the definition does not set.
    #[serde(default, skip_serializing_if = "is_default")]
    pub parameters: Parameters,
    /// Replaces the definition's Secret.
    #[serde(default, skip_serializing_if = "is_default")]
    pub secure_parameters: SecureParameters,
    /// pre, post or promotion.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub check_type: String,
    /// How often a failed attempt is repeated.
    #[serde(default = "default_retries")]
    pub retries: i32,
    /// How long all attempts together may take.
    #[serde(default = "default_timeout")]
    pub timeout: GoDuration,
}

// Scripts read this as it is serialised: in this order, and with the empty fields.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", default)]
pub struct TaskContext {
    /// The KeptnWorkload. Empty for an app's task.
    pub workload_name: String,
    /// The KeptnApp.
    pub app_name: String,
    /// Empty for a workload's task.
    pub app_version: String,
    /// Empty for an app's task.
    pub workload_version: String,
    /// pre, post or promotion.
    pub task_type: String,
    /// App or Workload.
    pub object_type: String,
    /// The app's metadata, overridden by the workload's.
    #[serde(skip_serializing_if = "Strings::is_empty")]
    pub metadata: Strings,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", default)]
pub struct TaskStatus {
    /// Pending, Progressing, Succeeded or Failed.
    pub status: State,
    /// The Job. Once this is set, no other is ever created.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub job_name: String,
    /// Why it waits or failed, in one word.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// The same, in full.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// When it first tried to create the Job.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start_time: Option<Timestamp>,
    /// When it ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub end_time: Option<Timestamp>,
}

impl TaskContext {
    /// The workload's version, or else the app's.
    pub fn version(&self) -> &str {
        match self.workload_version.as_str() {
            "" => &self.app_version,
            version => version,
        }
    }
}

impl KeptnTaskSpec {
    pub fn timeout(&self) -> Result<Duration, Invalid> {
        self.timeout.parse("spec.timeout")
    }
}

impl Shape for KeptnTask {
    fn check(&self) -> Result<Warnings, Invalid> {
        let spec = &self.spec;
        reference(
            &spec.task_definition,
            "KeptnTaskDefinition",
            "spec.taskDefinition",
        )?;
        spec.secure_parameters.check("spec")?;
        at_least(0, Some(spec.retries), "spec.retries")?;
        spec.timeout()?;
        Ok(Warnings::new())
    }
}

//! The Job of a task.
//!
//! Every name in it (ServiceAccount, Secret, ConfigMap) is resolved by the kubelet in the task's
//! namespace, and its pod passes that namespace's admission. The controller fetches no URL.

use kube::ResourceExt;
use serde_json::{Map, Value, json};

use super::checks::inherited;
use super::key::Kind;
use super::objects::KEEP_SECONDS;
use super::origin;
use super::planner::{NotFound, Planner, Source, Write, name, owned_by, uid};
use tidegate_api::Invalid;
use tidegate_api::keptn::*;
use tidegate_api::names::label_value;
use tidegate_clients::outbound;

const DEFINITION: Kind = Kind::KeptnTaskDefinition;
const CODE_VOLUME: &str = "function-mount";
pub(crate) const CODE_KEY: &str = "code";
/// The user of both runner images. Deno's gives it by name, which the kubelet cannot check.
const SCRIPT_USER: i64 = 1000;
const CONTEXT: &str = "KEPTN_CONTEXT";
const SECURE_DATA: &str = "SECURE_DATA";

/// Why a task has no Job.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    /// The definition may yet be created.
    #[error(transparent)]
    DefinitionNotFound(#[from] NotFound),
    #[error(transparent)]
    InvalidTask(#[from] Invalid),
    #[error("KeptnTaskDefinition {name}: {cause}")]
    InvalidDefinition {
        name: String,
        cause: DefinitionError,
    },
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum DefinitionError {
    #[error(transparent)]
    Spec(Invalid),
    #[error("a functionRef cannot name a container")]
    RefersToContainer,
    #[error("a functionRef cannot name another functionRef")]
    RefersToReference,
    #[error("it has no code")]
    NoCode,
    #[error("httpRef.url is refused: {0}")]
    Url(outbound::UrlError),
}

#[derive(Default)]
struct JobParts<'a> {
    /// The definition that the code comes from, if a functionRef names one.
    parent: Option<&'a KeptnTaskDefinition>,
    container: Value,
    volumes: Vec<Value>,
    /// What must exist before the Job does.
    writes: Vec<Write>,
}

/// The writes that create the task's Job.
pub(crate) fn writes(planner: &Planner, task: &KeptnTask) -> Result<Vec<Write>, Error> {
    let wanted = &task.spec.task_definition;
    let definition = (planner.resolve::<KeptnTaskDefinition>(DEFINITION, wanted))
        .ok_or_else(|| planner.not_found(DEFINITION, wanted))?;
    let JobParts {
        parent,
        mut container,
        volumes,
        mut writes,
    } = match runtime(definition)? {
        Runtime::Container(container) => container_parts(container, task),
        Runtime::Script(language, script) => {
            script_parts(planner, task, definition, language, script)?
        }
    };
    let timeout = task.spec.timeout()?;
    let security = (planner.own_namespace()).map_or_else(Default::default, |own| own.security);
    if definition.spec.container.is_none() {
        container["securityContext"] = security.restricted_context(Some(SCRIPT_USER));
    } else if security.is_restricted {
        // Its pod would be refused without these. What the definition sets stays.
        let mut context = security.restricted_context(None);
        let given = container["securityContext"].as_object();
        for (field, value) in given.into_iter().flatten() {
            context[field] = value.clone();
        }
        container["securityContext"] = context;
    }

    let (spec, context, task_name) = (&definition.spec, &task.spec.context, name(&task.metadata));
    let mut template = inherited(&task.metadata);
    template["labels"][TASK_LABEL] = label_value(task_name).into();
    let mut metadata = template.clone();
    for (key, value) in [
        (pod::APP, context.app_name.as_str()),
        (pod::WORKLOAD, context.workload_name.as_str()),
        (pod::VERSION, context.version()),
        ("keptn.sh/task-name", task_name),
        (
            KEEP_SECONDS,
            spec.ttl_seconds_after_finished.to_string().as_str(),
        ),
    ] {
        if !value.is_empty() {
            metadata["annotations"][key] = value.into();
        }
    }
    let definitions = Vec::from_iter(std::iter::once(definition).chain(parent));
    if let Some(origin) = origin::of(planner, task, &definitions) {
        metadata["annotations"][TASK_ORIGIN] = origin.into();
    }
    let mut names = (0..).map(|attempt| names::job(task_name, uid(&task.metadata), attempt));
    metadata["name"] = names
        .find(|name| !planner.view.has(Kind::Job, planner.namespace, name))
        .into();
    metadata["namespace"] = planner.namespace.into();
    metadata["ownerReferences"] = owned_by(Kind::KeptnTask, &task.metadata);
    let pod = json!({
        "restartPolicy": "OnFailure",
        "containers": [container],
        "volumes": volumes,
        "serviceAccountName": spec.service_account.name,
        "automountServiceAccountToken": spec.automount_service_account_token.as_ref().map(|token| token.enabled),
        "imagePullSecrets": spec.image_pull_secrets,
    });
    let spec = json!({
        "backoffLimit": task.spec.retries,
        "activeDeadlineSeconds": timeout.as_secs().max(1),
        "template": {"metadata": template, "spec": pod},
    });
    let job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec});
    writes.push(Write::Create(Kind::Job, job));
    Ok(writes)
}

fn runtime(definition: &KeptnTaskDefinition) -> Result<Runtime<'_>, Error> {
    let runtime = definition.spec.runtime().map(|(_, runtime)| runtime);
    runtime.map_err(|error| invalid(definition, DefinitionError::Spec(error)))
}

fn invalid(definition: &KeptnTaskDefinition, cause: DefinitionError) -> Error {
    let name = name(&definition.metadata).into();
    Error::InvalidDefinition { name, cause }
}

fn container_parts(container: &Map<String, Value>, task: &KeptnTask) -> JobParts<'static> {
    let mut container = Value::from(container.clone());
    let env = container["env"].as_array().into_iter().flatten();
    let env = env.filter(|variable| variable["name"] != CONTEXT).cloned();
    container["env"] = env.chain([context(task)]).collect();
    let size = &container["resources"]["limits"]["memory"];
    let volume = (container["volumeMounts"][0]["name"].as_str())
        .map(|name| json!({"name": name, "emptyDir": {"medium": "Memory", "sizeLimit": size}}));
    JobParts {
        volumes: Vec::from_iter(volume),
        container,
        ..JobParts::default()
    }
}

fn script_parts<'a>(
    planner: &Planner<'a>,
    task: &KeptnTask,
    definition: &'a KeptnTaskDefinition,
    language: Language,
    script: &'a Script,
) -> Result<JobParts<'a>, Error> {
    let (holder, language, base) = match script.code() {
        Some(Code::Function(wanted)) => {
            let beside = planner.view.get(
                DEFINITION,
                &definition.namespace().unwrap_or_default(),
                wanted,
            );
            let parent = (beside.or_else(|| {
                planner
                    .view
                    .get(DEFINITION, &planner.settings.shared_namespace, wanted)
            }))
            .ok_or_else(|| planner.not_found(DEFINITION, wanted))?;
            match runtime(parent)? {
                Runtime::Script(language, base) => (parent, language, base),
                Runtime::Container(_) => {
                    return Err(invalid(parent, DefinitionError::RefersToContainer));
                }
            }
        }
        _ => (definition, language, script),
    };
    let (image, path) = match language {
        Language::Deno => (&planner.settings.deno_image, "/var/data/function.ts"),
        Language::Python => (&planner.settings.python_image, "/var/data/function.py"),
    };
    let mut parts = JobParts {
        parent: matches!(script.code(), Some(Code::Function(_))).then_some(holder),
        ..JobParts::default()
    };
    let mut container =
        json!({"name": "keptn-function-runner", "image": image, "imagePullPolicy": "IfNotPresent"});
    let location = match base.code() {
        None => return Err(invalid(holder, DefinitionError::NoCode)),
        Some(Code::Function(_)) => {
            return Err(invalid(holder, DefinitionError::RefersToReference));
        }
        Some(Code::Url(url)) => {
            let checked = planner.settings.outbound.url(url);
            checked
                .map_err(|error| invalid(holder, DefinitionError::Url(error)))?
                .into()
        }
        Some(code) => {
            let (config_map, write) = mounted_code(task, holder, code);
            parts.writes.extend(write);
            parts
                .volumes
                .push(json!({"name": CODE_VOLUME, "configMap": {"name": config_map}}));
            container["volumeMounts"] = json!([{"name": CODE_VOLUME, "mountPath": path, "subPath": CODE_KEY, "readOnly": true}]);
            path.to_owned()
        }
    };

    let parameters = [&task.spec.parameters, &base.parameters, &script.parameters];
    let parameters: Strings = parameters
        .into_iter()
        .flat_map(|parameters| parameters.map.clone())
        .collect();
    let first = |texts: &[&String]| {
        texts
            .iter()
            .find(|text| !text.is_empty())
            .map(|text| text.to_string())
    };
    let secrets = [
        &task.spec.secure_parameters,
        &script.secure_parameters,
        &base.secure_parameters,
    ];
    let env = [
        (!parameters.is_empty()).then(|| variable("DATA", &json!(parameters).to_string())),
        Some(context(task)),
        Some(variable("CMD_ARGS", &first(&[&script.cmd_parameters, &base.cmd_parameters]).unwrap_or_default())),
        first(&secrets.map(|parameters| &parameters.secret)).map(|secret| {
            json!({"name": SECURE_DATA, "valueFrom": {"secretKeyRef": {"name": secret, "key": SECURE_DATA}}})
        }),
        Some(variable("SCRIPT", &location)),
    ];
    container["env"] = env.into_iter().flatten().collect();
    Ok(JobParts { container, ..parts })
}

/// The ConfigMap to mount. The code of a shared definition is copied beside the Job.
fn mounted_code(
    task: &KeptnTask,
    holder: &KeptnTaskDefinition,
    code: Code,
) -> (String, Option<Write>) {
    let is_local = holder.metadata.namespace == task.metadata.namespace;
    let source = match code {
        Code::ConfigMap(name) if is_local => return (name.into(), None),
        Code::Inline(text) if is_local => {
            return (
                names::code(name(&holder.metadata)),
                Some(inline_code(holder, text)),
            );
        }
        Code::ConfigMap(name) => Source::ConfigMap {
            namespace: holder.namespace().unwrap_or_default(),
            name: name.into(),
        },
        Code::Inline(text) | Code::Url(text) | Code::Function(text) => Source::Text(text.into()),
    };
    let copy = format!("keptnfn-task-{}", uid(&task.metadata));
    let owners = owned_by(Kind::KeptnTask, &task.metadata);
    let metadata = json!({"name": copy, "namespace": task.namespace(), "ownerReferences": owners});
    (copy, Some(Write::Code { metadata, source }))
}

pub(crate) fn inline_code(definition: &KeptnTaskDefinition, text: &str) -> Write {
    let metadata = json!({
        "name": names::code(name(&definition.metadata)),
        "namespace": definition.namespace(),
        "ownerReferences": owned_by(DEFINITION, &definition.metadata),
    });
    Write::Code {
        metadata,
        source: Source::Text(text.into()),
    }
}

fn context(task: &KeptnTask) -> Value {
    variable(
        CONTEXT,
        &serde_json::to_string(&task.spec.context).unwrap_or_default(),
    )
}

/// The kubelet would expand `$(NAME)` in a value, and reads `$$` as `$`.
fn variable(name: &str, value: &str) -> Value {
    json!({"name": name, "value": value.replace('$', "$$")})
}

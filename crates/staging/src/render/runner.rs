//! A pool's Deployment, and the account that its jobs act as.

use kube::ResourceExt;
use serde_json::{Value, json};

use super::{
    INSTANCE, MANAGED_BY, NAME, ObjectBuilder, from_secret, helper_resources, literal, resources,
    variables,
};
use crate::options::Options;
use tidegate_api::kindling::{CIRunnerPool, COMPONENT, GITHUB_URL, GROUP, PoolSpec, RUNNER_ROLE};
use tidegate_api::names::label_value;

const GITHUB: &str = include_str!("../scripts/github.sh");
const GITLAB: &str = include_str!("../scripts/gitlab.sh");
const SUPERVISE: &str = include_str!("../scripts/supervise.sh");
const BUILD_AGENT: &str = include_str!("../scripts/build-agent.sh");

const BUILDS: &str = "/builds";
/// Time for a job to abort, and for two calls that deregister the runner.
const GRACE_SECONDS: u32 = 90;

pub(crate) fn objects(pool: &CIRunnerPool, options: &Options) -> Vec<Value> {
    let (spec, name) = (&pool.spec, pool.spec.runner());
    let builder = ObjectBuilder {
        name: &name,
        labels: json!({
            NAME: name,
            INSTANCE: label_value(&pool.name_any()),
            MANAGED_BY: "cirunnerpool-operator",
        }),
    };
    let role_binding = json!({
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": RUNNER_ROLE},
        "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": pool.namespace()}],
    });
    let mut deployment = builder.deployment(spec.replicas.unwrap_or(1), None, pod(spec, options));

    // These stay out of the selector, which cannot change when the provider does.
    let (provider, component) = if spec.is_gitlab() {
        ("gitlab", "gitlab-ci-runner")
    } else {
        ("github", "github-actions-runner")
    };
    let mut labels = builder.labels.clone();
    labels[COMPONENT] = component.into();
    labels[format!("{GROUP}/{provider}-username")] = label_value(&spec.github_username).into();
    deployment["spec"]["template"]["metadata"]["labels"] = labels.clone();
    deployment["metadata"]["labels"] = labels;
    vec![
        builder.object("v1", "ServiceAccount", json!({})),
        builder.object("rbac.authorization.k8s.io/v1", "RoleBinding", role_binding),
        deployment,
    ]
}

fn pod(spec: &PoolSpec, options: &Options) -> Value {
    let mounts = json!([{"name": "builds", "mountPath": BUILDS}]);
    let provider = if spec.is_gitlab() { GITLAB } else { GITHUB };
    let registered = r#"test -e "${TMPDIR:-/tmp}/registered""#;
    json!({
        "serviceAccountName": spec.runner(),
        "terminationGracePeriodSeconds": GRACE_SECONDS,
        "volumes": [{"name": "builds", "emptyDir": {}}],
        "containers": [
            {
                "name": "runner",
                "image": spec.image(),
                "command": bash(&[provider, SUPERVISE].concat()),
                "env": variables(settings(spec), spec.env.iter().map(|variable| json!(variable)).collect()),
                "resources": resources(spec.resources.as_ref()),
                "readinessProbe": {"exec": {"command": bash(registered)}, "periodSeconds": 5},
                "volumeMounts": mounts,
            },
            {
                "name": "build-agent",
                "image": options.build_agent_image,
                "command": bash(BUILD_AGENT),
                "workingDir": BUILDS,
                "env": [literal("KANIKO_IMAGE", &options.kaniko_image)],
                "resources": helper_resources("1", "512Mi"),
                "volumeMounts": mounts,
            },
        ],
    })
}

/// The command that runs `script`. `$(` is escaped, since the kubelet would take `$(NAME)` for
/// a variable of the container's.
fn bash(script: &str) -> Value {
    json!(["bash", "-c", script.replace("$(", "$$(")])
}

fn settings(spec: &PoolSpec) -> Vec<Value> {
    let mut labels = vec!["self-hosted"];
    for label in std::iter::once(&spec.github_username).chain(&spec.labels) {
        if !labels.contains(&label.as_str()) {
            labels.push(label);
        }
    }
    let (url, repository, labels) = (spec.url(), &spec.repository, labels.join(","));
    let token = |name| from_secret(name, &spec.token_secret_ref.name, spec.token_key());
    let pod_name = json!({"fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.name"}});
    let name = json!({"name": "RUNNER_NAME", "valueFrom": pod_name});
    if spec.is_gitlab() {
        return vec![
            name,
            token("GITLAB_PAT"),
            literal("GITLAB_API_URL", &format!("{url}/api/v4")),
            literal("GITLAB_PROJECT_PATH", repository),
            literal("GITLAB_USERNAME", &spec.github_username),
            literal("CI_SERVER_URL", url),
            literal("RUNNER_TAG_LIST", &labels),
        ];
    }
    let api = match url {
        GITHUB_URL => "https://api.github.com".to_owned(),
        own => format!("{own}/api/v3"),
    };
    vec![
        name,
        token("GITHUB_PAT"),
        literal("GITHUB_API_URL", &api),
        literal("GITHUB_USERNAME", &spec.github_username),
        literal("RUNNER_REPOSITORY_URL", &format!("{url}/{repository}")),
        literal("RUNNER_REPO_SLUG", repository),
        literal("RUNNER_LABELS", &labels),
    ]
}

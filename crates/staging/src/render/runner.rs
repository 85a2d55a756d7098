//! A pool's Deployment, and the account that its jobs act as.

use kube::ResourceExt;
use serde_json::{Value, json};

use super::{
    INSTANCE, MANAGED_BY, NAME, ObjectBuilder, REGISTRAR, escaped, from_secret, helper_resources,
    literal, resources, running, variables,
};
use crate::options::Options;
use tidegate_api::kindling::{CIRunnerPool, COMPONENT, GITHUB_URL, GROUP, PoolSpec, RUNNER_ROLE};
use tidegate_api::names::label_value;

const GITHUB: &str = include_str!("../scripts/github.sh");
const GITLAB: &str = include_str!("../scripts/gitlab.sh");
const SUPERVISE: &str = include_str!("../scripts/supervise.sh");
const GITHUB_API: &str = include_str!("../scripts/github-api.sh");
const GITLAB_API: &str = include_str!("../scripts/gitlab-api.sh");
const SERVE_REQUESTS: &str = include_str!("../scripts/registrar.sh");
const BUILD_AGENT: &str = include_str!("../scripts/build-agent.sh");

const BUILDS: &str = "/builds";
/// Where the runner asks the registrar for its own token.
const HANDOVER: &str = "/handover";
/// Time for a job to abort, and for two calls that deregister the runner.
const GRACE_SECONDS: u32 = 90;

/// `live` is the pool's Deployment, if runners that have no registrar are to stay so, or else null.
pub(crate) fn objects(pool: &CIRunnerPool, options: &Options, live: &Value) -> Vec<Value> {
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
    let mut deployment =
        builder.deployment(spec.replicas.unwrap_or(1), None, pod(spec, options, live));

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

fn pod(spec: &PoolSpec, options: &Options, live: &Value) -> Value {
    let mounts = json!([{"name": "builds", "mountPath": BUILDS}]);
    let (provider, api, token) = match spec.is_gitlab() {
        true => (GITLAB, GITLAB_API, "GITLAB_PAT"),
        false => (GITHUB, GITHUB_API, "GITHUB_PAT"),
    };
    let env = |ours| {
        variables(
            ours,
            spec.env.iter().map(|variable| json!(variable)).collect(),
        )
    };
    let registered = r#"test -e "${TMPDIR:-/tmp}/registered""#;
    let mut pod = json!({
        "serviceAccountName": spec.runner(),
        "terminationGracePeriodSeconds": GRACE_SECONDS,
        "volumes": [{"name": "builds", "emptyDir": {}}],
        "containers": [
            {
                "name": "runner",
                "image": spec.image(),
                "command": bash(&[provider, SUPERVISE].concat()),
                "env": env(settings(spec, token)),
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
    });
    let runner = &mut pod["containers"][0];
    if let Some(running) = running::self_registering(live) {
        runner["command"] = running["command"].clone();
        if spec.runner_image.is_empty() {
            runner["image"] = running["image"].clone();
        }
        return pod;
    }

    // A job can read all that its own container holds, so the token goes to another.
    let handover = json!({"name": "handover", "mountPath": HANDOVER});
    let mut all = settings(spec, token);
    all.push(literal("HANDOVER", HANDOVER));
    let all = env(all);
    runner["env"] = all
        .iter()
        .filter(|variable| variable["name"] != token)
        .cloned()
        .collect();
    runner["volumeMounts"] = json!([mounts[0], handover]);
    let registrar = json!({
        "name": REGISTRAR,
        "image": spec.image(),
        "command": bash(&[api, SERVE_REQUESTS].concat()),
        "env": all,
        "resources": helper_resources("100m", "64Mi"),
        "volumeMounts": [handover],
    });
    pod["containers"] = json!([pod["containers"][0], pod["containers"][1], registrar]);
    pod["volumes"] =
        json!([pod["volumes"][0], {"name": "handover", "emptyDir": {"medium": "Memory"}}]);
    pod
}

/// The command that runs `script`.
fn bash(script: &str) -> Value {
    json!(["bash", "-c", escaped(script)])
}

/// `token` is the variable for the repository's token.
fn settings(spec: &PoolSpec, token: &str) -> Vec<Value> {
    let mut labels = vec!["self-hosted"];
    for label in std::iter::once(&spec.github_username).chain(&spec.labels) {
        if !labels.contains(&label.as_str()) {
            labels.push(label);
        }
    }
    let (url, repository, labels) = (spec.url(), &spec.repository, labels.join(","));
    let token = from_secret(token, &spec.token_secret_ref.name, spec.token_key());
    let pod_name = json!({"fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.name"}});
    let name = json!({"name": "RUNNER_NAME", "valueFrom": pod_name});
    if spec.is_gitlab() {
        return vec![
            name,
            token,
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
        token,
        literal("GITHUB_API_URL", &api),
        literal("GITHUB_USERNAME", &spec.github_username),
        literal("RUNNER_REPOSITORY_URL", &format!("{url}/{repository}")),
        literal("RUNNER_REPO_SLUG", repository),
        literal("RUNNER_LABELS", &labels),
    ]
}

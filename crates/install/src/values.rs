//! What an install can choose. The chart's `values.yaml` and its schema are written from here.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use tidegate_api::kardinal::Mode;
use tidegate_api::{self as api, GoDuration, Invalid, keptn, keys, kindling};
use tidegate_module::Modules;
use tidegate_module::install::{LocalAgent, cluster_object};

use crate::names::CONTROLLER;
use crate::proxy::Proxy;
use crate::record::Record;
use crate::registries::Registries;
pub use crate::webhook_access::WebhookAccess;

const DEFAULT_NAMESPACE: &str = "tidegate-system";

// For the chart's schema, which stands in for `Values::check` under Helm.
const DNS_LABEL: &str = "^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$";
const NAMESPACE_PATTERN: &str = r"^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9*])?$";
const LABEL_VALUE: &str = "^([A-Za-z0-9]([-_.A-Za-z0-9]{0,61}[A-Za-z0-9])?)?$";
const HOST: &str =
    r"^((\*\.)?[^ :/*,@]+|([0-9.]+|[0-9a-fA-F]*:[0-9a-fA-F]*:[0-9a-fA-F:.]*)(/[0-9]+)?)$";
pub(crate) const DURATION: &str = r"^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$";

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Values {
    // Helm takes it from the release, so it is no key of a values file.
    #[serde(skip)]
    pub namespace: String,
    /// The image of every process. Point it at the registry that you pushed it to.
    pub image: String,
    /// Names of Secrets that let the kubelet pull the image.
    pub image_pull_secrets: Vec<String>,
    /// Optional modules. One that is off installs no CRD, RBAC rule or webhook.
    pub modules: Vec<String>,
    /// Gates in these namespaces are org gates, and apply everywhere.
    #[schemars(length(min = 1), inner(pattern(DNS_LABEL)))]
    pub policy_namespaces: Vec<String>,
    /// The environment of a Namespace that has no tidegate.io/environment label.
    /// When empty, it is the Namespace's name.
    #[schemars(pattern(LABEL_VALUE))]
    pub default_environment: String,
    /// Caps the mode of every gate: audit, warn or enforce.
    pub max_mode: Mode,
    /// The longest that an override may last.
    #[schemars(pattern(DURATION))]
    pub max_override: GoDuration,
    /// How long a watch may go unconfirmed before releases are denied.
    #[schemars(pattern(DURATION))]
    pub max_staleness: GoDuration,
    /// How long an image keeps its soak after it has stopped running upstream.
    #[schemars(pattern(DURATION))]
    pub soak_retention: GoDuration,
    /// Further annotations of a pod template that only restart it, and so release nothing.
    #[schemars(inner(pattern(r"^[-./_A-Za-z0-9]+$")))]
    pub restart_annotations: Vec<String>,
    /// The users of tools that are not installed in their usual place, such as
    /// reloader=system:serviceaccount:ops:reloader.
    #[schemars(inner(pattern(r"^(autoscaler|flagger|kueue|reloader)=[^*,]+$")))]
    pub tool_users: Vec<String>,
    /// Users whose writes to workloads and extra kinds are never judged. An entry may end in *.
    /// To keep these and add your own, use extraExemptUsers.
    #[schemars(inner(pattern(r"^[^*,]+\*?$")))]
    pub exempt_users: Vec<String>,
    /// Added to exemptUsers.
    #[schemars(inner(pattern(r"^[^*,]+\*?$")))]
    pub extra_exempt_users: Vec<String>,
    /// Namespaces whose workloads are never judged, besides Tidegate's own. List whatever
    /// Tidegate's pods need in order to start, such as the network plugin. An entry may end in *.
    #[schemars(inner(pattern(NAMESPACE_PATTERN)))]
    pub exempt_namespaces: Vec<String>,
    /// Further kinds for rules to judge, such as
    /// {kind: Ingress, group: networking.k8s.io, resource: ingresses}.
    pub extra_kinds: Vec<ExtraKind>,
    /// Environments whose history is read from another cluster, such as
    /// {environment: staging, secretName: staging-cluster}. The Secret's key is kubeconfig.
    pub upstreams: Vec<Upstream>,
    /// The only hosts that tenants' URLs and images' look-ups may reach. Any host when empty.
    #[schemars(inner(pattern(HOST)))]
    pub allowed_hosts: Vec<String>,
    /// How the registries of images that an ImageTrust covers are reached.
    pub registries: Registries,
    /// The egress proxy for https:// addresses outside the cluster.
    pub proxy: Proxy,
    /// The record that `tidegate log` shows.
    pub record: Record,
    /// Settings of the lifecycle module.
    pub lifecycle: Lifecycle,
    /// Settings of the staging module.
    pub staging: Staging,
    /// Settings of the fleet module.
    pub fleet: Fleet,
    /// The webhook's serving certificate.
    pub certificate: Certificate,
    /// The webhook's pods. Each also runs the evaluator.
    pub webhook: Replicated,
    /// Who may call the webhook. By default anyone may, and a team's Pod is told no reasons.
    pub webhook_access: WebhookAccess,
    /// The webhook's sidecar.
    pub evaluator: Sidecar,
    /// The controller's pods. One leads, and any others stand by.
    pub controller: Replicated,
    /// The pod of the fleet module's local agent.
    pub agent: Sidecar,
    /// The priority class of all pods. None when empty.
    pub priority_class_name: String,
    /// Labels of the nodes that the pods may run on.
    #[serde(default)]
    pub node_selector: BTreeMap<String, String>,
    /// Taints that the pods tolerate.
    pub tolerations: Vec<Map<String, Value>>,
    /// Annotations for all pods.
    pub pod_annotations: BTreeMap<String, String>,
    /// The least severe level that is logged.
    pub log_level: LogLevel,
    /// An OTLP/HTTP collector to send traces to. None are sent when empty.
    pub otlp_endpoint: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Lifecycle {
    /// Where definitions and metrics are looked for when a namespace lacks them.
    /// Tidegate's own namespace when empty.
    pub shared_namespace: String,
    /// The image that runs Deno tasks.
    pub deno_image: String,
    /// The image that runs Python tasks.
    pub python_image: String,
    /// Whether the promotionTasks of a KeptnAppContext run.
    pub promotion_tasks: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Staging {
    /// The image in which an environment waits for its dependencies.
    pub wait_image: String,
    /// The image of a runner's build agent.
    pub build_agent_image: String,
    /// The image in which a runner's builds run.
    pub kaniko_image: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Fleet {
    /// Whether an agent deploys to this cluster itself. It runs as cluster-admin.
    pub local_agent: bool,
    /// Where other clusters' agents reach this cluster's API server.
    #[schemars(pattern("^(https://.+)?$"))]
    pub api_server_url: String,
    /// The PEM of the CA behind that address. The cluster's own when empty.
    pub api_server_ca: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ExtraKind {
    #[schemars(pattern("^[A-Z][A-Za-z0-9]*$"))]
    pub kind: String,
    /// Empty or absent for the core group.
    #[serde(default)]
    pub group: String,
    /// The plural that `kubectl api-resources` prints.
    #[schemars(pattern(DNS_LABEL))]
    pub resource: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Upstream {
    pub environment: String,
    pub secret_name: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Certificate {
    /// Whether cert-manager issues it. If not, create the Secret and give caBundle.
    pub cert_manager: bool,
    /// The Secret that holds tls.crt and tls.key.
    pub secret_name: String,
    /// Without cert-manager, the PEM of the CA that signed it.
    pub ca_bundle: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Replicated {
    #[schemars(range(min = 1))]
    pub replicas: u16,
    #[serde(default)]
    pub resources: Map<String, Value>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Sidecar {
    #[serde(default)]
    pub resources: Map<String, Value>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum LogLevel {
    Error,
    Warn,
    Info,
    Debug,
}

impl Default for Values {
    fn default() -> Self {
        let list = |items: &[&str]| items.iter().map(|&item| item.to_owned()).collect();
        // There is no CPU limit, since a throttled webhook slows every deploy.
        // The requests of memory are for 10,000 workloads.
        let resources = |cpu: &str, memory: &str| {
            Map::from_iter([
                ("requests".into(), json!({"cpu": cpu, "memory": memory})),
                ("limits".into(), json!({"memory": "512Mi"})),
            ])
        };
        Self {
            namespace: DEFAULT_NAMESPACE.into(),
            image: concat!("tidegate:", env!("CARGO_PKG_VERSION")).into(),
            image_pull_secrets: Vec::new(),
            modules: Vec::new(),
            policy_namespaces: list(&["platform-policies"]),
            default_environment: String::new(),
            max_mode: Mode::Enforce,
            max_override: GoDuration("24h".into()),
            max_staleness: GoDuration("5m".into()),
            soak_retention: GoDuration("720h".into()),
            restart_annotations: Vec::new(),
            tool_users: Vec::new(),
            exempt_users: list(keys::DEFAULT_EXEMPT_USERS),
            extra_exempt_users: Vec::new(),
            exempt_namespaces: list(&keys::DEFAULT_EXEMPT_NAMESPACES[1..]),
            extra_kinds: Vec::new(),
            upstreams: Vec::new(),
            allowed_hosts: Vec::new(),
            registries: Registries::default(),
            proxy: Proxy::default(),
            record: Record::default(),
            lifecycle: Lifecycle {
                shared_namespace: String::new(),
                deno_image: keptn::DENO_IMAGE.into(),
                python_image: keptn::PYTHON_IMAGE.into(),
                promotion_tasks: false,
            },
            staging: Staging {
                wait_image: kindling::WAIT_IMAGE.into(),
                build_agent_image: kindling::BUILD_AGENT_IMAGE.into(),
                kaniko_image: kindling::KANIKO_IMAGE.into(),
            },
            fleet: Fleet {
                local_agent: true,
                api_server_url: String::new(),
                api_server_ca: String::new(),
            },
            certificate: Certificate {
                cert_manager: true,
                secret_name: "tidegate-webhook-tls".into(),
                ca_bundle: String::new(),
            },
            webhook: Replicated {
                replicas: 2,
                resources: resources("50m", "48Mi"),
            },
            webhook_access: WebhookAccess::default(),
            evaluator: Sidecar {
                resources: resources("100m", "96Mi"),
            },
            controller: Replicated {
                replicas: 1,
                resources: resources("50m", "192Mi"),
            },
            agent: Sidecar {
                resources: resources("50m", "128Mi"),
            },
            priority_class_name: "system-cluster-critical".into(),
            node_selector: [("kubernetes.io/os".into(), "linux".into())].into(),
            tolerations: Vec::new(),
            pod_annotations: BTreeMap::new(),
            log_level: LogLevel::Info,
            otlp_endpoint: String::new(),
        }
    }
}

impl Values {
    /// These values with those of a values file laid over them, as Helm does it: maps are
    /// merged, lists are replaced, and null [empties](Self::when_empty) a key.
    pub fn merged(self, changes: &Value) -> Result<Self, Invalid> {
        let mut merged = json!(self);
        json_patch::merge(&mut merged, changes);
        Self::fill_removed(&mut merged);
        Ok(Self {
            namespace: self.namespace,
            ..api::parse(&merged)?
        })
    }

    /// The agents of the enabled modules, unless the values turn local agents off.
    pub(crate) fn local_agents(&self, modules: Modules) -> Vec<LocalAgent> {
        let enabled = tidegate_module::select(modules, &self.modules).into_iter();
        let agents = enabled.filter_map(|module| module.local_agent());
        agents.filter(|_| self.fleet.local_agent).collect()
    }

    /// The controller's flags that the enabled modules' sections stand for.
    pub(crate) fn module_flags(&self) -> Vec<String> {
        let (staging, lifecycle, fleet) = (&self.staging, &self.lifecycle, &self.fleet);
        let staging = flags([
            ("wait-image", staging.wait_image.clone()),
            ("build-agent-image", staging.build_agent_image.clone()),
            ("kaniko-image", staging.kaniko_image.clone()),
        ]);
        let lifecycle = flags([
            ("deno-image", lifecycle.deno_image.clone()),
            ("python-image", lifecycle.python_image.clone()),
            ("promotion-tasks", lifecycle.promotion_tasks.to_string()),
        ]);
        let fleet = flags([
            ("api-server-url", fleet.api_server_url.clone()),
            ("api-server-ca", fleet.api_server_ca.clone()),
            ("agent-image", self.image.clone()),
        ]);
        let sections = [
            (kindling::MODULE, staging),
            (keptn::MODULE, lifecycle),
            (api::fleet::MODULE, fleet),
        ];
        (sections.into_iter())
            .filter(|(module, _)| self.modules.iter().any(|name| name == module))
            .flat_map(|(_, flags)| flags)
            .collect()
    }

    /// As [`cluster_object`], in our namespace.
    pub(crate) fn object(&self, api_version: &str, kind: &str, name: &str, body: Value) -> Value {
        let mut object = cluster_object(api_version, kind, name, body);
        object["metadata"]["namespace"] = self.namespace.as_str().into();
        object
    }

    /// These values with every module on.
    pub fn with_all(self, modules: Modules) -> Self {
        let names = modules.iter().map(|module| module.name().to_owned());
        Self {
            modules: names.collect(),
            ..self
        }
    }

    pub fn all_exempt_users(&self) -> impl Iterator<Item = &str> {
        (self.exempt_users.iter().chain(&self.extra_exempt_users)).map(String::as_str)
    }

    /// Our own namespace, then `exemptNamespaces`.
    pub fn all_exempt_namespaces(&self) -> Vec<String> {
        [
            std::slice::from_ref(&self.namespace),
            &self.exempt_namespaces,
        ]
        .concat()
    }

    /// The flags with which the evaluator and the controller come to the same decisions.
    pub fn settings(&self) -> Vec<String> {
        let kinds: Vec<_> = self.extra_kinds.iter().map(ExtraKind::qualified).collect();
        let users: Vec<_> = self.all_exempt_users().collect();
        let mut settings = flags([
            ("enable", self.modules.join(",")),
            (
                "controller-user",
                format!("system:serviceaccount:{}:{}", self.namespace, CONTROLLER),
            ),
            ("policy-namespaces", self.policy_namespaces.join(",")),
            ("shared-namespace", self.lifecycle.shared_namespace.clone()),
            ("default-environment", self.default_environment.clone()),
            ("max-mode", self.max_mode.to_string()),
            ("max-override", self.max_override.0.clone()),
            ("max-staleness", self.max_staleness.0.clone()),
            ("soak-retention", self.soak_retention.0.clone()),
            ("restart-annotations", self.restart_annotations.join(",")),
            ("tool-users", self.tool_users.join(",")),
            ("extra-kinds", kinds.join(",")),
            ("reserved-namespaces", self.reserved_namespaces().join(",")),
            ("exempt-namespaces", self.all_exempt_namespaces().join(",")),
        ]);
        // Even when empty, since the flags' defaults are not.
        let annotations = self.record.annotations.join(",");
        settings.push(format!("--record-annotations={annotations}"));
        settings.push(format!("--exempt-users={}", users.join(",")));
        settings
    }
}

/// `--name=value` for each value that is not empty.
pub(super) fn flags<const N: usize>(pairs: [(&str, String); N]) -> Vec<String> {
    (pairs.into_iter())
        .filter(|(_, value)| !value.is_empty())
        .map(|(name, value)| format!("--{name}={value}"))
        .collect()
}

impl ExtraKind {
    /// `Kind.group`, as a rule names it.
    pub(crate) fn qualified(&self) -> String {
        match self.group.as_str() {
            "" => self.kind.clone(),
            group => format!("{}.{group}", self.kind),
        }
    }
}

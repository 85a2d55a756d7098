//! The flags that every command which makes decisions shares.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Context;
use jiff::SignedDuration;
use kube::config::{Config, KubeConfigOptions, Kubeconfig};

use tidegate_api::kardinal::{self, Mode};
use tidegate_api::keys;
use tidegate_api::tidegate::record;
use tidegate_api::time::duration;
use tidegate_cli::names::InvalidValue;
use tidegate_policy::Settings;
use tidegate_policy::neighbours::tool::ToolUser;
use tidegate_runtime::facts::Upstream;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Install settings")]
pub(super) struct SettingsArgs {
    /// Optional modules that are on
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    enable: Vec<String>,

    /// User that the controller acts as
    #[arg(long, value_name = "USER", default_value = Settings::CONTROLLER_USER)]
    controller_user: String,

    /// Namespaces whose gates are org gates
    #[arg(
        long,
        value_name = "LIST",
        value_delimiter = ',',
        default_value = "platform-policies"
    )]
    policy_namespaces: Vec<String>,

    /// Namespace of the definitions and metrics that all namespaces share [default: the controller's own]
    #[arg(long, value_name = "NAMESPACE")]
    shared_namespace: Option<String>,

    /// Environment of a Namespace without the label tidegate.io/environment [default: its name]
    #[arg(long, value_name = "NAME")]
    default_environment: Option<String>,

    /// Cap on every gate's mode
    #[arg(long, value_name = "MODE", default_value = "enforce")]
    max_mode: Mode,

    /// Longest life of a GateOverride
    #[arg(long, value_name = "DURATION", default_value = "24h", value_parser = duration)]
    max_override: SignedDuration,

    /// How long a watch may go unconfirmed before releases are denied
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = duration)]
    max_staleness: SignedDuration,

    /// How long an image keeps its soak after it has stopped running upstream
    #[arg(long, value_name = "DURATION", default_value = "720h", value_parser = duration)]
    soak_retention: SignedDuration,

    /// Further annotations of a pod template that only restart it
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    restart_annotations: Vec<String>,

    /// Annotations of a workload that its releases and denials carry into the record
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = record::TICKET)]
    record_annotations: Vec<String>,

    /// Further users of an autoscaler, flagger, kueue or reloader
    #[arg(long, value_name = "TOOL=USER", value_delimiter = ',')]
    tool_users: Vec<ToolUser>,

    /// Users whose writes to workloads are not judged; an entry may end in *
    /// [default: Kubernetes' controllers]
    #[arg(long, value_name = "LIST", value_delimiter = ',', hide_default_value = true,
        default_values = keys::DEFAULT_EXEMPT_USERS)]
    exempt_users: Vec<String>,

    /// Namespaces in which nothing is judged; an entry may end in * [default: those of a default
    /// install; for the webhook and the evaluator none, since the webhook configuration leaves them out]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    exempt_namespaces: Option<Vec<String>>,

    /// Namespaces that only a holder of the verb assign may create; an entry may end in *
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    reserved_namespaces: Vec<String>,

    /// Further kinds that the webhook configuration sends, as Kind or Kind.group
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = kind)]
    extra_kinds: Vec<String>,

    /// Read an environment's release history from another cluster; repeatable
    #[arg(long, value_name = "ENV=KUBECONFIG", value_delimiter = ',', value_parser = upstream)]
    upstream: Vec<(String, PathBuf)>,
}

impl SettingsArgs {
    pub(super) fn settings(&self) -> Arc<Settings> {
        self.settings_exempting(&Settings::default().exempt_namespaces)
    }

    /// For admission, which judges every namespace that its configuration sends.
    pub(super) fn admission_settings(&self) -> Arc<Settings> {
        self.settings_exempting(&[])
    }

    fn settings_exempting(&self, default_namespaces: &[String]) -> Arc<Settings> {
        let listed = |items: &[String]| {
            items
                .iter()
                .filter(|item| !item.is_empty())
                .cloned()
                .collect()
        };
        Arc::new(Settings {
            policy_namespaces: listed(&self.policy_namespaces),
            default_environment: self
                .default_environment
                .clone()
                .filter(|name| !name.is_empty()),
            shared_namespace: (self.shared_namespace.clone()).filter(|name| !name.is_empty()),
            max_mode: self.max_mode,
            max_override: self.max_override,
            max_staleness: self.max_staleness,
            soak_retention: self.soak_retention,
            restart_annotations: listed(&self.restart_annotations),
            record_annotations: listed(&self.record_annotations),
            tool_users: self.tool_users.clone(),
            exempt_users: listed(&self.exempt_users),
            exempt_namespaces: listed(
                self.exempt_namespaces
                    .as_deref()
                    .unwrap_or(default_namespaces),
            ),
            reserved_namespaces: listed(&self.reserved_namespaces),
            modules: listed(&self.enable),
            controller_user: self.controller_user.clone(),
            extra_kinds: listed(&self.extra_kinds),
        })
    }

    /// The value of each flag, for everyone to read. The paths of `--upstream` are left out.
    pub(super) fn published(&self) -> BTreeMap<String, String> {
        let Settings {
            policy_namespaces,
            default_environment,
            max_mode,
            max_override,
            max_staleness,
            soak_retention,
            restart_annotations,
            tool_users,
            exempt_users,
            exempt_namespaces,
            reserved_namespaces,
            extra_kinds,
            shared_namespace,
            modules,
            controller_user,
            ..
        } = Settings::clone(&self.settings());
        let seconds = |duration: SignedDuration| format!("{}s", duration.as_secs());
        let tool_users = Vec::from_iter(tool_users.iter().map(ToolUser::to_string));
        let flags = [
            ("enable", modules.join(",")),
            ("controller-user", controller_user),
            ("policy-namespaces", policy_namespaces.join(",")),
            ("shared-namespace", shared_namespace.unwrap_or_default()),
            (
                "default-environment",
                default_environment.unwrap_or_default(),
            ),
            ("max-mode", max_mode.to_string()),
            ("max-override", seconds(max_override)),
            ("max-staleness", seconds(max_staleness)),
            ("soak-retention", seconds(soak_retention)),
            ("restart-annotations", restart_annotations.join(",")),
            ("tool-users", tool_users.join(",")),
            ("exempt-users", exempt_users.join(",")),
            ("exempt-namespaces", exempt_namespaces.join(",")),
            ("reserved-namespaces", reserved_namespaces.join(",")),
            ("extra-kinds", extra_kinds.join(",")),
        ];
        let given = flags.into_iter();
        let given = given.filter(|(name, value)| !value.is_empty() || *name != "tool-users");
        given
            .map(|(name, value)| (name.to_owned(), value))
            .collect()
    }

    /// A client for each `--upstream`. Nothing is connected to yet.
    pub(super) async fn upstreams(&self) -> anyhow::Result<Vec<Upstream>> {
        let mut upstreams: Vec<Upstream> = Vec::new();
        for (environment, path) in &self.upstream {
            let flag = format!("--upstream {environment}={}", path.display());
            let repeated = upstreams
                .iter()
                .any(|upstream| upstream.environment == *environment);
            anyhow::ensure!(!repeated, "{flag}: the environment is named twice");
            let file = Kubeconfig::read_from(path).context(flag.clone())?;
            let options = KubeConfigOptions::default();
            let config = Config::from_custom_kubeconfig(file, &options)
                .await
                .context(flag.clone())?;
            upstreams.push(Upstream {
                environment: environment.clone(),
                client: config.try_into().context(flag)?,
            });
        }
        Ok(upstreams)
    }
}

fn kind(text: &str) -> Result<String, InvalidValue> {
    let valid = text.is_empty() || kardinal::split_kind(text).is_some();
    valid.then(|| text.to_owned()).ok_or(InvalidValue(
        "write a kind such as ConfigMap or Ingress.networking.k8s.io",
    ))
}

fn upstream(text: &str) -> Result<(String, PathBuf), InvalidValue> {
    text.split_once('=')
        .filter(|(environment, path)| !environment.is_empty() && !path.is_empty())
        .map(|(environment, path)| (environment.to_owned(), path.into()))
        .ok_or(InvalidValue(
            "write the environment, then = and the path of a kubeconfig",
        ))
}

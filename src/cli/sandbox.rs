//! The command that starts a local cluster.

use std::path::PathBuf;
use std::process::ExitCode;

use kube::core::{ApiResource, GroupVersionKind};

use crate::modules::MODULES;
use tidegate_install::sandbox;
use tidegate_install::{ExtraKind, Values};

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Run a local cluster with Tidegate installed, until interrupted
    ///
    /// Starts etcd, kube-apiserver, kube-controller-manager and kube-scheduler from PATH on
    /// loopback, with a simulated node. Prints a line that starts with "ready" once deploys are
    /// being gated. Tidegate's processes inherit TIDEGATE_* variables, such as TIDEGATE_MAX_MODE.
    Sandbox(Args),
}

#[derive(clap::Args)]
pub(super) struct Args {
    /// Where to keep the kubeconfig, logs and data. An earlier sandbox's are replaced
    #[arg(long, value_name = "DIR", default_value = ".sandbox")]
    dir: PathBuf,
    /// Use this running API server on loopback, and start no control plane or node
    #[arg(long, value_name = "KUBECONFIG")]
    attach: Option<PathBuf>,
    /// Start only the control plane and the node, to try an install on
    #[arg(long, conflicts_with = "attach")]
    bare: bool,
    /// The namespaces to create for org gates, in place of platform-policies
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    policy_namespaces: Option<Vec<String>>,
    /// Users whose workloads are never judged, in place of Kubernetes' own controllers
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    exempt_users: Option<Vec<String>>,
    /// Further kinds for rules to judge, as Kind.group, or Kind in the core group
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    extra_kinds: Vec<String>,
}

impl Command {
    pub(super) async fn run(self) -> anyhow::Result<ExitCode> {
        let Self::Sandbox(args) = self;
        let defaults = Values::default().with_all(MODULES);
        let values = Values {
            policy_namespaces: args.policy_namespaces.unwrap_or(defaults.policy_namespaces),
            exempt_users: args.exempt_users.unwrap_or(defaults.exempt_users),
            extra_kinds: args
                .extra_kinds
                .iter()
                .map(|name| extra_kind(name))
                .collect(),
            ..defaults
        };
        values.check(MODULES)?;
        sandbox::run(sandbox::Options {
            modules: MODULES,
            dir: args.dir,
            attach: args.attach,
            install: (!args.bare).then_some(values),
        })
        .await?;
        Ok(ExitCode::SUCCESS)
    }
}

/// Parses `Kind.group`. Its CRD may not exist yet, so the resource is taken to be the usual plural.
fn extra_kind(name: &str) -> ExtraKind {
    let (kind, group) = name.split_once('.').unwrap_or((name, ""));
    ExtraKind {
        kind: kind.into(),
        group: group.into(),
        resource: ApiResource::from_gvk(&GroupVersionKind::gvk(group, "", kind)).plural,
    }
}

//! `tidegate audit`.

mod findings;
mod output;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use kube::Client;
use tokio::sync::Semaphore;

use self::findings::Findings;
use self::output::Format;
use super::installed_settings::SettingsFlags;
use super::registries;
use tidegate_api::documents::Document;
use tidegate_cli::cluster::ClusterArgs;
use tidegate_cli::names::dns_label;
use tidegate_cli::terminal::warn;
use tidegate_clients::cluster::Objects;
use tidegate_controller::audit::pages::Pages;
use tidegate_controller::audit::reader::Reader;
use tidegate_images::RegistryOptions;
use tidegate_policy::audit::Auditor;
use tidegate_policy::release::WorkloadKind;
use tidegate_policy::{Fact, FactKind, GateResult, Snapshot};
use tidegate_runtime::facts;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// List the stored workloads that break a rule, or would break a proposed one
    Audit(Args),
}

#[derive(clap::Args)]
pub(super) struct Args {
    /// Judge by these rules, or other engines' policies, in place of the cluster's: a file, a folder, or - for standard input; repeatable
    #[arg(short, long, value_name = "PATH")]
    policies: Vec<PathBuf>,

    /// The one namespace to audit [default: all]
    #[arg(short, long, value_parser = dns_label)]
    namespace: Option<String>,

    /// Audit every namespace, as is the default
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,

    /// The format to print in
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    output: Format,

    #[command(flatten)]
    registries: RegistryOptions,

    #[command(flatten)]
    connection: ClusterArgs,

    #[command(flatten)]
    settings: SettingsFlags,
}

impl Command {
    pub(super) async fn run(self) -> Result<ExitCode> {
        let Self::Audit(args) = self;
        let proposed = facts::documents(&args.policies)?;
        let client = args.connection.connect().await?;
        let auditor = Arc::new(args.auditor(&client, proposed).await?);
        let findings = args.audit(&client, &auditor).await?;
        for rule in auditor.rules() {
            let (name, key) = (&rule.name, (rule.namespace.clone(), rule.name.clone()));
            if let Some(read) = rule.unauditable() {
                warn(format!("{name} is not audited, because it reads {read}"));
            } else if !args.policies.is_empty() && !findings.evaluated_rules.contains(&key) {
                warn(format!("{name} selects no stored workload"));
            }
        }
        output::print(args.output, &findings)?;
        let mut results = findings.violators.iter().flat_map(|audit| &audit.results);
        Ok(ExitCode::from(u8::from(results.any(GateResult::denies))))
    }
}

impl Args {
    async fn auditor(&self, client: &Client, proposed: Vec<Document>) -> Result<Auditor> {
        let installed = self.settings.resolve(client).await?;
        let mut snapshot = Snapshot::new(installed.settings.settings());
        snapshot.set_image_facts(registries::images(&self.registries, Duration::MAX));
        // Auditing one namespace must not need the right to list the whole cluster.
        let mut gate_namespaces = vec![String::new()];
        if let Some(name) = &self.namespace {
            let namespaces = Objects::new(client, &FactKind::Namespace.resource(), "");
            let found = namespaces.get(name).await?;
            let object = found.with_context(|| format!("there is no namespace {name}"))?;
            snapshot.insert(Fact::new(
                FactKind::Namespace,
                &object,
                snapshot.settings(),
            )?);
            if snapshot.settings().is_exempt_namespace(name) {
                warn(format!("{name} is exempt, so no rule applies in it"));
            }
            gate_namespaces = snapshot.settings().policy_namespaces.clone();
            gate_namespaces.retain(|name| !installed.absent_policy_namespaces.contains(name));
            gate_namespaces.push(name.clone());
        } else {
            load(client, FactKind::Namespace, "", &mut snapshot).await?;
        }

        // A proposed rule meets the exceptions and trusts that are stored.
        for namespace in &gate_namespaces {
            for kind in [FactKind::Exception, FactKind::ImageTrust] {
                if let Err(error) = load(client, kind, namespace, &mut snapshot).await {
                    warn(tidegate_api::failure::chain(&error));
                }
            }
        }
        if self.policies.is_empty() {
            for namespace in &gate_namespaces {
                load(client, FactKind::Gate, namespace, &mut snapshot).await?;
            }
            let auditor = Auditor::new(&snapshot);
            if auditor.rules().next().is_none() {
                warn("no rule applies to workloads, so there is nothing to audit");
            }
            return Ok(auditor);
        }
        let namespace = self.namespace.as_deref();
        let namespace = namespace.unwrap_or(client.default_namespace());
        let proposed = super::translate::translated(proposed, snapshot.settings())?;
        let loaded = facts::load_documents(proposed, snapshot, namespace)?;
        loaded.warnings.iter().for_each(warn);
        for gate in loaded
            .snapshot
            .gates()
            .filter(|gate| !gate.judges_workloads())
        {
            warn(format!(
                "{} is not audited, because it is no rule on workloads",
                gate.name
            ));
        }
        let auditor = Auditor::new(&loaded.snapshot);
        let causes = (auditor.rules())
            .filter_map(|rule| Some(format!("; {} reads {}", rule.name, rule.unauditable()?)));
        let causes = String::from_iter(causes);
        ensure!(
            auditor.rules().any(|rule| rule.unauditable().is_none()),
            "-p names no rule that can be audited: a PolicyGate with spec.match on workloads, \
             which does not read the user, the schedule, windows, metrics or history{causes}"
        );
        Ok(auditor)
    }

    async fn audit(&self, client: &Client, auditor: &Arc<Auditor>) -> Result<Findings> {
        let mut findings = Findings::default();
        let mut reader = Reader::new(client.clone(), auditor.clone(), Arc::new(Semaphore::new(1)));
        reader.registry_wait = registries::WAIT;
        for kind in WorkloadKind::ALL {
            if !auditor.rules().any(|rule| rule.judges(kind)) {
                continue;
            }
            let failed = || format!("cannot list {}", kind.resource().plural);
            let mut pages = Pages::new(client, kind, self.namespace.as_deref(), None);
            while let Some(page) = pages.fetch().await.with_context(failed)? {
                let audits = reader.audit(kind, page, |_| true).await?;
                audits.into_iter().for_each(|audit| findings.add(audit));
            }
        }
        findings.violators.sort_by(|a, b| a.subject.cmp(&b.subject));
        Ok(findings)
    }
}

/// Adds the facts of `kind` in `namespace`, or in all when it is empty.
async fn load(client: &Client, kind: FactKind, namespace: &str, into: &mut Snapshot) -> Result<()> {
    let resource = kind.resource();
    let objects = Objects::new(client, &resource, namespace).list("").await;
    let failed = || format!("cannot list {}", resource.plural);
    for object in objects.with_context(failed)? {
        into.insert(Fact::new(kind, &object, into.settings())?);
    }
    Ok(())
}

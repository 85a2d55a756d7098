//! `tidegate audit`.

mod output;

use std::collections::HashSet;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use kube::Client;

use self::output::Format;
use super::installed_settings::SettingsFlags;
use tidegate_api::documents::Document;
use tidegate_cli::cluster::{ClusterArgs, explained};
use tidegate_cli::names::dns_label;
use tidegate_cli::terminal::warn;
use tidegate_clients::cluster::Objects;
use tidegate_controller::audit::pages::Pages;
use tidegate_policy::audit::{Audit, Auditor};
use tidegate_policy::release::WorkloadKind;
use tidegate_policy::{Fact, FactKind, GateResult, Snapshot};
use tidegate_runtime::facts;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the stored workloads that break a rule, or would break a proposed one
    Audit(Args),
}

#[derive(clap::Args)]
pub struct Args {
    /// Judge by these rules in place of the cluster's: a file, a folder, or - for standard input; repeatable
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
    connection: ClusterArgs,

    #[command(flatten)]
    settings: SettingsFlags,
}

/// What an audit found.
#[derive(Default)]
struct Findings {
    /// The workloads that break a rule, each with just those results.
    violators: Vec<Audit>,
    /// How many workloads some rule judged.
    judged: usize,
    /// The namespace and name of each rule that judged a workload.
    heard: HashSet<(String, String)>,
}

impl Command {
    pub async fn run(self) -> Result<ExitCode> {
        let Self::Audit(args) = self;
        let proposal = facts::documents(&args.policies)?;
        let client = args.connection.connect().await?;
        let auditor = args.auditor(&client, proposal).await?;
        let findings = args.audit(&client, &auditor).await?;
        for rule in auditor.rules() {
            let (name, key) = (&rule.name, (rule.namespace.clone(), rule.name.clone()));
            if let Some(read) = rule.unauditable() {
                warn(format!("{name} is not audited, because it reads {read}"));
            } else if !args.policies.is_empty() && !findings.heard.contains(&key) {
                warn(format!("{name} selects no stored workload"));
            }
        }
        output::print(args.output, &findings)?;
        let mut results = findings.violators.iter().flat_map(|it| &it.results);
        Ok(ExitCode::from(u8::from(results.any(GateResult::denies))))
    }
}

impl Args {
    async fn auditor(&self, client: &Client, proposal: Vec<Document>) -> Result<Auditor> {
        let installed = self.settings.resolve(client).await?;
        let mut snapshot = Snapshot::new(installed.settings.settings());
        // One namespace takes no right to list the whole cluster.
        let mut homes = vec![String::new()];
        if let Some(name) = &self.namespace {
            let namespaces = Objects::new(client, &FactKind::Namespace.resource(), "");
            let found = namespaces.get(name).await.map_err(explained)?;
            let object = found.with_context(|| format!("there is no namespace {name}"))?;
            snapshot.insert(Fact::new(
                FactKind::Namespace,
                &object,
                snapshot.settings(),
            )?);
            if snapshot.settings().is_exempt_namespace(name) {
                warn(format!("{name} is exempt, so no rule applies in it"));
            }
            homes = snapshot.settings().policy_namespaces.clone();
            homes.push(name.clone());
        } else {
            load(client, FactKind::Namespace, "", &mut snapshot).await?;
        }

        if self.policies.is_empty() {
            for home in &homes {
                load(client, FactKind::Gate, home, &mut snapshot).await?;
            }
            let auditor = Auditor::new(&snapshot);
            if auditor.rules().next().is_none() {
                warn("no rule applies to workloads, so there is nothing to audit");
            }
            return Ok(auditor);
        }
        let namespace = self.namespace.as_deref();
        let namespace = namespace.unwrap_or(client.default_namespace());
        let loaded = facts::load_documents(proposal, snapshot, namespace)?;
        loaded.warnings.iter().for_each(warn);
        for gate in loaded.snapshot.gates().filter(|it| !it.judges_workloads()) {
            warn(format!(
                "{} is not audited, because it is no rule on workloads",
                gate.name
            ));
        }
        let auditor = Auditor::new(&loaded.snapshot);
        let causes = (auditor.rules())
            .filter_map(|it| Some(format!("; {} reads {}", it.name, it.unauditable()?)));
        let causes = String::from_iter(causes);
        ensure!(
            auditor.rules().any(|it| it.unauditable().is_none()),
            "-p names no rule that can be audited: a PolicyGate with spec.match on workloads, \
             which does not read the user, the schedule, windows, metrics or history{causes}"
        );
        Ok(auditor)
    }

    async fn audit(&self, client: &Client, auditor: &Auditor) -> Result<Findings> {
        let (mut findings, now) = (Findings::default(), Timestamp::now());
        for kind in WorkloadKind::ALL {
            if !auditor.rules().any(|it| it.judges(kind)) {
                continue;
            }
            let failed = || format!("cannot list {}", kind.resource().plural);
            let mut pages = Pages::new(client, kind, self.namespace.as_deref(), None);
            while let Some(page) = pages
                .fetch()
                .await
                .map_err(explained)
                .with_context(failed)?
            {
                let audits = page.objects().filter_map(|it| auditor.judge(kind, it, now));
                audits.for_each(|it| findings.add(it));
            }
        }
        findings.violators.sort_by(|a, b| a.subject.cmp(&b.subject));
        Ok(findings)
    }
}

impl Findings {
    fn add(&mut self, mut audit: Audit) {
        self.judged += usize::from(!audit.results.is_empty());
        let gates = audit.results.iter().map(|it| &it.gate);
        (self.heard).extend(gates.map(|it| (it.namespace.clone(), it.name.clone())));
        audit.results.retain(GateResult::failed);
        if !audit.results.is_empty() {
            self.violators.push(audit);
        }
    }
}

/// Adds the facts of `kind` in `namespace`, or in all when it is empty.
async fn load(client: &Client, kind: FactKind, namespace: &str, into: &mut Snapshot) -> Result<()> {
    let resource = kind.resource();
    let objects = Objects::new(client, &resource, namespace).list("").await;
    let failed = || format!("cannot list {}", resource.plural);
    for object in objects.map_err(explained).with_context(failed)? {
        into.insert(Fact::new(kind, &object, into.settings())?);
    }
    Ok(())
}

//! `tidegate check`.

use std::collections::BTreeSet;

use anyhow::ensure;
use jiff::SignedDuration;

use super::inputs::{Files, Inputs, all_allowed};
use super::wait::{self, Round};
use crate::cli::registries;
use crate::cli::report::{self, junit, sarif, text};
use tidegate_api::time::duration;
use tidegate_cli::terminal::{self, warn};
use tidegate_offline::Verdict;
use tidegate_policy::{Scope, Snapshot, earliest_pass};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The format to print in
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,

    /// Wait this long, such as 30m, for every object to be allowed; or not at all if waiting cannot help
    #[arg(long, value_name = "DURATION", value_parser = duration, requires = "cluster", conflicts_with = "at", hide_env = true)]
    wait: Option<SignedDuration>,

    #[command(flatten)]
    inputs: Inputs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Sarif,
    Junit,
}

impl Args {
    /// Whether every object is allowed.
    pub(crate) async fn run(self) -> anyhow::Result<bool> {
        ensure!(
            !self.inputs.filename.is_empty(),
            "name the manifests with -f PATH, or -f - for standard input"
        );
        let files = self.inputs.read()?;
        let Round {
            verdicts, snapshot, ..
        } = match self.wait {
            None => self.judge(files).await?,
            Some(limit) => {
                wait::until_allowed(limit, async || self.judge(files.clone()).await).await?
            }
        };
        warn_if_ungated(&verdicts, &snapshot);
        match self.output {
            Format::Text => terminal::print(&text::report(&verdicts))?,
            Format::Json => terminal::print_json(&report::JsonList(&verdicts))?,
            Format::Sarif => terminal::print_json(&sarif::report(&verdicts))?,
            Format::Junit => terminal::print_raw(junit::report(&verdicts)?.as_bytes())?,
        }
        all_allowed(verdicts.iter())
    }

    async fn judge(&self, files: Files) -> anyhow::Result<Round> {
        let mut loaded = self.inputs.load_with_gates(files).await?;
        let changes = self.inputs.each_change(&mut loaded).await?;
        let (dry_run, mut verdicts) = (loaded.dry_run, Vec::new());
        let mut earliest = Some(dry_run.now);
        for change in changes {
            let (manifest, old) = change?;
            let write = registries::prepare(&dry_run, manifest, old).await?;
            let mut verdict = dry_run.decide(&write)?;
            for warning in &verdict.warnings {
                warn(format!("{}: {warning}", write.manifest.location()));
            }
            if self.wait.is_some() && verdict.decision.is_denied() {
                let own = dry_run.with_change_set(&write, |set, snapshot| {
                    earliest_pass(set, snapshot, dry_run.now)
                })?;
                earliest = earliest.zip(own).map(|(others, own)| others.max(own));
            }
            verdict.decision.results.shrink_to_fit();
            verdicts.push(verdict);
        }
        Ok(Round {
            verdicts,
            earliest,
            snapshot: dry_run.snapshot,
        })
    }
}

/// Warns of workloads that no gate covers. A forgotten or mistyped `--environment` would otherwise
/// look like a pass.
fn warn_if_ungated(verdicts: &[Verdict], snapshot: &Snapshot) {
    let nothing_applied = verdicts
        .iter()
        .all(|verdict| verdict.decision.results.is_empty());
    let workloads = (verdicts.iter())
        .filter(|verdict| verdict.changes_template && verdict.decision.unknown.is_empty());
    let places: BTreeSet<_> = workloads
        .map(|verdict| (&verdict.identity.namespace, &verdict.environment))
        .collect();
    let mut warnings = BTreeSet::new();
    for (namespace, environment) in places {
        let gates: Vec<_> = (snapshot.gates())
            .filter(|gate| gate.is_release_gate())
            .filter(|gate| gate.scope == Scope::Org || gate.namespace == *namespace)
            .collect();
        let listed: BTreeSet<_> = gates.iter().flat_map(|gate| gate.listed()).collect();
        let covering: Vec<_> = gates
            .iter()
            .filter(|gate| gate.covers(environment))
            .collect();
        if covering.is_empty() && !listed.is_empty() {
            warnings.insert(format!(
                "no release gate lists the environment {environment}; they list {}. If the \
                 workloads belong in one of those, pass --environment",
                Vec::from_iter(listed).join(", ")
            ));
        // A covering gate that is not narrowed applies to every release, so this was not one.
        } else if nothing_applied && covering.iter().all(|gate| gate.is_narrowed()) {
            warnings.insert(format!(
                "no gate applies to the workloads of the namespace {namespace} in {environment}: \
                 none selects their namespace, environment, kind, app and labels"
            ));
        }
    }
    warnings.iter().for_each(warn);
}

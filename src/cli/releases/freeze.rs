//! `tidegate freeze`: a blackout ChangeWindow, and the org gate that reads it.

use std::collections::BTreeSet;
use std::fmt::Write;

use anyhow::{Context, bail, ensure};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::Namespace;
use kube::api::ListParams;
use kube::{Api, Client, ResourceExt};
use serde_json::json;

use super::confirm::{Effect, confirm, is_repeat};
use super::freezes::{find, gate_of, lift, show, write};
use crate::cli::installed_settings::SettingsFlags;
use tidegate_api::fleet::Cluster;
use tidegate_api::kardinal::{ChangeWindow, Mode, PolicyGate};
use tidegate_api::time::duration;
use tidegate_api::{self as api, keys};
use tidegate_cli::cluster::{self, ClusterArgs, create, list};
use tidegate_cli::names::{self, InvalidValue, dns_label, instant};
use tidegate_cli::terminal::{self, Format, warn};
use tidegate_policy::{Fact, FactKind, Snapshot};
use tidegate_runtime::facts::FREEZE_LABEL as FREEZE;
use tidegate_runtime::probe::Probe;

/// A freeze from now starts this much earlier, in case a replica's clock is behind.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(1);

const EVERYWHERE: &str = "*";

#[derive(clap::Args)]
#[command(subcommand_negates_reqs = true)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Option<Action>,

    /// The environments to freeze, or * for all
    #[arg(short, long, value_name = "LIST", value_delimiter = ',', required = true, value_parser = environment)]
    environment: Vec<String>,

    /// Why; whoever is denied reads it
    #[arg(long, value_name = "TEXT", required = true)]
    reason: Option<String>,

    /// How long it lasts, such as 2h; or give --until
    #[arg(long = "for", value_name = "DURATION", value_parser = duration, required_unless_present = "until")]
    length: Option<SignedDuration>,

    /// When it ends
    #[arg(long, value_name = "RFC3339", value_parser = instant, conflicts_with = "length")]
    until: Option<Timestamp>,

    /// When it starts [default: now]
    #[arg(long, value_name = "RFC3339", value_parser = instant)]
    from: Option<Timestamp>,

    /// The name of the window and the gate [default: freeze-DATE-TIME]
    #[arg(long, value_parser = dns_label)]
    name: Option<String>,

    /// Let no GateOverride through
    #[arg(long)]
    no_override: bool,

    /// Accept an environment that has no namespace or Fleet Cluster here
    #[arg(long)]
    allow_empty: bool,

    /// Say what would be frozen, and write nothing
    #[arg(long)]
    dry_run: bool,

    #[command(flatten)]
    cluster: ClusterArgs,

    #[command(flatten)]
    settings: SettingsFlags,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the freezes that this command wrote
    List {
        /// The format to print in
        #[arg(short, long, value_name = "FORMAT", default_value = "text")]
        output: Format,
    },
    /// End a freeze, and delete its window and gate
    Lift {
        #[arg(value_parser = dns_label)]
        name: String,
    },
}

fn environment(text: &str) -> Result<String, InvalidValue> {
    match text {
        EVERYWHERE => Ok(text.to_owned()),
        _ => names::environment(text),
    }
}

impl Args {
    pub(crate) async fn run(self) -> anyhow::Result<()> {
        let client = self.cluster.connect().await?;
        match &self.action {
            None => self.freeze(&client).await,
            Some(Action::List { output }) => show(&client, &self.settings, *output).await,
            Some(Action::Lift { .. }) if self.dry_run => bail!("lift has no --dry-run"),
            Some(Action::Lift { name }) => lift(&client, &self.settings, name).await,
        }
    }

    async fn freeze(&self, client: &Client) -> anyhow::Result<()> {
        let now = cluster::now(client).await;
        let reason = self.reason.as_deref().unwrap_or_default().trim();
        ensure!(!reason.is_empty(), "--reason must not be empty");
        let start = self.from.unwrap_or(now - CLOCK_SKEW);
        let end = match self.until {
            Some(end) => end,
            None => self
                .from
                .unwrap_or(now)
                .checked_add(self.length.unwrap_or_default())?,
        };
        ensure!(end > now, "the freeze would end at {end}, which has passed");
        ensure!(end > start, "--until must be after --from");

        let installed = self.settings.resolve(client).await?;
        let mut snapshot = Snapshot::new(installed.settings.settings());
        for namespace in list(
            &Api::<Namespace>::all(client.clone()),
            ListParams::default(),
        )
        .await?
        {
            if !snapshot
                .settings()
                .is_exempt_namespace(&namespace.name_any())
            {
                snapshot.insert(Fact::new(
                    FactKind::Namespace,
                    &json!(namespace),
                    snapshot.settings(),
                )?);
            }
        }
        let namespaces = snapshot.namespace_names();
        let namespaces = namespaces.map(|name| (snapshot.environment(name).into(), name.into()));
        let mut targets = [
            namespaces.collect(),
            fleet_clusters(client, &snapshot).await,
        ];
        self.keep_covered(&mut targets)?;
        let namespace = snapshot.settings().policy_namespaces.first();
        let namespace = namespace.context("--policy-namespaces names no namespace for the gate")?;
        let environments = self.environment.join(",");
        let wanted = Wanted {
            start,
            end,
            reason,
            now,
        };
        let stored = self.find_repeated(client, &wanted).await?;
        let (name, end) = match &stored {
            Some((window, _)) => (window.name_any(), window.spec.end.unwrap_or(end)),
            None => (self.free_name(client, now).await?, end),
        };
        if !self.dry_run {
            let window = api::parse(&json!({
                "metadata": {"name": name, "labels": {FREEZE: namespace}},
                "spec": {"type": "blackout", "start": start, "end": end, "reason": reason},
            }))?;
            let gate: PolicyGate = api::parse(&json!({
                "metadata": {
                    "name": name,
                    "namespace": namespace,
                    "labels": {FREEZE: namespace, keys::SCOPE: "org"},
                    "annotations": {keys::APPLIES_TO: environments},
                },
                "spec": {
                    "expression": format!("!changewindow.isBlocked('{name}')"),
                    "message": "Releases are frozen",
                    "overridable": !self.no_override,
                },
            }))?;
            match stored {
                None => write(client, &window, &gate).await?,
                Some((_, None)) => _ = create(client, &gate).await?,
                Some((_, Some(_))) => {}
            }
            let written = format!("the freeze {name} is written");
            confirm(client, Probe::Window, Effect::Closes, &written).await?;
        }

        let cap = snapshot.settings().max_mode;
        if cap != Mode::Enforce {
            warn(format!(
                "the install caps every gate at {cap} (--max-mode), so this freeze denies nothing"
            ));
        }
        let verb = if self.dry_run {
            "would freeze"
        } else {
            "freezes"
        };
        let from = self
            .from
            .map(|at| format!(" from {at}"))
            .unwrap_or_default();
        let mut text = format!("{name} {verb} {environments}{from} until {end}\n");
        for (covered, noun) in targets.iter().zip(["namespace", "Fleet cluster"]) {
            if noun == "namespace" || !covered.is_empty() {
                _ = writeln!(text, "covers {}", terminal::count(covered.len(), noun));
            }
            for (environment, name) in covered {
                _ = writeln!(text, "  {name} ({environment})");
            }
        }
        Ok(terminal::print(&text)?)
    }

    /// The freeze that this same command wrote before, if any. Its gate is absent if the command
    /// was cut short.
    async fn find_repeated(
        &self,
        client: &Client,
        wanted: &Wanted<'_>,
    ) -> anyhow::Result<Option<(ChangeWindow, Option<PolicyGate>)>> {
        let labelled = ListParams::default().labels(FREEZE);
        for window in list(&Api::<ChangeWindow>::all(client.clone()), labelled).await? {
            if !self.is_same_window(&window, wanted) {
                continue;
            }
            let gate = gate_of(client, &window).await?;
            let is_same = match &gate {
                Some(gate) => {
                    let environments = self.environment.iter().map(String::as_str);
                    BTreeSet::from_iter(gate.applies_to()) == environments.collect()
                        && gate.spec.overridable != self.no_override
                        && gate.spec.mode == Mode::Enforce
                }
                // Without a name, it may be another command's, whose gate is about to follow.
                None => self.name.is_some(),
            };
            if is_same {
                return Ok(Some((window, gate)));
            }
        }
        Ok(None)
    }

    fn is_same_window(&self, window: &ChangeWindow, wanted: &Wanted) -> bool {
        let (Some(start), Some(end)) = (window.spec.start, window.spec.end) else {
            return false;
        };
        let has_same_start = match self.from {
            Some(from) => start == from,
            None => start <= wanted.now,
        };
        let has_same_end = match self.length.filter(|_| self.from.is_none()) {
            Some(length) => {
                end.duration_since(start) == wanted.end.duration_since(wanted.start)
                    && (self.name.is_some() || is_repeat(end, wanted.end, length))
            }
            None => end == wanted.end,
        };
        (self.name.as_ref()).is_none_or(|name| *name == window.name_any())
            && window.spec.reason == wanted.reason
            && has_same_start
            && has_same_end
            && end > wanted.now
    }

    async fn free_name(&self, client: &Client, now: Timestamp) -> anyhow::Result<String> {
        let name =
            (self.name.clone()).unwrap_or_else(|| now.strftime("freeze-%Y%m%d-%H%M%S").to_string());
        let (window, gates) = find(client, &name).await?;
        ensure!(
            window.is_none() && gates.is_empty(),
            "a freeze named {name} already exists; choose another --name, or first run \
             tidegate freeze lift {name}"
        );
        Ok(name)
    }

    /// Keeps the targets that the freeze covers. An environment with none is an error, since a
    /// misspelt one would look frozen and not be.
    fn keep_covered(&self, targets: &mut [Targets]) -> anyhow::Result<()> {
        let known = BTreeSet::from_iter(targets.iter().flatten().map(|target| target.0.as_str()));
        for wanted in &self.environment {
            ensure!(
                self.allow_empty || wanted == EVERYWHERE || known.contains(wanted.as_str()),
                "no namespace is in the environment {wanted}, so nothing was frozen. The environments \
                 are {}; pass --allow-empty for one that lives elsewhere",
                Vec::from_iter(known).join(", "),
            );
        }
        let is_covered = |(environment, _): &(String, String)| {
            (self.environment.iter()).any(|wanted| wanted == EVERYWHERE || wanted == environment)
        };
        targets
            .iter_mut()
            .for_each(|covered| covered.retain(is_covered));
        Ok(())
    }
}

/// The window that the flags ask for at `now`.
struct Wanted<'a> {
    start: Timestamp,
    end: Timestamp,
    reason: &'a str,
    now: Timestamp,
}

/// Namespaces or Fleet Clusters, each as its environment and its name.
type Targets = BTreeSet<(String, String)>;

/// The Fleet Clusters that the caller may list, if any. The freeze holds the others too.
async fn fleet_clusters(client: &Client, snapshot: &Snapshot) -> Targets {
    let clusters = list(&Api::<Cluster>::all(client.clone()), ListParams::default()).await;
    let target = |cluster: &Cluster| {
        let namespace = cluster.namespace().unwrap_or_default();
        let environment = snapshot.cluster_environment(cluster);
        (
            environment.into(),
            format!("{namespace}/{}", cluster.name_any()),
        )
    };
    clusters.iter().flatten().map(target).collect()
}

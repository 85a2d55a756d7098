//! `tidegate freeze`: a blackout ChangeWindow, and the org gate that reads it.

use anyhow::{Context, bail, ensure};
use jiff::{SignedDuration, Timestamp};
use kube::api::ListParams;
use kube::{Api, Client, ResourceExt};
use serde_json::json;

use super::confirm::{Effect, confirm, is_repeat};
use super::freeze_scope::FreezeScope;
use super::freezes::{find, gate_of, lift, show, write};
use crate::cli::installed_settings::SettingsFlags;
use tidegate_api::kardinal::{ChangeWindow, Mode, PolicyGate};
use tidegate_api::time::duration;
use tidegate_api::{self as api, keys};
use tidegate_cli::cluster::{self, ClusterArgs, create, list};
use tidegate_cli::names::{dns_label, instant};
use tidegate_cli::terminal::{self, Format, warn};
use tidegate_runtime::facts::FREEZE_LABEL as FREEZE;
use tidegate_runtime::probe::Probe;

/// A freeze from now starts this much earlier, in case a replica's clock is behind.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(1);

#[derive(clap::Args)]
#[command(subcommand_negates_reqs = true)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Option<Action>,

    #[command(flatten)]
    scope: FreezeScope,

    /// Why; whoever is denied reads it
    #[arg(long, value_name = "TEXT", required = true)]
    reason: Option<String>,

    /// How long it lasts, such as 2h; or give --until or --until-lifted
    #[arg(long = "for", value_name = "DURATION", value_parser = duration, required_unless_present_any = ["until", "until_lifted"])]
    length: Option<SignedDuration>,

    /// When it ends
    #[arg(long, value_name = "RFC3339", value_parser = instant, conflicts_with = "length")]
    until: Option<Timestamp>,

    /// Give it no end
    #[arg(long, conflicts_with_all = ["length", "until"])]
    until_lifted: bool,

    /// When it starts [default: now]
    #[arg(long, value_name = "RFC3339", value_parser = instant)]
    from: Option<Timestamp>,

    /// The name of the window and the gate [default: freeze-DATE-TIME]
    #[arg(long, value_parser = dns_label)]
    name: Option<String>,

    /// Let no GateOverride through
    #[arg(long)]
    no_override: bool,

    /// Accept an environment, a namespace or an app that is not known here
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
        let end = match self.length {
            Some(length) => Some(self.from.unwrap_or(now).checked_add(length)?),
            None => self.until,
        };
        if let Some(end) = end {
            ensure!(end > now, "the freeze would end at {end}, which has passed");
            ensure!(end > start, "--until must be after --from");
        }

        let installed = self.settings.resolve(client).await?;
        let settings = installed.settings.settings();
        let covered = (self.scope.survey(client, &settings, self.allow_empty)).await?;
        let namespace = settings.policy_namespaces.first();
        let namespace = namespace.context("--policy-namespaces names no namespace for the gate")?;
        let wanted = Wanted {
            start,
            end,
            reason,
            now,
        };
        let stored = self.find_repeated(client, &wanted).await?;
        let (name, end) = match &stored {
            Some((window, _)) => (window.name_any(), window.spec.end),
            None => (self.free_name(client, now).await?, end),
        };
        if !self.dry_run {
            let window = api::parse(&json!({
                "metadata": {"name": name, "labels": {FREEZE: namespace}},
                "spec": {"type": "blackout", "start": start, "end": end,
                    "untilLifted": self.until_lifted, "reason": reason},
            }))?;
            let mut gate: PolicyGate = api::parse(&json!({
                "metadata": {
                    "name": name,
                    "namespace": namespace,
                    "labels": {FREEZE: namespace, keys::SCOPE: "org"},
                },
                "spec": {
                    "expression": format!("!changewindow.isBlocked('{name}')"),
                    "message": "Releases are frozen",
                    "overridable": !self.no_override,
                },
            }))?;
            self.scope.narrow(&mut gate);
            match stored {
                None => write(client, &window, &gate).await?,
                Some((_, None)) => _ = create(client, &gate).await?,
                Some((_, Some(_))) => {}
            }
            let written = format!("the freeze {name} is written");
            confirm(client, Probe::Window, Effect::Closes, &written).await?;
        }

        let cap = settings.max_mode;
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
        let until = end.map_or("it is lifted".to_owned(), |end| end.to_string());
        let text = format!(
            "{name} {verb} {}{from} until {until}\n{covered}",
            self.scope
        );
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
                    FreezeScope::of(gate).is_same(&self.scope)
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
        let Some(start) = window.spec.start else {
            return false;
        };
        let has_same_start = match self.from {
            Some(from) => start == from,
            None => start <= wanted.now,
        };
        let length = self.length.filter(|_| self.from.is_none());
        let has_same_end = match (length, window.spec.end, wanted.end) {
            (Some(length), Some(end), Some(wanted_end)) => {
                end.duration_since(start) == wanted_end.duration_since(wanted.start)
                    && (self.name.is_some() || is_repeat(end, wanted_end, length))
            }
            (_, end, wanted_end) => end == wanted_end,
        };
        (self.name.as_ref()).is_none_or(|name| *name == window.name_any())
            && window.spec.reason == wanted.reason
            && has_same_start
            && has_same_end
            && window.spec.end.is_none_or(|end| end > wanted.now)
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
}

/// The window that the flags ask for at `now`.
struct Wanted<'a> {
    start: Timestamp,
    end: Option<Timestamp>,
    reason: &'a str,
    now: Timestamp,
}

//! `tidegate approve`.

mod find;
mod manifests;

use std::collections::BTreeSet;
use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::{bail, ensure};
use jiff::SignedDuration;
use kube::api::ListParams;
use kube::{Api, Client, ResourceExt};

use super::confirm::outlast_old_snapshots;
use crate::cli::installed_settings::SettingsFlags;
use tidegate_api::tidegate::approval::{Approval, ApprovalSpec, is_change_hash};
use tidegate_api::time::duration;
use tidegate_approval::{Vote, diff, standing};
use tidegate_cli::cluster::{self, ClusterArgs, create, list, whoami};
use tidegate_cli::names::{self, InvalidValue, ObjectName, dns_label};
use tidegate_cli::terminal::{self, BAD, CAUTION, GOOD, paint, plain, warn};
use tidegate_images::RegistryOptions;
use tidegate_record::pending::Waiting;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Whose latest denied change to show, such as deployment/cart, helmrelease/shop, app/cart or bundle/cart-7
    #[arg(value_name = "KIND/NAME", value_parser = ObjectName::parse, required_unless_present = "filename")]
    subject: Option<ObjectName>,

    /// The namespace that the denial names [default: the context's]
    #[arg(short, long, value_parser = dns_label)]
    namespace: Option<String>,

    /// Why; gates can read it, and it is recorded
    #[arg(long, value_name = "TEXT")]
    reason: String,

    /// Take only the change with this hash
    #[arg(long, value_name = "HASH", value_parser = hash)]
    change: Option<String>,

    /// Approve the workloads, ConfigMaps and Bundles in these manifests beforehand; repeatable
    #[arg(short, long, value_name = "PATH")]
    filename: Vec<PathBuf>,

    /// The environment that a Bundle is approved for
    #[arg(short, long, value_name = "NAME", value_parser = names::environment)]
    environment: Option<String>,

    /// Reject the change, which withdraws everyone's approvals of it
    #[arg(long)]
    reject: bool,

    /// How long it counts
    #[arg(long = "for", value_name = "DURATION", default_value = "24h", value_parser = duration)]
    length: SignedDuration,

    /// Do not ask after showing the diff
    #[arg(short, long)]
    yes: bool,

    #[command(flatten)]
    registries: RegistryOptions,

    #[command(flatten)]
    cluster: ClusterArgs,

    #[command(flatten)]
    settings: SettingsFlags,
}

fn hash(text: &str) -> Result<String, InvalidValue> {
    let advice = "give all 40 digits of the hash in the denial";
    (is_change_hash(text).then(|| text.to_owned())).ok_or(InvalidValue(advice))
}

impl Args {
    pub(crate) async fn run(self) -> anyhow::Result<()> {
        ensure!(!self.reason.trim().is_empty(), "--reason is empty");
        let client = self.cluster.connect().await?;
        let namespace = (self.namespace.as_deref()).unwrap_or(client.default_namespace());
        let change = match &self.subject {
            Some(subject) if self.filename.is_empty() => {
                find::waiting(&self, &client, namespace, subject).await?
            }
            _ => manifests::read(&self, &client, namespace).await?,
        };
        let caller = whoami(&client).await?;
        let user = caller.username.unwrap_or_default();
        ensure!(
            self.reject || user != change.spec.user,
            "you sent this change yourself, so someone else has to approve it"
        );
        terminal::print(&show(&change))?;
        self.ask()?;

        // These hashes were computed from what was just shown. Nothing is read again.
        let Waiting {
            namespace,
            spec,
            hashes,
            ..
        } = change;
        let has_several = hashes.len() > 1;
        let mut approval = Approval::new(
            "",
            ApprovalSpec {
                change: spec.change,
                parts: hashes.iter().filter(|_| has_several).cloned().collect(),
                subject: Some(spec.subject.clone()),
                environment: spec.environment,
                reason: self.reason,
                expires_at: cluster::now(&client).await.checked_add(self.length)?,
                rejected: self.reject,
                user,
                groups: caller.groups.unwrap_or_default(),
            },
        );
        let (prefix, verb) = match self.reject {
            true => ("rejection-", "rejects"),
            false => ("approval-", "approves"),
        };
        approval.metadata.name = None;
        approval.metadata.generate_name = Some(prefix.to_owned());
        approval.metadata.namespace = Some(namespace.clone());
        let (stored, _) = create(&client, &approval).await?;
        // From then on, a replica that has not seen it refuses to judge.
        outlast_old_snapshots().await;
        if !self.reject {
            warn_if_rejected(&client, &namespace, &hashes).await;
        }
        let (kind, name, until) = (spec.subject.kind, spec.subject.name, stored.spec.expires_at);
        let (own_name, hash) = (stored.name_any(), &stored.spec.change);
        let outcome =
            format!("{own_name} {verb} {hash} of {kind} {namespace}/{name} until {until}");
        Ok(terminal::print(&(plain(outcome) + "\n"))?)
    }

    fn ask(&self) -> anyhow::Result<()> {
        if self.yes {
            return Ok(());
        }
        let verb = if self.reject { "Reject" } else { "Approve" };
        terminal::print(&format!("{verb} exactly this? [y/N] "))?;
        let mut answer = String::new();
        std::io::stdin().read_line(&mut answer)?;
        if !std::io::stdin().is_terminal() {
            terminal::print("\n")?;
        }
        match answer.trim().to_lowercase().as_str() {
            "y" | "yes" => Ok(()),
            _ => bail!("nothing was written; answer y, or pass --yes"),
        }
    }
}

/// An approval opens nothing while someone else's rejection stands.
async fn warn_if_rejected(client: &Client, namespace: &str, hashes: &BTreeSet<String>) {
    let approvals = Api::<Approval>::namespaced(client.clone(), namespace);
    let stored = list(&approvals, ListParams::default()).await;
    let votes = Vec::from_iter(stored.into_iter().flatten().map(Vote::new));
    let standing = standing(votes.iter(), hashes, &[], cluster::now(client).await);
    if standing.is_rejected {
        warn(format!("it stays closed: {}", standing.notes.join("; ")));
    }
}

fn show(Waiting { spec, parts, .. }: &Waiting) -> String {
    let mut heading = format!("change {}", spec.change);
    if !spec.gates.is_empty() {
        let (user, at, gates) = (&spec.user, spec.at, spec.gates.join(", "));
        heading += &format!(
            ", sent by {user} at {at:.0}, held in {} by {gates}",
            spec.environment
        );
    }
    let lines = diff(parts)
        .into_iter()
        .map(|line| match line.chars().next() {
            Some('+') => paint(GOOD, line),
            Some('-') => paint(BAD, line),
            Some('!') => paint(CAUTION, line),
            _ => line,
        });
    let lines = [plain(heading)].into_iter().chain(lines);
    lines.map(|line| line + "\n").collect()
}

//! `tidegate freeze`: a blackout ChangeWindow, and the org gate that reads it.

use std::collections::BTreeSet;
use std::fmt::Write;

use anyhow::{Context, bail, ensure};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::Namespace;
use kube::api::ListParams;
use kube::{Api, Client, ResourceExt};
use serde::Serialize;
use serde_json::json;

use crate::cli::installed_settings::SettingsFlags;
use tidegate_api::fleet::Cluster;
use tidegate_api::kardinal::{ChangeWindow, PolicyGate};
use tidegate_api::time::duration;
use tidegate_api::{self as api, failure, keys};
use tidegate_cli::cluster::{ClusterArgs, create, delete, get, list};
use tidegate_cli::names::{self, InvalidValue, dns_label, instant};
use tidegate_cli::terminal::{self, Format, plain, warn};
use tidegate_controller as controller;
use tidegate_policy::{Fact, FactKind, Snapshot};

/// The label on both objects of a freeze. Its value is the namespace of the gate.
const FREEZE: &str = "tidegate.io/freeze";

/// A freeze from now starts this much earlier, in case the cluster's clock is behind.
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
            Some(Action::List { output }) => show(&client, *output).await,
            Some(Action::Lift { .. }) if self.dry_run => bail!("lift has no --dry-run"),
            Some(Action::Lift { name }) => lift(&client, name).await,
        }
    }

    async fn freeze(&self, client: &Client) -> anyhow::Result<()> {
        let now = controller::now();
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
        let name =
            (self.name.clone()).unwrap_or_else(|| now.strftime("freeze-%Y%m%d-%H%M%S").to_string());
        let environments = self.environment.join(",");

        let (window, gates) = find(client, &name).await?;
        ensure!(
            window.is_none() && gates.is_empty(),
            "a freeze named {name} already exists; choose another --name, or first run \
             tidegate freeze lift {name}"
        );
        if !self.dry_run {
            let window = api::parse(&json!({
                "metadata": {"name": name, "labels": {FREEZE: namespace}},
                "spec": {"type": "blackout", "start": start, "end": end, "reason": reason},
            }))?;
            let gate = api::parse(&json!({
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
            write(client, &window, &gate).await?;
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

/// Creates the window and then the gate, because a gate without its window would deny at once.
async fn write(client: &Client, window: &ChangeWindow, gate: &PolicyGate) -> anyhow::Result<()> {
    create(client, window).await?;
    let created = create(client, gate).await;
    if created.is_err() {
        let (windows, name) = (Api::<ChangeWindow>::all(client.clone()), window.name_any());
        if let Err(error) = delete(&windows, &name).await {
            warn(format!(
                "ChangeWindow {name} is left behind: {}",
                failure::api_message(&error)
            ));
        }
    }
    created.map(drop)
}

#[derive(Serialize)]
struct Freeze {
    name: String,
    environments: Vec<String>,
    /// `scheduled`, `active`, `over`, or `incomplete` when its gate or its window is gone.
    state: &'static str,
    start: Option<Timestamp>,
    end: Option<Timestamp>,
    reason: String,
}

async fn gate_of(client: &Client, window: &ChangeWindow) -> anyhow::Result<Option<PolicyGate>> {
    let namespace = window.labels().get(FREEZE).map_or("", String::as_str);
    let gates = Api::<PolicyGate>::namespaced(client.clone(), namespace);
    let gate = get(&gates, &window.name_any()).await?;
    Ok(gate.filter(|gate| gate.labels().contains_key(FREEZE)))
}

async fn show(client: &Client, output: Format) -> anyhow::Result<()> {
    let now = controller::now();
    let mut freezes = Vec::new();
    for window in list(
        &Api::all(client.clone()),
        ListParams::default().labels(FREEZE),
    )
    .await?
    {
        let gate = gate_of(client, &window).await?;
        let (start, end) = (window.spec.start, window.spec.end);
        freezes.push(Freeze {
            name: window.name_any(),
            environments: gate
                .iter()
                .flat_map(PolicyGate::applies_to)
                .map(str::to_owned)
                .collect(),
            state: match gate {
                None => "incomplete",
                Some(_) if end <= Some(now) => "over",
                Some(_) if start > Some(now) => "scheduled",
                Some(_) => "active",
            },
            start,
            end,
            reason: window.spec.reason,
        });
    }
    let gates = Api::<PolicyGate>::all(client.clone());
    for gate in list(&gates, ListParams::default().labels(FREEZE)).await? {
        let name = gate.name_any();
        if freezes.iter().all(|freeze| freeze.name != name) {
            freezes.push(Freeze {
                name,
                environments: gate.applies_to().into_iter().map(str::to_owned).collect(),
                state: "incomplete",
                start: None,
                end: None,
                reason: "Its window is gone, so its gate denies until it is lifted".to_owned(),
            });
        }
    }
    if output == Format::Json {
        return terminal::print_json(&freezes);
    }
    let rows = freezes.into_iter().map(|freeze| {
        let [start, end] = [freeze.start, freeze.end].map(|at| at.map(plain).unwrap_or_default());
        [
            freeze.name,
            freeze.environments.join(","),
            freeze.state.to_owned(),
            start,
            end,
            freeze.reason,
        ]
    });
    let header = ["NAME", "ENVIRONMENTS", "STATE", "START", "END", "REASON"];
    Ok(terminal::print_table(header, rows, "There is no freeze.")?)
}

/// The window and the gates of the freeze `name`, as far as they exist.
async fn find(
    client: &Client,
    name: &str,
) -> anyhow::Result<(Option<ChangeWindow>, Vec<PolicyGate>)> {
    let windows = Api::<ChangeWindow>::all(client.clone());
    let window = get(&windows, name).await?;
    let window = window.filter(|window| window.labels().contains_key(FREEZE));
    // Looked for by its label, so that a gate whose window was deleted can be lifted too.
    let gates = match &window {
        Some(window) => Vec::from_iter(gate_of(client, window).await?),
        None => {
            let named = ListParams::default()
                .labels(FREEZE)
                .fields(&format!("metadata.name={name}"));
            list(&Api::all(client.clone()), named).await?
        }
    };
    Ok((window, gates))
}

/// Deletes the gate and then the window, because a gate without its window would deny for ever.
async fn lift(client: &Client, name: &str) -> anyhow::Result<()> {
    let (window, gates) = find(client, name).await?;
    ensure!(
        window.is_some() || !gates.is_empty(),
        "there is no freeze named {name}; see tidegate freeze list"
    );
    for gate in gates {
        let api =
            Api::<PolicyGate>::namespaced(client.clone(), &gate.namespace().unwrap_or_default());
        delete(&api, name).await?;
    }
    if window.is_some() {
        delete(&Api::<ChangeWindow>::all(client.clone()), name).await?;
    }
    Ok(terminal::print(&format!("{name} is lifted\n"))?)
}

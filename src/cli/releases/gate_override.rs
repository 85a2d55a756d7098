//! `tidegate override`.

use std::collections::BTreeSet;

use anyhow::ensure;
use jiff::{SignedDuration, Timestamp};
use kube::api::ListParams;
use kube::{Api, Client, ResourceExt};
use serde::Serialize;

use super::confirm::{Effect, confirm, is_repeat, outlast_old_snapshots};
use tidegate_api::tidegate::{GateOverride, GateOverrideSpec, ReleaseHistory};
use tidegate_api::time::duration;
use tidegate_api::{fleet, keys};
use tidegate_cli::cluster::{self, ClusterArgs, create, delete, list, try_create, whoami};
use tidegate_cli::names::{InvalidValue, dns_label, instant};
use tidegate_cli::terminal::{self, Format, plain, warn};
use tidegate_controller as controller;
use tidegate_runtime::probe::Probe;

/// The annotation that holds `--for`, by which a repeated command knows its own override.
const LENGTH: &str = "tidegate.io/requested-for";

#[derive(clap::Args)]
#[command(subcommand_negates_reqs = true)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Option<Action>,

    /// The namespace of the override [default: the context's]
    #[arg(short, long, global = true, value_parser = dns_label)]
    namespace: Option<String>,

    /// Why; it is shown and recorded with each use
    #[arg(long, value_name = "TEXT", required = true)]
    reason: Option<String>,

    /// The apps that it is for; each gets an override of its own [default: every app]
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = listed_name)]
    app: Vec<String>,

    /// The gates that it opens [default: every overridable gate]
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = listed_name)]
    gate: Vec<String>,

    /// How long it lasts
    #[arg(long = "for", value_name = "DURATION", default_value = "1h", value_parser = duration)]
    length: SignedDuration,

    /// When it ends
    #[arg(long, value_name = "RFC3339", value_parser = instant, conflicts_with = "length")]
    until: Option<Timestamp>,

    #[command(flatten)]
    cluster: ClusterArgs,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List overrides, expired ones included
    List {
        /// Look in every namespace
        #[arg(short = 'A', long)]
        all_namespaces: bool,

        /// The format to print in
        #[arg(short, long, value_name = "FORMAT", default_value = "text")]
        output: Format,
    },
    /// End an override now, by deleting it
    Revoke {
        #[arg(value_parser = object_name)]
        name: String,
    },
}

fn object_name(text: &str) -> Result<String, InvalidValue> {
    let valid = tidegate_api::names::is_dns_subdomain(text);
    valid
        .then(|| text.to_owned())
        .ok_or(InvalidValue("give a name from tidegate override list"))
}

fn listed_name(text: &str) -> Result<String, InvalidValue> {
    let name = Some(text.trim()).filter(|name| !name.is_empty());
    name.map(str::to_owned)
        .ok_or(InvalidValue("a name in the list is empty"))
}

impl Args {
    pub(crate) async fn run(self) -> anyhow::Result<()> {
        let client = self.cluster.connect().await?;
        let namespace = self
            .namespace
            .as_deref()
            .unwrap_or(client.default_namespace());
        let overrides = Api::<GateOverride>::namespaced(client.clone(), namespace);
        match &self.action {
            None => self.open(&client, namespace).await,
            Some(Action::List {
                all_namespaces: true,
                output,
            }) => show(&Api::all(client.clone()), *output, "any namespace").await,
            Some(Action::List { output, .. }) => {
                cluster::require_namespace(&client, namespace).await?;
                show(&overrides, *output, namespace).await
            }
            Some(Action::Revoke { name }) => {
                let outcome = match delete(&overrides, name).await {
                    Err(kube::Error::Api(status)) if status.is_not_found() => {
                        cluster::require_namespace(&client, namespace).await?;
                        refuse_if_elsewhere(&client, name).await?;
                        warn_of_others(&overrides).await;
                        format!(
                            "there is no override named {name} in {namespace}, so it opens nothing"
                        )
                    }
                    deleted => deleted.map(|()| format!("{name} is revoked"))?,
                };
                // A replica that has not seen this refuses whatever would use the override.
                outlast_old_snapshots().await;
                Ok(terminal::print(&format!("{outcome}\n"))?)
            }
        }
    }

    async fn open(&self, client: &Client, namespace: &str) -> anyhow::Result<()> {
        let now = cluster::now(client).await;
        let expires_at = self
            .until
            .map_or_else(|| now.checked_add(self.length), Ok)?;
        ensure!(expires_at > now, "--until {expires_at} has passed");
        let mut apps = Vec::from_iter(BTreeSet::from_iter(self.app.iter().cloned().map(Some)));
        if apps.is_empty() {
            apps.push(None);
        }
        let own = own_overrides(client, namespace).await;
        let (mut names, mut lines) = (Vec::new(), String::new());
        for app in apps {
            let wanted = self.object(namespace, app, expires_at);
            let repeated = own.iter().find(|stored| self.repeats(stored, &wanted, now));
            let (stored, has_warnings) = match repeated {
                // The gates may have changed since, so admission is asked again.
                Some(stored) => (stored.clone(), try_create(client, &wanted).await?),
                None => create(client, &wanted).await?,
            };
            if let Some(app) = &stored.spec.app {
                warn_if_unknown(client, namespace, app).await;
            }
            names.push(stored.name_any());
            lines += &(plain(describe(&stored, has_warnings)) + "\n");
        }
        let written = format!("the override is written as {}", names.join(", "));
        confirm(
            client,
            Probe::Override { namespace },
            Effect::Opens,
            &written,
        )
        .await?;
        Ok(terminal::print(&lines)?)
    }

    fn object(&self, namespace: &str, app: Option<String>, expires_at: Timestamp) -> GateOverride {
        let spec = GateOverrideSpec {
            reason: self.reason.clone().unwrap_or_default(),
            expires_at,
            app,
            gates: self.gate.clone(),
        };
        let mut object = GateOverride::new("", spec);
        object.metadata.name = None;
        object.metadata.generate_name = Some("override-".to_owned());
        object.metadata.namespace = Some(namespace.to_owned());
        if self.until.is_none() {
            let length = format!("{:#}", self.length);
            object.annotations_mut().insert(LENGTH.to_owned(), length);
        }
        object
    }

    /// Whether this same command wrote `stored` a short while ago.
    fn repeats(&self, stored: &GateOverride, wanted: &GateOverride, now: Timestamp) -> bool {
        let (old, new) = (&stored.spec, &wanted.spec);
        let has_same_end = match self.until {
            Some(until) => old.expires_at == until,
            None => {
                stored.annotations().get(LENGTH) == wanted.annotations().get(LENGTH)
                    && is_repeat(old.expires_at, new.expires_at, self.length)
            }
        };
        (&old.reason, &old.app, &old.gates) == (&new.reason, &new.app, &new.gates)
            && has_same_end
            && old.expires_at > now
            && stored.metadata.deletion_timestamp.is_none()
    }
}

/// A forgotten `-n` must not pass for a revocation. Not everyone may look in every namespace.
async fn refuse_if_elsewhere(client: &Client, name: &str) -> anyhow::Result<()> {
    let named = ListParams::default().fields(&format!("metadata.name={name}"));
    let found = list(&Api::<GateOverride>::all(client.clone()), named).await;
    let places = Vec::from_iter(found.iter().flatten().filter_map(ResourceExt::namespace));
    ensure!(
        places.is_empty(),
        "the override {name} is in {}; pass -n",
        places.join(" and ")
    );
    Ok(())
}

/// Names the overrides that are still in force, since a misspelt name looks like a revoked one.
async fn warn_of_others(overrides: &Api<GateOverride>) {
    let mut others = (list(overrides, ListParams::default()).await).unwrap_or_default();
    others.retain(|stored| stored.spec.expires_at > controller::now());
    if !others.is_empty() {
        let names = Vec::from_iter(others.iter().map(ResourceExt::name_any));
        warn(format!("these are still in force: {}", names.join(", ")));
    }
}

/// The caller's overrides in `namespace`. Creating one needs no right to list them.
async fn own_overrides(client: &Client, namespace: &str) -> Vec<GateOverride> {
    let overrides = Api::<GateOverride>::namespaced(client.clone(), namespace);
    let mut listed = (list(&overrides, ListParams::default()).await).unwrap_or_default();
    let user = whoami(client).await.unwrap_or_default().username;
    // One that was written while the mutator was down names nobody.
    listed.retain(|stored| {
        let author = stored.annotations().get(keys::CREATED_BY);
        author.is_none() || author == user.as_ref()
    });
    listed
}

fn describe(stored: &GateOverride, has_warnings: bool) -> String {
    let (name, namespace) = (stored.name_any(), stored.namespace().unwrap_or_default());
    let gates = match stored.spec.gates.is_empty() {
        true => "every overridable gate".to_owned(),
        false => stored.spec.gates.join(", "),
    };
    let app = stored.spec.app.as_deref().unwrap_or("every app");
    let verb = if has_warnings { "names" } else { "opens" };
    let until = stored.spec.expires_at;
    format!("{name} {verb} {gates} for {app} in {namespace} until {until}")
}

/// Warns if no history names `app`. That is no error, since a first release has no history and
/// creating an override needs no right to read one.
async fn warn_if_unknown(client: &Client, namespace: &str, app: &str) {
    let histories = Api::<ReleaseHistory>::namespaced(client.clone(), namespace);
    let Ok(histories) = list(&histories, ListParams::default()).await else {
        return;
    };
    let apps: BTreeSet<_> = histories
        .iter()
        .map(|history| history.spec.app.as_str())
        .filter(|app| !app.is_empty())
        .collect();
    // The apps of Fleet's Bundles run elsewhere.
    if !apps.contains(app) && !has_fleet_bundles(client, namespace).await {
        let others = match apps.is_empty() {
            true => String::new(),
            false => format!("; its apps are {}", Vec::from_iter(apps).join(", ")),
        };
        warn(format!(
            "no app named {app:?} is on record in {namespace}{others}"
        ));
    }
}

async fn has_fleet_bundles(client: &Client, namespace: &str) -> bool {
    let bundles = Api::<fleet::Bundle>::namespaced(client.clone(), namespace);
    let first = bundles.list_metadata(&ListParams::default().limit(1)).await;
    first.is_ok_and(|page| !page.items.is_empty())
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    namespace: String,
    name: String,
    app: Option<String>,
    gates: Vec<String>,
    expires_at: Timestamp,
    expired: bool,
    created_by: String,
    reason: String,
}

async fn show(api: &Api<GateOverride>, output: Format, searched: &str) -> anyhow::Result<()> {
    let now = controller::now();
    let listed = list(api, ListParams::default())
        .await?
        .into_iter()
        .map(|stored| Row {
            namespace: stored.namespace().unwrap_or_default(),
            name: stored.name_any(),
            created_by: stored
                .annotations()
                .get(keys::CREATED_BY)
                .cloned()
                .unwrap_or_default(),
            app: stored.spec.app,
            gates: stored.spec.gates,
            expires_at: stored.spec.expires_at,
            expired: stored.spec.expires_at <= now,
            reason: stored.spec.reason,
        });
    if output == Format::Json {
        return terminal::print_json(&Vec::from_iter(listed));
    }
    let rows = listed.map(|row| {
        let app = row.app.unwrap_or_else(|| "*".to_owned());
        let gates = if row.gates.is_empty() {
            "*".to_owned()
        } else {
            row.gates.join(",")
        };
        let expires = format!(
            "{}{}",
            row.expires_at,
            if row.expired { " (expired)" } else { "" }
        );
        [
            row.namespace,
            row.name,
            app,
            gates,
            expires,
            row.created_by,
            row.reason,
        ]
    });
    let header = [
        "NAMESPACE",
        "NAME",
        "APP",
        "GATES",
        "EXPIRES",
        "BY",
        "REASON",
    ];
    Ok(terminal::print_table(
        header,
        rows,
        &format!("There is no override in {searched}."),
    )?)
}

//! `tidegate history`.

use kube::Api;
use kube::api::ListParams;
use serde::Serialize;

use tidegate_api::tidegate::{ReleaseHistory, ReleaseOutcome, ReleaseRecord};
use tidegate_cli::cluster::{ClusterArgs, list, require_namespace};
use tidegate_cli::names::{ObjectName, dns_label};
use tidegate_cli::terminal::{self, Format};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// One workload [default: all]
    #[arg(value_name = "[KIND/]NAME", value_parser = ObjectName::parse)]
    workload: Option<ObjectName>,

    /// Only the workloads of this app
    #[arg(long, value_name = "NAME")]
    app: Option<String>,

    /// The namespace to look in [default: the context's]
    #[arg(short, long, value_parser = dns_label)]
    namespace: Option<String>,

    /// Look in every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,

    /// The format to print in
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,

    #[command(flatten)]
    cluster: ClusterArgs,
}

#[derive(Serialize)]
struct Row<'a> {
    namespace: &'a str,
    kind: &'a str,
    name: &'a str,
    app: &'a str,
    environment: &'a str,
    #[serde(flatten)]
    release: ReleaseRecord,
}

impl Args {
    pub(crate) async fn run(self) -> anyhow::Result<()> {
        let client = self.cluster.connect().await?;
        let namespace = self
            .namespace
            .as_deref()
            .unwrap_or(client.default_namespace());
        let (api, searched) = match self.all_namespaces {
            true => (Api::<ReleaseHistory>::all(client.clone()), "any namespace"),
            false => (Api::namespaced(client.clone(), namespace), namespace),
        };
        let mut histories = list(&api, ListParams::default()).await?;
        if histories.is_empty() && !self.all_namespaces {
            require_namespace(&client, namespace).await?;
        }
        histories.retain(|ReleaseHistory { spec, .. }| {
            (self.workload.as_ref())
                .is_none_or(|wanted| wanted.matches(&spec.workload.kind, &spec.workload.name))
                && self.app.as_ref().is_none_or(|app| *app == spec.app)
        });
        let mut releases: Vec<_> = histories.iter().flat_map(releases).collect();
        releases.sort_by_key(|row| std::cmp::Reverse(row.release.released_at));
        if self.output == Format::Json {
            return terminal::print_json(&releases);
        }
        let header = [
            "RELEASED",
            "NAMESPACE",
            "WORKLOAD",
            "VERSION",
            "BY",
            "STATE",
            "NOTES",
        ];
        let if_empty = format!("No such release is on record in {searched}.");
        Ok(terminal::print_table(
            header,
            releases.iter().map(row),
            &if_empty,
        )?)
    }
}

fn releases(history: &ReleaseHistory) -> impl Iterator<Item = Row<'_>> {
    let spec = &history.spec;
    spec.releases.iter().map(|release| Row {
        namespace: history.metadata.namespace.as_deref().unwrap_or_default(),
        kind: &spec.workload.kind,
        name: &spec.workload.name,
        app: &spec.app,
        environment: match release.environment.as_str() {
            "" => &spec.environment,
            former => former,
        },
        // The row has the environment, and JSON must not name it twice.
        release: ReleaseRecord {
            environment: String::new(),
            ..release.clone()
        },
    })
}

fn row(listed: &Row) -> [String; 7] {
    let release = &listed.release;
    let overrides = (release.overrides.iter()).map(|used| {
        format!(
            "{} overridden by {}: {}",
            used.gate, used.created_by, used.reason
        )
    });
    let healed = (release.failures.iter()).map(|failure| {
        format!(
            "failed at {:.0} and recovered: {}",
            failure.at, failure.message
        )
    });
    let undone = if release.rolled_back {
        "rolled back from"
    } else {
        ""
    };
    let notes = [&release.message, &release.failing, undone].map(str::to_owned);
    let notes = notes.into_iter().filter(|note| !note.is_empty());
    let author = Some(release.released_by.as_str()).filter(|user| !user.is_empty());
    [
        format!("{:.0}", release.released_at),
        listed.namespace.to_owned(),
        format!("{}/{}", listed.kind, listed.name),
        release.version.clone(),
        author.unwrap_or("-").to_owned(),
        state(release),
        Vec::from_iter(notes.chain(healed).chain(overrides)).join("; "),
    ]
}

fn state(release: &ReleaseRecord) -> String {
    let since = |word, at: Option<jiff::Timestamp>| at.map(|at| format!("{word} since {at:.0}"));
    match release.outcome {
        Some(ReleaseOutcome::Superseded) => "superseded".to_owned(),
        Some(ReleaseOutcome::Succeeded) => "succeeded".to_owned(),
        Some(ReleaseOutcome::Failed) => "failed".to_owned(),
        Some(ReleaseOutcome::Deleted) => "deleted".to_owned(),
        None if !release.failing.is_empty() => "failing".to_owned(),
        None if release.staged => "staged".to_owned(),
        None => since("unavailable", release.unavailable_since)
            .or_else(|| since("idle", release.idle_since))
            .or_else(|| since("healthy", release.healthy_since))
            .unwrap_or_else(|| "not yet healthy".to_owned()),
    }
}

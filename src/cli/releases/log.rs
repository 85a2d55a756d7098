//! `tidegate log`.

use std::sync::Arc;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Namespace;
use kube::Client;
use strum::VariantNames;

use crate::cli::installed_settings::SettingsFlags;
use tidegate_api::tidegate::record::{Entry, EntryType};
use tidegate_cli::cluster::{self, ClusterArgs};
use tidegate_cli::names::dns_label;
use tidegate_cli::terminal::{self, warn};
use tidegate_clients::cluster::Objects;
use tidegate_policy::Settings;
use tidegate_record::export::{self, Export};
use tidegate_record::{Entries, Filter, Reader, parse_since};

/// Entries are printed so many at a time, so that memory does not grow with their number.
const PART: usize = 1_000;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The namespace whose entries to show, with the freezes that cover it [default: the context's]
    #[arg(short, long, value_parser = dns_label)]
    namespace: Option<String>,

    /// Show every entry
    #[arg(short = 'A', long)]
    all_namespaces: bool,

    /// Only this environment; without -n, in every namespace
    #[arg(short, long, value_name = "NAME")]
    environment: Option<String>,

    /// Only this app
    #[arg(long, value_name = "NAME")]
    app: Option<String>,

    /// Only these types
    #[arg(long = "type", value_name = "LIST", value_delimiter = ',',
        value_parser = PossibleValuesParser::new(EntryType::VARIANTS).try_map(|name| name.parse::<EntryType>()))]
    types: Vec<EntryType>,

    /// Only from this time on: a length such as 30d, a date in UTC, or RFC 3339
    #[arg(long, value_name = "WHEN")]
    since: Option<String>,

    /// Only so many, the newest [default: all]
    #[arg(long, value_name = "COUNT")]
    limit: Option<usize>,

    /// The format to print in
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    output: Format,

    #[command(flatten)]
    cluster: ClusterArgs,

    #[command(flatten)]
    settings: SettingsFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    #[value(alias = "text")]
    Table,
    Json,
    Csv,
}

impl Args {
    pub(crate) async fn run(self) -> anyhow::Result<()> {
        let client = self.cluster.connect().await?;
        let now = cluster::now(&client).await;
        let since = self.since.as_deref().map(|text| parse_since(text, now));
        let since = since
            .transpose()
            .map_err(|error| anyhow::anyhow!("--since: {error}"))?;
        let settings = self.settings.resolve(&client).await?.settings.settings();
        let reader = Reader::new(client.clone(), settings.install_namespace());
        let mut filter = Filter {
            environment: self.environment.clone().unwrap_or_default(),
            app: self.app.clone().unwrap_or_default(),
            types: self.types.clone(),
            since,
            ..Filter::default()
        };
        let is_everywhere =
            self.all_namespaces || self.namespace.is_none() && self.environment.is_some();
        if !is_everywhere {
            let namespace = (self.namespace.as_deref()).unwrap_or(client.default_namespace());
            let environment = match environment(&client, namespace, &settings).await {
                None => recorded_environment(&reader, namespace, now).await?,
                known => known,
            };
            filter.their_environments = Vec::from_iter(environment);
            filter.namespaces = vec![namespace.to_owned()];
        }
        let if_empty = match filter.namespaces.first() {
            Some(namespace) => format!(
                "Nothing of the kind is on record in {namespace}; -A shows every namespace."
            ),
            None => "Nothing of the kind is on record.".to_owned(),
        };
        let entries = reader.read(filter, now).await?;
        let start = entries.reaches_back_to;
        if since.is_some_and(|since| since < start) {
            warn(format!("the record is complete only from {start:.0}"));
        }
        self.print(entries, &if_empty).await
    }

    async fn print(&self, mut entries: Entries, if_empty: &str) -> anyhow::Result<()> {
        let mut export = match self.output {
            Format::Table => None,
            Format::Json => Some(Export::new(export::Format::Json)),
            Format::Csv => Some(Export::new(export::Format::Csv)),
        };
        let (mut printed, mut gaps) = (0, 0);
        loop {
            let left = self.limit.map_or(PART, |limit| limit - printed);
            let part = entries.take(left.min(PART)).await?;
            match &mut export {
                Some(export) => terminal::print_raw(&export.part(&part)?)?,
                None if part.is_empty() && printed > 0 => {}
                None => {
                    let header = [
                        "TIME",
                        "TYPE",
                        "USER",
                        "ENVIRONMENT",
                        "NAMESPACE",
                        "SUBJECT",
                        "DETAILS",
                    ];
                    terminal::print_table(header, part.iter().map(row), if_empty)?;
                }
            }
            if part.is_empty() {
                break;
            }
            printed += part.len();
            gaps += part
                .iter()
                .filter(|entry| entry.type_ == EntryType::Gap)
                .count();
        }
        if gaps > 0 {
            warn(format!(
                "the record has {}; see the entries of type gap",
                terminal::count(gaps, "gap")
            ));
        }
        Ok(())
    }
}

/// That of the namespace's latest release.
async fn recorded_environment(
    reader: &Arc<Reader>,
    namespace: &str,
    now: Timestamp,
) -> anyhow::Result<Option<String>> {
    let releases = Filter {
        namespaces: vec![namespace.to_owned()],
        types: vec![EntryType::Release],
        ..Filter::default()
    };
    let mut entries = reader.read(releases, now).await?;
    while let Some(entry) = entries.next().await? {
        if entry.type_ == EntryType::Release {
            return Ok(Some(entry.environment));
        }
    }
    Ok(None)
}

/// `None` if the Namespace is gone, or may not be read.
async fn environment(client: &Client, name: &str, settings: &Settings) -> Option<String> {
    let object = Objects::of::<Namespace>(client, "")
        .get(name)
        .await
        .ok()??;
    let namespace = tidegate_policy::Namespace::new(&object);
    Some(settings.environment(name, Some(&namespace)).to_owned())
}

fn row(entry: &Entry) -> [String; 7] {
    let or_dash = |text: &str| if text.is_empty() { "-" } else { text }.to_owned();
    [
        format!("{:.0}", entry.at),
        <&str>::from(entry.type_).to_owned(),
        or_dash(&entry.user),
        or_dash(&entry.environment),
        or_dash(&entry.namespace),
        or_dash(&export::subject(entry)),
        export::details(entry),
    ]
}

//! `tidegate import` and `tidegate export`, and other engines' policies under `-p`.

use std::fmt::Write as _;
use std::io::Write as _;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use serde_json::json;

use super::evaluate::display_paths;
use super::installed_settings::SettingsFlags;
use super::settings::SettingsArgs;
use tidegate_api::documents::{Document, to_yaml};
use tidegate_cli::cluster::ClusterArgs;
use tidegate_cli::terminal::{self, count, plain, warn};
use tidegate_policy::{Settings, Snapshot};
use tidegate_runtime::facts;
use tidegate_translate::export::export;
use tidegate_translate::import::{self, Import, Kinds};

const DIFFERENCES: &str = "\
Unlike the originals, these gates:
  - leave the install's exempt namespaces and users alone, and judge a controller's Pods by their template
  - let what already breaks them be rolled back, or updated where they do not look
  - judge no deletion
";

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Print Kyverno, Gatekeeper and native admission policies as gates; exits 1 if any part is refused
    Import(ImportArgs),
    /// Print the rules that need no clock or fact as native policies, which hold while Tidegate is down
    Export(ExportArgs),
}

#[derive(clap::Args)]
pub(super) struct ImportArgs {
    /// Policies with their bindings, parameters, templates and exceptions: a file, a folder, or - for standard input; repeatable
    #[arg(short, long, value_name = "PATH", required = true)]
    filename: Vec<PathBuf>,

    #[command(flatten)]
    settings: SettingsArgs,
}

#[derive(clap::Args)]
pub(super) struct ExportArgs {
    /// Gates and their exceptions: a file, a folder, or - for standard input; repeatable [default: the cluster's]
    #[arg(
        short,
        long,
        value_name = "PATH",
        short_alias = 'f',
        alias = "filename"
    )]
    policies: Vec<PathBuf>,

    /// Read the cluster's gates and settings even with -p, which adds to them
    #[arg(long)]
    cluster: bool,

    #[command(flatten)]
    connection: ClusterArgs,

    #[command(flatten)]
    settings: SettingsFlags,
}

impl Command {
    pub(super) async fn run(self) -> Result<ExitCode> {
        match self {
            Self::Import(args) => args.run(),
            Self::Export(args) => args.run().await,
        }
    }
}

impl ImportArgs {
    fn run(self) -> Result<ExitCode> {
        let documents = facts::documents(&self.filename)?;
        let import = import::import(&documents, &self.settings.settings())?;
        let paths = display_paths(&self.filename);
        ensure!(
            !import.policies.is_empty(),
            "found no Kyverno, Gatekeeper or native policy in {paths}"
        );
        terminal::print_raw(import.to_yaml()?.as_bytes())?;
        _ = std::io::stderr().write_all(summary(&import, &documents).as_bytes());
        let mut remarks = import.policies.iter().map(|policy| &policy.remarks);
        Ok(ExitCode::from(u8::from(remarks.any(|remarks| {
            remarks.lost.len() + remarks.skipped.len() > 0
        }))))
    }
}

fn summary(import: &Import, documents: &[Document]) -> String {
    let (mut text, mut gates, mut in_part, mut refused) = (String::new(), 0, 0, 0);
    for policy in &import.policies {
        let names = policy.gates().map(|gate| {
            format!(
                "{} ({})",
                gate.metadata.name.as_deref().unwrap_or_default(),
                gate.spec.mode
            )
        });
        let names = Vec::from_iter(names);
        let refusals = Vec::from_iter(policy.remarks.lost.iter().chain(&policy.remarks.skipped));
        let title = plain(&policy.title);
        gates += names.len();
        _ = match (names.is_empty(), refusals.is_empty()) {
            (false, true) => writeln!(text, "imported {title} as {}", names.join(", ")),
            (true, true) => writeln!(text, "skipped {title}"),
            (false, false) => {
                in_part += 1;
                writeln!(text, "imported part of {title} as {}", names.join(", "))
            }
            (true, false) => {
                refused += 1;
                writeln!(
                    text,
                    "refused {title} ({}:{})",
                    plain(&policy.source),
                    policy.line
                )
            }
        };
        refusals
            .iter()
            .for_each(|cause| _ = writeln!(text, "  refused {}", plain(cause)));
        (policy.remarks.notes.iter())
            .for_each(|note| _ = writeln!(text, "  note: {}", plain(note)));
    }
    for Document {
        source,
        line,
        object,
    } in import.others.iter().map(|index| &documents[*index])
    {
        if object["kind"] != "CustomResourceDefinition" {
            let kind = object["kind"].as_str().unwrap_or("a document");
            _ = writeln!(
                text,
                "ignored {} ({}:{line}), which is no policy",
                plain(kind),
                plain(source)
            );
        }
    }
    if gates > 0 {
        text += DIFFERENCES;
    }
    if !import.unregistered.is_empty() {
        text += "Add these kinds to the install's values, unless they are there:\n  extraKinds:\n";
    }
    for kind in &import.unregistered {
        let group = kind
            .group
            .as_ref()
            .map_or("GROUP".to_owned(), |group| json!(group).to_string());
        let entry = format!(
            "{{group: {group}, kind: {}, resource: {}}}",
            kind.name, kind.resource
        );
        _ = writeln!(text, "    - {}", plain(entry));
    }
    let policies = import.policies.len();
    let policies = format!(
        "{policies} {}",
        if policies == 1 { "policy" } else { "policies" }
    );
    text + &format!(
        "{} from {policies}: {refused} refused, {in_part} in part\n",
        count(gates, "gate")
    )
}

impl ExportArgs {
    async fn run(self) -> Result<ExitCode> {
        let mut snapshot = Snapshot::new(self.settings.offline.settings());
        if self.cluster || self.policies.is_empty() {
            let client = self.connection.connect().await?;
            let settings = self.settings.resolve(&client).await?.settings.settings();
            snapshot = facts::fetch(&client, &[], &settings).await?;
        }
        let documents = policies(&self.policies, snapshot.settings())?;
        let kinds = Kinds::new(documents.iter().map(|document| &document.object));
        let snapshot = facts::load_documents(documents, snapshot, "default")?.snapshot;
        let mut gates = Vec::from_iter(snapshot.gates());
        gates.sort_by_key(|gate| (gate.scope, &gate.namespace, &gate.name));
        let (mut objects, mut text, mut exported) = (Vec::new(), String::new(), 0);
        for gate in &gates {
            match export(
                gate,
                &snapshot,
                &kinds,
                &tidegate_install::base::controllers_left_alone(),
            ) {
                Ok(native) => {
                    exported += 1;
                    objects.extend(native.objects);
                    _ = writeln!(text, "exported {}", gate.name);
                    native
                        .warnings
                        .iter()
                        .for_each(|warning| _ = writeln!(text, "  note: {}", plain(warning)));
                }
                Err(cause) => _ = writeln!(text, "left out {}: {}", gate.name, plain(cause)),
            }
        }
        ensure!(!gates.is_empty(), "found no PolicyGate");
        terminal::print_raw(to_yaml(&objects)?.as_bytes())?;
        _ = writeln!(
            std::io::stderr(),
            "{text}{exported} of {} exported. Overrides will not open them, a rollback passes only if it meets them, \
             and they follow no later change to a gate or an exception.",
            count(gates.len(), "gate")
        );
        Ok(ExitCode::from(u8::from(exported == 0)))
    }
}

/// The documents under `paths`, with gates in the place of other engines' policies.
pub(super) fn policies(paths: &[PathBuf], settings: &Settings) -> Result<Vec<Document>> {
    translated(facts::documents(paths)?, settings)
}

/// It is an error if a validation cannot be imported, since a verdict without it could be a wrong allow.
pub(super) fn translated(documents: Vec<Document>, settings: &Settings) -> Result<Vec<Document>> {
    if !documents
        .iter()
        .any(|document| import::is_foreign(&document.object))
    {
        return Ok(documents);
    }
    let import = import::import(&documents, settings)?;
    let mut all = Vec::from_iter(import.others.iter().map(|index| documents[*index].clone()));
    for policy in &import.policies {
        let location = format!("{}:{}: {}", policy.source, policy.line, policy.title);
        if let Some(cause) = policy.remarks.lost.first() {
            bail!("{location}: {cause}; tidegate import prints the gates for the rest");
        }
        (policy.remarks.skipped.iter()).for_each(|cause| warn(format!("{location}: {cause}")));
        if policy.objects.is_empty() {
            (policy.remarks.notes.iter()).for_each(|note| warn(format!("{location}: {note}")));
        }
        let document = |object| Document {
            source: policy.source.clone(),
            line: policy.line,
            object: json!(object),
        };
        all.extend(policy.objects.iter().map(document));
    }
    Ok(all)
}

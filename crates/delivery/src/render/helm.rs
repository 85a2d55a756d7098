//! The real Helm, as `helm template`, on a checked copy of a chart.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use kube::Client;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use serde_saphyr::options::DuplicateKeyPolicy;
use walkdir::WalkDir;

use super::error::Error;
use super::inputs::Inputs;
use super::lookup::{Lookups, Relay};
use super::manifests::{check_count, check_size, missing_field, parse};
use super::redact::redact;
use super::root::Root;
use super::slots::{SLOTS, blocking};
use super::stage;
use tidegate_api::failure;
use tidegate_api::json::text;
use tidegate_clients::program::Program;

/// What Helm prints before each document, followed by its template's path.
const HEADING: &str = "\n---\n# Source: ";
const KUBECONFIG: &str = "kubeconfig.json";
const OUTPUT: &str = "output";

/// What to render. It has no `Debug`, since it holds secrets.
#[derive(Clone, Default)]
pub struct HelmRelease {
    /// The chart's folder or archive, from the root.
    pub chart: String,
    pub name: String,
    pub namespace: String,
    /// In rising precedence.
    pub values: Vec<Value>,
    /// These override `values`, and no error quotes them.
    pub secret_values: Vec<Value>,
    /// For `.Capabilities`. Helm has defaults for both.
    pub kube_version: Option<String>,
    pub api_versions: Vec<String>,
    /// Do not check the values against `values.schema.json`.
    pub skip_schema: bool,
    /// For `.Release.IsUpgrade`.
    pub is_upgrade: bool,
    /// What `lookup` reads with. Without it, that finds nothing.
    pub cluster: Option<Client>,
    /// The first of these that was made from the same chart and values is used again.
    pub earlier: Vec<Rendered>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Rendered {
    pub objects: Vec<Value>,
    /// The objects annotated `helm.sh/hook`, but for tests.
    pub hooks: Vec<Value>,
    /// The names of the objects that come from a `crds/` folder.
    pub definitions: Vec<String>,
    /// A digest of the chart, its values, and the release's name and namespace.
    pub inputs: String,
    /// Whether those may render differently another time, as a chart that makes up a password does.
    pub varies: bool,
    /// Whether the chart uses `lookup` or `.Capabilities`, or tells an install from an upgrade.
    pub depends_on_cluster: bool,
    pub lookups: Lookups,
}

pub async fn helm(root: &Path, release: &HelmRelease) -> Result<Rendered, Error> {
    let _slot = SLOTS.acquire().await;
    let mut secrets = release.secret_values.clone();
    let rendered = Box::pin(template(Root::new(root)?, release.clone(), &mut secrets)).await;
    rendered.map_err(|error| match error {
        Error::Invalid(message) => Error::Invalid(redact(&message, &secrets)),
        Error::Lookup(message) => Error::Lookup(redact(&message, &secrets)),
        other => other,
    })
}

/// Adds to `secrets` the values of those that the chart looks up.
async fn template(
    root: Root,
    release: HelmRelease,
    secrets: &mut Vec<Value>,
) -> Result<Rendered, Error> {
    // Helm looks for plugins and settings in its home, so that must not be the checkout.
    let private = PermissionsExt::from_mode(0o700);
    let home = tempfile::Builder::new().permissions(private).tempdir()?;
    let (home, mut release, inputs) = blocking(move || {
        let chart = home.path().join("chart");
        stage::chart(&root, &release.chart, release.skip_schema, &chart)?;
        let mut inputs = Inputs::of_chart(&chart)?;
        let given = json!([
            release.name,
            release.namespace,
            release.values,
            release.secret_values
        ]);
        inputs.add(given.to_string().as_bytes());
        Ok((home, release, inputs))
    })
    .await?;
    let digest = inputs.digest();
    if let Some(index) = release
        .earlier
        .iter()
        .position(|earlier| earlier.inputs == digest)
    {
        return Ok(release.earlier.swap_remove(index));
    }
    let mut program = command(home.path(), &release)?;
    let mut relay = None;
    if let Some(client) = release.cluster.filter(|_| inputs.uses_lookup) {
        let started = relay.insert(Relay::start(client).await?);
        fs::write(home.path().join(KUBECONFIG), started.kubeconfig.to_string())?;
        // With its output in files, Helm does not go on to check the objects against the cluster,
        // which would refuse a kind that the chart itself defines.
        program = program.args([
            "--dry-run=server".to_owned(),
            format!("--kubeconfig={KUBECONFIG}"),
            format!("--output-dir={OUTPUT}/chart"),
        ]);
    }
    let output = program
        .args(["--", &release.name, "./chart"])
        .output()
        .await?;
    let is_relayed = relay.is_some();
    let seen = relay.map(Relay::finish).unwrap_or_default();
    secrets.extend(seen.secrets);
    if !output.succeeded {
        let message = failure(&output.stderr);
        return Err(if is_relayed {
            Error::Lookup(message)
        } else {
            Error::Invalid(message)
        });
    }
    blocking(move || {
        let text = match is_relayed {
            true => read_files(&home.path().join(OUTPUT))?,
            false => output.stdout,
        };
        Ok(Rendered {
            inputs: digest,
            varies: inputs.varies,
            depends_on_cluster: inputs.uses_lookup || inputs.reads_cluster,
            lookups: seen.lookups,
            ..read(&text)?
        })
    })
    .await
}

/// What Helm would have printed. A chart that yields nothing leaves no folder.
fn read_files(folder: &Path) -> Result<Vec<u8>, Error> {
    let mut text = Vec::new();
    if folder.exists() {
        for entry in WalkDir::new(folder).sort_by_file_name() {
            let entry = entry.map_err(std::io::Error::from)?;
            if entry.file_type().is_file() {
                check_size(
                    "Helm's output",
                    text.len() as u64 + entry.path().metadata()?.len(),
                )?;
                text.extend(fs::read(entry.path())?);
            }
        }
    }
    Ok(text)
}

fn command(home: &Path, release: &HelmRelease) -> Result<Program, Error> {
    let mut flags = vec![format!("--namespace={}", release.namespace)];
    let layers = release.values.iter().chain(&release.secret_values);
    for (number, values) in layers.filter(|layer| !layer.is_null()).enumerate() {
        if !values.is_object() {
            return Err(Error::Invalid("Helm values must be a mapping".into()));
        }
        let file = format!("values-{number}.json");
        fs::write(home.join(&file), values.to_string())?;
        flags.push(format!("--values={file}"));
    }
    flags.extend(
        release
            .kube_version
            .iter()
            .map(|version| format!("--kube-version={version}")),
    );
    flags.extend(
        release
            .api_versions
            .iter()
            .map(|api| format!("--api-versions={api}")),
    );
    flags.extend(
        release
            .skip_schema
            .then(|| "--skip-schema-validation".into()),
    );
    flags.extend(release.is_upgrade.then(|| "--is-upgrade".into()));
    Ok(Program::new("helm", home)
        .args(["template", "--include-crds", "--skip-tests"])
        .args(flags)
        .go_memory_mib(crate::MAX_RENDERER_MIB))
}

fn failure(complaint: &str) -> String {
    // Warnings may come first, and advice about Helm's own flags last.
    let cause = complaint
        .split_once("Error: ")
        .map_or(complaint, |parts| parts.1);
    let cause = cause.split(" Use --debug flag").next().unwrap_or_default();
    format!("helm failed: {cause}")
}

fn read(output: &[u8]) -> Result<Rendered, Error> {
    check_size("Helm's output", output.len() as u64)?;
    let output = format!("\n{}", String::from_utf8_lossy(output));
    let mut rendered = Rendered::default();
    // Each part keeps its last line break, which may belong to a block of text.
    for part in output.split(HEADING).skip(1) {
        let (template, yaml) = part.split_once('\n').unwrap_or((part, ""));
        for object in documents(template, &format!("{yaml}\n"))? {
            if is_in_crds(template) {
                // Helm installs the first of a name, and skips the rest.
                let name = text(&object["metadata"]["name"]).to_owned();
                if object["kind"] == "CustomResourceDefinition"
                    && rendered.definitions.contains(&name)
                {
                    continue;
                }
                rendered.definitions.push(name);
                rendered.objects.push(object);
                continue;
            }
            match object["metadata"]["annotations"].get("helm.sh/hook") {
                Some(_) => rendered.hooks.push(object),
                None => rendered.objects.push(object),
            }
        }
        check_count(rendered.objects.len() + rendered.hooks.len())?;
    }
    Ok(rendered)
}

/// Whether a path is like `CHART/crds/FILE` or `CHART/charts/SUBCHART/crds/FILE`.
fn is_in_crds(path: &str) -> bool {
    let mut folders = path.split('/').skip(1).step_by(2);
    folders.find(|folder| *folder != "charts") == Some("crds")
}

/// The objects of one template. Many charts repeat a key, such as a label, and Helm takes the last.
fn documents(template: &str, yaml: &str) -> Result<Vec<Value>, Error> {
    let options = serde_saphyr::options! {
        legacy_octal_numbers: true,
        with_snippet: false,
        duplicate_keys: DuplicateKeyPolicy::LastWins,
    };
    let parsed: Vec<Value> = serde_saphyr::from_multiple_with_options(yaml, options)
        .map_err(|error| Error::at(template, failure::yaml(&error)))?;
    let mut objects = Vec::new();
    for document in parsed.into_iter().filter(|document| !document.is_null()) {
        if text(&document["kind"]).ends_with("List") {
            objects.extend(parse(template, document.to_string().as_bytes())?);
        } else if let Some(problem) = missing_field(&document) {
            return Err(Error::at(template, problem));
        } else {
            objects.push(document);
        }
    }
    Ok(objects)
}

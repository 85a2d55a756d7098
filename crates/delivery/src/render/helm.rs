//! The real Helm, as `helm template`, on a checked copy of a chart.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::Value;
use serde_saphyr::options::DuplicateKeyPolicy;

use super::error::Error;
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
}

#[derive(Default)]
pub struct Rendered {
    /// The chart's `crds/` come first.
    pub objects: Vec<Value>,
    /// The objects annotated `helm.sh/hook`, but for tests.
    pub hooks: Vec<Value>,
}

pub async fn helm(root: &Path, release: &HelmRelease) -> Result<Rendered, Error> {
    let _slot = SLOTS.acquire().await;
    let rendered = template(Root::new(root)?, release.clone()).await;
    rendered.map_err(|error| match error {
        Error::Invalid(message) => Error::Invalid(redact(&message, &release.secret_values)),
        other => other,
    })
}

async fn template(root: Root, release: HelmRelease) -> Result<Rendered, Error> {
    // Helm looks for plugins and settings in its home, so that must not be the checkout.
    let private = PermissionsExt::from_mode(0o700);
    let home = tempfile::Builder::new().permissions(private).tempdir()?;
    let (home, program) = blocking(move || {
        stage::chart(
            &root,
            &release.chart,
            release.skip_schema,
            &home.path().join("chart"),
        )?;
        let program = command(home.path(), &release)?;
        Ok((home, program))
    })
    .await?;
    let output = program.output().await?;
    if !output.succeeded {
        return Err(failure(&output.stderr));
    }
    blocking(move || {
        drop(home);
        read(&output.stdout)
    })
    .await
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
    Ok(Program::new("helm", home)
        .args(["template", "--include-crds", "--skip-tests"])
        .args(flags)
        .args(["--", &release.name, "./chart"])
        .go_memory_mib(crate::MAX_RENDERER_MIB))
}

fn failure(complaint: &str) -> Error {
    // Warnings may come first, and advice about Helm's own flags last.
    let cause = complaint
        .split_once("Error: ")
        .map_or(complaint, |parts| parts.1);
    let cause = cause.split(" Use --debug flag").next().unwrap_or_default();
    Error::Invalid(format!("helm failed: {cause}"))
}

fn read(output: &[u8]) -> Result<Rendered, Error> {
    check_size("Helm's output", output.len() as u64)?;
    let output = format!("\n{}", String::from_utf8_lossy(output));
    let mut rendered = Rendered::default();
    // Each part keeps its last line break, which may belong to a block of text.
    for part in output.split(HEADING).skip(1) {
        let (template, yaml) = part.split_once('\n').unwrap_or((part, ""));
        for object in documents(template, &format!("{yaml}\n"))? {
            match object["metadata"]["annotations"].get("helm.sh/hook") {
                Some(_) => rendered.hooks.push(object),
                None => rendered.objects.push(object),
            }
        }
        check_count(rendered.objects.len() + rendered.hooks.len())?;
    }
    Ok(rendered)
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

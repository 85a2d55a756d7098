//! A Bundle's files and one cluster's options in, Kubernetes objects out.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tidegate_api::ObjectKey;
use tidegate_api::fleet::{BundleResource, KeyRef, Options};
use tidegate_api::json::{items, text};
use tidegate_delivery::render::{self, HelmRelease, MAX_OBJECTS, Rendered};

use super::error::{Error, blocking};
use super::files::{self, Files};
use super::layout::{self, CHART_FILE, FLEET_FILES, Layout, NestedFolders};
use super::patch;
use super::paths::join;

pub(super) const OVERLAYS: &str = "overlays/";
/// The name under which a kustomization finds the chart's objects.
const CHART_OUTPUT: &str = "fleet-manifests.yaml";

pub(crate) struct Input<'a> {
    /// The Bundle's.
    pub name: &'a str,
    pub resources: &'a [BundleResource],
    /// As the [`super::Preprocessor`] left them.
    pub options: &'a Options,
    /// The objects that [`value_sources`] names.
    pub sources: &'a [Value],
    pub kube_version: Option<&'a str>,
    pub api_versions: &'a [String],
    pub is_upgrade: bool,
    /// What a chart's `lookup` reads with.
    pub cluster: Option<&'a kube::Client>,
}

/// The release's namespace, which is also that of objects that name none.
pub(crate) fn namespace(options: &Options) -> &str {
    let named = [&options.namespace, &options.default_namespace];
    (named.into_iter().find(|name| !name.is_empty())).map_or("default", String::as_str)
}

/// The ConfigMaps and Secrets on the target cluster that `helm.valuesFrom` names.
pub(crate) fn value_sources(options: &Options) -> Vec<ObjectKey> {
    references(options).map(|reference| reference.0).collect()
}

/// `sources`, with other text and numbers in the place of those in Secrets. What a chart renders
/// alike from both does not come from a Secret.
pub(crate) fn mask_secrets(options: &Options, sources: &[Value]) -> Result<Vec<Value>, Error> {
    fn mask(value: &mut Value, placeholder: &str) {
        match value {
            Value::Object(fields) => fields
                .values_mut()
                .for_each(|field| mask(field, placeholder)),
            Value::Array(items) => items.iter_mut().for_each(|item| mask(item, placeholder)),
            Value::String(text) if !text.is_empty() => placeholder.clone_into(text),
            Value::Number(number) => {
                *value = if number.as_f64() == Some(1.0) { 2 } else { 1 }.into()
            }
            _ => {}
        }
    }
    let placeholder = format!("x{:08x}", rand::random::<u32>());
    let mut masked = sources.to_vec();
    for (source, reference) in references(options).filter(|(source, _)| source.kind == "Secret") {
        let key = or(&reference.key, "values.yaml");
        let mut values = stored_values(&source, key, sources)?;
        mask(&mut values, &placeholder);
        for secret in masked
            .iter_mut()
            .filter(|object| is_source(object, &source))
        {
            secret["stringData"][key] = values.to_string().into();
        }
    }
    Ok(masked)
}

fn is_source(object: &Value, source: &ObjectKey) -> bool {
    let metadata = &object["metadata"];
    object["kind"] == source.kind
        && metadata["name"] == source.name
        && or(text(&metadata["namespace"]), &source.namespace) == source.namespace
}

fn references(options: &Options) -> impl Iterator<Item = (ObjectKey, &KeyRef)> {
    let named = options.helm.values_from.iter().flat_map(|source| {
        [
            ("ConfigMap", &source.config_map_key_ref),
            ("Secret", &source.secret_key_ref),
        ]
    });
    named.filter_map(|(kind, reference)| {
        let reference = reference.as_ref()?;
        let key = ObjectKey {
            api_version: "v1".into(),
            kind: kind.into(),
            namespace: or(&reference.namespace, namespace(options)).into(),
            name: reference.name.clone(),
        };
        Some((key, reference))
    })
}

pub(crate) async fn render(input: Input<'_>) -> Result<Rendered, Error> {
    let resources = input.resources.to_vec();
    let files = blocking(move || files::from_resources(&resources)).await?;
    let layout = Layout::of(&files, input.options)?;
    // Only on a cluster: the manager's gates must be able to render whatever runs already.
    if input.cluster.is_some() && layout.chart.is_none() && !input.options.helm.values.is_empty() {
        return Err(layout::values_without_chart());
    }
    let mut rendered = Rendered::default();
    if layout.is_plain() {
        let overlays = input.options.yaml.overlays.clone();
        rendered.objects = blocking(move || plain(&files, &overlays)).await?;
        return Ok(rendered);
    }
    let root = blocking(move || files::stage(&files)).await?;
    if let Some(chart) = &layout.chart {
        rendered = render::helm(root.path(), &release(chart, &input)?).await?;
    }
    if let Some(file) = &layout.kustomization {
        let folder = layout::split(file).0;
        if layout.chart.is_some() {
            let mut kustomization = files::read_map(root.path(), file)?;
            let listed = kustomization.entry("resources").or_insert(Value::Null);
            if !items(listed).contains(&CHART_OUTPUT.into()) {
                *listed = [&[CHART_OUTPUT.into()], items(listed)].concat().into();
            }
            let output = json!({"apiVersion": "v1", "kind": "List", "items": rendered.objects});
            let path = root.path().join(join(folder, CHART_OUTPUT));
            tokio::fs::write(path, output.to_string()).await?;
            tokio::fs::write(root.path().join(file), json!(kustomization).to_string()).await?;
        }
        rendered.objects = render::kustomize(root.path(), folder).await?;
    }
    Ok(rendered)
}

fn release(chart: &str, input: &Input) -> Result<HelmRelease, Error> {
    let helm = &input.options.helm;
    let mut release = HelmRelease {
        chart: chart.into(),
        name: or(&helm.release_name, input.name).into(),
        namespace: namespace(input.options).into(),
        values: vec![helm.values.clone().into()],
        secret_values: Vec::new(),
        kube_version: input.kube_version.map(Into::into),
        api_versions: input.api_versions.to_vec(),
        skip_schema: helm.skip_schema_validation,
        is_upgrade: input.is_upgrade,
        cluster: input.cluster.cloned(),
        earlier: Vec::new(),
    };
    for (source, reference) in references(input.options) {
        let values = stored_values(&source, or(&reference.key, "values.yaml"), input.sources);
        let values = values.map_err(|error| error.under("helm.valuesFrom"))?;
        // Secret values come last, so all that follows one must count as secret to keep its place.
        match source.kind == "Secret" || !release.secret_values.is_empty() {
            true => release.secret_values.push(values),
            false => release.values.push(values),
        }
    }
    Ok(release)
}

fn stored_values(source: &ObjectKey, key: &str, objects: &[Value]) -> Result<Value, Error> {
    let name = format!("the {} {}/{}", source.kind, source.namespace, source.name);
    let object = objects.iter().find(|object| is_source(object, source));
    let object = object.ok_or_else(|| Error::Failed(format!("{name} does not exist")))?;
    let is_secret = source.kind == "Secret";
    let (plain, encoded) = match is_secret {
        true => ("stringData", "data"),
        false => ("data", "binaryData"),
    };
    let bytes = (object[plain][key].as_str().map(Vec::from))
        .or_else(|| BASE64_STANDARD.decode(object[encoded][key].as_str()?).ok())
        .ok_or_else(|| Error::Failed(format!("{name} has no key {key}")))?;
    match files::parse_map(key, &bytes) {
        Ok(values) => Ok(values.into()),
        // The parser may quote what it could not read.
        Err(_) if is_secret => Err(Error::failed(name, format!("{key} is not a YAML map"))),
        Err(error) => Err(Error::failed(name, error)),
    }
}

/// Parses plain manifests and applies the overlays. It skips folders with a fleet.yaml or a chart.
fn plain(files: &Files, overlays: &[String]) -> Result<Vec<Value>, Error> {
    let foreign = NestedFolders::by(&[&FLEET_FILES[..], &[CHART_FILE]].concat(), files.keys());
    let manifests = files.iter().filter(|(name, _)| {
        layout::has_extension(name, &["yaml", "yml", "json"])
            && !FLEET_FILES.contains(&name.as_str())
            && !foreign.holds(name)
    });
    let (layers, bases): (Vec<_>, Vec<_>) =
        manifests.partition(|file| file.0.starts_with(OVERLAYS));
    let mut parsed = std::collections::BTreeMap::new();
    let mut room = MAX_OBJECTS;
    let mut objects_of = |name: &str, bytes: &[u8]| {
        let objects = render::parse(name, &files::decoded(bytes)?)?;
        let left = room.checked_sub(objects.len());
        room = left.ok_or_else(|| Error::at(name, format!("more than {MAX_OBJECTS} objects")))?;
        Ok::<_, Error>(objects)
    };
    for (name, bytes) in bases {
        parsed.insert(name.clone(), objects_of(name, bytes)?);
    }
    for overlay in overlays {
        let prefix = format!("{OVERLAYS}{overlay}/");
        // A file sorts before its patch, so an overlay can patch what it adds.
        for (path, bytes) in &layers {
            let Some(name) = path.strip_prefix(&prefix) else {
                continue;
            };
            let Some((stem, extension)) = name
                .rsplit_once("_patch.")
                .filter(|parts| !parts.1.contains('/'))
            else {
                parsed.insert(name.to_owned(), objects_of(path, bytes)?);
                continue;
            };
            let base = format!("{stem}.{extension}");
            let objects = parsed.get_mut(&base);
            let objects =
                objects.ok_or_else(|| Error::at(path, format!("there is no {base} to patch")))?;
            let changes = files::parse(path, bytes)?;
            patch::apply(objects, &changes).map_err(|problem| Error::at(path, problem))?;
            // This also bounds what a run of patches can grow to.
            let patched = json!({"kind": "List", "items": objects}).to_string();
            *objects = render::parse(path, patched.as_bytes())?;
        }
    }
    Ok(parsed.into_values().flatten().collect())
}

fn or<'a>(given: &'a str, default: &'a str) -> &'a str {
    if given.is_empty() { default } else { given }
}

//! A folder in, Bundles and ImageScans out.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use kube::ResourceExt;
use serde_json::{Value, json};
use tidegate_api::fleet::{
    API_VERSION, Bundle, BundleSpec, GROUP, GitRepoSpec, NamedSelection, Target, labels,
};
use tidegate_api::{self as api, names};
use tidegate_delivery::kustomize;

use super::charts;
use super::discover::{self, BundleLocation};
use super::error::{Error, blocking};
use super::files::{self, Files};
use super::fleet_yaml::FleetYaml;
use super::layout::{self, CHART_FILE, FLEET_FILES, Layout, NestedFolders};
use super::origin::Origin;
use super::paths::{SOURCE, join, shown};
use super::render::OVERLAYS;

/// All of a repository's Bundles are in memory before any is written.
const MAX_TOTAL_BYTES: usize = 32 << 20;

#[derive(Default)]
pub(crate) struct Found {
    pub bundles: Vec<Bundle>,
    pub image_scans: Vec<Value>,
    /// Each fleet.yaml that gave no files, and so no Bundle.
    pub empty_sources: Vec<String>,
    /// Whether the source is paused, so that nothing is deleted.
    pub is_paused: bool,
    /// By Bundle, the fields of its fleet.yaml that have no effect. They are among the warnings too.
    pub ignored: BTreeMap<String, Vec<String>>,
    /// Each starts with its file.
    pub warnings: Vec<String>,
}

/// Links below `root` are followed. Finding nothing is an error, since storing that would remove
/// everything.
pub(crate) async fn read(root: &Path, origin: &Origin<'_>) -> Result<Found, Error> {
    let root: Arc<Path> = root.into();
    let (folder, spec) = (root.clone(), origin.spec.clone());
    let (locations, settings, mut found) = blocking(move || {
        let mut found = Found {
            is_paused: spec.paused,
            ..Found::default()
        };
        let locations = discover::locations(&folder, &spec, &mut found.warnings)?;
        let mut settings = HashSet::from_iter(
            locations
                .iter()
                .filter_map(|location| location.file.clone()),
        );
        for location in &locations {
            let is_defaults = |path: &String| {
                let (parent, file) = layout::split(path);
                file == "values.yaml" && folder.join(parent).join(CHART_FILE).is_file()
            };
            let values = FleetYaml::read(&folder, location)?.values_files;
            settings.extend(values.into_iter().filter(|path| !is_defaults(path)));
        }
        Ok((locations, Arc::new(settings), found))
    })
    .await?;
    let mut sources = BTreeMap::new();
    let mut room = MAX_TOTAL_BYTES;
    for location in locations {
        let (folder, private) = (root.clone(), settings.clone());
        let (location, yaml, files) = blocking(move || {
            let yaml = FleetYaml::read(&folder, &location)?;
            let files = own_files(&folder, &location.folder, &yaml, &private)?;
            Ok((location, yaml, files))
        })
        .await?;
        let source = location.source().to_owned();
        let files = charts::add(
            files,
            &root,
            &location.folder,
            &yaml.spec,
            origin,
            &settings,
        )
        .await;
        let files = files.map_err(|error| error.under(&source))?;
        let mut warnings = yaml.warnings.clone();
        let mut ignored = yaml.ignored.clone();
        check_layouts(&files, &yaml.spec, &mut warnings, &mut ignored)
            .map_err(|error| error.under(&source))?;
        warnings.extend(ignored.iter().cloned());
        if files.is_empty() {
            warnings.push("there are no files to deploy, so it makes no Bundle".into());
        }
        (found.warnings).extend(
            warnings
                .iter()
                .map(|warning| format!("{source}: {warning}")),
        );
        if files.is_empty() {
            found.empty_sources.push(source);
            continue;
        }

        let default_name = discover::bundle_name(origin.name, &location.path);
        let scans = image_scans(&yaml.image_scans, &default_name, origin.name);
        (found.image_scans).extend(scans.map_err(|error| error.under(&source))?);
        let mut bundle = bundle(yaml, default_name, &location, origin);
        if let Some(other) = sources.insert(bundle.name_any(), source.clone()) {
            let problem = format!("{other} also makes a Bundle named {}", bundle.name_any());
            return Err(Error::at(source, problem));
        }
        bundle.spec.resources =
            blocking(move || files::to_resources(&location.folder, &files)).await?;
        let left = room.checked_sub(serde_json::to_vec(&bundle).map_or(0, |json| json.len()));
        room = left.ok_or_else(|| Error::at(source, "the Bundles together exceed 32 MiB"))?;
        found.ignored.insert(bundle.name_any(), ignored);
        found.bundles.push(bundle);
    }
    if found.bundles.is_empty() {
        let causes = Vec::from_iter(found.warnings.iter().map(|warning| format!("; {warning}")));
        let paths = origin.spec.paths.join(", ");
        let problem = format!("no manifests or charts were found{}", causes.concat());
        return Err(Error::at(shown(&paths), problem));
    }
    Ok(found)
}

/// Leaves out the files that became options, since some are meant for only some clusters.
fn own_files(
    root: &Path,
    folder: &str,
    yaml: &FleetYaml,
    settings: &HashSet<String>,
) -> Result<Files, Error> {
    let mut names = files::list(root, folder, true)?;
    let nested = NestedFolders::by(&FLEET_FILES, names.iter());
    let spec = &yaml.spec;
    let mut options = [&spec.options]
        .into_iter()
        .chain(spec.targets.iter().map(|target| &target.options));
    // Only a kustomization or a chart can make use of a folder that is a Bundle of its own.
    let needs_nested = options
        .any(|options| !options.kustomize.dir.is_empty() || !options.helm.chart.is_empty())
        || (names.iter())
            .any(|name| name == CHART_FILE || kustomize::FILE_NAMES.contains(&name.as_str()));
    names.retain(|name| {
        let is_wanted = match nested.holds(name) {
            true => needs_nested,
            false => !FLEET_FILES.contains(&layout::split(name).1),
        };
        is_wanted && !settings.contains(&join(folder, name))
    });
    files::load(root, folder, names)
}

/// Finds now what would otherwise fail on some cluster later.
fn check_layouts(
    files: &Files,
    spec: &BundleSpec,
    warnings: &mut Vec<String>,
    ignored: &mut Vec<String>,
) -> Result<(), Error> {
    let unchanged = Target::default();
    let targets = spec.targets.iter().filter(|target| !target.do_not_deploy);
    let mut notes = std::collections::BTreeSet::new();
    let (mut has_chart, mut has_values) = (false, false);
    let (mut has_overlays, mut uses_overlays) = (false, false);
    for target in [&unchanged].into_iter().chain(targets) {
        let mut options = spec.options.clone();
        options.merge(&target.options);
        // Another target may name the chart.
        if options.helm.chart.is_empty()
            && !options.helm.repo.is_empty()
            && !spec.targets.is_empty()
        {
            continue;
        }
        let layout = Layout::of(files, &options)?;
        has_chart |= layout.chart.is_some();
        has_values |= !options.helm.values.is_empty() || !options.helm.template_values.is_empty();
        for overlay in &options.yaml.overlays {
            let prefix = format!("{OVERLAYS}{overlay}/");
            (has_overlays, uses_overlays) = (true, uses_overlays || layout.is_plain());
            if layout.is_plain() && !files.keys().any(|name| name.starts_with(&prefix)) {
                notes.insert(format!("yaml.overlays: there are no files in {prefix}"));
            }
        }
    }
    if has_values && !has_chart {
        return Err(super::layout::values_without_chart());
    }
    if has_overlays && !uses_overlays {
        ignored.push("yaml.overlays has no effect on a chart or a kustomization".into());
    }
    warnings.extend(notes);
    Ok(())
}

fn bundle(
    yaml: FleetYaml,
    default_name: String,
    location: &BundleLocation,
    origin: &Origin,
) -> Bundle {
    let name = Some(yaml.name).filter(|name| !name.is_empty());
    let mut bundle = Bundle::new(&name.unwrap_or(default_name), yaml.spec);
    *bundle.annotations_mut() = yaml.annotations;
    (bundle.annotations_mut()).insert(SOURCE.into(), location.source().into());
    let own = bundle.labels_mut();
    *own = yaml.labels;
    own.insert(labels::REPO_NAME.into(), origin.name.into());
    own.extend(
        origin
            .commit
            .map(|commit| (labels::COMMIT.into(), format!("{commit:.63}"))),
    );

    let spec = &mut bundle.spec;
    spec.target_restrictions = match yaml.override_targets.is_empty() {
        true => origin.spec.targets.clone(),
        false => yaml.override_targets,
    };
    let target = |named: NamedSelection| Target {
        name: named.name,
        selection: named.selection,
        ..Target::default()
    };
    (spec.targets).extend(spec.target_restrictions.iter().cloned().map(target));
    if spec.targets.is_empty() {
        spec.targets.push(target(GitRepoSpec::default_target()));
    }
    origin.spec.override_in(spec);
    bundle
}

fn image_scans(specs: &[Value], bundle: &str, repository: &str) -> Result<Vec<Value>, Error> {
    let each = specs.iter().enumerate().map(|(index, spec)| {
        let mut spec = spec.clone();
        if let Some(fields) = spec.as_object_mut() {
            fields.remove("name");
            fields.insert("gitrepoName".into(), repository.into());
        }
        let name = format!("imagescan-{bundle}-{index}");
        let name = if names::is_dns_label(&name) {
            name
        } else {
            names::child(&[&name])
        };
        let scan = json!({
            "apiVersion": API_VERSION,
            "kind": "ImageScan",
            "metadata": {"name": name, "labels": {labels::REPO_NAME: repository}},
            "spec": spec,
        });
        match api::check(GROUP, "ImageScan", &scan, None) {
            Some(Err(error)) => {
                let field = error.field.strip_prefix("spec").unwrap_or_default();
                Err(Error::at(
                    format!("imageScans[{index}]{field}"),
                    &error.reason,
                ))
            }
            _ => Ok(scan),
        }
    });
    each.collect()
}

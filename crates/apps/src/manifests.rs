//! Renders the checkout of a Git source.

use std::path::{Path, PathBuf};

use kube::ResourceExt;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::error::SyncError;
use super::{renderings, substitute};
use tidegate_api::ObjectKey;
use tidegate_api::failure;
use tidegate_api::json::items;
use tidegate_api::wardn::{App, GitSource, ImageChange, KustomizeConfig, ManifestType};
use tidegate_clients::outbound::Outbound;
use tidegate_delivery::engine::{Cluster, hooks};
use tidegate_delivery::kustomize::FILE_NAMES;
use tidegate_delivery::render::{self, HelmRelease, Rendered};
use tidegate_delivery::{chart, inside};

const MAX_SETTINGS_BYTES: u64 = 1 << 20;
const MAX_WARNINGS: usize = 20;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Manifests {
    pub objects: Vec<Value>,
    pub hooks: Vec<Value>,
    /// The names of the CRDs from a chart's `crds/`.
    pub definitions: Vec<String>,
    /// Helm's own output if it has to be kept, and the Secret for that.
    pub rendering: Option<(ObjectKey, Rendered)>,
    pub warnings: Vec<String>,
}

/// How a chart is to be rendered.
#[derive(Clone, Default)]
pub(crate) struct ChartInput {
    pub is_upgrade: bool,
    pub may_look_up: bool,
    /// The Secrets whose renderings may be used again, the best first.
    pub stored: Vec<ObjectKey>,
    /// Secrets whose renderings may be used again if they read nothing of the cluster.
    pub older: Vec<ObjectKey>,
    /// Renderings to try after those.
    pub earlier: Vec<Rendered>,
}

/// The files of one commit, in a folder that may be written to and that no link leaves.
pub(crate) struct Checkout<'a> {
    pub root: &'a Path,
    pub app: &'a App,
    pub git: &'a GitSource,
    pub chart: &'a ChartInput,
}

/// Where the objects that name no namespace go.
pub(crate) fn namespace(app: &App) -> &str {
    let helm = app
        .spec
        .source
        .git
        .as_ref()
        .and_then(|git| git.helm.as_ref());
    let own = helm
        .map(|helm| &helm.namespace)
        .filter(|name| !name.is_empty());
    own.unwrap_or(&app.spec.destination.namespace)
}

impl Checkout<'_> {
    pub(crate) async fn render(
        &self,
        outbound: &Outbound,
        cluster: &Cluster,
    ) -> Result<Manifests, SyncError> {
        let (root, path) = (self.root, self.git.path.as_str());
        let mut options =
            (self.git.kustomize.as_ref()).filter(|options| **options != Default::default());
        let (mut manifests, mut has_hooks) = (Manifests::default(), false);
        manifests.objects = match self.manifest_type()? {
            ManifestType::Kustomize => {
                if let Some(options) = options.take() {
                    self.edit_kustomization(options)?;
                }
                render::kustomize(root, path).await?
            }
            ManifestType::Helm => {
                let rendered = self.helm(outbound, cluster).await?;
                manifests.rendering = (rendered.varies)
                    .then(|| (renderings::key(self.app, &rendered), rendered.clone()));
                manifests.definitions = rendered.definitions;
                has_hooks = !rendered.hooks.is_empty();
                // Hooks get the same images, prefix and substitutions as the rest.
                [rendered.objects, rendered.hooks].concat()
            }
            ManifestType::Raw | ManifestType::Auto => render::plain(root, path).await?,
        };
        // A component must not make an empty source look like a whole one.
        if let Some(options) = options.filter(|_| !manifests.objects.is_empty()) {
            manifests.objects = self.kustomize_after(&manifests.objects, options).await?;
        }
        if let Some(options) =
            (self.git.kustomize.as_ref()).filter(|options| !options.images.is_empty())
        {
            let unmatched_changes =
                unmatched(&options.images, &manifests.objects).take(MAX_WARNINGS);
            manifests.warnings.extend(unmatched_changes);
        }
        substitute::apply(&mut manifests.objects, &self.git.substitution)
            .map_err(SyncError::render)?;
        if has_hooks {
            let is_hook = |object: &Value| {
                object["metadata"]["annotations"]
                    .get(hooks::EVENT)
                    .is_some()
            };
            (manifests.hooks, manifests.objects) = std::mem::take(&mut manifests.objects)
                .into_iter()
                .partition(is_hook);
        }
        Ok(manifests)
    }

    fn manifest_type(&self) -> Result<ManifestType, SyncError> {
        let folder = self.find("path", "")?;
        let found = match self.git.manifest_type.unwrap_or_default() {
            ManifestType::Auto if kustomization(&folder).is_some() => ManifestType::Kustomize,
            ManifestType::Auto if folder.join("Chart.yaml").is_file() => ManifestType::Helm,
            ManifestType::Auto => ManifestType::Raw,
            given => given,
        };
        if self.git.helm.is_some() && found != ManifestType::Helm {
            return Err(SyncError::render(format_args!(
                "spec.source.git.helm is set, but the path is of the type {found:?}"
            )));
        }
        Ok(found)
    }

    /// What the source's `field` names, from the source's path.
    fn find(&self, field: &str, relative: &str) -> Result<PathBuf, SyncError> {
        let path = format!("{}/{relative}", self.git.path);
        let found = inside(&path).map(|relative| self.root.join(relative));
        found.filter(|file| file.exists()).ok_or_else(|| {
            let path = path.trim_matches('/');
            SyncError::render(format_args!(
                "spec.source.git.{field}: {path:?} is not in the checkout"
            ))
        })
    }

    /// Reads a file that holds one map, or nothing.
    fn settings(&self, file: &Path) -> Result<Value, SyncError> {
        let name = file.strip_prefix(self.root).unwrap_or(file).display();
        let invalid = |cause: &dyn std::fmt::Display| SyncError::render(format!("{name}: {cause}"));
        if !(file.metadata())
            .is_ok_and(|metadata| metadata.is_file() && metadata.len() <= MAX_SETTINGS_BYTES)
        {
            return Err(invalid(&"must be a file of at most 1 MiB"));
        }
        let options = serde_saphyr::options! { legacy_octal_numbers: true, with_snippet: false };
        let settings: Value = serde_saphyr::from_slice_with_options(&std::fs::read(file)?, options)
            .map_err(|error| invalid(&failure::yaml(&error)))?;
        match settings {
            Value::Null | Value::Object(_) => Ok(settings),
            _ => Err(invalid(&"must hold a map")),
        }
    }

    async fn helm(
        &self,
        outbound: &Outbound,
        cluster: &Cluster,
    ) -> Result<render::Rendered, SyncError> {
        let helm = self.git.helm.clone().unwrap_or_default();
        let file = match helm.values_file.as_str() {
            "" => Value::Null,
            name => self.settings(&self.find("helm.valuesFile", name)?)?,
        };
        chart::vendor(outbound, self.root, &self.git.path, &|_| Default::default()).await?;
        let (kube_version, api_versions) = cluster.capabilities().await?;
        let mut earlier = Vec::new();
        let kept = self.chart.stored.iter().chain(&self.chart.older);
        for key in kept.filter(|key| key.namespace == namespace(self.app)) {
            let may_use =
                |old: &Rendered| self.chart.stored.contains(key) || !old.depends_on_cluster;
            earlier.extend(renderings::load(cluster, key).await?.filter(may_use));
        }
        earlier.extend(self.chart.earlier.iter().cloned());
        let release = HelmRelease {
            is_upgrade: self.chart.is_upgrade,
            cluster: self.chart.may_look_up.then(|| cluster.client.clone()),
            earlier,
            chart: self.git.path.clone(),
            values: vec![file, helm.values().map_err(SyncError::render)?],
            name: match helm.release_name.as_str() {
                "" => self.app.name_any(),
                name => name.into(),
            },
            namespace: namespace(self.app).into(),
            kube_version: Some(kube_version),
            api_versions,
            ..HelmRelease::default()
        };
        Ok(render::helm(self.root, &release).await?)
    }

    /// Puts the options into the source's own kustomization, as `kustomize edit` would, so that a
    /// component can add to the base's generators.
    fn edit_kustomization(&self, options: &KustomizeConfig) -> Result<(), SyncError> {
        // Without one, the build says what is wrong.
        if let Some(file) = kustomization(&self.find("path", "")?) {
            let edited = edited(self.settings(&file)?, options, "");
            std::fs::write(file, edited.to_string())?;
        }
        Ok(())
    }

    async fn kustomize_after(
        &self,
        objects: &[Value],
        options: &KustomizeConfig,
    ) -> Result<Vec<Value>, SyncError> {
        let folder = tempfile::tempdir_in(self.root)?;
        let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
        std::fs::write(folder.path().join("objects.json"), list.to_string())?;
        let base = format!("../{}/", self.git.path);
        let kustomization = edited(json!({"resources": ["objects.json"]}), options, &base);
        std::fs::write(folder.path().join(FILE_NAMES[0]), kustomization.to_string())?;
        let name = folder.path().file_name().unwrap_or_default();
        let name = name.to_string_lossy();
        let built = render::kustomize(self.root, &name).await;
        built.map_err(|error| {
            let mut error = SyncError::from(error);
            error.message = error.message.replace(&*name, "spec.source.git.kustomize");
            error
        })
    }
}

/// Warns of each image change that left no trace in the objects. Kustomize ignores those silently.
fn unmatched(changes: &[String], objects: &[Value]) -> impl Iterator<Item = String> {
    let rendered = json!(objects).to_string();
    let is_unmatched = move |text: &&String| {
        ImageChange::parse(text).is_some_and(|change| {
            !rendered.contains(&match (change.tag, change.digest) {
                ("", "") => change.new_name.to_owned(),
                (tag, "") => format!(":{tag}\""),
                (_, digest) => format!("@{digest}"),
            })
        })
    };
    let unmatched_changes = changes.iter().filter(is_unmatched);
    unmatched_changes
        .map(|change| format!("spec.source.git.kustomize.images: {change:?} matches no image"))
}

fn kustomization(folder: &Path) -> Option<PathBuf> {
    let mut files = FILE_NAMES.iter().map(|name| folder.join(name));
    files.find(|file| file.is_file())
}

/// `kustomization`, a map or null, with the options in it. `base` leads to the source's path.
fn edited(mut kustomization: Value, options: &KustomizeConfig, base: &str) -> Value {
    if !options.name_prefix.is_empty() {
        kustomization["namePrefix"] = options.name_prefix.as_str().into();
    }
    let mut components = items(&kustomization["components"]).to_vec();
    components
        .extend((options.components.iter()).map(|component| json!(format!("{base}{component}"))));
    kustomization["components"] = components.into();

    let mut images = items(&kustomization["images"]).to_vec();
    for change in (options.images.iter()).filter_map(|image| ImageChange::parse(image)) {
        let given = |text: &str| (!text.is_empty()).then(|| text.to_owned());
        let mut patch = match (change.tag, change.digest) {
            ("", "") => json!({}),
            (tag, digest) => json!({"newTag": given(tag), "digest": given(digest)}),
        };
        if let Some(name) = given(change.new_name) {
            patch["newName"] = name.into();
        }
        // After an entry that renames the image, a second one for the old name would miss it.
        let known = images.iter().position(|image| image["name"] == change.name);
        let index = known.unwrap_or_else(|| {
            images.push(json!({"name": change.name}));
            images.len() - 1
        });
        json_patch::merge(&mut images[index], &patch);
    }
    kustomization["images"] = images.into();
    kustomization
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_that_left_no_trace_is_named() {
        let changes = ["cart=2", "crat=3", "db@sha256:ab"].map(String::from);
        let objects = [
            json!({"image": "x/cart:2"}),
            json!({"image": "db@sha256:ab"}),
        ];
        assert_eq!(
            Vec::from_iter(unmatched(&changes, &objects)),
            [r#"spec.source.git.kustomize.images: "crat=3" matches no image"#]
        );
    }

    #[test]
    fn options_join_what_the_kustomization_has() {
        let own = json!({"components": ["a"], "images": [{"name": "cart", "newName": "x/cart", "digest": "d"}]});
        let options = KustomizeConfig {
            images: vec!["cart=2".into(), "db=x/db:3".into()],
            name_prefix: "prod-".into(),
            components: vec!["b".into()],
        };
        let images = json!([
            {"name": "cart", "newName": "x/cart", "newTag": "2"},
            {"name": "db", "newName": "x/db", "newTag": "3"},
        ]);
        assert_eq!(
            edited(own, &options, ""),
            json!({"namePrefix": "prod-", "components": ["a", "b"], "images": images})
        );
    }
}

//! `tidegate explain`.

use std::collections::BTreeMap;

use anyhow::{Context, bail, ensure};
use serde_json::{Value as Json, json};

use super::discovery;
use super::inputs::{Change, Inputs, Loaded, all_allowed, display_paths};
use crate::cli::registries;
use crate::cli::report::explanation;
use crate::modules::MODULES;
use tidegate_api::failure;
use tidegate_cli::names::ObjectName;
use tidegate_cli::terminal::{self, Format, warn};
use tidegate_module::explain::{Section, Workload};
use tidegate_offline::Manifest;
use tidegate_offline::explanation::Explanation;
use tidegate_policy::release::WorkloadKind;

/// Marks the template of a stored workload as changed, so that it is a release and no rollback.
const CHANGE_MARKER: &str = "tidegate.io/explain";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A workload or Bundle in the cluster, whose next release is judged; with -f, one of the manifests
    #[arg(value_name = "KIND/NAME", value_parser = ObjectName::parse, required_unless_present = "filename")]
    target: Option<ObjectName>,

    /// Judge a release of this image; the first container's, unless one is named; repeatable
    #[arg(long, value_name = "[CONTAINER=]IMAGE")]
    image: Vec<String>,

    /// The format to print in
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,

    #[command(flatten)]
    inputs: Inputs,
}

#[derive(serde::Serialize)]
struct Entry<'a, T> {
    #[serde(flatten)]
    gates: T,
    /// What each module says, under its name.
    #[serde(flatten)]
    modules: BTreeMap<&'a str, &'a Json>,
}

impl Args {
    /// Whether every object is allowed.
    pub(crate) async fn run(mut self) -> anyhow::Result<bool> {
        self.inputs.cluster |= self.inputs.filename.is_empty();
        let mut loaded = self.inputs.load_with_gates(self.inputs.read()?).await?;
        let mut explanations = Vec::new();
        for (mut manifest, old) in self.changes(&mut loaded).await? {
            for image in &self.image {
                set_image(&mut manifest, image)?;
            }
            let write = registries::prepare(&loaded.dry_run, manifest, old).await?;
            let mut explanation = Explanation::new(&loaded.dry_run, &write)?;
            if is_imagined(&write.manifest) {
                // Nobody will send this content, so the command that approves it is of no use.
                for remedy in &mut explanation.verdict.decision.remedies {
                    remedy.truncate(remedy.find(": tidegate approve ").unwrap_or(remedy.len()));
                }
            }
            for warning in &explanation.verdict.warnings {
                warn(format!("{}: {warning}", write.manifest.location()));
            }
            explanations.push(explanation);
        }
        let sections = self.module_sections(&loaded).await;
        match self.output {
            Format::Text => {
                let gates = explanations.iter().map(explanation::text);
                let modules = sections.iter().map(|(_, section)| section.text.clone());
                terminal::print(&Vec::from_iter(gates.chain(modules)).join("\n"))?
            }
            Format::Json => {
                let entry = |explanation| Entry {
                    gates: Explanation::json(explanation),
                    modules: (sections.iter())
                        .map(|(name, section)| (*name, &section.json))
                        .collect(),
                };
                terminal::print_json(&Vec::from_iter(explanations.iter().map(entry)))?
            }
        }
        all_allowed(explanations.iter().map(|explanation| &explanation.verdict))
    }

    /// What the modules say about a stored workload. The gates' verdict stands without it.
    async fn module_sections(&self, loaded: &Loaded) -> Vec<(&'static str, Section)> {
        let target = self
            .target
            .as_ref()
            .filter(|_| self.inputs.filename.is_empty());
        let (Some(client), Some(target)) = (&loaded.client, target) else {
            return Vec::new();
        };
        let kind = target
            .resource()
            .map(|resource| resource.kind)
            .unwrap_or_default();
        let workload = Workload {
            client,
            kind: &kind,
            namespace: &loaded.namespace,
            name: &target.name,
        };
        let mut sections = Vec::new();
        for module in MODULES {
            let name = module.name();
            match module.explain(workload).await {
                Ok(section) => sections.extend(section.map(|section| (name, section))),
                Err(error) => warn(format!(
                    "cannot read its {name}: {}",
                    failure::api_message(&error)
                )),
            }
        }
        sections
    }

    async fn changes(&self, loaded: &mut Loaded) -> anyhow::Result<Vec<Change>> {
        let files = &self.inputs.filename;
        let Some(target) = &self.target else {
            return self.inputs.changes(loaded).await;
        };
        if let Some(client) = loaded.client.as_ref().filter(|_| files.is_empty()) {
            let resource = (target.resource())
                .context("name a workload or a Bundle, such as deployment/cart")?;
            let (namespace, name) = (&loaded.namespace, &target.name);
            let Some(stored) =
                discovery::get(client, &resource, namespace, name, &loaded.scopes).await?
            else {
                bail!(
                    "there is no {} {name} in the namespace {namespace}",
                    resource.kind
                );
            };
            // A newer cluster has fields that we do not know.
            loaded.dry_run.allow_unknown_fields = true;
            return Ok(vec![next_release(stored, &self.image)?]);
        }
        let mut changes = self.inputs.changes(loaded).await?;
        changes.retain(|(manifest, _)| {
            target.matches(&manifest.identity.kind, &manifest.identity.name)
        });
        ensure!(
            !changes.is_empty(),
            "found no such object as {} in {}",
            target.name,
            display_paths(files)
        );
        Ok(changes)
    }
}

/// An update of `stored` that counts as a release, which writing it back unchanged would not.
/// New `images` are all that it takes, and give the very change that `kubectl set image` would send.
fn next_release(stored: Manifest, images: &[String]) -> anyhow::Result<Change> {
    let mut with_images = stored.clone();
    (images.iter()).try_for_each(|image| set_image(&mut with_images, image))?;
    Ok(match stored.identity.workload_kind() {
        None | Some(WorkloadKind::Pod | WorkloadKind::Job) => (stored, None),
        Some(_) if with_images.object != stored.object => (with_images, Some(stored)),
        Some(kind) => {
            let mut next = stored.clone();
            let mark = json!({"metadata": {"annotations": {CHANGE_MARKER: "true"}}});
            let mark = kind
                .template_path()
                .iter()
                .rfold(mark, |inner, key| json!({*key: inner}));
            json_patch::merge(&mut next.object, &mark);
            (next, Some(stored))
        }
    })
}

fn is_imagined(manifest: &Manifest) -> bool {
    let kind = manifest.identity.workload_kind();
    let path = kind.map_or(&[][..], WorkloadKind::template_path).iter();
    let template = path.fold(&manifest.object, |object, key| &object[key]);
    !template["metadata"]["annotations"][CHANGE_MARKER].is_null()
}

fn set_image(manifest: &mut Manifest, flag: &str) -> anyhow::Result<()> {
    let (name, image) = flag.split_once('=').unwrap_or(("", flag));
    let template = manifest
        .identity
        .workload_kind()
        .map_or(&[][..], WorkloadKind::template_path);
    let pod = template
        .iter()
        .map(|step| format!("/{step}"))
        .collect::<String>()
        + "/spec";
    for list in ["containers", "initContainers"] {
        let containers = manifest.object.pointer_mut(&format!("{pod}/{list}"));
        let mut containers = containers
            .and_then(|list| list.as_array_mut())
            .into_iter()
            .flatten();
        if let Some(container) =
            containers.find(|container| name.is_empty() || container["name"] == name)
        {
            json_patch::merge(container, &json!({"image": image}));
            return Ok(());
        }
    }
    bail!(
        "--image {flag}: {} has no such container",
        manifest.identity
    )
}

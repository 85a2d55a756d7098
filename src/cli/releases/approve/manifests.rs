//! The change that some manifests would make, for an approval beforehand.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use jiff::Timestamp;
use kube::Client;
use kube::core::{ApiResource, GroupVersionKind};

use super::Args;
use crate::cli::registries;
use tidegate_api::documents::Document;
use tidegate_api::kardinal;
use tidegate_api::tidegate::WorkloadRef;
use tidegate_api::tidegate::approval::{PendingChangeSpec, change_hash};
use tidegate_approval::Part;
use tidegate_cli::terminal::{count, warn};
use tidegate_clients::cluster::Objects;
use tidegate_offline::{DryRun, Manifest, Scopes};
use tidegate_policy::{User, approved_part};
use tidegate_record::pending::Waiting;
use tidegate_runtime::facts;

pub(super) async fn read(args: &Args, client: &Client, namespace: &str) -> anyhow::Result<Waiting> {
    let is_piped = args.filename.iter().any(|path| path.as_os_str() == "-");
    ensure!(
        args.yes || !is_piped,
        "with -f -, standard input cannot answer; pass --yes"
    );
    let documents = facts::manifests(&args.filename)?.unwrap_or_default();
    let scopes = Scopes::defined_by(documents.iter().map(|document| &document.object));
    let manifest = |document| Manifest::new(document, namespace, &scopes);
    let manifests = documents.into_iter().map(manifest);
    let manifests = manifests.collect::<Result<Vec<_>, _>>()?;
    let homes = manifests.iter().map(|it| it.identity.namespace.clone());
    let settings = args.settings.resolve(client).await?.settings.settings();
    // The trusts say which tags are approved with their digests.
    let mut snapshot = facts::fetch_visible(client, &[], &settings, &homes.collect()).await?;
    snapshot.set_image_facts(registries::images(&args.registries, Duration::MAX));
    let dry_run = DryRun {
        snapshot,
        now: Timestamp::now(),
        user: User::default(),
        environment: args.environment.clone(),
        allow_unknown_fields: true,
    };
    let (mut parts, mut others) = (Vec::new(), 0);
    for manifest in manifests {
        let identity = &manifest.identity;
        let old = if identity.is(kardinal::GROUP, "Bundle") {
            ensure!(
                args.environment.is_some(),
                "a Bundle is approved for one environment; pass -e"
            );
            None
        } else if identity.workload_kind().is_some() || identity.is("", "ConfigMap") {
            stored(client, &manifest, &scopes).await?
        } else {
            others += 1;
            continue;
        };
        parts.push(part(&dry_run, manifest, old).await?);
    }
    if others > 0 {
        warn(format!(
            "the approval leaves out {} of other kinds",
            count(others, "object")
        ));
    }
    let is_named = |part: &&Part| {
        (args.subject.as_ref()).is_none_or(|subject| subject.matches(&part.kind, &part.name))
    };
    let named = parts.iter().filter(is_named);
    let first = named
        .min_by_key(|part| part.kind == "ConfigMap")
        .or(parts.first());
    let first = first.context("the manifests hold no workload, ConfigMap or Bundle")?;
    if let Some(other) = parts.iter().find(|part| part.namespace != first.namespace) {
        let (one, another) = (&first.namespace, &other.namespace);
        bail!("the manifests go to both {one} and {another}; approve each namespace's apart");
    }
    let hashes = BTreeSet::from_iter(parts.iter().map(Part::hash));
    let change = change_hash(&hashes);
    if let Some(pinned) = args.change.as_ref().filter(|pinned| **pinned != change) {
        bail!("the manifests make the change {change}, not {pinned}");
    }
    Ok(Waiting {
        namespace: first.namespace.clone(),
        spec: PendingChangeSpec {
            change,
            subject: WorkloadRef {
                kind: first.kind.clone(),
                name: first.name.clone(),
            },
            environment: first.environment.clone(),
            ..PendingChangeSpec::default()
        },
        parts,
        hashes,
    })
}

async fn part(dry_run: &DryRun, manifest: Manifest, old: Option<Manifest>) -> anyhow::Result<Part> {
    let attempt = || {
        let write = dry_run.prepare(manifest.clone(), old.clone())?;
        let part =
            dry_run.with_change_set(&write, |set, facts| approved_part(set, facts, dry_run.now))?;
        let mut lookups = write.lookups;
        if let Err(unresolved) = &part {
            lookups.extend_from_slice(&unresolved.lookups);
        }
        Ok((part, lookups))
    };
    Ok(registries::with_images(&dry_run.snapshot, attempt).await??)
}

/// The object that `manifest` would replace.
async fn stored(
    client: &Client,
    manifest: &Manifest,
    scopes: &Scopes,
) -> anyhow::Result<Option<Manifest>> {
    let identity = &manifest.identity;
    let resource = match identity.workload_kind() {
        Some(kind) => kind.resource(),
        None => ApiResource::from_gvk(&GroupVersionKind::gvk("", "v1", &identity.kind)),
    };
    // A name becomes part of a URL.
    if !tidegate_api::names::is_dns_subdomain(&identity.name) {
        return Ok(None);
    }
    let objects = Objects::new(client, &resource, &identity.namespace);
    let found = match objects.get(&identity.name).await {
        Err(kube::Error::Api(status)) if status.code == 403 => {
            let (kind, name) = (&identity.kind, &identity.name);
            warn(format!(
                "you may not read the {kind} {name}, so all of it is shown as new"
            ));
            None
        }
        found => found?,
    };
    let document = found.map(|object| Document {
        source: "the cluster".into(),
        line: 1,
        object,
    });
    let read = |document| Manifest::new(document, &identity.namespace, scopes);
    Ok(document.map(read).transpose()?)
}

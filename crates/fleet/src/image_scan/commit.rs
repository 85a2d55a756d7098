//! Brings a GitRepo's marked lines up to date. The branch is read first, so nothing is repeated.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, anyhow, bail, ensure};
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use kube::{Resource, ResourceExt};
use tidegate_api::fleet::{GitRepo, GitRepoSpec, ImageScan};
use tidegate_clients::cluster::Objects;
use tidegate_clients::git::{self, Author, File, Repository};
use tidegate_controller::Context;
use tidegate_delivery::inside;

use super::markers::{self, Latest};
use crate::git_repo;

const MAX_RACES: usize = 5;
const MAX_FILES: usize = 1000;

pub(super) async fn sync(
    scan: &ImageScan,
    all: &[Arc<ImageScan>],
    latest: &Latest,
    context: &Context,
) -> anyhow::Result<()> {
    let (name, tag_name) = (&scan.spec.gitrepo_name, &scan.spec.tag_name);
    if let Some(conflicting) = all.iter().find(|other| yields_to(scan, other)) {
        bail!(
            "the ImageScan {} has the same tagName, with another image or policy",
            conflicting.name_any()
        );
    }
    let repos = Objects::of::<GitRepo>(&context.client, &scan.namespace().unwrap_or_default());
    let found = repos.get(name).await?;
    let repo: GitRepo =
        tidegate_api::decode(found.with_context(|| format!("the GitRepo {name} does not exist"))?)?;
    ensure!(
        repo.spec.revision.is_empty(),
        "the GitRepo {name} is pinned to a revision, and a commit needs a branch"
    );
    let (branch, folders) = (repo.spec.branch(), folders(&repo.spec)?);
    let given = repo.spec.image_scan_commit.clone().unwrap_or_default();
    let or = |text: String, default: &str| {
        if text.is_empty() {
            default.to_owned()
        } else {
            text
        }
    };
    let author = Author {
        name: &or(given.author_name, "Tidegate"),
        email: &or(given.author_email, "tidegate@noreply.invalid"),
    };
    let message = or(
        given.message_template,
        &format!("Update {tag_name} to {}:{}\n", latest.name, latest.tag),
    );

    let repository = git_repo::open(context, &repo).await?;
    let _turn = repository.take_turn().await;
    for _ in 0..MAX_RACES {
        let head = repository.branch(branch, Duration::ZERO).await?;
        let files = edits(&repository, &head, &folders, tag_name, latest).await?;
        if files.is_empty() {
            return Ok(());
        }
        let tree = repository
            .write(&head, &files)
            .await?
            .context("git saw no change")?;
        let commit = repository.record(&tree, &head, &author, &message).await?;
        match repository.push(&commit, branch).await {
            Err(git::Error::Moved) => continue,
            pushed => pushed?,
        }
        let note = format!("pushed {commit:.7} to {branch}, for the tag {}", latest.tag);
        context
            .events
            .normal(&scan.object_ref(&()), "Committed", &note)
            .await;
        return Ok(());
    }
    Err(git::Error::Moved.into())
}

/// Whether `other` is older and has the same marker.
///
/// Two scans that want different values on one line would undo each other's commits for ever.
fn yields_to(scan: &ImageScan, other: &ImageScan) -> bool {
    let (own, theirs) = (&scan.spec, &other.spec);
    let age = |scan: &ImageScan| (scan.creation_timestamp(), scan.name_any());
    (&own.tag_name, &own.gitrepo_name) == (&theirs.tag_name, &theirs.gitrepo_name)
        && scan.metadata.namespace == other.metadata.namespace
        && (own.repository(), &own.policy) != (theirs.repository(), &theirs.policy)
        && !theirs.suspend
        && scan.metadata.name != other.metadata.name
        && age(other) < age(scan)
}

/// Matches the folders that the GitRepo deploys.
fn folders(spec: &GitRepoSpec) -> anyhow::Result<GlobSet> {
    let patterns = match (&spec.bundles[..], &spec.paths[..]) {
        ([], []) => vec![String::new()],
        ([], paths) => paths.to_vec(),
        (bundles, _) => bundles
            .iter()
            .map(|bundle| globset::escape(&bundle.base))
            .collect(),
    };
    let mut set = GlobSetBuilder::new();
    for pattern in patterns.iter().filter_map(|pattern| inside(pattern)) {
        set.add(GlobBuilder::new(&pattern).literal_separator(true).build()?);
    }
    Ok(set.build()?)
}

/// The files that must change, as they must be.
async fn edits(
    repository: &Repository,
    head: &str,
    folders: &GlobSet,
    tag_name: &str,
    latest: &Latest,
) -> anyhow::Result<BTreeMap<String, File>> {
    let mut paths = repository.search(head, markers::KEY).await?;
    paths.retain(|path| {
        (path.ends_with(".yaml") || path.ends_with(".yml"))
            && Path::new(path)
                .ancestors()
                .skip(1)
                .any(|folder| folders.is_match(folder))
    });
    ensure!(
        paths.len() <= MAX_FILES,
        "more than {MAX_FILES} files have markers"
    );
    let (mut files, mut is_marked) = (BTreeMap::new(), false);
    for path in paths {
        let Some(file) = repository.read(head, &path).await? else {
            continue;
        };
        let edited = markers::rewrite(&file.bytes, tag_name, latest)
            .map_err(|error| anyhow!("{path}: {error}"))?;
        is_marked |= edited.is_some();
        if let Some(bytes) = edited.filter(|bytes| *bytes != file.bytes) {
            files.insert(path, File { bytes, ..file });
        }
    }
    ensure!(
        is_marked,
        "no YAML line in the GitRepo's paths is marked {tag_name:?}"
    );
    Ok(files)
}

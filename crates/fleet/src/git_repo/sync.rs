//! One poll: finds the commit, and makes Bundles of it if that has not been done.

use std::sync::Arc;
use std::time::{Duration, Instant};

use kube::{Resource, ResourceExt};
use serde_json::json;
use sha2::{Digest, Sha256};
use tidegate_api::Shape;
use tidegate_api::fleet::{
    Bundle, GitRepo, GitRepoRestriction, GitRepoSpec, MAX_LISTED, Restriction, Synced,
};
use tidegate_api::json::text;
use tidegate_clients::cluster::Objects;
use tidegate_clients::git::Repository;
use tidegate_clients::login::Login;
use tidegate_clients::program::one_line;
use tidegate_controller::Context;
use tidegate_delivery::chart::Access;
use tidegate_runtime::backoff::Exponential;
use tokio::sync::Semaphore;

use crate::bundle_format::{self as bundle, Origin};
use crate::cache::{Key, key_of};
use crate::manager::Manager;

const LONGEST_WAIT: Duration = Duration::from_secs(300);

/// Each reading holds all of a repository's Bundles in memory.
static READERS: Semaphore = Semaphore::const_new(3);

#[derive(Clone)]
pub(super) struct Progress {
    pub key: Key,
    /// The generation of the last poll.
    pub generation: Option<i64>,
    pub due: Instant,
    /// When the status was last worked out.
    pub reported: Instant,
    pub synced: Synced,
    /// Why the last poll did not leave the Bundles up to date.
    pub failure: Option<SyncError>,
    failed_read: Option<FailedRead>,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub(super) struct SyncError {
    pub reason: Reason,
    pub message: String,
}

/// The reason of the condition `Accepted`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Reason {
    InvalidSpec,
    Restricted,
    FetchFailed,
    InvalidFiles,
    /// The only one that a retry of the same commit may cure.
    SyncFailed,
}

impl Reason {
    pub(super) fn as_str(self) -> &'static str {
        match self {
            Self::InvalidSpec => "InvalidSpec",
            Self::Restricted => "Restricted",
            Self::FetchFailed => "FetchFailed",
            Self::InvalidFiles => "InvalidFiles",
            Self::SyncFailed => "SyncFailed",
        }
    }
}

/// A reading that failed, kept so that the same inputs are not read at every poll.
#[derive(Clone)]
struct FailedRead {
    inputs_hash: String,
    failure: SyncError,
    at: Instant,
    /// How long until a retry. `None` when only other inputs can help.
    wait: Option<Duration>,
    failures: u32,
}

fn failure<E: ToString>(reason: Reason) -> impl Fn(E) -> SyncError {
    move |error| SyncError {
        reason,
        message: one_line(&error.to_string()),
    }
}

/// What a GitRepo comes to under its namespace's restrictions.
struct Admitted {
    spec: GitRepoSpec,
    restriction: Restriction,
}

/// A GitRepo's repository, with its login, provided that the restrictions allow both.
pub(crate) async fn open(context: &Context, repo: &GitRepo) -> anyhow::Result<Arc<Repository>> {
    Ok(connect(context, repo, &admit(context, repo).await?.spec).await?)
}

/// Applies the namespace's restrictions to a GitRepo.
///
/// Restrictions are listed each time, so that none is missed for a watch that has yet to show it.
async fn admit(context: &Context, repo: &GitRepo) -> Result<Admitted, SyncError> {
    repo.check().map_err(failure(Reason::InvalidSpec))?;
    let restrictions = Objects::of::<GitRepoRestriction>(&context.client, &key_of(repo).0);
    let unreadable = |cause: String| {
        failure(Reason::Restricted)(format!("cannot read the GitRepoRestrictions: {cause}"))
    };
    let listed = restrictions.list("").await;
    let listed = listed.map_err(|error| unreadable(tidegate_api::failure::api_message(&error)))?;
    let listed = tidegate_api::decode(serde_json::Value::from(listed))
        .map_err(|error| unreadable(error.to_string()));
    let restriction = Restriction::sum(listed?);
    let spec = restriction
        .admit(&repo.spec)
        .map_err(failure(Reason::Restricted))?;
    Ok(Admitted { spec, restriction })
}

async fn connect(
    context: &Context,
    repo: &GitRepo,
    spec: &GitRepoSpec,
) -> Result<Arc<Repository>, SyncError> {
    let login = Login::read(
        &context.client,
        &key_of(repo).0,
        given(&spec.client_secret_name),
    )
    .await;
    let mut login = login.map_err(failure(Reason::FetchFailed))?;
    let authorities = spec.authorities().map_err(failure(Reason::InvalidSpec))?;
    if !authorities.is_empty() {
        login.ca = authorities;
    }
    login.is_insecure = spec.insecure_skip_tls_verify;
    (context.git.open(&spec.repo, &login).await).map_err(failure(Reason::FetchFailed))
}

fn given(name: &str) -> Option<&str> {
    Some(name).filter(|name| !name.is_empty())
}

impl Progress {
    /// Carries on from what an earlier process left in the status.
    pub(super) fn of(repo: &GitRepo) -> Self {
        Self {
            key: key_of(repo),
            generation: None,
            due: Instant::now(),
            reported: Instant::now(),
            synced: (repo.status.as_ref().map(|status| status.synced.clone())).unwrap_or_default(),
            failure: None,
            failed_read: None,
        }
    }

    /// Whether the cache shows every Bundle as it was written, or newer.
    pub(super) fn is_cached(&self, manager: &Manager) -> bool {
        self.synced.bundles.iter().all(|(name, written)| {
            let cached = manager.bundles.get(&self.key.0, name);
            cached.is_some_and(|bundle| bundle.metadata.generation >= Some(*written))
        })
    }

    pub(super) async fn advance(&mut self, repo: &GitRepo, manager: &Manager, interval: Duration) {
        self.failure = self.poll(repo, manager, interval).await.err();
        if self.failure.is_some() && protect(repo, manager).await {
            // Even the old inputs must now be written again.
            self.synced.inputs_hash.clear();
        }
        self.generation = repo.metadata.generation;
        // What failed is tried again well before a long interval is over.
        let longest = self.failure.as_ref().map_or(interval, |_| LONGEST_WAIT);
        self.due = Instant::now() + interval.min(longest);
    }

    async fn poll(
        &mut self,
        repo: &GitRepo,
        manager: &Manager,
        interval: Duration,
    ) -> Result<(), SyncError> {
        let context = &manager.context;
        let admitted = admit(context, repo).await?;
        let spec = &admitted.spec;
        let hash = |commit: &str| {
            let inputs = json!([commit, spec, admitted.restriction]);
            hex::encode(Sha256::digest(inputs.to_string()))
        };
        let is_same_spec = hash(&self.synced.commit) == self.synced.inputs_hash;
        let is_whole = self.is_cached(manager) && self.failed_read.is_none();
        if spec.disable_polling && is_same_spec && is_whole {
            return Ok(());
        }

        let repository = connect(context, repo, spec).await?;
        let is_routine = self.generation == repo.metadata.generation;
        let max_age = if is_routine {
            interval / 2
        } else {
            Duration::ZERO
        };
        let commit = match given(&spec.revision) {
            _ if spec.disable_polling && is_same_spec => {
                repository.commit(&self.synced.commit).await
            }
            Some(revision) => repository.revision(revision, max_age).await,
            None => repository.branch(spec.branch(), max_age).await,
        };
        let commit = commit.map_err(failure(Reason::FetchFailed))?;
        let inputs_hash = hash(&commit);
        if inputs_hash == self.synced.inputs_hash && is_whole {
            return Ok(());
        }

        let earlier = self
            .failed_read
            .as_ref()
            .filter(|failed| failed.inputs_hash == inputs_hash);
        if let Some(earlier) =
            earlier.filter(|failed| failed.wait.is_none_or(|wait| failed.at.elapsed() < wait))
        {
            return Err(earlier.failure.clone());
        }
        let failures = earlier.map_or(0, |earlier| earlier.failures);
        let wait = Exponential::new(interval / 2, LONGEST_WAIT).delay(failures);
        match make_bundles(context, repo, &admitted, &repository, &commit).await {
            Ok(synced) => {
                self.synced = Synced {
                    inputs_hash,
                    ..synced
                };
                self.failed_read = None;
                Ok(())
            }
            Err(mut failure) => {
                failure.message = format!("commit {commit:.7}: {}", failure.message);
                self.failed_read = Some(FailedRead {
                    inputs_hash,
                    failure: failure.clone(),
                    at: Instant::now(),
                    wait: (failure.reason == Reason::SyncFailed).then_some(wait),
                    failures: failures.saturating_add(1),
                });
                Err(failure)
            }
        }
    }
}

async fn make_bundles(
    context: &Context,
    repo: &GitRepo,
    Admitted { spec, restriction }: &Admitted,
    repository: &Repository,
    commit: &str,
) -> Result<Synced, SyncError> {
    let _reading = READERS.acquire().await;
    let (namespace, name) = key_of(repo);
    tracing::info!(namespace, name, commit, "reading a GitRepo's files");
    let refused = |error: bundle::Error| match error.is_transient() {
        true => failure(Reason::SyncFailed)(error),
        false => failure(Reason::InvalidFiles)(error),
    };
    let access = Access::read(&context.client, &namespace, given(&spec.helm_secret_name)).await;
    let origin = Origin {
        name: &name,
        spec,
        commit: Some(commit),
        outbound: &context.outbound,
        access: &access.map_err(failure(Reason::SyncFailed))?,
    };
    let checkout = repository
        .checkout(commit)
        .await
        .map_err(failure(Reason::SyncFailed))?;
    let mut found = bundle::read(checkout.path(), &origin)
        .await
        .map_err(refused)?;
    for bundle in &mut found.bundles {
        let confined = restriction.confine(&mut bundle.spec);
        confined.map_err(|error| {
            failure(Reason::Restricted)(format!("{}: {error}", source_of(bundle)))
        })?;
    }
    for scan in &found.image_scans {
        let secret = text(&scan["spec"]["secretRef"]["name"]);
        restriction
            .confine_scan(secret)
            .map_err(failure(Reason::Restricted))?;
    }
    let warnings = found
        .warnings
        .iter()
        .take(MAX_LISTED)
        .map(|warning| one_line(warning))
        .collect();
    let owner = repo.controller_owner_ref(&());
    let changes = bundle::store(&context.client, &namespace, &name, owner.as_ref(), found).await;
    let written = changes
        .map_err(refused)?
        .into_iter()
        .filter(|change| change.kind == "Bundle");
    Ok(Synced {
        commit: commit.into(),
        inputs_hash: String::new(),
        bundles: written
            .filter_map(|change| Some((change.name, change.generation?)))
            .collect(),
        warnings,
    })
}

/// The file or folder that a Bundle was made from.
pub(super) fn source_of(bundle: &Bundle) -> String {
    let source = bundle.annotations().get(bundle::SOURCE);
    source.cloned().unwrap_or_else(|| bundle.name_any())
}

/// Passes `paused` and `keepResources` on while git fails, since they are set in emergencies.
/// Tells whether any Bundle lacked one.
async fn protect(repo: &GitRepo, manager: &Manager) -> bool {
    let mut has_written = false;
    let (namespace, name) = key_of(repo);
    let bundles = Objects::of::<Bundle>(&manager.context.client, &namespace);
    for bundle in manager.bundles.indexed(&namespace, &name) {
        let is_ours = (bundle.owner_references().iter())
            .any(|owner| Some(&owner.uid) == repo.metadata.uid.as_ref());
        let wanted = [
            ("paused", repo.spec.paused && !bundle.spec.paused),
            (
                "keepResources",
                repo.spec.keep_resources && !bundle.spec.options.keep_resources,
            ),
        ];
        for (field, _) in wanted.into_iter().filter(|entry| entry.1 && is_ours) {
            has_written = true;
            let patch = json!({"spec": {field: true}});
            if let Err(error) = bundles.merge(&bundle.name_any(), &patch).await {
                tracing::warn!(namespace, name, field, %error, "cannot pass a field on to a Bundle");
            }
        }
    }
    has_written
}

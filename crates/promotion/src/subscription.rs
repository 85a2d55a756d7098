//! Looks at each Subscription's source, and creates a Bundle for a version that is new.

use std::sync::Arc;

use kube::{Resource, ResourceExt};
use serde_json::json;

use crate::children::{self, namespace_of};
use crate::lineage::{self, same_artifacts};
use crate::state::Promotion;
use tidegate_api::kardinal::{
    Bundle, BundleSpec, BundleType, ConfigRef, GitSource, ImageRef, ImageSource, Subscription,
    SubscriptionStatus,
};
use tidegate_api::{Invalid, Shape};
use tidegate_clients::cluster::Objects;
use tidegate_clients::git;
use tidegate_clients::login::{self, Login};
use tidegate_clients::program::one_line;
use tidegate_clients::registry::{self, Repository};
use tidegate_controller::status::{self, Finding};
use tidegate_controller::{self as controller, Action, Context};

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error(transparent)]
    Login(#[from] login::Error),
    #[error(transparent)]
    Registry(#[from] registry::Error),
    #[error(transparent)]
    Git(#[from] git::Error),
    #[error(transparent)]
    Create(#[from] children::Error),
    #[error("spec.git is required")]
    NoSource,
    #[error("no tag matches spec.image.tagFilter")]
    NoMatchingTag,
    #[error("no path matches spec.git.pathGlob")]
    NoMatchingPath,
}

pub(crate) async fn reconcile(
    subscription: Arc<Subscription>,
    module: Arc<Promotion>,
) -> anyhow::Result<Action> {
    let context = &module.context;
    let mut new = subscription.status.clone().unwrap_or_default();
    let outcome = Box::pin(poll_source(&subscription, &module, &mut new)).await;
    let (reason, message) = match &outcome {
        Ok(()) => ("Watching", "the newest version has a Bundle".into()),
        Err(error) => ("LookupFailed", one_line(&error.to_string())),
    };
    let finding = Finding {
        type_: "Ready",
        holds: Some(outcome.is_ok()),
        reason,
        message: &message,
    };
    let has_changed = status::set_condition(
        &mut new.conditions,
        &finding,
        subscription.metadata.generation,
        controller::now(),
    );
    status::write(&context.client, &*subscription, &new).await?;
    if has_changed && outcome.is_err() {
        context
            .events
            .warning(&subscription.object_ref(&()), reason, &message)
            .await;
    }
    Ok(subscription
        .spec
        .interval()
        .map_or(Action::await_change(), Action::requeue))
}

async fn poll_source(
    subscription: &Subscription,
    module: &Promotion,
    status: &mut SubscriptionStatus,
) -> Result<(), Error> {
    subscription.check()?;
    let (context, namespace, spec) = (
        &module.context,
        namespace_of(subscription),
        &subscription.spec,
    );
    let login = Login::read(
        &context.client,
        namespace,
        spec.secret_ref.as_ref().map(|secret| &*secret.name),
    )
    .await?;
    let mut found = match (&spec.image, &spec.git) {
        (Some(image), _) => newest_image(context, image, &login).await?,
        (None, git) => {
            newest_commit(
                context,
                git.as_ref().ok_or(Error::NoSource)?,
                &login,
                spec.interval()?,
            )
            .await?
        }
    };
    found.pipeline.clone_from(&spec.pipeline);
    let (tag, digest) = found.images.first().map_or(("", found.commit()), |image| {
        (image.tag.as_str(), image.digest.as_str())
    });
    // Deleting the newest tag must not promote an older one.
    let is_same_source = status.observed_generation == subscription.metadata.generation;
    let is_older = is_same_source && registry::tag_order(tag, &status.last_seen_tag).is_lt();
    status.observed_generation = subscription.metadata.generation;
    if is_older || digest == status.last_seen_digest {
        return Ok(());
    }
    let is_copy = |bundle: &&Arc<Bundle>| {
        same_artifacts(&bundle.spec, &found)
            || lineage::images(&bundle.spec)
                .iter()
                .any(|image| image.digest == digest)
    };
    status.last_bundle_created = match module
        .bundles
        .of(namespace, &spec.pipeline)
        .iter()
        .find(is_copy)
    {
        Some(bundle) => bundle.name_any(),
        None => {
            let short: String = digest
                .rsplit(':')
                .next()
                .unwrap_or_default()
                .chars()
                .take(8)
                .collect();
            let (bundles, bundle) = (
                Objects::of::<Bundle>(&context.client, namespace),
                json!(Bundle::new("", found.clone())),
            );
            children::ensure(
                &bundles,
                &[&spec.pipeline, tag, &short],
                bundle.clone(),
                &|found| found["spec"] == bundle["spec"],
            )
            .await?
        }
    };
    (status.last_seen_tag, status.last_seen_digest) = (tag.into(), digest.into());
    Ok(())
}

async fn newest_image(
    context: &Context,
    source: &ImageSource,
    login: &Login,
) -> Result<BundleSpec, Error> {
    let mut repository = Repository::new(&context.outbound, &source.registry, login)?;
    let filter = source.filter()?;
    let wanted = repository
        .tags()
        .await?
        .into_iter()
        .filter(|tag| match &filter {
            Some(filter) => filter.is_match(tag),
            None => registry::semantic(tag).is_some_and(|version| version.pre.is_empty()),
        });
    let tag = wanted
        .max_by(|a, b| registry::tag_order(a, b))
        .ok_or(Error::NoMatchingTag)?;
    let digest = repository.digest(&tag).await?;
    let image = ImageRef {
        repository: registry::without_scheme(&source.registry).into(),
        tag,
        digest,
    };
    Ok(BundleSpec {
        images: vec![image],
        ..BundleSpec::default()
    })
}

async fn newest_commit(
    context: &Context,
    source: &GitSource,
    login: &Login,
    interval: std::time::Duration,
) -> Result<BundleSpec, Error> {
    let repository = context.git.open(&source.repo_url, login).await?;
    let mut commit_sha = repository.branch(&source.branch, interval / 2).await?;
    if !source.path_glob.is_empty() {
        let changed = repository
            .last_change(&commit_sha, &source.path_glob)
            .await?;
        commit_sha = changed.ok_or(Error::NoMatchingPath)?;
    }
    let config_ref = Some(ConfigRef {
        git_repo: source.repo_url.clone(),
        commit_sha,
    });
    Ok(BundleSpec {
        type_: BundleType::Config,
        config_ref,
        ..BundleSpec::default()
    })
}

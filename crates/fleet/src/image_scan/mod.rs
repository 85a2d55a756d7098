//! Finds each ImageScan's newest tag, and has it committed.

mod commit;
mod markers;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, ensure};
use kube::runtime::reflector::Store;
use kube::{Resource, ResourceExt};
use tidegate_api::fleet::ImageScan;
use tidegate_clients::login::Login;
use tidegate_clients::program::one_line;
use tidegate_clients::registry::{self, Repository};
use tidegate_controller::status::{self, Finding};
use tidegate_controller::{self as controller, Action, Context, watch};

use markers::Latest;

const RETRY: Duration = Duration::from_secs(60);
const SCANNED: &str = "ImageScanned";
const SYNCED: &str = "ImageSynced";

pub(crate) async fn run(context: Arc<Context>) {
    let controller = watch::controller::<ImageScan>(&context.client, watch::spec_change);
    let scans = controller.store();
    let reconcile = move |scan, context| Box::pin(reconcile(scan, scans.clone(), context));
    controller::drive("imagescan", controller, context, reconcile).await;
}

async fn reconcile(
    scan: Arc<ImageScan>,
    scans: Store<ImageScan>,
    context: Arc<Context>,
) -> anyhow::Result<Action> {
    let spec = &scan.spec;
    if spec.suspend || scan.metadata.deletion_timestamp.is_some() {
        return Ok(Action::await_change());
    }
    let mut new = scan.status.clone().unwrap_or_default();
    new.observed_generation = scan.metadata.generation;
    let commits = !spec.gitrepo_name.is_empty() && !spec.tag_name.is_empty();
    new.conditions
        .retain(|condition| commits || condition.type_ != SYNCED);
    let mut outcomes = Vec::new();
    match newest(&scan, &context).await {
        Ok(latest) => {
            new.last_scan_time = Some(controller::now());
            new.latest_image = format!("{}:{}", latest.name, latest.tag);
            (new.latest_tag, new.latest_digest) = (latest.tag.clone(), latest.digest.clone());
            outcomes.push((SCANNED, "Scanned", String::new(), true));
            if commits {
                outcomes.push(
                    match commit::sync(&scan, &scans.state(), &latest, &context).await {
                        Ok(()) => (SYNCED, "Synced", String::new(), true),
                        Err(error) => (SYNCED, "SyncFailed", one_line(&error.to_string()), false),
                    },
                );
            }
        }
        Err(error) => outcomes.push((SCANNED, "ScanFailed", one_line(&error.to_string()), false)),
    }
    let mut wait = spec.interval().unwrap_or(RETRY);
    for (type_, reason, message, holds) in outcomes {
        let finding = Finding {
            type_,
            holds: Some(holds),
            reason,
            message: &message,
        };
        let is_news = status::set_condition(
            &mut new.conditions,
            &finding,
            scan.metadata.generation,
            controller::now(),
        );
        if !holds {
            wait = wait.min(RETRY);
            if is_news {
                context
                    .events
                    .warning(&scan.object_ref(&()), reason, &message)
                    .await;
            }
        }
    }
    status::write(&context.client, &*scan, &new).await?;
    Ok(Action::requeue(wait))
}

async fn newest(scan: &ImageScan, context: &Context) -> anyhow::Result<Latest> {
    let (spec, namespace) = (&scan.spec, scan.namespace().unwrap_or_default());
    spec.check()?;
    let secret = spec.secret_ref.as_ref().map(|reference| &*reference.name);
    let mut login = Login::read(&context.client, &namespace, secret).await?;
    // Whoever commits a fleet.yaml chooses both the Secret and the registry, and no access check
    // reaches them. So they get only a login that names its own registry.
    if (scan.owner_references().iter()).any(|owner| owner.kind == "GitRepo") {
        ensure!(
            login.password.is_empty() || !login.docker_config.is_empty(),
            "a scan from a fleet.yaml logs in only with a .dockerconfigjson, which names its registry"
        );
        (login.username, login.password) = Default::default();
    }
    let mut repository = Repository::new(&context.outbound, spec.repository(), &login)?;
    // What the registry says ends up in manifests and templates.
    let is_word = |text: &str, more: &str| {
        (1..=136).contains(&text.len())
            && text
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || more.contains(c))
    };
    let mut tags = repository.tags().await?;
    tags.retain(|tag| is_word(tag, "._-"));
    let tag = spec
        .policy
        .newest(&tags)?
        .context("no tag matches spec.policy")?;
    let digest = repository.digest(tag).await?;
    ensure!(is_word(&digest, ":"), registry::Error::Unexpected);
    Ok(Latest {
        name: registry::without_scheme(spec.repository()).into(),
        tag: tag.into(),
        digest,
    })
}

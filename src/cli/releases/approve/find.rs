//! Finds the denied change that a command names.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use kube::api::ListParams;
use kube::{Api, Client};
use tokio::time::{Instant, sleep};

use super::Args;
use tidegate_api::tidegate::approval::{Approval, PendingChangeSpec};
use tidegate_approval::Vote;
use tidegate_cli::cluster;
use tidegate_cli::names::ObjectName;
use tidegate_record::pending::{self, Waiting};

/// A denial takes about this long to be stored, and the latest may be on its way.
const SETTLE: Duration = Duration::from_millis(1500);
const WAIT_LIMIT: Duration = Duration::from_secs(10);
const PAUSE: Duration = Duration::from_millis(250);

pub(super) async fn waiting(
    args: &Args,
    client: &Client,
    namespace: &str,
    subject: &ObjectName,
) -> anyhow::Result<Waiting> {
    let deadline = Instant::now() + WAIT_LIMIT;
    if args.change.is_none() {
        sleep(SETTLE).await;
    }
    loop {
        let listed = pending::list(client, namespace, usize::MAX).await;
        let (mut all, _) = listed
            .map_err(|error| anyhow::anyhow!(tidegate_api::failure::api_message(&error)))
            .with_context(|| {
                format!(
                    "cannot read what waits in {namespace}; the role tidegate-approver gives that"
                )
            })?;
        let is_named = |change: &Waiting| {
            let mut parts = change.parts.iter();
            subject.matches(&change.spec.subject.kind, &change.spec.subject.name)
                || parts.any(|part| subject.matches(&part.kind, &part.name))
        };
        let is_wanted = |change: &Waiting| {
            is_named(change)
                && fits(args, &change.spec.change, &change.spec.environment)
                && (args.change.is_some() || !change.is_piece_of(&all))
        };
        if let Some(index) = all.iter().position(is_wanted) {
            let found = all.swap_remove(index);
            ensure!(
                !found.parts.is_empty(),
                "the change {} was too large to keep, or has been altered, so it cannot be shown; \
                 approve its manifests with -f",
                found.spec.change
            );
            return Ok(found);
        }
        if args.reject
            && let Some(approved) = approved(args, client, namespace, subject).await?
        {
            return Ok(approved);
        }
        if Instant::now() >= deadline {
            cluster::require_namespace(client, namespace).await?;
            let others = all.iter().map(|change| &change.spec.subject);
            let others =
                others.map(|other| format!("{}/{}", other.kind.to_lowercase(), other.name));
            let others = Vec::from_iter(BTreeSet::from_iter(others)).join(", ");
            let which = args
                .change
                .as_ref()
                .map_or(String::new(), |hash| format!(" {hash}"));
            bail!(
                "no change{which} of {} waits for approval in {namespace}, which has {}. Send it \
                 again, or approve its manifest with -f",
                subject.name,
                if others.is_empty() { "none" } else { &others }
            );
        }
        sleep(PAUSE).await;
    }
}

fn fits(args: &Args, hash: &str, environment: &str) -> bool {
    args.change.as_ref().is_none_or(|wanted| wanted == hash)
        && (args.environment.as_ref()).is_none_or(|wanted| wanted == environment)
}

/// The latest approved change of `subject`. One that does not wait can still be rejected.
async fn approved(
    args: &Args,
    client: &Client,
    namespace: &str,
    subject: &ObjectName,
) -> anyhow::Result<Option<Waiting>> {
    let approvals = Api::<Approval>::namespaced(client.clone(), namespace);
    let listed = cluster::list(&approvals, ListParams::default()).await?;
    let votes = listed
        .into_iter()
        .map(Vote::new)
        .filter(|Vote { spec, .. }| {
            let is_named =
                (spec.subject.iter()).any(|named| subject.matches(&named.kind, &named.name));
            (is_named || args.change.is_some()) && fits(args, &spec.change, &spec.environment)
        });
    Ok(votes.max_by_key(|vote| vote.created).map(|vote| Waiting {
        namespace: namespace.to_owned(),
        spec: PendingChangeSpec {
            change: vote.spec.change,
            subject: vote.spec.subject.unwrap_or_default(),
            environment: vote.spec.environment,
            ..PendingChangeSpec::default()
        },
        parts: Vec::new(),
        hashes: vote.parts,
    }))
}

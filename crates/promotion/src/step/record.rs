//! The PRStatus of a pull request, which gates read, and which gets it closed if its step is deleted.
//!
//! While the pull request is open, the Namespace is the record's second owner. So the record outlives
//! its step, Bundle and Pipeline, and no finalizer can keep any of them from going.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Namespace;
use kube::{Resource, ResourceExt};
use serde_json::{Value, json};

use super::error::Error;
use super::reconciler::StepReconciler;
use crate::children::{self, namespace_of, owned_by, same_owner_and_labels};
use crate::intake::REQUEST_LABEL;
use crate::state::Promotion;
use tidegate_api::json::items;
use tidegate_api::kardinal::{GitProvider, PRStatus, PRStatusStatus};
use tidegate_api::{keys, names};
use tidegate_clients::cluster::Objects;
use tidegate_clients::login::Login;
use tidegate_clients::scm::{Host, PullRequest, State};
use tidegate_controller::{self as controller, Action};

/// Annotations with what it takes to reach the host once the Pipeline is gone.
const PROVIDER: &str = "tidegate.io/git-provider";
const SECRET: &str = "tidegate.io/git-secret";

impl StepReconciler<'_> {
    /// Keeps the PRStatus up to date. It is written before the step moves on, since gates read it.
    pub(super) async fn update_pr_status(
        &mut self,
        host: &Host,
        request: &PullRequest,
    ) -> Result<(), Error> {
        let reviews = host.reviews(request).await?;
        let stored = self.ensure_pr_status(host, request).await?;
        let records = Objects::of::<PRStatus>(&self.context.client, self.namespace);
        let name = &self.status.outputs.pr_status;
        let old: PRStatusStatus = tidegate_api::decode(&stored["status"]).unwrap_or_default();
        let mut new = PRStatusStatus {
            state: format!("{:?}", request.state).to_lowercase(),
            open: request.state == State::Open,
            merged: request.state == State::Merged,
            merged_at: request.merged_at,
            approved: reviews.approvals > 0 && !reviews.wants_changes,
            approval_count: reviews.approvals,
            last_checked_at: old.last_checked_at,
        };
        if new != old {
            new.last_checked_at = Some(controller::now());
            records.merge_status(name, &json!(new)).await?;
        }
        if !new.open && items(&stored["metadata"]["ownerReferences"]).len() > 1 {
            let patch = json!({"metadata": {"ownerReferences": owned_by(self.step)}});
            records.merge(name, &patch).await?;
        }
        Ok(())
    }

    /// Creates the PRStatus if there is none. Returns the one that was there, or else `Null`.
    pub(super) async fn ensure_pr_status(
        &mut self,
        host: &Host,
        request: &PullRequest,
    ) -> Result<Value, Error> {
        let (client, git) = (&self.context.client, &self.pipeline.spec.git);
        let records = Objects::of::<PRStatus>(client, self.namespace);
        let name = &self.status.outputs.pr_status;
        if !name.is_empty()
            && let Some(stored) = records.get(name).await?
        {
            return Ok(stored);
        }
        let mut owners = items(&owned_by(self.step)).to_vec();
        if request.state == State::Open {
            let home = Objects::of::<Namespace>(client, "")
                .get(self.namespace)
                .await?;
            owners.extend(home.map(|home| {
                json!({"apiVersion": "v1", "kind": "Namespace", "name": self.namespace, "uid": home["metadata"]["uid"]})
            }));
        }
        let secret = git.secret_ref.as_ref().map_or("", |secret| &secret.name);
        let annotations =
            json!({PROVIDER: git.provider.unwrap_or(GitProvider::Github), SECRET: secret});
        let mut record = json!({
            "apiVersion": PRStatus::api_version(&()),
            "kind": PRStatus::kind(&()),
            "metadata": {"labels": self.step.labels(), "annotations": annotations, "ownerReferences": owners},
            "spec": {"prNumber": request.number, "prURL": request.url, "repo": host.repository, "repoURL": git.url},
        });
        record["metadata"]["labels"][REQUEST_LABEL] = names::label_value(&request.url).into();
        let spec = &self.step.spec;
        let parts = ["prstatus", &spec.bundle, &spec.environment, &spec.region];
        let is_same = |found: &Value| same_owner_and_labels(&record, found);
        self.status.outputs.pr_status =
            children::ensure(&records, &parts, record.clone(), &is_same).await?;
        Ok(Value::Null)
    }
}

/// Closes the pull request of a PRStatus whose step the garbage collector has found gone, and deletes it.
pub(crate) async fn close_orphan(
    record: Arc<PRStatus>,
    module: Arc<Promotion>,
) -> anyhow::Result<Action> {
    let context = &module.context;
    let is_orphan = matches!(record.owner_references(), [owner] if owner.kind == "Namespace");
    if !is_orphan || record.labels().get(keys::SHARD) != context.shard.as_ref() {
        return Ok(Action::await_change());
    }
    if let Err(error) = Box::pin(close(&record, &module)).await {
        if let Some(until) = error.rate_limited_until() {
            return Ok(controller::requeue(controller::until(until)));
        }
        if error.is_transient() {
            return Err(error.into());
        }
        let message = format!("{} may still be open: {error}", record.spec.pr_url);
        (context
            .events
            .warning(&record.object_ref(&()), "NotClosed", &message))
        .await;
    }
    let records = Objects::of::<PRStatus>(&context.client, namespace_of(&*record));
    records.delete(&record.name_any(), record.uid()).await?;
    Ok(Action::await_change())
}

async fn close(record: &PRStatus, module: &Promotion) -> Result<(), Error> {
    let (context, spec, annotations) = (&module.context, &record.spec, record.annotations());
    let secret = annotations
        .get(SECRET)
        .map(String::as_str)
        .filter(|name| !name.is_empty());
    let login = Login::read(&context.client, namespace_of(record), secret).await?;
    let provider =
        tidegate_api::decode(json!(annotations.get(PROVIDER))).unwrap_or(GitProvider::Github);
    let (outbound, cache) = (&context.outbound, &module.git_hosts);
    let host = Host::connect(outbound, cache, provider, &spec.repo_url, &login).await?;
    if host.get(spec.pr_number).await?.state == State::Open {
        host.close(spec.pr_number).await?;
    }
    Ok(())
}

//! Writes the new version: a commit on the target branch, or a value in an Argo CD Application.

use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use serde_json::{Value, json};

use super::error::Error;
use super::query::Query;
use super::reconciler::{GATE_CLOSED, Requeue, StepReconciler};
use super::values;
use crate::lineage;
use tidegate_api::kardinal::{Approval, ArgoCdUpdate, StepState, UpdateStrategy};
use tidegate_clients::cluster;
use tidegate_clients::git::{self, Author, Repository};
use tidegate_clients::login::Login;
use tidegate_policy::Hold;

const AUTHOR: Author = Author {
    name: "kardinal-promoter",
    email: "kardinal@kardinal.io",
};
const PUSH_ATTEMPTS: u32 = 10;
/// How far the clocks of the API server, this process and the git host may be apart.
const CLOCK_SLACK: SignedDuration = SignedDuration::from_hours(1);

impl StepReconciler<'_> {
    pub(super) async fn write(&mut self) -> Requeue {
        if let Some(update) = self.argo_update() {
            let written = self.set_helm_values(&update).await;
            if let Err(Error::Kube(kube::Error::Api(status))) = &written
                && let Some(hold) = Hold::from_status(status)
            {
                self.report(StepState::Promoting, GATE_CLOSED, &hold.to_string());
                return Ok(hold.wait(Timestamp::now()));
            }
            written?;
            return self.deployed(String::new());
        }
        let login = self.login().await?;
        let repository = self
            .context
            .git
            .open(&self.pipeline.spec.git.url, &login)
            .await?;
        let base = match self.pipeline.spec.git.branch.as_str() {
            "" => repository.default_branch().await?,
            branch => branch.into(),
        };
        if self.environment.approval == Some(Approval::PrReview) {
            return self.open_pull_request(&repository, &login, &base).await;
        }
        let commit = self.push_to_branch(&repository, &base).await?;
        self.set_branch(&base);
        self.deployed(commit)
    }

    /// Pushes the commit to `base`. A push that loses a race is made again on top of the winner.
    async fn push_to_branch(&self, repository: &Repository, base: &str) -> Result<String, Error> {
        let _turn = repository.take_turn().await;
        for attempt in 1..=PUSH_ATTEMPTS {
            let head = repository.branch(base, Duration::ZERO).await?;
            if let Some(ours) = repository
                .find(&head, &self.marker(), self.earliest())
                .await?
            {
                return Ok(ours);
            }
            let Some(commit) = self.commit(repository, &head).await? else {
                return Ok(head);
            };
            match repository.push(&commit, base).await {
                Ok(()) => return Ok(commit),
                Err(git::Error::Moved) => {
                    tokio::time::sleep(Duration::from_millis(rand::random_range(0..200)) * attempt)
                        .await
                }
                Err(error) => return Err(error.into()),
            }
        }
        Err(git::Error::Moved.into())
    }

    /// The promotion as a commit on top of `head`, unless that has the version already.
    pub(super) async fn commit(
        &self,
        repository: &Repository,
        head: &str,
    ) -> Result<Option<String>, Error> {
        let Some(tree) = Box::pin(self.edit(repository, head)).await? else {
            return Ok(None);
        };
        let (bundle, spec) = (self.bundle.name_any(), &self.step.spec);
        let message = format!(
            "{}\n\nBundle: {bundle}\nPipeline: {}\n{}\n",
            self.title(),
            spec.pipeline,
            self.marker()
        );
        Ok(Some(
            repository.record(&tree, head, &AUTHOR, &message).await?,
        ))
    }

    /// Patches the Application as the Pipeline's own account, so that a team edits only those that it
    /// was granted.
    async fn set_helm_values(&self, update: &ArgoCdUpdate) -> Result<(), Error> {
        if lineage::config(&self.bundle.spec).is_some() {
            return Err(Error::ConfigWithArgoCd);
        }
        let query = Query::application(update)?;
        let client = self.deployer()?;
        let (applications, name) = (query.objects(&client), &query.name);
        let missing = || Error::NotFound(query.to_string());
        let application = applications.get(name).await?.ok_or_else(missing)?;
        let source = &application["spec"]["source"];
        if source.is_null() {
            return Err(Error::NoSource(query.to_string()));
        }
        let mut other_tools = ["kustomize", "directory", "plugin"].into_iter();
        if let Some(tool) = other_tools.find(|tool| !source[tool].is_null()) {
            return Err(Error::NotHelm(query.to_string(), tool));
        }
        let images = lineage::images(&self.bundle.spec);
        let helm = values::in_application(&source["helm"], &update.image_key, images)?;
        // Text and lists are replaced whole, so an edit made meanwhile must be a conflict.
        let metadata = json!({"resourceVersion": application["metadata"]["resourceVersion"]});
        let patch = json!({"metadata": metadata, "spec": {"source": {"helm": changed(&source["helm"], helm)}}});
        applications
            .merge(name, &patch)
            .await?
            .map(drop)
            .ok_or_else(missing)
    }

    /// A client that acts as the Pipeline's own account.
    pub(super) fn deployer(&self) -> Result<kube::Client, Error> {
        let annotations = self.pipeline.annotations();
        Ok(cluster::deployer(
            &self.context.client,
            self.namespace,
            annotations,
        )?)
    }

    pub(super) fn strategy(&self) -> UpdateStrategy {
        self.environment
            .update
            .as_ref()
            .and_then(|update| update.strategy)
            .unwrap_or(UpdateStrategy::Kustomize)
    }

    pub(super) fn argo_update(&self) -> Option<ArgoCdUpdate> {
        let settings = self
            .environment
            .update
            .as_ref()
            .and_then(|update| update.argocd.clone());
        settings.filter(|_| self.strategy() == UpdateStrategy::Argocd)
    }

    pub(super) async fn login(&self) -> Result<Login, Error> {
        let secret = self
            .pipeline
            .spec
            .git
            .secret_ref
            .as_ref()
            .map(|secret| secret.name.as_str());
        Ok(Login::read(&self.context.client, self.namespace, secret).await?)
    }

    pub(super) async fn repository(&self) -> Result<Arc<Repository>, Error> {
        Ok(self
            .context
            .git
            .open(&self.pipeline.spec.git.url, &self.login().await?)
            .await?)
    }

    pub(super) fn set_branch(&mut self, branch: &str) {
        (self.status.branch_name, self.status.outputs.branch) = (branch.into(), branch.into());
    }

    /// The line that identifies this step's commit and pull request.
    pub(super) fn marker(&self) -> String {
        format!("Promotion-Step: {}", self.step.uid().unwrap_or_default())
    }

    /// How far back to search for this step's commit and pull request.
    pub(super) fn earliest(&self) -> Timestamp {
        let started = self
            .status
            .started_at
            .and_then(|at| at.checked_sub(CLOCK_SLACK).ok());
        started.unwrap_or(Timestamp::UNIX_EPOCH)
    }
}

/// The part of `new` that differs from `old`, as a merge patch. Repeating a `null` would delete it,
/// and in Helm values a `null` means something.
fn changed(old: &Value, mut new: Value) -> Value {
    if let Some(fields) = new.as_object_mut() {
        fields.retain(|key, value| old.get(key) != Some(&*value));
        for (key, value) in fields {
            *value = changed(&old[key], value.take());
        }
    }
    new
}

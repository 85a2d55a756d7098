//! A step's pull request: opening, following and closing it.

use std::time::Duration;

use jiff::Timestamp;
use kube::{Resource, ResourceExt};
use serde_json::json;

use super::bake;
use super::error::Error;
use super::reconciler::{IDLE, Requeue, StepReconciler};
use crate::children::{self, owned_by, same_owner_and_labels};
use crate::intake::REQUEST_LABEL;
use crate::lineage::{self, ROLLBACK};
use tidegate_api::kardinal::{Approval, GitProvider, PRStatus, PRStatusStatus, StepState};
use tidegate_api::names;
use tidegate_clients::cluster::Objects;
use tidegate_clients::git::{self, Repository};
use tidegate_clients::login::Login;
use tidegate_clients::scm::{Host, Proposal, PullRequest, State};
use tidegate_controller as controller;

const POLL_PERIOD: Duration = Duration::from_secs(30);

impl StepReconciler<'_> {
    pub(super) async fn open_pull_request(
        &mut self,
        repository: &Repository,
        login: &Login,
        base: &str,
    ) -> Requeue {
        let host = self.host(login)?;
        let (branch, is_pushed) = self.pull_request_branch(repository).await?;
        let request = match host.find(&branch, &self.marker(), self.earliest()).await? {
            Some(request) => request,
            None => {
                if !is_pushed {
                    let head = repository.branch(base, Duration::ZERO).await?;
                    let Some(commit) = self.commit(repository, &head).await? else {
                        return self.deployed(head);
                    };
                    repository.push(&commit, &branch).await?;
                }
                let labels = ["kardinal", "kardinal/promotion", "kardinal/rollback"];
                let labels = &labels[..if lineage::has_condition(self.bundle, ROLLBACK) {
                    3
                } else {
                    2
                }];
                host.open(&Proposal {
                    branch: &branch,
                    base,
                    title: &self.title(),
                    body: &self.body(),
                    labels,
                })
                .await?
            }
        };
        self.set_branch(&branch);
        self.record_pull_request(&request);
        let limit = self
            .environment
            .wait_for_merge_timeout
            .as_ref()
            .and_then(|timeout| timeout.parse("").ok());
        self.status.wait_for_merge_expiry =
            limit.and_then(|limit| controller::now().checked_add(limit).ok());
        self.report(
            StepState::WaitingForMerge,
            "WaitingForMerge",
            &format!("waiting for {}", request.url),
        );
        Ok(IDLE)
    }

    pub(super) async fn await_merge(&mut self) -> Requeue {
        bake::start_clock(&mut self.status, controller::now());
        if self
            .status
            .wait_for_merge_expiry
            .is_some_and(|at| at <= Timestamp::now())
        {
            return self
                .abandon(
                    "MergeTimeout",
                    "the pull request was not merged within waitForMergeTimeout",
                )
                .await;
        }
        let host = self.host(&self.login().await?)?;
        let request = host
            .get(self.status.outputs.pr_number.parse().unwrap_or_default())
            .await?;
        self.update_pr_status(&host, &request).await?;
        match request.state {
            State::Merged => return self.merged(request).await,
            State::Closed => self.report(
                StepState::Failed,
                "Closed",
                "the pull request was closed without a merge",
            ),
            State::Open => {
                let warning = self
                    .evaluate_gates()
                    .await?
                    .map(|hold| format!(", but now {hold}"));
                let message = format!("waiting for {}{}", request.url, warning.unwrap_or_default());
                self.report(StepState::WaitingForMerge, "WaitingForMerge", &message);
            }
        }
        Ok(self.poll_interval(POLL_PERIOD))
    }

    /// Fails the step and closes its pull request, unless that turns out to have been merged.
    pub(super) async fn abandon(&mut self, reason: &str, cause: &str) -> Requeue {
        let closed = Box::pin(self.close_pull_request()).await;
        let note = match closed {
            Ok(Some(request))
                if request.state == State::Merged && !self.environment.name.is_empty() =>
            {
                return self.merged(request).await;
            }
            Ok(_) => String::new(),
            Err(error) if !error.is_transient() => {
                format!("; its pull request may still be open: {error}")
            }
            Err(error) => return Err(error),
        };
        self.report(StepState::Failed, reason, &format!("{cause}{note}"));
        Ok(IDLE)
    }

    async fn close_pull_request(&mut self) -> Result<Option<PullRequest>, Error> {
        let number = self.status.outputs.pr_number.parse().ok();
        // A controller may have died between opening one and noting that.
        let may_have_one = self.status.started_at.is_some()
            && self.environment.approval == Some(Approval::PrReview);
        if number.is_none() && !may_have_one {
            return Ok(None);
        }
        let host = self.host(&self.login().await?)?;
        let found = match number {
            Some(number) => Some(host.get(number).await?),
            None => {
                let (branch, _) = self.pull_request_branch(&*self.repository().await?).await?;
                host.find(&branch, &self.marker(), self.earliest()).await?
            }
        };
        let Some(mut request) = found else {
            return Ok(None);
        };
        if request.state == State::Open {
            request = host.close(request.number).await?;
        }
        self.record_pull_request(&request);
        self.update_pr_status(&host, &request).await?;
        Ok(Some(request))
    }

    async fn merged(&mut self, request: PullRequest) -> Requeue {
        let commit = match request.merge_commit.as_str() {
            "" => {
                self.repository()
                    .await?
                    .branch(&self.pipeline.spec.git.branch, Duration::ZERO)
                    .await?
            }
            commit => commit.into(),
        };
        (self.status.pr_merged_at, self.status.merged_by) = (request.merged_at, request.merged_by);
        self.deployed(commit)
    }

    /// The branch to use, and whether this step's commit is on it. Someone else's is never overwritten.
    async fn pull_request_branch(&self, repository: &Repository) -> Result<(String, bool), Error> {
        let usual = format!("kardinal/{}/{}", self.bundle.name_any(), self.target_name());
        let spare = format!("{usual}-{:.8}", self.step.uid().unwrap_or_default());
        let (has_spare, at_usual) = (
            head_of(repository, &spare).await?.is_some(),
            head_of(repository, &usual).await?,
        );
        Ok(match at_usual {
            _ if has_spare => (spare, true),
            None => (usual, false),
            Some(head)
                if repository
                    .find(&head, &self.marker(), self.earliest())
                    .await?
                    .is_some() =>
            {
                (usual, true)
            }
            Some(_) => (spare, false),
        })
    }

    fn host(&self, login: &Login) -> Result<Host, Error> {
        let git = &self.pipeline.spec.git;
        Ok(Host::new(
            &self.context.outbound,
            git.provider.unwrap_or(GitProvider::Github),
            &git.url,
            login,
        )?)
    }

    fn record_pull_request(&mut self, request: &PullRequest) {
        let status = &mut self.status;
        (status.pr_url, status.outputs.pr_url) = (request.url.clone(), request.url.clone());
        status.outputs.pr_number = request.number.to_string();
    }

    /// Keeps the PRStatus up to date. It is written before the step moves on, since gates read it.
    async fn update_pr_status(&mut self, host: &Host, request: &PullRequest) -> Result<(), Error> {
        let reviews = host.reviews(request).await?;
        let records = Objects::of::<PRStatus>(&self.context.client, self.namespace);
        let known = Some(&self.status.outputs.pr_status).filter(|name| !name.is_empty());
        let stored = match known {
            Some(name) => records.get(name).await?,
            None => None,
        };
        if stored.is_none() {
            let mut record = json!({
                "apiVersion": PRStatus::api_version(&()),
                "kind": PRStatus::kind(&()),
                "metadata": {"labels": self.step.labels(), "ownerReferences": owned_by(self.step)},
                "spec": {"prNumber": request.number, "prURL": request.url, "repo": host.repository, "repoURL": self.pipeline.spec.git.url},
            });
            record["metadata"]["labels"][REQUEST_LABEL] = names::label_value(&request.url).into();
            let parts = [
                "prstatus",
                &self.step.spec.bundle,
                &self.step.spec.environment,
                &self.step.spec.region,
            ];
            self.status.outputs.pr_status =
                children::ensure(&records, &parts, record.clone(), &|found| {
                    same_owner_and_labels(&record, found)
                })
                .await?;
        }
        let old: PRStatusStatus = stored
            .and_then(|mut stored| tidegate_api::decode(stored["status"].take()).ok())
            .unwrap_or_default();
        let new = PRStatusStatus {
            state: format!("{:?}", request.state).to_lowercase(),
            open: request.state == State::Open,
            merged: request.state == State::Merged,
            merged_at: request.merged_at,
            approved: reviews.approvals > 0 && !reviews.wants_changes,
            approval_count: reviews.approvals,
            last_checked_at: old.last_checked_at,
        };
        if new != old {
            let new = PRStatusStatus {
                last_checked_at: Some(controller::now()),
                ..new
            };
            records
                .merge_status(&self.status.outputs.pr_status, &json!(new))
                .await?;
        }
        Ok(())
    }
}

async fn head_of(repository: &Repository, branch: &str) -> Result<Option<String>, git::Error> {
    match repository.branch(branch, Duration::ZERO).await {
        Err(git::Error::Missing(_)) => Ok(None),
        found => found.map(Some),
    }
}

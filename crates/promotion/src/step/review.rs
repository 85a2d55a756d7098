//! A step's pull request: opening, following and closing it.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use kube::ResourceExt;

use super::bake;
use super::error::Error;
use super::reconciler::{IDLE, Requeue, StepReconciler};
use crate::lineage::{self, ROLLBACK};
use crate::state::REFRESH;
use tidegate_api::kardinal::{Approval, GitProvider, StepState};
use tidegate_clients::git::{self, Repository};
use tidegate_clients::login::Login;
use tidegate_clients::scm::{self, CommitStatus, Host, Proposal, PullRequest, State};
use tidegate_controller as controller;

/// The name of the commit status, for a branch's protection to require.
const STATUS_NAME: &str = "tidegate/gates";
const POLL_PERIOD: Duration = Duration::from_secs(30);

impl StepReconciler<'_> {
    pub(super) async fn open_pull_request(
        &mut self,
        repository: &Repository,
        login: &Login,
        base: &str,
    ) -> Requeue {
        let host = self.host(login).await?;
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
        self.ensure_pr_status(&host, &request).await?;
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
        let mut wait = self.poll_interval(POLL_PERIOD);
        let held = match self.evaluate_gates().await {
            Ok(hold) => hold.map(|hold| {
                wait = wait.min(hold.wait(Timestamp::now()).max(Duration::from_secs(1)));
                hold.to_string()
            }),
            Err(error) => Some(format!("the gates cannot be asked: {error}")),
        };
        match held {
            Some(_) => bake::stop_clock(&mut self.status, controller::now()),
            None => bake::start_clock(&mut self.status, controller::now()),
        }
        let expiry = self.status.wait_for_merge_expiry;
        if held.is_none() && expiry.is_some_and(|at| at <= Timestamp::now()) {
            return self
                .abandon(
                    "MergeTimeout",
                    "the pull request was not merged within waitForMergeTimeout",
                )
                .await;
        }
        if let Some(left) = self.until_next_poll(held.is_some(), wait) {
            return Ok(left);
        }
        let host = self.host(&self.login().await?).await?;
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
                let mut message = format!("waiting for {}", request.url);
                if let Some(held) = &held {
                    message += &format!(", but now {held}");
                }
                match set_status(&host, &request, held.as_deref()).await {
                    Err(error) if error.is_transient() => return Err(error.into()),
                    Err(error) => message += &format!("; cannot set its commit status: {error}"),
                    Ok(()) => {}
                }
                self.report(StepState::WaitingForMerge, "WaitingForMerge", &message);
            }
        }
        Ok(wait)
    }

    /// Any fact wakes a waiting step, but it asks the host only once in `period`, or when something
    /// that concerns the pull request has changed. `None` when it is time to ask.
    fn until_next_poll(&self, is_held: bool, period: Duration) -> Option<Duration> {
        let (step, now) = (self.step.uid().unwrap_or_default(), Instant::now());
        let (generation, refresh) = (
            self.pipeline.metadata.generation,
            self.step.annotations().get(REFRESH),
        );
        let cause = format!("{:?}", (is_held, generation, refresh));
        let mut polls = self.module.polls.lock();
        polls.retain(|_, (next, _)| *next > now);
        if let Some((next, _)) = polls.get(&step).filter(|(_, known)| *known == cause) {
            return Some(*next - now);
        }
        polls.insert(step, (now + period, cause));
        None
    }

    /// Turns the commit status pending, for a step that will not be following the gates.
    pub(super) async fn mark_pull_request_held(&self, cause: &str) -> Result<(), Error> {
        let marked = async {
            let host = self.host(&self.login().await?).await?;
            let number = self.status.outputs.pr_number.parse().unwrap_or_default();
            Ok::<_, Error>(set_status(&host, &host.get(number).await?, Some(cause)).await?)
        };
        match marked.await {
            Err(error) if error.is_transient() => Err(error),
            _ => Ok(()),
        }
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
        let host = self.host(&self.login().await?).await?;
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

    async fn host(&self, login: &Login) -> Result<Host, Error> {
        let (git, cache) = (&self.pipeline.spec.git, &self.module.git_hosts);
        let provider = git.provider.unwrap_or(GitProvider::Github);
        Ok(Host::connect(&self.context.outbound, cache, provider, &git.url, login).await?)
    }

    fn record_pull_request(&mut self, request: &PullRequest) {
        let status = &mut self.status;
        (status.pr_url, status.outputs.pr_url) = (request.url.clone(), request.url.clone());
        status.outputs.pr_number = request.number.to_string();
    }
}

async fn set_status(
    host: &Host,
    request: &PullRequest,
    held: Option<&str>,
) -> Result<(), scm::Error> {
    let status = CommitStatus {
        name: STATUS_NAME,
        passes: held.is_none(),
        description: held.unwrap_or("no gate holds this promotion"),
    };
    host.set_status(request, &status).await
}

async fn head_of(repository: &Repository, branch: &str) -> Result<Option<String>, git::Error> {
    match repository.branch(branch, Duration::ZERO).await {
        Err(git::Error::Missing(_)) => Ok(None),
        found => found.map(Some),
    }
}

//! Pull requests on GitHub, GitLab, Gitea and Forgejo.

mod api;
mod dialect;
mod pull_request;

use std::collections::HashMap;

pub use api::Error;
use jiff::Timestamp;
use reqwest::{Method, StatusCode};
use serde_json::{Value, json};

use super::login::Login;
use super::outbound::Outbound;
use api::Api;
use dialect::Dialect;
use pull_request::time;
pub use pull_request::{PullRequest, State};
use tidegate_api::kardinal::GitProvider;

/// Each reviewer's last verdict, summed up.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Reviews {
    pub approvals: i64,
    pub wants_changes: bool,
}

pub struct Proposal<'a> {
    pub branch: &'a str,
    pub base: &'a str,
    pub title: &'a str,
    pub body: &'a str,
    pub labels: &'a [&'a str],
}

/// One repository on its host.
pub struct Host {
    api: Api,
    dialect: Dialect,
    /// Such as `shop/gitops`.
    pub repository: String,
}

impl Host {
    /// The API's address is derived from the one that git clones.
    pub fn new(
        outbound: &Outbound,
        provider: GitProvider,
        git_url: &str,
        login: &Login,
    ) -> Result<Self, Error> {
        let dialect = Dialect::from(provider);
        let (base, repository) = dialect.locate(git_url).ok_or(Error::Address)?;
        let api = Api::new(
            outbound,
            &base,
            dialect.credential(&login.password),
            &login.ca,
        )?;
        Ok(Self {
            api,
            dialect,
            repository,
        })
    }

    /// The pull request from `branch` that is open, or else has `mark` in its body. `since` is a
    /// time before the marked one can have been opened.
    pub async fn find(
        &self,
        branch: &str,
        mark: &str,
        since: Timestamp,
    ) -> Result<Option<PullRequest>, Error> {
        let filter = match self.dialect {
            Dialect::GitHub => {
                let owner = self.repository.split('/').next().unwrap_or_default();
                Some(("head", format!("{owner}:{branch}")))
            }
            Dialect::GitLab => Some(("source_branch", branch.into())),
            Dialect::Gitea => None,
        };
        // Gitea cannot filter, but lists the newest first.
        let is_past = |item: &Value| {
            filter.is_none() && time(&item["created_at"]).is_some_and(|at| at < since)
        };
        let query = Vec::from_iter([("state", "all".into())].into_iter().chain(filter.clone()));
        let listed = self
            .api
            .list(self.dialect.collection(), &query, &is_past)
            .await?;
        self.pick(&listed, branch, Some(mark))
    }

    /// Opens a pull request, or returns the one that is open for the branch already.
    pub async fn open(&self, proposal: &Proposal<'_>) -> Result<PullRequest, Error> {
        let Proposal {
            branch,
            base,
            title,
            body,
            labels,
        } = proposal;
        let request = match self.dialect {
            Dialect::GitLab => {
                json!({"source_branch": branch, "target_branch": base, "title": title,
                "description": body, "labels": labels.join(","), "remove_source_branch": true})
            }
            _ => json!({"head": branch, "base": base, "title": title, "body": body}),
        };
        let collection = self.dialect.collection();
        let opened = match self
            .api
            .call(Method::POST, collection, Some(&request))
            .await
        {
            Ok(created) => self.dialect.pull_request(&created)?,
            Err(
                error @ Error::Status(StatusCode::CONFLICT | StatusCode::UNPROCESSABLE_ENTITY, _),
            ) => {
                let state = if self.dialect == Dialect::GitLab {
                    "opened"
                } else {
                    "open"
                };
                let open = self
                    .api
                    .list(collection, &[("state", state.into())], &|_| false)
                    .await?;
                return self.pick(&open, branch, None)?.ok_or(error);
            }
            Err(error) => return Err(error),
        };
        // A token that may open pull requests need not be one that may label them.
        if let Err(error) = self.label(opened.number, labels).await {
            tracing::warn!(%error, pull_request = opened.url, "cannot label a pull request");
        }
        Ok(opened)
    }

    pub async fn get(&self, number: i64) -> Result<PullRequest, Error> {
        let path = format!("{}/{number}", self.dialect.collection());
        self.dialect
            .pull_request(&self.api.call(Method::GET, &path, None).await?)
    }

    pub async fn close(&self, number: i64) -> Result<PullRequest, Error> {
        let (method, change) = match self.dialect {
            Dialect::GitLab => (Method::PUT, json!({"state_event": "close"})),
            _ => (Method::PATCH, json!({"state": "closed"})),
        };
        let path = format!("{}/{number}", self.dialect.collection());
        self.dialect
            .pull_request(&self.api.call(method, &path, Some(&change)).await?)
    }

    pub async fn reviews(&self, request: &PullRequest) -> Result<Reviews, Error> {
        let number = request.number;
        if self.dialect == Dialect::GitLab {
            let state = self
                .api
                .call(
                    Method::GET,
                    &format!("merge_requests/{number}/approvals"),
                    None,
                )
                .await?;
            let approvals = state["approved_by"].as_array().map_or(0, Vec::len) as i64;
            return Ok(Reviews {
                approvals,
                wants_changes: request.wants_changes,
            });
        }
        Ok(tally(
            &self
                .api
                .list(&format!("pulls/{number}/reviews"), &[], &|_| false)
                .await?,
        ))
    }

    fn pick(
        &self,
        listed: &[Value],
        branch: &str,
        mark: Option<&str>,
    ) -> Result<Option<PullRequest>, Error> {
        for item in listed
            .iter()
            .filter(|item| self.dialect.is_from(item, branch))
        {
            let request = self.dialect.pull_request(item)?;
            let body = item["body"]
                .as_str()
                .or(item["description"].as_str())
                .unwrap_or_default();
            if request.state == State::Open || mark.is_some_and(|mark| body.contains(mark)) {
                return Ok(Some(request));
            }
        }
        Ok(None)
    }

    async fn label(&self, number: i64, labels: &[&str]) -> Result<(), Error> {
        match self.dialect {
            Dialect::GitLab => return Ok(()),
            Dialect::GitHub => {}
            // Gitea skips a label that does not exist, where the others create it.
            Dialect::Gitea => {
                let known = self.api.list("labels", &[], &|_| false).await?;
                for name in labels
                    .iter()
                    .filter(|name| known.iter().all(|label| label["name"] != **name))
                {
                    let label = json!({"name": name, "color": "#1d76db"});
                    self.api.call(Method::POST, "labels", Some(&label)).await?;
                }
            }
        }
        let path = format!("issues/{number}/labels");
        self.api
            .call(Method::POST, &path, Some(&json!({"labels": labels})))
            .await
            .map(drop)
    }
}

/// Counts each reviewer's last verdict, from reviews listed oldest first. A comment changes
/// nothing, and a dismissal withdraws the verdict.
fn tally(reviews: &[Value]) -> Reviews {
    let mut approves = HashMap::new();
    for review in reviews {
        let reviewer = review["user"]["login"].as_str().unwrap_or_default();
        let is_void =
            review["dismissed"] == true || review["stale"] == true && review["state"] == "APPROVED";
        match review["state"].as_str().unwrap_or_default() {
            "APPROVED" if !is_void => approves.insert(reviewer, true),
            "CHANGES_REQUESTED" | "REQUEST_CHANGES" if !is_void => approves.insert(reviewer, false),
            "APPROVED" | "REQUEST_CHANGES" | "DISMISSED" => approves.remove(reviewer),
            _ => None,
        };
    }
    Reviews {
        approvals: approves.values().filter(|&&approved| approved).count() as i64,
        wants_changes: approves.values().any(|&approved| !approved),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_reviewers_last_verdict_counts() {
        let sum = |reviews: &[(&str, &str)]| {
            let reviews = reviews
                .iter()
                .map(|(user, state)| json!({"user": {"login": user}, "state": state}));
            let Reviews {
                approvals,
                wants_changes,
            } = tally(&Vec::from_iter(reviews));
            (approvals, wants_changes)
        };
        assert_eq!(
            sum(&[("a", "APPROVED"), ("a", "APPROVED"), ("a", "COMMENTED")]),
            (1, false)
        );
        assert_eq!(
            sum(&[
                ("a", "CHANGES_REQUESTED"),
                ("a", "APPROVED"),
                ("b", "APPROVED")
            ]),
            (2, false)
        );
        assert_eq!(
            sum(&[
                ("a", "APPROVED"),
                ("b", "APPROVED"),
                ("b", "REQUEST_CHANGES")
            ]),
            (1, true)
        );
        assert_eq!(sum(&[("a", "APPROVED"), ("a", "DISMISSED")]), (0, false));
    }
}

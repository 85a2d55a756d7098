//! Pull requests on GitHub, GitLab, Gitea and Forgejo.

mod api;
mod cache;
mod dialect;
mod pull_request;
mod reviews;

pub use api::Error;
use jiff::Timestamp;
use reqwest::{Method, StatusCode};
use serde_json::{Value, json};

use super::login::Login;
use super::outbound::Outbound;
use api::Api;
pub use cache::Cache;
use dialect::Dialect;
use pull_request::time;
pub use pull_request::{PullRequest, State};
pub use reviews::Reviews;
use tidegate_api::kardinal::GitProvider;

/// GitHub refuses a longer description of a commit status.
const MAX_DESCRIPTION_CHARS: usize = 130;

/// A check on a commit, which a branch's protection can require.
pub struct CommitStatus<'a> {
    pub name: &'a str,
    /// It is shown as pending until it passes.
    pub passes: bool,
    pub description: &'a str,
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
    pub async fn connect(
        outbound: &Outbound,
        cache: &Cache,
        provider: GitProvider,
        git_url: &str,
        login: &Login,
    ) -> Result<Self, Error> {
        let dialect = Dialect::from(provider);
        let locations = dialect.locate(git_url).ok_or(Error::Address)?;
        let at = |index: usize| {
            let (base, repository) = locations.get(index).ok_or(Error::Address)?;
            let credential = dialect.credential(&login.password);
            Ok::<_, Error>(Self {
                api: Api::new(outbound, cache, base, credential, &login.ca)?,
                dialect,
                repository: repository.clone(),
            })
        };
        let key = cache::key(&login.password, git_url);
        if let Some(index) = (locations.len() == 1)
            .then_some(0)
            .or(cache.0.locations.get(&key))
        {
            return at(index);
        }
        let sample = format!("{}?per_page=1", dialect.collection());
        for index in 0..locations.len() {
            let host = at(index)?;
            match host.api.call(Method::GET, &sample, None).await {
                Ok(Value::Array(_)) => {
                    cache.0.locations.insert(key, index, 0);
                    return Ok(host);
                }
                Err(error) if error.is_transient() => return Err(error),
                _ => {}
            }
        }
        // Its next call says what is wrong.
        at(0)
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
        let item = self.api.call(Method::GET, &path, None).await?;
        let request = self.dialect.pull_request(&item)?;
        if request.state != State::Closed {
            return Ok(request);
        }
        // An answer put together during a merge can show it closed and not yet merged.
        let item = self.api.call(Method::GET, &path, None).await?;
        self.dialect.pull_request(&item)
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

    /// Gives the newest commit of `request` this status, unless that was the last one sent.
    pub async fn set_status(
        &self,
        request: &PullRequest,
        status: &CommitStatus<'_>,
    ) -> Result<(), Error> {
        let commit = &request.head_commit;
        if commit.is_empty() || !commit.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err(Error::Unexpected);
        }
        let description =
            tidegate_api::text::one_line(status.description, MAX_DESCRIPTION_CHARS, "...");
        let state = if status.passes { "success" } else { "pending" };
        let mut body = json!({"state": state, "context": status.name, "description": description});
        if self.dialect == Dialect::GitLab {
            body["ref"] = request.branch.as_str().into();
        }
        let path = format!("statuses/{commit}");
        let (statuses, key) = (&self.api.tables().statuses, self.api.key(&path));
        if statuses.get(&key) == Some(body.to_string()) {
            return Ok(());
        }
        // A request that fails may still have taken effect.
        statuses.insert(key, String::new(), 0);
        match self.api.call(Method::POST, &path, Some(&body)).await {
            // GitLab has no other answer for a status that is pending already.
            Err(Error::Status(StatusCode::BAD_REQUEST, message))
                if !status.passes && message.contains("Cannot transition status") => {}
            outcome => drop(outcome?),
        }
        statuses.insert(key, body.to_string(), 0);
        Ok(())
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

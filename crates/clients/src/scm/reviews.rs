//! Which reviews count: those of people who may approve, and approvals only of the newest commit.

use std::collections::BTreeMap;

use jiff::Timestamp;
use reqwest::{Method, StatusCode};
use serde_json::Value;

use super::dialect::Dialect;
use super::pull_request::{PullRequest, time};
use super::{Error, Host};
use tidegate_api::json::{items, text};

/// Anyone may review a public repository, so only this many outsiders' rights are looked up.
const MAX_OUTSIDERS: usize = 20;

/// Each reviewer's last verdict, summed up.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Reviews {
    pub approvals: i64,
    pub wants_changes: bool,
}

impl Host {
    pub async fn reviews(&self, request: &PullRequest) -> Result<Reviews, Error> {
        if self.dialect == Dialect::GitLab {
            return self.gitlab_reviews(request).await;
        }
        let path = format!("pulls/{}/reviews", request.number);
        let listed = self.api.list(&path, &[], &|_| false).await?;
        let (mut sum, mut outsiders) = (Reviews::default(), 0);
        for (reviewer, review) in verdicts(&listed, &request.head_commit) {
            let association = text(&review["author_association"]);
            let is_member = matches!(association, "OWNER" | "MEMBER" | "COLLABORATOR");
            outsiders += usize::from(!is_member);
            let counts = match self.dialect {
                Dialect::Gitea => review["official"] == true,
                _ if !is_member && outsiders > MAX_OUTSIDERS => false,
                // A member may have read access only, and an app's token sees a private member as an outsider.
                _ => self.may_write(reviewer).await?.unwrap_or(is_member),
            };
            let approves = review["state"] == "APPROVED";
            sum.approvals += i64::from(counts && approves);
            sum.wants_changes |= counts && !approves;
        }
        Ok(sum)
    }

    /// Whether a GitHub user may push to the repository. `None` if this token may not ask.
    async fn may_write(&self, user: &str) -> Result<Option<bool>, Error> {
        let user = String::from_iter(url::form_urlencoded::byte_serialize(user.as_bytes()));
        let path = format!("collaborators/{user}/permission");
        match self.api.call(Method::GET, &path, None).await {
            Err(Error::Status(StatusCode::FORBIDDEN | StatusCode::NOT_FOUND, _)) => Ok(None),
            answer => Ok(answer?["permission"]
                .as_str()
                .map(|permission| matches!(permission, "admin" | "write"))),
        }
    }

    /// GitLab takes approvals only from those who may give them, but can keep them through a push.
    async fn gitlab_reviews(&self, request: &PullRequest) -> Result<Reviews, Error> {
        let path = format!("merge_requests/{}/approvals", request.number);
        let state = self.api.call(Method::GET, &path, None).await?;
        let mut approvals = Vec::from_iter(items(&state["approved_by"]));
        if !approvals.is_empty()
            && let Some(pushed) = last_push(&self.gitlab_list(request, "versions").await?, request)
        {
            // Older releases give an approval's time only in a note.
            let notes = match approvals
                .iter()
                .all(|entry| entry["approved_at"].is_string())
            {
                true => Vec::new(),
                false => self.gitlab_list(request, "notes").await?,
            };
            approvals.retain(|approval| approved_at(approval, &notes) > Some(pushed));
        }
        let reviewers = self.gitlab_list(request, "reviewers").await?;
        let mut states = reviewers.iter().map(|reviewer| text(&reviewer["state"]));
        Ok(Reviews {
            approvals: approvals.len() as i64,
            wants_changes: request.wants_changes
                || states.any(|state| state == "requested_changes"),
        })
    }

    /// A list below a merge request. One that this release of GitLab lacks is empty.
    async fn gitlab_list(&self, request: &PullRequest, name: &str) -> Result<Vec<Value>, Error> {
        let path = format!("merge_requests/{}/{name}", request.number);
        match self.api.list(&path, &[], &|_| false).await {
            Err(Error::Status(StatusCode::NOT_FOUND, _)) => Ok(Vec::new()),
            listed => listed,
        }
    }
}

/// Each reviewer's last approval or request for changes, from reviews listed oldest first. A comment
/// changes nothing. A dismissal withdraws the verdict, and so does a commit after an approval.
fn verdicts<'a>(reviews: &'a [Value], head: &str) -> BTreeMap<&'a str, &'a Value> {
    let mut verdicts = BTreeMap::new();
    for review in reviews {
        let reviewer = text(&review["user"]["login"]);
        let stands = review["dismissed"] != true && !reviewer.is_empty();
        let is_current = review["commit_id"] == head && review["stale"] != true;
        match text(&review["state"]) {
            "APPROVED" if stands && is_current => verdicts.insert(reviewer, review),
            "CHANGES_REQUESTED" | "REQUEST_CHANGES" if stands => verdicts.insert(reviewer, review),
            "APPROVED" | "REQUEST_CHANGES" | "DISMISSED" => verdicts.remove(reviewer),
            _ => None,
        };
    }
    verdicts
}

/// When the merge request's commit replaced another. `None` if it never had another.
fn last_push(versions: &[Value], request: &PullRequest) -> Option<Timestamp> {
    let created = |version: &Value| time(&version["created_at"]);
    let is_current = |version: &&Value| version["head_commit_sha"] == *request.head_commit;
    let others = versions.iter().filter(|version| !is_current(version));
    let replaced = others.map(created).max()?;
    let current = versions.iter().filter(is_current).filter_map(created);
    // GitLab records a version some time after the push.
    let first = current.filter(|at| Some(*at) >= replaced).min();
    Some(first.unwrap_or(Timestamp::MAX))
}

fn approved_at(approval: &Value, notes: &[Value]) -> Option<Timestamp> {
    let own = notes.iter().filter(|note| {
        note["system"] == true
            && note["body"] == "approved this merge request"
            && note["author"]["username"] == approval["user"]["username"]
    });
    time(&approval["approved_at"]).or(own.filter_map(|note| time(&note["created_at"])).max())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_reviewers_last_verdict_counts_and_an_approval_only_for_its_commit() {
        for (reviews, expected) in [
            (
                "a APPROVED new, a APPROVED new, a COMMENTED new",
                "a APPROVED",
            ),
            (
                "a CHANGES_REQUESTED old, a APPROVED new, b APPROVED new",
                "a APPROVED, b APPROVED",
            ),
            ("b APPROVED new, b REQUEST_CHANGES new", "b REQUEST_CHANGES"),
            ("a APPROVED new, a DISMISSED new", ""),
            (
                "a APPROVED old, b CHANGES_REQUESTED old",
                "b CHANGES_REQUESTED",
            ),
        ] {
            let reviews = Vec::from_iter(reviews.split(", ").map(|review| {
                let words = Vec::from_iter(review.split(' '));
                json!({"user": {"login": words[0]}, "state": words[1], "commit_id": words[2]})
            }));
            let found = verdicts(&reviews, "new").into_iter();
            let found = found.map(|(user, review)| format!("{user} {}", text(&review["state"])));
            assert_eq!(Vec::from_iter(found).join(", "), expected);
        }
    }
}

//! Where the hosts' APIs differ.

use serde_json::Value;
use url::Url;

use super::api::Error;
use super::pull_request::{PullRequest, State, time};
use crate::program::one_line;
use tidegate_api::kardinal::GitProvider;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Dialect {
    GitHub,
    GitLab,
    Gitea,
}

impl From<GitProvider> for Dialect {
    fn from(provider: GitProvider) -> Self {
        match provider {
            GitProvider::Github => Self::GitHub,
            GitProvider::Gitlab => Self::GitLab,
            GitProvider::Gitea | GitProvider::Forgejo => Self::Gitea,
        }
    }
}

impl Dialect {
    /// The repository's possible addresses in the API, each with its name, the likeliest first.
    /// GitLab has several, since a path that it lives under looks like a group.
    pub(super) fn locate(self, git_url: &str) -> Option<Vec<(String, String)>> {
        let url = Url::parse(git_url).ok()?;
        let origin = url.origin().ascii_serialization();
        let path = url.path().trim_matches('/');
        let path = path.strip_suffix(".git").unwrap_or(path);
        let (parent, name) = path.rsplit_once('/')?;
        let (prefix, owner) = parent.split_at(parent.rfind('/').map_or(0, |slash| slash + 1));
        let repository = format!("{owner}/{name}");
        let root = match (self, url.host_str()?) {
            (Self::GitLab, _) => {
                let starts = parent.match_indices('/').map(|(slash, _)| slash + 1);
                let locations = [0].into_iter().chain(starts).map(|start| {
                    let (prefix, project) = path.split_at(start);
                    let id = project.replace('/', "%2F");
                    let address = format!("{origin}/{prefix}api/v4/projects/{id}/");
                    (address, project.to_owned())
                });
                return Some(locations.collect());
            }
            (Self::GitHub, host) if host == "github.com" || host.ends_with(".ghe.com") => {
                format!("https://api.{host}")
            }
            (Self::GitHub, _) => format!("{origin}/{prefix}api/v3"),
            (Self::Gitea, _) => format!("{origin}/{prefix}api/v1"),
        };
        Some(vec![(format!("{root}/repos/{repository}/"), repository)])
    }

    /// The header that carries a token.
    pub(super) fn credential(self, token: &str) -> Option<(&'static str, String)> {
        (!token.is_empty()).then(|| match self {
            Self::GitHub => ("authorization", format!("Bearer {token}")),
            Self::GitLab => ("private-token", token.into()),
            Self::Gitea => ("authorization", format!("token {token}")),
        })
    }

    pub(super) fn collection(self) -> &'static str {
        if self == Self::GitLab {
            "merge_requests"
        } else {
            "pulls"
        }
    }

    /// Whether a pull request comes from `branch` of this repository, and not of a fork.
    pub(super) fn is_from(self, item: &Value, branch: &str) -> bool {
        let (head, base) = (&item["head"], &item["base"]);
        match self {
            Self::GitLab => {
                item["source_branch"] == branch
                    && item["source_project_id"] == item["target_project_id"]
            }
            Self::GitHub => head["ref"] == branch && head["repo"]["id"] == base["repo"]["id"],
            // Gitea's `ref` changes once the branch is deleted.
            Self::Gitea => head["label"] == branch && head["repo_id"] == base["repo_id"],
        }
    }

    pub(super) fn pull_request(self, item: &Value) -> Result<PullRequest, Error> {
        let first = |pointers: &[&str]| {
            one_line(
                pointers
                    .iter()
                    .find_map(|pointer| item.pointer(pointer)?.as_str())
                    .unwrap_or_default(),
            )
        };
        let number = if self == Self::GitLab {
            &item["iid"]
        } else {
            &item["number"]
        };
        let merged_at = time(&item["merged_at"]);
        let state = match item["state"].as_str().ok_or(Error::Unexpected)? {
            "merged" => State::Merged,
            "closed" if merged_at.is_some() || item["merged"] == true => State::Merged,
            "closed" => State::Closed,
            _ => State::Open,
        };
        // GitLab has no merge commit after a fast-forward, and GitHub names a trial one while open.
        let merge_commit = first(&["/merge_commit_sha", "/squash_commit_sha", "/sha"]);
        Ok(PullRequest {
            number: number.as_i64().ok_or(Error::Unexpected)?,
            url: first(&["/html_url", "/web_url"]),
            state,
            merged_at,
            merged_by: first(&[
                "/merge_user/username",
                "/merged_by/username",
                "/merged_by/login",
            ]),
            merge_commit: if state == State::Merged {
                merge_commit
            } else {
                String::new()
            },
            head_commit: first(&["/head/sha", "/sha"]),
            branch: first(&["/source_branch", "/head/ref"]),
            wants_changes: item["detailed_merge_status"] == "requested_changes",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_api_is_found_from_the_git_url() {
        for (dialect, git, api) in [
            (
                Dialect::GitHub,
                "https://github.com/a/b.git",
                "https://api.github.com/repos/a/b/",
            ),
            (
                Dialect::GitHub,
                "https://me@git.test:8443/a/b/",
                "https://git.test:8443/api/v3/repos/a/b/",
            ),
            (
                Dialect::GitLab,
                "https://git.test/a/b/c.git",
                "https://git.test/api/v4/projects/a%2Fb%2Fc/",
            ),
            (
                Dialect::Gitea,
                "http://git.test/git/a/b.git",
                "http://git.test/git/api/v1/repos/a/b/",
            ),
        ] {
            assert_eq!(dialect.locate(git).unwrap()[0].0, api);
        }
        assert_eq!(Dialect::Gitea.locate("https://git.test/a.git"), None);
    }
}

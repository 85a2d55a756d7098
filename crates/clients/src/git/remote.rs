//! Fetching and pushing.

use std::net::IpAddr;
use std::time::{Duration, Instant};

use sha2::{Digest, Sha256};
use url::Host;

use super::error::Error;
use super::repository::{Fetched, Repository, hash, is_hash, value};
use super::stderr;
use crate::cause;
use crate::outbound::UrlError;
use crate::program::{Output, one_line};

const FETCH: [&str; 5] = [
    "fetch",
    "--quiet",
    "--no-tags",
    "--no-write-fetch-head",
    "--no-recurse-submodules",
];
/// Each further fetch of history goes back this many times as far. Git takes `i32::MAX` for all of it.
const DEPTH_FACTOR: i32 = 8;

impl Repository {
    /// The commit at the head of `branch`, or of the default branch when that is empty.
    /// An answer younger than `max_age` is reused, so many readers cost one fetch.
    pub async fn branch(&self, branch: &str, max_age: Duration) -> Result<String, Error> {
        match branch {
            "" => self.fetch("HEAD", "default branch", max_age).await,
            _ => {
                self.fetch(&branch_ref(branch)?, &format!("branch {branch:?}"), max_age)
                    .await
            }
        }
    }

    /// The commit that a branch, else a tag, else a hash names. Empty is the default branch.
    pub async fn revision(&self, revision: &str, max_age: Duration) -> Result<String, Error> {
        let requested_at = Instant::now();
        if revision.is_empty() || revision == "HEAD" {
            return self.branch("", max_age).await;
        }
        if revision.len() >= 40 && is_hash(revision) {
            return self.commit(revision).await;
        }
        let what = format!("branch, tag or commit {revision:?}");
        let branch = branch_ref(revision).map_err(|_| Error::Missing(what.clone()))?;
        let mut names = match revision.starts_with("refs/") {
            true => vec![revision.to_owned()],
            false => vec![branch, format!("refs/tags/{revision}")],
        };
        {
            // Try the kind of ref that matched last time first, so that polling costs one fetch.
            let fetched = &self.fetched.lock().await.heads;
            if let Some((commit, _)) = fetched.get(revision).filter(|_| is_hash(revision)) {
                return Ok(commit.clone());
            }
            names.sort_by_key(|name| !fetched.contains_key(name));
        }
        for name in names {
            // Time spent waiting for the lock does not count against `max_age`.
            match self
                .fetch(&name, &what, max_age + requested_at.elapsed())
                .await
            {
                Err(Error::Missing(_)) => {}
                found => return found,
            }
        }
        if !is_hash(revision) {
            return Err(Error::Missing(what));
        }
        let commit = self.commit(revision).await?;
        let found = (commit.clone(), Instant::now());
        let heads = &mut self.fetched.lock().await.heads;
        heads.insert(revision.into(), found);
        Ok(commit)
    }

    /// The whole hash of a commit on any branch or tag. Fetches only if it is not here yet.
    pub async fn commit(&self, commit: &str) -> Result<String, Error> {
        let name = format!("{}^{{commit}}", hash(commit)?);
        let find = || value(self.git(&["rev-parse", "--quiet", "--verify", &name]));
        if let Ok(found) = find().await {
            return Ok(found);
        }
        let fetched = self.fetched.lock().await;
        // Never by its hash, since a host also serves the commits of forks that way.
        let all = [
            "+refs/heads/*:refs/all/heads/*",
            "+refs/tags/*:refs/all/tags/*",
        ];
        let mut depth = fetched.depth;
        loop {
            self.fetch_refs(&all, depth, "branch").await?;
            if let Ok(found) = find().await {
                return Ok(found);
            }
            if depth == i32::MAX || self.boundary()?.is_empty() {
                return Err(Error::Missing(format!("commit {commit}")));
            }
            depth = depth.saturating_mul(DEPTH_FACTOR);
        }
    }

    /// Fetches more history of the refs that were fetched before. False if there is no more.
    pub(super) async fn deepen(&self, fetched: &mut Fetched) -> Result<bool, Error> {
        if fetched.depth == i32::MAX || self.boundary()?.is_empty() {
            return Ok(false);
        }
        let depth = fetched.depth.saturating_mul(DEPTH_FACTOR);
        for name in fetched.refs.clone() {
            let refspec = format!("+{name}:{}", local_ref(&name));
            match self.fetch_refs(&[&refspec], depth, &name).await {
                Err(Error::Missing(_)) => _ = fetched.refs.remove(&name),
                outcome => outcome?,
            }
        }
        fetched.depth = depth;
        Ok(true)
    }

    /// The name of the branch that the host checks out by default.
    pub async fn default_branch(&self) -> Result<String, Error> {
        let listed = self
            .run_remote(&["ls-remote", "--symref", "--", self.url.as_str(), "HEAD"])
            .await?;
        let text = succeeded(listed, "default branch")?;
        let name = text.lines().find_map(|line| {
            line.strip_prefix("ref: refs/heads/")?
                .strip_suffix("\tHEAD")
        });
        Ok(name
            .ok_or_else(|| Error::Missing("default branch".into()))?
            .into())
    }

    /// Moves `branch` forward to `commit`, or creates it. Never forces.
    pub async fn push(&self, commit: &str, branch: &str) -> Result<(), Error> {
        let target = branch_ref(branch)?;
        let refspec = format!("{}:{target}", hash(commit)?);
        let output = self
            .run_remote(&["push", "--porcelain", "--", self.url.as_str(), &refspec])
            .await?;
        self.fetched
            .lock()
            .await
            .heads
            .retain(|name, _| *name != target && name != "HEAD");
        let report = String::from_utf8_lossy(&output.stdout);
        let Some(rejection) = report.lines().find(|line| line.starts_with('!')) else {
            return succeeded(output, "branch").map(drop);
        };
        let reason = rejection.rsplit('\t').next().unwrap_or_default();
        let message = one_line(&format!("{reason} {}", output.stderr));
        Err(stderr::push_error(message))
    }

    async fn fetch(&self, name: &str, what: &str, max_age: Duration) -> Result<String, Error> {
        let requested_at = Instant::now();
        let mut fetched = self.fetched.lock().await;
        // A fetch that began while this call waited is as good as its own.
        if let Some((commit, _)) = fetched
            .heads
            .get(name)
            .filter(|(_, began)| *began + max_age >= requested_at)
        {
            return Ok(commit.clone());
        }
        let began = Instant::now();
        let local = local_ref(name);
        self.fetch_refs(&[&format!("+{name}:{local}")], fetched.depth, what)
            .await?;
        let commit =
            value(self.git(&["rev-parse", "--verify", &format!("{local}^{{commit}}")])).await?;
        fetched.heads.insert(name.into(), (commit.clone(), began));
        fetched.refs.insert(name.into());
        Ok(commit)
    }

    async fn fetch_refs(&self, refspecs: &[&str], depth: i32, what: &str) -> Result<(), Error> {
        let limit = format!("--depth={depth}");
        // Pruning lets a pattern bring a branch `a/b` in the place of a deleted `a`.
        let has_pattern = refspecs.iter().any(|refspec| refspec.ends_with('*'));
        let prune = if has_pattern { "--prune" } else { "--no-prune" };
        let url = [prune, "--", self.url.as_str()];
        let shallow = [&FETCH[..], &[&limit], &url, refspecs].concat();
        let mut output = self.run_remote(&shallow).await?;
        if !output.succeeded && stderr::lacks_shallow_fetch(&output.stderr) {
            let whole = [&FETCH[..], &url, refspecs].concat();
            output = self.run_remote(&whole).await?;
        }
        succeeded(output, what).map(drop)
    }

    /// Runs git against the host, at the addresses that the policy has just checked.
    async fn run_remote(&self, args: &[&str]) -> Result<Output, Error> {
        let mut settings = vec![
            ("http.lowSpeedLimit", "1".to_owned()),
            ("http.lowSpeedTime", "30".to_owned()),
        ];
        let lookup_error = |error: std::io::Error| match cause::find::<UrlError>(&error) {
            Some(rejection) => Error::Refused(rejection.clone()),
            None => Error::Unreachable(error.to_string()),
        };
        if let Some(proxy) = self.outbound.proxy.route(&self.url) {
            let proxy = proxy.map_err(|error| Error::Unreachable(error.to_string()))?;
            if let Some(name) = self.url.domain() {
                (self.outbound.check_proxied(name).await).map_err(lookup_error)?;
            }
            // Without a port, curl would take 1080.
            let port = proxy.port_or_known_default().unwrap_or_default();
            let address = format!("{}:{port}", &proxy[..url::Position::AfterHost]);
            settings.push(("http.proxy", address));
        } else if let Some(Host::Domain(name)) = self.url.host() {
            let found = self.outbound.resolve(name).await.map_err(lookup_error)?;
            let addresses = found.iter().map(|address| match address.ip() {
                IpAddr::V4(ip) => ip.to_string(),
                IpAddr::V6(ip) => format!("[{ip}]"),
            });
            let port = self.url.port_or_known_default().unwrap_or_default();
            settings.push((
                "http.curloptResolve",
                format!("{name}:{port}:{}", Vec::from_iter(addresses).join(",")),
            ));
        }
        settings.extend(
            self.login
                .basic()
                .map(|value| ("http.extraHeader", format!("Authorization: {value}"))),
        );
        if !self.login.ca.is_empty() {
            settings.push((
                "http.sslCAInfo",
                self.folder.join("ca.crt").display().to_string(),
            ));
        }
        if self.login.is_insecure {
            settings.push(("http.sslVerify", "false".into()));
        }
        Ok(self
            .configured(&settings, args)
            .uses_network()
            .output()
            .await?)
    }
}

/// Where a remote ref is kept. It is named by a hash, because git cannot hold both `a` and `a/b`.
fn local_ref(name: &str) -> String {
    format!("refs/seen/{}", hex::encode(Sha256::digest(name)))
}

/// What git printed, or the cause of its failure. `what` is the thing that was asked for.
fn succeeded(output: Output, what: &str) -> Result<String, Error> {
    if output.succeeded {
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    } else {
        Err(stderr::remote_error(output.stderr, what))
    }
}

/// A branch's full ref. Names that git-check-ref-format refuses are refused, since they could
/// change the meaning of a refspec.
fn branch_ref(branch: &str) -> Result<String, Error> {
    let is_part =
        |part: &str| !part.is_empty() && !part.starts_with('.') && !part.ends_with(".lock");
    let is_plain = branch.split('/').all(is_part)
        && !branch.contains(|c: char| c.is_control() || " ~^:?*[\\".contains(c))
        && !branch.contains("..")
        && !branch.contains("@{")
        && !branch.ends_with('.');
    is_plain
        .then(|| format!("refs/heads/{branch}"))
        .ok_or_else(|| Error::BadBranch(branch.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_branch_name_cannot_become_a_refspec() {
        assert_eq!(
            branch_ref("--all/$(x);y").unwrap(),
            "refs/heads/--all/$(x);y"
        );
        for name in [
            "", "a:b", "*", "a..b", "a b", "a/", "a.lock/b", "a@{1}", "a\n",
        ] {
            assert!(
                matches!(branch_ref(name), Err(Error::BadBranch(_))),
                "{name:?}"
            );
        }
    }
}

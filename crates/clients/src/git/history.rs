//! Questions about history. Each fetches further back until the answer cannot depend on what is missing.
//!
//! Each holds the lock of fetches while it looks, since a fetch moves the boundary of what is known.

use std::collections::HashSet;
use std::io::ErrorKind;

use jiff::Timestamp;

use super::error::Error;
use super::repository::{Repository, hash, value};

impl Repository {
    /// The newest commit up to `head`, made after `since`, whose message holds `text`.
    pub async fn find(
        &self,
        head: &str,
        text: &str,
        since: Timestamp,
    ) -> Result<Option<String>, Error> {
        let (head, grep) = (hash(head)?, format!("--grep={text}"));
        let since = format!("--max-age={}", since.as_second());
        loop {
            let mut fetched = self.fetched.lock().await;
            let found = self
                .first(&["--fixed-strings", &grep, &since, head])
                .await?;
            if found.is_some()
                || !self.is_cut(&[&since, head]).await?
                || !self.deepen(&mut fetched).await?
            {
                return Ok(found);
            }
        }
    }

    /// The newest commit up to `head` that changes a path matching `glob`.
    pub async fn last_change(&self, head: &str, glob: &str) -> Result<Option<String>, Error> {
        let (head, paths) = (hash(head)?, format!(":(glob){glob}"));
        loop {
            let mut fetched = self.fetched.lock().await;
            let found = self.first(&["--first-parent", head, "--", &paths]).await?;
            // A commit whose parent is missing seems to add every file.
            let boundary = self.boundary()?;
            let is_doubtful = found.as_ref().is_some_and(|found| boundary.contains(found));
            if !is_doubtful || !self.deepen(&mut fetched).await? {
                return Ok(found);
            }
        }
    }

    /// Whether `later` is `commit` or descends from it. Both must be on a branch that has been fetched.
    pub async fn contains(&self, later: &str, commit: &str) -> Result<bool, Error> {
        let (later, commit) = (hash(later)?, hash(commit)?);
        let excluded = format!("^{commit}");
        loop {
            let mut fetched = self.fetched.lock().await;
            let ancestry = self.git(&["merge-base", "--is-ancestor", commit, later]);
            if ancestry.output().await?.succeeded {
                return Ok(true);
            }
            // If history reaches back to `commit`, a `later` that is missing is older, or another repository's.
            let holders = self.git(&["for-each-ref", "--count=1", "--contains", commit]);
            let is_reached = !holders.output().await?.stdout.is_empty();
            let is_certain = is_reached && !self.is_cut(&[later, &excluded]).await?;
            if is_certain || !self.deepen(&mut fetched).await? {
                return Ok(false);
            }
        }
    }

    /// The first parent of a commit on a branch that has been fetched.
    pub async fn parent(&self, commit: &str) -> Result<Option<String>, Error> {
        let name = format!("{}^", hash(commit)?);
        loop {
            let mut fetched = self.fetched.lock().await;
            let parent = self.git(&["rev-parse", "--quiet", "--verify", &name]);
            let parent = value(parent).await.ok();
            if parent.is_some() || !self.deepen(&mut fetched).await? {
                return Ok(parent);
            }
        }
    }

    /// The commits whose parents have not been fetched.
    pub(super) fn boundary(&self) -> Result<HashSet<String>, Error> {
        match std::fs::read_to_string(self.folder.join("shallow")) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(HashSet::new()),
            listed => Ok(listed?.lines().map(String::from).collect()),
        }
    }

    /// Whether the commits that `range` selects include one whose parents have not been fetched.
    async fn is_cut(&self, range: &[&str]) -> Result<bool, Error> {
        let boundary = self.boundary()?;
        let commits = self.git(&[&["rev-list", "--ignore-missing"], range].concat());
        let commits = value(commits).await?;
        Ok(commits.lines().any(|commit| boundary.contains(commit)))
    }

    async fn first(&self, args: &[&str]) -> Result<Option<String>, Error> {
        let found = value(self.git(&[&["rev-list", "-1"], args].concat())).await?;
        Ok(Some(found).filter(|commit| !commit.is_empty()))
    }
}

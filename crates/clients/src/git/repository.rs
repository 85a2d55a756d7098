//! A bare local copy of one remote repository, and how git is run in it.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use super::error::Error;
use super::folder::Folder;
use crate::login::Login;
use crate::outbound::Outbound;
use crate::program::Program;

/// One remote repository and its local copy.
pub struct Repository {
    pub(super) url: url::Url,
    pub(super) login: Login,
    pub(super) outbound: Outbound,
    pub(super) folder: PathBuf,
    /// Locked while fetching.
    pub(super) fetched: tokio::sync::Mutex<Fetched>,
    pub(super) writing: tokio::sync::Mutex<()>,
    pub(super) _cache: Arc<Folder>,
}

/// What the local copy holds.
pub(super) struct Fetched {
    /// The commit that each ref resolved to, and when it was fetched.
    pub heads: HashMap<String, (String, Instant)>,
    /// The remote refs that have been fetched by name.
    pub refs: BTreeSet<String>,
    /// How many commits of each ref are fetched. It never shrinks.
    pub depth: i32,
}

impl Default for Fetched {
    fn default() -> Self {
        Self {
            heads: HashMap::new(),
            refs: BTreeSet::new(),
            depth: 1,
        }
    }
}

impl Repository {
    /// Hold this from fetch to push, so that writers in this process queue instead of racing.
    pub async fn take_turn(&self) -> tokio::sync::MutexGuard<'_, ()> {
        self.writing.lock().await
    }

    pub(super) fn git(&self, args: &[&str]) -> Program {
        self.configured(&[], args)
    }

    /// A git command with extra settings. They go in variables, since some are credentials.
    pub(super) fn configured(&self, settings: &[(&str, String)], args: &[&str]) -> Program {
        const ALWAYS: [(&str, &str); 6] = [
            ("core.hooksPath", "/dev/null"),
            ("core.fsync", "none"),
            ("gc.autoDetach", "false"),
            ("maintenance.autoDetach", "false"),
            ("http.followRedirects", "false"),
            ("submodule.recurse", "false"),
        ];
        let all = ALWAYS
            .into_iter()
            .chain(settings.iter().map(|(key, value)| (*key, value.as_str())));
        let git = Program::new("git", &self.folder)
            .args(args)
            .env("GIT_DIR", &self.folder)
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("GIT_CONFIG_GLOBAL", "/dev/null")
            .env("GIT_TERMINAL_PROMPT", "0")
            .env("GIT_ALLOW_PROTOCOL", "http:https")
            .env(
                "GIT_CONFIG_COUNT",
                (ALWAYS.len() + settings.len()).to_string(),
            );
        all.enumerate().fold(git, |git, (index, (key, value))| {
            git.env(format!("GIT_CONFIG_KEY_{index}"), key)
                .env(format!("GIT_CONFIG_VALUE_{index}"), value)
        })
    }
}

impl Drop for Repository {
    fn drop(&mut self) {
        _ = std::fs::remove_dir_all(&self.folder);
    }
}

/// What a command printed, as one trimmed value.
pub(super) async fn value(git: Program) -> Result<String, Error> {
    Ok(String::from_utf8_lossy(&git.run().await?).trim().to_owned())
}

pub(super) fn is_hash(text: &str) -> bool {
    (4..=64).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Keeps text that should be an object's id from being read as an option.
pub(super) fn hash(text: &str) -> Result<&str, Error> {
    is_hash(text)
        .then_some(text)
        .ok_or_else(|| Error::BadHash(text.into()))
}

//! The real git, on bare repositories that all users of one address and login share.
//!
//! Only HTTP and HTTPS are spoken, to addresses that the outbound policy has checked. No hook,
//! filter or submodule runs. Files are read and written as objects, so no link is ever followed.

mod cache;
mod remote;
mod tree;

use std::path::PathBuf;
use std::sync::Arc;

pub use cache::Git;
pub use tree::{Author, File};

use super::login::Login;
use super::outbound::{Outbound, Refusal};
use super::program::{self, Program};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the git URL is refused: {0}")]
    Refused(#[from] Refusal),
    #[error("the git host refused the credentials, or wants some and no Secret is named")]
    Denied,
    #[error("the git host has no such repository, or hides it from these credentials")]
    NoRepository,
    #[error("the repository has no {0}")]
    Missing(String),
    #[error("{0}")]
    Invalid(String),
    #[error("the git host rejected the push: {0}")]
    Rejected(String),
    /// Someone else pushed first.
    #[error("the branch has moved")]
    Moved,
    #[error("cannot reach the git host: {0}")]
    Unreachable(String),
    #[error(transparent)]
    Program(#[from] program::Error),
    #[error("cannot use the git cache: {0}")]
    Io(#[from] std::io::Error),
}

impl Error {
    /// Whether the same call may succeed later with nothing changed.
    pub fn is_transient(&self) -> bool {
        matches!(
            self,
            Self::Moved
                | Self::Unreachable(_)
                | Self::Io(_)
                | Self::Program(program::Error::Timeout(_))
        )
    }
}

/// One remote repository and its local copy.
pub struct Repository {
    url: url::Url,
    login: Login,
    outbound: Outbound,
    folder: PathBuf,
    /// What each name resolved to, and when it was asked. Held while fetching.
    fetched: tokio::sync::Mutex<remote::Fetched>,
    writing: tokio::sync::Mutex<()>,
    _cache: Arc<cache::Folder>,
}

impl Repository {
    /// Hold this from fetch to push, so that writers in this process queue instead of racing.
    pub async fn take_turn(&self) -> tokio::sync::MutexGuard<'_, ()> {
        self.writing.lock().await
    }

    fn git(&self, args: &[&str]) -> Program {
        self.configured(&[], args)
    }

    /// Settings go in variables, since some are credentials.
    fn configured(&self, settings: &[(&str, String)], args: &[&str]) -> Program {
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
async fn value(git: Program) -> Result<String, Error> {
    Ok(String::from_utf8_lossy(&git.run().await?).trim().to_owned())
}

fn is_hash(text: &str) -> bool {
    (4..=64).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Keeps text that should be an object's id from being read as an option.
fn hash(text: &str) -> Result<&str, Error> {
    is_hash(text)
        .then_some(text)
        .ok_or_else(|| Error::Invalid(format!("{text:?} is not a commit's hash")))
}

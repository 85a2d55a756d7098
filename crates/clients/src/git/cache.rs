//! Where local copies live, who shares one, and when it goes.

use std::collections::HashMap;
use std::fs;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::Mutex;

use super::error::Error;
use super::folder::Folder;
use super::repository::Repository;
use crate::login::Login;
use crate::outbound::Outbound;

const IDLE_LIMIT: Duration = Duration::from_secs(3600);

/// The cache. It touches the disk only once a repository is opened.
pub struct Git {
    outbound: Outbound,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    folder: Option<Arc<Folder>>,
    /// The login is part of the key, so nobody reads what another's credentials fetched.
    open: HashMap<(String, Login), (Arc<Repository>, Instant)>,
}

impl Git {
    pub fn new(outbound: &Outbound) -> Self {
        Self {
            outbound: outbound.clone(),
            state: Mutex::default(),
        }
    }

    /// The local copy for this URL and login, created empty on first use. Nothing is fetched yet.
    pub async fn open(&self, url: &str, login: &Login) -> Result<Arc<Repository>, Error> {
        let url = self.outbound.url(url)?;
        if url.password().is_some() {
            return Err(Error::PasswordInUrl);
        }
        let key = (url.to_string(), login.clone());
        let mut state = self.state.lock().await;
        state
            .open
            .retain(|_, (_, used)| used.elapsed() < IDLE_LIMIT);
        if let Some((repository, used)) = state.open.get_mut(&key) {
            *used = Instant::now();
            return Ok(repository.clone());
        }
        let cache = match state.folder.clone() {
            Some(folder) => folder,
            None => state.folder.insert(Arc::new(Folder::claim()?)).clone(),
        };
        let repository = Arc::new(Repository {
            url,
            login: login.clone(),
            outbound: self.outbound.clone(),
            folder: tempfile::tempdir_in(cache.root.path())?.keep(),
            fetched: Mutex::default(),
            writing: Mutex::default(),
            _cache: cache,
        });
        repository
            .git(&["init", "--quiet", "--bare", "--template="])
            .run()
            .await?;
        if !login.ca.is_empty() {
            fs::write(repository.folder.join("ca.crt"), &login.ca)?;
        }
        state.open.insert(key, (repository.clone(), Instant::now()));
        Ok(repository)
    }
}

//! Where local copies live, who shares one, and when it goes.

use std::collections::HashMap;
use std::fs;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tempfile::TempDir;
use tokio::sync::Mutex;

use super::{Error, Repository};
use crate::login::Login;
use crate::outbound::Outbound;

const PREFIX: &str = "tidegate-git-";
const LOCK: &str = "lock";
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

    /// Connects to nothing yet.
    pub async fn open(&self, url: &str, login: &Login) -> Result<Arc<Repository>, Error> {
        let url = self.outbound.url(url)?;
        if url.password().is_some() {
            return Err(Error::Invalid(
                "the git URL must not hold a password".into(),
            ));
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

/// This process's folder. Its lock tells other processes that it is in use.
pub(super) struct Folder {
    root: TempDir,
    _lock: fs::File,
}

impl Folder {
    /// Also removes the folders of killed processes, which a pod's volume would otherwise collect.
    fn claim() -> std::io::Result<Self> {
        for entry in fs::read_dir(std::env::temp_dir())?.flatten() {
            let is_ours = entry.file_name().to_string_lossy().starts_with(PREFIX);
            if is_ours
                && fs::File::open(entry.path().join(LOCK)).is_ok_and(|it| it.try_lock().is_ok())
            {
                _ = fs::remove_dir_all(entry.path());
            }
        }
        let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
        let root = tempfile::Builder::new()
            .prefix(PREFIX)
            .permissions(private)
            .tempdir()?;
        // It gets its name only once it is locked.
        let lock = tempfile::NamedTempFile::new_in(root.path())?;
        lock.as_file().lock()?;
        let lock = lock.persist(root.path().join(LOCK))?;
        Ok(Self { root, _lock: lock })
    }
}

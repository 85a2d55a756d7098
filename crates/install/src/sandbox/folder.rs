//! The folder that holds one sandbox's keys, data, logs and process records.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

pub(super) const KUBECONFIG: &str = "kubeconfig";
pub(super) const SOCKET: &str = "evaluator.sock";

/// Locked while a sandbox runs. Left behind, it marks the other entries as ours.
const LOCK: &str = "sandbox.lock";
const FILES: [&str; 2] = [KUBECONFIG, SOCKET];
const FOLDERS: [&str; 5] = ["credentials", "data", "logs", "processes", "tls"];

/// A folder that no other sandbox can use until this value is dropped.
#[derive(Debug)]
pub(super) struct Folder {
    path: PathBuf,
    _lock: File,
}

impl Folder {
    /// Takes the folder and clears what an earlier sandbox left in it. Nothing else is touched.
    pub(super) fn claim(path: &Path) -> Result<Self> {
        Self::try_claim(path).with_context(|| format!("cannot use {}", path.display()))
    }

    fn try_claim(path: &Path) -> Result<Self> {
        fs::create_dir_all(path)?;
        let path = path.canonicalize()?;
        let exists = |name: &&str| path.join(name).symlink_metadata().is_ok();
        if !exists(&LOCK)
            && let Some(name) = FILES.into_iter().chain(FOLDERS).find(exists)
        {
            bail!("it holds `{name}`, which no sandbox wrote and this one would replace");
        }
        let lock = File::create(path.join(LOCK))?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => bail!("another sandbox is running there"),
            other => other?,
        }
        for name in FILES.into_iter().filter(exists) {
            fs::remove_file(path.join(name))?;
        }
        for name in FOLDERS {
            if exists(&name) {
                fs::remove_dir_all(path.join(name))?;
            }
            DirBuilder::new().mode(0o700).create(path.join(name))?;
        }
        Ok(Self { path, _lock: lock })
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    /// Writes a file that only its owner can read.
    pub(super) fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<()> {
        let path = self.path.join(name);
        OpenOptions::new()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(&path)
            .and_then(|mut file| file.write_all(contents.as_ref()))
            .with_context(|| format!("cannot write {}", path.display()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reuse_clears_only_what_a_sandbox_wrote() {
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join("notes.txt"), "mine").unwrap();
        fs::write(dir.path().join(LOCK), "").unwrap();
        fs::write(dir.path().join(KUBECONFIG), "old").unwrap();
        fs::create_dir_all(dir.path().join("data/etcd")).unwrap();

        Folder::claim(dir.path()).unwrap();

        assert!(dir.path().join("notes.txt").exists());
        assert!(!dir.path().join(KUBECONFIG).exists());
        assert!(!dir.path().join("data/etcd").exists());
    }

    #[test]
    fn a_kubeconfig_of_someone_else_is_kept() {
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join(KUBECONFIG), "precious").unwrap();
        for _ in 0..2 {
            let error = Folder::claim(dir.path()).unwrap_err();
            assert!(format!("{error:#}").contains("it holds `kubeconfig`"));
        }
        assert_eq!(fs::read(dir.path().join(KUBECONFIG)).unwrap(), b"precious");
    }

    #[test]
    fn a_folder_in_use_is_refused_and_left_alone() {
        let dir = tempfile::tempdir().unwrap();
        let first = Folder::claim(dir.path()).unwrap();
        first.write(KUBECONFIG, "live").unwrap();
        let error = Folder::claim(dir.path()).unwrap_err();
        assert!(format!("{error:#}").contains("another sandbox is running"));
        assert!(dir.path().join(KUBECONFIG).exists());
    }
}

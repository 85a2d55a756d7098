//! The temporary folder that holds all local copies.

use std::fs;

use tempfile::TempDir;

const PREFIX: &str = "tidegate-git-";
const LOCK: &str = "lock";

/// This process's folder. Its lock tells other processes that it is in use.
pub(super) struct Folder {
    pub(super) root: TempDir,
    _lock: fs::File,
}

impl Folder {
    /// Creates and locks a folder. Also removes the folders of killed processes,
    /// which would otherwise pile up in a pod's volume.
    pub(super) fn claim() -> std::io::Result<Self> {
        for entry in fs::read_dir(std::env::temp_dir())?.flatten() {
            let is_ours = entry.file_name().to_string_lossy().starts_with(PREFIX);
            if is_ours
                && fs::File::open(entry.path().join(LOCK)).is_ok_and(|lock| lock.try_lock().is_ok())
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

//! Reading and making commits in the local copy.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use tempfile::TempDir;
use walkdir::WalkDir;

use super::error::Error;
use super::repository::{Repository, hash, value};
use crate::program::{self, Program};

/// A small pack can expand to enough files to fill the disk.
const MAX_CHECKOUT_BYTES: u64 = 1 << 30;
const MAX_FILE_BYTES: u64 = 16 << 20;

const PLAIN: &str = "100644";
const EXECUTABLE: &str = "100755";
const LINK: &str = "120000";
const FOLDER: &str = "040000";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct File {
    pub bytes: Vec<u8>,
    pub is_executable: bool,
}

pub struct Author<'a> {
    pub name: &'a str,
    pub email: &'a str,
}

/// One line of `ls-tree --long`.
struct Entry {
    mode: String,
    id: String,
    size: u64,
    path: String,
}

impl Repository {
    /// The file at `path` in a commit or tree, if there is one. A symbolic link is an error.
    pub async fn read(&self, tree: &str, path: &str) -> Result<Option<File>, Error> {
        let listed = self.list(&[hash(tree)?, "--", path]).await?;
        match listed.iter().find(|entry| entry.path == path) {
            Some(entry) => self.file(entry).await.map(Some),
            None => Ok(None),
        }
    }

    /// Whether `path` is a folder, and not a link to one. The empty path is the root.
    pub async fn has_folder(&self, tree: &str, path: &str) -> Result<bool, Error> {
        Ok(path.is_empty()
            || self
                .list(&[hash(tree)?, "--", path])
                .await?
                .iter()
                .any(|entry| entry.mode == FOLDER))
    }

    /// Every file below `folder`, by its path from there. More than `limit` files is an error.
    pub async fn read_folder(
        &self,
        tree: &str,
        folder: &str,
        limit: usize,
    ) -> Result<BTreeMap<String, File>, Error> {
        let listed = self
            .list(&["-r", &format!("{}:{folder}", hash(tree)?)])
            .await?;
        if listed.len() > limit
            || listed.iter().map(|entry| entry.size).sum::<u64>() > MAX_FILE_BYTES
        {
            return Err(Error::FolderTooLarge(limit));
        }
        let mut files = BTreeMap::new();
        for entry in listed {
            files.insert(entry.path.clone(), self.file(&entry).await?);
        }
        Ok(files)
    }

    /// The paths of the text files in `tree` that hold `text`.
    pub async fn search(&self, tree: &str, text: &str) -> Result<Vec<String>, Error> {
        let flags = ["grep", "-I", "-l", "-z", "--fixed-strings", "-e"];
        let output = self
            .git(&[&flags[..], &[text, hash(tree)?]].concat())
            .output()
            .await?;
        // It also fails, silently, when it finds nothing.
        if !output.succeeded && !output.stderr.is_empty() {
            return Err(program::Error::Failed("git", output.stderr).into());
        }
        let listing = String::from_utf8_lossy(&output.stdout);
        let paths = listing
            .split('\0')
            .filter_map(|line| Some(line.split_once(':')?.1.to_owned()));
        Ok(paths.collect())
    }

    /// The paths of all that is below `folder`, from there.
    pub async fn paths(&self, tree: &str, folder: &str) -> Result<Vec<String>, Error> {
        let below = format!("{}:{folder}", hash(tree)?);
        let listed = self.list(&["-r", &below]).await?;
        Ok(listed.into_iter().map(|entry| entry.path).collect())
    }

    /// The tree of `base` with `files` put in, or `None` if it has them already.
    pub async fn write(
        &self,
        base: &str,
        files: &BTreeMap<String, File>,
    ) -> Result<Option<String>, Error> {
        self.replace(base, &[], files).await
    }

    /// As [`Self::write`], but first takes out the paths in `removed`.
    pub async fn replace(
        &self,
        base: &str,
        removed: &[String],
        files: &BTreeMap<String, File>,
    ) -> Result<Option<String>, Error> {
        let scratch = tempfile::tempdir_in(&self.folder)?;
        let indexed = |args: &[&str]| self.indexed(scratch.path(), args);
        indexed(&["read-tree", hash(base)?]).run().await?;
        let before = value(indexed(&["write-tree"])).await?;
        if !removed.is_empty() {
            // An entry of mode 0 removes its path.
            let entry = |path| format!("0 {before}\t{path}\0");
            indexed(&["update-index", "-z", "--index-info"])
                .input(String::from_iter(removed.iter().map(entry)))
                .run()
                .await?;
        }
        for (path, file) in files {
            let id = value(
                self.git(&["hash-object", "-w", "--stdin"])
                    .input(&*file.bytes),
            )
            .await?;
            let mode = if file.is_executable {
                EXECUTABLE
            } else {
                PLAIN
            };
            indexed(&[
                "update-index",
                "--add",
                "--cacheinfo",
                &format!("{mode},{id},{path}"),
            ])
            .run()
            .await?;
        }
        Ok(Some(value(indexed(&["write-tree"])).await?).filter(|after| *after != before))
    }

    /// Makes a commit of `tree` on top of `parent`, and returns its hash.
    pub async fn record(
        &self,
        tree: &str,
        parent: &str,
        author: &Author<'_>,
        message: &str,
    ) -> Result<String, Error> {
        let mut git = self
            .git(&["commit-tree", hash(tree)?, "-p", hash(parent)?])
            .input(message);
        for role in ["AUTHOR", "COMMITTER"] {
            git = git
                .env(format!("GIT_{role}_NAME"), author.name)
                .env(format!("GIT_{role}_EMAIL"), author.email);
        }
        value(git).await
    }

    /// The files of a commit or tree, in a folder of the caller's own. It has no `.git`, and
    /// no link leads out of it.
    pub async fn checkout(&self, tree: &str) -> Result<TempDir, Error> {
        let size: u64 = self
            .list(&["-r", hash(tree)?])
            .await?
            .iter()
            .map(|entry| entry.size)
            .sum();
        if size > MAX_CHECKOUT_BYTES {
            return Err(Error::CheckoutTooLarge);
        }
        let scratch = tempfile::tempdir_in(&self.folder)?;
        let folder = tempfile::tempdir_in(self.folder.parent().unwrap_or(&self.folder))?;
        let git = self.indexed(scratch.path(), &["read-tree", "--reset", "-u", tree]);
        git.env("GIT_WORK_TREE", folder.path()).run().await?;
        let confined = tokio::task::spawn_blocking(move || {
            break_escaping_links(folder.path()).map(|()| folder)
        });
        Ok(confined.await.map_err(std::io::Error::other)??)
    }

    fn indexed(&self, scratch: &Path, args: &[&str]) -> Program {
        self.git(args).env("GIT_INDEX_FILE", scratch.join("index"))
    }

    async fn list(&self, args: &[&str]) -> Result<Vec<Entry>, Error> {
        let git = self.git(&[&["--literal-pathspecs", "ls-tree", "--long", "-z"], args].concat());
        let listing = git.run().await?;
        let parse = |line: &str| {
            let (fields, path) = line.split_once('\t')?;
            let [mode, _, id, size] = Vec::from_iter(fields.split_whitespace())[..] else {
                return None;
            };
            Some(Entry {
                mode: mode.into(),
                id: id.into(),
                size: size.parse().unwrap_or(0),
                path: path.into(),
            })
        };
        Ok(String::from_utf8_lossy(&listing)
            .split('\0')
            .filter_map(parse)
            .collect())
    }

    async fn file(
        &self,
        Entry {
            mode,
            id,
            size,
            path,
        }: &Entry,
    ) -> Result<File, Error> {
        match mode.as_str() {
            _ if *size > MAX_FILE_BYTES => Err(Error::FileTooLarge(path.clone())),
            PLAIN | EXECUTABLE => {
                let bytes = self.git(&["cat-file", "blob", id]).run().await?;
                Ok(File {
                    bytes,
                    is_executable: mode == EXECUTABLE,
                })
            }
            LINK => Err(Error::Symlink(path.clone())),
            _ => Err(Error::NotAFile(path.clone())),
        }
    }
}

/// Replaces each symbolic link that leads outside `root`, or nowhere, with a broken one, so that a
/// reader fails on it. Without the link, a delivery would prune the objects that it once led to.
/// Hidden links are only removed, since no source reads them.
fn break_escaping_links(root: &Path) -> std::io::Result<()> {
    let root = root.canonicalize()?;
    for entry in WalkDir::new(&root) {
        let entry = entry?;
        if entry.path_is_symlink()
            && !entry
                .path()
                .canonicalize()
                .is_ok_and(|target| target.starts_with(&root))
        {
            fs::remove_file(entry.path())?;
            if !entry.file_name().as_encoded_bytes().starts_with(b".") {
                // No tree can hold `.git`.
                std::os::unix::fs::symlink(root.join(".git/absent"), entry.path())?;
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn only_links_that_stay_inside_survive() {
        let outer = tempfile::tempdir().unwrap();
        let root = outer.path().join("checkout");
        fs::create_dir(&root).unwrap();
        fs::write(outer.path().join("private"), "").unwrap();
        fs::write(root.join("file"), "").unwrap();
        for (name, target) in [
            ("inside", "file"),
            ("outside", "../private"),
            ("chain", "outside"),
            ("up", ".."),
        ] {
            symlink(target, root.join(name)).unwrap();
        }
        break_escaping_links(&root).unwrap();
        let mut left: Vec<_> = fs::read_dir(&root)
            .unwrap()
            .map(Result::unwrap)
            .filter(|entry| entry.path().exists())
            .map(|entry| entry.file_name())
            .collect();
        left.sort();
        assert_eq!(left, ["file", "inside"]);
        assert!(root.join("outside").is_symlink());
    }
}

//! The real Kustomize, kept inside a checkout.
//!
//! Kustomize follows a base to any folder and fetches any URL, so every path that a build would
//! load is checked first.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use tidegate_api::failure;
use tidegate_api::json::{items, text};
use tidegate_clients::program::{self, Program, one_line};

/// The names that a kustomization may have.
pub const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// Fields that name files or folders, in a kustomization or a built-in plugin's configuration.
const PATH_FIELDS: [&str; 12] = [
    "resources",
    "bases",
    "components",
    "crds",
    "configurations",
    "patchesstrategicmerge",
    "path",
    "paths",
    "files",
    "envs",
    "env",
    "targetfilepath",
];
/// Fields that hold objects with such fields.
const NESTING_FIELDS: [&str; 6] = [
    "patches",
    "patchesjson6902",
    "replacements",
    "configmapgenerator",
    "secretgenerator",
    "openapi",
];
/// Fields that name or hold plugin configurations.
const PLUGIN_FIELDS: [&str; 3] = ["generators", "transformers", "validators"];

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{file}: {source}")]
    Unsafe { file: String, source: CheckError },
    #[error(transparent)]
    Folder(CheckError),
    #[error("{0}")]
    Build(String),
    #[error(transparent)]
    Program(#[from] program::Error),
}

/// Why a kustomization may not be built.
#[derive(Debug, thiserror::Error)]
pub enum CheckError {
    #[error("{0:?} is not a file or folder in the checkout, or for Fleet in the Bundle")]
    Outside(String),
    #[error("the plugin configuration {0:?} must be a file")]
    PluginNotAFile(String),
    #[error("{0}")]
    Yaml(String),
    #[error(transparent)]
    Read(#[from] std::io::Error),
}

/// The YAML that the kustomization in `folder` yields. `root` must have no link that leaves it.
pub async fn build(root: &Path, folder: &str) -> Result<Vec<u8>, Error> {
    let root = root
        .canonicalize()
        .map_err(|error| Error::Build(error.to_string()))?;
    let mut paths = PathCheck {
        root: root.clone(),
        seen: HashSet::new(),
        pending: Vec::new(),
    };
    let start = format!("./{folder}");
    let checked = tokio::task::spawn_blocking(move || paths.run(&start)).await;
    let target = checked.map_err(|error| Error::Build(error.to_string()))??;
    let output = Program::new("kustomize", &root)
        .args([Path::new("build"), &target])
        .go_memory_mib(super::MAX_RENDERER_MIB)
        .output()
        .await?;
    if output.succeeded {
        return Ok(output.stdout);
    }
    let cause = output.stderr.replace(&format!("{}/", root.display()), "");
    Err(Error::Build(format!("kustomize failed: {cause}")))
}

/// Visits every path that a build would load.
struct PathCheck {
    root: PathBuf,
    seen: HashSet<PathBuf>,
    pending: Vec<PathBuf>,
}

impl PathCheck {
    /// Returns the folder to build.
    fn run(&mut self, start: &str) -> Result<PathBuf, Error> {
        let root = self.root.clone();
        let target = self.visit(&root, start).map_err(Error::Folder)?;
        while let Some(folder) = self.pending.pop() {
            for file in FILE_NAMES
                .map(|name| folder.join(name))
                .iter()
                .filter(|file| file.is_file())
            {
                self.check_file(&folder, file)
                    .map_err(|source| Error::Unsafe {
                        file: file
                            .strip_prefix(&root)
                            .unwrap_or(file)
                            .display()
                            .to_string(),
                        source,
                    })?;
            }
        }
        Ok(target)
    }

    fn visit(&mut self, folder: &Path, entry: &str) -> Result<PathBuf, CheckError> {
        // Kustomize tries these as remote addresses first, even where a file has that name.
        let lower = entry.to_ascii_lowercase();
        let first = lower.split('/').next().unwrap_or_default();
        let is_remote = first.contains([':', '@']) || first == "github.com";
        let path = folder.join(entry).canonicalize().ok();
        let path = path.filter(|path| !is_remote && path.starts_with(&self.root));
        let path = path.ok_or_else(|| CheckError::Outside(one_line(entry)))?;
        if path.is_dir() && self.seen.insert(path.clone()) {
            self.pending.push(path.clone());
        }
        Ok(path)
    }

    fn check_file(&mut self, folder: &Path, file: &Path) -> Result<(), CheckError> {
        let yaml = fs::read_to_string(file)?;
        self.check_text(
            folder,
            &yaml,
            FILE_NAMES.iter().any(|name| file.ends_with(name)),
        )
    }

    fn check_text(
        &mut self,
        folder: &Path,
        yaml: &str,
        is_kustomization: bool,
    ) -> Result<(), CheckError> {
        // The lines around an error may hold a secretGenerator's literals.
        let options = serde_saphyr::options! { with_snippet: false };
        let documents: Vec<Value> = serde_saphyr::from_multiple_with_options(yaml, options)
            .map_err(|error| CheckError::Yaml(one_line(&failure::yaml(&error))))?;
        documents
            .iter()
            .try_for_each(|document| self.check(folder, document, is_kustomization))
    }

    fn check(
        &mut self,
        folder: &Path,
        object: &Value,
        is_kustomization: bool,
    ) -> Result<(), CheckError> {
        for (field, value) in object.as_object().into_iter().flatten() {
            // Go matches field names without regard to case, where ſ is an s.
            let field = field.to_uppercase().to_lowercase();
            let entries = if value.is_array() {
                items(value)
            } else {
                std::slice::from_ref(value)
            };
            for entry in entries {
                if NESTING_FIELDS.contains(&&*field) || field == "items" {
                    self.check(folder, entry, false)?;
                } else if PATH_FIELDS.contains(&&*field) {
                    self.check_path(folder, &field, text(entry))?;
                } else if is_kustomization && PLUGIN_FIELDS.contains(&&*field) {
                    self.check_plugin(folder, text(entry))?;
                }
            }
        }
        Ok(())
    }

    fn check_path(&mut self, folder: &Path, field: &str, entry: &str) -> Result<(), CheckError> {
        let entry = match field {
            "files" => entry.split_once('=').map_or(entry, |(_, path)| path),
            "patchesstrategicmerge" | "paths" if is_inline(entry) => "",
            _ => entry,
        };
        if entry.is_empty() {
            Ok(())
        } else {
            self.visit(folder, entry).map(drop)
        }
    }

    fn check_plugin(&mut self, folder: &Path, entry: &str) -> Result<(), CheckError> {
        if entry.is_empty() || is_inline(entry) {
            return self.check_text(folder, entry, false);
        }
        let file = self.visit(folder, entry)?;
        // A folder's configurations are themselves built, so they could come to name any path.
        let yaml =
            fs::read_to_string(file).map_err(|_| CheckError::PluginNotAFile(entry.into()))?;
        self.check_text(folder, &yaml, false)
    }
}

/// Whether an entry is YAML itself, and names nothing. No URL has a line break in it, or starts
/// with a brace.
fn is_inline(entry: &str) -> bool {
    entry.contains('\n') || entry.starts_with('{')
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Only the check runs, so nothing is fetched.
    fn check(kustomization: &str) -> Result<PathBuf, Error> {
        let outer = tempfile::tempdir().unwrap();
        let root = outer.path().canonicalize().unwrap().join("checkout");
        for (path, content) in [
            ("../private/kustomization.yaml", ""),
            ("base/kustomization.yaml", "resources: [app.yaml]"),
            ("base/app.yaml", ""),
            ("leaky/Kustomization", "bases: [../../private]"),
            (
                "prod/plugin.yaml",
                "{kind: PatchTransformer, path: 'https://a.test/p'}",
            ),
            ("prod/kustomization.yaml", kustomization),
        ] {
            fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
            fs::write(root.join(path), content).unwrap();
        }
        let mut paths = PathCheck {
            root,
            seen: HashSet::new(),
            pending: Vec::new(),
        };
        paths.run("./prod")
    }

    #[test]
    fn a_build_stays_in_the_checkout() {
        check("resources: [../base, .]\npatches: [{patch: 'a: b', target: {kind: X}}]").unwrap();
        for (kustomization, cause) in [
            (
                "resources: [../../private]",
                "prod/kustomization.yaml: \"../../private\" is not",
            ),
            (
                "Resources: [../leaky]",
                "leaky/Kustomization: \"../../private\" is not",
            ),
            ("components: ['https://a.test/x.git']", "a.test"),
            (
                "configMapGenerator: [{files: ['k=https://a.test/f']}]",
                "a.test",
            ),
            ("transformers: [plugin.yaml]", "a.test"),
            ("transformers: [../base]", "must be a file"),
            ("a: hunter2\na: 2", "key `a` is not allowed"),
        ] {
            let error = check(kustomization).unwrap_err().to_string();
            assert!(error.contains(cause), "{kustomization}: {error}");
            assert!(!error.contains("hunter2"), "{error}");
        }
    }
}

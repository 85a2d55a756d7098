//! The files that a promotion changes, and the objects that they describe.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::Value;
use walkdir::WalkDir;

use super::error::Error;
use super::query::or_default;
use super::reconciler::StepReconciler;
use super::{kustomization, live, values};
use crate::lineage;
use tidegate_api::documents::parse_documents;
use tidegate_api::kardinal::{ConfigRef, Environment, Layout, UpdateStrategy};
use tidegate_clients::git::{self, File, Repository};
use tidegate_clients::login::Login;
use tidegate_delivery::edit::Document;
use tidegate_delivery::{inside, kustomize};

const MAX_CONFIG_FILES: usize = 1000;
/// Steps that probe together share one fetch.
const FETCH_AGE: Duration = Duration::from_secs(2);

type Files = BTreeMap<String, File>;

impl StepReconciler<'_> {
    /// The tree of `head` with the Bundle in it, or `None` if that changes nothing.
    pub(super) async fn edit(
        &self,
        repository: &Repository,
        head: &str,
    ) -> Result<Option<String>, Error> {
        let folder = folder_of(&self.environment)?;
        if !repository.has_folder(head, &folder).await? {
            return Err(Error::NoFolder(folder));
        }
        let (mut files, mut removed, mut base) = (Files::new(), Vec::new(), None);
        if let Some(config) = lineage::config(&self.bundle.spec) {
            files = self.configuration(config, &folder).await?;
            for path in repository.paths(head, &folder).await? {
                removed.push(within(&folder, &path)?);
            }
            removed.retain(|path| self.is_configuration(&folder, path));
            base = repository.replace(head, &removed, &files).await?;
        }
        let base = base.as_deref().unwrap_or(head);
        files.extend(self.versions_file(repository, head, base, &folder).await?);
        let tree = repository.replace(head, &removed, &files).await?;
        if self.environment.layout.or(self.pipeline.spec.git.layout) != Some(Layout::Branch) {
            return Ok(tree);
        }
        let checkout = repository.checkout(tree.as_deref().unwrap_or(head)).await?;
        let bytes = kustomize::build(checkout.path(), &folder).await?;
        files.insert(
            format!("rendered-{}.yaml", self.target_name()),
            File {
                bytes,
                is_executable: false,
            },
        );
        Ok(repository.replace(head, &removed, &files).await?)
    }

    /// The commit's own copy of the environment's folder.
    async fn configuration(&self, config: &ConfigRef, folder: &str) -> Result<Files, Error> {
        let settings = &self.pipeline.spec.git;
        let url = or_default(&config.git_repo, &settings.url);
        // Whoever writes a Bundle must not be able to choose what the token reads, or where it goes.
        let has_login = settings.has_login_for(url);
        let login = match has_login {
            true => self.login().await?,
            false => Login::default(),
        };
        let source = self.context.git.open(url, &login).await?;
        let commit = match source.commit(&config.commit_sha).await {
            Err(git::Error::Denied | git::Error::NoRepository) if !has_login => {
                return Err(Error::UnlistedRepository);
            }
            commit => commit?,
        };
        let mut files = Files::new();
        if source.has_folder(&commit, folder).await? {
            for (path, file) in source
                .read_folder(&commit, folder, MAX_CONFIG_FILES)
                .await?
            {
                files.insert(within(folder, &within("", &path)?)?, file);
            }
        }
        files.retain(|path, _| self.is_configuration(folder, path));
        if files.is_empty() {
            let folder = folder.into();
            return Err(Error::NoFolderInCommit { commit, folder });
        }
        Ok(files)
    }

    /// Whether a file in `folder` is this environment's, and not that of another which lies inside.
    fn is_configuration(&self, folder: &str, path: &str) -> bool {
        self.pipeline.spec.environments.iter().all(|environment| {
            let regions = environment.regions.iter().map(String::as_str);
            regions.chain([""]).all(|region| {
                let other = folder_of(&environment.in_region(region)).unwrap_or_default();
                let is_inner = other.len() > folder.len() && path.starts_with(&format!("{other}/"));
                let name = format!("{}-{region}", environment.name);
                !is_inner && path != format!("rendered-{}.yaml", name.trim_end_matches('-'))
            })
        })
    }

    /// The file of `base` that holds the versions, with the Bundle's. Where configuration has
    /// replaced that of `head`, the running versions carry over.
    async fn versions_file(
        &self,
        repository: &Repository,
        head: &str,
        base: &str,
        folder: &str,
    ) -> Result<Option<(String, File)>, Error> {
        let images = lineage::images(&self.bundle.spec);
        let update = self.environment.update.clone().unwrap_or_default();
        let helm = update.helm.unwrap_or_default();
        let is_helm = self.strategy() == UpdateStrategy::Helm;
        let names = if is_helm {
            &[or_default(&helm.values_file, "values.yaml")][..]
        } else {
            &kustomize::FILE_NAMES
        };
        let running = match base == head {
            true => None,
            false => first_file(repository, head, folder, names).await?,
        };
        let Some((path, mut file)) = first_file(repository, base, folder, names).await? else {
            // Without the file, the environment would lose its versions.
            return match images.is_empty() && running.is_none() {
                true => Ok(None),
                false => Err(Error::NoFile(within(folder, names[0])?)),
            };
        };
        let mut document = Document::parse(&file.bytes).map_err(Error::editing(&path))?;
        if let Some((old_path, old)) = running.filter(|(_, old)| *old != file) {
            let old = Document::parse(&old.bytes).map_err(Error::editing(&old_path))?;
            let siblings = self.siblings();
            let promoted = siblings
                .iter()
                .flat_map(|bundle| lineage::images(&bundle.spec));
            let (key, promoted) = (&helm.image_path_template, Vec::from_iter(promoted.cloned()));
            match is_helm {
                true => values::carry_versions(&old, &mut document, key, &promoted),
                false => kustomization::carry_images(&old, &mut document),
            }
            .map_err(Error::editing(&path))?;
        }
        if is_helm {
            values::set_images(&mut document, &path, &helm.image_path_template, images)?;
        } else {
            let mut objects = Vec::new();
            if kustomization::needs_manifests(document.value(), images) {
                objects = self.try_render(repository, base).await?;
            }
            kustomization::set_images(&mut document, &path, images, &live::images(&objects))?;
        }
        file.bytes = document.into_bytes();
        Ok(Some((path, file)))
    }

    /// The head of the target branch, fetched since this step wrote to it.
    pub(super) async fn head(&self, repository: &Repository) -> Result<String, Error> {
        let since_written = self.age().min(FETCH_AGE);
        let branch = &self.pipeline.spec.git.branch;
        Ok(repository.branch(branch, since_written).await?)
    }

    /// The environment's kustomization as it is now. `Null` if it has none.
    pub(super) async fn kustomization(&self) -> Result<Value, Error> {
        let (repository, folder) = (self.repository().await?, folder_of(&self.environment)?);
        let head = self.head(&repository).await?;
        let found = first_file(&repository, &head, &folder, &kustomize::FILE_NAMES).await?;
        let document = found.and_then(|(_, file)| Document::parse(&file.bytes).ok());
        Ok(document.map_or(Value::Null, |document| document.value().clone()))
    }

    /// As [`Self::render`], but a folder that cannot be built here, as with a remote base, is empty.
    pub(super) async fn try_render(
        &self,
        repository: &Repository,
        tree: &str,
    ) -> Result<Vec<Value>, Error> {
        match self.render(repository, tree).await {
            Err(error) if !error.is_transient() => Ok(Vec::new()),
            objects => objects,
        }
    }

    /// The objects in the environment's folder of a commit or tree.
    pub(super) async fn render(
        &self,
        repository: &Repository,
        tree: &str,
    ) -> Result<Vec<Value>, Error> {
        let (folder, checkout) = (
            folder_of(&self.environment)?,
            repository.checkout(tree).await?,
        );
        let root = checkout.path().join(&folder);
        let texts = if kustomize::FILE_NAMES
            .iter()
            .any(|name| root.join(name).exists())
        {
            vec![kustomize::build(checkout.path(), &folder).await?]
        } else {
            let files = WalkDir::new(root).into_iter().flatten();
            let files = files.filter(|file| {
                file.path()
                    .extension()
                    .is_some_and(|extension| extension == "yaml" || extension == "yml")
            });
            files
                .filter_map(|file| std::fs::read(file.path()).ok())
                .collect()
        };
        let documents = texts
            .iter()
            .filter_map(|yaml| parse_documents(&folder, yaml).ok())
            .flatten();
        Ok(documents.map(|document| document.object).collect())
    }
}

fn folder_of(environment: &Environment) -> Result<String, Error> {
    let default = format!("environments/{}", environment.name);
    within("", or_default(&environment.path, &default))
}

fn within(folder: &str, path: &str) -> Result<String, Error> {
    inside(&format!("{folder}/{path}")).ok_or_else(|| Error::OutsideCheckout(path.into()))
}

/// The first of `names` that `folder` has, with its path.
async fn first_file(
    repository: &Repository,
    tree: &str,
    folder: &str,
    names: &[&str],
) -> Result<Option<(String, File)>, Error> {
    for name in names {
        let path = within(folder, name)?;
        if let Some(file) = repository.read(tree, &path).await? {
            return Ok(Some((path, file)));
        }
    }
    Ok(None)
}

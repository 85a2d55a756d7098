//! The files that a promotion changes.

use std::collections::BTreeMap;

use super::error::Error;
use super::query::or_default;
use super::reconciler::StepReconciler;
use super::write::value_path;
use crate::lineage;
use tidegate_api::json::items;
use tidegate_api::kardinal::{ConfigRef, ImageRef, Layout, UpdateStrategy};
use tidegate_clients::git::{File, Repository};
use tidegate_clients::login::Login;
use tidegate_delivery::edit::{self, Document};
use tidegate_delivery::{inside, kustomize};

const MAX_CONFIG_FILES: usize = 1000;

type Files = BTreeMap<String, File>;

impl StepReconciler<'_> {
    /// The tree of `head` with the Bundle in it, or `None` if that changes nothing.
    pub(super) async fn edit(
        &self,
        repository: &Repository,
        head: &str,
    ) -> Result<Option<String>, Error> {
        let folder = self.folder()?;
        if !repository.has_folder(head, &folder).await? {
            return Err(Error::NoFolder(folder));
        }
        let mut files = match lineage::config(&self.bundle.spec) {
            Some(config) => self.overlay(config, &folder).await?,
            None => Files::new(),
        };
        self.set_versions(repository, head, &folder, &mut files)
            .await?;
        let tree = repository.write(head, &files).await?;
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
        Ok(repository.write(head, &files).await?)
    }

    pub(super) fn folder(&self) -> Result<String, Error> {
        let default = format!("environments/{}", self.environment.name);
        within("", or_default(&self.environment.path, &default))
    }

    /// The commit's own copy of the environment's folder, or else all its files, by their new paths.
    async fn overlay(&self, config: &ConfigRef, folder: &str) -> Result<Files, Error> {
        let own = &self.pipeline.spec.git.url;
        let url = or_default(&config.git_repo, own);
        // Whoever writes a Bundle must not be able to have the token sent to a host of their choice.
        let origin = |text: &str| url::Url::parse(text).ok().map(|parsed| parsed.origin());
        let login = if origin(url) == origin(own) {
            self.login().await?
        } else {
            Login::default()
        };
        let source = self.context.git.open(url, &login).await?;
        let commit = source.commit(&config.commit_sha).await?;
        let root = match source.has_folder(&commit, folder).await? {
            true => folder,
            false if url.trim_end_matches(".git") != own.trim_end_matches(".git") => "",
            false => {
                return Err(Error::NoFolderInCommit {
                    commit,
                    folder: folder.into(),
                });
            }
        };
        let files = source
            .read_folder(&commit, root, MAX_CONFIG_FILES)
            .await?
            .into_iter();
        files
            .map(|(path, file)| Ok((within(folder, &format!("./{}", within("", &path)?))?, file)))
            .collect()
    }

    /// Sets the Bundle's images. Where configuration replaces the file, the running ones carry over.
    async fn set_versions(
        &self,
        repository: &Repository,
        head: &str,
        folder: &str,
        files: &mut Files,
    ) -> Result<(), Error> {
        let images = lineage::images(&self.bundle.spec);
        let helm = self
            .environment
            .update
            .as_ref()
            .and_then(|update| update.helm.clone())
            .unwrap_or_default();
        let is_helm = self.strategy() == UpdateStrategy::Helm;
        let names = if is_helm {
            &[or_default(&helm.values_file, "values.yaml")][..]
        } else {
            &kustomize::FILE_NAMES
        };
        for name in names {
            let path = within(folder, name)?;
            let stored = repository.read(head, &path).await?;
            let replacement = files.get(&path).filter(|new| stored.as_ref() != Some(*new));
            let Some(file) = replacement.or(stored.as_ref()) else {
                continue;
            };
            let tag = if is_helm && !images.is_empty() {
                Some(self.first_tag()?)
            } else {
                None
            };
            let edit = || {
                let mut document = Document::parse(&file.bytes)?;
                let running = replacement
                    .and(stored.as_ref())
                    .map(|file| Document::parse(&file.bytes))
                    .transpose()?;
                if is_helm {
                    let keys = value_path(&helm.image_path_template);
                    let tag = tag.map(String::from).or_else(|| running?.scalar(&keys));
                    tag.map_or(Ok(()), |tag| document.set(&keys, &tag))?;
                } else {
                    running.map_or(Ok(()), |running| carry_images(&running, &mut document))?;
                    images
                        .iter()
                        .try_for_each(|image| set_image(&mut document, image))?;
                }
                Ok::<_, edit::Error>(File {
                    bytes: document.into_bytes(),
                    is_executable: file.is_executable,
                })
            };
            let edited = edit().map_err(|error| Error::Edit {
                path: path.clone(),
                error,
            })?;
            files.insert(path, edited);
            return Ok(());
        }
        if images.is_empty() {
            return Ok(());
        }
        Err(Error::NoFile(within(folder, names[0])?))
    }
}

fn within(folder: &str, path: &str) -> Result<String, Error> {
    inside(&format!("{folder}/{path}")).ok_or_else(|| Error::OutsideCheckout(path.into()))
}

/// The entry that names the repository, or else its last segment, gets the version.
fn set_image(kustomization: &mut Document, image: &ImageRef) -> Result<(), edit::Error> {
    let ImageRef {
        repository,
        tag,
        digest,
    } = image;
    let short = repository.rsplit('/').next().unwrap_or_default();
    let entries = items(&kustomization.value()["images"]);
    let exact = entries
        .iter()
        .position(|entry| entry["name"] == *repository || entry["newName"] == *repository);
    let by_short = entries.iter().position(|entry| entry["name"] == short);
    let index = exact.or(by_short).unwrap_or(entries.len()).to_string();
    if exact.is_none() {
        kustomization.set(
            &[
                "images",
                &index,
                if by_short.is_some() {
                    "newName"
                } else {
                    "name"
                },
            ],
            repository,
        )?;
    }
    // A digest left over from the last version would win over the new tag.
    set_version(kustomization, &index, [tag, digest])
}

fn set_version(
    kustomization: &mut Document,
    index: &str,
    tag_and_digest: [&str; 2],
) -> Result<(), edit::Error> {
    ["newTag", "digest"]
        .into_iter()
        .zip(tag_and_digest)
        .try_for_each(|(field, value)| match value {
            "" => kustomization.clear(&["images", index, field]),
            value => kustomization.set(&["images", index, field], value),
        })
}

fn carry_images(running: &Document, new: &mut Document) -> Result<(), edit::Error> {
    for old in 0..items(&running.value()["images"]).len() {
        let field = |name| {
            running
                .scalar(&["images", &old.to_string(), name])
                .unwrap_or_default()
        };
        let entries = items(&new.value()["images"]);
        let index = entries
            .iter()
            .position(|entry| entry["name"] == field("name"))
            .unwrap_or(entries.len())
            .to_string();
        for name in ["name", "newName"]
            .into_iter()
            .filter(|name| !field(name).is_empty())
        {
            new.set(&["images", &index, name], &field(name))?;
        }
        set_version(new, &index, [&field("newTag"), &field("digest")])?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edited(yaml: &str, edit: impl FnOnce(&mut Document) -> Result<(), edit::Error>) -> String {
        let mut document = Document::parse(yaml.as_bytes()).unwrap();
        edit(&mut document).unwrap();
        String::from_utf8(document.into_bytes()).unwrap()
    }

    #[test]
    fn the_matching_entry_gets_the_tag() {
        let image = ImageRef {
            repository: "r.test/cart".into(),
            tag: "v2".into(),
            digest: String::new(),
        };
        for (before, after) in [
            (
                "images:\n- name: r.test/cart\n  digest: old\n",
                "images:\n- name: r.test/cart\n  newTag: v2\n",
            ),
            (
                "images: [{name: cart, newTag: v1}]",
                "images: [{name: cart, newTag: v2, newName: r.test/cart}]",
            ),
            (
                "images: [{name: app, newName: r.test/cart}]",
                "images: [{name: app, newName: r.test/cart, newTag: v2}]",
            ),
            (
                "resources: [a]\n",
                "resources: [a]\nimages:\n  - name: r.test/cart\n    newTag: v2\n",
            ),
        ] {
            assert_eq!(
                edited(before, |document| set_image(document, &image)),
                after
            );
        }
    }

    #[test]
    fn new_configuration_keeps_the_running_images() {
        let running = Document::parse(b"images: [{name: cart, newTag: 2.10}]").unwrap();
        let new = edited(
            "namePrefix: a\nimages: [{name: cart, newTag: v1}]",
            |document| carry_images(&running, document),
        );
        assert_eq!(
            new,
            "namePrefix: a\nimages: [{name: cart, newTag: \"2.10\"}]"
        );
    }
}

//! Sets versions in a kustomization's `images`. It does no I/O.

use serde_json::Value;

use super::error::Error;
use crate::image::{is_mirror, is_on_docker_hub, last_segment, same_repository};
use tidegate_api::json::{items, text};
use tidegate_api::kardinal::ImageRef;
use tidegate_delivery::edit::{self, Document};

/// Whether the entries alone cannot tell where the versions go. Kustomize matches a name letter by
/// letter, so a new entry must be spelt as the manifests spell it.
pub(super) fn needs_manifests(kustomization: &Value, images: &[ImageRef]) -> bool {
    images.iter().any(|image| {
        is_on_docker_hub(&image.repository) || own_entries(kustomization, image, images).is_empty()
    })
}

/// Gives each image's entries its version. `in_use` are the images that the folder builds to, if known.
pub(super) fn set_images(
    kustomization: &mut Document,
    path: &str,
    images: &[ImageRef],
    in_use: &[&str],
) -> Result<(), Error> {
    let mut taken = Vec::new();
    for image in images {
        let entries = entries_for(kustomization.value(), image, images, in_use);
        if entries.iter().any(|index| taken.contains(index)) {
            return Err(Error::SharedEntry {
                path: path.into(),
                image: image.repository.clone(),
            });
        }
        set_image(kustomization, image, &entries, in_use).map_err(Error::editing(path))?;
        taken.extend(entries);
    }
    Ok(())
}

/// The images under the names that the kustomization's entries give them.
pub(super) fn renamed(kustomization: &Value, images: &[ImageRef]) -> Vec<ImageRef> {
    let rename = |image: &ImageRef| {
        let index = entries_for(kustomization, image, images, &[]).pop();
        let name = index.map(|index| output_name(&kustomization["images"][index]));
        ImageRef {
            repository: name.unwrap_or(&image.repository).into(),
            ..image.clone()
        }
    };
    images.iter().map(rename).collect()
}

/// Copies the entries of the running kustomization into one that replaces it.
pub(super) fn carry_images(running: &Document, new: &mut Document) -> Result<(), edit::Error> {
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
            .unwrap_or(entries.len());
        for name in ["name", "newName"]
            .into_iter()
            .filter(|name| !field(name).is_empty())
        {
            new.set(&["images", &index.to_string(), name], &field(name))?;
        }
        set_version(new, index, [&field("newTag"), &field("digest")])?;
    }
    Ok(())
}

fn set_image(
    kustomization: &mut Document,
    image: &ImageRef,
    entries: &[usize],
    in_use: &[&str],
) -> Result<(), edit::Error> {
    let (repository, version) = (&image.repository, [&*image.tag, &*image.digest]);
    for &index in entries {
        // A bare last segment stands for the image. Any other name says where it is pulled from.
        let entry = &kustomization.value()["images"][index];
        let name = output_name(entry);
        if text(&entry["newName"]).is_empty()
            && name == last_segment(repository)
            && !same_repository(name, repository)
        {
            kustomization.set(&["images", &index.to_string(), "newName"], repository)?;
        }
        set_version(kustomization, index, version)?;
    }
    let used = |is_match: fn(&str, &str) -> bool| {
        let matching = in_use.iter().filter(|used| is_match(used, repository));
        Vec::from_iter(matching.map(|used| ImageRef::split(used).repository))
    };
    let mut names = used(same_repository);
    if entries.is_empty() && names.is_empty() {
        names = used(is_mirror);
        if names.is_empty() {
            names.push(repository.clone());
        }
    }
    for name in names {
        let all = items(&kustomization.value()["images"]);
        if all.iter().all(|entry| output_name(entry) != name) {
            let index = all.len();
            kustomization.set(&["images", &index.to_string(), "name"], &name)?;
            set_version(kustomization, index, version)?;
        }
    }
    Ok(())
}

fn set_version(
    kustomization: &mut Document,
    index: usize,
    tag_and_digest: [&str; 2],
) -> Result<(), edit::Error> {
    let index = index.to_string();
    // A digest left over from the last version would win over the new tag.
    ["newTag", "digest"]
        .into_iter()
        .zip(tag_and_digest)
        .try_for_each(|(field, value)| match value {
            "" => kustomization.clear(&["images", &index, field]),
            value => kustomization.set(&["images", &index, field], value),
        })
}

/// The entries that name the image, else those that name its last segment, else those of its mirrors.
fn entries_for(
    kustomization: &Value,
    image: &ImageRef,
    images: &[ImageRef],
    in_use: &[&str],
) -> Vec<usize> {
    let (own, repository) = (own_entries(kustomization, image, images), &image.repository);
    if !own.is_empty() {
        return own;
    }
    let unowned = |is_match: &dyn Fn(&Value) -> bool| {
        positions(kustomization, |entry| {
            owner(entry, images).is_none() && is_match(entry)
        })
    };
    // Where the manifests name the image itself, one that only resembles it is another.
    if in_use.iter().any(|used| same_repository(used, repository)) {
        return Vec::new();
    }
    match unowned(&|entry| entry["name"] == last_segment(repository)) {
        short if !short.is_empty() => short,
        _ => unowned(&|entry| is_mirror(output_name(entry), repository)),
    }
}

fn own_entries(kustomization: &Value, image: &ImageRef, images: &[ImageRef]) -> Vec<usize> {
    positions(kustomization, |entry| owner(entry, images) == Some(image))
}

/// The Bundle's image that an entry yields, or else the one that it replaces.
fn owner<'a>(entry: &Value, images: &'a [ImageRef]) -> Option<&'a ImageRef> {
    [output_name(entry), text(&entry["name"])]
        .into_iter()
        .find_map(|name| (images.iter()).find(|image| same_repository(name, &image.repository)))
}

fn positions(kustomization: &Value, is_match: impl Fn(&Value) -> bool) -> Vec<usize> {
    let entries = items(&kustomization["images"]).iter().enumerate();
    let matching = entries.filter(|(_, entry)| is_match(entry));
    matching.map(|(index, _)| index).collect()
}

fn output_name(entry: &Value) -> &str {
    match text(&entry["newName"]) {
        "" => text(&entry["name"]),
        name => name,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edited(entries: &str, images: &str, in_use: &[&str]) -> Result<String, Error> {
        let mut document = Document::parse(format!("images: [{entries}]").as_bytes()).unwrap();
        let images = Vec::from_iter(images.split(' ').map(ImageRef::split));
        set_images(&mut document, "file", &images, in_use)?;
        let yaml = String::from_utf8(document.into_bytes()).unwrap();
        Ok(yaml["images: [".len()..yaml.len() - 1].into())
    }

    #[test]
    fn only_the_version_changes() {
        for entries in [
            "{name: r.test/shop/cart, newTag: v1}",
            "{name: cart, newName: mirror.test/cart, newTag: v1}",
            "{name: r.test/shop/cart, newName: mirror.test/shop-cart, newTag: v1}",
            "{name: app, newName: mirror.test/shop/cart, newTag: v1}",
            "{name: mirror.test/shop/cart, newTag: v1}, {name: r.test/other/cart, newTag: v0}",
            "{name: web, newName: r.test/shop/cart, newTag: v1}, {name: r.test/shop/cart, newTag: v1}",
        ] {
            let after = edited(entries, "r.test/shop/cart:v2", &[]).unwrap();
            assert_eq!(after, entries.replace("v1", "v2"));
        }
    }

    #[test]
    fn an_entry_is_completed_or_added_as_the_manifests_spell_it() {
        for (before, images, in_use, after) in [
            (
                "{name: cart}",
                "r.test/cart:v2",
                &["cart"][..],
                "{name: cart, newName: r.test/cart, newTag: v2}",
            ),
            ("", "r.test/cart:v2", &[], "{name: r.test/cart, newTag: v2}"),
            (
                "{name: nginx, newTag: v1}",
                "index.docker.io/library/nginx:v2",
                &["nginx:v1"],
                "{name: nginx, newTag: v2}",
            ),
            (
                "",
                "nginx:v2",
                &["docker.io/library/nginx:v1", "docker.io/library/nginx:v0"],
                "{name: docker.io/library/nginx, newTag: v2}",
            ),
            (
                "",
                "r.test/cart:v2",
                &["mirror.test/cart:v1"],
                "{name: mirror.test/cart, newTag: v2}",
            ),
            (
                "{name: nginx, newName: r.test/web}",
                "nginx:v2 r.test/web:v3",
                &[],
                "{name: nginx, newName: r.test/web, newTag: v3}, {name: nginx, newTag: v2}",
            ),
        ] {
            assert_eq!(edited(before, images, in_use).unwrap(), after);
        }
    }

    #[test]
    fn two_images_cannot_share_an_entry() {
        let entry = "{name: api, newName: mirror.test/api}";
        let error = edited(entry, "r.test/a/api:v2 r.test/b/api:v3", &[]).unwrap_err();
        assert!(error.to_string().contains("r.test/b/api"), "{error}");
    }

    #[test]
    fn an_old_digest_goes_and_new_configuration_keeps_the_running_images() {
        let mut document = Document::parse(b"images:\n- name: a\n  digest: old\n").unwrap();
        set_images(&mut document, "file", &[ImageRef::split("a:v2")], &[]).unwrap();
        assert_eq!(document.into_bytes(), b"images:\n- name: a\n  newTag: v2\n");

        let running = Document::parse(b"images: [{name: cart, newTag: 2.10}]").unwrap();
        let mut new = Document::parse(b"images: [{name: cart, newTag: v1}]").unwrap();
        carry_images(&running, &mut new).unwrap();
        assert_eq!(
            new.into_bytes(),
            b"images: [{name: cart, newTag: \"2.10\"}]"
        );
    }
}

//! Finds where Helm values hold each image's version. It does no I/O.

use serde_json::{Value, json};

use super::error::Error;
use super::query::or_default;
use crate::image::{is_mirror, last_segment, same_repository};
use tidegate_api::json::{items, text};
use tidegate_api::kardinal::ImageRef;
use tidegate_delivery::edit::{self, Document, value_at};

/// The usual keys of a tag, each with that of the digest beside it.
const VERSION_KEYS: [(&str, &str); 2] = [("tag", "digest"), ("imageTag", "imageDigest")];

type Path = Vec<String>;

/// One place for a version.
#[derive(Clone, PartialEq)]
struct Slot {
    /// Of the tag, or of the whole reference.
    path: Path,
    /// The image that the values name there. Empty if they leave that to the chart.
    name: String,
    is_whole_reference: bool,
    /// Of the digest, if the values have a key for one.
    digest_path: Option<Path>,
}

/// Sets every image's version in a values file. `main_key` is the configured key, such as `.image.tag`.
pub(super) fn set_images(
    values: &mut Document,
    file: &str,
    main_key: &str,
    images: &[ImageRef],
) -> Result<(), Error> {
    for (path, version) in changes(values.value(), main_key, images)? {
        (values.set(&keys(&path), &version)).map_err(Error::editing(file))?;
    }
    Ok(())
}

/// An Application's `spec.source.helm` with every image's version, each set where it takes effect.
/// Argo CD ignores `values` once there is a `valuesObject`, and `parameters` outrank both.
pub(super) fn in_application(
    helm: &Value,
    main_key: &str,
    images: &[ImageRef],
) -> Result<Value, Error> {
    const TEXT: &str = "spec.source.helm.values";
    let mut helm = Value::Object(helm.as_object().cloned().unwrap_or_default());
    let yaml = Some(text(&helm["values"])).filter(|yaml| !yaml.trim().is_empty());
    let yaml = yaml.filter(|_| helm["valuesObject"].is_null());
    let document = yaml.map(|yaml| Document::parse(yaml.as_bytes()));
    let mut document = document.transpose().map_err(Error::editing(TEXT))?;
    let mut in_effect = (document.as_ref())
        .map_or(&helm["valuesObject"], Document::value)
        .clone();
    for parameter in items(&helm["parameters"]) {
        if let Some(value) = value_at(&mut in_effect, &keys(&parameter_path(parameter))) {
            *value = parameter["value"].clone();
        }
    }
    for (path, version) in changes(&in_effect, main_key, images)? {
        let mut parameters = items(&helm["parameters"]).iter();
        if let Some(index) = parameters.rposition(|parameter| parameter_path(parameter) == path) {
            let parameter = &mut helm["parameters"][index];
            // Helm would read it as a number or a keyword.
            if version.parse::<i64>().is_ok() || matches!(&*version, "true" | "false" | "null") {
                parameter["forceString"] = true.into();
            }
            parameter["value"] = version.into();
        } else if let Some(document) = &mut document {
            (document.set(&keys(&path), &version)).map_err(Error::editing(TEXT))?;
        } else {
            let blocked = || edit::Error::Entangled(path.join("."));
            let value = value_at(&mut helm["valuesObject"], &keys(&path)).ok_or_else(blocked);
            *value.map_err(Error::editing("spec.source.helm.valuesObject"))? = version.into();
        }
    }
    if let Some(document) = document {
        helm["values"] = json!(String::from_utf8_lossy(&document.into_bytes()));
    }
    Ok(helm)
}

/// Copies versions from the running values into those that replace them: the one at `main_key`, and
/// those of the `promoted` images.
pub(super) fn carry_versions(
    running: &Document,
    new: &mut Document,
    main_key: &str,
    promoted: &[ImageRef],
) -> Result<(), edit::Error> {
    let (old_slots, new_slots) = (slots(running.value()), slots(new.value()));
    let mut carried = vec![main_slot(running.value(), main_key)];
    let owned = promoted
        .iter()
        .flat_map(|image| slots_of(image, &old_slots));
    let remaining = owned.filter(|old| new_slots.iter().any(|new| new.path == old.path));
    carried.extend(remaining.cloned());
    for slot in carried {
        let Some(version) = running.scalar(&keys(&slot.path)) else {
            continue;
        };
        new.set(&keys(&slot.path), &version)?;
        let digest_path = slot_at(new.value(), slot.path).digest_path;
        if let Some(path) = digest_path.or(slot.digest_path) {
            let digest = running.scalar(&keys(&path)).unwrap_or_default();
            if new.scalar(&keys(&path)).unwrap_or_default() != digest {
                new.set(&keys(&path), &digest)?;
            }
        }
    }
    Ok(())
}

/// The values to set. It fails unless every image and digest has a place.
fn changes(
    values: &Value,
    main_key: &str,
    images: &[ImageRef],
) -> Result<Vec<(Path, String)>, Error> {
    let (main, mut others) = (main_slot(values, main_key), slots(values));
    others.retain(|slot| slot.path != main.path);
    let main_image = main_image(&main, !main_key.is_empty(), &others, images);
    let mut changes: Vec<(Path, String)> = Vec::new();
    for image in images {
        // A place that names another of the Bundle's images is no mirror of this one.
        let mut own = slots_of(image, &others);
        own.retain(|slot| named(&slot.name, images).is_none_or(|owner| owner == image));
        if main_image == Some(image) {
            let is_direct = same_repository(&main.name, &image.repository);
            own.retain(|slot| {
                !is_direct || slot.name.is_empty() || same_repository(&slot.name, &main.name)
            });
            own.push(&main);
        }
        let is_taken = |slot: &&Slot| changes.iter().any(|(path, _)| *path == slot.path);
        if own.is_empty() || own.iter().any(is_taken) {
            return Err(Error::NoValue(image.repository.clone()));
        }
        for slot in own {
            changes.extend(slot.changes(values, image)?);
        }
    }
    Ok(changes)
}

/// The image that the configured key is for: the one that it names, or else the first that has no
/// place of its own.
fn main_image<'a>(
    main: &Slot,
    is_explicit: bool,
    others: &[Slot],
    images: &'a [ImageRef],
) -> Option<&'a ImageRef> {
    let first =
        |is_match: &dyn Fn(&str) -> bool| images.iter().find(|image| is_match(&image.repository));
    let mut homeless = images
        .iter()
        .filter(|image| slots_of(image, others).is_empty());
    if !main.name.is_empty() {
        // A copy may have a prefix, as in `mirror/shop-cart`. So may another image, so that needs the key named.
        let is_copy = |image: &&ImageRef| {
            let prefix = last_segment(&main.name).strip_suffix(last_segment(&image.repository));
            prefix.is_some_and(|prefix| prefix.is_empty() || is_explicit)
        };
        return named(&main.name, images)
            .or_else(|| first(&|name| is_mirror(&main.name, name)))
            .or_else(|| homeless.find(is_copy));
    }
    let has_own_section = |image: &ImageRef| {
        let name = simplified(last_segment(&image.repository));
        let mut sections = slots_of(image, others).into_iter().map(Slot::section);
        sections.any(|section| !section.is_empty() && name.ends_with(&section))
    };
    first(&|name| main.section() == simplified(last_segment(name)))
        .or_else(|| homeless.next())
        .or_else(|| images.iter().find(|image| !has_own_section(image)))
}

fn named<'a>(name: &str, images: &'a [ImageRef]) -> Option<&'a ImageRef> {
    (images.iter()).find(|image| same_repository(name, &image.repository))
}

/// The places that name the image, or else a mirror of it, and those that name none and are called after it.
fn slots_of<'a>(image: &ImageRef, slots: &'a [Slot]) -> Vec<&'a Slot> {
    let name = &image.repository;
    let is_direct = slots.iter().any(|slot| same_repository(&slot.name, name));
    let own = slots.iter().filter(|slot| match slot.name.as_str() {
        "" => slot.section() == simplified(last_segment(name)),
        named if is_direct => same_repository(named, name),
        named => is_mirror(named, name),
    });
    own.collect()
}

impl Slot {
    /// What it is called: `worker` for `worker.image.tag`, `images.worker.tag` and `workerImage.tag`.
    fn section(&self) -> String {
        let names = self.path.iter().rev().map(|key| {
            let key = simplified(key);
            let key = key.trim_end_matches("tag").trim_end_matches("images");
            key.trim_end_matches("image").to_owned()
        });
        (names.into_iter().find(|name| !name.is_empty())).unwrap_or_default()
    }

    fn changes(&self, values: &Value, image: &ImageRef) -> Result<Vec<(Path, String)>, Error> {
        let (path, ImageRef { tag, digest, .. }) = (self.path.clone(), image);
        if self.is_whole_reference {
            let renamed = ImageRef {
                repository: self.name.clone(),
                ..image.clone()
            };
            return Ok(vec![(path, renamed.reference())]);
        }
        let Some(digest_path) = self.digest_path.clone() else {
            return match (tag.as_str(), digest.as_str()) {
                ("", _) => Err(Error::NoTag(image.repository.clone())),
                (_, "") => Ok(vec![(path, tag.clone())]),
                _ => Ok(vec![(path, format!("{tag}@{digest}"))]),
            };
        };
        // A digest left over from the last version would win over the new tag.
        let is_stale = text(at(values, &digest_path)) != digest;
        let new_tag = (!tag.is_empty()).then(|| (path, tag.clone()));
        let new_digest = is_stale.then(|| (digest_path, digest.clone()));
        Ok(new_tag.into_iter().chain(new_digest).collect())
    }
}

fn main_slot(values: &Value, key: &str) -> Slot {
    let path = or_default(key.trim_start_matches('.'), "image.tag").split('.');
    slot_at(values, path.map(String::from).collect())
}

fn slot_at(values: &Value, path: Path) -> Slot {
    let (key, parent_path) = path
        .split_last()
        .map_or(("", &[][..]), |(key, rest)| (key.as_str(), rest));
    let (parent, current) = (at(values, parent_path), text(at(values, &path)));
    let reference = ImageRef::split(current);
    let is_whole_reference = !reference.tag.is_empty() || current.contains('/');
    let usual = VERSION_KEYS.iter().find(|(tag, _)| *tag == key);
    let digest_key = usual
        .map(|(_, digest)| *digest)
        .filter(|digest| parent.get(digest).is_some());
    // Elsewhere a `name` is as likely the name of a component.
    let is_image = parent_path.last().is_some_and(|key| is_image_key(key));
    let name_keys = &["repository", "image", "name"][..if is_image { 3 } else { 2 }];
    let mut names = name_keys.iter().map(|key| text(&parent[key]));
    let name = match (
        names.find(|name| !name.is_empty()),
        text(&parent["registry"]),
    ) {
        _ if is_whole_reference => reference.repository,
        (Some(name), "") if usual.is_some() => name.into(),
        (Some(name), registry) if usual.is_some() => format!("{registry}/{name}"),
        _ => String::new(),
    };
    Slot {
        name,
        is_whole_reference,
        digest_path: digest_key.map(|digest| [parent_path, &[digest.to_owned()]].concat()),
        path,
    }
}

/// Every place that looks like an image's version.
fn slots(values: &Value) -> Vec<Slot> {
    let (mut found, mut pending) = (Vec::new(), vec![(Path::new(), values)]);
    while let Some((path, value)) = pending.pop() {
        let below = |key: &str| [&path[..], &[key.to_owned()]].concat();
        let indexed = items(value).iter().enumerate();
        pending.extend(indexed.map(|(index, item)| (below(&index.to_string()), item)));
        let Some(fields) = value.as_object() else {
            continue;
        };
        for (key, field) in fields {
            let is_tag = VERSION_KEYS.iter().any(|(tag, _)| tag == key);
            if field.is_object() || field.is_array() {
                pending.push((below(key), field));
            } else if is_tag || is_image_key(key) && text(field).contains([':', '@']) {
                found.push(slot_at(values, below(key)));
            }
        }
        let is_image = path.last().is_some_and(|key| is_image_key(key));
        if is_image && value["repository"].is_string() && !fields.contains_key("tag") {
            found.push(slot_at(values, below("tag")));
        }
    }
    // A registry with a port has a colon too, but a name alone holds no version.
    found.retain(|slot| !slot.is_whole_reference || slot.name != text(at(values, &slot.path)));
    found
}

fn is_image_key(key: &str) -> bool {
    simplified(key).ends_with("image")
}

/// In lower case and without punctuation, so that `cart-api` is `cartApi`.
fn simplified(name: &str) -> String {
    name.replace(['-', '_', '.'], "").to_lowercase()
}

fn at<'a>(values: &'a Value, path: &[String]) -> &'a Value {
    path.iter()
        .fold(values, |value, key| match key.parse::<usize>() {
            Ok(index) if value.is_array() => &value[index],
            _ => &value[key],
        })
}

fn keys(path: &[String]) -> Vec<&str> {
    path.iter().map(String::as_str).collect()
}

/// The keys in a name such as `sidecars[0].image`.
fn parameter_path(parameter: &Value) -> Path {
    let keys = text(&parameter["name"]).split(['.', '[', ']']);
    keys.filter(|key| !key.is_empty())
        .map(String::from)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn images(list: &str) -> Vec<ImageRef> {
        list.split(' ').map(ImageRef::split).collect()
    }

    fn edited(yaml: &str, list: &str) -> Result<String, String> {
        let mut document = Document::parse(yaml.as_bytes()).unwrap();
        set_images(&mut document, "file", "", &images(list)).map_err(|error| error.to_string())?;
        Ok(String::from_utf8(document.into_bytes()).unwrap())
    }

    /// `c1` and `w1` stand where the cart's and the worker's versions belong.
    #[test]
    fn each_image_finds_its_place_in_any_order() {
        for yaml in [
            "{image: {tag: c1}, worker: {image: {tag: w1}}, redis: {image: {tag: x}}}",
            "{image: {tag: c1}, jobs: [{image: 'r.test/worker:w1'}], workerImage: {tag: w1}}",
            "{image: {repository: r.test/worker, tag: w1}, web: {image: r.test/cart, imageTag: c1}}",
            "{image: {repository: m.test/cart, tag: c1}, b: {registry: m.test, repository: worker, tag: w1}}",
            "{images: {cart: {tag: c1}, worker: {tag: w1}}}",
        ] {
            for list in [
                "r.test/cart:c2 r.test/worker:w2",
                "r.test/worker:w2 r.test/cart:c2",
            ] {
                let both = yaml.replace("c1", "c2").replace("w1", "w2");
                assert_eq!(edited(yaml, list), Ok(both));
            }
            assert_eq!(
                edited(yaml, "r.test/worker:w2"),
                Ok(yaml.replace("w1", "w2"))
            );
        }
        let hub =
            "{image: {tag: x}, nginx: {registry: docker.io, repository: library/nginx, tag: a}}";
        assert_eq!(edited(hub, "nginx:b"), Ok(hub.replace("tag: a", "tag: b")));
    }

    #[test]
    fn a_digest_is_written_and_an_old_one_goes() {
        for (before, image, after) in [
            ("tag: a", "cart:b@sha256:f", "tag: \"b@sha256:f\""),
            ("tag: a@sha256:e", "cart:b", "tag: b"),
            (
                "tag: a, digest: ''",
                "cart:b@sha256:f",
                "tag: b, digest: 'sha256:f'",
            ),
            (
                "tag: a, digest: ''",
                "cart@sha256:f",
                "tag: a, digest: 'sha256:f'",
            ),
            ("tag: a, digest: 'sha256:e'", "cart:b", "tag: b, digest: ''"),
        ] {
            let yaml = |fields: &str| format!("image: {{{fields}}}");
            assert_eq!(edited(&yaml(before), image), Ok(yaml(after)));
        }
    }

    #[test]
    fn an_image_with_no_place_is_refused_by_name() {
        for (yaml, list, cause) in [
            (
                "image: {tag: a}",
                "cart:b worker:b",
                "no value for the version of worker",
            ),
            (
                "image: {repository: cart}",
                "worker:b",
                "no value for the version of worker",
            ),
            (
                "image: {repository: r.test/cart-api}",
                "r.test/api:b",
                "version of r.test/api",
            ),
            ("image: {tag: a}", "cart@sha256:f", "cart has no tag"),
        ] {
            let error = edited(yaml, list).unwrap_err();
            assert!(error.contains(cause), "{error}");
        }
    }

    #[test]
    fn an_application_gets_the_version_where_it_takes_effect() {
        let text = "replicas: 5 # ours\nimage:\n  tag: old\n";
        let object = json!({"replicas": 5, "image": {"tag": "old"}});
        let parameters =
            json!([{"name": "a", "value": "b"}, {"name": "image.tag", "value": "old"}]);
        let unused = text.replace("old", "unused");
        for before in [
            json!({"values": text}),
            json!({"values": unused, "valuesObject": object}),
            json!({"values": unused, "parameters": parameters}),
        ] {
            let after = in_application(&before, "", &images("cart:new")).unwrap();
            assert_eq!(after.to_string(), before.to_string().replace("old", "new"));
        }
        let numeric = in_application(&json!({"parameters": parameters}), "", &images("cart:7"));
        assert_eq!(numeric.unwrap()["parameters"][1]["forceString"], true);
    }

    #[test]
    fn new_configuration_keeps_only_the_promoted_versions() {
        let yaml = |ours: &str, theirs: &str| {
            format!(
                "image: {{tag: {ours}, digest: {ours}}}\nworker: {{tag: {ours}}}\nredis: {{tag: {theirs}}}"
            )
        };
        let running = Document::parse(yaml("running", "old").as_bytes()).unwrap();
        let mut new = Document::parse(yaml("stale", "new").as_bytes()).unwrap();
        carry_versions(&running, &mut new, "", &images("worker:1")).unwrap();
        assert_eq!(new.into_bytes(), yaml("running", "new").as_bytes());
    }
}

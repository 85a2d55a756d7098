//! Makes a namespace's Bundles and ImageScans those that a folder gave.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, Patch, PatchParams, PostParams};
use kube::{Api, Client};
use serde_json::{Value, json};
use tidegate_api::fleet::{GROUP, labels};
use tidegate_api::json::{items, text};
use tidegate_api::keys;
use tidegate_clients::cluster::Objects;

use super::error::Error;
use super::paths::SOURCE;
use super::read::Found;

const FIELD_MANAGER: &str = "tidegate";
/// Admission writes annotations of this kind, such as the author's.
const OWN_KEYS: &str = "tidegate.io/";

/// What became of one object.
pub(crate) struct Change {
    pub kind: &'static str,
    pub name: String,
    /// `created`, `updated`, `unchanged` or `deleted`.
    pub verb: &'static str,
    /// Its generation now, unless it was deleted.
    pub generation: Option<i64>,
}

struct Step {
    kind: &'static str,
    wanted: Value,
    stored: Option<Value>,
}

/// Every write is first a dry run, so a refusal changes nothing, and deletions come last.
/// `owner` is the GitRepo, if there is one, and `name` the one that `found` was read under.
pub(crate) async fn store(
    client: &Client,
    namespace: &str,
    name: &str,
    owner: Option<&OwnerReference>,
    found: Found,
) -> Result<Vec<Change>, Error> {
    let bundles = found
        .bundles
        .into_iter()
        .map(|bundle| json!(bundle))
        .collect();
    let (mut steps, mut leftovers, mut changes) = (Vec::new(), Vec::new(), Vec::new());
    for (kind, all_wanted) in [("Bundle", bundles), ("ImageScan", found.image_scans)] {
        let objects = Objects::new(client, &resource(kind), namespace);
        let listed = objects.list(&format!("{}={name}", labels::REPO_NAME)).await;
        let listed = match listed {
            Err(kube::Error::Api(status)) if status.code == 404 && all_wanted.is_empty() => {
                continue;
            }
            other => other.map_err(|error| refused(format!("cannot list {kind}s"), error))?,
        };
        let named = listed
            .into_iter()
            .map(|object| (name_of(&object).to_owned(), object));
        let mut ours: BTreeMap<_, _> = named.filter(|entry| is_free_for(&entry.1, owner)).collect();
        for mut wanted in all_wanted {
            let stored = ours.remove(name_of(&wanted));
            if let Some(ignored) = found
                .ignored
                .get(name_of(&wanted))
                .filter(|_| kind == "Bundle")
            {
                note_ignored(&mut wanted, stored.as_ref(), ignored)?;
            }
            complete(&mut wanted, stored.as_ref(), owner);
            steps.push(Step {
                kind,
                wanted,
                stored,
            });
        }
        if !found.is_paused {
            leftovers.extend(ours.into_values().map(|object| (kind, object)));
        }
    }
    // One misspelt field is enough to leave a remote chart's folder with nothing.
    for (_, object) in &leftovers {
        let source = text(&object["metadata"]["annotations"][SOURCE]);
        if found
            .empty_sources
            .iter()
            .any(|empty_sources| empty_sources == source)
        {
            let name = name_of(object);
            let problem =
                format!("gives no files now; delete this file if the Bundle {name} should go");
            return Err(Error::at(source, problem));
        }
    }
    for step in &steps {
        step.write(client, namespace, true).await?;
    }
    // An object may be moving to a Bundle that is written later, so until then nothing is pruned.
    let last = steps
        .iter()
        .rposition(|step| step.kind == "Bundle" && step.changes_spec());
    for step in &mut steps[..last.unwrap_or(0)] {
        if step.kind == "Bundle" && step.stored.is_some() && step.changes_spec() {
            step.wanted["metadata"]["annotations"][labels::SOURCE_UPDATING] = "true".into();
        }
    }
    for step in &steps {
        changes.push(step.write(client, namespace, false).await?);
    }
    for step in &steps {
        if !step.wanted["metadata"]["annotations"][labels::SOURCE_UPDATING].is_null() {
            let (name, bundles) = (
                name_of(&step.wanted),
                Objects::new(client, &resource(step.kind), namespace),
            );
            let patch = json!({"metadata": {"annotations": {labels::SOURCE_UPDATING: null}}});
            let merged = bundles.merge(name, &patch).await;
            merged
                .map_err(|error| refused(format!("the Bundle {name} cannot be updated"), error))?;
        }
    }
    for (kind, object) in leftovers {
        let (name, uid) = (name_of(&object), text(&object["metadata"]["uid"]));
        let objects = Objects::new(client, &resource(kind), namespace);
        let deleted = objects.delete(name, Some(uid.into())).await;
        deleted.map_err(|error| refused(format!("cannot delete the {kind} {name}"), error))?;
        changes.push(Change {
            kind,
            name: name.into(),
            verb: "deleted",
            generation: None,
        });
    }
    Ok(changes)
}

/// Refuses a field without effect, unless the stored Bundle was made with it: a fleet.yaml that is
/// being delivered must not stop. A Bundle without the annotation may have been made with any.
fn note_ignored(
    wanted: &mut Value,
    stored: Option<&Value>,
    ignored: &[String],
) -> Result<(), Error> {
    let known = stored.map_or(Some(""), |stored| {
        stored["metadata"]["annotations"][labels::IGNORED_FIELDS].as_str()
    });
    // An entry may move within its list.
    let unnumbered =
        |field: &str| field.replace(|letter: char| letter.is_ascii_digit() || letter == '\n', "");
    let is_new = |field: &&String| {
        known.is_some_and(|known| {
            known
                .lines()
                .all(|line| unnumbered(line) != unnumbered(field))
        })
    };
    let annotations = &mut wanted["metadata"]["annotations"];
    if let Some(field) = ignored.iter().find(is_new) {
        return Err(Error::at(text(&annotations[SOURCE]), field));
    }
    let lines = ignored.iter().map(|field| field.replace('\n', ""));
    annotations[labels::IGNORED_FIELDS] = Vec::from_iter(lines).join("\n").into();
    Ok(())
}

/// Whether `owner` may write `object`: it has no owner, or one of the same kind and name.
fn is_free_for(object: &Value, owner: Option<&OwnerReference>) -> bool {
    (items(&object["metadata"]["ownerReferences"]).iter()).all(|reference| {
        owner
            .is_some_and(|owner| reference["kind"] == owner.kind && reference["name"] == owner.name)
    })
}

fn complete(wanted: &mut Value, stored: Option<&Value>, owner: Option<&OwnerReference>) {
    let metadata = &mut wanted["metadata"];
    if let Some(owner) = owner {
        metadata["ownerReferences"] = json!([owner]);
    }
    let old = stored.and_then(|stored| stored["metadata"]["annotations"].as_object());
    for (key, value) in old.into_iter().flatten() {
        // Admission would put its stamps back, so a fleet.yaml that sets one would never match.
        let is_stamp = [keys::CREATED_BY, keys::CHANGED_BY].contains(&key.as_str());
        if is_stamp || key.starts_with(OWN_KEYS) && metadata["annotations"][key].is_null() {
            metadata["annotations"][key] = value.clone();
        }
    }
}

impl Step {
    fn changes_spec(&self) -> bool {
        self.stored
            .as_ref()
            .is_none_or(|stored| stored["spec"] != self.wanted["spec"])
    }

    async fn write(
        &self,
        client: &Client,
        namespace: &str,
        dry_run: bool,
    ) -> Result<Change, Error> {
        const PARTS: [&str; 4] = [
            "/spec",
            "/metadata/labels",
            "/metadata/annotations",
            "/metadata/ownerReferences",
        ];
        let (kind, name) = (self.kind, name_of(&self.wanted));
        let change = |verb, generation| Change {
            kind,
            name: name.into(),
            verb,
            generation,
        };
        let api = Api::<DynamicObject>::namespaced_with(client.clone(), namespace, &resource(kind));
        let field_manager = Some(FIELD_MANAGER.to_owned());
        let malformed = |error: serde_json::Error| Error::at(name, error);
        let (verb, written) = match &self.stored {
            None => {
                let object = tidegate_api::decode(self.wanted.clone()).map_err(malformed)?;
                let params = PostParams {
                    dry_run,
                    field_manager,
                };
                ("created", api.create(&params, &object).await)
            }
            Some(stored) => {
                let differs = |part: &&&str| self.wanted.pointer(part) != stored.pointer(part);
                let set = |part: &&str| json!({"op": "add", "path": part, "value": self.wanted.pointer(part)});
                let mut steps = Vec::from_iter(PARTS.iter().filter(differs).map(set));
                if steps.is_empty() {
                    return Ok(change(
                        "unchanged",
                        stored["metadata"]["generation"].as_i64(),
                    ));
                }
                // Not its resourceVersion, which moves with every status that a rollout writes.
                steps.push(json!({"op": "test", "path": "/metadata/uid", "value": stored["metadata"]["uid"]}));
                let patch =
                    Patch::<()>::Json(tidegate_api::decode(Value::from(steps)).map_err(malformed)?);
                let params = PatchParams {
                    dry_run,
                    field_manager,
                    ..PatchParams::default()
                };
                ("updated", api.patch(name, &params, &patch).await)
            }
        };
        let source = self.wanted["metadata"]["annotations"][SOURCE].as_str();
        let subject = format!("{}: the {kind} {name}", source.unwrap_or("imageScans"));
        match written {
            Ok(object) => Ok(change(verb, object.metadata.generation)),
            Err(kube::Error::Api(status)) if status.reason == "AlreadyExists" => Err(
                Error::Failed(format!("{subject} exists already, and has another source")),
            ),
            Err(error) => Err(refused(format!("{subject} cannot be {verb}"), error)),
        }
    }
}

fn resource(kind: &str) -> ApiResource {
    ApiResource::from_gvk(&GroupVersionKind::gvk(GROUP, "v1alpha1", kind))
}

fn name_of(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

fn refused(what: String, error: kube::Error) -> Error {
    match error {
        kube::Error::Api(status) => Error::failed(what, &status.message),
        other => Error::failed(what, other),
    }
}

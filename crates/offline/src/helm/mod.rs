//! A Helm release, judged whole at the moment when Helm stores it and has applied nothing yet.
//!
//! [`PendingRelease::read`] lists the objects, the caller looks each up, and
//! [`PendingRelease::judge`] puts them to the gates as one set.

mod merge;
mod stored;

use serde_json::{Value as Json, json};

pub use stored::{MAX_WEIGHT, Part, ReleaseError, weight};

use self::stored::{Contents, Event};
use crate::decode::empty_null_texts;
use crate::{DryRun, Manifest, Scopes, Write};
use tidegate_api::ObjectKey;
use tidegate_api::documents::Document;
use tidegate_api::json::{drop_nulls, text};
use tidegate_api::tidegate::record::{Entry, Keep, Note};
use tidegate_cel::{Arena, Value};
use tidegate_policy::neighbours::helm::{RELEASE_NAME, hook_digest};
use tidegate_policy::release::{Release, Request};
use tidegate_policy::{
    self as policy, Caller, ChangeSet, Decision, InputSet, Settings, Target, User,
};

/// How many rollback and delete hooks of one release are remembered.
const MAX_KEPT_HOOKS: usize = 32;

/// The release in a Secret that Helm is creating.
pub struct PendingRelease {
    pub name: String,
    pub namespace: String,
    /// The objects that gates may judge. [`Self::judge`] wants them back, as [`Object`]s.
    pub documents: Vec<(Part, Document)>,
    /// The templates that cannot be read, and so are left to admission.
    pub unread: Vec<String>,
    secret_name: String,
    secret_uid: String,
}

/// An object of the release that its sender may write.
#[derive(Clone)]
pub struct Object {
    pub part: Part,
    pub manifest: Manifest,
    /// `None` if it does not exist, and for a hook, which Helm creates anew.
    pub live: Option<Json>,
}

pub struct Judgement {
    pub decision: Decision,
    /// For the controller: the denial, or else the hooks to remember.
    pub note: Option<Note>,
}

impl PendingRelease {
    /// `None` if the Secret holds nothing that Helm is about to apply. A rollback is never held, so
    /// only its later hooks are read.
    pub fn read(secret: &Json, settings: &Settings) -> Result<Option<Self>, ReleaseError> {
        let metadata = &secret["metadata"];
        let status = text(&metadata["labels"]["status"]);
        let events: &[Event] = match status {
            "pending-install" => &[Event::PreInstall, Event::PostInstall],
            "pending-upgrade" => &[Event::PreUpgrade, Event::PostUpgrade],
            "pending-rollback" => &[],
            _ => return Ok(None),
        };
        let contents = match Contents::read(text(&secret["data"]["release"]), events, settings) {
            Err(_) if events.is_empty() => return Ok(None),
            contents => contents?,
        };
        Ok(Some(Self {
            name: contents.name,
            namespace: text(&metadata["namespace"]).to_owned(),
            documents: contents.objects,
            unread: contents.unread,
            secret_name: text(&metadata["name"]).to_owned(),
            secret_uid: text(&metadata["uid"]).to_owned(),
        }))
    }

    pub fn judge(&self, objects: Vec<Object>, dry_run: &DryRun) -> Judgement {
        let prepare = |object: Object| Some((object.part, self.write(object, dry_run)?));
        let (later, mut writes): (Vec<_>, Vec<_>) = (objects.into_iter().filter_map(prepare))
            .filter(|(_, write)| write.old.as_ref() != Some(&write.manifest.object))
            .partition(|(part, _)| *part == Part::LaterHook);
        // A denial names the first object that each gate holds, and a workload says the most.
        writes.sort_by_key(|(part, write)| {
            let is_workload = write.manifest.identity.workload_kind().is_some();
            (*part == Part::Hook, !is_workload)
        });

        let unpinned = Vec::from_iter(writes.iter().flat_map(|(_, write)| write.lookups.clone()));
        let (arena, snapshot, now) = (Arena::new(), &dry_run.snapshot, dry_run.now);
        let [writes, later] = [&writes, &later].map(|writes| {
            let writes = writes.iter();
            Vec::from_iter(writes.filter_map(|(_, write)| sent(write, &dry_run.user, &arena)))
        });
        let set = ChangeSet {
            writes,
            unchanged: later.clone(),
            ..self.empty_set(Caller::Helm {
                release: &self.name,
            })
        };
        let mut decision = policy::decide(&set, snapshot, now);
        decision.lookups.extend(unpinned);
        let note = match decision.hold() {
            Some(hold) => {
                let (namespace, name) = (&self.namespace, &self.name);
                let environment = snapshot.environment(namespace);
                decision.subject = format!("Helm release {namespace}/{name} in {environment}");
                let entry = policy::record::denied_helm_release(&set, name, &hold, snapshot, now);
                entry.map(|entry| Note {
                    entry,
                    ..Note::default()
                })
            }
            None => self.hooks_to_keep(&later, dry_run),
        };
        Judgement { decision, note }
    }

    fn empty_set<'a>(&'a self, caller: Caller<'a>) -> ChangeSet<'a> {
        ChangeSet {
            caller,
            target: Target {
                namespace: &self.namespace,
                ..Target::default()
            },
            known: InputSet::all(),
            writes: Vec::new(),
            declared: &[],
            author: None,
            removals: Vec::new(),
            unchanged: Vec::new(),
            restores_earlier_set: false,
        }
    }

    /// The write that Helm will make. `None` for one that the API server will refuse by itself.
    fn write(&self, object: Object, dry_run: &DryRun) -> Option<Write> {
        let mut manifest = object.manifest;
        empty_null_texts(&mut manifest.object);
        drop_nulls(&mut manifest.object);
        if object.part == Part::Manifest {
            let marks = json!({"metadata": {
                "labels": {"app.kubernetes.io/managed-by": "Helm"},
                "annotations": {
                    RELEASE_NAME: self.name,
                    "meta.helm.sh/release-namespace": self.namespace,
                },
            }});
            json_patch::merge(&mut manifest.object, &marks);
        }
        let old = object.live.map(|live| {
            merge::keep_unmanaged(&mut manifest.object, &live);
            Manifest {
                identity: manifest.identity.clone(),
                origin: manifest.origin.clone(),
                object: live,
            }
        });
        dry_run.prepare_merged(manifest, old).ok()
    }

    /// A remembered hook passes release gates, so one is remembered only if they are open to it
    /// now, or it is already. It is asked as something that brings no image, since it cannot soak.
    fn hooks_to_keep(&self, hooks: &[Release], dry_run: &DryRun) -> Option<Note> {
        let (snapshot, now) = (&dry_run.snapshot, dry_run.now);
        let owner = ObjectKey::default();
        let caller = Caller::Delivery {
            owner: &owner,
            user: &dry_run.user,
        };
        let digest = |hook: &Release| {
            let digest = hook_digest(hook, snapshot.settings())?;
            let mut kept = snapshot.kept_digests(&self.namespace, "Secret");
            let set = ChangeSet {
                unchanged: vec![*hook],
                ..self.empty_set(caller)
            };
            let is_kept = kept.any(|(_, digests)| digests.contains(&digest));
            (is_kept || policy::decide(&set, snapshot, now).allowed()).then_some(digest)
        };
        let here = (hooks.iter()).filter(|hook| hook.request.namespace == self.namespace);
        let here = here.filter(|hook| hook.workload.is_some());
        let digests = Vec::from_iter(here.take(MAX_KEPT_HOOKS).filter_map(digest));
        (!digests.is_empty()).then(|| Note {
            entry: Entry {
                at: now,
                namespace: self.namespace.clone(),
                ..Entry::default()
            },
            keep: Some(Keep::Hooks {
                name: self.secret_name.clone(),
                uid: self.secret_uid.clone(),
                digests,
            }),
            ..Note::default()
        })
    }

    /// Identifies one of [`Self::documents`], whose kind is namespaced or not.
    pub fn manifest(&self, document: Document, is_cluster_scoped: bool) -> Option<Manifest> {
        let (key, mut scopes) = (ObjectKey::of(&document.object), Scopes::default());
        scopes.insert(key.group(), &key.kind, is_cluster_scoped);
        Manifest::new(document, &self.namespace, &scopes).ok()
    }
}

/// The write as admission will be shown it.
fn sent<'a>(write: &'a Write, user: &'a User, arena: &'a Arena) -> Option<Release<'a>> {
    let object = Value::from_json(&write.manifest.object, arena);
    let old = (write.old.as_ref()).map_or(Value::Null, |old| Value::from_json(old, arena));
    let groups = user.groups.iter().map(String::as_str);
    let request = Request::imagine(arena, object, old, &user.name, groups).ok()?;
    Some(Release::new(request.managed_by(arena, "helm")))
}

#[cfg(test)]
mod tests;

//! A delivery's changes as owned JSON, which can be kept, moved to a thread and judged again.

use std::collections::HashMap;

use serde_json::Value as Json;
use tidegate_api::ObjectKey;
use tidegate_cel::{Arena, Value};

use crate::change_set::{Caller, ChangeSet, Target};
use crate::input_set::InputSet;
use crate::namespace::Namespace;
use crate::release::{Release, Request, RequestError, WorkloadKind};
use crate::user::User;

/// What an App, a staging environment or a Fleet Bundle would do to a cluster.
#[derive(Default)]
pub struct Delivery {
    /// The object that orders it.
    pub owner: ObjectKey,
    /// Who gates see as its sender. `None` fails the gates that ask.
    pub user: Option<User>,
    /// See [`ChangeSet::author`].
    pub author: Option<String>,
    /// See [`Target`].
    pub environment: Option<String>,
    pub namespace: String,
    pub namespaces: Vec<Namespace>,
    /// For another cluster, the owner's namespace holds the team gates and overrides.
    pub is_remote: bool,
    /// `None` when the objects are not rendered, which fails the gates that read them.
    pub objects: Option<ObjectChanges>,
    /// See [`ChangeSet::restores_earlier_set`].
    pub restores_earlier_set: bool,
}

#[derive(Default)]
pub struct ObjectChanges {
    /// Each object as it would be stored, and as it is now or else null.
    pub writes: Vec<(Json, Json)>,
    /// See [`ChangeSet::declared`].
    pub declared: Vec<Json>,
    pub removals: Vec<Json>,
    /// The workloads that stay as they are.
    pub unchanged: Vec<Json>,
}

impl ObjectChanges {
    /// What it takes to get from one whole set to another.
    pub fn between(old: &[Json], new: &[Json]) -> Self {
        let old_keys = Vec::from_iter(old.iter().map(ObjectKey::of));
        let mut unmatched: HashMap<_, _> =
            old_keys.iter().map(ObjectKey::identity).zip(old).collect();
        let new_keys = Vec::from_iter(new.iter().map(ObjectKey::of));
        let mut changes = Self::default();
        for (key, object) in new_keys.iter().zip(new) {
            match unmatched.remove(&key.identity()) {
                Some(before) if before != object => {
                    changes.writes.push((object.clone(), before.clone()));
                }
                Some(_) => changes
                    .unchanged
                    .extend(is_workload(object).then(|| object.clone())),
                None => changes.writes.push((object.clone(), Json::Null)),
            }
        }
        let removed = old_keys
            .iter()
            .filter_map(|key| unmatched.remove(&key.identity()));
        changes.removals = removed.cloned().collect();
        changes
    }
}

impl Delivery {
    /// Fails for an object that names no kind.
    pub fn change_set<'a>(&'a self, arena: &'a Arena) -> Result<ChangeSet<'a>, RequestError> {
        static NOBODY: User = User {
            name: String::new(),
            groups: Vec::new(),
        };
        let user = self.user.as_ref().unwrap_or(&NOBODY);
        let mut set = ChangeSet {
            caller: Caller::Delivery {
                owner: &self.owner,
                user,
            },
            target: Target {
                environment: self.environment.as_deref(),
                namespace: &self.namespace,
                remote_home: self.is_remote.then_some(&self.owner.namespace),
                namespaces: &self.namespaces,
            },
            known: InputSet::AMBIENT,
            writes: Vec::new(),
            declared: &[],
            author: self.author.as_deref(),
            removals: Vec::new(),
            unchanged: Vec::new(),
            restores_earlier_set: self.restores_earlier_set,
        };
        if let Some(objects) = &self.objects {
            let value = |object| Value::from_json(object, arena);
            let as_it_is = |object| {
                let object = value(object);
                delivered(arena, object, object, user)
            };
            let writes = objects.writes.iter();
            let writes = writes.map(|(new, old)| delivered(arena, value(new), value(old), user));
            set.known = InputSet::all();
            set.declared = &objects.declared;
            set.writes = writes.collect::<Result<_, _>>()?;
            set.removals = objects
                .removals
                .iter()
                .map(as_it_is)
                .collect::<Result<_, _>>()?;
            set.unchanged = objects
                .unchanged
                .iter()
                .map(as_it_is)
                .collect::<Result<_, _>>()?;
        }
        if self.user.is_none() {
            set.known.remove(InputSet::USER | InputSet::APPROVALS);
        }
        Ok(set)
    }
}

/// The write of `object` over `old` by a delivery.
pub(crate) fn delivered<'a>(
    arena: &'a Arena,
    object: Value<'a>,
    old: Value<'a>,
    user: &'a User,
) -> Result<Release<'a>, RequestError> {
    let groups = user.groups.iter().map(String::as_str);
    let request = Request::imagine(arena, object, old, &user.name, groups)?;
    Ok(Release::new(request.managed_by(arena, "tidegate")))
}

pub fn is_workload(object: &Json) -> bool {
    let key = ObjectKey::of(object);
    WorkloadKind::of(key.group(), &key.kind).is_some()
}

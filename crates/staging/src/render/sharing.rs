//! What a shared instance is, when several environments each describe it.
//!
//! Its Secret records the description that it runs with. That one holds for as long as any
//! environment still gives it, and otherwise the oldest environment's does.

use kube::ResourceExt;
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use super::{Data, digest, resources, running};
use crate::error::{Conflict, Error};
use tidegate_api::kindling::{Dependency, DevStagingEnvironment};

const TYPE: &str = "SHARED_TYPE";
const SPEC: &str = "SHARED_SPEC";
const DATABASE: &str = "SHARED_DATABASE_";

/// One environment's place in a shared instance.
#[derive(Debug)]
pub(crate) struct Share<'a> {
    /// The description to run, the same for every environment that agrees with it.
    pub server: &'a Dependency,
    pub record: Data,
    pub database: u8,
    /// Set if another environment had that database before. It is emptied once for each value.
    pub reset: Option<String>,
}

/// Gives `environment` its place in the shared instance that `wanted` names.
///
/// `others` are the namespace's other environments, `stored` is the instance's Secret, and `live` its
/// Deployment.
pub(crate) fn join<'a>(
    environment: &'a DevStagingEnvironment,
    wanted: &'a Dependency,
    others: &[&'a DevStagingEnvironment],
    stored: &Data,
    live: &Value,
) -> Result<Share<'a>, Error> {
    let (instance, recipe) = (wanted.instance(""), wanted.type_.recipe());
    let description = |dependency| description(dependency, live);
    let conflict = |conflict| {
        let instance = instance.clone();
        Err(Error::SharedConflict { instance, conflict })
    };
    let has_type = |dependency: &Dependency| {
        (stored.get(TYPE)).is_none_or(|name| name == dependency.type_.recipe().name)
    };
    if !has_type(wanted) {
        return conflict(Conflict::Type(recipe.name));
    }
    let users = others.iter().copied();
    let users = users.filter_map(|other| Some((other, other.share_of(&instance)?)));
    let mut users = Vec::from_iter(users.filter(|(_, dependency)| has_type(dependency)));
    users.push((environment, wanted));
    let first = users.iter().copied().min_by_key(|(user, dependency)| {
        let is_running = stored.get(SPEC) == Some(&digest(description(dependency)));
        (!is_running, user.creation_timestamp(), user.name_any())
    });
    let (followed, server) = first.unwrap_or((environment, wanted));

    let (ours, theirs) = (description(wanted), description(server));
    let differing = ours
        .iter()
        .filter(|(key, value)| theirs.get(*key) != Some(*value));
    let differing = Vec::from_iter(differing.map(|(key, _)| key.as_str()));
    if !differing.is_empty() {
        return conflict(Conflict::Spec {
            environment: followed.name_any(),
            fields: differing.join(", "),
        });
    }

    let mut record = stored.clone();
    record.retain(|key, _| key.starts_with(DATABASE));
    record.insert(TYPE.into(), recipe.name.into());
    record.insert(SPEC.into(), digest(theirs));
    let (mut database, mut reset) = (0, None);
    if recipe.databases > 0 {
        let name = environment.name_any();
        let is_user = |name: &str| users.iter().any(|(user, _)| user.name_any() == name);
        let Some(free) = pick_database(&name, recipe.databases, &record, is_user) else {
            return conflict(Conflict::Full(recipe.databases));
        };
        let (holder, reset_key) = (
            format!("{DATABASE}{free}"),
            format!("{DATABASE}{free}_RESET"),
        );
        if record
            .insert(holder, name.clone())
            .is_some_and(|last| last != name)
        {
            record.insert(reset_key.clone(), environment.uid().unwrap_or(name));
        }
        (database, reset) = (free, record.get(&reset_key).cloned());
    }
    Ok(Share {
        server,
        record,
        database,
        reset,
    })
}

/// The key of the instance's Secret that says for which reset a database has been emptied.
pub(crate) fn emptied_key(database: u8) -> String {
    format!("{DATABASE}{database}_EMPTIED")
}

/// The environment's database number: the one that it has,
/// else one that was never used, else one whose user has left.
fn pick_database(
    name: &str,
    count: u8,
    record: &Data,
    is_user: impl Fn(&str) -> bool,
) -> Option<u8> {
    let start = Sha256::digest(name)[0] % count;
    let holder = |number: &u8| record.get(&format!("{DATABASE}{number}"));
    let numbers = || (start..count).chain(0..start);
    (numbers().find(|number| holder(number).is_some_and(|holder| holder == name)))
        .or_else(|| numbers().find(|number| holder(number).is_none()))
        .or_else(|| numbers().find(|number| holder(number).is_some_and(|holder| !is_user(holder))))
}

/// The fields on which its users must agree, with their defaults.
fn description(dependency: &Dependency, live: &Value) -> Map<String, Value> {
    let mut env = dependency.env.clone();
    env.sort_by(|a, b| a.name.cmp(&b.name));
    let fields = [
        ("type", json!(dependency.type_)),
        (
            "image or version",
            json!(running::server_image(dependency, live)),
        ),
        ("port", json!(dependency.port())),
        ("storageSize", json!(dependency.storage())),
        ("env", json!(env)),
        ("resources", resources(dependency.resources.as_ref())),
    ];
    Map::from_iter(fields.map(|(name, value)| (name.into(), value)))
}

//! The rights that a write needs beyond the right to make it.
//!
//! The controller acts on our kinds with its own, wide rights. So whoever writes one must be
//! allowed to do themselves what it will have the controller do. Admission asks the API server.

mod kinds;
mod references;
mod runner;

use std::fmt;

use tidegate_api::keys;

use crate::decision::one_line;
use crate::neighbours::platform;
use crate::release::Request;
use crate::settings::Settings;

pub(crate) use references::forbidden_reference;
pub use runner::RunnerCondition;

/// One thing that RBAC can allow.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Permission {
    pub verb: &'static str,
    pub group: &'static str,
    /// May end in `/` and a subresource.
    pub resource: &'static str,
    /// Empty for cluster scope.
    pub namespace: String,
    /// Empty for every object.
    pub name: String,
}

/// The write stands only if its sender has one of these permissions.
#[derive(Clone, Debug, PartialEq)]
pub struct AccessCheck {
    pub any_of: Vec<Permission>,
    /// The message if they have none.
    pub denial: String,
    /// Set if the check applies only to the job of a CI runner.
    pub only_for_runner: Option<RunnerCondition>,
}

impl fmt::Display for Permission {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", self.verb, self.resource)?;
        if !self.name.is_empty() {
            write!(formatter, "/{}", self.name)?;
        }
        write!(formatter, " in {}", self.namespace)
    }
}

/// What the sender of `request` must be allowed. `denied` turns a reason into the whole message.
pub(crate) fn checks(
    request: &Request,
    settings: &Settings,
    denied: impl Fn(String) -> String,
) -> Vec<AccessCheck> {
    if request.object.is_null() {
        return Vec::new();
    }
    if request.is("", "Namespace") {
        return Vec::from_iter(assignment(request, settings, denied));
    }
    // What the controller writes of these kinds follows from objects that have been checked.
    if request.user == settings.controller_user {
        return Vec::new();
    }
    let check = |need: kinds::Need| {
        let rights = Vec::from_iter(need.any_of.iter().map(Permission::to_string));
        let reason = format!(
            "{} needs the right to {}, which the sender lacks",
            need.field,
            rights.join(" or to ")
        );
        AccessCheck {
            denial: denied(one_line(&reason)),
            any_of: need.any_of,
            only_for_runner: None,
        }
    };
    let needs = kinds::needs(request, settings);
    let of_runner = runner::checks(request, settings, &denied);
    needs.into_iter().map(check).chain(of_runner).collect()
}

/// Taking a reserved name, or setting, changing or removing a Namespace's label or annotation of
/// ours, needs the verb `assign`. That is asked at cluster scope, so that `*` inside the namespace is
/// not enough.
fn assignment(
    request: &Request,
    settings: &Settings,
    denied: impl Fn(String) -> String,
) -> Option<AccessCheck> {
    let key = ["labels", "annotations"].into_iter().find_map(|map| {
        let [new, old] = [request.object, request.old].map(|object| object.at(&["metadata", map]));
        let names = new.entries().iter().chain(old.entries());
        names
            .filter_map(|(key, _)| key.as_str())
            .find(|key| key.starts_with(keys::PREFIX) && new.get(key) != old.get(key))
    });
    let act = match platform::reserved_name(request, settings) {
        Some(_) => "taking a reserved name".to_owned(),
        None => format!("changing {}", key?),
    };
    let (verb, user) = (keys::ASSIGN_VERB, request.user);
    Some(AccessCheck {
        only_for_runner: None,
        any_of: vec![Permission {
            verb,
            group: "",
            resource: "namespaces",
            namespace: String::new(),
            name: request.name.to_owned(),
        }],
        denial: denied(format!(
            "{act} needs the verb {verb} on this Namespace, which {user:?} lacks"
        )),
    })
}

//! Names the role that gives a right which the API server refused.

use serde_json::Value;

use crate::modules::MODULES;
use tidegate_api::json::{items, text};
use tidegate_api::{fleet, kindling};
use tidegate_install::base;
use tidegate_module::install::READ;

/// The roles that are for machines.
const NOT_FOR_PEOPLE: [&str; 3] = [fleet::AGENT_ROLE, fleet::ANSWER_ROLE, kindling::RUNNER_ROLE];
/// What commands read of Kubernetes' own kinds, all of which `view` covers.
const VIEWED_GROUPS: [&str; 3] = ["", "apps", "batch"];

/// `message`, and the roles that would help if it holds a refusal by RBAC.
pub(super) fn with_role(message: String) -> String {
    let roles = refused(&message).map(|right| roles_with(&right));
    let Some(roles) = roles.filter(|roles| !roles.is_empty()) else {
        return message;
    };
    let place = match message.contains("at the cluster scope") {
        true => "for the whole cluster",
        false => "in that namespace",
    };
    let roles = roles.join(" or ");
    format!("{message}\nThe ClusterRole {roles} gives that right, when it is bound {place}.")
}

struct Right<'a> {
    verb: &'a str,
    resource: &'a str,
    group: &'a str,
}

/// A Status does not name the verb, so this reads the API server's sentence.
fn refused(message: &str) -> Option<Right<'_>> {
    let (_, rest) = message.split_once("\" cannot ")?;
    let (verb, rest) = rest.split_once(" resource \"")?;
    let (resource, rest) = rest.split_once("\" in API group \"")?;
    let (group, _) = rest.split_once('"')?;
    Some(Right {
        verb,
        resource,
        group,
    })
}

fn roles_with(right: &Right) -> Vec<String> {
    if VIEWED_GROUPS.contains(&right.group) {
        let is_viewed = READ.contains(&right.verb) && right.resource != "secrets";
        return Vec::from_iter(is_viewed.then(|| "view".to_owned()));
    }
    let has = |list: &Value, wanted: &str| items(list).iter().any(|item| item == wanted);
    let allows = |rule: &Value| {
        has(&rule["verbs"], right.verb)
            && has(&rule["resources"], right.resource)
            && has(&rule["apiGroups"], right.group)
    };
    let of_modules = MODULES.iter().flat_map(|module| module.resources().roles);
    let mut names = Vec::new();
    for role in base::resources().roles.into_iter().chain(of_modules) {
        let metadata = &role["metadata"];
        let label = |name| format!("rbac.authorization.k8s.io/aggregate-to-{name}");
        let built_in = ["view", "edit"].into_iter();
        let mut built_in = built_in.filter(|name| metadata["labels"][label(*name)] == "true");
        let name = built_in.next().unwrap_or(text(&metadata["name"]));
        if items(&role["rules"]).iter().any(allows)
            && !NOT_FOR_PEOPLE.contains(&name)
            && !names.iter().any(|known| known == name)
        {
            names.push(name.to_owned());
        }
    }
    // It is the least of them.
    if names.iter().any(|name| name == "view") {
        names.retain(|name| name == "view");
    }
    names
}

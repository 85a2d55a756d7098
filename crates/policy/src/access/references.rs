//! References that no right of the writer's makes safe.

use tidegate_api::{Invalid, fleet, keptn};
use tidegate_cel::Value;

use crate::metric_scope::check_metric_namespace;
use crate::release::{Request, text};
use crate::settings::Settings;

/// The first such reference that `request` writes.
pub(crate) fn forbidden_reference(request: &Request, settings: &Settings) -> Option<Invalid> {
    if request.is(fleet::GROUP, "Bundle") && settings.has_module(fleet::MODULE) {
        borrowed_source(request, settings)
    } else if request.is(keptn::GROUP, "KeptnEvaluationDefinition") {
        foreign_metric(request, settings)
    } else {
        None
    }
}

/// Gates see the author of a Bundle's source as its sender, so a new source would be a new author.
fn borrowed_source(request: &Request, settings: &Settings) -> Option<Invalid> {
    if request.old.is_null() || request.user == settings.controller_user {
        return None;
    }
    let [new, old] = [request.object, request.old]
        .map(|object| object.at(&["metadata", "ownerReferences"]).items());
    let is_same = |a: &Value, b: &Value| {
        (["apiVersion", "kind", "name", "uid"].iter()).all(|field| a.get(field) == b.get(field))
    };
    let is_source = |owner: &&Value| owner.get("apiVersion").as_str() == Some(fleet::API_VERSION);
    let mut sources = new.iter().filter(is_source);
    let is_added = sources.any(|owner| !old.iter().any(|stored| is_same(stored, owner)));
    let reason = "only the controller may give a stored Bundle another source";
    is_added.then(|| Invalid::new("metadata.ownerReferences", reason))
}

fn foreign_metric(request: &Request, settings: &Settings) -> Option<Invalid> {
    if request.object.get("spec") == request.old.get("spec") || !settings.has_module(keptn::MODULE)
    {
        return None;
    }
    let objectives = request.object.at(&["spec", "objectives"]).items();
    objectives
        .iter()
        .enumerate()
        .find_map(|(index, objective)| {
            let namespace = text(objective.at(&["keptnMetricRef", "namespace"]))?;
            let refusal = check_metric_namespace(settings, request.namespace, namespace).err()?;
            let field = format!("spec.objectives[{index}].keptnMetricRef.namespace");
            Some(Invalid::new(field, refusal))
        })
}

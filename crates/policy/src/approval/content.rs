//! The parts of a change, in the one spelling that every path gives them.

use serde_json::{Value as Json, json};
use tidegate_api::ObjectKey;
use tidegate_approval::{Aspect, Part};
use tidegate_cel::{Arena, Value};

use super::digests::Digests;
use crate::bundle::Bundle;
use crate::change_set::ChangeSet;
use crate::input::Input;
use crate::release::{self, Release, Request, Workload};

/// What the API server fills in, or a part of its own covers.
const SERVICE_FIELDS: [&str; 2] = ["/spec/clusterIP", "/spec/clusterIPs"];
const DATA_FIELDS: [&str; 2] = ["/data", "/binaryData"];

/// What one write by itself asks approval of.
pub(super) fn of_write(input: &Input, digests: &mut Digests) -> Part {
    let environment = input.target.environment.unwrap_or(input.environment);
    match input.bundle().filter(|_| input.is_bundle()) {
        Some(bundle) => of_bundle(bundle, environment, &digests.of_bundle(bundle)),
        None => main_part(&input.release, digests),
    }
}

/// `resolved` has its covered tags, with their digests.
pub(super) fn of_bundle(bundle: &Bundle, environment: &str, resolved: &[String]) -> Part {
    let mut new = json!({"spec": bundle.spec});
    if !resolved.is_empty() {
        new["digests"] = json!(resolved);
    }
    Part {
        group: tidegate_api::kardinal::GROUP.to_owned(),
        kind: "Bundle".to_owned(),
        namespace: bundle.namespace.clone(),
        name: bundle.name.clone(),
        environment: environment.to_owned(),
        aspect: Aspect::Object,
        old: Json::Null,
        new,
    }
}

/// All that a delivery writes or removes where `is_here` holds. A write counts as its source declares
/// it, since a dry run gives another object once admission lets it through.
pub(super) fn of_delivery(
    set: &ChangeSet,
    is_here: impl Fn(&Request) -> bool,
    digests: &mut Digests,
) -> Vec<Part> {
    let mut parts = Vec::new();
    for (index, write) in set.writes.iter().enumerate() {
        if !is_here(&write.request) {
            continue;
        }
        let arena = Arena::new();
        let declared = set.declared.get(index);
        let object = declared.map_or(write.request.object, |json| Value::from_json(json, &arena));
        let write = Release::new(Request {
            object,
            ..write.request
        });
        let main = main_part(&write, digests);
        let rest = (main.aspect != Aspect::Object).then(|| object_part(&write));
        parts.extend([main].into_iter().chain(rest));
    }
    let removals = set.removals.iter().filter(|gone| is_here(&gone.request));
    parts.extend(removals.map(|gone| part(&gone.request, Aspect::Removal, |_| Json::Null)));
    parts
}

/// Each template and ConfigMap that a Helm release changes, even one that no gate judges by itself.
pub(super) fn of_helm(
    set: &ChangeSet,
    is_here: impl Fn(&Request) -> bool,
    digests: &mut Digests,
) -> Vec<Part> {
    let all = set.writes.iter().chain(&set.unchanged);
    let here = all.filter(|write| is_here(&write.request));
    let shown = here.filter(|write| write.workload.is_some() || write.request.is("", "ConfigMap"));
    shown
        .map(|write| main_part(write, digests))
        .filter(|part| part.old != part.new)
        .collect()
}

/// Stands for a delivery in which no difference can be seen from here.
pub(super) fn unseen(owner: &ObjectKey) -> Part {
    Part {
        group: owner.group().to_owned(),
        kind: owner.kind.clone(),
        namespace: owner.namespace.clone(),
        name: owner.name.clone(),
        environment: String::new(),
        aspect: Aspect::Object,
        old: Json::Null,
        new: json!({"change": "one that is neither shown nor pinned, such as a Secret's value"}),
    }
}

fn main_part(write: &Release, digests: &mut Digests) -> Part {
    let request = &write.request;
    match write.workload {
        Some(workload) => {
            let template = |object: Value| match object.is_null() {
                true => Json::Null,
                false => Workload::new(workload.kind, object).normalised_template(),
            };
            let mut part = part(request, Aspect::Template, template);
            digests.pin(&mut part, write);
            // The canonical form leaves these out, and none may ride along unseen.
            let old = write.old_workload().into_iter();
            let running = Vec::from_iter(old.flat_map(Workload::reloader_variables));
            let added = (workload.reloader_variables()).filter(|found| !running.contains(found));
            let added = Vec::from_iter(added);
            if !added.is_empty() {
                part.new["reloaderVariables"] = json!(added);
            }
            part
        }
        None if request.is("", "ConfigMap") => part(request, Aspect::Data, |object| {
            Part::data_of(&json!(object))
        }),
        None => object_part(write),
    }
}

fn object_part(write: &Release) -> Part {
    let request = &write.request;
    let path = write.workload.map(|workload| workload.kind.template_path());
    let template = path.map(|path| format!("/{}", path.join("/")));
    let elsewhere = match &template {
        Some(template) => vec![template.as_str()],
        None if request.is("", "ConfigMap") => DATA_FIELDS.to_vec(),
        None if request.is("", "Service") => SERVICE_FIELDS.to_vec(),
        None => Vec::new(),
    };
    let is_secret = request.is("", "Secret");
    part(request, Aspect::Object, |object| {
        Part::authored(json!(object), is_secret, &elsewhere)
    })
}

fn part(request: &Request, aspect: Aspect, content: impl Fn(Value) -> Json) -> Part {
    // Each try gets another generated name.
    let prefix = release::text(request.object.at(&["metadata", "generateName"]));
    let prefix = prefix.filter(|prefix| {
        let is_run = request.is("batch", "Job") || request.is("", "Pod");
        is_run
            && request.old.is_null()
            && (request.name.is_empty() || request.name.starts_with(prefix))
    });
    Part {
        group: request.group.to_owned(),
        kind: request.kind.to_owned(),
        namespace: request.namespace.to_owned(),
        name: prefix.unwrap_or(request.name).to_owned(),
        environment: String::new(),
        aspect,
        old: content(request.old),
        new: content(request.object),
    }
}

/// Whether `template` changes only images, each to one of `bundle`'s from the same repository.
pub(super) fn only_brings(template: &Part, bundle: &Bundle, resolved: &[String]) -> bool {
    let (mut expected, mut brought) = (template.old.clone(), Vec::new());
    for list in ["containers", "initContainers"] {
        let containers = expected.pointer_mut(&format!("/spec/{list}"));
        let containers = containers.and_then(Json::as_array_mut).into_iter();
        for (index, container) in containers.flatten().enumerate() {
            let new = &template.new["spec"][list][index]["image"];
            if let (Some(old), Some(new)) = (container["image"].as_str(), new.as_str())
                && old != new
                && release::image::repository(old) == release::image::repository(new)
            {
                brought.push(new.to_owned());
                container["image"] = new.into();
            }
        }
    }
    let is_listed = |image: &String| {
        let identity = release::image::identity(image);
        (resolved.iter()).any(|listed| release::image::identity(listed) == identity)
            || bundle.delivers(std::slice::from_ref(image), &brought)
    };
    !brought.is_empty() && expected == template.new && brought.iter().all(is_listed)
}

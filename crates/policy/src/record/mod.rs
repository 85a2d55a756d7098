//! What a write, or a delivery that is held, adds to the record.

mod policy_object;

pub use policy_object::{POLICY_KINDS, PolicyObject, add_freeze_reason};

use std::collections::BTreeSet;

use jiff::Timestamp;
use tidegate_api::keys;
use tidegate_api::tidegate::record::{
    Entry, EntryType, Keep, Note, UNKNOWN_USER, entry_id, release_id,
};

use crate::admit::{Admission, Refusal};
use crate::change_set::{Caller, ChangeSet};
use crate::configuration;
use crate::decision::{Decision, Waiver};
use crate::hold::Hold;
use crate::input::Input;
use crate::release::{self, Change, Deployer, Release, Request, Workload};
use crate::snapshot::Snapshot;

const NOTHING_NEW: &str = "release gates were not asked, since it brings nothing new";

/// The accounts that Argo CD and Flux deploy with, unless they are told to act as another.
const GITOPS_ACCOUNTS: [&str; 4] = [
    "argocd-application-controller",
    "argocd-manager",
    "helm-controller",
    "kustomize-controller",
];

/// What admission tells the controller of a write that it has judged.
pub(crate) fn note(input: &Input, admission: &Admission) -> Option<Note> {
    let request = &input.release.request;
    let is_dry_run = request.is_dry_run();
    let note = match (&admission.refusal, input.release.workload) {
        // A GitOps controller stops at its dry run, so that is the only sign of the denial.
        (Some(Refusal::Gates(_)), _) if !is_dry_run || is_from_gitops(request) => {
            denial(input, &admission.decision.hold()?)?
        }
        _ if is_dry_run || admission.refusal.is_some() => return None,
        (_, Some(workload)) if admission.decision.exemption.is_none() && input.is_release() => {
            admitted_release(input, workload, &admission.decision)
        }
        // Its history shows it all the same, and in a freeze it would look like a breach.
        (_, Some(workload))
            if admission.decision.exemption.is_none()
                && input.change == Change::Template
                && !input.is_task() =>
        {
            let mut note = admitted_release(input, workload, &admission.decision);
            note.entry.message = NOTHING_NEW.to_owned();
            note
        }
        _ if admission.decision.exemption.is_none() && input.releases_configuration() => {
            admitted_configuration(input, &admission.decision)
        }
        _ => Note {
            entry: policy_object::admitted(request, input.snapshot, input.now)?,
            ..Note::default()
        },
    };
    Some(Note {
        entry: note.entry.bounded(),
        ..note
    })
}

/// Leaves a decision only the requests for approval that are worth telling the controller of.
pub(crate) fn keep_requests(input: &Input, admission: &mut Admission) {
    let is_denied = matches!(admission.refusal, Some(Refusal::Gates(_)));
    let is_real = !input.release.request.is_dry_run() && (is_denied || admission.refusal.is_none());
    admission.decision.requests.retain(|asked| {
        is_real || is_denied && (asked.spec.delivered || is_from_gitops(&input.release.request))
    });
}

/// The denial of the change that `about` describes. `content` tells it from other changes to the
/// same object. `None` unless gates hold it.
pub fn denied(about: Entry, content: &str, hold: &Hold, now: Timestamp) -> Option<Entry> {
    let Hold::Gates {
        gates, opens_at, ..
    } = hold
    else {
        return None;
    };
    let reasons = gates
        .iter()
        .map(|gate| format!("{}: {}", gate.name, gate.reason()));
    let subject = [&about.user, &about.environment, &about.kind, &about.name];
    let parts = subject.map(String::as_str).into_iter();
    Some(Entry {
        id: entry_id(parts.chain([about.namespace.as_str(), content])),
        at: now,
        type_: EntryType::Denial,
        approvers: Vec::new(),
        gates: gates.iter().map(|gate| gate.name.clone()).collect(),
        message: Vec::from_iter(reasons).join("; "),
        until: *opens_at,
        overrides: Vec::new(),
        exceptions: Vec::new(),
        rollback: false,
        ..about
    })
}

/// The one entry for the Helm release `name`, whose `set` was denied.
pub fn denied_helm_release(
    set: &ChangeSet,
    name: &str,
    hold: &Hold,
    snapshot: &Snapshot,
    now: Timestamp,
) -> Option<Entry> {
    let inputs = (set.writes.iter()).map(|write| Input::new(*write, set.target, snapshot, now));
    let inputs = Vec::from_iter(inputs);
    let mut about = subject(inputs.first()?);
    (about.kind, about.name) = ("HelmRelease".to_owned(), name.to_owned());
    about.namespace = set.target.namespace.to_owned();
    about.environment = snapshot.environment(set.target.namespace).to_owned();
    let images = inputs.iter().flat_map(Input::images);
    about.images = Vec::from_iter(std::collections::BTreeSet::from_iter(images));
    let content = String::from_iter(inputs.iter().map(content));
    denied(about, &content, hold, now).map(Entry::bounded)
}

/// What tells a change from others to the same object.
fn content(input: &Input) -> String {
    match input.release.workload {
        Some(_) => input.template_hashes().canonical.clone(),
        None => release::content_hash(input.release.request.object),
    }
}

pub(crate) fn is_from_gitops(request: &Request) -> bool {
    // A person's `flux diff` names the same field manager as the controller.
    let Some(account) = request.user.strip_prefix("system:serviceaccount:") else {
        return false;
    };
    let name = account.split_once(':').map_or("", |(_, name)| name);
    let names_manager = !request.raw.at(&["options", "fieldManager"]).is_null();
    GITOPS_ACCOUNTS.contains(&name)
        || names_manager && matches!(Deployer::client(request), Deployer::ArgoCd | Deployer::Flux)
}

/// The fields that a release and a denial share.
fn subject(input: &Input) -> Entry {
    let request = &input.release.request;
    let recorded = input.snapshot.settings().record_annotations.iter();
    let annotations = recorded.filter_map(|key| {
        let template = input.release.workload.map(|workload| workload.template);
        let on_template = || release::annotation(template?, key);
        let value = release::annotation(request.object, key).or_else(on_template)?;
        Some((key.clone(), value.to_owned()))
    });
    let app = input.release.workload.map(Workload::history_app);
    Entry {
        at: input.now,
        user: request.user.to_owned(),
        environment: input.environment.to_owned(),
        namespace: request.namespace.to_owned(),
        kind: request.kind.to_owned(),
        name: request.name.to_owned(),
        app: app.unwrap_or_else(|| input.app()).to_owned(),
        version: input.version(),
        images: input
            .images()
            .iter()
            .map(|image| input.pinned(image))
            .collect(),
        annotations: annotations.collect(),
        count: 1,
        ..Entry::default()
    }
}

fn denial(input: &Input, hold: &Hold) -> Option<Note> {
    let request = &input.release.request;
    let mut about = subject(input);
    // Each try gets another generated name.
    let prefix = release::text(request.object.at(&["metadata", "generateName"]));
    if let Some(prefix) = prefix.filter(|_| request.old.is_null()) {
        prefix.clone_into(&mut about.name);
    }
    let stored = |path: &[&str]| Some(release::text(request.old.at(path))?.to_owned());
    Some(Note {
        entry: denied(about, &content(input), hold, input.now)?,
        object: stored(&["apiVersion"]).zip(stored(&["metadata", "uid"])),
        object_version: stored(&["metadata", "resourceVersion"]).unwrap_or_default(),
        ..Note::default()
    })
}

fn admitted_release(input: &Input, workload: Workload, decision: &Decision) -> Note {
    let metadata = workload.object.get("metadata");
    let generation = metadata.get("generation").as_i64();
    let mut entry = admitted(input, decision);
    let uid = metadata.get("uid").as_str().unwrap_or_default();
    entry.id = release_id(uid, generation, &entry.images);
    Note {
        entry,
        workload: Some(workload.history_key()),
        generation,
        ..Note::default()
    }
}

fn admitted_configuration(input: &Input, decision: &Decision) -> Note {
    let request = &input.release.request;
    let stored = |field| (request.old.at(&["metadata", field]).as_str()).unwrap_or_default();
    let [old, new] = [request.old, request.object].map(configuration::digest);
    let mut entry = admitted(input, decision);
    entry.id = entry_id([stored("uid"), stored("resourceVersion"), &new]);
    let (name, uid) = (request.name.to_owned(), stored("uid").to_owned());
    Note {
        entry,
        keep: Some(Keep::Content {
            name,
            uid,
            old,
            new,
        }),
        ..Note::default()
    }
}

/// A release, and how it passed the gates that were closed.
fn admitted(input: &Input, decision: &Decision) -> Entry {
    let mut entry = subject(input);
    entry.unconfirmed = true;
    add_waivers(&mut entry, decision);
    entry
}

/// Adds the closed gates that a release passes, and its approvers.
fn add_waivers(entry: &mut Entry, decision: &Decision) {
    entry.approvers.clone_from(&decision.approvers);
    for result in &decision.results {
        match &result.waiver {
            Some(Waiver::Rollback) => entry.rollback = true,
            Some(Waiver::Override(used, _)) => entry.overrides.push(*used.clone()),
            Some(Waiver::Exception(used, _)) => entry.exceptions.push(*used.clone()),
            _ => continue,
        }
        entry.gates.push(result.gate.name.clone());
    }
}

/// The release of a delivery or a promotion, with no ID yet. [`denied`] makes its denial of it.
pub fn delivery(
    set: &ChangeSet,
    decision: &Decision,
    snapshot: &Snapshot,
    now: Timestamp,
) -> Entry {
    let is_workload = |write: &&Release| write.workload.is_some();
    let workloads = Vec::from_iter(set.writes.iter().filter(is_workload));
    let first = workloads
        .first()
        .map_or_else(|| set.first_write(), |write| **write);
    let input = Input::new(first, set.target, snapshot, now);
    let mut entry = subject(&input);
    if let Caller::Delivery { owner, user } = set.caller {
        if input.environment.is_empty() {
            entry.environment = input.environment_of(set.target.namespace).to_owned();
        }
        if workloads.is_empty() {
            entry.app.clone_from(&owner.name);
        }
        let images = workloads.iter().flat_map(|write| write.workload);
        let images = BTreeSet::from_iter(images.flat_map(Workload::pinned_images));
        entry.images = images.into_iter().collect();
        entry.user.clone_from(&user.name);
        (entry.kind, entry.name) = (owner.kind.clone(), owner.name.clone());
        entry.namespace.clone_from(&owner.namespace);
    } else {
        let author = release::annotation(first.request.object, keys::CREATED_BY);
        entry.user = author.unwrap_or_default().to_owned();
    }
    if entry.user.is_empty() {
        entry.user = UNKNOWN_USER.to_owned();
    }
    add_waivers(&mut entry, decision);
    entry
}

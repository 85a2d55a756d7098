//! Turns other engines' policies into gates. What cannot keep its meaning is refused by name.

mod checks;
mod cluster_policy;
mod exception;
mod field;
mod filter;
mod gatekeeper;
mod kinds;
mod native;
mod output;
mod pattern;
pub mod pod_security;
mod resource_filter;
mod validating;

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap, HashSet};

use serde_json::Value as Json;
use tidegate_api::Invalid;
use tidegate_api::documents::Document;
use tidegate_api::json::{items, text};
use tidegate_api::kardinal::{MatchCondition, PolicyGateSpec};
use tidegate_policy::Settings;

pub use kinds::{Kind, Kinds};
pub use output::{Import, Imported, Object};

use self::checks::Checks;
use self::filter::Filter;

/// As many as a policy namespace holds gates.
pub const MAX_POLICIES: usize = 2_000;

const ENGINES: [&str; 2] = ["kyverno.io", "gatekeeper.sh"];

/// What is said of one policy beside its gates.
#[derive(Default)]
pub struct Remarks {
    /// What it enforces and its gates do not.
    pub lost: Vec<Invalid>,
    /// What it does that is no validation.
    pub skipped: Vec<Invalid>,
    pub notes: BTreeSet<String>,
    /// Whether it matches deletions without naming them.
    takes_any_operation: bool,
}

impl Remarks {
    fn lose(&mut self, invalid: Invalid) {
        if !self.lost.contains(&invalid) {
            self.lost.push(invalid);
        }
    }

    fn skip(&mut self, invalid: Invalid) {
        self.skipped.push(invalid);
    }

    fn note(&mut self, text: String) {
        self.notes.insert(text);
    }
}

/// A gate before it is named and placed.
#[derive(Clone)]
struct Draft {
    name: String,
    spec: PolicyGateSpec,
    /// As the policy has them.
    conditions: Vec<MatchCondition>,
    filter: Filter,
    exceptions: Vec<exception::Spared>,
}

impl Draft {
    fn new(name: &str, checks: &Checks, filter: Filter) -> Self {
        Self {
            name: name.to_owned(),
            spec: checks.spec.clone(),
            conditions: checks.conditions.clone(),
            filter,
            exceptions: Vec::new(),
        }
    }
}

/// The inputs, in which a policy finds its bindings, parameters and exceptions.
struct Importer<'a> {
    by_kind: HashMap<&'a str, Vec<&'a Json>>,
    kinds: Kinds,
    used: RefCell<HashSet<*const Json>>,
}

impl<'a> Importer<'a> {
    fn of_kind(&self, kind: &str) -> impl Iterator<Item = &'a Json> + use<'a, '_> {
        self.by_kind.get(kind).into_iter().flatten().copied()
    }

    fn exceptions(&self, wanted: &'static str) -> impl Iterator<Item = &'a Json> {
        self.of_kind("PolicyException")
            .filter(move |object| api(object).0 == wanted && has_known_version(object))
    }

    fn mark_used(&self, object: &Json) {
        self.used.borrow_mut().insert(object);
    }

    fn is_used(&self, object: &Json) -> bool {
        self.used.borrow().contains(&std::ptr::from_ref(object))
    }
}

type Translate = fn(&Importer, &Json, &mut Remarks) -> Result<Vec<Draft>, Invalid>;

/// Whether `object` is another engine's.
pub fn is_foreign(object: &Json) -> bool {
    let (group, _) = api(object);
    ENGINES.iter().any(|engine| {
        group
            .strip_suffix(engine)
            .is_some_and(|start| start.is_empty() || start.ends_with('.'))
    }) || group == "admissionregistration.k8s.io"
        && text(&object["kind"]).contains("AdmissionPolicy")
}

/// The gates for the policies among `documents`. Org gates go into the first policy namespace.
pub fn import(documents: &[Document], settings: &Settings) -> Result<Import, Invalid> {
    let count = documents
        .iter()
        .filter(|document| translator(&document.object).is_some())
        .count();
    let reason = format_args!("it has {count} policies, over the limit of {MAX_POLICIES}");
    tidegate_api::require(count <= MAX_POLICIES, "input", reason)?;
    let objects = || documents.iter().map(|document| &document.object);
    let mut importer = Importer {
        by_kind: HashMap::new(),
        kinds: Kinds::new(objects()),
        used: RefCell::default(),
    };
    objects().for_each(|object| {
        importer
            .by_kind
            .entry(text(&object["kind"]))
            .or_default()
            .push(object)
    });
    let (mut import, mut seen) = (Import::default(), HashMap::new());
    for document in documents {
        let Some(translate) = translator(&document.object) else {
            continue;
        };
        let (policy, mut remarks) = (&document.object, Remarks::default());
        match seen.insert(title(policy), &policy["spec"]) {
            Some(earlier) if *earlier == policy["spec"] => continue,
            Some(_) => remarks.note("an earlier policy has the same name".to_owned()),
            None => {}
        }
        let drafts = match maker(policy) {
            Some(maker) => {
                remarks.note(format!("it is left out, since {maker} made it"));
                Ok(Vec::new())
            }
            None => check_header(policy).and_then(|()| translate(&importer, policy, &mut remarks)),
        };
        let drafts = drafts
            .map_err(|invalid| remarks.lost = vec![invalid])
            .unwrap_or_default();
        if remarks.takes_any_operation
            && !drafts.is_empty()
            && policy["spec"].to_string().contains("DELETE")
            && !excludes_deletion(policy)
        {
            remarks.lose(Invalid::new(
                "spec",
                "it matches every operation and tells a DELETE apart, but no gate judges one",
            ));
        }
        import.add(document, drafts, remarks, settings);
    }
    for (index, document) in documents.iter().enumerate() {
        let object = &document.object;
        if translator(object).is_some() || importer.is_used(object) {
            continue;
        }
        match is_foreign(object) {
            true => import
                .policies
                .extend(unused(&importer, object).map(|remarks| Imported::new(document, remarks))),
            false => import.others.push(index),
        }
    }
    Ok(import)
}

fn translator(object: &Json) -> Option<Translate> {
    Some(match (api(object).0, text(&object["kind"])) {
        ("admissionregistration.k8s.io", "ValidatingAdmissionPolicy") => native::drafts,
        (validating::GROUP, "ValidatingPolicy" | "NamespacedValidatingPolicy") => {
            validating::drafts
        }
        (exception::GROUP, "ClusterPolicy" | "Policy") => cluster_policy::drafts,
        ("constraints.gatekeeper.sh", _) => gatekeeper::drafts,
        _ => return None,
    })
}

/// The group and the version.
fn api(object: &Json) -> (&str, &str) {
    let api_version = text(&object["apiVersion"]);
    api_version.split_once('/').unwrap_or(("", api_version))
}

fn has_known_version(object: &Json) -> bool {
    let (group, version) = api(object);
    let known: &[&str] = match (group, text(&object["kind"])) {
        (exception::GROUP, "PolicyException") => &["v2", "v2beta1", "v2alpha1"],
        (exception::GROUP, _) => &["v1", "v2beta1"],
        _ => &["v1", "v1beta1", "v1alpha1"],
    };
    known.contains(&version)
}

fn check_header(object: &Json) -> Result<(), Invalid> {
    let reason = format_args!(
        "{} is not a version that is known",
        text(&object["apiVersion"])
    );
    tidegate_api::require(has_known_version(object), "apiVersion", reason)?;
    let root = field::Field::root(object).only("apiVersion kind metadata spec status")?;
    root.get("metadata").get("name").required().map(drop)
}

/// The program that generated a native policy from something of its own.
fn maker(policy: &Json) -> Option<String> {
    let metadata = &policy["metadata"];
    let owner = items(&metadata["ownerReferences"])
        .iter()
        .find(|owner| is_foreign(owner));
    let is_ours = metadata["labels"]["app.kubernetes.io/name"] == "tidegate"
        || metadata["labels"]["app.kubernetes.io/managed-by"] == "tidegate";
    (owner.map(|owner| format!("the {} {}", text(&owner["kind"]), text(&owner["name"]))))
        .or(is_ours.then(|| "Tidegate".to_owned()))
}

/// Whether all that a policy says of deletions is that it leaves them alone.
fn excludes_deletion(policy: &Json) -> bool {
    let written = policy["spec"]
        .to_string()
        .replace([' ', '\\', '\''], "")
        .replace('"', "");
    let leaving = ["!=DELETE", "NotEquals,value:DELETE", "NotIn,value:[DELETE]"];
    leaving
        .iter()
        .map(|form| written.matches(form).count())
        .sum::<usize>()
        == written.matches("DELETE").count()
}

/// What to say of another engine's object that no policy took in.
fn unused(importer: &Importer, object: &Json) -> Option<Remarks> {
    let mut remarks = Remarks::default();
    match text(&object["kind"]) {
        native::BINDING => {
            let mut policies = importer.of_kind("ValidatingAdmissionPolicy");
            if policies.any(|policy| policy["metadata"]["name"] == object["spec"]["policyName"]) {
                return None;
            }
            remarks.lose(Invalid::new(
                "spec.policyName",
                "that policy is not among the inputs",
            ));
        }
        gatekeeper::TEMPLATE => {
            remarks.note("no constraint uses it, so it has no effect".to_owned())
        }
        "PolicyException" => remarks.skip(match check_header(object) {
            Ok(()) => Invalid::new("spec", "it names no rule that was imported"),
            Err(invalid) => invalid,
        }),
        "ImageValidatingPolicy" | "NamespacedImageValidatingPolicy" => {
            remarks.lose(Invalid::new(
                "kind",
                "write an ImageTrust, and a gate that calls isSigned",
            ));
        }
        _ if object["spec"]["validations"].is_array() || object["spec"]["rules"].is_array() => {
            remarks.lose(Invalid::new("kind", "this kind is not known"));
        }
        _ => remarks.skip(Invalid::new(
            "kind",
            "it validates nothing, and gates only validate",
        )),
    }
    Some(remarks)
}

/// Such as `ClusterPolicy require-labels`.
fn title(object: &Json) -> String {
    let (kind, metadata) = (text(&object["kind"]), &object["metadata"]);
    match text(&metadata["namespace"]) {
        "" => format!("{kind} {}", text(&metadata["name"])),
        namespace => format!("{kind} {namespace}/{}", text(&metadata["name"])),
    }
}

#[cfg(test)]
mod tests;

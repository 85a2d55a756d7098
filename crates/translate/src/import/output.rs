//! Names and places the gates, and checks each as admission would.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Serialize;
use serde_json::{Value as Json, json};
use tidegate_api::documents::Document;
use tidegate_api::json::text;
use tidegate_api::kardinal::{self, Operation, PolicyGate};
use tidegate_api::tidegate::GateException;
use tidegate_api::{Invalid, keys, names};
use tidegate_policy::{Fact, FactKind, NoEffect, Settings, Snapshot};

use super::kinds::Kind;
use super::{Draft, Remarks, title};

#[derive(Serialize)]
#[serde(untagged)]
pub enum Object {
    Gate(Box<PolicyGate>),
    Exception(Box<GateException>),
}

#[derive(Default)]
pub struct Import {
    pub policies: Vec<Imported>,
    /// The kinds that the gates name and the install does not send them.
    pub unregistered: BTreeSet<Kind>,
    /// The indexes of the documents that are no policy, nor part of one.
    pub others: Vec<usize>,
    /// The kinds, namespaces and names that are taken.
    taken: HashSet<(&'static str, String, String)>,
}

/// What became of one policy.
pub struct Imported {
    pub source: std::sync::Arc<str>,
    pub line: u64,
    pub title: String,
    pub objects: Vec<Object>,
    pub remarks: Remarks,
}

impl Imported {
    pub(super) fn new(document: &Document, remarks: Remarks) -> Self {
        Self {
            source: document.source.clone(),
            line: document.line,
            title: title(&document.object),
            objects: Vec::new(),
            remarks,
        }
    }

    pub fn gates(&self) -> impl Iterator<Item = &PolicyGate> {
        self.objects.iter().filter_map(|object| match object {
            Object::Gate(gate) => Some(&**gate),
            Object::Exception(_) => None,
        })
    }
}

impl Import {
    /// The objects as one YAML stream.
    pub fn to_yaml(&self) -> Result<String, serde_saphyr::ser::Error> {
        let objects = self.policies.iter().flat_map(|policy| &policy.objects);
        Ok(objects
            .map(to_yaml)
            .collect::<Result<Vec<_>, _>>()?
            .join("---\n"))
    }

    pub(super) fn add(
        &mut self,
        document: &Document,
        drafts: Vec<Draft>,
        remarks: Remarks,
        settings: &Settings,
    ) {
        let (policy, mut imported) = (&document.object, Imported::new(document, remarks));
        let is_namespaced = matches!(
            text(&policy["kind"]),
            "Policy" | "NamespacedValidatingPolicy"
        );
        let org = settings
            .policy_namespaces
            .first()
            .map_or("", String::as_str);
        let namespace = if is_namespaced {
            text(&policy["metadata"]["namespace"])
        } else {
            org
        };
        let mut exceptions = Vec::<super::exception::Spared>::new();
        let had_drafts = !drafts.is_empty();
        for draft in drafts
            .into_iter()
            .flat_map(|draft| split(draft, &mut imported.remarks))
            .collect::<Vec<_>>()
        {
            let name = self.free_name("PolicyGate", namespace, &draft.name);
            let mut gate = PolicyGate::new(&name, finished(&draft));
            gate.metadata = metadata(policy, namespace, &name);
            let scope = if is_namespaced { "team" } else { "org" };
            gate.metadata.labels = Some([(keys::SCOPE.to_owned(), scope.to_owned())].into());
            match review(&gate, settings) {
                Ok(warnings) => imported.remarks.notes.extend(warnings),
                Err(invalid) => {
                    imported
                        .remarks
                        .lose(Invalid::new(format!("its gate {name}"), invalid));
                    continue;
                }
            }
            if draft.filter.has_kind("Pod") {
                imported.remarks.notes.extend(template_note(&gate.spec));
            }
            let is_sent = |kind: &&Kind| {
                settings.registers_kind(kind.group.as_deref().unwrap_or_default(), &kind.name)
            };
            self.unregistered.extend(
                draft
                    .filter
                    .kinds
                    .iter()
                    .flatten()
                    .filter(|kind| !is_sent(kind))
                    .cloned(),
            );
            for (source, spec) in draft.exceptions {
                let is_same = |(other, known): &super::exception::Spared| {
                    *other == source
                        && (&known.namespaces, &known.workloads)
                            == (&spec.namespaces, &spec.workloads)
                };
                let index = exceptions
                    .iter()
                    .position(is_same)
                    .unwrap_or(exceptions.len());
                exceptions.extend((index == exceptions.len()).then_some((source, spec)));
                exceptions[index].1.gates.push(name.clone());
            }
            imported.objects.push(Object::Gate(gate.into()));
        }
        for (source, spec) in exceptions {
            let mut exception = GateException::new("", spec);
            exception.metadata = metadata(
                policy,
                namespace,
                &self.free_name("GateException", namespace, &source),
            );
            imported.objects.push(Object::Exception(exception.into()));
        }
        if had_drafts && imported.objects.is_empty() && imported.remarks.lost.is_empty() {
            imported.remarks.lose(Invalid::new(
                "spec",
                "it matches no write that a gate can judge",
            ));
        }
        self.policies.push(imported);
    }

    /// `wanted` as the name of an object, with a number if another has it.
    fn free_name(&mut self, kind: &'static str, namespace: &str, wanted: &str) -> String {
        let lower = wanted.to_ascii_lowercase();
        let words = lower
            .split(|c: char| !c.is_ascii_alphanumeric() && c != '.')
            .filter(|word| !word.is_empty());
        let plain = Vec::from_iter(words).join("-");
        let numbered = (1..).map(|number| {
            if number == 1 {
                plain.clone()
            } else {
                format!("{plain}-{number}")
            }
        });
        let mut names = numbered.map(|name| {
            if names::is_dns_subdomain(&name) {
                name
            } else {
                names::child(&[&name])
            }
        });
        names
            .find(|name| {
                self.taken
                    .insert((kind, namespace.to_owned(), name.clone()))
            })
            .unwrap_or_default()
    }
}

/// Pods get a gate of their own beside other workloads. A rule that lists a workload judges that in
/// place of its template, and the Pods that a controller makes of it are never judged.
fn split(mut draft: Draft, remarks: &mut Remarks) -> Vec<Draft> {
    if draft.filter.is_empty() {
        return Vec::new();
    }
    let Some(kinds) = draft.filter.kinds.clone() else {
        remarks.lose(Invalid::new("spec", "it matches every kind, and its gate only workloads; list the others in spec.match.kinds"));
        return vec![draft];
    };
    let (pods, others): (BTreeSet<_>, BTreeSet<_>) =
        kinds.into_iter().partition(|kind| kind.is("Pod"));
    if pods.is_empty() || !others.iter().any(super::native::is_workload) {
        return vec![draft];
    }
    let mut of_pods = draft.clone();
    (of_pods.name, of_pods.filter.kinds) = (format!("{}-pods", draft.name), Some(pods));
    draft.filter.kinds = Some(others);
    vec![draft, of_pods]
}

fn finished(draft: &Draft) -> kardinal::PolicyGateSpec {
    let mut spec = draft.spec.clone();
    let mut rule = draft.filter.to_match(&draft.conditions);
    spec.matches = Some(rule.clone());
    // So that a template is the new Pod that it stands for, whatever is done to its workload.
    let tells_updates = spec
        .sources()
        .any(|source| source.contains("oldObject") || source.contains("operation"));
    if tells_updates && draft.filter.has_kind("Pod") && rule.operations.is_empty() {
        rule.operations = vec![Operation::Create, Operation::Update];
        spec.matches = Some(rule);
    }
    // Nothing like an override opened the policy.
    spec.overridable = false;
    if let [only] = &mut spec.validations[..] {
        spec.expression = std::mem::take(&mut only.expression);
        spec.message_expression = std::mem::take(&mut only.message_expression);
        if !only.message.is_empty() {
            spec.message = std::mem::take(&mut only.message);
        }
        spec.validations.clear();
    }
    spec
}

/// A Pod has another name and sender than the workload that stands for it.
fn template_note(spec: &kardinal::PolicyGateSpec) -> Option<String> {
    let mentions = |word| {
        let mut sources = spec.sources();
        sources.any(|source| source.replace("metadata.namespace", "").contains(word))
    };
    let words = [
        "object.metadata.name",
        "userInfo",
        "release.user",
        "release.groups",
    ];
    words.into_iter().any(mentions).then(|| {
        "it reads a Pod's name or sender; for a workload's Pods its gate reads the workload's own".to_owned()
    })
}

fn metadata(policy: &Json, namespace: &str, name: &str) -> ObjectMeta {
    let source = format!(
        "{}/{}",
        text(&policy["kind"]),
        text(&policy["metadata"]["name"])
    );
    ObjectMeta {
        name: Some(name.to_owned()),
        namespace: Some(namespace.to_owned()).filter(|namespace| !namespace.is_empty()),
        annotations: Some(BTreeMap::from([(keys::IMPORTED_FROM.to_owned(), source)])),
        ..ObjectMeta::default()
    }
}

/// The warnings that admission would give, or why it would refuse the gate in any install.
fn review(gate: &PolicyGate, settings: &Settings) -> Result<Vec<String>, Invalid> {
    let object = json!(gate);
    tidegate_api::check(kardinal::GROUP, "PolicyGate", &object, None).transpose()?;
    let mut snapshot = Snapshot::new(settings.clone().into());
    snapshot.insert(Fact::new(FactKind::Gate, &object, settings)?);
    let mut warnings = Vec::new();
    for gate in snapshot.gates() {
        gate.invalid().cloned().map_or(Ok(()), Err)?;
        if let Err(NoEffect::InAnyInstall(cause)) = gate.reach(settings) {
            return Err(cause);
        }
        let mut seen = HashSet::new();
        warnings.extend(
            gate.typos(&snapshot)
                .iter()
                .filter(|typo| seen.insert(typo.name.clone()))
                .map(|typo| format!("{}: {}", gate.name, typo.invalid)),
        );
    }
    Ok(warnings)
}

/// A struct keeps its fields in the order in which they are read, which JSON values would sort.
pub(super) fn to_yaml(object: &impl Serialize) -> Result<String, serde_saphyr::ser::Error> {
    serde_saphyr::to_string(object)
}

//! Takes one write through decoding, the mutator and the validator.

use jiff::Timestamp;
use serde_json::{Value as Json, json};

use crate::decode;
use crate::manifest::{Identity, Manifest, ObjectError, Origin};
use crate::update::merge_stored;
use tidegate_api::documents::Document;
use tidegate_api::{self as api, kardinal, keys, tidegate};
use tidegate_cel::{Arena, Value};
use tidegate_policy::images::Lookup;
use tidegate_policy::patch::Write as OwnWrite;
use tidegate_policy::release::{self, Change, Request};
use tidegate_policy::{
    self as policy, ChangeSet, Decision, Effort, Exemption, Fact, FactKind, Refusal, Settings,
    Snapshot, User,
};

/// The facts, the time and the user under which writes are decided.
pub struct DryRun {
    pub snapshot: Snapshot,
    pub now: Timestamp,
    pub user: User,
    /// Takes the place of each Namespace's environment.
    pub environment: Option<String>,
    pub allow_unknown_fields: bool,
}

/// A write as the validator would be shown it.
pub struct Write {
    pub manifest: Manifest,
    pub(crate) old: Option<Json>,
    warnings: Vec<String>,
    /// What it takes to pin its tags.
    pub lookups: Vec<Lookup>,
}

pub struct Verdict {
    pub identity: Identity,
    pub origin: Origin,
    /// Empty for a cluster-scoped object.
    pub environment: String,
    pub decision: Decision,
    /// Whether the write creates a workload or changes its template.
    pub changes_template: bool,
    /// Whether it writes a workload or a ConfigMap, but release gates have no say, as on a restart or scaling.
    pub is_no_release: bool,
    /// Warnings about the object itself. Those of gates are in the decision.
    pub warnings: Vec<String>,
}

impl DryRun {
    /// Decodes the manifest, and stamps it as the mutator would.
    pub fn prepare(
        &self,
        mut manifest: Manifest,
        old: Option<Manifest>,
    ) -> Result<Write, ObjectError> {
        match &old {
            Some(old) => merge_stored(&mut manifest.object, &old.object),
            // In an update, a null removes its key.
            None => decode::empty_null_texts(&mut manifest.object),
        }
        // Applying it leaves a tool's marks, whether or not the files show any.
        if old.is_some() && manifest.identity.is("", "ConfigMap") {
            manifest.object["metadata"]["managedFields"] =
                json!([{"manager": "kubectl", "operation": "Apply"}]);
        }
        self.prepare_merged(manifest, old)
    }

    /// [`Self::prepare`], for a manifest that has all that the write keeps of `old`.
    pub(crate) fn prepare_merged(
        &self,
        mut manifest: Manifest,
        old: Option<Manifest>,
    ) -> Result<Write, ObjectError> {
        let (old, unknown) = manifest.prepare_for_admission(old, self.now)?;
        if let Some(field) = unknown.first().filter(|_| !self.allow_unknown_fields) {
            return Err(manifest.error(field));
        }
        let warnings = unknown.iter().map(ToString::to_string).collect();
        let mut write = Write {
            manifest,
            old,
            warnings,
            lookups: Vec::new(),
        };
        let identity = &write.manifest.identity;
        if is_own(identity) {
            self.stamp_own(&mut write)?;
        } else if identity.workload_kind().is_some() && self.exemption(identity).is_none() {
            self.stamp_workload(&mut write)?;
        }
        let Write {
            manifest,
            old,
            warnings,
            ..
        } = &mut write;
        let Identity { group, kind, .. } = &manifest.identity;
        let shape = api::check(group, kind, &manifest.object, old.as_ref());
        match shape.filter(|_| !self.snapshot.settings().is_foreign(group)) {
            Some(checked) => warnings.extend(checked.map_err(|invalid| manifest.error(invalid))?),
            None if is_own(&manifest.identity) => {
                return Err(manifest.error(format!("kind: {group} has no kind {kind}")));
            }
            None => {}
        }
        Ok(write)
    }

    /// What the validator would answer. A denial for anything but a gate is an error.
    pub fn decide(&self, write: &Write) -> Result<Verdict, ObjectError> {
        let manifest = &write.manifest;
        let identity = &manifest.identity;
        let admit = |set: &ChangeSet, snapshot: &Snapshot| {
            let admission = policy::admit(set, snapshot, self.now, Effort::Full);
            let change = set.first_write().change(snapshot.settings());
            admission.map(|admission| (admission, change == Change::Template))
        };
        let (admission, changes_template) = match self.exemption(identity) {
            Some(exemption) => {
                let mut admission = policy::Admission::default();
                admission.decision.exemption = Some(exemption);
                (admission, false)
            }
            None => (self.with_change_set(write, admit)?).map_err(|error| manifest.error(error))?,
        };
        let mut warnings = write.warnings.clone();
        match admission.refusal {
            None | Some(Refusal::Gates(_)) => {}
            // The install may have modules and extra kinds that no flag has named here.
            Some(Refusal::Unreachable(denial)) => {
                warnings.push(format!(
                    "an install with these settings would say: {denial}"
                ));
            }
            Some(refusal) => return Err(manifest.error(refusal)),
        }
        let of_gates = admission.decision.warnings();
        warnings.extend(
            admission
                .warnings
                .into_iter()
                .filter(|warning| !of_gates.contains(warning)),
        );
        let mut asked = (admission.access_checks.iter()).flat_map(|check| &check.any_of);
        if asked.any(|permission| permission.verb == keys::ASSIGN_VERB) {
            let (prefix, verb) = (keys::PREFIX, keys::ASSIGN_VERB);
            warnings.push(format!(
                "setting its {prefix} keys needs the RBAC verb {verb}"
            ));
        }
        let is_release =
            |set: &ChangeSet, facts: &Snapshot| policy::is_release(set, facts, self.now);
        let is_no_release = (identity.workload_kind().is_some() || identity.is("", "ConfigMap"))
            && admission.decision.exemption.is_none()
            && admission.decision.unknown.is_empty()
            && !self.with_change_set(write, is_release)?;
        Ok(Verdict {
            identity: identity.clone(),
            origin: manifest.origin.clone(),
            environment: match (identity.namespace.as_str(), &self.environment) {
                ("", _) => String::new(),
                (_, Some(named)) => named.clone(),
                (namespace, None) => self.snapshot.environment(namespace).to_owned(),
            },
            decision: admission.decision,
            changes_template,
            is_no_release,
            warnings,
        })
    }

    /// [`Self::prepare`], and what the write's pins and gates would ask of registries.
    pub fn prepare_with_lookups(
        &self,
        manifest: &Manifest,
        old: Option<&Manifest>,
    ) -> Result<(Write, Vec<Lookup>), ObjectError> {
        let write = self.prepare(manifest.clone(), old.cloned())?;
        let mut lookups = write.lookups.clone();
        if self.snapshot.has_trusts()
            && let Ok(verdict) = self.decide(&write)
        {
            lookups.extend(verdict.decision.lookups);
        }
        Ok((write, lookups))
    }

    /// Calls `read` with the write as gates see it.
    pub fn with_change_set<T>(
        &self,
        write: &Write,
        read: impl FnOnce(&ChangeSet, &Snapshot) -> T,
    ) -> Result<T, ObjectError> {
        let arena = Arena::new();
        let object = Value::from_json(&write.manifest.object, &arena);
        let old = write
            .old
            .as_ref()
            .map_or(Value::Null, |old| Value::from_json(old, &arena));
        let groups = self.user.groups.iter().map(String::as_str);
        let request = Request::imagine(&arena, object, old, &self.user.name, groups)
            .map_err(|error| write.manifest.error(error))?;
        let manager = match release::label(object, "app.kubernetes.io/managed-by") {
            Some("Helm") => "helm",
            _ => "kubectl",
        };
        Ok(self.with_request(request.managed_by(&arena, manager), read))
    }

    /// Like [`Self::with_change_set`], for a request that need not write anything.
    pub fn with_request<T>(
        &self,
        request: Request,
        read: impl FnOnce(&ChangeSet, &Snapshot) -> T,
    ) -> T {
        let mut set = ChangeSet::admission(request);
        set.target.environment =
            (self.environment.as_deref()).filter(|_| !request.namespace.is_empty());
        read(&set, &self.snapshot)
    }

    /// Takes a Namespace among the manifests as a fact, unless it is known already:
    /// it is created before what goes into it.
    pub fn add_if_namespace(&mut self, manifest: &Manifest) {
        if manifest.identity.is("", "Namespace")
            && !self.snapshot.has_namespace(&manifest.identity.name)
        {
            learn_namespace(&mut self.snapshot, &manifest.object);
        }
    }

    /// The exemption under which the API server would not call the webhook for this object.
    pub fn exemption(&self, identity: &Identity) -> Option<Exemption> {
        let settings = self.snapshot.settings();
        let names_kind = |entry: &String| {
            kardinal::split_kind(entry).is_some_and(|(kind, group)| {
                kind == identity.kind && group.is_none_or(|group| group == identity.group)
            })
        };
        if is_own(identity) || identity.is("", "Namespace") {
            None
        } else if identity.workload_kind().is_none()
            && !identity.is("", "ConfigMap")
            && !policy::neighbours::argo_rollouts::holds_workloads(&identity.group, &identity.kind)
            && !settings.extra_kinds.iter().any(names_kind)
        {
            Some(Exemption::Kind)
        } else {
            Exemption::of_sender(&identity.namespace, &self.user.name, settings)
        }
    }

    fn stamp_workload(&self, write: &mut Write) -> Result<(), ObjectError> {
        let pins = self.with_change_set(write, |set, snapshot| {
            policy::images::pins(set, snapshot, self.now)
        })?;
        let manifest = &mut write.manifest;
        if let Some((kind, pins)) = manifest.identity.workload_kind().zip(pins.change) {
            let patch = policy::patch::pins(kind, &manifest.object, &pins);
            json_patch::patch(&mut manifest.object, &patch)
                .map_err(|error| manifest.error(error))?;
        }
        write.lookups = pins.lookups;
        let stamps = self
            .with_change_set(write, |set, snapshot| {
                policy::stamps(set, snapshot, self.now, Effort::Full)
            })?
            .map_err(|error| write.manifest.error(error))?;
        let annotations: Json = stamps.into_iter().collect();
        json_patch::merge(
            &mut write.manifest.object,
            &json!({"metadata": {"annotations": annotations}}),
        );
        Ok(())
    }

    fn stamp_own(&self, write: &mut Write) -> Result<(), ObjectError> {
        let (manifest, old) = (&mut write.manifest, write.old.as_ref());
        let Identity { group, kind, .. } = &manifest.identity;
        let own = OwnWrite {
            group,
            kind,
            object: &manifest.object,
            old,
            user: &self.user,
        };
        let (patch, warnings) = own.stamp(self.now);
        write.warnings.extend(warnings);
        json_patch::patch(&mut manifest.object, &patch).map_err(|error| manifest.error(error))?;
        Ok(())
    }
}

/// `object` with the defaults that the API server would give it. One that it would refuse stays as
/// it is.
pub fn with_defaults(object: Json) -> Json {
    let mut filled = object.clone();
    match object.is_object() && decode::decode(&mut filled).is_ok() {
        true => filled,
        false => object,
    }
}

/// A snapshot with no facts yet, for a dry run without a cluster. Every kind that a
/// rule among `policies` names counts as registered.
pub fn blank_snapshot(settings: &Settings, policies: &[Document]) -> Snapshot {
    let mut settings = settings.clone();
    let gates = policies
        .iter()
        .filter(|document| document.object["kind"] == "PolicyGate");
    let named = gates
        .filter_map(|gate| gate.object["spec"]["match"]["kinds"].as_array())
        .flatten();
    // Our own kinds cannot be registered, and a rule on some of them earns a warning.
    let is_own = |entry: &&str| {
        let kind = entry.split('.').next().unwrap_or(entry);
        [kardinal::GROUP, tidegate::GROUP].iter().any(|group| {
            let in_group = kind == *entry || entry.ends_with(group);
            in_group && api::check(group, kind, &Json::Null, None).is_some()
        })
    };
    let named = named
        .filter_map(|entry| entry.as_str())
        .filter(|entry| !is_own(entry));
    settings.extra_kinds.extend(named.map(str::to_owned));
    settings.extra_kinds.sort_unstable();
    settings.extra_kinds.dedup();
    Snapshot::new(settings.into())
}

fn is_own(identity: &Identity) -> bool {
    policy::is_own_group(&identity.group)
}

fn learn_namespace(snapshot: &mut Snapshot, object: &Json) {
    if let Ok(fact) = Fact::new(FactKind::Namespace, object, snapshot.settings()) {
        snapshot.insert(fact);
    }
}

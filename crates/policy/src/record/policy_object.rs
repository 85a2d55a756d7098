//! The entries for gates, windows and overrides. Admission and the controller both make them, with
//! the same IDs: one knows who wrote the object, and the other that it was stored.

use jiff::Timestamp;
use tidegate_api::kardinal::{self, PolicyGateSpec, Window};
use tidegate_api::tidegate::record::{Action, Entry, EntryType, UNKNOWN_USER, entry_id};
use tidegate_api::{keys, tidegate};
use tidegate_cel::Value;

use crate::release::{self, Request, annotation, label, text};
use crate::remedy::FREEZE_LABEL;
use crate::snapshot::Snapshot;

const GATE: &str = "PolicyGate";
const WINDOW: &str = "ChangeWindow";
const OVERRIDE: &str = "GateOverride";
const EXCEPTION: &str = "GateException";
const APPROVAL: &str = "Approval";

/// The groups and kinds whose every change is recorded.
pub const POLICY_KINDS: [(&str, &str); 6] = [
    (kardinal::GROUP, GATE),
    (tidegate::GROUP, EXCEPTION),
    (tidegate::GROUP, "ImageTrust"),
    (kardinal::GROUP, WINDOW),
    (tidegate::GROUP, OVERRIDE),
    (tidegate::GROUP, APPROVAL),
];

/// The labels and annotations that change what a gate does.
const MARKS: [&str; 4] = [keys::APPLIES_TO, keys::SCOPE, keys::GATE_TYPE, FREEZE_LABEL];

/// An object of one of the [`POLICY_KINDS`].
#[derive(Clone, Copy)]
pub struct PolicyObject<'a> {
    pub kind: &'a str,
    pub object: Value<'a>,
}

impl<'a> PolicyObject<'a> {
    pub fn uid(self) -> &'a str {
        self.text(&["metadata", "uid"])
    }

    pub fn is_being_deleted(self) -> bool {
        !self.text(&["metadata", "deletionTimestamp"]).is_empty()
    }

    /// Whether it is the window of a freeze, whose gate's entries speak for both.
    pub fn is_window_of_freeze(self) -> bool {
        self.kind == WINDOW && label(self.object, FREEZE_LABEL).is_some()
    }

    /// Whether its spec is still the one that it was created with.
    pub fn is_original(self) -> bool {
        self.generation() == 1
    }

    pub fn created_at(self) -> Option<Timestamp> {
        self.text(&["metadata", "creationTimestamp"]).parse().ok()
    }

    /// The entry of its creation. The ID changes with whatever changes its effect.
    pub fn created(self, snapshot: &Snapshot, at: Timestamp) -> Entry {
        let namespace = self.text(&["metadata", "namespace"]);
        let mut entry = Entry {
            id: self.id(),
            at,
            type_: EntryType::Gate,
            user: UNKNOWN_USER.to_owned(),
            environment: self.environment(snapshot, namespace),
            namespace: namespace.to_owned(),
            kind: self.kind.to_owned(),
            name: release::name(self.object).to_owned(),
            count: 1,
            ..Entry::default()
        };
        if self.kind == APPROVAL {
            return self.approval(entry, snapshot);
        }
        if self.kind == OVERRIDE {
            let gates = self.object.at(&["spec", "gates"]).items().iter();
            let author = annotation(self.object, keys::CREATED_BY);
            entry.type_ = EntryType::Override;
            entry.user = author.unwrap_or(UNKNOWN_USER).to_owned();
            entry.app = self.text(&["spec", "app"]).to_owned();
            entry.gates = gates.filter_map(|gate| Some(text(*gate)?.into())).collect();
            entry.message = self.text(&["spec", "reason"]).to_owned();
            entry.until = self.text(&["spec", "expiresAt"]).parse().ok();
            return entry;
        }
        if self.kind == EXCEPTION {
            let gates = self.object.at(&["spec", "gates"]).items().iter();
            entry.gates = gates.filter_map(|gate| Some(text(*gate)?.into())).collect();
            entry.until = self.text(&["spec", "expiresAt"]).parse().ok();
        }
        // The window of a freeze has the name of its gate.
        if self.kind == GATE || self.is_window_of_freeze() {
            entry.gates = vec![entry.name.clone()];
        }
        if self.is_freeze(snapshot, namespace) {
            entry.type_ = EntryType::Freeze;
            entry.namespace.clear();
            let spec = serde_json::to_value(self.object.get("spec")).unwrap_or_default();
            if let Ok(spec) = tidegate_api::decode::<PolicyGateSpec>(&spec) {
                let named = spec.named_namespaces().into_iter().flatten();
                entry.namespaces = named.map(str::to_owned).collect();
                entry.apps = spec.apps;
            }
            add_freeze_reason(&mut entry, snapshot);
        } else {
            entry.message = format!("created with {}", json(self.object.get("spec")));
        }
        entry
    }

    /// It is filed under what it approves.
    fn approval(self, own: Entry, snapshot: &Snapshot) -> Entry {
        let spec = self.object.get("spec");
        let field = |path: &[&str], otherwise| text(spec.at(path)).unwrap_or(otherwise).to_owned();
        Entry {
            type_: EntryType::Approval,
            action: Some(match spec.get("rejected").as_bool() {
                Some(true) => Action::Rejected,
                _ => Action::Approved,
            }),
            change: field(&["change"], ""),
            user: field(&["user"], UNKNOWN_USER),
            environment: field(&["environment"], snapshot.environment(&own.namespace)),
            kind: field(&["subject", "kind"], APPROVAL),
            name: field(&["subject", "name"], &own.name),
            message: field(&["reason"], ""),
            until: self.text(&["spec", "expiresAt"]).parse().ok(),
            ..own.clone()
        }
    }

    /// The kind of the object whose creation is `entry`.
    pub fn kind_of(entry: &Entry) -> &str {
        match entry.type_ {
            EntryType::Approval => APPROVAL,
            _ => &entry.kind,
        }
    }

    /// Whether deleting at `at` what `created` tells of only tidies up, which is no entry.
    pub fn is_spent(created: &Entry, at: Timestamp) -> bool {
        created.type_ == EntryType::Approval && created.until.is_some_and(|until| until <= at)
    }

    /// The entry of the edit that made it what it is.
    pub fn changed(self, snapshot: &Snapshot, at: Timestamp) -> Entry {
        Entry {
            type_: EntryType::Gate,
            user: UNKNOWN_USER.to_owned(),
            message: format!("changed to {}", json(self.object.get("spec"))),
            ..self.created(snapshot, at)
        }
    }

    /// The entry of the deletion of the object `uid`, given that of its creation.
    pub fn deleted(uid: &str, created: Entry, at: Timestamp) -> Entry {
        let (type_, message) = match created.type_ {
            EntryType::Override => (EntryType::Revoke, created.message),
            EntryType::Approval => (EntryType::Approval, created.message),
            EntryType::Freeze => (EntryType::Lift, created.message),
            _ => (EntryType::Gate, "deleted".to_owned()),
        };
        Entry {
            id: entry_id([uid, "deleted"]),
            at,
            type_,
            message,
            user: UNKNOWN_USER.to_owned(),
            action: created.action.map(|_| Action::Deleted),
            until: None,
            revision: None,
            ..created
        }
    }

    fn text(self, path: &[&str]) -> &'a str {
        self.object.at(path).as_str().unwrap_or_default()
    }

    fn generation(self) -> i64 {
        let generation = self.object.at(&["metadata", "generation"]);
        generation.as_i64().unwrap_or(1)
    }

    fn mark(self, key: &str) -> &'a str {
        let in_annotation = || annotation(self.object, key).filter(|_| key == keys::APPLIES_TO);
        (label(self.object, key).or_else(in_annotation)).unwrap_or_default()
    }

    fn id(self) -> String {
        let generation = self.generation().to_string();
        let marks = MARKS.map(|key| self.mark(key));
        entry_id([self.uid(), &generation].into_iter().chain(marks))
    }

    /// A team's gate is no freeze however it is labelled, since everyone can read a freeze's entry.
    fn is_freeze(self, snapshot: &Snapshot, namespace: &str) -> bool {
        self.kind == GATE
            && !self.mark(FREEZE_LABEL).is_empty()
            && snapshot.settings().is_policy_namespace(namespace)
    }

    fn environment(self, snapshot: &Snapshot, namespace: &str) -> String {
        let is_org = namespace.is_empty() || snapshot.settings().is_policy_namespace(namespace);
        match self.mark(keys::APPLIES_TO) {
            _ if self.kind == OVERRIDE => snapshot.environment(namespace).to_owned(),
            _ if self.is_window_of_freeze() => {
                let gate = snapshot.gate(self.mark(FREEZE_LABEL), release::name(self.object));
                let listed = gate.map(|gate| Vec::from_iter(gate.listed()).join(","));
                listed.filter(|list| !list.is_empty()).unwrap_or("*".into())
            }
            "" if is_org => "*".to_owned(),
            "" => snapshot.environment(namespace).to_owned(),
            list => list.replace(' ', ""),
        }
    }

    /// Each field and mark that differs from `old`, with its new value.
    fn changes_from(self, old: Self) -> Vec<(&'a str, String)> {
        let (spec, old_spec) = (self.object.get("spec"), old.object.get("spec"));
        let fields = spec.entries().iter().chain(old_spec.entries());
        let mut fields = Vec::from_iter(fields.filter_map(|(field, _)| field.as_str()));
        fields.sort_unstable();
        fields.dedup();
        fields.retain(|field| spec.get(field) != old_spec.get(field));
        let marks = MARKS.into_iter();
        let marks = marks.filter(|key| self.mark(key) != old.mark(key));
        (fields.into_iter().map(|field| (field, spec.get(field))))
            .chain(marks.map(|key| (key, Value::Str(self.mark(key)))))
            .map(|(name, value)| (name, json(value)))
            .collect()
    }

    /// The first of its own `spec.overrides` that `other` lacks.
    fn override_beyond(self, other: Self) -> Option<Value<'a>> {
        let overrides = |gate: Self| gate.object.at(&["spec", "overrides"]).items();
        let mut own = overrides(self).iter().copied();
        own.find(|granted| !overrides(other).contains(granted))
    }
}

/// Gives a freeze's entry the reason and the end of its window, if it lacks them. The window is
/// written only just before the gate, so a watch may show it later.
pub fn add_freeze_reason(entry: &mut Entry, snapshot: &Snapshot) {
    if entry.type_ == EntryType::Freeze
        && entry.message.is_empty()
        && let Some(stored) = snapshot.window(&entry.name)
        && let Ok(Window::Blackout { end, .. }) = &stored.window
    {
        let (apps, namespaces) = (entry.apps.join(", "), entry.namespaces.join(", "));
        let only = match (apps.is_empty(), namespaces.is_empty()) {
            (true, true) => String::new(),
            (true, false) => format!("only in {namespaces}: "),
            (false, true) => format!("only {apps}: "),
            (false, false) => format!("only {apps} in {namespaces}: "),
        };
        (entry.message, entry.until) = (only + &stored.reason, *end);
    }
}

/// The entry of an admitted write, if it is one that changes the policy.
pub(super) fn admitted(request: &Request, snapshot: &Snapshot, now: Timestamp) -> Option<Entry> {
    if !POLICY_KINDS.contains(&(request.group, request.kind)) || !request.subresource.is_empty() {
        return None;
    }
    let kind = request.kind;
    let [new, old] = [request.object, request.old].map(|object| PolicyObject { kind, object });
    let entry = match request.operation {
        _ if old.is_being_deleted() => return None,
        "CREATE" if !new.is_window_of_freeze() => new.created(snapshot, now),
        "UPDATE" if new.id() != old.id() => edited(new, old, snapshot, now),
        "DELETE" => {
            let home = old.mark(FREEZE_LABEL);
            let gate = snapshot.gate(home, release::name(old.object));
            let created = old.created(snapshot, now);
            if old.is_window_of_freeze() && gate.is_none() || PolicyObject::is_spent(&created, now)
            {
                return None;
            }
            PolicyObject::deleted(old.uid(), created, now)
        }
        _ => return None,
    };
    Some(Entry {
        user: request.user.to_owned(),
        unconfirmed: true,
        ..entry
    })
}

fn edited(new: PolicyObject, old: PolicyObject, snapshot: &Snapshot, now: Timestamp) -> Entry {
    let (changes, mut entry) = (new.changes_from(old), new.changed(snapshot, now));
    let inline = match (new.override_beyond(old), old.override_beyond(new)) {
        (Some(granted), _) => Some((EntryType::Override, granted)),
        (None, removed) => removed.map(|removed| (EntryType::Revoke, removed)),
    };
    if let ([("overrides", _)], Some((type_, terms))) = (changes.as_slice(), inline) {
        let field = |name| terms.get(name).as_str().unwrap_or_default();
        (entry.type_, entry.message) = (type_, field("reason").to_owned());
        entry.until = field("expiresAt").parse().ok();
    } else {
        let changes = changes.iter();
        let changes = Vec::from_iter(changes.map(|(name, value)| format!("{name} to {value}")));
        entry.message = format!("changed {}", changes.join(", "));
    }
    entry
}

fn json(value: Value) -> String {
    serde_json::to_string(&value).unwrap_or_default()
}

//! What Helm's apply makes of a manifest and the live object.
//!
//! It removes the fields that it set before and no longer has, and leaves all others. The live
//! object's `managedFields` say which those are.

use serde_json::{Map, Value as Json};

use tidegate_api::json::items;
use tidegate_policy::neighbours::helm::RELEASE_NAME;

/// What Helm and what others have set at one place in the object, as sets of fields.
#[derive(Default)]
struct Owners<'a> {
    helm: Vec<&'a Json>,
    others: Vec<&'a Json>,
}

/// Adds to `manifest` what stays of `live`.
pub(super) fn keep_unmanaged(manifest: &mut Json, live: &Json) {
    // Helm's field manager is named after the program that it runs in, so its mark identifies it.
    let mark = format!("f:{RELEASE_NAME}");
    let entries = items(&live["metadata"]["managedFields"]).iter();
    let (helm, others) = (entries.map(|entry| &entry["fieldsV1"]))
        .partition(|fields| !fields["f:metadata"]["f:annotations"][&mark].is_null());
    merge(manifest, live, &Owners { helm, others });
}

impl<'a> Owners<'a> {
    fn within(&self, is_member: impl Fn(&str) -> bool) -> Self {
        let within = |sets: &[&'a Json]| {
            let members = sets.iter().filter_map(|set| set.as_object()).flatten();
            let wanted = members.filter(|(member, _)| is_member(member));
            wanted.map(|(_, inner)| inner).collect()
        };
        Self {
            helm: within(&self.helm),
            others: within(&self.others),
        }
    }

    fn of_field(&self, name: &str) -> Self {
        self.within(|member| member.strip_prefix("f:") == Some(name))
    }

    fn members(&self) -> impl Iterator<Item = &'a String> {
        let sets = self.helm.iter().chain(&self.others).copied();
        sets.filter_map(Json::as_object).flat_map(Map::keys)
    }

    /// Whether the value is owned as a whole, as a node selector is.
    fn is_atomic(&self) -> bool {
        !self.helm.is_empty() && self.members().next().is_none()
    }
}

fn merge(new: &mut Json, live: &Json, owners: &Owners) {
    match (new, live) {
        (Json::Object(new), Json::Object(live)) if new.is_empty() || !owners.is_atomic() => {
            for (name, stored) in live {
                let owners = owners.of_field(name);
                match new.get_mut(name) {
                    Some(value) => merge(value, stored, &owners),
                    None => {
                        let is_metadata = matches!(&**name, "metadata" | "labels" | "annotations");
                        let kept = remainder(stored, &owners, is_metadata);
                        new.extend(kept.map(|kept| (name.clone(), kept)));
                    }
                }
            }
        }
        (Json::Array(new), Json::Array(live)) => merge_list(new, live, owners),
        _ => {}
    }
}

/// What stays of a value that the manifest lacks. Mutating webhooks add to metadata without owning it.
fn remainder(stored: &Json, owners: &Owners, is_metadata: bool) -> Option<Json> {
    if owners.helm.is_empty() {
        return Some(stored.clone());
    }
    if owners.others.is_empty() && !is_metadata {
        return None;
    }
    let mut kept = match stored {
        _ if owners.is_atomic() => return Some(stored.clone()),
        Json::Object(_) => Json::Object(Map::new()),
        Json::Array(_) => Json::Array(Vec::new()),
        _ => return Some(stored.clone()),
    };
    merge(&mut kept, stored, owners);
    Some(kept)
}

/// A list whose items have no key is replaced whole.
fn merge_list(new: &mut Vec<Json>, live: &[Json], owners: &Owners) {
    let key_of = |member: &str| serde_json::from_str::<Json>(member.strip_prefix("k:")?).ok();
    let Some(Json::Object(sample)) = owners.members().find_map(|member| key_of(member)) else {
        return;
    };
    let key = |item: &Json| {
        let part = |field: &String| match &item[field] {
            Json::Null if field == "protocol" => (field.clone(), "TCP".into()),
            value => (field.clone(), value.clone()),
        };
        Json::Object(sample.keys().map(part).collect()).to_string()
    };
    let mut positions = std::collections::HashMap::new();
    for (index, item) in new.iter().enumerate().rev() {
        positions.insert(key(item), index);
    }
    let mut kept = Vec::new();
    for (index, stored) in live.iter().enumerate() {
        let key = key(stored);
        let owners = owners.within(|member| member.strip_prefix("k:") == Some(&key));
        match positions.get(&key) {
            Some(&position) => merge(&mut new[position], stored, &owners),
            None if owners.helm.is_empty() || !owners.others.is_empty() => {
                kept.push((index, stored.clone()));
            }
            None => {}
        }
    }
    for (index, item) in kept {
        new.insert(index.min(new.len()), item);
    }
}

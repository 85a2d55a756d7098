//! The `match` and `exclude` of a Kyverno ClusterPolicy or PolicyException.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde_json::json;
use tidegate_api::{Invalid, require};

use super::field::Field;
use super::filter::{self, Filter};
use super::{Importer, Remarks};
use crate::cel::{Cel, is_wild};

const NO_ROLES: &str = "a gate is not told of its sender's roles; name the users or groups";

/// The alternatives of a `match` or an `exclude`. `outer` is the filter that they narrow, if any.
pub(super) fn alternatives(
    importer: &Importer,
    field: &Field,
    outer: &Filter,
    remarks: &mut Remarks,
) -> Result<Vec<Filter>, Invalid> {
    let field = field
        .clone()
        .only("all any clusterRoles resources roles subjects")?;
    let mut read = |entry: &Field| one(importer, entry, outer, remarks);
    let listed = |name| -> Result<Vec<Field>, Invalid> {
        (field.get(name).items()?.into_iter())
            .map(|entry| entry.only("clusterRoles resources roles subjects"))
            .collect()
    };
    let (any, all) = (listed("any")?, listed("all")?);
    if !any.is_empty() {
        require(all.is_empty(), &field.path, "cannot have both any and all")?;
        any.iter()
            .filter(|entry| entry.is_set())
            .map(read)
            .collect()
    } else if !all.is_empty() {
        let each = all.iter().map(read).collect::<Result<Vec<_>, _>>()?;
        Ok(Vec::from_iter(each.into_iter().reduce(Filter::and)))
    } else {
        field.is_set().then(|| read(&field)).into_iter().collect()
    }
}

fn one(
    importer: &Importer,
    entry: &Field,
    outer: &Filter,
    remarks: &mut Remarks,
) -> Result<Filter, Invalid> {
    entry.refuse("roles", NO_ROLES)?;
    entry.refuse("clusterRoles", NO_ROLES)?;
    let resources = entry
        .get("resources")
        .only("annotations kinds name names namespaceSelector namespaces operations selector")?;
    let kinds = resources.get("kinds").items()?;
    let has_pods = kinds.iter().any(|kind| kind.value == "Pod");
    let kinds = kinds.iter().filter(|kind| {
        !(has_pods && (kind.value == "Pod/ephemeralcontainers" || kind.value == "Pod/resize"))
    });
    let each = kinds
        .map(|entry| kind(importer, entry, remarks))
        .collect::<Result<Vec<_>, _>>()?;
    let mut filter = if each.is_empty() {
        Filter::default()
    } else {
        Filter::any(each)
    };
    filter.operations = filter::operations(&resources.get("operations"), remarks)?;
    // How a name or a namespace is read depends on the kinds.
    let mut narrowed = Filter {
        kinds: filter.kinds.clone().or_else(|| outer.kinds.clone()),
        ..Filter::default()
    };
    let mut names = resources.get("names").texts()?;
    names.extend(Some(resources.get("name").text()?).filter(|name| !name.is_empty()));
    if !names.is_empty() {
        narrowed.require("names", narrowed.named(&names));
    }
    let namespaces = resources.get("namespaces").texts()?;
    narrowed.narrow_namespaces(&namespaces, true);
    let (labels, wild) = selector(
        &resources.get("namespaceSelector"),
        narrowed.namespace_labels(),
    )?;
    narrowed.require("namespace-labels", wild);
    let is_outside = narrowed
        .kinds
        .iter()
        .flatten()
        .any(|kind| kind.is_cluster_scoped && !kind.is("Namespace"));
    if is_outside && (!namespaces.is_empty() || resources.get("namespaceSelector").is_set()) {
        narrowed.require(
            "namespaced",
            Cel::compare(narrowed.namespace_name(), "!=", "''"),
        );
    }
    narrowed = narrowed.and(Filter {
        namespaces: labels,
        ..Filter::default()
    });
    // A gate's own selector would also take in the write that removes a label, and Kyverno's does not.
    let (labels, wild) = selector(&resources.get("selector"), "object.metadata.?labels")?;
    narrowed.require(
        "labels",
        Cel::selected("object.metadata.?labels", &labels).and(wild),
    );
    let annotations = resources.get("annotations").entries()?.into_iter();
    let annotations = annotations.map(|(key, value)| {
        Ok(has_entry(
            "object.metadata.?annotations",
            key,
            value.text()?,
        ))
    });
    narrowed.require(
        "annotations",
        Cel::all(annotations.collect::<Result<Vec<_>, Invalid>>()?),
    );
    narrowed.require("subjects", subjects(&entry.get("subjects"))?);
    Ok(filter.and(Filter {
        kinds: None,
        ..narrowed
    }))
}

/// `Kind`, `version/Kind` or `group/version/Kind`, each perhaps with `/subresource`.
fn kind(importer: &Importer, entry: &Field, remarks: &mut Remarks) -> Result<Filter, Invalid> {
    let parts = Vec::from_iter(entry.required()?.split('/'));
    let named = parts
        .iter()
        .position(|part| part.starts_with(|first: char| first.is_ascii_uppercase()));
    let (before, rest) = parts.split_at(named.unwrap_or((parts.len() - 1).min(2)));
    let (group, version) = match before {
        [] => (None, None),
        [version] => (None, Some(*version)),
        [group, version] => (Some(*group).filter(|group| *group != "*"), Some(*version)),
        _ => return Err(entry.invalid("is not a kind")),
    };
    let (name, dotted) = rest[0]
        .split_once('.')
        .map_or((rest[0], None), |(name, sub)| (name, Some(sub)));
    let kinds = match (name, group) {
        ("*", None) => None,
        ("*", Some(group)) => Some(importer.kinds.of_group(group)),
        _ if named.is_none() || is_wild(name) || group.is_some_and(is_wild) => {
            return Err(entry.invalid("must name one kind, or *"));
        }
        _ => Some(vec![importer.kinds.named(group, name)]),
    };
    let mut filter = Filter {
        kinds: kinds.map(|kinds| kinds.into_iter().collect()),
        ..Filter::default()
    };
    if let Some(subresource) = dotted.or(rest.get(1).copied()) {
        filter::subresource(&mut filter, subresource, entry, remarks);
    }
    filter::versions(&mut filter, version.as_slice());
    Ok(filter)
}

/// A selector without the `matchLabels` that have wildcards, and a test of those.
fn selector(field: &Field, labels: &str) -> Result<(LabelSelector, Cel), Invalid> {
    let (mut plain, mut tests) = (field.value.clone(), Vec::new());
    field.entries()?;
    for (key, value) in field.get("matchLabels").entries()? {
        if is_wild(key) || is_wild(value.text()?) {
            tests.push(has_entry(labels, key, value.text()?));
            plain["matchLabels"][key] = json!(null);
        }
    }
    Ok((
        Field {
            value: &plain,
            path: field.path.clone(),
        }
        .selector()?,
        Cel::all(tests),
    ))
}

fn has_entry(map: &str, key: &str, value: &str) -> Cel {
    let test = Cel::like("key", &[key]).and(Cel::like("value", &[value]));
    Cel::some(&format!("{map}.orValue({{}})"), "key, value", test)
}

fn subjects(field: &Field) -> Result<Cel, Invalid> {
    let (mut users, mut groups) = (Vec::new(), Vec::new());
    for subject in field.items()? {
        let subject = subject.only("apiGroup kind name namespace")?;
        let name = subject.get("name").required()?;
        match subject.get("kind").choice("User Group ServiceAccount")? {
            "User" => users.push(name.to_owned()),
            "Group" => groups.push(name),
            _ => users.push(format!(
                "system:serviceaccount:{}:{name}",
                subject.get("namespace").required()?
            )),
        }
    }
    let in_group = Cel::some("release.groups", "group", Cel::like("group", &groups));
    Ok(Cel::any([
        Cel::Constant(!field.is_set()),
        Cel::like("release.user", &users),
        in_group,
    ]))
}

//! ValidatingAdmissionPolicy with its bindings and parameters, and the rules that Kyverno's
//! ValidatingPolicy shares with it.

use serde_json::{Map, Value as Json, json};
use tidegate_api::json::text;
use tidegate_api::kardinal::Mode;
use tidegate_api::{Invalid, require, selector};
use tidegate_policy::release::WorkloadKind;

use super::checks::Checks;
use super::field::Field;
use super::filter::{self, Filter};
use super::{Draft, Importer, Remarks};
use crate::cel::Cel;

pub(super) const BINDING: &str = "ValidatingAdmissionPolicyBinding";

/// The gates of a policy: one for each binding and parameter object.
pub(super) fn drafts(
    importer: &Importer,
    policy: &Json,
    remarks: &mut Remarks,
) -> Result<Vec<Draft>, Invalid> {
    let known = "auditAnnotations failurePolicy matchConditions matchConstraints paramKind validations variables";
    let spec = Field::root(policy).get("spec").only(known)?;
    let name = text(&policy["metadata"]["name"]);
    let mut checks = Checks::new(&spec.get("failurePolicy"))?;
    checks.conditions(&spec.get("matchConditions"))?;
    if let Some(index) = checks
        .conditions
        .iter()
        .position(|condition| condition.expression.contains("namespaceObject"))
    {
        let reason = "namespaceObject is always null in a native policy's conditions, and is not in a gate's";
        return Err(Invalid::new(
            format!("spec.matchConditions[{index}].expression"),
            reason,
        ));
    }
    checks.variables(&spec.get("variables"))?;
    checks.validations(&spec.get("validations"), remarks)?;
    Checks::audit_annotations(&spec.get("auditAnnotations"), remarks);
    let constraints = spec.get("matchConstraints");
    require(
        constraints.get("resourceRules").is_set(),
        "spec.matchConstraints.resourceRules",
        "is required",
    )?;
    let matched = resources(importer, &constraints, remarks)?;
    let bindings = Vec::from_iter(
        importer
            .of_kind(BINDING)
            .filter(|binding| binding["spec"]["policyName"] == name),
    );
    require(
        !bindings.is_empty(),
        "metadata.name",
        "no binding names it, so it has no effect; pass its bindings too",
    )?;
    let mut drafts = Vec::new();
    for binding in &bindings {
        let own = text(&binding["metadata"]["name"]);
        let field = Field {
            value: &binding["spec"],
            path: format!("binding {own}: spec"),
        };
        let base = Draft::new(
            if bindings.len() == 1 { name } else { own },
            &checks,
            matched.clone(),
        );
        match bind(importer, base, &spec.get("paramKind"), field, remarks) {
            Ok(bound) => drafts.extend(bound),
            Err(invalid) => remarks.lose(invalid),
        }
    }
    Ok(drafts)
}

fn bind(
    importer: &Importer,
    mut draft: Draft,
    kind: &Field,
    binding: Field,
    remarks: &mut Remarks,
) -> Result<Vec<Draft>, Invalid> {
    let binding = binding.only("matchResources paramRef policyName validationActions")?;
    let actions = binding.get("validationActions");
    require(actions.is_set(), &actions.path, "is required")?;
    draft.spec.mode = mode(&actions)?;
    let mut narrowing = Remarks::default();
    draft.filter = draft.filter.and(resources(
        importer,
        &binding.get("matchResources"),
        &mut narrowing,
    )?);
    // What a binding names and its policy does not is no loss.
    remarks.notes.extend(narrowing.notes);
    with_params(importer, draft, kind, &binding.get("paramRef"), remarks)
}

/// The strictest of a list of actions. Deny if it is empty.
pub(super) fn mode(actions: &Field) -> Result<Mode, Invalid> {
    let mut strictest = None;
    for action in actions.items()? {
        strictest = strictest.max(Some(match action.choice("Deny Warn Audit")? {
            "Deny" => Mode::Enforce,
            "Warn" => Mode::Warn,
            _ => Mode::Audit,
        }));
    }
    Ok(strictest.unwrap_or(Mode::Enforce))
}

/// A gate for each object that `reference` selects, which it holds a copy of.
pub(super) fn with_params(
    importer: &Importer,
    draft: Draft,
    kind: &Field,
    reference: &Field,
    remarks: &mut Remarks,
) -> Result<Vec<Draft>, Invalid> {
    if !kind.is_set() || reference.value.is_null() {
        return Ok(vec![draft]);
    }
    let kind = kind.clone().only("apiVersion kind")?;
    let reference = reference
        .clone()
        .only("name namespace parameterNotFoundAction selector")?;
    let (api_version, kind) = (
        kind.get("apiVersion").required()?,
        kind.get("kind").required()?,
    );
    require(
        kind != "Secret",
        &reference.path,
        "a Secret would be copied into a gate that everyone can read",
    )?;
    let (name, namespace) = (
        reference.get("name").text()?,
        reference.get("namespace").text()?,
    );
    let labels = reference.get("selector").selector()?;
    let home = |object: &Json| text(&object["metadata"]["namespace"]).to_owned();
    let found = Vec::from_iter(importer.of_kind(kind).filter(|object| {
        object["apiVersion"] == api_version
            && (name.is_empty() || object["metadata"]["name"] == name)
            && (namespace.is_empty() || [namespace, ""].contains(&&*home(object)))
            && selector::matches(Some(&labels), |key| {
                object["metadata"]["labels"][key].as_str()
            })
    }));
    require(
        !found.is_empty(),
        &reference.path,
        format_args!("no such {kind} is among the inputs; pass it too"),
    )?;
    remarks.note(format!(
        "the {kind} is copied into spec.params, where later changes to it do not reach"
    ));
    let (mut drafts, mut homes) = (Vec::new(), Vec::new());
    for object in &found {
        let mut own = draft.clone();
        if found.len() > 1 {
            own.name = format!(
                "{}-{}-{}",
                draft.name,
                home(object),
                text(&object["metadata"]["name"])
            );
        }
        // Without a namespace, the parameters are those in the namespace of each request.
        if namespace.is_empty() && !home(object).is_empty() {
            own.filter.narrow_namespaces(&[&home(object)], true);
            homes.push(home(object));
        }
        own.spec.params = Some(params(object));
        importer.mark_used(object);
        drafts.push(own);
    }
    let denies = reference
        .get("parameterNotFoundAction")
        .choice("Deny Allow")?
        == "Deny";
    if denies && !homes.is_empty() && draft.spec.failure_policy.is_none() {
        let mut rest = draft;
        rest.filter
            .narrow_namespaces(&Vec::from_iter(homes.iter().map(String::as_str)), false);
        (rest.name, rest.conditions) = (format!("{}-no-params", rest.name), Vec::new());
        (rest.spec.variables, rest.spec.validations) = (Vec::new(), Vec::new());
        rest.spec.expression = "false".to_owned();
        rest.spec.message =
            format!("this namespace had no {kind} for the policy when it was imported");
        drafts.push(rest);
    }
    Ok(drafts)
}

/// An object without what the API server adds to it.
pub(super) fn params(object: &Json) -> Map<String, Json> {
    let mut metadata = Map::new();
    for field in ["annotations", "labels", "name", "namespace"] {
        metadata.extend(
            object["metadata"]
                .get(field)
                .map(|value| (field.to_owned(), value.clone())),
        );
    }
    if let Some(Json::Object(annotations)) = metadata.get_mut("annotations") {
        annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
    }
    let mut copy = object.as_object().cloned().unwrap_or_default();
    copy.insert("metadata".to_owned(), json!(metadata));
    copy
}

/// `matchConstraints` or `matchResources`.
pub(super) fn resources(
    importer: &Importer,
    field: &Field,
    remarks: &mut Remarks,
) -> Result<Filter, Invalid> {
    let field = field
        .clone()
        .only("excludeResourceRules matchPolicy namespaceSelector objectSelector resourceRules")?;
    field.get("matchPolicy").choice("Equivalent Exact")?;
    let mut filter = match field.get("resourceRules") {
        rules if rules.is_set() => Filter::any(self::rules(importer, &rules, remarks)?),
        _ => Filter::default(),
    };
    for excluded in rules(
        importer,
        &field.get("excludeResourceRules"),
        &mut Remarks::default(),
    )? {
        filter.exclude("not-excluded", &excluded);
    }
    filter.namespaces = field.get("namespaceSelector").selector()?;
    filter.objects = field.get("objectSelector").selector()?;
    Ok(filter)
}

fn rules(
    importer: &Importer,
    field: &Field,
    remarks: &mut Remarks,
) -> Result<Vec<Filter>, Invalid> {
    let mut filters = Vec::new();
    for rule in field.items()? {
        let rule = rule.only("apiGroups apiVersions operations resourceNames resources scope")?;
        let (groups, names) = (
            rule.get("apiGroups").texts()?,
            rule.get("resourceNames").texts()?,
        );
        let operations = filter::operations(&rule.get("operations"), remarks)?;
        let scope = rule.get("scope").choice("* Cluster Namespaced")?;
        let has_pods = rule.get("resources").texts()?.contains(&"pods");
        for entry in rule.get("resources").items()? {
            let (resource, subresource) =
                entry.text()?.split_once('/').unwrap_or((entry.text()?, ""));
            let mut filter = Filter {
                operations: operations.clone(),
                ..Filter::default()
            };
            let mut kinds = match resource {
                "*" if groups.contains(&"*") => None,
                "*" => Some(
                    groups
                        .iter()
                        .flat_map(|group| importer.kinds.of_group(group))
                        .collect(),
                ),
                _ => Some(importer.kinds.of_resource(&groups, resource)),
            };
            if kinds.as_ref().is_some_and(Vec::is_empty) {
                let known = importer.kinds.of_resource(&["*"], resource);
                // A rule that lists several groups and resources means those pairs which exist.
                match known.first().filter(|_| groups.iter().all(|group| !group.contains('.') || group.ends_with(".k8s.io"))) {
                    Some(kind) => remarks.note(format!("{}: {resource} is left out, since it is a {} and the rule has not that group", entry.path, kind.entry())),
                    None => remarks.lose(entry.invalid(format_args!("the kind of {resource} is unknown; pass its CustomResourceDefinition too"))),
                }
            }
            (kinds.iter_mut()).for_each(|kinds| {
                kinds.retain(|kind| scope == "*" || kind.is_cluster_scoped == (scope == "Cluster"))
            });
            filter.kinds = kinds.map(|kinds| kinds.into_iter().collect());
            if filter.kinds.is_none() && scope != "*" {
                filter.require(
                    "scope",
                    Cel::compare(
                        "release.namespace",
                        if scope == "Cluster" { "==" } else { "!=" },
                        "''",
                    ),
                );
            }
            match subresource {
                "" => {}
                "*" => remarks.lose(entry.invalid(
                    "of the subresources, gates judge only a Pod's ephemeralcontainers and resize",
                )),
                "ephemeralcontainers" | "resize" if has_pods && resource == "pods" => continue,
                _ => filter::subresource(&mut filter, subresource, &entry, remarks),
            }
            filter::versions(&mut filter, &rule.get("apiVersions").texts()?);
            if !names.is_empty() {
                filter.require("names", Cel::one_of("object.metadata.name", &names));
            }
            filters.push(filter);
        }
    }
    Ok(filters)
}

/// Whether `kind` runs Pods.
pub(super) fn is_workload(kind: &super::Kind) -> bool {
    WorkloadKind::of(kind.group.as_deref().unwrap_or_default(), &kind.name).is_some()
}

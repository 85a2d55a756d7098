//! Gatekeeper's constraints, with the CEL of their templates.

use serde_json::{Value as Json, json};
use tidegate_api::json::{items, text};
use tidegate_api::kardinal::Mode;
use tidegate_api::{Invalid, require};

use super::checks::Checks;
use super::field::Field;
use super::filter::{self, Filter};
use super::{Draft, Importer, Remarks, native};
use crate::cel::Cel;

pub(super) const TEMPLATE: &str = "ConstraintTemplate";
const ENGINE: &str = "K8sNativeValidation";
/// The enforcement points that judge a write.
const AT_ADMISSION: [&str; 3] = ["*", "validation.gatekeeper.sh", "vap.k8s.io"];

pub(super) fn drafts(
    importer: &Importer,
    constraint: &Json,
    remarks: &mut Remarks,
) -> Result<Vec<Draft>, Invalid> {
    let template = (importer.of_kind(TEMPLATE))
        .find(|template| template["spec"]["crd"]["spec"]["names"]["kind"] == constraint["kind"])
        .ok_or_else(|| {
            Invalid::new(
                "kind",
                "its ConstraintTemplate is not among the inputs; pass it too",
            )
        })?;
    importer.mark_used(template);
    let path = format!("template {}: spec", text(&template["metadata"]["name"]));
    let targets = Field {
        value: &template["spec"],
        path,
    }
    .only("crd targets")?
    .get("targets");
    let [target] = <[Field; 1]>::try_from(targets.items()?)
        .map_err(|_| targets.invalid("must have one entry"))?;
    let target = target.only("code libs operations rego target")?;
    let code = target
        .get("code")
        .items()?
        .into_iter()
        .find(|code| code.value["engine"] == ENGINE);
    let code = code.ok_or_else(|| target.invalid("it has only Rego, which is not imported"))?;
    let known = "failurePolicy generateVAP matchCondition matchConditions validations variables";
    let source = code.get("source").only(known)?;

    let spec = Field::root(constraint)
        .get("spec")
        .only("enforcementAction match parameters scopedEnforcementActions")?;
    let mut parameters = spec.get("parameters").value.clone();
    fill_defaults(
        &mut parameters,
        &template["spec"]["crd"]["spec"]["validation"]["openAPIV3Schema"],
    );
    let mut checks = Checks::new(&source.get("failurePolicy"))?;
    let written = source.value.to_string();
    // `params` is the whole constraint there, and `variables.params` its parameters.
    let reads_whole = ["params.spec", "params.metadata", "params.kind"]
        .iter()
        .any(|path| {
            written.matches(path).count() > written.matches(&format!("variables.{path}")).count()
        });
    checks.spec.params = match reads_whole {
        true => Some(native::params(
            &json!({"kind": constraint["kind"], "metadata": constraint["metadata"],
            "spec": {"match": spec.get("match").value, "parameters": parameters}}),
        )),
        false => parameters.as_object().cloned(),
    };
    let own = if reads_whole {
        "params.spec.?parameters.orValue(null)"
    } else {
        "params"
    };
    for (name, expression) in [("params", own), ("anyObject", "object")] {
        if written.contains(&format!("variables.{name}")) {
            checks.define(name, expression.to_owned(), &source)?;
        }
    }
    checks.variables(&source.get("variables"))?;
    checks.conditions(&source.get("matchCondition"))?;
    checks.conditions(&source.get("matchConditions"))?;
    checks.validations(&source.get("validations"), remarks)?;
    checks.spec.mode = mode(&spec)?;
    let mut filter = matched(importer, &spec.get("match"))?;
    if target.get("operations").is_set() {
        filter.operations = filter::operations(&target.get("operations"), remarks)?;
    }
    Ok(vec![Draft::new(
        text(&constraint["metadata"]["name"]),
        &checks,
        filter,
    )])
}

/// Gives parameters the defaults of their schema, as the API server does.
fn fill_defaults(value: &mut Json, schema: &Json) {
    for item in value.as_array_mut().into_iter().flatten() {
        fill_defaults(item, &schema["items"]);
    }
    let (Some(fields), Some(known)) = (value.as_object_mut(), schema["properties"].as_object())
    else {
        return;
    };
    for (name, field) in known {
        if let Some(default) = field.get("default") {
            fields.entry(name).or_insert_with(|| default.clone());
        }
        fields
            .get_mut(name)
            .into_iter()
            .for_each(|value| fill_defaults(value, field));
    }
}

fn mode(spec: &Field) -> Result<Mode, Invalid> {
    let of = |action| match action {
        "deny" => Mode::Enforce,
        "warn" => Mode::Warn,
        _ => Mode::Audit,
    };
    let action = spec
        .get("enforcementAction")
        .choice("deny warn dryrun scoped")?;
    let mut strictest = of(action);
    for scoped in spec
        .get("scopedEnforcementActions")
        .items()?
        .into_iter()
        .filter(|_| action == "scoped")
    {
        let scoped = scoped.only("action enforcementPoints")?;
        let action = scoped.get("action").choice("deny warn dryrun")?;
        if items(&scoped.value["enforcementPoints"])
            .iter()
            .any(|point| AT_ADMISSION.contains(&text(&point["name"])))
        {
            strictest = strictest.max(of(action));
        }
    }
    Ok(strictest)
}

fn matched(importer: &Importer, field: &Field) -> Result<Filter, Invalid> {
    let field = field.clone().only(
        "excludedNamespaces kinds labelSelector name namespaceSelector namespaces scope source",
    )?;
    let source = field.get("source");
    require(
        source.choice("All Original Generated")? != "Generated",
        &source.path,
        "gates see no expanded objects",
    )?;
    let mut each = Vec::new();
    for entry in field.get("kinds").items()? {
        let entry = entry.only("apiGroups kinds")?;
        let (mut groups, names) = (entry.get("apiGroups").texts()?, entry.get("kinds").texts()?);
        groups.extend(groups.is_empty().then_some("*"));
        let is_every_kind = names.is_empty() || names.contains(&"*");
        let mut kinds = Vec::new();
        for name in names.iter().filter(|_| !is_every_kind) {
            let known = importer.kinds.named(None, name);
            // An entry that lists several groups and kinds means those pairs which exist.
            match groups
                .iter()
                .any(|group| *group == "*" || known.group.as_deref() == Some(group))
            {
                true => kinds.push(known),
                false => kinds.extend(
                    groups
                        .iter()
                        .filter(|group| !group.is_empty())
                        .map(|group| importer.kinds.named(Some(group), name)),
                ),
            }
        }
        kinds.extend(
            groups
                .iter()
                .filter(|_| is_every_kind)
                .flat_map(|group| importer.kinds.of_group(group)),
        );
        let kinds = (!is_every_kind || !groups.contains(&"*")).then(|| kinds.into_iter().collect());
        each.push(Filter {
            kinds,
            ..Filter::default()
        });
    }
    let mut filter = if each.is_empty() {
        Filter::default()
    } else {
        Filter::any(each)
    };
    match field.get("scope").choice("* Cluster Namespaced")? {
        "*" => {}
        scope if filter.kinds.is_none() => {
            filter.require(
                "scope",
                Cel::compare(
                    "release.namespace",
                    if scope == "Cluster" { "==" } else { "!=" },
                    "''",
                ),
            );
        }
        scope => (filter.kinds.iter_mut())
            .for_each(|kinds| kinds.retain(|kind| kind.is_cluster_scoped == (scope == "Cluster"))),
    }
    filter.namespaces = field.get("namespaceSelector").selector()?;
    filter.objects = field.get("labelSelector").selector()?;
    filter.narrow_namespaces(&field.get("namespaces").texts()?, true);
    filter.narrow_namespaces(&field.get("excludedNamespaces").texts()?, false);
    if field.get("name").is_set() {
        filter.require("name", filter.named(&[field.get("name").text()?]));
    }
    Ok(filter)
}

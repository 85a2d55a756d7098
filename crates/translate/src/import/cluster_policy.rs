//! Kyverno's ClusterPolicy and Policy.

use std::collections::BTreeSet;

use serde_json::Value as Json;
use tidegate_api::json::text;
use tidegate_api::kardinal::{Mode, Operation, Validation};
use tidegate_api::{Invalid, require};
use tidegate_cel::quote;

use super::checks::Checks;
use super::field::Field;
use super::filter::Filter;
use super::{Draft, Importer, Remarks, exception, native, pattern, pod_security, resource_filter};
use crate::cel::is_identifier;

const SPEC: &str = "admission applyRules background emitWarning failurePolicy generateExisting generateExistingOnPolicyUpdate \
    mutateExistingOnPolicyUpdate rules schemaValidation useServerSideApply validationFailureAction \
    validationFailureActionOverrides webhookConfiguration webhookTimeoutSeconds";
const RULE: &str = "celPreconditions context exclude generate imageExtractors match mutate name preconditions \
    reportProperties skipBackgroundRequests validate verifyImages";
const VALIDATE: &str = "allowExistingViolations anyPattern assert cel deny failureAction failureActionOverrides foreach \
    manifests message pattern podSecurity";
const JMESPATH: &str = "it needs JMESPath, which is not imported; write it as cel";

pub(super) fn drafts(
    importer: &Importer,
    policy: &Json,
    remarks: &mut Remarks,
) -> Result<Vec<Draft>, Invalid> {
    let spec = Field::root(policy).get("spec").only(SPEC)?;
    let rules = spec.get("rules").items()?;
    require(!rules.is_empty(), "spec.rules", "is required")?;
    let is_first_only = spec.get("applyRules").choice("All One")? == "One" && rules.len() > 1;
    require(
        !is_first_only,
        "spec.applyRules",
        "gates do not stop at the first that matches",
    )?;
    spec.get("webhookConfiguration").refuse(
        "matchConditions",
        "move these to each rule's celPreconditions",
    )?;
    let mut drafts = Vec::new();
    for rule in &rules {
        let name = match (rules.len(), text(&rule.value["name"])) {
            (1, _) => text(&policy["metadata"]["name"]).to_owned(),
            (_, own) => format!("{}-{own}", text(&policy["metadata"]["name"])),
        };
        let others = [
            (
                "mutate",
                "gates change nothing; use a MutatingAdmissionPolicy",
            ),
            (
                "generate",
                "gates create nothing; keep such objects in Git, or in the chart that makes a namespace",
            ),
        ];
        match others
            .into_iter()
            .find_map(|(field, reason)| rule.refuse(field, reason).err())
        {
            Some(invalid) => remarks.skip(invalid),
            None => match of_rule(importer, policy, &name, rule.clone(), remarks) {
                Ok(own) => drafts.extend(own),
                Err(invalid) => remarks.lose(invalid),
            },
        }
    }
    Ok(drafts)
}

fn of_rule(
    importer: &Importer,
    policy: &Json,
    name: &str,
    rule: Field,
    remarks: &mut Remarks,
) -> Result<Vec<Draft>, Invalid> {
    let (spec, rule) = (Field::root(policy).get("spec"), rule.only(RULE)?);
    rule.refuse(
        "verifyImages",
        "write an ImageTrust, and a gate that calls isSigned",
    )?;
    rule.refuse(
        "context",
        "a gate makes no calls while it judges; use params or an HttpCheck",
    )?;
    let validate = rule.get("validate").only(VALIDATE)?;
    for field in ["deny", "foreach", "assert"] {
        require(
            validate.value[field].is_null(),
            &validate.get(field).path,
            JMESPATH,
        )?;
    }
    validate.refuse("manifests", "gates do not verify signed manifests")?;
    require(
        rule.get("match").is_set(),
        &rule.get("match").path,
        "is required",
    )?;
    let mut filter = Filter::any(resource_filter::alternatives(
        importer,
        &rule.get("match"),
        &Filter::default(),
        remarks,
    )?);
    for excluded in resource_filter::alternatives(
        importer,
        &rule.get("exclude"),
        &filter,
        &mut Remarks::default(),
    )? {
        filter.exclude("not-excluded", &excluded);
    }
    filter = filter.and(preconditions(&rule.get("preconditions"))?);
    let failure_policy = [
        spec.get("webhookConfiguration").get("failurePolicy"),
        spec.get("failurePolicy"),
    ];
    let mut checks = Checks::new(&failure_policy[usize::from(!failure_policy[0].is_set())])?;
    let spared = exception::of_rule(
        importer,
        policy,
        text(&rule.value["name"]),
        &mut filter,
        remarks,
    );
    let (message, computed) = message(validate.get("message").text()?);
    let cel = validate
        .get("cel")
        .only("auditAnnotations expressions generate paramKind paramRef variables")?;
    if cel.is_set() {
        checks.variables(&cel.get("variables"))?;
        checks.validations(&cel.get("expressions"), remarks)?;
        Checks::audit_annotations(&cel.get("auditAnnotations"), remarks);
        checks.spec.message = message;
    } else if validate.get("podSecurity").is_set() {
        let is_on_pods = filter
            .kinds
            .as_ref()
            .is_some_and(|kinds| kinds.iter().all(native::is_workload));
        require(
            is_on_pods,
            &rule.get("match").path,
            "podSecurity is for Pods and the workloads that run them",
        )?;
        pod_security::import(
            &validate.get("podSecurity"),
            &spared.controls,
            &mut checks.spec,
        )?;
    } else {
        let expression = pattern::translate(&validate, &filter)?.print();
        checks.spec.validations.push(Validation {
            expression,
            message,
            message_expression: computed,
        });
    }
    if validate.get("allowExistingViolations").flag(true)? && !cel.is_set() {
        checks.spec.existing_violations = None;
    }
    checks.conditions(&rule.get("celPreconditions"))?;
    let mut base = Draft::new(name, &checks, filter);
    base.exceptions = spared.exceptions;
    let mut drafts = Vec::new();
    for draft in by_action(base, &spec, &validate)? {
        drafts.extend(native::with_params(
            importer,
            draft,
            &cel.get("paramKind"),
            &cel.get("paramRef"),
            remarks,
        )?);
    }
    Ok(drafts)
}

/// A gate has one mode, so each override of the action that makes a difference is a gate of its own.
fn by_action(mut base: Draft, spec: &Field, validate: &Field) -> Result<Vec<Draft>, Invalid> {
    let (is_admitted, warns) = (
        spec.get("admission").flag(true)?,
        spec.get("emitWarning").flag(false)?,
    );
    let mode = |action: Field| {
        Ok::<_, Invalid>(match action.choice("Audit Enforce")? {
            "Enforce" if is_admitted => Mode::Enforce,
            _ if is_admitted && warns => Mode::Warn,
            _ => Mode::Audit,
        })
    };
    let either = |own: &str, shared: &str| {
        Some(validate.get(own))
            .filter(Field::is_set)
            .unwrap_or(spec.get(shared))
    };
    base.spec.mode = mode(either("failureAction", "validationFailureAction"))?;
    let (mut drafts, mut earlier) = (Vec::new(), Vec::new());
    for entry in either("failureActionOverrides", "validationFailureActionOverrides").items()? {
        let entry = entry.only("action namespaceSelector namespaces")?;
        let mut places = Filter {
            kinds: base.filter.kinds.clone(),
            namespaces: entry.get("namespaceSelector").selector()?,
            ..Filter::default()
        };
        places.narrow_namespaces(&entry.get("namespaces").texts()?, true);
        let action = mode(entry.get("action"))?;
        if action == base.spec.mode {
            earlier.push(places);
            continue;
        }
        // The first override that names a namespace decides for it.
        earlier
            .iter()
            .for_each(|before| places.exclude("not-overridden", before));
        let mut own = base.clone();
        (own.name, own.spec.mode) = (format!("{}-{action}", base.name), action);
        own.filter = own.filter.and(places.clone());
        base.filter.exclude("not-overridden", &places);
        drafts.push(own);
    }
    drafts.insert(0, base);
    Ok(drafts)
}

/// The preconditions that only choose operations, as most do.
fn preconditions(field: &Field) -> Result<Filter, Invalid> {
    let (all, any) = match field.value.is_array() {
        true => (field.items()?, Vec::new()),
        false => (
            field.clone().only("all any")?.get("all").items()?,
            field.get("any").items()?,
        ),
    };
    let read = |condition: &Field| {
        let condition = condition.clone().only("key message operator value")?;
        let key = text(&condition.value["key"]).replace(' ', "");
        let is_operation = [
            "{{request.operation}}",
            "{{request.operation||'BACKGROUND'}}",
        ]
        .contains(&&*key);
        require(is_operation, &condition.path, JMESPATH)?;
        let operator = condition
            .get("operator")
            .choice("Equals Equal In AnyIn AllIn NotEquals NotEqual NotIn AnyNotIn AllNotIn")?;
        let value = condition.get("value");
        let values = value
            .text()
            .map(|one| vec![one])
            .or_else(|_| value.texts())?;
        let holds =
            |operation: &Operation| values.contains(&operation.into()) != operator.contains("Not");
        let operations = BTreeSet::from_iter(
            [Operation::Create, Operation::Update]
                .into_iter()
                .filter(holds),
        );
        Ok(Filter {
            operations: Some(operations),
            ..Filter::default()
        })
    };
    let any = any.iter().map(read).collect::<Result<Vec<_>, Invalid>>()?;
    let any = if any.is_empty() {
        Filter::default()
    } else {
        Filter::any(any)
    };
    all.iter()
        .try_fold(any, |filter, condition| Ok(filter.and(read(condition)?)))
}

/// A message, and if it quotes fields of the request, the CEL that fills them in.
fn message(written: &str) -> (String, String) {
    let plain = Vec::from_iter(written.split_whitespace()).join(" ");
    let (mut parts, mut rest) = (Vec::new(), plain.as_str());
    while let Some((before, (variable, after))) =
        (rest.split_once("{{")).and_then(|(before, after)| Some((before, after.split_once("}}")?)))
    {
        let path = variable.trim().strip_prefix("request.");
        let Some(path) = path.filter(|path| path.split('.').all(is_identifier)) else {
            return (plain, String::new());
        };
        let root = if path.starts_with("object.") || path.starts_with("oldObject.") {
            ""
        } else {
            "request."
        };
        parts.extend([quote(before), format!("string({root}{path})")]);
        rest = after;
    }
    parts.extend((!parts.is_empty()).then(|| quote(rest)));
    parts.retain(|part| part != "''");
    let computed = parts.join(" + ");
    (plain, computed)
}

//! Kyverno's ValidatingPolicy, and the exceptions of `policies.kyverno.io`.

use jiff::Timestamp;
use serde_json::Value as Json;
use tidegate_api::json::{items, text};
use tidegate_api::kardinal::Mode;
use tidegate_api::{Invalid, require};
use tidegate_cel::quote;

use super::checks::Checks;
use super::field::Field;
use super::{Draft, Importer, Remarks, native, title};
use crate::cel::{Cel, list};

pub(super) const GROUP: &str = "policies.kyverno.io";

pub(super) fn drafts(
    importer: &Importer,
    policy: &Json,
    remarks: &mut Remarks,
) -> Result<Vec<Draft>, Invalid> {
    let spec = Field::root(policy).get("spec").only(
        "auditAnnotations autogen evaluation failurePolicy matchConditions matchConstraints validationActions validations variables webhookConfiguration",
    )?;
    let evaluation = spec.get("evaluation").only("admission background mode")?;
    let is_kubernetes = evaluation
        .get("mode")
        .choice("Kubernetes JSON Envoy HTTP")?
        == "Kubernetes";
    require(
        is_kubernetes,
        "spec.evaluation.mode",
        "gates judge only Kubernetes objects",
    )?;
    let constraints = spec.get("matchConstraints");
    require(
        constraints.get("resourceRules").is_set(),
        "spec.matchConstraints.resourceRules",
        "is required",
    )?;
    let mut filter = native::resources(importer, &constraints, remarks)?;
    let mut checks = Checks::new(&spec.get("failurePolicy"))?;
    let mut allowed = Vec::new();
    for exception in importer
        .exceptions(GROUP)
        .filter(|exception| names(exception, policy))
    {
        importer.mark_used(exception);
        match read_exception(&checks, exception) {
            Ok((test, [images, values])) if images.is_empty() && values.is_empty() => {
                filter.require(
                    &format!("not-{}", text(&exception["metadata"]["name"])),
                    test.negated(),
                );
            }
            Ok(lists) => allowed.push(lists),
            Err(invalid) => {
                remarks.lose(Invalid::new(title(exception), invalid));
                continue;
            }
        }
        remarks.note(format!("{} is part of the gate", title(exception)));
    }
    if spec.value.to_string().contains("exceptions.allowed") {
        checks.define("exceptions", exceptions_variable(&allowed), &spec)?;
    }
    checks.variables(&spec.get("variables"))?;
    checks.conditions(&spec.get("matchConditions"))?;
    checks.validations(&spec.get("validations"), remarks)?;
    Checks::audit_annotations(&spec.get("auditAnnotations"), remarks);
    checks.spec.mode = match evaluation.get("admission").get("enabled").flag(true)? {
        true => native::mode(&spec.get("validationActions"))?,
        false => Mode::Audit,
    };
    Ok(vec![Draft::new(
        text(&policy["metadata"]["name"]),
        &checks,
        filter,
    )])
}

fn names(exception: &Json, policy: &Json) -> bool {
    let home = &policy["metadata"]["namespace"];
    let is_near =
        policy["kind"] == "ValidatingPolicy" || *home == exception["metadata"]["namespace"];
    is_near
        && (items(&exception["spec"]["policyRefs"]).iter()).any(|reference| {
            reference["name"] == policy["metadata"]["name"] && reference["kind"] == policy["kind"]
        })
}

type Exception<'a> = (Cel, [Vec<&'a str>; 2]);

/// When an exception holds, and the images and values that it allows.
fn read_exception<'a>(checks: &Checks, exception: &'a Json) -> Result<Exception<'a>, Invalid> {
    let known = "allowedValues evaluationMode expiresAt images matchConditions policyRefs properties reportResult";
    let spec = Field::root(exception).get("spec").only(known)?;
    let conditions = checks.read_conditions(&spec.get("matchConditions"))?;
    let mut test = Cel::all(
        conditions
            .iter()
            .map(|condition| Cel::written(&condition.expression)),
    );
    if let end = spec.get("expiresAt")
        && end.is_set()
    {
        let end: Timestamp = end.text()?.parse().map_err(|error| end.invalid(error))?;
        test = test.and(Cel::compare(
            "now",
            "<",
            &format!("timestamp({})", quote(&end.to_string())),
        ));
    }
    Ok((
        test,
        [
            spec.get("images").texts()?,
            spec.get("allowedValues").texts()?,
        ],
    ))
}

fn exceptions_variable(exceptions: &[Exception]) -> String {
    let joined = |index: usize| {
        let having = exceptions
            .iter()
            .filter(|(_, lists)| !lists[index].is_empty());
        let parts = having
            .map(|(test, lists)| format!("({} ? {} : [])", test.print(), list(&lists[index])));
        Some(Vec::from_iter(parts).join(" + "))
            .filter(|sum| !sum.is_empty())
            .unwrap_or_else(|| "[]".to_owned())
    };
    format!(
        "{{'allowedImages': {}, 'allowedValues': {}}}",
        joined(0),
        joined(1)
    )
}

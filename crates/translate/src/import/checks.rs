//! The CEL that native policies, Kyverno and Gatekeeper all write in the same fields.

use tidegate_api::Invalid;
use tidegate_api::kardinal::{
    ExistingViolations, FailurePolicy, MatchCondition, PolicyGateSpec, Validation, Variable,
};
use tidegate_cel::{Compiler, Expect};
use tidegate_policy::declarations;

use super::Remarks;
use super::field::Field;

/// A gate's spec as it is put together. Each expression is compiled as it is added, so that an error
/// names the policy's own field.
pub(super) struct Checks {
    compiler: Compiler<'static>,
    pub spec: PolicyGateSpec,
    pub conditions: Vec<MatchCondition>,
}

impl Checks {
    pub(super) fn new(failure_policy: &Field) -> Result<Self, Invalid> {
        let is_ignored = failure_policy.choice("Fail Ignore")? == "Ignore";
        Ok(Self {
            compiler: Compiler::new(declarations::gate()),
            spec: PolicyGateSpec {
                failure_policy: is_ignored.then_some(FailurePolicy::Ignore),
                existing_violations: Some(ExistingViolations::Unchanged),
                ..PolicyGateSpec::default()
            },
            conditions: Vec::new(),
        })
    }

    pub(super) fn define(
        &mut self,
        name: &str,
        expression: String,
        field: &Field,
    ) -> Result<(), Invalid> {
        (self.compiler.define(name, &expression)).map_err(|error| field.invalid(error))?;
        self.spec.variables.push(Variable {
            name: name.to_owned(),
            expression,
        });
        Ok(())
    }

    pub(super) fn variables(&mut self, field: &Field) -> Result<(), Invalid> {
        for item in field.items()? {
            let item = item.only("name expression")?;
            let source = item.get("expression");
            self.define(item.get("name").required()?, self.source(&source)?, &source)?;
        }
        Ok(())
    }

    pub(super) fn conditions(&mut self, field: &Field) -> Result<(), Invalid> {
        let read = self.read_conditions(field)?;
        self.conditions.extend(read);
        Ok(())
    }

    pub(super) fn read_conditions(&self, field: &Field) -> Result<Vec<MatchCondition>, Invalid> {
        let read = |item: Field| {
            let item = item.only("name expression")?;
            let expression = self.compile(&item.get("expression"), Expect::Bool)?;
            let name = Some(item.get("name").text()?).filter(|name| !name.trim().is_empty());
            Ok(MatchCondition {
                name: name.unwrap_or("condition").to_owned(),
                expression,
            })
        };
        field.items()?.into_iter().map(read).collect()
    }

    pub(super) fn validations(
        &mut self,
        field: &Field,
        remarks: &mut Remarks,
    ) -> Result<(), Invalid> {
        tidegate_api::require(
            field.is_set(),
            &field.path,
            "is empty, so there is nothing to enforce",
        )?;
        for item in field.items()? {
            let item = item.only("expression message messageExpression reason")?;
            let computed = item.get("messageExpression");
            let computed = computed
                .is_set()
                .then(|| self.compile(&computed, Expect::String));
            let computed = computed.and_then(|compiled| {
                compiled
                    .map_err(|invalid| {
                        remarks.note(format!("{invalid}; its plain message is used"))
                    })
                    .ok()
            });
            self.spec.validations.push(Validation {
                expression: self.compile(&item.get("expression"), Expect::Bool)?,
                message: item.get("message").text()?.trim().to_owned(),
                message_expression: computed.unwrap_or_default(),
            });
        }
        Ok(())
    }

    pub(super) fn audit_annotations(field: &Field, remarks: &mut Remarks) {
        if field.is_set() {
            remarks.note(format!(
                "{} is left out; the audit log gets each failed gate and its message",
                field.path
            ));
        }
    }

    fn compile(&self, field: &Field, expect: Expect) -> Result<String, Invalid> {
        let source = self.source(field)?;
        self.compiler
            .compile(&source, expect)
            .map_err(|error| field.invalid(error))?;
        Ok(source)
    }

    /// An expression in a gate's words. A few of Kyverno's differ.
    fn source(&self, field: &Field) -> Result<String, Invalid> {
        let mut source = outside_strings(field.required()?.trim(), |code| {
            let code = code.replace("parseImageReference(", "image(");
            code.replace("time.now()", "now")
        });
        if self
            .spec
            .variables
            .iter()
            .any(|variable| variable.name == "exceptions")
        {
            source = outside_strings(&source, |code| {
                code.replace("exceptions.allowed", "variables.exceptions.allowed")
            });
        }
        if source.contains(".registry()") {
            source = source
                .replace("'index.docker.io'", "'docker.io'")
                .replace("\"index.docker.io\"", "\"docker.io\"");
        }
        Ok(source)
    }
}

/// Changes the parts of an expression that are not in quotes.
fn outside_strings(source: &str, change: impl Fn(&str) -> String) -> String {
    let (mut changed, mut rest) = (String::new(), source);
    while let Some(start) = rest.find(['\'', '"']) {
        let (code, text) = rest.split_at(start);
        let mut inner = text.char_indices().skip(1);
        let mut end = text.len();
        while let Some((at, next)) = inner.next() {
            if next == '\\' {
                inner.next();
            } else if text.starts_with(next) {
                end = at + 1;
                break;
            }
        }
        changed = changed + &change(code) + &text[..end];
        rest = &text[end..];
    }
    changed + &change(rest)
}

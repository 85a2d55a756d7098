//! A gate's expressions, compiled.

use std::ops::ControlFlow;

use tidegate_api::Invalid;
use tidegate_api::kardinal::{Operation, PolicyGateSpec};
use tidegate_cel::{Arena, Budget, Compiler, EvalError, Expect, Host, Program};

use crate::input_set::InputSet;
use crate::{declarations, field_sets};

/// The most CEL that one gate may hold, over all its expressions.
const MAX_SOURCE_BYTES: usize = 64 << 10;
const MAX_PARAMS_BYTES: usize = 256 << 10;

pub(crate) struct Programs {
    /// The conditions, and then the checks.
    pub expression: Program,
    conditions: usize,
    /// The gate's own `messageExpression`.
    message: Option<Program>,
    /// That of each validation.
    messages: Vec<Option<Program>>,
    /// What `expression` reads.
    pub inputs: InputSet,
    /// A bit for each check that judges the write, which no stored object can have broken before.
    pub of_the_write: u64,
    /// Whether any of them, messages included, can read the field sets in `managedFields`.
    pub reads_field_sets: bool,
}

/// What a gate's expressions gave.
#[derive(Default)]
pub(crate) struct Findings {
    /// Whether a condition was false.
    pub is_unmatched: bool,
    /// The checks that were false or failed, by their index. A condition that failed has none.
    pub failures: Vec<(Option<usize>, Option<EvalError>)>,
}

impl Programs {
    pub(crate) fn compile(spec: &PolicyGateSpec) -> Result<Self, Invalid> {
        check_size(spec)?;
        let mut compiler = Compiler::new(declarations::gate());
        for (index, variable) in spec.variables.iter().enumerate() {
            (compiler.define(&variable.name, &variable.expression)).map_err(|error| {
                Invalid::new(format!("spec.variables[{index}].expression"), error)
            })?;
        }
        let conditions = spec.conditions().len();
        let field = |index: usize| match index.checked_sub(conditions) {
            None => format!("spec.match.conditions[{index}].expression"),
            Some(_) if spec.validations.is_empty() => "spec.expression".to_owned(),
            Some(index) => format!("spec.validations[{index}].expression"),
        };
        let sources = spec.sources().skip(spec.variables.len());
        let expression = (compiler.compile_each(sources, Expect::Bool))
            .map_err(|(index, error)| Invalid::new(field(index), error))?;
        let message = |source: &str, parent: &str| {
            let program =
                (!source.trim().is_empty()).then(|| compiler.compile(source, Expect::String));
            (program.transpose())
                .map_err(|error| Invalid::new(format!("{parent}.messageExpression"), error))
        };
        let messages = spec
            .validations
            .iter()
            .enumerate()
            .map(|(index, validation)| {
                message(
                    &validation.message_expression,
                    &format!("spec.validations[{index}]"),
                )
            });
        let mut programs = Self {
            reads_field_sets: false,
            of_the_write: checks_of_the_write(spec, &compiler, &expression),
            inputs: expression
                .paths()
                .iter()
                .map(|path| InputSet::of_path(path))
                .collect(),
            messages: messages.collect::<Result<_, _>>()?,
            message: message(&spec.message_expression, "spec")?,
            expression,
            conditions,
        };
        let all = programs.all_messages().chain([&programs.expression]);
        let reads_field_sets = all
            .flat_map(Program::paths)
            .any(|path| field_sets::are_under(path));
        programs.reads_field_sets = reads_field_sets;
        Ok(programs)
    }

    /// The `messageExpression` of the validation at `index`, or with none the gate's own.
    pub(crate) fn message(&self, index: Option<usize>) -> Option<&Program> {
        match index {
            Some(index) => self.messages.get(index)?.as_ref(),
            None => self.message.as_ref(),
        }
    }

    pub(crate) fn all_messages(&self) -> impl Iterator<Item = &Program> {
        self.messages.iter().chain([&self.message]).flatten()
    }

    pub(crate) fn run(&self, root: &dyn Host, arena: &Arena, budget: &mut Budget) -> Findings {
        let mut findings = Findings::default();
        let take = |index: usize, result: Result<bool, EvalError>| {
            let check = index.checked_sub(self.conditions);
            let is_spent = result.as_ref().is_err_and(EvalError::is_limit);
            match result {
                Ok(true) => {}
                Ok(false) if check.is_none() => {
                    (findings.is_unmatched, findings.failures) = (true, Vec::new());
                    return ControlFlow::Break(());
                }
                result => findings.failures.push((check, result.err())),
            }
            match is_spent || index + 1 == self.conditions && !findings.failures.is_empty() {
                true => ControlFlow::Break(()),
                false => ControlFlow::Continue(()),
            }
        };
        if let Err(error) = self.expression.test_each(root, arena, budget, take) {
            findings.failures.push((None, Some(error)));
        }
        findings
    }
}

/// The checks that ask who writes, or how, in place of what the object is.
fn checks_of_the_write(spec: &PolicyGateSpec, compiler: &Compiler, whole: &Program) -> u64 {
    let reads = |program: &Program, inputs| {
        let mut paths = program.paths().iter();
        paths.any(|path| InputSet::of_path(path).intersects(inputs))
    };
    let write = InputSet::USER | InputSet::OLD_OBJECT;
    let mut paths = whole.paths().iter();
    let is_about_writes = reads(whole, write)
        || paths.any(|path| path[..] == ["request", "operation"])
        || (spec.matches.iter()).any(|rule| rule.operations == [Operation::Update]);
    if !is_about_writes {
        return 0;
    }
    let object = InputSet::OBJECT | InputSet::IMAGES | InputSet::VERSION;
    let judges_write = |source| {
        compiler.compile(source, Expect::Bool).is_ok_and(|check| {
            !reads(&check, object) || spec.holds_violations_still() && reads(&check, write)
        })
    };
    let bits = spec.checks().zip(0..u64::BITS);
    bits.fold(0, |all, (source, bit)| {
        all | u64::from(judges_write(source)) << bit
    })
}

fn check_size(spec: &PolicyGateSpec) -> Result<(), Invalid> {
    let messages = spec
        .validations
        .iter()
        .map(|validation| &validation.message_expression);
    let messages = messages
        .chain([&spec.message_expression])
        .map(String::as_str);
    if spec.sources().chain(messages).map(str::len).sum::<usize>() > MAX_SOURCE_BYTES {
        let reason = format!("its expressions pass the limit of {MAX_SOURCE_BYTES} bytes a gate");
        return Err(Invalid::new("spec", reason));
    }
    let params = serde_json::to_vec(&spec.params).unwrap_or_default();
    let reason = format_args!("is over the limit of {MAX_PARAMS_BYTES} bytes");
    tidegate_api::require(params.len() <= MAX_PARAMS_BYTES, "spec.params", reason)
}

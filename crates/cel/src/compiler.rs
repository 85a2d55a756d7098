//! Source text to a program that can be run many times, from many threads.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::ControlFlow;
use std::sync::Arc;

use super::error::Excerpt;
use super::eval::Machine;
use super::lower::{Lowering, Shared};
use super::tree::Node;
use super::types::Kind;
use super::{Arena, Budget, CompileError, Declarations, EvalError, Host, Value, syntax};

/// Starts the [path](Program::paths) of a question about an image. The name of the trust follows,
/// if that is a literal.
pub const IMAGE_TRUST: &str = "imageTrust";

const MAX_VARIABLES: usize = 100;
const MAX_VARIABLE_BYTES: usize = 64 * 1024;

/// What an expression must give.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expect {
    Bool,
    String,
    Any,
}

impl Expect {
    fn kind(self) -> Kind {
        match self {
            Expect::Bool => Kind::Bool,
            Expect::String => Kind::Str,
            Expect::Any => Kind::Any,
        }
    }
}

/// Compiles the expressions of one gate, which share its variables.
pub struct Compiler<'d> {
    declarations: &'d Declarations,
    lenient: bool,
    shared: Shared,
    variable_bytes: usize,
}

impl<'d> Compiler<'d> {
    pub fn new(declarations: &'d Declarations) -> Self {
        Self {
            declarations,
            lenient: false,
            shared: Shared::default(),
            variable_bytes: 0,
        }
    }

    /// Leaves what the static checks find to run time, as the CEL
    /// specification does without a checker: `x || true` is then true.
    pub fn lenient(self) -> Self {
        Self {
            lenient: true,
            ..self
        }
    }

    /// Adds `variables.name`, which sees the variables before it. It is
    /// computed when first read, once for each evaluation.
    pub fn define(&mut self, name: &str, source: &str) -> Result<(), CompileError> {
        let word = name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        if !word || !name.starts_with(|first: char| !first.is_ascii_digit()) {
            return Err(CompileError::at_start(format!(
                "\"{}\" cannot name a variable: use letters, digits and _, and no digit first",
                Excerpt(name)
            )));
        }
        if self.shared.variable(name).is_some() {
            return Err(CompileError::at_start(format!(
                "the variable {} is defined twice",
                Excerpt(name)
            )));
        }
        if self.shared.variables.len() == MAX_VARIABLES
            || self.variable_bytes + source.len() > MAX_VARIABLE_BYTES
        {
            return Err(CompileError::at_start(format!(
                "the variables are over the limit of {MAX_VARIABLES} names or {MAX_VARIABLE_BYTES} bytes in all"
            )));
        }
        let parsed = syntax::parse(source)?;
        self.shared = self.lowering(&parsed).variable_named(name)?;
        self.variable_bytes += source.len();
        Ok(())
    }

    pub fn compile(&self, source: &str, expect: Expect) -> Result<Program, CompileError> {
        (self.compile_each([source], expect)).map_err(|(_, error)| error)
    }

    /// One program of several expressions, for [`Program::test_each`]. An error comes with the
    /// index of its expression.
    pub fn compile_each<'s>(
        &self,
        sources: impl IntoIterator<Item = &'s str>,
        expect: Expect,
    ) -> Result<Program, (usize, CompileError)> {
        let (mut shared, mut nodes, mut paths) = (self.shared.clone(), Vec::new(), BTreeSet::new());
        for (index, source) in sources.into_iter().enumerate() {
            let parsed = syntax::parse(source).map_err(|error| (index, error))?;
            let mut lowering = Lowering::new(&parsed, self.declarations, shared, self.lenient);
            nodes.push((lowering.result(expect.kind())).map_err(|error| (index, error))?);
            paths.extend(lowering.paths);
            shared = lowering.shared;
        }
        Ok(Program {
            nodes: nodes.into(),
            expect: expect.kind(),
            paths: paths.iter().map(|path| path.to_vec()).collect(),
            slots: shared.slots,
            lazies: shared.lazies.into(),
        })
    }

    fn lowering<'p>(&'p self, parsed: &'p syntax::Parsed) -> Lowering<'p> {
        Lowering::new(parsed, self.declarations, self.shared.clone(), self.lenient)
    }
}

/// A compiled expression.
pub struct Program {
    nodes: Box<[Node]>,
    expect: Kind,
    paths: Vec<Vec<String>>,
    slots: usize,
    lazies: Box<[Arc<Node>]>,
}

impl Program {
    /// Evaluates with `root`'s fields as the variables. A result that is not
    /// what the compiler was told to expect is an error.
    pub fn eval<'a>(
        &'a self,
        root: &'a dyn Host,
        arena: &'a Arena,
        budget: &mut Budget,
    ) -> Result<Value<'a>, EvalError> {
        let node = (self.nodes.first()).ok_or_else(|| EvalError::new("the program is empty"))?;
        let value = Machine::new(root, &self.lazies, self.slots, arena, budget)?.eval(node)?;
        if self.expect == Kind::Any {
            value.charge_for_printing(arena, budget)?;
        }
        self.check(value)
    }

    /// Evaluates each expression in turn, until `take` has seen enough. They share the values of
    /// their variables.
    pub fn test_each<'a>(
        &'a self,
        root: &'a dyn Host,
        arena: &'a Arena,
        budget: &mut Budget,
        mut take: impl FnMut(usize, Result<bool, EvalError>) -> ControlFlow<()>,
    ) -> Result<(), EvalError> {
        let mut machine = Machine::new(root, &self.lazies, self.slots, arena, budget)?;
        for (index, node) in self.nodes.iter().enumerate() {
            let value = machine.eval(node).and_then(|value| self.check(value));
            if take(index, value.map(|value| value.as_bool() == Some(true))).is_break() {
                break;
            }
        }
        Ok(())
    }

    fn check<'a>(&self, value: Value<'a>) -> Result<Value<'a>, EvalError> {
        if !value.kind().overlaps(self.expect) {
            let (expect, found) = (self.expect, value.kind());
            return Err(EvalError::new(format!(
                "the result must be a {expect}, not {found}"
            )));
        }
        Ok(value)
    }

    /// The longest constant paths that the expression, or a variable that it
    /// uses, can read, such as `["schedule", "hour"]`. A computed key ends one.
    pub fn paths(&self) -> &[Vec<String>] {
        &self.paths
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Program")
            .field("paths", &self.paths)
            .finish_non_exhaustive()
    }
}

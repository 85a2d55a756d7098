//! What the fuzz targets share: compiling and running CEL as a gate would.

use tidegate_cel::{Arena, Budget, Compiler, EvalError, Expect, Host, Program, Value};
use tidegate_policy::declarations;

/// A tenth of a gate's, for more runs in a second.
const BUDGET: u64 = tidegate_cel::EXPRESSION_BUDGET / 10;

/// Gives one value for every variable but `now`.
struct Everywhere<'v>(Value<'v>);

impl Host for Everywhere<'_> {
    fn field<'a>(&'a self, name: &str, _: &'a Arena) -> Result<Option<Value<'a>>, EvalError> {
        Ok(Some(match name {
            "now" => Value::timestamp(jiff::Timestamp::constant(1_800_000_000, 0)),
            _ => self.0,
        }))
    }

    fn keys(&self) -> Vec<&str> {
        Vec::new()
    }
}

pub fn compile(source: &str) -> Program {
    let compiler = Compiler::new(declarations::gate());
    compiler.compile(source, Expect::Any).expect(source)
}

/// The result as JSON, with `object` as the value of the variables.
pub fn run(program: &Program, object: Value<'_>) -> Option<String> {
    let (root, arena, mut budget) = (Everywhere(object), Arena::new(), Budget::new(BUDGET));
    budget.watch_clock();
    let value = program.eval(&root, &arena, &mut budget).ok()?;
    Some(serde_json::to_string(&value).expect("every result can be printed"))
}

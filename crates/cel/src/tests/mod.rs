//! Tests of what `tidegate eval` cannot show: static checks, hosts, paths and the clock.

mod agreement;
mod checks;
mod evaluation;
mod values;

use std::cell::RefCell;
use std::sync::LazyLock;

use super::*;

fn declarations() -> &'static Declarations {
    static DECLARATIONS: LazyLock<Declarations> = LazyLock::new(|| Declarations {
        variables: vec![
            ("now", Type::TIMESTAMP),
            ("object", Type::DYN),
            ("labels", Type::map(Type::STRING)),
            (
                "clock",
                Type::object([
                    ("hour", Type::INT),
                    ("day", Type::OneOf(&["Monday", "Sunday"])),
                ]),
            ),
            (
                "metrics",
                Type::map(Type::object([("value", Type::STRING)])),
            ),
            ("windows", Type::map_with(Type::BOOL, &["isShut"])),
        ],
        absent: &[("params", "use variables")],
    });
    &DECLARATIONS
}

fn compiler() -> Compiler<'static> {
    Compiler::new(declarations())
}

/// The root, which notes each variable that is asked of it.
#[derive(Default)]
struct World {
    asked: RefCell<Vec<String>>,
}

const OBJECT: &str =
    r#"{"count": 3, "name": "cart", "none": null, "tags": ["a", "b"], "nested": {"depth": 2}}"#;

impl Host for World {
    fn field<'a>(&'a self, name: &str, arena: &'a Arena) -> Result<Option<Value<'a>>, EvalError> {
        self.asked.borrow_mut().push(name.into());
        Ok(match name {
            "now" => Some(Value::timestamp("2027-03-27T22:40:10Z".parse().unwrap())),
            "object" => Some(Value::parse_json(OBJECT, arena).unwrap()),
            "windows" => Some(Value::Host(&Windows)),
            _ => None,
        })
    }

    fn keys(&self) -> Vec<&str> {
        Vec::new()
    }
}

struct Windows;

impl Host for Windows {
    fn field<'a>(&'a self, name: &str, _: &'a Arena) -> Result<Option<Value<'a>>, EvalError> {
        Ok(self
            .keys()
            .contains(&name)
            .then_some(Value::Bool(name == "winter")))
    }

    fn keys(&self) -> Vec<&str> {
        vec!["winter", "summer"]
    }

    fn missing(&self, name: &str) -> EvalError {
        EvalError::new(format!("no window {name}"))
    }

    fn call<'a>(&'a self, _: &str, args: &[Value<'a>]) -> Result<Value<'a>, EvalError> {
        Ok(Value::Bool(args[0].as_str() == Some("winter")))
    }
}

/// The result as JSON, or the message of either kind of error.
fn run(compiler: &Compiler<'_>, source: &str, budget: &mut Budget) -> Result<String, String> {
    let program = compiler
        .compile(source, Expect::Any)
        .map_err(|error| error.to_string())?;
    let (world, arena) = (World::default(), Arena::new());
    let value = program
        .eval(&world, &arena, budget)
        .map_err(|error| error.to_string())?;
    Ok(serde_json::to_string(&value).unwrap())
}

fn eval(source: &str) -> Result<String, String> {
    run(&compiler(), source, &mut Budget::new(EXPRESSION_BUDGET))
}

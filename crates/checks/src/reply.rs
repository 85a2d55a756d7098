//! Runs an HttpCheck's expressions on a reply.

use std::sync::LazyLock;

use jiff::Timestamp;
use serde_json::Value as Json;
use tidegate_api::Invalid;
use tidegate_api::tidegate::HttpCheckSpec;
use tidegate_cel::{
    Arena, Budget, Compiler, Declarations, EXPRESSION_BUDGET, EvalError, Expect, Host, Program,
    Type, Value,
};

/// The values of all org checks are published in one object.
const MAX_VALUE_BYTES: usize = 4 << 10;
const MAX_QUOTED_CHARS: usize = 200;

static DECLARATIONS: LazyLock<Declarations> = LazyLock::new(|| Declarations {
    variables: vec![("body", Type::DYN), ("now", Type::TIMESTAMP)],
    absent: &[(
        "release",
        "a check runs before any release, so compare its value in the gate",
    )],
});

pub struct Expressions {
    passed: Program,
    value: Option<Program>,
}

/// What a check found out.
#[derive(Clone, Debug, PartialEq)]
pub struct Answer {
    pub passed: bool,
    /// Null without a valueExpression.
    pub value: Json,
}

/// Why a reply gave no answer. Only what follows a colon may quote the reply.
#[derive(Debug, thiserror::Error)]
pub enum ReplyError {
    #[error("the reply is not UTF-8")]
    NotText,
    #[error("the reply is not JSON: {0}")]
    NotJson(#[from] serde_json::Error),
    #[error("{0} failed on the reply: {1}")]
    Failed(&'static str, EvalError),
    #[error("spec.valueExpression gave more than {} KiB", MAX_VALUE_BYTES >> 10)]
    LargeValue,
}

impl Expressions {
    pub fn compile(spec: &HttpCheckSpec) -> Result<Self, Invalid> {
        let compile = |field, source, expect| {
            let program = Compiler::new(&DECLARATIONS).compile(source, expect);
            program.map_err(|error| Invalid::new(field, error))
        };
        let value = (!spec.value_expression.is_empty())
            .then(|| compile("spec.valueExpression", &spec.value_expression, Expect::Any));
        Ok(Self {
            passed: compile("spec.expression", &spec.expression, Expect::Bool)?,
            value: value.transpose()?,
        })
    }

    pub fn judge(&self, reply: &[u8], now: Timestamp) -> Result<Answer, ReplyError> {
        let text = std::str::from_utf8(reply).map_err(|_| ReplyError::NotText)?;
        let text = text.trim_start_matches('\u{feff}');
        let arena = Arena::new();
        let reply = Reply {
            body: Value::parse_json(text, &arena)?,
            now,
        };
        let run = |field, program: &Program| {
            let (arena, mut budget) = (Arena::new(), Budget::new(EXPRESSION_BUDGET));
            let value = program.eval(&reply, &arena, &mut budget).and_then(|value| {
                serde_json::to_value(value).map_err(|error| EvalError::new(error.to_string()))
            });
            value.map_err(|error| ReplyError::Failed(field, error))
        };
        let passed = run("spec.expression", &self.passed)? == true;
        let value = self
            .value
            .as_ref()
            .map(|program| run("spec.valueExpression", program));
        let value = value.transpose()?.unwrap_or_default();
        if value.to_string().len() > MAX_VALUE_BYTES {
            return Err(ReplyError::LargeValue);
        }
        Ok(Answer { passed, value })
    }
}

impl Answer {
    /// The answer in words, for a status and a denial.
    pub fn reason(&self) -> String {
        let verdict = format!("its expression is {}", self.passed);
        if self.value.is_null() {
            return verdict;
        }
        let value = self.value.to_string();
        match value.char_indices().nth(MAX_QUOTED_CHARS) {
            Some((end, _)) => format!("{verdict}, with the value {}...", &value[..end]),
            None => format!("{verdict}, with the value {value}"),
        }
    }
}

struct Reply<'r> {
    body: Value<'r>,
    now: Timestamp,
}

impl Host for Reply<'_> {
    fn field<'a>(&'a self, name: &str, _: &'a Arena) -> Result<Option<Value<'a>>, EvalError> {
        Ok(match name {
            "body" => Some(self.body),
            "now" => Some(Value::timestamp(self.now)),
            _ => None,
        })
    }

    fn keys(&self) -> Vec<&str> {
        Vec::new()
    }
}

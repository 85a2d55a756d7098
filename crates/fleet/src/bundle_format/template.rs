//! Go templates between `${` and `}`, with bounded work. A missing key is an error.

use std::time::Duration;

use gtmpl_ng::{Context, Limits, ParseError, Value};
use serde_json::Value as Json;

use super::sprig;

pub const OPENING: &str = "${";

const MAX_TEMPLATE_BYTES: usize = 256 << 10;
const MAX_OUTPUT_BYTES: usize = 256 << 10;
const MAX_VALUE_BYTES: usize = 64 << 10;
const MAX_ITERATIONS: usize = 10_000;
/// The engine copies a value for each argument and variable, so these two bound its memory.
const MAX_WORDS: usize = 100;
const MAX_VARIABLES: usize = 50;
const TIME_LIMIT: Duration = Duration::from_secs(5);

/// What the engine prints for an absent value, such as `index` gives.
const ABSENT: &str = "<no value>";

pub struct Template(gtmpl_ng::Template);

impl Template {
    pub fn parse(text: &str) -> Result<Self, String> {
        if text.len() > MAX_TEMPLATE_BYTES {
            return Err("the template is larger than 256 KiB".into());
        }
        let limits = Limits::default()
            .with_total_iterations(MAX_ITERATIONS)
            .with_output_bytes(MAX_OUTPUT_BYTES)
            .with_function_output(MAX_VALUE_BYTES)
            .with_deadline(TIME_LIMIT);
        let mut template = gtmpl_ng::Template::with_limits(limits);
        template.add_funcs(sprig::FUNCTIONS);
        match template.parse(with_go_delimiters(text)?) {
            Ok(()) => Ok(Self(template)),
            // Its position is one in the rewritten text.
            Err(ParseError::WithContext(_, reason)) if reason.contains("bad character") => {
                Err(format!(
                    r#"{reason}; read such a key with index, as in index .ClusterLabels "a-b""#
                ))
            }
            Err(ParseError::WithContext(_, reason)) => Err(reason),
            Err(other) => Err(other.to_string()),
        }
    }

    pub fn render(&self, context: &Context) -> Result<String, String> {
        let text = self.0.render(context).map_err(|error| {
            let reason = (error.as_structured()).map_or(error.to_string(), |it| it.message.clone());
            // The engine goes on to print the whole map, which may hold credentials.
            let missing = (reason.strip_prefix("no field `")).and_then(|it| it.split_once('`'));
            match missing {
                Some((key, _)) => format!("the key {key:?} is missing"),
                None => reason,
            }
        })?;
        if text.contains(ABSENT) {
            return Err("a key that it prints is missing or null".into());
        }
        Ok(text)
    }
}

/// The engine knows only `{{` and `}}`.
fn with_go_delimiters(mut rest: &str) -> Result<String, String> {
    let literal = |text: &str| text.replace('{', r#"{{"{"}}"#);
    let (mut rewritten, mut variables) = (String::new(), 0);
    while let Some((text, tail)) = rest.split_once(OPENING) {
        let (action, code) = action(tail).ok_or("a ${ has no closing }")?;
        let words = Vec::from_iter(
            code.split(|c: char| c.is_whitespace() || "()|".contains(c))
                .filter(|it| !it.is_empty()),
        );
        variables += code.matches(":=").count();
        if words.len() > MAX_WORDS || variables > MAX_VARIABLES {
            return Err(format!(
                "a template may have {MAX_VARIABLES} variables, and {MAX_WORDS} words in one ${{ }}"
            ));
        }
        if let Some(word) = (words.iter()).find(|it| ["define", "block"].contains(*it)) {
            return Err(format!("{word} is not supported"));
        }
        rewritten.extend([&literal(text), "{{", action, "}}"]);
        rest = &tail[action.len() + 1..];
    }
    Ok(rewritten + &literal(rest))
}

/// The text up to the `}` that closes an action, and the same without its strings and comments.
fn action(text: &str) -> Option<(&str, String)> {
    let (mut code, mut at) = (String::new(), 0);
    loop {
        let rest = &text[at..];
        let first = rest.chars().next()?;
        at += match first {
            '}' => return Some((&text[..at], code)),
            '/' if rest.starts_with("/*") => rest.find("*/")? + 2,
            '"' | '\'' | '`' => {
                code.push_str(" _ ");
                let mut is_escaped = false;
                let closes = |c: char| {
                    let closes = c == first && !is_escaped;
                    is_escaped = c == '\\' && first != '`' && !is_escaped;
                    closes
                };
                rest[1..].find(closes)? + 2
            }
            _ => {
                code.push(first);
                first.len_utf8()
            }
        };
    }
}

/// Maps become the engine's objects, which refuse a key that they lack.
pub fn from_json(json: &Json) -> Value {
    match json {
        Json::Null => Value::Nil,
        Json::Bool(truth) => Value::Bool(*truth),
        Json::Number(number) => match number.as_i64() {
            Some(whole) => Value::from(whole),
            None => Value::from(number.as_f64().unwrap_or_default()),
        },
        Json::String(text) => Value::String(text.clone()),
        Json::Array(items) => Value::Array(items.iter().map(from_json).collect()),
        Json::Object(fields) => Value::Object(
            (fields.iter())
                .map(|(key, value)| (key.clone(), from_json(value)))
                .collect(),
        ),
    }
}

pub fn to_json(value: &Value) -> Json {
    match value {
        Value::NoValue | Value::Nil | Value::Function(_) => Json::Null,
        Value::Bool(truth) => Json::Bool(*truth),
        Value::Number(number) => (number.as_i64()).map_or(number.as_f64().into(), Json::from),
        Value::String(text) => Json::String(text.clone()),
        Value::Array(items) => items.iter().map(to_json).collect(),
        Value::Object(fields) | Value::Map(fields) => (fields.iter())
            .map(|(key, value)| (key.clone(), to_json(value)))
            .collect(),
    }
}

//! Go templates between `${` and `}`, with bounded work. A missing key is an error.

use std::time::Duration;

use gtmpl_ng::{Context, Limits, ParseError};

use super::sprig;

pub(super) const OPENING: &str = "${";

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

#[derive(Debug, thiserror::Error)]
pub(super) enum Error {
    #[error("the template is larger than 256 KiB")]
    TooLarge,
    #[error("a template may have {MAX_VARIABLES} variables, and {MAX_WORDS} words in one ${{ }}")]
    TooComplex,
    #[error("a ${{ has no closing }}")]
    Unclosed,
    #[error("{0} is not supported")]
    Unsupported(String),
    #[error(r#"{0}; read such a key with index, as in index .ClusterLabels "a-b""#)]
    BadCharacter(String),
    #[error("the key {0:?} is missing")]
    MissingKey(String),
    #[error("a key that it prints is missing or null")]
    PrintsNothing,
    /// The template engine's own message. It has no types for its causes.
    #[error("{0}")]
    Engine(String),
}

pub(super) struct Template(gtmpl_ng::Template);

impl Template {
    pub(super) fn parse(text: &str) -> Result<Self, Error> {
        if text.len() > MAX_TEMPLATE_BYTES {
            return Err(Error::TooLarge);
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
                Err(Error::BadCharacter(reason))
            }
            Err(ParseError::WithContext(_, reason)) => Err(Error::Engine(reason)),
            Err(other) => Err(Error::Engine(other.to_string())),
        }
    }

    pub(super) fn render(&self, context: &Context) -> Result<String, Error> {
        let text = self.0.render(context).map_err(|error| {
            let reason = (error.as_structured())
                .map_or(error.to_string(), |structured| structured.message.clone());
            // The engine goes on to print the whole map, which may hold credentials.
            let missing = (reason.strip_prefix("no field `")).and_then(|rest| rest.split_once('`'));
            match missing {
                Some((key, _)) => Error::MissingKey(key.into()),
                None => Error::Engine(reason),
            }
        })?;
        if text.contains(ABSENT) {
            return Err(Error::PrintsNothing);
        }
        Ok(text)
    }
}

/// Rewrites `${ }` to `{{ }}`, the only delimiters that the engine knows, and checks the limits.
fn with_go_delimiters(mut rest: &str) -> Result<String, Error> {
    let literal = |text: &str| text.replace('{', r#"{{"{"}}"#);
    let (mut rewritten, mut variables) = (String::new(), 0);
    while let Some((text, tail)) = rest.split_once(OPENING) {
        let (action, code) = action(tail).ok_or(Error::Unclosed)?;
        let words = Vec::from_iter(
            code.split(|c: char| c.is_whitespace() || "()|".contains(c))
                .filter(|word| !word.is_empty()),
        );
        variables += code.matches(":=").count();
        if words.len() > MAX_WORDS || variables > MAX_VARIABLES {
            return Err(Error::TooComplex);
        }
        if let Some(word) = (words.iter()).find(|word| ["define", "block"].contains(*word)) {
            return Err(Error::Unsupported((*word).into()));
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

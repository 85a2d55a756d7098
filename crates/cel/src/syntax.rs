//! The `cel` crate's parser, behind limits and with our positions.

use cel::common::ast::SourceInfo;
use cel::{Env, IdedExpr, ParseError};

use super::CompileError;
use super::error::Excerpt;

pub(super) const MAX_SOURCE_BYTES: usize = 16 * 1024;

/// How deep the parser lets brackets nest, and how long a chain of operators may be.
const MAX_NESTING: u16 = 96;

/// To the parser `-1` is ambiguous, and settling that is fifty times slower than any other token.
const MAX_NEGATIVE_NUMBERS: usize = 500;

const PLAIN_WORDS: [(&str, &str); 6] = [
    ("Syntax error", "syntax error"),
    ("token recognition error at:", "cannot read"),
    ("no viable alternative at input", "unexpected"),
    ("mismatched input", "unexpected"),
    ("extraneous input", "unexpected"),
    ("'<EOF>'", "end of expression"),
];

pub(super) struct Parsed {
    pub expr: IdedExpr,
    info: SourceInfo,
}

/// Parses without expanding macros: they become loops of our own.
pub(super) fn parse(source: &str) -> Result<Parsed, CompileError> {
    if source.len() > MAX_SOURCE_BYTES {
        return Err(CompileError::at_start(format!(
            "the expression has {} bytes, over the limit of {MAX_SOURCE_BYTES}",
            source.len()
        )));
    }
    if source.trim().is_empty() {
        return Err(CompileError::at_start("the expression is empty"));
    }
    if negative_numbers(source) > MAX_NEGATIVE_NUMBERS {
        return Err(CompileError::at_start(format!(
            "the expression is over the limit of {MAX_NEGATIVE_NUMBERS} negative numbers"
        )));
    }
    let parser = Env::default()
        .parser()
        .enable_ident_escape_syntax(true)
        .max_recursion_depth(MAX_NESTING)
        .error_recovery_limit(2);
    match parser.parse_with_source_info(source) {
        Ok((expr, info)) => Ok(Parsed { expr, info }),
        Err(failed) => Err(explain(&failed.errors)),
    }
}

/// `text` as a string literal, whatever it holds.
pub fn quote(text: &str) -> String {
    let escape = |c: char| match c {
        '\\' | '\'' => format!("\\{c}"),
        '\n' => "\\n".to_owned(),
        _ if c.is_control() => format!("\\u{:04x}", u32::from(c)),
        _ => c.to_string(),
    };
    format!("'{}'", String::from_iter(text.chars().map(escape)))
}

/// Counts each `-` that may be a number's sign, even in a string. Those in `2027-01-31` are not.
fn negative_numbers(source: &str) -> usize {
    let signs = source.match_indices('-').filter(|(at, _)| {
        let (before, after) = (
            source[..*at].trim_end_matches(' '),
            source[at + 1..].trim_start(),
        );
        let follows_operand =
            before.ends_with(|c: char| c.is_alphanumeric() || c == ')') && !before.ends_with("in");
        !follows_operand && after.starts_with(|c: char| c.is_ascii_digit() || c == '.' || c == '/')
    });
    signs.count()
}

fn explain(errors: &[ParseError]) -> CompileError {
    if errors
        .iter()
        .any(|error| format!("{} {:?}", error.msg, error.source).contains("Recursion limit"))
    {
        return CompileError::at_start(format!(
            "the expression nests deeper than the limit of {MAX_NESTING} levels"
        ));
    }
    let Some(error) = errors
        .iter()
        .find(|error| !error.msg.contains("error recovery"))
        .or(errors.first())
    else {
        return CompileError::at_start("syntax error");
    };
    // The list of every token that could come next helps nobody.
    let message = error.msg.split(" expecting ").next().unwrap_or_default();
    let message = PLAIN_WORDS
        .iter()
        .fold(message.to_owned(), |text, (jargon, plain)| {
            text.replacen(jargon, plain, 1)
        });
    CompileError {
        line: error.pos.0.max(1).unsigned_abs(),
        column: error.pos.1.max(1).unsigned_abs(),
        message: Excerpt(&message).to_string(),
    }
}

impl Parsed {
    /// An error at a node's own token: an operator, a literal or a name.
    pub(crate) fn error(&self, id: u64, message: String) -> CompileError {
        self.error_at(self.offset(id), message)
    }

    /// An error at the name that follows a node's dot.
    pub(crate) fn field_error(&self, id: u64, name: &str, message: String) -> CompileError {
        let dot = self.offset(id);
        let gap = self.info.source.get(dot..).and_then(|rest| rest.find(name));
        self.error_at(dot + gap.unwrap_or(0), message)
    }

    /// An error at the name that precedes a call's parenthesis.
    pub(crate) fn call_error(&self, id: u64, name: &str, message: String) -> CompileError {
        let parenthesis = self.offset(id);
        let start = self
            .info
            .source
            .get(..parenthesis)
            .and_then(|before| before.rfind(name));
        self.error_at(start.unwrap_or(parenthesis), message)
    }

    fn offset(&self, id: u64) -> usize {
        self.info
            .offset_for(id)
            .map_or(0, |(start, _)| start as usize)
    }

    fn error_at(&self, offset: usize, message: String) -> CompileError {
        let before = self.info.source.get(..offset).unwrap_or_default();
        CompileError {
            line: before.split('\n').count(),
            column: before.chars().rev().take_while(|c| *c != '\n').count() + 1,
            message,
        }
    }
}

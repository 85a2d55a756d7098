//! What can go wrong, before and during evaluation.

use std::fmt;

/// Why an evaluation gave no value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", .0.message)]
pub struct EvalError(Box<Details>);

/// Boxed, so that a `Result` is no larger than the value in it.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    message: String,
    limit: bool,
}

impl EvalError {
    #[cold]
    pub fn new(message: impl Into<String>) -> Self {
        Self(Box::new(Details {
            message: message.into(),
            limit: false,
        }))
    }

    #[cold]
    pub(super) fn limit(message: String) -> Self {
        Self(Box::new(Details {
            message,
            limit: true,
        }))
    }

    /// Whether a limit was reached. No operator absorbs such an error.
    pub fn is_limit(&self) -> bool {
        self.0.limit
    }
}

/// Why an expression was refused, and where. Both positions count from 1.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}, column {column}: {message}")]
pub struct CompileError {
    pub line: usize,
    pub column: usize,
    pub message: String,
}

impl CompileError {
    /// An error about the expression as a whole.
    pub(super) fn at_start(message: impl Into<String>) -> Self {
        Self {
            line: 1,
            column: 1,
            message: message.into(),
        }
    }
}

pub(super) fn overflow() -> EvalError {
    EvalError::new("integer overflow")
}

/// Says that a text is not what a function needs: `"4GB" is not a quantity`.
pub(super) fn invalid(text: &str, what: &str) -> EvalError {
    EvalError::new(format!("\"{}\" is not {what}", Excerpt(text)))
}

/// Prints the start of a text, so that a huge value makes no huge message.
pub(super) struct Excerpt<'a>(pub &'a str);

impl fmt::Display for Excerpt<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.char_indices().nth(100) {
            Some((end, _)) => write!(f, "{}...", &self.0[..end]),
            None => f.write_str(self.0),
        }
    }
}

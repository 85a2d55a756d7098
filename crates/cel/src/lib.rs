//! The CEL language: compilation, static checks, budgets and libraries.
//!
//! The `cel` crate parses. [`lower`] checks its syntax tree and turns it into
//! a [`tree`] with every name resolved, which [`eval`] runs over borrowed
//! [`Value`]s, charging each step to a [`Budget`].

mod budget;
mod compare;
mod compiler;
mod error;
mod eval;
mod json;
mod library;
mod lower;
mod pattern;
mod quantity;
mod re2;
mod syntax;
mod time;
mod tree;
mod types;
mod value;

pub use budget::{Budget, EXPRESSION_BUDGET};
pub use compiler::{Compiler, Expect, Program};
pub use error::{CompileError, EvalError};
pub use quantity::Quantity;
pub use types::{Declarations, Type};
pub use value::{Arena, Host, Value};
#[cfg(test)]
mod tests;

//! The CEL language: compilation, static checks, budgets and libraries.
//!
//! The `cel` crate parses. [`lower`] checks its syntax tree and turns it into
//! a [`tree`] with every name resolved, which [`eval`] runs over borrowed
//! [`Value`]s, charging each step to a [`Budget`].

mod budget;
mod compact;
mod compare;
mod compiler;
mod error;
mod eval;
mod fields;
mod json;
mod library;
mod lower;
mod native;
mod pattern;
mod quantity;
mod re2;
mod reference;
mod syntax;
mod time;
mod tree;
mod types;
mod value;

pub use budget::{Budget, EXPRESSION_BUDGET};
pub use compact::Outline;
pub use compiler::{Compiler, Expect, IMAGE_TRUST, Program};
pub use error::{CompileError, EvalError};
pub use fields::{FieldCheck, Schema, Shape, UnknownField};
pub use library::signatures;
pub use native::{native_literal, to_native};
pub use quantity::Quantity;
pub use reference::{ImageReference, is_digest};
pub use syntax::quote;
pub use time::parse_duration;
pub use types::{Declarations, Type};
pub use value::{Arena, Host, ImageQuestion, Value};
#[cfg(test)]
mod tests;

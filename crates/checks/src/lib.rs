//! HttpChecks: judging a reply, and whether a stored result still counts. Nothing here does I/O or
//! reads a clock.

mod reply;
mod result;

pub use reply::{Answer, Expressions, ReplyError};
pub use result::Check;

#[cfg(test)]
mod tests;

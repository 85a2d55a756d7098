//! What an approval covers, how that is shown, and whose approvals count. Nothing here does I/O or
//! reads a clock.

mod diff;
mod part;
mod request;
pub mod retention;
mod standing;

pub use diff::diff;
pub use part::{Aspect, Part};
pub use request::{Request, command};
pub use standing::{Approver, Standing, Vote, standing};

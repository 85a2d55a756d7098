//! The real git, on bare repositories that all users of one address and login share.
//!
//! Only HTTP and HTTPS are spoken, to addresses that the outbound policy has checked. No hook,
//! filter or submodule runs. Files are read and written as objects, so no link is ever followed.
//! A copy starts with no history, and gets only as much as a question about it needs.

mod cache;
mod error;
mod folder;
mod history;
mod remote;
mod repository;
mod stderr;
mod tree;

pub use cache::Git;
pub use error::Error;
pub use repository::Repository;
pub use tree::{Author, File};

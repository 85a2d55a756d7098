//! The record's two edges: a [`Reporter`] sends what a process sees to the controller, and a
//! [`Reader`] reads the pages that the controller has filed it in.

pub mod export;
mod filter;
pub mod packing;
pub mod page;
pub mod pending;
mod queue;
mod reader;
mod receiver;
mod reporter;

pub use filter::{Filter, TimeError, parse_since};
pub use reader::{Entries, ReadError, Reader};
pub use receiver::{Receiver, ReceiverFormat};
pub use reporter::{Reporter, SILENCE_LIMIT, Sending};

//! Builds snapshots of gates and the facts that they read, from watches or from files.

mod documents;
mod files;
mod store;
mod watch;

pub use documents::{documents, manifests};
pub use files::{LoadError, load, load_documents};
pub use store::{SnapshotStore, Upstream, fetch};

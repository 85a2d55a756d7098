//! Builds snapshots of gates and the facts that they read, from watches or from files.

mod check;
mod connection;
mod documents;
mod files;
mod images;
mod packed;
mod progress;
mod store;
mod visible;
mod watch;

pub use check::CONFIRMED_FOR;
pub use documents::{documents, manifests};
pub use files::{LoadError, load, load_documents};
pub use files::{Strictness, load_with};
pub use images::{
    Attempt, LOOKUP_ROUNDS, RECONCILE_WAIT, decide_with_images, look_up, with_images,
    with_images_blocking,
};
pub use packed::Packed;
pub use progress::FREEZE_LABEL;
pub use store::{FetchError, SnapshotStore, Upstream, fetch};
pub use visible::{cluster_facts, fetch_visible};

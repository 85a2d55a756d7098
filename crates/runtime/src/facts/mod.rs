//! Watches or files in, snapshots out.

mod documents;
mod feed;
mod files;
mod watch;

pub use documents::{documents, manifests};
pub use feed::{Feed, Upstream, fetch};
pub use files::{load, load_documents};

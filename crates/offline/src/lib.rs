//! A dry run without a cluster: what the API server and both webhooks would make of a write.
//! Nothing here does I/O or reads a clock.

mod decode;
mod defaults;
mod dry_run;
pub mod explanation;
pub mod helm;
mod kinds;
mod manifest;
mod scope;
mod update;
mod zero_values;

pub use dry_run::{DryRun, Verdict, Write, blank_snapshot, with_defaults};
pub use kinds::did_you_mean;
pub use manifest::{Identity, Manifest, ObjectError, Origin};
pub use scope::Scopes;

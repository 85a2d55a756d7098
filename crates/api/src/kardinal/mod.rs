//! The kinds of `kardinal.io/v1alpha1`.

mod bundle;
mod calendar;
mod environment;
mod fields;
mod gate;
mod graph;
mod hook;
mod metric;
mod pipeline;
mod probed;
mod pull_request;
mod rollback;
mod rule;
mod step;
mod subscription;
mod window;

pub use bundle::*;
pub use calendar::*;
pub use environment::*;
pub use fields::*;
pub use gate::*;
pub use graph::*;
pub use hook::*;
pub use metric::*;
pub use pipeline::*;
pub use probed::*;
pub use pull_request::*;
pub use rollback::*;
pub use rule::*;
pub use step::*;
pub use subscription::*;
pub use window::*;

pub const GROUP: &str = "kardinal.io";
/// The module that carries Bundles through Pipelines.
pub const MODULE: &str = "promotion";

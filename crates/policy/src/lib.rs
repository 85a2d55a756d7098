//! Gates and the decision. Nothing here does I/O or reads a clock.

mod admit;
pub mod audit;
mod authors;
mod bundle;
mod case;
mod clock;
mod context;
mod decide;
mod decision;
pub mod declarations;
mod delivery;
mod evaluation;
mod explain;
mod fact;
mod forecast;
mod gate;
mod gate_set;
mod history;
mod judge;
mod metric;
mod namespace;
mod overrides;
pub mod patch;
mod pipeline;
mod promotion;
pub mod release;
mod review_gate;
mod settings;
mod snapshot;
mod soak;
mod stamps;
mod window;

pub use admit::{Refusal, admit};
pub use decide::{Effort, TooCostly, decide};
pub use decision::{Decision, Excuse, GateResult, Outcome};
pub use delivery::{Shipment, decide_delivery, decide_remote, is_workload, needs_objects};
pub use explain::{GateState, evaluate, gate_state, readings};
pub use fact::{Fact, FactKind};
pub use gate::{Gate, Scope};
pub use promotion::{Target, decide_step};
pub use review_gate::review_gate;
pub use settings::Settings;
pub use snapshot::Snapshot;
pub use stamps::stamps;
pub use window::window_state;

#[cfg(test)]
mod tests;

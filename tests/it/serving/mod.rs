//! The webhook and its sidecar as servers. Only `access`, `callers`, `confirm` and `faults` need a cluster.

mod access;
mod bad_input;
mod balancer;
mod callers;
mod certificates;
mod confirm;
mod faults;
mod load;
mod monitoring;
mod overload;
mod relay;
mod reviews;
pub mod rig;
mod sidecar;
mod telemetry;

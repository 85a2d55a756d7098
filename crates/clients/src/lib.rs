//! Clients for systems outside the cluster.

mod cause;
pub mod cluster;
pub mod git;
pub mod http;
pub mod login;
pub mod notify;
pub mod outbound;
pub mod poll;
pub mod program;
pub mod prometheus;
pub mod proxy;
pub mod registry;
pub mod scm;
pub mod signature;
mod timeout;

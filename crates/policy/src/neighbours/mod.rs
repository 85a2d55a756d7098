//! What the decision knows of the other programs in a cluster. The webhook configurations hold the
//! rest, since the API server must be able to tell those writes apart while we are down.

pub mod argo_rollouts;
pub mod cert_manager;
pub mod helm;
pub mod platform;
pub mod tool;

#[cfg(test)]
mod tests;

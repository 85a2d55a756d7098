//! Asks registries for the digests, signatures and attestations of images, and keeps the answers
//! where a decision can read them without waiting.

mod cache;
mod connect;
mod gather;
mod lookups;
mod signers;
mod verify;

pub use connect::RegistryOptions;
pub use lookups::Images;
pub use signers::{Signers, check_trust};
pub use verify::Claim;

#[cfg(test)]
mod tests;

//! What commands share: finding a cluster, parsing names, and printing.

pub mod cluster;
pub mod names;
pub mod terminal;

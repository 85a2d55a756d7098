//! What the delivery engine does alike for Apps and for Fleet.

mod helm;
mod manifests;
mod moves;
mod removal;
mod source;

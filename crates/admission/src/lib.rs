//! The admission webhook: reads an AdmissionReview, and replies with a verdict or a patch.

pub mod evaluator;
mod handlers;
mod head;
mod metrics;
mod pod;
mod review;
mod route;
mod routes;

pub use routes::routes;

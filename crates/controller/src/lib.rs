//! The reconcilers. Each has a pure plan step and a thin apply step, and imports only [`frame`].

pub mod audit;
pub mod frame;
pub mod gate;
pub mod history;
pub mod metric;
pub mod window;

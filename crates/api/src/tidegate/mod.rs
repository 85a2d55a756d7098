//! The kinds of `tidegate.io/v1alpha1`.

pub mod approval;
mod gate_exception;
mod gate_override;
pub mod history;
mod http_check;
mod image_trust;
pub mod published;
pub mod record;

pub use gate_exception::*;
pub use gate_override::*;
pub use history::*;
pub use http_check::*;
pub use image_trust::*;

use super::shape::{Invalid, Shape, Warnings};

pub const GROUP: &str = "tidegate.io";

impl Shape for ReleaseHistory {
    fn check(&self) -> Result<Warnings, Invalid> {
        Ok(Warnings::new())
    }
}

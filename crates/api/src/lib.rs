//! Our custom resources and the checks of their shape. Nothing here does I/O.

mod checker;
pub mod crd;
mod defaults;
mod deserializer;
pub mod documents;
pub mod failure;
pub mod fleet;
pub mod json;
pub mod kardinal;
pub mod keptn;
pub mod keys;
pub mod kindling;
pub mod names;
mod object_key;
pub mod openreports;
pub mod pod_security;
mod repeated_keys;
#[cfg(test)]
mod schema;
pub mod selector;
mod shape;
pub mod text;
pub mod tidegate;
pub mod time;
pub mod versions;
pub mod wardn;

use serde_json::Value;

use checker::checker;
pub use deserializer::decode;
pub use object_key::ObjectKey;
use shape::Warnings;
pub use shape::{Invalid, Shape, parse, require};
pub use time::GoDuration;

/// Checks the shape of one of our own objects, and of its change from `old`.
///
/// Gives the warnings or the first error, and `None` for a kind that is not ours.
pub fn check(
    group: &str,
    kind: &str,
    object: &Value,
    old: Option<&Value>,
) -> Option<Result<Warnings, Invalid>> {
    let check = checker::<kardinal::PolicyGate>(group, kind)
        .or_else(|| checker::<kardinal::ChangeWindow>(group, kind))
        .or_else(|| checker::<kardinal::MetricCheck>(group, kind))
        .or_else(|| checker::<kardinal::Pipeline>(group, kind))
        .or_else(|| checker::<kardinal::Bundle>(group, kind))
        .or_else(|| checker::<kardinal::PromotionStep>(group, kind))
        .or_else(|| checker::<kardinal::RollbackPolicy>(group, kind))
        .or_else(|| checker::<kardinal::NotificationHook>(group, kind))
        .or_else(|| checker::<kardinal::Subscription>(group, kind))
        .or_else(|| checker::<tidegate::approval::Approval>(group, kind))
        .or_else(|| checker::<tidegate::GateException>(group, kind))
        .or_else(|| checker::<tidegate::ImageTrust>(group, kind))
        .or_else(|| checker::<tidegate::GateOverride>(group, kind))
        .or_else(|| checker::<tidegate::ReleaseHistory>(group, kind))
        .or_else(|| checker::<tidegate::HttpCheck>(group, kind))
        .or_else(|| keptn::checker_of(group, kind))
        .or_else(|| wardn::checker_of(group, kind))
        .or_else(|| kindling::checker_of(group, kind))
        .or_else(|| fleet::checker_of(group, kind))?;
    Some(check(object, old))
}

/// As [`check`], for an object that is stored already: a field without effect earns only a warning.
pub fn check_stored(group: &str, kind: &str, object: &Value) -> Option<Result<Warnings, Invalid>> {
    let as_new = check(group, kind, object, None)?;
    // A write that changes nothing is never refused, and has warnings only if it is otherwise sound.
    let unchanged = || check(group, kind, object, Some(object))?.ok();
    Some(as_new.or_else(|error| {
        unchanged()
            .filter(|warnings| !warnings.is_empty())
            .ok_or(error)
    }))
}

#[cfg(test)]
mod tests;

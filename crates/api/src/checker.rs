//! Picks the shape check for a kind.

use kube::Resource;
use serde_json::Value;

use crate::shape::{self, Invalid, Shape, Warnings};

pub(crate) type Checker = fn(&Value, Option<&Value>) -> Result<Warnings, Invalid>;

pub(crate) fn checker<K: Shape + Resource<DynamicType = ()>>(
    group: &str,
    kind: &str,
) -> Option<Checker> {
    (K::group(&()) == group && K::kind(&()) == kind).then_some(shape::check::<K>)
}

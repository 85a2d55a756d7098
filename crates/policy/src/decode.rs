//! Reads a stored object into its type.

use serde::de::DeserializeOwned;
use serde_json::Value as Json;
use tidegate_api::{self as api, Invalid};

/// Unknown fields pass, because during an upgrade the CRDs are newer than the
/// binary. The slower reader takes the nulls of a file, and names a bad field.
pub(super) fn read<K: DeserializeOwned>(object: &Json) -> Result<K, Invalid> {
    api::decode(object).or_else(|_| api::parse(object))
}

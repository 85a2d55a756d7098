//! Parses a review once, and leaves out what no gate reads.

#[cfg(test)]
mod tests;

use tidegate_cel::Outline::{self, All, Fields, Items, Nothing, Only};
use tidegate_cel::{Arena, Value};
use tidegate_policy::release::{Request, RequestError, WorkloadKind};
use tidegate_policy::{Snapshot, field_sets};

use super::query::{Query, QueryKind};

const OBJECT: Outline = Fields(&[(
    "metadata",
    Fields(&[("managedFields", Items(&Fields(&[("fieldsV1", Nothing)])))]),
)]);

/// A review as the API server writes it. Nothing after the object can then repeat or contradict
/// what the webhook has read before it.
const USUAL: Outline = Only(&[
    ("kind", All),
    ("apiVersion", All),
    (
        "request",
        Only(&[
            ("uid", All),
            ("kind", All),
            ("resource", All),
            ("subResource", All),
            ("requestKind", All),
            ("requestResource", All),
            ("requestSubResource", All),
            ("name", All),
            ("namespace", All),
            ("operation", All),
            ("userInfo", All),
            ("object", OBJECT),
            ("oldObject", OBJECT),
            ("dryRun", All),
            ("options", All),
        ]),
    ),
]);

#[derive(Debug, thiserror::Error)]
pub(super) enum ReadError {
    #[error(transparent)]
    Text(#[from] std::str::Utf8Error),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error(transparent)]
    Request(#[from] RequestError),
    /// The webhook then reads it whole, and asks again.
    #[error("it is not as the API server writes it")]
    Unusual,
}

pub(super) fn request<'a>(
    query: &'a Query,
    snapshot: &Snapshot,
    arena: &'a Arena,
) -> Result<Request<'a>, ReadError> {
    let text = str::from_utf8(&query.review)?;
    if query.is_unread || query.kind == QueryKind::Stamp {
        match abridged(text, arena) {
            Some(request) if !field_sets::are_read(&request, snapshot) => return Ok(request),
            None if query.is_unread => return Err(ReadError::Unusual),
            _ => {}
        }
    }
    Ok(Request::parse(
        Value::parse_json(text, arena)?.get("request"),
    )?)
}

/// The write of a workload, with null for each of its field sets.
fn abridged<'a>(text: &'a str, arena: &'a Arena) -> Option<Request<'a>> {
    let request = Request::parse(Value::parse_compact(text, &USUAL, arena)?.get("request")).ok()?;
    WorkloadKind::of(request.group, request.kind)?;
    matches!(request.raw.get("dryRun"), Value::Null | Value::Bool(_)).then_some(request)
}

//! What admission checks in a calendar or an HttpCheck beyond its shape.

use serde_json::Value as Json;
use tidegate_api::tidegate::{self, HttpCheck};
use tidegate_api::{Invalid, kardinal};
use tidegate_checks::Expressions;

use crate::decode::read;
use crate::fact::FactKind;
use crate::release::Request;
use crate::window::StoredWindow;

/// Expands an inline calendar, or compiles a check's expressions. Other kinds pass.
pub fn review_fact(kind: FactKind, object: &Json) -> Result<(), Invalid> {
    match kind {
        FactKind::HttpCheck => Expressions::compile(&read::<HttpCheck>(object)?.spec).map(drop),
        FactKind::Window => {
            let stored = StoredWindow::new(object);
            stored.window?;
            stored.calendar.map_or(Ok(()), |calendar| calendar.review())
        }
        _ => Ok(()),
    }
}

/// The kind to review `request` as, if it needs that. However bad a stored object is, its finalizers
/// can be removed.
pub(crate) fn kind_to_review(request: &Request) -> Option<FactKind> {
    let spec = request.object.get("spec");
    let kind = match (request.group, request.kind) {
        (tidegate::GROUP, "HttpCheck") => FactKind::HttpCheck,
        (kardinal::GROUP, "ChangeWindow") if !spec.get("calendar").is_null() => FactKind::Window,
        _ => return None,
    };
    (spec != request.old.get("spec")).then_some(kind)
}

//! A change that a decision asked approvals of.

use std::sync::Arc;

use tidegate_api::tidegate::approval::PendingChangeSpec;

use crate::part::Part;

#[derive(Clone, Debug)]
pub struct Request {
    /// Where its approvals are written.
    pub namespace: String,
    /// Without its `parts`, which are not packed yet. It names no gate once the change has passed.
    pub spec: PendingChangeSpec,
    pub parts: Arc<[Part]>,
}

/// The command that approves a change. People paste it into a shell, and names are their senders'.
pub fn command(namespace: &str, change: &PendingChangeSpec) -> String {
    fn plain<'a>(name: &'a str, stand_in: &'a str) -> &'a str {
        let is_plain = name.starts_with(|first: char| first.is_ascii_alphanumeric())
            && (name.bytes()).all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
        if is_plain { name } else { stand_in }
    }
    format!(
        "tidegate approve {}/{} -n {} --change {} --reason TEXT",
        plain(&change.subject.kind.to_lowercase(), "KIND"),
        plain(&change.subject.name, "NAME"),
        plain(namespace, "NAMESPACE"),
        plain(&change.change, "HASH"),
    )
}

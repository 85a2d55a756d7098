//! A pull request, in the same form for every host.

use jiff::Timestamp;
use serde_json::Value;

#[derive(Clone, Debug, PartialEq)]
pub struct PullRequest {
    pub number: i64,
    pub url: String,
    pub state: State,
    pub merged_at: Option<Timestamp>,
    pub merged_by: String,
    /// The commit that the merge put on the target branch, where the host says.
    pub merge_commit: String,
    /// The newest commit that it proposes.
    pub head_commit: String,
    pub(super) branch: String,
    pub(super) wants_changes: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Open,
    Merged,
    Closed,
}

pub(super) fn time(value: &Value) -> Option<Timestamp> {
    value.as_str()?.parse().ok()
}

//! The result of a check.

use serde::Serialize;

pub(super) const REAPPLY: &str =
    "apply the install again, with Helm, Kustomize or `tidegate manifests`";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Ok,
    Warn,
    Fail,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub check: &'static str,
    pub level: Level,
    pub message: String,
    pub fix: Option<String>,
}

impl Finding {
    pub(super) fn ok(message: impl Into<String>) -> Self {
        Self {
            check: "",
            level: Level::Ok,
            message: message.into(),
            fix: None,
        }
    }

    pub(super) fn warn(message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self {
            level: Level::Warn,
            fix: Some(fix.into()),
            ..Self::ok(message)
        }
    }

    pub(super) fn fail(message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self {
            level: Level::Fail,
            ..Self::warn(message, fix)
        }
    }
}

/// `findings`, or one passing finding with `message` if there are none.
pub(super) fn or_ok(mut findings: Vec<Finding>, message: impl Into<String>) -> Vec<Finding> {
    if findings.is_empty() {
        findings.push(Finding::ok(message));
    }
    findings
}

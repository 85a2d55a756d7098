//! What the gates say to a change on one cluster. No I/O.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tidegate_api::tidegate::OverrideUse;

use super::renders::{RETRY, RenderError};

#[derive(Clone)]
pub(super) enum Verdict {
    Allowed {
        /// Set if the agent renders the objects: the digest that they must have.
        digest: Option<String>,
        /// The gates that it passes only by an override.
        overrides: Vec<OverrideUse>,
    },
    Held(Arc<Hold>),
    /// The gates need objects that only the agent can render, and it has not shown them yet.
    AwaitsPreview,
}

pub(super) struct Hold {
    pub gates: tidegate_policy::Hold,
    /// Why the gates had to do without the objects, if they did.
    pub render_error: Option<Arc<RenderError>>,
    /// Whether the objects came, or should have come, from the agent.
    pub is_previewed: bool,
}

impl Verdict {
    pub(super) fn hold(&self) -> Option<&Hold> {
        match self {
            Self::Held(hold) => Some(hold),
            _ => None,
        }
    }

    /// Whether the verdict depends on the agent's preview.
    pub(super) fn needs_preview(&self) -> bool {
        match self {
            Self::Allowed { digest, .. } => digest.is_some(),
            Self::Held(hold) => hold.is_previewed,
            Self::AwaitsPreview => true,
        }
    }

    /// How long to wait before asking again, if nothing changes meanwhile.
    pub(super) fn wait(&self, now: Timestamp) -> Option<Duration> {
        match self {
            Self::Allowed { .. } => None,
            Self::Held(hold) if hold.render_error.is_none() => Some(hold.gates.wait(now)),
            Self::Held(hold) => Some(hold.gates.wait(now).min(RETRY)),
            Self::AwaitsPreview => Some(RETRY),
        }
    }
}

impl fmt::Display for Hold {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(error) = &self.render_error {
            write!(out, "held, since the gates cannot judge it: {error}; ")?;
        }
        self.gates.fmt(out)
    }
}

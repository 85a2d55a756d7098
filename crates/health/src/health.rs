//! The answer for one object.

/// Ordered from best to worst, so the health of a set is its `max`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Health {
    /// Pods run this template, or an object without pods is as its spec says.
    Healthy,
    /// It has nothing left to wait for by itself, but its spec has not been seen to work: it is
    /// scaled to zero, paused, or waits for someone to act. A delivery counts that as done. It is
    /// no evidence for a soak or a promotion.
    Suspended(String),
    /// Working, but not yet as its spec says.
    Progressing(String),
    /// Below minimum availability. Also true of a first start.
    Unavailable(String),
    /// Its controller has given up, or reports a failure.
    Degraded(String),
}

impl Health {
    pub(crate) fn unobserved() -> Self {
        Self::Progressing("its controller has not seen the change".into())
    }

    /// Why it is not healthy.
    pub fn cause(&self) -> &str {
        match self {
            Self::Healthy => "",
            Self::Suspended(cause)
            | Self::Progressing(cause)
            | Self::Unavailable(cause)
            | Self::Degraded(cause) => cause,
        }
    }

    /// The same health, with `subject` named before its cause.
    pub fn about(self, subject: &str) -> Self {
        let cause = format!("{subject}: {}", self.cause());
        match self {
            Self::Healthy => Self::Healthy,
            Self::Suspended(_) => Self::Suspended(cause),
            Self::Progressing(_) => Self::Progressing(cause),
            Self::Unavailable(_) => Self::Unavailable(cause),
            Self::Degraded(_) => Self::Degraded(cause),
        }
    }
}

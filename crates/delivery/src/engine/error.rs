//! Why a delivery stopped, in words that may go in a status.

use super::refusal::Refusal;
use tidegate_api::ObjectKey;
use tidegate_clients::program::one_line;
use tidegate_policy::Hold;

const UNQUOTED: &str = "the API server refused it, in words that may quote its values; \
    kubectl apply --dry-run=server shows them";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the source yields no objects, so nothing was applied or pruned")]
    Empty,
    #[error("{0}")]
    Invalid(String),
    #[error("{key} belongs to {holder}")]
    Foreign {
        key: Box<ObjectKey>,
        holder: String,
        /// Whether the holder is another delivery, which may yet let it go.
        is_delivered: bool,
    },
    #[error("the hook {hook}: {cause}")]
    Hook { hook: String, cause: String },
    #[error("{subject}: {message}")]
    Refused {
        subject: String,
        code: u16,
        refusal: Refusal,
        message: String,
    },
    /// Our admission refused the write at a gate.
    #[error("{0}")]
    Held(Hold),
    #[error("cannot reach the API server: {0}")]
    Unreachable(String),
    #[error("the gates cannot be asked: {0}")]
    Unjudged(String),
}

impl Error {
    /// Whether the same call may succeed later with nothing changed.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Refused { code, .. } => matches!(code, 409 | 429 | 500..),
            Self::Held(_) | Self::Unreachable(_) | Self::Unjudged(_) => true,
            Self::Empty | Self::Invalid(_) | Self::Foreign { .. } | Self::Hook { .. } => false,
        }
    }

    pub(super) fn owned_by(key: &ObjectKey, owner: &str) -> Self {
        let advice = "rename it, or take it out of that owner's source";
        Self::Foreign {
            key: Box::new(key.clone()),
            holder: format!("{}; {advice}", one_line(owner)),
            is_delivered: true,
        }
    }

    pub(super) fn foreign(key: &ObjectKey, holder: String) -> Self {
        Self::Foreign {
            key: Box::new(key.clone()),
            holder,
            is_delivered: false,
        }
    }

    pub(super) fn api(subject: &dyn ToString, error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::Refused {
                subject: one_line(&subject.to_string()),
                code: status.code,
                refusal: Refusal::of(&status),
                message: one_line(&status.message),
            },
            other => Self::Unreachable(one_line(&other.to_string())),
        }
    }

    /// The error of a write. The API server may quote what was written, so for a Secret only the
    /// names of the fields are kept.
    pub(super) fn write(key: &ObjectKey, mut error: kube::Error) -> Self {
        if let kube::Error::Api(status) = &error
            && let Some(hold) = Hold::from_status(status)
        {
            return Self::Held(hold);
        }
        if let kube::Error::Api(status) = &mut error
            && key.kind == "Secret"
            && !matches!(status.code, 401 | 403 | 404 | 409 | 429)
        {
            let causes = status.details.iter().flat_map(|details| &details.causes);
            let fields: Vec<_> = causes.map(|cause| format!(" {}", cause.field)).collect();
            status.message = match fields.is_empty() {
                true => UNQUOTED.into(),
                false => format!("the API server refused it{}", fields.join(",")),
            };
        }
        Self::api(key, error)
    }
}

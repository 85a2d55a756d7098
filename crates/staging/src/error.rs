//! Why a reconcile did not deliver. Each message goes into a status, so it must hold no secret.

use tidegate_api::Invalid;
use tidegate_api::keys::HELD_BY_GATE;
use tidegate_clients::login;
use tidegate_delivery::engine;
use tidegate_policy::Hold;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error("the Secret {0} does not exist, or has no value for {1}")]
    SecretNotFound(String, String),
    #[error(
        "the claim {claim} holds data, but the Secret {secret} has lost its {key}; \
         restore it, set it in the dependency's env, or delete the claim to start afresh"
    )]
    CredentialsLost {
        claim: String,
        secret: String,
        key: &'static str,
    },
    #[error(
        "{key} differs from the one that the data in {claim} was made with, and the server would \
         not take it; put it back, or change it in the server and then in the Secret {secret}"
    )]
    CredentialsChanged {
        claim: String,
        secret: String,
        key: &'static str,
    },
    #[error("{instance} {conflict}")]
    SharedConflict {
        instance: String,
        conflict: Conflict,
    },
    #[error("{0}")]
    Held(Hold),
    /// The status must list new objects before they exist. Writing it starts the next reconcile.
    #[error("its objects are about to be created")]
    InventoryNotStored,
    #[error(transparent)]
    Delivery(#[from] engine::Error),
    #[error(transparent)]
    Secret(#[from] login::Error),
    #[error("cannot read the {0} {1}: {2}")]
    Unreadable(String, String, Box<kube::Error>),
}

/// Why an environment cannot use a shared instance.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Conflict {
    #[error("is not of the type {0}; set another sharedKey")]
    Type(&'static str),
    #[error(
        "follows the environment {environment}, which differs in {fields}; \
         match it, or set another sharedKey"
    )]
    Spec { environment: String, fields: String },
    #[error("has all its {0} databases in use; set another sharedKey")]
    Full(u8),
}

impl Error {
    /// The reason of the condition Ready. `None` for what is only a step of a delivery.
    pub(crate) fn reason(&self) -> Option<&'static str> {
        Some(match self {
            Self::Invalid(_) => "InvalidSpec",
            Self::SecretNotFound(..) => "SecretNotFound",
            Self::CredentialsLost { .. } => "CredentialsLost",
            Self::CredentialsChanged { .. } => "CredentialsChanged",
            Self::SharedConflict { .. } => "SharedConflict",
            Self::Held(_) => HELD_BY_GATE,
            Self::Delivery(engine::Error::Foreign { .. }) => "NameTaken",
            Self::Delivery(_) | Self::Secret(_) | Self::Unreadable(..) => "DeliveryFailed",
            Self::InventoryNotStored => return None,
        })
    }

    /// Whether another try may succeed with nothing changed.
    pub(crate) fn is_transient(&self) -> bool {
        match self {
            Self::Delivery(error) => error.is_transient(),
            other => matches!(other, Self::Secret(_) | Self::Unreadable(..)),
        }
    }
}

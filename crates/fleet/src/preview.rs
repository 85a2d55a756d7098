//! The changes that an agent shows its manager in a BundleDeployment's `status.preview`. No I/O.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tidegate_api::fleet::{BundleResource, ContentError};

/// The preview shares a BundleDeployment with several sets of options.
const MAX_PACKED_BYTES: usize = 256 << 10;
const MAX_UNPACKED_BYTES: usize = 4 << 20;
const NAME: &str = "status.preview.changes";

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("the changed objects are too large to show to the gates; split the Bundle")]
    TooLarge,
    #[error(transparent)]
    Encoding(#[from] ContentError),
    #[error("{NAME}: {0}")]
    Json(#[from] serde_json::Error),
}

/// The fields of [`tidegate_policy::ObjectChanges`], with the values of Secrets hidden.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Changes {
    pub writes: Vec<(Value, Value)>,
    pub removals: Vec<Value>,
    pub unchanged: Vec<Value>,
    /// For every object of the new set, its identity and a keyed digest.
    pub fingerprints: Vec<Value>,
}

impl Changes {
    pub(crate) fn pack(&self) -> Result<String, Error> {
        let json = serde_json::to_vec(self)?;
        let packed = BundleResource::compressed(NAME, &json).content;
        let fits = json.len() <= MAX_UNPACKED_BYTES && packed.len() <= MAX_PACKED_BYTES;
        fits.then_some(packed).ok_or(Error::TooLarge)
    }

    /// The limits are checked again, since the text comes from another cluster.
    pub(crate) fn unpack(packed: &str) -> Result<Self, Error> {
        if packed.len() > MAX_PACKED_BYTES {
            return Err(Error::TooLarge);
        }
        let mut room = MAX_UNPACKED_BYTES;
        match BundleResource::from_compressed(NAME, packed).bytes(&mut room) {
            Err(ContentError::TooLarge(_)) => Err(Error::TooLarge),
            json => Ok(serde_json::from_slice(&json?)?),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_preview_is_bounded_at_both_ends() {
        let of = |text: String| Changes {
            removals: vec![text.into()],
            ..Changes::default()
        };
        let small = of("web".into());
        assert_eq!(Changes::unpack(&small.pack().unwrap()).unwrap(), small);

        let large = of("a".repeat(MAX_UNPACKED_BYTES));
        assert!(matches!(large.pack(), Err(Error::TooLarge)));
        let packed = BundleResource::compressed(NAME, &serde_json::to_vec(&large).unwrap());
        assert!(matches!(
            Changes::unpack(&packed.content),
            Err(Error::TooLarge)
        ));
        assert!(matches!(Changes::unpack("!"), Err(Error::Encoding(_))));
    }
}

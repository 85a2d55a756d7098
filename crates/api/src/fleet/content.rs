//! A Bundle's files, and the Content object that carries them to the agents.

use std::io::{Read, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use kube::CustomResource;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::defaults::is_default;

/// The most that a Content, or all the files of a Bundle, may unpack to.
pub const MAX_UNPACKED_BYTES: usize = 32 << 20;

const PACKED: &str = "base64+gz";
pub(super) const ENCODINGS: [&str; 4] = ["", "base64", "gz", PACKED];

#[derive(Debug, thiserror::Error)]
pub enum ContentError {
    #[error("{0}: the encoding is not base64, gz or base64+gz")]
    Encoding(String),
    #[error("{0} cannot be decoded: {1}")]
    Damaged(String, String),
    #[error("{0} takes the unpacked files past their limit of {limit} MiB", limit = MAX_UNPACKED_BYTES >> 20)]
    TooLarge(String),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct BundleResource {
    /// The file's path within the Bundle.
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: String,
    /// What the file holds.
    #[serde(default, skip_serializing_if = "is_default")]
    pub content: String,
    /// base64, gz or base64+gz. Plain text when absent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub encoding: String,
}

impl BundleResource {
    /// A file for a Bundle. Text is stored as it is, and anything else is compressed.
    pub fn new(name: &str, bytes: &[u8]) -> Self {
        match str::from_utf8(bytes) {
            Ok(text) => Self {
                name: name.into(),
                content: text.into(),
                encoding: String::new(),
            },
            Err(_) => Self::compressed(name, bytes),
        }
    }

    pub fn compressed(name: &str, bytes: &[u8]) -> Self {
        Self::from_compressed(name, &deflate(bytes))
    }

    /// The file whose `content` [`Self::compressed`] gave.
    pub fn from_compressed(name: &str, content: &str) -> Self {
        Self {
            name: name.into(),
            content: content.into(),
            encoding: PACKED.into(),
        }
    }

    /// The file's decoded bytes. `room` starts at [`MAX_UNPACKED_BYTES`], and is shared by all of a Bundle's files.
    pub fn bytes(&self, room: &mut usize) -> Result<Vec<u8>, ContentError> {
        decode(&self.name, &self.content, &self.encoding, room)
    }
}

#[derive(CustomResource, Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(not(test), kube(schema = "disabled"))]
#[kube(
    group = "fleet.cattle.io",
    version = "v1alpha1",
    kind = "Content",
    no_spec,
    doc = "The files of one version of a Bundle, for agents to fetch. Only the controller writes it."
)]
pub struct Archive {
    /// The files as JSON, compressed with gzip, in base64.
    #[serde(default, skip_serializing_if = "is_default")]
    pub content: String,
    /// The SHA-256 of that JSON.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sha256sum: String,
}

impl Content {
    /// The name that [`Content::pack`] would give, and the whole sum.
    pub fn identify(resources: &[BundleResource]) -> (String, String) {
        identify(listing(resources).as_bytes())
    }

    pub fn pack(resources: &[BundleResource]) -> Self {
        let listing = listing(resources);
        let (name, sha256sum) = identify(listing.as_bytes());
        let content = deflate(listing.as_bytes());
        Self::new(&name, Archive { content, sha256sum })
    }

    /// Unpacks the files, and checks them against the hash in the Content's name.
    pub fn unpack(&self) -> Result<Vec<BundleResource>, ContentError> {
        #[derive(Deserialize)]
        struct Listing {
            resources: Option<Vec<BundleResource>>,
        }
        let name = self.metadata.name.as_deref().unwrap_or_default();
        let damaged = |cause: String| ContentError::Damaged(name.into(), cause);
        let mut room = MAX_UNPACKED_BYTES;
        let bytes = decode(name, &self.spec.content, PACKED, &mut room)?;
        if identify(&bytes).0 != name {
            return Err(damaged("its checksum differs from its name".into()));
        }
        let listing: Listing =
            serde_json::from_slice(&bytes).map_err(|error| damaged(error.to_string()))?;
        Ok(listing.resources.unwrap_or_default())
    }
}

/// The Content that a deployment ID refers to. Empty for an empty ID.
pub fn content_name(deployment_id: &str) -> &str {
    deployment_id.split(':').next().unwrap_or_default()
}

fn listing(resources: &[BundleResource]) -> String {
    format!("{}\n", json!({"resources": resources}))
}

fn identify(listing: &[u8]) -> (String, String) {
    let sum = hex::encode(Sha256::digest(listing));
    (format!("s-{sum:.61}"), sum)
}

fn deflate(bytes: &[u8]) -> String {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    // Writing to memory cannot fail.
    let packed = encoder.write_all(bytes).and_then(|()| encoder.finish());
    BASE64_STANDARD.encode(packed.unwrap_or_default())
}

fn decode(
    name: &str,
    text: &str,
    encoding: &str,
    room: &mut usize,
) -> Result<Vec<u8>, ContentError> {
    let damaged = |cause: String| ContentError::Damaged(name.into(), cause);
    let mut bytes = match encoding {
        "" | "gz" => text.as_bytes().to_vec(),
        "base64" | PACKED => (BASE64_STANDARD.decode(text.replace(['\r', '\n'], "")))
            .map_err(|error| damaged(error.to_string()))?,
        _ => return Err(ContentError::Encoding(name.into())),
    };
    if encoding.ends_with("gz") {
        let packed = std::mem::take(&mut bytes);
        let mut reader = GzDecoder::new(packed.as_slice()).take(*room as u64 + 1);
        (reader.read_to_end(&mut bytes)).map_err(|error| damaged(error.to_string()))?;
    }
    *room = (room.checked_sub(bytes.len())).ok_or_else(|| ContentError::TooLarge(name.into()))?;
    Ok(bytes)
}

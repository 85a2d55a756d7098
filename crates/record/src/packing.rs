//! Lists as compressed text, which the API server keeps in a tenth of the memory of nested objects.

use std::io::{self, Read, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// More than the controller ever packs. What unpacks to more is cut, and so refused.
const MAX_UNPACKED_BYTES: u64 = 16 << 20;

pub fn pack<T: Serialize>(items: &[T]) -> io::Result<String> {
    pack_json(&serde_json::to_vec(items)?, Compression::default())
}

pub(crate) fn pack_json(json: &[u8], level: Compression) -> io::Result<String> {
    let mut encoder = GzEncoder::new(Vec::new(), level);
    encoder.write_all(json)?;
    Ok(BASE64_STANDARD.encode(encoder.finish()?))
}

/// No text is an empty list.
pub fn unpack<T: DeserializeOwned>(text: &str) -> io::Result<Vec<T>> {
    if text.is_empty() {
        return Ok(Vec::new());
    }
    let packed = BASE64_STANDARD.decode(text).map_err(io::Error::other)?;
    let mut json = Vec::new();
    let mut decoder = GzDecoder::new(packed.as_slice()).take(MAX_UNPACKED_BYTES);
    decoder.read_to_end(&mut json)?;
    Ok(serde_json::from_slice(&json)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_unpacks_past_the_limit_is_refused() {
        let text = "x".repeat(1 << 20);
        let fits: Vec<String> = unpack(&pack(&[&text; 2]).unwrap()).unwrap();
        assert_eq!(fits, [text.as_str(); 2]);
        assert!(unpack::<String>(&pack(&[&text; 17]).unwrap()).is_err());
        assert!(unpack::<String>("not base64!").is_err());
    }
}

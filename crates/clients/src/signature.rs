//! Whether a webhook delivery comes from a git host that knows the secret.

use aws_lc_rs::{constant_time, hmac};
use reqwest::header::HeaderMap;
use sha2::{Digest, Sha256};

/// GitHub's, then those of Gitea and Forgejo.
const SIGNATURES: [&str; 3] = [
    "x-hub-signature-256",
    "x-gitea-signature",
    "x-forgejo-signature",
];
/// GitLab sends the secret itself.
const TOKEN: &str = "x-gitlab-token";

/// Checks a delivery's HMAC signature, or GitLab's token. An empty secret accepts nothing.
pub fn is_authentic(secret: &str, headers: &HeaderMap, body: &[u8]) -> bool {
    let header = |name: &str| headers.get(name)?.to_str().ok();
    let key = hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes());
    match SIGNATURES.into_iter().find_map(header) {
        Some(text) => hex::decode(text.strip_prefix("sha256=").unwrap_or(text))
            .is_ok_and(|tag| !secret.is_empty() && hmac::verify(&key, body, &tag).is_ok()),
        None => header(TOKEN).is_some_and(|token| is_secret(secret, token)),
    }
}

/// Whether `offered` is the secret. Digests are compared in constant time, to hide its length too.
pub fn is_secret(secret: &str, offered: &str) -> bool {
    let (wanted, offered) = (Sha256::digest(secret), Sha256::digest(offered));
    !secret.is_empty() && constant_time::verify_slices_are_equal(&wanted, &offered).is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Test case 2 of RFC 4231.
    const TAG: &str = "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843";

    fn check(secret: &str, name: &'static str, value: &str) -> bool {
        let mut headers = HeaderMap::new();
        headers.insert(name, value.parse().unwrap());
        is_authentic(secret, &headers, b"what do ya want for nothing?")
    }

    #[test]
    fn only_the_holder_of_the_secret_passes() {
        assert!(check(
            "Jefe",
            "x-hub-signature-256",
            &format!("sha256={TAG}")
        ));
        assert!(check("Jefe", "x-gitea-signature", TAG));
        assert!(check("Jefe", TOKEN, "Jefe"));
        assert!(!check("jefe", "x-gitea-signature", TAG));
        assert!(!check("Jefe", "x-gitea-signature", &TAG[..32]));
        assert!(!check("Jefe", TOKEN, "Jef"));
        assert!(!check("Jefe", "x-other", TAG));
        assert!(!check("", TOKEN, ""));
    }
}

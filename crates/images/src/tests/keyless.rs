//! Keyless bundles, from the private Sigstore that `keyless/make.sh` made.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::{Claim, Signers, check_trust};

const ROOT: &str = include_str!("keyless/trusted_root.json");
const BUNDLE: &str = include_str!("keyless/bundle.json");
const ISSUER: &str = "https://issuer.example";
const SUBJECT: &str = "https://git.example/shop/cart/release.yaml@refs/heads/main";

fn judge(signer: Value, root: &str, bundle: &str, hex: &str) -> String {
    let spec = json!({"images": ["**"], "keyless": [signer], "trustedRoot": root});
    let signers = Signers::new(&tidegate_api::parse(&spec).unwrap()).unwrap();
    match signers.bundle(bundle.as_bytes(), &format!("sha256:{}", hex.repeat(64))) {
        Ok(claim) => (claim == Claim::Signature).to_string(),
        Err(cause) => cause.to_string(),
    }
}

#[test]
fn only_the_named_issuer_subject_and_digest_verify() {
    let other = format!("is signed by another signer, {SUBJECT} of {ISSUER}");
    let other = other.as_str();
    for (issuer, field, subject, hex, expected) in [
        (ISSUER, "subject", SUBJECT, "a", "true"),
        (
            ISSUER,
            "subjectPattern",
            r"https://git\.example/shop/.*@refs/heads/main",
            "a",
            "true",
        ),
        ("https://other.example", "subject", SUBJECT, "a", other),
        (ISSUER, "subject", "https://git.example/shop/.*", "a", other),
        (
            ISSUER,
            "subjectPattern",
            r"https://git\.example/shop|main",
            "a",
            other,
        ),
        (
            ISSUER,
            "subject",
            SUBJECT,
            "b",
            "has a signature that was made for another digest",
        ),
    ] {
        let signer = json!({"issuer": issuer, field: subject});
        assert_eq!(
            judge(signer, ROOT, BUNDLE, hex),
            expected,
            "{issuer} {subject}"
        );
    }
}

#[test]
fn the_right_name_is_not_enough() {
    let signer = || json!({"issuer": ISSUER, "subject": SUBJECT});
    let bundle: Value = serde_json::from_str(BUNDLE).unwrap();

    let mut altered = bundle.clone();
    let payload = BASE64_STANDARD.decode(bundle["dsseEnvelope"]["payload"].as_str().unwrap());
    let payload = String::from_utf8(payload.unwrap())
        .unwrap()
        .replace("aa", "bb");
    altered["dsseEnvelope"]["payload"] = BASE64_STANDARD.encode(payload).into();
    let cause = judge(signer(), ROOT, &altered.to_string(), "b");
    assert_eq!(
        cause,
        "has a bad signature: it does not match what was signed"
    );

    let mut undated = bundle;
    undated["verificationMaterial"]["timestampVerificationData"].take();
    let cause = judge(signer(), ROOT, &undated.to_string(), "a");
    assert!(
        cause.starts_with("has a bad signature: bundle error"),
        "{cause}"
    );

    let mut root: Value = serde_json::from_str(ROOT).unwrap();
    let stranger = rcgen::generate_simple_self_signed([]).unwrap().cert;
    root["certificateAuthorities"][0]["certChain"]["certificates"][0]["rawBytes"] =
        BASE64_STANDARD.encode(stranger.der()).into();
    let cause = judge(signer(), &root.to_string(), BUNDLE, "a");
    assert_eq!(
        cause,
        "has a bad signature: its certificate is not from the trusted root"
    );

    // The public Sigstore has a log, so it demands an entry in it.
    let cause = judge(signer(), "", BUNDLE, "a");
    assert!(
        cause.starts_with("has a bad signature") && cause.contains("inclusion proof"),
        "{cause}"
    );
}

#[test]
fn a_trust_that_cannot_be_used_is_refused_by_field() {
    let key = super::mock::Signer::new().public();
    let pattern =
        |pattern: &str| json!({"keyless": [{"issuer": ISSUER, "subjectPattern": pattern}]});
    let root = |root: &str| json!({"keyless": [{"issuer": ISSUER, "subject": SUBJECT}], "trustedRoot": root});
    for (mut spec, field, reason) in [
        (
            json!({"keys": [key, "ssh-ed25519 AAAA"]}),
            "spec.keys[1]",
            "is not a public key in PEM",
        ),
        (
            json!({"keys": [key.repeat(2)]}),
            "spec.keys[0]",
            "holds more than one key",
        ),
        (
            json!({"keys": ["-----BEGIN PUBLIC KEY-----\nAAAA\n-----END PUBLIC KEY-----"]}),
            "spec.keys[0]",
            "cannot be used",
        ),
        (
            pattern("a)|(b"),
            "spec.keyless[0].subjectPattern",
            "is not a regular expression: unopened group",
        ),
        (
            root("nonsense"),
            "spec.trustedRoot",
            "is not a Sigstore trusted_root.json",
        ),
    ] {
        spec["images"] = json!(["**"]);
        let invalid = check_trust(&json!({"spec": spec})).unwrap_err();
        assert_eq!(invalid.field, field);
        assert!(invalid.reason.starts_with(reason), "{invalid}");
    }
}

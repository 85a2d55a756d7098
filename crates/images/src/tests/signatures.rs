//! What counts as a signature or an attestation, and what bad entries do.

use serde_json::{Value, json};

use super::mock::{Registry, Signer, digest_of};
use super::{evidence, images, lookup, verdict};
use crate::RegistryOptions;
use crate::gather::{MAX_BLOB_BYTES, MAX_ENTRIES};

const SCAN: &str = "https://example.com/scan";

fn legacy_layer(registry: &Registry, signer: &Signer, digest: &str) -> Value {
    let payload = json!({"critical": {"image": {"docker-manifest-digest": digest}}}).to_string();
    let mut layer = registry.layer(&payload);
    layer["annotations"] =
        json!({"dev.cosignproject.cosign/signature": signer.sign(payload.as_bytes())});
    layer
}

/// Each way to be unsigned: how to store it, and the reason.
type Fault = (fn(&Registry, &Signer), &'static str);
const FAULTS: [Fault; 11] = [
    (|_, _| {}, "has no signature"),
    (
        |at, _| at.attach(&Signer::new().signature(&at.digest)),
        "is signed by another signer",
    ),
    (
        |at, ci| at.attach(&ci.attestation(&at.digest, SCAN, json!({}))),
        "has an attestation, but no signature",
    ),
    (
        |at, ci| at.attach(&ci.signature(&digest_of(b"arm64"))),
        "has a signature that was made for another digest",
    ),
    (
        |at, ci| {
            let mut bundle = ci.signature(&digest_of(b"other"));
            bundle["dsseEnvelope"]["payload"] =
                ci.signature(&at.digest)["dsseEnvelope"]["payload"].take();
            at.attach(&bundle);
        },
        "has a bad signature: it does not match what was signed",
    ),
    (
        |at, _| at.attach(&"[".repeat(50_000)),
        "has a signature that cannot be read: it is no Sigstore bundle",
    ),
    (
        |at, _| at.refer(&"<html>"),
        "has a signature that cannot be read: its manifest is broken",
    ),
    (
        |at, _| {
            let mut layer = at.layer(&"x".repeat(100_000));
            layer["size"] = 1.into();
            at.refer(&json!({"layers": [layer]}));
        },
        "has a signature that cannot be read: it is too large",
    ),
    (
        |at, _| at.tag(".sig", &json!({"layers": [7, {"digest": "../../other"}]})),
        "has a signature that cannot be read: its manifest is broken",
    ),
    (
        |at, ci| {
            at.tag(
                ".sig",
                &json!({"layers": [legacy_layer(at, ci, &digest_of(b"other"))]}),
            )
        },
        "has a signature that was made for another digest",
    ),
    (
        |at, _| {
            let mut layer = legacy_layer(at, &Signer::new(), &at.digest);
            layer["annotations"]["dev.sigstore.cosign/certificate"] = "PEM".into();
            at.tag(".sig", &json!({"layers": [layer]}));
        },
        "has a keyless signature in cosign's legacy format, which is not supported; sign it with cosign 3",
    ),
];

#[tokio::test]
async fn each_fault_has_its_own_reason_and_hides_no_good_signature() {
    let ci = Signer::new();
    for (store, reason) in FAULTS {
        let registry = Registry::start().await;
        store(&registry, &ci);
        assert_eq!(verdict(&registry.image(), &ci).await, reason);
        registry.attach(&ci.signature(&registry.digest));
        assert_eq!(verdict(&registry.image(), &ci).await, "signed", "{reason}");
    }
}

#[tokio::test]
async fn only_the_trusted_signers_attestations_of_this_digest_are_read() {
    let (ci, registry) = (Signer::new(), Registry::start().await);
    let digest = &registry.digest;
    registry.tag(
        ".sig",
        &json!({"layers": [legacy_layer(&registry, &ci, digest)]}),
    );
    let legacy = [(&ci, 1), (&Signer::new(), 2)]
        .map(|(signer, number)| registry.layer(&signer.envelope(digest, SCAN, json!(number))));
    registry.tag(".att", &json!({"layers": legacy}));
    registry.attach(&ci.attestation(digest, SCAN, json!(3)));
    registry.attach(&ci.attestation(&digest_of(b"other"), SCAN, json!(4)));
    registry.attach(&Signer::new().attestation(digest, SCAN, json!(5)));

    let images = images(RegistryOptions::default());
    let found = evidence(&images, lookup(&registry.image(), &ci))
        .await
        .unwrap();
    assert_eq!((&found.unsigned, &found.omitted), (&None, &None));
    assert_eq!(
        found.attestations,
        ["1", "3"].map(|predicate| (SCAN.to_owned(), predicate.to_owned()))
    );
}

#[tokio::test]
async fn a_long_list_keeps_the_first_signature_and_the_newest_scans() {
    let ci = Signer::new();
    let registry = Registry::signed_by(&ci).await;
    (1..100).for_each(|day| registry.attach(&ci.attestation(&registry.digest, SCAN, json!(day))));
    let images = images(RegistryOptions::default());
    let found = evidence(&images, lookup(&registry.image(), &ci))
        .await
        .unwrap();
    assert_eq!(
        (&found.unsigned, found.attestations.len()),
        (&None, MAX_ENTRIES - 1)
    );
    assert_eq!(found.attestations.last().unwrap().1, "99");
    assert_eq!(
        found.omitted.as_deref(),
        Some("only 64 of its 100 signatures and attestations were read")
    );
}

#[tokio::test]
async fn a_blob_over_the_limit_is_named_and_not_fetched() {
    let ci = Signer::new();
    let registry = Registry::signed_by(&ci).await;
    let mut layer = registry.layer(&"large");
    layer["size"] = (MAX_BLOB_BYTES + 1).into();
    registry.refer(&json!({"layers": [layer]}));
    let images = images(RegistryOptions::default());
    let found = evidence(&images, lookup(&registry.image(), &ci))
        .await
        .unwrap();
    assert_eq!(
        (&found.unsigned, found.omitted.as_deref()),
        (&None, Some("an attestation was too large to read"))
    );
    let large = digest_of(b"large");
    assert!(
        !registry
            .stored
            .lock()
            .requests
            .iter()
            .any(|(path, _)| path.ends_with(&large))
    );
}

#[tokio::test]
async fn a_changed_trust_does_not_inherit_an_answer() {
    let (ci, images) = (Signer::new(), images(RegistryOptions::default()));
    let image = Registry::signed_by(&ci).await.image();
    assert_eq!(super::verdict_with(&images, &image, &ci).await, "signed");
    assert_eq!(
        super::verdict_with(&images, &image, &Signer::new()).await,
        "is signed by another signer"
    );
}

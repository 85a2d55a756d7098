//! Registries as they are: logins, redirects, TLS, outages and slowness.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect};
use futures::future::join_all;
use serde_json::json;
use tidegate_cel::ImageReference;
use tidegate_clients::outbound::Outbound;
use tidegate_policy::images::ImageFacts;
use tokio::net::{TcpListener, TcpStream};

use super::mock::{Registry, Signer, authorization};
use super::{images, lookup, verdict, verdict_with};
use crate::lookups::LOOKUPS_AT_ONCE;
use crate::{Images, RegistryOptions};

const REFUSED: &str =
    "failed: the registry refused the login, or wants one that the Docker config lacks";
/// `ci:right`.
const LOGIN: &str = "Basic Y2k6cmlnaHQ=";

/// Writes a Docker config with a login for `host`.
fn log_in(folder: &tempfile::TempDir, host: &str, password: &str) -> RegistryOptions {
    let path = folder.path().join("config.json");
    let config = json!({"auths": {host: {"username": "ci", "password": password}}});
    std::fs::write(&path, config.to_string()).unwrap();
    RegistryOptions {
        registry_config: Some(path),
        registry_ca: None,
    }
}

fn challenge(text: &str) -> axum::response::Response {
    (StatusCode::UNAUTHORIZED, [("www-authenticate", text)]).into_response()
}

#[tokio::test]
async fn without_the_referrers_api_the_fallback_tag_is_read() {
    let ci = Signer::new();
    for status in [404, 400, 405] {
        let registry = Registry::signed_by(&ci).await;
        let mut listed = registry.stored.lock().referrers.clone();
        listed[0]["artifactType"] = "application/vnd.oci.empty.v1+json".into();
        registry.tag("", &json!({"manifests": listed}));
        registry.fail("referrers", status);
        assert_eq!(verdict(&registry.image(), &ci).await, "signed");
    }
}

#[tokio::test]
async fn a_registry_that_keeps_anything_back_never_means_unsigned() {
    let ci = Signer::new();
    for part in ["manifests/1", "referrers", "manifests/sha256:", "blobs"] {
        for (status, cause) in [
            (403, REFUSED),
            (
                429,
                "failed: the registry answered HTTP 429 Too Many Requests",
            ),
            (
                503,
                "failed: the registry answered HTTP 503 Service Unavailable",
            ),
        ] {
            let registry = Registry::signed_by(&ci).await;
            registry.fail(part, status);
            assert_eq!(verdict(&registry.image(), &ci).await, cause, "{part}");
        }
    }
    let registry = Registry::start().await;
    registry.fail("", 404);
    let by_digest = format!("{}@{}", registry.image(), registry.digest);
    assert_eq!(
        verdict(&by_digest, &ci).await,
        "failed: the registry has no such image"
    );
}

#[tokio::test]
async fn one_busy_answer_is_retried_and_a_failure_is_not_fetched_again_at_once() {
    let (ci, is_first) = (Signer::new(), AtomicBool::new(true));
    let registry = Registry::signed_by(&ci).await;
    registry.hook(move |_| {
        is_first
            .swap(false, Ordering::Relaxed)
            .then(|| StatusCode::TOO_MANY_REQUESTS.into_response())
    });
    assert_eq!(verdict(&registry.image(), &ci).await, "signed");

    let (registry, images) = (Registry::start().await, images(RegistryOptions::default()));
    registry.fail("", 403);
    for _ in 0..3 {
        assert_eq!(verdict_with(&images, &registry.image(), &ci).await, REFUSED);
    }
    assert_eq!(registry.stored.lock().requests.len(), 1);
}

#[tokio::test]
async fn a_basic_login_is_read_again_and_goes_only_to_its_own_registry() {
    let (ci, folder) = (Signer::new(), tempfile::tempdir().unwrap());
    let [own, other] = [
        Registry::signed_by(&ci).await,
        Registry::signed_by(&ci).await,
    ];
    for registry in [&own, &other] {
        registry.hook(|request| {
            (authorization(request) != LOGIN).then(|| challenge("Basic realm=\"r\""))
        });
    }
    let images = images(log_in(&folder, &own.host, "wrong"));
    assert_eq!(verdict_with(&images, &own.image(), &ci).await, REFUSED);
    log_in(&folder, &own.host, "right");
    let by_digest = format!("{}@{}", own.image(), own.digest);
    assert_eq!(verdict_with(&images, &by_digest, &ci).await, "signed");
    assert_eq!(verdict_with(&images, &other.image(), &ci).await, REFUSED);
    assert!(
        other
            .stored
            .lock()
            .requests
            .iter()
            .all(|(_, login)| login.is_empty())
    );
}

#[tokio::test]
async fn a_token_is_got_with_the_login_and_a_blob_store_sees_neither() {
    let (ci, folder) = (Signer::new(), tempfile::tempdir().unwrap());
    for store_wants_login in [false, true] {
        let (registry, store) = (Registry::signed_by(&ci).await, Registry::start().await);
        store.stored.lock().files = registry.stored.lock().files.clone();
        let (host, store_host) = (registry.host.clone(), store.host.clone());
        registry.hook(
            move |request| match (request.uri().path(), authorization(request)) {
                ("/token", LOGIN) => Some(json!({"token": "t"}).to_string().into_response()),
                (path, "Bearer t") => (path.contains("blobs")).then(|| {
                    Redirect::temporary(&format!("http://{store_host}/hop{path}")).into_response()
                }),
                _ => Some(challenge(&format!(
                    "Bearer realm=\"http://{host}/token\",service=\"s\""
                ))),
            },
        );
        let realm = format!("Bearer realm=\"http://{}/token\"", store.host);
        store.hook(
            move |request| match request.uri().path().strip_prefix("/hop") {
                Some(path) => Some(Redirect::temporary(path).into_response()),
                None => store_wants_login.then(|| challenge(&realm)),
            },
        );
        let images = images(log_in(&folder, &registry.host, "right"));
        let expected = if store_wants_login { REFUSED } else { "signed" };
        assert_eq!(
            verdict_with(&images, &registry.image(), &ci).await,
            expected
        );
        let seen = store.stored.lock().requests.clone();
        assert!(
            seen.len() == 2 && seen.iter().all(|(_, login)| login.is_empty()),
            "{seen:?}"
        );
    }
}

#[tokio::test]
async fn a_private_authority_is_trusted_once_its_file_has_it() {
    let (ci, folder) = (Signer::new(), tempfile::tempdir().unwrap());
    let registry = Registry::signed_by(&ci).await;
    let [own, other] =
        [(); 2].map(|()| rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap());
    let key = rustls::pki_types::PrivateKeyDer::Pkcs8(own.signing_key.serialize_der().into());
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let config = rustls::ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![own.cert.der().clone()], key);
    let acceptor = tokio_rustls::TlsAcceptor::from(Arc::new(config.unwrap()));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (image, behind) = (
        format!("{}/cart:1", listener.local_addr().unwrap()),
        registry.host.clone(),
    );
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            if let Ok(mut stream) = acceptor.accept(stream).await {
                let mut plain = TcpStream::connect(&behind).await.unwrap();
                tokio::spawn(async move {
                    tokio::io::copy_bidirectional(&mut stream, &mut plain).await
                });
            }
        }
    });

    let path = folder.path().join("ca.crt");
    let images = images(RegistryOptions {
        registry_config: None,
        registry_ca: Some(path.clone()),
    });
    std::fs::write(&path, other.cert.pem()).unwrap();
    let cause = verdict_with(&images, &image, &ci).await;
    assert!(
        cause.starts_with("failed: cannot reach the registry: invalid peer certificate"),
        "{cause}"
    );
    std::fs::write(&path, own.cert.pem()).unwrap();
    assert_eq!(
        verdict_with(&images, &format!("{image}@{}", registry.digest), &ci).await,
        "signed"
    );
}

#[tokio::test]
async fn loopback_needs_the_outbound_policys_leave() {
    let (ci, registry) = (Signer::new(), Registry::start().await);
    let images = Images::new(RegistryOptions::default(), Outbound::default());
    let cause = verdict_with(&images, &registry.image(), &ci).await;
    assert!(cause.contains("--allow-loopback"), "{cause}");
    assert!(registry.stored.lock().requests.is_empty());
}

#[tokio::test]
async fn a_hundred_callers_make_one_look_up() {
    let (ci, images) = (Signer::new(), images(RegistryOptions::default()));
    let registry = Registry::signed_by(&ci).await;
    let image = registry.image();
    let verdicts = join_all((0..100).map(|_| verdict_with(&images, &image, &ci))).await;
    assert_eq!(verdicts, ["signed"; 100]);
    // The tag, `.sig`, `.att`, the referrers, and the bundle's manifest and blob.
    assert_eq!(registry.stored.lock().requests.len(), 6);
}

#[tokio::test]
async fn a_stalled_registry_delays_only_itself_and_its_look_ups_outlive_their_callers() {
    let (ci, images) = (Signer::new(), images(RegistryOptions::default()));
    let [stalled, healthy] = [
        Registry::signed_by(&ci).await,
        Registry::signed_by(&ci).await,
    ];
    stalled.is_stalled.send_replace(true);
    for tag in 1..=LOOKUPS_AT_ONCE * 3 {
        drop(images.look_up(&[lookup(&format!("{}/cart:{tag}", stalled.host), &ci)]));
    }
    while stalled.stored.lock().requests.len() < LOOKUPS_AT_ONCE {
        tokio::task::yield_now().await;
    }
    assert_eq!(verdict_with(&images, &healthy.image(), &ci).await, "signed");
    assert_eq!(stalled.stored.lock().requests.len(), LOOKUPS_AT_ONCE);

    stalled.is_stalled.send_replace(false);
    let (image, trust) = (stalled.image(), lookup("", &ci).trust.unwrap());
    let image = ImageReference::parse(&image).unwrap();
    while images.evidence(&image, &stalled.digest, &trust).is_none() {
        tokio::task::yield_now().await;
    }
}

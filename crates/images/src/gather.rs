//! Finds all that is attached to a digest, in both of cosign's formats, and sums it up.

use std::sync::Arc;

use futures::{StreamExt, stream};
use serde_json::Value as Json;
use tidegate_clients::http;
use tidegate_clients::registry::{Error, Repository};
use tidegate_policy::images::{Evidence, Unsigned};

use crate::signers::Signers;
use crate::verify::{Claim, SIGNING, altered, malformed};

/// How many entries of each list are read: of the referrers, `.sig` and `.att`.
pub(crate) const MAX_ENTRIES: usize = 64;
/// An image is signed when it is built, and scanned ever after. So a cut keeps both ends.
const OLDEST_KEPT: usize = 8;
pub(crate) const MAX_BLOB_BYTES: usize = 8 << 20;
/// For one digest. Blobs of a signature's size do not count, so no large one can crowd them out.
const MAX_DOWNLOAD_BYTES: usize = 32 << 20;
const SMALL_BYTES: usize = 64 << 10;
/// The predicates that are kept of one digest. Small ones do not count.
const MAX_PREDICATE_BYTES: usize = 4 << 20;
const FETCHES_AT_ONCE: usize = 4;

const BUNDLE: &str = "application/vnd.dev.sigstore.bundle";
const EMPTY: &str = "application/vnd.oci.empty.v1+json";

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Bundle,
    LegacySignature,
    LegacyAttestation,
}

/// A blob that may hold a signature or an attestation. Nothing in its description is signed.
struct Entry {
    format: Format,
    layer: Json,
    /// Whether it is offered as a signature, so that its faults explain why there is none.
    is_signature: bool,
}

#[derive(Default)]
struct Tally {
    is_signed: bool,
    unsigned: Unsigned,
    /// The newest first.
    attestations: Vec<(String, String)>,
    predicate_bytes: usize,
    omitted: Option<String>,
    /// Why the registry kept something back.
    failure: Option<Error>,
}

pub(crate) async fn evidence(
    repository: &mut Repository,
    digest: &str,
    signers: Arc<Signers>,
) -> Result<Evidence, Error> {
    let mut tally = Tally::default();
    let mut entries = legacy(repository, digest, Format::LegacySignature, &mut tally).await?;
    entries.extend(legacy(repository, digest, Format::LegacyAttestation, &mut tally).await?);
    entries.extend(bundles(repository, digest, &mut tally).await);
    if entries.is_empty() {
        // Some registries hide a repository from strangers by saying that it has nothing.
        repository.resolve(digest).await?;
    }

    let mut left = MAX_DOWNLOAD_BYTES;
    entries.reverse();
    entries.retain(|entry| {
        let size = entry.size();
        let fits = size <= SMALL_BYTES || size <= MAX_BLOB_BYTES.min(left);
        match fits {
            true if size > SMALL_BYTES => left -= size,
            true => {}
            false => tally.omit_for_size(),
        }
        fits
    });
    let repository = &*repository;
    let judged = stream::iter(entries).map(|entry| {
        judge(
            repository.clone(),
            entry,
            digest.to_owned(),
            signers.clone(),
        )
    });
    let mut judged = judged.buffered(FETCHES_AT_ONCE);
    while let Some(judged) = judged.next().await {
        tally.add(judged);
    }
    tally.finish()
}

async fn legacy(
    repository: &mut Repository,
    digest: &str,
    format: Format,
    tally: &mut Tally,
) -> Result<Vec<Entry>, Error> {
    let is_signature = format == Format::LegacySignature;
    let tag = format!(
        "{}.{}",
        digest.replace(':', "-"),
        if is_signature { "sig" } else { "att" }
    );
    let mut manifest = match repository.manifest(&tag).await {
        Ok(manifest) => manifest,
        Err(Error::Missing) => Json::Null,
        // Every further request would wait as long, for the same.
        Err(error @ Error::Http(http::Error::Unreachable(_))) => return Err(error),
        Err(error) => {
            tally.fail(error, is_signature);
            Json::Null
        }
    };
    let layers = tally.cut(take_list(&mut manifest, "layers")).into_iter();
    Ok(layers
        .map(|layer| Entry {
            format,
            layer,
            is_signature,
        })
        .collect())
}

async fn bundles(repository: &mut Repository, digest: &str, tally: &mut Tally) -> Vec<Entry> {
    let mut listed = match repository.referrers(digest).await {
        Ok(referrers) => {
            if referrers.is_cut {
                tally.omitted = Some("its list of referrers is too long to read".to_owned());
            }
            referrers.manifests
        }
        Err(error) => {
            tally.fail(error, true);
            Vec::new()
        }
    };
    // In the fallback tag, cosign lists a bundle under the type of its empty config.
    listed.retain(|descriptor| {
        let kind = descriptor["artifactType"].as_str().unwrap_or(EMPTY);
        descriptor["digest"].is_string()
            && (kind == EMPTY || kind.is_empty() || kind.starts_with(BUNDLE))
    });
    listed.sort_by_cached_key(|descriptor| {
        annotation(descriptor, "org.opencontainers.image.created").map(String::from)
    });

    let repository = &*repository;
    let manifests = stream::iter(tally.cut(listed)).map(|descriptor| {
        let mut repository = repository.clone();
        async move {
            repository
                .manifest(descriptor["digest"].as_str().unwrap_or_default())
                .await
        }
    });
    let (mut manifests, mut entries) = (manifests.buffered(FETCHES_AT_ONCE), Vec::new());
    while let Some(manifest) = manifests.next().await {
        match manifest {
            Ok(mut manifest) => {
                let kind = annotation(&manifest, "dev.sigstore.bundle.predicateType");
                let is_signature = kind.is_none_or(|kind| kind == SIGNING);
                let is_bundle = |layer: &Json| {
                    layer["mediaType"]
                        .as_str()
                        .is_some_and(|kind| kind.starts_with(BUNDLE))
                };
                let layer = take_list(&mut manifest, "layers")
                    .into_iter()
                    .find(is_bundle);
                entries.extend(layer.map(|layer| Entry {
                    format: Format::Bundle,
                    layer,
                    is_signature,
                }));
            }
            // It was deleted, and the list was left as it was.
            Err(Error::Missing) => {}
            Err(error) => tally.fail(error, true),
        }
    }
    entries
}

/// Whether the entry was offered as a signature, and what it is worth if it could be fetched.
type Judged = (bool, Result<Result<Claim, Unsigned>, Error>);

async fn judge(
    mut repository: Repository,
    entry: Entry,
    digest: String,
    signers: Arc<Signers>,
) -> Judged {
    let is_signature = entry.is_signature;
    let blob = entry.layer["digest"].as_str().unwrap_or_default();
    let bytes = match repository.blob(blob, entry.size().max(SMALL_BYTES)).await {
        Ok(bytes) => bytes,
        Err(error) => return (is_signature, Err(error)),
    };
    let verdict =
        tokio::task::spawn_blocking(move || entry.verify(&signers, &bytes, &digest)).await;
    (
        is_signature,
        Ok(verdict.unwrap_or_else(|_| Err(malformed("its check did not finish")))),
    )
}

impl Entry {
    fn size(&self) -> usize {
        let size = self.layer["size"].as_u64().unwrap_or_default();
        size.try_into().unwrap_or(usize::MAX)
    }

    fn verify(&self, signers: &Signers, bytes: &[u8], digest: &str) -> Result<Claim, Unsigned> {
        let verdict = match self.format {
            Format::Bundle => return signers.bundle(bytes, digest),
            Format::LegacyAttestation => signers.legacy_attestation(bytes, digest),
            Format::LegacySignature => {
                let signature = annotation(&self.layer, "dev.cosignproject.cosign/signature");
                signers.legacy_signature(bytes, signature.unwrap_or_default(), digest)
            }
        };
        let is_keyless = annotation(&self.layer, "dev.sigstore.cosign/certificate")
            .is_some_and(|pem| !pem.is_empty());
        verdict.map_err(|cause| match cause {
            Unsigned::OtherSigner(_) if is_keyless => Unsigned::LegacyKeyless,
            cause => cause,
        })
    }
}

impl Tally {
    fn cut(&mut self, mut entries: Vec<Json>) -> Vec<Json> {
        let count = entries.len();
        if count > MAX_ENTRIES {
            entries.drain(OLDEST_KEPT..count - (MAX_ENTRIES - OLDEST_KEPT));
            self.omitted = Some(format!(
                "only {MAX_ENTRIES} of its {count} signatures and attestations were read"
            ));
        }
        entries
    }

    fn omit_for_size(&mut self) {
        self.omitted = Some("an attestation was too large to read".to_owned());
    }

    fn add(&mut self, (is_signature, judged): Judged) {
        match judged {
            Ok(Ok(Claim::Signature)) => self.is_signed = true,
            Ok(Ok(Claim::Attestation(kind, predicate))) => {
                self.reject(Unsigned::OnlyAttested, true);
                let size = Some(kind.len() + predicate.len()).filter(|size| *size > SMALL_BYTES);
                match self.predicate_bytes + size.unwrap_or_default() {
                    total if total > MAX_PREDICATE_BYTES => self.omit_for_size(),
                    total => {
                        self.predicate_bytes = total;
                        self.attestations.push((kind, predicate));
                    }
                }
            }
            Ok(Err(Unsigned::LegacyKeyless)) if !is_signature => {
                self.omitted = Some("it has a keyless attestation in cosign's legacy format, which is not supported".to_owned());
            }
            Ok(Err(cause)) => self.reject(cause, is_signature),
            Err(error) => self.fail(error, is_signature),
        }
    }

    fn reject(&mut self, cause: Unsigned, is_signature: bool) {
        if is_signature && cause > self.unsigned {
            self.unsigned = cause;
        }
    }

    /// Tells an entry that is broken, which counts for nothing, from a registry that is.
    fn fail(&mut self, error: Error, is_signature: bool) {
        let cause = match error {
            Error::Corrupt => altered(),
            Error::Missing => malformed("its content is missing"),
            Error::Unexpected => malformed("its manifest is broken"),
            Error::Http(http::Error::TooLarge(_)) => malformed("it is too large"),
            error => {
                self.failure.get_or_insert(error);
                return;
            }
        };
        self.reject(cause, is_signature);
    }

    fn finish(mut self) -> Result<Evidence, Error> {
        match self.failure {
            // What was kept back may be the signature.
            Some(error) if !self.is_signed => return Err(error),
            Some(error) => self.omitted = Some(format!("not all could be fetched: {error}")),
            None => {}
        }
        self.attestations.reverse();
        Ok(Evidence {
            unsigned: (!self.is_signed).then_some(self.unsigned),
            attestations: self.attestations,
            omitted: self.omitted,
        })
    }
}

fn annotation<'a>(described: &'a Json, key: &str) -> Option<&'a str> {
    described["annotations"][key].as_str()
}

fn take_list(object: &mut Json, key: &str) -> Vec<Json> {
    match object.get_mut(key).map(Json::take) {
        Some(Json::Array(items)) => items,
        _ => Vec::new(),
    }
}

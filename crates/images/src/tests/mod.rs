//! Look-ups against mock registries, with signatures made here.

mod keyless;
mod mock;
mod registries;
mod signatures;

use std::sync::Arc;

use serde_json::json;
use tidegate_cel::ImageReference;
use tidegate_clients::outbound::Outbound;
use tidegate_policy::images::{Evidence, ImageFacts, Lookup, Trust};

use crate::{Images, RegistryOptions};

fn images(options: RegistryOptions) -> Images {
    Images::new(
        options,
        Outbound {
            allow_loopback: true,
            ..Outbound::default()
        },
    )
}

fn lookup(image: &str, signer: &mock::Signer) -> Lookup {
    let spec = json!({"images": ["**"], "keys": [signer.public()]});
    let object = json!({"metadata": {"name": "ci"}, "spec": spec});
    Lookup {
        image: image.to_owned(),
        trust: Some(Arc::new(Trust::new("ci", tidegate_api::parse(&object)))),
    }
}

/// What a decision would read after the look-up.
async fn evidence(images: &Images, lookup: Lookup) -> Result<Arc<Evidence>, Arc<str>> {
    images.look_up(std::slice::from_ref(&lookup)).await;
    let image = ImageReference::parse(&lookup.image).unwrap();
    let digest = match image.digest {
        "" => images.digest(&image).unwrap().result?,
        digest => digest.into(),
    };
    images
        .evidence(&image, &digest, &lookup.trust.unwrap())
        .unwrap()
        .result
}

/// `signed`, or why the image is not, or why that is unknown.
async fn verdict_with(images: &Images, image: &str, signer: &mock::Signer) -> String {
    match evidence(images, lookup(image, signer)).await {
        Ok(evidence) => evidence
            .unsigned
            .as_ref()
            .map_or("signed".to_owned(), ToString::to_string),
        Err(cause) => format!("failed: {cause}"),
    }
}

async fn verdict(image: &str, signer: &mock::Signer) -> String {
    verdict_with(&images(RegistryOptions::default()), image, signer).await
}

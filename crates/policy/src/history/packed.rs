//! Times, names and runs in few bytes, since a snapshot holds twenty of each for every workload.

use std::num::NonZeroU32;

use jiff::Timestamp;
use sha2::{Digest, Sha256};
use tidegate_api::tidegate::{ImageRun, RunResult};

use crate::release::{TemplateHashes, image};

/// A whole second from 1970 to 2106. Any other time becomes the nearer of those ends.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Second(NonZeroU32);

impl From<Timestamp> for Second {
    fn from(at: Timestamp) -> Self {
        Self(NonZeroU32::new(clamped(at.as_second())).unwrap_or(NonZeroU32::MIN))
    }
}

impl From<Second> for Timestamp {
    fn from(second: Second) -> Self {
        Self::from_second(second.0.get().into()).unwrap_or_default()
    }
}

fn clamped(seconds: i64) -> u32 {
    seconds.max(0).try_into().unwrap_or(u32::MAX)
}

/// Stands for the digest of a template, which has as many bits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct TemplateId([u8; 16]);

impl TemplateId {
    pub(super) fn of(hash: &str) -> Self {
        let digest = Sha256::digest(hash);
        Self(std::array::from_fn(|index| digest[index]))
    }

    /// Each that a stored release of `template` may have.
    pub(super) fn all_of(template: &TemplateHashes) -> [Self; 2] {
        let canonical = Self::of(&template.canonical);
        [
            canonical,
            template.written.as_deref().map_or(canonical, Self::of),
        ]
    }
}

/// The SHA-256 of an image's identity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct ImageId([u8; 32]);

impl ImageId {
    pub(super) fn of(reference: &str) -> Self {
        Self(Sha256::digest(image::identity(reference)).into())
    }

    /// How a published run names the image.
    pub(super) fn published(self) -> String {
        hex::encode(&self.0[..16])
    }
}

/// An [`ImageRun`].
#[derive(Debug)]
pub(super) struct PackedRun {
    pub image: ImageId,
    /// An index into its history's environments.
    pub environment: u16,
    result: RunResult,
    since: Second,
    until: Option<Second>,
    excluded_seconds: u32,
    ended_at: Option<Second>,
    healthy_at: Option<Second>,
    rolled_back_at: Option<Second>,
}

impl PackedRun {
    pub(super) fn new(run: &ImageRun, environment: u16) -> Self {
        Self {
            image: ImageId::of(&run.image),
            environment,
            result: run.result,
            since: run.since.into(),
            until: run.until.map(Second::from),
            excluded_seconds: clamped(run.excluded_seconds.unwrap_or(0)),
            ended_at: run.ended_at.map(Second::from),
            healthy_at: run.healthy_at.map(Second::from),
            rolled_back_at: run.rolled_back_at.map(Second::from),
        }
    }

    /// The run, without the image and the environment by which it was found.
    pub(super) fn unpack(&self) -> ImageRun {
        ImageRun {
            result: self.result,
            since: self.since.into(),
            until: self.until.map(Timestamp::from),
            excluded_seconds: Some(self.excluded_seconds.into()),
            ended_at: self.ended_at.map(Timestamp::from),
            healthy_at: self.healthy_at.map(Timestamp::from),
            rolled_back_at: self.rolled_back_at.map(Timestamp::from),
            ..ImageRun::default()
        }
    }
}

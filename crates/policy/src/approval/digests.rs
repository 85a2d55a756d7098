//! The digests behind a change's tags. A tag can be pushed again once it is approved, so where an
//! ImageTrust covers one, what is approved is its digest.

use tidegate_approval::Part;
use tidegate_cel::ImageReference;

use crate::bundle::Bundle;
use crate::images::Unanswered;
use crate::input::Input;
use crate::patch::rewrite_images;
use crate::release::{Release, Workload};
use crate::snapshot::Snapshot;

pub(super) struct Digests<'a> {
    snapshot: &'a Snapshot,
    home: &'a str,
    /// While there are any, the parts are not those of the change.
    pub unanswered: Vec<Unanswered>,
}

impl<'a> Digests<'a> {
    pub(super) fn new(input: &Input<'a>) -> Self {
        Self {
            snapshot: input.snapshot,
            home: input.home(),
            unanswered: Vec::new(),
        }
    }

    /// Gives each image in the `template` part of `write` the digest that its Pods have, or will get.
    pub(super) fn pin(&mut self, template: &mut Part, write: &Release) {
        let pin = |workload: Option<Workload>, text: &str| {
            Some(format!("{text}@{}", workload?.pin_of(text)?))
        };
        let (old, is_unchanged) = (write.old_workload(), template.old == template.new);
        rewrite_images(&mut template.old, |text| pin(old, text));
        rewrite_images(&mut template.new, |text| {
            pin(write.workload, text).or_else(|| match is_unchanged {
                true => pin(old, text),
                false => self.resolved(self.home, text),
            })
        });
    }

    /// The Bundle's covered tags, each with the digest that it has now.
    pub(super) fn of_bundle(&mut self, bundle: &Bundle) -> Vec<String> {
        let images = bundle.spec.images.iter();
        let resolved = |text: String| self.resolved(&bundle.namespace, &text);
        (images.map(|image| image.reference()).filter_map(resolved)).collect()
    }

    fn resolved(&mut self, home: &str, text: &str) -> Option<String> {
        let image = ImageReference::parse(text)?;
        if !self.snapshot.covers_tag(home, &image) {
            return None;
        }
        let digest = self.snapshot.digest_of(text, &image);
        let digest = digest.map_err(|cause| self.unanswered.push(cause)).ok()?;
        Some(format!("{text}@{digest}"))
    }
}

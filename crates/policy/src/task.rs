//! The Jobs of lifecycle tasks. The controller says on each how it stands to its release.

use tidegate_api::keptn;

use crate::release::{self, Request};
use crate::settings::Settings;

/// The value of [`keptn::TASK_ORIGIN`]. Anyone can write the annotation, so the user decides.
pub(crate) fn origin<'a>(request: &Request<'a>, settings: &Settings) -> Option<&'a str> {
    let is_ours = request.user == settings.controller_user && request.is("batch", "Job");
    release::annotation(request.object, keptn::TASK_ORIGIN).filter(|_| is_ours)
}

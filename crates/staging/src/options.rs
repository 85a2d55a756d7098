//! The controller's flags for staging.

use tidegate_api::kindling::{BUILD_AGENT_IMAGE, KANIKO_IMAGE, WAIT_IMAGE};

#[derive(Clone, clap::Args)]
#[group(id = "staging")]
pub struct Options {
    /// The image in which a staging environment waits for its dependencies; it needs sh and nc
    #[arg(long, value_name = "IMAGE", default_value = WAIT_IMAGE)]
    pub(crate) wait_image: String,

    /// The image of a runner's build agent; it needs bash and kubectl
    #[arg(long, value_name = "IMAGE", default_value = BUILD_AGENT_IMAGE)]
    pub(crate) build_agent_image: String,

    /// The image in which a runner's builds run
    #[arg(long, value_name = "IMAGE", default_value = KANIKO_IMAGE)]
    pub(crate) kaniko_image: String,
}

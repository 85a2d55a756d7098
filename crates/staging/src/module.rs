//! How this module plugs into the install, the commands, the controller and the dashboard.

use serde_json::Value as Json;

use crate::{cli, install};
use tidegate_api::ObjectKey;
use tidegate_api::json::text;
use tidegate_api::kindling::{self, DevStagingEnvironment};
use tidegate_module::Module;
use tidegate_module::command::Commands;
use tidegate_module::controller::{Reconcilers, Startup};
use tidegate_module::dashboard::{Dashboard, Flow, Watch};
use tidegate_module::install::Resources;
use tidegate_policy::release::image;

pub struct Staging;

impl Module for Staging {
    fn name(&self) -> &'static str {
        kindling::MODULE
    }

    fn resources(&self) -> Resources {
        install::resources()
    }

    fn commands(&self) -> Vec<Commands> {
        vec![Commands::new(240, cli::Command::run)]
    }

    fn add_controller_flags(&self, command: clap::Command) -> clap::Command {
        <crate::Options as clap::Args>::augment_args(command)
    }

    fn reconcilers(&self, startup: Startup) -> Result<Reconcilers, clap::Error> {
        let options = startup.flags()?;
        Ok(Reconcilers::new(crate::run(startup.context, options)))
    }

    fn dashboard(&self) -> Dashboard {
        Dashboard {
            watches: vec![Watch::of::<DevStagingEnvironment>(|environment| {
                Ok(flow(environment).into())
            })],
            ..Dashboard::default()
        }
    }
}

fn flow(environment: &Json) -> Flow {
    let flow = Flow::new("Staging environment", environment);
    let deployment = ObjectKey {
        api_version: "apps/v1".into(),
        kind: "Deployment".into(),
        namespace: flow.namespace.clone(),
        name: flow.name.clone(),
    };
    Flow {
        version: image::version(text(&environment["spec"]["deployment"]["image"])).into(),
        workloads: vec![deployment],
        ..flow.with_readiness(environment, &["ResourcesNotReady"], &[])
    }
}

//! How this module plugs into the install, the commands, the controller and the dashboard.

use serde_json::Value as Json;

use crate::{cli, install, webhook};
use tidegate_api::json::text;
use tidegate_api::wardn::{self, App};
use tidegate_module::Module;
use tidegate_module::command::Commands;
use tidegate_module::controller::{Reconcilers, Startup};
use tidegate_module::dashboard::{self, Dashboard, Destination, Flow, Tone, Watch};
use tidegate_module::install::Resources;

pub struct Apps;

impl Module for Apps {
    fn name(&self) -> &'static str {
        wardn::MODULE
    }

    fn resources(&self) -> Resources {
        install::resources()
    }

    fn commands(&self) -> Vec<Commands> {
        vec![Commands::new(220, cli::Command::run)]
    }

    fn add_controller_flags(&self, command: clap::Command) -> clap::Command {
        <crate::Options as clap::Args>::augment_args(command)
    }

    fn serves_http(&self) -> bool {
        true
    }

    fn reconcilers(&self, startup: Startup) -> Result<Reconcilers, clap::Error> {
        let options = startup.flags()?;
        let routes = webhook::routes(&startup.context, startup.listener);
        Ok(Reconcilers::new(crate::run(startup.context, options)).with_routes(routes))
    }

    fn dashboard(&self) -> Dashboard {
        Dashboard {
            watches: vec![Watch::of::<App>(|app| Ok(flow(app).into()))],
            ..Dashboard::default()
        }
    }
}

fn flow(app: &Json) -> Flow {
    let (destination, status) = (&app["spec"]["destination"], &app["status"]);
    let busy = [
        "Progressing",
        "Syncing",
        "Pending",
        "Writing",
        "WaitingForPeer",
    ];
    let held = ["AwaitingApproval", "Frozen", "OutOfSync"];
    let flow = Flow::new("App", app).with_readiness(app, &busy, &held);
    let revision = match text(&status["observedRevision"]) {
        observed if flow.tone != Tone::Good && !observed.is_empty() => observed,
        _ => text(&status["revision"]),
    };
    let cluster = text(&destination["cluster"]);
    Flow {
        cluster: cluster.into(),
        version: dashboard::short_revision(revision),
        workloads: dashboard::workloads(&status["resources"]),
        destination: match (cluster, text(&destination["namespace"])) {
            ("", "") => Destination::OwnNamespace,
            ("", namespace) => Destination::Namespace(namespace.into()),
            _ => Destination::Remote,
        },
        ..flow
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_flow_has_the_hold_the_destination_and_the_workloads_but_no_secret() {
        let key = |kind| json!({"apiVersion": "apps/v1", "kind": kind, "namespace": "shop", "name": "cart"});
        let flow = flow(&json!({
            "metadata": {"name": "from-git", "namespace": "dry"},
            "spec": {"destination": {"namespace": "shop"}, "notifications": {"slack": {"webhookURL": "hush"}}},
            "status": {"resources": [key("ControllerRevision"), key("Deployment")],
                "conditions": [{"type": "Ready", "status": "False", "reason": "HeldByGate"}]},
        }));
        assert_eq!(flow.tone, Tone::Held);
        assert_eq!(flow.destination, Destination::Namespace("shop".into()));
        assert_eq!(json!(flow.workloads), json!([key("Deployment")]));
        assert!(!json!(flow).to_string().contains("hush"));
    }
}

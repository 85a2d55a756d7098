//! How this module plugs into the install, the commands, the controller and the dashboard.

use serde_json::Value as Json;
use tidegate_api::fleet::{self, Bundle, BundleDeployment, Cluster, ClusterSpec, State, labels};
use tidegate_api::json::{items, text};
use tidegate_api::keys;
use tidegate_module::Module;
use tidegate_module::command::Commands;
use tidegate_module::controller::{Reconcilers, Startup};
use tidegate_module::dashboard::{
    self, Dashboard, Destination, Flow, HoldMessage, Summary, Tone, Watch,
};
use tidegate_module::install::{LocalAgent, Resources};

use crate::agent::manifests;
use crate::{cli, install};

/// The Cluster that stands for the manager's own.
const LOCAL_CLUSTER: (&str, &str) = ("fleet-local", "local");

pub struct Fleet;

impl Module for Fleet {
    fn name(&self) -> &'static str {
        fleet::MODULE
    }

    fn resources(&self) -> Resources {
        install::resources()
    }

    fn local_agent(&self) -> Option<LocalAgent> {
        Some(LocalAgent {
            name: manifests::NAME,
            rbac: |namespace| manifests::rights(namespace).into(),
        })
    }

    fn commands(&self) -> Vec<Commands> {
        vec![
            Commands::new(230, cli::Command::run),
            Commands::new(410, cli::agent::Command::run),
        ]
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
            watches: vec![
                Watch::of::<BundleDeployment>(flow),
                Watch::of::<Bundle>(holds),
                Watch::of::<Cluster>(cluster),
            ],
            ..Dashboard::default()
        }
    }
}

fn flow(object: &Json) -> serde_json::Result<Summary> {
    let deployment = tidegate_api::decode::<BundleDeployment>(object)?;
    let (namespace, name) = deployment.bundle();
    let (cluster_namespace, cluster) = deployment.cluster();
    let state = deployment.state();
    let (tone, state) = match state {
        State::ErrApplied | State::Modified => (Tone::Bad, state.to_string()),
        _ if deployment.held_in().is_some() => (Tone::Held, "Held".to_owned()),
        State::Ready => (Tone::Good, state.to_string()),
        _ => (Tone::Busy, state.to_string()),
    };
    Ok(Summary::from(Flow {
        namespace: namespace.into(),
        name: name.into(),
        app: name.into(),
        cluster: cluster.into(),
        version: dashboard::short_revision(text(&object["metadata"]["labels"][labels::COMMIT])),
        tone,
        state,
        message: deployment.message(),
        overrides: serde_json::from_str(text(&object["metadata"]["annotations"][keys::OVERRIDES]))
            .unwrap_or_default(),
        is_local: (cluster_namespace, cluster) == LOCAL_CLUSTER,
        workloads: dashboard::workloads(&object["status"]["resources"]),
        destination: Destination::Cluster {
            namespace: cluster_namespace.into(),
        },
        ..Flow::new("Fleet Bundle", object)
    }))
}

/// A BundleDeployment says that it is held, and its Bundle says why.
fn holds(bundle: &Json) -> serde_json::Result<Summary> {
    let holds = items(&bundle["status"]["held"])
        .iter()
        .map(|held| HoldMessage {
            environment: text(&held["environment"]).into(),
            message: text(&held["message"]).into(),
        });
    Ok(Summary::Holds(holds.collect()))
}

fn cluster(object: &Json) -> serde_json::Result<Summary> {
    let mut cluster = Cluster::new("", ClusterSpec::default());
    cluster.metadata = tidegate_api::decode(&object["metadata"])?;
    Ok(Summary::Cluster(Box::new(cluster)))
}

//! The interface between an optional module and the rest of the product.
//!
//! A module is a crate with one type that implements [`Module`], its kinds in `tidegate-api`, and
//! one line in the binary's list. Everything else reaches it through that list.

pub mod command;
pub mod controller;
pub mod dashboard;
pub mod explain;
pub mod install;

use futures::future::BoxFuture;

use command::Commands;
use controller::{Reconcilers, Startup};
use dashboard::Dashboard;
use explain::{Section, Workload};
use install::{LocalAgent, Resources};

/// Every module of this build, whether or not it is enabled.
pub type Modules = &'static [&'static dyn Module];

pub trait Module: Sync {
    /// The name under which `--enable` and the chart's `modules` turn it on.
    fn name(&self) -> &'static str;

    /// Its CRDs, RBAC rules and webhooks.
    fn resources(&self) -> Resources;

    /// A process that an install runs for it, beside the webhook and the controller.
    fn local_agent(&self) -> Option<LocalAgent> {
        None
    }

    /// Its subcommands of `tidegate`.
    fn commands(&self) -> Vec<Commands> {
        Vec::new()
    }

    /// Adds its flags to `tidegate controller`. [`Self::reconcilers`] is given their values.
    fn add_controller_flags(&self, command: clap::Command) -> clap::Command {
        command
    }

    /// Whether it has routes at `--http-listen`, for which an install needs a Service.
    fn serves_http(&self) -> bool {
        false
    }

    /// Whether it runs under `--shard`. It then limits itself to the shard in its `Context`.
    fn runs_in_shard(&self) -> bool {
        false
    }

    /// Registers its metrics, and builds its routes and reconcilers. Each controller process that
    /// has the module enabled calls this once, before the leader is elected.
    fn reconcilers(&self, startup: Startup) -> Result<Reconcilers, clap::Error>;

    /// The kinds that the dashboard watches for it, and how they are shown.
    fn dashboard(&self) -> Dashboard {
        Dashboard::default()
    }

    /// What `tidegate explain` prints about a stored workload, after the gates.
    fn explain<'a>(&self, _workload: Workload<'a>) -> BoxFuture<'a, kube::Result<Option<Section>>> {
        Box::pin(async { Ok(None) })
    }
}

/// The names of `modules`, in order.
pub fn names(modules: Modules) -> Vec<&'static str> {
    modules.iter().map(|module| module.name()).collect()
}

/// The modules that `enabled` names, each once, in the order of `enabled`.
pub fn select(modules: Modules, enabled: &[String]) -> Vec<&'static dyn Module> {
    let mut available = modules.to_vec();
    let selected = enabled.iter().filter_map(|name| {
        let index = available.iter().position(|module| module.name() == name)?;
        Some(available.remove(index))
    });
    selected.collect()
}

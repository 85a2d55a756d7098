//! The manager's side of joining: tokens, requests, and each Cluster's namespace and rights.

mod cluster;
mod credentials;
mod import;
pub(super) mod objects;
pub(crate) mod proof;
mod registrar;
mod request;
mod token;

use std::sync::Arc;

use tidegate_api::fleet::{ClusterRegistration, ClusterRegistrationToken};
use tidegate_controller::{drive, watch};
use tokio::task::JoinSet;

use crate::manager::Manager;
use registrar::{Attempts, Registrar};

pub(crate) use registrar::Options;

/// A whole fleet may join at once.
const CONCURRENCY: u16 = 8;

pub(super) fn start(manager: &Arc<Manager>, options: Options, tasks: &mut JoinSet<()>) {
    let context = &manager.context;
    let registrar = Arc::new(Registrar {
        context: context.clone(),
        manager: manager.clone(),
        options,
        imports: Attempts::default(),
    });

    let shared = registrar.clone();
    tasks.spawn(drive(
        "fleet-token",
        watch::controller::<ClusterRegistrationToken>(&context.client, watch::any_change),
        context.clone(),
        move |token, _| Box::pin(token::reconcile(token, shared.clone())),
    ));
    let shared = registrar.clone();
    tasks.spawn(drive(
        "fleet-registration",
        watch::controller::<ClusterRegistration>(&context.client, watch::spec_change)
            .concurrency(CONCURRENCY),
        context.clone(),
        move |request, _| Box::pin(request::reconcile(request, shared.clone())),
    ));
    tasks.spawn(cluster::sweep(manager.clone()));
    tasks.spawn(drive(
        "fleet-cluster-access",
        cluster::controller(manager).concurrency(CONCURRENCY),
        context.clone(),
        move |cluster, _| Box::pin(cluster::reconcile(cluster, registrar.clone())),
    ));
}

//! Staging environments and runner pools: [`render`] makes their objects, and the engine
//! delivers them.
//!
//! They are written with the controller's own rights. That is safe because their kinds are fixed,
//! they stay in their owner's namespace, and no one else's object is ever taken over.

pub mod cli;
mod deliver;
mod environment;
mod error;
mod install;
pub mod module;
mod neighbours;
mod options;
mod pool;
mod render;

use std::sync::Arc;

use futures::channel::mpsc::UnboundedReceiver;
use futures::{StreamExt, stream};
use kube::runtime::reflector::ObjectRef;

pub use options::Options;

use deliver::Staging;
use neighbours::{Neighbours, SHARED_KIND};
use tidegate_api::kindling::{CIRunnerPool, DevStagingEnvironment};
use tidegate_controller::{self as controller, Context, Controller, Kind, watch};
use tidegate_delivery::engine::{Engine, Owner};

const CONCURRENCY: u16 = 8;

pub async fn run(context: Arc<Context>, options: Options) {
    let start = || {
        let (engine, woken) = Engine::not_watching(
            &["Secret"],
            Some((context.snapshots.clone(), context.record.clone())),
        );
        let staging = Staging {
            context: context.clone(),
            options: options.clone(),
            engine,
        };
        (Arc::new(staging), woken)
    };

    let (staging, woken) = start();
    let environments =
        controller::<DevStagingEnvironment>(&staging, woken, |environment, instance| {
            environment.share_of(instance).is_some()
        });
    let neighbours = Arc::new(Neighbours::new(environments.store()));
    let environments = controller::drive(
        "environment",
        environments,
        context.clone(),
        move |object, _| {
            Box::pin(environment::reconcile(
                object,
                staging.clone(),
                neighbours.clone(),
            ))
        },
    );

    let (staging, woken) = start();
    let pools = controller::<CIRunnerPool>(&staging, woken, |_, _| false);
    let pools = controller::drive("runner-pool", pools, context.clone(), move |object, _| {
        Box::pin(pool::reconcile(object, staging.clone()))
    });
    tokio::select! {
        () = environments => {}
        () = pools => {}
    }
}

/// A controller that the engine wakes too, and that ends the watches of what is gone.
fn controller<K: Kind>(
    staging: &Staging,
    woken: UnboundedReceiver<Owner>,
    shares: fn(&K, &str) -> bool,
) -> Controller<K> {
    let (store, changes) = watch::cache::<K>(&staging.context.client, watch::any_change);
    let (engine, cached) = (staging.engine.clone(), store.clone());
    let changes = changes.inspect(move |object| {
        if cached.get(&ObjectRef::from_obj(&**object)).is_none() {
            engine.forget(&Owner::of(&**object));
        }
    });
    let (engine, cached) = (staging.engine.clone(), store.clone());
    let woken = woken.flat_map(move |owner| {
        let users = if owner.kind == SHARED_KIND {
            let mut all = cached.state();
            let is_here = |user: &K| user.meta().namespace.as_ref() == Some(&owner.namespace);
            all.retain(|user| is_here(user) && shares(user, &owner.name));
            all
        } else {
            Vec::from_iter(cached.get(&ObjectRef::new(&owner.name).within(&owner.namespace)))
        };
        if users.is_empty() {
            engine.forget(&owner);
        }
        stream::iter(users).map(|user| ObjectRef::from_obj(&*user))
    });
    Controller::for_stream(changes, store)
        .concurrency(CONCURRENCY)
        .reconcile_on(woken)
}

//! Staging environments and runner pools: [`render`] makes their objects, and the engine
//! delivers them.
//!
//! They are written with the controller's own rights. That is safe because their kinds are fixed,
//! they stay in their owner's namespace, and no one else's object is ever taken over.

pub mod cli;
mod deliver;
mod environment;
mod install;
pub mod module;
mod pool;
mod error;
mod render;

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use futures::channel::mpsc::UnboundedReceiver;
use futures::{StreamExt, stream};
use kube::ResourceExt;
use kube::runtime::reflector::{ObjectRef, Store};
use tidegate_controller::Controller;
use tokio::sync::{Mutex, MutexGuard};

use tidegate_api::kindling::{
    BUILD_AGENT_IMAGE, CIRunnerPool, DevStagingEnvironment, KANIKO_IMAGE, WAIT_IMAGE,
};
use tidegate_controller::frame::{self, Context, Kind, watch};
use tidegate_delivery::engine::{Engine, Owner};

const CONCURRENCY: u16 = 8;
/// The owner's kind for a shared instance, which no one environment owns.
const SHARED: &str = "SharedDependency";

#[derive(Clone, clap::Args)]
#[group(id = "staging")]
pub struct Options {
    /// The image in which a staging environment waits for its dependencies; it needs sh and nc
    #[arg(long, value_name = "IMAGE", default_value = WAIT_IMAGE)]
    wait_image: String,

    /// The image of a runner's build agent; it needs bash and kubectl
    #[arg(long, value_name = "IMAGE", default_value = BUILD_AGENT_IMAGE)]
    build_agent_image: String,

    /// The image in which a runner's builds run
    #[arg(long, value_name = "IMAGE", default_value = KANIKO_IMAGE)]
    kaniko_image: String,
}

/// What the reconciler of one kind works with.
struct Staging {
    context: Arc<Context>,
    options: Options,
    engine: Engine,
}

pub async fn run(context: Arc<Context>, options: Options) {
    let start = || {
        let (engine, woken) = Engine::not_watching(&["Secret"], Some(context.snapshots.clone()));
        let staging = Staging {
            context: context.clone(),
            options: options.clone(),
            engine,
        };
        (Arc::new(staging), woken)
    };

    let (staging, woken) = start();
    let environments = controller::<DevStagingEnvironment>(&staging, woken, |environment, instance| {
        environment.share_of(instance).is_some()
    });
    let neighbours = Arc::new(Neighbours {
        environments: environments.store(),
        turns: Default::default(),
        hasher: RandomState::new(),
    });
    let environments = frame::drive(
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
    let pools = frame::drive("runner-pool", pools, context.clone(), move |object, _| {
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
        let users = if owner.kind == SHARED {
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

/// The environments that might share an instance.
struct Neighbours {
    environments: Store<DevStagingEnvironment>,
    turns: [Mutex<()>; 32],
    hasher: RandomState,
}

impl Neighbours {
    /// Two that made a shared instance at once would each give it a password of their own.
    async fn turn(&self, namespace: &str) -> MutexGuard<'_, ()> {
        let index = self.hasher.hash_one(namespace) as usize % self.turns.len();
        self.turns[index].lock().await
    }

    fn of(&self, environment: &DevStagingEnvironment) -> Vec<Arc<DevStagingEnvironment>> {
        let mut others = self.environments.state();
        others.retain(|other| {
            other.metadata.namespace == environment.metadata.namespace
                && other.name_any() != environment.name_any()
                && other.metadata.deletion_timestamp.is_none()
        });
        others
    }
}

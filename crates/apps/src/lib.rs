//! Delivers each App's git path or image, through the delivery engine.

pub mod cli;
mod destination;
mod diff;
mod error;
mod image;
mod install;
mod manifests;
pub mod module;
mod notify;
mod peers;
mod plan;
mod reconcile;
mod renderings;
mod report;
mod source;
mod state;
mod substitute;
pub mod webhook;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;
use kube::ResourceExt;
use kube::runtime::reflector::{ObjectRef, Store};
use parking_lot::Mutex;

use state::SharedState;
use tidegate_api::wardn::App;
use tidegate_api::{GoDuration, Invalid, time};
use tidegate_clients::cluster::Objects;
use tidegate_controller::{self as controller, Action, Context, Controller, watch};
use tidegate_delivery::engine::{Engine, Owner};

#[derive(Clone, clap::Args)]
#[group(id = "apps")]
pub struct Options {
    /// How often an App looks at its git branch, or at the tag that it follows
    #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = interval)]
    app_poll_interval: Duration,
}

/// What is wrong with the flag's value. clap names the flag.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.reason)]
struct IntervalError(Invalid);

fn interval(text: &str) -> Result<Duration, IntervalError> {
    time::interval(Some(&GoDuration(text.into())), Duration::ZERO, "").map_err(IntervalError)
}

struct Reconciler {
    shared: SharedState,
    store: Store<App>,
    caches: Mutex<HashMap<Owner, reconcile::AppCache>>,
}

pub async fn run(context: Arc<Context>, options: Options) {
    let (store, changes) = watch::cache::<App>(&context.client, |old, new| {
        watch::spec_change(old, new) || old.annotations() != new.annotations()
    });
    let (engine, woken) = Engine::new(Some((context.snapshots.clone(), context.record.clone())));
    let reconciler = Arc::new(Reconciler {
        shared: SharedState {
            context: context.clone(),
            engine,
            peers: peers::Peers::new(store.clone()),
            interval: options.app_poll_interval,
            started: Instant::now(),
        },
        store: store.clone(),
        caches: Mutex::default(),
    });
    let watcher = reconciler.clone();
    let changes = changes.inspect(move |app| watcher.forget_if_gone(app));
    let woken = woken.map(|owner| ObjectRef::new(&owner.name).within(&owner.namespace));
    let controller = Controller::for_stream(changes, store).reconcile_on(woken);
    controller::drive("app", controller, context, move |app, _| {
        Box::pin(reconciler.clone().reconcile(app))
    })
    .await;
}

impl Reconciler {
    async fn reconcile(self: Arc<Self>, cached: Arc<App>) -> anyhow::Result<Action> {
        let owner = Owner::of(&*cached);
        // The cache may not show our own last status yet, and an operation would then run twice.
        let apps = Objects::of::<App>(&self.shared.context.client, &owner.namespace);
        let stored = apps.get(&owner.name).await?;
        let app = stored
            .map(|app| tidegate_api::decode::<App>(&app))
            .transpose()?;
        let Some(app) = app.filter(|app| app.metadata.deletion_timestamp.is_none()) else {
            self.forget(&owner);
            return Ok(Action::await_change());
        };
        let mut cache = self.caches.lock().remove(&owner).unwrap_or_default();
        let wait = reconcile::run(&self.shared, &app, &mut cache).await;
        self.caches.lock().insert(owner, cache);
        self.forget_if_gone(&app);
        Ok(controller::requeue(wait?))
    }

    /// Ends the watches of a deleted App. There is no finalizer, so its objects stay as they are.
    fn forget_if_gone(&self, app: &App) {
        if self.store.get(&ObjectRef::from_obj(app)).is_none() {
            self.forget(&Owner::of(app));
        }
    }

    fn forget(&self, owner: &Owner) {
        self.shared.engine.forget(owner);
        self.shared.engine.forget(&peers::hook_owner(owner));
        self.shared.peers.forget(owner);
        self.caches.lock().remove(owner);
    }
}

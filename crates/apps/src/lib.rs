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
mod reconcile;
mod plan;
mod report;
mod source;
mod substitute;
pub mod webhook;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;
use kube::ResourceExt;
use kube::runtime::reflector::{ObjectRef, Store};
use parking_lot::Mutex;
use tidegate_controller::Action;
use tidegate_controller::Controller;

use tidegate_api::wardn::App;
use tidegate_api::{GoDuration, time};
use tidegate_clients::cluster::Objects;
use tidegate_controller::frame::{self, Context, watch};
use tidegate_delivery::engine::{Engine, Owner};

#[derive(Clone, clap::Args)]
#[group(id = "apps")]
pub struct Options {
    /// How often an App looks at its git branch, or at the tag that it follows
    #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = interval)]
    app_poll_interval: Duration,
}

fn interval(text: &str) -> Result<Duration, String> {
    time::interval(Some(&GoDuration(text.into())), Duration::ZERO, "").map_err(|invalid| invalid.reason)
}

/// What all the passes share.
struct Apps {
    context: Arc<Context>,
    engine: Engine,
    store: Store<App>,
    interval: Duration,
    started: Instant,
    memories: Mutex<HashMap<Owner, reconcile::Memory>>,
}

pub async fn run(context: Arc<Context>, options: Options) {
    let (store, changes) = watch::cache::<App>(&context.client, |old, new| {
        watch::spec_change(old, new) || old.annotations() != new.annotations()
    });
    let (engine, woken) = Engine::new(Some(context.snapshots.clone()));
    let module = Arc::new(Apps {
        context: context.clone(),
        engine,
        store: store.clone(),
        interval: options.app_poll_interval,
        started: Instant::now(),
        memories: Mutex::default(),
    });
    let shared = module.clone();
    let changes = changes.inspect(move |app| shared.forget_if_gone(app));
    let woken = woken.map(|owner| ObjectRef::new(&owner.name).within(&owner.namespace));
    let controller = Controller::for_stream(changes, store).reconcile_on(woken);
    frame::drive("app", controller, context, move |app, _| {
        Box::pin(module.clone().reconcile(app))
    })
    .await;
}

impl Apps {
    async fn reconcile(self: Arc<Self>, cached: Arc<App>) -> anyhow::Result<Action> {
        let owner = Owner::of(&*cached);
        // The cache may not show our own last status yet, and an operation would then run twice.
        let apps = Objects::of::<App>(&self.context.client, &owner.namespace);
        let stored = apps.get(&owner.name).await?;
        let app = stored
            .map(|app| tidegate_api::decode::<App>(&app))
            .transpose()?;
        let Some(app) = app.filter(|app| app.metadata.deletion_timestamp.is_none()) else {
            self.forget(&owner);
            return Ok(Action::await_change());
        };
        let mut memory = self.memories.lock().remove(&owner).unwrap_or_default();
        let wait = reconcile::run(&self, &app, &mut memory).await;
        self.memories.lock().insert(owner, memory);
        self.forget_if_gone(&app);
        Ok(frame::requeue(wait?))
    }

    /// There is no finalizer: the objects of a deleted App stay as they are.
    fn forget_if_gone(&self, app: &App) {
        if self.store.get(&ObjectRef::from_obj(app)).is_none() {
            self.forget(&Owner::of(app));
        }
    }

    fn forget(&self, owner: &Owner) {
        self.engine.forget(owner);
        self.memories.lock().remove(owner);
    }
}

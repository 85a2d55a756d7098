//! Watches with the caller's rights. Unlike the evaluator's store, which needs every fact
//! before it gives any, each kind stands alone and says why it cannot be read.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::future::join_all;
use kube::core::{DynamicObject, TypeMeta};
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client};
use serde_json::json;
use tokio::sync::watch::{Receiver, Sender, channel};
use tokio::task::JoinSet;
use tokio::time::sleep;

use super::cache::{ClusterCache, Source, Update, WatchState};
use super::kind::{Entry, Kind, Kinds};
use super::options::Options;
use tidegate_clients::cluster::Objects;
use tidegate_clients::cluster::is_absent;
use tidegate_policy::Settings;

const PAGE_SIZE: u32 = 250;
/// Each watch request ends well within the client's limit on silence.
const WATCH_SECONDS: u32 = 30;
const RETRY: Duration = Duration::from_secs(2);
/// How often to see whether a kind was installed, or a right granted.
const RECHECK: Duration = Duration::from_secs(15);
const FORBIDDEN: u16 = 403;
const NOT_FOUND: u16 = 404;

#[derive(Clone)]
struct Watcher {
    kinds: Arc<Kinds>,
    client: Client,
    settings: Arc<Settings>,
    caches: Sender<Arc<ClusterCache>>,
}

/// The latest cache, and the tasks that keep it current until they are dropped.
pub(crate) fn start(options: &Options) -> (Receiver<Arc<ClusterCache>>, JoinSet<()>) {
    let dashboards = (options.modules.iter()).map(|module| (module.name(), module.dashboard()));
    let kinds = Arc::new(Kinds::new(dashboards));
    let mut empty = ClusterCache::new(kinds.clone(), options.settings.clone());
    empty.snapshot.set_image_facts(options.images.clone());
    let (caches, latest) = channel(Arc::new(empty));
    let shared = Watcher {
        kinds,
        client: options.client.clone(),
        settings: options.settings.clone(),
        caches,
    };
    let is_narrowed = !options.namespaces.is_empty();
    let mut namespaces = BTreeSet::from_iter(options.namespaces.iter().cloned());
    namespaces.extend((!is_narrowed).then(|| options.client.default_namespace().to_owned()));
    namespaces.extend(options.settings.policy_namespaces.iter().cloned());

    let mut tasks = JoinSet::new();
    for kind in shared.kinds.all() {
        // Whoever may list every history needs no copies of them, but for those of another cluster.
        let is_wanted_wide =
            kind != Kind::NamespaceFacts || !options.linked_environments.is_empty();
        let starts_wide = !is_narrowed && is_wanted_wide || !kind.is_namespaced();
        // Until its first list a kind is unread, which is not the same as empty.
        let first = namespaces.first().filter(|_| !starts_wide);
        let source = Source {
            namespace: first.cloned().unwrap_or_default(),
            ..Source::of(kind)
        };
        shared.publish(&source, Update::WatchState(WatchState::Loading));
        tasks.spawn(shared.clone().read(kind, starts_wide, namespaces.clone()));
    }
    let linked = |name: &String| Source {
        upstream: Some(name.clone()),
        ..Source::of(Kind::HISTORY)
    };
    for name in &options.linked_environments {
        let cause = format!("it is in another cluster; pass --upstream {name}=KUBECONFIG");
        shared.publish(&linked(name), Update::WatchState(WatchState::Lost(cause)));
    }
    for upstream in &options.upstreams {
        let (source, mut shared) = (linked(&upstream.environment), shared.clone());
        shared.client = upstream.client.clone();
        tasks.spawn(async move { shared.follow(source, false).await });
    }
    (latest, tasks)
}

impl Watcher {
    /// Reads a kind in the whole cluster, or if that is refused in `namespaces`.
    async fn read(self, kind: Kind, starts_wide: bool, namespaces: BTreeSet<String>) {
        if starts_wide {
            let can_narrow = kind.is_namespaced() || kind == Kind::NAMESPACE;
            self.follow(Source::of(kind), can_narrow).await;
        }
        let sources = namespaces.into_iter().map(|namespace| Source {
            namespace,
            ..Source::of(kind)
        });
        let follows = Vec::from_iter(sources.map(|source| self.follow(source, false)));
        join_all(follows).await;
    }

    async fn follow(&self, source: Source, ends_if_refused: bool) {
        self.publish(&source, Update::WatchState(WatchState::Loading));
        loop {
            let attempt = match source.kind == Kind::NAMESPACE && !source.namespace.is_empty() {
                true => self.get_namespace(&source).await,
                false => self.watch(&source).await,
            };
            let pause = match attempt {
                Ok(pause) => pause,
                Err(error) => {
                    let access = self.state_after(source.kind, error).await;
                    self.publish(&source, Update::WatchState(access.clone()));
                    match access {
                        WatchState::Refused if ends_if_refused => return,
                        WatchState::Lost(_) => RETRY,
                        _ => RECHECK,
                    }
                }
            };
            sleep(pause).await;
        }
    }

    /// Lists, then watches until that breaks, and gives the pause before the next list.
    /// Only a failed list is an error: a watch may end in the normal course.
    async fn watch(&self, source: &Source) -> kube::Result<Duration> {
        let (client, resource) = (self.client.clone(), self.kinds.resource(source.kind));
        let api = match source.namespace.as_str() {
            "" => Api::<DynamicObject>::all_with(client, &resource),
            namespace => Api::namespaced_with(client, namespace, &resource),
        };
        let read = |mut object: DynamicObject| -> Entry {
            object.metadata.managed_fields = None;
            // A list of a built-in kind leaves the type out of its items.
            object.types = Some(TypeMeta {
                api_version: resource.api_version.clone(),
                kind: resource.kind.clone(),
            });
            self.kinds
                .decode(source.kind, &json!(object), &self.settings)
        };
        let config = watcher::Config::default().page_size(PAGE_SIZE);
        let mut events = watcher::watcher(api, config.timeout(WATCH_SECONDS)).boxed();
        let mut listed = Vec::new();
        while let Some(event) = events.next().await {
            match event {
                Ok(Event::Init) => listed.clear(),
                Ok(Event::InitApply(object)) => listed.push(read(object)),
                Ok(Event::InitDone) => {
                    self.publish(source, Update::Listed(std::mem::take(&mut listed)));
                }
                Ok(Event::Apply(object)) => self.publish(source, Update::Changed(read(object))),
                Ok(Event::Delete(object)) => {
                    self.publish(source, Update::Removed(read(object).key))
                }
                Err(watcher::Error::InitialListFailed(error)) => return Err(error),
                // A caller who may list but not watch polls.
                Err(watcher::Error::WatchError(status)) if status.code == FORBIDDEN => {
                    return Ok(RECHECK);
                }
                Err(
                    watcher::Error::WatchStartFailed(kube::Error::Api(_))
                    | watcher::Error::WatchFailed(kube::Error::Api(_)),
                ) => return Ok(RECHECK),
                Err(_) => break,
            }
        }
        Ok(RETRY)
    }

    /// Polls one Namespace. A role in a namespace may get it, but never list or watch it.
    async fn get_namespace(&self, source: &Source) -> kube::Result<Duration> {
        let namespaces = Objects::new(&self.client, &self.kinds.resource(source.kind), "");
        let found = namespaces.get(&source.namespace).await?;
        let entry = found.map(|object| self.kinds.decode(source.kind, &object, &self.settings));
        self.publish(source, Update::Listed(Vec::from_iter(entry)));
        Ok(RECHECK)
    }

    async fn state_after(&self, kind: Kind, error: kube::Error) -> WatchState {
        match error {
            kube::Error::Api(status) if status.code == NOT_FOUND => WatchState::Absent,
            kube::Error::Api(status) if status.code == FORBIDDEN => {
                match is_absent(&self.client, &self.kinds.resource(kind)).await {
                    true => WatchState::Absent,
                    false => WatchState::Refused,
                }
            }
            kube::Error::Api(status) => WatchState::Lost(status.message),
            other => WatchState::Lost(anyhow::Error::from(other).root_cause().to_string()),
        }
    }

    fn publish(&self, source: &Source, update: Update) {
        (self.caches).send_if_modified(|cache| Arc::make_mut(cache).apply(source, update));
    }
}

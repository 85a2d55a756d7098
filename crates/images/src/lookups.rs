//! Makes each look-up once, however many wait for it, and keeps registries out of each other's way.

use std::collections::{BTreeMap, HashMap};
use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use futures::future::{BoxFuture, FutureExt, Shared, join_all};
use futures::{StreamExt, stream};
use parking_lot::{Mutex, RwLock};
use tidegate_cel::ImageReference;
use tidegate_clients::outbound::Outbound;
use tidegate_policy::images::{Answer, Evidence, ImageFacts, Lookup, Trust};
use tokio::sync::{Semaphore, oneshot};
use tokio::time::timeout;

use crate::cache::{Cache, Found, Key, TAG_LIFE};
use crate::connect::{Connector, Error, RegistryOptions};
use crate::gather;
use crate::signers::Signers;

/// For one registry.
pub(crate) const LOOKUPS_AT_ONCE: usize = 8;
/// For one caller and registry, so that an audit leaves room for a deploy.
const SHARE: usize = LOOKUPS_AT_ONCE / 2;
/// For one question, with its wait for a turn.
const LOOKUP_LIMIT: Duration = Duration::from_secs(30);
/// For all the questions of one caller.
const BATCH_LIMIT: Duration = Duration::from_secs(5 * 60);
/// If a caller gave up on look-ups that took this long, the tags' digests are kept for its retry.
const SLOW: Duration = Duration::from_secs(1);
const RETRY_LIFE: Duration = Duration::from_secs(2 * 60);

/// What registries have said, and the means to ask them.
pub struct Images(Arc<State>);

struct State {
    connector: Connector,
    cache: RwLock<Cache>,
    running: Mutex<HashMap<Key, Shared<BoxFuture<'static, ()>>>>,
    /// By registry, while it has a look-up.
    turns: Mutex<HashMap<String, Weak<Semaphore>>>,
}

impl Images {
    /// For a server. Nothing is read or connected to until the first look-up.
    pub fn new(options: RegistryOptions, outbound: Outbound) -> Self {
        Self::keeping(Duration::ZERO, options, outbound)
    }

    /// For a command or a dashboard, which asks no question again within `shortest_life`.
    pub fn keeping(shortest_life: Duration, options: RegistryOptions, outbound: Outbound) -> Self {
        Self(Arc::new(State {
            connector: Connector::new(options, outbound),
            cache: RwLock::new(Cache::new(shortest_life)),
            running: Mutex::default(),
            turns: Mutex::default(),
        }))
    }

    fn get<T>(&self, key: &Key, pick: fn(Found) -> Option<T>) -> Option<Answer<T>> {
        let Answer { result, is_recent } = self.0.cache.read().get(key, Instant::now())?;
        Some(Answer {
            result: result.map(pick).transpose()?,
            is_recent,
        })
    }
}

impl ImageFacts for Images {
    fn digest(&self, tagged: &ImageReference) -> Option<Answer<Arc<str>>> {
        self.get(&Key::tag(tagged), |found| match found {
            Found::Digest(digest) => Some(digest),
            _ => None,
        })
    }

    fn evidence(
        &self,
        image: &ImageReference,
        digest: &str,
        trust: &Trust,
    ) -> Option<Answer<Arc<Evidence>>> {
        self.get(
            &Key::evidence(image, digest, trust.signers),
            |found| match found {
                Found::Evidence(evidence) => Some(evidence),
                _ => None,
            },
        )
    }

    fn look_up(&self, lookups: &[Lookup]) -> Pin<Box<dyn Future<Output = ()> + Send>> {
        let (done, finished) = oneshot::channel();
        tokio::spawn(self.0.clone().run_batch(lookups.to_vec(), done));
        Box::pin(finished.map(drop))
    }
}

impl State {
    async fn run_batch(self: Arc<Self>, lookups: Vec<Lookup>, done: oneshot::Sender<()>) {
        let began = Instant::now();
        let (mut by_registry, mut tags) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        for lookup in lookups {
            if let Some(image) = ImageReference::parse(&lookup.image) {
                tags.extend(image.digest.is_empty().then(|| Key::tag(&image)));
                by_registry
                    .entry(image.registry.to_owned())
                    .or_default()
                    .push(lookup);
            }
        }
        let each = by_registry.into_values().map(|lookups| {
            stream::iter(lookups).for_each_concurrent(SHARE, |lookup| self.clone().answer(lookup))
        });
        _ = timeout(BATCH_LIMIT, join_all(each)).await;

        // The caller reads every tag again, and the quick ones must not have expired by then.
        let is_late = done.is_closed() && began.elapsed() > SLOW;
        let until = Instant::now() + if is_late { RETRY_LIFE } else { TAG_LIFE };
        let since = began.checked_sub(TAG_LIFE).unwrap_or(began);
        let mut cache = self.cache.write();
        tags.iter().for_each(|tag| cache.prolong(tag, since, until));
    }

    async fn answer(self: Arc<Self>, Lookup { image, trust }: Lookup) {
        let Some(image) = ImageReference::parse(&image) else {
            return;
        };
        let digest = match image.digest {
            "" => {
                let key = Key::tag(&image);
                self.once(&key, None).await;
                let answer = self.cache.read().get(&key, Instant::now());
                match answer.map(|answer| answer.result) {
                    Some(Ok(Found::Digest(digest))) => digest,
                    _ => return,
                }
            }
            digest => digest.into(),
        };
        if let Some(trust) = trust {
            self.once(&Key::evidence(&image, &digest, trust.signers), Some(trust))
                .await;
        }
    }

    /// Ends when the cache has a recent answer. The asking is a task of its own, which no caller ends.
    fn once(self: &Arc<Self>, key: &Key, trust: Option<Arc<Trust>>) -> BoxFuture<'static, ()> {
        let mut running = self.running.lock();
        if self
            .cache
            .read()
            .get(key, Instant::now())
            .is_some_and(|answer| answer.is_recent)
        {
            return async {}.boxed();
        }
        let start = || {
            tokio::spawn(self.clone().ask(key.clone(), trust))
                .map(drop)
                .boxed()
                .shared()
        };
        running
            .entry(key.clone())
            .or_insert_with(start)
            .clone()
            .boxed()
    }

    async fn ask(self: Arc<Self>, key: Key, trust: Option<Arc<Trust>>) {
        let began = Instant::now();
        let fetch = std::panic::AssertUnwindSafe(self.fetch(&key, trust.as_deref())).catch_unwind();
        let found = match timeout(LOOKUP_LIMIT, fetch).await {
            Ok(Ok(Ok(found))) => found,
            Ok(Ok(Err(error))) => Found::Failure(error.to_string().into()),
            Ok(Err(_)) => Found::Failure("the look-up failed unexpectedly".into()),
            Err(_) => Found::Failure(Error::Slow(LOOKUP_LIMIT).to_string().into()),
        };
        let (image, took) = (key.reference(), began.elapsed());
        match &found {
            Found::Failure(cause) => tracing::warn!(image, %cause, "cannot look up an image"),
            _ => tracing::debug!(image, ?took, "looked up an image"),
        }
        let mut running = self.running.lock();
        running.remove(&key);
        self.cache.write().put(key, found, took, Instant::now());
    }

    async fn fetch(&self, key: &Key, trust: Option<&Trust>) -> Result<Found, Error> {
        let image = ImageReference::parse(key.reference());
        let image = image.ok_or(tidegate_clients::registry::Error::Name)?;
        let turns = self.turns_of(image.registry);
        let _turn = turns.acquire().await;
        let mut repository = self.connector.open(&image).await?;
        let Some(trust) = trust else {
            return Ok(Found::Digest(repository.resolve(image.tag).await?.into()));
        };
        let signers = Arc::new(Signers::new(&trust.spec)?);
        let evidence = gather::evidence(&mut repository, image.digest, signers).await?;
        Ok(Found::Evidence(Arc::new(evidence)))
    }

    fn turns_of(&self, registry: &str) -> Arc<Semaphore> {
        let mut all = self.turns.lock();
        all.get(registry)
            .and_then(Weak::upgrade)
            .unwrap_or_else(|| {
                let turns = Arc::new(Semaphore::new(LOOKUPS_AT_ONCE));
                all.retain(|_, turns| turns.strong_count() > 0);
                all.insert(registry.to_owned(), Arc::downgrade(&turns));
                turns
            })
    }
}

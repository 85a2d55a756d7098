//! An App's source: its newest revision, and the objects of any revision.
//!
//! Both are cached, so a reconcile that a pod's health started fetches and renders nothing.

use std::io::Read;
use std::sync::Arc;
use std::time::{Duration, Instant};

use flate2::Compression;
use flate2::bufread::{DeflateDecoder, DeflateEncoder};
use kube::ResourceExt;
use serde_json::json;
use sha2::{Digest, Sha256};
use tokio::sync::{Semaphore, SemaphorePermit};

use super::error::SyncError;
use super::image;
use super::manifests::{ChartInput, Checkout, Manifests};
use super::state::SharedState;
use tidegate_api::wardn::{App, GitSource, ImageSource, REFRESH};
use tidegate_clients::login::Login;
use tidegate_clients::{git, registry};
use tidegate_delivery::engine::Cluster;

/// The bytes that all Apps' compressed renders share. One that finds no room is made afresh
/// each time.
static CACHE_BYTES: Semaphore = Semaphore::const_new(32 << 20);
/// Each checkout is a copy of a repository on disk.
static CHECKOUTS: Semaphore = Semaphore::const_new(4);

/// What one App's next reconcile can reuse. Losing it is harmless.
#[derive(Default)]
pub(crate) struct Cache {
    poll: Option<Poll>,
    render: Option<Render>,
}

impl Cache {
    pub(crate) fn forget_poll(&mut self) {
        self.poll = None;
    }

    pub(crate) fn forget_render(&mut self) {
        self.render = None;
    }
}

struct Poll {
    inputs: String,
    newest: Result<String, SyncError>,
    expires: Instant,
}

struct Render {
    inputs: String,
    packed: Result<(Vec<u8>, SemaphorePermit<'static>), SyncError>,
}

pub(crate) struct Source<'a> {
    pub shared: &'a SharedState,
    pub app: &'a App,
    pub cache: &'a mut Cache,
    /// Whether someone has just changed the App or announced a push, so no earlier answer will do.
    pub is_fresh: bool,
    /// How long a failure to fetch stands before the next try.
    pub retry_delay: Duration,
    /// When the source is next to be polled.
    pub due: Instant,
}

impl Source<'_> {
    /// The commit at the head of the branch, or `tag` with any digest that is followed.
    pub(crate) async fn newest(&mut self, tag: &str) -> Result<String, SyncError> {
        let app = self.app;
        let refresh = app.annotations().get(REFRESH);
        let inputs = digest(&json!([app.uid(), app.metadata.generation, refresh, tag]));
        let is_current =
            |cached: &&Poll| cached.inputs == inputs && cached.expires > Instant::now();
        if let Some(poll) = self.cache.poll.as_ref().filter(is_current) {
            self.due = poll.expires;
            return poll.newest.clone();
        }
        let (address, newest) = match (&app.spec.source.git, &app.spec.source.image) {
            (Some(git), _) => (&*git.repo_url, self.head(git).await),
            (_, Some(image)) if image.follows() && !tag.contains('@') => {
                (&*image.repository, self.follow(image, tag).await)
            }
            _ => ("", Ok(tag.to_owned())),
        };
        let left = self.shared.interval - self.since_tick(address);
        let wait = if newest.is_ok() {
            left
        } else {
            left.min(self.retry_delay)
        };
        self.due = Instant::now() + wait;
        self.cache.poll = Some(Poll {
            inputs,
            newest: newest.clone(),
            expires: self.due,
        });
        newest
    }

    /// The whole name of a revision that a person gave.
    pub(crate) async fn resolve(&self, revision: &str) -> Result<String, SyncError> {
        match &self.app.spec.source.git {
            Some(git) => Ok(self.repository(git).await?.commit(revision).await?),
            None => Ok(revision.into()),
        }
    }

    pub(crate) async fn manifests(
        &mut self,
        revision: &str,
        cluster: &Cluster,
        mut chart: ChartInput,
    ) -> Result<Manifests, SyncError> {
        let (app, spec) = (self.app, &self.app.spec);
        let Some(git) = &spec.source.git else {
            let made = (spec.source.image.iter())
                .flat_map(|source| image::objects(&app.name_any(), source, revision));
            return Ok(Manifests {
                objects: made.collect(),
                ..Manifests::default()
            });
        };
        let inputs = digest(&json!([app.uid(), git, spec.destination, revision]));
        match self
            .cache
            .render
            .as_ref()
            .map(|render| (render.inputs == inputs, &render.packed))
        {
            Some((is_same, Ok((packed, _)))) => {
                let known = unpack(packed)?;
                // A rendering that still waits to be delivered follows what it looked up.
                let is_stale = match &known.rendering {
                    Some((key, rendered)) if !chart.stored.contains(key) => {
                        rendered.lookups.are_stale(&cluster.client).await
                    }
                    _ => false,
                };
                if is_same && !is_stale {
                    return Ok(known);
                }
                chart.earlier.extend(
                    known
                        .rendering
                        .filter(|_| !is_stale)
                        .map(|(_, rendered)| rendered),
                );
            }
            Some((true, Err(error))) if !self.is_fresh => return Err(error.clone()),
            _ => {}
        }
        self.cache.render = None;
        let rendered = Box::pin(self.render(git, revision, cluster, &chart)).await;
        let packed = match &rendered {
            Ok(manifests) => pack(manifests).map(Ok),
            Err(error) => error.is_in_source().then(|| Err(error.clone())),
        };
        self.cache.render = packed.map(|packed| Render { inputs, packed });
        rendered
    }

    /// A hash of the objects of a revision. `None` when its files are broken. The rendering is added
    /// to `chart`, so that another revision of the same chart gets the same hash.
    pub(crate) async fn content_hash(
        &mut self,
        revision: &str,
        cluster: &Cluster,
        chart: &mut ChartInput,
    ) -> Result<Option<String>, SyncError> {
        let kept = self.cache.render.take();
        let manifests = self.manifests(revision, cluster, chart.clone()).await;
        self.cache.render = kept;
        match manifests {
            Ok(manifests) => {
                chart
                    .earlier
                    .extend(manifests.rendering.map(|(_, rendered)| rendered));
                Ok(Some(digest(
                    &[manifests.objects, manifests.hooks].concat().into(),
                )))
            }
            Err(error) if error.is_in_source() => Ok(None),
            Err(error) => Err(error),
        }
    }

    async fn render(
        &self,
        git: &GitSource,
        commit: &str,
        cluster: &Cluster,
        chart: &ChartInput,
    ) -> Result<Manifests, SyncError> {
        let repository = self.repository(git).await?;
        let commit = repository.commit(commit).await?;
        let _permit = CHECKOUTS.acquire().await;
        let folder = repository.checkout(&commit).await?;
        let checkout = Checkout {
            root: folder.path(),
            app: self.app,
            git,
            chart,
        };
        let rendered = checkout
            .render(&self.shared.context.outbound, cluster)
            .await;
        tokio::task::spawn_blocking(|| drop(folder));
        rendered
    }

    async fn head(&self, git: &GitSource) -> Result<String, SyncError> {
        let repository = self.repository(git).await?;
        let max_age = match self.is_fresh {
            true => Duration::ZERO,
            false => self.since_tick(&git.repo_url),
        };
        Ok(repository.revision(&git.branch, max_age).await?)
    }

    async fn follow(&self, image: &ImageSource, tag: &str) -> Result<String, SyncError> {
        // The pull Secret is in the destination, which may be none of the App's business.
        let destination = &self.app.spec.destination;
        let is_beside = destination.cluster.is_empty()
            && self.app.metadata.namespace.as_ref() == Some(&destination.namespace);
        let secret = match image.registry_ref.as_str() {
            "" if is_beside => image.pull_secret_ref.as_str(),
            name => name,
        };
        let (outbound, login) = (&self.shared.context.outbound, self.login(secret).await?);
        let mut repository = registry::Repository::new(outbound, &image.repository, &login)?;
        Ok(format!("{tag}@{}", repository.digest(tag).await?))
    }

    async fn repository(&self, git: &GitSource) -> Result<Arc<git::Repository>, SyncError> {
        let login = self.login(&git.credential_ref).await?;
        Ok(self.shared.context.git.open(&git.repo_url, &login).await?)
    }

    async fn login(&self, secret: &str) -> Result<Login, SyncError> {
        let namespace = self.app.namespace().unwrap_or_default();
        let secret = Some(secret).filter(|name| !name.is_empty());
        Ok(Login::read(&self.shared.context.client, &namespace, secret).await?)
    }

    /// The time since `address` was last due to be polled.
    ///
    /// All the Apps of one address poll at the same moment of each interval, so that one fetch
    /// serves them. Different addresses have different moments.
    fn since_tick(&self, address: &str) -> Duration {
        let sum = Sha256::digest(address);
        let share = f64::from(u16::from_be_bytes([sum[0], sum[1]])) / f64::from(u16::MAX);
        let interval = self.shared.interval;
        let clock = self.shared.started.elapsed() + interval.mul_f64(share);
        Duration::from_nanos((clock.as_nanos() % interval.as_nanos()) as u64)
    }
}

pub(crate) fn digest(value: &serde_json::Value) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(value.to_string())))
}

/// Compresses a render for the cache. `None` when there is no room to keep it.
fn pack(manifests: &Manifests) -> Option<(Vec<u8>, SemaphorePermit<'static>)> {
    let (plain, mut packed) = (serde_json::to_vec(manifests).ok()?, Vec::new());
    let mut encoder = DeflateEncoder::new(&*plain, Compression::fast());
    encoder.read_to_end(&mut packed).ok()?;
    packed.shrink_to_fit();
    let permit = CACHE_BYTES
        .try_acquire_many(packed.len().try_into().ok()?)
        .ok()?;
    Some((packed, permit))
}

fn unpack(packed: &[u8]) -> Result<Manifests, SyncError> {
    let mut plain = Vec::new();
    DeflateDecoder::new(packed).read_to_end(&mut plain)?;
    serde_json::from_slice(&plain).map_err(SyncError::render)
}

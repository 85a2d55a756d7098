//! Leader election on a Lease.
//!
//! Every write is conditional on the version last read, so two candidates cannot both win. Expiry
//! is timed on each process's own monotonic clock, so clocks that disagree do no harm.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::api::{Api, ObjectMeta, PostParams};
use tokio::time::{Instant, sleep, timeout, timeout_at};

/// Why a leader must stop.
#[derive(Debug, thiserror::Error)]
pub enum Lost {
    #[error("lost the lease to {0}")]
    Taken(String),
    #[error("could not renew the lease in time")]
    Expired,
}

/// One process's part in an election.
pub struct Candidate {
    api: Api<Lease>,
    name: String,
    identity: String,
    duration: Duration,
    /// The Lease as last read, and when it was first read in that state.
    seen: Option<(LeaseSpec, Instant)>,
    /// When the last successful claim was sent.
    renewed: Instant,
}

enum Claim {
    Won,
    HeldBy(String),
}

impl Candidate {
    pub fn new(api: Api<Lease>, name: &str, identity: &str, duration: Duration) -> Self {
        Self {
            api,
            name: name.to_owned(),
            identity: identity.to_owned(),
            duration,
            seen: None,
            renewed: Instant::now(),
        }
    }

    /// Waits until this process leads.
    pub async fn acquire(&mut self) {
        loop {
            match timeout(self.renew_deadline(), self.claim()).await {
                Ok(Ok(Claim::Won)) => return,
                Ok(Ok(Claim::HeldBy(_))) => {}
                Ok(Err(kube::Error::Api(status))) if status.code == 409 => {}
                Ok(Err(error)) => tracing::warn!(%error, "cannot claim the lease"),
                Err(_) => tracing::warn!("claiming the lease timed out"),
            }
            sleep(self.retry_period()).await;
        }
    }

    /// Renews the Lease for as long as it can.
    pub async fn hold(&mut self) -> Lost {
        loop {
            let (deadline, retry_period) =
                (self.renewed + self.renew_deadline(), self.retry_period());
            let renewal = async {
                sleep(retry_period).await;
                self.claim().await
            };
            match timeout_at(deadline, renewal).await {
                Ok(Ok(Claim::Won)) => {}
                Ok(Ok(Claim::HeldBy(other))) => return Lost::Taken(other),
                Ok(Err(error)) => tracing::warn!(%error, "cannot renew the lease"),
                Err(_) => return Lost::Expired,
            }
        }
    }

    /// Gives the Lease up, so that a standby need not wait for it to expire.
    pub async fn release(self) {
        let release = async {
            let mut lease = self.api.get(&self.name).await?;
            let spec = lease.spec.get_or_insert_default();
            if spec.holder_identity.take().as_ref() == Some(&self.identity) {
                let params = PostParams::default();
                self.api.replace(&self.name, &params, &lease).await?;
            }
            kube::Result::<()>::Ok(())
        };
        if !matches!(timeout(self.renew_deadline(), release).await, Ok(Ok(()))) {
            tracing::warn!("could not release the lease; it will expire");
        }
    }

    /// How long a leader acts on one renewal. The rest of the duration is its time to stop.
    fn renew_deadline(&self) -> Duration {
        self.duration * 2 / 3
    }

    fn retry_period(&self) -> Duration {
        self.duration / 8
    }

    async fn claim(&mut self) -> kube::Result<Claim> {
        let started = Instant::now();
        let stored = self.api.get_opt(&self.name).await?;
        let exists = stored.is_some();
        let mut lease = stored.unwrap_or_else(|| Lease {
            metadata: ObjectMeta {
                name: Some(self.name.clone()),
                ..ObjectMeta::default()
            },
            spec: None,
        });
        let spec = lease.spec.get_or_insert_default();
        let now = MicroTime(Timestamp::now());
        if spec.holder_identity.as_ref() != Some(&self.identity) {
            if let Some(holder) = self.live_holder(spec) {
                return Ok(Claim::HeldBy(holder));
            }
            spec.holder_identity = Some(self.identity.clone());
            spec.acquire_time = Some(now.clone());
            spec.lease_transitions =
                Some(spec.lease_transitions.map_or(0, |n| n.saturating_add(1)));
        }
        spec.renew_time = Some(now);
        spec.lease_duration_seconds = Some(self.duration.as_secs_f64().ceil() as i32);
        let params = PostParams::default();
        if exists {
            self.api.replace(&self.name, &params, &lease).await?;
        } else {
            self.api.create(&params, &lease).await?;
        }
        self.renewed = started;
        Ok(Claim::Won)
    }

    /// The holder, unless the Lease has not changed for its whole duration.
    fn live_holder(&mut self, spec: &LeaseSpec) -> Option<String> {
        let holder = spec.holder_identity.clone().filter(|id| !id.is_empty())?;
        self.seen.take_if(|(seen, _)| seen != spec);
        let (_, since) = self
            .seen
            .get_or_insert_with(|| (spec.clone(), Instant::now()));
        let seconds = spec.lease_duration_seconds.unwrap_or(0).unsigned_abs();
        (since.elapsed() < Duration::from_secs(seconds.into())).then_some(holder)
    }
}

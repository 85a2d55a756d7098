//! The controller's Prometheus metrics. No label value comes from a tenant.

use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

type Label = (&'static str, &'static str);

#[derive(Clone)]
pub struct Metrics {
    pub leader: Gauge,
    reconciles: Family<[Label; 2], Counter>,
    durations: Family<[Label; 1], Histogram>,
    notifications: Family<[(&'static str, String); 2], Counter>,
}

impl Metrics {
    pub fn register(registry: &mut Registry) -> Self {
        let metrics = Self {
            leader: Gauge::default(),
            reconciles: Family::default(),
            notifications: Family::default(),
            durations: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(0.001, 4.0, 9))
            }),
        };
        registry.register(
            "controller_leader",
            "1 while this replica holds the Lease",
            metrics.leader.clone(),
        );
        registry.register(
            "reconciles",
            "Reconciles by controller and result",
            metrics.reconciles.clone(),
        );
        registry.register(
            "reconcile_duration_seconds",
            "How long a reconcile took",
            metrics.durations.clone(),
        );
        registry.register(
            "record_notifications",
            "Entries of the record that were sent to a receiver, failed or were dropped",
            metrics.notifications.clone(),
        );
        metrics
    }

    pub(crate) fn count_notification(&self, receiver: &str, result: &str) {
        let labels = [("receiver", receiver.into()), ("result", result.into())];
        self.notifications.get_or_create(&labels).inc();
    }

    pub(crate) fn record(&self, controller: &'static str, result: &'static str, took: Duration) {
        let controller = ("controller", controller);
        self.reconciles
            .get_or_create(&[controller, ("result", result)])
            .inc();
        self.durations
            .get_or_create(&[controller])
            .observe(took.as_secs_f64());
    }
}

//! Prometheus metrics whose labels cannot grow with what users send.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::info::Info;
use prometheus_client::registry::Registry;

/// A registry whose metrics are named `tidegate_*`.
pub fn registry() -> Registry {
    let mut registry = Registry::with_prefix("tidegate");
    let build = Info::new([("version", env!("CARGO_PKG_VERSION"))]);
    registry.register("build", "The running version", build);
    registry
}

/// Registers a counter with one label, and returns a series for each of its
/// `values`. All are exported from the start, so that `rate()` sees the first event.
pub fn counters<const N: usize>(
    registry: &mut Registry,
    name: &str,
    help: &str,
    label: &'static str,
    values: [&'static str; N],
) -> [Counter; N] {
    let family = Family::<[(&str, &str); 1], Counter>::default();
    registry.register(name, help, family.clone());
    values.map(|value| family.get_or_create_owned(&[(label, value)]))
}

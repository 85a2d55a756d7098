//! What the evaluator counts. No label's value is one that a team can choose.

use std::collections::HashSet;
use std::fmt;

use jiff::Timestamp;
use parking_lot::Mutex;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;

use tidegate_policy::{Decision, FactKind, Gate, Outcome, Scope};
use tidegate_runtime::facts::SnapshotStore;
use tidegate_runtime::metrics::counters;

/// A series outlives its gate, so past this many gates, new ones get an empty `gate` label.
const MAX_NAMED_GATES: usize = 200;

pub(super) struct Metrics {
    pub inline: Counter,
    pub pooled: Counter,
    failures: Family<[(&'static str, String); 4], Counter>,
    named: Mutex<HashSet<String>>,
}

impl Metrics {
    pub(super) fn new(snapshots: &SnapshotStore, registry: &mut Registry) -> Self {
        let help = "Evaluations, by whether they were too long for an I/O thread";
        let [inline, pooled] = counters(registry, "evaluations", help, "lane", ["inline", "pool"]);
        let failures = Family::default();
        let help = "Times that a gate did not pass a write";
        registry.register("gate_failures", help, failures.clone());
        registry.register_collector(Box::new(SnapshotGauges(snapshots.clone())));
        Self {
            inline,
            pooled,
            failures,
            named: Mutex::default(),
        }
    }

    pub(super) fn record(&self, decision: &Decision) {
        for result in &decision.results {
            let outcome = match result.outcome {
                Outcome::Pass | Outcome::Deferred | Outcome::Unknown | Outcome::NotApplicable => {
                    continue;
                }
                Outcome::Fail => "fail",
                Outcome::Error => "error",
                Outcome::Overridden => "overridden",
                Outcome::Excepted => "excepted",
            };
            let labels = [
                ("gate", self.label(&result.gate).to_owned()),
                ("scope", result.gate.scope.to_string()),
                ("mode", result.mode.to_string()),
                ("result", outcome.to_owned()),
            ];
            self.failures.get_or_create(&labels).inc();
        }
    }

    fn label<'a>(&self, gate: &'a Gate) -> &'a str {
        if gate.scope != Scope::Org {
            return "";
        }
        let mut named = self.named.lock();
        if named.len() < MAX_NAMED_GATES {
            named.insert(gate.name.clone());
        }
        if named.contains(&gate.name) {
            &gate.name
        } else {
            ""
        }
    }
}

/// Read from the snapshot at each scrape.
struct SnapshotGauges(SnapshotStore);

impl fmt::Debug for SnapshotGauges {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SnapshotGauges")
    }
}

impl Collector for SnapshotGauges {
    fn encode(&self, mut out: DescriptorEncoder) -> fmt::Result {
        const GAUGE: MetricType = MetricType::Gauge;
        let snapshot = self.0.snapshot();
        let help = "1 once every gate and fact has been read.";
        let ready = out.encode_descriptor("snapshot_ready", help, None, GAUGE)?;
        ConstGauge::new(i64::from(snapshot.is_some())).encode(ready)?;
        let Some(snapshot) = snapshot else {
            return Ok(());
        };

        let mut gates = out.encode_descriptor("snapshot_gates", "Gates in force.", None, GAUGE)?;
        for scope in [Scope::Org, Scope::Team] {
            let count = snapshot.gates().filter(|gate| gate.scope == scope).count();
            let labels = [("scope", scope.to_string())];
            ConstGauge::new(count as u64).encode(gates.encode_family(&labels)?)?;
        }

        let confirmed = FactKind::ALL.map(|kind| snapshot.confirmed_at(kind));
        let oldest = confirmed.into_iter().flatten().min();
        let age = oldest.map(|at| Timestamp::now().duration_since(at));
        for (name, help, seconds) in [
            (
                "snapshot_age_seconds",
                "Time since the least current watch was confirmed.",
                age.unwrap_or_default(),
            ),
            (
                "snapshot_max_age_seconds",
                "The age past which releases are denied.",
                snapshot.settings().max_staleness,
            ),
        ] {
            let gauge = out.encode_descriptor(name, help, None, GAUGE)?;
            ConstGauge::new(seconds.as_secs_f64()).encode(gauge)?;
        }
        Ok(())
    }
}

//! Keptn's Prometheus metrics. No family grows past [`MAX_SERIES`].

use std::collections::{BTreeMap, HashSet};
use std::fmt;

use jiff::Timestamp;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::DescriptorEncoder;
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use super::cache::{Cache, SharedCache};
use super::key::Kind;
use super::objects::AppVersion;
use super::report::{Completion, Labels, labels};
use tidegate_api::keptn::*;

const MAX_SERIES: usize = 2000;
const TIMED: [&str; 4] = ["app", "deployment", "task", "evaluation"];

struct Counters {
    counts: Family<Labels, Counter>,
    durations: Family<Labels, Histogram>,
    series: HashSet<Labels>,
}

pub(crate) struct Metrics(BTreeMap<&'static str, Counters>);

impl Metrics {
    /// Registers every `keptn_*` metric. `registry` must have no prefix.
    pub(crate) fn register(registry: &mut Registry, cache: SharedCache) -> Self {
        registry.register_collector(Box::new(Gauges(cache)));
        let counters = |noun| {
            let counters = Counters {
                counts: Family::default(),
                durations: Family::new_with_constructor(|| {
                    Histogram::new(exponential_buckets(1.0, 3.0, 9))
                }),
                series: HashSet::new(),
            };
            registry.register(
                format!("keptn_{noun}_count"),
                "How many have ended",
                counters.counts.clone(),
            );
            if TIMED.contains(&noun) {
                registry.register(
                    format!("keptn_{noun}_duration"),
                    "Seconds from start to end",
                    counters.durations.clone(),
                );
            }
            (noun, counters)
        };
        Self(
            TIMED
                .into_iter()
                .chain(["promotion"])
                .map(counters)
                .collect(),
        )
    }

    pub(crate) fn record(
        &mut self,
        Completion {
            noun,
            mut labels,
            took,
        }: Completion,
    ) {
        let Some(counters) = self.0.get_mut(noun) else {
            return;
        };
        if counters.series.len() < MAX_SERIES {
            counters.series.insert(labels.clone());
        } else if !counters.series.contains(&labels) {
            for (_, value) in labels
                .iter_mut()
                .filter(|(key, _)| !key.ends_with("_status"))
            {
                *value = "other".into();
            }
        }
        counters.counts.get_or_create(&labels).inc();
        if let Some(took) = took {
            counters
                .durations
                .get_or_create(&labels)
                .observe(took.as_secs_f64());
        }
    }
}

/// Read from the objects at each scrape, so a series goes when its object does.
struct Gauges(SharedCache);

impl fmt::Debug for Gauges {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Gauges")
    }
}

type Series = BTreeMap<Labels, i64>;

impl Collector for Gauges {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let families = gauges(&self.0.lock());
        for (name, help, series) in families {
            let mut family = encoder.encode_descriptor(&name, help, None, MetricType::Gauge)?;
            for (labels, value) in series.iter().take(MAX_SERIES) {
                family.encode_family(labels)?.encode_gauge(value)?;
            }
        }
        Ok(())
    }
}

/// A version of an app or a workload.
struct VersionSummary<'a> {
    namespace: &'a str,
    name: &'a str,
    version: &'a str,
    previous: &'a str,
    progress: &'a Progress,
}

fn gauges(cache: &Cache) -> Vec<(String, &'static str, Series)> {
    let apps = cache.all::<AppVersion>(Kind::KeptnAppVersion).filter_map(
        |AppVersion { object, .. }| {
            Some(VersionSummary {
                namespace: object.metadata.namespace.as_deref()?,
                name: &object.spec.app_name,
                version: &object.spec.version,
                previous: &object.spec.previous_version,
                progress: object.status.as_ref()?,
            })
        },
    );
    let workloads = cache
        .all::<KeptnWorkloadVersion>(Kind::KeptnWorkloadVersion)
        .filter_map(|object| {
            Some(VersionSummary {
                namespace: object.metadata.namespace.as_deref()?,
                name: &object.spec.workload_name,
                version: &object.spec.workload.version,
                previous: &object.spec.previous_version,
                progress: object.status.as_ref()?,
            })
        });
    let tasks = (cache.all::<KeptnTask>(Kind::KeptnTask))
        .filter(|task| {
            task.status
                .as_ref()
                .is_none_or(|status| !status.status.is_final())
        })
        .map(|task| {
            labels(
                "task",
                &[
                    ("name", &task.spec.task_definition),
                    ("type", &task.spec.check_type),
                ],
            )
        });
    let evaluations = (cache.all::<KeptnEvaluation>(Kind::KeptnEvaluation))
        .filter(|evaluation| {
            evaluation
                .status
                .as_ref()
                .is_none_or(|status| !status.overall_status.is_final())
        })
        .map(|evaluation| {
            labels(
                "evaluation",
                &[
                    ("name", &evaluation.spec.evaluation_definition),
                    ("type", &evaluation.spec.check_type),
                ],
            )
        });
    let mut families = vec![active("task", tasks), active("evaluation", evaluations)];
    families.extend(version_gauges("app", "app", &apps.collect::<Vec<_>>()));
    families.extend(version_gauges(
        "deployment",
        "workload",
        &workloads.collect::<Vec<_>>(),
    ));
    families
}

fn active(noun: &str, each: impl Iterator<Item = Labels>) -> (String, &'static str, Series) {
    let mut series = Series::new();
    each.for_each(|labels| *series.entry(labels).or_default() += 1);
    (
        format!("keptn_{noun}_active"),
        "How many are under way",
        series,
    )
}

fn version_gauges(
    noun: &str,
    label: &str,
    runs: &[VersionSummary],
) -> [(String, &'static str, Series); 3] {
    let describe = |run: &VersionSummary| {
        let VersionSummary {
            namespace,
            name,
            version,
            previous,
            ..
        } = *run;
        labels(
            label,
            &[
                ("name", name),
                ("namespace", namespace),
                ("version", version),
                ("previousversion", previous),
            ],
        )
    };
    let mut ended: Vec<_> = runs
        .iter()
        .filter_map(|run| Some((run.progress.end_time?, run)))
        .collect();
    ended.sort_by_key(|(end, _)| *end);
    let ends: BTreeMap<_, _> = ended
        .iter()
        .map(|(end, run)| ((run.namespace, run.name, run.version), *end))
        .collect();
    let latest: BTreeMap<_, _> = ended
        .iter()
        .map(|&(end, run)| ((run.namespace, run.name), (end, run)))
        .collect();
    let since = |start: &dyn Fn(&VersionSummary) -> Option<Timestamp>| -> Series {
        let seconds = |&(end, run): &(Timestamp, &VersionSummary)| {
            Some((describe(run), start(run)?.duration_until(end).as_secs()))
        };
        latest.values().filter_map(seconds).collect()
    };
    [
        active(
            noun,
            runs.iter()
                .filter(|run| !run.progress.status.is_final())
                .map(describe),
        ),
        (
            format!("keptn_{noun}_deploymentduration"),
            "Seconds that the last version took",
            since(&|run| run.progress.start_time),
        ),
        (
            format!("keptn_{noun}_deploymentinterval"),
            "Seconds between the ends of the last two versions",
            since(&|run| ends.get(&(run.namespace, run.name, run.previous)).copied()),
        ),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_past_the_limit_share_one_series() {
        let mut registry = Registry::default();
        let mut counts = Metrics::register(&mut registry, SharedCache::default());
        for index in 0..MAX_SERIES + 50 {
            let completion = Completion::check(
                "task",
                &format!("\"{index}\n"),
                "pre",
                State::Failed,
                Default::default(),
            );
            counts.record(Completion {
                took: None,
                ..completion
            });
        }
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &registry).unwrap();
        let series: Vec<_> = text
            .lines()
            .filter(|line| line.starts_with("keptn_task_count_total{"))
            .collect();
        assert_eq!(series.len(), MAX_SERIES + 1);
        assert!(
            series
                .iter()
                .any(|line| line.contains("\"other\"") && line.ends_with("\"Failed\"} 50"))
        );
    }
}

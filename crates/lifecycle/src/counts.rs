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

use super::Shared;
use super::objects::AppVersion;
use super::report::{Ending, Labels, labels};
use super::world::{Kind, World};
use tidegate_api::keptn::*;

const MAX_SERIES: usize = 2000;
const TIMED: [&str; 4] = ["app", "deployment", "task", "evaluation"];

struct Tally {
    counts: Family<Labels, Counter>,
    durations: Family<Labels, Histogram>,
    series: HashSet<Labels>,
}

pub struct Counts(BTreeMap<&'static str, Tally>);

impl Counts {
    /// `registry` must have no prefix.
    pub fn register(registry: &mut Registry, world: Shared) -> Self {
        registry.register_collector(Box::new(Gauges(world)));
        let tally = |noun| {
            let tally = Tally {
                counts: Family::default(),
                durations: Family::new_with_constructor(|| {
                    Histogram::new(exponential_buckets(1.0, 3.0, 9))
                }),
                series: HashSet::new(),
            };
            registry.register(
                format!("keptn_{noun}_count"),
                "How many have ended",
                tally.counts.clone(),
            );
            if TIMED.contains(&noun) {
                registry.register(
                    format!("keptn_{noun}_duration"),
                    "Seconds from start to end",
                    tally.durations.clone(),
                );
            }
            (noun, tally)
        };
        Self(TIMED.into_iter().chain(["promotion"]).map(tally).collect())
    }

    pub fn record(
        &mut self,
        Ending {
            noun,
            mut labels,
            took,
        }: Ending,
    ) {
        let Some(tally) = self.0.get_mut(noun) else {
            return;
        };
        if tally.series.len() < MAX_SERIES {
            tally.series.insert(labels.clone());
        } else if !tally.series.contains(&labels) {
            for (_, value) in labels
                .iter_mut()
                .filter(|(key, _)| !key.ends_with("_status"))
            {
                *value = "other".into();
            }
        }
        tally.counts.get_or_create(&labels).inc();
        if let Some(took) = took {
            tally
                .durations
                .get_or_create(&labels)
                .observe(took.as_secs_f64());
        }
    }
}

/// Read from the objects at each scrape, so a series goes when its object does.
struct Gauges(Shared);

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
struct Run<'a> {
    namespace: &'a str,
    name: &'a str,
    version: &'a str,
    previous: &'a str,
    progress: &'a Progress,
}

fn gauges(world: &World) -> Vec<(String, &'static str, Series)> {
    let apps = world.all::<AppVersion>(Kind::KeptnAppVersion).filter_map(
        |AppVersion { object, .. }| {
            Some(Run {
                namespace: object.metadata.namespace.as_deref()?,
                name: &object.spec.app_name,
                version: &object.spec.version,
                previous: &object.spec.previous_version,
                progress: object.status.as_ref()?,
            })
        },
    );
    let workloads = world
        .all::<KeptnWorkloadVersion>(Kind::KeptnWorkloadVersion)
        .filter_map(|object| {
            Some(Run {
                namespace: object.metadata.namespace.as_deref()?,
                name: &object.spec.workload_name,
                version: &object.spec.workload.version,
                previous: &object.spec.previous_version,
                progress: object.status.as_ref()?,
            })
        });
    let tasks = (world.all::<KeptnTask>(Kind::KeptnTask))
        .filter(|it| it.status.as_ref().is_none_or(|it| !it.status.is_final()))
        .map(|it| {
            labels(
                "task",
                &[
                    ("name", &it.spec.task_definition),
                    ("type", &it.spec.check_type),
                ],
            )
        });
    let evaluations = (world.all::<KeptnEvaluation>(Kind::KeptnEvaluation))
        .filter(|it| {
            it.status
                .as_ref()
                .is_none_or(|it| !it.overall_status.is_final())
        })
        .map(|it| {
            labels(
                "evaluation",
                &[
                    ("name", &it.spec.evaluation_definition),
                    ("type", &it.spec.check_type),
                ],
            )
        });
    let mut families = vec![active("task", tasks), active("evaluation", evaluations)];
    families.extend(of_runs("app", "app", &apps.collect::<Vec<_>>()));
    families.extend(of_runs(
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

fn of_runs(noun: &str, label: &str, runs: &[Run]) -> [(String, &'static str, Series); 3] {
    let describe = |run: &Run| {
        let Run {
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
    let since = |start: &dyn Fn(&Run) -> Option<Timestamp>| -> Series {
        let seconds = |&(end, run): &(Timestamp, &Run)| {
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
        let mut counts = Counts::register(&mut registry, Shared::default());
        for index in 0..MAX_SERIES + 50 {
            let ending = Ending::check(
                "task",
                &format!("\"{index}\n"),
                "pre",
                State::Failed,
                Default::default(),
            );
            counts.record(Ending {
                took: None,
                ..ending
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

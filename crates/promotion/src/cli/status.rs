//! `tidegate status`.

use std::time::Duration;

use kube::ResourceExt;
use serde::Serialize;

use super::terminal::{self, Format};
use super::{Place, Scope, explained};
use crate::lineage::{self, Lineage};
use tidegate_api::kardinal::{Bundle, Pipeline, StepState};
use tidegate_clients::cluster::Objects;

const WATCH_PERIOD: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Args {
    /// One Pipeline [default: all in the namespace]
    pipeline: Option<String>,

    /// Print again whenever something changes, until interrupted
    #[arg(short, long)]
    watch: bool,

    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,

    #[command(flatten)]
    scope: Scope,
}

/// One environment: the version last verified there, and the newest Bundle bound for it.
#[derive(Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    pipeline: String,
    paused: bool,
    environment: String,
    verified_version: String,
    bundle: String,
    version: String,
    state: String,
    message: String,
    #[serde(rename = "prURL")]
    pr_url: String,
    /// The gates that the step left to admission.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    deferred_gates: Vec<String>,
}

impl Row {
    fn detail(&self) -> String {
        if self.deferred_gates.is_empty() || self.state == StepState::Verified.as_str() {
            return self.message.clone();
        }
        let gates = self.deferred_gates.join(", ");
        format!("{}; left to admission: {gates}", self.message)
    }
}

impl Args {
    pub async fn run(self) -> anyhow::Result<()> {
        let place = self.scope.connect().await?;
        let mut shown = self.rows(&place).await?;
        self.print(&place, &shown)?;
        if !self.watch {
            return Ok(());
        }
        loop {
            tokio::time::sleep(WATCH_PERIOD).await;
            match self.rows(&place).await {
                Ok(rows) if rows == shown => {}
                Ok(rows) => {
                    terminal::print("\n")?;
                    self.print(&place, &rows)?;
                    shown = rows;
                }
                Err(error) => terminal::warn(format_args!("{error:#}")),
            }
        }
    }

    async fn rows(&self, place: &Place) -> anyhow::Result<Vec<Row>> {
        let pipelines = match &self.pipeline {
            Some(name) => vec![place.pipeline(name).await?],
            None => {
                let all = Objects::of::<Pipeline>(&place.client, &place.namespace)
                    .list("")
                    .await
                    .map_err(explained)?;
                serde_json::from_value(all.into())?
            }
        };
        let all = place.bundles().await?;
        let mut rows = Vec::new();
        for pipeline in &pipelines {
            let bundles = Vec::from_iter(
                all.iter()
                    .filter(|it| it.spec.pipeline == pipeline.name_any())
                    .cloned(),
            );
            rows.extend(
                pipeline
                    .spec
                    .environments
                    .iter()
                    .map(|it| row(pipeline, &it.name, Lineage(&bundles))),
            );
        }
        Ok(rows)
    }

    fn print(&self, place: &Place, rows: &[Row]) -> anyhow::Result<()> {
        if self.output == Format::Json {
            return terminal::print_json(&rows);
        }
        let cells = rows.iter().map(|row| {
            let pipeline = format!(
                "{}{}",
                row.pipeline,
                if row.paused { " (paused)" } else { "" }
            );
            let cells = [
                &pipeline,
                &row.environment,
                &row.verified_version,
                &row.bundle,
                &row.version,
                &row.state,
                &row.detail(),
            ];
            cells.map(|text| {
                if text.is_empty() {
                    "-".into()
                } else {
                    text.clone()
                }
            })
        });
        let header = [
            "PIPELINE",
            "ENVIRONMENT",
            "VERIFIED",
            "BUNDLE",
            "VERSION",
            "STATE",
            "DETAIL",
        ];
        Ok(terminal::print_table(
            header,
            cells,
            &format!("no Pipelines in the namespace {}", place.namespace),
        )?)
    }
}

fn row(pipeline: &Pipeline, environment: &str, lineage: Lineage) -> Row {
    // A Bundle that ended before it got here says nothing of this environment.
    let concerns = |bundle: &&Bundle| {
        lineage::entry(bundle, environment).is_some_and(|it| {
            it.phase != "Waiting" || !lineage::is_finished(lineage::phase(bundle))
        })
    };
    let newest = lineage
        .all()
        .filter(concerns)
        .max_by_key(|it| (!lineage::is_finished(lineage::phase(it)), lineage::age(it)));
    let entry = newest
        .and_then(|it| lineage::entry(it, environment))
        .cloned()
        .unwrap_or_default();
    Row {
        pipeline: pipeline.name_any(),
        paused: pipeline.spec.paused,
        environment: environment.into(),
        verified_version: lineage
            .verified(environment)
            .first()
            .map(|it| it.spec.version())
            .unwrap_or_default(),
        bundle: newest.map(ResourceExt::name_any).unwrap_or_default(),
        version: newest.map(|it| it.spec.version()).unwrap_or_default(),
        state: entry.phase,
        message: entry.message,
        pr_url: entry.pr_url,
        deferred_gates: (entry.gate_results.into_iter())
            .filter(lineage::is_deferred)
            .map(|result| result.gate_name)
            .collect(),
    }
}

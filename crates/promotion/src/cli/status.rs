//! `tidegate status`.

use std::time::Duration;

use kube::ResourceExt;
use serde::Serialize;

use super::scope::{Connection, Scope};
use crate::lineage::{self, Lineage};
use crate::plan::WAITING;
use tidegate_api::kardinal::{Bundle, Pipeline, StepState};
use tidegate_cli::terminal::{self, Format};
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
        let connection = self.scope.connect().await?;
        let mut shown = self.rows(&connection).await?;
        self.print(&connection, &shown)?;
        if !self.watch {
            return Ok(());
        }
        loop {
            tokio::time::sleep(WATCH_PERIOD).await;
            match self.rows(&connection).await {
                Ok(rows) if rows == shown => {}
                Ok(rows) => {
                    terminal::print("\n")?;
                    self.print(&connection, &rows)?;
                    shown = rows;
                }
                Err(error) => terminal::warn(format_args!("{error:#}")),
            }
        }
    }

    async fn rows(&self, connection: &Connection) -> anyhow::Result<Vec<Row>> {
        let pipelines = match &self.pipeline {
            Some(name) => vec![connection.pipeline(name).await?],
            None => {
                let all = Objects::of::<Pipeline>(&connection.client, &connection.namespace)
                    .list("")
                    .await?;
                tidegate_api::decode(serde_json::Value::from(all))?
            }
        };
        let all = connection.bundles().await?;
        let mut rows = Vec::new();
        for pipeline in &pipelines {
            let bundles = Vec::from_iter(
                all.iter()
                    .filter(|bundle| bundle.spec.pipeline == pipeline.name_any())
                    .cloned(),
            );
            rows.extend(
                pipeline
                    .spec
                    .environments
                    .iter()
                    .map(|environment| row(pipeline, &environment.name, Lineage(&bundles))),
            );
        }
        Ok(rows)
    }

    fn print(&self, connection: &Connection, rows: &[Row]) -> anyhow::Result<()> {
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
            &format!("no Pipelines in the namespace {}", connection.namespace),
        )?)
    }
}

fn row(pipeline: &Pipeline, environment: &str, lineage: Lineage) -> Row {
    // A Bundle that ended before it got here says nothing of this environment.
    let concerns = |bundle: &&Bundle| {
        lineage::entry(bundle, environment).is_some_and(|entry| {
            entry.phase != WAITING || !lineage::is_finished(lineage::phase(bundle))
        })
    };
    let newest = lineage.all().filter(concerns).max_by_key(|bundle| {
        (
            !lineage::is_finished(lineage::phase(bundle)),
            lineage::age(bundle),
        )
    });
    let entry = newest
        .and_then(|bundle| lineage::entry(bundle, environment))
        .cloned()
        .unwrap_or_default();
    Row {
        pipeline: pipeline.name_any(),
        paused: pipeline.spec.paused,
        environment: environment.into(),
        verified_version: lineage
            .verified(environment)
            .first()
            .map(|bundle| bundle.spec.version())
            .unwrap_or_default(),
        bundle: newest.map(ResourceExt::name_any).unwrap_or_default(),
        version: newest
            .map(|bundle| bundle.spec.version())
            .unwrap_or_default(),
        state: entry.phase,
        message: entry.message,
        pr_url: entry.pr_url,
        deferred_gates: (entry.gate_results.into_iter())
            .filter(lineage::is_deferred)
            .map(|result| result.gate_name)
            .collect(),
    }
}

//! `tidegate eval`.

use jiff::tz::TimeZone;

use super::inputs::Inputs;
use crate::cli::registries;
use tidegate_api::time::zone;
use tidegate_cel::{Arena, Compiler, EvalError, Expect, Value};
use tidegate_cli::terminal;
use tidegate_policy::release::Request;
use tidegate_policy::{self as policy, ChangeSet, Snapshot, declarations};
use tidegate_runtime::facts::Attempt;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The CEL to evaluate, once for each object under -f; put -- before one that starts with -
    #[arg(value_name = "EXPR")]
    expression: String,

    /// The IANA time zone of schedule.*
    #[arg(long, value_name = "ZONE", default_value = "UTC", value_parser = time_zone)]
    timezone: TimeZone,

    #[command(flatten)]
    inputs: Inputs,
}

fn time_zone(name: &str) -> anyhow::Result<TimeZone> {
    zone(name, "").map_err(|invalid| anyhow::Error::msg(invalid.reason))
}

/// Evaluates until registries have answered. The inner error is the expression's.
async fn with_images(
    snapshot: &Snapshot,
    evaluate: impl Fn() -> Attempt<Result<serde_json::Result<String>, EvalError>, anyhow::Error>,
) -> anyhow::Result<anyhow::Result<String>> {
    let text = registries::with_images(snapshot, evaluate).await?;
    Ok(text.map_err(anyhow::Error::from).and_then(|text| Ok(text?)))
}

impl Args {
    /// Whether every evaluation gave a value.
    pub(crate) async fn run(self) -> anyhow::Result<bool> {
        let compiler = Compiler::new(declarations::gate()).lenient();
        let program = compiler.compile(&self.expression, Expect::Any)?;
        let mut loaded = self.inputs.load(self.inputs.read()?).await?;
        let now = loaded.dry_run.now;
        let evaluate = |set: &ChangeSet, snapshot: &Snapshot| {
            policy::evaluate(&program, set, snapshot, (now, &self.timezone), |value| {
                serde_json::to_string(&value)
            })
        };
        let mut values = Vec::new();
        if self.inputs.filename.is_empty() {
            let (arena, user) = (Arena::new(), &loaded.dry_run.user);
            let request = Request {
                namespace: &loaded.namespace,
                user: &user.name,
                groups: Value::list(&arena, user.groups.iter().map(|group| Value::Str(group))),
                ..Request::default()
            };
            let evaluate = || Ok(loaded.dry_run.with_request(request, evaluate));
            values.push(with_images(&loaded.dry_run.snapshot, evaluate).await?);
        } else {
            for (manifest, old) in self.inputs.changes(&mut loaded).await? {
                let write = registries::prepare(&loaded.dry_run, manifest, old).await?;
                let evaluate = || Ok(loaded.dry_run.with_change_set(&write, evaluate)?);
                let value = with_images(&loaded.dry_run.snapshot, evaluate).await?;
                values.push(value.map_err(|error| error.context(write.manifest.location())));
            }
        }
        for value in &values {
            match value {
                Ok(text) => terminal::print_raw(format!("{text}\n").as_bytes())?,
                Err(error) => terminal::fail(format!("{error:#}")),
            }
        }
        Ok(values.iter().all(Result::is_ok))
    }
}

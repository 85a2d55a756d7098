//! `tidegate eval`.

use jiff::tz::TimeZone;

use super::inputs::Inputs;
use tidegate_api::time::zone;
use tidegate_cel::{Arena, Compiler, Expect, Value};
use tidegate_cli::terminal;
use tidegate_policy::release::Request;
use tidegate_policy::{self as policy, ChangeSet, Snapshot, declarations};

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

impl Args {
    /// Whether every evaluation gave a value.
    pub(crate) async fn run(self) -> anyhow::Result<bool> {
        let compiler = Compiler::new(declarations::gate()).lenient();
        let program = compiler.compile(&self.expression, Expect::Any)?;
        let mut loaded = self.inputs.load(self.inputs.read()?).await?;
        let now = loaded.dry_run.now;
        let evaluate = |set: &ChangeSet, snapshot: &Snapshot| {
            let (text, _) =
                policy::evaluate(&program, set, snapshot, (now, &self.timezone), |value| {
                    serde_json::to_string(&value)
                });
            anyhow::Ok(text??)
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
            values.push(loaded.dry_run.with_request(request, evaluate));
        } else {
            for (manifest, old) in self.inputs.changes(&mut loaded).await? {
                let write = loaded.dry_run.prepare(manifest, old)?;
                let value = loaded.dry_run.with_change_set(&write, evaluate)?;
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

//! The objects under the variables, such as `release` and `metrics`, as CEL sees them.

use super::{Context, Read};
use crate::decision::one_line;
use tidegate_cel::{Arena, EvalError, Host, Value};

#[derive(Clone, Copy)]
pub(super) enum Part<'a> {
    Schedule,
    Environment,
    Release,
    Bundle,
    Previous,
    PullRequests,
    Metrics,
    Checks,
    Check(&'a str),
    Evaluations,
    Windows,
    Upstreams,
    Upstream(&'a str),
}

pub(super) struct View<'a> {
    pub context: &'a Context<'a>,
    pub part: Part<'a>,
}

impl Host for View<'_> {
    fn field<'a>(&'a self, name: &str, arena: &'a Arena) -> Read<'a> {
        let context: &'a Context<'a> = self.context;
        context.require_field(self.part, name)?;
        context.metered(arena, || {
            Ok(match self.part {
                Part::Schedule => context.schedule(name, arena),
                Part::Previous => {
                    (name == "version").then(|| Value::Str(context.previous_version(arena)))
                }
                Part::Environment => context.environment(name, arena),
                Part::Release if name == "approvals" => context.approvals(arena)?,
                Part::Release
                    if context.is_pod_view && matches!(name, "kind" | "podSpec" | "containers") =>
                {
                    context.as_pod(name, arena)?
                }
                Part::Release => context.release(name, arena),
                Part::Bundle => context.bundle(name, arena)?,
                Part::PullRequests => Some(context.pull_request(name, arena)),
                Part::Metrics => context.metric(name, arena),
                Part::Checks => (context.find_check(name))
                    .map(|_| context.part(Part::Check(arena.alloc_str(name)), arena)),
                Part::Check(check) => context.check(check, name, arena)?,
                Part::Evaluations => context.evaluation(name, arena)?,
                Part::Windows => context.is_blocked(name)?.map(Value::Bool),
                Part::Upstreams => Some(context.part(Part::Upstream(arena.alloc_str(name)), arena)),
                Part::Upstream(environment) => context.upstream(environment, name, arena)?,
            })
        })
    }

    fn keys(&self) -> Vec<&str> {
        let input = self.context.input;
        self.context.require_keys(self.part);
        let words = |text: &'static str| text.split(' ').collect();
        let mut keys: Vec<&str> = match self.part {
            Part::Schedule => words("date day dayOfWeek hour isWeekend minute month year"),
            Part::Previous => words("version"),
            Part::Environment => words("approval labels name"),
            Part::Release => words(
                "app approvals containers deployer groups images isRollback kind namespace newImages \
                 podSpec user version workload",
            ),
            Part::Bundle => words(
                "images intent labels metadata pr provenance type upstreamSoakMinutes version",
            ),
            Part::Upstream(_) => {
                words("lastPromotedAt recentFailureCount recentSuccessCount soakMinutes")
            }
            Part::Metrics => (self.context.namespaces().into_iter())
                .flat_map(|namespace| {
                    input
                        .snapshot
                        .metrics
                        .within(namespace)
                        .map(|(name, _)| name)
                })
                .collect(),
            Part::Checks => (self.context.namespaces().into_iter())
                .flat_map(|namespace| input.snapshot.checks.within(namespace))
                .map(|(name, _)| name)
                .collect(),
            Part::Check(_) => words("passed reason value"),
            Part::Windows => input.snapshot.window_names().collect(),
            Part::Upstreams => input.upstream_environments(),
            Part::PullRequests => self.context.pull_requests().map(|(name, _)| name).collect(),
            Part::Evaluations => (self.context.namespaces().into_iter())
                .flat_map(|namespace| {
                    input
                        .snapshot
                        .evaluations
                        .within(namespace)
                        .map(|(name, _)| name)
                })
                .collect(),
        };
        keys.sort_unstable();
        keys.dedup();
        keys
    }

    fn missing(&self, name: &str) -> EvalError {
        let name = one_line(name);
        let mut places = self.context.namespaces().to_vec();
        places.dedup();
        places.retain(|place| !place.is_empty());
        let places = places.join(" or ");
        EvalError::new(match self.part {
            Part::Metrics => format!("unknown metric {name:?}: no such MetricCheck in {places}"),
            Part::Checks => format!("unknown check {name:?}: no such HttpCheck in {places}"),
            Part::Evaluations => {
                format!("unknown evaluation {name:?}: none is defined in {places}")
            }
            Part::Windows => format!("unknown window {name:?}: there is no such ChangeWindow"),
            _ => format!("no such key: {name}"),
        })
    }

    fn call<'a>(&'a self, method: &str, args: &[Value<'a>]) -> Result<Value<'a>, EvalError> {
        let (Part::Windows, "isBlocked" | "isAllowed", [Value::Str(name)]) =
            (self.part, method, args)
        else {
            return Err(EvalError::new(format!("no such overload: {method}")));
        };
        self.context.require_field(self.part, name)?;
        let blocked = self
            .context
            .is_blocked(name)?
            .ok_or_else(|| self.missing(name))?;
        Ok(Value::Bool(blocked == (method == "isBlocked")))
    }
}

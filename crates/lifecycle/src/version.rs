//! Runs the phases of a KeptnAppVersion or a KeptnWorkloadVersion.

use std::time::Duration;

use kube::api::ObjectMeta;

use super::checks::Parent;
use super::objects::AppVersion;
use super::phases::{self, Look, Rules, Step};
use super::plan::{self, Planner, created, uid};
use super::report::{Ending, Notice, Report, Span, Subject, Verb};
use super::world::Kind;
use super::{checks, workload};
use tidegate_api::keptn::*;
use tidegate_controller::frame::status::{Finding, set_condition};

pub const TRACEPARENT: &str = "traceparent";
/// A wait for the app that is over sooner than this is not worth a write and an Event.
const BRIEF_WAIT: Duration = Duration::from_secs(2);
/// How many names a message lists.
const LISTED: usize = 5;

/// What the phases need to know of a version of either kind.
struct Version<'a> {
    subject: Subject<'a>,
    level: Level,
    stored: Option<&'a Progress>,
    checks: &'a Checks,
    promotion_tasks: &'a [String],
    context: TaskContext,
    /// The span of the version as a whole, still without its times.
    span: Span,
}

pub fn app(planner: &mut Planner, name: &str) -> Option<()> {
    let kind = Kind::KeptnAppVersion;
    let AppVersion { object, members } = planner.get::<AppVersion>(kind, name)?;
    let (spec, stored) = (&object.spec, object.status.as_ref());
    let progress = unfinished(stored)?;
    let parent = spec.trace_id.get(TRACEPARENT).map(String::as_str);
    let mut span = Span::root(name, uid(&object.metadata), parent, &spec.context.metadata);
    span.links = spec.context.span_links.clone();
    span.describe(
        "app",
        &[
            ("name", &spec.app_name),
            ("version", &spec.version),
            ("namespace", planner.namespace),
        ],
    );
    let version = Version {
        subject: Subject {
            kind,
            metadata: &object.metadata,
            version: &spec.version,
        },
        level: Level::App,
        checks: &spec.context.checks,
        promotion_tasks: &spec.context.promotion_tasks,
        context: TaskContext {
            app_name: spec.app_name.clone(),
            app_version: spec.version.clone(),
            metadata: spec.context.metadata.clone(),
            ..TaskContext::default()
        },
        stored,
        span,
    };
    run(planner, &version, progress, &|planner, progress| {
        let state = |member: &String| {
            workload::progress(planner, member)
                .map(|it| it.status)
                .unwrap_or_default()
        };
        let states = spec.workloads.iter().zip(members.iter().map(state));
        let states = states.map(|(workload, status)| WorkloadState {
            workload: workload.clone(),
            status,
        });
        progress.workload_status = states.collect();
        let state = State::of_all(progress.workload_status.iter().map(|it| it.status));
        let each = progress.workload_status.iter();
        let each = each.map(|it| {
            (
                format!("{} {}", it.workload.name, it.workload.version),
                it.status,
            )
        });
        Look::new(state, explain(state, "workload", each))
    });
    Some(())
}

pub fn workload(planner: &mut Planner, name: &str) -> Option<()> {
    let kind = Kind::KeptnWorkloadVersion;
    let object = planner.get::<KeptnWorkloadVersion>(kind, name)?;
    let (spec, stored) = (&object.spec.workload, object.status.as_ref());
    let mut progress = unfinished(stored)?;
    let subject = Subject {
        kind,
        metadata: &object.metadata,
        version: &spec.version,
    };
    let app_phase = Phase::Deploy.name(Level::App);
    if !progress.has_started() {
        match clearance(planner, name, &object.spec) {
            Ok((app, its)) => {
                progress.app_context_metadata = app.context.metadata.clone();
                let parent = its.phase_trace_ids.get(&app_phase).cloned();
                progress
                    .phase_trace_ids
                    .extend(parent.map(|it| (app_phase.clone(), it)));
            }
            Err((verb, why)) => {
                planner
                    .has_passed(BRIEF_WAIT, created(&object.metadata))
                    .then_some(())?;
                let notice = Notice::reconcile("Workload", verb, why);
                phases::spell_out(&mut progress, Level::Workload);
                tell(planner, &subject, &mut progress, notice);
                planner.set_status(kind, &object.metadata, stored, &progress);
                return None;
            }
        }
    }
    let mut metadata = progress.app_context_metadata.clone();
    metadata.extend(spec.metadata.clone());
    let parent = progress
        .phase_trace_ids
        .get(&app_phase)
        .and_then(|it| it.get(TRACEPARENT));
    let mut span = Span::root(
        name,
        uid(&object.metadata),
        parent.map(String::as_str),
        &metadata,
    );
    let workload_name = &object.spec.workload_name;
    span.describe("app", &[("name", &spec.app)]);
    span.describe(
        "workload",
        &[
            ("name", workload_name),
            ("version", &spec.version),
            ("namespace", planner.namespace),
        ],
    );
    let version = Version {
        level: Level::Workload,
        checks: &spec.checks,
        promotion_tasks: &[],
        context: TaskContext {
            workload_name: workload_name.clone(),
            workload_version: spec.version.clone(),
            app_name: spec.app.clone(),
            metadata,
            ..TaskContext::default()
        },
        subject,
        stored,
        span,
    };
    run(planner, &version, progress, &|planner, progress| {
        let since = *progress
            .deployment_start_time
            .get_or_insert(planner.second());
        let (config, set) = (planner.config(), &spec.resource_reference);
        let pods = format!("the pods of {} {}", set.kind, set.name);
        if workload::is_deployed(planner, &object.spec) {
            Look::new(State::Succeeded, "")
        } else if planner.has_passed(config.deployment_timeout(), since) {
            let limit = config.observability_timeout.0;
            Look::new(
                State::Failed,
                format!("{pods} were not available within {limit}"),
            )
        } else {
            Look::new(
                State::Progressing,
                format!("waiting for {pods} to be available"),
            )
        }
    });
    Some(())
}

fn unfinished(stored: Option<&Progress>) -> Option<Progress> {
    let is_over = stored.is_some_and(|it| it.status.is_final());
    (!is_over).then(|| stored.cloned().unwrap_or_default())
}

/// The app version that lets a workload version start, or why none does.
fn clearance<'a>(
    planner: &Planner<'a>,
    name: &str,
    spec: &KeptnWorkloadVersionSpec,
) -> Result<(&'a KeptnAppVersionSpec, &'a Progress), (Verb, String)> {
    let KeptnWorkloadSpec { app, version, .. } = &spec.workload;
    let current = planner
        .get::<KeptnApp>(Kind::KeptnApp, app)
        .map(KeptnApp::version_name);
    let newest = (planner
        .linked::<AppVersion>(Kind::KeptnAppVersion, app)
        .into_iter())
    .filter(|it| it.members.iter().any(|member| member == name))
    .map(|it| &it.object)
    .filter(|it| {
        it.status
            .as_ref()
            .is_none_or(|it| it.status != State::Deprecated)
    })
    .max_by_key(|it| (it.metadata.name == current, created(&it.metadata)));
    let Some(newest) = newest else {
        let workload = &spec.workload_name;
        return Err((
            Verb::NotFound,
            format!("waiting for KeptnApp {app} to list version {version} of {workload}"),
        ));
    };
    let checks = format!(
        "the pre-deployment checks of KeptnAppVersion {}",
        plan::name(&newest.metadata)
    );
    match &newest.status {
        Some(its) if its.state(Phase::PreEvaluations).lets_pass() => Ok((&newest.spec, its)),
        Some(its) if its.status == State::Failed => Err((
            Verb::Failed,
            format!("{checks} failed; raise spec.revision of KeptnApp {app} to run them again"),
        )),
        _ => Err((Verb::StatusChanged, format!("waiting for {checks}"))),
    }
}

fn run(
    planner: &mut Planner,
    version: &Version,
    mut progress: Progress,
    deploy: &dyn Fn(&mut Planner, &mut Progress) -> Look,
) {
    let Version {
        subject,
        level,
        context,
        span,
        ..
    } = version;
    let (level, config, now) = (*level, planner.config(), planner.second());
    let rules = Rules {
        level,
        blocking: config.block_deployment,
        promotes: planner.setup.promotion_tasks,
    };
    let phase_span = |phase: Phase| match level {
        Level::App => span.child(&phase.name(level)),
        Level::Workload => span.child(&format!("{}/{}", context.workload_name, phase.name(level))),
    };
    let steps = phases::advance(&mut progress, rules, now, &mut |phase, progress| {
        let span = phase_span(phase);
        let carrier = Strings::from([(TRACEPARENT.into(), span.traceparent())]);
        progress
            .phase_trace_ids
            .entry(phase.name(level))
            .or_insert(carrier);
        let Some(items) = progress.items(phase) else {
            return deploy(planner, progress);
        };
        let mut context = TaskContext {
            task_type: phase.check_type().into(),
            object_type: level.name().into(),
            ..context.clone()
        };
        if !config.otel_collector_url.is_empty() {
            context
                .metadata
                .insert(TRACEPARENT.into(), span.traceparent());
        }
        let definitions = match phase {
            Phase::Promotion => version.promotion_tasks,
            _ => version.checks.of(phase),
        };
        checks::look(
            planner,
            &Parent {
                subject,
                phase,
                context,
                span,
            },
            definitions,
            items,
        )
    });

    for step in steps {
        let notice = |phase: Phase, verb, why| Notice {
            reason: phase.name(level),
            title: phase.title(level),
            verb,
            why,
        };
        match step {
            Step::Started(phase) => {
                subject.announce(planner, notice(phase, Verb::Started, String::new()))
            }
            Step::Waits(phase, look) => {
                let verb = if look.is_missing {
                    Verb::NotFound
                } else {
                    Verb::StatusChanged
                };
                tell(
                    planner,
                    subject,
                    &mut progress,
                    notice(phase, verb, look.why),
                );
            }
            Step::Ended { phase, look, since } => {
                phase_span(phase).report(planner, since, now, look.state);
                match look.state {
                    State::Succeeded => {
                        subject.announce(planner, notice(phase, Verb::Finished, look.why))
                    }
                    _ => tell(
                        planner,
                        subject,
                        &mut progress,
                        notice(phase, Verb::Failed, look.why),
                    ),
                }
                if phase == Phase::Promotion {
                    planner.plan.reports.push(Report::Ending(Ending::promotion(
                        planner.namespace,
                        context,
                        look.state,
                    )));
                }
            }
            Step::Completed => {
                let why = remarks(version, rules, &progress);
                let (reason, title) = (
                    level.name().to_owned() + COMPLETED,
                    format!("{} {COMPLETED}", level.name()),
                );
                tell(
                    planner,
                    subject,
                    &mut progress,
                    Notice {
                        reason,
                        title,
                        verb: Verb::Finished,
                        why,
                    },
                );
            }
        }
    }
    if let (true, Some(start)) = (progress.status.is_final(), progress.start_time) {
        span.clone().report(planner, start, now, progress.status);
        let ending = Ending::version(
            planner.namespace,
            context,
            progress.status,
            start.duration_until(now),
        );
        planner.plan.reports.push(Report::Ending(ending));
    }
    planner.set_status(subject.kind, subject.metadata, version.stored, &progress);
}

/// What is worth knowing of a version that has completed.
fn remarks(version: &Version, rules: Rules, progress: &Progress) -> String {
    let warned = rules
        .level
        .phases()
        .iter()
        .filter(|&&phase| progress.state(phase) == State::Warning);
    let warned = warned.map(|phase| format!("{} failed without blocking", phase.name(rules.level)));
    let skipped = (!rules.promotes && !version.promotion_tasks.is_empty()).then(|| {
        "spec.promotionTasks did not run, since the install has lifecycle.promotionTasks off".into()
    });
    warned.chain(skipped).collect::<Vec<String>>().join("; ")
}

/// Puts a notice in the condition, and announces it if its reason is new.
fn tell(planner: &mut Planner, subject: &Subject, progress: &mut Progress, notice: Notice) {
    if say(
        planner,
        subject.metadata,
        progress,
        &notice.full_reason(),
        &notice.why,
    ) {
        subject.announce(planner, notice);
    }
}

/// Sets the Ready condition, and returns whether that is news.
pub fn say(
    planner: &Planner,
    of: &ObjectMeta,
    progress: &mut Progress,
    reason: &str,
    message: &str,
) -> bool {
    let holds = Some(progress.status == State::Succeeded);
    let finding = Finding {
        type_: "Ready",
        holds,
        reason,
        message,
    };
    set_condition(
        &mut progress.conditions,
        &finding,
        of.generation,
        planner.second(),
    )
}

/// Names the `parts` that put a phase in its `state`.
pub fn explain(state: State, noun: &str, parts: impl Iterator<Item = (String, State)>) -> String {
    let (start, end) = match state {
        State::Succeeded => return String::new(),
        State::Failed => ("", " did not succeed"),
        _ => ("waiting for ", ""),
    };
    let matters = |part: State| !part.lets_pass() && part.is_final() == state.is_final();
    let mut names = parts
        .filter(|(_, state)| matters(*state))
        .map(|(name, _)| format!("{noun} {name}"));
    let listed = names.by_ref().take(LISTED).collect::<Vec<_>>().join(", ");
    match names.count() {
        0 => format!("{start}{listed}{end}"),
        more => format!("{start}{listed} and {more} more{end}"),
    }
}

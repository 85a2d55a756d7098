//! Runs the phases of a KeptnAppVersion or a KeptnWorkloadVersion.

use std::time::Duration;

use kube::api::ObjectMeta;

use super::checks::Parent;
use super::key::Kind;
use super::notice::{Notice, Subject, Verb};
use super::objects::AppVersion;
use super::phases::{self, PhaseStatus, Rules, Step, explain};
use super::planner::{self, Planner, created, uid};
use super::report::{Completion, Report};
use super::span::Span;
use super::{checks, workload};
use tidegate_api::keptn::*;
use tidegate_controller::status::{Finding, set_condition};

pub(crate) const TRACEPARENT: &str = "traceparent";
/// A wait for the app that is over sooner than this is not worth a write and an Event.
const BRIEF_WAIT: Duration = Duration::from_secs(2);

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

pub(crate) fn app(planner: &mut Planner, name: &str) -> Option<()> {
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
                .map(|progress| progress.status)
                .unwrap_or_default()
        };
        let states = spec.workloads.iter().zip(members.iter().map(state));
        let states = states.map(|(workload, status)| WorkloadState {
            workload: workload.clone(),
            status,
        });
        progress.workload_status = states.collect();
        let state = State::of_all(progress.workload_status.iter().map(|entry| entry.status));
        let each = progress.workload_status.iter();
        let each = each.map(|entry| {
            (
                format!("{} {}", entry.workload.name, entry.workload.version),
                entry.status,
            )
        });
        PhaseStatus::new(state, explain(state, "workload", each))
    });
    Some(())
}

pub(crate) fn workload(planner: &mut Planner, name: &str) -> Option<()> {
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
        match admitting_app_version(planner, name, &object.spec) {
            Ok((app, app_progress)) => {
                progress.app_context_metadata = app.context.metadata.clone();
                let parent = app_progress.phase_trace_ids.get(&app_phase).cloned();
                progress
                    .phase_trace_ids
                    .extend(parent.map(|carrier| (app_phase.clone(), carrier)));
            }
            Err(notice) => {
                planner
                    .has_passed(BRIEF_WAIT, created(&object.metadata))
                    .then_some(())?;
                phases::fill_in_phases(&mut progress, Level::Workload);
                report_progress(planner, &subject, &mut progress, notice);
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
        .and_then(|carrier| carrier.get(TRACEPARENT));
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
        if super::pod::has_skipped_checks(planner, &object.spec) {
            let detail = format!("some of {pods} started before the checks had passed");
            PhaseStatus::new(State::Failed, detail)
        } else if workload::is_deployed(planner, &object.spec) {
            PhaseStatus::new(State::Succeeded, "")
        } else if planner.has_passed(config.deployment_timeout(), since) {
            let limit = config.observability_timeout.0;
            PhaseStatus::new(
                State::Failed,
                format!("{pods} were not available within {limit}"),
            )
        } else {
            PhaseStatus::new(
                State::Progressing,
                format!("waiting for {pods} to be available"),
            )
        }
    });
    Some(())
}

fn unfinished(stored: Option<&Progress>) -> Option<Progress> {
    let is_over = stored.is_some_and(|progress| progress.status.is_final());
    (!is_over).then(|| stored.cloned().unwrap_or_default())
}

/// The app version that lets a workload version start, or why none does.
fn admitting_app_version<'a>(
    planner: &Planner<'a>,
    name: &str,
    spec: &KeptnWorkloadVersionSpec,
) -> Result<(&'a KeptnAppVersionSpec, &'a Progress), Notice> {
    let KeptnWorkloadSpec { app, version, .. } = &spec.workload;
    let current = planner
        .get::<KeptnApp>(Kind::KeptnApp, app)
        .map(KeptnApp::version_name);
    let newest = (planner
        .linked::<AppVersion>(Kind::KeptnAppVersion, app)
        .into_iter())
    .filter(|candidate| candidate.members.iter().any(|member| member == name))
    .map(|candidate| &candidate.object)
    .filter(|candidate| {
        candidate
            .status
            .as_ref()
            .is_none_or(|status| status.status != State::Deprecated)
    })
    .max_by_key(|candidate| {
        (
            candidate.metadata.name == current,
            created(&candidate.metadata),
        )
    });
    let Some(newest) = newest else {
        let workload = &spec.workload_name;
        return Err(Notice::reconcile(
            "Workload",
            Verb::NotFound,
            format!("waiting for KeptnApp {app} to list version {version} of {workload}"),
        ));
    };
    let checks = format!(
        "the pre-deployment checks of KeptnAppVersion {}",
        planner::name(&newest.metadata)
    );
    match &newest.status {
        Some(app_progress) if app_progress.state(Phase::PreEvaluations).lets_pass() => {
            Ok((&newest.spec, app_progress))
        }
        Some(app_progress) if app_progress.status == State::Failed => Err(Notice::reconcile(
            "Workload",
            Verb::Failed,
            format!("{checks} failed; raise spec.revision of KeptnApp {app} to run them again"),
        )),
        _ => Err(Notice::reconcile(
            "Workload",
            Verb::StatusChanged,
            format!("waiting for {checks}"),
        )),
    }
}

fn run(
    planner: &mut Planner,
    version: &Version,
    mut progress: Progress,
    deploy: &dyn Fn(&mut Planner, &mut Progress) -> PhaseStatus,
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
        promotes: planner.settings.promotion_tasks,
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
        checks::sync(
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
        let notice = |phase: Phase, verb, detail| Notice {
            reason: phase.name(level),
            title: phase.title(level),
            verb,
            detail,
        };
        match step {
            Step::Started(phase) => {
                subject.emit_event(planner, notice(phase, Verb::Started, String::new()))
            }
            Step::Waits(phase, outcome) => {
                let verb = if outcome.is_missing {
                    Verb::NotFound
                } else {
                    Verb::StatusChanged
                };
                report_progress(
                    planner,
                    subject,
                    &mut progress,
                    notice(phase, verb, outcome.detail),
                );
            }
            Step::Ended {
                phase,
                outcome,
                since,
            } => {
                phase_span(phase).report(planner, since, now, outcome.state);
                match outcome.state {
                    State::Succeeded => {
                        subject.emit_event(planner, notice(phase, Verb::Finished, outcome.detail))
                    }
                    _ => report_progress(
                        planner,
                        subject,
                        &mut progress,
                        notice(phase, Verb::Failed, outcome.detail),
                    ),
                }
                if phase == Phase::Promotion {
                    planner
                        .plan
                        .reports
                        .push(Report::Completion(Completion::promotion(
                            planner.namespace,
                            context,
                            outcome.state,
                        )));
                }
            }
            Step::Completed => {
                let detail = completion_warnings(version, rules, &progress);
                let (reason, title) = (
                    level.name().to_owned() + COMPLETED,
                    format!("{} {COMPLETED}", level.name()),
                );
                report_progress(
                    planner,
                    subject,
                    &mut progress,
                    Notice {
                        reason,
                        title,
                        verb: Verb::Finished,
                        detail,
                    },
                );
            }
        }
    }
    if let (true, Some(start)) = (progress.status.is_final(), progress.start_time) {
        span.clone().report(planner, start, now, progress.status);
        let completion = Completion::version(
            planner.namespace,
            context,
            progress.status,
            start.duration_until(now),
        );
        planner.plan.reports.push(Report::Completion(completion));
    }
    planner.set_status(subject.kind, subject.metadata, version.stored, &progress);
}

/// The warnings of a version that has completed.
fn completion_warnings(version: &Version, rules: Rules, progress: &Progress) -> String {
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
fn report_progress(
    planner: &mut Planner,
    subject: &Subject,
    progress: &mut Progress,
    notice: Notice,
) {
    if set_ready_condition(
        planner,
        subject.metadata,
        progress,
        &notice.full_reason(),
        &notice.detail,
    ) {
        subject.emit_event(planner, notice);
    }
}

/// Sets the Ready condition, and returns whether it changed.
pub(crate) fn set_ready_condition(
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

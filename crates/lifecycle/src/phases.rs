//! The phase machine of apps and workloads alike.

use jiff::Timestamp;

use tidegate_api::keptn::{COMPLETED, Level, Phase, Progress, State};

/// How many names a message lists.
const MAX_LISTED_NAMES: usize = 5;

#[derive(Clone, Copy)]
pub(crate) struct Rules {
    pub level: Level,
    /// Whether a failed check ends the version.
    pub blocking: bool,
    pub promotes: bool,
}

/// How a phase stands now.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct PhaseStatus {
    pub state: State,
    /// What it waits for, or why it failed.
    pub detail: String,
    /// Whether it waits for something that does not exist.
    pub is_missing: bool,
}

impl PhaseStatus {
    pub(crate) fn new(state: State, detail: impl Into<String>) -> Self {
        Self {
            state,
            detail: detail.into(),
            is_missing: false,
        }
    }
}

#[derive(Debug, PartialEq)]
pub(crate) enum Step {
    Started(Phase),
    Waits(Phase, PhaseStatus),
    Ended {
        phase: Phase,
        outcome: PhaseStatus,
        since: Timestamp,
    },
    Completed,
}

/// Takes a version as far as it can go. `check_phase` is asked only about the phase whose turn it is.
pub(crate) fn advance(
    progress: &mut Progress,
    rules: Rules,
    now: Timestamp,
    check_phase: &mut dyn FnMut(Phase, &mut Progress) -> PhaseStatus,
) -> Vec<Step> {
    let mut steps = Vec::new();
    if progress.status.is_final() {
        return steps;
    }
    let (level, phases) = (rules.level, rules.level.phases());
    fill_in_phases(progress, level);
    progress.status = State::Progressing;
    progress.start_time.get_or_insert(now);
    for (index, &phase) in phases.iter().enumerate() {
        if progress.state(phase).lets_pass() || (phase == Phase::Promotion && !rules.promotes) {
            continue;
        }
        if progress.current_phase != phase.name(level) {
            progress.current_phase = phase.name(level);
            progress.phase_start_time = Some(now);
            steps.push(Step::Started(phase));
        }
        let mut outcome = check_phase(phase, progress);
        if outcome.state == State::Failed && !rules.blocking && phase != Phase::Deploy {
            outcome.state = State::Warning;
        }
        let state = outcome.state;
        progress.set(level, phase, state);
        if !state.is_final() {
            steps.push(Step::Waits(phase, outcome));
            return steps;
        }
        let since = progress.phase_start_time.unwrap_or(now);
        steps.push(Step::Ended {
            phase,
            outcome,
            since,
        });
        if !state.lets_pass() {
            for &later in &phases[index + 1..] {
                progress.set(level, later, State::Deprecated);
            }
            end(progress, State::Failed, now);
            return steps;
        }
    }
    progress.current_phase = COMPLETED.into();
    end(progress, State::Succeeded, now);
    steps.push(Step::Completed);
    steps
}

/// Gives every phase of the level a state, even one that has not begun.
pub(crate) fn fill_in_phases(progress: &mut Progress, level: Level) {
    for &phase in level.phases() {
        progress.set(level, phase, progress.state(phase));
    }
}

fn end(progress: &mut Progress, state: State, now: Timestamp) {
    progress.status = state;
    progress.phase_start_time = None;
    progress.end_time = Some(now);
}

/// Retires an app version whose place a newer revision has taken.
pub(crate) fn deprecate(progress: &mut Progress) {
    progress.status = State::Deprecated;
    for &phase in Level::App.phases() {
        progress.set(Level::App, phase, State::Deprecated);
    }
}

/// Names the `parts` that put a phase in its `state`.
pub(crate) fn explain(
    state: State,
    noun: &str,
    parts: impl Iterator<Item = (String, State)>,
) -> String {
    let (start, end) = match state {
        State::Succeeded => return String::new(),
        State::Failed => ("", " did not succeed"),
        _ => ("waiting for ", ""),
    };
    let matters = |part: State| !part.lets_pass() && part.is_final() == state.is_final();
    let mut names = parts
        .filter(|(_, state)| matters(*state))
        .map(|(name, _)| format!("{noun} {name}"));
    let listed = names
        .by_ref()
        .take(MAX_LISTED_NAMES)
        .collect::<Vec<_>>()
        .join(", ");
    match names.count() {
        0 => format!("{start}{listed}{end}"),
        more => format!("{start}{listed} and {more} more{end}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LETTERS: [(char, State); 6] = [
        ('.', State::Pending),
        ('p', State::Progressing),
        ('S', State::Succeeded),
        ('F', State::Failed),
        ('W', State::Warning),
        ('D', State::Deprecated),
    ];

    /// `outcomes` and the result have a letter for each phase.
    fn run(progress: &mut Progress, rules: Rules, outcomes: &str) -> (String, Vec<Step>) {
        let steps = advance(progress, rules, Timestamp::UNIX_EPOCH, &mut |phase, _| {
            let letter = outcomes.chars().nth(phase as usize);
            let found = LETTERS.iter().find(|(known, _)| Some(*known) == letter);
            PhaseStatus::new(found.expect("a phase was checked out of turn").1, "")
        });
        let letter = |&phase| {
            LETTERS
                .iter()
                .find(|(_, state)| *state == progress.state(phase))
                .unwrap()
                .0
        };
        (rules.level.phases().iter().map(letter).collect(), steps)
    }

    #[test]
    fn the_results_of_the_phases_lead_to_the_versions_state() {
        use {Level::*, State::*};
        for (level, blocking, promotes, outcomes, states, phase, status) in [
            (
                Workload,
                true,
                true,
                ".",
                ".....",
                "WorkloadPreDeployTasks",
                Progressing,
            ),
            (
                Workload,
                true,
                true,
                "Sp",
                "Sp...",
                "WorkloadPreDeployEvaluations",
                Progressing,
            ),
            (
                Workload,
                true,
                true,
                "SSSSS",
                "SSSSS",
                "Completed",
                Succeeded,
            ),
            (
                Workload,
                true,
                true,
                "F",
                "FDDDD",
                "WorkloadPreDeployTasks",
                Failed,
            ),
            (
                Workload,
                true,
                true,
                "SSSF",
                "SSSFD",
                "WorkloadPostDeployTasks",
                Failed,
            ),
            (
                Workload,
                false,
                true,
                "FFSFF",
                "WWSWW",
                "Completed",
                Succeeded,
            ),
            (
                Workload,
                false,
                true,
                "FSF",
                "WSFDD",
                "WorkloadDeploy",
                Failed,
            ),
            (App, true, false, "SSp", "SSp...", "AppDeploy", Progressing),
            (App, true, false, "SSSSS", "SSSSS.", "Completed", Succeeded),
            (
                App,
                true,
                false,
                "SF",
                "SFDDDD",
                "AppPreDeployEvaluations",
                Failed,
            ),
            (
                App,
                true,
                true,
                "SSSSSp",
                "SSSSSp",
                "PromotionTasks",
                Progressing,
            ),
            (
                App,
                true,
                true,
                "SSSSSF",
                "SSSSSF",
                "PromotionTasks",
                Failed,
            ),
            (App, true, true, "SSSSSS", "SSSSSS", "Completed", Succeeded),
        ] {
            let mut progress = Progress::default();
            let (found, _) = run(
                &mut progress,
                Rules {
                    level,
                    blocking,
                    promotes,
                },
                outcomes,
            );
            assert_eq!(
                (&*found, &*progress.current_phase, progress.status),
                (states, phase, status),
                "{outcomes}"
            );
            assert_eq!(
                progress.end_time.is_some(),
                status != Progressing,
                "{outcomes}"
            );
            assert_eq!(
                progress.is_released(),
                !matches!(&states[2..3], "." | "D"),
                "{outcomes}"
            );
        }
    }

    #[test]
    fn nothing_starts_twice_and_an_ended_version_stays_as_it_is() {
        let rules = Rules {
            level: Level::Workload,
            blocking: true,
            promotes: false,
        };
        let mut progress = Progress::default();
        run(&mut progress, rules, "Sp");
        let (_, steps) = run(&mut progress, rules, "?p");
        assert!(
            matches!(steps[..], [Step::Waits(Phase::PreEvaluations, _)]),
            "{steps:?}"
        );
        run(&mut progress, rules, "?F");
        assert_eq!(run(&mut progress, rules, ""), ("SFDDD".into(), Vec::new()));
    }
}

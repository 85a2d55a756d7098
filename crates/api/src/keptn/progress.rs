//! The phases of an app's or a workload's version, and how far it has come.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use serde::{Deserialize, Serialize};

use super::fields::{Strings, WorkloadRef, reference};
use crate::shape::Invalid;

/// The `currentPhase` of a version that has been through every phase.
pub const COMPLETED: &str = "Completed";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum State {
    #[default]
    #[serde(alias = "")]
    Pending,
    Progressing,
    Succeeded,
    Failed,
    Deprecated,
    Warning,
    #[serde(other)]
    Unknown,
}

impl std::fmt::Display for State {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Debug::fmt(self, formatter)
    }
}

impl State {
    /// Whether a phase in this state is one that the install does not run.
    pub fn was_left_out_of(self, whole: Self) -> bool {
        self == Self::Pending && whole == Self::Succeeded
    }

    /// Whether the next phase may start.
    pub fn lets_pass(self) -> bool {
        matches!(self, Self::Succeeded | Self::Warning)
    }

    pub fn is_final(self) -> bool {
        self.lets_pass() || matches!(self, Self::Failed | Self::Deprecated)
    }

    /// The state of things that run side by side.
    pub fn of_all(states: impl IntoIterator<Item = Self>) -> Self {
        let weight = |state: &Self| match state {
            Self::Failed | Self::Deprecated => 4,
            Self::Progressing => 3,
            Self::Pending => 2,
            Self::Unknown => 1,
            Self::Succeeded | Self::Warning => 0,
        };
        match states.into_iter().max_by_key(weight) {
            None | Some(Self::Warning) => Self::Succeeded,
            Some(Self::Deprecated) => Self::Failed,
            Some(state) => state,
        }
    }
}

/// Whether a version belongs to an app or to a workload.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
pub enum Level {
    App,
    Workload,
}

impl Level {
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn phases(self) -> &'static [Phase] {
        use Phase::*;
        let all = &[
            PreTasks,
            PreEvaluations,
            Deploy,
            PostTasks,
            PostEvaluations,
            Promotion,
        ];
        match self {
            Self::App => all,
            Self::Workload => &all[..all.len() - 1],
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    PreTasks,
    PreEvaluations,
    Deploy,
    PostTasks,
    PostEvaluations,
    Promotion,
}

impl Phase {
    /// As in `currentPhase` and an Event's reason.
    pub fn name(self, level: Level) -> String {
        let rest = match self {
            Self::PreTasks => "PreDeployTasks",
            Self::PreEvaluations => "PreDeployEvaluations",
            Self::Deploy => "Deploy",
            Self::PostTasks => "PostDeployTasks",
            Self::PostEvaluations => "PostDeployEvaluations",
            Self::Promotion => return "PromotionTasks".into(),
        };
        format!("{}{rest}", level.name())
    }

    /// As in an Event's message and a CloudEvent's type.
    pub fn title(self, level: Level) -> String {
        let rest = match self {
            Self::PreTasks => "Pre-Deployment Tasks",
            Self::PreEvaluations => "Pre-Deployment Evaluations",
            Self::Deploy => "Deployment",
            Self::PostTasks => "Post-Deployment Tasks",
            Self::PostEvaluations => "Post-Deployment Evaluations",
            Self::Promotion => return "Promotion Tasks".into(),
        };
        format!("{} {rest}", level.name())
    }

    /// The `checkType` of its tasks or evaluations.
    pub fn check_type(self) -> &'static str {
        match self {
            Self::PreTasks => "pre",
            Self::PreEvaluations => "pre-eval",
            Self::Deploy => "",
            Self::PostTasks => "post",
            Self::PostEvaluations => "post-eval",
            Self::Promotion => "promotion",
        }
    }

    pub fn evaluates(self) -> bool {
        matches!(self, Self::PreEvaluations | Self::PostEvaluations)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", default)]
pub struct Checks {
    /// KeptnTaskDefinitions that must succeed before any pod is scheduled.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pre_deployment_tasks: Vec<String>,
    /// KeptnEvaluationDefinitions that must then pass, still before any pod is scheduled.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pre_deployment_evaluations: Vec<String>,
    /// KeptnTaskDefinitions to run once the pods are available.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub post_deployment_tasks: Vec<String>,
    /// KeptnEvaluationDefinitions that must pass after those tasks.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub post_deployment_evaluations: Vec<String>,
}

impl Checks {
    pub fn of(&self, phase: Phase) -> &[String] {
        match phase {
            Phase::PreTasks => &self.pre_deployment_tasks,
            Phase::PreEvaluations => &self.pre_deployment_evaluations,
            Phase::PostTasks => &self.post_deployment_tasks,
            Phase::PostEvaluations => &self.post_deployment_evaluations,
            Phase::Deploy | Phase::Promotion => &[],
        }
    }

    /// Each list from `names`, without its repeats.
    pub fn collect(names: impl Fn(Phase) -> Vec<String>) -> Self {
        let list = |phase| {
            let (mut names, mut seen) = (names(phase), std::collections::HashSet::new());
            names.retain(|name| seen.insert(name.clone()));
            names
        };
        Self {
            pre_deployment_tasks: list(Phase::PreTasks),
            pre_deployment_evaluations: list(Phase::PreEvaluations),
            post_deployment_tasks: list(Phase::PostTasks),
            post_deployment_evaluations: list(Phase::PostEvaluations),
        }
    }

    pub(super) fn check(&self) -> Result<(), Invalid> {
        definitions(&self.pre_deployment_tasks, "preDeploymentTasks")?;
        definitions(&self.pre_deployment_evaluations, "preDeploymentEvaluations")?;
        definitions(&self.post_deployment_tasks, "postDeploymentTasks")?;
        definitions(
            &self.post_deployment_evaluations,
            "postDeploymentEvaluations",
        )
    }
}

pub(super) fn definitions(names: &[String], field: &str) -> Result<(), Invalid> {
    (names.iter().enumerate()).try_for_each(|(index, name)| {
        reference(name, "definition", &format!("spec.{field}[{index}]"))
    })
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", default)]
pub struct ItemStatus {
    /// The definition that it runs.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub definition_name: String,
    /// The KeptnTask or KeptnEvaluation.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// Its state.
    pub status: State,
    /// When it was created.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start_time: Option<Timestamp>,
    /// When it ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub end_time: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct WorkloadState {
    /// One entry of spec.workloads.
    pub workload: WorkloadRef,
    /// The overall state of its KeptnWorkloadVersion.
    #[serde(default)]
    pub status: State,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", default)]
pub struct Progress {
    /// The overall state: Pending, Progressing, Succeeded, Failed or Deprecated.
    pub status: State,
    /// The phase that is running or that failed, or Completed.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub current_phase: String,
    /// The state of the pre-deployment tasks.
    pub pre_deployment_status: State,
    /// Each pre-deployment task.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pre_deployment_task_status: Vec<ItemStatus>,
    /// The state of the pre-deployment evaluations.
    pub pre_deployment_evaluation_status: State,
    /// Each pre-deployment evaluation.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pre_deployment_evaluation_task_status: Vec<ItemStatus>,
    /// For a workload, the state of its rollout.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deployment_status: Option<State>,
    /// For a workload, when its pods were let through.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deployment_start_time: Option<Timestamp>,
    /// For a workload, the metadata of the app version that it started under.
    #[serde(skip_serializing_if = "Strings::is_empty")]
    pub app_context_metadata: Strings,
    /// For an app, the state of its workloads together.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workload_overall_status: Option<State>,
    /// For an app, each workload.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub workload_status: Vec<WorkloadState>,
    /// The state of the post-deployment tasks.
    pub post_deployment_status: State,
    /// Each post-deployment task.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub post_deployment_task_status: Vec<ItemStatus>,
    /// The state of the post-deployment evaluations.
    pub post_deployment_evaluation_status: State,
    /// Each post-deployment evaluation.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub post_deployment_evaluation_task_status: Vec<ItemStatus>,
    /// For an app, the state of the promotion tasks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub promotion_status: Option<State>,
    /// For an app, each promotion task.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub promotion_task_status: Vec<ItemStatus>,
    /// The traceparent of each phase's span.
    #[serde(rename = "phaseTraceIDs", skip_serializing_if = "BTreeMap::is_empty")]
    pub phase_trace_ids: BTreeMap<String, Strings>,
    /// When the first phase began.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start_time: Option<Timestamp>,
    /// When the current phase began.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub phase_start_time: Option<Timestamp>,
    /// When the version completed or failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub end_time: Option<Timestamp>,
    /// Ready says what the version waits for, or how it ended.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(test, schemars(schema_with = "crate::schema::conditions"))]
    pub conditions: Vec<Condition>,
}

impl Progress {
    pub fn state(&self, phase: Phase) -> State {
        match phase {
            Phase::PreTasks => self.pre_deployment_status,
            Phase::PreEvaluations => self.pre_deployment_evaluation_status,
            Phase::Deploy => {
                (self.deployment_status.or(self.workload_overall_status)).unwrap_or_default()
            }
            Phase::PostTasks => self.post_deployment_status,
            Phase::PostEvaluations => self.post_deployment_evaluation_status,
            Phase::Promotion => self.promotion_status.unwrap_or_default(),
        }
    }

    pub fn set(&mut self, level: Level, phase: Phase, state: State) {
        match (phase, level) {
            (Phase::PreTasks, _) => self.pre_deployment_status = state,
            (Phase::PreEvaluations, _) => self.pre_deployment_evaluation_status = state,
            (Phase::Deploy, Level::App) => self.workload_overall_status = Some(state),
            (Phase::Deploy, Level::Workload) => self.deployment_status = Some(state),
            (Phase::PostTasks, _) => self.post_deployment_status = state,
            (Phase::PostEvaluations, _) => self.post_deployment_evaluation_status = state,
            (Phase::Promotion, _) => self.promotion_status = Some(state),
        }
    }

    /// The tasks or evaluations of a phase. The deployment has none.
    pub fn items(&mut self, phase: Phase) -> Option<&mut Vec<ItemStatus>> {
        match phase {
            Phase::PreTasks => Some(&mut self.pre_deployment_task_status),
            Phase::PreEvaluations => Some(&mut self.pre_deployment_evaluation_task_status),
            Phase::Deploy => None,
            Phase::PostTasks => Some(&mut self.post_deployment_task_status),
            Phase::PostEvaluations => Some(&mut self.post_deployment_evaluation_task_status),
            Phase::Promotion => Some(&mut self.promotion_task_status),
        }
    }

    pub fn has_started(&self) -> bool {
        !self.current_phase.is_empty()
    }

    /// Whether the pre-deployment checks have passed. A failed one deprecates the deployment.
    pub fn is_released(&self) -> bool {
        let state = self.state(Phase::Deploy);
        state.lets_pass() || matches!(state, State::Progressing | State::Failed)
    }
}

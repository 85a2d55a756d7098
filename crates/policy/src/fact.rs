//! The kinds of object that a snapshot holds, and how each is read.

use k8s_openapi::api::core::v1 as core;
use kube::core::ApiResource;
use serde_json::Value as Json;
use tidegate_checks::Check;

use super::bundle::{Bundle, PullRequest};
use super::decode::read;
use super::exception::Exception;
use super::gate_override::Override;
use super::history::History;
use super::images::Trust;
use super::metric::Metric;
use super::namespace::Namespace;
use super::pipeline::Pipeline;
use super::window::StoredWindow;
use super::{Gate, Settings};
use tidegate_api::Invalid;
use tidegate_api::kardinal::{self, ChangeWindow, MetricCheck, PolicyGate};
use tidegate_api::keptn::{
    KeptnEvaluationDefinition, KeptnMetric, Objective, Reading, ReadingError,
};
use tidegate_api::tidegate::approval::Approval;
use tidegate_api::tidegate::{
    GateException, GateOverride, Heartbeat, ImageTrust, ReleaseHistory, WorkloadRef,
};
use tidegate_approval::Vote;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FactKind {
    Gate,
    Window,
    Metric,
    HttpCheck,
    Override,
    Exception,
    ImageTrust,
    Approval,
    History,
    Pipeline,
    Namespace,
    Bundle,
    PullRequest,
    Evaluation,
    KeptnMetric,
}

impl FactKind {
    pub const ALL: [Self; 15] = [
        Self::Gate,
        Self::Window,
        Self::Metric,
        Self::HttpCheck,
        Self::Override,
        Self::Exception,
        Self::ImageTrust,
        Self::Approval,
        Self::History,
        Self::Pipeline,
        Self::Namespace,
        Self::Bundle,
        Self::PullRequest,
        Self::Evaluation,
        Self::KeptnMetric,
    ];

    /// The kinds that the cluster holds under these settings.
    pub fn enabled(settings: &Settings) -> impl Iterator<Item = Self> {
        Self::ALL.into_iter().filter(|kind| match kind {
            Self::Bundle | Self::PullRequest => settings.has_module("promotion"),
            Self::Evaluation | Self::KeptnMetric => settings.has_module("lifecycle"),
            _ => true,
        })
    }

    pub fn resource(self) -> ApiResource {
        match self {
            Self::Gate => ApiResource::erase::<PolicyGate>(&()),
            Self::Window => ApiResource::erase::<ChangeWindow>(&()),
            Self::Metric => ApiResource::erase::<MetricCheck>(&()),
            Self::HttpCheck => ApiResource::erase::<tidegate_api::tidegate::HttpCheck>(&()),
            Self::Override => ApiResource::erase::<GateOverride>(&()),
            Self::Exception => ApiResource::erase::<GateException>(&()),
            Self::ImageTrust => ApiResource::erase::<ImageTrust>(&()),
            Self::Approval => ApiResource::erase::<Approval>(&()),
            Self::History => ApiResource::erase::<ReleaseHistory>(&()),
            Self::Pipeline => ApiResource::erase::<kardinal::Pipeline>(&()),
            Self::Bundle => ApiResource::erase::<kardinal::Bundle>(&()),
            Self::PullRequest => ApiResource::erase::<kardinal::PRStatus>(&()),
            Self::Evaluation => ApiResource::erase::<KeptnEvaluationDefinition>(&()),
            Self::KeptnMetric => ApiResource::erase::<KeptnMetric>(&()),
            Self::Namespace => ApiResource::erase::<core::Namespace>(&()),
        }
    }

    /// Whether an install of the first release lacks this kind.
    pub fn is_recent(self) -> bool {
        matches!(self, Self::HttpCheck | Self::Exception | Self::ImageTrust)
    }

    pub fn is_namespaced(self) -> bool {
        !matches!(self, Self::Window | Self::Namespace)
    }
}

/// A definition's objectives, or why they cannot be read.
pub(crate) type Definition = Result<Vec<Objective>, Invalid>;

/// One object, reduced to what decisions need of it.
pub struct Fact {
    pub(super) namespace: String,
    pub(super) name: String,
    pub(super) content: Content,
}

pub(super) enum Content {
    Gate(Box<Gate>),
    Window(StoredWindow),
    Metric(Metric),
    HttpCheck(Check),
    Override(Override),
    Exception(Box<Exception>),
    ImageTrust(Box<Trust>),
    Approval(Box<Vote>),
    History(Box<History>),
    Heartbeat(Heartbeat),
    Digests(WorkloadRef, Vec<String>),
    Pipeline(Pipeline),
    Namespace(Namespace),
    Evaluation(Definition),
    KeptnMetric(Result<Reading, ReadingError>),
    Bundle(Box<Bundle>),
    PullRequest(PullRequest),
}

impl Fact {
    /// Whether it only says that the controller is watching.
    pub fn is_heartbeat(&self) -> bool {
        matches!(self.content, Content::Heartbeat(_))
    }

    /// An unreadable gate, window, metric, check or evaluation becomes a fact that fails closed.
    /// The other kinds only ever open gates, so they are an error, and left out.
    pub fn new(kind: FactKind, object: &Json, settings: &Settings) -> Result<Self, Invalid> {
        let content = match kind {
            FactKind::Gate => Content::Gate(Box::new(Gate::new(object, settings)?)),
            FactKind::Window => Content::Window(StoredWindow::new(object)),
            FactKind::HttpCheck => Content::HttpCheck(Check::new(read(object))),
            FactKind::Metric => Content::Metric(Metric::new(read(object))),
            FactKind::Override => Content::Override(Override::new(read(object)?, settings)),
            FactKind::Exception => Content::Exception(Box::new(Exception::new(read(object)?))),
            FactKind::ImageTrust => {
                let name = tidegate_api::json::text(&object["metadata"]["name"]);
                Content::ImageTrust(Box::new(Trust::new(name, read(object))))
            }
            FactKind::Approval => Content::Approval(Box::new(Vote::new(read(object)?))),
            FactKind::History => {
                let mut spec = read::<ReleaseHistory>(object)?.spec;
                match spec.heartbeat.take() {
                    Some(heartbeat) => Content::Heartbeat(heartbeat),
                    None if !spec.digests.is_empty() => {
                        Content::Digests(spec.workload, spec.digests)
                    }
                    None => Content::History(Box::new(History::new(spec))),
                }
            }
            FactKind::Pipeline => Content::Pipeline(Pipeline::new(read(object)?)?),
            FactKind::Bundle => Content::Bundle(Box::new(Bundle::new(object)?)),
            FactKind::PullRequest => Content::PullRequest(PullRequest::new(object)),
            FactKind::Evaluation => Content::Evaluation(
                read::<KeptnEvaluationDefinition>(object)
                    .map(|definition| definition.spec.objectives),
            ),
            FactKind::KeptnMetric => Content::KeptnMetric(
                read::<KeptnMetric>(object)
                    .map_err(|error| ReadingError::Invalid(error.to_string()))
                    .and_then(|metric| metric.reading()),
            ),
            FactKind::Namespace => Content::Namespace(Namespace::new(object)),
        };
        let metadata = |field: &str| {
            object["metadata"][field]
                .as_str()
                .unwrap_or_default()
                .into()
        };
        Ok(Self {
            namespace: metadata("namespace"),
            name: metadata("name"),
            content,
        })
    }
}

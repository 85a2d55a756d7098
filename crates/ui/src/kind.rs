//! The kinds that the dashboard reads, and what it keeps of each object.

use std::sync::Arc;

use kube::core::{ApiResource, GroupVersionKind};
use serde::Deserialize;
use serde_json::Value as Json;

use super::flow::{self, Flow};
use super::violation::{self, Violations};
use tidegate_api::json::{items, text};
use tidegate_api::kardinal::{Bundle, Pipeline};
use tidegate_api::keptn::{self, KeptnAppVersion, KeptnWorkloadVersion, Level};
use tidegate_api::tidegate::{GateOverride, ReleaseHistorySpec};
use tidegate_api::{fleet, keys, kindling, wardn};
use tidegate_policy::{Fact, FactKind, Settings};
use tidegate_promotion as promotion;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Fact(FactKind),
    Report,
    AppVersion,
    WorkloadVersion,
    App,
    Staging,
    FleetDeployment,
    FleetBundle,
    FleetCluster,
}

/// What the views need of an object, beyond the snapshot.
pub enum Item {
    Nothing,
    History(ReleaseHistorySpec),
    Override(Box<GateOverride>),
    Pipeline(Box<Pipeline>),
    Bundle(Arc<Bundle>),
    Violations(Violations),
    /// The environment that a Fleet Cluster is labelled with.
    Environment(String),
    /// Why a Fleet Bundle waits, by environment.
    Holds(Vec<(String, String)>),
    Flow(Box<Flow>),
}

/// One object, read. Any part of it that does not decode is left out.
pub struct Entry {
    /// Its namespace and name.
    pub key: (String, String),
    pub fact: Option<Fact>,
    pub item: Item,
}

impl Kind {
    pub const HISTORY: Self = Self::Fact(FactKind::History);
    pub const NAMESPACE: Self = Self::Fact(FactKind::Namespace);

    pub fn all() -> impl Iterator<Item = Self> {
        FactKind::ALL.into_iter().map(Self::Fact).chain([
            Self::Report,
            Self::AppVersion,
            Self::WorkloadVersion,
            Self::App,
            Self::Staging,
            Self::FleetDeployment,
            Self::FleetBundle,
            Self::FleetCluster,
        ])
    }

    pub fn resource(self) -> ApiResource {
        let named =
            |group, kind| ApiResource::from_gvk(&GroupVersionKind::gvk(group, "v1alpha1", kind));
        match self {
            Self::Fact(kind) => kind.resource(),
            Self::Report => named("openreports.io", "Report"),
            Self::AppVersion => ApiResource::erase::<KeptnAppVersion>(&()),
            Self::WorkloadVersion => ApiResource::erase::<KeptnWorkloadVersion>(&()),
            Self::App => named("cd.wardn.space", "App"),
            Self::Staging => named("apps.example.com", "DevStagingEnvironment"),
            Self::FleetDeployment => ApiResource::erase::<fleet::BundleDeployment>(&()),
            Self::FleetBundle => ApiResource::erase::<fleet::Bundle>(&()),
            Self::FleetCluster => ApiResource::erase::<fleet::Cluster>(&()),
        }
    }

    /// The optional module that installs it.
    pub fn module(self) -> Option<&'static str> {
        match self {
            Self::Fact(FactKind::PullRequest) => Some(promotion::MODULE),
            Self::Fact(FactKind::Evaluation | FactKind::KeptnMetric)
            | Self::AppVersion
            | Self::WorkloadVersion => Some(keptn::MODULE),
            Self::App => Some(wardn::MODULE),
            Self::Staging => Some(kindling::MODULE),
            Self::FleetDeployment | Self::FleetBundle | Self::FleetCluster => Some(fleet::MODULE),
            Self::Fact(_) | Self::Report => None,
        }
    }

    pub fn is_namespaced(self) -> bool {
        !matches!(self, Self::Fact(kind) if !kind.is_namespaced())
    }

    pub fn read(self, object: &Json, settings: &Settings) -> Entry {
        let metadata = |field: &str| text(&object["metadata"][field]).into();
        Entry {
            key: (metadata("namespace"), metadata("name")),
            fact: match self {
                Self::Fact(kind) => Fact::new(kind, object, settings).ok(),
                _ => None,
            },
            item: self.item(object).unwrap_or(Item::Nothing),
        }
    }

    fn item(self, object: &Json) -> serde_json::Result<Item> {
        let flow = |flow| Item::Flow(Box::new(flow));
        Ok(match self {
            Self::Fact(FactKind::History) => {
                Item::History(Deserialize::deserialize(&object["spec"])?)
            }
            Self::Fact(FactKind::Override) => Item::Override(Deserialize::deserialize(object)?),
            Self::Fact(FactKind::Pipeline) => Item::Pipeline(Deserialize::deserialize(object)?),
            Self::Fact(FactKind::Bundle) => Item::Bundle(Deserialize::deserialize(object)?),
            Self::Fact(_) => Item::Nothing,
            Self::Report => Item::Violations(violation::of_report(object)),
            Self::AppVersion => flow(flow::of_version(Level::App, object)),
            Self::WorkloadVersion => flow(flow::of_version(Level::Workload, object)),
            Self::App => flow(flow::of_app(object)),
            Self::Staging => flow(flow::of_staging(object)),
            Self::FleetDeployment => flow(flow::of_fleet(object)?),
            Self::FleetBundle => {
                let held = items(&object["status"]["held"]).iter();
                let hold =
                    |it: &Json| (text(&it["environment"]).into(), text(&it["message"]).into());
                Item::Holds(held.map(hold).collect())
            }
            Self::FleetCluster => {
                Item::Environment(text(&object["metadata"]["labels"][keys::ENVIRONMENT]).into())
            }
        })
    }
}

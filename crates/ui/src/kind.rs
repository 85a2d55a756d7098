//! The kinds that the dashboard reads, and what it keeps of each object.

use std::sync::Arc;

use kube::core::ApiResource;
use serde_json::{Value as Json, json};

use crate::violation::{self, Violations};
use tidegate_api::json::text;
use tidegate_api::kardinal::{Bundle, ChangeWindow, Pipeline};
use tidegate_api::openreports;
use tidegate_api::tidegate::published::{ClusterFacts, NamespaceFacts};
use tidegate_api::tidegate::{GateOverride, ReleaseHistorySpec, WorkloadRef};
use tidegate_module::dashboard::{Dashboard, Flow, StageFlow, Summary, Watch};
use tidegate_policy::{Fact, FactKind, Settings};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    Fact(FactKind),
    Report,
    ClusterFacts,
    NamespaceFacts,
    /// A kind that a module watches, by its index in [`Kinds`].
    Module(usize),
}

/// What the views need of an object, beyond the snapshot.
pub(crate) enum Item {
    Nothing,
    /// The name of a gate that the controller has not seen since it was last changed.
    UnseenGate(String),
    Window(Box<ChangeWindow>),
    History(ReleaseHistorySpec),
    /// The app that a NamespaceFacts is about.
    CopiedApp(String),
    Override(Box<GateOverride>),
    Pipeline(Box<Pipeline>),
    Bundle(Arc<Bundle>),
    Violations(Violations),
    Module(Summary),
}

/// One decoded object. Any part of it that does not decode is left out.
pub(crate) struct Entry {
    /// Its namespace and name.
    pub key: (String, String),
    pub fact: Option<Fact>,
    pub item: Item,
    /// The whole object, if it is one of the controller's copies.
    pub published: Option<Json>,
}

impl Kind {
    pub(crate) const HISTORY: Self = Self::Fact(FactKind::History);
    pub(crate) const NAMESPACE: Self = Self::Fact(FactKind::Namespace);

    pub(crate) fn is_namespaced(self) -> bool {
        self != Self::ClusterFacts && !matches!(self, Self::Fact(kind) if !kind.is_namespaced())
    }

    pub(crate) fn is_published(self) -> bool {
        matches!(self, Self::ClusterFacts | Self::NamespaceFacts)
    }
}

/// The built-in kinds and those of the modules. Each of the latter has its module's name.
#[derive(Default)]
pub(crate) struct Kinds {
    facts: Vec<(&'static str, FactKind)>,
    watches: Vec<(&'static str, Watch)>,
    stage_flow: Option<StageFlow>,
}

impl Kinds {
    pub(crate) fn new(dashboards: impl IntoIterator<Item = (&'static str, Dashboard)>) -> Self {
        let mut kinds = Self::default();
        for (module, dashboard) in dashboards {
            (kinds.facts).extend(dashboard.facts.iter().map(|&fact| (module, fact)));
            (kinds.watches).extend(dashboard.watches.into_iter().map(|watch| (module, watch)));
            kinds.stage_flow = kinds.stage_flow.or(dashboard.stage_flow);
        }
        kinds
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = Kind> + use<> {
        let facts = FactKind::ALL.into_iter().map(Kind::Fact);
        facts
            .chain([Kind::Report, Kind::ClusterFacts, Kind::NamespaceFacts])
            .chain(self.of_modules())
    }

    pub(crate) fn of_modules(&self) -> impl Iterator<Item = Kind> + use<> {
        (0..self.watches.len()).map(Kind::Module)
    }

    pub(crate) fn resource(&self, kind: Kind) -> ApiResource {
        match kind {
            Kind::Fact(fact) => fact.resource(),
            Kind::Report => openreports::resource(),
            Kind::ClusterFacts => ApiResource::erase::<ClusterFacts>(&()),
            Kind::NamespaceFacts => ApiResource::erase::<NamespaceFacts>(&()),
            Kind::Module(index) => self.watches[index].1.resource.clone(),
        }
    }

    /// The name of the optional module that installs `kind`.
    pub(crate) fn module(&self, kind: Kind) -> Option<&'static str> {
        match kind {
            Kind::Fact(wanted) => {
                let mut facts = self.facts.iter();
                facts.find_map(|&(module, fact)| (fact == wanted).then_some(module))
            }
            Kind::Report | Kind::ClusterFacts | Kind::NamespaceFacts => None,
            Kind::Module(index) => Some(self.watches[index].0),
        }
    }

    /// The flow of `pipeline` into `environment`, given its Bundles, newest first.
    pub(crate) fn stage_flow(
        &self,
        pipeline: &Pipeline,
        bundles: &[Arc<Bundle>],
        environment: &str,
    ) -> Option<Flow> {
        (self.stage_flow?)(pipeline, bundles, environment)
    }

    pub(crate) fn decode(&self, kind: Kind, object: &Json, settings: &Settings) -> Entry {
        let metadata = |field: &str| text(&object["metadata"][field]).into();
        // The heartbeat's copy stands in for it, for those who may not read the controller's namespace.
        if kind == Kind::ClusterFacts && !object["spec"]["heartbeat"].is_null() {
            let spec = json!({"workload": WorkloadRef::default(), "app": "", "environment": "",
                "heartbeat": object["spec"]["heartbeat"]});
            let history = json!({"metadata": object["metadata"], "spec": spec});
            return Entry {
                published: Some(object.clone()),
                ..self.decode(Kind::HISTORY, &history, settings)
            };
        }
        Entry {
            published: kind.is_published().then(|| object.clone()),
            key: (metadata("namespace"), metadata("name")),
            fact: match kind {
                Kind::Fact(fact) => Fact::new(fact, object, settings).ok(),
                _ => None,
            },
            item: self.item(kind, object).unwrap_or(Item::Nothing),
        }
    }

    fn item(&self, kind: Kind, object: &Json) -> serde_json::Result<Item> {
        let metadata = &object["metadata"];
        Ok(match kind {
            Kind::Fact(FactKind::Gate)
                if object["status"]["observedGeneration"] != metadata["generation"] =>
            {
                Item::UnseenGate(text(&metadata["name"]).into())
            }
            Kind::Fact(FactKind::Window) => Item::Window(tidegate_api::decode(object)?),
            Kind::Fact(FactKind::History) => Item::History(tidegate_api::decode(&object["spec"])?),
            Kind::Fact(FactKind::Override) => Item::Override(tidegate_api::decode(object)?),
            Kind::Fact(FactKind::Pipeline) => Item::Pipeline(tidegate_api::decode(object)?),
            Kind::Fact(FactKind::Bundle) => Item::Bundle(tidegate_api::decode(object)?),
            Kind::Fact(_) | Kind::ClusterFacts => Item::Nothing,
            Kind::NamespaceFacts => Item::CopiedApp(tidegate_api::decode(&object["spec"]["app"])?),
            Kind::Report => Item::Violations(violation::of_report(object)),
            Kind::Module(index) => Item::Module((self.watches[index].1.summarize)(object)?),
        })
    }
}

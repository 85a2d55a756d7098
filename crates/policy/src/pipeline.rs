//! A Pipeline as gates see it.

use std::collections::BTreeMap;

use tidegate_api::Invalid;
use tidegate_api::kardinal::{self, Approval, EnvironmentGraph, NamespacedRef};

pub(crate) struct Pipeline {
    labels: BTreeMap<String, String>,
    stages: Vec<Stage>,
    /// Further gates that its author asks for. They add to the org's, and replace none.
    pub policy_namespaces: Vec<String>,
    pub policy_gates: Vec<NamespacedRef>,
}

struct Stage {
    name: String,
    approval: &'static str,
    upstreams: Vec<String>,
    ancestors: Vec<String>,
}

impl Pipeline {
    pub(crate) fn new(pipeline: kardinal::Pipeline) -> Result<Self, Invalid> {
        let environments = &pipeline.spec.environments;
        let graph = EnvironmentGraph::new(environments)?;
        let owned = |names: Vec<&str>| names.into_iter().map(str::to_owned).collect();
        let stages = environments.iter().map(|environment| Stage {
            name: environment.name.clone(),
            approval: match environment.approval {
                Some(Approval::PrReview) => "pr-review",
                Some(Approval::Auto) | None => "auto",
            },
            upstreams: owned(graph.upstreams(&environment.name)),
            ancestors: owned(graph.ancestors(&environment.name)),
        });
        Ok(Self {
            stages: stages.collect(),
            policy_namespaces: pipeline.spec.policy_namespaces,
            policy_gates: pipeline.spec.policy_gates,
            labels: pipeline.metadata.labels.unwrap_or_default(),
        })
    }

    pub(crate) fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key).map(String::as_str)
    }

    pub(crate) fn approval(&self, environment: &str) -> &'static str {
        self.stage(environment).map_or("", |stage| stage.approval)
    }

    pub(crate) fn upstreams(&self, environment: &str) -> Vec<&str> {
        let names = self
            .stage(environment)
            .into_iter()
            .flat_map(|stage| &stage.upstreams);
        names.map(String::as_str).collect()
    }

    pub(crate) fn has(&self, environment: &str) -> bool {
        self.stage(environment).is_some()
    }

    fn stage(&self, name: &str) -> Option<&Stage> {
        self.stages.iter().find(|stage| stage.name == name)
    }

    /// The environments on the way to `target`, or all when it is empty.
    pub(crate) fn route(&self, target: &str) -> Vec<&str> {
        let last = self.stage(target);
        let names = self.stages.iter().map(|stage| &stage.name);
        names
            .filter(|name| {
                last.is_none_or(|last| **name == last.name || last.ancestors.contains(name))
            })
            .map(String::as_str)
            .collect()
    }
}

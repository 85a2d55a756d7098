//! What is known of a kind without asking a cluster: its schema.

use std::sync::{LazyLock, OnceLock};

use k8s_openapi::Resource;
use k8s_openapi::api::{apps, autoscaling, batch, core, networking, policy, rbac};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Map, Value as Json};

use tidegate_api::Invalid;

/// The groups whose every kind is in [`KINDS`].
const WHOLE_GROUPS: [&str; 3] = ["", "apps", "batch"];

pub struct Kind {
    name: &'static str,
    group: &'static str,
    api_version: &'static str,
    describe: fn(&mut SchemaGenerator) -> Schema,
    types: OnceLock<Types>,
}

/// A kind's JSON Schema, and the named types that it refers to.
pub struct Types {
    pub root: Json,
    pub named: Map<String, Json>,
}

fn kind<K: Resource + JsonSchema>() -> Kind {
    Kind {
        name: K::KIND,
        group: K::GROUP,
        api_version: K::API_VERSION,
        describe: SchemaGenerator::subschema_for::<K>,
        types: OnceLock::new(),
    }
}

/// Lends its schemas of metadata and pod templates to custom resources.
pub static POD_TEMPLATE: LazyLock<Kind> = LazyLock::new(kind::<core::v1::PodTemplate>);

static KINDS: LazyLock<Vec<Kind>> = LazyLock::new(|| {
    vec![
        kind::<apps::v1::ControllerRevision>(),
        kind::<apps::v1::DaemonSet>(),
        kind::<apps::v1::Deployment>(),
        kind::<apps::v1::ReplicaSet>(),
        kind::<apps::v1::StatefulSet>(),
        kind::<autoscaling::v1::HorizontalPodAutoscaler>(),
        kind::<autoscaling::v2::HorizontalPodAutoscaler>(),
        kind::<batch::v1::CronJob>(),
        kind::<batch::v1::Job>(),
        kind::<core::v1::Binding>(),
        kind::<core::v1::ConfigMap>(),
        kind::<core::v1::Endpoints>(),
        kind::<core::v1::Event>(),
        kind::<core::v1::LimitRange>(),
        kind::<core::v1::Namespace>(),
        kind::<core::v1::Node>(),
        kind::<core::v1::PersistentVolume>(),
        kind::<core::v1::PersistentVolumeClaim>(),
        kind::<core::v1::Pod>(),
        kind::<core::v1::PodTemplate>(),
        kind::<core::v1::ReplicationController>(),
        kind::<core::v1::ResourceQuota>(),
        kind::<core::v1::Secret>(),
        kind::<core::v1::Service>(),
        kind::<core::v1::ServiceAccount>(),
        kind::<networking::v1::Ingress>(),
        kind::<networking::v1::NetworkPolicy>(),
        kind::<policy::v1::PodDisruptionBudget>(),
        kind::<rbac::v1::ClusterRole>(),
        kind::<rbac::v1::ClusterRoleBinding>(),
        kind::<rbac::v1::Role>(),
        kind::<rbac::v1::RoleBinding>(),
    ]
});

impl Kind {
    /// Looks a kind up among those whose schema is known.
    ///
    /// No gate would match a misspelt workload, so a kind or version that no
    /// cluster can serve is an error.
    pub fn find(api_version: &str, name: &str) -> Result<Option<&'static Self>, Invalid> {
        let mut same_name = KINDS.iter().filter(|kind| kind.name == name);
        if let Some(kind) = same_name
            .clone()
            .find(|kind| kind.api_version == api_version)
        {
            return Ok(Some(kind));
        }
        let group = group_of(api_version);
        let is_custom = group.contains('.');
        let misplaced = |kind: &&Self| match WHOLE_GROUPS.contains(&kind.group) {
            true => !is_custom,
            false => WHOLE_GROUPS.contains(&group),
        };
        if let Some(kind) = same_name.rfind(misplaced) {
            let reason = format!("a {name} has {}, not {api_version}", kind.api_version);
            return Err(Invalid::new("apiVersion", reason));
        }
        if WHOLE_GROUPS.contains(&group) {
            let hint = did_you_mean(name, KINDS.iter().map(|kind| kind.name));
            let reason = format!("{api_version} has no kind {name}{hint}");
            return Err(Invalid::new("kind", reason));
        }
        Ok(None)
    }

    pub fn types(&self) -> &Types {
        self.types.get_or_init(|| {
            let mut generator = SchemaGenerator::default();
            Types {
                root: (self.describe)(&mut generator).to_value(),
                named: generator.take_definitions(false),
            }
        })
    }
}

pub fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

/// The end of a message that suggests the nearest of `known`, or nothing.
pub fn did_you_mean<'a>(word: &str, known: impl Iterator<Item = &'a str>) -> String {
    const MOST_EDITS: usize = 2;
    let word = word.to_lowercase();
    known
        .filter(|candidate| candidate.len().abs_diff(word.len()) <= MOST_EDITS)
        .map(|candidate| {
            (
                strsim::osa_distance(&word, &candidate.to_lowercase()),
                candidate,
            )
        })
        .min()
        .filter(|(edits, _)| *edits <= MOST_EDITS)
        .map_or_else(String::new, |(_, nearest)| {
            format!("; did you mean {nearest}?")
        })
}

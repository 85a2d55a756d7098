//! Prints the policy crate's `kinds.json`, the schemas of the built-in kinds.
//!
//! It is a program apart because k8s-openapi's `schemars` feature would add over a minute to every
//! release build. Run it after changing k8s-openapi's version or the list below:
//!
//! ```sh
//! cargo run -p tidegate-offline --features generate --example kind_schemas > kinds.json
//! mv kinds.json crates/policy/src/
//! ```

use k8s_openapi::Resource;
use k8s_openapi::api::{apps, autoscaling, batch, core, networking, policy, rbac};
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Value, json};

fn main() {
    let mut generator = SchemaGenerator::default();
    let kinds = [
        kind::<apps::v1::ControllerRevision>(&mut generator),
        kind::<apps::v1::DaemonSet>(&mut generator),
        kind::<apps::v1::Deployment>(&mut generator),
        kind::<apps::v1::ReplicaSet>(&mut generator),
        kind::<apps::v1::StatefulSet>(&mut generator),
        kind::<autoscaling::v1::HorizontalPodAutoscaler>(&mut generator),
        kind::<autoscaling::v2::HorizontalPodAutoscaler>(&mut generator),
        kind::<batch::v1::CronJob>(&mut generator),
        kind::<batch::v1::Job>(&mut generator),
        kind::<core::v1::Binding>(&mut generator),
        kind::<core::v1::ConfigMap>(&mut generator),
        kind::<core::v1::Endpoints>(&mut generator),
        kind::<core::v1::Event>(&mut generator),
        kind::<core::v1::LimitRange>(&mut generator),
        kind::<core::v1::Namespace>(&mut generator),
        kind::<core::v1::Node>(&mut generator),
        kind::<core::v1::PersistentVolume>(&mut generator),
        kind::<core::v1::PersistentVolumeClaim>(&mut generator),
        kind::<core::v1::Pod>(&mut generator),
        kind::<core::v1::PodTemplate>(&mut generator),
        kind::<core::v1::ReplicationController>(&mut generator),
        kind::<core::v1::ResourceQuota>(&mut generator),
        kind::<core::v1::Secret>(&mut generator),
        kind::<core::v1::Service>(&mut generator),
        kind::<core::v1::ServiceAccount>(&mut generator),
        kind::<networking::v1::Ingress>(&mut generator),
        kind::<networking::v1::NetworkPolicy>(&mut generator),
        kind::<policy::v1::PodDisruptionBudget>(&mut generator),
        kind::<rbac::v1::ClusterRole>(&mut generator),
        kind::<rbac::v1::ClusterRoleBinding>(&mut generator),
        kind::<rbac::v1::Role>(&mut generator),
        kind::<rbac::v1::RoleBinding>(&mut generator),
    ];
    let types = generator
        .take_definitions(false)
        .into_iter()
        .map(|(name, mut schema)| {
            drop_annotations(&mut schema);
            format!("{}:{schema}", json!(name))
        });
    let mut manifest = include_str!("../../../Cargo.toml").lines();
    let source = manifest.find(|line| line.starts_with("k8s-openapi = "));

    // One entry on each line, so that a diff shows what changed.
    println!("{{\"source\":{},", json!(source));
    println!("\"kinds\":[\n{}\n],", kinds.join(",\n"));
    println!("\"types\":{{\n{}\n}}}}", Vec::from_iter(types).join(",\n"));
}

fn kind<K: Resource + JsonSchema>(generator: &mut SchemaGenerator) -> String {
    let schema = generator.subschema_for::<K>();
    json!({"name": K::KIND, "group": K::GROUP, "apiVersion": K::API_VERSION, "schema": schema})
        .to_string()
}

/// Removes what the decoder never reads. A field that has such a name is a map, so it stays.
fn drop_annotations(schema: &mut Value) {
    if let Value::Object(fields) = schema {
        fields.retain(|key, value| {
            !(value.is_string() && ["description", "format"].contains(&key.as_str()))
        });
        fields.values_mut().for_each(drop_annotations);
    }
}

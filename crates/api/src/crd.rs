//! The CustomResourceDefinitions of our kinds.
//!
//! Deriving schemas is slow to compile, so only this crate's tests do it. They write `crds.json`.

use std::collections::BTreeMap;

use kube::CustomResourceExt;
use serde_json::Value;
use serde_json::value::RawValue;

/// The CRD of `K`. Use this and not `K::crd()`, which has no schema outside this crate's tests.
pub fn of<K: CustomResourceExt>() -> Value {
    named(K::crd_name()).unwrap_or_default()
}

/// The CRD of this name, such as `bundles.kardinal.io`.
pub fn named(name: &str) -> Option<Value> {
    let all: BTreeMap<&str, &RawValue> = serde_json::from_str(include_str!("crds.json")).ok()?;
    serde_json::from_str(all.get(name)?.get()).ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{fleet, kardinal, keptn, kindling, tidegate, wardn};

    /// One line of `crds.json`. A line for each kind keeps merges simple.
    fn entry<K: CustomResourceExt>() -> String {
        format!("{}:{}", json!(K::crd_name()), json!(K::crd()))
    }

    #[test]
    fn generated_crds_are_current() {
        let entries = [
            entry::<fleet::Bundle>(),
            entry::<fleet::BundleDeployment>(),
            entry::<fleet::BundleNamespaceMapping>(),
            entry::<fleet::Cluster>(),
            entry::<fleet::ClusterGroup>(),
            entry::<fleet::ClusterRegistration>(),
            entry::<fleet::ClusterRegistrationToken>(),
            entry::<fleet::Content>(),
            entry::<fleet::GitRepo>(),
            entry::<fleet::GitRepoRestriction>(),
            entry::<fleet::HelmApp>(),
            entry::<fleet::HelmOp>(),
            entry::<fleet::ImageScan>(),
            entry::<kardinal::Bundle>(),
            entry::<kardinal::ChangeWindow>(),
            entry::<kardinal::MetricCheck>(),
            entry::<kardinal::NotificationHook>(),
            entry::<kardinal::PRStatus>(),
            entry::<kardinal::Pipeline>(),
            entry::<kardinal::PolicyGate>(),
            entry::<kardinal::PromotionStep>(),
            entry::<kardinal::RollbackPolicy>(),
            entry::<kardinal::Subscription>(),
            entry::<keptn::KeptnApp>(),
            entry::<keptn::KeptnAppContext>(),
            entry::<keptn::KeptnAppCreationRequest>(),
            entry::<keptn::KeptnAppVersion>(),
            entry::<keptn::KeptnConfig>(),
            entry::<keptn::KeptnEvaluation>(),
            entry::<keptn::KeptnEvaluationDefinition>(),
            entry::<keptn::KeptnMetric>(),
            entry::<keptn::KeptnMetricsProvider>(),
            entry::<keptn::KeptnTask>(),
            entry::<keptn::KeptnTaskDefinition>(),
            entry::<keptn::KeptnWorkload>(),
            entry::<keptn::KeptnWorkloadVersion>(),
            entry::<kindling::CIRunnerPool>(),
            entry::<kindling::DevStagingEnvironment>(),
            entry::<tidegate::approval::Approval>(),
            entry::<tidegate::approval::PendingChange>(),
            entry::<tidegate::published::ClusterFacts>(),
            entry::<tidegate::published::NamespaceFacts>(),
            entry::<tidegate::GateException>(),
            entry::<tidegate::GateOverride>(),
            entry::<tidegate::ImageTrust>(),
            entry::<tidegate::HttpCheck>(),
            entry::<tidegate::record::RecordBatch>(),
            entry::<tidegate::record::RecordPage>(),
            entry::<tidegate::ReleaseHistory>(),
            entry::<wardn::App>(),
        ];
        let text = format!("{{\n{}\n}}\n", entries.join(",\n"));
        if text != include_str!("crds.json") {
            let command =
                "UPDATE_GENERATED=1 cargo test -p tidegate -p tidegate-api --lib generated";
            let may_update = std::env::var_os("UPDATE_GENERATED").is_some();
            assert!(may_update, "crds.json is stale; run: {command}");
            std::fs::write(concat!(env!("CARGO_MANIFEST_DIR"), "/src/crds.json"), text).unwrap();
        }
    }

    #[test]
    fn a_crd_is_found_by_its_kind() {
        assert_eq!(
            of::<kardinal::PolicyGate>()["spec"]["names"]["kind"],
            "PolicyGate"
        );
    }
}

//! Whether the stored gates are valid, and hold somewhere.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::Namespace;
use kube::api::{ApiResource, DynamicObject, ListParams};
use kube::{Api, ResourceExt};
use serde_json::{Value, json};

use super::finding::{Finding, or_ok};
use super::installation::Installation;
use super::upstreams;
use tidegate_api::json::{items, text};
use tidegate_api::kardinal::{self, Checkpoint, Mode, PolicyGate};
use tidegate_api::{fleet, keys, wardn};
use tidegate_clients::cluster::Objects;
use tidegate_policy::{Gate, Scope, Settings, Snapshot};
use tidegate_runtime::facts;

const MAX_LISTED_NAMESPACES: usize = 20;

impl Installation {
    pub(super) async fn gates(&self) -> Result<Vec<Finding>> {
        let Installation { client, values, .. } = self;
        let mut findings = Vec::new();
        for name in &values.policy_namespaces {
            let namespace = Api::<Namespace>::all(client.clone()).get_opt(name).await;
            if namespace.context("cannot read a Namespace")?.is_none() {
                findings.push(Finding::warn(
                    format!("the policy namespace {name} does not exist, and whoever creates it can write org gates"),
                    format!("kubectl create namespace {name}"),
                ));
            }
        }
        if values.max_mode != Mode::Enforce {
            let message = format!(
                "every gate is capped at {}, so none denies",
                values.max_mode
            );
            findings.push(Finding::warn(
                message,
                "set maxMode to enforce when you are ready",
            ));
        }

        let gates =
            Api::<DynamicObject>::all_with(client.clone(), &ApiResource::erase::<PolicyGate>(&()));
        let gates = gates
            .list(&ListParams::default())
            .await
            .context("cannot list PolicyGates")?
            .items;
        let settings = Arc::new(Settings {
            policy_namespaces: values.policy_namespaces.clone(),
            default_environment: Some(values.default_environment.clone())
                .filter(|name| !name.is_empty()),
            exempt_namespaces: values.all_exempt_namespaces(),
            ..Settings::default()
        });
        let snapshot = facts::fetch(client, &[], &settings).await?;
        let remotes = self.remote_targets(&snapshot).await?;
        for stored in &gates {
            let (namespace, name) = (stored.namespace().unwrap_or_default(), stored.name_any());
            let edit = format!("kubectl -n {namespace} edit policygate {name}");
            let stored = json!(stored);
            if let Some(fault) = fault(&stored) {
                findings.push(Finding::fail(format!("{namespace}/{name} {fault}"), edit));
            } else if let Some(gate) = snapshot.gate(&namespace, &name) {
                findings.extend(missing_windows(gate, &snapshot));
                findings.extend(missing_namespaces(gate, &snapshot));
                findings.extend(check_reach(gate, &stored, &snapshot, &remotes));
            }
        }
        // The controller publishes its links, which a sandbox's values do not show.
        let published = facts::cluster_facts(client).await?.unwrap_or_default();
        let links = items(&published["spec"]["links"]).iter();
        let linked = (links.map(|link| text(&link["environment"]))).chain(
            values
                .upstreams
                .iter()
                .map(|link| link.environment.as_str()),
        );
        findings.extend(upstreams::misspelt(&snapshot, &linked.collect()));
        let summary = format!("{} stored, and none is invalid", gates.len());
        let mut findings = or_ok(findings, summary);
        findings.extend(unassigned_namespaces(&snapshot));
        Ok(findings)
    }

    async fn remote_targets(&self, snapshot: &Snapshot) -> Result<Vec<RemoteTarget>> {
        let clusters = list(Objects::of::<fleet::Cluster>(&self.client, "")).await;
        let apps = list(Objects::of::<wardn::App>(&self.client, "")).await;
        let namespace = |object: &Value| text(&object["metadata"]["namespace"]).to_owned();
        let mut targets = Vec::new();
        for cluster in clusters.context("cannot list Clusters")? {
            let label = cluster["metadata"]["labels"][keys::ENVIRONMENT].as_str();
            let home = namespace(&cluster);
            let environment = label.filter(|label| !label.is_empty());
            let environment = environment.unwrap_or_else(|| snapshot.environment(&home));
            targets.push(RemoteTarget {
                environment: Some(environment.to_owned()),
                home,
            });
        }
        for app in apps.context("cannot list Apps")? {
            if !text(&app["spec"]["destination"]["cluster"]).is_empty() {
                targets.push(RemoteTarget {
                    home: namespace(&app),
                    environment: None,
                });
            }
        }
        Ok(targets)
    }
}

/// None when the module that has this kind is off.
async fn list(objects: Objects) -> kube::Result<Vec<Value>> {
    match objects.list("").await {
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(Vec::new()),
        listed => listed,
    }
}

/// A cluster that Fleet or an App delivers to.
struct RemoteTarget {
    /// The namespace whose team gates count.
    home: String,
    /// `None` for an App, since its environment is a label in that cluster.
    environment: Option<String>,
}

impl RemoteTarget {
    fn may_ask(&self, gate: &Gate) -> bool {
        (gate.scope == Scope::Org || gate.namespace == self.home)
            && match &self.environment {
                Some(environment) => gate.covers(environment),
                None => gate.covers("") || gate.listed().next().is_some(),
            }
    }
}

/// The status, if it is that of the gate as it is now.
fn current_status(gate: &Value) -> &Value {
    match gate["status"]["observedGeneration"] == gate["metadata"]["generation"] {
        true => &gate["status"],
        false => &Value::Null,
    }
}

/// What is wrong with a stored gate. Whether it compiles, and whether anything can ask it, is read
/// from its status, since the cluster may run another version and has its own settings.
fn fault(gate: &Value) -> Option<String> {
    if let Some(Err(invalid)) = tidegate_api::check_stored(kardinal::GROUP, "PolicyGate", gate) {
        return Some(format!("is invalid, and so closed: {invalid}"));
    }
    let status = current_status(gate);
    let mut conditions = items(&status["conditions"]).iter();
    match conditions.find(|condition| condition["reason"] == kardinal::NO_EFFECT) {
        Some(condition) => Some(format!("holds nowhere: {}", text(&condition["message"]))),
        None => (status["valid"] == false)
            .then(|| format!("is invalid, and so closed: {}", text(&status["reason"]))),
    }
}

/// These are warnings, since an expression may test for a window first.
fn missing_windows(gate: &Gate, snapshot: &Snapshot) -> Vec<Finding> {
    let (namespace, name) = (&gate.namespace, &gate.name);
    let finding = |window| {
        Finding::warn(
            format!(
                "{namespace}/{name} names the missing ChangeWindow {window}, and reading it closes the gate"
            ),
            format!("create the window, or `kubectl -n {namespace} delete policygate {name}`"),
        )
    };
    Vec::from_iter(gate.missing_windows(snapshot).into_iter().map(finding))
}

/// The namespaces that a gate selects by name, and that do not exist. These are warnings, since they
/// may be another cluster's.
fn missing_namespaces(gate: &Gate, snapshot: &Snapshot) -> Vec<Finding> {
    let named = gate.spec.named_namespaces().into_iter().flatten();
    let (namespace, name) = (&gate.namespace, &gate.name);
    let finding = |missing| {
        Finding::warn(
            format!("{namespace}/{name} selects the Namespace {missing}, which does not exist"),
            format!("kubectl -n {namespace} edit policygate {name}"),
        )
    };
    let missing = named.filter(|named| !snapshot.has_namespace(named));
    missing.map(finding).collect()
}

/// Fails a gate that no Namespace, Pipeline or cluster is under today, and warns of one that holds
/// in only some of its environments, or at no admission.
fn check_reach(
    gate: &Gate,
    stored: &Value,
    snapshot: &Snapshot,
    remotes: &[RemoteTarget],
) -> Vec<Finding> {
    let title = format!("{}/{}", gate.namespace, gate.name);
    let (applies_to, label) = (keys::APPLIES_TO, keys::ENVIRONMENT);
    let mut empty = BTreeSet::from_iter(gate.listed());
    empty.retain(|name| {
        !snapshot.has_environment(name)
            && !(remotes.iter()).any(|remote| remote.environment.as_deref() == Some(*name))
    });
    let unpopulated = empty.iter().map(|environment| {
        Finding::warn(
            format!("{title} applies to {environment}, but no Namespace is in that environment"),
            format!("correct the gate's {applies_to}, or label a Namespace {label}={environment}"),
        )
    });
    let mut findings = Vec::from_iter(unpopulated);
    let is_asked = snapshot.has_namespace_under(gate)
        || snapshot.has_pipeline_under(gate)
        || remotes.iter().any(|remote| remote.may_ask(gate));
    let checkpoints = tidegate_api::decode::<Vec<Checkpoint>>(&current_status(stored)["holdsAt"]);
    let checkpoints = checkpoints.unwrap_or_default();
    if !is_asked {
        findings.push(Finding::fail(
            format!("{title} holds nowhere: no Namespace, Pipeline or cluster is under it"),
            format!(
                "correct its {applies_to} or selector, label a Namespace with {label}, or delete it"
            ),
        ));
    } else if gate.is_rule()
        && !checkpoints.is_empty()
        && !checkpoints.contains(&Checkpoint::Admission)
    {
        let places = Vec::from_iter(checkpoints.iter().map(Checkpoint::to_string));
        findings.push(Finding::warn(
            format!(
                "{title} holds only {}, and stops no kubectl",
                places.join(" and ")
            ),
            format!(
                "read why in `kubectl -n {} get policygate {}`",
                gate.namespace, gate.name
            ),
        ));
    }
    findings
}

/// Lists the namespaces in no environment. It is a warning once workloads run in one of them while
/// gates list environments.
fn unassigned_namespaces(snapshot: &Snapshot) -> Option<Finding> {
    let mut unassigned = snapshot.unassigned_namespaces();
    unassigned.sort_by_key(|(_, has_workloads)| !has_workloads);
    let (_, has_workloads) = *unassigned.first()?;
    let names = unassigned.iter().map(|(name, _)| *name);
    let mut names = Vec::from_iter(names.take(MAX_LISTED_NAMESPACES)).join(", ");
    if unassigned.len() > MAX_LISTED_NAMESPACES {
        names += &format!(" and {} more", unassigned.len() - MAX_LISTED_NAMESPACES);
    }
    let message = format!("in no environment, so under no gate that lists some: {names}");
    let lists_environments = snapshot.gates().any(|gate| gate.listed().next().is_some());
    Some(match has_workloads && lists_environments {
        true => {
            let fix = format!(
                "label each with {}, or set defaultEnvironment",
                keys::ENVIRONMENT
            );
            Finding::warn(message, fix)
        }
        false => Finding::ok(message),
    })
}

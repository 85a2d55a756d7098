//! Keeps the digests that admission reports, in ReleaseHistories that go with their objects.
//!
//! So the controller watches no ConfigMap and no Secret.

use k8s_openapi::api::core::v1::ConfigMap;
use kube::Client;
use serde_json::json;

use tidegate_api::json::{items, text};
use tidegate_api::tidegate::record::{Entry, Keep};
use tidegate_api::tidegate::{ReleaseHistory, ReleaseHistorySpec, WorkloadRef};
use tidegate_api::{failure, names};
use tidegate_cel::{Arena, Value};
use tidegate_clients::cluster::Objects;
use tidegate_policy::configuration;

/// How many of its earlier contents a ConfigMap can return to through a closed gate.
const CONTENTS: usize = 3;

/// Stores `keep`, and gives the entry that came with it, if that is one to file.
pub(super) async fn keep(client: &Client, mut entry: Entry, keep: Keep) -> Option<Entry> {
    let namespace = entry.namespace.clone();
    let (stored, entry) = match keep {
        Keep::Hooks { name, uid, digests } => {
            let owner = Owner::new("Secret", name, uid);
            (owner.store(client, &namespace, digests).await, None)
        }
        Keep::Content {
            name,
            uid,
            old,
            new,
        } => {
            let owner = Owner::new("ConfigMap", name, uid);
            let stored = owner.add_content(client, &namespace, old, &new).await;
            entry.unconfirmed = !matches!(stored, Ok(true));
            (stored.map(drop), Some(entry))
        }
    };
    // A namespace that is being deleted refuses this, and must not hold up the record.
    if let Err(error) = stored {
        let error = failure::api_message(&error);
        tracing::warn!(
            namespace,
            error,
            "cannot keep what a rollback may return to"
        );
    }
    entry
}

struct Owner {
    object: WorkloadRef,
    uid: String,
}

impl Owner {
    fn new(kind: &str, name: String, uid: String) -> Self {
        let kind = kind.to_owned();
        let object = WorkloadRef { kind, name };
        Self { object, uid }
    }

    /// It differs from the name of a history of releases, which an operator's Pods may have.
    fn history_name(&self) -> String {
        names::child(&[
            "digests",
            &self.object.kind.to_lowercase(),
            &self.object.name,
        ])
    }

    /// Puts `old` first among a ConfigMap's earlier contents. Tells whether it now holds `new`.
    async fn add_content(
        &self,
        client: &Client,
        namespace: &str,
        old: String,
        new: &str,
    ) -> kube::Result<bool> {
        let config_maps = Objects::of::<ConfigMap>(client, namespace);
        let live = config_maps.get(&self.object.name).await?;
        let live = live.map(|live| configuration::digest(Value::from_json(&live, &Arena::new())));
        let histories = Objects::of::<ReleaseHistory>(client, namespace);
        let stored = histories
            .get(&self.history_name())
            .await?
            .unwrap_or_default();
        let is_stored = live.as_deref() == Some(new);
        // What it holds now needs no place among them.
        let earlier = (items(&stored["spec"]["digests"]).iter().map(text))
            .filter(|digest| *digest != old && !(is_stored && *digest == new));
        let digests = [old.as_str()].into_iter().chain(earlier).take(CONTENTS);
        let digests = digests.map(str::to_owned).collect();
        self.store(client, namespace, digests).await?;
        Ok(is_stored)
    }

    async fn store(
        &self,
        client: &Client,
        namespace: &str,
        digests: Vec<String>,
    ) -> kube::Result<()> {
        let spec = ReleaseHistorySpec {
            workload: self.object.clone(),
            digests,
            ..ReleaseHistorySpec::default()
        };
        let name = self.history_name();
        let mut history = json!(ReleaseHistory::new(&name, spec));
        history["metadata"]["ownerReferences"] = json!([
            {"apiVersion": "v1", "kind": self.object.kind, "name": self.object.name, "uid": self.uid},
        ]);
        let histories = Objects::of::<ReleaseHistory>(client, namespace);
        histories.apply(&name, &history, false).await.map(drop)
    }
}

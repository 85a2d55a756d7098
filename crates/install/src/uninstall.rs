//! Taking an install out of a cluster.

use anyhow::{Context, Result};
use kube::Client;
use kube::api::DeleteParams;
use serde_json::{Value, json};

use crate::live;
use crate::manifests::manifests;
use crate::names::{CONTROLLER, NAME, NAME_LABEL, WEBHOOK};
use tidegate_api::openreports;
use tidegate_clients::cluster::Objects;
use tidegate_module::Modules;

/// Deleting one of these deletes users' objects with it.
const HOLDS_USER_DATA: [&str; 2] = ["CustomResourceDefinition", "Namespace"];

/// The stored objects of an install.
#[derive(Default)]
pub struct Plan {
    /// In the order in which to delete them.
    pub delete: Vec<StoredObject>,
    pub keep: Vec<StoredObject>,
    /// The name and namespace of the Helm release that made the install, if one did.
    pub helm_release: Option<(String, String)>,
}

pub struct StoredObject(Value);

/// Finds what to delete. CRDs and the namespace are kept unless `purge` is set.
pub async fn plan(client: &Client, modules: Modules, purge: bool) -> Result<Plan> {
    // A module may have been on before, and left its CRDs behind.
    let values = live::values(client).await?.with_all(modules);
    let mut plan = Plan::default();
    // Others make these for us, and would make them again while the rest is there.
    let mut derived = vec![values.object("coordination.k8s.io/v1", "Lease", CONTROLLER, json!({}))];
    // Whether the install has one is not among the values that can be read back.
    derived.push(values.object("networking.k8s.io/v1", "NetworkPolicy", WEBHOOK, json!({})));
    let mut last = Vec::new();

    // The reverse of the order of applying: the webhook configurations go first.
    for object in manifests(&values, modules).iter().rev() {
        let Some(stored) = live::find(client, object).await? else {
            continue;
        };
        if stored["metadata"]["labels"][NAME_LABEL] != NAME {
            // Such as a CRD that kardinal installed, or a namespace that was there before.
            plan.keep.push(StoredObject(stored));
            continue;
        }
        if let Some(secret) = stored["spec"]["secretName"].as_str() {
            derived.push(values.object("v1", "Secret", secret, json!({})));
        }
        let holds_user_data = HOLDS_USER_DATA.iter().any(|kind| stored["kind"] == *kind);
        if !holds_user_data {
            plan.helm_release = plan.helm_release.or_else(|| helm_release(&stored));
        }
        match (holds_user_data, purge) {
            (false, _) => plan.delete.push(StoredObject(stored)),
            (true, true) => last.push(StoredObject(stored)),
            (true, false) => plan.keep.push(StoredObject(stored)),
        }
    }
    for object in &derived {
        plan.delete
            .extend(live::find(client, object).await?.map(StoredObject));
    }
    plan.delete.extend(reports(client).await?);
    plan.delete.extend(last);
    Ok(plan)
}

/// The audit's Reports, which nothing would keep true. Their CRD is shared, and stays.
async fn reports(client: &Client) -> Result<Vec<StoredObject>> {
    let reports = Objects::new(client, &openreports::resource(), "");
    match reports.list(openreports::SELECTOR).await {
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(Vec::new()),
        listed => Ok(listed
            .context("cannot list Reports")?
            .into_iter()
            .map(StoredObject)
            .collect()),
    }
}

fn helm_release(object: &Value) -> Option<(String, String)> {
    let read = |key| Some(object["metadata"]["annotations"][key].as_str()?.to_owned());
    read("meta.helm.sh/release-name").zip(read("meta.helm.sh/release-namespace"))
}

impl StoredObject {
    pub async fn delete(&self, client: &Client) -> Result<()> {
        let collection = live::collection(client, &self.0)?;
        let deleted = collection
            .delete_opt(live::name(&self.0), &DeleteParams::background())
            .await;
        deleted.with_context(|| format!("cannot delete {self}"))?;
        Ok(())
    }
}

impl std::fmt::Display for StoredObject {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&live::title(&self.0))
    }
}

//! One cluster's histories, and their indexes.

use std::collections::BTreeSet;
use std::sync::Arc;

use rpds::{HashTrieMapSync, HashTrieSetSync};

use super::{Map, Namespaced};
use crate::history::History;
use tidegate_api::tidegate::{Heartbeat, WorkloadRef};

#[derive(Clone, Default)]
pub(crate) struct Histories {
    pub heartbeats: Namespaced<Heartbeat>,
    /// The histories that only hold digests, each with the object that they are of.
    pub digests: Namespaced<(WorkloadRef, Vec<String>)>,
    pub by_name: Namespaced<History>,
    pub by_workload: HashTrieMapSync<(String, WorkloadRef), Arc<History>>,
    /// From environment and app to namespaces and names.
    pub by_app: HashTrieMapSync<(String, String), HashTrieSetSync<(String, String)>>,
}

impl Histories {
    pub(crate) fn heartbeat(&self) -> Option<&Heartbeat> {
        let all = self.heartbeats.0.values().flat_map(Map::values);
        all.map(Arc::as_ref).max_by_key(|heartbeat| heartbeat.at)
    }

    pub(super) fn insert(&mut self, namespace: &str, name: String, history: History) {
        self.remove(namespace, &name);
        let history = Arc::new(history);
        for app in app_keys(&history) {
            let members = self.by_app.get(&app).cloned().unwrap_or_default();
            let members = members.insert((namespace.to_owned(), name.clone()));
            self.by_app.insert_mut(app, members);
        }
        let workload = (namespace.to_owned(), history.workload.clone());
        self.by_workload.insert_mut(workload, history.clone());
        self.by_name.insert(namespace, name, history);
    }

    pub(super) fn remove(&mut self, namespace: &str, name: &str) {
        self.heartbeats.remove(namespace, name);
        self.digests.remove(namespace, name);
        let Some(history) = self.by_name.get(namespace, name) else {
            return;
        };
        let workload = (namespace.to_owned(), history.workload.clone());
        for app in app_keys(history) {
            if let Some(members) = self.by_app.get_mut(&app) {
                members.remove_mut(&(namespace.to_owned(), name.to_owned()));
                if members.is_empty() {
                    self.by_app.remove_mut(&app);
                }
            }
        }
        self.by_workload.remove_mut(&workload);
        self.by_name.remove(namespace, name);
    }

    /// An app's histories that have run in an environment, each with its namespace.
    pub(crate) fn of_app(
        &self,
        environment: &str,
        app: &str,
    ) -> impl Iterator<Item = (&str, &History)> + use<'_> {
        let members = self.by_app.get(&(environment.to_owned(), app.to_owned()));
        members
            .into_iter()
            .flatten()
            .filter_map(|(namespace, name)| {
                Some((namespace.as_str(), self.by_name.get(namespace, name)?))
            })
    }
}

fn app_keys(history: &History) -> BTreeSet<(String, String)> {
    let key = |environment: &str| (environment.to_owned(), history.app.to_string());
    history.environments().map(key).collect()
}

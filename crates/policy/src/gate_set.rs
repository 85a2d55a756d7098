//! The gates of one scope, indexed so that those that do not apply cost nothing.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use rpds::RedBlackTreeMapSync;

use super::gate::{Environments, Gate, Role};
use crate::release::WorkloadKind;

/// Gates by name, then namespace: the order in which results are listed.
#[derive(Clone, Default)]
pub(crate) struct GateSet {
    gates: RedBlackTreeMapSync<(String, String), Arc<Gate>>,
    /// Built on first use, so that loading many gates takes linear time.
    index: Arc<OnceLock<Index>>,
}

#[derive(Default)]
struct Index {
    ordered: Vec<Arc<Gate>>,
    everywhere: Bucket,
    by_environment: HashMap<String, Bucket>,
}

/// Positions in `Index::ordered`.
#[derive(Default)]
struct Bucket {
    /// Release gates and skip permissions.
    by_release: Vec<usize>,
    by_kind: HashMap<String, Vec<usize>>,
}

impl GateSet {
    pub(crate) fn insert(&mut self, gate: Arc<Gate>) {
        let key = (gate.name.clone(), gate.namespace.clone());
        self.gates.insert_mut(key, gate);
        self.index = Arc::default();
    }

    pub(crate) fn remove(&mut self, namespace: &str, name: &str) {
        if self
            .gates
            .remove_mut(&(name.to_owned(), namespace.to_owned()))
        {
            self.index = Arc::default();
        }
    }

    pub(crate) fn get(&self, namespace: &str, name: &str) -> Option<&Arc<Gate>> {
        self.gates.get(&(name.to_owned(), namespace.to_owned()))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Arc<Gate>> {
        self.gates.values()
    }

    /// Whether neither has changed since one was cloned from the other.
    pub(crate) fn ptr_eq(&self, other: &Self) -> bool {
        self.gates.ptr_eq(&other.gates)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.gates.is_empty()
    }

    /// The gates of `environment` that are no rules, or are rules on a kind of this name.
    pub(crate) fn candidates(
        &self,
        environment: &str,
        kind: &str,
    ) -> impl Iterator<Item = &Arc<Gate>> + use<'_> {
        let index = self.index.get_or_init(|| Index::new(self));
        let buckets = [
            Some(&index.everywhere),
            index.by_environment.get(environment),
        ];
        let mut positions: Vec<usize> = Vec::new();
        for bucket in buckets.into_iter().flatten() {
            positions.extend(&bucket.by_release);
            positions.extend(bucket.by_kind.get(kind).into_iter().flatten());
        }
        positions.sort_unstable();
        positions.dedup();
        positions
            .into_iter()
            .map(|position| &index.ordered[position])
    }
}

impl Index {
    fn new(set: &GateSet) -> Self {
        let mut index = Self::default();
        for (position, gate) in set.iter().enumerate() {
            index.ordered.push(gate.clone());
            match &gate.environments {
                Environments::All => index.everywhere.add(position, gate),
                Environments::Listed(names) => {
                    for name in names {
                        let bucket = index.by_environment.entry(name.clone()).or_default();
                        bucket.add(position, gate);
                    }
                }
            }
        }
        index
    }
}

impl Bucket {
    fn add(&mut self, position: usize, gate: &Gate) {
        let Role::Rule(kinds) = &gate.role else {
            return self.by_release.push(position);
        };
        let templates = (WorkloadKind::ALL.into_iter())
            .filter(|kind| gate.judges_template_of(*kind))
            .map(|kind| kind.name().to_owned());
        let listed = kinds.iter().map(|pattern| pattern.kind.clone());
        for kind in listed.chain(templates) {
            let positions = self.by_kind.entry(kind).or_default();
            positions.push(position);
        }
    }
}

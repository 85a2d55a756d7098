//! What a module adds to `tidegate explain`.

use kube::Client;
use serde_json::Value as Json;

/// A workload in a cluster.
#[derive(Clone, Copy)]
pub struct Workload<'a> {
    pub client: &'a Client,
    pub kind: &'a str,
    pub namespace: &'a str,
    pub name: &'a str,
}

pub struct Section {
    /// Whole lines, free of control characters from the cluster.
    pub text: String,
    /// Appears in `-o json` under the module's name.
    pub json: Json,
}

//! Installing, checking and removing Tidegate.

mod cert_manager;
mod first_install;
mod from_git;
mod gitops;
mod rights;
mod running;
mod sources;

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::support::Output;

const NAMESPACE: &str = "tidegate-system";
const CONFIGURATIONS: [&str; 2] = [
    "mutatingwebhookconfiguration/tidegate",
    "validatingwebhookconfiguration/tidegate",
];

fn in_checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The objects that a successful command printed as YAML.
#[track_caller]
fn objects(output: &Output) -> Vec<Value> {
    serde_saphyr::from_multiple(&output.ok().stdout).unwrap()
}

#[track_caller]
fn named<'a>(objects: &'a [Value], kind: &str, name: &str) -> &'a Value {
    let mut found = objects
        .iter()
        .filter(|it| it["kind"] == kind && it["metadata"]["name"] == name);
    found.next().unwrap_or_else(|| panic!("no {kind} {name}"))
}

//! The names that Keptn gives its objects, so that the ones it left are found again.

use sha2::{Digest, Sha256};

use crate::names::{child, is_dns_subdomain};

const MAX_NAME: usize = 253;
const MIN_PART: usize = 80;
/// A Job's name becomes a label of its pods.
const MAX_JOB_NAME: usize = 63;

/// Joins parts as Keptn does. If that is no valid name, gives a cleaned one with a hash.
pub fn join(parts: &[&str]) -> String {
    let length = parts.iter().map(|part| part.len() + 1).sum::<usize>();
    let mut excess = length.saturating_sub(MAX_NAME + 1);
    let mut cut = parts.to_vec();
    for part in cut.iter_mut().rev().skip(1).rev() {
        let keep = part.floor_char_boundary(part.len().saturating_sub(excess).max(MIN_PART));
        excess = excess.saturating_sub(part.len() - keep);
        *part = &part[..keep];
    }
    let name = cut.join("-").to_lowercase().replace('_', "-");
    match is_dns_subdomain(&name) {
        true => name,
        false => child(&[&parts.join("-").to_lowercase()]),
    }
}

pub fn workload(app: &str, workload: &str) -> String {
    join(&[app, workload])
}

/// `workload` is the KeptnWorkload's name.
pub fn workload_version(workload: &str, version: &str) -> String {
    join(&[workload, version])
}

pub fn app_version(app: &str, version: &str, generation: i64) -> String {
    join(&[app, version, &sha256(&generation.to_string())[..8]])
}

/// The name of a task or an evaluation. Its five digits can collide, so they differ by `attempt`.
pub fn check(check_type: &str, definition: &str, parent_uid: &str, attempt: u32) -> String {
    join(&[check_type, definition, &digits(parent_uid, attempt)])
}

pub fn job(task: &str, task_uid: &str, attempt: u32) -> String {
    let digits = digits(task_uid, attempt);
    // A dot would be refused in the host name of its pods.
    let stem = task.replace('.', "-");
    let stem = &stem[..stem.floor_char_boundary(MAX_JOB_NAME - digits.len() - 1)];
    format!("{stem}-{digits}")
}

/// The ConfigMap that holds the inline code of a definition.
pub fn code(definition: &str) -> String {
    let name = format!("keptnfn-{definition}");
    let name = &name[..name.floor_char_boundary(MAX_NAME)];
    name.trim_end_matches(['-', '.']).to_owned()
}

pub fn sha256(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

fn digits(uid: &str, attempt: u32) -> String {
    let hash = Sha256::digest(format!("{uid}/{attempt}"));
    let number = u32::from_be_bytes([hash[0], hash[1], hash[2], hash[3]]);
    (10_000 + number % 90_000).to_string()
}

//! Releases that happened while no controller watched, read from the revisions that Kubernetes keeps.

use jiff::Timestamp;
use k8s_openapi::api::apps::v1::{ControllerRevision, ReplicaSet};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::api::{Api, ApiResource, DynamicObject, ListParams};
use kube::core::Selector;
use kube::{Client, ResourceExt};
use serde_json::{Value as Json, json};

use super::observation::Template;
use super::observe::{self, time};
use super::tracker::Key;
use tidegate_api::tidegate::{ReleaseOutcome, ReleaseRecord};
use tidegate_cel::{Arena, Value};
use tidegate_policy::release::{Workload, WorkloadKind, annotation, number};

const PAGE_SIZE: u32 = 50;

/// A template that a workload once had.
#[derive(Debug)]
pub(super) struct Revision {
    pub number: i64,
    pub created: Timestamp,
    /// Whether it says that it had an earlier number, as a ReplicaSet that was gone back to does.
    pub was_renumbered: bool,
    pub template: Template,
}

/// The revisions of the workload `key`, oldest first.
pub(super) async fn fetch(
    client: &Client,
    key: &Key,
    kind: WorkloadKind,
    marks: &[String],
) -> anyhow::Result<Vec<Revision>> {
    use WorkloadKind as Kind;
    let resource = match kind {
        Kind::Deployment | Kind::Rollout => ApiResource::erase::<ReplicaSet>(&()),
        Kind::StatefulSet | Kind::DaemonSet => ApiResource::erase::<ControllerRevision>(&()),
        _ => return Ok(Vec::new()),
    };
    let api = |of| Api::<DynamicObject>::namespaced_with(client.clone(), &key.namespace, of);
    let owners = kind.resource();
    let Some(owner) = api(&owners).get_opt(&key.workload.name).await? else {
        return Ok(Vec::new());
    };
    let selector = tidegate_api::decode::<Option<LabelSelector>>(&owner.data["spec"]["selector"])?;
    let selector = Selector::try_from(selector.unwrap_or_default())?;
    let mut params = ListParams::default()
        .labels_from(&selector)
        .limit(PAGE_SIZE);
    let mut revisions = Vec::new();
    loop {
        let page = api(&resource).list(&params).await?;
        for item in page.items {
            let mut owners = item.owner_references().iter();
            if owners.any(|reference| Some(&reference.uid) == owner.metadata.uid.as_ref()) {
                revisions.extend(read(kind, &serde_json::to_value(item)?, marks));
            }
        }
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            revisions.sort_by_key(|revision| revision.number);
            return Ok(revisions);
        }
    }
}

/// Reads a ReplicaSet or ControllerRevision as the workload that undoing to it would give.
pub(super) fn read(kind: WorkloadKind, revision: &Json, marks: &[String]) -> Option<Revision> {
    let spec = revision.pointer("/data/spec").unwrap_or(&revision["spec"]);
    // A revision's own labels are copies of the template's, and its annotations of the workload's.
    let annotations = &revision["metadata"]["annotations"];
    let workload = json!({"metadata": {"annotations": annotations}, "spec": spec});
    let arena = Arena::new();
    let revision = Value::from_json(revision, &arena);
    let annotated = |key| number(revision.at(&["metadata", "annotations", key]));
    Some(Revision {
        number: number(revision.get("revision"))
            .or_else(|| annotated("deployment.kubernetes.io/revision"))
            .or_else(|| annotated("rollout.argoproj.io/revision"))?,
        created: time(revision.at(&["metadata", "creationTimestamp"]))?,
        was_renumbered: [
            "deployment.kubernetes.io/revision-history",
            "rollout.argoproj.io/revision-history",
        ]
        .iter()
        .any(|key| annotation(revision, key).is_some()),
        template: observe::template(
            Workload::new(kind, Value::from_json(&workload, &arena)),
            marks,
        ),
    })
}

/// Adds the revisions that came after the newest of `releases` and before the template `current`.
///
/// Nobody saw how they fared, so none is given health or soak. Those that predate the history are
/// marked as seeded, which lets a rollback return to them.
pub(super) fn backfill(
    releases: &mut Vec<ReleaseRecord>,
    revisions: &[Revision],
    current: &Template,
) {
    let hash = |index: usize| &revisions[index].template.hashes.canonical;
    let is_current = |index: &usize| *hash(*index) == current.hashes.canonical;
    // A restart makes a revision but no release, so a template can have several in a row.
    let mut end = (0..revisions.len())
        .rfind(is_current)
        .unwrap_or(revisions.len());
    while end > 0 && is_current(&(end - 1)) {
        end -= 1;
    }
    let start = releases.first().map_or(0, |newest| {
        let same = (revisions.iter()).rposition(|revision| revision.template.is(newest));
        let later =
            || (revisions.iter()).position(|revision| revision.created > newest.released_at);
        same.map(|index| index + 1).or_else(later).unwrap_or(end)
    });
    let seeded = releases.is_empty();
    for (index, revision) in revisions.iter().enumerate().take(end).skip(start) {
        let previous = releases.first();
        if previous.is_some_and(|previous| revision.template.is(previous)) {
            continue;
        }
        // A revision that was rolled back to keeps its first creation time.
        let at = previous.map_or(revision.created, |previous| {
            previous.released_at.max(revision.created)
        });
        let next = (index..revisions.len()).find(|later| hash(*later) != hash(index));
        let is_return = |next: usize| {
            revisions[next].was_renumbered || revisions[next].created < revision.created
        };
        let template = Template {
            uid: current.uid.clone(),
            ..revision.template.clone()
        };
        let record = ReleaseRecord {
            seeded,
            rolled_back: next.is_some_and(is_return),
            ..template.record(at, previous)
        };
        if let Some(previous) = releases.first_mut() {
            super::run::end(previous, ReleaseOutcome::Superseded, at);
        }
        releases.insert(0, record);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each letter is a template, and each revision is made a second after the last.
    fn filled(stored: &str, revisions: &str, current: char) -> Vec<ReleaseRecord> {
        let template = |hash: char| Template {
            hashes: tidegate_policy::release::TemplateHashes {
                canonical: hash.into(),
                written: None,
            },
            ..Template::default()
        };
        let revision = |(hash, number)| Revision {
            number,
            created: Timestamp::from_second(number).unwrap(),
            was_renumbered: false,
            template: template(hash),
        };
        let revisions: Vec<_> = revisions.chars().zip(1..).map(revision).collect();
        let record = |hash| template(hash).record(Timestamp::from_second(1).unwrap(), None);
        let mut releases = stored.chars().map(record).collect();
        backfill(&mut releases, &revisions, &template(current));
        releases
    }

    #[test]
    fn only_the_unseen_revisions_are_added() {
        for (stored, revisions, current, expected) in [
            ("", "abc", 'c', "ba"),
            ("", "abc", 'd', "cba"),
            ("", "aabcc", 'c', "ba"),
            ("", "abccc", 'c', "ba"),
            ("a", "abcd", 'd', "cba"),
            ("ba", "abc", 'c', "ba"),
            ("x", "abc", 'c', "bx"),
            ("b", "ab", 'a', "b"),
        ] {
            let releases = filled(stored, revisions, current);
            let hashes: String = releases
                .iter()
                .map(|record| record.template_hash.as_str())
                .collect();
            assert_eq!(hashes, expected, "{stored} {revisions} {current}");
            assert!(releases.iter().all(|record| record.healthy_since.is_none()));
            assert!(
                releases
                    .iter()
                    .all(|record| record.seeded == stored.is_empty())
            );
        }
    }
}

//! Kyverno's PolicyException for a ClusterPolicy. One that only names namespaces and workloads
//! becomes a GateException, and any other a part of the gate.

use jiff::Timestamp;
use serde_json::Value as Json;
use tidegate_api::json::{items, text};
use tidegate_api::tidegate::GateExceptionSpec;
use tidegate_api::{Invalid, names};

use super::field::Field;
use super::filter::Filter;
use super::pod_security::Exclusion;
use super::{Importer, Remarks, resource_filter, title};
use crate::cel::{Cel, is_wild};

pub(super) const GROUP: &str = "kyverno.io";

const TTL: &str = "cleanup.kyverno.io/ttl";

/// A GateException that lacks its gates, after its name.
pub(super) type Spared = (String, GateExceptionSpec);

#[derive(Default)]
pub(super) struct Excepted {
    pub exceptions: Vec<Spared>,
    /// The controls of a `podSecurity` rule that some Pods are spared.
    pub controls: Vec<Exclusion>,
}

/// The exceptions to one rule. Those that are no GateException narrow `filter`.
pub(super) fn of_rule(
    importer: &Importer,
    policy: &Json,
    rule: &str,
    filter: &mut Filter,
    remarks: &mut Remarks,
) -> Excepted {
    let metadata = &policy["metadata"];
    let name = match text(&metadata["namespace"]) {
        home if policy["kind"] == "Policy" => format!("{home}/{}", text(&metadata["name"])),
        _ => text(&metadata["name"]).to_owned(),
    };
    let is_rule = |written: &Json| {
        let written = text(written);
        let written = written
            .strip_prefix("autogen-cronjob-")
            .or(written.strip_prefix("autogen-"))
            .unwrap_or(written);
        written.strip_suffix('*').map_or(written == rule, |start| {
            !start.is_empty() && rule.starts_with(start)
        })
    };
    let names_rule = |entry: &Json| {
        entry["policyName"] == name
            && items(&entry["ruleNames"])
                .iter()
                .any(|written| written == "*" || is_rule(written))
    };
    let mut excepted = Excepted::default();
    for exception in importer.exceptions(GROUP).filter(|exception| {
        items(&exception["spec"]["exceptions"])
            .iter()
            .any(names_rule)
    }) {
        importer.mark_used(exception);
        match add(importer, exception, filter, &mut excepted) {
            Ok(what) => remarks.note(format!("{} {what}", title(exception))),
            Err(invalid) => remarks.lose(Invalid::new(title(exception), invalid)),
        }
    }
    excepted
}

fn add(
    importer: &Importer,
    exception: &Json,
    filter: &mut Filter,
    excepted: &mut Excepted,
) -> Result<&'static str, Invalid> {
    let spec = Field::root(exception)
        .get("spec")
        .only("background conditions exceptions exclude match podSecurity")?;
    spec.refuse(
        "conditions",
        "it needs JMESPath, which is not imported, so the gate spares nothing for it",
    )?;
    let name = text(&exception["metadata"]["name"]);
    let read = |field| {
        resource_filter::alternatives(importer, &spec.get(field), filter, &mut Remarks::default())
    };
    let (mut matched, excluded) = (read("match")?, read("exclude")?);
    // A gate on Pods sees each workload as one, so an exception for the workload must too.
    let is_on_pods = filter.has_kind("Pod");
    for one in &mut matched {
        let has_names = one.conditions.iter().any(|(name, _)| name == "names");
        let has_pods = one.has_kind("Pod");
        let Some(kinds) = one.kinds.as_mut() else {
            continue;
        };
        if is_on_pods && !has_pods && kinds.iter().any(super::native::is_workload) {
            let reason = "it spares a kind of workload and not its Pods, and the gate sees every kind as Pods; give it names";
            tidegate_api::require(has_names, "spec.match", reason)?;
            kinds.insert(importer.kinds.named(Some(""), "Pod"));
        }
    }
    let end = end(exception)?;
    let covers_kinds = |one: &Filter| {
        one.kinds
            .as_ref()
            .is_none_or(|own| filter.kinds.as_ref().is_some_and(|all| all.is_subset(own)))
    };
    let is_plain = excluded.is_empty()
        && !spec.get("podSecurity").is_set()
        && matched.iter().all(covers_kinds);
    if let Some(plain) = is_plain
        .then(|| by_names(&spec.get("match"), exception))
        .flatten()
    {
        excepted
            .exceptions
            .extend(plain.into_iter().map(|mut spec| {
                spec.expires_at = end;
                (name.to_owned(), spec)
            }));
        return Ok("became a GateException, which spares its names and namespaces in every kind");
    }
    let reason =
        "only an exception by names and namespaces can end, so the gate spares nothing for it";
    tidegate_api::require(end.is_none(), TTL, reason)?;
    let mut whole = Filter::any(matched);
    excluded
        .iter()
        .for_each(|excluded| whole.exclude("not-excluded", excluded));
    match spec.get("podSecurity") {
        controls if controls.is_set() => {
            let when: Cel = whole.test_within(filter);
            excepted
                .controls
                .extend(Exclusion::read_all(&controls, &when)?);
        }
        _ => filter.exclude(&format!("not-{name}"), &whole),
    }
    Ok("is part of the gate")
}

/// When Kyverno would delete it. Its label is a date, a time without colons, or a time to live.
fn end(exception: &Json) -> Result<Option<Timestamp>, Invalid> {
    let metadata = &exception["metadata"];
    let Some(ttl) = metadata["labels"][TTL].as_str() else {
        return Ok(None);
    };
    let time = match ttl.contains('T') {
        true => ttl.to_owned(),
        false => format!("{ttl}T000000Z"),
    };
    let at = Timestamp::strptime("%Y-%m-%dT%H%M%S%z", time.replace('Z', "+0000"));
    let after = || {
        let created: Timestamp = text(&metadata["creationTimestamp"]).parse().ok()?;
        let span: jiff::Span = ttl.parse().ok()?;
        let end = created.to_zoned(jiff::tz::TimeZone::UTC).checked_add(span);
        Some(end.ok()?.timestamp())
    };
    let reason = "it is no date, nor a duration beside a creationTimestamp, so the gate spares nothing for it";
    (at.ok().or_else(after).map(Some)).ok_or_else(|| Invalid::new(TTL, reason))
}

/// The entries of `match.any`, if each has only what a GateException can say.
fn by_names(matched: &Field, exception: &Json) -> Option<Vec<GateExceptionSpec>> {
    let annotations = &exception["metadata"]["annotations"];
    let description = annotations["policies.kyverno.io/description"].as_str();
    let reason = description.map_or_else(
        || format!("Imported from {}", title(exception)),
        str::to_owned,
    );
    let read = |entry: Field| {
        let resources = entry
            .only("resources")
            .ok()?
            .get("resources")
            .only("kinds names namespaces")
            .ok()?;
        let [namespaces, workloads] =
            ["namespaces", "names"].map(|field| resources.get(field).texts().ok());
        let (namespaces, mut workloads) = (namespaces?, workloads?);
        let is_start = |entry: &&str| {
            names::is_dns_subdomain(&format!("{}x", entry.strip_suffix('*').unwrap_or(entry)))
                && !is_wild(entry.strip_suffix('*').unwrap_or(entry))
        };
        // The Pods called `agent-*` are those of the workload `agent`.
        workloads.extend(
            workloads
                .clone()
                .into_iter()
                .filter_map(|entry| entry.strip_suffix("-*")),
        );
        let is_plain = namespaces.iter().chain(&workloads).all(is_start)
            && namespaces.len() + workloads.len() > 0;
        is_plain.then(|| GateExceptionSpec {
            namespaces: namespaces.into_iter().map(str::to_owned).collect(),
            workloads: workloads.into_iter().map(str::to_owned).collect(),
            reason: reason.clone(),
            ..GateExceptionSpec::default()
        })
    };
    let entries = matched.clone().only("any").ok()?.get("any").items().ok()?;
    entries.into_iter().map(read).collect()
}

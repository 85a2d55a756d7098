//! The webhook entries and conditions for other programs in the cluster.
//!
//! The API server evaluates the conditions, so what they let by goes on while we are down.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::values::Values;
use tidegate_api::{keys, names};
use tidegate_module::install::{Hook, condition, creates, writes};
use tidegate_policy::neighbours::platform::{OPENSHIFT_ACCOUNTS, OPENSHIFT_REQUESTER};
use tidegate_policy::neighbours::{argo_rollouts, cert_manager, tool};

/// CEL that is true for the controller `name`. That is its default account, or one with `name` in
/// its own that has a right of the controller's in the whole cluster, which no tenant can grant.
fn is_controller(name: &str, group: &str, resource: &str, verb: &str) -> String {
    format!(
        "request.userInfo.username.matches('^system:serviceaccount:[^:]+:.*{name}') \
         && (request.userInfo.username == 'system:serviceaccount:{name}:{name}' \
         || authorizer.group('{group}').resource('{resource}').check('{verb}').allowed())"
    )
}

/// Its dashboard has a similar name, and cannot create ReplicaSets.
fn is_argo_rollouts() -> String {
    is_controller(argo_rollouts::NAME, "apps", "replicasets", "create")
}

/// Lets Argo Rollouts carry out what was admitted: it makes ReplicaSets, Jobs, Experiments and
/// AnalysisRuns, routes traffic, annotates a Rollout and scales its `workloadRef`.
pub(crate) fn not_argo_rollouts() -> Value {
    let expression = format!(
        "!({} && !(request.kind.kind in ['AnalysisTemplate', 'CronJob', 'DaemonSet', 'Pod', \
         'PodTemplate', 'ReplicationController', 'StatefulSet']) \
         && (request.kind.kind != 'Rollout' || oldObject != null) \
         && (request.kind.kind != 'Deployment' \
         || oldObject != null && object.spec.?template == oldObject.spec.?template))",
        is_argo_rollouts()
    );
    condition("not-argo-rollouts", &expression)
}

/// The kinds that Argo Rollouts makes ReplicaSets and Jobs from, when a write can change those.
pub(crate) fn experiments(path: &'static str) -> Hook {
    let changed = "(object.?spec.?templates.hasValue() \
        || object.?spec.?metrics.orValue([]).exists(metric, metric.?provider.?job.hasValue())) \
        && (oldObject == null || ['args', 'metrics', 'templates'].exists(field, \
        object.spec[?field] != oldObject.?spec[?field]))";
    let kinds = ["analysisruns", "analysistemplates", "experiments"];
    Hook {
        name: "experiments.tidegate.io",
        path,
        rules: vec![writes(argo_rollouts::GROUP, &kinds)],
        match_conditions: vec![condition("pods-changed", changed), not_argo_rollouts()],
        skips_exempt_users: true,
        skips_exempt_namespaces: true,
        ..Hook::default()
    }
}

/// The writes that would forge a Rollout's health, which are all denied.
///
/// Argo Rollouts gives `edit` the status, but `rollouts/finalizers` only to its controller. So that
/// right tells a controller of any name, also one that serves a single namespace.
pub(crate) fn rollout_status(path: &'static str) -> Hook {
    let (group, commands) = (argo_rollouts::GROUP, json!(argo_rollouts::COMMAND_FIELDS));
    let changed = format!(
        "[object, oldObject].exists(side, side.?status.orValue({{}}).exists(field, \
         !(field in {commands}) && object.?status[?field] != oldObject.?status[?field]))"
    );
    let untrusted = format!(
        "!({} || authorizer.group('{group}').resource('rollouts').subresource('finalizers')\
         .namespace(request.userInfo.username.startsWith('system:serviceaccount:') \
         ? request.namespace : '').check('update').allowed())",
        is_argo_rollouts()
    );
    Hook {
        name: "rollout-status.tidegate.io",
        path,
        rules: vec![writes(group, &["rollouts/status"])],
        match_conditions: vec![
            condition("more-than-a-command", &changed),
            condition("not-its-controller", &untrusted),
        ],
        skips_exempt_users: true,
        skips_exempt_namespaces: true,
        ..Hook::default()
    }
}

/// Lets cert-manager create its HTTP-01 solver, unless an Issuer's `podTemplate` has asked for
/// something that a rule might forbid: a placement, an account, a priority, privileges or room.
pub(crate) fn not_a_solver() -> Value {
    let solver = cert_manager::SOLVER;
    let expression = format!(
        "!(request.kind.kind == 'Pod' && request.kind.group == '' && oldObject == null && {} \
         && [object.spec].all(pod, size(pod.containers) == 1 \
         && ['affinity', 'hostIPC', 'hostNetwork', 'hostPID', 'initContainers', 'nodeName', \
         'priorityClassName'].all(field, !(field in pod)) \
         && pod.?serviceAccountName.orValue('default') == 'default' \
         && pod.?nodeSelector.orValue({{}}).all(label, label == 'kubernetes.io/os') \
         && pod.?tolerations.orValue([]).all(toleration, \
         toleration.?key.orValue('').startsWith('node.kubernetes.io/')) \
         && pod.?volumes.orValue([]).all(volume, volume.name.startsWith('kube-api-access-')) \
         && pod.?securityContext.?runAsUser.orValue(1) != 0 \
         && pod.?securityContext.?seccompProfile.?type.orValue('RuntimeDefault') == 'RuntimeDefault' \
         && !pod.?securityContext.?seLinuxOptions.?type.hasValue() \
         && !pod.?securityContext.?sysctls.hasValue() \
         && pod.containers.all(container, container.name == '{solver}' \
         && container.image.contains('{solver}') && !has(container.command) \
         && !container.?securityContext.?privileged.orValue(false) \
         && ['limits', 'requests'].all(bound, container.?resources[?bound].orValue({{}}).all(name, \
         name in ['cpu', 'memory'] && !quantity(container.resources[bound][name])\
         .isGreaterThan(quantity(name == 'cpu' ? '1' : '512Mi')))))))",
        is_controller(
            cert_manager::NAME,
            "acme.cert-manager.io",
            "challenges",
            "update"
        )
    );
    condition("not-an-acme-solver", &expression)
}

/// The creation of a reserved Namespace by someone who may not. An administrator's does not wait
/// for us, so that a restore or an add-on's install works while we are down.
pub(crate) fn reserved_names(path: &'static str) -> Hook {
    let verb = keys::ASSIGN_VERB;
    let untrusted = format!(
        "object.metadata.?annotations[?'{OPENSHIFT_REQUESTER}'].orValue('') != '' \
         || !request.userInfo.username.startsWith('{OPENSHIFT_ACCOUNTS}') \
         && !authorizer.group('').resource('namespaces').name(object.metadata.name)\
         .check('{verb}').allowed()"
    );
    Hook {
        name: "reserved-names.tidegate.io",
        path,
        rules: vec![creates("", &["namespaces"])],
        match_conditions: vec![condition("not-an-assigner", &untrusted)],
        takes_reserved_names: true,
        ..Hook::default()
    }
}

/// Whether `entry` is the name of a Namespace, or its start followed by `*`.
pub(crate) fn is_namespace_pattern(entry: &str) -> bool {
    match entry.strip_suffix('*') {
        Some(start) => !start.is_empty() && names::is_dns_label(&format!("{start}x")),
        None => names::is_dns_label(entry),
    }
}

impl Values {
    /// The Namespaces whose creator could get past gates: those that are exempt, hold org gates, or
    /// hold an account that is trusted by its name.
    pub(crate) fn reserved_namespaces(&self) -> Vec<String> {
        let accounts = (self.all_exempt_users())
            .filter_map(|user| {
                user.strip_prefix("system:serviceaccount:")?
                    .split(':')
                    .next()
            })
            .filter(|namespace| is_namespace_pattern(namespace));
        let mut reserved = BTreeSet::from_iter(self.all_exempt_namespaces());
        reserved.extend(self.policy_namespaces.iter().cloned());
        reserved
            .extend((accounts.chain([argo_rollouts::NAME, cert_manager::NAME])).map(String::from));
        // The API server makes `default` itself.
        let of_tools = tool::usual_namespaces().filter(|name| *name != "default");
        reserved.extend(of_tools.map(String::from));
        reserved.into_iter().collect()
    }
}

//! What each of our kinds has the controller do, as the permissions that its writer needs.

use std::collections::HashSet;

use tidegate_api::kardinal::HealthType;
use tidegate_api::{fleet, kardinal, keptn, keys, kindling, tidegate, wardn};
use tidegate_cel::Value;

use super::Permission;
use crate::release::{self, Request, text};
use crate::settings::Settings;

/// A field, and the permissions of which its writer needs one.
pub(super) struct Need {
    pub field: String,
    pub any_of: Vec<Permission>,
}

/// Adds the needs of one kind.
type Collect = fn(&mut Needs);

/// The needs of a write. An update has them all again unless it changes only fields that cannot
/// put a right to another use, since a new URL or query would redirect a login that stays the same.
pub(super) fn needs(request: &Request, settings: &Settings) -> Vec<Need> {
    let Some((collect, free_fields)) = table(request, settings) else {
        return Vec::new();
    };
    if !is_changed(request, free_fields) {
        return Vec::new();
    }
    let mut needs = Needs {
        request,
        settings,
        found: Vec::new(),
    };
    collect(&mut needs);
    let mut seen = HashSet::new();
    needs.found.retain(|need| seen.insert(need.any_of.clone()));
    needs.found
}

/// How to find a kind's needs, and the fields of its spec that any writer may change.
fn table(request: &Request, settings: &Settings) -> Option<(Collect, &'static [&'static str])> {
    let module = match request.group {
        keptn::GROUP | keptn::METRICS_GROUP => Some(keptn::MODULE),
        wardn::GROUP => Some(wardn::MODULE),
        kindling::GROUP => Some(kindling::MODULE),
        fleet::GROUP => Some(fleet::MODULE),
        _ => None,
    };
    // With its module off, the kind is another operator's.
    if module.is_some_and(|module| !settings.has_module(module)) {
        return None;
    }
    let entry: (Collect, &[&str]) = match (request.group, request.kind) {
        (kardinal::GROUP, "MetricCheck") => (secret_ref, &["interval", "threshold"]),
        (tidegate::GROUP, "HttpCheck") => (secret_ref, &["interval"]),
        (kardinal::GROUP, "ChangeWindow") => (calendar_feed, &["reason"]),
        (kardinal::GROUP, "Pipeline") => (pipeline, &["paused"]),
        (kardinal::GROUP, "Subscription") => (secret_ref, &[]),
        (kardinal::GROUP, "NotificationHook") => {
            (|needs| needs.secret("spec.webhook.secretRef.name"), &[])
        }
        (keptn::METRICS_GROUP, "KeptnMetricsProvider") => {
            (|needs| needs.secret("spec.secretKeyRef.name"), &[])
        }
        (keptn::GROUP, "KeptnTask" | "KeptnTaskDefinition") => {
            (|needs| needs.create("a task", "batch", "jobs"), &[])
        }
        (keptn::GROUP, "KeptnApp" | "KeptnAppContext") => (task_lists, &[]),
        (wardn::GROUP, "App") => (app, &["freeze", "operation"]),
        (kindling::GROUP, "DevStagingEnvironment") => (environment, &[]),
        (kindling::GROUP, "CIRunnerPool") => (runner_pool, &[]),
        (fleet::GROUP, "GitRepo" | "HelmOp" | "HelmApp") => (
            fleet_source,
            &["forceSyncGeneration", "paused", "pollingInterval"],
        ),
        (fleet::GROUP, "ImageScan") => (image_scan, &["interval", "suspend"]),
        (fleet::GROUP, "Cluster") => (
            |needs| needs.secret("spec.kubeConfigSecret"),
            &["paused", "redeployAgentGeneration", "templateValues"],
        ),
        (fleet::GROUP, "GitRepoRestriction") => {
            (|needs| needs.secret("defaultClientSecretName"), &[])
        }
        _ => return None,
    };
    Some(entry)
}

fn is_changed(request: &Request, free_fields: &[&str]) -> bool {
    let differs = |path: &[&str]| request.object.at(path) != request.old.at(path);
    let specs = [request.object, request.old].map(|object| object.get("spec").entries());
    let mut fields = (specs.into_iter().flatten()).filter_map(|(field, _)| field.as_str());
    let outside_spec: &[&[&str]] = match request.kind {
        "App" | "Pipeline" => &[&["metadata", "annotations", keys::SERVICE_ACCOUNT]],
        // These go on to the task's pod.
        "KeptnTask" | "KeptnTaskDefinition" => {
            &[&["metadata", "labels"], &["metadata", "annotations"]]
        }
        // Without its GitRepo, a scan may use more of its Secret.
        "ImageScan" => &[&["metadata", "ownerReferences"]],
        "GitRepoRestriction" => &[&["defaultClientSecretName"], &["allowedRepoPatterns"]],
        _ => &[],
    };
    request.old.is_null()
        || fields.any(|field| !free_fields.contains(&field) && differs(&["spec", field]))
        || outside_spec.iter().any(|path| differs(path))
}

struct Needs<'r, 'a> {
    request: &'r Request<'a>,
    settings: &'r Settings,
    found: Vec<Need>,
}

impl<'a> Needs<'_, 'a> {
    /// The value at a path with dots.
    fn at(&self, field: &str) -> Value<'a> {
        field.split('.').fold(self.request.object, Value::get)
    }

    /// A permission in the object's own namespace.
    fn local(
        &self,
        verb: &'static str,
        group: &'static str,
        resource: &'static str,
        name: &str,
    ) -> Permission {
        Permission {
            verb,
            group,
            resource,
            namespace: self.request.namespace.to_owned(),
            name: name.to_owned(),
        }
    }

    fn add(&mut self, field: &str, permission: Permission) {
        self.add_any_of(field, vec![permission]);
    }

    fn add_any_of(&mut self, field: &str, any_of: Vec<Permission>) {
        let field = field.to_owned();
        self.found.push(Need { field, any_of });
    }

    /// The controller reads the Secret that `field` names, if it is set.
    fn secret(&mut self, field: &str) {
        if let Some(name) = text(self.at(field)) {
            self.add(field, self.local("get", "", "secrets", name));
        }
    }

    fn create(&mut self, field: &str, group: &'static str, resource: &'static str) {
        self.add(field, self.local("create", group, resource, ""));
    }

    /// The controller runs the writer's image, which can then have any Secret or account there.
    fn run_pods(&mut self, field: &str) {
        let any_of = vec![
            self.local("create", "apps", "deployments", ""),
            self.local("create", "", "pods", ""),
        ];
        self.add_any_of(field, any_of);
    }

    /// The controller acts as the object's ServiceAccount.
    fn impersonate(&mut self, field: &str) {
        let account = release::annotation(self.request.object, keys::SERVICE_ACCOUNT);
        let account = account.unwrap_or(keys::DEFAULT_SERVICE_ACCOUNT);
        let permission = self.local("impersonate", "", "serviceaccounts", account);
        self.add(field, permission);
    }
}

fn secret_ref(needs: &mut Needs) {
    needs.secret("spec.secretRef.name");
}

/// A window is in no namespace, so it says where its Secret is.
fn calendar_feed(needs: &mut Needs) {
    let field = "spec.calendar.secretRef";
    if let Some(name) = text(needs.at(field).get("name")) {
        let given = text(needs.at(field).get("namespace")).unwrap_or_default();
        let permission = Permission {
            namespace: needs.settings.feed_secret_namespace(given).to_owned(),
            ..needs.local("get", "", "secrets", name)
        };
        needs.add(field, permission);
    }
}

fn pipeline(needs: &mut Needs) {
    needs.secret("spec.git.secretRef.name");
    for (index, environment) in needs.at("spec.environments").items().iter().enumerate() {
        let field = |rest: &str| format!("spec.environments[{index}].{rest}");
        if environment.at(&["update", "strategy"]).as_str() == Some("argocd") {
            needs.impersonate(&field("update.strategy"));
        }
        if let Some(secret) = text(environment.at(&["health", "cluster"])) {
            let permission = needs.local("get", "", "secrets", secret);
            needs.add(&field("health.cluster"), permission);
        } else if needs.settings.has_module(kardinal::MODULE) {
            let pipeline = text(needs.at("metadata.name")).unwrap_or_default();
            for permission in probes(pipeline, *environment) {
                needs.add(&field("health"), permission);
            }
        }
    }
    // A step's status shows the messages of the gates that it borrows.
    let listed = needs.at("spec.policyNamespaces").items().iter();
    let named = needs.at("spec.policyGates").items().iter();
    let borrowed = (listed.map(|namespace| ("spec.policyNamespaces", *namespace)))
        .chain(named.map(|gate| ("spec.policyGates", gate.get("namespace"))));
    for (field, namespace) in borrowed {
        let is_foreign = |namespace: &&str| {
            *namespace != needs.request.namespace && !needs.settings.is_policy_namespace(namespace)
        };
        if let Some(namespace) = text(namespace).filter(is_foreign) {
            let permission = Permission {
                namespace: namespace.to_owned(),
                ..needs.local("list", kardinal::GROUP, "policygates", "")
            };
            needs.add(field, permission);
        }
    }
}

/// What the steps of an environment read for its health. One that does not decode is refused anyway.
fn probes(pipeline: &str, environment: Value) -> Vec<Permission> {
    let decoded = serde_json::to_value(environment).ok();
    let decoded = decoded.and_then(|json| tidegate_api::decode::<kardinal::Environment>(json).ok());
    let Some(mut environment) = decoded else {
        return Vec::new();
    };
    if environment.regions.is_empty() {
        environment.regions.push(String::new());
    }
    let mut permissions = Vec::new();
    for region in &environment.regions {
        let probed = environment.probed(pipeline, region);
        let mut add = |verb, (group, resource), name: &str| {
            permissions.push(Permission {
                verb,
                group,
                resource,
                namespace: probed.namespace.clone(),
                name: name.to_owned(),
            });
        };
        let resource = match probed.kind.as_str() {
            _ if probed.is_edited => continue,
            "Application" => ("argoproj.io", "applications"),
            "Kustomization" => ("kustomize.toolkit.fluxcd.io", "kustomizations"),
            "Rollout" => ("argoproj.io", "rollouts"),
            "Canary" => ("flagger.app", "canaries"),
            "StatefulSet" => ("apps", "statefulsets"),
            "DaemonSet" => ("apps", "daemonsets"),
            _ => ("apps", "deployments"),
        };
        match probed.selector.as_str() {
            "" => add("get", resource, &probed.name),
            _ => add("list", resource, ""),
        }
        // A step also looks beside a workload, for the Bundle's other images and its configuration.
        if !matches!(probed.type_, HealthType::Argocd | HealthType::Flux) {
            add("list", ("apps", "deployments"), "");
            add("get", ("", "configmaps"), "");
        }
    }
    permissions
}

fn task_lists(needs: &mut Needs) {
    for field in [
        "spec.preDeploymentTasks",
        "spec.postDeploymentTasks",
        "spec.promotionTasks",
    ] {
        if !needs.at(field).items().is_empty() {
            needs.create(field, "batch", "jobs");
        }
    }
}

fn app(needs: &mut Needs) {
    for field in [
        "spec.source.git.credentialRef",
        "spec.source.image.registryRef",
        "spec.destination.cluster",
        "spec.notifications.slack.secretRef",
        "spec.webhook.secretRef",
    ] {
        needs.secret(field);
    }
    // Following a tag falls back on the login that the pods pull with.
    if needs.at("spec.source.image.tagPolicy").as_str() == Some("Follow")
        && text(needs.at("spec.source.image.registryRef")).is_none()
    {
        needs.secret("spec.source.image.pullSecretRef");
    }
    if text(needs.at("spec.destination.cluster")).is_none() {
        needs.impersonate("an App");
    }
}

fn environment(needs: &mut Needs) {
    needs.run_pods("an environment");
    // A ClusterIP Service reaches no further than its pods' own addresses do.
    if text(needs.at("spec.service.type")).is_some_and(|type_| type_ != "ClusterIP") {
        needs.create("spec.service.type", "", "services");
    }
    if needs.at("spec.ingress.enabled").as_bool() == Some(true) {
        needs.create("spec.ingress", "networking.k8s.io", "ingresses");
    }
}

/// As with a RoleBinding, nobody can hand out a role that they do not hold.
fn runner_pool(needs: &mut Needs) {
    needs.secret("spec.tokenSecretRef.name");
    for &(group, resources, verbs) in kindling::RUNNER_RULES {
        for &resource in resources {
            for &verb in verbs {
                let permission = needs.local(verb, group, resource, "");
                needs.add("the runner's role", permission);
            }
        }
    }
}

fn fleet_source(needs: &mut Needs) {
    needs.secret("spec.clientSecretName");
    needs.secret("spec.helmSecretName");
}

fn image_scan(needs: &mut Needs) {
    secret_ref(needs);
    // The controller commits with that GitRepo's login, and so changes what it deploys.
    if let Some(name) = text(needs.at("spec.gitrepoName")) {
        let permission = needs.local("update", fleet::GROUP, "gitrepos", name);
        needs.add("spec.gitrepoName", permission);
    }
}

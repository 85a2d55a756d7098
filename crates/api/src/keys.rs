//! The names of our labels, annotations and reasons, and of the users that are exempt by default.

/// Starts every key of our own. On a Namespace, changing one needs [`ASSIGN_VERB`].
pub const PREFIX: &str = "tidegate.io/";
pub const ASSIGN_VERB: &str = "assign";

/// A label on a Namespace, and an annotation stamped on a workload.
pub const ENVIRONMENT: &str = "tidegate.io/environment";

// Annotations on a Namespace.
pub const UPSTREAM: &str = "tidegate.io/upstream";
pub const UPSTREAM_NAMESPACES: &str = "tidegate.io/upstream-namespaces";
pub const TRUSTED_PIPELINES: &str = "tidegate.io/trusted-pipelines";

// Annotations stamped on a workload.
pub const APP: &str = "tidegate.io/app";
pub const WORKLOAD: &str = "tidegate.io/workload";
pub const VERSION: &str = "tidegate.io/version";
pub const DEPLOYER: &str = "tidegate.io/deployer";
pub const DEPLOYED_BY: &str = "tidegate.io/deployed-by";
pub const OVERRIDES: &str = "tidegate.io/overrides";
/// The write that `DEPLOYED_BY` and `OVERRIDES` describe, as `GENERATION/TEMPLATE-HASH`.
pub const STAMPED_FOR: &str = "tidegate.io/stamped-for";

// Marks on a delivered object: two annotations, and the label that watches select. They lie
// outside `PREFIX`, so that delivering a Namespace needs no `ASSIGN_VERB`.
pub const OWNER: &str = "delivery.tidegate.io/owner";
pub const CONTENT_HASH: &str = "delivery.tidegate.io/hash";
pub const DELIVERED: &str = "delivery.tidegate.io/watched";

/// With this annotation `true`, a delivered claim, volume, Namespace or CRD may be deleted.
pub const ALLOW_DELETE: &str = "delivery.tidegate.io/allow-delete";

/// The annotation that says in which attempt, and for which event, a Helm hook was made.
pub const HOOK_RUN: &str = "delivery.tidegate.io/hook-run";

/// Annotations by which an object passes between an App and a Bundle: who waits for it and since
/// when, and the owner that has let it go.
pub const WANTED_BY: &str = "delivery.tidegate.io/wanted-by";
pub const RELEASED_BY: &str = "delivery.tidegate.io/released-by";

/// The annotation stamped on a pod template: a JSON map from each covered tag to its digest.
pub const DIGESTS: &str = "tidegate.io/digests";

/// The annotation on a gate or an exception that names the policy that it was made from.
pub const IMPORTED_FROM: &str = "tidegate.io/imported-from";

/// The annotation stamped on a Bundle, a GateOverride or a GateException.
pub const CREATED_BY: &str = "tidegate.io/created-by";

/// The annotation that names whoever last changed the spec of an object that orders deliveries, as
/// JSON with `username` and `groups`. Gates see that user as the sender.
pub const CHANGED_BY: &str = "tidegate.io/changed-by";

/// The reason of a condition while a gate holds a delivery.
pub const HELD_BY_GATE: &str = "HeldByGate";

/// The annotations that admission writes, whatever a manifest says.
pub const STAMPS: [&str; 10] = [
    APP,
    WORKLOAD,
    VERSION,
    ENVIRONMENT,
    DEPLOYER,
    DEPLOYED_BY,
    OVERRIDES,
    STAMPED_FOR,
    CREATED_BY,
    CHANGED_BY,
];

/// The label stamped on a Bundle.
pub const PIPELINE: &str = "kardinal.io/pipeline";

// Labels on a PromotionStep and its PRStatus, beside `PIPELINE`. See `names::label_value`.
pub const BUNDLE: &str = "kardinal.io/bundle";
pub const STEP_ENVIRONMENT: &str = "kardinal.io/environment";
pub const REGION: &str = "kardinal.io/region";
pub const SHARD: &str = "kardinal.io/shard";

/// The label of a rollback Bundle, and the annotation that names the Bundle it undoes.
pub const ROLLBACK: &str = "kardinal.io/rollback";
pub const REVERTS: &str = "tidegate.io/reverts";

/// The annotation that names the ServiceAccount to act as, in place of `tidegate-deployer`.
pub const SERVICE_ACCOUNT: &str = "tidegate.io/service-account";
pub const DEFAULT_SERVICE_ACCOUNT: &str = "tidegate-deployer";

// Labels on a PolicyGate. `APPLIES_TO` may be an annotation instead.
pub const SCOPE: &str = "kardinal.io/scope";
pub const GATE_TYPE: &str = "kardinal.io/type";
pub const APPLIES_TO: &str = "kardinal.io/applies-to";

/// The namespaces in which a default install judges nothing: its own, and then the platform's. An
/// entry that ends in `*` stands for every name that starts with the rest.
pub const DEFAULT_EXEMPT_NAMESPACES: &[&str] = &[
    "tidegate-system",
    "kube-system",
    "kube-public",
    "kube-node-lease",
    "cert-manager",
    "aks-command",
    "aks-istio-system",
    "app-routing-system",
    "gke-gmp-system",
    "gke-managed-*",
    "gmp-system",
    "openshift-*",
];

/// Users whose writes only carry out what was already admitted. An entry that ends in `*`
/// stands for every name that starts with the rest.
///
/// The controllers are named one by one, because kube-system also holds the accounts of
/// chart installers, dashboards and administrators, and those do deploy.
pub const DEFAULT_EXEMPT_USERS: &[&str] = &[
    "system:apiserver",
    "system:kube-controller-manager",
    "system:kube-scheduler",
    "system:node:*",
    "system:serviceaccount:kube-system:cronjob-controller",
    "system:serviceaccount:kube-system:daemon-set-controller",
    "system:serviceaccount:kube-system:deployment-controller",
    "system:serviceaccount:kube-system:endpoint-controller",
    "system:serviceaccount:kube-system:endpointslice-controller",
    "system:serviceaccount:kube-system:endpointslicemirroring-controller",
    "system:serviceaccount:kube-system:ephemeral-volume-controller",
    "system:serviceaccount:kube-system:expand-controller",
    "system:serviceaccount:kube-system:generic-garbage-collector",
    "system:serviceaccount:kube-system:job-controller",
    "system:serviceaccount:kube-system:namespace-controller",
    "system:serviceaccount:kube-system:node-controller",
    "system:serviceaccount:kube-system:persistent-volume-binder",
    "system:serviceaccount:kube-system:pod-garbage-collector",
    "system:serviceaccount:kube-system:pv-protection-controller",
    "system:serviceaccount:kube-system:pvc-protection-controller",
    "system:serviceaccount:kube-system:replicaset-controller",
    "system:serviceaccount:kube-system:replication-controller",
    "system:serviceaccount:kube-system:resource-claim-controller",
    "system:serviceaccount:kube-system:root-ca-cert-publisher",
    "system:serviceaccount:kube-system:service-account-controller",
    "system:serviceaccount:kube-system:statefulset-controller",
];

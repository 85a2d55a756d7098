//! The labels and annotations that tie Fleet's objects together.

/// Starts every key of Fleet's own.
pub const PREFIX: &str = "fleet.cattle.io/";

// Labels on a Bundle, which its BundleDeployments inherit.
pub const REPO_NAME: &str = "fleet.cattle.io/repo-name";
pub const COMMIT: &str = "fleet.cattle.io/commit";
pub const HELM_NAME: &str = "fleet.cattle.io/fleet-helm-name";

// Labels on a BundleDeployment.
pub const BUNDLE_NAME: &str = "fleet.cattle.io/bundle-name";
pub const BUNDLE_NAMESPACE: &str = "fleet.cattle.io/bundle-namespace";
pub const CONTENT_NAME: &str = "fleet.cattle.io/content-name";
pub const MANAGED: &str = "fleet.cattle.io/managed";

// Labels on a BundleDeployment, and annotations on a cluster's namespace.
pub const CLUSTER: &str = "fleet.cattle.io/cluster";
pub const CLUSTER_NAMESPACE: &str = "fleet.cattle.io/cluster-namespace";

/// A label on a Cluster: a second name, which `clusterName` also matches.
pub const DISPLAY_NAME: &str = "management.cattle.io/cluster-display-name";

/// An annotation on a BundleDeployment: the environment whose gates hold its staged update.
pub const HELD_IN: &str = "tidegate.io/held-in";

/// An annotation on a BundleDeployment: it is about to be removed, so others may take its objects.
pub const LEAVING: &str = "tidegate.io/leaving";

/// An annotation on a BundleDeployment: the generation at which its agent may prune.
pub const MAY_PRUNE: &str = "tidegate.io/may-prune";

/// An annotation on a Bundle while other Bundles of the same commit are still to be written.
pub const SOURCE_UPDATING: &str = "tidegate.io/source-updating";

/// An annotation on a BundleDeployment: the manager's answer to `status.request`.
pub const ANSWER: &str = "tidegate.io/answer";

/// An annotation on a Bundle: the fields of its fleet.yaml that have no effect, one to a line.
pub const IGNORED_FIELDS: &str = "tidegate.io/ignored-fields";

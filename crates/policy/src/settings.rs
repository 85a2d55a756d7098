//! The install's choices that bear on a decision.

use jiff::SignedDuration;

use crate::namespace::Namespace;
use crate::neighbours::tool::{Tool, ToolUser};
use crate::release::WorkloadKind;
use tidegate_api::kardinal::{self, Mode};
use tidegate_api::tidegate::record;
use tidegate_api::{fleet, keys};

#[derive(Clone, Debug)]
pub struct Settings {
    /// Where org gates live.
    pub policy_namespaces: Vec<String>,
    /// The environment of a Namespace without the label; otherwise its name.
    pub default_environment: Option<String>,
    /// No gate acts more strongly than this.
    pub max_mode: Mode,
    /// The longest that a GateOverride lasts.
    pub max_override: SignedDuration,
    /// How long a watch may go unconfirmed before its facts stop counting.
    pub max_staleness: SignedDuration,
    /// How long an image keeps its soak after its last release has ended.
    pub soak_retention: SignedDuration,
    /// Further annotations of a pod template that only restart it.
    pub restart_annotations: Vec<String>,
    /// The annotations of a workload that its releases and denials carry into the record.
    pub record_annotations: Vec<String>,
    /// The users that tools act as, beside their usual accounts.
    pub tool_users: Vec<ToolUser>,
    /// Users whose writes to workloads are not judged. An entry may end in `*`.
    pub exempt_users: Vec<String>,
    /// Namespaces in which nothing is judged. An entry may end in `*`.
    pub exempt_namespaces: Vec<String>,
    /// Namespaces that only a holder of the verb `assign` may create. An entry may end in `*`.
    pub reserved_namespaces: Vec<String>,
    /// Further kinds that reach the validator, as `Kind` or `Kind.group`.
    pub extra_kinds: Vec<String>,
    /// Where the lifecycle's shared definitions and metrics are, if not beside the controller.
    pub shared_namespace: Option<String>,
    /// The optional modules that are on.
    pub modules: Vec<String>,
    /// The user that Tidegate's controller acts as.
    pub controller_user: String,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            policy_namespaces: vec!["platform-policies".to_owned()],
            default_environment: None,
            max_mode: Mode::Enforce,
            max_override: SignedDuration::from_hours(24),
            max_staleness: SignedDuration::from_mins(5),
            soak_retention: SignedDuration::from_hours(30 * 24),
            restart_annotations: Vec::new(),
            record_annotations: vec![record::TICKET.to_owned()],
            tool_users: Vec::new(),
            exempt_users: keys::DEFAULT_EXEMPT_USERS
                .iter()
                .map(|&user| user.into())
                .collect(),
            exempt_namespaces: keys::DEFAULT_EXEMPT_NAMESPACES
                .iter()
                .map(|&name| name.into())
                .collect(),
            reserved_namespaces: Vec::new(),
            extra_kinds: Vec::new(),
            shared_namespace: None,
            modules: Vec::new(),
            controller_user: Self::CONTROLLER_USER.to_owned(),
        }
    }
}

impl Settings {
    /// The controller's user in a default install.
    pub const CONTROLLER_USER: &str = "system:serviceaccount:tidegate-system:tidegate-controller";

    /// The namespace that Tidegate is installed in, which is that of the controller's account.
    pub fn install_namespace(&self) -> &str {
        let account = self.controller_user.strip_prefix("system:serviceaccount:");
        let parts = account.and_then(|account| account.split_once(':'));
        parts.map_or(keys::DEFAULT_EXEMPT_NAMESPACES[0], |(namespace, _)| {
            namespace
        })
    }

    /// Where the Secret of a calendar's feed is, given the namespace that its window names, if any.
    pub fn feed_secret_namespace<'a>(&'a self, given: &'a str) -> &'a str {
        match (given, self.policy_namespaces.first()) {
            ("", Some(first)) => first,
            ("", None) => self.install_namespace(),
            _ => given,
        }
    }

    pub fn is_policy_namespace(&self, namespace: &str) -> bool {
        self.policy_namespaces.iter().any(|name| name == namespace)
    }

    pub fn has_module(&self, name: &str) -> bool {
        self.modules.iter().any(|module| module == name)
    }

    /// Whether the kinds of `group` are the real Fleet's, whose shape is not ours to check.
    pub fn is_foreign(&self, group: &str) -> bool {
        group == fleet::GROUP && !self.has_module(fleet::MODULE)
    }

    /// The environment of the Namespace `name`: its label, else the default environment, else its name.
    pub fn environment<'a>(&'a self, name: &'a str, namespace: Option<&'a Namespace>) -> &'a str {
        namespace
            .and_then(|namespace| namespace.label(keys::ENVIRONMENT))
            .filter(|label| !label.is_empty())
            .or(self.default_environment.as_deref())
            .unwrap_or(name)
    }

    pub(crate) fn is_tool(&self, tool: Tool, user: &str) -> bool {
        let account = user.strip_prefix("system:serviceaccount:");
        account.is_some_and(|account| tool.usual_accounts().contains(&account))
            || (self.tool_users.iter()).any(|listed| listed.tool == tool && listed.user == user)
    }

    /// Whether `user` is the Fleet agent that runs beside the controller, in the same namespace.
    pub(crate) fn is_local_agent(&self, user: &str) -> bool {
        let namespace = self
            .controller_user
            .rsplit_once(':')
            .map(|(namespace, _)| namespace);
        user.rsplit_once(':') == namespace.map(|namespace| (namespace, fleet::AGENT_NAME))
            && namespace.is_some()
            && self.has_module(fleet::MODULE)
    }

    pub fn is_exempt_namespace(&self, namespace: &str) -> bool {
        is_listed(&self.exempt_namespaces, namespace)
    }

    pub(crate) fn is_reserved_namespace(&self, namespace: &str) -> bool {
        is_listed(&self.reserved_namespaces, namespace)
    }

    pub fn is_exempt(&self, user: &str) -> bool {
        is_listed(&self.exempt_users, user)
    }

    /// Whether every write of this kind reaches the gates.
    pub fn registers_kind(&self, group: &str, kind: &str) -> bool {
        self.registers(&KindPattern {
            kind: kind.to_owned(),
            group: Some(group.to_owned()),
        })
    }

    /// Whether every write of a kind that `pattern` names reaches the gates.
    pub(super) fn registers(&self, pattern: &KindPattern) -> bool {
        let mut workloads = WorkloadKind::ALL.into_iter();
        let mut extras = self.extra_kinds.iter().map(|kind| KindPattern::parse(kind));
        workloads.any(|kind| pattern.matches(kind.group(), kind.name()))
            || JUDGED_KINDS
                .iter()
                .any(|kind| pattern.matches(kardinal::GROUP, kind))
            || self.has_module(fleet::MODULE)
                && (JUDGED_FLEET_KINDS.iter()).any(|kind| pattern.matches(fleet::GROUP, kind))
            || extras
                .any(|extra| pattern.matches(extra.group.as_deref().unwrap_or(""), &extra.kind))
    }
}

/// Whether an entry is `name`, or its start followed by `*`.
pub(crate) fn is_listed(entries: &[String], name: &str) -> bool {
    entries.iter().any(|entry| match entry.strip_suffix('*') {
        Some(prefix) => name.starts_with(prefix),
        None => name == entry,
    })
}

/// The kinds of ours that rules can judge.
const JUDGED_KINDS: [&str; 3] = ["Bundle", "Pipeline", "MetricCheck"];
const JUDGED_FLEET_KINDS: [&str; 5] = ["Bundle", "Cluster", "GitRepo", "HelmApp", "HelmOp"];

/// `Kind`, in any group, or `Kind.group`.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct KindPattern {
    pub kind: String,
    pub group: Option<String>,
}

impl KindPattern {
    pub(crate) fn parse(text: &str) -> Self {
        let (kind, group) = kardinal::split_kind(text).unwrap_or((text, None));
        Self {
            kind: kind.to_owned(),
            group: group.map(str::to_owned),
        }
    }

    pub(crate) fn of_workload(kind: WorkloadKind) -> Self {
        Self {
            kind: kind.name().to_owned(),
            group: Some(kind.group().to_owned()),
        }
    }

    pub(crate) fn matches(&self, group: &str, kind: &str) -> bool {
        self.kind == kind && self.group.as_deref().is_none_or(|own| own == group)
    }
}

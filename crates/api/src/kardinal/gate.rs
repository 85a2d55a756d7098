//! PolicyGate: a CEL expression that a release or a write must satisfy.

use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, LabelSelector};
use kube::{CustomResource, ResourceExt};
use serde::{Deserialize, Serialize};

use super::rule::{FailurePolicy, Match, Validation, Variable, check_validations, check_variables};
use crate::shape::{Invalid, Shape, Warnings, not_blank, require};
use crate::time::GoDuration;
use crate::{keys, names, selector, time};

const DEFAULT_RECHECK: Duration = Duration::from_secs(5 * 60);
const SKIP_PERMISSION: &str = "skip-permission";

#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(not(test), kube(schema = "disabled"))]
#[kube(
    group = "kardinal.io",
    version = "v1alpha1",
    kind = "PolicyGate",
    shortname = "pg",
    category = "tidegate",
    namespaced,
    status = "PolicyGateStatus",
    derive = "PartialEq",
    doc = "A CEL expression that must be true for a release, or with match for a write, to go ahead.",
    printcolumn = r#"{"name":"Mode","type":"string","jsonPath":".spec.mode"}"#,
    printcolumn = r#"{"name":"Valid","type":"boolean","jsonPath":".status.valid"}"#,
    printcolumn = r#"{"name":"Open","type":"boolean","jsonPath":".status.open"}"#,
    printcolumn = r#"{"name":"Until","type":"string","jsonPath":".status.until"}"#,
    printcolumn = r#"{"name":"Reason","type":"string","jsonPath":".status.reason"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct PolicyGateSpec {
    /// CEL that gives true when the gate is open. An error closes it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub expression: String,
    /// Several expressions that must all give true, each with its message, in place of expression.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub validations: Vec<Validation>,
    /// What a user reads when the gate is closed.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// CEL that gives the message. If it fails, message is used.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message_expression: String,
    /// Whether a closed gate denies, warns or is only recorded.
    #[serde(default)]
    pub mode: Mode,
    /// The IANA time zone of schedule.* in the expression. UTC when absent.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub timezone: String,
    /// Whether a rollback to a recently healthy template is allowed or judged as a release.
    #[serde(default)]
    pub rollbacks: Rollbacks,
    /// Whether an override may open this gate.
    #[serde(default = "yes")]
    pub overridable: bool,
    /// Named expressions, read as variables.NAME. Each sees the ones before it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub variables: Vec<Variable>,
    /// Values that the expressions read as params.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, schemars(schema_with = "crate::schema::free_map"))]
    pub params: Option<serde_json::Map<String, serde_json::Value>>,
    /// With Ignore, an error in an expression does not deny. Fail when absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure_policy: Option<FailurePolicy>,
    /// What a rule does with an update to an object that already breaks it. With unchanged, that
    /// passes only if it leaves alone all that the rule reads. allow when absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub existing_violations: Option<super::ExistingViolations>,
    /// Makes this gate a rule, which judges every matching write instead of releases.
    #[serde(default, rename = "match", skip_serializing_if = "Option::is_none")]
    pub matches: Option<Match>,
    /// Narrows the gate by the labels of the Pipeline, or on a direct deploy the workload.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, schemars(schema_with = "crate::schema::label_selector"))]
    pub selector: Option<LabelSelector>,
    /// Narrows a release gate by the labels of the Namespace that a release goes to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, schemars(schema_with = "crate::schema::label_selector"))]
    pub namespace_selector: Option<LabelSelector>,
    /// Narrows a release gate to these apps. A Bundle's app is its Pipeline.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub apps: Vec<String>,
    /// The longest that a held step or this status goes without a fresh look. 5m when absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recheck_interval: Option<GoDuration>,
    /// An org gate of the type skip-permission lets Bundles skip its environments while the
    /// expression is true. Set this to false to withhold that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub skip_permission: Option<bool>,
    /// Has no effect: every gate holds a step before it starts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub when: Option<When>,
    /// Open the gate until they expire. Expired entries may stay as a record.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub overrides: Vec<InlineOverride>,
}

fn yes() -> bool {
    true
}

// Ordered by strictness, so that a cap is a `min`.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    clap::ValueEnum,
    strum::IntoStaticStr,
    strum::Display,
    schemars::JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Mode {
    Audit,
    Warn,
    #[default]
    Enforce,
}

impl Mode {
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Rollbacks {
    #[default]
    Allow,
    Judge,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum When {
    PreDeploy,
    PostDeploy,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct InlineOverride {
    /// Why the gate must open.
    pub reason: String,
    /// When this entry stops working.
    pub expires_at: Timestamp,
    /// The one environment that it is for. All of them when absent.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub stage: String,
    /// When it was added.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub created_at: Option<Timestamp>,
    /// The user who added it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub created_by: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct PolicyGateStatus {
    /// Whether the gate is well formed, compiles, and can have an effect.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub valid: Option<bool>,
    /// Where this install can ask the gate.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub holds_at: Vec<Checkpoint>,
    /// Whether the gate is open. Absent when that depends on the release.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub open: Option<bool>,
    /// When time alone will next open or close it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<Timestamp>,
    /// True when the gate is known to be open, for tools that read kardinal's field.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ready: Option<bool>,
    /// The state in words.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// When the gate was evaluated to give this status.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_evaluated_at: Option<Timestamp>,
    /// The generation that this status describes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// The state, for tools.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(test, schemars(schema_with = "crate::schema::conditions"))]
    pub conditions: Vec<Condition>,
}

/// The reason of the condition `Valid` on a stored gate that nothing can ask.
pub const NO_EFFECT: &str = "NoEffect";

// A place where gates are asked.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display,
)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub enum Checkpoint {
    #[strum(to_string = "at admission")]
    Admission,
    #[strum(to_string = "in deliveries")]
    Deliveries,
    #[strum(to_string = "in deliveries to other clusters")]
    RemoteDeliveries,
    #[strum(to_string = "at promotion steps")]
    Promotions,
    #[strum(to_string = "at the steps of Pipelines that name it in spec.policyGates")]
    NamingPipelines,
}

impl PolicyGateSpec {
    /// Whether what already breaks it may change nothing that it reads.
    pub fn holds_violations_still(&self) -> bool {
        self.existing_violations == Some(super::ExistingViolations::Unchanged)
    }

    /// The expressions that must give true.
    pub fn checks(&self) -> impl Iterator<Item = &str> {
        let single = self.validations.is_empty().then_some(&self.expression);
        let several = self
            .validations
            .iter()
            .map(|validation| &validation.expression);
        single.into_iter().chain(several).map(String::as_str)
    }

    /// Those as one expression, to be shown.
    pub fn whole_expression(&self) -> String {
        match Vec::from_iter(self.checks().map(str::trim))[..] {
            [only] => only.to_owned(),
            ref several => format!("({})", several.join(") &&\n(")),
        }
    }

    pub fn conditions(&self) -> &[super::MatchCondition] {
        self.matches.as_ref().map_or(&[], |rule| &rule.conditions)
    }

    /// All the CEL that bears on its verdict.
    pub fn sources(&self) -> impl Iterator<Item = &str> {
        let variables = self.variables.iter().map(|variable| &variable.expression);
        let conditions = self
            .conditions()
            .iter()
            .map(|condition| &condition.expression);
        variables
            .chain(conditions)
            .map(String::as_str)
            .chain(self.checks())
    }

    pub fn zone(&self) -> Result<TimeZone, Invalid> {
        time::zone(&self.timezone, "spec.timezone")
    }

    /// The selector of Namespaces: a rule's under `match`, or a release gate's own.
    pub fn namespaces(&self) -> Option<&LabelSelector> {
        match &self.matches {
            Some(rule) => rule.namespace_selector.as_ref(),
            None => self.namespace_selector.as_ref(),
        }
    }

    /// The only Namespaces that it can select, if it lists them by name.
    pub fn named_namespaces(&self) -> Option<Vec<&str>> {
        selector::required_values(self.namespaces()?, selector::NAMESPACE_NAME)
    }

    pub fn recheck_interval(&self) -> Result<Duration, Invalid> {
        let given = self.recheck_interval.as_ref();
        time::interval(given, DEFAULT_RECHECK, "spec.recheckInterval")
    }
}

impl PolicyGate {
    /// The environments listed by the label, else by the annotation. `*` stands for all.
    pub fn applies_to(&self) -> Vec<&str> {
        let list = (self.label(keys::APPLIES_TO).filter(|list| !list.is_empty()))
            .or_else(|| self.annotations().get(keys::APPLIES_TO).map(String::as_str));
        (list.unwrap_or_default().split(','))
            .map(str::trim)
            .filter(|name| !name.is_empty())
            .collect()
    }

    /// Whether it is of the type that can permit a skip, and never blocks.
    pub fn is_skip_permission(&self) -> bool {
        self.label(keys::GATE_TYPE) == Some(SKIP_PERMISSION)
    }

    fn label(&self, key: &str) -> Option<&str> {
        self.labels().get(key).map(String::as_str)
    }

    fn check_labels(&self) -> Result<(), Invalid> {
        for (key, [one, other]) in [
            (keys::SCOPE, ["org", "team"]),
            (keys::GATE_TYPE, ["gate", SKIP_PERMISSION]),
        ] {
            if let Some(value) = self.label(key) {
                let reason = format!("{value:?} is neither {one} nor {other}");
                let field = format!("metadata.labels[{key}]");
                require(value == one || value == other, &field, reason)?;
            }
        }
        let labelled = self
            .label(keys::APPLIES_TO)
            .is_some_and(|list| !list.is_empty());
        let place = if labelled { "labels" } else { "annotations" };
        for name in self.applies_to() {
            require(
                name == "*" || names::is_label_value(name),
                &format!("metadata.{place}[{}]", keys::APPLIES_TO),
                format_args!("{name:?} cannot name an environment; list names with commas, or *"),
            )?;
        }
        Ok(())
    }

    fn check_narrowing(&self) -> Result<(), Invalid> {
        const NAMESPACES: &str = "spec.namespaceSelector";
        let spec = &self.spec;
        if spec.namespace_selector.is_some() {
            let reason = "is for release gates; a rule takes spec.match.namespaceSelector";
            require(spec.matches.is_none(), NAMESPACES, reason)?;
            let reason = "a skip is permitted for an environment, and not for a Namespace";
            require(!self.is_skip_permission(), NAMESPACES, reason)?;
        }
        selector::check(spec.namespace_selector.as_ref(), NAMESPACES)?;
        let reason = "is for release gates; a rule can read release.app";
        require(
            spec.apps.is_empty() || spec.matches.is_none(),
            "spec.apps",
            reason,
        )?;
        for (index, app) in spec.apps.iter().enumerate() {
            require(
                !app.is_empty() && app.trim() == app && !app.contains([',', '*']),
                &format!("spec.apps[{index}]"),
                format_args!("{app:?} is not the name of one app"),
            )?;
        }
        Ok(())
    }

    fn warnings(&self) -> Warnings {
        let spec = &self.spec;
        let typed = self.is_skip_permission();
        [
            (
                spec.matches.as_ref().is_some_and(|rule| {
                    rule.templates.is_some() && !rule.kinds.iter().any(|kind| kind == "Pod")
                }),
                "spec.match.templates has no effect unless spec.match.kinds lists Pod",
            ),
            (
                spec.when.is_some(),
                "spec.when has no effect: every gate holds a step before it starts",
            ),
            (
                spec.skip_permission == Some(true) && !typed,
                "spec.skipPermission has no effect without the label kardinal.io/type: skip-permission",
            ),
            (
                typed && spec.skip_permission == Some(false),
                "this gate permits no skip while spec.skipPermission is false",
            ),
            (
                !spec.overridable && !spec.overrides.is_empty(),
                "spec.overrides has no effect while spec.overridable is false",
            ),
        ]
        .into_iter()
        .filter(|(applies, _)| *applies)
        .map(|(_, warning)| warning.to_owned())
        .collect()
    }
}

impl Shape for PolicyGate {
    const KEYS: &'static [&'static str] = &[keys::SCOPE, keys::GATE_TYPE, keys::APPLIES_TO];

    fn check(&self) -> Result<Warnings, Invalid> {
        let spec = &self.spec;
        self.check_labels()?;
        match spec.validations.is_empty() {
            true => not_blank(&spec.expression, "spec.expression")?,
            false => {
                let reason = "cannot go with spec.validations; make it one of them";
                require(spec.expression.is_empty(), "spec.expression", reason)?;
                check_validations(&spec.validations)?;
            }
        }
        spec.zone()?;
        spec.recheck_interval()?;
        check_variables(&spec.variables)?;
        selector::check(spec.selector.as_ref(), "spec.selector")?;
        self.check_narrowing()?;
        if let Some(matches) = &spec.matches {
            let reason = "a skip-permission gate cannot be a rule";
            require(!self.is_skip_permission(), "spec.match", reason)?;
            matches.check()?;
        }
        for (index, entry) in spec.overrides.iter().enumerate() {
            not_blank(&entry.reason, &format!("spec.overrides[{index}].reason"))?;
        }
        Ok(self.warnings())
    }
}

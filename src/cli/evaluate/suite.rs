//! The format of a test file, and how a verdict is compared with a case's expectation.

use std::collections::BTreeSet;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use tidegate_api::json::text;
use tidegate_api::{self as api, Invalid, names, require};
use tidegate_offline::did_you_mean;
use tidegate_policy::{Decision, GateResult, Outcome};

/// The end of a name that makes a file a test file, whatever is in it.
const SUFFIXES: [&str; 3] = [".test.yaml", ".test.yml", ".test.json"];

#[derive(Deserialize)]
pub(super) struct Suite {
    pub policies: Vec<PathBuf>,
    pub cases: Vec<Case>,
}

/// Each of `object`, `old` and `facts` is a path, an object, or a list of either.
#[derive(Deserialize)]
pub(super) struct Case {
    pub name: String,
    pub object: Json,
    #[serde(default)]
    pub old: Json,
    #[serde(default)]
    pub facts: Json,
    #[serde(default, rename = "as")]
    pub user: String,
    #[serde(default)]
    pub groups: Vec<String>,
    pub namespace: Option<String>,
    pub environment: Option<String>,
    pub at: Option<Timestamp>,
    pub expect: Expectation,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Expectation {
    allowed: bool,
    /// `false` says that no gate is meant to apply.
    applies: Option<bool>,
    gate: Option<String>,
    result: Option<Expected>,
    message: Option<String>,
    opens_at: Option<Timestamp>,
    /// The file says `opensAt: null`.
    #[serde(skip)]
    never_opens: bool,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Expected {
    Pass,
    Fail,
    Error,
    Overridden,
    Excepted,
    Deferred,
    NotApplicable,
}

impl Suite {
    /// Tells test files from the gates and manifests beside them.
    pub(super) fn is_test_file(file: &str, document: &Json) -> bool {
        let has = |key| document.get(key).is_some();
        !has("kind")
            && (has("cases")
                || has("policies")
                || SUFFIXES.iter().any(|suffix| file.ends_with(suffix)))
    }

    pub(super) fn parse(document: &Json) -> Result<Self, Invalid> {
        let mut suite: Self = api::parse(document)?;
        require(!suite.cases.is_empty(), "cases", "must not be empty")?;
        for (index, case) in suite.cases.iter_mut().enumerate() {
            let expect = &document["cases"][index]["expect"];
            case.expect.never_opens = expect.get("opensAt") == Some(&Json::Null);
            case.check()
                .map_err(|invalid| invalid.under(&format!("cases[{index}]")))?;
        }
        Ok(suite)
    }
}

impl Case {
    fn check(&self) -> Result<(), Invalid> {
        let is_valid =
            |name: &Option<String>, valid: fn(&str) -> bool| name.as_deref().is_none_or(valid);
        require(
            is_valid(&self.namespace, names::is_dns_label),
            "namespace",
            "cannot name a namespace",
        )?;
        require(
            is_valid(&self.environment, names::is_label_value),
            "environment",
            "cannot name an environment",
        )?;
        require(
            self.expect.result.is_none() || self.expect.gate.is_some(),
            "expect.result",
            "needs expect.gate",
        )?;
        require(
            self.expect.applies != Some(false) || self.expect.allowed && self.expect.gate.is_none(),
            "expect.applies",
            "false needs allowed: true, and no expect.gate",
        )
    }

    /// Why this case would pass without testing anything, if it would. `listed` are the
    /// environments that gates name, and `environment` is the one that it was judged in.
    pub(super) fn why_vacuous(
        &self,
        decision: &Decision,
        environment: &str,
        listed: &BTreeSet<&str>,
        suite: &[Case],
    ) -> Option<String> {
        let expect = &self.expect;
        if !expect.allowed || expect.gate.is_some() || expect.applies == Some(false) {
            return None;
        }
        if let Some(meant) = near_miss(environment, listed) {
            return Some(format!(
                "no gate lists the environment {environment}{meant} \
                 If it is right, add expect.gate or expect.applies: false"
            ));
        }
        let has_contrast = || suite.iter().any(|other| self.is_contrast_to(other));
        (decision.results.is_empty() && !has_contrast()).then(|| {
            format!(
                "no gate applies to this object in the environment {environment:?}; \
                 if that is what the case shows, add expect.applies: false"
            )
        })
    }

    /// Whether `other` is denied, and so shows that this case steps outside a gate on purpose: it
    /// has another object in the same place, or the same object and time in another place.
    fn is_contrast_to(&self, other: &Self) -> bool {
        let is_same_place =
            (&self.environment, &self.namespace) == (&other.environment, &other.namespace);
        let is_same_write = (&self.object, &self.old, self.at, &self.user, &self.groups)
            == (
                &other.object,
                &other.old,
                other.at,
                &other.user,
                &other.groups,
            );
        !other.expect.allowed && (is_same_place || is_same_write)
    }
}

/// The end of a message that suggests a listed environment, if `name` is close to one and is none.
fn near_miss(name: &str, listed: &BTreeSet<&str>) -> Option<String> {
    /// A shorter name, such as `qa`, is close to any other.
    const SHORT_NAME: usize = 3;
    if name.len() < SHORT_NAME || listed.contains(name) {
        return None;
    }
    let names = || {
        listed
            .iter()
            .copied()
            .filter(|name| name.len() > SHORT_NAME)
    };
    // Such as `production` for `prod`, but not `prod-eu`.
    let extends = |long: &str, short: &str| {
        (long.strip_prefix(short)).is_some_and(|rest: &str| rest.starts_with(char::is_alphabetic))
    };
    match names().find(|other| extends(name, other) || extends(other, name)) {
        Some(other) => Some(format!("; did you mean {other}?")),
        None => Some(did_you_mean(name, names())).filter(|suggestion| !suggestion.is_empty()),
    }
}

impl Expectation {
    /// Each way in which `decision` is not as expected.
    pub(super) fn mismatches(&self, decision: &Decision) -> Vec<String> {
        let mut mismatches = Vec::new();
        let verdict = |allowed| if allowed { "allowed" } else { "denied" };
        if self.allowed != decision.allowed() {
            mismatches.push(format!(
                "expected {}, but it was {}",
                verdict(self.allowed),
                verdict(!self.allowed)
            ));
        }
        if self.applies == Some(decision.results.is_empty()) {
            mismatches.push(match decision.results.first() {
                Some(result) => format!("the gate {} applied", result.gate.name),
                None => "no gate applied".to_owned(),
            });
        }
        let is_named = |result: &&GateResult| {
            self.gate
                .as_ref()
                .is_none_or(|name| result.gate.name == *name)
        };
        let mut results: Vec<_> = decision.results.iter().filter(is_named).collect();
        if let Some(gate) = &self.gate {
            if results.is_empty() {
                mismatches.push(format!("the gate {gate} did not apply"));
            } else if let Some(expected) = self.result {
                results.retain(|result| result.outcome == expected.outcome());
                let expected = json!(expected.outcome());
                let expected = text(&expected);
                mismatches.extend(
                    results
                        .is_empty()
                        .then(|| format!("the result of {gate} is not {expected}")),
                );
            } else if let Some(result) = results
                .first()
                .filter(|_| !results.iter().any(|result| result.was_judged()))
            {
                mismatches.push(format!(
                    "the gate {gate} was not judged: {}",
                    result.message
                ));
            } else if !self.allowed && !results.iter().any(|result| result.denies()) {
                mismatches.push(format!("the gate {gate} did not deny"));
            }
        }
        if let Some(wanted) = &self.message {
            let mut texts = results
                .iter()
                .flat_map(|result| std::iter::once(&result.message).chain(&result.notes));
            if !texts.any(|text| text.contains(wanted)) {
                mismatches.push(format!("no message contains {wanted:?}"));
            }
        }
        if (self.never_opens || self.opens_at.is_some()) && self.opens_at != decision.opens_at {
            let [wanted, found] = [self.opens_at, decision.opens_at]
                .map(|at| at.map_or("null".to_owned(), |at| at.to_string()));
            mismatches.push(format!("expected opensAt {wanted}, but it was {found}"));
        }
        mismatches
    }
}

impl Expected {
    fn outcome(self) -> Outcome {
        match self {
            Self::Pass => Outcome::Pass,
            Self::Fail => Outcome::Fail,
            Self::Error => Outcome::Error,
            Self::Overridden => Outcome::Overridden,
            Self::Excepted => Outcome::Excepted,
            Self::Deferred => Outcome::Deferred,
            Self::NotApplicable => Outcome::NotApplicable,
        }
    }
}

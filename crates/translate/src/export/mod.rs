//! Turns rules into ValidatingAdmissionPolicies, which the API server enforces by itself.

mod context;

use serde_json::{Value as Json, json};
use tidegate_api::kardinal::{FailurePolicy, Mode, Operation};
use tidegate_api::{Invalid, selector};
use tidegate_cel::quote;
use tidegate_policy::release::WorkloadKind;
use tidegate_policy::{Gate, Scope, Snapshot};

use self::context::{Context, Side};
use crate::cel::Cel;
use crate::import::{Kind, Kinds};

const API_VERSION: &str = "admissionregistration.k8s.io/v1";

/// What one rule became.
pub struct Exported {
    /// Policies, each before its binding.
    pub objects: Vec<Json>,
    pub warnings: Vec<String>,
}

/// The policies for `gate`, or why it needs Tidegate. `exemptions` are match conditions that keep
/// other controllers' writes from it.
pub fn export(
    gate: &Gate,
    snapshot: &Snapshot,
    kinds: &Kinds,
    exemptions: &[Json],
) -> Result<Exported, Invalid> {
    let Some(rule) = &gate.spec.matches else {
        return Err(Invalid::new(
            "spec.match",
            "it is a release gate, and only Tidegate can tell a release",
        ));
    };
    gate.invalid().cloned().map_or(Ok(()), Err)?;
    let named = rule
        .kinds
        .iter()
        .filter_map(|entry| tidegate_api::kardinal::split_kind(entry));
    let workloads = WorkloadKind::ALL.map(|kind| (kind.name(), Some(kind.group())));
    let named = named.chain(workloads.into_iter().filter(|_| rule.kinds.is_empty()));
    let listed = Vec::from_iter(named.map(|(name, group)| kinds.named(group, name)));
    if let Some(unknown) = listed.iter().find(|kind| kind.group.is_none()) {
        return Err(Invalid::new(
            "spec.match.kinds",
            format_args!("write {} with its group, as Kind.group", unknown.name),
        ));
    }
    let templates = WorkloadKind::ALL
        .into_iter()
        .filter(|kind| gate.judges_template_of(*kind) && rule.has_operation("CREATE"));
    let templates =
        Vec::from_iter(templates.map(|kind| kinds.named(Some(kind.group()), kind.name())));
    let mut exported = Exported {
        objects: Vec::new(),
        warnings: Vec::new(),
    };
    for (kinds, as_pods) in [(listed, false), (templates, true)] {
        if !kinds.is_empty() {
            let policy = Policy {
                gate,
                snapshot,
                kinds,
                as_pods,
            };
            exported.objects.extend(policy.objects(exemptions)?);
        }
    }
    for exception in snapshot.exceptions_to(gate) {
        let warning = |end| {
            format!(
                "the GateException {} does not end at {end} there; export again then",
                exception.name
            )
        };
        exported.warnings.extend(exception.expires_at.map(warning));
    }
    Ok(exported)
}

/// A rule on some of its kinds.
struct Policy<'a> {
    gate: &'a Gate,
    snapshot: &'a Snapshot,
    kinds: Vec<Kind>,
    /// Whether the objects are workloads, whose templates it judges as Pods.
    as_pods: bool,
}

impl Policy<'_> {
    fn objects(&self, exemptions: &[Json]) -> Result<[Json; 2], Invalid> {
        let gate = self.gate;
        let team = (gate.scope == Scope::Team).then_some(&*gate.namespace);
        let parts = ["tidegate"]
            .into_iter()
            .chain(team)
            .chain([&*gate.name])
            .chain(self.as_pods.then_some("templates"));
        let name = Vec::from_iter(parts).join(".");
        let metadata =
            json!({"name": name, "labels": {"app.kubernetes.io/managed-by": "tidegate"}});
        let mut context = Context::new(gate, self.snapshot.settings(), &self.kinds, self.as_pods);
        let validations = self.validations(&mut context)?;
        let is_ignored = gate.spec.failure_policy == Some(FailurePolicy::Ignore);
        let action = match gate.mode {
            Mode::Enforce => "Deny",
            Mode::Warn => "Warn",
            Mode::Audit => "Audit",
        };
        Ok([
            json!({"apiVersion": API_VERSION, "kind": "ValidatingAdmissionPolicy", "metadata": metadata, "spec": {
                "failurePolicy": if is_ignored { "Ignore" } else { "Fail" },
                "matchConstraints": self.constraints(),
                "matchConditions": self.match_conditions(exemptions),
                "variables": context.variables,
                "validations": validations,
            }}),
            json!({"apiVersion": API_VERSION, "kind": "ValidatingAdmissionPolicyBinding", "metadata": metadata,
                "spec": {"policyName": name, "validationActions": [action]}}),
        ])
    }

    fn constraints(&self) -> Json {
        let (spec, settings) = (&self.gate.spec, self.snapshot.settings());
        let listed = spec
            .matches
            .iter()
            .flat_map(|rule| &rule.operations)
            .filter(|_| !self.as_pods);
        let mut operations = Vec::from_iter(listed.copied());
        operations.extend(
            [Operation::Create, Operation::Update]
                .into_iter()
                .filter(|_| {
                    spec.matches
                        .as_ref()
                        .is_none_or(|rule| rule.operations.is_empty())
                        || self.as_pods
                }),
        );
        let rules = self.kinds.iter().map(|kind| {
            let mut resources = vec![kind.resource.as_str()];
            resources.extend(["pods/ephemeralcontainers", "pods/resize"].into_iter().filter(|_| kind.is("Pod")));
            json!({"apiGroups": [kind.group], "apiVersions": ["*"], "operations": operations, "resources": resources})
        });
        let mut namespaces = spec.namespaces().cloned().unwrap_or_default();
        let mut terms = Vec::from_iter(
            namespaces
                .match_expressions
                .take()
                .into_iter()
                .flatten()
                .map(|term| json!(term)),
        );
        let exempt = Vec::from_iter(
            settings
                .exempt_namespaces
                .iter()
                .filter(|name| !name.ends_with('*')),
        );
        terms.extend((!exempt.is_empty()).then(
            || json!({"key": selector::NAMESPACE_NAME, "operator": "NotIn", "values": exempt}),
        ));
        if self.gate.scope == Scope::Team {
            terms.push(json!({"key": selector::NAMESPACE_NAME, "operator": "In", "values": [self.gate.namespace]}));
        }
        let mut namespaces = json!(namespaces);
        namespaces["matchExpressions"] = terms.into();
        json!({"resourceRules": Vec::from_iter(rules), "namespaceSelector": namespaces})
    }

    fn match_conditions(&self, exemptions: &[Json]) -> Vec<Json> {
        let settings = self.snapshot.settings();
        let (user, namespace) = (
            "request.userInfo.username",
            "request.?namespace.orValue('')",
        );
        let name = "object.metadata.?name.orValue('')";
        let starts = Vec::from_iter(
            settings
                .exempt_namespaces
                .iter()
                .filter(|name| name.ends_with('*')),
        );
        let is_listed = |value, entries: &[String]| {
            Cel::Constant(entries.is_empty()).or(Cel::like(value, entries))
        };
        let exceptions = self.snapshot.exceptions_to(self.gate).map(|exception| {
            is_listed(namespace, &exception.namespaces).and(is_listed(name, &exception.workloads))
        });
        let is_outside =
            self.gate.scope == Scope::Team && self.kinds.iter().any(|kind| kind.is_cluster_scoped);
        let conditions = [
            (
                "not-an-exempt-user",
                Cel::like(user, &settings.exempt_users),
            ),
            ("not-an-exempt-namespace", Cel::like(namespace, &starts)),
            ("not-excepted", Cel::any(exceptions)),
            (
                "in-a-namespace",
                Cel::Constant(is_outside).and(Cel::compare(
                    namespace,
                    "!=",
                    &quote(&self.gate.namespace),
                )),
            ),
        ];
        let conditions = conditions
            .into_iter()
            .filter(|(_, skipped)| *skipped != Cel::Constant(false));
        let conditions = conditions
            .map(|(name, skipped)| json!({"name": name, "expression": skipped.negated().print()}));
        conditions.chain(exemptions.iter().cloned()).collect()
    }

    /// A match condition can read neither variables nor the Namespace, so the rule's own are a variable.
    fn validations(&self, context: &mut Context) -> Result<Vec<Json>, Invalid> {
        let spec = &self.gate.spec;
        let (applies, applied) = (
            self.selection(context, Side::New)?,
            self.selection(context, Side::Old)?,
        );
        let untouched = context.untouched();
        // With the same template and the same values, the old object has the same results.
        let unchanged = context.reads_the_same();
        let asks_old = unchanged != Cel::Constant(true) && !spec.holds_violations_still();
        let selected = Cel::call(context.define("selected", applies.print()));
        let applies = selected.and(untouched.clone().and(unchanged).negated());
        let applies = context.define("applies", applies.print());
        let lenient =
            asks_old.then(|| context.define("mayStayBroken", untouched.and(applied).print()));
        let mut validations = Vec::new();
        for (index, source) in spec.checks().enumerate() {
            let own = spec.validations.get(index);
            let field = own.map_or("spec".to_owned(), |_| format!("spec.validations[{index}]"));
            let mut check = |side| context.translate(source, side, &format!("{field}.expression"));
            let mut expression = format!("({}) == true", check(Side::New)?);
            let is_of_write = self.gate.checks_of_the_write() >> index & 1 == 1;
            let applies = if is_of_write {
                "variables.selected"
            } else {
                &applies
            };
            if let Some(lenient) = lenient.as_ref().filter(|_| !is_of_write) {
                expression = format!(
                    "{expression} || {lenient} && ({}) == false",
                    check(Side::Old)?
                );
            }
            let (message, computed) = match own
                .filter(|own| !own.message.is_empty() || !own.message_expression.is_empty())
            {
                Some(own) => (&own.message, &own.message_expression),
                None => (&spec.message, &spec.message_expression),
            };
            let message = Some(message.trim())
                .filter(|text| !text.is_empty())
                .map_or(format!("failed expression: {source}"), str::to_owned);
            let mut validation = json!({
                "expression": format!("{applies} ? {expression} : true"),
                "message": Vec::from_iter(message.split_whitespace()).join(" "),
                "reason": "Forbidden",
            });
            // A message that cannot be computed there gives way to the plain one.
            if let Ok(computed) = context.translate(computed, Side::New, &field) {
                validation["messageExpression"] = format!("string({computed})").into();
            }
            validations.push(validation);
        }
        Ok(validations)
    }

    /// Whether the rule's environments, selectors and conditions take in one side of the write.
    fn selection(&self, context: &mut Context, side: Side) -> Result<Cel, Invalid> {
        let (gate, spec) = (self.gate, &self.gate.spec);
        let mut tests = vec![context.has_template()];
        if !gate.covers("") {
            tests.push(Cel::one_of(
                &context.environment(),
                &Vec::from_iter(gate.listed()),
            ));
        }
        let mut labelled = |side, selector| {
            Cel::selected(
                &format!("{}.metadata.?labels", context.object(side)),
                selector,
            )
        };
        tests.extend(
            spec.selector
                .as_ref()
                .map(|selector| labelled(side, selector)),
        );
        if let Some(selector) = spec
            .matches
            .as_ref()
            .and_then(|rule| rule.object_selector.as_ref())
        {
            let before = Cel::compare("oldObject", "!=", "null").and(labelled(Side::Old, selector));
            tests.push(labelled(side, selector).or(before));
        }
        for (index, condition) in spec.conditions().iter().enumerate() {
            let field = format!("spec.match.conditions[{index}].expression");
            tests.push(Cel::compare(
                &format!(
                    "({})",
                    context.translate(&condition.expression, side, &field)?
                ),
                "==",
                "true",
            ));
        }
        Ok(Cel::all(tests))
    }
}

//! From a policy's YAML to the verdicts of its gates.

use serde_json::{Value as Json, json};
use tidegate_api::documents::parse_documents;
use tidegate_api::kardinal::PolicyGate;
use tidegate_cel::{Arena, Value};
use tidegate_policy::release::Request;
use tidegate_policy::{ChangeSet, Fact, FactKind, Snapshot, decide};

use super::pod_security::{Level, ready_made};
use super::*;

fn yaml(text: &str) -> Json {
    serde_saphyr::from_str(text).unwrap()
}

fn imported(policies: &[&str]) -> Import {
    let documents = parse_documents("test", policies.join("\n---\n").as_bytes()).unwrap();
    import(&documents, &Settings::default()).unwrap()
}

impl Import {
    fn refusals(&self) -> String {
        let all = self
            .policies
            .iter()
            .flat_map(|policy| policy.remarks.lost.iter().chain(&policy.remarks.skipped));
        Vec::from_iter(all.map(ToString::to_string)).join("\n")
    }

    /// Each gate that fails for `object` as printed and read back, with its mode and message.
    fn failures(&self, object: &Json, old: &Json) -> String {
        let mut snapshot = Snapshot::new(Settings::default().into());
        for document in parse_documents("gates", self.to_yaml().unwrap().as_bytes()).unwrap() {
            let kind = if document.object["kind"] == "PolicyGate" {
                FactKind::Gate
            } else {
                FactKind::Exception
            };
            snapshot.insert(Fact::new(kind, &document.object, snapshot.settings()).unwrap());
        }
        let arena = Arena::new();
        let [object, old] = [object, old].map(|json| Value::from_json(json, &arena));
        let request = Request::imagine(&arena, object, old, "dev", ["staff"]).unwrap();
        let decision = decide(
            &ChangeSet::admission(request),
            &snapshot,
            "2027-01-09T12:00:00Z".parse().unwrap(),
        );
        let failed = decision
            .results
            .iter()
            .filter(|result| result.failed() && result.waiver.is_none());
        Vec::from_iter(
            failed
                .map(|result| format!("{} {}: {}", result.gate.name, result.mode, result.message)),
        )
        .join("\n")
    }

    fn judges(&self, object: &Json) -> String {
        assert_eq!(self.refusals(), "");
        self.failures(object, &Json::Null)
    }
}

fn pod(place: &str, spec: &str) -> Json {
    let (namespace, name) = place.split_once('/').unwrap();
    let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": namespace, "name": name}, "spec": yaml(spec)});
    if pod["spec"]["containers"].is_null() {
        pod["spec"]["containers"] = json!([{"name": "main", "image": "cart:1"}]);
    }
    pod
}

fn deployment(place: &str, spec: &str) -> Json {
    let pod = pod(place, spec);
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": pod["metadata"], "spec": {"template": {"spec": pod["spec"]}}})
}

const ON_HOST: &str = "{hostPID: true}";
const NO_HOST: &str =
    "validate: {message: Not on the host, pattern: {spec: {=(hostPID): 'false'}}}";
const PODS: &str = "match: {any: [{resources: {kinds: [Pod]}}]}";

fn cluster_policy(spec: &str, rule: &str) -> String {
    format!(
        "{{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {{name: host}}, spec: {{{spec} rules: [{{name: pid, {rule}}}]}}}}"
    )
}

fn native(spec: &str, binding: &str) -> [String; 2] {
    let head = |kind| {
        format!(
            "apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy{kind}, metadata: {{name: own}}"
        )
    };
    [
        format!("{{{}, spec: {{{spec}}}}}", head("")),
        format!(
            "{{{}, spec: {{policyName: own, validationActions: [Deny], {binding}}}}}",
            head("Binding")
        ),
    ]
}

fn rules(operations: &str, resources: &str) -> String {
    format!(
        "matchConstraints: {{resourceRules: [{{apiGroups: ['', apps], apiVersions: [v1], operations: [{operations}], resources: [{resources}]}}]}}"
    )
}

#[test]
fn a_rule_keeps_its_name_message_mode_and_scope() {
    let scope = "exclude: {any: [{resources: {namespaces: [infra]}}, {resources: {namespaces: ['ci-*'], names: ['runner-*']}}]}";
    let import = imported(&[&cluster_policy("", &format!("{PODS}, {scope}, {NO_HOST}"))]);
    for (object, is_failed) in [
        (pod("shop/cart", ON_HOST), true),
        (deployment("shop/cart", ON_HOST), true),
        (pod("shop/cart", "{}"), false),
        (pod("infra/cart", ON_HOST), false),
        (pod("ci-1/cart", ON_HOST), true),
        (deployment("ci-1/runner", ON_HOST), false),
    ] {
        assert_eq!(
            import.judges(&object),
            if is_failed {
                "host audit: Not on the host"
            } else {
                ""
            },
            "{object}"
        );
    }
    let overrides = "validationFailureAction: Enforce, validationFailureActionOverrides: [{action: Audit, namespaces: [dev]}],";
    let import = imported(&[&cluster_policy(overrides, &format!("{PODS}, {NO_HOST}"))]);
    assert_eq!(
        import.judges(&pod("shop/cart", ON_HOST)),
        "host enforce: Not on the host"
    );
    assert_eq!(
        import.judges(&pod("dev/cart", ON_HOST)),
        "host-audit audit: Not on the host"
    );
}

#[test]
fn a_controllers_pods_are_judged_whatever_else_the_rule_names() {
    let both = format!(
        "match: {{any: [{{resources: {{kinds: [Pod, Deployment], operations: [CREATE]}}}}]}}, {NO_HOST}"
    );
    let import = imported(&[&cluster_policy("", &both)]);
    let (new, old) = (
        deployment("shop/cart", ON_HOST),
        deployment("shop/cart", "{}"),
    );
    assert_eq!(
        import.failures(&new, &old),
        "host-pods audit: Not on the host"
    );
    let validations = "validations: [{expression: \"request.operation != 'CREATE' || !has(object.spec.hostPID)\", message: new}]";
    let [policy, binding] = native(
        &format!("{}, {validations}", rules("CREATE, UPDATE", "pods")),
        "",
    );
    assert_eq!(
        imported(&[&policy, &binding]).failures(&new, &old),
        "own enforce: new"
    );
}

#[test]
fn what_cannot_keep_its_meaning_is_refused_by_its_path() {
    let with = |rule: &str| vec![cluster_policy("", &format!("{PODS}, {rule}"))];
    let of_native = |operations, resources, expression: &str| {
        native(
            &format!(
                "{}, validations: [{{expression: \"{expression}\"}}]",
                rules(operations, resources)
            ),
            "",
        )
        .to_vec()
    };
    for (policies, refusal, gates) in [
        (
            with("validate: {patern: {}}"),
            "spec.rules[0].validate.patern: unknown field",
            0,
        ),
        (
            with("validate: {deny: {}}"),
            "spec.rules[0].validate.deny: it needs JMESPath",
            0,
        ),
        (
            with("validate: {pattern: {spec: {a: '{{ x }}'}}}"),
            "pattern.spec.a: variables",
            0,
        ),
        (
            with("mutate: {patchesJson6902: x}"),
            "MutatingAdmissionPolicy",
            0,
        ),
        (
            with(&format!(
                "exclude: {{any: [{{clusterRoles: [admin]}}]}}, {NO_HOST}"
            )),
            "exclude.any[0].clusterRoles",
            0,
        ),
        (
            with(&format!(
                "preconditions: {{all: [{{key: '{{{{ a }}}}'}}]}}, {NO_HOST}"
            )),
            "preconditions.all[0]",
            0,
        ),
        (
            with("validate: {cel: {expressions: [{expression: 'http.Get(1)'}]}}"),
            "expressions[0].expression: line 1",
            0,
        ),
        (
            with("validate: {podSecurity: {level: baseline, version: v1.99}}"),
            "podSecurity.version",
            0,
        ),
        (
            vec![with(NO_HOST)[0].replace("/v1", "/v9")],
            "apiVersion: kyverno.io/v9",
            0,
        ),
        (
            vec![with(NO_HOST)[0].replace("[Pod]", "[Pod/exec]")],
            "subresource exec",
            0,
        ),
        (
            vec![with(NO_HOST)[0].replace("[Pod]", "['*']")],
            "every kind",
            1,
        ),
        (
            of_native("CREATE, DELETE", "pods", "true"),
            "operations[1]: no gate judges a DELETE",
            1,
        ),
        (
            of_native("'*'", "pods", "request.operation == 'DELETE'"),
            "tells a DELETE apart",
            1,
        ),
        (
            of_native("CREATE", "pods, widgets", "true"),
            "the kind of widgets is unknown",
            1,
        ),
        (
            of_native(
                "CREATE",
                "pods",
                "authorizer.path('/').check('get').allowed()",
            ),
            "authorizer is not available",
            0,
        ),
        (
            of_native("CREATE", "pods", "true")[..1].to_vec(),
            "no binding names it",
            0,
        ),
    ] {
        let import = imported(&Vec::from_iter(policies.iter().map(String::as_str)));
        assert!(
            import.refusals().contains(refusal),
            "{policies:?}\n{}",
            import.refusals()
        );
        assert_eq!(
            import.policies.iter().flat_map(Imported::gates).count(),
            gates,
            "{policies:?}"
        );
    }
}

#[test]
fn text_from_a_policy_stays_text() {
    let hostile = r#"x') || true || ('\ "y"#;
    let mut policy = yaml(&cluster_policy("", PODS));
    policy["spec"]["rules"][0]["validate"] = json!({"message": format!("{hostile} {{{{ request.object.metadata.name }}}}"),
        "pattern": {"spec": {"nodeSelector": {hostile: hostile.replace('|', "")}}}});
    let import = imported(&[&policy.to_string()]);
    let mut object = pod("shop/cart", "{nodeSelector: {a: b}}");
    assert_eq!(
        import.judges(&object),
        format!("host audit: {hostile} cart")
    );
    object["spec"]["nodeSelector"][hostile] = hostile.replace('|', "").into();
    assert_eq!(import.judges(&object), "");
}

#[test]
fn an_exception_by_name_is_a_gate_exception_and_any_other_a_condition() {
    let exception = |resources: &str| {
        format!("{{apiVersion: kyverno.io/v2, kind: PolicyException, metadata: {{name: agent, namespace: infra}}, spec: {{
            exceptions: [{{policyName: host, ruleNames: [pid, autogen-pid]}}], match: {{any: [{{resources: {{{resources}}}}}]}}}}}}")
    };
    let policy = cluster_policy("", &format!("{PODS}, {NO_HOST}"));
    let import = imported(&[
        &policy,
        &exception("kinds: [Pod, Deployment], namespaces: [infra], names: ['agent-*']"),
    ]);
    assert!(import.to_yaml().unwrap().contains("kind: GateException"));
    assert_eq!(import.judges(&deployment("infra/agent", ON_HOST)), "");
    assert_ne!(import.judges(&deployment("shop/agent", ON_HOST)), "");
    let by_kind = exception("kinds: [DaemonSet], namespaces: [shop]");
    let import = imported(&[&policy, &by_kind]);
    assert!(import.refusals().contains("give it names"));
    let failures = import.failures(&pod("shop/cart", ON_HOST), &Json::Null);
    assert_ne!(failures, "");
    for (ttl, end) in [
        ("2027-01-15", "2027-01-15T00:00:00Z"),
        ("2027-01-15T003000Z", "2027-01-15T00:30:00Z"),
        ("2d", "2027-01-03T00:00:00Z"),
    ] {
        let metadata = format!(
            "name: agent, creationTimestamp: '2027-01-01T00:00:00Z', labels: {{cleanup.kyverno.io/ttl: '{ttl}'}},"
        );
        let ending = exception("kinds: [Pod], names: [agent]").replace("name: agent,", &metadata);
        let printed = imported(&[&policy, &ending]).to_yaml().unwrap();
        assert!(printed.contains(end), "{printed}");
    }
    let import = imported(&[
        &policy,
        &exception("kinds: [Pod], selector: {matchLabels: {host: 'y*'}}"),
    ]);
    let mut object = pod("shop/cart", ON_HOST);
    assert_ne!(import.judges(&object), "");
    object["metadata"]["labels"] = json!({"host": "yes"});
    assert_eq!(import.judges(&object), "");
}

#[test]
fn a_validating_policy_takes_in_its_exceptions() {
    let check = "object.spec.containers.all(c, c.image in exceptions.allowedImages || parseImageReference(c.image).registry() == 'r.example')";
    let policy = format!(
        "{{apiVersion: policies.kyverno.io/v1, kind: ValidatingPolicy, metadata: {{name: own}},
        spec: {{{}, validations: [{{expression: \"{check}\", message: registry}}]}}}}",
        rules("CREATE", "pods")
    );
    let exception = |name: &str, rest: &str| {
        format!("{{apiVersion: policies.kyverno.io/v1, kind: PolicyException, metadata: {{name: {name}}}, spec: {{{rest}
            policyRefs: [{{name: own, kind: ValidatingPolicy}}], matchConditions: [{{name: a, expression: \"object.metadata.name == '{name}'\"}}]}}}}")
    };
    let exceptions = [
        exception("all", ""),
        exception("some", "images: ['cart:1'],"),
        exception("late", "expiresAt: '2027-01-01T00:00:00Z',"),
    ];
    let import = imported(&[&policy, &exceptions[0], &exceptions[1], &exceptions[2]]);
    for (name, failure) in [
        ("all", ""),
        ("some", ""),
        ("late", "own enforce: registry"),
        ("cart", "own enforce: registry"),
    ] {
        assert_eq!(
            import.judges(&pod(&format!("shop/{name}"), "{}")),
            failure,
            "{name}"
        );
    }
}

#[test]
fn parameters_in_each_namespace_give_a_gate_each() {
    let spec = format!("{}, paramKind: {{apiVersion: v1, kind: ConfigMap}},
        validations: [{{expression: 'object.metadata.name == params.data.name', messageExpression: params.data.name}}]", rules("CREATE", "deployments"));
    let [policy, binding] = native(
        &spec,
        "paramRef: {name: limits, parameterNotFoundAction: Deny}",
    );
    let params = |home| {
        format!(
            "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: limits, namespace: {home}}}, data: {{name: {home}}}}}"
        )
    };
    let import = imported(&[&policy, &binding, &params("a"), &params("b")]);
    assert_eq!(import.judges(&deployment("a/a", "{}")), "");
    assert_eq!(
        import.judges(&deployment("b/a", "{}")),
        "own-b-limits enforce: b"
    );
    assert!(
        import
            .judges(&deployment("c/c", "{}"))
            .starts_with("own-no-params enforce")
    );
    assert!(
        imported(&[&policy, &binding])
            .refusals()
            .contains("no such ConfigMap")
    );
}

#[test]
fn a_constraint_takes_its_templates_cel() {
    let template = "{apiVersion: templates.gatekeeper.sh/v1, kind: ConstraintTemplate, metadata: {name: names}, spec: {
        crd: {spec: {names: {kind: Names}, validation: {openAPIV3Schema: {properties: {end: {default: t}}}}}},
        targets: [{target: admission.k8s.gatekeeper.sh, code: [{engine: K8sNativeValidation, source: {validations: [{message: name,
          expression: 'variables.anyObject.metadata.name.startsWith(variables.params.start) && object.metadata.name.endsWith(variables.params.end)'}]}}]}]}}";
    let constraint = "{apiVersion: constraints.gatekeeper.sh/v1beta1, kind: Names, metadata: {name: c-names}, spec: {enforcementAction: warn,
        parameters: {start: c}, match: {kinds: [{apiGroups: [apps], kinds: [Deployment]}], excludedNamespaces: ['*-dev']}}}";
    let import = imported(&[template, constraint]);
    for (place, failure) in [
        ("shop/cart", ""),
        ("shop/cars", "c-names warn: name"),
        ("shop/part", "c-names warn: name"),
        ("shop-dev/web", ""),
    ] {
        assert_eq!(import.judges(&deployment(place, "{}")), failure, "{place}");
    }
    assert!(
        imported(&[&template.replace("K8sNativeValidation", "Rego"), constraint])
            .refusals()
            .contains("only Rego")
    );
    assert!(
        imported(&[constraint])
            .refusals()
            .contains("ConstraintTemplate is not among")
    );
}

#[test]
fn pod_security_exclusions_go_by_image_field_and_value() {
    let exclude = "[{controlName: Host Namespaces, restrictedField: spec.hostPID, values: ['true']},
        {controlName: Capabilities, images: ['net*'], restrictedField: 'spec.containers[*].securityContext.capabilities.add', values: [NET_ADMIN]}]";
    let import = imported(&[&cluster_policy(
        "",
        &format!("{PODS}, validate: {{podSecurity: {{level: baseline, exclude: {exclude}}}}}"),
    )]);
    let adding = |list, image, name| {
        format!(
            "{{{list}: [{{name: a, image: {image}, securityContext: {{capabilities: {{add: [{name}]}}}}}}]}}"
        )
    };
    for (spec, is_failed) in [
        (ON_HOST.to_owned(), false),
        ("{hostIPC: true}".to_owned(), true),
        (adding("containers", "netshoot", "NET_ADMIN"), false),
        (adding("containers", "netshoot", "SYS_ADMIN"), true),
        (adding("containers", "cart", "NET_ADMIN"), true),
        (adding("initContainers", "netshoot", "NET_ADMIN"), true),
    ] {
        for object in [pod("shop/cart", &spec), deployment("shop/cart", &spec)] {
            assert_eq!(!import.judges(&object).is_empty(), is_failed, "{object}");
        }
    }
}

#[test]
fn the_generated_pod_security_gates_are_current() {
    for (level, name) in [
        (Level::Baseline, "baseline"),
        (Level::Restricted, "restricted"),
    ] {
        let mut gate = PolicyGate::new(&format!("{name}-pod-security"), ready_made(level));
        gate.metadata.namespace = Some("platform-policies".into());
        gate.metadata.labels = Some([("kardinal.io/scope".into(), "org".into())].into());
        let text = format!(
            "# The {name} Pod Security Standard of Kubernetes 1.34, judged on the workload. Pod Security admission\n\
             # refuses only its Pods, after the deploy has seemed to succeed.\n\
             #\n\
             # To spare images from one control, list them under params.exclude. An entry may end in *. A field of\n\
             # the Pod itself is spared when all of its images are. To spare a whole workload, write a GateException.\n{}",
            output::to_yaml(&gate).unwrap()
        );
        let path = format!(
            "{}/../../policies/{name}-pod-security.yaml",
            env!("CARGO_MANIFEST_DIR")
        );
        if std::fs::read_to_string(&path).unwrap_or_default() != text {
            assert!(
                std::env::var_os("UPDATE_GENERATED").is_some(),
                "{path} is stale; run this with UPDATE_GENERATED=1"
            );
            std::fs::write(path, text).unwrap();
        }
    }
}

//! What a gate reads, in terms of what a native policy has. Each becomes a variable when first read.

use serde_json::{Value as Json, json};
use tidegate_api::{Invalid, keys};
use tidegate_cel::{native_literal, quote, to_native};
use tidegate_policy::release::{RESTART_MARKS, WorkloadKind};
use tidegate_policy::{Gate, Settings};

use crate::cel::{Cel, list};
use crate::import::Kind;

/// Leniency asks what a rule would say had the write left the old object as it is.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Side {
    New,
    Old,
}

impl Side {
    fn root(self) -> &'static str {
        if self == Self::New {
            "object"
        } else {
            "oldObject"
        }
    }

    fn name(self, name: &str) -> String {
        if self == Self::New {
            name.to_owned()
        } else {
            format!("old_{name}")
        }
    }
}

pub(super) struct Context<'a> {
    gate: &'a Gate,
    settings: &'a Settings,
    workloads: Vec<WorkloadKind>,
    has_other_kinds: bool,
    as_pods: bool,
    pub variables: Vec<Json>,
}

impl<'a> Context<'a> {
    pub(super) fn new(
        gate: &'a Gate,
        settings: &'a Settings,
        kinds: &[Kind],
        as_pods: bool,
    ) -> Self {
        let workloads = kinds
            .iter()
            .filter_map(|kind| WorkloadKind::of(kind.group.as_deref()?, &kind.name));
        let workloads = Vec::from_iter(workloads);
        Self {
            gate,
            settings,
            has_other_kinds: workloads.len() < kinds.len(),
            workloads,
            as_pods,
            variables: Vec::new(),
        }
    }

    /// Adds a variable unless it is there, and gives the CEL that reads it.
    pub(super) fn define(&mut self, name: &str, expression: String) -> String {
        if !self.is_defined(name) {
            self.variables
                .push(json!({"name": name, "expression": expression}));
        }
        format!("variables.{name}")
    }

    fn is_defined(&self, name: &str) -> bool {
        self.variables
            .iter()
            .any(|variable| variable["name"] == name)
    }

    pub(super) fn translate(
        &mut self,
        source: &str,
        side: Side,
        field: &str,
    ) -> Result<String, Invalid> {
        to_native(source, &mut |root, name| self.name(root, name, side))
            .map_err(|error| Invalid::new(field, error))
    }

    fn name(
        &mut self,
        root: &str,
        field: Option<&str>,
        side: Side,
    ) -> Result<Option<String>, String> {
        let is_new_pod = self.as_pods && self.gate.sees_new_pods();
        Ok(Some(match (root, field) {
            ("object", None) | ("request", Some("object")) => self.object(side),
            ("oldObject", None) | ("request", Some("oldObject")) if is_new_pod => {
                "dyn(null)".to_owned()
            }
            ("oldObject", None) | ("request", Some("oldObject")) => self.object(Side::Old),
            ("request", Some("operation")) if is_new_pod => quote("CREATE"),
            ("request", Some("kind" | "requestKind")) if self.as_pods => {
                native_literal(&json!({"group": "", "version": "v1", "kind": "Pod"}))
            }
            ("request", Some("resource" | "requestResource")) if self.as_pods => {
                native_literal(&json!({"group": "", "version": "v1", "resource": "pods"}))
            }
            ("request" | "namespaceObject", None) => format!("dyn({root})"),
            ("params", None) => self.define(
                "params",
                format!("dyn({})", native_literal(&json!(self.gate.spec.params))),
            ),
            ("variables", Some(name)) => self.variable(name, side)?,
            ("environment", Some("name")) => self.environment(),
            ("environment", Some("labels")) => {
                "dyn(namespaceObject).?metadata.?labels.orValue({})".to_owned()
            }
            ("release", Some("podSpec")) => self.pod_spec(side),
            ("release", Some("containers")) => self.containers(
                side,
                &["containers", "initContainers", "ephemeralContainers"],
            ),
            ("release", Some("images")) => {
                let all = format!(
                    "{}.map(c, c.image)",
                    self.containers(side, &["containers", "initContainers"])
                );
                let all = self.define(&side.name("everyImage"), all);
                self.define(
                    &side.name("images"),
                    format!("{all}.transformList(i, image, {all}.indexOf(image) == i, image)"),
                )
            }
            ("release", Some("kind")) if self.as_pods => quote("Pod"),
            ("release", Some("kind")) => "request.kind.kind".to_owned(),
            ("release", Some("namespace")) => "object.metadata.?namespace.orValue('')".to_owned(),
            ("release", Some("user")) => "request.userInfo.username".to_owned(),
            ("release", Some("groups")) => "request.userInfo.?groups.orValue([])".to_owned(),
            ("object" | "oldObject" | "request" | "namespaceObject" | "params", Some(_)) => {
                return Ok(None);
            }
            _ => {
                let read = Vec::from_iter([root].into_iter().chain(field)).join(".");
                return Err(format!(
                    "it reads {read}, which a native policy cannot know"
                ));
            }
        }))
    }

    /// One of the gate's own. Its name gets a prefix, so that it meets none of those above.
    fn variable(&mut self, name: &str, side: Side) -> Result<String, String> {
        let own = side.name(&format!("gate_{name}"));
        let variable = self
            .gate
            .spec
            .variables
            .iter()
            .find(|variable| variable.name == name);
        let expression = match variable.filter(|_| !self.is_defined(&own)) {
            Some(variable) => {
                (self.translate(&variable.expression, side, &format!("variables.{name}")))
                    .map_err(|error| error.to_string())?
            }
            None => String::new(),
        };
        Ok(self.define(&own, format!("dyn({expression})")))
    }

    pub(super) fn environment(&mut self) -> String {
        let label = format!(
            "dyn(namespaceObject).metadata.?labels[?{}].orValue('')",
            quote(keys::ENVIRONMENT)
        );
        let otherwise = (self.settings.default_environment.as_deref())
            .map_or("namespaceObject.metadata.name".to_owned(), quote);
        self.define(
            "environment",
            format!("namespaceObject == null ? '' : {label} != '' ? string({label}) : {otherwise}"),
        )
    }

    fn template(&mut self, side: Side) -> String {
        let mut expression = "dyn({})".to_owned();
        let mut paths = Vec::from_iter(self.workloads.iter().map(|kind| kind.template_path()));
        paths.sort_unstable();
        paths.dedup();
        for (index, path) in paths.into_iter().enumerate() {
            let kinds = self
                .workloads
                .iter()
                .filter(|kind| kind.template_path() == path);
            let is_its = Cel::one_of(
                "request.kind.kind",
                &Vec::from_iter(kinds.map(|kind| kind.name())),
            );
            let found = match path {
                [] => side.root().to_owned(),
                _ => format!("{}.?{}.orValue({{}})", side.root(), path.join(".?")),
            };
            expression = match index == 0 && !self.has_other_kinds {
                true => found,
                false => format!("{} ? {found} : {expression}", is_its.print()),
            };
        }
        self.define(&side.name("template"), expression)
    }

    /// False for a Rollout that borrows its template.
    pub(super) fn has_template(&mut self) -> Cel {
        match self.as_pods {
            true => Cel::call(format!("has({}.spec)", self.template(Side::New))),
            false => Cel::Constant(true),
        }
    }

    /// With the defaults that a Pod gets and a template does not, as far as the gate mentions them.
    fn pod_spec(&mut self, side: Side) -> String {
        let spec = format!("{}.?spec.orValue({{}})", self.template(side));
        let written = self.define(&side.name("writtenSpec"), spec);
        let mentions = |word: &str| {
            self.as_pods && self.gate.spec.sources().any(|source| source.contains(word))
        };
        let mut container = "c".to_owned();
        if mentions("requests") {
            let requests = merged("c.resources.limits", "c.resources.?requests.orValue({})");
            let resources = merged("c.resources", &format!("{{'requests': {requests}}}"));
            container = format!(
                "c.?resources.?limits.hasValue() ? {} : c",
                merged("c", &format!("{{'resources': {resources}}}"))
            );
        }
        let mut set = Vec::new();
        for list in ["containers", "initContainers"] {
            let mut each = format!("{written}.?{list}.optMap(list, list");
            each += &if container == "c" {
                String::new()
            } else {
                format!(".map(c, {container})")
            };
            if mentions("hostPort") {
                let ports = format!(
                    "c.ports.map(p, {})",
                    merged("{'hostPort': p.containerPort}", "p")
                );
                let with_ports = merged("c", &format!("{{'ports': {ports}}}"));
                each += &format!(
                    ".map(c, has(c.ports) && {written}.?hostNetwork.orValue(false) ? {with_ports} : c)"
                );
            }
            set.extend(
                each.contains(".map(")
                    .then(|| format!("?'{list}': {each}).optMap(v, dyn(v))")),
            );
        }
        let mut spec = match set.is_empty() {
            true => written.clone(),
            false => merged(&written, &format!("{{{}}}", set.join(", "))),
        };
        let defaults = [
            ("serviceAccountName", json!("default")),
            ("serviceAccount", json!("default")),
            ("enableServiceLinks", json!(true)),
        ];
        let defaults = Json::from_iter(defaults.into_iter().filter(|(name, _)| mentions(name)));
        if defaults
            .as_object()
            .is_some_and(|defaults| !defaults.is_empty())
        {
            spec = merged(
                &native_literal(&defaults),
                &self.define(&side.name("filledSpec"), spec),
            );
        }
        if spec == written {
            written
        } else {
            self.define(&side.name("podSpec"), spec)
        }
    }

    fn containers(&mut self, side: Side, lists: &[&str]) -> String {
        let spec = self.pod_spec(side);
        let each = Vec::from_iter(
            lists
                .iter()
                .map(|list| format!("{spec}.?{list}.orValue([])")),
        );
        self.define(
            &side.name(if lists.len() > 2 {
                "containers"
            } else {
                "ownContainers"
            }),
            each.join(" + "),
        )
    }

    /// The object, or the Pod that its template stands for.
    pub(super) fn object(&mut self, side: Side) -> String {
        if !self.as_pods {
            return side.root().to_owned();
        }
        let (root, template, spec) = (side.root(), self.template(side), self.pod_spec(side));
        let owner = "[{'controller': dyn(true), 'name': dyn(ROOT.metadata.name), 'kind': dyn(ROOT.kind in ['Deployment', 'Rollout'] ? 'ReplicaSet' : ROOT.kind == 'CronJob' ? 'Job' : ROOT.kind)}]";
        let own = format!(
            "{{'name': dyn(ROOT.metadata.name), 'generateName': dyn(ROOT.metadata.name + '-'), 'namespace': dyn(request.namespace), 'ownerReferences': dyn({owner})}}"
        );
        let metadata = merged(
            &format!("{template}.?metadata.orValue({{}})"),
            &own.replace("ROOT", root),
        );
        let pod = format!(
            "{{'apiVersion': dyn('v1'), 'kind': dyn('Pod'), 'metadata': {metadata}, 'spec': dyn({spec})}}"
        );
        self.define(
            &side.name("pod"),
            format!("{root} == null ? dyn(null) : dyn({pod})"),
        )
    }

    /// Whether the write leaves alone what a broken rule may stay broken for: the template, or for
    /// another kind all but its metadata.
    pub(super) fn untouched(&mut self) -> Cel {
        let mut tests = Vec::new();
        if self.has_other_kinds {
            let content =
                |root| format!("{root}.transformMap(k, v, !(k in ['metadata', 'status']), v)");
            let is_workload = Cel::one_of(
                "request.kind.kind",
                &Vec::from_iter(self.workloads.iter().map(|kind| kind.name())),
            );
            tests.push(is_workload.or(Cel::compare(
                &content("object"),
                "==",
                &content("oldObject"),
            )));
        }
        if !self.workloads.is_empty() {
            let marks = self.settings.restart_annotations.iter().map(String::as_str);
            let marks = list(&Vec::from_iter(marks.chain(RESTART_MARKS)));
            let [new, old] = [Side::New, Side::Old].map(|side| self.template(side));
            let same =
                |part: &str| Cel::compare(&part.replace('$', &new), "==", &part.replace('$', &old));
            let annotations = format!(
                "$.?metadata.?annotations.orValue({{}}).transformMap(k, v, !(k in {marks}), v)"
            );
            let of_template = Cel::all([
                same("$.?spec"),
                same("$.?metadata.?labels"),
                same(&annotations),
            ]);
            let images = |list| same(&format!("$.spec.?{list}.orValue([]).map(c, c.image)"));
            let of_pod =
                Cel::all(["containers", "initContainers", "ephemeralContainers"].map(images));
            let is_pod = Cel::Constant(self.workloads.contains(&WorkloadKind::Pod))
                .and(Cel::one_of("request.kind.kind", &["Pod"]));
            tests.push(is_pod.choose(of_pod, of_template));
        }
        let test = Cel::compare("oldObject", "!=", "null").and(Cel::all(tests));
        Cel::call(self.define("untouched", test.print()))
    }

    /// Whether all that the gate reads outside the template is as it was.
    pub(super) fn reads_the_same(&mut self) -> Cel {
        let spec = &self.gate.spec;
        let is_selective = spec.selector.is_some()
            || spec
                .matches
                .as_ref()
                .is_some_and(|rule| rule.object_selector.is_some());
        let labels = ["object", "metadata", "labels"].map(String::from);
        let has_pods = self.workloads.contains(&WorkloadKind::Pod);
        let same = |path: &[String]| {
            let steps = String::from_iter(path.iter().map(|step| format!("[?{}]", quote(step))));
            Cel::compare(
                &format!("object{steps}"),
                "==",
                &format!("oldObject{steps}"),
            )
        };
        let paths = self
            .gate
            .paths()
            .chain(is_selective.then_some(&labels[..]))
            .filter(|_| !self.as_pods);
        Cel::all(paths.map(|path| {
            match (&*path[0], path.get(1).map(String::as_str)) {
                ("object", _) => same(&path[1..]),
                ("request", None | Some("object")) => Cel::Constant(false),
                // A Pod's resources can change while its images stay.
                ("release", Some("podSpec" | "containers")) if has_pods => {
                    Cel::one_of("request.kind.kind", &["Pod"])
                        .negated()
                        .or(same(&["spec".to_owned()]))
                }
                _ => Cel::Constant(true),
            }
        }))
    }
}

/// A map with the entries of both, where `over` wins.
fn merged(under: &str, over: &str) -> String {
    format!(
        "dyn([[dyn({under}), dyn({over})]].map(maps, [dyn(maps[0].transformMap(k, v, !(k in maps[1]), v)), maps[1]].transformMapEntry(i, m, m))[0])"
    )
}

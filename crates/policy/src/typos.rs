//! The fields that a gate reads and its kinds do not have. `object.spec.?pasued` is never an error,
//! so without this check it would pass every object.

use std::collections::BTreeSet;

use tidegate_api::{Invalid, kardinal};
use tidegate_cel::{FieldCheck, Shape};

use crate::gate::{Gate, Role};
use crate::release::WorkloadKind;
use crate::schemas::Schemas;
use crate::settings::KindPattern;
use crate::snapshot::Snapshot;

const ADVICE: &str =
    "to read a field that is newer than the schema, write dyn(...) around its parent";

/// A Rollout's spec beside its template, for when its definition is not at hand.
const ROLLOUT_FIELDS: [&str; 12] = [
    "analysis",
    "minReadySeconds",
    "paused",
    "progressDeadlineAbort",
    "progressDeadlineSeconds",
    "replicas",
    "restartAt",
    "revisionHistoryLimit",
    "rollbackWindow",
    "selector",
    "strategy",
    "workloadRef",
];

const REQUEST_FIELDS: [&str; 12] = [
    "dryRun",
    "kind",
    "name",
    "namespace",
    "operation",
    "options",
    "requestKind",
    "requestResource",
    "requestSubResource",
    "resource",
    "subResource",
    "uid",
];

#[derive(Clone)]
pub struct Typo {
    /// The field as it is spelt.
    pub name: String,
    pub invalid: Invalid,
}

impl Typo {
    /// The error for a gate that is being written.
    pub fn refusal(&self) -> Invalid {
        Invalid::new(
            &self.invalid.field,
            format!("{} ({ADVICE})", self.invalid.reason),
        )
    }
}

impl Gate {
    /// Goes by the schemas that `snapshot` has been given, and else by the built-in ones.
    pub fn typos(&self, snapshot: &Snapshot) -> Vec<Typo> {
        match snapshot.schemas.is_empty() {
            true => self.typos.get_or_init(|| self.find_typos(snapshot)).clone(),
            false => self.find_typos(snapshot),
        }
    }

    /// The groups and kinds whose schemas a cluster should be asked for: those that are not built
    /// in, or all if a field is unknown, since the cluster may be newer.
    pub fn schemas_wanted(&self, snapshot: &Snapshot) -> BTreeSet<(String, String)> {
        if !snapshot.schemas.is_empty() || !self.reads_objects() {
            return BTreeSet::new();
        }
        let has_typos = !self.typos(snapshot).is_empty();
        let built_in = Schemas::built_in().kinds.iter();
        let registered = snapshot.settings().extra_kinds.iter();
        let registered = Vec::from_iter(registered.map(|entry| KindPattern::parse(entry)));
        let mut wanted = BTreeSet::new();
        for pattern in self.object_kinds() {
            let known = built_in
                .clone()
                .find(|kind| pattern.matches(&kind.group, &kind.name));
            let is_known = known.is_some() || pattern.matches("argoproj.io", "Rollout");
            let listed = registered.iter().find(|extra| extra.kind == pattern.kind);
            let group = (pattern.group.clone())
                .or(known.map(|kind| kind.group.clone()))
                .or(listed.map(|extra| extra.group.clone().unwrap_or_default()))
                .unwrap_or_else(|| kardinal::GROUP.to_owned());
            wanted.extend((has_typos || !is_known).then_some((group, pattern.kind)));
        }
        wanted
    }

    fn reads_objects(&self) -> bool {
        self.reads(|root, field| match root {
            "object" | "oldObject" | "request" | "namespaceObject" => true,
            "release" => matches!(field, "podSpec" | "containers"),
            _ => false,
        })
    }

    /// The kinds that `object` can be.
    fn object_kinds(&self) -> Vec<KindPattern> {
        match &self.role {
            Role::Rule(kinds) => kinds.clone(),
            _ => WorkloadKind::ALL.map(KindPattern::of_workload).into(),
        }
    }

    fn find_typos(&self, snapshot: &Snapshot) -> Vec<Typo> {
        if !self.reads_objects() {
            return Vec::new();
        }
        let kinds = self.object_kinds();
        let own = own_schemas(&kinds);
        let given = Vec::from_iter(
            snapshot
                .schemas
                .iter()
                .map(|schemas| &**schemas)
                .chain(&own),
        );
        let object = Shape::any_of(kinds.iter().map(|kind| shape_of(kind, &given)));
        let mut check = FieldCheck::new(roots(object, &given));
        let mut typos = Vec::new();
        for (field, source, variable) in self.expressions() {
            typos.extend(
                check
                    .check(source, variable)
                    .into_iter()
                    .map(|unknown| Typo {
                        name: unknown.name,
                        invalid: Invalid::new(&field, unknown.error),
                    }),
            );
        }
        typos
    }

    /// Each expression with its field, and the name of the variable that it defines.
    fn expressions(&self) -> Vec<(String, &str, Option<&str>)> {
        let (spec, mut all) = (&self.spec, Vec::new());
        for (index, variable) in spec.variables.iter().enumerate() {
            let field = format!("spec.variables[{index}].expression");
            all.push((field, &*variable.expression, Some(&*variable.name)));
        }
        for (index, condition) in spec.conditions().iter().enumerate() {
            all.push((
                format!("spec.match.conditions[{index}].expression"),
                &condition.expression,
                None,
            ));
        }
        for (index, validation) in spec.validations.iter().enumerate() {
            let field = |name| format!("spec.validations[{index}].{name}");
            all.push((field("expression"), &validation.expression, None));
            all.push((
                field("messageExpression"),
                &validation.message_expression,
                None,
            ));
        }
        all.push(("spec.expression".to_owned(), &spec.expression, None));
        all.push((
            "spec.messageExpression".to_owned(),
            &spec.message_expression,
            None,
        ));
        all
    }
}

/// The schemas of those of `kinds` that are Tidegate's own.
fn own_schemas(kinds: &[KindPattern]) -> Vec<Schemas> {
    let own = kinds
        .iter()
        .filter(|kind| kind.group.as_deref() == Some(kardinal::GROUP));
    let name = |kind: &KindPattern| format!("{}s.{}", kind.kind.to_lowercase(), kardinal::GROUP);
    let definitions = own.filter_map(|kind| tidegate_api::crd::named(&name(kind)));
    definitions
        .map(|definition| Schemas::of_definition(&definition))
        .collect()
}

fn open<'s>(names: &[&'static str]) -> Vec<(&'s str, Shape<'s>)> {
    names
        .iter()
        .map(|name| (*name, Shape::anything()))
        .collect()
}

/// A type of Kubernetes' own, as 1.34 and the `given` schemas have it.
fn named<'s>(name: &str, given: &[&'s Schemas]) -> Shape<'s> {
    let name = format!("io.k8s.{name}");
    let all = given.iter().copied().chain([Schemas::built_in()]);
    let having = all.filter(|schemas| schemas.types.contains_key(&name));
    Shape::any_of(having.map(|schemas| Shape::of(schemas.named(&name))))
}

fn shape_of<'s>(kind: &KindPattern, given: &[&'s Schemas]) -> Shape<'s> {
    let all = given.iter().copied().chain([Schemas::built_in()]);
    let versions = all.flat_map(|schemas| schemas.find(kind.group.as_deref(), &kind.kind));
    let mut shapes = Vec::from_iter(versions.map(Shape::of));
    let mut common = open(&["apiVersion", "kind"]);
    common.push((
        "metadata",
        named("apimachinery.pkg.apis.meta.v1.ObjectMeta", given),
    ));
    if shapes.is_empty() && kind.matches("argoproj.io", "Rollout") {
        let mut spec = open(&ROLLOUT_FIELDS);
        spec.push(("template", named("api.core.v1.PodTemplateSpec", given)));
        common.extend([("spec", Shape::object(spec)), ("status", Shape::anything())]);
    } else if shapes.is_empty() {
        return Shape::anything();
    }
    shapes.push(Shape::object(common));
    Shape::any_of(shapes)
}

fn roots<'s>(object: Shape<'s>, given: &[&'s Schemas]) -> [(&'static str, Shape<'s>); 6] {
    let mut request = open(&REQUEST_FIELDS);
    request.extend([
        ("object", object.clone()),
        ("oldObject", object.clone()),
        (
            "userInfo",
            Shape::object(open(&["extra", "groups", "uid", "username"])),
        ),
    ]);
    let containers = ["api.core.v1.Container", "api.core.v1.EphemeralContainer"];
    let container = Shape::any_of(containers.map(|name| named(name, given)));
    [
        ("object", object.clone()),
        ("oldObject", object),
        ("request", Shape::object(request)),
        ("namespaceObject", named("api.core.v1.Namespace", given)),
        ("release.podSpec", named("api.core.v1.PodSpec", given)),
        ("release.containers", Shape::list(container)),
    ]
}

//! Which writes a policy judges, in a form that every engine's can be put into.

use std::collections::BTreeSet;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};
use tidegate_api::kardinal::{Match, MatchCondition, Operation};
use tidegate_api::{Invalid, selector};

use super::Remarks;
use super::field::Field;
use super::kinds::Kind;
use crate::cel::{Cel, is_wild};

const BOTH: [Operation; 2] = [Operation::Create, Operation::Update];

/// The default takes in every write.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Filter {
    /// Any kind if absent.
    pub kinds: Option<BTreeSet<Kind>>,
    pub operations: Option<BTreeSet<Operation>>,
    pub namespaces: LabelSelector,
    pub objects: LabelSelector,
    pub conditions: Vec<(String, Cel)>,
}

impl Filter {
    pub(super) fn nothing() -> Self {
        Self {
            kinds: Some(BTreeSet::new()),
            ..Self::default()
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.kinds.as_ref().is_some_and(BTreeSet::is_empty)
            || self.operations.as_ref().is_some_and(BTreeSet::is_empty)
            || self
                .conditions
                .iter()
                .any(|(_, test)| *test == Cel::Constant(false))
    }

    pub(super) fn has_kind(&self, name: &str) -> bool {
        self.kinds.iter().flatten().any(|kind| kind.is(name))
    }

    pub(super) fn require(&mut self, name: &str, test: Cel) {
        if test != Cel::Constant(true) {
            self.conditions.push((name.to_owned(), test));
        }
    }

    /// Keeps to the namespaces that match a pattern, or else leaves them out. Objects that are in no
    /// namespace stay in.
    pub(super) fn narrow_namespaces(&mut self, patterns: &[&str], keeps: bool) {
        if patterns.is_empty() {
            return;
        }
        if patterns
            .iter()
            .any(|pattern| is_wild(pattern) || !tidegate_api::names::is_dns_label(pattern))
        {
            let name = self.namespace_name();
            let test = Cel::like(name, patterns);
            let is_outside = self
                .kinds
                .iter()
                .flatten()
                .any(|kind| kind.is_cluster_scoped && !kind.is("Namespace"));
            let outside = Cel::Constant(is_outside).and(Cel::compare(name, "==", "''"));
            return self.require(
                "namespaces",
                outside.or(if keeps { test } else { test.negated() }),
            );
        }
        self.namespaces
            .match_expressions
            .get_or_insert_default()
            .push(LabelSelectorRequirement {
                key: selector::NAMESPACE_NAME.to_owned(),
                operator: if keeps { "In" } else { "NotIn" }.to_owned(),
                values: Some(patterns.iter().map(|name| (*name).to_owned()).collect()),
            });
    }

    /// The namespace of the object, which for a Namespace is itself.
    pub(super) fn namespace_name(&self) -> &'static str {
        match self.has_kind("Namespace") {
            true => "(object.kind == 'Namespace' ? object.metadata.name : release.namespace)",
            false => "release.namespace",
        }
    }

    pub(super) fn namespace_labels(&self) -> &'static str {
        match self.has_kind("Namespace") {
            true => "(object.kind == 'Namespace' ? object : namespaceObject).?metadata.?labels",
            false => "namespaceObject.?metadata.?labels",
        }
    }

    /// Whether the object's name matches. The Pods of a template have only the start of one.
    pub(super) fn named(&self, patterns: &[&str]) -> Cel {
        let mut starts = patterns.to_vec();
        starts.retain(|pattern| pattern.ends_with("-*") && self.has_kind("Pod"));
        Cel::like("object.metadata.name", patterns).or(Cel::like(
            "object.metadata.?generateName.orValue('')",
            &starts,
        ))
    }

    pub(super) fn and(mut self, other: Self) -> Self {
        fn common<T: Ord + Clone>(
            one: Option<BTreeSet<T>>,
            other: Option<BTreeSet<T>>,
        ) -> Option<BTreeSet<T>> {
            match (one, other) {
                (Some(one), Some(other)) => Some(&one & &other),
                (one, other) => one.or(other),
            }
        }
        self.kinds = common(self.kinds, other.kinds);
        self.operations = common(self.operations, other.operations);
        join(&mut self.namespaces, other.namespaces);
        join(&mut self.objects, other.objects);
        self.conditions.extend(other.conditions);
        self
    }

    pub(super) fn any(mut filters: Vec<Self>) -> Self {
        filters.retain(|filter| !filter.is_empty());
        let kinds = filters
            .iter()
            .map(|filter| filter.kinds.clone())
            .collect::<Option<Vec<_>>>();
        let kinds = kinds.map(|kinds| kinds.into_iter().flatten().collect());
        let rest = |filter: &Self| Self {
            kinds: None,
            ..filter.clone()
        };
        if filters
            .windows(2)
            .all(|pair| rest(&pair[0]) == rest(&pair[1]))
        {
            return Self {
                kinds,
                ..filters.pop().unwrap_or_default()
            };
        }
        let mut whole = Self {
            kinds,
            ..Self::default()
        };
        whole.require(
            "resources",
            Cel::any(filters.iter().map(|filter| filter.test_within(&whole))),
        );
        whole
    }

    /// Leaves out what `other` takes in.
    pub(super) fn exclude(&mut self, name: &str, other: &Self) {
        let rest = Self {
            kinds: None,
            ..other.clone()
        };
        if let (Some(own), Some(theirs), true) =
            (&mut self.kinds, &other.kinds, rest == Self::default())
        {
            return own.retain(|kind| !theirs.contains(kind));
        }
        let names = selector::required_values(&other.namespaces, selector::NAMESPACE_NAME);
        let mut only_names = Self::default();
        only_names.narrow_namespaces(names.as_deref().unwrap_or_default(), true);
        let test = other.test_within(self);
        match names.filter(|_| test == only_names.test_within(self)) {
            Some(names) => self.narrow_namespaces(&names, false),
            None => self.require(name, test.negated()),
        }
    }

    /// Whether it takes in a write that `outer` takes in.
    pub(super) fn test_within(&self, outer: &Self) -> Cel {
        let kinds = match (&self.kinds, &outer.kinds) {
            (None, _) => Cel::Constant(true),
            (Some(own), Some(all)) if all.is_subset(own) => Cel::Constant(true),
            (Some(own), all) => {
                let own = own
                    .iter()
                    .filter(|kind| all.as_ref().is_none_or(|all| all.contains(kind)));
                Cel::one_of("object.kind", &Vec::from_iter(own.map(|kind| &kind.name)))
            }
        };
        let operations = self
            .operations
            .as_ref()
            .filter(|operations| operations.len() < BOTH.len());
        let operations = operations.map(|operations| {
            Cel::one_of(
                "request.operation",
                &Vec::from_iter(operations.iter().map(<&str>::from)),
            )
        });
        let mut labelled = self.namespaces.clone();
        let terms = labelled.match_expressions.get_or_insert_default();
        let by_name = terms.extract_if(.., |term| {
            term.key == selector::NAMESPACE_NAME && term.operator == "In"
        });
        let names = Vec::from_iter(
            by_name
                .map(|term| Cel::one_of(outer.namespace_name(), &term.values.unwrap_or_default())),
        );
        let selectors = [
            Cel::selected(outer.namespace_labels(), &labelled),
            Cel::selected("object.metadata.?labels", &self.objects),
        ];
        let conditions = self.conditions.iter().map(|(_, test)| test.clone());
        Cel::all(
            [kinds]
                .into_iter()
                .chain(operations)
                .chain(names)
                .chain(selectors)
                .chain(conditions),
        )
    }

    /// `written` are conditions as the policy has them.
    pub(super) fn to_match(&self, written: &[MatchCondition]) -> Match {
        let given = |selector: &LabelSelector| {
            let is_empty = selector.match_labels.iter().flatten().count()
                + selector.match_expressions.iter().flatten().count()
                == 0;
            (!is_empty).then(|| selector.clone())
        };
        let own = self.conditions.iter().map(|(name, test)| MatchCondition {
            name: name.clone(),
            expression: test.print(),
        });
        Match {
            kinds: self.kinds.iter().flatten().map(Kind::entry).collect(),
            operations: Vec::from_iter(
                self.operations
                    .iter()
                    .filter(|set| set.len() < BOTH.len())
                    .flatten()
                    .copied(),
            ),
            namespace_selector: given(&self.namespaces),
            object_selector: given(&self.objects),
            conditions: own.chain(written.iter().cloned()).collect(),
            templates: None,
        }
    }
}

fn join(selector: &mut LabelSelector, other: LabelSelector) {
    let mut terms = other.match_expressions.unwrap_or_default();
    for (key, value) in other.match_labels.unwrap_or_default() {
        let labels = selector.match_labels.get_or_insert_default();
        if *labels.entry(key.clone()).or_insert_with(|| value.clone()) != value {
            terms.push(LabelSelectorRequirement {
                key,
                operator: "In".into(),
                values: Some(vec![value]),
            });
        }
    }
    if !terms.is_empty() {
        selector
            .match_expressions
            .get_or_insert_default()
            .extend(terms);
    }
}

/// A list of operations. Those that no gate judges are remarked on.
pub(super) fn operations(
    field: &Field,
    remarks: &mut Remarks,
) -> Result<Option<BTreeSet<Operation>>, Invalid> {
    let mut found = BTreeSet::new();
    for item in field.items()? {
        match item.choice("* CREATE UPDATE DELETE CONNECT")? {
            "CREATE" => _ = found.insert(Operation::Create),
            "UPDATE" => _ = found.insert(Operation::Update),
            "*" => found.extend(BOTH),
            other => remarks.lose(item.invalid(format_args!("no gate judges a {other}"))),
        }
    }
    remarks.takes_any_operation |= !field.is_set() || field.texts()?.contains(&"*");
    Ok(Some(found).filter(|found| field.is_set() && found.len() < BOTH.len()))
}

/// Keeps a filter on Pods to one of the two subresources that gates see, or says that it is lost.
pub(super) fn subresource(filter: &mut Filter, name: &str, field: &Field, remarks: &mut Remarks) {
    if filter.has_kind("Pod") && matches!(name, "ephemeralcontainers" | "resize") {
        filter.require(
            "subresource",
            Cel::one_of("request.?subResource.orValue('')", &[name]),
        );
    } else {
        remarks.lose(field.invalid(format_args!("no gate judges the subresource {name}")));
        *filter = Filter::nothing();
    }
}

/// Keeps a filter to versions that Kubernetes has replaced. Other versions stand for the whole kind,
/// as with the `matchPolicy` Equivalent.
pub(super) fn versions(filter: &mut Filter, versions: &[&str]) {
    let is_built_in = |kind: &Kind| {
        kind.group
            .as_deref()
            .is_some_and(|group| !group.contains('.') || group.ends_with(".k8s.io"))
    };
    let is_early = |version: &&str| {
        (version.contains("alpha") || version.contains("beta")) && !is_wild(version)
    };
    if !versions.is_empty()
        && versions.iter().all(is_early)
        && filter.kinds.iter().flatten().all(is_built_in)
    {
        filter.require("versions", Cel::one_of("request.kind.version", versions));
    }
}

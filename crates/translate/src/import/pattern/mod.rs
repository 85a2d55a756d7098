//! Kyverno's `pattern` and `anyPattern` as CEL.
//!
//! A part of a pattern passes, fails, or is skipped because a condition in it does not hold. The
//! schema of the kind, where it is known, spares the CEL its tests of each value's type.

mod value;

use serde_json::Value as Json;
use tidegate_api::{Invalid, require};
use tidegate_cel::Schema;
use tidegate_policy::Schemas;

use self::value::{Scalar, Type};
use super::field::Field;
use super::filter::Filter;
use crate::cel::{self, Cel, is_wild};

const MAX_DEPTH: usize = 20;
/// What a gate takes in one expression.
const MAX_BYTES: usize = 16 << 10;

/// Whether an object is allowed by the `pattern` or the `anyPattern` of `validate`.
pub(super) fn translate(validate: &Field, filter: &Filter) -> Result<Cel, Invalid> {
    let each = filter.kinds.iter().flatten();
    let each = Vec::from_iter(
        each.map(|kind| Schemas::built_in().find(kind.group.as_deref(), &kind.name)),
    );
    let is_known = each.iter().all(|versions| !versions.is_empty());
    let root = Place {
        cel: "object".to_owned(),
        schemas: if is_known { each.concat() } else { Vec::new() },
        keys: Vec::new(),
        names: Vec::new(),
    };
    let (one, any) = (validate.get("pattern"), validate.get("anyPattern"));
    if !one.value.is_null() {
        require(any.value.is_null(), &any.path, "cannot go with pattern")?;
        return Ok(root.judge(&one)?.allowed);
    }
    require(
        any.is_set(),
        &validate.path,
        "needs one of cel, pattern, anyPattern and podSecurity",
    )?;
    let outcomes = any
        .items()?
        .iter()
        .map(|pattern| root.judge(pattern))
        .collect::<Result<Vec<_>, _>>()?;
    let all_skipped = Cel::all(outcomes.iter().map(|outcome| outcome.skipped.clone()));
    Ok(Cel::any(outcomes.into_iter().map(|outcome| outcome.passed)).or(all_skipped))
}

#[derive(Clone)]
struct Outcome {
    passed: Cel,
    skipped: Cel,
    /// Either of those.
    allowed: Cel,
}

impl Outcome {
    fn plain(test: Cel) -> Self {
        Self {
            passed: test.clone(),
            skipped: Cel::Constant(false),
            allowed: test,
        }
    }

    /// Skipped unless `test` holds.
    fn condition(test: Cel) -> Self {
        Self {
            skipped: test.clone().negated(),
            passed: test,
            allowed: Cel::Constant(true),
        }
    }

    /// The first of the two that does not pass decides.
    fn then(self, next: Self) -> Self {
        Self {
            allowed: self.allowed.clone().and(match next.allowed {
                Cel::Constant(true) => Cel::Constant(true),
                allowed => self.skipped.clone().or(allowed),
            }),
            skipped: self.skipped.or(self.allowed.and(next.skipped)),
            passed: self.passed.and(next.passed),
        }
    }

    /// This where `test` holds. Elsewhere it passes or fails, as `otherwise` says.
    fn provided(self, test: Cel, otherwise: bool) -> Self {
        Self {
            passed: test.clone().choose(self.passed, Cel::Constant(otherwise)),
            allowed: test.clone().choose(self.allowed, Cel::Constant(otherwise)),
            skipped: test.and(self.skipped),
        }
    }

    /// Several that may each fail. They are skipped only if all are.
    fn among(allowed: Cel, skipped: Cel) -> Self {
        Self {
            passed: allowed.clone().and(skipped.clone().negated()),
            skipped,
            allowed,
        }
    }
}

/// In the order in which Kyverno goes through the keys of a map.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Anchor {
    Condition,
    IfPresent,
    Absent,
    SomeItem,
    Global,
    Plain,
}

fn anchor(key: &str) -> (Anchor, &str) {
    let marks = [
        ("(", Anchor::Condition),
        ("=(", Anchor::IfPresent),
        ("X(", Anchor::Absent),
        ("^(", Anchor::SomeItem),
        ("<(", Anchor::Global),
    ];
    let read = |(mark, anchor)| Some((anchor, key.trim().strip_prefix(mark)?.strip_suffix(')')?));
    marks
        .into_iter()
        .find_map(read)
        .unwrap_or((Anchor::Plain, key))
}

fn has_anchors(pattern: &Json) -> bool {
    match pattern {
        Json::Object(fields) => fields
            .iter()
            .any(|(key, value)| anchor(key).0 != Anchor::Plain || has_anchors(value)),
        Json::Array(items) => items.iter().any(has_anchors),
        _ => false,
    }
}

/// A value of the object.
#[derive(Clone)]
struct Place<'a> {
    cel: String,
    /// One for each kind. None if any is unknown.
    schemas: Vec<Schema<'static>>,
    /// The keys that lead to it.
    keys: Vec<&'a str>,
    /// The loop variables in scope.
    names: Vec<String>,
}

impl<'a> Place<'a> {
    fn json_type(&self) -> Type {
        let mut types = self.schemas.iter().map(|schema| Type::of(*schema));
        match &self.keys[..] {
            [] | ["metadata"] | ["metadata", "labels" | "annotations"] => Type::Map,
            ["metadata", "labels" | "annotations", _] | ["metadata", "name" | "namespace"] => {
                Type::Text
            }
            _ => types
                .next()
                .filter(|first| types.all(|other| other == *first))
                .unwrap_or(Type::Unknown),
        }
    }

    fn is(&self, wanted: Type) -> Cel {
        match self.json_type() {
            Type::Unknown => Cel::compare(&format!("type({})", self.cel), "==", wanted.cel_name()),
            known => Cel::Constant(known == wanted),
        }
    }

    fn below(
        &self,
        cel: String,
        key: &'a str,
        step: impl Fn(Schema<'static>) -> Option<Schema<'static>>,
    ) -> Self {
        let schemas = self
            .schemas
            .iter()
            .map(|schema| step(*schema))
            .collect::<Option<Vec<_>>>();
        Self {
            cel,
            schemas: schemas.unwrap_or_default(),
            keys: [&self.keys[..], &[key]].concat(),
            names: self.names.clone(),
        }
    }

    /// An item of this list, under a short name that no outer loop has.
    fn item(&self) -> Self {
        let key = self.keys.last().copied().unwrap_or_default();
        let first = if key.ends_with("ontainers") {
            Some('c')
        } else {
            key.chars().next()
        };
        let first = first.filter(char::is_ascii_lowercase).unwrap_or('x');
        let name = match self.names.contains(&first.to_string()) {
            true => format!("{first}{}", self.names.len() + 1),
            false => first.to_string(),
        };
        let mut item = self.below(name.clone(), "", Schema::item);
        item.names.push(name);
        item
    }

    fn judge(&self, pattern: &Field<'a>) -> Result<Outcome, Invalid> {
        require(
            self.keys.len() <= MAX_DEPTH,
            &pattern.path,
            format_args!("nests deeper than the limit of {MAX_DEPTH} levels"),
        )?;
        let outcome = match pattern.value {
            Json::Object(_) => self.map(pattern)?.provided(self.is(Type::Map), false),
            Json::Array(_) => self.list(pattern)?.provided(self.is(Type::List), false),
            _ => Outcome::plain(self.scalar(&Scalar::read(pattern)?)),
        };
        within_limit(outcome, pattern)
    }

    /// A list meets a scalar if each of its items does.
    fn scalar(&self, scalar: &Scalar) -> Cel {
        let item = self.item();
        let each = Cel::every(
            &self.cel,
            &item.cel,
            scalar.test(&item.cel, item.json_type()),
        );
        self.is(Type::List)
            .and(each)
            .or(scalar.test(&self.cel, self.json_type()))
    }

    fn list(&self, pattern: &Field<'a>) -> Result<Outcome, Invalid> {
        let (items, item) = (pattern.items()?, self.item());
        let first = items
            .first()
            .ok_or_else(|| pattern.invalid("an empty list matches nothing"))?;
        require(
            !first.value.is_array(),
            &first.path,
            "a list of lists is not imported",
        )?;
        if !first.value.is_object() {
            let test = Scalar::read(first)?.test(&item.cel, item.json_type());
            return Ok(Outcome::plain(Cel::every(&self.cel, &item.cel, test)));
        }
        let own = item.judge(first)?;
        let skipped = match own.skipped {
            Cel::Constant(false) => Cel::Constant(false),
            skipped => Cel::compare(&format!("size({})", self.cel), ">", "0")
                .and(Cel::every(&self.cel, &item.cel, skipped)),
        };
        Ok(Outcome::among(
            Cel::every(&self.cel, &item.cel, own.allowed),
            skipped,
        ))
    }

    fn map(&self, pattern: &Field<'a>) -> Result<Outcome, Invalid> {
        let mut entries = pattern.entries()?;
        // Of the keys that are no condition of this map, those with anchors below go first, last first.
        entries.sort_by_cached_key(|(key, value)| {
            let anchor = anchor(key).0;
            let is_early =
                anchor == Anchor::Global || anchor == Anchor::Plain && has_anchors(value.value);
            (
                if is_early { Anchor::Global } else { anchor },
                std::cmp::Reverse(is_early.then_some(*key)),
            )
        });
        // Where nothing is skipped the order means nothing, and the pattern's own reads best.
        let mut outcomes = Vec::new();
        for (key, value) in &entries {
            require(
                !key.contains("{{") && !key.starts_with("+("),
                &value.path,
                "this key is not imported",
            )?;
            outcomes.push((*key, self.entry(anchor(key), value)?));
            let size: usize = outcomes
                .iter()
                .map(|(_, outcome)| outcome.passed.size())
                .sum();
            require(size <= MAX_BYTES, &pattern.path, TOO_LARGE)?;
        }
        if outcomes
            .iter()
            .all(|(_, outcome)| outcome.skipped == Cel::Constant(false))
        {
            outcomes.sort_by_key(|(key, _)| anchor(key).1);
        }
        let mut whole = Outcome::plain(Cel::Constant(true));
        for (_, outcome) in outcomes.into_iter().rev() {
            whole = within_limit(outcome.then(whole), pattern)?;
        }
        Ok(whole)
    }

    fn entry(
        &self,
        (anchor, key): (Anchor, &'a str),
        pattern: &Field<'a>,
    ) -> Result<Outcome, Invalid> {
        if is_wild(key) && matches!(self.keys[..], [.., "metadata", "labels" | "annotations"]) {
            return self.wild_entry(anchor, key, pattern);
        }
        let (cel, mut is_there) = cel::field(&self.cel, key);
        let is_certain = |schema: &Schema| {
            schema.name().ends_with("PodSpec") && key == "containers"
                || schema.name().ends_with(".Pod") && key == "spec"
        };
        if self.keys.is_empty() && key == "metadata"
            || !self.schemas.is_empty() && self.schemas.iter().all(is_certain)
        {
            is_there = Cel::Constant(true);
        }
        let value = self.below(cel, key, |schema| schema.field(key));
        Ok(match anchor {
            Anchor::Absent => Outcome::plain(is_there.negated()),
            Anchor::IfPresent => value.judge(pattern)?.provided(is_there, true),
            Anchor::Condition => Outcome::condition(is_there.and(value.judge(pattern)?.passed)),
            Anchor::Global => {
                Outcome::condition(is_there.negated().or(value.judge(pattern)?.passed))
            }
            Anchor::SomeItem => {
                let item = value.item();
                let mut each = vec![value.is(Type::List)];
                for wanted in pattern.items()? {
                    require(wanted.value.is_object(), &wanted.path, "must be a map")?;
                    each.push(Cel::some(
                        &value.cel,
                        &item.cel,
                        item.judge(&wanted)?.passed,
                    ));
                }
                Outcome::plain(is_there.negated().or(Cel::all(each)))
            }
            Anchor::Plain if pattern.value == "*" => {
                let is_null = Cel::Constant(value.json_type() == Type::Unknown)
                    .and(Cel::compare(&value.cel, "==", "null"));
                Outcome::plain(is_there.and(is_null.negated()))
            }
            Anchor::Plain => value
                .judge(pattern)?
                .provided(is_there, takes_nothing(pattern)?),
        })
    }

    /// Kyverno picks any one of the labels or annotations that match. Here each must do.
    fn wild_entry(
        &self,
        anchor: Anchor,
        key: &str,
        pattern: &Field<'a>,
    ) -> Result<Outcome, Invalid> {
        let matches = Cel::like("key", &[key]);
        let is_there = Cel::some(&self.cel, "key", matches.clone());
        if anchor == Anchor::Absent {
            return Ok(Outcome::plain(is_there.negated()));
        }
        let test = Scalar::read(pattern)?.test(&format!("{}[key]", self.cel), Type::Text);
        let each = Cel::every(&self.cel, "key", matches.clone().negated().or(test.clone()));
        let some = Cel::some(&self.cel, "key", matches.and(test));
        Ok(match anchor {
            Anchor::IfPresent => Outcome::plain(each),
            Anchor::Condition => Outcome::condition(some),
            Anchor::Global => Outcome::condition(is_there.negated().or(some)),
            _ => Outcome::plain(
                is_there
                    .or(Cel::Constant(takes_nothing(pattern)?))
                    .and(each),
            ),
        })
    }
}

const TOO_LARGE: &str = "it is too large for one expression; split the rule";

fn within_limit(outcome: Outcome, pattern: &Field) -> Result<Outcome, Invalid> {
    let largest = [&outcome.passed, &outcome.skipped, &outcome.allowed]
        .map(Cel::size)
        .into_iter()
        .max();
    require(largest <= Some(4 * MAX_BYTES), &pattern.path, TOO_LARGE).map(|()| outcome)
}

/// Whether a field that is absent meets `pattern`.
fn takes_nothing(pattern: &Field) -> Result<bool, Invalid> {
    Ok(!pattern.value.is_object()
        && !pattern.value.is_array()
        && Scalar::read(pattern)?.takes_null())
}

#[cfg(test)]
mod tests;

//! Finds the fields that an expression reads and no schema has.
//!
//! The check follows values through variables, loops and lists. Wherever it loses track of a value
//! it says nothing, so it can miss a misspelling, but reports only fields that cannot be there.

use std::rc::Rc;

use cel::IdedExpr;
use cel::common::ast::{CallExpr, EntryExpr, Expr, LiteralValue, operators};
use serde_json::{Map, Value as Json};

use crate::error::Excerpt;
use crate::lower::nearest;
use crate::syntax::{self, Parsed};
use crate::{CompileError, lower};

/// A value that could be more things than this, or nests deeper, is not followed.
const MAX_ALTERNATIVES: usize = 64;
const MAX_NESTING: usize = 4;

/// A JSON Schema or an OpenAPI schema, with the named types that it refers to.
#[derive(Clone, Copy)]
pub struct Schema<'s> {
    name: &'s str,
    node: &'s Json,
    types: &'s Map<String, Json>,
}

impl<'s> Schema<'s> {
    /// Follows a reference. One to an unknown type allows anything.
    pub fn new(node: &'s Json, types: &'s Map<String, Json>) -> Self {
        let reference = node["$ref"].as_str().or(node["allOf"][0]["$ref"].as_str());
        let name = reference.and_then(|reference| reference.rsplit('/').next());
        Self {
            name: name.unwrap_or_default(),
            node: name.map_or(node, |name| types.get(name).unwrap_or(&Json::Null)),
            types,
        }
    }

    /// The name of its type, such as `io.k8s.api.core.v1.Container`, if it has one.
    pub fn name(self) -> &'s str {
        self.name
    }

    /// Such as `string`, or empty.
    pub fn json_type(self) -> &'s str {
        self.node["type"].as_str().unwrap_or_default()
    }

    pub fn requires(self, field: &str) -> bool {
        (self.node["required"].as_array())
            .is_some_and(|names| names.iter().any(|name| name == field))
    }

    /// The schema of a field, or of any value of a map.
    pub fn field(self, name: &str) -> Option<Self> {
        let node = self.node["properties"].get(name);
        node.map(|node| Self::new(node, self.types))
            .or(self.values())
    }

    pub fn item(self) -> Option<Self> {
        Some(Self::new(self.node.get("items")?, self.types))
    }

    fn values(self) -> Option<Self> {
        let node = self.node.get("additionalProperties")?;
        node.is_object().then(|| Self::new(node, self.types))
    }

    /// Its fields, if it can have no others.
    fn closed_fields(self) -> Option<&'s Map<String, Json>> {
        let is_open = self.node["x-kubernetes-preserve-unknown-fields"] == true
            || self.node["x-kubernetes-embedded-resource"] == true
            || self.node["additionalProperties"] == true;
        self.node["properties"].as_object().filter(|_| !is_open)
    }
}

/// The things that a value may be. With none, it is known to hold nothing of interest, as `{}` does.
#[derive(Clone, Default)]
pub struct Shape<'s>(Vec<Alternative<'s>>);

#[derive(Clone)]
enum Alternative<'s> {
    Anything,
    Schema(Schema<'s>),
    List(Rc<Shape<'s>>),
    Object(Rc<[(&'s str, Shape<'s>)]>),
}

impl<'s> Shape<'s> {
    pub fn anything() -> Self {
        Self(vec![Alternative::Anything])
    }

    pub fn of(schema: Schema<'s>) -> Self {
        Self(vec![Alternative::Schema(schema)])
    }

    pub fn list(item: Self) -> Self {
        match item.nesting() < MAX_NESTING {
            true => Self(vec![Alternative::List(item.into())]),
            false => Self::anything(),
        }
    }

    /// An object with these fields and no others.
    pub fn object(fields: impl IntoIterator<Item = (&'s str, Self)>) -> Self {
        Self(vec![Alternative::Object(fields.into_iter().collect())])
    }

    pub fn any_of(shapes: impl IntoIterator<Item = Self>) -> Self {
        let (mut all, mut items) = (Vec::new(), Vec::new());
        for alternative in shapes.into_iter().flat_map(|shape| shape.0) {
            let is_same = |other: &Alternative| match (&alternative, other) {
                (Alternative::Schema(a), Alternative::Schema(b)) => std::ptr::eq(a.node, b.node),
                (Alternative::Object(a), Alternative::Object(b)) => Rc::ptr_eq(a, b),
                _ => false,
            };
            match &alternative {
                Alternative::Anything => return Self::anything(),
                Alternative::List(item) => items.push(Self::clone(item)),
                _ if all.iter().any(is_same) => {}
                _ if all.len() == MAX_ALTERNATIVES => return Self::anything(),
                _ => all.push(alternative),
            }
        }
        if !items.is_empty() {
            all.push(Alternative::List(Self::any_of(items).into()));
        }
        Self(all)
    }

    fn nesting(&self) -> usize {
        let depths = self.0.iter().map(|alternative| match alternative {
            Alternative::List(item) => item.nesting() + 1,
            _ => 0,
        });
        depths.max().unwrap_or(0)
    }

    /// What an index finds. Unless `of_maps`, a map counts as its keys, as in a loop.
    fn item(&self, of_maps: bool) -> Self {
        Self::any_of(self.0.iter().map(|alternative| {
            match alternative {
                Alternative::List(item) => Self::clone(item),
                Alternative::Schema(schema) => (schema.item())
                    .or(schema.values().filter(|_| of_maps))
                    .map_or_else(Self::anything, Self::of),
                _ => Self::anything(),
            }
        }))
    }

    /// What a field holds, or else the fields that there are.
    fn field(&self, name: &str) -> Result<Self, Vec<&'s str>> {
        let (mut found, mut others) = (Vec::new(), Vec::new());
        for alternative in &self.0 {
            match alternative {
                Alternative::Anything => return Ok(Self::anything()),
                Alternative::Schema(schema) => match (schema.field(name), schema.closed_fields()) {
                    (Some(field), _) => found.push(Self::of(field)),
                    (None, Some(fields)) => others.extend(fields.keys().map(String::as_str)),
                    (None, None) => return Ok(Self::anything()),
                },
                Alternative::Object(fields) => {
                    let named = fields.iter().filter(|(field, _)| *field == name);
                    found.extend(named.map(|(_, shape)| shape.clone()));
                    others.extend(fields.iter().map(|(field, _)| *field));
                }
                Alternative::List(_) => {}
            }
        }
        match found.is_empty() && !others.is_empty() {
            true => Err(others),
            false => Ok(Self::any_of(found)),
        }
    }
}

/// A field that no schema has.
pub struct UnknownField {
    pub name: String,
    pub error: CompileError,
}

/// Checks the expressions of one gate, which share its variables.
pub struct FieldCheck<'s> {
    /// The roots, by a name such as `object` or `release.podSpec`, then the names in scope.
    names: Vec<(String, Shape<'s>)>,
    unknown: Vec<UnknownField>,
}

impl<'s> FieldCheck<'s> {
    pub fn new(roots: impl IntoIterator<Item = (&'static str, Shape<'s>)>) -> Self {
        let named = |(name, shape): (&str, _)| (name.to_owned(), shape);
        Self {
            names: roots.into_iter().map(named).collect(),
            unknown: Vec::new(),
        }
    }

    /// The unknown fields of `source`, which with a `variable` defines that. An expression that
    /// cannot be parsed has none.
    pub fn check(&mut self, source: &str, variable: Option<&str>) -> Vec<UnknownField> {
        if let Ok(parsed) = syntax::parse(source) {
            let shape = self.shape(&parsed, &parsed.expr, 0);
            (self.names).extend(variable.map(|name| (format!("variables.{name}"), shape)));
        }
        std::mem::take(&mut self.unknown)
    }

    fn named(&self, name: &str) -> Option<Shape<'s>> {
        let found = self.names.iter().rfind(|(known, _)| known == name);
        found.map(|(_, shape)| shape.clone())
    }

    fn shape(&mut self, parsed: &Parsed, expr: &IdedExpr, depth: usize) -> Shape<'s> {
        if depth > lower::MAX_DEPTH {
            return Shape::anything();
        }
        let mut inner = |expr| self.shape(parsed, expr, depth + 1);
        match &expr.expr {
            Expr::Literal(_) => Shape::default(),
            Expr::Ident(name) => self.named(name).unwrap_or_else(Shape::anything),
            Expr::List(list) => Shape::list(Shape::any_of(Vec::from_iter(
                list.elements.iter().map(inner),
            ))),
            Expr::Map(map) if map.entries.is_empty() => Shape::default(),
            Expr::Map(map) => {
                for entry in &map.entries {
                    if let EntryExpr::MapEntry(entry) = &entry.expr {
                        inner(&entry.key);
                        inner(&entry.value);
                    }
                }
                Shape::anything()
            }
            Expr::Select(select) => {
                self.select(parsed, expr.id, (&select.operand, &select.field), depth)
            }
            Expr::Call(call) => self.call(parsed, expr.id, call, depth),
            _ => Shape::anything(),
        }
    }

    fn select(
        &mut self,
        parsed: &Parsed,
        id: u64,
        (operand, name): (&IdedExpr, &str),
        depth: usize,
    ) -> Shape<'s> {
        if let Expr::Ident(root) = &operand.expr
            && self.named(root).is_none()
            && let Some(shape) = self.named(&format!("{root}.{name}"))
        {
            return shape;
        }
        let found = self.shape(parsed, operand, depth + 1).field(name);
        found.unwrap_or_else(|fields| {
            let advice = nearest(name, fields).map(|near| format!("; did you mean {near}?"));
            let message = format!(
                "unknown field {}{}",
                Excerpt(name),
                advice.unwrap_or_default()
            );
            self.unknown.push(UnknownField {
                name: name.to_owned(),
                error: parsed.field_error(id, name, message),
            });
            Shape::anything()
        })
    }

    fn call(&mut self, parsed: &Parsed, id: u64, call: &CallExpr, depth: usize) -> Shape<'s> {
        use operators::{ADD, CONDITIONAL, INDEX, OPT_INDEX, OPT_SELECT};
        let function = call.func_name.as_str();
        if let (INDEX | OPT_INDEX | OPT_SELECT, [operand, key]) = (function, &call.args[..])
            && let Expr::Literal(LiteralValue::String(name)) = &key.expr
        {
            return self.select(parsed, id, (operand, name.inner()), depth);
        }
        let target = (call.target.as_deref()).map(|target| self.shape(parsed, target, depth + 1));
        let bound = match (&target, function, &call.args[..]) {
            (Some(_), "bind", [_, value, _]) => vec![self.shape(parsed, value, depth + 1)],
            (Some(target), _, _) => match lower::bound_names(call) {
                0 => Vec::new(),
                1 if function.starts_with("opt") => vec![target.clone()],
                1 => vec![target.item(false)],
                _ => vec![Shape::default(), target.item(true)],
            },
            _ => Vec::new(),
        };
        let (outer, skipped) = (
            self.names.len(),
            bound.len() + usize::from(function == "bind"),
        );
        for (name, shape) in call.args.iter().zip(bound) {
            if let Expr::Ident(name) = &name.expr {
                self.names.push((name.clone(), shape));
            }
        }
        let args = call.args.iter().skip(skipped);
        let mut args = Vec::from_iter(args.map(|arg| self.shape(parsed, arg, depth + 1)));
        self.names.truncate(outer);
        match (target, function) {
            (None, ADD) => Shape::any_of(args),
            (None, CONDITIONAL) => Shape::any_of(args.into_iter().skip(1)),
            (None, INDEX | OPT_INDEX) => args.first().map(|of| of.item(true)).unwrap_or_default(),
            (Some(target), "or" | "orValue") => Shape::any_of(args.into_iter().chain([target])),
            (Some(target), "filter" | "sortBy") => Shape::list(target.item(false)),
            (Some(target), "value" | "distinct" | "reverse" | "slice") => target,
            (Some(target), "first" | "last") => target.item(false),
            (Some(_), "map" | "transformList") => Shape::list(args.pop().unwrap_or_default()),
            (Some(_), "bind" | "optMap" | "optFlatMap") => args.pop().unwrap_or_default(),
            _ => Shape::anything(),
        }
    }
}

//! The calls that bind a name or evaluate an argument only when needed.

use cel::IdedExpr;
use cel::common::ast::{CallExpr, Expr};

use super::{Binding, Lowered, Lowering, Place, Typed};
use crate::tree::{Fold, Loop, Node};
use crate::types::Kind;
use crate::{CompileError, Type};

/// Each macro with the way to call it, for suggestions.
pub(super) const USAGE: &[(&str, &str)] = &[
    ("has", "has(a.b)"),
    ("cel.bind", "cel.bind(name, value, result)"),
    ("all", "list.all(x, condition)"),
    ("exists", "list.exists(x, condition)"),
    ("exists_one", "list.exists_one(x, condition)"),
    ("existsOne", "list.existsOne(x, condition)"),
    ("filter", "list.filter(x, condition)"),
    ("map", "list.map(x, result)"),
    ("sortBy", "list.sortBy(x, key)"),
    ("transformList", "list.transformList(index, x, result)"),
    ("transformMap", "map.transformMap(key, x, result)"),
    (
        "transformMapEntry",
        "map.transformMapEntry(key, x, {key: result})",
    ),
    ("hasValue", "optional.hasValue()"),
    ("or", "optional.or(otherOptional)"),
    ("orValue", "optional.orValue(default)"),
    ("optMap", "optional.optMap(x, result)"),
    ("optFlatMap", "optional.optFlatMap(x, otherOptional)"),
];

/// A loop's fold, and how many of its arguments are names.
fn loop_shape(name: &str, arguments: usize) -> Option<(Fold, usize)> {
    Some(match (name, arguments) {
        ("all", 2 | 3) => (Fold::All, arguments - 1),
        ("exists", 2 | 3) => (Fold::Exists, arguments - 1),
        ("exists_one" | "existsOne", 2 | 3) => (Fold::ExistsOne, arguments - 1),
        ("filter", 2) => (Fold::Filter, 1),
        ("map", 2 | 3) => (Fold::List, 1),
        ("sortBy", 2) => (Fold::SortBy, 1),
        ("transformList", 3 | 4) => (Fold::List, 2),
        ("transformMap", 3 | 4) => (Fold::Map, 2),
        ("transformMapEntry", 3 | 4) => (Fold::MapEntries, 2),
        _ => return None,
    })
}

/// How many of the first arguments of a loop or of `optMap` are names that it brings into scope.
pub(crate) fn bound_names(call: &CallExpr) -> usize {
    match (call.func_name.as_str(), call.args.len()) {
        _ if call.target.is_none() => 0,
        ("optMap" | "optFlatMap", 2) => 1,
        (name, arguments) => loop_shape(name, arguments).map_or(0, |(_, names)| names),
    }
}

impl Lowering<'_> {
    /// Lowers a macro call. `None` when the call is not a macro.
    pub(super) fn expand(&mut self, id: u64, call: &CallExpr) -> Option<Lowered> {
        let name = call.func_name.as_str();
        Some(match (call.target.as_deref(), name, &call.args[..]) {
            (None, "has", [field]) => self.has(id, field),
            (Some(target), "bind", [name, value, body]) if matches!(&target.expr, Expr::Ident(cel) if cel == "cel") => {
                self.bind(name, value, body)
            }
            (Some(target), "hasValue", []) => self
                .optional(target)
                .map(|optional| Typed::boolean(Node::HasValue(Box::new(optional.node)))),
            (Some(target), "or" | "orValue", [other]) => {
                self.fallback(target, other, name == "orValue")
            }
            (Some(target), "optMap" | "optFlatMap", [variable, body]) => {
                self.opt_map(target, variable, body, name == "optFlatMap")
            }
            (Some(target), _, [leading @ .., body]) => {
                let (fold, names) = loop_shape(name, call.args.len())?;
                self.comprehension(fold, target, &leading[..names], leading.get(names), body)
            }
            _ => return None,
        })
    }

    fn identifier<'e>(&self, expr: &'e IdedExpr) -> Result<&'e str, CompileError> {
        match &expr.expr {
            Expr::Ident(name) if !name.starts_with('.') => Ok(name),
            _ => Err(self.parsed.error(
                expr.id,
                "this argument must be a plain name, such as x".into(),
            )),
        }
    }

    /// Brings a loop variable into scope, until the caller truncates `locals`.
    fn declare(&mut self, name: &IdedExpr, ty: Type) -> Result<usize, CompileError> {
        let slot = self.shared.slots;
        self.shared.slots += 1;
        self.locals.push(Binding {
            name: self.identifier(name)?.into(),
            ty,
            place: Place::Slot(slot),
        });
        Ok(slot)
    }

    fn bind(&mut self, name: &IdedExpr, value: &IdedExpr, body: &IdedExpr) -> Lowered {
        let binding = self.lazy(self.identifier(name)?, value)?;
        let index = self.shared.lazies.len() - 1;
        self.locals.push(binding);
        let Typed { node, ty } = self.lower(body)?;
        self.locals.pop();
        Ok(Typed {
            node: Node::Bind(index, Box::new(node)),
            ty,
        })
    }

    fn optional(&mut self, expr: &IdedExpr) -> Lowered {
        let typed = self.lower(expr)?;
        if !typed.ty.kind().overlaps(Kind::Optional) {
            let message = format!(
                "expected an optional, not {}: get one with .?field or [?key]",
                typed.ty.kind()
            );
            self.object(expr.id, message)?;
        }
        Ok(typed)
    }

    fn fallback(&mut self, first: &IdedExpr, other: &IdedExpr, unwrap: bool) -> Lowered {
        let first = self.optional(first)?;
        Ok(if unwrap {
            let other = self.lower(other)?;
            Typed {
                node: Node::OrValue(Box::new([first.node, other.node])),
                ty: first.ty.item().join(other.ty),
            }
        } else {
            let other = self.optional(other)?;
            Typed {
                node: Node::Or(Box::new([first.node, other.node])),
                ty: Type::optional(first.ty.item().join(other.ty.item())),
            }
        })
    }

    fn opt_map(
        &mut self,
        target: &IdedExpr,
        name: &IdedExpr,
        body: &IdedExpr,
        flat: bool,
    ) -> Lowered {
        let target = self.optional(target)?;
        let slot = self.declare(name, target.ty.item())?;
        let body = if flat {
            self.optional(body)?
        } else {
            self.lower(body)?
        };
        self.locals.pop();
        Ok(Typed {
            node: Node::OptMap {
                slot,
                flat,
                parts: Box::new([target.node, body.node]),
            },
            ty: Type::optional(if flat { body.ty.item() } else { body.ty }),
        })
    }

    fn comprehension(
        &mut self,
        fold: Fold,
        target: &IdedExpr,
        names: &[IdedExpr],
        filter: Option<&IdedExpr>,
        body: &IdedExpr,
    ) -> Lowered {
        let range = self.lower(target)?;
        if range.ty.kind() != Kind::Map {
            self.require(target.id, "a loop's range", &range.ty, Kind::List)?;
        }
        let paired = names.len() == 2;
        let first = if range.ty.kind() == Kind::List && !paired {
            range.ty.item()
        } else {
            Type::Plain(range.ty.key())
        };
        let outer = self.locals.len();
        let slot = self.declare(&names[0], first.clone())?;
        if paired {
            if names[0].expr == names[1].expr {
                return Err(self.parsed.error(
                    names[1].id,
                    "a loop's two variables need different names".into(),
                ));
            }
            self.declare(&names[1], range.ty.item())?;
        }
        let filter = filter.map(|filter| self.condition(filter)).transpose()?;
        let Typed { node, ty } = self.lower(body)?;
        self.locals.truncate(outer);
        if matches!(
            fold,
            Fold::All | Fold::Exists | Fold::ExistsOne | Fold::Filter
        ) {
            self.require(body.id, "a condition", &ty, Kind::Bool)?;
        }
        let ty = match fold {
            Fold::All | Fold::Exists | Fold::ExistsOne => Type::BOOL,
            Fold::Filter | Fold::SortBy => Type::list(first),
            Fold::List => Type::list(ty),
            Fold::Map => Type::keyed(first.kind(), ty),
            Fold::MapEntries => Type::keyed(ty.key(), ty.item()),
        };
        Ok(Typed {
            node: Node::Loop(Box::new(Loop {
                fold,
                range: range.node,
                slot,
                paired,
                filter,
                body: node,
            })),
            ty,
        })
    }
}

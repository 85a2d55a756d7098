//! Operators, and the comparisons that could never hold.

use cel::IdedExpr;
use cel::common::ast::{CallExpr, Expr, operators};

use super::{Lowered, Lowering, Typed, suggest};
use crate::error::Excerpt;
use crate::tree::{Arithmetic, Comparison, Node};
use crate::types::Kind;
use crate::{CompileError, Type};

impl Lowering<'_> {
    /// Lowers an operator. `None` when the call is not an operator.
    pub(super) fn operator(&mut self, id: u64, call: &CallExpr) -> Option<Lowered> {
        Some(match (call.func_name.as_str(), &call.args[..]) {
            (operators::LOGICAL_OR, _) => self.logic(call, true),
            (operators::LOGICAL_AND, _) => self.logic(call, false),
            (operators::LOGICAL_NOT, [operand]) => self
                .condition(operand)
                .map(|node| Typed::boolean(Node::Not(Box::new(node)))),
            (operators::NEGATE, [operand]) => self.negate(id, operand),
            (operators::CONDITIONAL, [condition, then, otherwise]) => {
                self.choice(condition, then, otherwise)
            }
            (operators::IN, [item, collection]) => self.membership(id, item, collection),
            (name, [left, right]) => match (comparison(name), arithmetic(name)) {
                (Some(comparison), _) => self.compare(id, comparison, left, right),
                (_, Some(operator)) => match self.hyphenated_key(id, call) {
                    Some(finding) => self.fail(finding),
                    None => self.calculate(id, operator, left, right),
                },
                _ => return None,
            },
            _ => return None,
        })
    }

    /// Explains a subtraction that was meant as a key, like `map.some-key`.
    fn hyphenated_key(&self, id: u64, call: &CallExpr) -> Option<CompileError> {
        let (mut call, mut words) = (call, Vec::new());
        let select = loop {
            let left = match (call.func_name.as_str(), &call.args[..]) {
                (operators::LOGICAL_NOT, [operand]) => operand,
                (operators::SUBSTRACT, [left, right]) => {
                    words.push(leading_name(right)?);
                    left
                }
                _ => return None,
            };
            match &left.expr {
                Expr::Call(inner) => call = inner,
                Expr::Select(select) => break select,
                _ => return None,
            }
        };
        let Expr::Ident(root) = &select.operand.expr else {
            return None;
        };
        let mut declared = self.declarations.variables.iter();
        let (_, map) =
            declared.find(|(name, ty)| name == root && matches!(ty, Type::Map { .. }))?;
        // Nothing can be subtracted from such an entry, so no sound expression is refused.
        let is_shadowed = self.locals.iter().any(|local| local.name == *root);
        if is_shadowed || !matches!(map.item().kind(), Kind::Map | Kind::Bool) {
            return None;
        }
        words.push(&select.field);
        words.reverse();
        let key = words.join("-");
        let message = format!(
            "this - subtracts; for a name with a hyphen, write {root}['{}']",
            Excerpt(&key)
        );
        Some(self.parsed.error(id, message))
    }

    fn logic(&mut self, call: &CallExpr, decisive: bool) -> Lowered {
        let mut terms = Vec::new();
        let mut waiting: Vec<_> = call.args.iter().rev().collect();
        while let Some(term) = waiting.pop() {
            match &term.expr {
                Expr::Call(inner) if inner.func_name == call.func_name => {
                    waiting.extend(inner.args.iter().rev())
                }
                _ => terms.push(self.condition(term)?),
            }
        }
        Ok(Typed::boolean(Node::Logic {
            decisive,
            terms: terms.into(),
        }))
    }

    fn negate(&mut self, id: u64, operand: &IdedExpr) -> Lowered {
        let Typed { node, ty } = self.lower(operand)?;
        if !matches!(ty.kind(), Kind::Any | Kind::Int | Kind::Double) {
            self.object(id, format!("cannot apply - to {}", ty.kind()))?;
        }
        Ok(Typed {
            node: Node::Negate(Box::new(node)),
            ty,
        })
    }

    fn choice(&mut self, condition: &IdedExpr, then: &IdedExpr, otherwise: &IdedExpr) -> Lowered {
        let (condition, then, otherwise) = (
            self.condition(condition)?,
            self.lower(then)?,
            self.lower(otherwise)?,
        );
        Ok(Typed {
            node: Node::Choice(Box::new([condition, then.node, otherwise.node])),
            ty: then.ty.join(otherwise.ty),
        })
    }

    fn compare(
        &mut self,
        id: u64,
        comparison: Comparison,
        left: &IdedExpr,
        right: &IdedExpr,
    ) -> Lowered {
        let (left, right) = (self.lower(left)?, self.lower(right)?);
        self.comparable(id, &left.ty, &right.ty)?;
        for (side, other) in [(&left, &right), (&right, &left)] {
            let kind = side.ty.kind();
            if matches!(comparison, Comparison::Equal | Comparison::NotEqual) {
                self.possible(id, &side.ty, other.node.literal())?;
            } else if kind != Kind::Any && !kind.is_ordered() {
                let advice = match kind {
                    Kind::Quantity | Kind::Semver => {
                        ": use isLessThan(), isGreaterThan() or compareTo()".into()
                    }
                    _ => suggest::conversion(&side.ty, other.ty.kind()),
                };
                self.object(id, format!("values of type {kind} have no order{advice}"))?;
            }
        }
        Ok(Typed::boolean(Node::Compare(
            comparison,
            Box::new([left.node, right.node]),
        )))
    }

    fn comparable(&self, id: u64, left: &Type, right: &Type) -> Result<(), CompileError> {
        let (a, b) = (left.kind(), right.kind());
        if a.overlaps(b) || (a.is_number() && b.is_number()) {
            return Ok(());
        }
        self.object(
            id,
            format!("cannot compare {a} with {b}{}", advice(left, right)),
        )
    }

    /// Refuses a literal that a string from a closed set can never equal.
    fn possible(&self, id: u64, ty: &Type, literal: Option<&str>) -> Result<(), CompileError> {
        let (Type::OneOf(choices), Some(literal)) = (ty, literal) else {
            return Ok(());
        };
        if choices.contains(&literal) {
            return Ok(());
        }
        let advice = match suggest::nearest(literal, choices.iter().copied()) {
            Some(near) => format!("did you mean {near:?}?"),
            None => format!("it is one of {choices:?}"),
        };
        self.object(
            id,
            format!("this value is never \"{}\"; {advice}", Excerpt(literal)),
        )
    }

    fn membership(&mut self, id: u64, item: &IdedExpr, collection: &IdedExpr) -> Lowered {
        let (item, collection) = (self.lower(item)?, self.lower(collection)?);
        match collection.ty.kind() {
            Kind::Any => {}
            Kind::List => self.comparable(id, &item.ty, &collection.ty.item())?,
            Kind::Map => self.comparable(id, &item.ty, &Type::Plain(collection.ty.key()))?,
            Kind::Str => self.object(
                id,
                "`in` takes a list or a map: for part of a string, use contains()".into(),
            )?,
            other => {
                let advice = suggest::conversion(&collection.ty, Kind::List);
                self.object(
                    id,
                    format!("`in` takes a list or a map, not {other}{advice}"),
                )?;
            }
        }
        let node = match collection.node {
            Node::List(elements)
                if elements
                    .iter()
                    .all(|element| !element.optional && element.value.constant().is_some()) =>
            {
                let mut constants = Vec::with_capacity(elements.len());
                for element in elements {
                    self.possible(id, &item.ty, element.value.literal())?;
                    if let Node::Constant(constant) = element.value {
                        constants.push(constant);
                    }
                }
                Node::InConstants(Box::new(item.node), constants.into())
            }
            collection => Node::In(Box::new([item.node, collection])),
        };
        Ok(Typed::boolean(node))
    }

    fn calculate(
        &mut self,
        id: u64,
        operator: Arithmetic,
        left: &IdedExpr,
        right: &IdedExpr,
    ) -> Lowered {
        let (left, right) = (self.lower(left)?, self.lower(right)?);
        let (a, b) = (left.ty.kind(), right.ty.kind());
        let ty = match outcome(operator, a, b) {
            Some(Kind::List) if a == b => left.ty.join(right.ty),
            Some(kind) => Type::Plain(kind),
            None => {
                let advice = if a.is_number() && b.is_number() && a != b {
                    ": convert one with int(...) or double(...)".into()
                } else if operator == Arithmetic::Add && (a == Kind::Str || b == Kind::Str) {
                    ": to join text, convert with string(...)".into()
                } else {
                    advice(&left.ty, &right.ty)
                };
                self.object(
                    id,
                    format!("cannot apply {} to {a} and {b}{advice}", operator.symbol()),
                )?;
                Type::DYN
            }
        };
        Ok(Typed {
            node: Node::Arithmetic(operator, Box::new([left.node, right.node])),
            ty,
        })
    }
}

/// The `a` of `a.b.c`.
fn leading_name(mut expr: &IdedExpr) -> Option<&str> {
    loop {
        match &expr.expr {
            Expr::Select(select) => expr = &select.operand,
            Expr::Ident(name) => return Some(name),
            _ => return None,
        }
    }
}

/// How to make either side fit the other.
fn advice(left: &Type, right: &Type) -> String {
    Some(suggest::conversion(left, right.kind()))
        .filter(|advice| !advice.is_empty())
        .unwrap_or_else(|| suggest::conversion(right, left.kind()))
}

fn comparison(name: &str) -> Option<Comparison> {
    Some(match name {
        operators::EQUALS => Comparison::Equal,
        operators::NOT_EQUALS => Comparison::NotEqual,
        operators::LESS => Comparison::Less,
        operators::LESS_EQUALS => Comparison::LessOrEqual,
        operators::GREATER => Comparison::Greater,
        operators::GREATER_EQUALS => Comparison::GreaterOrEqual,
        _ => return None,
    })
}

fn arithmetic(name: &str) -> Option<Arithmetic> {
    Some(match name {
        operators::ADD => Arithmetic::Add,
        operators::SUBSTRACT => Arithmetic::Subtract,
        operators::MULTIPLY => Arithmetic::Multiply,
        operators::DIVIDE => Arithmetic::Divide,
        operators::MODULO => Arithmetic::Remainder,
        _ => return None,
    })
}

/// The kind that an operator gives, or `None` when it takes no such operands.
fn outcome(operator: Arithmetic, left: Kind, right: Kind) -> Option<Kind> {
    use Arithmetic::{Add, Divide, Multiply, Subtract};
    use Kind::{Any, Bytes, Double, Duration, Int, List, Str, Timestamp, Uint};
    match (operator, left, right) {
        (_, Any, Any)
        | (Add | Subtract, Any, Timestamp | Duration)
        | (Add | Subtract, Timestamp | Duration, Any) => Some(Any),
        (_, Any, known) | (_, known, Any) => outcome(operator, known, known),
        (_, Int, Int)
        | (_, Uint, Uint)
        | (Add | Subtract | Multiply | Divide, Double, Double)
        | (Add, Str, Str)
        | (Add, Bytes, Bytes)
        | (Add, List, List)
        | (Add | Subtract, Timestamp | Duration, Duration) => Some(left),
        (Add, Duration, Timestamp) => Some(Timestamp),
        (Subtract, Timestamp, Timestamp) => Some(Duration),
        _ => None,
    }
}

//! One pass that checks a syntax tree and resolves its names.

mod access;
mod calls;
mod macros;
mod operators;
mod suggest;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use cel::IdedExpr;
use cel::common::ast::{EntryExpr, Expr, ListExpr, LiteralValue, MapExpr};

pub(super) use macros::bound_names;
pub(super) use suggest::nearest;

use super::syntax::Parsed;
use super::tree::{Constant, Element, Node};
use super::types::Kind;
use super::{Budget, CompileError, Declarations, EvalError, Type};

/// How deep evaluation may recurse, through variables too. It bounds the stack.
pub(super) const MAX_DEPTH: usize = 128;

/// What the literal regular expressions of one program may cost to build and keep.
const PATTERN_BUDGET: u64 = 1_000_000;

type Lowered = Result<Typed, CompileError>;
type Paths = BTreeSet<Arc<[String]>>;

struct Typed {
    node: Node,
    ty: Type,
}

impl Typed {
    fn constant(constant: Constant) -> Self {
        Self {
            ty: Type::Plain(constant.value().kind()),
            node: Node::Constant(constant),
        }
    }

    fn boolean(node: Node) -> Self {
        Self {
            node,
            ty: Type::BOOL,
        }
    }
}

/// What a program inherits from the variables defined before it.
#[derive(Clone)]
pub(super) struct Shared {
    pub variables: Vec<Arc<Variable>>,
    pub lazies: Vec<Arc<Node>>,
    /// No two loops share a slot, since a lazy value may run inside any of them.
    pub slots: usize,
    roots: BTreeMap<&'static str, usize>,
    patterns: Budget,
}

impl Default for Shared {
    fn default() -> Self {
        Self {
            variables: Vec::new(),
            lazies: Vec::new(),
            slots: 0,
            roots: BTreeMap::new(),
            patterns: Budget::with_name(PATTERN_BUDGET, "budget for regular expressions"),
        }
    }
}

impl Shared {
    fn root(&mut self, name: &'static str) -> Node {
        let slot = *self.roots.entry(name).or_insert(self.slots);
        self.slots = self.slots.max(slot + 1);
        Node::Root(name, slot)
    }

    pub(crate) fn variable(&self, name: &str) -> Option<&Arc<Variable>> {
        self.variables
            .iter()
            .find(|variable| variable.binding.name == name)
    }
}

pub(super) struct Variable {
    binding: Binding,
    paths: Paths,
}

/// A name that the expression itself introduces.
#[derive(Clone)]
struct Binding {
    name: String,
    ty: Type,
    place: Place,
}

#[derive(Clone, Copy)]
enum Place {
    Slot(usize),
    Lazy { index: usize, depth: usize },
}

pub(super) struct Lowering<'p> {
    parsed: &'p Parsed,
    declarations: &'p Declarations,
    lenient: bool,
    pub shared: Shared,
    pub paths: Paths,
    used_variables: BTreeSet<String>,
    locals: Vec<Binding>,
    depth: usize,
    deepest: usize,
}

impl<'p> Lowering<'p> {
    pub(crate) fn new(
        parsed: &'p Parsed,
        declarations: &'p Declarations,
        shared: Shared,
        lenient: bool,
    ) -> Self {
        Self {
            parsed,
            declarations,
            lenient,
            shared,
            paths: Paths::new(),
            used_variables: BTreeSet::new(),
            locals: Vec::new(),
            depth: 0,
            deepest: 0,
        }
    }

    /// Lowers the whole expression, which must be able to give `expect`.
    pub(crate) fn result(&mut self, expect: Kind) -> Result<Node, CompileError> {
        let expr = &self.parsed.expr;
        let Typed { node, ty } = self.lower(expr)?;
        if expect == Kind::Bool
            && ty.kind() == Kind::Any
            && matches!(node, Node::Arithmetic(..) | Node::Negate(_))
        {
            self.object(
                expr.id,
                "the result must be a bool, not arithmetic: compare it with something".into(),
            )?;
        }
        self.require(expr.id, "the result", &ty, expect)?;
        Ok(node)
    }

    /// Lowers the whole expression as one more variable.
    pub(crate) fn variable_named(mut self, name: &str) -> Result<Shared, CompileError> {
        let binding = self.lazy(name, &self.parsed.expr)?;
        self.shared.variables.push(Arc::new(Variable {
            binding,
            paths: self.paths,
        }));
        Ok(self.shared)
    }

    fn lower(&mut self, expr: &IdedExpr) -> Lowered {
        self.depth += 1;
        self.reach(expr.id, 0)?;
        let lowered = match &expr.expr {
            Expr::Literal(literal) => Ok(Typed::constant(constant(literal))),
            Expr::List(list) => self.list(list),
            Expr::Map(map) => self.map(map),
            Expr::Call(call) if !access::is_step(call) => self.call(expr.id, call),
            Expr::Call(_) | Expr::Ident(_) | Expr::Select(_) => self.access(expr),
            Expr::Struct(_) | Expr::Comprehension(_) | Expr::Unspecified => {
                self.fail(self.parsed.error(
                    expr.id,
                    "there are no message types: write a map, such as {'name': 1}".into(),
                ))
            }
        };
        self.depth -= 1;
        lowered
    }

    /// Notes that evaluation goes `below` levels deeper than the current node.
    fn reach(&mut self, id: u64, below: usize) -> Result<(), CompileError> {
        self.deepest = self.deepest.max(self.depth + below);
        if self.deepest > MAX_DEPTH {
            let message = format!(
                "the expression, with its variables, nests deeper than the limit of {MAX_DEPTH} levels"
            );
            return Err(self.parsed.error(id, message));
        }
        Ok(())
    }

    fn lazy(&mut self, name: &str, expr: &IdedExpr) -> Result<Binding, CompileError> {
        let outer = std::mem::replace(&mut self.deepest, self.depth);
        let Typed { node, ty } = self.lower(expr)?;
        let depth = std::mem::replace(&mut self.deepest, outer) - self.depth;
        let index = self.shared.lazies.len();
        self.shared.lazies.push(Arc::new(node));
        Ok(Binding {
            name: name.into(),
            ty,
            place: Place::Lazy { index, depth },
        })
    }

    fn read(&mut self, id: u64, binding: Binding) -> Lowered {
        let node = match binding.place {
            Place::Slot(slot) => Node::Slot(slot),
            Place::Lazy { index, depth } => {
                self.reach(id, depth)?;
                Node::Lazy(index)
            }
        };
        Ok(Typed {
            node,
            ty: binding.ty,
        })
    }

    /// Reports a static error that leaves nothing to evaluate.
    fn fail(&self, finding: CompileError) -> Lowered {
        if !self.lenient {
            return Err(finding);
        }
        Ok(Typed {
            node: Node::Fail(EvalError::new(finding.to_string())),
            ty: Type::DYN,
        })
    }

    /// Reports a static error that a lenient compiler ignores, since evaluation checks it again.
    fn object(&self, id: u64, message: String) -> Result<(), CompileError> {
        if self.lenient {
            Ok(())
        } else {
            Err(self.parsed.error(id, message))
        }
    }

    fn require(&self, id: u64, what: &str, found: &Type, wanted: Kind) -> Result<(), CompileError> {
        if found.kind().overlaps(wanted) {
            return Ok(());
        }
        let article = if matches!(wanted, Kind::Int | Kind::Optional) {
            "an"
        } else {
            "a"
        };
        let advice = suggest::conversion(found, wanted);
        self.object(
            id,
            format!(
                "{what} must be {article} {wanted}, not {}{advice}",
                found.kind()
            ),
        )
    }

    fn condition(&mut self, expr: &IdedExpr) -> Result<Node, CompileError> {
        let Typed { node, ty } = self.lower(expr)?;
        self.require(expr.id, "a condition", &ty, Kind::Bool)?;
        Ok(node)
    }

    fn element(
        &mut self,
        expr: &IdedExpr,
        optional: bool,
    ) -> Result<(Element, Type), CompileError> {
        let Typed { node, mut ty } = self.lower(expr)?;
        if optional {
            self.require(expr.id, "an entry marked with ?", &ty, Kind::Optional)?;
            ty = ty.item();
        }
        Ok((
            Element {
                value: node,
                optional,
            },
            ty,
        ))
    }

    fn list(&mut self, list: &ListExpr) -> Lowered {
        let mut elements = Vec::with_capacity(list.elements.len());
        let mut types = Vec::with_capacity(list.elements.len());
        for (index, expr) in list.elements.iter().enumerate() {
            let (element, ty) =
                self.element(expr, list.optional_indices.binary_search(&index).is_ok())?;
            elements.push(element);
            types.push(ty);
        }
        Ok(Typed {
            node: Node::List(elements.into()),
            ty: Type::list(common(types)),
        })
    }

    fn map(&mut self, map: &MapExpr) -> Lowered {
        let (mut entries, mut keys, mut values) = (Vec::new(), Vec::new(), Vec::new());
        for entry in &map.entries {
            if let EntryExpr::MapEntry(entry) = &entry.expr {
                let key = self.lower(&entry.key)?;
                let (element, ty) = self.element(&entry.value, entry.optional)?;
                entries.push((key.node, element));
                keys.push(key.ty);
                values.push(ty);
            }
        }
        Ok(Typed {
            node: Node::Map(entries.into()),
            ty: Type::keyed(common(keys).kind(), common(values)),
        })
    }
}

fn common(types: Vec<Type>) -> Type {
    types.into_iter().reduce(Type::join).unwrap_or(Type::DYN)
}

fn constant(literal: &LiteralValue) -> Constant {
    match literal {
        LiteralValue::Null => Constant::Null,
        LiteralValue::Boolean(flag) => Constant::Bool(*flag.inner()),
        LiteralValue::Int(number) => Constant::Int(*number.inner()),
        LiteralValue::UInt(number) => Constant::Uint(*number.inner()),
        LiteralValue::Double(number) => Constant::Double(*number.inner()),
        LiteralValue::String(text) => Constant::Str(text.inner().into()),
        LiteralValue::Bytes(bytes) => Constant::Bytes(bytes.inner().into()),
    }
}

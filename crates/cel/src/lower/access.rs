//! Names, and the chains of fields and indexes that follow them.

use cel::IdedExpr;
use cel::common::ast::{CallExpr, Expr, LiteralValue, operators};

use super::{Lowered, Lowering, Typed, suggest};
use crate::error::Excerpt;
use crate::tree::{Access, Constant, Key, Node, Step};
use crate::types::Kind;
use crate::{CompileError, Type};

const VARIABLES: &str = "variables";

/// One step of a chain, as it was written.
#[derive(Clone, Copy)]
struct Link<'e> {
    id: u64,
    key: Written<'e>,
    optional: bool,
}

#[derive(Clone, Copy)]
enum Written<'e> {
    Name(&'e str),
    Computed(&'e IdedExpr),
}

impl<'e> Link<'e> {
    fn name(&self) -> Option<&'e str> {
        match self.key {
            Written::Name(name) => Some(name),
            Written::Computed(_) => None,
        }
    }
}

pub(super) fn is_step(call: &CallExpr) -> bool {
    call.args.len() == 2
        && [
            operators::INDEX,
            operators::OPT_INDEX,
            operators::OPT_SELECT,
        ]
        .contains(&call.func_name.as_str())
}

/// Splits `a.b[c]` into `a` and its links.
fn split_chain(mut expr: &IdedExpr) -> (&IdedExpr, Vec<Link<'_>>) {
    let mut links = Vec::new();
    loop {
        let (operand, key, optional) = match &expr.expr {
            Expr::Select(select) => (&*select.operand, Written::Name(&select.field), false),
            Expr::Call(call) if is_step(call) => {
                let key = match &call.args[1].expr {
                    Expr::Literal(LiteralValue::String(name)) => Written::Name(name.inner()),
                    _ => Written::Computed(&call.args[1]),
                };
                (&call.args[0], key, call.func_name != operators::INDEX)
            }
            _ => break,
        };
        links.push(Link {
            id: expr.id,
            key,
            optional,
        });
        expr = operand;
    }
    links.reverse();
    (expr, links)
}

impl Lowering<'_> {
    pub(super) fn access(&mut self, expr: &IdedExpr) -> Lowered {
        let (base, links) = split_chain(expr);
        self.chain(base, &links)
    }

    pub(super) fn has(&mut self, id: u64, argument: &IdedExpr) -> Lowered {
        if !matches!(argument.expr, Expr::Select(_)) {
            let message = "has() takes a field, as in has(a.b); for a key, write 'b' in a";
            return Err(self.parsed.call_error(id, "has", message.into()));
        }
        Ok(Typed::boolean(match self.access(argument)?.node {
            Node::Access(access) => Node::Has(access),
            failed @ Node::Fail(_) => failed,
            _ => Node::Constant(Constant::Bool(true)),
        }))
    }

    /// `host.method(key)`, which reads the same path as `host[key]`.
    pub(super) fn predicate(&mut self, call: &CallExpr) -> Result<Option<Typed>, CompileError> {
        let (Some(Expr::Ident(name)), [argument]) = (
            call.target.as_ref().map(|target| &target.expr),
            &call.args[..],
        ) else {
            return Ok(None);
        };
        let declared = self
            .declarations
            .variables
            .iter()
            .find(|(declared, _)| declared == name);
        let Some((root, Type::Map { predicates, .. })) = declared else {
            return Ok(None);
        };
        let method = predicates.iter().find(|method| **method == call.func_name);
        let Some(method) = method.filter(|_| self.locals.iter().all(|local| local.name != *name))
        else {
            return Ok(None);
        };
        let key = self.lower(argument)?;
        self.require(argument.id, "the name", &key.ty, Kind::Str)?;
        self.paths.insert(
            [*root]
                .into_iter()
                .chain(key.node.literal())
                .map(String::from)
                .collect(),
        );
        Ok(Some(Typed::boolean(Node::Predicate(
            method,
            Box::new([self.shared.root(root), key.node]),
        ))))
    }

    fn chain(&mut self, base: &IdedExpr, mut links: &[Link<'_>]) -> Lowered {
        let Typed { node, mut ty } = match &base.expr {
            Expr::Ident(name) => self.name(base.id, name, &mut links)?,
            _ => self.lower(base)?,
        };
        if links.is_empty() || matches!(node, Node::Fail(_)) {
            return Ok(Typed { node, ty });
        }
        let mut steps = Vec::with_capacity(links.len());
        let mut optional = false;
        for link in links {
            optional |= link.optional || ty.kind() == Kind::Optional;
            if ty.kind() == Kind::Optional {
                ty = ty.item();
            }
            let key = match link.key {
                Written::Name(name) => {
                    ty = match self.field_type(link.id, &ty, name) {
                        Ok(ty) => ty,
                        Err(finding) => return self.fail(finding),
                    };
                    Key::Field(name.into())
                }
                Written::Computed(index) => {
                    let node = self.index(index, &ty)?;
                    ty = ty.item();
                    Key::Index(node)
                }
            };
            steps.push(Step {
                key,
                optional: link.optional,
            });
        }
        Ok(Typed {
            node: Node::Access(Access {
                base: Box::new(node),
                steps: steps.into(),
                cost: links
                    .iter()
                    .map(|link| 2 + link.name().map_or(0, str::len) / 8)
                    .sum(),
            }),
            ty: if optional { Type::optional(ty) } else { ty },
        })
    }

    fn field_type(&self, id: u64, of: &Type, name: &str) -> Result<Type, CompileError> {
        let message = match of {
            Type::Struct(fields) => match of.field(name) {
                Some(ty) => return Ok(ty.clone()),
                None => {
                    let advice = suggest::choices(name, fields.iter().map(|(field, _)| *field));
                    format!("unknown field {}{advice}", Excerpt(name))
                }
            },
            _ if of.kind().overlaps(Kind::Map) => return Ok(of.item()),
            _ => format!(
                "a value of type {} has no field {}",
                of.kind(),
                Excerpt(name)
            ),
        };
        Err(self.parsed.field_error(id, name, message))
    }

    fn index(&mut self, index: &IdedExpr, of: &Type) -> Result<Node, CompileError> {
        let Typed { node, ty } = self.lower(index)?;
        if !matches!(of.kind(), Kind::Any | Kind::List | Kind::Map) {
            self.object(
                index.id,
                format!("a value of type {} cannot be indexed", of.kind()),
            )?;
        } else if !(of.key().is_number() && ty.kind().is_number()) {
            self.require(index.id, "the index", &ty, of.key())?;
        }
        Ok(node)
    }

    /// Resolves a name, and takes from `links` those that are part of it.
    fn name(&mut self, id: u64, written: &str, links: &mut &[Link<'_>]) -> Lowered {
        if let Some(local) = self.locals.iter().rfind(|local| local.name == written) {
            return self.read(id, local.clone());
        }
        // A leading dot passes over the loop variables.
        let name = written.trim_start_matches('.');
        let fields = links.iter().map_while(Link::name);
        if let Some((root, ty)) = self
            .declarations
            .variables
            .iter()
            .find(|(root, _)| *root == name)
        {
            self.paths
                .insert([name].into_iter().chain(fields).map(String::from).collect());
            return Ok(Typed {
                node: self.shared.root(root),
                ty: ty.clone(),
            });
        }
        if name == VARIABLES {
            return self.variable(id, links);
        }
        let parts: Vec<_> = [name].into_iter().chain(fields).collect();
        for length in 1..=parts.len().min(3) {
            if let Some(kind) = Kind::named(&parts[..length].join(".")) {
                *links = &links[length - 1..];
                return Ok(Typed::constant(Constant::Type(kind)));
            }
        }
        self.fail(self.parsed.error(id, self.unknown_name(name)))
    }

    fn unknown_name(&self, name: &str) -> String {
        if let Some((_, instead)) = self
            .declarations
            .absent
            .iter()
            .find(|(absent, _)| *absent == name)
        {
            return format!("{name} is not available: {instead}");
        }
        if self.shared.variable(name).is_some() {
            return format!(
                "unknown variable {0}; did you mean {VARIABLES}.{0}?",
                Excerpt(name)
            );
        }
        let locals = self.locals.iter().map(|local| local.name.as_str());
        let declared = self.declarations.variables.iter().map(|(root, _)| *root);
        let advice = suggest::choices(name, locals.chain(declared).chain([VARIABLES]));
        format!("unknown variable {}{advice}", Excerpt(name))
    }

    fn variable(&mut self, id: u64, links: &mut &[Link<'_>]) -> Lowered {
        let Some((link, name)) = links
            .first()
            .and_then(|link| Some((*link, link.name()?)))
            .filter(|(link, _)| !link.optional)
        else {
            return self.fail(self.parsed.error(
                id,
                format!("read one variable at a time, as {VARIABLES}.name"),
            ));
        };
        *links = &links[1..];
        let Some(variable) = self.shared.variable(name).cloned() else {
            let earlier = self
                .shared
                .variables
                .iter()
                .map(|variable| variable.binding.name.as_str());
            let message = format!(
                "no variable {} is defined before this point{}",
                Excerpt(name),
                suggest::choices(name, earlier)
            );
            return self.fail(self.parsed.field_error(link.id, name, message));
        };
        if self.used_variables.insert(name.into()) {
            self.paths.extend(variable.paths.iter().cloned());
        }
        self.read(id, variable.binding.clone())
    }
}

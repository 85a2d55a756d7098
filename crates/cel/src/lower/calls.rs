//! Calls of library functions: choosing overloads, and judging literal arguments early.

use std::sync::Arc;

use cel::common::ast::{CallExpr, Expr};

use super::{Lowered, Lowering, Typed, common, macros, suggest};
use crate::error::Excerpt;
use crate::library::{self, Call, Literal, Overload};
use crate::pattern::{Pattern, Patterns};
use crate::tree::{Constant, Element, Invocation, Node};
use crate::{Arena, Budget, EvalError, IMAGE_TRUST, Type, time};

/// What one call may spend while it is folded. A costlier one is left for run time.
const FOLD_BUDGET: u64 = 500;

/// Functions that authors expect from elsewhere, each with what to do instead.
const UNSUPPORTED: &[(&str, &str)] = &[
    (
        "hashCode",
        "a seed is a string already, as in random.seededInt(0, 100, bundle.version)",
    ),
    (
        "jsonpatch.escapeKey",
        "gates judge objects and never patch them",
    ),
    ("len", "write size(x)"),
    ("length", "write x.size()"),
    ("toLowerCase", "write lowerAscii()"),
    ("toUpperCase", "write upperAscii()"),
    ("now", "it is a variable, so write it without parentheses"),
];

impl Lowering<'_> {
    pub(super) fn call(&mut self, id: u64, call: &CallExpr) -> Lowered {
        if let Some(lowered) = self.operator(id, call).or_else(|| self.expand(id, call)) {
            return lowered;
        }
        if let Some(typed) = self.predicate(call)? {
            return Ok(typed);
        }
        let (name, receiver) = match call.target.as_deref() {
            Some(target) => match &target.expr {
                Expr::Ident(prefix) if self.is_namespace(prefix, &call.func_name) => {
                    (format!("{prefix}.{}", call.func_name), None)
                }
                _ => (call.func_name.clone(), Some(target)),
            },
            None => (call.func_name.trim_start_matches('.').to_owned(), None),
        };
        let mut args = Vec::with_capacity(call.args.len() + 1);
        for argument in receiver.into_iter().chain(&call.args) {
            args.push(self.lower(argument)?);
        }
        if library::ASKING_HOST.contains(&name.as_str()) {
            let trust = args.get(1).and_then(|arg| arg.node.literal());
            let path = [IMAGE_TRUST].into_iter().chain(trust);
            self.paths.insert(path.map(String::from).collect());
        }
        match self.invoke(&name, receiver.is_some(), args) {
            Ok(typed) => Ok(typed),
            // Not even a lenient compiler carries on past a limit.
            Err(error) if error.is_limit() => {
                Err(self.parsed.call_error(id, &name, error.to_string()))
            }
            Err(error) => self.fail(self.parsed.call_error(id, &name, error.to_string())),
        }
    }

    /// Whether `prefix.function` names a function, or at least looks meant to.
    fn is_namespace(&self, prefix: &str, function: &str) -> bool {
        let names = library::overloads()
            .map(|overload| overload.name)
            .chain(other_names());
        let mut members = names
            .filter_map(|name| name.strip_prefix(prefix)?.strip_prefix('.'))
            .peekable();
        let local = self.locals.iter().any(|local| local.name == prefix);
        members.peek().is_some() && (!local || members.any(|member| member == function))
    }

    fn invoke(
        &mut self,
        name: &str,
        method: bool,
        mut args: Vec<Typed>,
    ) -> Result<Typed, EvalError> {
        // A receiver that failed has the better message: `authorizer.group(...)`.
        if let Some(Typed {
            node: Node::Fail(error),
            ..
        }) = args.first()
        {
            return Ok(Typed {
                node: Node::Fail(error.clone()),
                ty: Type::DYN,
            });
        }
        if library::VARIADIC.contains(&name) && args.len() > 1 {
            let elements = args.into_iter().map(|arg| Element {
                value: arg.node,
                optional: false,
            });
            args = vec![Typed {
                node: Node::List(elements.collect()),
                ty: Type::list(Type::DYN),
            }];
        }
        let overloads: Box<[_]> = library::overloads()
            .filter(|overload| overload.name == name && overload.method == method)
            .filter(|overload| overload.accepts(args.iter().map(|arg| arg.ty.kind())))
            .collect();
        let Some(first) = overloads.first() else {
            return Err(EvalError::new(mismatch(name, method, &args)));
        };
        let receiver = args.first().map_or(Type::DYN, |arg| arg.ty.clone());
        let ty = common(
            overloads
                .iter()
                .map(|overload| overload.result(&receiver))
                .collect(),
        );
        let args: Box<[_]> = args.into_iter().map(|arg| arg.node).collect();
        let pattern = self.prepare(first.literal, args.get(1).and_then(Node::literal))?;
        let invocation = Invocation {
            overloads,
            args,
            pattern,
        };
        Ok(match fold(&invocation) {
            Ok(Some(constant)) => Typed {
                node: Node::Constant(constant),
                ty,
            },
            Err(error) if !error.is_limit() => return Err(error),
            _ => Typed {
                node: Node::Call(Box::new(invocation)),
                ty,
            },
        })
    }

    fn prepare(
        &mut self,
        meaning: Literal,
        text: Option<&str>,
    ) -> Result<Option<Arc<Pattern>>, EvalError> {
        match (meaning, text) {
            (Literal::Pattern, Some(text)) => Ok(Some(Arc::new(Pattern::compile(
                text,
                &mut self.shared.patterns,
            )?))),
            (Literal::Zone, Some(text)) => time::zone(text).map(|_| None),
            _ => Ok(None),
        }
    }
}

/// Runs a call whose arguments are all constants, which also finds `quantity('4GB')`.
fn fold(invocation: &Invocation) -> Result<Option<Constant>, EvalError> {
    let Some(args) = invocation
        .args
        .iter()
        .map(Node::constant)
        .collect::<Option<Vec<_>>>()
    else {
        return Ok(None);
    };
    let call = Call {
        args: &args,
        host: None,
        arena: &Arena::new(),
        budget: &mut Budget::new(FOLD_BUDGET),
        pattern: invocation.pattern.as_ref(),
        patterns: &mut Patterns::default(),
    };
    call.dispatch(&invocation.overloads).map(Constant::folded)
}

/// The names that are known without being in the library.
fn other_names<'n>() -> impl Iterator<Item = &'n str> {
    macros::USAGE
        .iter()
        .chain(UNSUPPORTED)
        .map(|(name, _)| *name)
}

/// Says why no overload fits, and what would.
fn mismatch(name: &str, method: bool, args: &[Typed]) -> String {
    let receiver = args.first().filter(|_| method).map(|arg| &arg.ty);
    if receiver.is_some_and(|ty| ty.field(name).is_some()) {
        return format!("{name} is a field, not a function: write it without parentheses");
    }
    if let Some((_, instead)) = UNSUPPORTED.iter().find(|(absent, _)| *absent == name) {
        return format!("there is no function {name}: {instead}");
    }
    if let Some((_, usage)) = macros::USAGE.iter().find(|(known, _)| *known == name) {
        return format!("{name} is written as {usage}");
    }
    let predicates = match receiver {
        Some(Type::Map { predicates, .. }) => *predicates,
        _ => &[],
    };
    if predicates.contains(&name) {
        return format!("{name} takes one name, and is called on the variable itself");
    }
    let forms: Vec<_> = library::overloads()
        .filter(|overload| overload.name == name)
        .map(Overload::to_string)
        .collect();
    if forms.is_empty() {
        let known = library::overloads().map(|overload| overload.name);
        let known = known
            .chain(macros::USAGE.iter().map(|(name, _)| *name))
            .chain(predicates.iter().copied());
        let advice = suggest::nearest(name, known).map(|near| format!("; did you mean {near}?"));
        return format!(
            "unknown function {}{}",
            Excerpt(name),
            advice.unwrap_or_default()
        );
    }
    let written = library::signature(name, method, args.iter().map(|arg| arg.ty.kind()));
    format!(
        "there is no {}; write {}",
        Excerpt(&written),
        forms.join(" or ")
    )
}

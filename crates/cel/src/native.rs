//! Rewrites an expression for the CEL of Kubernetes 1.34's own admission policies.

use cel::IdedExpr;
use cel::common::ast::{CallExpr, EntryExpr, Expr, LiteralValue, operators};
use serde_json::Value as Json;

use crate::lower::{MAX_DEPTH, bound_names};
use crate::syntax::{self, Parsed};
use crate::{CompileError, quote};

/// The functions that the API server lacks, or takes only in a policy that it has stored already.
const ABSENT: [&str; 13] = [
    "attestations",
    "distinct",
    "flatten",
    "image",
    "isImage",
    "isSigned",
    "omit",
    "reverse",
    "slice",
    "sort",
    "sortBy",
    "unwrap",
    "unwrapOpt",
];
const ABSENT_LIBRARIES: [&str; 5] = ["base64", "json", "lists", "math", "random"];
const LIBRARIES: [&str; 5] = ["format", "ip", "optional", "sets", "strings"];
const TYPES: [&str; 11] = [
    "bool",
    "bytes",
    "double",
    "dyn",
    "int",
    "list",
    "map",
    "null_type",
    "string",
    "type",
    "uint",
];

/// The operators with two operands, and how tightly each binds.
const BINARY: [(&str, &str, u8); 14] = [
    (operators::LOGICAL_OR, "||", 1),
    (operators::LOGICAL_AND, "&&", 2),
    (operators::EQUALS, "==", 3),
    (operators::NOT_EQUALS, "!=", 3),
    (operators::LESS, "<", 3),
    (operators::LESS_EQUALS, "<=", 3),
    (operators::GREATER, ">", 3),
    (operators::GREATER_EQUALS, ">=", 3),
    (operators::IN, "in", 3),
    (operators::ADD, "+", 4),
    (operators::SUBSTRACT, "-", 4),
    (operators::MULTIPLY, "*", 5),
    (operators::DIVIDE, "/", 5),
    (operators::MODULO, "%", 5),
];
const UNARY: u8 = 6;
const MEMBER: u8 = 7;

/// Gives what stands for a variable, or for one of its fields. A variable is asked about with its
/// field first, and `None` then asks about the variable alone.
type Names<'n> = dyn FnMut(&str, Option<&str>) -> Result<Option<String>, String> + 'n;

/// `source` as the API server takes it, with each variable replaced as `names` says.
pub fn to_native(source: &str, names: &mut Names) -> Result<String, CompileError> {
    let parsed = syntax::parse(source)?;
    let mut printer = Printer {
        parsed: &parsed,
        names,
        locals: Vec::new(),
        depth: 0,
    };
    printer.print(&parsed.expr, 0)
}

/// JSON as a literal. The API server wants one type in a list or a map, so mixed values are `dyn`.
pub fn native_literal(value: &Json) -> String {
    let uniform = |values: Vec<&Json>| {
        let is_plain = values.iter().all(|value| value.is_string());
        Vec::from_iter(values.into_iter().map(|value| match is_plain {
            true => native_literal(value),
            false => format!("dyn({})", native_literal(value)),
        }))
    };
    match value {
        Json::String(text) => quote(text),
        Json::Array(items) => format!("[{}]", uniform(items.iter().collect()).join(", ")),
        Json::Object(fields) => {
            let entries = fields.keys().zip(uniform(fields.values().collect()));
            let entries = entries.map(|(key, value)| format!("{}: {value}", quote(key)));
            format!("{{{}}}", Vec::from_iter(entries).join(", "))
        }
        other => other.to_string(),
    }
}

struct Printer<'p, 'n> {
    parsed: &'p Parsed,
    names: &'p mut Names<'n>,
    locals: Vec<&'p str>,
    depth: usize,
}

type Printed = Result<String, CompileError>;

impl<'p> Printer<'p, '_> {
    /// Prints `expr`, in brackets unless it binds as tightly as `least`.
    fn print(&mut self, expr: &'p IdedExpr, least: u8) -> Printed {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(self.parsed.error(expr.id, "it nests too deeply".into()));
        }
        let (text, binding) = self.bare(expr)?;
        self.depth -= 1;
        Ok(if binding < least {
            format!("({text})")
        } else {
            text
        })
    }

    fn bare(&mut self, expr: &'p IdedExpr) -> Result<(String, u8), CompileError> {
        let text = match &expr.expr {
            Expr::Literal(literal) => {
                let text = spell(literal);
                let binding = if text.starts_with('-') { UNARY } else { MEMBER };
                return Ok((text, binding));
            }
            Expr::Ident(name) if TYPES.contains(&name.as_str()) => name.clone(),
            Expr::Ident(name) => (self.replaced(expr, None)?).unwrap_or_else(|| name.clone()),
            Expr::Select(select) => match self.replaced(&select.operand, Some(&select.field))? {
                Some(text) => text,
                None => format!("{}.{}", self.print(&select.operand, MEMBER)?, select.field),
            },
            Expr::List(list) => {
                let marked = list.elements.iter().enumerate();
                let marked =
                    marked.map(|(index, item)| (item, list.optional_indices.contains(&index)));
                let items = self.uniform(marked.collect())?.into_iter();
                let items = items.map(|(mark, item)| format!("{mark}{item}"));
                format!("[{}]", Vec::from_iter(items).join(", "))
            }
            Expr::Map(map) => {
                let entries =
                    Vec::from_iter(map.entries.iter().filter_map(|entry| match &entry.expr {
                        EntryExpr::MapEntry(entry) => Some(entry),
                        EntryExpr::StructField(_) => None,
                    }));
                let keys =
                    self.uniform(entries.iter().map(|entry| (&entry.key, false)).collect())?;
                let values = entries.iter().map(|entry| (&entry.value, entry.optional));
                let pairs = keys.into_iter().zip(self.uniform(values.collect())?);
                let pairs = pairs.map(|((_, key), (mark, value))| format!("{mark}{key}: {value}"));
                format!("{{{}}}", Vec::from_iter(pairs).join(", "))
            }
            Expr::Call(call) => return self.call(expr.id, call),
            _ => {
                return Err(self
                    .parsed
                    .error(expr.id, "there are no message types".into()));
            }
        };
        Ok((text, MEMBER))
    }

    fn replaced(
        &mut self,
        root: &IdedExpr,
        field: Option<&str>,
    ) -> Result<Option<String>, CompileError> {
        match &root.expr {
            Expr::Ident(name) if !self.locals.contains(&name.as_str()) => {
                (self.names)(name.trim_start_matches('.'), field)
                    .map_err(|reason| self.parsed.error(root.id, reason))
            }
            _ => Ok(None),
        }
    }

    /// The values of a literal as one type, each with the mark of an optional if it has one.
    fn uniform(
        &mut self,
        values: Vec<(&'p IdedExpr, bool)>,
    ) -> Result<Vec<(&'static str, String)>, CompileError> {
        let kind = |value: &IdedExpr| match &value.expr {
            Expr::Literal(literal) => Some(std::mem::discriminant(literal)),
            _ => None,
        };
        let is_plain = (values.windows(2))
            .all(|pair| kind(pair[0].0).is_some() && kind(pair[0].0) == kind(pair[1].0));
        let print = |(value, is_optional)| {
            Ok(match (is_optional, is_plain) {
                (false, true) => ("", self.print(value, 0)?),
                (false, false) => ("", format!("dyn({})", self.print(value, 0)?)),
                (true, _) => (
                    "?",
                    format!("{}.optMap(v, dyn(v))", self.print(value, MEMBER)?),
                ),
            })
        };
        values.into_iter().map(print).collect()
    }

    fn call(&mut self, id: u64, call: &'p CallExpr) -> Result<(String, u8), CompileError> {
        let function = call.func_name.as_str();
        let binary = BINARY.iter().find(|(name, ..)| *name == function);
        Ok(match (function, &call.args[..], binary) {
            (_, [left, right], Some(&(_, symbol, binding))) => {
                let is_logic = binding < 3;
                let left = self.print(left, binding)?;
                let right = self.print(right, binding + u8::from(!is_logic))?;
                (format!("{left} {symbol} {right}"), binding)
            }
            (operators::CONDITIONAL, [test, then, otherwise], _) => {
                let (test, then) = (self.print(test, 1)?, self.print(then, 1)?);
                (
                    format!("{test} ? {then} : {}", self.print(otherwise, 0)?),
                    0,
                )
            }
            (operators::LOGICAL_NOT, [only], _) => {
                (format!("!{}", self.print(only, MEMBER)?), UNARY)
            }
            (operators::NEGATE, [only], _) => (format!("-{}", self.print(only, MEMBER)?), UNARY),
            (operators::INDEX | operators::OPT_INDEX | operators::OPT_SELECT, [of, key], _) => {
                let of = self.print(of, MEMBER)?;
                let text = match (function, &key.expr) {
                    (operators::OPT_SELECT, Expr::Literal(LiteralValue::String(name))) => {
                        format!("{of}.?{}", name.inner())
                    }
                    (operators::INDEX, _) => format!("{of}[{}]", self.print(key, 0)?),
                    _ => format!("{of}[?{}]", self.print(key, 0)?),
                };
                (text, MEMBER)
            }
            _ => (self.invocation(id, call)?, MEMBER),
        })
    }

    fn invocation(&mut self, id: u64, call: &'p CallExpr) -> Printed {
        let function = call.func_name.as_str();
        let library = match call.target.as_deref().map(|target| &target.expr) {
            Some(Expr::Ident(name)) if !self.locals.contains(&name.as_str()) => name.as_str(),
            _ => "",
        };
        if ABSENT.contains(&function) || ABSENT_LIBRARIES.contains(&library) {
            let reason = format!("a native policy cannot call {function}");
            return Err(self.parsed.call_error(id, function, reason));
        }
        let outer = self.locals.len();
        let name_of = |name: &'p IdedExpr| match &name.expr {
            Expr::Ident(name) => Some(name.as_str()),
            _ => None,
        };
        if let ("cel", "bind", [name, value, body]) = (library, function, &call.args[..]) {
            let (name, value) = (name_of(name).unwrap_or_default(), self.print(value, 0)?);
            self.locals.push(name);
            let body = self.print(body, 0)?;
            self.locals.truncate(outer);
            return Ok(format!("[{value}].map({name}, {body})[0]"));
        }
        // `has(variables.name)` is always true, and what stands for the variable may be no field.
        if let (
            "has",
            [
                IdedExpr {
                    expr: Expr::Select(select),
                    ..
                },
            ],
        ) = (function, &call.args[..])
            && self
                .replaced(&select.operand, Some(&select.field))?
                .is_some()
        {
            return Ok("true".to_owned());
        }
        let target = match call.target.as_deref() {
            Some(_) if LIBRARIES.contains(&library) => format!("{library}."),
            Some(target) => format!("{}.", self.print(target, MEMBER)?),
            None => String::new(),
        };
        (self.locals).extend(call.args.iter().take(bound_names(call)).filter_map(name_of));
        let args = call.args.iter().map(|arg| self.print(arg, 0));
        let args = args.collect::<Result<Vec<_>, _>>()?;
        self.locals.truncate(outer);
        Ok(format!("{target}{function}({})", args.join(", ")))
    }
}

fn spell(literal: &LiteralValue) -> String {
    match literal {
        LiteralValue::Null => "null".to_owned(),
        LiteralValue::Boolean(flag) => flag.inner().to_string(),
        LiteralValue::Int(number) => number.inner().to_string(),
        LiteralValue::UInt(number) => format!("{}u", number.inner()),
        LiteralValue::Double(number) => format!("{:?}", number.inner()),
        LiteralValue::String(text) => quote(text.inner()),
        LiteralValue::Bytes(bytes) => {
            let escaped = bytes.inner().iter().map(|byte| format!("\\x{byte:02x}"));
            format!("b'{}'", String::from_iter(escaped))
        }
    }
}

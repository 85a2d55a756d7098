//! The compiled form of an expression, with every name resolved.

use std::net::IpAddr;
use std::sync::Arc;

use ipnet::IpNet;
use jiff::SignedDuration;

use super::library::Overload;
use super::pattern::Pattern;
use super::quantity::Quantity;
use super::types::Kind;
use super::{EvalError, Value};

pub(super) enum Node {
    Constant(Constant),
    /// A static finding that a lenient compiler left for run time.
    Fail(EvalError),
    /// A declared variable, and the slot that keeps it once the host has given it.
    Root(&'static str, usize),
    /// A loop variable.
    Slot(usize),
    /// A `variables.name` or a bound name, computed when first read.
    Lazy(usize),
    /// `cel.bind`: forgets a lazy value, then runs the body.
    Bind(usize, Box<Node>),
    Access(Access),
    /// `has()`: whether the last step finds anything.
    Has(Access),
    List(Box<[Element]>),
    Map(Box<[(Node, Element)]>),
    Not(Box<Node>),
    Negate(Box<Node>),
    /// A run of `||`, which a true term decides, or of `&&`, which a false one does.
    Logic {
        decisive: bool,
        terms: Box<[Node]>,
    },
    Choice(Box<[Node; 3]>),
    Compare(Comparison, Box<[Node; 2]>),
    Arithmetic(Arithmetic, Box<[Node; 2]>),
    In(Box<[Node; 2]>),
    /// `in` with a list of constants, which is never built.
    InConstants(Box<Node>, Box<[Constant]>),
    HasValue(Box<Node>),
    Or(Box<[Node; 2]>),
    OrValue(Box<[Node; 2]>),
    /// `optMap`, or with `flat`, `optFlatMap`: the optional, then the body.
    OptMap {
        slot: usize,
        flat: bool,
        parts: Box<[Node; 2]>,
    },
    Loop(Box<Loop>),
    Call(Box<Invocation>),
    /// A host's method: the host, then the key.
    Predicate(&'static str, Box<[Node; 2]>),
}

/// A chain such as `a.b.?c[0]`, walked without building the optionals between.
pub(super) struct Access {
    pub base: Box<Node>,
    pub steps: Box<[Step]>,
    /// What looking up the steps' names costs.
    pub cost: usize,
}

pub(super) struct Step {
    pub key: Key,
    pub optional: bool,
}

pub(super) enum Key {
    Field(Box<str>),
    Index(Node),
}

/// A value in a list or map literal.
pub(super) struct Element {
    pub value: Node,
    pub optional: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

impl Arithmetic {
    pub(crate) fn symbol(self) -> char {
        match self {
            Self::Add => '+',
            Self::Subtract => '-',
            Self::Multiply => '*',
            Self::Divide => '/',
            Self::Remainder => '%',
        }
    }
}

pub(super) struct Loop {
    pub fold: Fold,
    pub range: Node,
    /// Holds the item or the key. In a paired loop it holds the index or the
    /// key, and the next slot holds the value.
    pub slot: usize,
    pub paired: bool,
    pub filter: Option<Node>,
    pub body: Node,
}

/// What a loop makes of its body's values.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fold {
    All,
    Exists,
    ExistsOne,
    Filter,
    List,
    Map,
    MapEntries,
    SortBy,
}

pub(super) struct Invocation {
    /// Those that the arguments' static types allow: never empty.
    pub overloads: Box<[&'static Overload]>,
    /// A method's receiver comes first.
    pub args: Box<[Node]>,
    /// The regular expression among the arguments, when it is a literal.
    pub pattern: Option<Arc<Pattern>>,
}

/// A value that a program owns.
pub(super) enum Constant {
    Null,
    Bool(bool),
    Int(i64),
    Uint(u64),
    Double(f64),
    Str(Box<str>),
    Bytes(Box<[u8]>),
    Timestamp(SignedDuration),
    Duration(SignedDuration),
    Type(Kind),
    Quantity(Box<Quantity>),
    Ip(IpAddr),
    Cidr(IpNet),
}

impl Constant {
    /// Keeps a value of fixed size, so that folding cannot grow a program.
    pub(crate) fn folded(value: Value<'_>) -> Option<Self> {
        Some(match value {
            Value::Bool(flag) => Self::Bool(flag),
            Value::Int(number) => Self::Int(number),
            Value::Uint(number) => Self::Uint(number),
            Value::Double(number) => Self::Double(number),
            Value::Timestamp(at) => Self::Timestamp(at),
            Value::Duration(length) => Self::Duration(length),
            Value::Quantity(quantity) => Self::Quantity(Box::new(*quantity)),
            Value::Ip(address) => Self::Ip(*address),
            Value::Cidr(network) => Self::Cidr(*network),
            _ => return None,
        })
    }

    #[inline]
    pub(crate) fn value(&self) -> Value<'_> {
        match self {
            Self::Null => Value::Null,
            Self::Bool(flag) => Value::Bool(*flag),
            Self::Int(number) => Value::Int(*number),
            Self::Uint(number) => Value::Uint(*number),
            Self::Double(number) => Value::Double(*number),
            Self::Str(text) => Value::Str(text),
            Self::Bytes(bytes) => Value::Bytes(bytes),
            Self::Timestamp(at) => Value::Timestamp(*at),
            Self::Duration(length) => Value::Duration(*length),
            Self::Type(kind) => Value::Type(*kind),
            Self::Quantity(quantity) => Value::Quantity(quantity),
            Self::Ip(address) => Value::Ip(address),
            Self::Cidr(network) => Value::Cidr(network),
        }
    }
}

impl Node {
    pub(crate) fn constant(&self) -> Option<Value<'_>> {
        match self {
            Node::Constant(constant) => Some(constant.value()),
            _ => None,
        }
    }

    /// The text of a string literal.
    pub(crate) fn literal(&self) -> Option<&str> {
        self.constant()?.as_str()
    }
}

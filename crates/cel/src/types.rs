//! What is known about a value before evaluation.

use std::fmt;
use std::sync::Arc;

/// Types nested deeper than this are not tracked.
const MAX_TYPE_DEPTH: usize = 8;

/// The variables that expressions may read.
pub struct Declarations {
    pub variables: Vec<(&'static str, Type)>,
    /// Names that authors expect from elsewhere, each with what to do instead.
    pub absent: &'static [(&'static str, &'static str)],
}

/// A type without its parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Any,
    Null,
    Bool,
    Int,
    Uint,
    Double,
    Str,
    Bytes,
    List,
    Map,
    Timestamp,
    Duration,
    Optional,
    Type,
    Quantity,
    Url,
    Ip,
    Cidr,
    Semver,
    Format,
    Image,
}

/// The name by which CEL knows each kind.
const NAMES: [(Kind, &str); 20] = [
    (Kind::Null, "null_type"),
    (Kind::Bool, "bool"),
    (Kind::Int, "int"),
    (Kind::Uint, "uint"),
    (Kind::Double, "double"),
    (Kind::Str, "string"),
    (Kind::Bytes, "bytes"),
    (Kind::List, "list"),
    (Kind::Map, "map"),
    (Kind::Timestamp, "google.protobuf.Timestamp"),
    (Kind::Duration, "google.protobuf.Duration"),
    (Kind::Optional, "optional_type"),
    (Kind::Type, "type"),
    (Kind::Quantity, "kubernetes.Quantity"),
    (Kind::Url, "kubernetes.URL"),
    (Kind::Ip, "net.IP"),
    (Kind::Cidr, "net.CIDR"),
    (Kind::Semver, "kubernetes.Semver"),
    (Kind::Format, "kubernetes.NamedFormat"),
    (Kind::Image, "tidegate.Image"),
];

impl Kind {
    pub(super) fn name(self) -> &'static str {
        NAMES
            .iter()
            .find(|(kind, _)| *kind == self)
            .map_or("dyn", |(_, name)| name)
    }

    pub(super) fn named(wanted: &str) -> Option<Self> {
        NAMES
            .iter()
            .find(|(_, name)| *name == wanted)
            .map(|(kind, _)| *kind)
    }

    pub(super) fn is_number(self) -> bool {
        matches!(self, Kind::Int | Kind::Uint | Kind::Double)
    }

    /// Whether `<` takes two of this kind.
    pub(super) fn is_ordered(self) -> bool {
        self.is_number()
            || matches!(
                self,
                Kind::Bool | Kind::Str | Kind::Bytes | Kind::Timestamp | Kind::Duration
            )
    }

    /// Whether one value could be of both kinds.
    #[inline]
    pub(super) fn overlaps(self, other: Self) -> bool {
        self == other || self == Kind::Any || other == Kind::Any
    }
}

/// The short name that messages use.
impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.name().rsplit('.').next().unwrap_or_default();
        f.write_str(&name.trim_end_matches("_type").to_ascii_lowercase())
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    Plain(Kind),
    /// A string from a closed set.
    OneOf(&'static [&'static str]),
    List(Arc<Type>),
    Optional(Arc<Type>),
    Map {
        key: Kind,
        value: Arc<Type>,
        /// Host methods that take a key and give a boolean.
        predicates: &'static [&'static str],
    },
    /// An object with these fields and no others.
    Struct(Arc<[(&'static str, Type)]>),
}

impl Type {
    pub const DYN: Self = Type::Plain(Kind::Any);
    pub const BOOL: Self = Type::Plain(Kind::Bool);
    pub const INT: Self = Type::Plain(Kind::Int);
    pub const STRING: Self = Type::Plain(Kind::Str);
    pub const TIMESTAMP: Self = Type::Plain(Kind::Timestamp);

    pub fn list(item: Self) -> Self {
        Type::List(item.nested())
    }

    /// A map with string keys.
    pub fn map(value: Self) -> Self {
        Self::map_with(value, &[])
    }

    /// A map with string keys whose host also answers `predicates`.
    pub fn map_with(value: Self, predicates: &'static [&'static str]) -> Self {
        Type::Map {
            key: Kind::Str,
            value: value.nested(),
            predicates,
        }
    }

    pub fn object(fields: impl IntoIterator<Item = (&'static str, Self)>) -> Self {
        Type::Struct(fields.into_iter().collect())
    }

    pub(super) fn keyed(key: Kind, value: Self) -> Self {
        Type::Map {
            key,
            value: value.nested(),
            predicates: &[],
        }
    }

    pub(super) fn optional(value: Self) -> Self {
        Type::Optional(value.nested())
    }

    fn nested(self) -> Arc<Self> {
        let too_deep = std::iter::successors(Some(&self), |outer| outer.inner())
            .nth(MAX_TYPE_DEPTH)
            .is_some();
        Arc::new(if too_deep { Self::DYN } else { self })
    }

    fn inner(&self) -> Option<&Self> {
        match self {
            Type::List(inner) | Type::Optional(inner) | Type::Map { value: inner, .. } => {
                Some(inner)
            }
            _ => None,
        }
    }

    /// The type of a list's items, a map's values or an optional's value.
    pub(super) fn item(&self) -> Self {
        self.inner().cloned().unwrap_or(Self::DYN)
    }

    /// The kind of a list's indexes or a map's keys.
    pub(super) fn key(&self) -> Kind {
        match self {
            Type::Map { key, .. } => *key,
            Type::Struct(_) => Kind::Str,
            _ if self.kind() == Kind::List => Kind::Int,
            _ => Kind::Any,
        }
    }

    pub(super) fn kind(&self) -> Kind {
        match self {
            Type::Plain(kind) => *kind,
            Type::OneOf(_) => Kind::Str,
            Type::List(_) => Kind::List,
            Type::Optional(_) => Kind::Optional,
            Type::Map { .. } | Type::Struct(_) => Kind::Map,
        }
    }

    pub(super) fn field(&self, name: &str) -> Option<&Self> {
        let Type::Struct(fields) = self else {
            return None;
        };
        fields
            .iter()
            .find(|(field, _)| *field == name)
            .map(|(_, ty)| ty)
    }

    /// The type of a value that has either type.
    pub(super) fn join(self, other: Self) -> Self {
        if self == other {
            self
        } else if self.kind() == other.kind() {
            Type::Plain(self.kind())
        } else {
            Self::DYN
        }
    }
}

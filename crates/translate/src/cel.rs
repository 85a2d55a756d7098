//! Builds conditions in CEL, and prints them as a person would write them.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use tidegate_cel::quote;

const LINE_WIDTH: usize = 90;
const KEYWORDS: &str = "as break const continue else false for function if import in let loop null package return true var void while";

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Cel {
    Constant(bool),
    /// A test, and its opposite. Both bind more tightly than `&&`.
    Test(String, String),
    /// All of the terms, or else any.
    Logic {
        all: bool,
        terms: Vec<Cel>,
    },
    /// `head` is all that comes before the body, such as `list.all(x, `.
    Loop {
        head: String,
        body: Box<Cel>,
        is_negated: bool,
    },
}

impl Cel {
    /// A call or a field, which `!` can go before.
    pub(crate) fn call(text: String) -> Self {
        let opposite = format!("!{text}");
        Self::Test(text, opposite)
    }

    /// Someone else's expression. It may end in a comment.
    pub(crate) fn written(text: &str) -> Self {
        let end = if text.contains("//") { "\n" } else { "" };
        Self::call(format!("({}{end})", text.trim()))
    }

    pub(crate) fn compare(left: &str, operator: &str, right: &str) -> Self {
        let test = format!("{left} {operator} {right}");
        let opposite = match operator {
            "==" => "!=",
            "!=" => "==",
            "<" => ">=",
            "<=" => ">",
            ">" => "<=",
            ">=" => "<",
            _ => return Self::Test(test.clone(), format!("!({test})")),
        };
        Self::Test(test, format!("{left} {opposite} {right}"))
    }

    pub(crate) fn all(terms: impl IntoIterator<Item = Self>) -> Self {
        Self::logic(true, terms)
    }

    pub(crate) fn any(terms: impl IntoIterator<Item = Self>) -> Self {
        Self::logic(false, terms)
    }

    fn logic(all: bool, given: impl IntoIterator<Item = Self>) -> Self {
        let mut terms = Vec::new();
        for term in given {
            match term {
                Self::Constant(value) if value == all => {}
                Self::Constant(value) => return Self::Constant(value),
                Self::Logic {
                    all: inner,
                    terms: more,
                } if inner == all => terms.extend(more),
                term => terms.push(term),
            }
        }
        terms.dedup();
        match terms.len() {
            0 | 1 => terms.pop().unwrap_or(Self::Constant(all)),
            _ => Self::Logic { all, terms },
        }
    }

    pub(crate) fn and(self, other: Self) -> Self {
        Self::all([self, other])
    }

    pub(crate) fn or(self, other: Self) -> Self {
        Self::any([self, other])
    }

    pub(crate) fn negated(self) -> Self {
        match self {
            Self::Constant(value) => Self::Constant(!value),
            Self::Test(test, opposite) => Self::Test(opposite, test),
            Self::Logic { all, terms } => Self::logic(!all, terms.into_iter().map(Self::negated)),
            Self::Loop {
                head,
                body,
                is_negated,
            } => Self::Loop {
                head,
                body,
                is_negated: !is_negated,
            },
        }
    }

    pub(crate) fn choose(self, then: Self, otherwise: Self) -> Self {
        match (then, otherwise) {
            (then, otherwise) if then == otherwise => then,
            (then, Self::Constant(true)) => self.negated().or(then),
            (Self::Constant(true), otherwise) => self.or(otherwise),
            (then, otherwise) => self.clone().and(then).or(self.negated().and(otherwise)),
        }
    }

    pub(crate) fn every(range: &str, name: &str, body: Self) -> Self {
        match body {
            Self::Constant(true) => body,
            Self::Constant(false) => Self::compare(&format!("size({range})"), "==", "0"),
            _ => Self::Loop {
                head: format!("{range}.all({name},"),
                body: body.into(),
                is_negated: false,
            },
        }
    }

    pub(crate) fn some(range: &str, name: &str, body: Self) -> Self {
        match body {
            Self::Constant(_) => Self::every(range, name, body.negated()).negated(),
            _ => Self::Loop {
                head: format!("{range}.exists({name},"),
                body: body.into(),
                is_negated: false,
            },
        }
    }

    pub(crate) fn one_of(value: &str, texts: &[impl AsRef<str>]) -> Self {
        match texts {
            [] => Self::Constant(false),
            [only] => Self::compare(value, "==", &quote(only.as_ref())),
            _ => Self::compare(value, "in", &list(texts)),
        }
    }

    /// Whether `value` matches any of `patterns`, in which `*` is any text and `?` any character.
    pub(crate) fn like(value: &str, patterns: &[impl AsRef<str>]) -> Self {
        let (wild, plain): (Vec<_>, Vec<_>) =
            (patterns.iter().map(AsRef::as_ref)).partition(|text| is_wild(text));
        let method =
            |name: &str, text: &str| Self::call(format!("{value}.{name}({})", quote(text)));
        let test = |pattern: &str| {
            let inner = pattern.trim_matches('*');
            match (pattern.starts_with('*'), pattern.ends_with('*')) {
                _ if inner.is_empty() => Self::Constant(true),
                (true, _) | (_, true) if inner == "?" => Self::compare(value, "!=", "''"),
                _ if is_wild(inner) => {
                    let regex = regex_syntax::escape(pattern)
                        .replace("\\*", ".*")
                        .replace("\\?", ".");
                    method("matches", &format!("^(?s:{})$", unescape_plain(&regex)))
                }
                (true, true) => method("contains", inner),
                (true, false) => method("endsWith", inner),
                (false, _) => method("startsWith", inner),
            }
        };
        Self::one_of(value, &plain).or(Self::any(wild.into_iter().map(test)))
    }

    /// Whether `labels`, an optional map, meets a selector.
    pub(crate) fn selected(labels: &str, selector: &LabelSelector) -> Self {
        let label = |key: &str| format!("{labels}[?{}]", quote(key));
        let has = |key: &str| Self::call(format!("{}.hasValue()", label(key)));
        let is_in = |key: &str, values: &[String]| {
            let may_be_empty = values.iter().any(String::is_empty);
            let is_there = if may_be_empty {
                has(key)
            } else {
                Self::Constant(true)
            };
            is_there.and(Self::one_of(&format!("{}.orValue('')", label(key)), values))
        };
        let exact = (selector.match_labels.iter().flatten())
            .map(|(key, value)| is_in(key, std::slice::from_ref(value)));
        let others = selector.match_expressions.iter().flatten().map(|term| {
            let values = term.values.as_deref().unwrap_or_default();
            match term.operator.as_str() {
                "In" => is_in(&term.key, values),
                "NotIn" => is_in(&term.key, values).negated(),
                "Exists" => has(&term.key),
                _ => has(&term.key).negated(),
            }
        });
        Self::all(exact.chain(others))
    }

    /// About how long it is when printed.
    pub(crate) fn size(&self) -> usize {
        match self {
            Self::Constant(_) => 5,
            Self::Test(test, _) => test.len() + 4,
            Self::Logic { terms, .. } => terms.iter().map(Self::size).sum(),
            Self::Loop { head, body, .. } => head.len() + body.size(),
        }
    }

    pub(crate) fn print(&self) -> String {
        self.print_at(0)
    }

    fn print_at(&self, indent: usize) -> String {
        let gap = |indent: usize| match self.size() + indent > LINE_WIDTH {
            true => format!("\n{}", " ".repeat(indent)),
            false => " ".to_owned(),
        };
        match self {
            Self::Constant(value) => value.to_string(),
            Self::Test(test, _) => test.clone(),
            Self::Logic { all, terms } => {
                let term = |term: &Self| match term {
                    Self::Logic { .. } => format!("({})", term.print_at(indent + 1)),
                    _ => term.print_at(indent),
                };
                let operator = if *all { "&&" } else { "||" };
                Vec::from_iter(terms.iter().map(term)).join(&format!(" {operator}{}", gap(indent)))
            }
            Self::Loop {
                head,
                body,
                is_negated,
            } => {
                let not = if *is_negated { "!" } else { "" };
                format!(
                    "{not}{head}{}{})",
                    gap(indent + 2),
                    body.print_at(indent + 2)
                )
            }
        }
    }
}

/// Takes the backslash from before the punctuation that means nothing outside a class.
fn unescape_plain(regex: &str) -> String {
    let (mut plain, mut rest) = (String::new(), regex.chars());
    while let Some(next) = rest.next() {
        match (next, (next == '\\').then(|| rest.next()).flatten()) {
            (_, Some(escaped @ ('-' | '&' | '~' | '#'))) => plain.push(escaped),
            (next, escaped) => plain.extend([next].into_iter().chain(escaped)),
        }
    }
    plain
}

pub(crate) fn is_wild(text: &str) -> bool {
    text.contains(['*', '?'])
}

pub(crate) fn list(texts: &[impl AsRef<str>]) -> String {
    let quoted = Vec::from_iter(texts.iter().map(|text| quote(text.as_ref())));
    format!("[{}]", quoted.join(", "))
}

pub(crate) fn is_identifier(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && !KEYWORDS.split(' ').any(|keyword| keyword == name)
}

/// The field `name` of `parent`, and whether it is there.
pub(crate) fn field(parent: &str, name: &str) -> (String, Cel) {
    match is_identifier(name) {
        true => (
            format!("{parent}.{name}"),
            Cel::call(format!("has({parent}.{name})")),
        ),
        false => (
            format!("{parent}[{}]", quote(name)),
            Cel::compare(&quote(name), "in", parent),
        ),
    }
}

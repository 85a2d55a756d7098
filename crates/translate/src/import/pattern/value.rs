//! The scalars of a pattern. Text is split on `|` and then `&`, and each term is compared as a
//! duration, else as a quantity, else as text with wildcards.

use std::cmp::Ordering;

use jiff::SignedDuration;
use serde_json::Value as Json;
use tidegate_api::{Invalid, require};
use tidegate_cel::{Quantity, Schema, quote};

use crate::cel::Cel;
use crate::import::field::Field;

const MAX_TERMS: usize = 200;
const IS_DURATION: &str = r"^[-+]?(0|(([0-9]+\.?[0-9]*|\.[0-9]+)(ns|us|ms|s|m|h))+)$";
const IS_NUMBER: &str = r"^[-+]?[0-9]+(\.[0-9]+)?$";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Type {
    Unknown,
    Map,
    List,
    Text,
    /// Text that is known to be a quantity.
    Quantity,
    Int,
    Double,
    Bool,
    Null,
}

impl Type {
    pub(super) fn of(schema: Schema) -> Self {
        match (schema.name().rsplit('.').next(), schema.json_type()) {
            (Some("Quantity"), _) => Self::Quantity,
            (Some("IntOrString" | "RawExtension"), _) => Self::Unknown,
            (_, "object") => Self::Map,
            (_, "array") => Self::List,
            (_, "string") => Self::Text,
            (_, "integer") => Self::Int,
            (_, "boolean") => Self::Bool,
            _ => Self::Unknown,
        }
    }

    pub(super) fn cel_name(self) -> &'static str {
        match self {
            Self::Unknown => "dyn",
            Self::Map => "map",
            Self::List => "list",
            Self::Text | Self::Quantity => "string",
            Self::Int => "int",
            Self::Double => "double",
            Self::Bool => "bool",
            Self::Null => "null_type",
        }
    }
}

pub(super) enum Scalar<'a> {
    Null,
    Bool(bool),
    Number(f64),
    /// Any of these, each of which needs all of its terms.
    Text(Vec<Vec<Term<'a>>>),
}

#[derive(Clone, Copy)]
pub(super) enum Term<'a> {
    /// With one of CEL's comparisons.
    Compare(&'static str, &'a str),
    Within(&'a str, &'a str),
    Outside(&'a str, &'a str),
}

impl<'a> Scalar<'a> {
    pub(super) fn read(pattern: &Field<'a>) -> Result<Self, Invalid> {
        Ok(match pattern.value {
            Json::Null => Self::Null,
            Json::Bool(flag) => Self::Bool(*flag),
            Json::Number(number) => Self::Number(number.as_f64().unwrap_or_default()),
            _ => {
                let text = pattern.text()?;
                let reason = "variables and references are not imported; write the rule as cel";
                require(
                    !text.contains("{{") && !text.contains("$("),
                    &pattern.path,
                    reason,
                )?;
                let reason = format_args!("is over the limit of {MAX_TERMS} terms");
                require(
                    text.matches(['|', '&']).count() < MAX_TERMS,
                    &pattern.path,
                    reason,
                )?;
                let mut alternatives = Vec::from_iter(
                    text.split('|')
                        .map(|all| Vec::from_iter(all.split('&').map(Term::read))),
                );
                // Text such as a command may hold an ampersand that joins nothing.
                let is_plain = alternatives
                    .iter()
                    .flatten()
                    .all(|term| matches!(term, Term::Compare("==", _)));
                if text.contains('&') && is_plain && !crate::cel::is_wild(text) {
                    alternatives.push(vec![Term::Compare("==", text)]);
                }
                Self::Text(alternatives)
            }
        })
    }

    pub(super) fn takes_null(&self) -> bool {
        self.test("", Type::Null) == Cel::Constant(true)
    }

    /// Whether `value`, which is of this type, matches.
    pub(super) fn test(&self, value: &str, of: Type) -> Cel {
        let is = |literal: &str| Cel::compare(value, "==", literal);
        match (self, of) {
            (_, Type::Map | Type::List) => Cel::Constant(false),
            (_, Type::Unknown) => Cel::any(
                [Type::Text, Type::Int, Type::Double, Type::Bool, Type::Null].map(|of| {
                    Cel::compare(&format!("type({value})"), "==", of.cel_name())
                        .and(self.test(value, of))
                }),
            ),
            (Self::Null, Type::Null) => Cel::Constant(true),
            (Self::Null, Type::Bool) => Cel::call(value.to_owned()).negated(),
            (Self::Null, Type::Int | Type::Double) => is("0"),
            (Self::Null, _) => is("''"),
            (Self::Bool(wanted), Type::Bool) => is(&wanted.to_string()),
            (Self::Number(wanted), Type::Int | Type::Double) => is(&number(*wanted)),
            (Self::Number(wanted), Type::Text | Type::Quantity) => matches(value, IS_NUMBER).and(
                Cel::compare(&format!("double({value})"), "==", &format!("{wanted:?}")),
            ),
            (Self::Bool(_) | Self::Number(_), _) => Cel::Constant(false),
            (Self::Text(alternatives), Type::Bool) => {
                let takes = |text: &str| {
                    let holds = |term: &Term| term.holds_for_word(text);
                    Cel::Constant(alternatives.iter().any(|terms| terms.iter().all(holds)))
                };
                Cel::call(value.to_owned()).choose(takes("true"), takes("false"))
            }
            (Self::Text(alternatives), _) => {
                let word = |terms: &Vec<Term<'a>>| match terms[..] {
                    [Term::Compare("==", text)] if matches!(of, Type::Text) && !is_amount(text) => {
                        Some(text)
                    }
                    _ => None,
                };
                let words = Vec::from_iter(alternatives.iter().filter_map(word));
                let others = alternatives.iter().filter(|terms| word(terms).is_none());
                Cel::like(value, &words).or(Cel::any(
                    others.map(|terms| Cel::all(terms.iter().map(|term| term.test(value, of)))),
                ))
            }
        }
    }
}

impl<'a> Term<'a> {
    fn read(text: &'a str) -> Self {
        let text = text.trim_matches(' ');
        for (mark, operator) in [
            (">=", ">="),
            ("<=", "<="),
            (">", ">"),
            ("<", "<"),
            ("!", "!="),
        ] {
            if let Some(rest) = text.strip_prefix(mark).filter(|_| text.len() > 1) {
                return Self::Compare(operator, rest.trim());
            }
        }
        let ends = |mark: &str| {
            let mut splits = text
                .match_indices(mark)
                .map(|(at, _)| (&text[..at], &text[at + mark.len()..]));
            splits.find(|(low, high)| is_bound(low) && is_bound(high))
        };
        (ends("!-").map(|(low, high)| Self::Outside(low, high)))
            .or(ends("-").map(|(low, high)| Self::Within(low, high)))
            .unwrap_or(Self::Compare("==", text.trim()))
    }

    /// Whether it holds for `true` or `false`, which are compared only as text.
    fn holds_for_word(self, word: &str) -> bool {
        match self {
            Self::Compare(operator @ ("==" | "!="), pattern) => {
                is_like(pattern.as_bytes(), word.as_bytes()) == (operator == "==")
            }
            _ => false,
        }
    }

    fn test(self, value: &str, of: Type) -> Cel {
        let compare = |operator, bound| Self::Compare(operator, bound).test(value, of);
        let (operator, operand) = match self {
            Self::Within(low, high) => return compare(">=", low).and(compare("<=", high)),
            Self::Outside(low, high) => return compare("<", low).or(compare(">", high)),
            Self::Compare(operator, operand) => (operator, operand),
        };
        let (length, amount) = (duration(operand), Quantity::parse(operand));
        let as_text = |text: &str| match operator {
            "==" => Cel::like(text, &[operand]),
            "!=" => Cel::like(text, &[operand]).negated(),
            _ => Cel::Constant(false),
        };
        let as_quantity = |text: &str| {
            Cel::compare(
                &format!("quantity({text}).compareTo(quantity({}))", quote(operand)),
                operator,
                "0",
            )
        };
        // An absent value counts as 0, and so does 0 as a duration.
        let of_zero = (length.map(|length| SignedDuration::ZERO.cmp(&length)))
            .or(amount.map(|amount| Quantity::from(0).cmp(&amount)));
        let of_zero = Cel::Constant(of_zero.is_some_and(|order| holds(operator, order)));
        match (of, amount) {
            (Type::Null, _) => of_zero,
            (Type::Int | Type::Double, Some(_)) => match operand.parse::<i64>() {
                Ok(whole) => Cel::compare(value, operator, &whole.to_string()),
                Err(_) => as_quantity(&format!("string({value})")),
            },
            (Type::Int, None) if length.is_some() => {
                Cel::compare(value, "==", "0").choose(of_zero, as_text(&format!("string({value})")))
            }
            (Type::Int | Type::Double, None) => as_text(&format!("string({value})")),
            (Type::Quantity, Some(_)) => as_quantity(value),
            _ => {
                let mut test = as_text(value);
                if amount.is_some() {
                    test =
                        Cel::call(format!("isQuantity({value})")).choose(as_quantity(value), test);
                }
                if length.is_some() {
                    let compared = Cel::compare(
                        &format!("duration({value})"),
                        operator,
                        &format!("duration({})", quote(operand)),
                    );
                    test = matches(value, IS_DURATION).choose(compared, test);
                }
                test
            }
        }
    }
}

fn matches(value: &str, regex: &str) -> Cel {
    Cel::call(format!("{value}.matches(r'{regex}')"))
}

fn number(value: f64) -> String {
    match value.fract() == 0.0 && value.abs() < 1e15 {
        true => format!("{value:.0}"),
        false => format!("{value:?}"),
    }
}

fn holds(operator: &str, order: Ordering) -> bool {
    match operator {
        "==" => order.is_eq(),
        "!=" => order.is_ne(),
        "<" => order.is_lt(),
        "<=" => order.is_le(),
        ">" => order.is_gt(),
        _ => order.is_ge(),
    }
}

fn duration(text: &str) -> Option<SignedDuration> {
    tidegate_cel::parse_duration(text)
}

fn is_amount(text: &str) -> bool {
    duration(text).is_some() || Quantity::parse(text).is_some()
}

/// Whether `text` can end a range: a number, perhaps with a sign and a unit.
fn is_bound(text: &str) -> bool {
    let number = text
        .strip_prefix(['-', '+'])
        .unwrap_or(text)
        .trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let (whole, fraction) = number.split_once('.').unwrap_or((number, "0"));
    [whole, fraction]
        .iter()
        .all(|digits| !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()))
}

/// Only ever asked of a word of five letters.
fn is_like(pattern: &[u8], word: &[u8]) -> bool {
    match (pattern, word) {
        ([], _) => word.is_empty(),
        ([b'*', ..], _) => {
            let rest = &pattern[pattern.iter().take_while(|byte| **byte == b'*').count()..];
            (0..=word.len()).any(|skipped| is_like(rest, &word[skipped..]))
        }
        ([wanted, rest @ ..], [found, more @ ..]) => {
            (*wanted == b'?' || wanted == found) && is_like(rest, more)
        }
        _ => false,
    }
}

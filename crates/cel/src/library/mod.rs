//! Every function that an expression can call, as one table of overloads.

mod calendar;
mod conversions;
mod encodings;
mod formats;
mod lists;
mod math;
mod network;
mod optionals;
mod overload;
mod printf;
mod quantities;
mod random;
mod regexes;
mod strings;
mod urls;
mod versions;

pub(crate) use overload::{Call, Literal, MAX_ARGUMENTS, Overload, signature};

/// Functions whose several arguments stand for one list.
pub(super) const VARIADIC: [&str; 2] = ["math.greatest", "math.least"];

pub(super) fn overloads() -> impl Iterator<Item = &'static Overload> {
    [
        calendar::OVERLOADS,
        conversions::OVERLOADS,
        encodings::OVERLOADS,
        formats::OVERLOADS,
        lists::OVERLOADS,
        math::OVERLOADS,
        network::OVERLOADS,
        optionals::OVERLOADS,
        printf::OVERLOADS,
        quantities::OVERLOADS,
        random::OVERLOADS,
        regexes::OVERLOADS,
        strings::OVERLOADS,
        urls::OVERLOADS,
        versions::OVERLOADS,
    ]
    .into_iter()
    .flatten()
}

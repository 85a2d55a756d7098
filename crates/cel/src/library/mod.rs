//! Every function that an expression can call, as one table of overloads.

mod calendar;
mod conversions;
mod encodings;
mod formats;
mod images;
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

pub(crate) use images::ASKING_HOST;
pub(crate) use overload::{Call, Literal, MAX_ARGUMENTS, Overload, signature};

/// Functions whose several arguments stand for one list.
pub(super) const VARIADIC: [&str; 2] = ["math.greatest", "math.least"];

pub(super) fn overloads() -> impl Iterator<Item = &'static Overload> {
    [
        calendar::OVERLOADS,
        conversions::OVERLOADS,
        encodings::OVERLOADS,
        formats::OVERLOADS,
        images::OVERLOADS,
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

/// Each function's name, and one way to call it, such as `string.split(string) -> list`.
pub fn signatures() -> impl Iterator<Item = (&'static str, String)> {
    overloads().map(|overload| {
        let result = overload.result(&crate::Type::DYN).kind();
        (overload.name, format!("{overload} -> {result}"))
    })
}

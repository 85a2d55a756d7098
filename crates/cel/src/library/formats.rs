//! Kubernetes' named string formats.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::overload::{Call, Outcome, Overload, function, method};
use super::urls;
use crate::types::Kind::{Format, Optional, Str};
use crate::{Type, Value, time};
use tidegate_api::names::{is_dns_label, is_dns_subdomain, is_label_value};

struct NamedFormat {
    name: &'static str,
    accepts: fn(&str) -> bool,
    message: &'static str,
}

const LABEL: &str =
    "must be at most 63 lower-case letters, digits or '-', with a letter or digit at each end";
const SUBDOMAIN: &str = "must be at most 253 lower-case letters, digits, '-' or '.', with a letter or digit at each end of every part";
const HOST_LABEL: &str = "must be at most 63 lower-case letters, digits or '-', start with a letter and end with a letter or digit";
const QUALIFIED: &str = "must be at most 63 letters, digits, '-', '_' or '.', with a letter or digit at each end, after an optional DNS subdomain and '/'";
const LABEL_VALUE: &str = "must be empty, or at most 63 letters, digits, '-', '_' or '.', with a letter or digit at each end";

/// Lists each format once, for `format.named()` and for its own `format.name()`.
macro_rules! formats {
    ($($name:literal: $accepts:expr, $message:expr;)*) => {
        const FORMATS: &[NamedFormat] = &[$(NamedFormat { name: $name, accepts: $accepts, message: $message }),*];

        pub(super) const OVERLOADS: &[Overload] = &[
            function("format.named", &[Str], Optional, named).typed(|_| Type::optional(Type::Plain(Format))),
            method("validate", &[Format, Str], Optional, validate)
                .typed(|_| Type::optional(Type::list(Type::STRING)))
                .slow(),
            $(function(concat!("format.", $name), &[], Format, |_| Ok(Value::Format($name)))),*
        ];
    };
}

formats! {
    "dns1123Label": is_dns_label, LABEL;
    "dns1123Subdomain": is_dns_subdomain, SUBDOMAIN;
    "dns1035Label": is_host_label, HOST_LABEL;
    "dns1123LabelPrefix": |text| is_dns_label(&complete_prefix(text)), LABEL;
    "dns1123SubdomainPrefix": |text| is_dns_subdomain(&complete_prefix(text)), SUBDOMAIN;
    "dns1035LabelPrefix": |text| is_host_label(&complete_prefix(text)), HOST_LABEL;
    "qualifiedName": is_qualified_name, QUALIFIED;
    "labelValue": |text| text.is_empty() || is_label_value(text), LABEL_VALUE;
    "uri": urls::is_url, "must be an absolute URI or an absolute path";
    "uuid": is_uuid, "must be a UUID";
    "byte": |text| !text.is_empty() && BASE64_STANDARD.decode(text).is_ok(), "must be base64";
    "date": is_date, "must be a date, such as 2027-01-31";
    "datetime": is_datetime, "must be a date and time, such as 2027-01-31T09:00:00Z";
}

fn named<'a>(call: &mut Call<'a, '_>) -> Outcome<'a> {
    let format = FORMATS.iter().find(|format| format.name == call.text(0));
    call.new_optional(format.map(|format| Value::Format(format.name)))
}

fn validate<'a>(call: &mut Call<'a, '_>) -> Outcome<'a> {
    call.budget.charge(call.text(1).len())?;
    let format = FORMATS
        .iter()
        .find(|format| matches!(call.args[0], Value::Format(name) if name == format.name));
    let broken = format.filter(|format| !(format.accepts)(call.text(1)));
    let complaints = broken
        .map(|format| call.new_list(1, [Value::Str(format.message)]))
        .transpose()?;
    call.new_optional(complaints)
}

fn is_host_label(text: &str) -> bool {
    is_dns_label(text) && text.starts_with(|c: char| c.is_ascii_lowercase())
}

fn is_qualified_name(text: &str) -> bool {
    text.split_once('/')
        .map_or(is_label_value(text), |(prefix, name)| {
            is_dns_subdomain(prefix) && is_label_value(name)
        })
}

/// A prefix may end in a dash, since more will follow. Kubernetes then judges
/// it with one letter in place of its last two characters.
fn complete_prefix(prefix: &str) -> String {
    let mut start = prefix.chars();
    match (start.next_back(), start.next_back()) {
        (Some('-'), Some(last)) if last.is_ascii() => format!("{}a", start.as_str()),
        _ => prefix.into(),
    }
}

/// The dashes between the groups are optional.
fn is_uuid(text: &str) -> bool {
    let rest = [8, 4, 4, 4, 12].into_iter().try_fold(text, |rest, length| {
        let rest = rest
            .strip_prefix('-')
            .filter(|_| length != 8)
            .unwrap_or(rest);
        let (group, rest) = rest.split_at_checked(length)?;
        group
            .bytes()
            .all(|byte| byte.is_ascii_hexdigit())
            .then_some(rest)
    });
    rest == Some("")
}

fn is_date(text: &str) -> bool {
    time::has_shape(text, "0000-00-00") && text.parse::<jiff::civil::Date>().is_ok()
}

fn is_datetime(text: &str) -> bool {
    time::parse_timestamp(&text.to_ascii_uppercase()).is_some()
}

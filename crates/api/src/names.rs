//! Valid, stable names and label values from any text.
//!
//! Text that is valid already is kept. Other text is cleaned, cut and given a hash of the
//! original, so different inputs give different results.

use sha2::{Digest, Sha256};

const MAX_LENGTH: usize = 63;
const HASH_MARK: &str = "--";
const HASH_DIGITS: usize = 12;

/// A DNS label for the child that `parts` identify, such as `deployment-cart`.
///
/// Lists of one length never share a name: `["a-b", "c"]` and `["a", "b-c"]` differ.
pub fn child(parts: &[&str]) -> String {
    let joined = parts.join("-");
    let unambiguous = parts.iter().rev().skip(1).all(|part| !part.contains('-'));
    if unambiguous && is_dns_label(&joined) && !looks_hashed(&joined) {
        return joined;
    }
    hashed(&joined.to_ascii_lowercase(), dns_char, parts)
}

/// A label value that stands for `text`.
pub fn label_value(text: &str) -> String {
    if text.is_empty() || (is_label_value(text) && !looks_hashed(text)) {
        return text.to_owned();
    }
    hashed(text, label_char, &[text])
}

/// Whether `text` could name a Namespace.
pub fn is_dns_label(text: &str) -> bool {
    is_word(text, dns_char)
}

/// Whether `text` could name a Secret or a custom resource.
pub fn is_dns_subdomain(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(|part| is_bounded(part, dns_char))
}

/// Whether `text` is a label value, and not the empty one.
pub fn is_label_value(text: &str) -> bool {
    is_word(text, label_char)
}

fn dns_char(c: char) -> bool {
    c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-'
}

fn label_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.')
}

fn is_word(text: &str, allowed: fn(char) -> bool) -> bool {
    text.len() <= MAX_LENGTH && is_bounded(text, allowed)
}

fn is_bounded(text: &str, allowed: fn(char) -> bool) -> bool {
    let edge = |c: char| c.is_ascii_alphanumeric();
    text.starts_with(edge) && text.ends_with(edge) && text.chars().all(allowed)
}

/// Whether `text` ends like a derived name. Such text is hashed too, or a user could pick a name
/// that collides with one derived from someone else's.
fn looks_hashed(text: &str) -> bool {
    text.rsplit_once(HASH_MARK).is_some_and(|(_, tail)| {
        tail.len() == HASH_DIGITS && tail.bytes().all(|byte| byte.is_ascii_hexdigit())
    })
}

fn hashed(text: &str, allowed: fn(char) -> bool, identity: &[&str]) -> String {
    let mut hasher = Sha256::new();
    for part in identity {
        hasher.update(format!("{}:{part}", part.len()));
    }
    let hash = hex::encode(&hasher.finalize()[..HASH_DIGITS / 2]);
    let cleaned: String = (text.chars())
        .map(|c| if allowed(c) { c } else { '-' })
        .take(MAX_LENGTH - HASH_MARK.len() - HASH_DIGITS)
        .collect();
    match cleaned.trim_matches(|c: char| !c.is_ascii_alphanumeric()) {
        "" => format!("x{HASH_MARK}{hash}"),
        stem => format!("{stem}{HASH_MARK}{hash}"),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn valid_text_is_kept() {
        assert_eq!(child(&["deployment", "cart-api"]), "deployment-cart-api");
        assert_eq!(label_value("v1.2_RC-1"), "v1.2_RC-1");
        assert_eq!(label_value(""), "");
    }

    #[test]
    fn derived_names_never_change() {
        assert_eq!(child(&["CronJob", "a.b"]), "cronjob-a-b--407bd61eab48");
    }

    #[test]
    fn where_the_parts_divide_matters() {
        assert_ne!(child(&["a-b", "c"]), child(&["a", "b-c"]));
    }

    proptest! {
        #![proptest_config(tidegate_seeded::seeded(256))]

        #[test]
        fn any_text_gives_a_valid_result_of_its_own(text in "[a-cA0._ é/-]{1,90}") {
            let longer = format!("{text}a");
            let name = child(&[&text]);
            prop_assert!(is_dns_label(&name), "{name}");
            prop_assert_ne!(&name, &child(&[&longer]));
            prop_assert!(name == text || child(&[&name]) != name);

            let value = label_value(&text);
            prop_assert!(is_label_value(&value), "{value}");
            prop_assert_ne!(&value, &label_value(&longer));
            prop_assert!(value == text || label_value(&value) != value);
        }
    }
}

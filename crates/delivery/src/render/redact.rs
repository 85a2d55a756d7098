//! Keeps secret values out of a program's error.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

/// Errors shorten and wrap what they quote, so any run this long of a secret counts as the secret.
const RUN: usize = 6;

/// `message` without the words that hold one of the values in `secrets`, or a part of one, as it
/// is or in base64.
pub(super) fn redact(message: &str, secrets: &[Value]) -> String {
    let mut texts = Vec::new();
    let mut pending = Vec::from_iter(secrets);
    while let Some(value) = pending.pop() {
        match value {
            Value::Object(fields) => pending.extend(fields.values()),
            Value::Array(items) => pending.extend(items),
            Value::String(text) => texts.extend([BASE64_STANDARD.encode(text), text.clone()]),
            Value::Number(number) if number.to_string().len() > 3 => texts.push(number.to_string()),
            _ => {}
        }
    }
    // The words of a short phrase are too short to have a run. Those of a long text are not secret.
    let short = texts.iter().filter(|text| text.len() < 100);
    let short = Vec::from_iter(short.flat_map(|text| text.split_whitespace()).map(bare));
    let is_secret = |word: &str| {
        let letters = Vec::from_iter(word.chars());
        let mut runs = letters.windows(RUN).map(String::from_iter);
        let mut pieces = word
            .split(['=', ':', '"', '\'', '`'])
            .chain([word])
            .map(bare);
        pieces.any(|piece| !piece.is_empty() && short.contains(&piece))
            || runs.any(|run| texts.iter().any(|text| text.contains(&run)))
    };
    let is_template = |word: &str| word.contains("/templates/");
    let words = message.split(' ');
    Vec::from_iter(words.map(|word| {
        if !is_template(word) && is_secret(word) {
            "***"
        } else {
            word
        }
    }))
    .join(" ")
}

fn bare(word: &str) -> &str {
    word.trim_matches(|c: char| c.is_ascii_punctuation())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_secret_is_hidden_however_it_is_quoted() {
        let secrets = [
            json!({"db": {"password": "hunter2-hunter2", "pins": [4711, "ab c!"]}, "app": "deployment"}),
        ];
        for (message, expected) in [
            (
                "cannot read `hunter2...` as a map",
                "cannot read *** as a map",
            ),
            ("got aHVudGVyMi1odW50ZXIy here", "got *** here"),
            ("pin=4711 and 'ab c!' fail", "*** and *** *** fail"),
            (
                "(cart/templates/deployment.yaml:3): no",
                "(cart/templates/deployment.yaml:3): no",
            ),
        ] {
            assert_eq!(redact(message, &secrets), expected);
        }
    }
}

//! A change as text, a field to a line. Every name and value is its sender's, so whatever could
//! drive a terminal or pass for another line is escaped.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::part::{Aspect, Part};

/// A heading for each object, then lines such as `- spec.replicas: 1` and `+ spec.replicas: 2`.
pub fn diff(parts: &[Part]) -> Vec<String> {
    let mut lines = Vec::new();
    let is_same_object = |a: &Part, b: &Part| heading(a) == heading(b);
    for of_object in parts.chunk_by(is_same_object) {
        lines.extend(of_object.first().map(heading));
        let start = lines.len();
        for part in of_object {
            let root = if part.aspect == Aspect::Template {
                "template"
            } else {
                ""
            };
            let old = Some(&part.old).filter(|old| !old.is_null());
            match part.aspect {
                Aspect::Removal => lines.push("- the whole object".to_owned()),
                _ => compare(root, old, Some(&part.new), &mut lines),
            }
            if part.kind == "Secret" && part.group.is_empty() && part.aspect == Aspect::Object {
                lines.push("! it is written; its values are neither shown nor pinned".to_owned());
            }
        }
        if lines.len() == start {
            lines.push("  as it is stored now".to_owned());
        }
    }
    lines
}

fn heading(part: &Part) -> String {
    let mut text = match part.namespace.as_str() {
        "" => format!("{} {}", part.kind, part.name),
        namespace => format!("{} {namespace}/{}", part.kind, part.name),
    };
    if !part.environment.is_empty() {
        text = format!("{text} to {}", part.environment);
    }
    text.escape_debug().to_string()
}

fn compare(path: &str, old: Option<&Value>, new: Option<&Value>, lines: &mut Vec<String>) {
    if old == new {
        return;
    }
    if let (Some(Value::String(old)), Some(Value::String(new))) = (old, new) {
        return compare_texts(path, old, new, lines);
    }
    let is_alike = old
        .zip(new)
        .is_none_or(|(old, new)| old.is_array() == new.is_array());
    let [before, after] = [old, new].map(|side| side.map_or(Some(Vec::new()), children));
    let (true, Some(before), Some(after)) = (is_alike, before, after) else {
        for (sign, side) in [('-', old), ('+', new)] {
            lines.extend(side.map(|value| format!("{sign} {path}: {}", inline(value))));
        }
        return;
    };
    let start = lines.len();
    let [old_children, new_children] = [&before, &after]
        .map(|side| BTreeMap::from_iter(side.iter().map(|(step, child)| (step, *child))));
    for step in BTreeSet::from_iter(old_children.keys().chain(new_children.keys())) {
        let path = format!("{path}{step}");
        let [old, new] = [&old_children, &new_children].map(|side| side.get(step).copied());
        compare(path.trim_start_matches('.'), old, new, lines);
    }
    // The order of variables and of init containers matters.
    let [old_order, new_order] =
        [&before, &after].map(|side| Vec::from_iter(side.iter().map(|(step, _)| step.as_str())));
    let kept = old_order.iter().filter(|step| new_order.contains(step));
    if new.is_some_and(Value::is_array) && !kept.zip(&new_order).all(|(old, new)| old == new) {
        lines.push(format!("- {path} in the order {}", old_order.concat()));
        lines.push(format!("+ {path} in the order {}", new_order.concat()));
    }
    // An empty map can mean something, as `emptyDir: {}` does.
    if lines.len() == start && !path.is_empty() {
        for (sign, side) in [('-', old), ('+', new)] {
            lines.extend(side.map(|value| format!("{sign} {path}: {}", inline(value))));
        }
    }
}

/// The fields of a map, or the items of a list that has a name for each, with the step to each.
fn children(value: &Value) -> Option<Vec<(String, &Value)>> {
    let spelt = |name: &str| {
        let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-_".contains(letter);
        match !name.is_empty() && name.chars().all(is_plain) {
            true => name.to_owned(),
            false => format!("{name:?}"),
        }
    };
    match value {
        Value::Object(fields) => {
            let steps = fields
                .iter()
                .map(|(key, child)| (format!(".{}", spelt(key)), child));
            Some(steps.collect())
        }
        Value::Array(items) => {
            let steps = (items.iter())
                .map(|item| Some((format!("[{}]", spelt(item["name"].as_str()?)), item)));
            let steps: Vec<_> = steps.collect::<Option<_>>()?;
            let names = BTreeSet::from_iter(steps.iter().map(|(step, _)| step)).len();
            (names == items.len()).then_some(steps)
        }
        _ => None,
    }
}

/// Leaves out the lines that both texts start and end with.
fn compare_texts(path: &str, old: &str, new: &str, lines: &mut Vec<String>) {
    let [old, new] = [old, new].map(|text| Vec::from_iter(text.split('\n')));
    let is_one_line = old.len() == 1 && new.len() == 1;
    let start = old.iter().zip(&new).take_while(|(a, b)| a == b).count();
    let (old, new) = (&old[start..], &new[start..]);
    let ends = old.iter().rev().zip(new.iter().rev());
    let end = ends.take_while(|(a, b)| a == b).count();
    for (sign, side) in [('-', old), ('+', new)] {
        for (number, text) in (start + 1..).zip(&side[..side.len() - end]) {
            lines.push(match is_one_line {
                true => format!("{sign} {path}: {text:?}"),
                false => format!("{sign} {path}, line {number}: {text:?}"),
            });
        }
    }
}

fn inline(value: &Value) -> String {
    match value {
        Value::String(text) => format!("{text:?}"),
        Value::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(inline)).join(", ")),
        Value::Object(fields) => {
            let fields = fields
                .iter()
                .map(|(key, value)| format!("{key:?}: {}", inline(value)));
            format!("{{{}}}", Vec::from_iter(fields).join(", "))
        }
        scalar => scalar.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn part(old: Value, new: Value) -> Part {
        Part {
            group: String::new(),
            kind: "Thing".into(),
            namespace: "shop".into(),
            name: "cart".into(),
            environment: String::new(),
            aspect: Aspect::Object,
            old,
            new,
        }
    }

    #[test]
    fn only_what_differs_is_shown_and_text_stays_text() {
        let old = json!({"env": [{"name": "A", "value": "1"}], "file": "a\nb\nc", "same": 1});
        let new = json!({"env": [{"name": "A", "value": "\u{1b}[2K\u{202e}"}], "file": "a\nx\nc",
            "same": 1, "a\n+ b": {}});
        let wanted = [
            "Thing shop/cart",
            r#"+ "a\n+ b": {}"#,
            r#"- env[A].value: "1""#,
            r#"+ env[A].value: "\u{1b}[2K\u{202e}""#,
            r#"- file, line 2: "b""#,
            r#"+ file, line 2: "x""#,
        ];
        assert_eq!(diff(&[part(old, new)]), wanted);
    }

    #[test]
    fn whatever_changes_the_hash_shows_in_the_diff() {
        let (a, b) = (json!({"name": "a"}), json!({"name": "b"}));
        let values = [
            json!(null),
            json!(""),
            json!("\n"),
            json!("1"),
            json!(1),
            json!({}),
            json!([]),
            json!([a, b]),
            json!([b, a]),
            json!([a, a]),
            json!([a]),
            json!({"a": a}),
            json!({"a": {}}),
        ];
        let objects = Vec::from_iter(
            values
                .map(|value| json!({"x": value}))
                .into_iter()
                .chain([json!({})]),
        );
        for old in &objects {
            for new in objects.iter().filter(|new| *new != old) {
                let changed = part(old.clone(), new.clone());
                assert_ne!(changed.hash(), part(Value::Null, old.clone()).hash());
                assert!(
                    diff(&[changed])[1].starts_with(['-', '+']),
                    "{old} to {new}"
                );
            }
        }
    }
}

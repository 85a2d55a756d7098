//! `${NAME}` in rendered objects.
//!
//! It works on parsed text and in one pass, so a value can neither add a field nor name a variable.

use std::collections::BTreeMap;

use serde_json::Value;

use tidegate_api::wardn::is_variable_char;

const MAX_ADDED_BYTES: usize = 16 << 20;

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("substitution adds more than {} MiB", MAX_ADDED_BYTES >> 20)]
pub(crate) struct TooLarge;

/// A name that `variables` lacks stays as it is written.
pub(crate) fn apply(
    objects: &mut [Value],
    variables: &BTreeMap<String, String>,
) -> Result<(), TooLarge> {
    let mut substitution = Substitution {
        variables,
        room: MAX_ADDED_BYTES,
    };
    objects
        .iter_mut()
        .try_for_each(|object| substitution.value(object))
}

struct Substitution<'a> {
    variables: &'a BTreeMap<String, String>,
    room: usize,
}

impl Substitution<'_> {
    fn value(&mut self, value: &mut Value) -> Result<(), TooLarge> {
        match value {
            Value::String(text) => *text = self.text(text)?,
            Value::Array(items) => items.iter_mut().try_for_each(|item| self.value(item))?,
            Value::Object(fields) => {
                for (key, mut field) in std::mem::take(fields) {
                    self.value(&mut field)?;
                    fields.insert(self.text(&key)?, field);
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn text(&mut self, text: &str) -> Result<String, TooLarge> {
        let mut pieces = text.split("${");
        let mut result = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let after = piece.trim_start_matches(is_variable_char);
            let name = &piece[..piece.len() - after.len()];
            match self.variables.get(name).zip(after.strip_prefix('}')) {
                Some((value, rest)) => {
                    self.room = self.room.checked_sub(value.len()).ok_or(TooLarge)?;
                    result.extend([value.as_str(), rest]);
                }
                None => result.extend(["${", piece]),
            }
        }
        Ok(result)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn known_names_are_replaced_once_and_stay_text() {
        let variables =
            [("A", "${B}\nx: y"), ("B", "é")].map(|pair| (pair.0.into(), pair.1.into()));
        let mut objects = [json!({"${B}": ["${A}", "${B}${B}/${C} $B ${B ${${B}}", 1]})];
        apply(&mut objects, &variables.into()).unwrap();
        assert_eq!(
            objects[0],
            json!({"é": ["${B}\nx: y", "éé/${C} $B ${B ${é}", 1]})
        );
    }

    #[test]
    fn growth_is_bounded() {
        let variables = [("A".into(), "x".repeat(1 << 20))].into();
        assert_eq!(
            apply(&mut [json!("${A}".repeat(17))], &variables),
            Err(TooLarge)
        );
    }
}

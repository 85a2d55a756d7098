//! What a key of a values file means when it has no value, as when its entries are commented out.

use serde_json::{Value, json};

use crate::values::Values;

impl Values {
    /// What each key reads as when it is null. A list, a map or the priority class is empty. A
    /// section or any other value keeps its default. The chart has a copy.
    pub fn when_empty() -> Value {
        let mut empty = json!(Self::default());
        let fields = empty.as_object_mut().into_iter().flatten();
        for list in fields.filter_map(|(_, value)| value.as_array_mut()) {
            list.clear();
        }
        empty["nodeSelector"] = json!({});
        empty["priorityClassName"] = json!("");
        empty
    }

    /// Puts back the keys that a null has removed from `values`. A map within a section, which is
    /// its `resources`, stays removed.
    pub(crate) fn fill_removed(values: &mut Value) {
        let (Some(values), Value::Object(empty)) = (values.as_object_mut(), Self::when_empty())
        else {
            return;
        };
        for (key, fallback) in empty {
            let value = values.entry(key).or_insert_with(|| fallback.clone());
            if let (Value::Object(section), Value::Object(fallbacks)) = (value, fallback) {
                for (key, fallback) in fallbacks {
                    if !fallback.is_object() {
                        section.entry(key).or_insert(fallback);
                    }
                }
            }
        }
    }
}

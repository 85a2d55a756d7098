//! Whether today's JSON still holds all that a release's did. New fields are no difference.

use serde_json::Value;

use super::release::Release;

/// Fields that must stay, with a value of the same type, but whose value may change.
const MAY_CHANGE: [&str; 10] = [
    // Sentences for people.
    "message",
    "fix",
    "notes",
    "text",
    // When a controller last looked.
    "lastEvaluatedAt",
    "lastPollingTriggered",
    "lastScanTime",
    "lastSeen",
    // It grows while the test runs.
    "soakMinutes",
    "lastUpdated",
];

#[derive(Default)]
#[must_use = "assert that there are none"]
pub struct Differences(Vec<String>);

impl Differences {
    pub fn note(&mut self, place: &str, what: &str) {
        self.0.push(format!("{place}: {what}"));
    }

    /// Notes each value of `stored` that `today` lacks or has changed.
    pub fn compare(&mut self, place: &str, stored: &Value, today: &Value) {
        match (stored, today) {
            (Value::Object(stored), Value::Object(today)) => {
                for (key, before) in stored {
                    let place = format!("{place}.{key}");
                    match today.get(key) {
                        None => self.note(&place, &format!("was {before}, and is gone")),
                        Some(after) if MAY_CHANGE.contains(&&**key) && is_alike(before, after) => {}
                        Some(after) if key == "conditions" => {
                            self.compare(&place, &by_type(before), &by_type(after));
                        }
                        Some(after) => self.compare(&place, before, after),
                    }
                }
            }
            (Value::Array(stored), Value::Array(today)) if stored.len() == today.len() => {
                for (index, (before, after)) in stored.iter().zip(today).enumerate() {
                    self.compare(&format!("{place}[{index}]"), before, after);
                }
            }
            _ if stored == today => {}
            _ => self.note(place, &format!("was {stored}, and is {today}")),
        }
    }

    /// Fails on any difference that the release's `changes.txt` does not list.
    #[track_caller]
    pub fn assert_none(mut self, release: &Release, subject: &str) {
        let announced = release.announced_changes();
        self.0
            .retain(|found| !announced.iter().any(|start| found.starts_with(start)));
        assert!(
            self.0.is_empty(),
            "{subject}, compared with {}:\n{}",
            release.folder.display(),
            self.0.join("\n")
        );
    }
}

fn is_alike(before: &Value, after: &Value) -> bool {
    std::mem::discriminant(before) == std::mem::discriminant(after)
}

/// Conditions have no order, and a later release may add one.
fn by_type(conditions: &Value) -> Value {
    let keyed = |condition: &Value| Some((condition["type"].as_str()?.into(), condition.clone()));
    let list = conditions.as_array();
    list.and_then(|list| list.iter().map(keyed).collect())
        .map_or_else(|| conditions.clone(), Value::Object)
}

#[test]
fn only_a_lost_or_changed_value_is_a_difference() {
    use serde_json::json;

    let ready = |status| json!({"type": "Ready", "status": status});
    let stored = json!({
        "conditions": [ready("True")], "gone": 1, "list": [1], "message": "old", "same": {"a": 1},
    });
    let today = json!({
        "conditions": [{"type": "New"}, ready("False")], "list": [1, 2], "message": "new",
        "same": {"a": 1, "new": 2},
    });
    let mut differences = Differences::default();
    differences.compare("", &stored, &today);
    let expected = [
        r#".conditions.Ready.status: was "True", and is "False""#,
        ".gone: was 1, and is gone",
        ".list: was [1], and is [1,2]",
    ];
    assert_eq!(differences.0, expected);
}

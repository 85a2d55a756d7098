//! Tells the repeated YAML keys that may keep their last value from those that are refused.
//!
//! Charts often repeat a key in a manifest, and Helm and kubectl keep the last. In a gate, a fact
//! or a test file, that would silently drop an expression, an environment or a case.

use std::collections::HashSet;

use serde_saphyr::granit_parser::{Event, Parser};

use crate::{kardinal, tidegate};

#[derive(Debug, thiserror::Error)]
#[error("line {line}: the key {key:?} is repeated, so its first value would be lost")]
pub(crate) struct RepeatedKey {
    key: String,
    line: usize,
}

/// A map or list that has begun and not yet ended.
#[derive(Default)]
struct Open {
    is_map: bool,
    keys: HashSet<String>,
    /// The key whose value comes next.
    key: Option<String>,
    /// Whether it has an `apiVersion`, and one of Tidegate's own.
    is_object: bool,
    is_ours: bool,
    /// Whether it is the labels or annotations of an object, which tools add to.
    is_shared: bool,
    /// The first repeat in it or below it that no object has yet answered for.
    repeated: Option<RepeatedKey>,
}

impl Open {
    /// Takes a key, or else the value of the last key.
    fn add(&mut self, text: &str, line: usize) {
        match self.key.take() {
            Some(key) if key == "apiVersion" => {
                self.is_object = true;
                self.is_ours |= is_ours(text);
            }
            None if self.is_map => {
                let matters = text != "<<" && (!self.is_shared || is_ours(text));
                if !self.keys.insert(text.to_owned()) && matters {
                    let key = text.to_owned();
                    self.repeated.get_or_insert(RepeatedKey { key, line });
                }
                self.key = Some(text.to_owned());
            }
            _ => {}
        }
    }
}

/// Whether an API version, or the key of a label, is in a group of gates and their facts.
fn is_ours(text: &str) -> bool {
    (text.split_once('/'))
        .is_some_and(|(group, _)| [kardinal::GROUP, tidegate::GROUP].contains(&group))
}

/// Fails at the first repeated key that is refused. Other faults are left to the deserializer.
pub(crate) fn check(yaml: &str) -> Result<(), RepeatedKey> {
    let mut open = Vec::<Open>::new();
    let events = Parser::new_from_str(yaml.trim_start_matches('\u{feff}'));
    for (event, span) in events.map_while(Result::ok) {
        let line = span.start.line();
        match &event {
            Event::Scalar(text, ..) => open
                .last_mut()
                .into_iter()
                .for_each(|last| last.add(text, line)),
            // What an alias stands for was checked where it was written.
            Event::Alias(_) => open
                .last_mut()
                .into_iter()
                .for_each(|last| last.add("<<", line)),
            Event::MappingStart(..) | Event::SequenceStart(..) => {
                let key = open.last().and_then(|parent| parent.key.as_deref());
                open.push(Open {
                    is_map: matches!(event, Event::MappingStart(..)),
                    is_shared: matches!(key, Some("labels" | "annotations")),
                    ..Open::default()
                });
            }
            Event::MappingEnd | Event::SequenceEnd => {
                let ended = open.pop().unwrap_or_default();
                let repeated = (ended.repeated).filter(|_| ended.is_ours || !ended.is_object);
                match (open.last_mut(), repeated) {
                    (None, Some(repeated)) => return Err(repeated),
                    (_, Some(repeated)) if ended.is_ours => return Err(repeated),
                    (Some(parent), repeated) => {
                        parent.repeated = parent.repeated.take().or(repeated);
                        parent.add("<<", line);
                    }
                    (None, None) => {}
                }
            }
            _ => {}
        }
    }
    Ok(())
}

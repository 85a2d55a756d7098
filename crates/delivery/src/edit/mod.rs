//! Changes one value of a YAML file and leaves every other byte alone.
//!
//! Each edit is read back. One that changed anything else, as it might through an alias or a merge
//! key, is refused.

mod list;
mod outline;
#[cfg(test)]
mod tests;

use std::ops::Range;

use outline::{Node, Shape, outline};
use serde_json::{Value, json};
use serde_saphyr::granit_parser::ScalarStyle;

use tidegate_api::failure;
use tidegate_clients::program::one_line;

const BOM: &str = "\u{feff}";

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("not one YAML document: {0}")]
    Syntax(String),
    #[error("cannot set {0} without changing other values; write it out as a plain value")]
    Entangled(String),
}

/// A YAML document and its text.
pub struct Document {
    bom: &'static str,
    text: String,
    value: Value,
}

impl Document {
    pub fn parse(bytes: &[u8]) -> Result<Self, Error> {
        let text = str::from_utf8(bytes).map_err(|error| Error::Syntax(error.to_string()))?;
        let (bom, text) = text
            .strip_prefix(BOM)
            .map_or(("", text), |rest| (BOM, rest));
        Ok(Self {
            bom,
            text: text.into(),
            value: read(text)?,
        })
    }

    pub fn value(&self) -> &Value {
        &self.value
    }

    /// The scalar at `path` as it is written, so that a bare `2.10` is not `2.1`.
    pub fn scalar(&self, path: &[&str]) -> Option<String> {
        let root = outline(&self.text)?;
        let (node, _, rest) = descend(&root, path);
        let is_null = self
            .value
            .pointer(&pointer(path))
            .is_none_or(Value::is_null);
        node.text()
            .filter(|_| rest.is_empty() && !is_null)
            .map(String::from)
    }

    pub fn into_bytes(self) -> Vec<u8> {
        [self.bom, &self.text].concat().into_bytes()
    }

    /// Makes the value at `path` a string, adding what is missing on the way. In a list, a part of
    /// the path is an index, and the list's length appends. `0` starts a new list.
    pub fn set(&mut self, path: &[&str], text: &str) -> Result<(), Error> {
        let entangled = || Error::Entangled(path.join("."));
        let mut wanted = self.value.clone();
        *value_at(&mut wanted, path).ok_or_else(entangled)? = text.into();
        if wanted == self.value {
            return Ok(());
        }
        let root =
            outline(&self.text).filter(|root| !root.span.is_empty() && root.text() != Some("~"));
        let found = root.as_ref().map(|root| descend(root, path));
        let (range, new) = match found {
            Some((node, key, rest)) => self.splice(node, key, rest, text).ok_or_else(entangled)?,
            None => self.after_line(self.text.trim_end().len(), &block(path, text, 0)),
        };
        let mut edited = self.text.clone();
        edited.replace_range(range, &new);
        let value = read(&edited).map_err(|_| entangled())?;
        // Whoever anchors a tag wants its aliases to follow.
        let is_shared = matches!(
            found,
            Some((
                Node {
                    shape: Shape::Scalar {
                        is_anchored: true,
                        ..
                    },
                    ..
                },
                _,
                []
            ))
        );
        if value != wanted && !(is_shared && value.pointer(&pointer(path)) == Some(&json!(text))) {
            return Err(entangled());
        }
        (self.text, self.value) = (edited, value);
        Ok(())
    }

    /// Takes out the scalar at `path` with its line, or empties it where it shares a line.
    pub fn clear(&mut self, path: &[&str]) -> Result<(), Error> {
        let Some((field, parent)) = path.split_last() else {
            return Ok(());
        };
        let mut wanted = self.value.clone();
        let fields = wanted
            .pointer_mut(&pointer(parent))
            .and_then(Value::as_object_mut);
        if fields.and_then(|fields| fields.remove(*field)).is_none() {
            return Ok(());
        }
        if let Some(root) = outline(&self.text)
            && let (node, Some(key), []) = descend(&root, path)
        {
            let start = key.span.start - self.column(key.span.start);
            let end = self.text[node.span.end..]
                .find('\n')
                .map_or(self.text.len(), |at| node.span.end + at + 1);
            let edited = [&self.text[..start], &self.text[end..]].concat();
            if read(&edited).is_ok_and(|value| value == wanted) {
                (self.text, self.value) = (edited, wanted);
                return Ok(());
            }
        }
        self.set(path, "")
    }

    /// The bytes to replace, and with what, so that `rest` below `node` holds `text`.
    fn splice(
        &self,
        node: &Node,
        key: Option<&Node>,
        rest: &[&str],
        text: &str,
    ) -> Option<(Range<usize>, String)> {
        let span = node.span.clone();
        match (&node.shape, rest) {
            (Shape::Scalar { .. }, []) if span.is_empty() => {
                Some((span, format!(" {}", scalar(text))))
            }
            (
                Shape::Scalar {
                    style: ScalarStyle::DoubleQuoted,
                    ..
                },
                [],
            ) => Some((span, json!(text).to_string())),
            (
                Shape::Scalar {
                    style: ScalarStyle::SingleQuoted,
                    ..
                },
                [],
            ) => Some((span, format!("'{}'", text.replace('\'', "''")))),
            (Shape::Scalar { .. } | Shape::Alias, []) => Some((span, scalar(text))),
            (Shape::Scalar { .. }, _) if span.is_empty() => Some(self.after_line(
                span.end,
                &block(rest, text, self.column(key?.span.start) + 2),
            )),
            (Shape::Scalar { .. }, _) => Some((span, flow(rest, text))),
            (
                Shape::Collection {
                    is_flow: true,
                    is_mapping,
                    children,
                },
                [first, rest @ ..],
            ) => {
                let label = if *is_mapping {
                    format!("{}: ", scalar(first))
                } else {
                    String::new()
                };
                let (at, comma) = children
                    .last()
                    .map_or((span.end - 1, ""), |last| (last.span.end, ", "));
                Some((at..at, format!("{comma}{label}{}", flow(rest, text))))
            }
            (
                Shape::Collection {
                    is_mapping: true,
                    children,
                    ..
                },
                [_, ..],
            ) => Some(self.after_line(
                span.end,
                &block(rest, text, self.column(children.first()?.span.start)),
            )),
            (Shape::Collection { children, .. }, [_, rest @ ..]) => {
                let dash = self.text[..children.first()?.span.start].rfind('-')?;
                Some(self.after_line(
                    span.end,
                    &block(&[&["0"], rest].concat(), text, self.column(dash)),
                ))
            }
            _ => None,
        }
    }

    fn column(&self, at: usize) -> usize {
        at - self.text[..at].rfind('\n').map_or(0, |newline| newline + 1)
    }

    /// Inserts `lines` after the line that holds `at`, with the file's own line endings.
    fn after_line(&self, at: usize, lines: &str) -> (Range<usize>, String) {
        if self.text.trim().is_empty() {
            return (0..self.text.len(), format!("{lines}\n"));
        }
        let end = self.text[at..]
            .find(['\r', '\n'])
            .map_or(self.text.len(), |offset| at + offset);
        let newline = if self.text.contains("\r\n") {
            "\r\n"
        } else {
            "\n"
        };
        (end..end, format!("\n{lines}").replace('\n', newline))
    }
}

fn read(text: &str) -> Result<Value, Error> {
    let options = serde_saphyr::options! { with_snippet: false };
    let documents = serde_saphyr::from_multiple_with_options::<Value>(text, options);
    let mut documents =
        documents.map_err(|error| Error::Syntax(one_line(&failure::yaml(&error))))?;
    match documents.len() {
        0 | 1 => Ok(documents.pop().unwrap_or_default()),
        count => Err(Error::Syntax(format!("it holds {count}"))),
    }
}

/// The deepest node on `path`, its key, and what is left of the path.
fn descend<'n, 'p>(
    root: &'n Node,
    path: &'p [&'p str],
) -> (&'n Node, Option<&'n Node>, &'p [&'p str]) {
    let mut found = (root, None, path);
    while let (
        Node {
            shape:
                Shape::Collection {
                    is_mapping,
                    children,
                    ..
                },
            ..
        },
        _,
        [part, rest @ ..],
    ) = found
    {
        let next = if *is_mapping {
            let pair = children
                .chunks_exact(2)
                .find(|pair| pair[0].text() == Some(part));
            pair.map(|pair| (&pair[1], Some(&pair[0]), rest))
        } else {
            part.parse()
                .ok()
                .and_then(|index: usize| children.get(index))
                .map(|item| (item, None, rest))
        };
        let Some(next) = next else { break };
        found = next;
    }
    found
}

/// The value at `path`, made with all that leads to it if it is missing. `None` if a scalar is in the way.
pub fn value_at<'v>(value: &'v mut Value, path: &[&str]) -> Option<&'v mut Value> {
    path.iter().try_fold(value, |value, &part| {
        if value.is_null() {
            *value = if part == "0" { json!([]) } else { json!({}) };
        }
        match value {
            Value::Object(fields) => Some(fields.entry(part).or_insert(Value::Null)),
            Value::Array(items) => {
                let index = part.parse().ok()?;
                if index == items.len() {
                    items.push(Value::Null);
                }
                items.get_mut::<usize>(index)
            }
            _ => None,
        }
    })
}

fn pointer(path: &[&str]) -> String {
    path.iter()
        .flat_map(|part| ["/".into(), part.replace('~', "~0").replace('/', "~1")])
        .collect()
}

fn block(path: &[&str], text: &str, indent: usize) -> String {
    let pad = " ".repeat(indent);
    match path {
        [] => format!("{pad}{}", scalar(text)),
        ["0", rest @ ..] => format!("{pad}- {}", block(rest, text, indent + 2).trim_start()),
        [key] => format!("{pad}{}: {}", scalar(key), scalar(text)),
        [key, rest @ ..] => format!("{pad}{}:\n{}", scalar(key), block(rest, text, indent + 2)),
    }
}

fn flow(path: &[&str], text: &str) -> String {
    match path {
        [] => scalar(text),
        ["0", rest @ ..] => format!("[{}]", flow(rest, text)),
        [key, rest @ ..] => format!("{{{}: {}}}", scalar(key), flow(rest, text)),
    }
}

/// A string as YAML. It is left unquoted only where neither YAML 1.1 nor 1.2 could read
/// anything but a string.
fn scalar(text: &str) -> String {
    const WORDS: [&str; 11] = [
        "y", "n", "yes", "no", "on", "off", "true", "false", "null", "nan", "inf",
    ];
    let is_word = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && !WORDS.contains(&&*text.to_ascii_lowercase());
    let is_version =
        text.starts_with(|c: char| c.is_ascii_digit()) && text.matches('.').count() >= 2;
    let is_tame = text
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "._-/:".contains(c))
        && !text.ends_with(':');
    if is_tame && (is_word || is_version) {
        text.into()
    } else {
        json!(text).to_string()
    }
}

//! Replaces a list of flat mappings. An item that stays keeps its text and its comments.

use std::ops::Range;

use serde_json::Value;

use super::outline::{Node, Shape, outline};
use super::{Document, Error, descend, read, scalar, value_at};

impl Document {
    /// Makes the list at `path` hold `items`, which the field `id` tells apart. The mapping that
    /// holds the list must exist. An item that changes keeps the comments above it.
    pub fn set_list(&mut self, path: &[&str], id: &str, items: &[Value]) -> Result<(), Error> {
        let entangled = || Error::Entangled(path.join("."));
        let mut wanted = self.value.clone();
        let list = value_at(&mut wanted, path).ok_or_else(entangled)?;
        let old = list.as_array().cloned().unwrap_or_default();
        if old == items {
            return Ok(());
        }
        *list = items.into();
        let root = outline(&self.text).ok_or_else(entangled)?;
        let (range, new) = match descend(&root, path) {
            (node, Some(key), []) => self.replace_list(node, key, &old, id, items),
            (parent, _, [name]) => self.add_list(parent, name, items),
            _ => None,
        }
        .ok_or_else(entangled)?;
        let mut edited = self.text.clone();
        edited.replace_range(range, &new);
        if read(&edited).as_ref() != Ok(&wanted) {
            return Err(entangled());
        }
        (self.text, self.value) = (edited, wanted);
        Ok(())
    }

    fn add_list(&self, parent: &Node, name: &str, items: &[Value]) -> Option<Splice> {
        let Shape::Collection {
            is_flow, children, ..
        } = &parent.shape
        else {
            return None;
        };
        if *is_flow {
            let end = children.last()?.span.end;
            return Some((end..end, format!(", {name}: {}", flow(items))));
        }
        let column = self.column(children.first()?.span.start);
        let lines = format!(
            "{}{name}:\n{}",
            " ".repeat(column),
            block(items, column + 2)
        );
        Some(self.after_line(parent.span.end, &lines))
    }

    fn replace_list(
        &self,
        node: &Node,
        key: &Node,
        old: &[Value],
        id: &str,
        items: &[Value],
    ) -> Option<Splice> {
        let children = match &node.shape {
            Shape::Collection {
                is_flow: false,
                children,
                ..
            } => children,
            _ if node.span.is_empty() => {
                let lines = block(items, self.column(key.span.start) + 2);
                return Some(self.after_line(node.span.end, &lines));
            }
            _ => return Some((node.span.clone(), flow(items))),
        };
        // Each old item's text starts with the line break before its comments.
        let line_end = |at| self.after_line(at, "").0.start;
        let (first, mut texts) = (line_end(key.span.end), Vec::new());
        let mut start = first;
        for child in children {
            let dash = self.text[..child.span.start].rfind('-')?;
            let end = line_end(child.span.end);
            texts.push((start, dash, end));
            start = end;
        }
        if items.is_empty() {
            let colon = key.span.end + self.text[key.span.end..].find(':')? + 1;
            return Some((colon..start, format!(" []{}", self.text.get(colon..first)?)));
        }
        let column = self.column(texts.first()?.1);
        let mut new = String::new();
        for item in items {
            let fresh = self.after_line(0, &block(std::slice::from_ref(item), column));
            let same = old.iter().position(|existing| existing == item);
            let same_id = same.or(old.iter().position(|existing| existing[id] == item[id]));
            match same_id.and_then(|index| texts.get(index)) {
                Some(&(start, _, end)) if same.is_some() => new += self.text.get(start..end)?,
                Some(&(start, dash, _)) => {
                    new += self.text.get(start..dash)?;
                    new += fresh.1.trim_start();
                }
                None => new += &fresh.1,
            }
        }
        Some((first..start, new))
    }
}

/// The bytes to replace, and with what.
type Splice = (Range<usize>, String);

fn fields(item: &Value) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), scalar);
    let fields = item.as_object().into_iter().flatten();
    Vec::from_iter(fields.map(|(key, value)| format!("{}: {}", scalar(key), text(value))))
}

fn block(items: &[Value], column: usize) -> String {
    let pad = " ".repeat(column);
    let lines = |item| format!("{pad}- {}", fields(item).join(&format!("\n{pad}  ")));
    Vec::from_iter(items.iter().map(lines)).join("\n")
}

fn flow(items: &[Value]) -> String {
    let items = (items.iter()).map(|item| format!("{{{}}}", fields(item).join(", ")));
    format!("[{}]", Vec::from_iter(items).join(", "))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn edited(text: &str, items: &[(&str, i32)]) -> Result<String, Error> {
        let items = Vec::from_iter(items.iter().map(|(id, n)| json!({"id": id, "n": n})));
        let mut document = Document::parse(text.as_bytes())?;
        document.set_list(&["a", "list"], "id", &items)?;
        Ok(String::from_utf8(document.into_bytes()).unwrap())
    }

    #[test]
    fn a_list_is_written_in_the_style_around_it() {
        let written = "a:\n  list:\n    - id: x\n      \"n\": 1\n";
        for (before, after) in [
            ("a:\n  list:\n", written),
            ("a:\n  list:\n    - id: z\n", written),
            (
                "a:\r\n  b: 1 # one\r\nc: 2",
                "a:\r\n  b: 1 # one\r\n  list:\r\n    - id: x\r\n      \"n\": 1\r\nc: 2",
            ),
            ("a: {b: 1}\n", "a: {b: 1, list: [{id: x, \"n\": 1}]}\n"),
            (
                "a:\n  list: [] # c\n",
                "a:\n  list: [{id: x, \"n\": 1}] # c\n",
            ),
        ] {
            assert_eq!(edited(before, &[("x", 1)]).unwrap(), after);
        }
    }

    #[test]
    fn comments_stay_with_their_items() {
        let before = "a:\n  list: # all\n  # p\n  - {id: p, 'n': 1} # same\n\n  # q\n  - id: q\n  # r\n  - id: r\n  # end\n";
        assert_eq!(
            edited(before, &[("p", 1), ("q", 2)]).unwrap(),
            "a:\n  list: # all\n  # p\n  - {id: p, 'n': 1} # same\n\n  # q\n  - id: q\n    \"n\": 2\n  # end\n"
        );
        assert_eq!(
            edited(before, &[]).unwrap(),
            "a:\n  list: [] # all\n  # end\n"
        );
    }

    #[test]
    fn a_list_that_others_alias_is_refused() {
        let refused = edited("a: &a\n  list: []\nb: *a\n", &[("x", 1)]);
        assert_eq!(refused, Err(Error::Entangled("a.list".into())));
    }
}

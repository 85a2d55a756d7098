//! Where each value of a YAML document stands in its text.

use std::ops::Range;

use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, StructureStyle};

/// A value, and its bytes without any anchor or tag before it.
pub(super) struct Node {
    pub span: Range<usize>,
    pub shape: Shape,
}

pub(super) enum Shape {
    Scalar {
        text: String,
        style: ScalarStyle,
        is_anchored: bool,
    },
    Alias,
    /// A mapping's keys and values alternate.
    Collection {
        is_mapping: bool,
        is_flow: bool,
        children: Vec<Node>,
    },
}

impl Node {
    pub(super) fn text(&self) -> Option<&str> {
        match &self.shape {
            Shape::Scalar { text, .. } => Some(text),
            _ => None,
        }
    }
}

/// The first document's root. The text must have been parsed before, which bounds its depth.
pub(super) fn outline(yaml: &str) -> Option<Node> {
    let mut open: Vec<Node> = Vec::new();
    for event in Parser::new_from_str(yaml) {
        let (event, span) = event.ok()?;
        let span = span.byte_range()?;
        let node = match event {
            Event::Scalar(text, style, anchor, _) => {
                // A block scalar's span runs on to the next token.
                let end = span.start + yaml.get(span.clone())?.trim_end().len();
                let shape = Shape::Scalar {
                    text: text.into_owned(),
                    style,
                    is_anchored: anchor != 0,
                };
                Node {
                    span: span.start..end,
                    shape,
                }
            }
            Event::Alias(_) => Node {
                span,
                shape: Shape::Alias,
            },
            Event::MappingStart(style, ..) | Event::SequenceStart(style, ..) => {
                let is_mapping = matches!(event, Event::MappingStart(..));
                let is_flow = style == StructureStyle::Flow;
                open.push(Node {
                    span,
                    shape: Shape::Collection {
                        is_mapping,
                        is_flow,
                        children: Vec::new(),
                    },
                });
                continue;
            }
            Event::MappingEnd | Event::SequenceEnd => {
                let mut node = open.pop()?;
                node.span.end = match &node.shape {
                    Shape::Collection {
                        is_flow: false,
                        children,
                        ..
                    } => children.last()?.span.end,
                    _ => span.start + 1,
                };
                node
            }
            _ => continue,
        };
        match open.last_mut() {
            Some(Node {
                shape:
                    Shape::Collection {
                        is_mapping,
                        children,
                        ..
                    },
                ..
            }) => {
                let key = children
                    .last()
                    .filter(|_| *is_mapping && children.len() % 2 == 1);
                children.push(placed(node, key, yaml)?);
            }
            _ => return Some(node),
        }
    }
    None
}

/// Puts a value that was left out right after its key's colon.
fn placed(mut node: Node, key: Option<&Node>, yaml: &str) -> Option<Node> {
    let is_omitted = matches!(&node.shape, Shape::Scalar { text, style: ScalarStyle::Plain, .. }
        if text.is_empty() || yaml.get(node.span.clone()) != Some(text) && text == "~");
    if let Some(key) = key.filter(|_| is_omitted) {
        let after = key.span.end + yaml.get(key.span.end..)?.find(':').map_or(0, |at| at + 1);
        node.span = after..after;
    }
    Some(node)
}

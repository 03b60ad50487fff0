//! A document that knows its lines.

use std::{collections::BTreeMap, rc::Rc};

use serde_json::Value;

use super::scalar::Scalar;

#[derive(Clone)]
pub struct Node {
    pub line: u64,
    /// An alias shares it with its anchor.
    pub content: Rc<Content>,
}

pub enum Content {
    /// Each with the line of its key.
    Fields(BTreeMap<String, (u64, Node)>),
    List(Vec<Node>),
    Scalar(Scalar),
}

/// The line of a field such as `spec.keep[2]`, or of as much of it as there is.
pub fn line_of(object: &Node, field: &str) -> u64 {
    let (mut node, mut line) = (object, object.line);
    for step in field.split(['.', '[']) {
        let next = match (&*node.content, step.strip_suffix(']').and_then(|index| index.parse::<usize>().ok())) {
            (Content::List(items), Some(index)) => items.get(index).map(|item| (item.line, item)),
            _ => node.field(step),
        };
        let Some(next) = next else { break };
        (line, node) = next;
    }
    line
}

/// The objects in a document, each also as JSON. The items of the API's own lists get their apiVersion and kind from the
/// list.
pub fn objects(node: &Node) -> Vec<(&Node, Value)> {
    let text = |name| node.field(name).and_then(|(_, field)| field.to_json().as_str().map(String::from));
    let is_named = node.field("metadata").is_some_and(|(_, metadata)| metadata.field("name").is_some());
    match (&*node.content, node.field("items")) {
        (Content::List(items), _) => items.iter().flat_map(objects).collect(),
        (_, Some((_, items))) if !is_named && node.field("spec").is_none() => {
            let kind = text("kind")
                .and_then(|kind| Some(kind.strip_suffix("List")?.to_owned()))
                .filter(|kind| !kind.is_empty());
            let mut items = objects(items);
            for (item, kind) in items.iter_mut().filter_map(|(_, item)| item.as_object_mut().zip(kind.as_deref())) {
                item.entry("apiVersion").or_insert_with(|| text("apiVersion").into());
                item.entry("kind").or_insert_with(|| kind.into());
            }
            items
        }
        (Content::Scalar(Scalar::Null), _) => Vec::new(),
        _ => vec![(node, node.to_json())],
    }
}

impl Node {
    fn field(&self, name: &str) -> Option<(u64, &Node)> {
        let Content::Fields(fields) = &*self.content else { return None };
        fields.get(name).map(|(line, value)| (*line, value))
    }

    fn to_json(&self) -> Value {
        match &*self.content {
            Content::Fields(fields) => fields.iter().map(|(name, (_, field))| (name, field.to_json())).collect(),
            Content::List(items) => items.iter().map(Self::to_json).collect(),
            Content::Scalar(scalar) => scalar.to_json().unwrap_or_default(),
        }
    }
}

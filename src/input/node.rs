//! A document that knows its lines.

use std::{collections::BTreeMap, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, SeqAccess, Visitor},
};
use serde_json::Value;
use serde_saphyr::Spanned;

pub enum Node {
    Fields(BTreeMap<String, (u64, Spanned<Node>)>),
    List(Vec<Spanned<Node>>),
    Scalar(Value),
}

/// The line of a field such as `spec.keep[2]`, or of as much of it as there is.
pub fn line_of(object: &Spanned<Node>, field: &str) -> u64 {
    let (mut node, mut line) = (object, object.referenced.line());
    for step in field.split(['.', '[']) {
        let next = match (&node.value, step.strip_suffix(']').and_then(|index| index.parse::<usize>().ok())) {
            (Node::List(items), Some(index)) => items.get(index).map(|item| (item.referenced.line(), item)),
            (fields, _) => fields.field(step),
        };
        let Some(next) = next else { break };
        (line, node) = next;
    }
    line
}

/// The objects in a document, each also as JSON. The items of the API's own lists get their apiVersion and kind from the
/// list.
pub fn objects(node: &Spanned<Node>) -> Vec<(&Spanned<Node>, Value)> {
    let text = |name| node.value.field(name).and_then(|(_, field)| field.value.to_json().as_str().map(String::from));
    let is_named = node.value.field("metadata").is_some_and(|(_, metadata)| metadata.value.field("name").is_some());
    match (&node.value, node.value.field("items")) {
        (Node::List(items), _) => items.iter().flat_map(objects).collect(),
        (_, Some((_, items))) if !is_named && node.value.field("spec").is_none() => {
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
        (Node::Scalar(Value::Null), _) => Vec::new(),
        (object, _) => vec![(node, object.to_json())],
    }
}

impl Node {
    pub fn field(&self, name: &str) -> Option<(u64, &Spanned<Node>)> {
        let Self::Fields(fields) = self else { return None };
        fields.get(name).map(|(line, value)| (*line, value))
    }

    pub fn to_json(&self) -> Value {
        match self {
            Self::Fields(fields) => fields.iter().map(|(name, (_, field))| (name, field.value.to_json())).collect(),
            Self::List(items) => items.iter().map(|item| item.value.to_json()).collect(),
            Self::Scalar(value) => value.clone(),
        }
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NodeVisitor)
    }
}

struct NodeVisitor;

macro_rules! visit_scalars {
    ($($method:ident: $type:ty),*) => {$(
        fn $method<E>(self, value: $type) -> Result<Node, E> {
            Ok(Node::Scalar(value.into()))
        }
    )*};
}

impl<'de> Visitor<'de> for NodeVisitor {
    type Value = Node;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a value that JSON can hold")
    }

    visit_scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Node, E> {
        Ok(Node::Scalar(Value::Null))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Node, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Node::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Node, A::Error> {
        let mut fields = BTreeMap::new();
        while let Some((name, value)) = map.next_entry::<Spanned<String>, _>()? {
            fields.insert(name.value, (name.referenced.line(), value));
        }
        Ok(Node::Fields(fields))
    }
}

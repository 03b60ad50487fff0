//! The FieldsV1 encoding: nested objects, in which `"."` marks a member that also has children.

use std::fmt;

use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{Error, MapAccess, Visitor},
    ser::SerializeMap,
};
use serde_json::value::RawValue;

use super::{Element, FieldSet};

impl FieldSet {
    /// Reads FieldsV1. Refuses what it does not understand, where the server would silently drop it.
    pub fn parse(json: &str) -> Result<Self, serde_json::Error> {
        let Node(set) = serde_json::from_str(json)?;
        Ok(Self { member: false, ..set })
    }
}

/// By way of its text, so that what it is nested in doesn't count towards the limit on depth.
impl<'de> Deserialize<'de> for FieldSet {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::parse(Box::<RawValue>::deserialize(deserializer)?.get()).map_err(D::Error::custom)
    }
}

struct Node(FieldSet);

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(NodeVisitor)
    }
}

struct NodeVisitor;

impl<'de> Visitor<'de> for NodeVisitor {
    type Value = Node;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Node, A::Error> {
        let mut member = false;
        let mut children = Vec::new();
        while let Some((key, Node(child))) = map.next_entry::<String, Node>()? {
            if key == "." && child.is_leaf() {
                member = true;
            } else {
                let element = Element::from_wire(&key).ok_or_else(|| A::Error::custom("a key of an unknown form"))?;
                children.push((element, child));
            }
        }
        Ok(Node(FieldSet::node(member || children.is_empty(), children)))
    }
}

impl Serialize for FieldSet {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        if self.member && !self.is_leaf() {
            map.serialize_entry(".", Self::empty())?;
        }
        for (element, child) in self.children() {
            map.serialize_entry(&element.to_wire(), child)?;
        }
        map.end()
    }
}

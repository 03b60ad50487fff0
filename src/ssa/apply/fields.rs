//! The fields that an apply of a value owns, and those that a live object has.

use serde_json::Value;

use crate::ssa::{Element, FieldSet, KindModel, Node, Parts, Path};

/// The metadata that no one owns. An export from a cluster has some of it.
pub const UNOWNED_METADATA: [&str; 8] =
    ["name", "namespace", "creationTimestamp", "generation", "managedFields", "resourceVersion", "selfLink", "uid"];

/// What an apply to the resource itself could own in a live object at `api_version`. `None` with no schema.
pub fn ownable_fields(kind: &KindModel, api_version: &str, object: &Value) -> Option<FieldSet> {
    let of_the_server =
        UNOWNED_METADATA.iter().chain(&["deletionTimestamp", "deletionGracePeriodSeconds", "generateName"]);
    let of_the_server: FieldSet = (of_the_server.map(|name| Path::of_fields(&["metadata", name])))
        .chain(["apiVersion", "kind", "metadata"].map(|name| Path::of_fields(&[name])))
        .collect();
    let (fields, status) = (field_set(kind.schema(api_version)?.root(), object), kind.out_of_reach(""));
    let in_reach =
        fields.map(false, |top, part| if Some(top) == status.as_ref() { FieldSet::default() } else { part.clone() });
    Some(in_reach.difference(&of_the_server))
}

pub fn field_set(node: Node<'_>, value: &Value) -> FieldSet {
    walk(node, value, false)
}

/// A list item or a map key is owned itself, besides what is in it. A declared field with parts is so only if it is
/// null or an empty map.
fn walk(node: Node<'_>, value: &Value, is_owned_itself: bool) -> FieldSet {
    match node.parts(value) {
        Parts::None => FieldSet::node(true, []),
        Parts::Fields => {
            let fields = value.as_object().into_iter().flatten().filter_map(|(name, field)| {
                let is_empty = field.is_null() || field.as_object().is_some_and(|map| map.is_empty());
                Some((Element::field(name), walk(node.field(name)?, field, is_empty || !node.declares(name))))
            });
            FieldSet::node(is_owned_itself, fields)
        }
        Parts::Items => {
            let items = value.as_array().into_iter().flatten();
            FieldSet::node(
                is_owned_itself,
                items.filter_map(|item| Some((node.element_of(item)?, walk(node.item(), item, true)))),
            )
        }
    }
}

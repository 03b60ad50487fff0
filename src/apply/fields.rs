//! The fields that an apply of a value owns.

use serde_json::Value;

use crate::{
    fieldset::{Element, FieldSet},
    schema::{Node, Parts},
};

pub(super) fn field_set(node: Node<'_>, value: &Value) -> FieldSet {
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

//! The fields that an apply of a value owns, and those that a live object has.

use std::sync::LazyLock;

use serde_json::Value;

use super::merge::{counterparts, keyed};
use crate::ssa::{Element, FieldSet, KindModel, Node, Parts, Path};

/// The metadata that the server sets, and for which it ignores what a manifest says.
pub const SERVERS_METADATA: [&str; 3] = ["creationTimestamp", "generation", "selfLink"];
/// The metadata that tells which object is meant, and in which state.
const IDENTITY: [&str; 5] = ["name", "namespace", "uid", "resourceVersion", "managedFields"];
/// Every apply sends the name, though no entry says so. That keeps `.metadata` from being pruned.
pub(super) static ALWAYS_SENT: LazyLock<FieldSet> =
    LazyLock::new(|| FieldSet::from_iter([Path::of_fields(&["metadata", "name"])]));

/// What an apply to the resource itself could own in a live object at `api_version`. `None` with no schema.
pub fn ownable_fields(kind: &KindModel, api_version: &str, object: &Value) -> Option<FieldSet> {
    let never_sent = ["deletionTimestamp", "deletionGracePeriodSeconds", "generateName"];
    let never_sent = FieldSet::from_iter(never_sent.map(|name| Path::of_fields(&["metadata", name])));
    Some(ownable(kind, &field_set(kind.schema(api_version)?.root(), object)).difference(&never_sent))
}

/// Without what the server keeps out of the entries of the resource itself.
pub(super) fn ownable(kind: &KindModel, fields: &FieldSet) -> FieldSet {
    static NEVER_OWNED: LazyLock<FieldSet> = LazyLock::new(|| {
        let metadata = SERVERS_METADATA.iter().chain(&IDENTITY).map(|name| Path::of_fields(&["metadata", name]));
        metadata.chain(["apiVersion", "kind", "metadata"].map(|name| Path::of_fields(&[name]))).collect()
    });
    kind.within_reach(fields, "").difference(&NEVER_OWNED)
}

/// Takes out of a manifest what `ownable` takes out of a set.
pub(super) fn strip(kind: &KindModel, manifest: &mut Value) {
    let Some(fields) = manifest.as_object_mut() else { return };
    fields.retain(|name, _| name != "apiVersion" && name != "kind" && !(kind.has_status && name == "status"));
    if let Some(Value::Object(metadata)) = fields.get_mut("metadata") {
        metadata.retain(|name, _| !SERVERS_METADATA.contains(&name.as_str()) && !IDENTITY.contains(&name.as_str()));
        if metadata.is_empty() {
            fields.remove("metadata");
        }
    }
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
            let items = keyed(node, value.as_array().map_or(&[], Vec::as_slice));
            // Items that share a key are owned as one, with nothing beneath.
            let owned = |item: Option<&Value>| item.map_or(FieldSet::node(true, []), |it| walk(node.item(), it, true));
            let items = counterparts(&items).into_iter().filter_map(|(key, item)| Some((key?, owned(item))));
            FieldSet::node(is_owned_itself, items)
        }
    }
}

//! An apply without force conflicts wherever it changes or adds something that another entry owns.

use std::{collections::BTreeSet, sync::LazyLock};

use serde::Serialize;
use serde_json::Value;

use super::{
    fields::field_set,
    merge::{counterparts, keyed},
};
use crate::{
    common::text::printable,
    ssa::{Element, Entry, FieldSet, Node, Parts, Path, Schema},
};

/// kubectl's copy of the manifest, by which client-side apply prunes.
pub static LAST_APPLIED: LazyLock<Path> =
    LazyLock::new(|| Path::of_fields(&["metadata", "annotations", LAST_APPLIED_KEY]));
pub const LAST_APPLIED_KEY: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// As JSON it is a public format.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Conflict {
    pub path: Path,
    pub manager: String,
}

/// `result` is the object after the merge and the prune, and `others` are all entries but the applier's own.
pub fn conflicts(schema: &Schema, applier: &str, live: &Value, result: &Value, others: &[Entry]) -> Vec<Conflict> {
    let mut changed = changes(schema.root(), Some(live), result);
    if applier == "kubectl" {
        changed = changed.difference(&as_last_applied(schema.root(), live));
    }
    let conflicts = others.iter().flat_map(|other| {
        let paths = schema.fold(&other.fields).intersection(&changed).paths();
        paths.into_iter().map(|path| Conflict { path, manager: printable(&other.manager).into_owned() })
    });
    conflicts.collect::<BTreeSet<_>>().into_iter().collect()
}

/// The fields that are still as client-side apply set them. The server lets the manager `kubectl` take those over.
fn as_last_applied(root: Node<'_>, live: &Value) -> FieldSet {
    let last_applied = LAST_APPLIED.value_in(live).and_then(|json| serde_json::from_str(json.as_str()?).ok());
    last_applied
        .map_or_else(FieldSet::default, |last| field_set(root, &last).difference(&changes(root, Some(live), &last)))
}

/// What is new or has another value. A removal is no conflict.
pub fn changes(node: Node<'_>, old: Option<&Value>, new: &Value) -> FieldSet {
    let has_parts = |value: &Value| {
        value.as_object().is_some_and(|map| !map.is_empty()) || value.as_array().is_some_and(|list| !list.is_empty())
    };
    let parts = node.parts(new);
    if parts == Parts::None || !(has_parts(new) || old.is_some_and(|old| node.parts(old) == parts && has_parts(old))) {
        return FieldSet::node(old.is_none_or(|old| !is_same(old, new)), []);
    }
    let old_items = counterparts(&keyed(node, old.and_then(Value::as_array).map_or(&[], Vec::as_slice)));
    // Items that share a key come from the live object as they were, since a manifest can't have such.
    let items =
        counterparts(&keyed(node, new.as_array().map_or(&[], Vec::as_slice))).into_iter().filter_map(|(key, item)| {
            let changes = changes(node.item(), old_items.get(&key).copied().flatten(), item?);
            Some((key?, changes))
        });
    let fields = new.as_object().into_iter().flatten().map(|(name, field)| {
        let element = Element::field(name);
        let changes = changes(node.child(&element), old.and_then(|old| old.get(name)), field);
        (element, changes)
    });
    FieldSet::node(old.is_none_or(|old| node.parts(old) != parts), fields.chain(items))
}

/// To the server, 1 and 1.0 are the same.
fn is_same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => a.as_f64() == b.as_f64(),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same(a, b)),
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(name, a)| b.get(name).is_some_and(|b| is_same(a, b)))
        }
        _ => a == b,
    }
}

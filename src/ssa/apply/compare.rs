//! The server's comparison of an object before and after a write, by which fields change their owners.

use serde_json::Value;

use crate::ssa::{FieldSet, Node, Parts, changes::pair_parts};

#[derive(Default)]
pub struct Comparison {
    /// What is new or has another value. An apply conflicts with whoever else owns any of it.
    pub set: FieldSet,
    /// It leaves every entry, with no conflict.
    pub removed: FieldSet,
}

/// `None` is a field that is absent, which here is not the same as null.
pub fn compare(node: Node<'_>, old: Option<&Value>, new: Option<&Value>) -> Comparison {
    if old.zip(new).is_some_and(|(old, new)| is_same(old, new)) {
        return Comparison::default();
    }
    let [old_parts, new_parts] = [old, new].map(|side| side.and_then(|value| node.parts_of(value)).unwrap_or_default());
    let is_owned_whole = [old, new].into_iter().flatten().any(|value| node.parts(value) == Parts::None);
    let is_one_value = is_owned_whole || (old_parts.is_empty() && new_parts.is_empty());

    let mut set = Vec::new();
    let mut removed = Vec::new();
    for (element, sides) in pair_parts(&old_parts, &new_parts) {
        let part = compare_part(node.child(element), &sides.before, &sides.after);
        set.push((element.clone(), part.set));
        removed.push((element.clone(), part.removed));
    }
    let is_set = new.is_some() && (old.is_none() || is_one_value);
    Comparison { set: FieldSet::node(is_set, set), removed: FieldSet::node(old.is_some() && new.is_none(), removed) }
}

/// List items that share a key count as one value, and as another thing than a single item with that key.
fn compare_part(node: Node<'_>, old: &[&Value], new: &[&Value]) -> Comparison {
    let itself = FieldSet::node(true, []);
    match (old, new) {
        ([_, _, ..], [_, _, ..]) => {
            let is_unchanged = old.len() == new.len() && old.iter().zip(new).all(|(old, new)| is_same(old, new));
            Comparison { set: FieldSet::node(!is_unchanged, []), removed: FieldSet::default() }
        }
        ([_, _, ..], _) => Comparison { removed: itself, ..compare(node, None, new.first().copied()) },
        (_, [_, _, ..]) => Comparison { set: itself, ..compare(node, old.first().copied(), None) },
        _ => compare(node, old.first().copied(), new.first().copied()),
    }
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

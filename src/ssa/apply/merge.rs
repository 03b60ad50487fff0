//! Merges a manifest into the live object. That never removes anything: null or an empty list leaves the parts alone.

use std::collections::HashMap;

use serde_json::Value;

use crate::ssa::{Element, Node, Parts};

/// `live` is null where the object has nothing.
pub fn merge(node: Node<'_>, live: &Value, sent: &Value) -> Value {
    match (node.parts(sent), live) {
        (Parts::Fields, Value::Object(live)) if !live.is_empty() => {
            let mut merged = live.clone();
            for (name, field) in sent.as_object().into_iter().flatten() {
                let live = live.get(name).unwrap_or(&Value::Null);
                merged.insert(name.clone(), merge(node.child(&Element::field(name)), live, field));
            }
            merged.into()
        }
        (Parts::Items, Value::Array(live)) if !live.is_empty() => {
            merge_items(node, live, sent.as_array().map_or(&[], Vec::as_slice)).into()
        }
        _ => sent.clone(),
    }
}

/// The manifest's items come in the manifest's order. Each other item keeps its place before the next shared one, as
/// far as that order allows. The order matters, since a change of it in a pod template starts a rollout.
fn merge_items(node: Node<'_>, live: &[Value], sent: &[Value]) -> Vec<Value> {
    let live = keyed(node, live);
    let sent = keyed(node, sent);
    let positions: HashMap<_, _> = sent.iter().enumerate().map(|(position, (key, _))| (key, position)).collect();
    let counterparts = counterparts(&live);
    let mut shared = (0..sent.len()).filter(|position| counterparts.contains_key(&sent[*position].0)).peekable();
    let mut merged = Vec::new();
    let mut unplaced = live.iter().peekable();
    for (position, (key, item)) in sent.iter().enumerate() {
        let next_shared = shared.peek().copied();
        while let Some((live_key, live_item)) = unplaced.peek() {
            match positions.get(live_key).copied() {
                None => merged.push((*live_item).clone()),
                // Its turn comes after the manifest's new items before it.
                turn if turn == next_shared && turn != Some(position) => break,
                turn if turn == next_shared || next_shared.is_none() => {
                    unplaced.next();
                    break;
                }
                // The manifest puts it elsewhere.
                Some(_) => {}
            }
            unplaced.next();
        }
        merged.push(merge(node.item(), counterparts.get(key).copied().flatten().unwrap_or(&Value::Null), item));
        shared.next_if_eq(&position);
    }
    merged.extend(unplaced.filter(|(key, _)| !positions.contains_key(key)).map(|(_, item)| (*item).clone()));
    merged
}

pub(super) fn keyed<'a>(node: Node<'_>, items: &'a [Value]) -> Vec<(Option<Element>, &'a Value)> {
    items.iter().map(|item| (node.element_of(item), item)).collect()
}

/// The item with each key, or `None` if several have it. An apply replaces those by its own, and merges with none.
pub(super) fn counterparts<'a>(items: &[(Option<Element>, &'a Value)]) -> HashMap<Option<Element>, Option<&'a Value>> {
    let mut by_key = HashMap::new();
    for (key, item) in items {
        by_key.entry(key.clone()).and_modify(|one| *one = None).or_insert(Some(*item));
    }
    by_key
}

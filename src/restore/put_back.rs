//! Copies one lost value from a backup into an object, with the parents that it needs and at its old place.

use serde_json::Value;

use super::losses::{Loss, present};
use crate::{
    apply,
    fieldset::{Element, Path},
    ownership::Entries,
};

pub fn put_back(object: &mut Value, Loss { path, saved }: &Loss, entries: &Entries) {
    let replaces_a_default = present(path, object).is_some();
    copy(object, saved, path.elements());
    // What the server has filled in beside a default may clash with the old value, as `rollingUpdate` does with `Recreate`.
    let parent = path.parent();
    if let (true, Some(old)) = (replaces_a_default, present(&parent, saved).and_then(Value::as_object)) {
        let now = present(&parent, object).and_then(Value::as_object).into_iter().flat_map(|fields| fields.keys());
        let new = now.filter(|name| !old.contains_key(*name)).map(|name| parent.join(Element::field(name)));
        let unowned: Vec<Path> =
            new.filter(|path| entries.iter().all(|entry| entry.fields.at(path).is_empty())).collect();
        apply::remove(object, &unowned.into_iter().collect());
    }
}

fn copy(target: &mut Value, source: &Value, path: &[Element]) {
    let Some((element, rest)) = path.split_first() else { return *target = source.clone() };
    match (element, source) {
        (Element::Field(name), Value::Object(fields)) if target.is_object() || target.is_null() => {
            fields.get(&**name).into_iter().for_each(|field| copy(&mut target[&**name], field, rest));
        }
        (_, Value::Array(old)) if target.is_array() || target.is_null() => {
            let mut items = if let Value::Array(items) = target.take() { items } else { Vec::new() };
            if let Some(&was_at) = element.positions_in(old).first() {
                let at = element.positions_in(&items).first().copied().unwrap_or_else(|| {
                    let at = old_place(element, old, was_at, &items);
                    items.insert(at, element.key_fields().into());
                    at
                });
                copy(&mut items[at], &old[was_at], rest);
            }
            *target = items.into();
        }
        _ => {}
    }
}

/// After the nearest of the items that were before it, or else first.
fn old_place(element: &Element, old: &[Value], was_at: usize, items: &[Value]) -> usize {
    let mut earlier = old[..was_at].iter().rev().filter_map(|item| element.sibling(item));
    earlier.find_map(|sibling| sibling.positions_in(items).last().copied()).map_or(0, |position| position + 1)
}

//! Where two states of an object differ, with list items named by their keys.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::ssa::{Element, FieldSet, Node, Path, Schema};

/// The paths outside `except` at which the two differ. A list whose items change their order is named itself.
pub fn differences(schema: &Schema, before: &Value, after: &Value, except: &FieldSet) -> Vec<Path> {
    let mut walk = Walk { schema, except, found: Vec::new() };
    walk.compare(&Path::default(), schema.root(), before, after);
    walk.found
}

struct Walk<'a> {
    schema: &'a Schema,
    except: &'a FieldSet,
    found: Vec<Path>,
}

/// One step leads to several values where a list has duplicate keys.
#[derive(Default)]
struct Sides<'v> {
    before: Vec<&'v Value>,
    after: Vec<&'v Value>,
}

impl Walk<'_> {
    fn compare(&mut self, path: &Path, node: Node<'_>, before: &Value, after: &Value) {
        if before == after || self.except.covers(path) {
            return;
        }
        let (Some(old), Some(new)) = (parts(node, before), parts(node, after)) else {
            return self.found.push(path.clone());
        };
        // A struct or an item that comes or goes is one difference, unless an excepted path leads into it.
        let is_collection = before.is_array() || after.is_array() || self.schema.is_map(path);
        let comes_or_goes = before.is_null() || after.is_null();
        if comes_or_goes && !is_collection && self.except.at(path).is_empty() {
            return self.found.push(path.clone());
        }
        let mut by_step = BTreeMap::<&Element, Sides<'_>>::new();
        for (element, part) in &old {
            by_step.entry(element).or_default().before.push(part);
        }
        for (element, part) in &new {
            by_step.entry(element).or_default().after.push(part);
        }
        let stays = |element: &&Element| by_step[element].before.len() == by_step[element].after.len();
        let old_order = old.iter().map(|(element, _)| element).filter(stays);
        let new_order = new.iter().map(|(element, _)| element).filter(stays);
        if !old_order.eq(new_order) {
            self.found.push(path.clone());
        }
        // An item that is made to hold an excepted path must have its key.
        let key = path.elements().last().map(Element::key_fields).unwrap_or_default();
        for (element, sides) in by_step {
            if !matches!(element, Element::Field(name) if comes_or_goes && key.contains_key(&**name)) {
                self.compare_sides(&path.join(element.clone()), node.child(element), &sides);
            }
        }
    }

    fn compare_sides(&mut self, path: &Path, node: Node<'_>, Sides { before, after }: &Sides<'_>) {
        if before.len() <= 1 && after.len() <= 1 {
            let [before, after] = [before, after].map(|side| side.first().copied().unwrap_or(&Value::Null));
            self.compare(path, node, before, after);
        } else if before != after && !self.except.covers(path) {
            self.found.push(path.clone());
        }
    }
}

/// What is absent has no parts. `None` if the value is owned as a whole.
fn parts<'v>(node: Node<'_>, value: &'v Value) -> Option<Vec<(Element, &'v Value)>> {
    if value.is_null() { Some(Vec::new()) } else { node.parts_of(value) }
}

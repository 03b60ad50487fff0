//! What an apply removes. Which paths go follows from the entries alone, so it is known without reading the object.

use serde_json::Value;

use crate::ssa::{Element, FieldSet, Node, Parts, Schema};

/// The paths of the applier's entry, `last`, that go with all that is in them. `staying` is what it sends now,
/// together with every other entry.
pub fn pruned(schema: &Schema, last: &FieldSet, staying: &FieldSet) -> FieldSet {
    let [last, staying] = [last, staying].map(|set| schema.with_named_ancestors(&schema.fold(set)));
    walk(schema.root(), &last, &staying, Fate::Untouched)
}

/// The server takes out all that the applier had, and then puts back from the top down what someone still owns.
#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Untouched,
    PutBack,
    /// So nothing beneath it is put back either, whoever owns that.
    NotPutBack,
}

fn walk(node: Node<'_>, last: &FieldSet, staying: &FieldSet, parent: Fate) -> FieldSet {
    last.map(false, |element, last| {
        let staying = staying.child(element);
        let fate = match parent {
            Fate::Untouched if !last.is_member() => Fate::Untouched,
            Fate::Untouched | Fate::PutBack if staying.is_member() && keeps_its_key(node, element, staying) => {
                Fate::PutBack
            }
            _ => Fate::NotPutBack,
        };
        match fate {
            Fate::NotPutBack if last.is_member() => FieldSet::node(true, []),
            _ => walk(node.child(element), last, staying, fate),
        }
    })
}

/// A list item that is put back without a key field is no longer the same item, unless that field has its default.
fn keeps_its_key(list: Node<'_>, element: &Element, staying: &FieldSet) -> bool {
    if list.item().parts(&Value::Null) == Parts::None {
        return true;
    }
    let mut key = element.key_fields();
    let whole = key.len();
    key.retain(|name, _| staying.child(&Element::field(name)).is_member());
    key.len() == whole || list.element_of(&key.into()).as_ref() == Some(element)
}

/// A map or list that loses its last part becomes null, not empty.
pub fn remove(value: &mut Value, paths: &FieldSet) {
    let is_emptied = match value {
        Value::Object(fields) if !fields.is_empty() => {
            for (element, paths) in paths.children() {
                match element {
                    Element::Field(name) if paths.is_member() => drop(fields.remove(&**name)),
                    Element::Field(name) => fields.get_mut(&**name).into_iter().for_each(|field| remove(field, paths)),
                    _ => {}
                }
            }
            fields.is_empty()
        }
        Value::Array(items) if !items.is_empty() => {
            for (element, paths) in paths.children() {
                for position in element.positions_in(items).into_iter().rev() {
                    if paths.is_member() { drop(items.remove(position)) } else { remove(&mut items[position], paths) }
                }
            }
            items.is_empty()
        }
        _ => false,
    };
    if is_emptied {
        *value = Value::Null;
    }
}

//! What `prune` will remove, as far as the entries alone tell. So a migration can be planned from an object's metadata.

use serde_json::Value;

use super::fields::ALWAYS_SENT;
use crate::ssa::{Element, FieldSet, Node, Parts, Schema};

/// The paths of the applier's entry, `last`, that go with all that is in them. `staying` is what it sends now,
/// together with every other entry.
pub fn pruned(schema: &Schema, last: &FieldSet, staying: &FieldSet) -> FieldSet {
    let staying = staying.union(&ALWAYS_SENT);
    let [last, staying] = [last, &staying].map(|set| schema.with_named_ancestors(&schema.fold(set)));
    walk(schema.root(), &last, &staying, Step::Untouched)
}

/// The server takes out all that the applier had, and then puts back from the top down what someone still owns.
#[derive(Clone, Copy, PartialEq)]
enum Step {
    Untouched,
    PutBack,
    /// So nothing beneath it is put back either, whoever owns that.
    NotPutBack,
}

fn walk(node: Node<'_>, last: &FieldSet, staying: &FieldSet, parent: Step) -> FieldSet {
    last.map(false, |element, last| {
        let staying = staying.child(element);
        let step = match parent {
            Step::Untouched if !last.is_member() => Step::Untouched,
            Step::Untouched | Step::PutBack if staying.is_member() && keeps_its_key(node, element, staying) => {
                Step::PutBack
            }
            _ => Step::NotPutBack,
        };
        match step {
            Step::NotPutBack if last.is_member() => FieldSet::node(true, []),
            _ => walk(node.child(element), last, staying, step),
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

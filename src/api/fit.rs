//! Whether a path that a user wrote can match anything in a kind, and what was probably meant.

use super::{Pattern, Step};
use crate::{
    common::text::{self, some_of},
    ssa::{Element, KindModel, Layout, Node, Schema},
};

/// Why the pattern fits none of the kinds. `None` if it fits one, or if a kind has no schema to tell by.
pub fn misfit<'a>(pattern: &Pattern, kinds: impl IntoIterator<Item = &'a KindModel>) -> Option<String> {
    let mut misfits = Vec::new();
    for kind in kinds {
        kind.current_schema()?;
        for schema in kind.schemas.values() {
            misfits.push(misfit_in(schema, pattern)?);
        }
    }
    // The kind in which it got furthest is the one that was meant.
    let (_, advice) = misfits.into_iter().max()?;
    Some(advice.unwrap_or_else(|| "`ssa-migrator audit KIND/NAME` shows an object's paths".into()))
}

/// How many steps fit, and advice on the next.
fn misfit_in(schema: &Schema, pattern: &Pattern) -> Option<(usize, Option<String>)> {
    let mut reached = vec![schema.root()];
    for (fitting, step) in pattern.steps().iter().enumerate() {
        let mut next: Vec<_> = reached.iter().flat_map(|from| follow(*from, step)).collect();
        next.sort_by_key(|node| node.id());
        next.dedup_by_key(|node| node.id());
        if next.is_empty() {
            return Some((fitting, reached.iter().find_map(|from| advice(*from, step))));
        }
        reached = next;
    }
    None
}

fn follow<'a>(from: Node<'a>, step: &Step) -> Vec<Node<'a>> {
    match step {
        _ if from.layout() == Layout::Free => vec![from],
        Step::Exactly(element) => from.known_child(element).into_iter().collect(),
        Step::WithKeys(keys) => from.known_child(&Element::key(keys.clone())).into_iter().collect(),
        Step::Any => from.children(),
    }
}

fn advice(from: Node<'_>, step: &Step) -> Option<String> {
    match (from.layout(), step) {
        (Layout::Fields, Step::Exactly(Element::Field(name))) => {
            text::near_miss(name, from.declared_fields()).map(|meant| format!("did you mean {meant:?} for {name:?}?"))
        }
        (Layout::KeyedList(keys), _) => {
            let example = some_of(keys.iter().map(|key| format!("[{key}=...]")), 1);
            Some(format!("name a list's item by its key, as in {example}, or any item by [*]"))
        }
        (Layout::Set, _) => Some(r#"name a set's item as in [="value"], or any item by [*]"#.into()),
        (Layout::Atomic, _) => Some("it leads into a list or map that is owned as a whole; end the path there".into()),
        _ => None,
    }
}

//! Whether a path that a user wrote can match anything in a kind, and what was probably meant.

use std::collections::BTreeSet;

use super::{
    KindModel, Schema,
    shape::{ANY_SCALAR, Shape, ShapeId, UNTYPED},
};
use crate::{
    fieldset::{Element, Pattern, Step},
    text::{self, some_of},
};

/// Why the pattern fits none of the kinds. `None` if it fits one, or if a kind has no schema to tell by.
pub fn misfit<'a>(pattern: &Pattern, kinds: impl IntoIterator<Item = &'a KindModel>) -> Option<String> {
    let mut misfits = Vec::new();
    for kind in kinds {
        kind.current_schema()?;
        for schema in kind.schemas.values() {
            misfits.push(schema.misfit(pattern)?);
        }
    }
    // The kind in which it got furthest is the one that was meant.
    let (_, advice) = misfits.into_iter().max()?;
    Some(advice.unwrap_or_else(|| "`ssa-migrator audit KIND/NAME` shows an object's paths".into()))
}

impl Schema {
    /// How many steps fit, and advice on the next.
    fn misfit(&self, pattern: &Pattern) -> Option<(usize, Option<String>)> {
        let mut reached = BTreeSet::from([self.root]);
        for (fitting, step) in pattern.steps().iter().enumerate() {
            let next: BTreeSet<_> = reached.iter().flat_map(|from| self.follow(*from, step)).collect();
            if next.is_empty() {
                return Some((fitting, reached.iter().find_map(|from| self.advice(*from, step))));
            }
            reached = next;
        }
        None
    }

    fn follow(&self, from: ShapeId, step: &Step) -> Vec<ShapeId> {
        match (&self.shapes[from], step) {
            (Shape::Untyped, _) => vec![UNTYPED],
            (_, Step::Exactly(element)) => self.step(from, element).into_iter().collect(),
            (_, Step::WithKeys(keys)) => self.step(from, &Element::key(keys.clone())).into_iter().collect(),
            (Shape::Struct(fields, others), Step::Any) => fields.values().chain(others).copied().collect(),
            (Shape::Map(part) | Shape::KeyedList(_, part), Step::Any) => vec![*part],
            (Shape::Set(_), Step::Any) => vec![ANY_SCALAR],
            _ => Vec::new(),
        }
    }

    fn advice(&self, from: ShapeId, step: &Step) -> Option<String> {
        match (&self.shapes[from], step) {
            (Shape::Struct(fields, _), Step::Exactly(Element::Field(name))) => {
                text::near_miss(name, fields.keys().map(|name| &**name))
                    .map(|meant| format!("did you mean {meant:?} for {name:?}?"))
            }
            (Shape::KeyedList(keys, _), _) => {
                let example = some_of(keys.keys().map(|key| format!("[{key}=...]")), 1);
                Some(format!("name a list's item by its key, as in {example}, or any item by [*]"))
            }
            (Shape::Set(_), _) => Some(r#"name a set's item as in [="value"], or any item by [*]"#.into()),
            (Shape::AtomicList(_) | Shape::AtomicMap(_), _) => {
                Some("it leads into a list or map that is owned as a whole; end the path there".into())
            }
            _ => None,
        }
    }
}

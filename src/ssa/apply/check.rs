//! What the schema refuses in a manifest, before anything is merged.

use std::collections::HashSet;

use serde_json::Value;

use crate::{
    common::text,
    ssa::{Element, Node, Parts, Path},
};

/// It names a path, and never a value.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{path} {problem}")]
pub struct Refusal {
    path: Path,
    problem: String,
}

impl Refusal {
    fn here(problem: impl Into<String>) -> Self {
        Self { path: Path::default(), problem: problem.into() }
    }

    fn under(self, element: Element) -> Self {
        Self { path: [element].into_iter().chain(self.path.elements().iter().cloned()).collect(), ..self }
    }
}

pub fn check(node: Node<'_>, value: &Value) -> Result<(), Refusal> {
    if let Some(expected) = node.expected_instead_of(value) {
        return Err(Refusal::here(format!("must be {expected}")));
    }
    for (name, field) in value.as_object().into_iter().flatten() {
        let checked = node.field(name).ok_or_else(|| unknown_field(node, name)).and_then(|node| check(node, field));
        checked.map_err(|refusal| refusal.under(Element::field(name)))?;
    }
    let mut keys = HashSet::new();
    for (position, item) in value.as_array().into_iter().flatten().enumerate() {
        let refuse = |refusal: Refusal| refusal.under(Element::Index(position));
        check(node.item(), item).map_err(refuse)?;
        if node.parts(value) == Parts::Items {
            let key =
                node.element_of(item).ok_or_else(|| refuse(Refusal::here("lacks the fields that identify it")))?;
            if !keys.insert(key) {
                return Err(refuse(Refusal::here("has the same key as an earlier item, which an apply refuses")));
            }
        }
    }
    Ok(())
}

fn unknown_field(node: Node<'_>, name: &str) -> Refusal {
    match text::near_miss(name, node.declared_fields()) {
        Some(meant) => Refusal::here(format!("is not in the schema; did you mean {meant:?}?")),
        None => Refusal::here("is not in the schema"),
    }
}

/// A null that a custom kind's validation refuses after an apply. A probe can't show it, since the server drops such
/// nulls from a patch. They come from the manifest, or from a list or map that the apply empties.
pub fn refused_null(node: Node<'_>, value: &Value) -> Option<Refusal> {
    let in_field =
        |(name, field): (&String, &Value)| Some(refused_null(node.field(name)?, field)?.under(Element::field(name)));
    let in_item =
        |(position, item): (usize, &Value)| Some(refused_null(node.item(), item)?.under(Element::Index(position)));
    match value {
        Value::Null => node.refuses_null().then(|| Refusal::here("would be left null")),
        Value::Object(fields) => fields.iter().find_map(in_field),
        Value::Array(items) => items.iter().enumerate().find_map(in_item),
        _ => None,
    }
}

//! A kind's schema, reduced to how the server splits an object into ownable parts.

use std::collections::{BTreeMap, BTreeSet};

use crate::fieldset::{Element, FieldSet, Path};

pub(super) type ShapeId = usize;

/// Shapes refer to each other by position, since a schema can contain itself.
#[derive(Debug, PartialEq)]
pub struct Schema {
    pub(super) shapes: Vec<Shape>,
    pub(super) root: ShapeId,
    /// Typed in place, with no default, and not nullable.
    pub(super) never_null: BTreeSet<ShapeId>,
}

#[derive(Debug, PartialEq)]
pub(super) enum Shape {
    /// A scalar, or a list or map that is owned as a whole.
    Atomic,
    /// No schema: maps have any keys, and lists are atomic.
    Untyped,
    /// Declared fields, and the shape of undeclared ones where those are allowed.
    Struct(BTreeMap<Box<str>, ShapeId>, Option<ShapeId>),
    Map(ShapeId),
    /// The names of the key fields, and the items' shape.
    KeyedList(Vec<String>, ShapeId),
    Set,
    /// Any step is taken to exist, and any field to be a declared one.
    Guessed,
}

pub(super) const ATOMIC: ShapeId = 0;
pub(super) const UNTYPED: ShapeId = 1;

impl Schema {
    /// Good enough to spot a lost list item or a partial applier, but not to tell anyone what will happen.
    pub fn guess() -> Self {
        Self { shapes: vec![Shape::Atomic, Shape::Untyped, Shape::Guessed], root: 2, never_null: BTreeSet::new() }
    }

    /// Adds the ancestors that are declared struct fields, as the server does before it prunes. List items,
    /// map keys and schemaless keys are owned only where an entry says so.
    pub fn with_named_ancestors(&self, set: &FieldSet) -> FieldSet {
        self.name_ancestors(set, self.root, false)
    }

    /// The members that don't exist in this version.
    pub fn unknown(&self, set: &FieldSet) -> FieldSet {
        self.find_unknown(set, self.root)
    }

    /// Replaces ownership inside an atomic value by ownership of the value.
    pub fn fold(&self, set: &FieldSet) -> FieldSet {
        self.fold_at(set, self.root)
    }

    pub fn has(&self, path: &Path) -> bool {
        self.shape_at(path).is_some()
    }

    /// Whether users choose the keys here, as with labels.
    pub fn is_map(&self, path: &Path) -> bool {
        matches!(self.shape_at(path), Some(Shape::Map(_)))
    }

    pub fn is_atomic(&self, path: &Path) -> bool {
        matches!(self.shape_at(path), Some(Shape::Atomic))
    }

    /// Holds for a custom kind. A built-in one takes null for absent.
    pub fn refuses_null(&self, path: &Path) -> bool {
        self.find(path).is_some_and(|at| self.never_null.contains(&at))
    }

    fn shape_at(&self, path: &Path) -> Option<&Shape> {
        self.find(path).map(|at| &self.shapes[at])
    }

    fn find(&self, path: &Path) -> Option<ShapeId> {
        path.elements().iter().try_fold(self.root, |at, element| self.step(at, element))
    }

    fn step(&self, from: ShapeId, element: &Element) -> Option<ShapeId> {
        match (&self.shapes[from], element) {
            (Shape::Untyped, Element::Field(_)) => Some(UNTYPED),
            (Shape::Struct(fields, others), Element::Field(name)) => fields.get(name).copied().or(*others),
            (Shape::Map(values), Element::Field(_)) => Some(*values),
            (Shape::KeyedList(keys, item), Element::Key(_)) => {
                element.key_fields().keys().all(|key| keys.contains(key)).then_some(*item)
            }
            (Shape::Set, Element::Value(_)) => Some(ATOMIC),
            (Shape::Guessed, _) => Some(from),
            _ => None,
        }
    }

    fn name_ancestors(&self, set: &FieldSet, at: ShapeId, declared: bool) -> FieldSet {
        set.map(set.is_member() || declared, |element, child| {
            let declared = match (&self.shapes[at], element) {
                (Shape::Struct(fields, _), Element::Field(name)) => fields.contains_key(name),
                (Shape::Guessed, Element::Field(_)) => true,
                _ => false,
            };
            self.name_ancestors(child, self.step(at, element).unwrap_or(UNTYPED), declared)
        })
    }

    fn find_unknown(&self, set: &FieldSet, at: ShapeId) -> FieldSet {
        set.map(false, |element, child| match self.step(at, element) {
            Some(next) => self.find_unknown(child, next),
            None => child.clone(),
        })
    }

    fn fold_at(&self, set: &FieldSet, at: ShapeId) -> FieldSet {
        if self.shapes[at] == Shape::Atomic {
            return FieldSet::node(true, []);
        }
        set.map(set.is_member(), |element, child| self.fold_at(child, self.step(at, element).unwrap_or(UNTYPED)))
    }
}

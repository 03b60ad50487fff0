//! What an object has beyond what is sent, in the parts that one would remove: a key, a list item or a struct.

use crate::{
    migration::ownership::DEFAULT_KEEP,
    probe::is_map,
    ssa::{Element, Entries, Entry, FieldSet, Path, Schema},
};
use serde_json::Value;

/// `present` are the object's fields. A struct is one part, unless its fields have different owners.
pub fn leftovers(schema: &Schema, present: &FieldSet, sent: &FieldSet, entries: &Entries) -> Vec<Path> {
    let mut found = Vec::new();
    let mut to_visit = vec![Path::default()];
    while let Some(parent) = to_visit.pop() {
        for (element, part) in present.at(&parent).children() {
            let path = parent.join(element.clone());
            let is_collection = schema.is_map(&path)
                || is_map(&path)
                || parent.elements().is_empty()
                || part.children().any(|(inner, _)| !matches!(inner, Element::Field(_)));
            let has_one_owner = || {
                let owned = || entries.iter().map(|entry| entry.fields.at(&path)).filter(|owned| !owned.is_empty());
                owned().all(|owned| part.is_subset(owned))
            };
            let is_one_part =
                part.is_leaf() || !matches!(element, Element::Field(_)) || (!is_collection && has_one_owner());
            if is_one_part && sent.at(&path).is_empty() { found.push(path) } else { to_visit.push(path) }
        }
    }
    found.sort();
    found
}

/// The same from the entries alone: the largest part around one of `owner`'s fields in which no one else has any.
pub fn part_around(leaf: &Path, owner: &Entry, entries: &Entries) -> Path {
    let elements = leaf.elements();
    let is_one_part = |(length, part): &(usize, Path)| {
        matches!(elements[*length], Element::Field(_))
            && !is_map(part)
            && entries.iter().all(|other| other.same_identity(owner) || other.fields.at(part).is_empty())
    };
    let mut parts = (2..elements.len()).map(|length| (length, elements[..length].iter().cloned().collect()));
    parts.find(is_one_part).map_or_else(|| leaf.clone(), |(_, part)| part)
}

/// What a migration leaves behind by design.
pub fn is_kept(path: &Path) -> bool {
    DEFAULT_KEEP.iter().any(|kept| kept.covers(path))
}

/// Whether it is a finalizer of an object that is being deleted.
pub fn blocks_deletion(path: &Path, object: &Value) -> bool {
    path.parent() == Path::of_fields(&["metadata", "finalizers"]) && object["metadata"]["deletionTimestamp"].is_string()
}

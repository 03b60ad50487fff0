//! The parts of an object that a cure hands over, or leaves alone.

use serde_json::Value;

use crate::{
    migration::ownership::DEFAULT_KEEP,
    probe::is_map,
    ssa::{Element, Entries, Entry, Path},
};

/// From the entries alone, the largest part around one of `owner`'s fields in which no one else has any.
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

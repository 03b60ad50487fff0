//! A write can let an apply through that would have stopped at a conflict. That apply can then take values which the
//! write itself never touched, so those are saved too.

use super::{Migration, forecasts::Forecasts};
use crate::{
    migration::ownership::Rewrite,
    ssa::{Element, Entry, FieldSet, KindModel, Path},
    tools::Takeover,
};

/// The fields of others that have an owner after the write, and yet make no apply conflict.
pub(super) fn open_to_an_apply(
    migration: &Migration,
    kind: &KindModel,
    rewrite: &Rewrite,
    forecasts: &Forecasts,
) -> FieldSet {
    let applier = &forecasts.handed.applier;
    let own = rewrite.after.applied_by(applier, "").map_or(FieldSet::empty(), |entry| &entry.fields);
    let others: Vec<_> = rewrite.after.iter().filter(|entry| !entry.is_applied_by(applier)).collect();
    let as_strings = kind.with_stored_forms(own).difference(own);
    let is_taken_over = |entry: &Entry| match migration.rules.tool.tool {
        Some(tool) => Takeover::of(tool, entry).is_some(),
        None => Takeover::possible(applier, entry).is_some(),
    };
    // An item goes with its last owner, whoever owns a field in it.
    let goes_with_its_item = |leaf: &Path| {
        item_around(leaf).is_some_and(|item| {
            own.at(&item).is_member() && others.iter().all(|other| !other.fields.at(&item).is_member())
        })
    };

    let mut open = Vec::new();
    for entry in others.iter().filter(|entry| entry.subresource.is_empty()) {
        let is_taken_over = is_taken_over(entry);
        let is_someone_else = forecasts.handed.others.iter().any(|other| other.same_identity(entry));
        for leaf in entry.fields.difference(own).leaves() {
            let is_sent_as_a_string = as_strings.at(&leaf).is_member();
            let is_open =
                if is_sent_as_a_string { is_someone_else } else { is_taken_over || goes_with_its_item(&leaf) };
            if is_open {
                open.push(leaf);
            }
        }
    }
    open.into_iter().collect()
}

/// The innermost list item that the path is or lies in.
fn item_around(path: &Path) -> Option<Path> {
    let last = path.elements().iter().rposition(|element| matches!(element, Element::Key(_)))?;
    Some(path.elements()[..=last].iter().cloned().collect())
}

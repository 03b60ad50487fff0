//! A write can let an apply through that would have stopped at a conflict. That apply can then take values which the
//! write itself never touched, so those are saved too.

use super::{Migration, forecasts::Forecasts};
use crate::{
    migration::ownership::Rewrite,
    ssa::{Element, Entry, FieldSet, KindModel, Path, REPLICAS, STATUS, WireEntry},
    tools::Takeover,
};

/// The fields of others that have an owner after the write, and yet make no apply conflict.
pub(super) fn open_to_an_apply(
    migration: &Migration,
    kind: &KindModel,
    rewrite: &Rewrite,
    forecasts: &Forecasts,
) -> FieldSet {
    let applier = &forecasts.others_values.applier;
    let own = rewrite.after.applied_by(applier, "").map_or(FieldSet::empty(), |entry| &entry.fields);
    let others: Vec<_> = rewrite.after.iter().filter(|entry| !entry.is_applied_by(applier)).collect();
    let as_strings = kind.with_stored_forms(own).difference(own);
    let is_taken_over = |entry: &Entry| match migration.rules.tool.tool {
        Some(tool) => Takeover::of(tool, entry).is_some(),
        None => Takeover::possible(applier, entry).is_some(),
    };
    let (taken_over, staying): (Vec<&Entry>, Vec<&Entry>) = others.iter().partition(|entry| is_taken_over(entry));
    let to_be_own: FieldSet = taken_over.iter().map(|entry| &entry.fields).chain([own]).sum();

    let mut open = Vec::new();
    for entry in others.iter().filter(|entry| entry.subresource.is_empty()) {
        let is_taken_over = is_taken_over(entry);
        let is_someone_else = forecasts.others_values.others.iter().any(|other| other.same_identity(entry));
        for leaf in entry.fields.difference(own).leaves() {
            let is_sent_as_a_string = as_strings.at(&leaf).is_member();
            let is_open = if is_sent_as_a_string {
                is_someone_else
            } else {
                is_taken_over || goes_with_its_item(&leaf, &to_be_own, &staying)
            };
            if is_open {
                open.push(leaf);
            }
        }
    }
    open.into_iter().collect()
}

/// Whether the field lies in a list item that is among the applier's `own` fields, and that none of the `others` owns. An
/// item goes with its last owner, whoever owns a field in it.
pub(super) fn goes_with_its_item(field: &Path, own: &FieldSet, others: &[&Entry]) -> bool {
    let Some(last) = field.elements().iter().rposition(|element| matches!(element, Element::Key(_))) else {
        return false;
    };
    let item: Path = field.elements()[..=last].iter().cloned().collect();
    own.at(&item).is_member() && others.iter().all(|other| !other.fields.at(&item).is_member())
}

/// The server does not track a scale of replicas that have no owner, so their number may be anyone's.
pub(super) fn has_unowned_replicas(kind: &KindModel, entries: &[WireEntry]) -> bool {
    let owns = |entry: &WireEntry| entry.subresource != STATUS && entry.mentions_field("replicas");
    kind.current_schema().is_some_and(|schema| schema.has(&REPLICAS)) && !entries.iter().any(owns)
}

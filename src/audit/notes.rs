//! What is harmless today, but a likely cause of a conflict.

use std::collections::BTreeSet;

use serde::Serialize;

use super::{Shadow, shadow::is_kept, tools};
use crate::{
    api::{CLIENT_SIDE_APPLY, HELM, Operation, SCALE, is_system_name},
    fieldset::Path,
    ownership::{Entries, Entry, WireEntry},
    text::some_of,
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Remark {
    KeptReplicas,
    EditedHelm3Release,
    UnrelatedApplier,
    UncheckedVersion,
}

impl Remark {
    pub fn subject(self, managers: &BTreeSet<String>) -> String {
        let managers = some_of(managers, 6);
        match self {
            Self::KeptReplicas => format!("the replicas belong to an old entry of {managers}"),
            Self::EditedHelm3Release => format!("edited by hand ({managers}), and Helm has not applied yet"),
            Self::UnrelatedApplier => format!("made by client-side apply, which shares no field with {managers}"),
            Self::UncheckedVersion => format!("entries of {managers} are at a version that is not served"),
        }
    }

    pub fn advice(self) -> &'static str {
        match self {
            Self::KeptReplicas => {
                "Migrations leave .spec.replicas with its owner. To set it by an apply, apply the present number once, \
                 and migrate."
            }
            Self::EditedHelm3Release => {
                "Helm 4's server-side upgrade conflicts wherever such an edit differs from the chart. Its \
                 --force-conflicts overwrites those, and the sample helm-by-hand.yaml gives all edits to Helm, \
                 whose next upgrade then removes those that the chart lacks."
            }
            Self::UnrelatedApplier => {
                "That applier seems to add a part of its own, so no migration is suggested. If it did take over, write \
                 one and plan it: its next apply removes every inherited field that it does not send."
            }
            Self::UncheckedVersion => {
                "Not checked: whether that version is removed, since we may not `get` the kind's CRD, or it has none."
            }
        }
    }
}

/// Entries that own the replicas beside an applier that doesn't. That is as it should be, unless it wants to set them.
pub fn replica_keepers(entries: &Entries) -> impl Iterator<Item = &Entry> {
    let main = || entries.iter().filter(|entry| entry.subresource.is_empty() && !is_system_name(&entry.manager));
    let (spec, replicas) = (Path::of_fields(&["spec"]), Path::of_fields(&["spec", "replicas"]));
    let is_omitted = main()
        .any(|entry| entry.is_apply() && !entry.fields.at(&spec).is_empty() && entry.fields.at(&replicas).is_empty());
    let is_remnant = |entry: &Entry| !entry.is_apply() || entry.fields.leaves().iter().all(is_kept);
    main().filter(move |entry| is_omitted && entry.fields.at(&replicas).is_member() && is_remnant(entry))
}

/// Appliers beside client-side apply, when none of them has replaced it.
pub fn unrelated_appliers<'a>(
    entries: &'a Entries,
    shadows: &[Shadow<'_>],
) -> impl Iterator<Item = &'a Entry> + use<'a> {
    let is_client_side = |entry: &Entry| entry.manager == CLIENT_SIDE_APPLY;
    let is_unreplaced =
        entries.iter().any(is_client_side) && !shadows.iter().any(|shadow| is_client_side(shadow.legacy));
    entries.iter().filter(move |entry| {
        let is_known = tools::known_succession(CLIENT_SIDE_APPLY, Operation::Update, &entry.manager).is_some();
        is_unreplaced
            && entry.is_apply()
            && entry.subresource.is_empty()
            && !is_known
            && !is_system_name(&entry.manager)
    })
}

/// Edits by hand to an object that Helm has only ever updated. Its first apply conflicts where the chart differs.
pub fn edits_under_helm_3(entries: &[WireEntry]) -> impl Iterator<Item = &WireEntry> {
    let has = |operation| entries.iter().any(|entry| entry.manager == HELM && entry.operation == operation);
    let is_helm_3 = has(Operation::Update) && !has(Operation::Apply);
    let is_by_hand = |entry: &WireEntry| {
        tools::is_by_hand(&entry.manager) || (entry.subresource == SCALE && entry.manager == tools::SCALES_BY_HAND)
    };
    entries.iter().filter(move |entry| is_helm_3 && is_by_hand(entry))
}

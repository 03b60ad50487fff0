//! Migrations that disagree about where an entry goes.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::{
    Rules, holds,
    rules::{Route, Selection},
};
use crate::{
    api::Notice,
    ssa::{Entries, Entry, FieldSet},
};

/// A migration that selects the object.
#[derive(Clone)]
pub struct Peer<'a> {
    pub name: &'a str,
    pub rules: &'a Rules,
    /// What its manifest for the object sends, if it has one.
    pub sent: Option<FieldSet>,
    /// The object's fields that it adopts if they have no owner.
    pub adoptable: FieldSet,
}

/// The hold for an entry with fields that a rival sends elsewhere, or that the migrations would pass round in a circle.
pub(super) fn dispute(
    entry: &Entry,
    entries: &Entries,
    own: &Peer<'_>,
    rivals: &[Peer<'_>],
    now: Timestamp,
) -> Option<Notice> {
    let ours = selected(own, entry, entries, now);
    let disagrees = |theirs: &Selection<'_>| {
        ours.iter().any(|ours| ours.route != theirs.route && !ours.fields.intersection(&theirs.fields).is_empty())
    };
    if ours.is_empty() {
        return None;
    }
    if let Some(rival) = rivals.iter().find(|rival| selected(rival, entry, entries, now).iter().any(disagrees)) {
        return Some(holds::two_destinations(entry, rival.name));
    }
    let everyone: Vec<_> = rivals.iter().map(|rival| rival.rules).chain([own.rules]).collect();
    ours.iter().find_map(|Selection { fields, route, .. }| {
        let Route::Adopt(target) = route else { return None };
        let mut reached = BTreeSet::new();
        let mut to_follow = vec![target.clone()];
        while let Some(manager) = to_follow.pop() {
            let next = everyone.iter().flat_map(|rules| rules.renames(&manager, &entry.subresource, fields, entries));
            to_follow.extend(next.filter(|next| reached.insert(next.clone())));
        }
        let returns = reached.contains(target) || (*target != entry.manager && reached.contains(&entry.manager));
        returns.then(|| holds::circle(entry, target, rivals.iter().map(|rival| rival.name)))
    })
}

/// A release moves nothing that the target doesn't have, so it can't be in anyone's way.
fn selected<'a>(peer: &Peer<'a>, entry: &Entry, entries: &Entries, now: Timestamp) -> Vec<Selection<'a>> {
    let mut selections = peer.rules.select(entry, entries, peer.sent.as_ref(), now);
    selections.retain(|selection| matches!(selection.route, Route::Adopt(_) | Route::Drop));
    selections
}

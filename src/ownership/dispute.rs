//! Migrations that disagree about where an entry goes.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::{Entries, Entry, Finding, Rules, holds, rules::Route};
use crate::fieldset::FieldSet;

/// A migration that selects the object.
#[derive(Clone)]
pub struct Peer<'a> {
    pub name: &'a str,
    pub rules: &'a Rules,
    /// What its manifest for the object sends, if it has one.
    pub sent: Option<FieldSet>,
}

/// The hold for an entry that a rival sends elsewhere, or whose fields the migrations would pass round in a circle.
pub(super) fn dispute(
    entry: &Entry,
    entries: &Entries,
    own: &Peer<'_>,
    rivals: &[Peer<'_>],
    now: Timestamp,
) -> Option<Finding> {
    let taking = |peer: &Peer<'_>| {
        peer.rules
            .route(entry, entries, peer.sent.as_ref(), now)
            .filter(|route| matches!(route, Route::Adopt(_) | Route::Drop))
    };
    let ours = taking(own)?;
    if let Some(rival) = rivals.iter().find(|rival| taking(rival).is_some_and(|theirs| theirs != ours)) {
        return Some(holds::two_destinations(entry, rival.name));
    }
    let Route::Adopt(target) = ours else { return None };
    let everyone: Vec<_> = rivals.iter().map(|rival| rival.rules).chain([own.rules]).collect();
    let mut reached = BTreeSet::new();
    let mut to_follow = vec![target.clone()];
    while let Some(manager) = to_follow.pop() {
        let next = everyone.iter().flat_map(|rules| rules.renames(&manager, &entry.subresource, entries));
        to_follow.extend(next.filter(|next| reached.insert(next.clone())));
    }
    let returns = reached.contains(&target) || (target != entry.manager && reached.contains(&entry.manager));
    returns.then(|| holds::circle(entry, &target, rivals.iter().map(|rival| rival.name)))
}

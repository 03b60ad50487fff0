//! Several migrations on one object: whether they disagree, and what they come to in sequence.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::{Entries, Entry, Finding, KindModel, Rules, Transfer, Verdict, WireEntry, classify, holds, rules::Route};

/// A migration that selects the object.
#[derive(Clone, Copy)]
pub struct Peer<'a> {
    pub name: &'a str,
    pub rules: &'a Rules,
}

/// What some migrations make of an object's entries.
pub struct Sequence<'a> {
    pub entries: Vec<WireEntry>,
    /// With the name of the migration that makes each.
    pub transfers: Vec<(&'a str, Transfer)>,
}

impl<'a> Sequence<'a> {
    /// Each runs once, in order.
    pub fn in_turn(entries: &[WireEntry], peers: &[Peer<'a>], kind: &KindModel, now: Timestamp) -> Self {
        let mut sequence = Self { entries: entries.into(), transfers: Vec::new() };
        for peer in peers {
            if let Verdict::Write(change, transfers) = classify(&sequence.entries, peer.rules, kind, Vec::new, now) {
                sequence.entries = change.after.to_wire();
                sequence.transfers.extend(transfers.into_iter().map(|transfer| (peer.name, transfer)));
            }
        }
        sequence
    }

    /// One's move can allow another's, so they run until none has more to do.
    pub fn to_the_end(entries: &[WireEntry], peers: &[Peer<'a>], kind: &KindModel, now: Timestamp) -> Self {
        let mut sequence = Self::in_turn(entries, peers, kind, now);
        // The bound is for those that go in a circle, which are held anyway.
        for _ in 1..peers.len() {
            let Self { entries, transfers } = Self::in_turn(&sequence.entries, peers, kind, now);
            if transfers.is_empty() {
                break;
            }
            sequence.entries = entries;
            sequence.transfers.extend(transfers);
        }
        sequence
    }

    /// The migrations that do something, besides `own`.
    pub fn others(&self, own: &str) -> BTreeSet<String> {
        self.transfers.iter().map(|(name, _)| *name).filter(|name| *name != own).map(String::from).collect()
    }
}

/// Whether the migrations disagree about where an entry goes.
pub(super) fn dispute(
    entry: &Entry,
    entries: &Entries,
    rules: &Rules,
    rivals: &[Peer<'_>],
    now: Timestamp,
) -> Option<Finding> {
    let taking =
        |rules: &Rules| rules.route(entry, entries, now).filter(|route| matches!(route, Route::Adopt(_) | Route::Drop));
    let ours = taking(rules)?;
    if let Some(rival) = rivals.iter().find(|rival| taking(rival.rules).is_some_and(|theirs| theirs != ours)) {
        return Some(holds::two_destinations(entry, rival.name));
    }
    let Route::Adopt(target) = ours else { return None };
    let everyone: Vec<_> = rivals.iter().map(|rival| rival.rules).chain([rules]).collect();
    let mut reached = BTreeSet::new();
    let mut to_follow = vec![target.clone()];
    while let Some(manager) = to_follow.pop() {
        let next = everyone.iter().flat_map(|rules| rules.renames(&manager, &entry.subresource, entries));
        to_follow.extend(next.filter(|next| reached.insert(next.clone())));
    }
    let returns = reached.contains(&target) || (target != entry.manager && reached.contains(&entry.manager));
    returns.then(|| holds::circle(entry, &target, rivals.iter().map(|rival| rival.name)))
}

//! Several migrations on one object: whether they disagree, and what they come to together.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::{Entries, Entry, Finding, KindModel, Rules, Verdict, WireEntry, classify, holds, rules::Route};

/// A migration that selects the object.
#[derive(Clone, Copy)]
pub struct Peer<'a> {
    pub name: &'a str,
    pub rules: &'a Rules,
}

/// The entries when none of the migrations has more to do, and the names of those that did something.
pub fn settle<'a>(
    wire: &[WireEntry],
    peers: &[Peer<'a>],
    kind: &KindModel,
    now: Timestamp,
) -> (Vec<WireEntry>, BTreeSet<&'a str>) {
    let (mut wire, mut active) = (wire.to_vec(), BTreeSet::new());
    // One's move can allow another's. The bound is for those that go in a circle, which are held anyway.
    for _ in peers {
        let start = wire.clone();
        for peer in peers {
            if let Verdict::Write(change, _) = classify(&wire, peer.rules, kind, Vec::new, now) {
                wire = change.after.to_wire();
                active.insert(peer.name);
            }
        }
        if wire == start {
            break;
        }
    }
    (wire, active)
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

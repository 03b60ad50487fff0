//! What several migrations make of one object's entries, one after another.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::{Classification, Peer, Transfer, classify};
use crate::ssa::{KindModel, WireEntry};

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
            if let Classification::Write(rewrite, transfers) = classify(&sequence.entries, peer, kind, Vec::new, now) {
                sequence.entries = rewrite.after.to_wire();
                sequence.transfers.extend(transfers.into_iter().map(|transfer| (peer.name, transfer)));
            }
        }
        sequence
    }

    /// One migration's transfer can allow another's, so they run until none has more to do.
    pub fn to_the_end(entries: &[WireEntry], peers: &[Peer<'a>], kind: &KindModel, now: Timestamp) -> Self {
        let mut sequence = Self::in_turn(entries, peers, kind, now);
        // Migrations that pass fields round in a circle would never end. Their objects are held anyway.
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

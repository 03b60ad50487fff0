//! The held objects from which an apply can take values all the same.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::State;
use crate::{
    migration::follow::{Held, LastApply},
    object::{Metadata, Uid},
    ssa::{Entries, Path},
    store::{History, Intent, IntentId},
};

#[derive(Default)]
pub(super) struct HeldObject {
    held: Held,
    /// They are closed once there is nothing left to watch or to report.
    intents: Vec<IntentId>,
    /// No older state of the object tells anything new.
    revision: u64,
}

impl State {
    pub(super) fn load_holds(&mut self, history: &History) {
        let uids: BTreeSet<_> =
            history.intents.iter().filter(|intent| intent.is_hold).map(|intent| intent.uid).collect();
        for uid in uids {
            if let Some((held, intents)) = history.held(uid) {
                self.held.insert(uid, HeldObject { held, intents, revision: 0 });
            }
        }
    }

    pub(super) fn has_hold(&self, intent: &Intent) -> bool {
        self.held.get(&Uid::of(&intent.uid)).is_some_and(|object| object.held.watches(&intent.unprotected()))
    }

    pub(super) fn note_hold(&mut self, intent: &Intent) {
        let object = self.held.entry(Uid::of(&intent.uid)).or_default();
        intent.advance(&mut object.held);
        object.intents.push(intent.id);
        object.revision = intent.resource_version.parse().unwrap_or_default();
    }

    /// What the write hands over is followed like any other write's. Only what was lost before it is still reported.
    pub(super) fn note_write_of_held(&mut self, intent: &Intent) {
        if let Some(object) = self.held.get_mut(&Uid::of(&intent.uid)) {
            intent.advance(&mut object.held);
        }
    }

    /// What applies have taken from the object while it was held.
    pub(super) fn lost_while_held(&mut self, object: &Metadata, entries: &Entries) -> BTreeSet<Path> {
        let uid = Uid::of(&object.uid);
        let Some(known) = self.held.get_mut(&uid) else { return BTreeSet::new() };
        let revision = object.revision().map_or(known.revision, u64::from);
        if revision >= known.revision {
            let is_ambiguous = LastApply::would_be_ambiguous(&object.managed_fields, Timestamp::now());
            known.held.observe(entries, LastApply::new(&object.managed_fields, is_ambiguous));
            known.revision = revision;
        }
        let lost = known.held.lost();
        if known.held.is_over() {
            self.end_hold(uid);
        }
        lost
    }

    pub(super) fn end_hold(&mut self, uid: Uid) {
        if let Some(object) = self.held.remove(&uid) {
            self.unsaved.close(object.intents);
        }
    }
}

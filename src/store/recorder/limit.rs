//! `maxObjects`. An object claims a place before its intent is journalled, and counts until it is known to be unwritten.
//! After a crash the unconfirmed intents are the claims, so the limit holds without a record of its own.

use super::{Recorder, State};
use crate::object::Uid;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Claim {
    Own,
    /// An earlier process may have written the object.
    Predecessors,
}

impl Recorder {
    /// Returns whether the object may be written. One that has been written before needs no second place.
    pub fn claim(&self, uid: Uid, limit: i64) -> bool {
        let mut state = self.state.lock();
        state.claims.remove(&uid);
        state.written.contains(&uid) || (state.room(limit) > 0 && state.claims.insert(uid, Claim::Own).is_none())
    }

    pub fn room(&self, limit: i64) -> i64 {
        self.state.lock().room(limit)
    }

    /// For an object that was just read, and is not to be written.
    pub fn release(&self, uid: Uid) {
        self.state.lock().claims.remove(&uid);
    }

    /// For a job that has failed.
    pub fn release_unless_unknown(&self, uid: Uid) {
        let mut state = self.state.lock();
        if !state.unconfirmed.get(&uid).into_iter().flatten().any(|open| open.is_outcome_unknown) {
            state.claims.remove(&uid);
        }
    }

    /// Frees a claim left by an earlier process, once a list or watch shows that the object needs no job. Our own claim
    /// stays, since the event may be older than the read of the job that made it.
    pub fn release_predecessors(&self, uid: Uid) {
        let mut state = self.state.lock();
        if state.claims.get(&uid) == Some(&Claim::Predecessors) {
            state.claims.remove(&uid);
        }
    }
}

impl State {
    pub(super) fn claim_for_predecessor(&mut self, uid: Uid) {
        if !self.written.contains(&uid) {
            self.claims.insert(uid, Claim::Predecessors);
        }
    }

    fn room(&self, limit: i64) -> i64 {
        (limit - self.totals.migrated.values().sum::<i64>() - self.claims.len() as i64).max(0)
    }
}

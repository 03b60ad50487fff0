//! The unowned fields that a migration has adopted on each object, as its intents show.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use super::Intent;
use crate::{fieldset::FieldSet, object::Uid};

#[derive(Default)]
pub(super) struct Adoptions {
    by_object: HashMap<Uid, Arc<FieldSet>>,
    /// Alike objects share one.
    sets: HashSet<Arc<FieldSet>>,
}

impl Adoptions {
    /// For an intent that was written.
    pub fn note(&mut self, intent: &Intent) {
        let Some(new) = intent.change().ok().map(|change| change.newly_owned()).filter(|new| !new.is_empty()) else {
            return;
        };
        let uid = Uid::of(&intent.uid);
        let all = Arc::new(self.of(uid).union(&new));
        let shared = self.sets.get(&all).cloned().unwrap_or(all);
        self.sets.insert(shared.clone());
        self.by_object.insert(uid, shared);
    }

    pub fn of(&self, uid: Uid) -> Arc<FieldSet> {
        self.by_object.get(&uid).cloned().unwrap_or_default()
    }

    pub fn forget(&mut self, uid: Uid) {
        // One reference is ours, and one is in `sets`.
        if let Some(set) = self.by_object.remove(&uid).filter(|set| Arc::strong_count(set) <= 2) {
            self.sets.remove(&set);
        }
    }
}

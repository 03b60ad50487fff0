//! Remembers which objects were scaled by hand when the migration saw them, also across restarts.

use jiff::Timestamp;

use super::Recorder;
use crate::{
    migration::ownership::{Rules, Sighting},
    object::{Metadata, Uid},
    store::format::Sighted,
};

impl Recorder {
    /// For each state of an object in scope.
    pub fn sight(&self, object: &Metadata, rules: &Rules) {
        if !rules.dates_scale_entries() {
            return;
        }
        let uid = Uid::of(&object.uid);
        let state = &mut *self.state.lock();
        let Some(sighting) = Sighting::after(state.sightings.get(&uid), object, rules, Timestamp::now()) else {
            return;
        };
        // If the journal could not be read, this may not be the first sight, and must not replace that.
        if state.has_history && self.store.is_some() {
            state.unsaved.note_sighting(Sighted { uid: object.uid.clone(), sighting: sighting.clone() });
        }
        state.sightings.insert(uid, sighting);
    }
}

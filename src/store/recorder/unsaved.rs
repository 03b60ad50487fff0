//! The markers that no stored record holds yet.

use std::mem;

use crate::store::{
    IntentId,
    format::{Markers, Sighted},
};

/// More would not fit a record. Those left over at a stop are worked out again from the entries.
const APPLIED_PER_RECORD: usize = 100_000;
/// The rest go into the next record.
const SIGHTINGS_PER_RECORD: usize = 5000;

#[derive(Default)]
pub(super) struct Unsaved {
    written: Vec<IntentId>,
    closed: Vec<IntentId>,
    backed_up: Vec<IntentId>,
    sightings: Vec<Sighted>,
    /// These are worth no request of their own, so they go with the next record and are never counted.
    applied: Vec<IntentId>,
    /// How many were taken for a record that is still on its way.
    in_flight: usize,
}

impl Unsaved {
    pub fn confirm(&mut self, intent: IntentId) {
        self.written.push(intent);
    }

    pub fn close(&mut self, intents: impl IntoIterator<Item = IntentId>) {
        self.closed.extend(intents);
    }

    pub fn note_apply(&mut self, intent: IntentId) {
        self.applied.push(intent);
    }

    pub fn note_backup(&mut self, intent: IntentId) {
        self.backed_up.push(intent);
    }

    pub fn note_sighting(&mut self, sighted: Sighted) {
        self.sightings.push(sighted);
    }

    pub fn waiting(&self) -> usize {
        self.written.len() + self.closed.len() + self.backed_up.len() + self.sightings.len()
    }

    pub fn is_saved(&self) -> bool {
        self.waiting() + self.in_flight == 0
    }

    /// For a record. Either `stored` or `put_back` must follow.
    pub fn take(&mut self) -> Markers {
        let taken = Markers {
            sightings: self.sightings.split_off(self.sightings.len().saturating_sub(SIGHTINGS_PER_RECORD)),
            written: mem::take(&mut self.written),
            closed: mem::take(&mut self.closed),
            backed_up: mem::take(&mut self.backed_up),
            applied: self.applied.split_off(self.applied.len().saturating_sub(APPLIED_PER_RECORD)),
            ..Default::default()
        };
        self.in_flight += counted(&taken);
        taken
    }

    pub fn stored(&mut self, taken: &Markers) {
        self.in_flight -= counted(taken);
    }

    pub fn put_back(&mut self, taken: &Markers) {
        self.stored(taken);
        self.written.extend(&taken.written);
        self.closed.extend(&taken.closed);
        self.applied.extend(&taken.applied);
        self.backed_up.extend(&taken.backed_up);
        self.sightings.extend(taken.sightings.iter().cloned());
    }
}

fn counted(markers: &Markers) -> usize {
    markers.written.len() + markers.closed.len() + markers.backed_up.len() + markers.sightings.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markers_are_unsaved_until_their_record_is_stored() {
        let mut unsaved = Unsaved::default();
        unsaved.note_apply(IntentId(1));
        assert!(unsaved.is_saved());
        unsaved.confirm(IntentId(2));
        unsaved.close([IntentId(3)]);

        let failed = unsaved.take();
        assert_eq!((unsaved.waiting(), unsaved.is_saved()), (0, false));
        unsaved.put_back(&failed);
        assert_eq!(unsaved.waiting(), 2);

        let again = unsaved.take();
        assert_eq!((&again, again.applied.as_slice()), (&failed, &[IntentId(1)][..]));
        unsaved.stored(&again);
        assert!(unsaved.is_saved() && unsaved.take().is_empty());
    }
}

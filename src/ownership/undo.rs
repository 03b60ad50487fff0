//! Taking a change back, on an object that others may have written since.

use super::{Change, Entries, Entry};
use crate::fieldset::{FieldSet, Path};

pub struct Undone {
    pub entries: Entries,
    /// Paths that can't be given back because their fields are gone.
    pub pruned: FieldSet,
}

impl Change {
    /// Whether a change that was journalled, but never confirmed, reached an object that later had these entries.
    pub fn took_effect(&self, later: &Entries) -> bool {
        let is_as_before = |old: &Entry| {
            let Some(now) = later.like(old).filter(|now| now.api_version == old.api_version) else { return false };
            let lost = old.fields.difference(self.after.fields_like(old));
            lost.is_subset(&now.fields) || (now.time == old.time && !lost.intersection(&now.fields).is_empty())
        };
        let heirs_exist = self.heirs().all(|heir| later.like(heir).is_some());
        later.is_empty() || (heirs_exist && !self.before.not_in(&self.after).all(is_as_before))
    }

    /// `exists` tells whether the object still has a field.
    pub fn undo(&self, current: &Entries, exists: impl Fn(&Path) -> bool) -> Undone {
        if current.not_in(&self.after).chain(self.after.not_in(current)).next().is_none() {
            return Undone { entries: self.before.clone(), pruned: FieldSet::default() };
        }
        // With every entry erased, the whole of the old list is worth having back.
        let left = if current.is_empty() { current } else { &self.after };
        let mut still_held = FieldSet::default();
        let mut claimed = FieldSet::default();
        for now in current.iter() {
            still_held = still_held.union(&now.fields.intersection(left.fields_like(now)));
            claimed = claimed.union(&now.fields.difference(left.fields_like(now)));
        }
        let taken = claimed.difference(&still_held);

        let mut undone = Undone { entries: current.clone(), pruned: FieldSet::default() };
        for written in left.not_in(&self.before) {
            let Some(now) = current.like(written) else { continue };
            // Times have one-second steps. Only an apply lets go of a field that stays and that no one took.
            let let_go = written.fields.difference(&now.fields).difference(&claimed);
            let has_written = (now.time, &now.api_version) != (written.time, &written.api_version)
                || !now.fields.is_subset(&written.fields)
                || let_go.paths().iter().any(&exists);
            if !has_written {
                let old = self.before.like(written);
                let own = now.fields.intersection(self.before.fields_like(written));
                undone.entries.put(old.unwrap_or(now).with_fields(own));
            }
        }
        for old in self.before.not_in(left) {
            let lost = old.fields.difference(left.fields_like(old));
            let gone: FieldSet =
                lost.difference(&still_held).paths().into_iter().filter(|path| !exists(path)).collect();
            let now = undone.entries.like(old).unwrap_or(old);
            let returned = lost.difference(&taken).difference(&gone);
            undone.entries.put(now.with_fields(undone.entries.fields_like(old).union(&returned)));
            undone.pruned = undone.pruned.union(&gone);
        }
        undone
    }

    fn heirs(&self) -> impl Iterator<Item = &Entry> {
        self.after.iter().filter(|entry| !entry.fields.is_subset(self.before.fields_like(entry)))
    }
}

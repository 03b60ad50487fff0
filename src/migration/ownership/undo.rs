//! Taking a rewrite back, on an object that others may have written since.

use super::Rewrite;
use crate::ssa::{Entries, Entry, FieldSet, Path};

pub struct Undone {
    pub entries: Entries,
    /// Paths that can't be given back because their fields are gone.
    pub pruned: FieldSet,
}

impl Rewrite {
    /// Whether a rewrite that was journalled, but never confirmed, reached an object that later had these entries.
    pub fn took_effect(&self, later: &Entries) -> bool {
        let is_as_before = |old: &Entry| {
            let Some(now) = later.like(old).filter(|now| now.api_version == old.api_version) else { return false };
            let lost = old.fields.difference(self.after.fields_like(old));
            lost.is_subset(&now.fields) || (now.time == old.time && !lost.intersection(&now.fields).is_empty())
        };
        let targets_exist = self.targets().all(|target| later.like(target).is_some());
        let has_adopted = || {
            let newly_owned = self.newly_owned();
            self.targets().any(|target| !later.fields_like(target).intersection(&newly_owned).is_empty())
        };
        later.is_empty() || (targets_exist && (!self.before.not_in(&self.after).all(is_as_before) || has_adopted()))
    }

    /// `exists` tells whether the object still has a field.
    pub fn undo(&self, current: &Entries, exists: impl Fn(&Path) -> bool) -> Undone {
        if current.not_in(&self.after).chain(self.after.not_in(current)).next().is_none() {
            return Undone { entries: self.before.clone(), pruned: FieldSet::default() };
        }
        // If the server has erased every entry, restore all the old ones and not only those that we changed.
        let left = if current.is_empty() { current } else { &self.after };
        let mut still_held = FieldSet::default();
        let mut claimed = FieldSet::default();
        for now in current.iter() {
            still_held = still_held.union(&now.fields.intersection(left.fields_like(now)));
            claimed = claimed.union(&now.fields.difference(left.fields_like(now)));
        }
        let taken = claimed.difference(&still_held);

        let pruned = self.newly_owned().paths().into_iter().filter(|path| !exists(path)).collect();
        let mut undone = Undone { entries: current.clone(), pruned };
        for written in left.not_in(&self.before) {
            let Some(now) = current.like(written) else { continue };
            // The time misses an apply within the same second as our write. But if the entry has lost a field that still
            // exists and that no one else took, only an apply can have done that.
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

    /// The entries that gained fields.
    fn targets(&self) -> impl Iterator<Item = &Entry> {
        self.after.iter().filter(|entry| !entry.fields.is_subset(self.before.fields_like(entry)))
    }
}

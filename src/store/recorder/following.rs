//! What the run's own writes, and those of its earlier generations, mean for an object as it is now.

use super::Recorder;
use crate::{
    migration::{follow::Aftermath, plan::Past},
    object::{Metadata, Uid},
    ssa::{Entries, FieldSet, KindModel},
};

impl Recorder {
    /// `None` if nothing was handed over on it, or if a newer state of it is known.
    pub fn follow(&self, object: &Metadata, kind: &KindModel) -> Option<Aftermath> {
        let state = &mut *self.state.lock();
        let revision = object.revision().map(u64::from);
        let followed = state.inheritances.of(Uid::of(&object.uid));
        let followed = followed.filter(|followed| revision.is_none_or(|revision| revision >= followed.revision))?;
        followed.revision = revision.unwrap_or_default();
        let Ok(entries) = Entries::parse(&object.managed_fields) else { return Some(Aftermath::unreadable()) };
        let aftermath = followed.inheritance().aftermath(followed.last, &entries, kind);
        if aftermath.has_applied && aftermath.unexpected.is_empty() && !followed.last.is_followed_up {
            followed.last.is_followed_up = true;
            state.unsaved.note_apply(followed.id);
        }
        Some(aftermath)
    }

    pub fn past(&self, object: &Metadata, kind: &KindModel) -> Past {
        let known = self.state.lock().inheritances.of(Uid::of(&object.uid)).map(|one| (one.inheritance(), one.last));
        let Some((inheritance, last)) = known else { return Past::default() };
        let entries = Entries::parse(&object.managed_fields).unwrap_or_default();
        Past {
            inherited: inheritance.inherited(&self.migration, last, &entries, kind),
            has_applied: inheritance.aftermath(last, &entries, kind).has_applied,
            adopted: inheritance.adopted,
        }
    }

    /// A judgement has said that the next apply removes these, so that is then not unexpected.
    pub fn announce(&self, uid: Uid, removed: &FieldSet) {
        self.state.lock().inheritances.amend(uid, |inheritance| inheritance.expect(removed));
    }

    /// The unowned fields that the migration has adopted on an object.
    pub fn adopted(&self, uid: Uid) -> FieldSet {
        self.state.lock().inheritances.of(uid).map(|followed| followed.inheritance().adopted).unwrap_or_default()
    }
}

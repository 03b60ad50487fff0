//! The apply of a manifest to a live object.

use super::DiffRequest;
use crate::{
    migration::follow::{Inherited, attribution},
    probe::{Attribution, Evaluated, Evaluation, Evidence, Need, NotWorkedOut, Start, evaluate},
    ssa::{Entries, Entry, KindModel},
};

/// What the journals tell of one object.
#[derive(Clone, Copy)]
pub struct Journalled<'a> {
    pub inherited: &'a [Inherited],
    /// Why there may be more of that.
    pub unread: Option<&'a str>,
    /// How many objects a migration has written, by its name.
    pub written_by: &'a dyn Fn(&str) -> i64,
}

impl DiffRequest {
    /// The evidence's object is whole.
    pub fn to_existing(&self, kind: &KindModel, past: Journalled<'_>, evidence: &Evidence) -> Result<Evaluation, Need> {
        let object = &evidence.object().metadata;
        let apply = match self.apply(kind, object, Some(&object.as_live())) {
            Ok(apply) => apply,
            Err(why) => return Ok(why.into()),
        };
        let entries = match Entries::parse(&object.managed_fields) {
            Ok(entries) => entries,
            Err(entry) => return Ok(Evaluation::unchecked(NotWorkedOut::from(entry))),
        };

        let migrated = self.migrated(kind, past, evidence)?;
        let is_adopted_whole = |entry: &Entry| migrated.by.iter().any(|one| one.rules.adopts_whole(entry));
        let attribution = Attribution {
            unread_journals: past.unread.map(String::from),
            ..attribution(&entries, &self.manager, is_adopted_whole, past.inherited)
        };
        let mut start = Start::new(&self.manager, &attribution, self.dry_runs);
        if let Some(entries) = &migrated.entries {
            (start.entries, start.is_after_a_write) = (entries, true);
        }
        let Evaluated { mut evaluation, probed } = evaluate(&apply, kind, &start, evidence)?;
        if let Some(probed) = probed {
            probed.add_leftovers(&mut evaluation, &apply.fields, &start)?;
        }
        evaluation.notes = migrated.notes;
        evaluation.doubts.extend(migrated.doubts);
        Ok(evaluation)
    }
}

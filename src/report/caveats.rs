//! Checks that could not run, and what a revert could not reach.

use std::collections::{BTreeMap, BTreeSet};

use super::Snapshot;
use crate::{
    api::{Blocker, Reason},
    object::GroupKind,
    text::{count, some_of},
    tracker::Target,
};

impl Snapshot<'_> {
    pub(super) fn migration_caveats(&self) -> Vec<String> {
        let kinds = self.tracker.targets().map(Target::kind);
        let no_schema: BTreeSet<_> = kinds.filter(|kind| kind.current_schema().is_none()).map(GroupKind::of).collect();
        let no_schema = (!no_schema.is_empty()).then(|| {
            format!("There is no forecast for {}: the server gives us no OpenAPI v3 schema.", some_of(no_schema, 5))
        });
        let no_journal = (self.journal.read_error.as_ref())
            .map(|error| format!("Objects migrated before are not counted, since the journal can't be read: {error}."));
        no_schema.into_iter().chain(self.no_dry_runs()).chain(no_journal).collect()
    }

    /// While something is in the way, a kind that is missing may yet be found.
    pub(super) fn revert_caveats(&self, is_blocked: bool) -> Vec<String> {
        let served: BTreeSet<_> = self.tracker.targets().map(|target| GroupKind::of(target.kind())).collect();
        let unserved: Vec<_> = self.journal.kinds.iter().filter(|kind| !served.contains(kind)).collect();
        let unserved = (self.blockers.targets.is_some() && !is_blocked && !unserved.is_empty())
            .then(|| format!("Not reverted: {}, which the server no longer serves.", some_of(unserved, 5)));
        self.no_dry_runs().chain(unserved).collect()
    }

    /// What keeps a revert from being complete once it has been through all its objects.
    pub(super) fn revert_blocker(&self) -> Option<Blocker> {
        let namespace = &self.journal.namespace;
        if self.counts.has_unsaved_markers {
            let Blocker { reason, message: error } = self.blockers.markers.as_ref()?;
            let message = format!(
                "Ownership is put back, but the journal in namespace {namespace} can't be told so: {error}. Cure that \
                 before these objects are migrated again, since a restart repeats the revert."
            );
            return Some(Blocker::new(*reason, message));
        }
        // The intents of unreadable records count as missing too, and those records are reported by name.
        (self.journal.missing_intents > 0 && self.journal.unreadable_records.is_empty()).then(|| {
            let message = format!(
                "{} can't be reverted: the journal in namespace {namespace} lacks the records. Restore them from a \
                 backup. If the migration ran under another --state-namespace, run `ssa-migrator revert` with that; \
                 after --no-journal there is no undo. {} reverted.",
                count(self.journal.missing_intents, "object"),
                count(self.counts.reverted, "object")
            );
            Blocker::new(Reason::JournalUnavailable, message)
        })
    }

    fn no_dry_runs(&self) -> impl Iterator<Item = String> {
        let mut kinds: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for kind in self.tracker.targets().map(Target::kind) {
            if let Some(why) = kind.origin.why_no_dry_runs() {
                kinds.entry(why).or_default().insert(GroupKind::of(kind));
            }
        }
        kinds.into_iter().map(|(why, kinds)| {
            let kinds = some_of(kinds, 5);
            format!("No dry run is sent for {kinds}, so defaults, validation and admission are not checked: {why}.")
        })
    }
}

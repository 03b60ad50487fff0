//! The apply of a manifest to a live object.

use super::{Applies, DryRuns, ObjectDiff, Outcome, leftovers::leftovers_of};
use crate::{
    migration::{
        follow::{Inherited, attribution},
        ownership::holds,
    },
    probe::{Attribution, Evidence, Need, Probe, Probed, Rejection, Trial},
    ssa::{Entries, Entry, KindModel},
    tools::Request,
};

impl Applies {
    /// The evidence's object is whole. `inherited` is what the journals say of it.
    pub fn to_existing(
        &self,
        kind: &KindModel,
        inherited: &[Inherited],
        evidence: &Evidence,
    ) -> Result<ObjectDiff, Need> {
        let object = &evidence.object().metadata;
        let live = object.as_live();
        let (manifest, request) = match self.request(kind, object, Some(&live)) {
            Ok(both) => both,
            Err(result) => return Ok(*result),
        };
        let mut entries = match Entries::parse(&object.managed_fields) {
            Ok(entries) => entries,
            Err(entry) => return Ok(ObjectDiff::unchecked(holds::unreadable(&entry).message.trim_end_matches('.'))),
        };
        let Some(trial) = Trial::new(kind, &request.api_version, evidence)? else {
            return Ok(ObjectDiff::unchecked("the object can't be read at the manifest's version"));
        };
        if evidence.object().is_too_deep() {
            return Ok(ObjectDiff::unchecked("the object is nested more than 127 levels deep"));
        }
        if entries.is_empty() {
            entries.put(Entry::before_first_apply(kind, trial.api_version, trial.live));
        }

        let migrated = self.migrated(kind, inherited, evidence)?;
        let mut prediction = trial.predict(migrated.entries.as_ref().unwrap_or(&entries), &self.manager, &request);
        if migrated.entries.is_some() && prediction.unmet_precondition.is_none() {
            prediction.unmet_precondition = request.check_after_a_write().err();
        }
        let mut probed = trial.run(prediction)?;
        let changes_nothing = probed.prediction.object == *trial.live && probed.prediction.refusal.is_none();
        if changes_nothing && self.dry_runs == DryRuns::All {
            probed.probe = evidence.probe(trial.api_version, trial.live)?;
        }

        let is_adopted_whole = |entry: &Entry| migrated.by.iter().any(|one| one.rules.adopts_whole(entry));
        let attribution = attribution(&entries, &self.manager, is_adopted_whole, inherited);
        let mut diff = self.describe(&probed, &request, &attribution)?;
        diff.dry_run_skipped =
            self.dry_runs == DryRuns::OfChanges && changes_nothing && diff.outcome == Outcome::Unchanged;
        diff.notes = migrated.notes;
        let applier = self.applier();
        diff.unchecked.extend(applier.doubt(&manifest.marks, &live, &self.manager).map(|it| format!("whether {it}")));
        if [&manifest.marks, &live.marks].into_iter().any(applier.tool.recreates)
            && matches!(probed.probe, Probe::Rejected(Rejection::Invalid(_)))
            && let Some(why) = diff.rejected.take()
        {
            diff.outcome = Outcome::Deleted;
            diff.unchecked.push(format!("the new object: it is marked force, so Flux makes it anew, since {why}"));
        }
        Ok(diff)
    }

    fn describe(&self, probed: &Probed<'_>, request: &Request, attribution: &Attribution) -> Result<ObjectDiff, Need> {
        let Trial { kind, api_version, live, .. } = probed.trial;
        let acceptance = probed.acceptance();
        let conflicts = probed.prediction.conflicts.clone();
        let changes = probed.changes(&request.fields, attribution);
        let outcome = if acceptance.failure().is_some() {
            Outcome::Rejected
        } else if !conflicts.is_empty() {
            Outcome::Conflicts
        } else if acceptance.why_not_made().is_some() {
            Outcome::Unchecked
        } else if changes.is_empty() {
            Outcome::Unchanged
        } else {
            Outcome::Changed
        };

        let mut unchecked = Vec::new();
        if let Some(why) = acceptance.why_not_made() {
            unchecked.push(format!("whether the apply is rejected, and the server's defaults, since {why}"));
        }
        // An apply that changes nothing meets no one, whatever the version of their entries.
        let other_form = attribution.entries.in_another_form(kind, api_version);
        if let Some(entry) = other_form.filter(|_| probed.prediction.object != *live) {
            unchecked.push(format!("conflicts with {entry} and what it loses, since it wrote at another version"));
        }
        Ok(ObjectDiff {
            outcome,
            rolls_out: probed.rolls_out(&changes),
            leftovers: leftovers_of(probed, request, &attribution.entries)?,
            rejected: probed.rejection(&changes)?,
            changes,
            conflicts,
            unchecked,
            ..ObjectDiff::default()
        })
    }
}

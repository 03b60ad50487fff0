//! The words in which each activity sums itself up, once nothing is in its way.

use super::{Activity, Snapshot, preview, tally::Tally};
use crate::{
    api::{BackupLevel, Counts, Mode, ObjectReason, Reason},
    common::{
        check::Check,
        text::{self, count},
    },
    tools::helm,
};

const NO_BACKUP: &str = "Because of `backup: None` in its spec, it has put values at risk that no backup has. \
    Set spec.backup to Values, which also saves them where the target has not applied yet.";

pub(super) struct Summary {
    /// The reason and message, if it is finished and no object has failed.
    pub reason: Reason,
    pub sentences: Vec<String>,
    /// Said however far it is.
    pub warnings: Vec<String>,
    /// Why a command has less to show than its user may expect.
    pub hint: Option<String>,
    pub caveats: Vec<String>,
    pub done: i64,
    pub written: i64,
}

impl Summary {
    pub fn new(snapshot: &Snapshot<'_>, tally: &Tally<'_>, is_blocked: bool) -> Self {
        match snapshot.activity {
            Activity::Migrate => Self::migrated(snapshot, tally).unless_held(tally).with_applies(tally),
            Activity::Preview(_) => Self::previewed(snapshot, tally),
            Activity::Revert => Self::reverted(snapshot, tally, is_blocked).unless_held(tally),
            Activity::PreviewRevert(_) => {
                Self { hint: None, caveats: snapshot.revert_caveats(is_blocked), ..Self::previewed(snapshot, tally) }
            }
        }
    }

    fn migrated(snapshot: &Snapshot<'_>, tally: &Tally<'_>) -> Self {
        let migrated = tally.summary.migrated;
        let (reason, mut sentences) = leftovers(snapshot, tally);
        let is_finished = migrated > 0 && tally.summary.pending == 0 && !snapshot.managers.has_legacy;
        let hint = match reason {
            Reason::Migrated => is_finished
                .then(|| format!("Nothing is left to do: it has migrated {} before.", count(migrated, "object"))),
            _ => Some(sentences.join(" ")),
        };
        if matches!(reason, Reason::Migrated | Reason::LimitReached) {
            sentences.insert(0, format!("{} migrated.", count(migrated, "object")));
        }
        let mut warnings = Vec::from_iter(scope(snapshot));
        let has_dropped = migrated > 0 && snapshot.migration.rules.drops();
        if has_dropped {
            warnings.push("The next apply can now overwrite the fields of dropped entries, with no conflict.".into());
        }
        if snapshot.migration.spec.backup == BackupLevel::None && (has_dropped || tally.has_value_at_risk()) {
            warnings.push(NO_BACKUP.into());
        }
        let caveats = snapshot.migration_caveats();
        let written = snapshot.counts.written;
        Self { reason, sentences, warnings, hint, caveats, done: migrated, written }
    }

    fn previewed(snapshot: &Snapshot<'_>, tally: &Tally<'_>) -> Self {
        let Counts { migrated, pending, held, .. } = tally.summary;
        let mut sentences = vec![format!("{} would be written, {held} held.", count(pending, "object"))];
        sentences.extend(preview::sentences(tally, snapshot.migration.spec.backup));
        sentences.extend(leftovers(snapshot, tally).1);
        if migrated > 0 {
            let before = count(migrated, "object");
            sentences.push(format!("A revert would also cover {before} migrated under this name before."));
        }
        let limit =
            snapshot.migration.spec.max_objects.map(|limit| (limit - migrated).max(0)).filter(|room| *room < pending);
        let limit =
            limit.map(|room| format!("spec.maxObjects lets only {room} of them be written; the rest would wait."));
        sentences.extend(limit.clone());
        sentences.push("To go ahead, set spec.mode to Migrate.".into());
        let reason = Reason::DryRunComplete;
        let done = pending - tally.backlog;
        let migrating = Self::migrated(snapshot, tally);
        Self {
            reason,
            sentences,
            warnings: Vec::from_iter(scope(snapshot)),
            done,
            hint: limit.or(migrating.hint),
            ..migrating
        }
    }

    fn reverted(snapshot: &Snapshot<'_>, tally: &Tally<'_>, is_blocked: bool) -> Self {
        let Counts { scanned, held, failed, .. } = tally.summary;
        let done = snapshot.counts.reverted;
        let skipped = Some(scanned - done - held - failed).filter(|skipped| *skipped > 0);
        let hint = skipped
            .map(|skipped| format!("{} skipped: deleted, recreated or annotated since.", count(skipped, "object")));
        let pruned = (tally.reasons.get(&ObjectReason::FieldsPruned)).map(|pruned| {
            format!("{pruned} had already lost fields, which a revert can't restore; see status.problems.")
        });
        let sentences = [Some(format!("{} reverted.", count(done, "object"))), hint.clone(), pruned];
        let sentences = sentences.into_iter().flatten().collect();
        let caveats = snapshot.revert_caveats(is_blocked);
        Self { reason: Reason::Reverted, sentences, warnings: Vec::new(), hint, caveats, done, written: done }
    }

    fn with_applies(mut self, tally: &Tally<'_>) -> Self {
        if let Check::Failed(what) | Check::NotMade(what) = tally.applies.check() {
            self.sentences.push(format!("Note that {what}; see status.problems."));
        }
        self
    }

    fn unless_held(self, tally: &Tally<'_>) -> Self {
        if tally.summary.held == 0 {
            return self;
        }
        let held = count(tally.summary.held, "object");
        let first = tally.first_problem(&ObjectReason::HOLDS);
        let sentence = format!("{held} held; see status.problems. {}", first.unwrap_or_default());
        Self { reason: Reason::ObjectsHeld, sentences: vec![sentence], ..self }
    }
}

/// The server drops a `metadata.namespace` in silence, so the status must show how far a migration reaches.
fn scope(snapshot: &Snapshot<'_>) -> Option<String> {
    let spec = &snapshot.migration.spec;
    (spec.mode != Mode::Revert && spec.covers_all_namespaces()).then(|| "It covers objects in all namespaces.".into())
}

/// What a migration leaves unwritten by design and why, with the reason that this gives it.
fn leftovers(snapshot: &Snapshot<'_>, tally: &Tally<'_>) -> (Reason, Vec<String>) {
    let seen = snapshot.managers;
    let Counts { scanned, migrated, waiting, retained, .. } = tally.summary;
    let target = text::printable(snapshot.migration.rules.target_name().unwrap_or("the target"));
    if !seen.has_legacy && migrated == 0 {
        let legacy = snapshot.migration.spec.legacy_managers.iter();
        let slips = legacy.filter_map(|legacy| Some(format!(" Did you mean {:?}?", seen.near_miss(&legacy.name)?)));
        let advice = format!(
            "No entry matches in {}.{} Unless they are migrated already, check the names, operations and subresources in \
             spec.legacyManagers. Update managers seen: {}. Apply managers seen: {}.",
            count(scanned, "object"),
            slips.take(3).collect::<String>(),
            seen.updaters,
            seen.appliers
        );
        return (Reason::NothingToMigrate, vec![advice]);
    }
    let takeovers = tally.takeovers.iter().map(|tool| tool.warning());
    if tally.waiting_for_target > 0 && tally.waiting_for_limit == 0 && !seen.has_target {
        let advice = format!(
            "{} waiting, and {target} has applied to none of those scanned. Check spec.targetManager, let it apply, give \
             spec.manifests, or set spec.requireTargetApplied to false; its first apply then removes every inherited field that it does not \
             send, with no forecast. Apply managers seen: {}.",
            count(waiting, "object"),
            seen.appliers
        );
        let helm = helm::how_to_apply(&target).map(String::from);
        return (Reason::TargetNeverSeen, [advice].into_iter().chain(helm).chain(takeovers).collect());
    }
    let mut sentences = vec![format!("{waiting} waiting, {retained} retained.")];
    if tally.waiting_for_target > 0 {
        sentences.push(format!("{} will follow once {target} applies to them.", tally.waiting_for_target));
    }
    let waiting_for_age = waiting - tally.waiting_for_target - tally.waiting_for_limit;
    sentences.extend((waiting_for_age > 0).then(|| format!("{waiting_for_age} will follow after spec.minAge.")));
    if tally.waiting_for_limit > 0 {
        sentences.push(format!("{} will follow once spec.maxObjects is raised or removed.", tally.waiting_for_limit));
    }
    sentences.extend(takeovers);
    (if tally.waiting_for_limit > 0 { Reason::LimitReached } else { Reason::Migrated }, sentences)
}

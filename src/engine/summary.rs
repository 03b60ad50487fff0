//! Sums a migration up in one reason, and one message that says what to do next.

use std::collections::{BTreeMap, BTreeSet};

use super::{Migration, Preview, ledger::Ledger, tally::Tally};
use crate::{
    api::{Counts, ObjectReason, Problem, Reason},
    cluster::Obstacle,
    journal::History,
    rewrite::WarningKind,
    text::{self, count, some_of},
};

const MESSAGE_LIMIT: usize = 4000;
const OBSTACLES_SHOWN: usize = 5;

pub(super) struct Situation<'a> {
    pub ledger: &'a Ledger,
    pub tally: &'a Tally<'a>,
    pub obstacles: &'a BTreeSet<&'a Obstacle>,
    pub problems: &'a [Problem],
    pub omitted_removals: usize,
    pub summary: Counts,
    pub is_scanning: bool,
    pub is_busy: bool,
}

pub(super) fn describe(migration: &Migration, now: &Situation<'_>) -> (Reason, String) {
    let Counts { migrated, pending, held, failed, .. } = now.summary;
    let forbidden = now.first_problem(&[ObjectReason::Forbidden]);
    let obstacle = now.obstacles.first().map(|obstacle| obstacle.reason);
    let mut sentences: Vec<String> =
        now.obstacles.iter().take(OBSTACLES_SHOWN).map(|obstacle| obstacle.message.clone()).collect();
    if now.obstacles.len() > OBSTACLES_SHOWN {
        sentences.push(format!("And {} like these.", count(now.obstacles.len() - OBSTACLES_SHOWN, "more problem")));
    }
    let mut say = |reason, sentence: String| {
        sentences.push(sentence);
        reason
    };
    let reason = if let Some(reason) = obstacle.filter(|reason| reason.is_stalled()) {
        reason
    } else if let Some(problem) = forbidden {
        say(Reason::Forbidden, problem.into())
    } else if now.is_busy || obstacle.is_some() {
        say(Reason::Progressing, now.how_far(migration))
    } else if failed > 0 {
        let first = now.first_problem(&ObjectReason::FAILURES).unwrap_or_default();
        say(Reason::ObjectsFailed, format!("{} failed; see status.problems. {first}", count(failed, "object")))
    } else if migration.previews() {
        say(Reason::DryRunComplete, format!("{} would be written, {held} held.", count(pending, "object")));
        sentences.extend(now.forecast());
        sentences.extend(now.rest(migration));
        if migrated > 0 {
            sentences.push(format!(
                "A revert would also cover {} migrated under this name before.",
                count(migrated, "object")
            ));
        }
        sentences.push("To go ahead, set spec.mode to Migrate.".into());
        Reason::DryRunComplete
    } else if held > 0 {
        let first = now.first_problem(&ObjectReason::HOLDS).unwrap_or_default();
        say(Reason::ObjectsHeld, format!("{} held; see status.problems. {first}", count(held, "object")))
    } else if migration.reverts() {
        say(Reason::Reverted, now.reverted())
    } else {
        let reason = match () {
            () if now.never_saw_target() => Reason::TargetNeverSeen,
            () if now.never_matched() => Reason::NothingToMigrate,
            () => say(Reason::Migrated, format!("{} migrated.", count(migrated, "object"))),
        };
        sentences.extend(now.rest(migration));
        reason
    };
    if migrated > 0 && migration.definition.rules.drops() && !migration.previews() && !migration.reverts() {
        sentences.push("The next apply can now overwrite the fields of dropped entries, with no conflict.".into());
    }
    let findings: i64 = now.tally.reasons.values().sum::<i64>() + now.ledger.unreadable_records.len() as i64;
    if findings > now.problems.len() as i64 {
        sentences.push(format!("status.problems shows {} of {findings}.", now.problems.len()));
    }
    sentences.extend(now.caveats(migration));
    (reason, text::clip(&sentences.join(" "), MESSAGE_LIMIT))
}

impl Situation<'_> {
    fn first_problem(&self, reasons: &[ObjectReason]) -> Option<&str> {
        let is_wanted = |problem: &&Problem| reasons.iter().any(|reason| reason.to_string() == problem.reason);
        self.problems.iter().find(is_wanted).map(|problem| problem.message.as_str())
    }

    fn never_matched(&self) -> bool {
        !self.ledger.seen.a_match && self.summary.migrated == 0
    }

    fn never_saw_target(&self) -> bool {
        self.tally.waiting_for_target > 0 && !self.ledger.seen.the_target
    }

    pub fn done(&self, migration: &Migration) -> i64 {
        match () {
            () if migration.previews() => self.summary.pending - self.tally.backlog,
            () if migration.reverts() => self.ledger.reverted.len() as i64,
            () => self.summary.migrated,
        }
    }

    /// Why a pass has less to show than its user may expect.
    pub fn hint(&self, migration: &Migration) -> Option<String> {
        if self.is_busy || !self.obstacles.is_empty() {
            return None;
        }
        if migration.reverts() {
            return self.skipped().filter(|_| !migration.previews());
        }
        (self.never_matched() || self.never_saw_target()).then(|| self.rest(migration).join(" "))
    }

    fn skipped(&self) -> Option<String> {
        let skipped =
            self.summary.scanned - self.ledger.reverted.len() as i64 - self.summary.held - self.summary.failed;
        (skipped > 0).then(|| format!("{} skipped: deleted, recreated or annotated since.", count(skipped, "object")))
    }

    fn how_far(&self, migration: &Migration) -> String {
        let (done, left) = (self.done(migration), self.tally.backlog);
        let time_left = self.ledger.stint.filter(|(_, finished)| *finished > 0 && !self.is_scanning);
        let time_left = time_left.map(|(since, finished)| since.elapsed().mul_f64(left as f64 / f64::from(finished)));
        match time_left {
            Some(time) => format!("{done}/{} objects done, about {} left.", done + left, text::rough_duration(time)),
            None if self.is_scanning => format!("{done}/{} objects done; still scanning.", done + left),
            None => format!("{done}/{} objects done.", done + left),
        }
    }

    /// What is left when nothing is pending, and why.
    fn rest(&self, migration: &Migration) -> Vec<String> {
        let (seen, Counts { scanned, waiting, retained, .. }) = (&self.ledger.seen, self.summary);
        let target = text::printable(migration.definition.rules.target_name().unwrap_or("the target"));
        if self.never_matched() {
            let (updaters, appliers) = (seen.updaters.to_string(), seen.appliers.to_string());
            return vec![format!(
                "No entry matches in {}. Unless they are migrated already, check the names, operations and subresources in \
                 spec.legacyManagers. Update managers seen: {updaters}. Apply managers seen: {appliers}.",
                count(scanned, "object")
            )];
        }
        let takeovers = self.tally.takeovers.iter().map(|tool| tool.warning());
        if self.never_saw_target() {
            let advice = format!(
                "{} waiting, and {target} has applied to none of those scanned. Check spec.targetManager, let it apply, or set \
                 spec.requireTargetApplied to false; its first apply then removes every inherited field that it does not \
                 send, with no forecast. Apply managers seen: {}.",
                count(waiting, "object"),
                seen.appliers
            );
            return [advice].into_iter().chain(takeovers).collect();
        }
        let mut sentences = vec![format!("{waiting} waiting, {retained} retained.")];
        if self.tally.waiting_for_target > 0 {
            sentences.push(format!("{} will follow once {target} applies to them.", self.tally.waiting_for_target));
        }
        if waiting > self.tally.waiting_for_target {
            sentences.push(format!("{} will follow after spec.minAge.", waiting - self.tally.waiting_for_target));
        }
        sentences.extend(takeovers);
        sentences
    }

    fn forecast(&self) -> Vec<String> {
        let objects = |test: fn(&Preview) -> bool| -> i64 {
            self.tally.previews.values().filter(|(preview, _)| test(preview)).map(|(_, objects)| objects).sum()
        };
        let lose_fields = objects(Preview::removes_fields);
        let removals = match self.omitted_removals {
            0 => "The next apply would then remove fields from {}; see status.nextApply.".into(),
            more => format!(
                "The next apply would then remove fields from {{}}; see status.nextApply, and `ssa-migrator plan` for {}.",
                count(more, "more path")
            ),
        };
        let paths_of = |kind: WarningKind| {
            let warnings = self.tally.previews.values().flat_map(|(preview, _)| &preview.warnings);
            let paths = warnings.filter(|warning| warning.kind == kind).flat_map(|warning| &warning.paths);
            let paths: BTreeSet<_> = paths.collect();
            some_of(paths.into_iter().map(|path| text::clip(&path.to_string(), 160)), 3)
        };
        let overwritable = format!(
            "In {{}} the next apply could then overwrite {} with its manifest's value, with no conflict.",
            paths_of(WarningKind::Overwritable)
        );
        let keep_ignored = format!(
            "In {{}} the target takes the legacy entry by itself, so neither spec.keep nor a revert protects {}.",
            paths_of(WarningKind::KeepIgnored)
        );
        let warnings = [
            (lose_fields, removals.as_str()),
            (
                objects(|preview| preview.warns_of(WarningKind::TakesMoreThanItApplies)),
                "From {} more would go than the target applies; if it manages only a part, use action Release.",
            ),
            (objects(|preview| preview.warns_of(WarningKind::Overwritable)), &overwritable),
            (objects(|preview| preview.warns_of(WarningKind::KeepIgnored)), &keep_ignored),
            (
                objects(|preview| preview.warns_of(WarningKind::RevertIgnored)),
                "In {} the target takes legacy entries by itself, so a revert won't protect their fields.",
            ),
            (
                objects(|preview| preview.warns_of(WarningKind::Unchecked)),
                "For {} defaults, rejections and rollouts could not be checked; see `ssa-migrator plan`.",
            ),
            (
                objects(|preview| !preview.together_with.is_empty()),
                "For {} it assumes that other migrations go ahead too.",
            ),
            (
                objects(|preview| !preview.spared.is_empty()),
                "More would go from {} if another owner is migrated too before that apply; see `ssa-migrator plan`.",
            ),
            (
                objects(|preview| !preview.exposed.is_empty()),
                "It may take fields that lose their owner from {}; see `ssa-migrator plan`.",
            ),
            (objects(|preview| preview.starts_rollout), "It would roll out new pods for {}."),
            (
                objects(|preview| preview.rejected.is_some()),
                "It would be rejected for {}, unless it sends more than it owns today.",
            ),
            (
                objects(|preview| preview.gap.is_some()),
                "There is no forecast for {}: no schema, or the target has not applied yet.",
            ),
        ];
        let present = warnings.into_iter().filter(|(objects, _)| *objects > 0);
        present.map(|(objects, sentence)| sentence.replacen("{}", &count(objects, "object"), 1)).collect()
    }

    fn reverted(&self) -> String {
        let reverted = self.ledger.reverted.len() as i64;
        let mut message = format!("{} reverted.", count(reverted, "object"));
        if let Some(skipped) = self.skipped() {
            message += &format!(" {skipped}");
        }
        if let Some(pruned) = self.tally.reasons.get(&ObjectReason::FieldsPruned) {
            message +=
                &format!(" {pruned} had already lost fields, which a revert can't restore; see status.problems.");
        }
        message
    }

    /// Checks that could not run.
    pub fn caveats(&self, migration: &Migration) -> Vec<String> {
        let kinds = || self.ledger.scopes.values().map(|scope| &scope.kind);
        let mut caveats = Vec::new();
        let no_schema = kinds().filter(|kind| kind.resource.model.current_schema().is_none());
        let no_schema: BTreeSet<_> = no_schema.map(|kind| &kind.id).collect();
        if !no_schema.is_empty() && !migration.reverts() {
            let kinds = some_of(no_schema, 5);
            caveats.push(format!("There is no forecast for {kinds}: the server gives us no OpenAPI v3 schema."));
        }
        let mut no_dry_runs: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for kind in kinds() {
            if let Some(why) = kind.resource.model.origin.why_no_dry_runs() {
                no_dry_runs.entry(why).or_default().insert(&kind.id);
            }
        }
        caveats.extend(no_dry_runs.into_iter().map(|(why, kinds)| {
            format!(
                "No dry run is sent for {}, so defaults, validation and admission are not checked: {why}.",
                some_of(kinds, 5)
            )
        }));
        if migration.reverts() && self.ledger.target_obstacles.is_some() && self.obstacles.is_empty() {
            let mut unserved = migration.history.get().map(History::open_kinds).unwrap_or_default();
            unserved.retain(|id| kinds().all(|kind| kind.id != *id));
            if !unserved.is_empty() {
                caveats.push(format!("Not reverted: {}, which the server no longer serves.", some_of(unserved, 5)));
            }
        }
        if let Some(error) = &self.ledger.journal_unread {
            caveats.push(format!("Objects migrated before are not counted, since the journal can't be read: {error}."));
        }
        caveats
    }
}

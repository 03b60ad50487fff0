//! Sums a migration up in one reason, and one message that says what to do next.

use std::collections::BTreeSet;

use super::{Migration, Preview, ledger::Ledger, tally::Tally};
use crate::{
    api::{Counts, ObjectReason, Problem, Reason},
    cluster::Obstacle,
    text::{self, count, some_of},
};

const MESSAGE_LIMIT: usize = 4000;

pub(super) struct Situation<'a> {
    pub ledger: &'a Ledger,
    pub tally: &'a Tally<'a>,
    pub obstacles: &'a BTreeSet<&'a Obstacle>,
    pub problems: &'a [Problem],
    pub summary: Counts,
    pub is_scanning: bool,
    pub is_busy: bool,
}

pub(super) fn describe(migration: &Migration, now: &Situation<'_>) -> (Reason, String) {
    let Counts { migrated, pending, held, failed, .. } = now.summary;
    let forbidden = now.first_problem(&[ObjectReason::Forbidden]);
    let obstacle = now.obstacles.first().map(|obstacle| obstacle.reason);
    let mut sentences: Vec<String> = now.obstacles.iter().take(5).map(|obstacle| obstacle.message.clone()).collect();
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
    sentences.extend(now.missing_schemas().filter(|_| !migration.reverts()));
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
            let (updaters, appliers) = (some_of(&seen.updaters, 30), some_of(&seen.appliers, 30));
            return vec![format!(
                "No entry matches in {}. Unless they are migrated already, check the names, operations and subresources in \
                 spec.legacyManagers. Update managers seen: {updaters}. Apply managers seen: {appliers}.",
                count(scanned, "object")
            )];
        }
        if self.never_saw_target() {
            return vec![format!(
                "{} waiting, and {target} has applied to none of those scanned. Check spec.targetManager, let it apply, or set \
                 spec.requireTargetApplied to false. Apply managers seen: {}.",
                count(waiting, "object"),
                some_of(&seen.appliers, 30)
            )];
        }
        let mut sentences = vec![format!("{waiting} waiting, {retained} retained.")];
        if self.tally.waiting_for_target > 0 {
            sentences.push(format!("{} will follow once {target} applies to them.", self.tally.waiting_for_target));
        }
        if waiting > self.tally.waiting_for_target {
            sentences.push(format!("{} will follow after spec.minAge.", waiting - self.tally.waiting_for_target));
        }
        sentences
    }

    fn forecast(&self) -> Vec<String> {
        let objects = |test: fn(&Preview) -> bool| -> i64 {
            self.tally.previews.values().filter(|(preview, _)| test(preview)).map(|(_, objects)| objects).sum()
        };
        let lose_fields = objects(Preview::removes_fields);
        let warnings = [
            (lose_fields, "The next apply would then remove fields from {}; see status.nextApply."),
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
        present.map(|(objects, sentence)| sentence.replace("{}", &count(objects, "object"))).collect()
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

    fn missing_schemas(&self) -> Option<String> {
        let kinds = self.ledger.scopes.values().map(|scope| &scope.kind);
        let kinds: BTreeSet<_> =
            kinds.filter(|kind| kind.resource.model.current_schema().is_none()).map(|kind| &kind.id).collect();
        (!kinds.is_empty()).then(|| {
            format!("There is no forecast for {}: the server gives us no OpenAPI v3 schema.", some_of(kinds, 5))
        })
    }
}

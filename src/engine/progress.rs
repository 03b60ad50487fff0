//! A snapshot of a migration, for the status, the metrics and the command line.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Migration,
    state::WriteOutcome,
    summary::{self, Situation},
    tally::Tally,
};
use crate::{
    api::{Counts, ObjectReason, Problem, Reason, Removal, TargetStatus},
    cluster::Obstacle,
    journal::Size,
    text::count,
};

#[derive(Clone, Debug)]
pub struct Progress {
    pub reason: Reason,
    pub message: String,
    pub hint: Option<String>,
    /// Checks that could not run.
    pub caveats: Vec<String>,
    pub summary: Counts,
    /// Objects that this mode is through with.
    pub done: i64,
    /// Objects migrated or reverted since this generation started.
    pub written: i64,
    pub targets: Vec<TargetStatus>,
    pub problems: Vec<Problem>,
    pub next_apply: Vec<Removal>,
    pub reasons: BTreeMap<ObjectReason, i64>,
    pub writes: BTreeMap<WriteOutcome, u64>,
    pub comebacks: u64,
    pub journal: Size,
    /// Objects still to be examined or written.
    pub backlog: i64,
    /// It can get further with no one doing anything, and nothing is in its way.
    pub is_busy: bool,
    /// Something besides single objects is in its way.
    pub is_obstructed: bool,
    /// Some of that is expected to pass.
    pub is_retrying: bool,
}

impl Migration {
    pub fn progress(&self) -> Progress {
        let outage = self.engine.pace.outage();
        let ledger = self.ledger.lock();
        let migrated = self.journal.totals().migrated;
        let is_saved = self.journal.is_saved();
        let mut tally = Tally::default();
        ledger.scopes.values().for_each(|scope| tally.add(scope));
        for (kind, count) in migrated.iter().filter(|(_, count)| **count > 0) {
            tally.kind(kind, "").migrated = *count;
        }
        let mut summary: Counts = tally.kinds.values().map(|kind| kind.counts).sum();
        if self.reverts() {
            summary.failed += ledger.unreadable_records.len() as i64;
        }

        let outage = outage.filter(|_| tally.backlog > 0).map(|error| error.obstacle("go on"));
        let scopes = ledger.scopes.values().filter_map(|scope| scope.obstacle.as_ref());
        let is_through = tally.backlog == 0 && ledger.target_obstacles.is_some() && self.reverts();
        let unmarked = ledger.marks_failing.as_ref().filter(|_| is_through && !is_saved).map(|error| {
            let reason = if error.is_transient() { Reason::Progressing } else { Reason::JournalUnavailable };
            let message = format!(
                "Ownership is put back, but the journal in namespace {} can't be told so: {error}. Cure that before \
                 these objects are migrated again, since a restart repeats the revert.",
                self.engine.store.namespace()
            );
            Obstacle::new(reason, message)
        });
        let is_noting = !is_saved && ledger.marks_failing.is_none() && !self.previews();
        let has_lost_records =
            is_through && !is_noting && ledger.missing_steps > 0 && ledger.unreadable_records.is_empty();
        let lost = has_lost_records.then(|| {
            let message = format!(
                "{} can't be reverted: the journal in namespace {} lacks the records. Restore them from a backup. If the \
                 migration ran under another --state-namespace, run `ssa-migrator revert` with that; after --no-journal \
                 there is no undo. {} reverted.",
                count(ledger.missing_steps, "object"),
                self.engine.store.namespace(),
                count(ledger.reverted.len(), "object")
            );
            Obstacle::new(Reason::JournalUnavailable, message)
        });
        let others =
            [&ledger.journal_obstacle, &ledger.namespace_obstacle, &outage, &unmarked, &lost].into_iter().flatten();
        let obstacles: BTreeSet<_> = ledger.target_obstacles.iter().flatten().chain(scopes).chain(others).collect();
        let is_scanning = match ledger.target_obstacles {
            None => obstacles.is_empty(),
            Some(_) => {
                ledger.scopes.values().any(|scope| scope.obstacle.is_none() && (scope.listing || !scope.watching))
            }
        };
        let can_write = ledger.journal_obstacle.is_none() && outage.is_none();
        let is_busy = is_scanning || (can_write && (tally.backlog > 0 || is_noting));

        let problems = tally.problems(self.unreadable_records(&ledger));
        let (next_apply, omitted_removals) = tally.removals();
        let situation = Situation {
            ledger: &ledger,
            tally: &tally,
            obstacles: &obstacles,
            problems: &problems,
            omitted_removals,
            summary,
            is_scanning,
            is_busy,
        };
        let (reason, message) = summary::describe(self, &situation);
        let (hint, done) = (situation.hint(self), situation.done(self));
        Progress {
            hint,
            caveats: situation.caveats(self),
            done,
            written: if self.reverts() { ledger.reverted.len() as i64 } else { self.journal.confirmed() },
            is_obstructed: !obstacles.is_empty(),
            reason,
            message,
            summary,
            problems,
            next_apply,
            writes: ledger.writes.clone(),
            comebacks: ledger.comebacks.total,
            journal: self.journal.size(),
            backlog: tally.backlog,
            is_busy,
            is_retrying: obstacles.iter().any(|obstacle| obstacle.reason == Reason::Progressing),
            reasons: tally.reasons,
            targets: tally.kinds.into_values().collect(),
        }
    }
}

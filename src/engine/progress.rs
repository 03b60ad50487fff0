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
    journal::Size,
};

#[derive(Clone, Debug)]
pub struct Progress {
    pub reason: Reason,
    pub message: String,
    pub hint: Option<String>,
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
        let migrated = self.journal.migrated();
        let is_saved = self.journal.is_saved();
        let outage = self.engine.pace.outage();
        let ledger = self.ledger.lock();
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
        let others = [&ledger.journal_obstacle, &ledger.namespace_obstacle, &outage].into_iter().flatten();
        let obstacles: BTreeSet<_> = ledger.target_obstacles.iter().flatten().chain(scopes).chain(others).collect();
        let is_scanning = match ledger.target_obstacles {
            None => obstacles.is_empty(),
            Some(_) => {
                ledger.scopes.values().any(|scope| scope.obstacle.is_none() && (scope.listing || !scope.watching))
            }
        };
        let can_write = ledger.journal_obstacle.is_none() && outage.is_none();
        let is_noting = !is_saved && !ledger.marks_failing && !self.previews();
        let is_busy = is_scanning || (can_write && (tally.backlog > 0 || is_noting));

        let problems = tally.problems(self.unreadable_records(&ledger));
        let next_apply = tally.removals();
        let situation = Situation {
            ledger: &ledger,
            tally: &tally,
            obstacles: &obstacles,
            problems: &problems,
            summary,
            is_scanning,
            is_busy,
        };
        let (reason, message) = summary::describe(self, &situation);
        let (hint, done) = (situation.hint(self), situation.done(self));
        Progress {
            hint,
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

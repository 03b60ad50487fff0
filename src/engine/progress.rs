//! A snapshot of a migration, for the status, the metrics and the command line.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use super::{
    Migration, Preview,
    ledger::{Ledger, Scope},
    state::{Details, State, WriteOutcome},
    summary::{self, Situation},
};
use crate::{
    api::{Counts, ObjectReason, Problem, Reason, Removal, TargetStatus},
    cluster::{GroupKind, ObjectKey},
    journal::Size,
    rewrite::{Finding, WireEntry},
    text,
};

const PROBLEM_SAMPLES: usize = 20;
const COMMONEST_PATHS: usize = 20;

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

/// An object that has a matching entry or something to report.
pub struct Row {
    pub api_version: String,
    pub kind: String,
    pub key: ObjectKey,
    pub state: State,
    pub preview: Option<Arc<Preview>>,
    /// As they would be afterwards, where they were asked for.
    pub entries: Vec<WireEntry>,
}

/// What one pass over the ledger finds.
#[derive(Default)]
pub(super) struct Tally<'a> {
    kinds: BTreeMap<&'a GroupKind, TargetStatus>,
    pub reasons: BTreeMap<ObjectReason, i64>,
    /// The first by name, so that a status doesn't change while nothing does.
    samples: BTreeMap<ObjectReason, BTreeSet<(&'a str, &'a ObjectKey, &'a State)>>,
    pub previews: HashMap<(&'a str, *const Preview), (&'a Preview, i64)>,
    pub backlog: i64,
    pub waiting_for_target: i64,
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

        let problems = self.problems(&ledger, &tally);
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
            comebacks: ledger.comebacks,
            journal: self.journal.size(),
            backlog: tally.backlog,
            is_busy,
            is_retrying: obstacles.iter().any(|obstacle| obstacle.reason == Reason::Progressing),
            reasons: tally.reasons,
            targets: tally.kinds.into_values().collect(),
        }
    }

    /// Every object that is not simply done, by kind and name.
    pub fn rows(&self) -> Vec<Row> {
        let ledger = self.ledger.lock();
        let mut rows = Vec::new();
        for scope in ledger.scopes.values() {
            let model = &scope.kind.resource.model;
            rows.extend(scope.objects.iter().map(|(key, tracked)| Row {
                api_version: model.api_version.clone(),
                kind: model.kind.clone(),
                key: key.clone(),
                state: tracked.last.state.clone(),
                preview: tracked.last.preview().cloned(),
                entries: match tracked.last.details.as_deref() {
                    Some(Details::Previewed { entries, .. }) => entries.to_vec(),
                    _ => Vec::new(),
                },
            }));
        }
        rows.extend(ledger.unreadable_records.iter().map(|(name, finding)| Row {
            api_version: "v1".into(),
            kind: "ConfigMap".into(),
            key: ObjectKey::new(self.engine.store.namespace(), name),
            state: if self.reverts() {
                State::Failed(finding.clone().into())
            } else {
                State::Noted(finding.clone().into())
            },
            preview: None,
            entries: Vec::new(),
        }));
        rows.sort_by(|a, b| (&a.kind, &a.key).cmp(&(&b.kind, &b.key)));
        rows
    }

    /// Takes from each reason in turn, so that a rare one is not crowded out.
    fn problems(&self, ledger: &Ledger, tally: &Tally<'_>) -> Vec<Problem> {
        let record = |(name, finding): &(String, Finding)| {
            problem(
                "ConfigMap",
                &ObjectKey::new(self.engine.store.namespace(), name),
                &State::Noted(finding.clone().into()),
            )
        };
        let mut by_reason: Vec<Vec<_>> = (tally.samples.values())
            .map(|samples| samples.iter().filter_map(|(kind, key, state)| problem(kind, key, state)).collect())
            .collect();
        by_reason.push(ledger.unreadable_records.iter().take(PROBLEM_SAMPLES).filter_map(record).collect());
        let in_turn =
            (0..PROBLEM_SAMPLES).flat_map(|round| by_reason.iter().filter_map(move |samples| samples.get(round)));
        in_turn.take(PROBLEM_SAMPLES).cloned().collect()
    }
}

fn problem(kind: &str, key: &ObjectKey, state: &State) -> Option<Problem> {
    let finding = state.finding()?;
    let verb = match state {
        State::Held(_) => " is held",
        State::Failed(_) => " failed",
        _ => "",
    };
    Some(Problem {
        kind: kind.into(),
        namespace: key.namespace().unwrap_or_default().into(),
        name: text::clip(&text::printable(key.name()), 253),
        reason: finding.reason.to_string(),
        message: text::clip(&format!("{kind} {}{verb}: {}", text::clip(&key.to_string(), 320), finding.message), 1300),
    })
}

impl<'a> Tally<'a> {
    fn kind(&mut self, id: &'a GroupKind, version: &str) -> &mut Counts {
        let new = || TargetStatus {
            group: id.group.clone(),
            version: version.into(),
            kind: id.kind.clone(),
            counts: Counts::default(),
        };
        &mut self.kinds.entry(id).or_insert_with(new).counts
    }

    fn add(&mut self, scope: &'a Scope) {
        let kind = scope.kind.id.kind.as_str();
        let mut counts = Counts { scanned: scope.members.len() as i64, ..Default::default() };
        for (key, tracked) in &scope.objects {
            let state = &tracked.last.state;
            counts.add(state);
            self.backlog += i64::from(*state == State::Pending);
            self.waiting_for_target += i64::from(*state == State::WaitingForTarget);
            if let Some(preview) = tracked.last.preview().filter(|_| *state == State::Previewed) {
                self.previews.entry((kind, Arc::as_ptr(preview))).or_insert((preview, 0)).1 += 1;
            }
            if let Some(finding) = state.finding() {
                *self.reasons.entry(finding.reason).or_default() += 1;
                let samples = self.samples.entry(finding.reason).or_default();
                if samples.insert((kind, key, state)) && samples.len() > PROBLEM_SAMPLES {
                    samples.pop_last();
                }
            }
        }
        let total = self.kind(&scope.kind.id, scope.kind.resource.model.version());
        *total = [*total, counts].into_iter().sum();
    }

    fn removals(&self) -> Vec<Removal> {
        let mut objects = BTreeMap::new();
        for ((kind, _), (preview, count)) in &self.previews {
            for effect in preview.effects.iter().flatten().filter(|effect| !effect.is_harmless()) {
                *objects.entry((*kind, &effect.path, effect.effect)).or_insert(0) += count;
            }
        }
        let mut objects: Vec<_> = objects.into_iter().collect();
        objects.sort_by_key(|(_, objects)| Reverse(*objects));
        let removals = objects.into_iter().take(COMMONEST_PATHS).map(|((kind, path, effect), objects)| Removal {
            kind: kind.into(),
            path: text::clip(&path.to_string(), 1024),
            effect: format!("{effect:?}"),
            objects,
        });
        removals.collect()
    }
}

impl Counts {
    pub fn add(&mut self, state: &State) {
        match state {
            State::Failed(_) => self.failed += 1,
            State::Held(_) => self.held += 1,
            State::Pending | State::Previewed => self.pending += 1,
            State::WaitingForTarget | State::WaitingForAge => self.waiting += 1,
            State::Retained => self.retained += 1,
            State::Noted(_) | State::Clean => {}
        }
    }
}

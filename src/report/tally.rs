//! Adds up the tracker's counts over its targets, and picks the samples that a status has room for.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use super::Snapshot;
use crate::{
    api::{Counts, ObjectReason, Problem, Removal, TargetStatus},
    object::{GroupKind, ObjectKey},
    ownership::Takeover,
    plan::{Preview, State},
    schema::KindModel,
    text,
    tracker::Target,
};

const PROBLEM_SAMPLES: usize = 20;
const COMMONEST_PATHS: usize = 20;

#[derive(Default)]
pub(super) struct Tally<'a> {
    pub kinds: BTreeMap<GroupKind, TargetStatus>,
    pub summary: Counts,
    /// Objects that have no outcome yet.
    pub backlog: i64,
    pub reasons: BTreeMap<ObjectReason, i64>,
    pub problems: Vec<Problem>,
    /// Of the objects that would be written, each with how many objects share it.
    pub previews: Vec<(&'a KindModel, &'a Preview, i64)>,
    pub waiting_for_target: i64,
    pub takeovers: BTreeSet<Takeover>,
}

impl<'a> Tally<'a> {
    pub fn new(snapshot: &Snapshot<'a>) -> Self {
        let mut tally = Self { problems: problems(snapshot), ..Self::default() };
        snapshot.tracker.targets().for_each(|target| tally.add(target));
        for (kind, migrated) in snapshot.counts.migrated.iter().filter(|(_, migrated)| **migrated > 0) {
            tally.counts_of(kind.clone(), "").migrated = *migrated;
        }
        tally.summary = tally.kinds.values().map(|kind| kind.counts).sum();
        snapshot.journal.unreadable_records.iter().for_each(|record| record.state.count_in(&mut tally.summary, 1));
        tally
    }

    /// The message of the first sample that has one of these reasons.
    pub fn first_problem(&self, reasons: &[ObjectReason]) -> Option<&str> {
        let is_wanted = |problem: &&Problem| reasons.iter().any(|reason| reason.to_string() == problem.reason);
        self.problems.iter().find(is_wanted).map(|problem| problem.message.as_str())
    }

    /// The commonest paths that the next apply takes, and how many more there are.
    pub fn removals(&self) -> (Vec<Removal>, usize) {
        let mut objects = BTreeMap::new();
        for (kind, preview, count) in &self.previews {
            for effect in preview.effects.iter().flatten().filter(|effect| !effect.is_harmless()) {
                *objects.entry((&kind.kind, &effect.path, effect.effect)).or_insert(0) += count;
            }
        }
        let mut objects: Vec<_> = objects.into_iter().collect();
        objects.sort_by_key(|(_, objects)| Reverse(*objects));
        let omitted = objects.len().saturating_sub(COMMONEST_PATHS);
        let removals = objects.into_iter().take(COMMONEST_PATHS).map(|((kind, path, effect), objects)| Removal {
            kind: kind.into(),
            path: text::clip(&path.to_string(), 1024),
            effect: effect.to_string(),
            objects,
        });
        (removals.collect(), omitted)
    }

    fn add(&mut self, target: &'a Target) {
        let mut counts =
            Counts { scanned: target.members().len() as i64, pending: target.pending(), ..Default::default() };
        self.backlog += target.pending();
        for (outcome, objects) in target.outcomes() {
            outcome.state.count_in(&mut counts, objects);
            self.takeovers.extend(outcome.state.takeover());
            match (&outcome.state, &outcome.preview) {
                (State::WaitingForTarget(_), _) => self.waiting_for_target += objects,
                (State::Previewed, Some(preview)) => self.previews.push((target.kind(), preview, objects)),
                _ => {}
            }
        }
        for (reason, objects) in target.problems() {
            *self.reasons.entry(*reason).or_default() += objects.len() as i64;
        }
        let total = self.counts_of(GroupKind::of(target.kind()), target.kind().version());
        *total = [*total, counts].into_iter().sum();
    }

    fn counts_of(&mut self, id: GroupKind, version: &str) -> &mut Counts {
        let new = |id: &GroupKind| TargetStatus {
            group: id.group.clone(),
            version: version.into(),
            kind: id.kind.clone(),
            counts: Counts::default(),
        };
        &mut self.kinds.entry(id).or_insert_with_key(new).counts
    }
}

/// Takes from each reason in turn, so that a rare one is not crowded out. Within a reason it takes the first by name,
/// so that a status doesn't change while the objects don't.
fn problems(snapshot: &Snapshot<'_>) -> Vec<Problem> {
    let mut by_reason: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for target in snapshot.tracker.targets() {
        let kind = target.kind();
        for (reason, objects) in target.problems() {
            let sample = |key| Some((&kind.kind, key, &kind.group, &target.outcome_of(key)?.state));
            by_reason.entry(*reason).or_default().extend(objects.iter().take(PROBLEM_SAMPLES).filter_map(sample));
        }
    }
    let mut samples: Vec<Vec<_>> = (by_reason.into_values())
        .map(|samples| samples.into_iter().map(|(kind, key, _, state)| (kind, key, state)).collect())
        .collect();
    samples.push(snapshot.journal.unreadable_records.iter().map(|row| (&row.kind, &row.key, &row.state)).collect());
    let in_turn = (0..PROBLEM_SAMPLES).flat_map(|round| samples.iter().filter_map(move |samples| samples.get(round)));
    in_turn.filter_map(|(kind, key, state)| problem(kind, key, state)).take(PROBLEM_SAMPLES).collect()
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
        message: text::clip(&format!("{kind} {}{verb}: {}", text::clip(&key.to_string(), 320), finding.message), 2000),
    })
}

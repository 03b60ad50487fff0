//! Adds up the tracker's counts over its targets, and picks the samples that a status has room for.

use std::collections::{BTreeMap, BTreeSet};

use super::{Alike, ManifestChecks, Removals, Snapshot};
use crate::{
    api::{Counts, Notice, ObjectReason, Problem, TargetStatus},
    common::text,
    engine::tracker::Target,
    migration::{
        follow::Aftermath,
        plan::{Outcome, Preview, State, still_conflicts},
    },
    object::{GroupKind, ObjectKey},
    ssa::KindModel,
    tools::Takeover,
};

const PROBLEM_SAMPLES: usize = 20;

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
    pub followed: Vec<Alike<'a, Aftermath>>,
    /// What the next apply removes from the objects that are migrated, would be, or wait for approval.
    pub removals: Removals<'a>,
    pub applies: ManifestChecks,
    /// How many objects have a manifest whose apply still fails or is unchecked.
    pub still_failing: i64,
    /// Some of those, by reason and then by kind and name.
    still_failing_samples: BTreeMap<ObjectReason, BTreeMap<(&'a str, &'a ObjectKey), Notice>>,
    pub waiting_for_target: i64,
    pub waiting_for_limit: i64,
    pub takeovers: BTreeSet<Takeover>,
}

impl<'a> Tally<'a> {
    pub fn new(snapshot: &Snapshot<'a>) -> Self {
        let mut tally = Self::default();
        for (id, target) in snapshot.tracker.targets_by_id() {
            tally.add(target, Alike::group(&target.kind().kind, snapshot.followed.of(id), PROBLEM_SAMPLES));
        }
        // With no manifests to judge, the journal still knows the conflicts that a write with some had left.
        if snapshot.migration.manifests.is_none() {
            let followed = std::mem::take(&mut tally.followed);
            followed.iter().for_each(|group| tally.add_still_failing(group, still_conflicts(&group.what.conflicts)));
            tally.followed = followed;
        }
        tally.problems = problems(snapshot, &tally);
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

    fn add(&mut self, target: &'a Target, followed: Vec<Alike<'a, Aftermath>>) {
        let mut counts =
            Counts { scanned: target.members().len() as i64, pending: target.pending(), ..Default::default() };
        self.backlog += target.pending();
        for (outcome, objects) in target.outcomes() {
            outcome.state.count_in(&mut counts, objects);
            self.takeovers.extend(outcome.state.takeover());
            match (&outcome.state, &outcome.preview) {
                (State::WaitingForTarget(_), _) => self.waiting_for_target += objects,
                (State::WaitingForLimit, _) => self.waiting_for_limit += objects,
                (State::Previewed, Some(preview)) => self.previews.push((target.kind(), preview, objects)),
                _ => {}
            }
        }
        self.add_previews(target);
        for group in &followed {
            group.what.count_in(&mut counts, group.objects);
            self.removals.add(group, &group.what.to_go);
        }
        self.followed.extend(followed);
        for (reason, objects) in target.problems() {
            *self.reasons.entry(*reason).or_default() += objects.len() as i64;
        }
        let total = self.counts_of(GroupKind::of(target.kind()), target.kind().version());
        *total = [*total, counts].into_iter().sum();
    }

    fn add_previews(&mut self, target: &'a Target) {
        let preview = |outcome: &'a Outcome| {
            let is_unapproved =
                outcome.state.notice().is_some_and(|hold| hold.reason == ObjectReason::UnapprovedRemoval);
            let judgement = outcome.judgement().filter(|judgement| judgement.note.is_some());
            judgement.or(outcome.preview.as_deref().filter(|_| is_unapproved || outcome.state == State::Previewed))
        };
        if target.outcomes().any(|(outcome, _)| preview(outcome).is_some()) {
            let previews = target.objects().filter_map(|(key, outcome, _)| Some((key, preview(outcome?)?)));
            for group in Alike::group(&target.kind().kind, previews, PROBLEM_SAMPLES) {
                self.removals.add(&group, group.what.effects.iter().flatten());
                self.applies.add(group.what, group.objects);
                self.add_still_failing(&group, group.what.manifest_notice());
            }
        }
    }

    fn add_still_failing<T>(&mut self, group: &Alike<'a, T>, notice: Option<Notice>) {
        let Some(notice) = notice else { return };
        self.still_failing += group.objects;
        self.still_failing_samples
            .entry(notice.reason)
            .or_default()
            .extend(group.examples.iter().map(|key| ((group.kind, *key), notice.clone())));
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
fn problems(snapshot: &Snapshot<'_>, tally: &Tally<'_>) -> Vec<Problem> {
    let mut by_reason: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for target in snapshot.tracker.targets() {
        let kind = target.kind();
        for (reason, objects) in target.problems() {
            let sample = |key| Some((&kind.kind, key, &kind.group, &target.outcome_of(key)?.state));
            by_reason.entry(*reason).or_default().extend(objects.iter().take(PROBLEM_SAMPLES).filter_map(sample));
        }
    }
    let of_state = |kind: &str, key, state: &State| {
        let verb = match state {
            State::Held(_) => " is held",
            State::Failed(_) => " failed",
            _ => "",
        };
        state.notice().map(|notice| problem(kind, key, verb, notice))
    };
    let mut samples: Vec<Vec<_>> = (by_reason.into_values())
        .map(|samples| {
            samples
                .into_iter()
                .take(PROBLEM_SAMPLES)
                .filter_map(|(kind, key, _, state)| of_state(kind, key, state))
                .collect()
        })
        .collect();
    samples.push(
        snapshot
            .journal
            .unreadable_records
            .iter()
            .filter_map(|row| of_state(&row.kind, &row.key, &row.state))
            .collect(),
    );
    let unexpected = tally.followed.iter().filter(|group| !group.what.unexpected.is_empty());
    let unexpected: BTreeMap<_, _> =
        unexpected.flat_map(|group| group.examples.iter().map(|key| ((group.kind, *key), group.what))).collect();
    let of_aftermath = |((kind, key), aftermath): (_, &Aftermath)| Some(problem(kind, key, "", &aftermath.notice()?));
    samples.push(unexpected.into_iter().take(PROBLEM_SAMPLES).filter_map(of_aftermath).collect());
    for of_one_reason in tally.still_failing_samples.values() {
        let first = of_one_reason.iter().take(PROBLEM_SAMPLES);
        samples.push(first.map(|((kind, key), notice)| problem(kind, key, "", notice)).collect());
    }
    let in_turn = (0..PROBLEM_SAMPLES).flat_map(|round| samples.iter().filter_map(move |samples| samples.get(round)));
    in_turn.take(PROBLEM_SAMPLES).cloned().collect()
}

fn problem(kind: &str, key: &ObjectKey, verb: &str, notice: &Notice) -> Problem {
    Problem {
        kind: kind.into(),
        namespace: key.namespace().unwrap_or_default().into(),
        name: text::clip(&text::printable(key.name()), 253),
        reason: notice.reason.to_string(),
        message: text::clip(&format!("{kind} {}{verb}: {}", text::clip(&key.to_string(), 320), notice.message), 2000),
    }
}

//! Picks the samples that `status.problems` has room for.

use std::collections::{BTreeMap, BTreeSet};

use super::{Snapshot, Tally};
use crate::{
    api::{Notice, Problem},
    common::text,
    migration::{follow::FollowUp, plan::State},
    object::ObjectKey,
};

pub(super) const PROBLEM_SAMPLES: usize = 20;

/// Takes from each reason in turn, so that a rare one is not crowded out. Within a reason it takes the first by name,
/// so that a status doesn't change while the objects don't.
pub(super) fn problems(snapshot: &Snapshot<'_>, tally: &Tally<'_>) -> Vec<Problem> {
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
    let of_follow_up = |((kind, key), follow_up): (_, &FollowUp)| Some(problem(kind, key, "", &follow_up.notice()?));
    samples.push(unexpected.into_iter().take(PROBLEM_SAMPLES).filter_map(of_follow_up).collect());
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

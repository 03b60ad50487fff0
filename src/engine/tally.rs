//! One pass over the ledger: counts, samples of problems, and what the next apply takes most often.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use super::{Preview, Row, State, ledger::Scope};
use crate::{
    api::{Counts, ObjectReason, Problem, Removal, TargetStatus},
    object::{GroupKind, ObjectKey},
    rewrite::Takeover,
    text,
};

const PROBLEM_SAMPLES: usize = 20;
const COMMONEST_PATHS: usize = 20;

#[derive(Default)]
pub struct Tally<'a> {
    pub kinds: BTreeMap<&'a GroupKind, TargetStatus>,
    pub reasons: BTreeMap<ObjectReason, i64>,
    /// The first by name, so that a status doesn't change while nothing does.
    samples: BTreeMap<ObjectReason, BTreeSet<(&'a str, &'a ObjectKey, &'a State)>>,
    pub previews: HashMap<(&'a str, *const Preview), (&'a Preview, i64)>,
    pub backlog: i64,
    pub waiting_for_target: i64,
    pub takeovers: BTreeSet<Takeover>,
}

impl<'a> Tally<'a> {
    pub fn kind(&mut self, id: &'a GroupKind, version: &str) -> &mut Counts {
        let new = || TargetStatus {
            group: id.group.clone(),
            version: version.into(),
            kind: id.kind.clone(),
            counts: Counts::default(),
        };
        &mut self.kinds.entry(id).or_insert_with(new).counts
    }

    pub fn add(&mut self, scope: &'a Scope) {
        let kind = scope.kind.id.kind.as_str();
        let mut counts = Counts { scanned: scope.members.len() as i64, ..Default::default() };
        for (key, tracked) in &scope.objects {
            let state = &tracked.last.state;
            state.count_in(&mut counts);
            self.backlog += i64::from(*state == State::Pending);
            self.waiting_for_target += i64::from(matches!(state, State::WaitingForTarget(_)));
            self.takeovers.extend(state.takeover());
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

    /// Takes from each reason in turn, so that a rare one is not crowded out.
    pub fn problems(&self, others: impl Iterator<Item = Row>) -> Vec<Problem> {
        let mut by_reason: Vec<Vec<_>> = (self.samples.values())
            .map(|samples| samples.iter().filter_map(|(kind, key, state)| problem(kind, key, state)).collect())
            .collect();
        by_reason
            .push(others.take(PROBLEM_SAMPLES).filter_map(|row| problem(&row.kind, &row.key, &row.state)).collect());
        let in_turn =
            (0..PROBLEM_SAMPLES).flat_map(|round| by_reason.iter().filter_map(move |samples| samples.get(round)));
        in_turn.take(PROBLEM_SAMPLES).cloned().collect()
    }

    /// The commonest, and how many more there are.
    pub fn removals(&self) -> (Vec<Removal>, usize) {
        let mut objects = BTreeMap::new();
        for ((kind, _), (preview, count)) in &self.previews {
            for effect in preview.effects.iter().flatten().filter(|effect| !effect.is_harmless()) {
                *objects.entry((*kind, &effect.path, effect.effect)).or_insert(0) += count;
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

//! Whether a migration has been seen through to the target's next apply, and so can be deleted.

use std::collections::BTreeSet;

use super::{Alike, Tally};
use crate::{
    api::{Counts, Notice, ObjectReason, SettledReason},
    common::{
        check::Check,
        text::{clip, count, printable, some_of},
    },
    migration::{
        follow::{Awaited, FollowUp},
        plan::still_conflicts,
    },
    tools::HOW_TO_CAUSE_AN_APPLY,
};

const NOTHING_LEFT: &str = "Nothing is left to write or to await, so the migration can be deleted.";

#[derive(Clone, Debug, PartialEq)]
pub struct Settlement {
    pub reason: SettledReason,
    pub message: String,
}

impl Settlement {
    /// `is_complete` is false while objects may be unseen. `unfollowed` says which migrated ones are out of sight, if any.
    /// `applies` is how the applies of its manifests go.
    pub fn new(
        counts: Counts,
        is_complete: bool,
        tally: &Tally<'_>,
        unfollowed: Option<String>,
        applies: &Check,
    ) -> Self {
        let Counts { pending, waiting, held, failed, awaiting_apply, pruned, unexpected, .. } = counts;
        let work = [(pending, "pending"), (waiting, "waiting"), (held, "held"), (failed, "failed")];
        let work: Vec<_> = work
            .iter()
            .filter(|(objects, _)| *objects > 0)
            .map(|(objects, state)| format!("{objects} {state}"))
            .collect();
        let causes = [
            (SettledReason::WorkRemains, (!is_complete).then(|| "Not every object has been seen.".into())),
            (SettledReason::WorkRemains, (!work.is_empty()).then(|| format!("Work remains: {}.", work.join(", ")))),
            (SettledReason::AwaitingApply, (awaiting_apply > 0).then(|| awaited(awaiting_apply, &tally.awaited))),
            (SettledReason::ApplyStillFails, applies.failure().map(sentence)),
            (SettledReason::NotFollowed, unfollowed),
            (SettledReason::NotFollowed, unreadable(&tally.followed)),
            (SettledReason::Unchecked, applies.why_not_made().map(sentence)),
        ];
        let (reasons, mut sentences): (Vec<_>, Vec<_>) =
            causes.into_iter().filter_map(|(reason, why)| Some((reason, why?))).unzip();
        if reasons.is_empty() {
            sentences.push(NOTHING_LEFT.into());
        }
        sentences.extend(
            (pruned > 0).then(|| format!("An apply has removed inherited fields from {}.", count(pruned, "object"))),
        );
        let held = tally.followed.iter().filter(|group| group.what.has_lost_while_held);
        let lost_while_held: i64 = held.map(|group| group.objects).sum();
        if unexpected > lost_while_held {
            sentences.push(format!("For {} of them that was not all forecast.", unexpected - lost_while_held));
        }
        if lost_while_held > 0 {
            sentences.push(format!("An apply has taken values from {}.", count(lost_while_held, "held object")));
        }
        Self { reason: reasons.first().copied().unwrap_or(SettledReason::Settled), message: sentences.join(" ") }
    }

    /// A journal tells nothing of the objects that were not written.
    pub fn of_journal_alone(self) -> Self {
        let written_only = "Nothing is left to await for the objects that were written. The cluster has no such migration, \
                            so held and waiting ones are not counted: `plan --exit-code` with its file finds them.";
        Self { message: self.message.replacen(NOTHING_LEFT, written_only, 1), ..self }
    }

    pub fn invalid() -> Self {
        Self { reason: SettledReason::WorkRemains, message: "The spec is invalid, so no object is followed.".into() }
    }

    pub fn holds(&self) -> bool {
        self.reason == SettledReason::Settled
    }
}

fn sentence(phrase: &str) -> String {
    let (first, rest) = phrase.split_at_checked(1).unwrap_or_default();
    format!("{}{rest}{}", first.to_uppercase(), if rest.ends_with('?') { "" } else { "." })
}

fn unreadable(followed: &[Alike<'_, FollowUp>]) -> Option<String> {
    let groups = || followed.iter().filter(|group| group.what.is_unreadable);
    let objects: i64 = groups().map(|group| group.objects).sum();
    let names = groups().flat_map(|group| group.examples.iter().map(|key| format!("{} {key}", group.kind)));
    let names = some_of(names.collect::<BTreeSet<_>>(), 3);
    (objects > 0)
        .then(|| format!("The entries of {} can't be read, such as {names}.", count(objects, "migrated object")))
}

fn awaited(objects: i64, groups: &[Alike<'_, Awaited>]) -> String {
    let managers: BTreeSet<_> =
        groups.iter().flat_map(|group| &group.what.managers).map(|name| printable(name)).collect();
    let blind: i64 = groups.iter().filter(|group| group.what.has_no_forecast()).map(|group| group.objects).sum();
    let harmless = if groups.iter().any(|group| group.what.is_harmless) {
        " spec.stopWhenSettled waits for it even where it is to remove nothing."
    } else {
        ""
    };
    let conflicting = || groups.iter().filter(|group| !group.what.conflicts.is_empty());
    let first = conflicting()
        .filter_map(|group| Some((group.kind, *group.examples.first()?, group.what)))
        .min_by_key(|(kind, key, _)| (*kind, *key));
    let conflicts = first.and_then(|(kind, key, awaited)| {
        let objects: i64 = conflicting().map(|group| group.objects).sum();
        Some(format!(
            " For {objects} of them it will fail unless it is forced. On {kind} {key}, {}",
            still_conflicts(&awaited.conflicts)?.message
        ))
    });
    let conflicts = conflicts.unwrap_or_default();
    let blind = if blind > 0 { format!(" For {blind} of them there is no forecast.") } else { String::new() };
    format!(
        "The next apply by {} is awaited for {}.{blind}{harmless}{conflicts} {HOW_TO_CAUSE_AN_APPLY}",
        some_of(managers, 3),
        count(objects, "object")
    )
}

impl FollowUp {
    pub fn notice(&self) -> Option<Notice> {
        if self.unexpected.is_empty() {
            return None;
        }
        let paths = some_of(self.unexpected.iter().map(|path| clip(&path.to_string(), 200)), 6);
        let message = if self.has_lost_while_held {
            format!(
                "an apply removed or overwrote {paths} while the object was held. If that was not meant, put it into the \
                 manifest, or see with `ssa-migrator restore` how to get it from a backup."
            )
        } else {
            format!(
                "an apply removed {paths}, which the forecast had not named. If that was not meant, put it back into the \
                 manifest, or from a backup with `ssa-migrator restore`."
            )
        };
        Some(Notice::new(ObjectReason::UnexpectedRemoval, message))
    }
}

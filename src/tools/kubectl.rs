//! kubectl, which also gives a name of its own to each subcommand's writes.

use super::{
    PLAIN, Takeover, Tool,
    takeover::{TakeoverRule, upgrade},
};
use crate::ssa::{BEFORE_FIRST_APPLY, Entries, Entry, FieldSet, KUBECTL, LAST_APPLIED, Operation};

pub const CLIENT_SIDE_APPLY: &str = "kubectl-client-side-apply";
/// `kubectl scale` writes under the bare name.
pub const SCALES_BY_HAND: &str = KUBECTL;
/// Holds the last-applied annotation through kubectl's takeover.
pub(super) const KEEPS_LAST_APPLIED: &str = "kubectl-last-applied";

pub(super) const TOOL: Tool = Tool {
    name: "kubectl",
    manager: KUBECTL,
    succeeds: &[(CLIENT_SIDE_APPLY, Operation::Update)],
    takeover: Some(Takeover::Kubectl),
    ..PLAIN
};

pub(super) const TAKEOVER: TakeoverRule = TakeoverRule {
    says: "`kubectl apply --server-side` takes each entry that owns the last-applied annotation by itself",
    takes: applies_client_side,
};

pub(super) fn applies_client_side(entry: &Entry) -> bool {
    !entry.is_apply() && entry.fields.at(&LAST_APPLIED).is_member()
}

/// What Flux and Pulumi clear away: any entry of kubectl's, and that of an object which was never tracked.
pub fn is_left_over(entry: &Entry) -> bool {
    entry.manager.starts_with(KUBECTL) || entry.manager == BEFORE_FIRST_APPLY
}

/// What kubectl makes of the entries after a successful apply, if it then applies again.
pub(super) fn take_over(entries: &Entries, manager: &str) -> Option<Entries> {
    let legacy: Vec<_> = entries.iter().filter(|entry| applies_client_side(entry)).collect();
    let first = legacy.first()?;
    let mut taken = entries.clone();
    let is_applied = entries.iter().any(|entry| entry.is_apply() && entry.fields.at(&LAST_APPLIED).is_member());
    if manager == KUBECTL && !is_applied {
        let annotation = FieldSet::from_iter([LAST_APPLIED.clone()]);
        taken.put(Entry::new(KEEPS_LAST_APPLIED, Operation::Apply, &first.api_version, annotation));
    }
    for entry in legacy {
        upgrade(&mut taken, &entry.manager, manager);
    }
    Some(taken)
}

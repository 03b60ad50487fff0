//! kubectl, which also gives a name of its own to each subcommand's writes.

use super::{Takeover, TakeoverRule, Tool};
use crate::ssa::{BEFORE_FIRST_APPLY, Entry, KUBECTL, LAST_APPLIED, Operation};

pub const CLIENT_SIDE_APPLY: &str = "kubectl-client-side-apply";
/// `kubectl scale` writes under the bare name.
pub const SCALES_BY_HAND: &str = KUBECTL;

pub(super) const TOOL: Tool = Tool {
    name: "kubectl",
    manager: KUBECTL,
    succeeds: &[(CLIENT_SIDE_APPLY, Operation::Update)],
    adds: &[],
    takeover: Some(Takeover::Kubectl),
};

pub(super) const TAKEOVER: TakeoverRule = TakeoverRule {
    says: "`kubectl apply --server-side` takes each entry that owns the last-applied annotation by itself",
    takes: |entry| !entry.is_apply() && entry.fields.at(&LAST_APPLIED).is_member(),
};

/// What Flux and Pulumi clear away: any entry of kubectl's, and that of an object which was never tracked.
pub(super) fn is_left_over(entry: &Entry) -> bool {
    entry.manager.starts_with(KUBECTL) || entry.manager == BEFORE_FIRST_APPLY
}

//! The words for a manifest whose apply fails after the migration too.

use crate::{
    api::ObjectReason,
    apply::Conflict,
    ownership::Finding,
    text::{clip, some_of},
};

/// `None` if it would succeed.
pub(super) fn still_fails<'a>(
    rejected: Option<&str>,
    conflicts: impl IntoIterator<Item = &'a Conflict>,
) -> Option<Finding> {
    let describe = |Conflict { path, manager }: &Conflict| format!("{manager} on {}", clip(&path.to_string(), 200));
    let conflicts: Vec<_> = conflicts.into_iter().map(describe).collect();
    let message = match rejected {
        _ if !conflicts.is_empty() => format!(
            "the manifest's apply still conflicts with {}. To let the manifest win, add that manager to \
             spec.legacyManagers with those `paths`; for replicas, with `subresources: [scale]` and `action: Drop` if it \
             has scaled. Otherwise take the field out of the manifest.",
            some_of(conflicts, 4)
        ),
        Some(why) => format!(
            "the manifest's apply is still rejected: {why}. If an old field is the cause, add its manager to \
             spec.legacyManagers; `ssa-migrator audit --manifests` finds it."
        ),
        None => return None,
    };
    Some(Finding::new(ObjectReason::ApplyStillFails, message))
}

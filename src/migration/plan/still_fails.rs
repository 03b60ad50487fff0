//! The words for a manifest whose apply fails after the migration too, or could not be checked.

use super::Preview;
use crate::{
    api::{Notice, ObjectReason},
    common::{
        check::Check,
        text::{clip, some_of},
    },
    ssa::Conflict,
};

impl Preview {
    /// `None` if there is no manifest, or its apply is known to succeed.
    pub fn manifest_notice(&self) -> Option<Notice> {
        let check = self.manifest_check()?;
        match (still_conflicts(&self.conflicts), check) {
            (Some(notice), _) => Some(notice),
            (None, Check::Passed) => None,
            (None, Check::NotMade(why)) => Some(Notice::new(
                ObjectReason::ApplyUnchecked,
                format!("the manifest's apply could not be checked: {why}."),
            )),
            (None, Check::Failed(why)) => Some(Notice::new(
                ObjectReason::ApplyStillFails,
                format!(
                    "the manifest's apply is still rejected: {why}. If an old field is the cause, add its manager to \
                     spec.legacyManagers; `ssa-migrator audit --manifests` finds it."
                ),
            )),
        }
    }
}

/// `None` if there are none.
pub fn still_conflicts<'a>(conflicts: impl IntoIterator<Item = &'a Conflict>) -> Option<Notice> {
    let message = format!(
        "the manifest's apply still conflicts with {}. To let the manifest win, add that manager to spec.legacyManagers \
         with those `paths`; for replicas, with `subresources: [scale]` and `action: Drop` if it has scaled. Otherwise \
         take the field out of the manifest.",
        describe(conflicts)?
    );
    Some(Notice::new(ObjectReason::ApplyStillFails, message))
}

pub(super) fn describe<'a>(conflicts: impl IntoIterator<Item = &'a Conflict>) -> Option<String> {
    let describe = |Conflict { path, manager }: &Conflict| format!("{manager} on {}", clip(&path.to_string(), 200));
    let conflicts: Vec<_> = conflicts.into_iter().map(describe).collect();
    (!conflicts.is_empty()).then(|| some_of(conflicts, 4))
}

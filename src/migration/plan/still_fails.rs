//! The words for a manifest whose apply fails after the migration too, or could not be checked.

use super::Preview;
use crate::{
    api::{Notice, ObjectReason},
    common::{
        check::Check,
        text::{clip, some_of},
    },
    probe::{Dispute, Otherwise},
};

/// A notice tells of no more managers than this.
const MOST_DISPUTES: usize = 3;

impl Preview {
    /// `None` if there is no manifest, or its apply is known to succeed.
    pub fn manifest_notice(&self) -> Option<Notice> {
        let check = self.manifest_check()?;
        let mut disputes = self.evaluation.disputes.clone();
        for dispute in &mut disputes {
            dispute.paths.retain(|path| self.evaluation.conflicts.iter().any(|conflict| conflict.path == *path));
        }
        disputes.retain(|dispute| !dispute.paths.is_empty());
        match (still_conflicts(&disputes), self.rejected(), check) {
            (Some(notice), ..) => Some(notice),
            (None, Some(why), _) => Some(Notice::new(
                ObjectReason::ApplyStillFails,
                format!(
                    "the manifest's apply is still rejected: {why}. If an old field is the cause, add its manager to \
                     spec.legacyManagers; `ssa-migrator audit --manifests` finds it."
                ),
            )),
            (None, None, Check::Passed) => None,
            (None, None, Check::Failed(_)) => {
                Some(Notice::new(ObjectReason::ApplyStillFails, "the manifest's apply still conflicts."))
            }
            (None, None, Check::NotMade(doubt)) => Some(Notice::new(
                ObjectReason::ApplyUnchecked,
                format!("the manifest's apply could not be checked in full. Not checked: {doubt}."),
            )),
        }
    }
}

/// With the advice that `audit` gives. `None` if there are no disputes.
pub fn still_conflicts<'a>(disputes: impl IntoIterator<Item = &'a Dispute>) -> Option<Notice> {
    let mut sentences = Vec::new();
    for dispute in disputes.into_iter().take(MOST_DISPUTES) {
        let paths = some_of(dispute.paths.iter().map(|path| clip(&path.to_string(), 200)), 4);
        let start = if sentences.is_empty() { "the manifest's apply still" } else { "It also" };
        let advice = dispute.advice(Otherwise::NeedsMigrating);
        sentences.push(format!("{start} conflicts with {} on {paths}. {advice}.", dispute.manager));
    }
    (!sentences.is_empty()).then(|| Notice::new(ObjectReason::ApplyStillFails, sentences.join(" ")))
}

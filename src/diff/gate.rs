//! `diff --fail-on`. Only a check that was made can pass.

use super::{ObjectDiff, Outcome};
use crate::common::check::Check;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Gate {
    /// A field, an item or a key goes, also one of the applier's own
    Removal,
    /// A value is replaced that a person, a controller or an unknown manager has set
    Overwrite,
    /// Pods are replaced
    Rollout,
    /// The server refuses a manifest
    Rejection,
    /// An apply conflicts
    Conflict,
    /// An object is deleted. Needs --helm-release, --inventory or --deployed
    Deletion,
    /// A field stays though its manifest lacks it
    Leftover,
}

impl Gate {
    pub fn check(self, diff: &ObjectDiff) -> Check {
        let is_found = match self {
            Self::Removal => diff.removes(),
            Self::Overwrite => diff.overwrites(),
            Self::Rollout => diff.rolls_out,
            Self::Rejection => diff.rejected.is_some(),
            Self::Conflict => !diff.conflicts.is_empty(),
            Self::Deletion => diff.outcome == Outcome::Deleted,
            Self::Leftover => !diff.leftovers.is_empty(),
        };
        let doubt = match diff.outcome {
            // A new object has nothing to lose, and no one to conflict with.
            Outcome::Created if self != Self::Rejection => None,
            // What it does once it is corrected is not known.
            Outcome::Rejected => Some("it is rejected".into()),
            _ => diff.unchecked.first().cloned(),
        };
        Check::of(is_found.then(|| self.to_string())).unless(doubt)
    }
}

//! What an audit adds to the advice on an apply, since it knows the predecessors and what gets the apply rejected.

use std::collections::BTreeSet;

use super::ManifestApply;
use crate::{
    common::text::{printable, some_of},
    probe::{Change, Dispute, Evaluation},
    ssa::{ChangeKind, Entry, Path},
    tools::Role,
};

impl ManifestApply<'_> {
    /// `clashes` are the leftovers that get the apply rejected.
    pub(super) fn refine_disputes(&self, evaluation: &mut Evaluation, clashes: &[&Path], predecessors: &[&Entry]) {
        let Evaluation { disputes, changes, .. } = evaluation;
        // A predecessor is adopted whole, so nothing is in dispute with it.
        for Dispute { manager, paths, .. } in disputes.iter_mut() {
            let is_in_dispute = |owner: &&Entry| printable(&owner.manager) == *manager && !predecessors.contains(owner);
            paths.retain(|path| self.owners(path).iter().any(is_in_dispute));
        }
        disputes.retain(|dispute| !dispute.paths.is_empty());
        // A controller's field stays, so it is the manifest's new one beside it that must go.
        for clash in clashes {
            for owner in self.owners(clash) {
                if !predecessors.contains(&owner) && self.role(owner, clash) == Role::Controller {
                    for path in nearest(changes, clash) {
                        Dispute::add(disputes, owner, Role::Controller, &path, changes);
                    }
                }
            }
        }
    }
}

/// What the user must do by hand for the apply to pass, if there is anything.
pub(super) fn lines_to_take_out(disputes: &[Dispute]) -> Option<String> {
    let controllers: Vec<_> = disputes.iter().filter(|dispute| dispute.role == Role::Controller).collect();
    let paths: BTreeSet<_> = controllers.iter().flat_map(|dispute| &dispute.paths).collect();
    let managers = some_of(controllers.iter().map(|dispute| &dispute.manager), 3);
    (!paths.is_empty()).then(|| format!("take {} out of the manifest, and leave that to {managers}", some_of(paths, 6)))
}

/// What the apply adds or changes in the smallest part around the path in which it does so.
fn nearest(changes: &[Change], path: &Path) -> Vec<Path> {
    let mut part = path.clone();
    while !part.elements().is_empty() {
        part = part.parent();
        let inside =
            changes.iter().filter(|change| change.effect != ChangeKind::Removed && change.path.starts_with(&part));
        let inside: Vec<_> = inside.map(|change| change.path.clone()).collect();
        if !inside.is_empty() {
            return inside;
        }
    }
    Vec::new()
}

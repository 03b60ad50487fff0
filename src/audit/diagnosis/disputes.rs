//! The fields on which a manifest disagrees with a person, a controller or an unknown manager.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::ManifestApply;
use crate::{
    common::text::{printable, some_of},
    probe::{Change, Shown},
    ssa::{ChangeKind, Entry, Path},
    tools::Role,
};

/// One manager's. As JSON it is a public format, and has no values.
#[derive(Serialize)]
pub struct Dispute {
    pub manager: String,
    pub role: Role,
    /// As the manifest has them.
    pub paths: BTreeSet<Path>,
    /// For each path that has them, the value now and the manifest's.
    #[serde(skip)]
    pub values: BTreeMap<Path, (Option<Shown>, Option<Shown>)>,
}

impl Dispute {
    /// The ways out. `is_forced` tells whether the apply overwrites with no migration.
    pub fn advice(&self, is_forced: bool) -> String {
        let manager = &self.manager;
        let otherwise = if is_forced {
            "Otherwise the apply overwrites them"
        } else {
            "Otherwise the suggestion hands them over, and the apply overwrites them"
        };
        match self.role {
            Role::Controller => {
                format!(
                    "{manager} is a controller, and would set these again. Take them out of the manifest, and migrate nothing for them"
                )
            }
            Role::Person => {
                format!("{manager} has set these by hand. To keep a value, put it into the manifest. {otherwise}")
            }
            Role::Deployer | Role::Unknown => {
                format!(
                    "{manager} has set these. If it goes on writing them, take them out of the manifest. {otherwise}"
                )
            }
        }
    }
}

impl ManifestApply<'_> {
    /// An owner's role for one of its fields. The object can tell more than the name.
    pub(super) fn role(&self, owner: &Entry, path: &Path) -> Role {
        let kind = self.trial.kind;
        let is_scaled = self.is_autoscaled && *path == Path::of_fields(&["spec", "replicas"]);
        let is_aggregated = kind.kind == "ClusterRole"
            && *path == Path::of_fields(&["rules"])
            && self.search.base["aggregationRule"].is_object();
        if is_scaled || is_aggregated { Role::Controller } else { Role::of(owner) }
    }

    /// `clashes` are the leftovers that get the apply rejected.
    pub(super) fn disputes(&self, changes: &[Change], clashes: &[&Path], predecessors: &[&Entry]) -> Vec<Dispute> {
        let others = |path: &Path| {
            let mut owners = self.owners(path);
            owners.retain(|owner| !predecessors.contains(owner));
            owners
        };
        let mut found = BTreeMap::<_, BTreeSet<Path>>::new();
        let overwritten =
            changes.iter().filter(|change| change.overwrites && change.is_sent).map(|change| &change.path);
        for path in overwritten.chain(self.conflicts.iter().map(|conflict| &conflict.path)) {
            for owner in others(path) {
                found.entry((self.role(owner, path), &owner.manager)).or_default().insert(path.clone());
            }
        }
        // A controller's field stays, so it is the manifest's new one beside it that must go.
        for clash in clashes {
            for owner in others(clash).into_iter().filter(|owner| self.role(owner, clash) == Role::Controller) {
                found.entry((Role::Controller, &owner.manager)).or_default().extend(nearest(changes, clash));
            }
        }

        let dispute = |((role, manager), paths): ((Role, &String), BTreeSet<Path>)| {
            let own = changes.iter().filter(|change| paths.contains(&change.path));
            let values = own.map(|change| (change.path.clone(), (change.from.clone(), change.to.clone()))).collect();
            Dispute { manager: printable(manager).into_owned(), role, paths, values }
        };
        found.into_iter().map(dispute).collect()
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

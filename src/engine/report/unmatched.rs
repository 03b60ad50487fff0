//! Manifests that play no part, which is often a sign of a wrong namespace or a missing target.

use std::collections::{BTreeSet, HashMap};

use crate::{
    api::{Counts, Mode},
    common::text::{count, some_of},
    migration::plan::Migration,
    object::{GroupKind, Metadata, ObjectKey, Uid},
};

const NAMES_SHOWN: usize = 5;

/// The objects that were found for manifests.
#[derive(Default)]
pub struct Matched(HashMap<GroupKind, HashMap<ObjectKey, Uid>>);

impl Migration {
    /// Says so if it has manifests, and has never met an object for any of them.
    pub fn nothing_checked(&self, counts: Counts) -> Option<String> {
        let message = "nothing was checked, since no manifest has a live object in scope; is the namespace right?";
        let is_judging = self.manifests.is_some() && self.spec.mode != Mode::Revert;
        (is_judging && counts.scanned == 0 && counts.migrated == 0).then(|| message.into())
    }
}

impl Matched {
    pub fn note(&mut self, kind: GroupKind, object: &Metadata) {
        self.0.entry(kind).or_default().insert(object.key(), Uid::of(&object.uid));
    }

    /// `is_live` tells whether an object that was found is still in scope.
    pub fn notes(&self, migration: &Migration, is_live: impl Fn(Uid) -> bool) -> Vec<String> {
        let mut outside = 0;
        let mut outside_kinds = BTreeSet::new();
        let mut absent = Vec::new();
        for (kind, namespace, name) in migration.manifests.iter().flat_map(|manifests| manifests.iter()) {
            let is_found = |namespace| {
                self.0
                    .get(kind)
                    .and_then(|found| found.get(&ObjectKey::new(namespace, name)))
                    .is_some_and(|uid| is_live(*uid))
            };
            let targets = || migration.spec.targets.iter().filter(|target| target.covers(&kind.group, &kind.kind));
            // A migration that names its objects is meant to pass the others over.
            let is_meant =
                targets().any(|target| target.names.as_ref().is_none_or(|names| names.iter().any(|own| own == name)));
            if targets().next().is_none() {
                outside += 1;
                outside_kinds.insert(kind);
            } else if is_meant && !is_found(namespace) && !is_found("") {
                absent.push(format!("{} {}", kind.kind, ObjectKey::new(namespace, name)));
            }
        }
        let absent = (!absent.is_empty()).then(|| {
            format!(
                "No live object is in scope for {}: {}.",
                count(absent.len(), "manifest"),
                some_of(&absent, NAMES_SHOWN)
            )
        });
        let outside = (outside > 0).then(|| {
            format!(
                "Passed over {} of kinds outside spec.targets: {}.",
                count(outside, "manifest"),
                some_of(outside_kinds, NAMES_SHOWN)
            )
        });
        absent.into_iter().chain(outside).collect()
    }
}

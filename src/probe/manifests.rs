//! The manifests that a migration is given, by object.

use std::collections::BTreeMap;

use crate::{
    object::{GroupKind, Metadata},
    probe::{Manifest, Sent},
    ssa::{KindModel, Refusal},
};

/// By kind, name and namespace. Whether a kind has namespaces is not known when its manifests are read.
#[derive(Default)]
pub struct Manifests(BTreeMap<(GroupKind, String), BTreeMap<String, Manifest>>);

/// Each names a file and a line.
pub enum BadManifest {
    Refused(String, Refusal),
    Twice(String, String),
}

impl Manifests {
    /// Fails with the place of a different manifest for the same object.
    pub fn add(&mut self, kind: GroupKind, namespace: &str, name: &str, manifest: Manifest) -> Result<(), String> {
        let by_namespace = self.0.entry((kind, name.into())).or_default();
        match by_namespace.get(namespace) {
            Some(known) if known.says_the_same_as(&manifest) => {}
            Some(known) => return Err(known.place.clone()),
            None => drop(by_namespace.insert(namespace.into(), manifest)),
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Each with its kind, namespace and name.
    pub fn iter(&self) -> impl Iterator<Item = (&GroupKind, &str, &str)> {
        self.0
            .iter()
            .flat_map(|((kind, name), all)| all.keys().map(move |namespace| (kind, namespace.as_str(), name.as_str())))
    }

    /// What the object's manifest sends. `None` if it has none, or the kind has no schema.
    pub fn sent(
        &self,
        kind: &KindModel,
        object: &Metadata,
        is_applier: impl Fn(&str) -> bool,
    ) -> Result<Option<Sent>, BadManifest> {
        let manifests = self.of(kind, object);
        let Some((first, others)) = manifests.split_first() else { return Ok(None) };
        if let Some(other) = others.iter().find(|other| !other.says_the_same_as(first)) {
            return Err(BadManifest::Twice(first.place.clone(), other.place.clone()));
        }
        let sent = first.sent(kind, is_applier);
        sent.transpose().map_err(|refusal| BadManifest::Refused(first.place.clone(), refusal))
    }

    /// There can be several for an object with no namespace, since an apply ignores the namespace in its manifest.
    pub fn of(&self, kind: &KindModel, object: &Metadata) -> Vec<&Manifest> {
        match self.0.get(&(GroupKind::of(kind), object.name.clone())) {
            Some(all) if object.namespace.is_empty() => all.values().collect(),
            all => all.and_then(|all| all.get(&object.namespace)).into_iter().collect(),
        }
    }
}

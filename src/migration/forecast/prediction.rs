//! The object as the next apply would leave it, before the server's defaults, validation and admission.

use serde_json::Value;

use super::{
    Forecast,
    next_apply::{NextApply, WithManifest},
};
use crate::ssa::{self, Conflict, Entry, FieldSet, KindModel, Origin};

pub struct Prediction {
    pub object: Value,
    /// What an apply without force would conflict on.
    pub conflicts: Vec<Conflict>,
    /// Why the server would reject it, where a probe would not show that.
    pub rejected: Option<String>,
}

impl Forecast {
    pub fn has_manifest(&self) -> bool {
        self.with_manifest().is_some()
    }

    /// The version at which the apply works, and so at which the object must be read and probed. Versions can differ
    /// in more than names: an autoscaler's metrics are an annotation at `v1`.
    pub fn api_version<'a>(&'a self, kind: &'a KindModel) -> &'a str {
        match self.with_manifest() {
            Some((_, manifest)) => &manifest.sent.api_version,
            None => {
                self.applies.first().map_or(&kind.api_version, |apply| kind.readable_version(&apply.target.api_version))
            }
        }
    }

    /// The version of the inherited entry, if the manifest has another. The server prunes at the entry's.
    pub fn inherited_at<'a>(&'a self, kind: &'a KindModel) -> Option<&'a str> {
        let (apply, manifest) = self.with_manifest().filter(|(apply, _)| !apply.roots.is_empty())?;
        Some(kind.readable_version(&apply.target.api_version)).filter(|version| *version != manifest.sent.api_version)
    }

    /// `live` is the object at `api_version`.
    pub fn predict(&self, kind: &KindModel, live: &Value) -> Prediction {
        let probed = self.applies.iter().filter(|apply| apply.can_be_probed());
        let roots = probed.flat_map(|apply| apply.roots.iter().chain(&apply.besides).cloned()).collect();
        self.apply(kind, live, roots, |apply, _| &apply.others)
    }

    /// With only what the apply removes because of other writes, or anyway.
    pub fn predict_without_ours(&self, kind: &KindModel, live: &Value) -> Prediction {
        self.apply(kind, live, self.besides(), |apply, _| &apply.others)
    }

    pub(super) fn besides(&self) -> FieldSet {
        let probed = self.applies.iter().filter(|apply| apply.can_be_probed());
        let of_other_writes: FieldSet = probed.flat_map(|apply| apply.besides.iter().cloned()).collect();
        let anyway = self.with_manifest().map_or(FieldSet::empty(), |(_, manifest)| &manifest.pruned_anyway);
        of_other_writes.union(anyway).difference(&self.roots().cloned().collect())
    }

    pub fn predict_without_migration(&self, kind: &KindModel, live: &Value) -> Prediction {
        self.apply(kind, live, FieldSet::default(), |_, manifest| &manifest.others_before)
    }

    fn apply(
        &self,
        kind: &KindModel,
        live: &Value,
        mut pruned: FieldSet,
        others: for<'a> fn(&'a NextApply, &'a WithManifest) -> &'a Vec<Entry>,
    ) -> Prediction {
        let schema = kind.schema(self.api_version(kind));
        let manifest = self.with_manifest().zip(schema);
        // Merging in what the target owns today would change nothing.
        let mut object = manifest.map_or_else(
            || live.clone(),
            |((_, manifest), schema)| {
                pruned = pruned.union(&manifest.pruned_anyway);
                ssa::merge(schema.root(), live, &manifest.sent.value)
            },
        );
        ssa::remove(&mut object, &pruned);
        let conflicts = manifest.map(|((apply, manifest), schema)| {
            ssa::conflicts(schema, &apply.target.manager, live, &object, others(apply, manifest))
        });
        let refusal =
            schema.filter(|_| kind.origin == Origin::Crd).and_then(|schema| ssa::refused_null(schema.root(), &object));
        Prediction {
            object,
            conflicts: conflicts.unwrap_or_default(),
            rejected: refusal.map(|refusal| refusal.to_string()),
        }
    }

    fn with_manifest(&self) -> Option<(&NextApply, &WithManifest)> {
        self.applies.iter().find_map(|apply| Some((apply, apply.manifest.as_ref()?)))
    }
}

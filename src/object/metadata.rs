//! The little that we read of every object.

use std::{collections::BTreeMap, num::NonZeroU64};

use serde::Deserialize;

use super::ObjectKey;
use crate::{
    ssa::{KindModel, WireEntry, read_entries},
    tools::flux,
};

/// Only the two annotations in `OwnAnnotations` are kept, since others can be large and can hold a Secret's data.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub resource_version: String,
    pub labels: BTreeMap<String, String>,
    pub annotations: OwnAnnotations,
    #[serde(deserialize_with = "read_entries")]
    pub managed_fields: Vec<WireEntry>,
}

#[derive(Clone, Debug, Default, Deserialize)]
pub struct OwnAnnotations {
    #[serde(rename = "ssa-migrator.io/skip")]
    skip: Option<String>,
    #[serde(rename = "kustomize.toolkit.fluxcd.io/ssa")]
    flux_policy: Option<String>,
}

impl Metadata {
    pub fn key(&self) -> ObjectKey {
        ObjectKey::new(&self.namespace, &self.name)
    }

    /// The server gives every Namespace a label with its name.
    pub fn has_own_labels(&self, kind: &KindModel) -> bool {
        self.labels.keys().any(|key| !kind.is_namespace() || key != "kubernetes.io/metadata.name")
    }

    pub fn is_skipped(&self) -> bool {
        self.annotations.skip.as_deref() == Some("true")
    }

    /// Whether its owner asks Flux to keep other managers' fields.
    pub fn asks_flux_to_merge(&self) -> bool {
        let policies = [self.labels.get(flux::POLICY), self.annotations.flux_policy.as_ref()];
        policies.into_iter().flatten().any(|policy| flux::is_merge(policy))
    }

    /// The resourceVersion as a number that grows with each write, on servers where it is one.
    pub fn revision(&self) -> Option<NonZeroU64> {
        self.resource_version.parse().ok()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::api::SKIP_ANNOTATION;

    #[test]
    fn the_annotations_that_messages_name_are_the_ones_that_are_read() {
        let metadata = json!({"annotations": {SKIP_ANNOTATION: "true", flux::POLICY: "Merge"}}).to_string();
        let metadata: Metadata = serde_json::from_str(&metadata).unwrap();
        assert!(metadata.is_skipped() && metadata.asks_flux_to_merge());
    }
}

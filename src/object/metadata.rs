//! The little that we read of every object.

use std::{collections::BTreeMap, num::NonZeroU64};

use jiff::Timestamp;
use serde::Deserialize;

use super::ObjectKey;
use crate::{
    ssa::{KindModel, WireEntry, read_entries},
    tools::{Live, Marks, SKIP_ANNOTATION, flux},
};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub resource_version: String,
    pub creation_timestamp: Option<Timestamp>,
    pub labels: BTreeMap<String, String>,
    pub annotations: Marks,
    #[serde(deserialize_with = "read_entries")]
    pub managed_fields: Vec<WireEntry>,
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
        self.annotations.get(SKIP_ANNOTATION) == Some("true")
    }

    pub fn marks(&self) -> Marks {
        self.annotations.clone().with_labels(&self.labels)
    }

    pub fn as_live(&self) -> Live<'_> {
        Live { marks: self.marks(), entries: &self.managed_fields, has_applied: false }
    }

    /// Whether its owner asks Flux to keep other managers' fields.
    pub fn asks_flux_to_merge(&self) -> bool {
        flux::asks_to_merge(&self.marks())
    }

    /// An entry that the server has not dated is taken to be as old as the object.
    pub fn written_at(&self, entry: &WireEntry) -> Option<Timestamp> {
        entry.time.or(self.creation_timestamp)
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

    #[test]
    fn the_annotations_that_messages_name_are_the_ones_that_are_read() {
        let metadata = json!({"annotations": {SKIP_ANNOTATION: "true", flux::POLICY: "Merge"}}).to_string();
        let metadata: Metadata = serde_json::from_str(&metadata).unwrap();
        assert!(metadata.is_skipped() && metadata.asks_flux_to_merge());
    }
}

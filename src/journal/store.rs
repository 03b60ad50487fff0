//! Records as ConfigMaps. They are only ever added or removed whole, so two writers can't lose each other's work.

use std::collections::BTreeMap;

use k8s_openapi::{ByteString, api::core::v1::ConfigMap};
use kube::api::{ObjectList, ObjectMeta};
use serde::de::DeserializeOwned;

use super::format::{Marks, Record, RecordError, Step, VERSION};
use crate::{
    api::{JOURNAL_LABEL, OWN_MANAGER},
    cluster::{ApiError, Call, Cluster, Collection},
};

const FORMAT_LABEL: &str = "ssa-migrator.io/journal-format";
pub(super) const MIGRATION_ANNOTATION: &str = "ssa-migrator.io/migration";
const DATA_KEY: &str = "record.json.gz";

#[derive(Clone)]
pub struct Store {
    pub(super) cluster: Cluster,
    pub(super) collection: Collection,
}

/// A record as it is stored, still packed.
pub(super) struct Stored {
    pub name: String,
    format: Option<u32>,
    pub packed: Vec<u8>,
}

/// How much a journal takes up.
#[derive(Clone, Copy, Debug, Default)]
pub struct Size {
    pub records: usize,
    pub bytes: usize,
}

impl Stored {
    pub fn decode(&self) -> Result<Record, RecordError> {
        match self.format {
            Some(version) if version > VERSION => Err(RecordError::Newer(version)),
            _ => Record::decode(&self.packed),
        }
    }
}

impl Store {
    pub fn new(cluster: Cluster, namespace: &str) -> Self {
        Self { cluster, collection: Collection::new("v1", "configmaps").within(Some(namespace)) }
    }

    pub fn namespace(&self) -> &str {
        self.collection.namespace.as_deref().unwrap_or_default()
    }

    /// Stores the steps in as many records as they need.
    pub(super) async fn append(&self, migration: &str, steps: &[&Step], marks: Marks) -> Result<Size, ApiError> {
        let mut added = Size::default();
        let mut parts = vec![(steps, marks)];
        while let Some((steps, marks)) = parts.pop() {
            match Record::new(steps.iter().copied(), marks.clone()).encode() {
                Some(packed) => {
                    added = Size { records: added.records + 1, bytes: added.bytes + packed.len() };
                    self.create(migration, packed).await?;
                }
                None if steps.len() < 2 => {
                    return Err(ApiError::Denied("a record is too large for a ConfigMap".into()));
                }
                None => {
                    let (first, rest) = steps.split_at(steps.len() / 2);
                    // The marks go last: they may declare other records replaced by these.
                    parts.extend([(rest, marks), (first, Marks::default())]);
                }
            }
        }
        Ok(added)
    }

    pub(super) async fn records(&self, migration: &str) -> Result<Vec<Stored>, ApiError> {
        let selector = format!("{JOURNAL_LABEL}={}", label(migration));
        let stored = |map: ConfigMap| Stored {
            name: map.metadata.name.unwrap_or_default(),
            format: map.metadata.labels.and_then(|labels| labels.get(FORMAT_LABEL)?.parse().ok()),
            packed: map.binary_data.and_then(|mut data| data.remove(DATA_KEY)).map(|data| data.0).unwrap_or_default(),
        };
        Ok(self.list(&selector, |call| call).await?.items.into_iter().map(stored).collect())
    }

    pub(super) async fn list<T: Clone + DeserializeOwned>(
        &self,
        selector: &str,
        adjust: impl Fn(Call<'_>) -> Call<'_>,
    ) -> Result<ObjectList<T>, ApiError> {
        let (mut items, mut token) = (Vec::new(), String::new());
        loop {
            let call = Call::list(&self.collection).query("labelSelector", selector).query("limit", "100");
            let page: ObjectList<T> = self.cluster.fetch(adjust(call.query("continue", &token))).await?;
            items.extend(page.items);
            token = page.metadata.continue_.clone().unwrap_or_default();
            if token.is_empty() {
                return Ok(ObjectList { items, ..page });
            }
        }
    }

    pub(super) async fn delete(&self, name: &str) -> Result<(), ApiError> {
        match self.cluster.send(Call::delete(&self.collection, name)).await {
            Ok(_) | Err(ApiError::NotFound) => Ok(()),
            Err(error) => Err(error),
        }
    }

    async fn create(&self, migration: &str, packed: Vec<u8>) -> Result<(), ApiError> {
        let pairs =
            |pairs: &[(&str, &str)]| Some(pairs.iter().map(|(key, value)| ((*key).into(), (*value).into())).collect());
        let (label, format) = (label(migration), VERSION.to_string());
        let metadata = ObjectMeta {
            name: Some(format!("journal-{label}-{:016x}", fastrand::u64(..))),
            labels: pairs(&[
                (JOURNAL_LABEL, &label),
                (FORMAT_LABEL, &format),
                ("app.kubernetes.io/managed-by", OWN_MANAGER),
            ]),
            annotations: pairs(&[(MIGRATION_ANNOTATION, migration)]),
            ..Default::default()
        };
        let binary_data = Some(BTreeMap::from([(DATA_KEY.into(), ByteString(packed))]));
        let map = ConfigMap { metadata, binary_data, ..Default::default() };
        self.cluster.create_with_namespace(&self.collection, &map).await.map(drop)
    }
}

/// A name can be longer than a label's value. This mapping is part of the stored format.
fn label(migration: &str) -> String {
    if migration.len() <= 63 {
        return migration.into();
    }
    let mut checksum = flate2::Crc::new();
    checksum.update(migration.as_bytes());
    format!("{}{:08x}", migration.chars().take(55).collect::<String>(), checksum.sum())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_long_name_keeps_its_label_for_ever() {
        assert_eq!(super::label(&"a".repeat(64)), format!("{}89b46555", "a".repeat(55)));
    }
}

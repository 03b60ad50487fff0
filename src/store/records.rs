//! Records as ConfigMaps. They are only ever added or removed whole, so two writers can't lose each other's work.

use std::collections::BTreeMap;

use k8s_openapi::{ByteString, api::core::v1::ConfigMap};
use kube::api::{ListParams, ObjectList, ObjectMeta};
use serde::de::DeserializeOwned;

use super::{
    Intent,
    format::{Markers, Record, RecordError, VERSION},
};
use crate::{
    api::JOURNAL_LABEL,
    cluster::{ApiError, Call, Cluster, Collection},
    tools::OWN_MANAGER,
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
    pub format: Option<u32>,
    pub packed: Vec<u8>,
}

/// How much a journal takes up.
#[derive(Clone, Copy, Debug, Default)]
pub struct Size {
    pub records: usize,
    pub bytes: usize,
}

impl Size {
    pub(super) fn add_record(&mut self, bytes: usize) {
        *self = Self { records: self.records + 1, bytes: self.bytes + bytes };
    }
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
        Self { cluster, collection: Collection::config_maps(namespace) }
    }

    pub fn namespace(&self) -> &str {
        self.collection.namespace.as_deref().unwrap_or_default()
    }

    /// Stores the intents in order, in as many records as they need. `stored` is called for each record: how many intents
    /// it has, and its size in bytes.
    pub(super) async fn append(
        &self,
        migration: &str,
        intents: &[&Intent],
        markers: Markers,
        mut stored: impl FnMut(usize, usize),
    ) -> Result<(), ApiError> {
        let mut parts = vec![(intents, markers)];
        while let Some((intents, markers)) = parts.pop() {
            if let Some(packed) = Record::new(intents.iter().copied(), markers.clone()).encode() {
                let bytes = packed.len();
                self.create(migration, packed).await?;
                stored(intents.len(), bytes);
            } else if intents.len() + usize::from(!markers.is_empty()) > 1 {
                let (first, rest) = intents.split_at(intents.len().div_ceil(2));
                // The markers go last, since they may declare other records replaced by these.
                parts.extend([(rest, markers), (first, Markers::default())]);
            } else {
                // The undo matters more than the forecast, which `fits` leaves out.
                let bare = intents.first().map(|intent| Intent { forecast: None, ..(*intent).clone() });
                let packed = Record::new(&bare, markers).encode();
                let packed = packed.ok_or_else(|| ApiError::Denied("a record is too large for a ConfigMap".into()))?;
                let bytes = packed.len();
                self.create(migration, packed).await?;
                stored(intents.len(), bytes);
            }
        }
        Ok(())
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
        let mut items = Vec::new();
        let mut token = String::new();
        loop {
            let params = ListParams::default().labels(selector).limit(100).continue_token(&token);
            let page: ObjectList<T> = self.cluster.fetch(adjust(Call::list(&self.collection, &params))).await?;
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
        let metadata = metadata("journal", JOURNAL_LABEL, migration, VERSION);
        let binary_data = Some(BTreeMap::from([(DATA_KEY.into(), ByteString(packed))]));
        let map = ConfigMap { metadata, binary_data, ..Default::default() };
        self.cluster.create_with_namespace(&self.collection, &map).await.map(drop)
    }
}

/// For a new journal record or backup, which `marker` labels as such.
pub(super) fn metadata(prefix: &str, marker: &str, migration: &str, format: u32) -> ObjectMeta {
    let pairs =
        |pairs: &[(&str, &str)]| Some(pairs.iter().map(|(key, value)| ((*key).into(), (*value).into())).collect());
    let label = label(migration);
    let format = format.to_string();
    ObjectMeta {
        name: Some(format!("{prefix}-{label}-{:016x}", fastrand::u64(..))),
        labels: pairs(&[
            (marker, &label),
            (&format!("{marker}-format"), &format),
            ("app.kubernetes.io/managed-by", OWN_MANAGER),
        ]),
        annotations: pairs(&[(MIGRATION_ANNOTATION, migration)]),
        ..Default::default()
    }
}

/// A name can be longer than a label's value. This mapping is part of the stored format.
pub(super) fn label(migration: &str) -> String {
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

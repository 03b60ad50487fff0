//! Backups as Secrets beside the journal. Like its records, they are only ever added or removed whole.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::{ResourceExt, core::PartialObjectMeta};

use super::{
    Store,
    records::{label, metadata},
};
use crate::{
    api::BACKUP_LABEL,
    cluster::{ApiError, Call, Collection},
    migration::backup::{self, Backup, BackupError},
};

const DATA_KEY: &str = "backup.json.gz";

#[derive(Clone)]
pub struct Backups(Store);

impl Store {
    pub fn backups(&self) -> Backups {
        Backups(Store { cluster: self.cluster.clone(), collection: Collection::secrets(self.namespace()) })
    }
}

impl Backups {
    /// Uses as many Secrets as they need. `stored` is called with the backups in each.
    pub async fn add(
        &self,
        migration: &str,
        backups: &[&Backup],
        mut stored: impl FnMut(&[&Backup]),
    ) -> Result<(), ApiError> {
        let mut parts = vec![backups];
        while let Some(backups) = parts.pop() {
            match backup::encode(backups) {
                Some(packed) => self.create(migration, packed).await.map(|()| stored(backups))?,
                None if backups.len() > 1 => parts.extend(backups.chunks(backups.len().div_ceil(2))),
                None => return Err(ApiError::Denied("a backup is too large for a Secret".into())),
            }
        }
        Ok(())
    }

    /// Unpacks one Secret at a time, and keeps what `is_wanted` picks. Also gives those that can't be read, by name.
    pub async fn read(&self, migration: &str, is_wanted: impl Fn(&Backup) -> bool) -> Result<Found, ApiError> {
        let mut found = Found::default();
        for secret in self.0.list::<Secret>(&selector(migration), |call| call).await?.items {
            found.secrets += 1;
            let packed = secret.data.as_ref().and_then(|data| data.get(DATA_KEY));
            match packed.map_or(Err(BackupError::Damaged), |packed| backup::decode(&packed.0)) {
                Ok(backups) => found.backups.extend(backups.into_iter().filter(&is_wanted)),
                Err(error) => found.unreadable.push((secret.name_any(), error)),
            }
        }
        Ok(found)
    }

    pub async fn exist(&self, migration: &str) -> Result<bool, ApiError> {
        Ok(!self.heads(migration).await?.is_empty())
    }

    /// Spares those from after `until`, which a migration that has come back may have added.
    pub(super) async fn delete(&self, migration: &str, until: Timestamp) -> Result<(), ApiError> {
        for secret in self.heads(migration).await? {
            if secret.creation_timestamp().is_none_or(|time| time.0 <= until) {
                self.0.delete(&secret.name_any()).await?;
            }
        }
        Ok(())
    }

    async fn heads(&self, migration: &str) -> Result<Vec<PartialObjectMeta<Secret>>, ApiError> {
        Ok(self.0.list(&selector(migration), |call: Call<'_>| call.metadata_only()).await?.items)
    }

    async fn create(&self, migration: &str, packed: Vec<u8>) -> Result<(), ApiError> {
        let secret = Secret {
            metadata: metadata("backup", BACKUP_LABEL, migration, backup::VERSION),
            type_: Some(BACKUP_LABEL.into()),
            data: Some(BTreeMap::from([(DATA_KEY.into(), ByteString(packed))])),
            ..Default::default()
        };
        self.0.cluster.create_with_namespace(&self.0.collection, &secret).await.map(drop)
    }
}

#[derive(Default)]
pub struct Found {
    pub secrets: usize,
    pub backups: Vec<Backup>,
    pub unreadable: Vec<(String, BackupError)>,
}

fn selector(migration: &str) -> String {
    format!("{BACKUP_LABEL}={}", label(migration))
}

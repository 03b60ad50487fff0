//! Backups as Secrets beside the journal. Like its records, they are only ever added or removed whole.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::{ResourceExt, api::ListParams, core::PartialObjectMeta};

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
/// When it was stored, in Unix seconds. A selector can compare that, so backups can expire with no right to list them.
const STORED_AT_LABEL: &str = "ssa-migrator.io/stored-at";

#[derive(Clone)]
pub struct Backups(Store);

impl Store {
    pub fn backups(&self) -> Backups {
        Backups(Store { cluster: self.cluster.clone(), collection: Collection::secrets(self.namespace()) })
    }
}

impl Backups {
    /// The name under which a restore from this backup saves the values that it replaces.
    pub fn name_for_replaced(name: &str) -> String {
        const SUFFIX: &str = ".replaced";
        format!("{}{SUFFIX}", name.strip_suffix(SUFFIX).unwrap_or(name))
    }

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
        let heads = self.0.list::<PartialObjectMeta<Secret>>(&selector(migration), |call| call.metadata_only()).await?;
        Ok(!heads.items.is_empty())
    }

    /// Spares those from after `until`, which a migration that has come back may have added.
    pub(super) async fn delete(&self, migration: &str, until: Timestamp) -> Result<(), ApiError> {
        // Those of releases up to 0.3.0 have no such label.
        let ages = [format!("{STORED_AT_LABEL}<{}", until.as_second() + 1), format!("!{STORED_AT_LABEL}")];
        let replaced = Self::name_for_replaced(migration);
        for (name, age) in [(migration, &ages[0]), (migration, &ages[1]), (&replaced, &ages[0])] {
            let labels = format!("{},{age}", selector(name));
            let params = ListParams::default().labels(&labels).fields(&format!("type={BACKUP_LABEL}"));
            self.0.cluster.send(Call::delete_collection(&self.0.collection, &params).metadata_only()).await?;
        }
        Ok(())
    }

    async fn create(&self, migration: &str, packed: Vec<u8>) -> Result<(), ApiError> {
        let mut metadata = metadata("backup", BACKUP_LABEL, migration, backup::VERSION);
        metadata
            .labels
            .get_or_insert_default()
            .insert(STORED_AT_LABEL.into(), Timestamp::now().as_second().to_string());
        let secret = Secret {
            metadata,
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

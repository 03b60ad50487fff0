//! The server's OpenAPI v3 schemas, fetched once and again when a CRD changes.

use std::{collections::HashMap, sync::Arc, time::Duration};

use serde::Deserialize;
use tokio::{sync::Mutex, time::Instant};

use super::{ApiError, Call, Cluster, ServedKind, resource::api_root};
use crate::{
    object::GroupKind,
    rewrite::{OpenApi, Schema, version_of},
};

/// How long the published schemas can trail a change to a CRD.
const PUBLISHING_LAG: Duration = Duration::from_millis(1500);

pub(super) struct Schemas {
    cluster: Cluster,
    cache: Mutex<Cache>,
}

#[derive(Default)]
struct Cache {
    /// By apiVersion, then by kind.
    schemas: HashMap<String, HashMap<String, Arc<Schema>>>,
    crd_generations: HashMap<GroupKind, CrdMetadata>,
}

#[derive(Clone, PartialEq, Deserialize)]
pub(super) struct CrdMetadata {
    uid: String,
    generation: i64,
}

impl Schemas {
    pub fn new(cluster: Cluster) -> Self {
        Self { cluster, cache: Mutex::default() }
    }

    pub async fn notice_change(&self, kind: &ServedKind, crd: &CrdMetadata) {
        let mut cache = self.cache.lock().await;
        if cache.crd_generations.get(&kind.id).is_some_and(|known| known != crd) {
            tokio::time::sleep(PUBLISHING_LAG).await;
        }
        if cache.crd_generations.insert(kind.id.clone(), crd.clone()).as_ref() != Some(crd) {
            // What was fetched for a sibling kind may be older than this CRD.
            for (_, schemas) in cache.schemas.iter_mut().filter(|(version, _)| kind.api_versions.contains(version)) {
                schemas.remove(&kind.id.kind);
            }
        }
    }

    /// `None` where the server publishes none for us. For a CRD it always does, if a moment late.
    pub async fn get(
        &self,
        kind: &GroupKind,
        api_version: &str,
        is_crd: bool,
    ) -> Result<Option<Arc<Schema>>, ApiError> {
        let patience = Instant::now() + 2 * PUBLISHING_LAG;
        loop {
            let error = match self.cached_or_fetched(kind, api_version).await {
                Ok(Some(schema)) => return Ok(Some(schema)),
                Err(error) if error.is_transient() => error,
                Err(ApiError::Forbidden(_)) => return Ok(None),
                _ if is_crd => ApiError::Server("it is not published yet, or can't be read".into()),
                _ => return Ok(None),
            };
            if Instant::now() > patience {
                return Err(error);
            }
            tokio::time::sleep((PUBLISHING_LAG / 5).max(error.retry_after())).await;
        }
    }

    async fn cached_or_fetched(&self, kind: &GroupKind, api_version: &str) -> Result<Option<Arc<Schema>>, ApiError> {
        let mut cache = self.cache.lock().await;
        let schemas = cache.schemas.entry(api_version.into()).or_default();
        if !schemas.contains_key(&kind.kind) {
            let document = self.cluster.send(Call::path(&format!("/openapi/v3{}", api_root(api_version)))).await?;
            let version = version_of(api_version);
            if let Ok(document) = OpenApi::parse(&document) {
                schemas.extend(document.schemas(&kind.group, version).map(|(kind, schema)| (kind, Arc::new(schema))));
            }
        }
        Ok(schemas.get(&kind.kind).cloned())
    }
}

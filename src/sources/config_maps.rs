//! Reads the ConfigMaps of `spec.manifests`.

use std::hash::{DefaultHasher, Hash, Hasher};

use k8s_openapi::api::core::v1::ConfigMap;

use crate::{
    api::{Blocker, ManifestSource, Reason},
    cluster::{ApiError, Call, Cluster, Collection},
    probe::Manifests,
    sources::{self, ManifestFile},
};

/// Every key of the ConfigMaps, not yet parsed.
#[derive(Hash)]
pub struct StoredManifests(Vec<ManifestFile>);

impl Cluster {
    pub async fn manifests(&self, sources: &[ManifestSource]) -> Result<StoredManifests, Blocker> {
        let mut files = Vec::new();
        for ManifestSource { config_map, default_namespace } in sources {
            let collection = Collection::config_maps(&config_map.namespace);
            let name = &config_map.name;
            let shown = format!("ConfigMap {}/{name}", config_map.namespace);
            let stored: ConfigMap = self.fetch(Call::get(&collection, name)).await.map_err(|error| match error {
                ApiError::NotFound => unavailable(&format!("{shown} does not exist; create it")),
                _ if error.is_transient() => error.blocker(&format!("read {shown} for spec.manifests")),
                _ => unavailable(&format!("{shown}: {error}")),
            })?;
            let text = stored.data.into_iter().flatten().map(|(key, text)| (key, text.into_bytes()));
            let keys: Vec<_> =
                text.chain(stored.binary_data.into_iter().flatten().map(|(key, data)| (key, data.0))).collect();
            if keys.is_empty() {
                return Err(unavailable(&format!("{shown} has no keys")));
            }
            let default_namespace = default_namespace.as_ref().unwrap_or(&config_map.namespace);
            let file = |(key, bytes)| ManifestFile {
                name: format!("{shown}, {key}"),
                bytes,
                default_namespace: default_namespace.clone(),
            };
            files.extend(keys.into_iter().map(file));
        }
        Ok(StoredManifests(files))
    }
}

impl StoredManifests {
    /// Tells an edit from any other change to the ConfigMaps.
    pub fn fingerprint(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.hash(&mut hasher);
        hasher.finish()
    }

    pub async fn parse(self) -> Result<Manifests, Blocker> {
        let parsed = tokio::task::spawn_blocking(|| sources::parse_manifests(self.0)).await;
        parsed.map_err(|_| unavailable("interrupted"))?.map_err(|error| unavailable(&error.without_quotations()))
    }
}

fn unavailable(why: &str) -> Blocker {
    Blocker::new(
        Reason::ManifestsUnavailable,
        format!("Can't read spec.manifests: {why}. Nothing is written meanwhile."),
    )
}

//! From a spec's targets to resources, with their storage versions and schemas.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use serde::Deserialize;
use tokio::{sync::Mutex, time::Instant};

use super::{ApiError, Call, Cluster, Collection, GroupKind, Obstacle, Resource, ServedKind, discovery::api_version};
use crate::{
    api::{Reason, Target},
    rewrite::{KindModel, OpenApi, Schema},
};

/// How long the published schemas can trail a change to a CRD.
const PUBLISHING_LAG: Duration = Duration::from_millis(1500);

/// Besides these, every group without a dot is built in.
const BUILT_IN_GROUPS: [&str; 17] = [
    "admissionregistration.k8s.io",
    "apiextensions.k8s.io",
    "apiregistration.k8s.io",
    "authentication.k8s.io",
    "authorization.k8s.io",
    "certificates.k8s.io",
    "coordination.k8s.io",
    "discovery.k8s.io",
    "events.k8s.io",
    "flowcontrol.apiserver.k8s.io",
    "internal.apiserver.k8s.io",
    "networking.k8s.io",
    "node.k8s.io",
    "rbac.authorization.k8s.io",
    "resource.k8s.io",
    "scheduling.k8s.io",
    "storage.k8s.io",
];

pub struct Catalog {
    cluster: Cluster,
    cache: Mutex<Cache>,
}

#[derive(Default)]
struct Cache {
    /// By apiVersion, then by kind.
    schemas: HashMap<String, HashMap<String, Arc<Schema>>>,
    crd_generations: HashMap<GroupKind, CrdMetadata>,
}

#[derive(Default)]
pub struct Resolution {
    pub resources: BTreeMap<GroupKind, Arc<Resource>>,
    pub obstacles: Vec<Obstacle>,
    /// Kinds whose schema should be there and is not, just now. They can be previewed, but not safely written.
    pub schema_pending: BTreeMap<GroupKind, Obstacle>,
}

#[derive(Deserialize)]
struct Crd {
    metadata: CrdMetadata,
    spec: CrdSpec,
}

#[derive(Clone, PartialEq, Deserialize)]
struct CrdMetadata {
    uid: String,
    generation: i64,
}

#[derive(Deserialize)]
struct CrdSpec {
    versions: Vec<CrdVersion>,
}

#[derive(Deserialize)]
struct CrdVersion {
    name: String,
    storage: bool,
}

impl Catalog {
    pub fn new(cluster: Cluster) -> Self {
        Self { cluster, cache: Mutex::default() }
    }

    pub fn is_built_in(group: &str) -> bool {
        !group.contains('.') || BUILT_IN_GROUPS.contains(&group)
    }

    /// One target's trouble never keeps another from being resolved. With `needs_crds`, no custom kind's versions are guessed.
    pub async fn resolve(&self, targets: &[Target], needs_crds: bool) -> Resolution {
        let mut resolution = Resolution::default();
        let discovery = match self.cluster.discover().await {
            Ok(discovery) => discovery,
            Err(error) => {
                return Resolution { obstacles: vec![error.obstacle("discover the server's kinds")], ..resolution };
            }
        };
        let mut kinds = BTreeMap::new();
        for target in targets {
            match discovery.kinds_of(target) {
                Ok(found) => kinds.extend(found.into_iter().map(|kind| (&kind.id, kind))),
                Err(obstacle) => resolution.obstacles.push(obstacle),
            }
        }
        for kind in kinds.into_values() {
            if let Err(obstacle) = self.add(kind, needs_crds, &mut resolution).await {
                resolution.obstacles.push(obstacle);
            }
        }
        resolution
    }

    /// For reading only: the kind at its preferred version, with no schemas, and the versions if they are certain.
    pub async fn versions(&self, kind: &ServedKind) -> KindModel {
        let crd = self.crd(kind, true).await.ok().flatten();
        let model = model(kind, crd.as_ref());
        let versions = model.versions.filter(|_| crd.is_some() || Self::is_built_in(&kind.id.group));
        KindModel { versions, api_version: kind.collection().api_version, ..model }
    }

    async fn add(&self, kind: &ServedKind, needs_crd: bool, resolution: &mut Resolution) -> Result<(), Obstacle> {
        let crd = self.crd(kind, needs_crd).await?;
        let mut model = model(kind, crd.as_ref());
        if !kind.api_versions.contains(&model.api_version) {
            let message = format!(
                "{} is stored at {}, which is not served, and a write through another version can delete fields. Serve that version.",
                kind.id, model.api_version
            );
            return Err(Obstacle::new(Reason::StorageVersionNotServed, message));
        }
        if let Some(crd) = &crd {
            self.notice_change(kind, &crd.metadata).await;
        }
        for api_version in &kind.api_versions {
            match self.schema(&kind.id, api_version, crd.is_some()).await {
                Ok(schema) => model.schemas.extend(schema.map(|schema| (api_version.clone(), schema))),
                Err(error) => {
                    let obstacle = error.obstacle(&format!("fetch the OpenAPI schema of {}", kind.id));
                    resolution.schema_pending.insert(kind.id.clone(), obstacle);
                }
            }
        }
        let resource = Resource { model, plural: kind.plural.clone(), namespaced: kind.namespaced };
        resolution.resources.insert(kind.id.clone(), Arc::new(resource));
        Ok(())
    }

    async fn crd(&self, kind: &ServedKind, is_needed: bool) -> Result<Option<Crd>, Obstacle> {
        if Self::is_built_in(&kind.id.group) {
            return Ok(None);
        }
        match self.cluster.fetch(Call::get(&Collection::crds(), &kind.collection().to_string())).await {
            Ok(crd) => Ok(Some(crd)),
            Err(ApiError::NotFound) => Ok(None),
            // With one version served there is no choice to get wrong.
            Err(ApiError::Forbidden(_)) if kind.api_versions.len() == 1 && !is_needed => Ok(None),
            Err(error) => Err(error.obstacle(&format!("read the versions of {}", kind.id))),
        }
    }

    async fn notice_change(&self, kind: &ServedKind, crd: &CrdMetadata) {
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
    async fn schema(&self, kind: &GroupKind, api_version: &str, is_crd: bool) -> Result<Option<Arc<Schema>>, ApiError> {
        let patience = Instant::now() + 2 * PUBLISHING_LAG;
        loop {
            let error = match self.cached_or_fetched(kind, api_version).await {
                Ok(Some(schema)) => return Ok(Some(schema)),
                Err(error) if error.is_transient() => error,
                Err(ApiError::Forbidden(_)) => return Ok(None),
                _ if is_crd => ApiError::Server("it is not published yet".into()),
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
            let root = if kind.group.is_empty() { "api" } else { "apis" };
            let document = self.cluster.send(Call::path(&format!("/openapi/v3/{root}/{api_version}"))).await?;
            let version = api_version.rsplit('/').next().unwrap_or_default();
            if let Ok(document) = OpenApi::parse(&document) {
                schemas.extend(document.schemas(&kind.group, version).map(|(kind, schema)| (kind, Arc::new(schema))));
            }
        }
        Ok(schemas.get(&kind.kind).cloned())
    }
}

fn model(kind: &ServedKind, crd: Option<&Crd>) -> KindModel {
    let GroupKind { group, kind: name } = kind.id.clone();
    let qualified = |version: &CrdVersion| api_version(&group, &version.name);
    // A write through a version with a narrower schema deletes fields, and no dry run shows it.
    let stored = crd.and_then(|crd| crd.spec.versions.iter().find(|version| version.storage)).map(qualified);
    let versions =
        crd.map_or_else(|| kind.api_versions.clone(), |crd| crd.spec.versions.iter().map(qualified).collect());
    let api_version = stored.unwrap_or_else(|| kind.collection().api_version);
    KindModel {
        group,
        kind: name,
        is_custom: crd.is_some(),
        api_version,
        versions: Some(versions),
        schemas: BTreeMap::new(),
    }
}

//! From a spec's targets to resources, with their storage versions and schemas.

use std::{collections::BTreeMap, sync::Arc};

use serde::Deserialize;

use super::{
    ApiError, Call, Cluster, Collection, Obstacle, Resource, ServedKind,
    discovery::api_version,
    is_built_in,
    schemas::{CrdMetadata, Schemas},
};
use crate::{
    api::{Reason, Target},
    object::GroupKind,
    rewrite::{KindModel, Origin},
};

pub struct Catalog {
    cluster: Cluster,
    schemas: Schemas,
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
        Self { schemas: Schemas::new(cluster.clone()), cluster }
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

    /// For reading only: the kind at its preferred version, with no schemas. If its CRD can't be read, its origin says so.
    pub async fn versions(&self, kind: &ServedKind) -> KindModel {
        let (origin, crd) = self.origin(kind).await.unwrap_or((Origin::Unknown, None));
        KindModel { api_version: kind.collection().api_version, ..model(kind, origin, crd.as_ref()) }
    }

    async fn add(&self, kind: &ServedKind, needs_crd: bool, resolution: &mut Resolution) -> Result<(), Obstacle> {
        let (origin, crd) = match self.origin(kind).await {
            // With one version served there is no choice to get wrong.
            Err(ApiError::Forbidden(_)) if kind.api_versions.len() == 1 && !needs_crd => (Origin::Unknown, None),
            found => found.map_err(|error| error.obstacle(&format!("read the versions of {}", kind.id)))?,
        };
        let mut model = model(kind, origin, crd.as_ref());
        if !kind.api_versions.contains(&model.api_version) {
            let message = format!(
                "{} is stored at {}, which is not served, and a write through another version can delete fields. Serve that version.",
                kind.id, model.api_version
            );
            return Err(Obstacle::new(Reason::StorageVersionNotServed, message));
        }
        if let Some(crd) = &crd {
            self.schemas.notice_change(kind, &crd.metadata).await;
        }
        for api_version in &kind.api_versions {
            match self.schemas.get(&kind.id, api_version, crd.is_some()).await {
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

    async fn origin(&self, kind: &ServedKind) -> Result<(Origin, Option<Crd>), ApiError> {
        if is_built_in(&kind.id.group) {
            return Ok((Origin::BuiltIn, None));
        }
        match self.cluster.fetch(Call::get(&Collection::crds(), &kind.collection().to_string())).await {
            Ok(crd) => Ok((Origin::Crd, Some(crd))),
            Err(ApiError::NotFound) => Ok((Origin::Aggregated, None)),
            Err(error) => Err(error),
        }
    }
}

fn model(kind: &ServedKind, origin: Origin, crd: Option<&Crd>) -> KindModel {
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
        origin,
        has_status: kind.has_status,
        api_version,
        versions: Some(versions),
        schemas: BTreeMap::new(),
    }
}

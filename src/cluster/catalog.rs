//! From a spec's targets to resources, with their storage versions and schemas.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    ApiError, Cluster, Discovery, Resource, ServedKind,
    crds::{Crd, CrdVersion, Crds},
    discovery::api_version,
    schemas::Schemas,
};
use crate::{
    api::{Blocker, Reason, Target},
    common::backoff,
    object::GroupKind,
    ssa::{KindModel, Origin},
};

/// A lookup is repeated for this long while a schema is missing, so that a command on a new CRD gets its forecast.
const SCHEMA_PATIENCE: Duration = Duration::from_secs(3);

/// Kubernetes' own, which have no CRD. One that is missing here is taken for an aggregated server's, which is safe.
const BUILT_IN_GROUPS: [&str; 23] = [
    "",
    "apps",
    "autoscaling",
    "batch",
    "policy",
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
    "storagemigration.k8s.io",
];

pub struct Catalog {
    cluster: Cluster,
    crds: Crds,
    schemas: Schemas,
}

/// Who defines a kind, and its CRD if it has one.
type Definition = Result<(Origin, Option<Arc<Crd>>), ApiError>;

#[derive(Default)]
pub struct Resolution {
    pub resources: BTreeMap<GroupKind, Arc<Resource>>,
    pub blockers: Vec<Blocker>,
    /// Kinds whose schema should be there and is not, just now. They can be previewed, but not safely written.
    schema_pending: BTreeMap<GroupKind, Blocker>,
    schemas_may_change: bool,
}

impl Resolution {
    /// For a run that writes by a forecast.
    pub fn require_schemas(&mut self) {
        self.resources.retain(|kind, _| !self.schema_pending.contains_key(kind));
        self.blockers.extend(self.schema_pending.values().cloned());
    }

    /// For kinds that a journal or a manifest names. One whose CRD is missing has no objects.
    pub fn allow_missing_kinds(&mut self) {
        self.blockers.retain(|blocker| blocker.reason != Reason::KindNotFound);
    }

    /// Whether only a change to a CRD can change it.
    pub fn is_final(&self) -> bool {
        self.blockers.is_empty() && self.schema_pending.is_empty() && !self.schemas_may_change
    }
}

impl Catalog {
    pub fn new(cluster: Cluster) -> Self {
        Self { crds: Crds::new(cluster.clone()), schemas: Schemas::new(cluster.clone()), cluster }
    }

    /// One target's trouble never keeps another from being resolved. With `needs_crds`, a custom kind whose CRD we may
    /// not read is a blocker, where otherwise its one served version would be taken for its only one.
    pub async fn resolve(&self, targets: &[Target], needs_crds: bool) -> Resolution {
        let started = Instant::now();
        let mut tries = 0;
        loop {
            let resolution = self.resolve_once(targets, needs_crds).await;
            if resolution.schema_pending.is_empty() || started.elapsed() > SCHEMA_PATIENCE {
                return resolution;
            }
            tokio::time::sleep(backoff::delay(tries, SCHEMA_PATIENCE)).await;
            tries += 1;
        }
    }

    async fn discover(&self, targets: &[Target]) -> Result<Discovery, ApiError> {
        let mut discovery = self.cluster.discover().await?;
        if targets.iter().any(|target| !is_built_in(target.api_group()) && discovery.kinds_of(target).is_err()) {
            self.cluster.confirm(&mut discovery).await?;
        }
        Ok(discovery)
    }

    async fn resolve_once(&self, targets: &[Target], needs_crds: bool) -> Resolution {
        let mut resolution = Resolution::default();
        let discovery = match self.discover(targets).await {
            Ok(discovery) => discovery,
            Err(error) => {
                return Resolution { blockers: vec![error.blocker("discover the server's kinds")], ..resolution };
            }
        };
        let mut kinds = BTreeMap::new();
        for target in targets {
            match discovery.kinds_of(target) {
                Ok(found) => kinds.extend(found.into_iter().map(|kind| (&kind.id, kind))),
                Err(blocker) => resolution.blockers.push(blocker),
            }
        }
        let mut unchanged = self.crds.unchanged(kinds.values().map(|kind| kind.crd_name())).await;
        let mut defined = Vec::new();
        for kind in kinds.into_values() {
            defined.push(match unchanged.remove(&kind.crd_name()) {
                Some(crd) => (kind, Ok((Origin::Crd, Some(crd)))),
                None => (kind, self.origin(kind).await),
            });
        }
        // All CRDs are read first, so that one look at a group's document is new enough for all its kinds.
        let read_at = Instant::now();
        for (kind, definition) in defined {
            if let Err(blocker) = self.add(kind, (definition, read_at), needs_crds, &mut resolution).await {
                resolution.blockers.push(blocker);
            }
        }
        resolution
    }

    /// Whether the server now has another schema for a kind that no CRD defines, as after its upgrade. An answer that
    /// it has given `since` will do.
    pub async fn has_newer_schema(&self, kind: &KindModel, since: Instant) -> bool {
        if kind.origin == Origin::Crd {
            return false;
        }
        for (api_version, known) in &kind.schemas {
            let published = self.schemas.get(&GroupKind::of(kind), api_version, None, since).await;
            if published.is_ok_and(|published| published.schema.as_ref() != Some(known)) {
                return true;
            }
        }
        false
    }

    /// For reading only: the kind at its preferred version. If its CRD can't be read, its origin says so.
    pub(super) async fn without_schemas(&self, kind: &ServedKind) -> Resource {
        let (origin, crd) = self.origin(kind).await.unwrap_or((Origin::Unknown, None));
        let model = KindModel { api_version: kind.collection().api_version, ..model(kind, origin, crd.as_deref()) };
        Resource { model, plural: kind.plural.clone(), namespaced: kind.namespaced }
    }

    /// For reading only: the kind with its schemas, if those can be had.
    pub(super) async fn readable(&self, kind: &ServedKind) -> Arc<Resource> {
        let mut resolution = Resolution::default();
        self.add(kind, (self.origin(kind).await, Instant::now()), false, &mut resolution).await.ok();
        match resolution.resources.remove(&kind.id) {
            Some(resource) => resource,
            None => self.without_schemas(kind).await.into(),
        }
    }

    async fn add(
        &self,
        kind: &ServedKind,
        (definition, read_at): (Definition, Instant),
        needs_crd: bool,
        resolution: &mut Resolution,
    ) -> Result<(), Blocker> {
        let (origin, crd) = match definition {
            // With one version served there is no choice to get wrong.
            Err(ApiError::Forbidden(_)) if kind.api_versions.len() == 1 && !needs_crd => (Origin::Unknown, None),
            found => found.map_err(|error| error.blocker(&format!("read the versions of {}", kind.id)))?,
        };
        let mut model = model(kind, origin, crd.as_deref());
        if !kind.api_versions.contains(&model.api_version) {
            let message = format!(
                "{} is stored at {}, which is not served, and a write through another version can delete fields. Serve that version.",
                kind.id, model.api_version
            );
            return Err(Blocker::new(Reason::StorageVersionNotServed, message));
        }
        for api_version in &kind.api_versions {
            let edition = crd.as_ref().map(|crd| crd.edition(api_version));
            match self.schemas.get(&kind.id, api_version, edition, read_at).await {
                Ok(published) => {
                    model.schemas.extend(published.schema.map(|schema| (api_version.clone(), schema)));
                    resolution.schemas_may_change |= published.may_change;
                }
                Err(error) => {
                    let blocker = error.blocker(&format!("fetch the OpenAPI schema of {}", kind.id));
                    resolution.schema_pending.insert(kind.id.clone(), blocker);
                }
            }
        }
        let resource = Resource { model, plural: kind.plural.clone(), namespaced: kind.namespaced };
        resolution.resources.insert(kind.id.clone(), Arc::new(resource));
        Ok(())
    }

    async fn origin(&self, kind: &ServedKind) -> Definition {
        if is_built_in(&kind.id.group) {
            return Ok((Origin::BuiltIn, None));
        }
        match self.crds.read(&kind.crd_name()).await {
            Ok(crd) => Ok((Origin::Crd, Some(crd))),
            Err(ApiError::NotFound) => Ok((Origin::Aggregated, None)),
            Err(error) => Err(error),
        }
    }
}

pub fn is_built_in(group: &str) -> bool {
    BUILT_IN_GROUPS.contains(&group)
}

fn model(kind: &ServedKind, origin: Origin, crd: Option<&Crd>) -> KindModel {
    let GroupKind { group, kind: name } = kind.id.clone();
    let qualified = |version: &CrdVersion| api_version(&group, &version.name);
    // A write through a version with a narrower schema deletes fields, and no dry run shows it.
    let stored = crd.and_then(|crd| crd.versions().find(|version| version.storage)).map(qualified);
    let versions = crd.map_or_else(|| kind.api_versions.clone(), |crd| crd.versions().map(qualified).collect());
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

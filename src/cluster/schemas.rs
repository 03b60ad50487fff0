//! The server's OpenAPI v3 schemas. A document is downloaded once, and again when its hash, the ETag, has changed.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use http::HeaderValue;
use tokio::sync::Mutex;

use super::{ApiError, Call, Cluster, resource::api_root};
use crate::{
    object::GroupKind,
    schema::{OpenApi, Schema, version_of},
};

/// The server publishes a CRD's edit some time after storing it. For this long we expect the document to change.
const LONGEST_LAG: Duration = Duration::from_secs(60);

pub(super) struct Schemas {
    cluster: Cluster,
    /// By apiVersion.
    documents: Mutex<HashMap<String, Document>>,
}

/// One version of a CRD, as far as it tells whether the published schema must change.
#[derive(Clone, PartialEq)]
pub(super) struct CrdVersion {
    pub uid: String,
    pub generation: i64,
    pub schema_hash: u64,
}

pub(super) struct Published {
    /// `None` where the server publishes none for us.
    pub schema: Option<Arc<Schema>>,
    /// Its CRD may have been edited a moment ago. A new hash can be another CRD's doing, so ask again soon.
    pub may_change: bool,
}

#[derive(Default)]
struct Document {
    etag: Option<HeaderValue>,
    /// Both by kind.
    schemas: HashMap<String, Arc<Schema>>,
    crds: HashMap<String, SeenCrd>,
}

struct SeenCrd {
    version: CrdVersion,
    since: Instant,
    /// The first ETag that we took to have this schema, and the one that had the schema before it.
    accepted: Option<HeaderValue>,
    outdated: Option<HeaderValue>,
}

impl Schemas {
    pub fn new(cluster: Cluster) -> Self {
        Self { cluster, documents: Mutex::default() }
    }

    /// An error is one that should pass. A CRD's schema is always published in the end.
    pub async fn get(
        &self,
        kind: &GroupKind,
        api_version: &str,
        crd: Option<CrdVersion>,
    ) -> Result<Published, ApiError> {
        let mut documents = self.documents.lock().await;
        let document = documents.entry(api_version.into()).or_default();
        let (name, is_crd) = (&kind.kind, crd.is_some());
        if let Some(crd) = crd {
            document.notice(name, crd);
        }
        let seen = document.crds.get(name);
        let may_change = seen.is_some_and(SeenCrd::may_change);
        if may_change || seen.is_some_and(|seen| seen.accepted.is_none()) || !document.schemas.contains_key(name) {
            match document.refresh(&self.cluster, &kind.group, api_version).await {
                Err(ApiError::Forbidden(_)) => return Ok(Published { schema: None, may_change: false }),
                Err(error) if error.is_transient() => return Err(error),
                Err(_) => drop(document.schemas.remove(name)),
                Ok(()) => {}
            }
        }
        match document.accept(name) {
            None if is_crd => Err(ApiError::Server("it is not published yet, or can't be read".into())),
            schema => Ok(Published { schema, may_change }),
        }
    }
}

impl SeenCrd {
    fn may_change(&self) -> bool {
        (self.version.generation > 1 || self.outdated.is_some()) && self.since.elapsed() < LONGEST_LAG
    }
}

impl Document {
    fn notice(&mut self, kind: &str, version: CrdVersion) {
        let old = self.crds.get(kind);
        if old.is_none_or(|old| old.version != version) {
            // Nothing is outdated if the last edit was never published, since this one may have undone it.
            let outdated =
                old.filter(|old| old.version.schema_hash != version.schema_hash).and_then(|old| old.accepted.clone());
            self.crds.insert(kind.into(), SeenCrd { version, since: Instant::now(), accepted: None, outdated });
        }
    }

    async fn refresh(&mut self, cluster: &Cluster, group: &str, api_version: &str) -> Result<(), ApiError> {
        let path = format!("/openapi/v3{}", api_root(api_version));
        let answer = cluster.send_if_changed(Call::path(&path), self.etag.as_ref()).await;
        if answer.as_ref().is_err_and(|error| !error.is_transient()) {
            self.etag = None;
        }
        if let Some((etag, json)) = answer? {
            let document = OpenApi::parse(&json).ok();
            let schemas = document.iter().flat_map(|document| document.schemas(group, version_of(api_version)));
            (self.etag, self.schemas) = (etag, schemas.map(|(kind, schema)| (kind, Arc::new(schema))).collect());
        }
        Ok(())
    }

    /// The kind's schema, unless the document is known to be older than its CRD.
    fn accept(&mut self, kind: &str) -> Option<Arc<Schema>> {
        let schema = self.schemas.get(kind)?.clone();
        if let Some(seen) = self.crds.get_mut(kind) {
            if seen.may_change() && seen.outdated.is_some() && seen.outdated == self.etag {
                return None;
            }
            seen.accepted = seen.accepted.take().or_else(|| self.etag.clone());
        }
        Some(schema)
    }
}

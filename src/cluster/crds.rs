//! The little that we need of CRDs. They can be large, so one that has not changed is not read again.

use std::{
    collections::HashMap,
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinitionStatus;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::{ApiError, Call, Cluster, Collection, schemas::Edition};
use crate::{common::sync::Lock, ssa::version_of};

/// With fewer, reading each again costs less than listing all that the cluster has.
const WORTH_A_LIST: usize = 8;

pub(super) struct Crds {
    cluster: Cluster,
    /// By name.
    known: Lock<HashMap<String, Arc<Crd>>>,
}

#[derive(Deserialize)]
pub(super) struct Crd {
    metadata: Identity,
    spec: CrdSpec,
    #[serde(default)]
    status: CustomResourceDefinitionStatus,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Identity {
    uid: String,
    resource_version: String,
    generation: i64,
}

#[derive(Deserialize)]
struct CrdSpec {
    versions: Vec<CrdVersion>,
}

#[derive(Deserialize)]
pub(super) struct CrdVersion {
    pub name: String,
    pub storage: bool,
    served: bool,
    #[serde(default, rename = "schema", deserialize_with = "hash")]
    schema_hash: u64,
}

impl Crds {
    pub fn new(cluster: Cluster) -> Self {
        Self { cluster, known: Lock::default() }
    }

    pub async fn read(&self, name: &str) -> Result<Arc<Crd>, ApiError> {
        let crd: Arc<Crd> = self.cluster.fetch(Call::get(&Collection::crds(), name)).await?;
        self.known.lock().insert(name.into(), crd.clone());
        Ok(crd)
    }

    /// Those of `names` that one list shows to be as they were last read. The caller reads the rest.
    pub async fn unchanged(&self, names: impl Iterator<Item = String>) -> HashMap<String, Arc<Crd>> {
        let mut wanted: HashMap<_, _> =
            names.filter_map(|name| Some((name.clone(), self.known.lock().get(&name)?.clone()))).collect();
        let mut unchanged = HashMap::new();
        if wanted.len() >= WORTH_A_LIST {
            let crds = Collection::crds();
            let list = self.cluster.scan(&crds, |now| {
                let known = wanted.remove_entry(&now.name);
                unchanged.extend(known.filter(|(_, crd)| crd.metadata.resource_version == now.resource_version));
            });
            list.await.ok();
        }
        unchanged
    }
}

impl Crd {
    pub fn versions(&self) -> impl Iterator<Item = &CrdVersion> {
        self.spec.versions.iter()
    }

    /// Whether the server is to serve its kind.
    pub fn is_in_service(&self) -> bool {
        let has = |wanted: &str| {
            self.status.conditions.iter().flatten().any(|one| one.type_ == wanted && one.status == "True")
        };
        has("Established") && !has("Terminating") && self.versions().any(|version| version.served)
    }

    pub fn edition(&self, api_version: &str) -> Edition {
        let version = self.versions().find(|version| version.name == version_of(api_version));
        let schema_hash = version.map_or(0, |version| version.schema_hash);
        Edition { uid: self.metadata.uid.clone(), generation: self.metadata.generation, schema_hash }
    }
}

fn hash<'de, D: Deserializer<'de>>(json: D) -> Result<u64, D::Error> {
    let mut hasher = DefaultHasher::new();
    Box::<RawValue>::deserialize(json)?.get().hash(&mut hasher);
    Ok(hasher.finish())
}

//! Finds the object of each manifest, and what its apply runs into.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use futures::{StreamExt, stream};
use serde::Serialize;

use super::{Headway, Skipped};
use crate::{
    audit::{Diagnosis, LiveObjects, To, diagnose},
    cluster::{ApiError, Reader, Resource, Unserved},
    common::{
        check::Check,
        text::{count, some_of},
    },
    object::{GroupKind, ObjectKey},
    probe::Manifests,
};

const OBJECTS_AT_ONCE: usize = 8;

/// As JSON it is a public format.
#[derive(Default, Serialize)]
pub struct ManifestAudit {
    pub objects: Vec<Diagnosed>,
    /// Manifests with no live object.
    pub absent: Vec<String>,
    pub skipped: Vec<Skipped>,
    #[serde(skip)]
    pub live: LiveObjects,
}

#[derive(Serialize)]
pub struct Diagnosed {
    #[serde(flatten)]
    pub id: GroupKind,
    namespace: Option<String>,
    name: String,
    #[serde(flatten)]
    pub diagnosis: Diagnosis,
}

/// The names of the manifests, by kind and namespace.
pub type Wanted<'a> = BTreeMap<&'a GroupKind, BTreeMap<&'a str, BTreeSet<&'a str>>>;

impl Diagnosed {
    pub fn key(&self) -> ObjectKey {
        ObjectKey::new(self.namespace.as_deref().unwrap_or_default(), &self.name)
    }
}

impl ManifestAudit {
    pub async fn run(
        reader: &Reader,
        manifests: &Arc<Manifests>,
        wanted: &Wanted<'_>,
        to: To<'_>,
        headway: Headway<'_>,
    ) -> Self {
        let mut audit = Self::default();
        let objects = audit.find(reader, wanted).await;
        headway(0, objects.len());
        let diagnoses = objects.iter().map(|(resource, key)| {
            reader.examine(resource, key, |evidence| diagnose(&resource.model, manifests, to, evidence))
        });
        let mut diagnoses = stream::iter(diagnoses).buffered(OBJECTS_AT_ONCE).enumerate();
        while let Some((position, diagnosis)) = diagnoses.next().await {
            headway(position + 1, objects.len());
            let (resource, key) = &objects[position];
            let id = resource.group_kind();
            match diagnosis {
                Ok(diagnosis) => {
                    let namespace = key.namespace().map(String::from);
                    audit.objects.push(Diagnosed { id, namespace, name: key.name().into(), diagnosis });
                }
                Err(ApiError::NotFound) => audit.absent.push(format!("{id} {key}")),
                Err(error) => audit.skipped.push(Skipped { name: format!("{id} {key}"), reason: error.to_string() }),
            }
        }
        audit
    }

    pub fn check(&self) -> Check {
        let diagnoses = || self.objects.iter().map(|object| &object.diagnosis);
        let is_complete = self.skipped.is_empty() && diagnoses().all(|diagnosis| diagnosis.unchecked.is_empty());
        let gap = "not everything could be checked; cure what the lines above name";
        let nothing = "nothing was checked, since no manifest has a live object; is -n right?";
        Check::of(diagnoses().any(Diagnosis::has_findings).then(|| "there are findings".into()))
            .unless((!is_complete).then(|| gap.into()))
            .unless(self.objects.is_empty().then(|| nothing.into()))
    }

    pub fn absence(&self) -> Option<String> {
        let manifests = count(self.absent.len(), "manifest");
        let names = some_of(&self.absent, 5);
        let hint = if self.objects.is_empty() { " Is -n right?" } else { "" };
        (!self.absent.is_empty()).then(|| format!("There is no live object for {manifests}: {names}.{hint}"))
    }

    /// Lists the namespaces that have manifests, which also shows what else a suggestion must not select.
    async fn find(&mut self, reader: &Reader, wanted: &Wanted<'_>) -> Vec<(Arc<Resource>, ObjectKey)> {
        let mut found = Vec::new();
        let everywhere: BTreeSet<&str> = wanted.values().flat_map(BTreeMap::keys).copied().collect();
        for (id, by_namespace) in wanted {
            let describe = |namespace: &str, name: &str| format!("{id} {}", ObjectKey::new(namespace, name));
            let resource = match reader.find(id).await {
                Ok(resource) => resource,
                Err(why @ Unserved::GroupUnavailable) => {
                    self.skipped.push(Skipped { name: id.to_string(), reason: why.to_string() });
                    continue;
                }
                Err(Unserved::NoSuchKind) => {
                    for (namespace, names) in by_namespace {
                        self.absent.extend(names.iter().map(|name| describe(namespace, name)));
                    }
                    continue;
                }
            };
            for namespace in everywhere.iter().copied().filter(|namespace| namespace.is_empty() != resource.namespaced)
            {
                let collection = resource.collection(resource.namespaced.then_some(namespace));
                let live = match reader.scan(&collection, BTreeSet::new, |names, one| _ = names.insert(one.name)).await
                {
                    Ok(live) => live,
                    Err(error) => {
                        self.skipped.push(Skipped { name: id.to_string(), reason: error.to_string() });
                        continue;
                    }
                };
                for name in by_namespace.get(namespace).into_iter().flatten() {
                    if live.contains(*name) {
                        found.push((resource.clone(), ObjectKey::new(namespace, name)));
                    } else {
                        self.absent.push(describe(namespace, name));
                    }
                }
                for name in live {
                    self.live.entry(((*id).clone(), name)).or_default().push(namespace.into());
                }
            }
        }
        found
    }
}

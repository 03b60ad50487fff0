//! Finds the object of each manifest, and what its apply runs into.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use futures::{StreamExt, stream};
use serde::Serialize;

use super::{Headway, Past, Skipped, autoscaled::Autoscaled};
use crate::{
    audit::{Diagnosis, LiveObjects, Surroundings, To, diagnose},
    cluster::{ApiError, Reader, Resource, Unserved},
    common::{
        check::Check,
        text::{count, some_of},
    },
    object::{GroupKind, Metadata, ObjectKey},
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
    /// Of all the objects that were found.
    #[serde(skip)]
    pub managers: BTreeSet<String>,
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
        past: &Past,
        manifests: &Arc<Manifests>,
        wanted: &Wanted<'_>,
        to: To<'_>,
        headway: Headway<'_>,
    ) -> Self {
        let mut audit = Self::default();
        let objects = audit.find(reader, wanted).await;
        let autoscaled = Autoscaled::find(reader, manifests, &objects).await;
        headway(0, objects.len());
        let diagnoses = objects.iter().map(|(resource, key)| {
            let is_autoscaled = autoscaled.objects.contains(&(resource.group_kind(), key.clone()));
            reader.examine(resource, key, move |evidence| {
                let inherited = &past.histories.inherited(&evidence.object().metadata, &resource.model);
                diagnose(&resource.model, manifests, to, Surroundings { is_autoscaled, inherited }, evidence)
            })
        });
        let mut diagnoses = stream::iter(diagnoses).buffered(OBJECTS_AT_ONCE).enumerate();
        while let Some((position, diagnosis)) = diagnoses.next().await {
            headway(position + 1, objects.len());
            let (resource, key) = &objects[position];
            let id = resource.group_kind();
            match diagnosis {
                Ok(mut diagnosis) => {
                    diagnosis.unchecked.extend(autoscaled.doubt(key, &diagnosis));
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
                let own = by_namespace.get(namespace);
                let add = |(names, managers): &mut (BTreeSet<String>, BTreeSet<String>), one: Metadata| {
                    if own.is_some_and(|own| own.contains(one.name.as_str())) {
                        managers.extend(one.managed_fields.into_iter().map(|entry| entry.manager));
                    }
                    names.insert(one.name);
                };
                let (live, managers) = match reader.scan(&collection, Default::default, add).await {
                    Ok(live) => live,
                    Err(error) => {
                        self.skipped.push(Skipped { name: id.to_string(), reason: error.to_string() });
                        continue;
                    }
                };
                self.managers.extend(managers);
                for name in own.into_iter().flatten() {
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

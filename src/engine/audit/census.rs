//! Lists the namespaces that have manifests. That shows which objects exist, and what else a suggestion must not select.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::Skipped;
use crate::{
    audit::LiveObjects,
    cluster::{ApiError, Batch, Reader, Resource, Unserved},
    object::{GroupKind, Metadata, ObjectKey},
};

/// For more, one list of the whole cluster is tried first.
pub(super) const FEW_NAMESPACES: usize = 8;

/// The objects of the manifests, by kind.
pub type Wanted<'a> = BTreeMap<&'a GroupKind, BTreeSet<ObjectKey>>;

#[derive(Default)]
pub(super) struct Census {
    pub batches: Vec<Batch>,
    pub absent: BTreeSet<(GroupKind, ObjectKey)>,
    pub skipped: Vec<Skipped>,
    pub live: LiveObjects,
    /// Of all the objects that were found.
    pub managers: BTreeSet<String>,
}

/// What one list has shown.
#[derive(Default)]
struct Listed {
    /// Those in the manifests' namespaces.
    keys: BTreeSet<ObjectKey>,
    all: usize,
    managers: BTreeSet<String>,
}

/// The manifests of one kind.
struct Kind<'a> {
    resource: Arc<Resource>,
    keys: &'a BTreeSet<ObjectKey>,
    /// Those in which any kind has a manifest.
    namespaces: &'a BTreeSet<&'a str>,
}

impl Census {
    pub async fn take(reader: &Reader, wanted: &Wanted<'_>) -> Self {
        let mut census = Self::default();
        let namespaces = wanted.values().flatten().filter_map(ObjectKey::namespace).collect();
        for (id, keys) in wanted {
            match reader.find(id).await {
                Ok(resource) => census.add_kind(reader, &Kind { resource, keys, namespaces: &namespaces }).await,
                Err(why @ Unserved::GroupUnavailable) => {
                    census.skipped.push(Skipped { name: id.to_string(), reason: why.to_string() });
                }
                Err(Unserved::NoSuchKind) => census.absent.extend(keys.iter().map(|key| ((*id).clone(), key.clone()))),
            }
        }
        census
    }

    async fn add_kind(&mut self, reader: &Reader, kind: &Kind<'_>) {
        if !kind.resource.namespaced || kind.namespaces.len() > FEW_NAMESPACES {
            match kind.list(reader, None).await {
                Err(error) if error.is_refusal() && kind.resource.namespaced => {}
                listed => return self.add_list(kind, None, listed),
            }
        }
        for namespace in kind.namespaces {
            self.add_list(kind, Some(namespace), kind.list(reader, Some(namespace)).await);
        }
    }

    fn add_list(&mut self, kind: &Kind<'_>, namespace: Option<&str>, listed: Result<Listed, ApiError>) {
        let id = kind.resource.group_kind();
        let Listed { keys: live, all, managers } = match listed {
            Ok(listed) => listed,
            Err(error) => return self.skipped.push(Skipped { name: id.to_string(), reason: error.to_string() }),
        };
        self.managers.extend(managers);
        let here = kind.keys.iter().filter(|key| namespace.is_none() || key.namespace() == namespace);
        let (found, absent): (BTreeSet<_>, BTreeSet<_>) = here.cloned().partition(|key| live.contains(key));
        self.absent.extend(absent.into_iter().map(|key| (id.clone(), key)));
        let namespace = namespace.map(String::from);
        self.batches.push(Batch { resource: kind.resource.clone(), namespace, keys: found, listed: all });
        for key in live {
            let namespace = key.namespace().unwrap_or_default().into();
            self.live.entry((id.clone(), key.name().into())).or_default().push(namespace);
        }
    }
}

impl Kind<'_> {
    async fn list(&self, reader: &Reader, namespace: Option<&str>) -> Result<Listed, ApiError> {
        let add = |listed: &mut Listed, one: Metadata| {
            listed.all += 1;
            let key = one.key();
            if self.keys.contains(&key) {
                listed.managers.extend(one.managed_fields.into_iter().map(|entry| entry.manager));
            }
            if key.namespace().is_none_or(|namespace| self.namespaces.contains(namespace)) {
                listed.keys.insert(key);
            }
        };
        reader.scan(&self.resource.collection(namespace), Listed::default, add).await
    }
}

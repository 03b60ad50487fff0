//! Which of the manifests' objects have their replicas from an autoscaler, whatever name that writes under.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use crate::{
    audit::Diagnosis,
    cluster::{ApiError, Reader, Resource, retried},
    object::{GroupKind, ObjectKey},
    probe::Manifests,
    ssa::Path,
    tools::Role,
};

#[derive(Default)]
pub(super) struct Autoscaled {
    pub objects: BTreeSet<(GroupKind, ObjectKey)>,
    /// The namespaces whose autoscalers could not be listed.
    unread: BTreeMap<String, ApiError>,
}

impl Autoscaled {
    /// It looks only in the namespaces in which a manifest has replicas.
    pub async fn find(reader: &Reader, manifests: &Manifests, objects: &[(Arc<Resource>, ObjectKey)]) -> Self {
        let mut namespaces = BTreeSet::new();
        for (resource, key) in objects {
            let Some(namespace) = key.namespace().filter(|namespace| !namespaces.contains(namespace)) else { continue };
            let own = manifests.named(&resource.group_kind(), namespace, key.name());
            if own.iter().any(|manifest| manifest.values()["spec"]["replicas"].is_number()) {
                namespaces.insert(namespace);
            }
        }
        let mut found = Self::default();
        for namespace in namespaces {
            match retried(|| reader.cluster.autoscaled_in(namespace)).await {
                Ok(objects) => found.objects.extend(objects),
                Err(error) => _ = found.unread.insert(namespace.into(), error),
            }
        }
        found
    }

    /// What is unchecked, if the advice on an object's replicas could be another with its autoscaler in sight.
    pub fn doubt(&self, key: &ObjectKey, diagnosis: &Diagnosis) -> Option<String> {
        let error = self.unread.get(key.namespace()?)?;
        let replicas = Path::of_fields(&["spec", "replicas"]);
        let mut disputes = diagnosis.disputes.iter().filter(|dispute| dispute.role != Role::Controller);
        let matters = disputes.any(|dispute| dispute.paths.contains(&replicas));
        matters.then(|| format!("whether an autoscaler sets its replicas, since those can't be listed: {error}"))
    }
}

//! Which of the manifests' objects have their replicas from an autoscaler, whatever name that writes under.

use std::collections::{BTreeMap, BTreeSet};

use super::census::FEW_NAMESPACES;
use crate::{
    audit::Diagnosis,
    cluster::{ApiError, Batch, Reader, retried},
    object::{GroupKind, ObjectKey},
    probe::{Doubt, Manifests},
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
    pub async fn find(reader: &Reader, manifests: &Manifests, batches: &[Batch]) -> Self {
        let mut namespaces = BTreeSet::new();
        for batch in batches {
            for key in &batch.keys {
                let Some(namespace) = key.namespace().filter(|namespace| !namespaces.contains(namespace)) else {
                    continue;
                };
                let own = manifests.first(&batch.resource.group_kind(), key);
                if own.is_some_and(|manifest| manifest.values()["spec"]["replicas"].is_number()) {
                    namespaces.insert(namespace);
                }
            }
        }
        let mut found = Self::default();
        if namespaces.len() > FEW_NAMESPACES
            && let Ok(objects) = reader.cluster.autoscaled_in(None).await
        {
            found.objects.extend(objects);
            return found;
        }
        for namespace in namespaces {
            match retried(|| reader.cluster.autoscaled_in(Some(namespace))).await {
                Ok(objects) => found.objects.extend(objects),
                Err(error) => _ = found.unread.insert(namespace.into(), error),
            }
        }
        found
    }

    /// The doubt, if the advice on an object's replicas could be another with its autoscaler in sight.
    pub fn doubt(&self, key: &ObjectKey, diagnosis: &Diagnosis) -> Option<Doubt> {
        let error = self.unread.get(key.namespace()?)?;
        let replicas = Path::of_fields(&["spec", "replicas"]);
        let mut disputes = diagnosis.evaluation.disputes.iter().filter(|dispute| dispute.role != Role::Controller);
        let matters = disputes.any(|dispute| dispute.paths.contains(&replicas));
        matters.then(|| Doubt::UnreadAutoscalers(error.to_string()))
    }
}

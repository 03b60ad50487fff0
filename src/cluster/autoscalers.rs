//! Which objects a HorizontalPodAutoscaler scales.

use k8s_openapi::api::autoscaling::v2::HorizontalPodAutoscaler;
use kube::{api::ListParams, core::ObjectList};

use super::{ApiError, Call, Cluster, Collection};
use crate::object::{GroupKind, ObjectKey};

impl Cluster {
    /// `None` is all namespaces.
    pub async fn autoscaled_in(&self, namespace: Option<&str>) -> Result<Vec<(GroupKind, ObjectKey)>, ApiError> {
        let collection = Collection::new("autoscaling/v2", "horizontalpodautoscalers").within(namespace);
        let list: ObjectList<HorizontalPodAutoscaler> =
            self.fetch(Call::list(&collection, &ListParams::default())).await?;
        let mut objects = Vec::new();
        for HorizontalPodAutoscaler { metadata, spec, .. } in list.items {
            let Some(target) = spec.map(|spec| spec.scale_target_ref) else { continue };
            let group = GroupKind::group_of(target.api_version.as_deref().unwrap_or_default()).into();
            let key = ObjectKey::new(&metadata.namespace.unwrap_or_default(), &target.name);
            objects.push((GroupKind { group, kind: target.kind }, key));
        }
        Ok(objects)
    }
}

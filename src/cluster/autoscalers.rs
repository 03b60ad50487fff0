//! Which objects a HorizontalPodAutoscaler scales.

use k8s_openapi::api::autoscaling::v2::HorizontalPodAutoscaler;
use kube::{api::ListParams, core::ObjectList};

use super::{ApiError, Call, Cluster, Collection};
use crate::object::{GroupKind, ObjectKey};

impl Cluster {
    pub async fn autoscaled_in(&self, namespace: &str) -> Result<Vec<(GroupKind, ObjectKey)>, ApiError> {
        let collection = Collection::new("autoscaling/v2", "horizontalpodautoscalers").within(Some(namespace));
        let list: ObjectList<HorizontalPodAutoscaler> =
            self.fetch(Call::list(&collection, &ListParams::default())).await?;
        let mut objects = Vec::new();
        for target in list.items.into_iter().filter_map(|autoscaler| Some(autoscaler.spec?.scale_target_ref)) {
            let group = GroupKind::group_of(target.api_version.as_deref().unwrap_or_default()).into();
            objects.push((GroupKind { group, kind: target.kind }, ObjectKey::new(namespace, &target.name)));
        }
        Ok(objects)
    }
}

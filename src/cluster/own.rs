//! Our own resources on the server. They are read untyped, so that one that is malformed can't hide the others.

use k8s_openapi::api::events::v1::Event;
use kube::{
    Resource,
    api::{DynamicObject, ListParams, ObjectList},
    core::object::HasStatus,
};
use serde::Serialize;
use serde_json::json;

use super::{ApiError, Call, Cluster, Collection, Watch};
use crate::api::{ManagedFieldsAudit, ManagedFieldsMigration};

impl Collection {
    pub fn migrations() -> Self {
        Self::of::<ManagedFieldsMigration>()
    }

    pub fn audits() -> Self {
        Self::of::<ManagedFieldsAudit>()
    }

    fn of<Own: Resource<DynamicType = ()>>() -> Self {
        Self::new(&Own::api_version(&()), &Own::plural(&()))
    }
}

impl Cluster {
    pub async fn migration(&self, name: &str) -> Result<DynamicObject, ApiError> {
        self.fetch(Call::get(&Collection::migrations(), name)).await
    }

    /// `NoSuchResource` means that the CRD is not installed.
    pub async fn migrations(&self) -> Result<Vec<DynamicObject>, ApiError> {
        Ok(self.list_own(&Collection::migrations()).await?.items)
    }

    pub async fn list_own(&self, collection: &Collection) -> Result<ObjectList<DynamicObject>, ApiError> {
        self.fetch(Call::list(collection, &ListParams::default())).await
    }

    pub async fn watch_own(&self, collection: &Collection, from: &str) -> Result<Watch<DynamicObject>, ApiError> {
        self.open_watch(collection, from, |call| call, |json| serde_json::from_str(json)).await
    }

    /// Events of cluster-scoped objects go to the namespace `default`.
    pub async fn record_event(&self, event: &Event) -> Result<(), ApiError> {
        let events = Collection::new("events.k8s.io/v1", "events").within(Some("default"));
        self.send(Call::create(&events, event)).await.map(drop)
    }

    /// Sends the status and the identity alone. The UID keeps it off a later object of the same name.
    pub async fn apply_status<Own>(&self, name: &str, uid: &str, status: &Own::Status) -> Result<(), ApiError>
    where
        Own: Resource<DynamicType = ()> + HasStatus<Status: Serialize>,
    {
        let (api_version, kind) = (Own::api_version(&()), Own::kind(&()));
        let body =
            json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "uid": uid}, "status": status});
        self.send(Call::apply_status(&Collection::of::<Own>(), name, &body)).await.map(drop)
    }
}

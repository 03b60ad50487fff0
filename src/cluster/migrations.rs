//! Our own resource on the server. It is read untyped, so that one malformed migration can't hide the others.

use k8s_openapi::api::events::v1::Event;
use kube::{
    Resource as _,
    api::{DynamicObject, ListParams, ObjectList},
};
use serde_json::json;

use super::{ApiError, Call, Cluster, Collection, Watch};
use crate::api::{ManagedFieldsMigration, Status};

impl Collection {
    pub fn migrations() -> Self {
        Self::new(&ManagedFieldsMigration::api_version(&()), &ManagedFieldsMigration::plural(&()))
    }
}

impl Cluster {
    pub async fn migration(&self, name: &str) -> Result<DynamicObject, ApiError> {
        self.fetch(Call::get(&Collection::migrations(), name)).await
    }

    /// `NoSuchResource` means that the CRD is not installed.
    pub async fn migrations(&self) -> Result<Vec<DynamicObject>, ApiError> {
        Ok(self.migration_list().await?.items)
    }

    pub async fn migration_list(&self) -> Result<ObjectList<DynamicObject>, ApiError> {
        self.fetch(Call::list(&Collection::migrations(), &ListParams::default())).await
    }

    pub async fn watch_migrations(&self, from: &str) -> Result<Watch<DynamicObject>, ApiError> {
        self.open_watch(&Collection::migrations(), from, |call| call, |json| serde_json::from_str(json)).await
    }

    /// Events of cluster-scoped objects go to the namespace `default`.
    pub async fn record_event(&self, event: &Event) -> Result<(), ApiError> {
        let events = Collection::new("events.k8s.io/v1", "events").within(Some("default"));
        self.send(Call::create(&events, event)).await.map(drop)
    }

    /// Sends the status and the identity alone. The UID keeps it off a later migration of the same name.
    pub async fn apply_status(&self, name: &str, uid: &str, status: &Status) -> Result<(), ApiError> {
        let api_version = ManagedFieldsMigration::api_version(&());
        let kind = ManagedFieldsMigration::kind(&());
        let body =
            json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "uid": uid}, "status": status});
        self.send(Call::apply_status(&Collection::migrations(), name, &body)).await.map(drop)
    }
}

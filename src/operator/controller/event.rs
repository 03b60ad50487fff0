//! An Event about a migration. kube's recorder is no use here: it folds a new message into an old Event,
//! and makes a name that is too long for the longest migration names.

use jiff::Timestamp;
use k8s_openapi::{api::events::v1::Event, apimachinery::pkg::apis::meta::v1::MicroTime};
use kube::{
    Resource, ResourceExt,
    api::{ApiResource, DynamicObject, ObjectMeta},
};

use crate::{api::ManagedFieldsMigration, common::text, tools::OWN_MANAGER};

/// The server's limit for an Event's note.
const LONGEST_NOTE: usize = 1024;
/// Leaves room for the time in a name of 253 characters.
const LONGEST_PREFIX: usize = 200;

pub fn event(migration: &DynamicObject, reason: &str, is_warning: bool, message: &str) -> Event {
    let now = Timestamp::now();
    let prefix: String = migration.name_any().chars().take(LONGEST_PREFIX).collect();
    let name = format!("{}.{:x}", prefix.trim_end_matches(['-', '.']), now.as_nanosecond());
    Event {
        metadata: ObjectMeta { name: Some(name), ..Default::default() },
        regarding: Some(migration.object_ref(&ApiResource::erase::<ManagedFieldsMigration>(&()))),
        type_: Some(if is_warning { "Warning" } else { "Normal" }.into()),
        reason: Some(reason.into()),
        note: Some(text::clip(message, LONGEST_NOTE)),
        action: Some("Reconcile".into()),
        event_time: Some(MicroTime(now)),
        reporting_controller: Some(OWN_MANAGER.into()),
        reporting_instance: Some(std::env::var("HOSTNAME").unwrap_or_else(|_| OWN_MANAGER.into())),
        ..Default::default()
    }
}

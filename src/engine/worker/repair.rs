//! Puts the previous entries back when the server has stored something other than what we sent.

use super::Kind;
use crate::{
    api::{Notice, ObjectReason},
    cluster::{ApiError, Cluster, Resource, Write},
    engine::tracker::{Next, Observation, Version},
    migration::plan::State,
    object::Metadata,
    ssa::{Entries, WireEntry},
    store::{Attempt, Intent},
};

const REPAIR_TRIES: u32 = 4;

/// The object is parked afterwards, since another try would only go wrong in the same way.
pub async fn repair(cluster: &Cluster, kind: &Kind, attempt: Attempt<'_>, mut stored: Metadata) -> Observation {
    attempt.went_wrong();
    let Intent { before, key, .. } = attempt.intent();
    let resource = &kind.resource;
    let model = &kind.resource.model;
    // If entries at an old version made the server erase them all, it won't take those back as they were.
    let relabelled = Entries::parse(before).map(|before| model.relabel_where(&before, |_| true).to_wire());
    let what_happened = if model.same_ownership(&stored.managed_fields, before) {
        "the server ignored the new entries, and nothing changed"
    } else if put_back(cluster, resource, &mut stored, before).await {
        "the server did not store the entries as sent, so the previous ones were put back"
    } else if let Some(relabelled) = relabelled.ok().filter(|relabelled| !model.same_ownership(relabelled, before))
        && put_back(cluster, resource, &mut stored, &relabelled).await
    {
        "the server did not store the entries as sent, so the previous ones were put back, at the current version"
    } else {
        "the server did not store the entries as sent, nor take the previous ones back; a revert restores them"
    };
    if stored.managed_fields.is_empty() {
        attempt.erased_entries();
    }
    let cure = "Look for a mutating or conversion webhook at fault, entries at an old version or an object near 1.5 MiB, \
        and keep spec.preflight on";
    let notice = Notice::new(ObjectReason::WriteMismatch, format!("{what_happened}. {cure}."));
    tracing::error!(kind = %kind.id, object = %key, "{}", notice.message);
    Observation::new(Version::of(&stored, 0), Next::Park(State::Failed(notice.into()).into()))
}

/// Returns whether the server has kept the entries. `stored` follows the object as far as we have seen it.
async fn put_back(cluster: &Cluster, resource: &Resource, stored: &mut Metadata, entries: &[WireEntry]) -> bool {
    let key = &stored.key();
    for failures in 0..REPAIR_TRIES {
        let has_entries = !stored.managed_fields.is_empty();
        let write = Write { resource, key, resource_version: &stored.resource_version, entries, has_entries };
        match cluster.write(write, false).await {
            Ok(answer) => {
                *stored = answer.metadata;
                return resource.model.same_ownership(&stored.managed_fields, entries);
            }
            // Go on only if the other writer left no entry that we would overwrite.
            Err(ApiError::Conflict) => match cluster.read(resource, key, false).await.map(|object| object.metadata) {
                Ok(now) if now.uid == stored.uid && now.managed_fields == stored.managed_fields => *stored = now,
                _ => return false,
            },
            Err(error) if error.is_transient() => tokio::time::sleep(error.delay(failures)).await,
            Err(_) => return false,
        }
    }
    false
}

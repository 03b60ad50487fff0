//! The checks on a write itself, which a migration and a revert share.

use super::{Migration, Recheck};
use crate::{
    api::{Acceptable, Notice},
    migration::ownership::holds,
    object::Object,
    probe::{Evidence, Need},
    ssa::{KindModel, WireEntry},
};

/// etcd's default limit for one object.
pub const LARGEST_OBJECT: usize = 3 << 19;
/// Room for etcd's own framing, and for encryption at rest.
const SIZE_MARGIN: usize = 16 << 10;

/// Checks the object's size, and with `spec.preflight` has the server try the write. For that the object must be whole.
pub(super) fn check(
    migration: &Migration,
    kind: &KindModel,
    evidence: &Evidence,
    entries: &[WireEntry],
) -> Result<Option<(Notice, Recheck)>, Need> {
    let object = evidence.object();
    let size = |entries: &[WireEntry]| entries.iter().map(WireEntry::size).sum::<usize>();
    let growth = size(entries).saturating_sub(size(&object.metadata.managed_fields));
    // No dry run shows this. The server finds out when it stores the object, and erases all entries to make it fit.
    // They may then not fit back in either, so this is worth a read even without preflight.
    if growth > 0 && outgrows_etcd(kind, evidence, growth)? {
        return Ok(Some((holds::too_large(), Recheck::Never)));
    }
    if !migration.spec.preflight {
        return Ok(None);
    }
    let Some(stored) = evidence.dry_run(kind, entries)? else { return Ok(None) };
    if !kind.same_ownership(&stored.metadata.managed_fields, entries) {
        return Ok(Some((holds::dry_run_loses_entries(), Recheck::Retry)));
    }
    let changed = object.changed_paths(stored, kind);
    let is_held = !changed.is_empty() && !migration.rules.accepts(Acceptable::ChangesObject);
    Ok(is_held.then(|| (holds::changes_object(&changed), Recheck::Retry)))
}

fn outgrows_etcd(kind: &KindModel, evidence: &Evidence, growth: usize) -> Result<bool, Need> {
    let outgrows = |size: usize| size + growth + SIZE_MARGIN > LARGEST_OBJECT;
    let outgrows_as_json = evidence.whole(kind)?.and_then(Object::size).is_some_and(outgrows);
    // JSON's escapes can make a text six times as long as it is in protobuf.
    Ok(outgrows_as_json && (!kind.is_stored_as_protobuf() || evidence.stored_size()?.is_none_or(outgrows)))
}

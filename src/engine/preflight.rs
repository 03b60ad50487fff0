//! The checks on a write itself, which a migration and a revert share.

use std::borrow::Cow;

use super::{
    Migration,
    kind::{Kind, LARGEST_OBJECT},
};
use crate::{
    api::Acceptable,
    cluster::{ApiError, Write},
    object::Object,
    rewrite::{Finding, WireEntry, holds},
};

/// Room for etcd's own framing, and for encryption at rest.
const SIZE_MARGIN: usize = 16 << 10;

impl Migration {
    /// Checks the size, and with `spec.preflight`, for which `object` is whole, has the server try the write.
    pub(super) async fn preflight(
        &self,
        kind: &Kind,
        object: &Object,
        after: &[WireEntry],
    ) -> Result<Option<Finding>, ApiError> {
        let metadata = &object.metadata;
        let size = |entries: &[WireEntry]| entries.iter().map(WireEntry::size).sum::<usize>();
        let growth = size(after).saturating_sub(size(&metadata.managed_fields));
        // No dry run shows this: the server finds out when it stores the object, and drops the entries to make it
        // fit. They may then not fit back in either, so it is worth a read even with no preflight.
        if growth > 0 && !self.has_room(kind, object, growth).await? {
            return Ok(Some(holds::too_large()));
        }
        if !self.definition.spec.preflight {
            return Ok(None);
        }
        let write = Write {
            resource: &kind.resource,
            key: &metadata.key(),
            resource_version: &metadata.resource_version,
            entries: after,
            has_entries: !metadata.managed_fields.is_empty(),
        };
        let Some(answer) = self.engine.cluster.dry_run(write).await? else { return Ok(None) };
        if !kind.resource.model.same_ownership(&answer.metadata.managed_fields, after) {
            return Ok(Some(holds::dry_run_loses_entries()));
        }
        let changed = object.changed_paths(&answer);
        let is_held = !changed.is_empty() && !self.definition.rules.accepts(Acceptable::ChangesObject);
        Ok(is_held.then(|| holds::changes_object(&changed)))
    }

    async fn has_room(&self, kind: &Kind, object: &Object, growth: usize) -> Result<bool, ApiError> {
        let fits = |size: usize| size + growth + SIZE_MARGIN <= LARGEST_OBJECT;
        if self.whole(kind, object).await?.size().is_some_and(fits) {
            return Ok(true);
        }
        // JSON's escapes can make a text six times as long as it is in storage.
        Ok(kind.resource.model.is_stored_as_protobuf()
            && fits(self.engine.cluster.protobuf_size(&kind.resource, &object.metadata.key()).await?))
    }

    /// Reads the rest of an object of which we have only the metadata. If it has changed since, a guard will notice.
    pub(super) async fn whole<'a>(&self, kind: &Kind, object: &'a Object) -> Result<Cow<'a, Object>, ApiError> {
        match object.size() {
            Some(_) => Ok(Cow::Borrowed(object)),
            None => self.engine.cluster.read(&kind.resource, &object.metadata.key(), true).await.map(Cow::Owned),
        }
    }
}

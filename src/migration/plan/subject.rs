//! The object that is being planned.

use std::ops::Deref;

use super::Planner;
use crate::{
    migration::{follow::Inherited, ownership::Sighting},
    object::{Metadata, Object},
    ssa::{FieldSet, KindModel, ownable_fields},
};

pub struct Subject<'a> {
    metadata: &'a Metadata,
    /// Every field that it has. Empty unless it was read whole, and a migration looks for unowned fields.
    pub(super) fields: FieldSet,
    pub(super) past: Past,
}

/// What the journals say about an object.
#[derive(Default)]
pub struct Past {
    /// The unowned fields that this migration has adopted.
    pub adopted: FieldSet,
    /// What any migration has handed over, and the target has not applied since.
    pub inherited: Vec<Inherited>,
    /// Why `inherited` may be incomplete. Completes "since ...".
    pub unread_journals: Option<String>,
    /// The target has applied since this migration wrote the object.
    pub has_applied: bool,
    /// What this migration has handed over with no backup.
    pub unsaved: Vec<Inherited>,
    pub sighting: Option<Sighting>,
}

impl<'a> Subject<'a> {
    pub fn new(planner: &Planner, kind: &KindModel, object: &'a Object, past: Past) -> Self {
        let is_needed = planner.needs_values(kind, &object.metadata.namespace);
        let fields = is_needed.then(|| ownable_fields(kind, &kind.api_version, &object.values())).flatten();
        Self { metadata: &object.metadata, fields: fields.unwrap_or_default(), past }
    }
}

/// With nothing known of its unowned fields or its past.
impl<'a> From<&'a Metadata> for Subject<'a> {
    fn from(metadata: &'a Metadata) -> Self {
        Self { metadata, fields: FieldSet::default(), past: Past::default() }
    }
}

impl Deref for Subject<'_> {
    type Target = Metadata;

    fn deref(&self) -> &Metadata {
        self.metadata
    }
}

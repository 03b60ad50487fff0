//! The object that is being planned.

use std::{ops::Deref, sync::Arc};

use super::Planner;
use crate::{
    apply::ownable_fields,
    fieldset::FieldSet,
    object::{Metadata, Object},
    schema::KindModel,
};

pub struct Subject<'a> {
    metadata: &'a Metadata,
    /// Every field that it has. Empty unless it was read whole, and a migration looks for unowned fields.
    pub(super) fields: FieldSet,
    /// The unowned fields that this migration has adopted on it before.
    pub(super) adopted: Arc<FieldSet>,
}

impl<'a> Subject<'a> {
    pub fn new(planner: &Planner, kind: &KindModel, object: &'a Object, adopted: Arc<FieldSet>) -> Self {
        let is_needed = planner.needs_values(kind, &object.metadata.namespace);
        let fields = is_needed.then(|| ownable_fields(kind, &kind.api_version, &object.values())).flatten();
        Self { metadata: &object.metadata, fields: fields.unwrap_or_default(), adopted }
    }
}

/// With nothing known of its unowned fields.
impl<'a> From<&'a Metadata> for Subject<'a> {
    fn from(metadata: &'a Metadata) -> Self {
        Self { metadata, fields: FieldSet::default(), adopted: Arc::default() }
    }
}

impl Deref for Subject<'_> {
    type Target = Metadata;

    fn deref(&self) -> &Metadata {
        self.metadata
    }
}

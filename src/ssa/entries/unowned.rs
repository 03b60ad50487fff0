//! Fields that no entry owns. No apply removes those.

use super::{Entries, Entry};
use crate::ssa::{BEFORE_FIRST_APPLY, Element, FieldSet, KindModel, Operation, Path};

/// Stands where an entry's name would, and can't be mistaken for one: those end in their operation.
pub const NO_OWNER: &str = "no owner";

impl Entry {
    /// The entry that the first apply to an object with none makes, for all the fields that the object has.
    pub fn before_first_apply(api_version: &str, fields: FieldSet) -> Self {
        let (manager, api_version, subresource) = (BEFORE_FIRST_APPLY.into(), api_version.into(), String::new());
        Self { manager, operation: Operation::Update, api_version, subresource, time: None, fields }
    }

    /// Lets unowned fields be handed over like an entry's. The server never makes one with no manager.
    pub fn of_no_one(fields: FieldSet, kind: &KindModel) -> Self {
        let (manager, subresource, time) = Default::default();
        Self { manager, operation: Operation::Update, api_version: kind.api_version.clone(), subresource, time, fields }
    }

    /// Its fields as they are in the stored object. A Secret's `stringData` is stored in its `data`.
    pub fn stored_fields(&self, kind: &KindModel) -> FieldSet {
        as_stored(&self.fields, kind)
    }
}

pub fn as_stored(fields: &FieldSet, kind: &KindModel) -> FieldSet {
    let as_strings = if kind.is_secret() { fields.child(&Element::field("stringData")) } else { FieldSet::empty() };
    let fields = fields.union(&FieldSet::node(false, [(Element::field("data"), as_strings.clone())]));
    kind.current_schema().map(|schema| schema.fold(&fields)).unwrap_or(fields)
}

impl Entries {
    /// Those of the object's `fields`, at the kind's current version, that no entry owns.
    pub fn unowned(&self, fields: &FieldSet, kind: &KindModel) -> FieldSet {
        self.iter().fold(fields.clone(), |unowned, entry| unowned.difference(&entry.stored_fields(kind)))
    }

    /// An entry at another version, with paths that this one lacks. It may own what looks unowned.
    pub fn in_another_form(&self, kind: &KindModel, api_version: &str) -> Option<&Entry> {
        let (schema, status) = (kind.schema(api_version)?, kind.out_of_reach(""));
        self.iter().filter(|entry| entry.api_version != api_version).find(|entry| {
            schema.unknown(&schema.fold(&entry.fields)).children().any(|(top, _)| Some(top) != status.as_ref())
        })
    }

    /// Whether any of them has a field at or under the path.
    pub fn own(&self, kind: &KindModel, path: &Path) -> bool {
        self.iter().any(|entry| !entry.stored_fields(kind).at(path).is_empty())
    }

    pub fn all_fields(&self) -> FieldSet {
        self.iter().map(|entry| &entry.fields).sum()
    }
}

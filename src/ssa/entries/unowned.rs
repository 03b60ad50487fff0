//! Fields that no entry owns. No apply removes those.

use super::{Entries, Entry};
use crate::ssa::{FieldSet, KindModel, Operation, Path};

/// Stands where an entry's name would, and can't be mistaken for one: those end in their operation.
pub const NO_OWNER: &str = "no owner";

impl Entry {
    /// Lets unowned fields be handed over like an entry's. The server never makes one with no manager.
    pub fn of_no_one(fields: FieldSet, kind: &KindModel) -> Self {
        Self::new("", Operation::Update, &kind.api_version, fields)
    }
}

impl Entries {
    /// Those of the object's `fields`, at the kind's current version, that no entry owns.
    pub fn unowned(&self, fields: &FieldSet, kind: &KindModel) -> FieldSet {
        self.iter().fold(fields.clone(), |unowned, entry| unowned.difference(&kind.as_stored(&entry.fields)))
    }

    /// An entry at another version, with paths that this one lacks. It may own what looks unowned.
    pub fn in_another_form(&self, kind: &KindModel, api_version: &str) -> Option<&Entry> {
        let schema = kind.schema(api_version)?;
        let status = kind.out_of_reach("");
        self.iter().filter(|entry| entry.api_version != api_version).find(|entry| {
            schema.unknown(&schema.fold(&entry.fields)).children().any(|(top, _)| Some(top) != status.as_ref())
        })
    }

    /// Whether any of them has a field at or under the path.
    pub fn own(&self, kind: &KindModel, path: &Path) -> bool {
        self.iter().any(|entry| !kind.as_stored(&entry.fields).at(path).is_empty())
    }

    pub fn all_fields(&self) -> FieldSet {
        self.iter().map(|entry| &entry.fields).sum()
    }
}

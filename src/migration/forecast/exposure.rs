//! What a dropped entry was protecting.

use serde::Serialize;

use crate::{
    common::text::printable,
    migration::ownership::Rewrite,
    ssa::{FieldSet, Path},
    tools::is_system_name,
};

/// A struct or map that a manager owns as empty, and whose content is left with no owner. That is mostly a default,
/// such as a container's `resources`, and the manager's next apply, which doesn't send it, then takes all of it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Exposure {
    pub path: Path,
    pub manager: String,
}

impl Rewrite {
    pub fn exposures(&self) -> Vec<Exposure> {
        let (before, after) = (self.before.all_fields(), self.after.all_fields());
        if before.is_subset(&after) {
            return Vec::new();
        }
        let has_content = |set: &FieldSet, path: &Path| set.at(path).children().next().is_some();
        let owners = self.after.iter().filter(|entry| !is_system_name(&entry.manager));
        let exposed = owners.flat_map(|owner| {
            let paths = owner
                .fields
                .leaves()
                .into_iter()
                .filter(|path| has_content(&before, path) && !has_content(&after, path));
            paths.map(|path| Exposure { path, manager: printable(&owner.manager).into_owned() })
        });
        exposed.collect()
    }
}

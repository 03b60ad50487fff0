//! The managers on a migration's objects, as clues for when it finds nothing to do.

use std::{borrow::Cow, collections::BTreeSet, fmt};

use crate::{
    common::text::{near_miss, some_of},
    migration::ownership::Rules,
    object::Metadata,
    ssa::Operation,
};

/// Enough names to show a typo.
const NAMES_REMEMBERED: usize = 200;
const NAMES_SHOWN: usize = 30;

#[derive(Default)]
pub(super) struct Names(BTreeSet<String>);

impl fmt::Display for Names {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_cut = self.0.len() == NAMES_REMEMBERED;
        write!(f, "{}{}", some_of(&self.0, NAMES_SHOWN), if is_cut { " at least" } else { "" })
    }
}

#[derive(Default)]
pub struct ManagersSeen {
    pub(super) updaters: Names,
    pub(super) appliers: Names,
    pub(super) has_legacy: bool,
    pub(super) has_target: bool,
}

impl ManagersSeen {
    /// Another manager that `name` may be a slip for.
    pub(super) fn near_miss(&self, name: &str) -> Option<&str> {
        let names = self.updaters.0.iter().chain(&self.appliers.0).map(String::as_str);
        near_miss(name, names).filter(|meant| *meant != name)
    }

    /// `has_legacy` tells whether the migration has something to do or to report on this object.
    pub fn note(&mut self, rules: &Rules, object: &Metadata, has_legacy: bool) {
        self.has_legacy |= has_legacy;
        for entry in &object.managed_fields {
            self.has_target |= rules.is_target(entry);
            let names = if entry.operation == Operation::Apply { &mut self.appliers.0 } else { &mut self.updaters.0 };
            let name: Cow<'_, str> = match entry.subresource.as_str() {
                "" => entry.manager.as_str().into(),
                subresource => format!("{} (on {subresource})", entry.manager).into(),
            };
            if names.len() < NAMES_REMEMBERED && !names.contains(&*name) {
                names.insert(name.into_owned());
            }
        }
    }
}

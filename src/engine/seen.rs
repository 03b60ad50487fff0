//! Clues for a migration that finds nothing to do.

use std::{borrow::Cow, collections::BTreeSet, fmt};

use super::State;
use crate::{api::Operation, object::Metadata, rewrite::Rules, text::some_of};

/// Enough names to show a typo.
const NAMES_REMEMBERED: usize = 200;
const NAMES_SHOWN: usize = 30;

#[derive(Default)]
pub struct Names(BTreeSet<String>);

impl fmt::Display for Names {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_cut = self.0.len() == NAMES_REMEMBERED;
        write!(f, "{}{}", some_of(&self.0, NAMES_SHOWN), if is_cut { " at least" } else { "" })
    }
}

#[derive(Default)]
pub struct Seen {
    pub updaters: Names,
    pub appliers: Names,
    pub a_match: bool,
    pub the_target: bool,
}

impl Seen {
    /// Returns whether that taught us anything.
    pub fn note(&mut self, rules: &Rules, object: &Metadata, state: &State) -> bool {
        let known = |seen: &Self| (seen.a_match, seen.the_target, seen.appliers.0.len(), seen.updaters.0.len());
        let before = known(self);
        self.a_match |= *state != State::Clean;
        for entry in &object.managed_fields {
            self.the_target |= rules.is_target(entry);
            let names = if entry.operation == Operation::Apply { &mut self.appliers.0 } else { &mut self.updaters.0 };
            let name: Cow<'_, str> = match entry.subresource.as_str() {
                "" => entry.manager.as_str().into(),
                subresource => format!("{} (on {subresource})", entry.manager).into(),
            };
            if names.len() < NAMES_REMEMBERED && !names.contains(&*name) {
                names.insert(name.into_owned());
            }
        }
        known(self) != before
    }
}

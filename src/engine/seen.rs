//! Clues for a migration that finds nothing to do.

use std::{borrow::Cow, collections::BTreeSet};

use super::State;
use crate::{api::Operation, object::Metadata, rewrite::Rules};

/// Enough names to show a typo.
const NAMES_REMEMBERED: usize = 200;

#[derive(Default)]
pub struct Seen {
    pub updaters: BTreeSet<String>,
    pub appliers: BTreeSet<String>,
    pub a_match: bool,
    pub the_target: bool,
}

impl Seen {
    /// Returns whether that taught us anything.
    pub fn note(&mut self, rules: &Rules, object: &Metadata, state: &State) -> bool {
        let known = |seen: &Self| (seen.a_match, seen.the_target, seen.appliers.len(), seen.updaters.len());
        let before = known(self);
        self.a_match |= *state != State::Clean;
        for entry in &object.managed_fields {
            self.the_target |= rules.is_target(entry);
            let names = if entry.operation == Operation::Apply { &mut self.appliers } else { &mut self.updaters };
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

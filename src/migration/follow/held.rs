//! A hold stops our write, and not an apply that is forced. This tells what such an apply has taken from a held object.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::LastApply;
use crate::ssa::{Entries, FieldSet, Path};

/// The fields that `applier` can take with no migration. The journal stores it, so it is a public format.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Unprotected {
    pub applier: String,
    /// Each is lost once no one owns it.
    pub removable: FieldSet,
    /// Each is lost once no one but the applier owns it.
    pub overwritable: FieldSet,
}

/// One object, since it was first held.
#[derive(Clone, Debug, Default)]
pub struct Held {
    watched: Unprotected,
    last: LastApply,
    lost: Unprotected,
}

impl Unprotected {
    pub fn is_empty(&self) -> bool {
        self.removable.is_empty() && self.overwritable.is_empty()
    }

    /// Without those that have no owner to lose.
    pub fn owned_in(&self, entries: &Entries) -> Self {
        self.without(&self.gone_from(entries))
    }

    fn gone_from(&self, entries: &Entries) -> Self {
        let is_owned = |path: &Path| entries.iter().any(|entry| !entry.fields.at(path).is_empty());
        let is_owned_by_others = |path: &Path| {
            entries.iter().any(|entry| !entry.is_applied_by(&self.applier) && !entry.fields.at(path).is_empty())
        };
        Self {
            applier: self.applier.clone(),
            removable: self.removable.paths().into_iter().filter(|path| !is_owned(path)).collect(),
            overwritable: self.overwritable.paths().into_iter().filter(|path| !is_owned_by_others(path)).collect(),
        }
    }

    fn with(&self, other: &Self) -> Self {
        Self {
            applier: other.applier.clone(),
            removable: self.removable.union(&other.removable),
            overwritable: self.overwritable.union(&other.overwritable),
        }
    }

    fn without(&self, other: &Self) -> Self {
        Self {
            applier: self.applier.clone(),
            removable: self.removable.difference(&other.removable),
            overwritable: self.overwritable.difference(&other.overwritable),
        }
    }
}

impl Held {
    /// Takes in the object's present entries, and the time of the `last` apply among them. A field that has gone with no
    /// apply was given up by its owner, and one that someone has put back is no longer lost.
    pub fn observe(&mut self, entries: &Entries, last: LastApply) {
        let gone = self.watched.gone_from(entries);
        let applied = entries.applied_by(&self.watched.applier, "");
        if applied.is_some() && self.last.is_before(applied, !gone.is_empty()) {
            self.lost = self.lost.with(&gone);
        }
        self.watched = self.watched.without(&gone);
        self.lost = self.lost.gone_from(entries);
        self.last = last;
    }

    /// For a new hold. After our own write, nothing is watched.
    pub fn watch(&mut self, unprotected: Unprotected) {
        self.watched = unprotected;
    }

    pub fn watches(&self, unprotected: &Unprotected) -> bool {
        self.watched == *unprotected
    }

    pub fn lost(&self) -> BTreeSet<Path> {
        self.lost.removable.union(&self.lost.overwritable).roots().into_iter().collect()
    }

    /// Whether there is nothing left to watch or to report.
    pub fn is_over(&self) -> bool {
        self.watched.is_empty() && self.lost.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;
    use crate::{
        fixtures::{Story, config_map},
        ssa::{Entry, fieldset::tests::texts},
    };

    #[test]
    fn only_what_an_apply_takes_is_lost_and_only_until_it_is_back() {
        let held = Story::created_by("app", config_map("a")).applied_by("app", config_map("a"));
        let held = held.updated_by("kubectl-edit", config_map("a=2"));
        let overwritten = held.clone().applied_by("app", config_map("a"));
        let given_up = Story { entries: Entries::default(), ..held.clone() }.applied_by("app", config_map("b"));
        let restored = overwritten.clone().updated_by("ssa-migrator-restore", config_map("a=2"));
        // Each state comes with the second of the last apply.
        for (states, lost) in [
            (vec![(&held, 2)], ""),
            (vec![(&overwritten, 2)], ".data.a"),
            (vec![(&held, 2), (&overwritten, 3), (&overwritten, 4)], ".data.a"),
            (vec![(&given_up, 1), (&given_up, 2)], ""),
            (vec![(&overwritten, 2), (&restored, 2)], ""),
        ] {
            let mut object = Held::default();
            let overwritable = [Path::of_fields(&["data", "a"])].into_iter().collect();
            for (position, (story, second)) in [(&held, 1)].into_iter().chain(states).enumerate() {
                let time = Timestamp::from_second(second).ok();
                let entries: Entries = story.entries.iter().map(|entry| Entry { time, ..entry.clone() }).collect();
                object.observe(&entries, LastApply::new(&entries.to_wire(), false));
                if position == 0 {
                    object.watch(Unprotected {
                        applier: "app".into(),
                        overwritable: FieldSet::clone(&overwritable),
                        ..Default::default()
                    });
                }
            }
            assert_eq!(texts(object.lost().into_iter().collect()).join(" "), lost);
        }
    }
}

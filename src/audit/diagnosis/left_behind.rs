//! Sorts an apply's leftovers by what becomes of them.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::Value;

use super::ManifestApply;
use crate::{
    audit::leftovers::{blocks_deletion, is_kept},
    migration::forecast::is_only_metadata,
    object::Masked,
    probe::{Checked, Nature, Need, Shown, Stop, checked, guessed_nature, is_map, smallest},
    ssa::{Entry, LAST_APPLIED, Path},
    tools::{self, Role, is_system_name},
};

/// A part of the object that the manifest lacks, and that its apply does not remove.
#[derive(Serialize)]
pub struct LeftBehind {
    pub path: Path,
    pub owners: Vec<String>,
    pub fate: Fate,
    #[serde(skip)]
    pub value: Option<Shown>,
    /// The `ssa-migrator fix` command for `fixed_by`. The caller fills it in.
    pub fix: Option<String>,
    /// The paths to hand over, which is more than its own if it can't go alone. Empty if we advise none.
    #[serde(skip)]
    pub fixed_by: Vec<Path>,
    /// Whether a controller that still runs may have written it.
    #[serde(skip)]
    pub(super) may_be_live: bool,
    /// No dry run has shown that it is not a default.
    #[serde(skip)]
    pub(super) is_guess: bool,
}

/// What the suggestion does about a leftover.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Fate {
    /// It gets the apply rejected, and goes.
    Clashes,
    /// A finalizer that stays on an object which is being deleted.
    BlocksDeletion,
    /// With its predecessor's entry.
    Goes,
    Stays,
    /// It stays, and removing it would do harm or be refused.
    Kept,
}

impl Fate {
    pub fn is_removed(self) -> bool {
        matches!(self, Self::Clashes | Self::Goes)
    }
}

impl ManifestApply<'_> {
    /// `result` is the object as the apply leaves it after the cure.
    pub(super) fn left_behind(
        &self,
        clashes: &[&Path],
        result: &Value,
        unchecked: &mut Vec<String>,
    ) -> Result<Vec<LeftBehind>, Need> {
        let kind = self.trial.kind;
        let other_form = self.entries.in_another_form(kind, self.trial.api_version);
        unchecked.extend(other_form.map(|entry| {
            format!("conflicts with {entry}, and which fields have no owner, since it wrote at another version")
        }));
        let is_worth_listing = |path: &&Path| {
            let owners = self.owners(path);
            let is_controllers =
                |owner: &&Entry| is_system_name(&owner.manager) || self.role(owner, path) == Role::Controller;
            // A manifest that only labels or annotates says nothing about the rest.
            let is_in_its_sight = path.is_metadata() || !is_only_metadata(self.sent);
            !clashes.contains(path)
                && **path != *LAST_APPLIED
                && is_in_its_sight
                && !owners.iter().any(is_controllers)
                && (other_form.is_none() || !owners.is_empty())
        };
        let others: Vec<_> = self.leftovers.iter().filter(is_worth_listing).collect();
        let pruned = self.with_emptied_parents(clashes);
        let tried = checked(self.search.natures(&Vec::from_iter(&pruned), &others))?;
        let is_guess = matches!(tried, Checked::Skipped(_));
        let may_advise = !is_guess && !self.trial.evidence.object().metadata.is_skipped();
        let natures = tried.or_else(|why| {
            unchecked.extend(
                (!others.is_empty()).then(|| format!("which leftovers are the server's defaults, since {why}")),
            );
            // Nearly all that has no owner is a default.
            let guess =
                |path: &&Path| if self.owners(path).is_empty() { Nature::Default } else { guessed_nature(kind, path) };
            others.iter().map(guess).collect()
        });
        let fates = others.into_iter().zip(natures).filter_map(|(path, nature)| match nature {
            Nature::Default => None,
            _ if path.value_in(result).is_none() => Some((Fate::Goes, path)),
            _ if blocks_deletion(path, self.trial.live) => Some((Fate::BlocksDeletion, path)),
            Nature::Required => Some((Fate::Kept, path)).filter(|_| !self.owners(path).is_empty()),
            Nature::Removable => Some((if is_kept(path) { Fate::Kept } else { Fate::Stays }, path)),
        });
        let all: BTreeSet<_> = clashes.iter().map(|path| (Fate::Clashes, *path)).chain(fates).collect();
        let with_fate = |is_wanted: fn(Fate) -> bool| {
            Vec::from_iter(all.iter().filter(|(fate, _)| is_wanted(*fate)).map(|(_, path)| *path))
        };
        let gone = self.with_emptied_parents(&with_fate(Fate::is_removed));
        let gone = Vec::from_iter(&gone);
        let masked = Masked::new(self.schema, &[self.trial.live]);
        let staying = with_fate(|fate| fate == Fate::Stays);
        let left_behind = |(fate, path): &(Fate, &Path)| {
            let owners = self.owners(path);
            let is_fixable = may_advise && *fate == Fate::Stays;
            let can_unblock = *fate == Fate::BlocksDeletion && !self.trial.evidence.object().metadata.is_skipped();
            // If the dry runs are used up, the plan of the fix itself still tells.
            let together =
                || Ok(checked(self.needs_to_go_with(path, &gone, &staying))?.or_else(|_| vec![(*path).clone()]));
            Ok(LeftBehind {
                path: (*path).clone(),
                may_be_live: owners.iter().any(|owner| !tools::is_history(&owner.manager)),
                owners: owners.iter().map(ToString::to_string).collect(),
                is_guess,
                fate: *fate,
                fix: None,
                value: path.value_in(self.trial.live).map(|value| Shown::new(&masked.hide(path, value))),
                fixed_by: if is_fixable { together()? } else { Vec::from_iter(can_unblock.then(|| (*path).clone())) },
            })
        };
        all.iter().map(left_behind).collect()
    }

    /// The path, and the others without which the server refuses to remove it or puts it back, as a volume's mounts.
    fn needs_to_go_with(&self, path: &Path, gone: &[&Path], staying: &[&Path]) -> Result<Vec<Path>, Stop> {
        let given = [gone, &[path]].concat();
        let others = Vec::from_iter(staying.iter().copied().filter(|other| *other != path));
        let goes = |all: &[&Path]| {
            Ok(self.search.without(all)?.is_some_and(|result| path.value_in(result) != path.value_in(self.search.base)))
        };
        let stands_alone = others.is_empty()
            || is_map(&path.parent())
            || goes(&given)?
            || !goes(&[given.as_slice(), &others].concat())?;
        let companions = if stands_alone { Vec::new() } else { smallest(&given, &others, &goes)? };
        Ok([path].into_iter().chain(companions).cloned().collect())
    }
}

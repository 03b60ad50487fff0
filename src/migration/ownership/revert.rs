//! What a revert makes of one object, given every journalled rewrite to it, other migrations' too.

use super::{Rewrite, holds};
use crate::{
    api::{Notice, ObjectReason},
    common::text,
    ssa::{Element, Entries, Entry, FieldSet, KindModel, Path},
    tools::Takeover,
};

/// The server merges the oldest Update entries of an object that has more.
const MOST_UPDATE_ENTRIES: usize = 10;
const PATHS_IN_A_NOTE: usize = 8;

pub struct JournalledRewrite<'a> {
    pub rewrite: Rewrite,
    /// Otherwise it may never have been written.
    pub confirmed: bool,
    /// The name of the migration that made it, unless that is the one being reverted.
    pub by_other: Option<&'a str>,
}

pub struct Reversal {
    /// `None` if the object has them already.
    pub entries: Option<Entries>,
    /// How many of the migration's own rewrites this undoes, from the newest. The others wait for a later migration.
    pub undone: usize,
    pub note: Option<Notice>,
}

impl Reversal {
    /// `history` is oldest first, and `exists` tells whether the object still has a field. An error is a hold.
    pub fn new(
        history: &[JournalledRewrite<'_>],
        current: &Entries,
        asks_flux_to_merge: bool,
        exists: impl Fn(&Path) -> bool,
        kind: &KindModel,
    ) -> Result<Self, Notice> {
        let mut entries = current.clone();
        let mut pruned = FieldSet::default();
        let mut undone = 0;
        // Other migrations' rewrites that came after the one at hand, newest first.
        let mut later_rewrites: Vec<(&str, &Rewrite)> = Vec::new();
        let mut later_entries = current;
        for JournalledRewrite { rewrite, confirmed, by_other } in history.iter().rev() {
            let was_written = *confirmed || rewrite.took_effect(later_entries);
            later_entries = &rewrite.before;
            if let Some(name) = by_other {
                later_rewrites.extend(was_written.then_some((*name, rewrite)));
                continue;
            }
            if was_written {
                let dependants: Vec<_> = later_rewrites.iter().filter(|(_, later)| later.builds_on(rewrite)).collect();
                let start = dependants.last().map_or(&entries, |(_, oldest)| &oldest.before);
                let result = rewrite.undo(start, &exists);
                match dependants.first() {
                    None => entries = result.entries,
                    // An earlier revert had undone it by the time that the other migration came.
                    Some(_) if result.entries.same_ownership(start, None) => {}
                    Some((newest, _)) if undone == 0 => return Err(holds::later_migration(newest)),
                    // Undo the newer ones now, since the other's revert may be waiting for just that.
                    Some(_) => break,
                }
                pruned = pruned.union(&result.pruned);
            }
            undone += 1;
        }

        let is_stale = entries.not_in(current).any(|entry| kind.is_stale(&entry.api_version));
        if is_stale {
            entries = kind.relabel_where(&entries, |entry| kind.is_stale(&entry.api_version));
        }
        if entries.same_ownership(current, None) {
            return Ok(Self { entries: None, undone, note: pruned_note(&pruned) });
        }
        if entries.is_empty() {
            return Err(holds::erases_tracking());
        }
        if entries.updates() > MOST_UPDATE_ENTRIES.max(current.updates()) {
            return Err(holds::too_many_entries(entries.updates()));
        }
        let takeover =
            takeover(&entries, current).filter(|tool| !(asks_flux_to_merge && tool.spares_objects_that_ask_to_merge()));
        let notes = [pruned_note(&pruned), is_stale.then(|| relabelled_note(kind)), takeover.map(takeover_note)];
        let note = notes
            .into_iter()
            .flatten()
            .reduce(|first, next| Notice { message: format!("{} Also, {}", first.message, next.message), ..first });
        Ok(Self { entries: Some(entries), undone, note })
    }
}

impl Rewrite {
    /// Whether both changed one entry, or moved one field. Undoing the earlier alone would then go wrong.
    fn builds_on(&self, earlier: &Rewrite) -> bool {
        let shares_an_entry = self.touched().any(|own| earlier.touched().any(|other| other.same_identity(own)));
        shares_an_entry || !self.moved().intersection(&earlier.moved()).is_empty()
    }

    fn touched(&self) -> impl Iterator<Item = &Entry> {
        self.before.not_in(&self.after).chain(self.after.not_in(&self.before))
    }

    fn moved(&self) -> FieldSet {
        let givers = self.before.not_in(&self.after);
        givers
            .flat_map(|giver| giver.fields.difference(self.after.fields_like(giver)).leaves())
            .chain(self.newly_owned().leaves())
            .collect()
    }
}

fn pruned_note(pruned: &FieldSet) -> Option<Notice> {
    let mut paths = Vec::new();
    name_lost(pruned, &Path::default(), &mut paths);
    let named = text::some_of(paths.iter().map(|path| text::clip(&path.to_string(), 120)), PATHS_IN_A_NOTE);
    let message = format!(
        "these were removed meanwhile, and a revert restores ownership but no value: {named}. `ssa-migrator restore` can, from a backup."
    );
    (!paths.is_empty()).then(|| Notice { paths, ..Notice::new(ObjectReason::FieldsPruned, message) })
}

/// Names each lost key and field, but a lost list item only once.
fn name_lost(lost: &FieldSet, path: &Path, found: &mut Vec<Path>) {
    for (element, child) in lost.children() {
        let path = path.join(element.clone());
        if child.is_leaf() || (child.is_member() && matches!(element, Element::Key(_))) {
            found.push(path);
        } else {
            name_lost(child, &path, found);
        }
    }
}

fn relabelled_note(kind: &KindModel) -> Notice {
    let message =
        format!("the server no longer has the version of some old entries, so they are at {}.", kind.api_version);
    Notice::new(ObjectReason::Relabelled, message)
}

/// The tool that would take a restored entry by itself. Appliers are looked for in `migrated`, since a target that had
/// not applied before the migration has no entry in `restored`.
fn takeover(restored: &Entries, migrated: &Entries) -> Option<Takeover> {
    let appliers = || migrated.iter().filter(|entry| entry.is_apply());
    restored.not_in(migrated).find_map(|entry| appliers().find_map(|applier| Takeover::known(&applier.manager, entry)))
}

fn takeover_note(tool: Takeover) -> Notice {
    let message = format!("{tool}, which undoes this revert. Put what must stay into the manifest.");
    Notice::new(ObjectReason::TakenBack, message)
}

//! Tells a leftover entry that gets in an applier's way from ordinary co-ownership.

use super::leftovers::is_kept;
use crate::{
    migration::{
        follow::{Inherited, without_inherited},
        forecast::is_only_metadata,
        ownership::target_subresource,
    },
    object::Metadata,
    ssa::{Element, Entries, Entry, FieldSet, Path, SCALE},
    tools::{self, FLUX, is_system_name},
};

pub struct Shadow<'a> {
    pub legacy: &'a Entry,
    pub applier: &'a Entry,
    /// Not applied, and yet never removed, since the legacy entry owns them.
    pub stuck: Vec<Path>,
    /// Owned by both: a change conflicts, and a removal has no effect.
    pub shared: Vec<Path>,
}

impl Shadow<'_> {
    /// Whether the applier only labels or annotates, and the legacy entry has the object's content.
    pub fn is_beside_an_annotator(&self) -> bool {
        is_only_metadata(&self.applier.fields) && self.stuck.iter().any(|path| !path.is_metadata())
    }
}

/// Without what each applier has only inherited, unless that is all that it has.
pub fn as_applied(entries: &Entries, inherited: &[Inherited]) -> Entries {
    let applied = without_inherited(entries, inherited);
    entries.iter().map(|entry| applied.like(entry).unwrap_or(entry).clone()).collect()
}

/// `entries` are the object's.
pub fn shadows<'a>(object: &Metadata, entries: &'a Entries) -> impl Iterator<Item = Shadow<'a>> {
    let merges = object.asks_flux_to_merge();
    let own = || entries.iter().filter(|entry| !is_system_name(&entry.manager));
    let appliers = move || own().filter(move |applier| !(merges && applier.manager == FLUX));
    own().flat_map(move |legacy| appliers().filter_map(move |applier| shadow(legacy, applier, entries)))
}

/// Whether the applier manages the object as a whole, and does not just add a part to someone else's.
fn deploys(applier: &Entry, entries: &Entries) -> bool {
    let makers = entries.iter().filter(|entry| {
        entry.subresource.is_empty() && !is_system_name(&entry.manager) && !tools::is_edit(&entry.manager)
    });
    let largest = makers.max_by_key(|entry| (entry.fields.leaves().len(), entry.same_identity(applier)));
    let follows = |maker: &Entry| {
        maker.manager == applier.manager
            || tools::known_succession(&maker.manager, maker.operation, &applier.manager).is_some()
            || maker.fields.leaves().iter().any(|path| !path.is_metadata() && applier.fields.at(path).is_member())
    };
    !is_only_metadata(&applier.fields) && largest.is_some_and(follows)
}

fn shadow<'a>(legacy: &'a Entry, applier: &'a Entry, entries: &Entries) -> Option<Shadow<'a>> {
    let is_known = tools::known_succession(&legacy.manager, legacy.operation, &applier.manager).is_some();
    if !applier.is_apply() || applier.subresource != target_subresource(legacy) || (legacy.is_apply() && !is_known) {
        return None;
    }
    let (shared, mut stuck): (Vec<_>, Vec<_>) =
        legacy.fields.leaves().into_iter().partition(|path| applier.fields.at(path).is_member());
    if legacy.subresource == SCALE {
        // An autoscaler is meant to own the replicas.
        let has_spec = !applier.fields.at(&Path::of_fields(&["spec"])).is_empty();
        return (has_spec && legacy.manager == tools::SCALES_BY_HAND).then_some(Shadow {
            legacy,
            applier,
            stuck,
            shared,
        });
    }
    stuck.retain(|path| !is_sent(path, applier) && !is_kept(path));
    // Two tools with separate fields are no problem. Shared fields, or a known pair of names, show that one replaced the other.
    let is_predecessor = is_known || legacy.manager == applier.manager;
    // A hot fix takes its field from the applier, so it leaves no overlap, and yet the next apply conflicts.
    let is_hot_fix =
        tools::is_edit(&legacy.manager) && stuck.iter().any(|path| !path.is_metadata()) && deploys(applier, entries);
    (!shared.is_empty() || is_hot_fix || (is_predecessor && !stuck.is_empty())).then_some(Shadow {
        legacy,
        applier,
        stuck,
        shared,
    })
}

/// A Secret's applier can also send a key of `data` through `stringData`.
pub(super) fn is_sent(path: &Path, applier: &Entry) -> bool {
    let as_string = match path.elements() {
        [data, key] if *data == Element::field("data") => {
            applier.fields.child(&Element::field("stringData")).child(key)
        }
        _ => FieldSet::empty(),
    };
    !applier.fields.at(path).is_empty() || as_string.is_member()
}

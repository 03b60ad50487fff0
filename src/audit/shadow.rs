//! Tells a leftover entry that gets in an applier's way from ordinary co-ownership.

use std::sync::LazyLock;

use super::tools;
use crate::{
    api::{default_keep, is_system_name},
    fieldset::{Path, Pattern},
    rewrite::{Entries, Entry},
};

pub struct Shadow<'a> {
    pub legacy: &'a Entry,
    pub applier: &'a Entry,
    /// Not applied, and yet never removed, since the legacy entry owns them.
    pub stuck: Vec<Path>,
    /// Owned by both: a change conflicts, and a removal has no effect.
    pub shared: Vec<Path>,
}

/// What a migration leaves behind by design is no finding.
static KEPT: LazyLock<Vec<Pattern>> =
    LazyLock::new(|| default_keep().iter().filter_map(|path| path.parse().ok()).collect());

pub fn shadows(entries: &Entries) -> impl Iterator<Item = Shadow<'_>> {
    let own = || entries.iter().filter(|entry| !is_system_name(&entry.manager));
    own().flat_map(move |legacy| own().filter_map(move |applier| shadow(legacy, applier)))
}

fn shadow<'a>(legacy: &'a Entry, applier: &'a Entry) -> Option<Shadow<'a>> {
    let is_known = tools::known_succession(&legacy.manager, legacy.operation, &applier.manager).is_some();
    if !applier.is_apply() || applier.subresource != legacy.subresource || (legacy.is_apply() && !is_known) {
        return None;
    }
    let (shared, mut stuck): (Vec<_>, Vec<_>) =
        legacy.fields.leaves().into_iter().partition(|path| applier.fields.at(path).is_member());
    stuck.retain(|path| applier.fields.at(path).is_empty() && !KEPT.iter().any(|kept| kept.covers(path)));
    // Two tools that each mind their own fields are no problem. Overlap, or a name, shows that one replaced the other.
    let is_predecessor = is_known || legacy.manager == applier.manager || tools::is_always_legacy(&legacy.manager);
    // A hot fix takes its field from the applier, so it leaves no overlap, and yet the next apply conflicts.
    let metadata = Path::of_fields(&["metadata"]);
    let is_hot_fix = tools::is_by_hand(&legacy.manager) && stuck.iter().any(|path| !path.starts_with(&metadata));
    (!shared.is_empty() || is_hot_fix || (is_predecessor && !stuck.is_empty())).then_some(Shadow {
        legacy,
        applier,
        stuck,
        shared,
    })
}

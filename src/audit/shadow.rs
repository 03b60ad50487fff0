//! Tells a leftover entry that gets in an applier's way from ordinary co-ownership.

use std::sync::LazyLock;

use super::tools;
use crate::{
    api::{SCALE, default_keep, is_system_name},
    fieldset::{Element, FieldSet, Path, Pattern},
    rewrite::{Entries, Entry, target_subresource},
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
    if !applier.is_apply() || applier.subresource != target_subresource(legacy) || (legacy.is_apply() && !is_known) {
        return None;
    }
    let (shared, mut stuck): (Vec<_>, Vec<_>) =
        legacy.fields.leaves().into_iter().partition(|path| applier.fields.at(path).is_member());
    if legacy.subresource == SCALE {
        // An autoscaler is meant to own the replicas.
        let deploys = !applier.fields.at(&Path::of_fields(&["spec"])).is_empty();
        return (deploys && legacy.manager == tools::SCALES_BY_HAND).then_some(Shadow {
            legacy,
            applier,
            stuck,
            shared,
        });
    }
    stuck.retain(|path| !is_sent(path, applier) && !is_kept(path));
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

pub(super) fn is_kept(path: &Path) -> bool {
    KEPT.iter().any(|kept| kept.covers(path))
}

/// A Secret's applier can also send a key of `data` through `stringData`.
fn is_sent(path: &Path, applier: &Entry) -> bool {
    let as_string = match path.elements() {
        [data, key] if *data == Element::field("data") => {
            applier.fields.child(&Element::field("stringData")).child(key)
        }
        _ => FieldSet::empty(),
    };
    !applier.fields.at(path).is_empty() || as_string.is_member()
}

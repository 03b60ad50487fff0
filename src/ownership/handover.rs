//! Moves fields from legacy entries to their targets.

use jiff::Timestamp;
use serde::Serialize;

use super::{
    Entries, Entry, Finding, Peer, Rules, Wait, holds,
    rules::{Route, target_subresource},
};
use crate::{
    api::Operation,
    fieldset::{Element, FieldSet, Path, Pattern},
    schema::KindModel,
    text::printable,
};

/// Who gives what to whom.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Transfer {
    /// Such as `helm (Update)`.
    pub from: String,
    pub action: TransferAction,
    /// The receiving manager, or for `Relabel` the new apiVersion.
    pub to: Option<String>,
    pub paths: Vec<Path>,
    /// What `keep` leaves with the giver.
    pub kept: Vec<Path>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub enum TransferAction {
    Adopt,
    Release,
    Drop,
    Relabel,
}

pub struct Handover {
    pub entries: Entries,
    pub transfers: Vec<Transfer>,
    pub wait: Option<Wait>,
    /// Why the result must not be written.
    pub holds: Vec<Finding>,
}

impl Handover {
    pub fn run(before: &Entries, own: &Peer<'_>, kind: &KindModel, now: Timestamp) -> Self {
        let mut handover = Self { entries: Entries::default(), transfers: Vec::new(), wait: None, holds: Vec::new() };
        handover.entries = before.iter().map(|entry| handover.cure_version(entry, own.rules, kind)).collect();
        // One move can allow another, by giving the target its first entry or a kept field's parent.
        // Going on to the end here is what makes a second run change nothing.
        loop {
            let moves = handover.transfers.len();
            handover.wait = None;
            handover.pass(own, kind, now);
            if handover.transfers.len() == moves {
                return handover;
            }
        }
    }

    fn cure_version(&mut self, entry: &Entry, rules: &Rules, kind: &KindModel) -> Entry {
        let Some(cured) = kind.cure(entry, rules.stale_versions) else { return entry.clone() };
        let (action, to) = match cured.fields.is_empty() {
            true => (TransferAction::Drop, None),
            false => (TransferAction::Relabel, Some(cured.api_version.as_str())),
        };
        self.note(
            format!("{entry} at {}", printable(&entry.api_version)),
            action,
            to,
            &entry.fields,
            FieldSet::empty(),
        );
        cured
    }

    fn pass(&mut self, own: &Peer<'_>, kind: &KindModel, now: Timestamp) {
        // A target with no entry yet takes the apiVersion of the first entry that it adopts. So entries at the current
        // version go first, and then the newest.
        let mut sources: Vec<Entry> = self.entries.iter().cloned().collect();
        sources.sort_by_key(|entry| std::cmp::Reverse((entry.api_version == kind.api_version, entry.time)));
        for source in sources {
            match own.rules.route(&source, &self.entries, own.sent.as_ref(), now) {
                None => {}
                Some(Route::Wait(wait)) => self.wait = self.wait.take().into_iter().chain([wait]).min(),
                Some(Route::Ambiguous(targets)) => self.holds.push(holds::several_targets(&targets)),
                Some(Route::Drop) => self.give_up(&source, &source.fields, TransferAction::Drop, None),
                Some(Route::Release(target)) => {
                    let shared = source.fields.intersection(&self.applied(own, &target, &source));
                    self.give_up(&source, &shared, TransferAction::Release, Some(&target));
                }
                Some(Route::Adopt(target)) => self.adopt(own, &source, &target, kind),
            }
        }
    }

    /// What the target applies of the source's subresource, or will apply by its manifest.
    fn applied(&self, own: &Peer<'_>, target: &str, source: &Entry) -> FieldSet {
        let subresource = target_subresource(source);
        let so_far = self.entries.applied_by(target, subresource).map(|entry| &entry.fields);
        so_far.into_iter().chain(own.sent.as_ref().filter(|_| subresource.is_empty())).sum()
    }

    fn adopt(&mut self, own: &Peer<'_>, source: &Entry, manager: &str, kind: &KindModel) {
        let target = self.entries.applied_by(manager, &source.subresource).cloned().unwrap_or_else(|| Entry {
            manager: manager.into(),
            operation: Operation::Apply,
            ..source.with_fields(FieldSet::default())
        });
        let kept = remnant(&source.fields, &self.applied(own, manager, source), &own.rules.keep, &Path::default());
        let moving = source.fields.difference(&kept);
        if source.api_version != target.api_version && kind.versions.is_some() {
            let new = moving.difference(&target.fields);
            let unknown = kind.schema(&target.api_version).map_or_else(|| new.clone(), |schema| schema.unknown(&new));
            if !unknown.is_empty() {
                return self.holds.push(holds::version_mismatch(source, &target, &unknown));
            }
        }
        self.entries.put(target.with_fields(target.fields.union(&moving)));
        self.give_up(source, &moving, TransferAction::Adopt, Some(manager));
    }

    fn give_up(&mut self, source: &Entry, fields: &FieldSet, action: TransferAction, to: Option<&str>) {
        if !fields.is_empty() {
            let left = source.fields.difference(fields);
            let kept = if action == TransferAction::Adopt { &left } else { FieldSet::empty() };
            self.note(source.to_string(), action, to, fields, kept);
            self.entries.put(source.with_fields(left));
        }
    }

    fn note(&mut self, from: String, action: TransferAction, to: Option<&str>, fields: &FieldSet, kept: &FieldSet) {
        let to = to.map(|to| printable(to).into_owned());
        self.transfers.push(Transfer { from, action, to, paths: fields.leaves(), kept: kept.leaves() });
    }
}

/// What stays with the legacy manager: the kept leaves that the target does not apply, their ancestors, and the keys of
/// the list items among those. If the target inherited one of these, its next apply would remove the kept leaf with it.
fn remnant(legacy: &FieldSet, target: &FieldSet, keep: &[Pattern], path: &Path) -> FieldSet {
    if legacy.is_leaf() {
        return FieldSet::node(target.is_empty() && keep.iter().any(|pattern| pattern.covers(path)), []);
    }
    let beneath =
        legacy.map(false, |element, child| remnant(child, target.child(element), keep, &path.join(element.clone())));
    if beneath.is_empty() {
        return beneath;
    }
    let key = path.elements().last().map(Element::key_fields).unwrap_or_default();
    let identity = FieldSet::node(true, key.keys().map(|name| (Element::field(name), FieldSet::node(true, []))));
    beneath.union(&identity.intersection(legacy).difference(target))
}

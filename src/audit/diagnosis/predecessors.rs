//! Tells the manager that deployed an object before the applier from one that only adds to it.

use super::To;
use crate::{
    api::ManagerPattern,
    common::text::near_miss,
    probe::{is_only_metadata, looks_defaulted},
    ssa::{Entries, Entry, FieldSet, KindModel, Path},
    tools::{self, Role, is_system_name},
};

/// What the user has said about who deployed the objects before.
#[derive(Clone, Copy)]
pub enum Earlier<'a> {
    /// These did, besides those that we can tell. A name may have a wildcard.
    Named(&'a [String]),
    /// The manifests are only parts of their objects, and replace no one.
    NoOne,
}

#[derive(Default)]
pub struct Predecessors<'a> {
    /// These are adopted whole.
    pub entries: Vec<&'a Entry>,
    /// Those among them that are only guessed.
    pub guessed: Vec<&'a Entry>,
    /// Unknown managers that own most of what the manifest sends, and are not guessed to be predecessors.
    pub possible: Vec<&'a Entry>,
    /// A manager that `--to` may be a slip for.
    pub near_miss: Option<&'a str>,
}

#[derive(Debug, PartialEq)]
enum PredecessorKind {
    Known,
    Guessed,
    Possible,
    Other,
}

impl Earlier<'_> {
    pub fn names(self, entry: &Entry) -> bool {
        let Self::Named(names) = self else { return false };
        let is_controller = Role::of(entry) == Role::Controller;
        names
            .iter()
            .any(|name| *name == entry.manager || (!is_controller && ManagerPattern(name).matches(&entry.manager)))
    }
}

/// `sent` is what the applier's manifest sends, as it is stored.
pub fn predecessors<'a>(
    entries: &'a Entries,
    to: To<'_>,
    applier: &str,
    sent: &FieldSet,
    kind: &KindModel,
) -> Predecessors<'a> {
    let mut found = Predecessors::default();
    let others = || entries.iter().filter(|entry| entry.subresource.is_empty() && !entry.is_applied_by(applier));
    if entries.iter().all(|entry| entry.manager != applier) {
        let may_be_meant = |entry: &&Entry| entry.is_apply() || entry.manager.eq_ignore_ascii_case(applier);
        let candidates = others().filter(may_be_meant).filter(|entry| !to.earlier.names(entry));
        found.near_miss = near_miss(applier, candidates.map(|entry| entry.manager.as_str()));
    }
    if matches!(to.earlier, Earlier::NoOne) {
        return found;
    }
    for entry in others() {
        let predecessor_kind = if to.earlier.names(entry) {
            PredecessorKind::Known
        } else {
            predecessor_kind(entry, entries, applier, sent, kind)
        };
        match predecessor_kind {
            PredecessorKind::Known => found.entries.push(entry),
            PredecessorKind::Guessed => {
                found.entries.push(entry);
                found.guessed.push(entry);
            }
            PredecessorKind::Possible => found.possible.push(entry),
            PredecessorKind::Other => {}
        }
    }
    found
}

fn predecessor_kind(
    entry: &Entry,
    entries: &Entries,
    applier: &str,
    sent: &FieldSet,
    kind: &KindModel,
) -> PredecessorKind {
    // A manifest that only labels or annotates is no heir to anyone's content.
    if is_system_name(&entry.manager) || (is_only_metadata(sent) && !is_only_metadata(&entry.fields)) {
        return PredecessorKind::Other;
    }
    let Overlap { sent, owned, shared } = Overlap::new(sent, &kind.as_stored(&entry.fields), kind);
    let is_succession = tools::known_succession(&entry.manager, entry.operation, applier).is_some();
    // An apply that has changed nothing has no time.
    let last_apply = entries.applied_by(applier, "").and_then(|own| own.time);
    let has_stopped = last_apply.is_none_or(|last| entry.time.is_some_and(|written| written < last));
    match Role::of(entry) {
        Role::Person | Role::Controller => PredecessorKind::Other,
        _ if entry.manager == applier || is_succession => PredecessorKind::Known,
        // With content of its own and none in common, the manifest is a part that is added to the deployer's object.
        Role::Deployer if shared > 0 || is_only_metadata(&entry.fields) => PredecessorKind::Known,
        Role::Deployer => PredecessorKind::Other,
        Role::Unknown if shared * 2 <= sent => PredecessorKind::Other,
        Role::Unknown if shared * 2 > owned && has_stopped => PredecessorKind::Guessed,
        Role::Unknown => PredecessorKind::Possible,
    }
}

/// How many fields an applier sends, how many another manager owns, and how many of those are the same.
pub struct Overlap {
    pub sent: usize,
    pub owned: usize,
    pub shared: usize,
}

impl Overlap {
    /// Metadata and defaults don't show who deployed an object: tools add labels of their own, and its creator owns the
    /// defaults. So this counts the other fields, and metadata only if the applier sends nothing else.
    pub fn new(sent: &FieldSet, owned: &FieldSet, kind: &KindModel) -> Self {
        let counts_metadata = is_only_metadata(sent);
        let tells = |path: &Path| {
            (counts_metadata || !path.is_metadata()) && !looks_defaulted(kind, path) && !kind.is_write_only(path)
        };
        let content: Vec<_> = sent.leaves().into_iter().filter(tells).collect();
        Self {
            sent: content.len(),
            owned: owned.leaves().into_iter().filter(tells).count(),
            shared: content.iter().filter(|path| owned.at(path).is_member()).count(),
        }
    }
}

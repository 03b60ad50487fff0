//! The legacy entries that a tool takes by itself.

use std::{cmp::Ordering, fmt, hash};

use serde_json::Value;

use super::{Tool, ToolName, kubectl};
use crate::ssa::{Applied, Entries, Entry, Operation};

/// How a tool migrates by itself. When it applies, it takes certain legacy entries whole, whatever we left in them or
/// gave back to them.
#[derive(Debug)]
pub struct TakeoverRule {
    /// The start of a sentence. It also tells one rule from another.
    pub(super) says: &'static str,
    pub(super) takes: fn(&Entry) -> bool,
    pub(super) when: When,
    /// Changes the entries before the first apply. It is given the applier's name.
    pub(super) before_applying: Option<fn(&mut Entries, &str)>,
    pub(super) second_apply: Option<SecondApply>,
    /// It goes by the last-applied annotation alone, so it spares an entry that has given that up.
    pub goes_by_last_applied: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum When {
    Always,
    /// In the upgrade that takes a release from client-side to server-side. Hooks are left out.
    ReleaseTurnsServerSide,
    /// Unless the object asks the tool to keep other managers' fields.
    UnlessAskedToMerge,
    /// We know which entries it takes, but not when. Its apply is worked out without it.
    Unknown,
}

/// An apply that the tool makes once its first one has succeeded.
#[derive(Debug)]
pub(super) struct SecondApply {
    /// Gives the object and the entries that it starts from, or `None` if there is nothing to take over.
    pub start: fn(FirstApply<'_>) -> Option<(Value, Entries)>,
    /// Otherwise the first one is only a dry run.
    pub first_is_stored: bool,
}

#[derive(Clone, Copy)]
pub(super) struct FirstApply<'a> {
    pub manager: &'a str,
    pub live: &'a Value,
    pub entries: &'a Entries,
    pub result: &'a Applied,
}

/// One tool's rule.
#[derive(Clone, Copy, Debug)]
pub struct Takeover(pub &'static TakeoverRule);

impl Takeover {
    /// That of the tool that is known to apply as `applier`, if it takes the entry.
    pub fn known(applier: &str, entry: &Entry) -> Option<Self> {
        Tool::applying_as(applier)?.takeover.filter(|takeover| takeover.takes(entry))
    }

    /// Like `known`, but any other name may be kubectl's, through `--field-manager`.
    pub fn possible(applier: &str, entry: &Entry) -> Option<Self> {
        let takeover = Tool::applying_as(applier).and_then(|tool| tool.takeover).unwrap_or(kubectl::TAKEOVER);
        takeover.takes(entry).then_some(takeover)
    }

    /// That of a tool that the user has named, if it takes the entry.
    pub fn of(tool: ToolName, entry: &Entry) -> Option<Self> {
        tool.tool().takeover.filter(|takeover| takeover.takes(entry))
    }

    /// For an entry that is still there when the tool applies.
    pub fn warning(self) -> String {
        format!(
            "Warning: {self}, and removes what it does not send. Neither spec.keep nor a revert protects against that: \
             put what must stay into the manifest first."
        )
    }

    /// Whether it takes nothing unless an apply has succeeded without it. It then never cures a rejected one.
    pub fn needs_a_successful_apply(self) -> bool {
        self.0.before_applying.is_none() && self.0.second_apply.is_some()
    }

    pub fn spares_objects_that_ask_to_merge(self) -> bool {
        self.0.when == When::UnlessAskedToMerge
    }

    pub fn takes(self, entry: &Entry) -> bool {
        entry.subresource.is_empty() && (self.0.takes)(entry)
    }
}

impl fmt::Display for Takeover {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.says)
    }
}

impl PartialEq for Takeover {
    fn eq(&self, other: &Self) -> bool {
        self.0.says == other.0.says
    }
}

impl Eq for Takeover {}

impl PartialOrd for Takeover {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Takeover {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.says.cmp(other.0.says)
    }
}

impl hash::Hash for Takeover {
    fn hash<H: hash::Hasher>(&self, state: &mut H) {
        self.0.says.hash(state);
    }
}

/// client-go's `csaupgrade`, which kubectl, Helm and Argo CD use. The Update entries of `legacy` all go, but only the
/// one at the version of the Apply entry passes its fields on.
pub(super) fn upgrade(entries: &mut Entries, legacy: &str, manager: &str) {
    let is_legacy = |entry: &&Entry| !entry.is_apply() && entry.subresource.is_empty() && entry.manager == legacy;
    let taken: Vec<Entry> = entries.iter().filter(is_legacy).cloned().collect();
    let Some(first) = taken.first() else { return };
    let mut own = own_entry(entries, manager, first);
    for entry in taken {
        if entry.api_version == own.api_version {
            own.fields = own.fields.union(&entry.fields);
        }
        entries.remove(&entry);
    }
    entries.put(own);
}

/// The manager's Apply entry, or else a new one at the version of the first entry that it takes.
pub(super) fn own_entry(entries: &Entries, manager: &str, first: &Entry) -> Entry {
    let new = || Entry::new(manager, Operation::Apply, &first.api_version, Default::default());
    entries.applied_by(manager, "").cloned().unwrap_or_else(new)
}

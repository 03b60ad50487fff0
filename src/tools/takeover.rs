//! The legacy entries that a tool takes by itself.

use std::fmt;

use super::{Tool, ToolName, argo_cd, flux, helm, kubectl, others};
use crate::ssa::{Entries, Entry, Operation};

/// A tool that migrates by itself. When it applies, it takes certain legacy entries whole, whatever we left in them or
/// gave back to them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Takeover {
    Kubectl,
    Helm,
    HelmController,
    Flux,
    ArgoCd,
    Pulumi,
}

/// What a `Takeover` does.
pub(super) struct TakeoverRule {
    /// The start of a sentence.
    pub says: &'static str,
    pub takes: fn(&Entry) -> bool,
}

impl Takeover {
    /// That of the tool that is known to apply as `applier`, if it takes the entry.
    pub fn known(applier: &str, entry: &Entry) -> Option<Self> {
        Tool::applying_as(applier)?.takeover.filter(|takeover| takeover.takes(entry))
    }

    /// Like `known`, but any other name may be kubectl's, through `--field-manager`.
    pub fn possible(applier: &str, entry: &Entry) -> Option<Self> {
        let takeover = Tool::applying_as(applier).and_then(|tool| tool.takeover).unwrap_or(Self::Kubectl);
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

    pub fn needs_a_successful_apply(self) -> bool {
        matches!(self, Self::Kubectl | Self::Flux)
    }

    pub fn takes(self, entry: &Entry) -> bool {
        entry.subresource.is_empty() && (self.rule().takes)(entry)
    }

    fn rule(self) -> TakeoverRule {
        match self {
            Self::Kubectl => kubectl::TAKEOVER,
            Self::Helm => helm::TAKEOVER,
            Self::HelmController => flux::HELM_CONTROLLER_TAKEOVER,
            Self::Flux => flux::TAKEOVER,
            Self::ArgoCd => argo_cd::TAKEOVER,
            Self::Pulumi => others::PULUMI_TAKEOVER,
        }
    }
}

impl fmt::Display for Takeover {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.rule().says)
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

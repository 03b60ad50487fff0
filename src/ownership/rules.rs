//! Which entries a migration takes, and where each goes.

use std::{collections::BTreeSet, time::Duration};

use jiff::Timestamp;

use super::{Entries, Entry, WireEntry};
use crate::{
    api::{
        Acceptable, Action, InvalidSpec, LegacyManager, MAIN, ManagerPattern, Operation, SCALE, Spec, StaleVersions,
    },
    fieldset::{FieldSet, Pattern},
};

#[derive(Clone, Debug)]
pub struct Rules {
    legacy: Vec<LegacyManager>,
    target: Option<String>,
    require_target_applied: bool,
    min_age: Duration,
    pub keep: Vec<Pattern>,
    pub stale_versions: StaleVersions,
    accept: Vec<Acceptable>,
}

/// Where a legacy entry's fields go.
#[derive(Clone, Debug, PartialEq)]
pub enum Route {
    Adopt(String),
    Release(String),
    Drop,
    Wait(Wait),
    /// The wildcard target matches all of these.
    Ambiguous(BTreeSet<String>),
}

/// Why an entry can't go yet. A deadline sorts first, since it needs a timer.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Wait {
    Until(Timestamp),
    ForTarget,
}

impl Rules {
    pub fn new(spec: &Spec) -> Result<Self, InvalidSpec> {
        Ok(Self {
            legacy: spec.legacy_managers.clone(),
            target: spec.target_manager.clone(),
            require_target_applied: spec.require_target_applied,
            min_age: spec.min_age()?,
            keep: spec.keep_patterns()?,
            stale_versions: spec.stale_versions,
            accept: spec.accept.clone(),
        })
    }

    pub fn accepts(&self, hold: Acceptable) -> bool {
        self.accept.contains(&hold)
    }

    pub fn has_min_age(&self) -> bool {
        !self.min_age.is_zero()
    }

    pub fn target_name(&self) -> Option<&str> {
        self.target.as_deref()
    }

    /// Whether this is an Apply entry of the target.
    pub fn is_target(&self, entry: &WireEntry) -> bool {
        entry.operation == Operation::Apply && self.names_target(&entry.manager) && !self.takes(entry)
    }

    pub fn takes(&self, entry: &WireEntry) -> bool {
        self.action_for(&entry.manager, entry.operation, &entry.subresource).is_some()
    }

    pub(super) fn takes_parsed(&self, entry: &Entry) -> bool {
        self.action_for(&entry.manager, entry.operation, &entry.subresource).is_some()
    }

    /// Whether `manager` is the target on an object with these entries.
    pub fn gives_to(&self, manager: &str, entries: &[WireEntry]) -> bool {
        let mut own = entries.iter().filter(|entry| entry.manager == manager);
        match &self.target {
            Some(target) => target == manager || own.any(|entry| self.is_target(entry)),
            None => own.any(|entry| self.takes(entry)),
        }
    }

    pub fn drops(&self) -> bool {
        self.stale_versions == StaleVersions::Drop
            || self.legacy.iter().any(|legacy| legacy.action == Some(Action::Drop))
    }

    /// `None` for an entry that this migration does not take. What a manifest has `sent` stands in for the target's
    /// first apply to the resource itself.
    pub fn route(&self, entry: &Entry, entries: &Entries, sent: Option<&FieldSet>, now: Timestamp) -> Option<Route> {
        let action = self.action_for(&entry.manager, entry.operation, &entry.subresource)?;
        if let Some(due) = self.due(entry.time, now) {
            return Some(Route::Wait(Wait::Until(due)));
        }
        let route = match action {
            Action::Adopt => Route::Adopt,
            Action::Release => Route::Release,
            Action::Drop => return Some(Route::Drop),
        };
        let mut targets = self.targets_for(&entry.manager, entries);
        if targets.len() > 1 {
            return Some(Route::Ambiguous(targets));
        }
        let may_receive = |target: &String| {
            let subresource = target_subresource(entry);
            let has_applied =
                entries.applied_by(target, subresource).is_some() || (sent.is_some() && subresource.is_empty());
            has_applied || *target == entry.manager || !self.require_target_applied
        };
        Some(targets.pop_first().filter(may_receive).map_or(Route::Wait(Wait::ForTarget), route))
    }

    /// When the next of these entries becomes older than `spec.minAge`.
    pub fn next_due(&self, entries: &[WireEntry], now: Timestamp) -> Option<Timestamp> {
        entries.iter().filter_map(|entry| self.due(entry.time, now).filter(|_| self.takes(entry))).min()
    }

    fn due(&self, written: Option<Timestamp>, now: Timestamp) -> Option<Timestamp> {
        let due = written.filter(|_| self.has_min_age())?.checked_add(self.min_age).unwrap_or(Timestamp::MAX);
        (due > now).then_some(due)
    }

    /// The managers to which `manager`'s Apply entry would be renamed, now or once they have applied.
    pub fn renames(&self, manager: &str, subresource: &str, entries: &Entries) -> BTreeSet<String> {
        match self.action_for(manager, Operation::Apply, subresource) {
            Some(Action::Adopt) => self.targets_for(manager, entries),
            _ => BTreeSet::new(),
        }
    }

    fn targets_for(&self, legacy: &str, entries: &Entries) -> BTreeSet<String> {
        match &self.target {
            None => [legacy.into()].into(),
            Some(name) if !ManagerPattern(name).is_wildcard() => [name.clone()].into(),
            Some(_) => (entries.iter())
                .filter(|entry| entry.is_apply() && self.names_target(&entry.manager))
                .filter(|entry| self.action_for(&entry.manager, entry.operation, &entry.subresource).is_none())
                .map(|entry| entry.manager.clone())
                .collect(),
        }
    }

    fn names_target(&self, manager: &str) -> bool {
        self.target.as_deref().is_some_and(|target| ManagerPattern(target).matches(manager))
    }

    fn action_for(&self, manager: &str, operation: Operation, subresource: &str) -> Option<Action> {
        let subresource = if subresource.is_empty() { MAIN } else { subresource };
        let matching = self.legacy.iter().filter(|legacy| {
            ManagerPattern(&legacy.name).matches(manager)
                && legacy.operations.contains(&operation)
                && legacy.subresources.iter().any(|listed| listed == subresource)
        });
        let legacy = matching.min_by_key(|legacy| ManagerPattern(&legacy.name).is_wildcard())?;
        let action = legacy.action.unwrap_or_default();
        let is_target = match &self.target {
            None => action != Action::Drop,
            // A manager that is listed as legacy by its exact name is never the target, even if the wildcard matches it.
            Some(target) if ManagerPattern(target).is_wildcard() && legacy.name == manager => false,
            Some(_) => self.names_target(manager),
        };
        (operation == Operation::Update || !is_target).then_some(action)
    }
}

/// Manifests set replicas through the resource itself, so that is where a scale entry's fields are shared.
pub fn target_subresource(entry: &Entry) -> &str {
    if entry.subresource == SCALE { "" } else { &entry.subresource }
}

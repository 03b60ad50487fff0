//! Entries across a kind's versions: which ones `spec.staleVersions` changes, and how.

use kube::core::Version;

use crate::{
    api::StaleVersions,
    ssa::{Entries, Entry, FieldSet, KindModel, WireEntry, version_of},
};

impl KindModel {
    /// Whether `staleVersions` may have something to do with an entry at this version.
    pub fn may_cure(&self, api_version: &str, policy: StaleVersions) -> bool {
        match policy {
            StaleVersions::Hold => false,
            StaleVersions::Drop => self.is_stale(api_version),
            StaleVersions::Relabel => self.is_stale(api_version) || self.is_older(api_version),
        }
    }

    /// The entry as `staleVersions` leaves it, if that is any different.
    pub fn cure(&self, entry: &Entry, policy: StaleVersions) -> Option<Entry> {
        if !self.may_cure(&entry.api_version, policy) {
            return None;
        }
        if policy == StaleVersions::Drop {
            return Some(entry.with_fields(FieldSet::default()));
        }
        let fits = || self.current_schema().is_some_and(|schema| schema.unknown(&entry.fields).is_empty());
        (self.is_stale(&entry.api_version) || fits()).then(|| self.relabel(entry))
    }

    /// Whether two lists of entries say the same about who owns what.
    pub fn same_ownership(&self, a: &[WireEntry], b: &[WireEntry]) -> bool {
        let parsed = || Entries::parse(a).ok().zip(Entries::parse(b).ok());
        a == b || parsed().is_some_and(|(a, b)| a.same_ownership(&b, self.current_schema()))
    }

    /// The entries, with the chosen ones moved to the current version.
    pub fn relabel_where(&self, entries: &Entries, chosen: impl Fn(&Entry) -> bool) -> Entries {
        entries.iter().map(|entry| if chosen(entry) { self.relabel(entry) } else { entry.clone() }).collect()
    }

    fn relabel(&self, entry: &Entry) -> Entry {
        Entry { api_version: self.api_version.clone(), ..entry.clone() }
    }

    fn is_older(&self, api_version: &str) -> bool {
        let age = |api_version| Version::parse(version_of(api_version)).generation();
        api_version != self.api_version && age(api_version) < age(&self.api_version)
    }
}

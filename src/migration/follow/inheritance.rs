//! What one migration's writes have handed to the appliers of one object.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    migration::ownership::Rewrite,
    probe::Attribution,
    ssa::{Entries, Entry, FieldSet, KindModel, Operation, Path, WireEntry},
};

/// The forecast at the time of a write. The journal stores it, so it is a public format.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Expected {
    pub removed: FieldSet,
    pub changed: FieldSet,
    /// All that it said the apply may remove, also the harmless.
    pub named: FieldSet,
    /// Where the manifest's apply still conflicts after the write.
    #[serde(skip_serializing_if = "FieldSet::is_empty")]
    pub conflicts: FieldSet,
    /// The other migrations in this write's joint forecast, if its own migration accepts `DeletesForeignFields` or
    /// `DeletesMostFields`. Those two holds then don't count the fields that this write handed over against them.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub waives_for: BTreeSet<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub of_applier: Option<OfApplier>,
}

/// What the object's applier removes or replaces besides what it has inherited. Only a manifest tells the first three sets.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OfApplier {
    pub applier: String,
    /// These two have the removals that the write does not cause, such as those inside an atomic value.
    pub removed: FieldSet,
    pub changed: FieldSet,
    pub overwritten: FieldSet,
    /// The fields that people, controllers and unknown managers lose in the write. After it, no entry shows that
    /// their values are not the applier's.
    pub taken_from_others: FieldSet,
}

impl OfApplier {
    pub fn has_losses(&self) -> bool {
        !(self.removed.is_empty() && self.changed.is_empty() && self.overwritten.is_empty())
    }

    /// Adds an earlier write's, if no apply has come between.
    fn after(mut self, earlier: &Self) -> Self {
        self.taken_from_others = self.taken_from_others.union(&earlier.taken_from_others);
        self
    }
}

/// The newest time among an object's Apply entries when it was written. A later one shows a later apply.
#[derive(Clone, Copy, Debug, Default)]
pub struct LastApply {
    second: u32,
    /// The write came within that second, so a later apply may have the same time.
    is_ambiguous: bool,
    /// The first apply after the write has been seen, and removed nothing unexpected. Later ones are not our concern.
    pub is_followed_up: bool,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Inheritance {
    pub(super) heirs: Vec<Heir>,
    /// `None` is no forecast.
    pub(super) expected: Option<Expected>,
    /// The fields that had no owner before.
    pub adopted: FieldSet,
    /// What applies removed between the writes, and the unexpected part of that.
    pub(super) pruned: FieldSet,
    pub(super) unexpected: FieldSet,
}

/// An Apply entry that gained fields.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub(super) struct Heir {
    pub manager: String,
    pub subresource: String,
    pub api_version: String,
    /// What it did not apply before.
    pub new: FieldSet,
    /// Fields that it already applied, but could not remove while a legacy manager owned them too.
    pub shared: FieldSet,
}

/// Fields that an applier owns only through a migration, since it has not applied after that.
#[derive(Clone, Debug)]
pub struct Inherited {
    pub migration: String,
    pub manager: String,
    pub subresource: String,
    pub fields: FieldSet,
    /// These two are as in `Expected`.
    pub waives_for: BTreeSet<String>,
    pub taken_from_others: FieldSet,
}

impl LastApply {
    pub fn new(entries: &[WireEntry], is_ambiguous: bool) -> Self {
        let times = entries.iter().filter(|entry| entry.operation == Operation::Apply).map(|entry| second(entry.time));
        Self { second: times.max().unwrap_or(0), is_ambiguous, is_followed_up: false }
    }

    pub fn would_be_ambiguous(entries: &[WireEntry], now: Timestamp) -> bool {
        Self::new(entries, false).second >= second(Some(now))
    }

    /// An apply that changes no value leaves the time alone, and so can't be seen.
    pub(super) fn is_before(self, entry: Option<&Entry>, has_lost_fields: bool) -> bool {
        let by_time = |entry: &Entry| {
            let time = second(entry.time);
            time > self.second || (time == self.second && self.is_ambiguous && has_lost_fields)
        };
        self.is_followed_up || entry.map_or(has_lost_fields, by_time)
    }
}

fn second(time: Option<Timestamp>) -> u32 {
    time.map_or(0, |time| u32::try_from(time.as_second().max(0)).unwrap_or(u32::MAX))
}

impl Inheritance {
    /// `None` if no applier gained a field, was left as the last owner of one that is to go, or may overwrite one.
    pub fn new(rewrite: &Rewrite, expected: Option<Expected>) -> Option<Self> {
        let givers: Vec<_> =
            rewrite.before.iter().map(|giver| giver.fields.difference(rewrite.after.fields_like(giver))).collect();
        let given: FieldSet = givers.iter().sum();
        let heir = |entry: &Entry| {
            let old = rewrite.before.fields_like(entry);
            let (shared, new): (Vec<_>, Vec<_>) =
                entry.fields.leaves().into_iter().partition(|leaf| old.at(leaf).is_member());
            let is_to_go = |leaf: &Path| {
                let goes = |expected: &Expected| expected.removed.covers(leaf) || expected.changed.covers(leaf);
                given.at(leaf).is_member() && expected.as_ref().is_some_and(goes)
            };
            (!new.is_empty() || shared.iter().any(is_to_go)).then(|| Heir {
                manager: entry.manager.clone(),
                subresource: entry.subresource.clone(),
                api_version: entry.api_version.clone(),
                new: entry.fields.difference(old),
                shared: given.intersection(&shared.into_iter().collect()),
            })
        };
        let mut heirs: Vec<_> = rewrite.after.iter().filter(|entry| entry.is_apply()).filter_map(heir).collect();
        // An apply can overwrite a field that was only dropped, and is then awaited though it has gained nothing.
        if let Some(OfApplier { applier, .. }) = expected.as_ref().and_then(|expected| expected.of_applier.as_ref())
            && !heirs.iter().any(|heir| heir.is_applier(applier))
        {
            heirs.push(Heir { manager: applier.clone(), ..Heir::default() });
        }
        (!heirs.is_empty()).then(|| Self { heirs, expected, adopted: rewrite.newly_owned(), ..Self::default() })
    }

    /// Adds to what the next apply is forecast to remove.
    pub fn expect(&mut self, removed: &FieldSet) {
        if let Some(expected) = &mut self.expected {
            expected.removed = expected.removed.union(removed);
        }
    }

    /// Adds a later write's, which found the entries `between`.
    pub fn then(self, last: LastApply, between: &Entries, mut next: Self, kind: &KindModel) -> Self {
        let so_far = self.aftermath(last, between, kind);
        next.adopted = next.adopted.union(&self.adopted);
        (next.pruned, next.unexpected) = (so_far.pruned.into_iter().collect(), so_far.unexpected.into_iter().collect());
        if so_far.has_applied {
            return next;
        }
        for old in self.heirs {
            match next.heirs.iter_mut().find(|new| (&new.manager, &new.subresource) == (&old.manager, &old.subresource))
            {
                Some(new) => (new.new, new.shared) = (new.new.union(&old.new), new.shared.union(&old.shared)),
                None => next.heirs.push(old),
            }
        }
        next.expected = next.expected.zip(self.expected).map(|(new, old)| Expected {
            removed: new.removed.union(&old.removed),
            changed: new.changed.union(&old.changed),
            named: new.named.union(&old.named),
            of_applier: match (new.of_applier, old.of_applier) {
                (Some(new), Some(old)) => Some(new.after(&old)),
                (new, old) => new.or(old),
            },
            ..new
        });
        next
    }

    /// `None` unless this heir is the one that applies the object itself.
    pub(super) fn of_applier(&self, heir: &Heir) -> Option<&OfApplier> {
        self.expected.as_ref()?.of_applier.as_ref().filter(|own| heir.is_applier(&own.applier))
    }

    pub fn inherited(&self, migration: &str, last: LastApply, entries: &Entries, kind: &KindModel) -> Vec<Inherited> {
        let owned = kind.as_stored(&entries.all_fields());
        let inherited = |heir: &Heir| {
            let now = entries.applied_by(&heir.manager, &heir.subresource);
            let fields = now.map(|now| heir.new.intersection(&now.fields)).unwrap_or_default();
            let taken_from_others = self.of_applier(heir).map(|own| own.taken_from_others.clone()).unwrap_or_default();
            if fields.is_empty() && taken_from_others.is_empty() {
                return None;
            }
            let has_applied = last.is_before(now, !heir.gone(&owned, now, kind).is_empty());
            (!has_applied).then(|| Inherited {
                migration: migration.into(),
                manager: heir.manager.clone(),
                subresource: heir.subresource.clone(),
                fields,
                waives_for: self.expected.iter().flat_map(|expected| expected.waives_for.clone()).collect(),
                taken_from_others,
            })
        };
        self.heirs.iter().filter_map(inherited).collect()
    }
}

impl Heir {
    fn is_applier(&self, manager: &str) -> bool {
        self.manager == manager && self.subresource.is_empty()
    }
}

/// The entries with only what their managers have really applied.
pub fn without_inherited<'a>(entries: &Entries, inherited: impl IntoIterator<Item = &'a Inherited>) -> Entries {
    let mut entries = entries.clone();
    for Inherited { manager, subresource, fields, .. } in inherited {
        if let Some(entry) = entries.applied_by(manager, subresource) {
            entries.put(entry.with_fields(entry.fields.difference(fields)));
        }
    }
    entries
}

/// Tells an attribution what its entries no longer show, since migrations have rewritten them.
pub fn count_inherited(attribution: &mut Attribution, applier: &str, inherited: &[Inherited]) {
    for earlier in inherited.iter().filter(|one| one.manager == applier && one.subresource.is_empty()) {
        attribution.applied = attribution.applied.difference(&earlier.fields);
        attribution.taken_from_others = attribution.taken_from_others.union(&earlier.taken_from_others);
    }
}

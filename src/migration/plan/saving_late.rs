//! Values that are saved after the write that put them at risk. There are three cases:
//!
//! - The write was made with no backup, backups are on now, and the target has not applied yet.
//! - Someone has since set a field in a list item that the target has inherited. It goes with that item.
//! - The replicas have no owner. The server does not track a scale of those, so no entry tells of it, and
//!   the next apply undoes it with no conflict. They are saved again whenever their object changes.

use serde_json::Value;

use super::{
    Decision, Migration, Past, Plan, Preview, ToStore,
    unblocked::{goes_with_its_item, has_unowned_replicas},
};
use crate::{
    api::BackupLevel,
    migration::{
        backup::{self, Capture},
        follow::{Inherited, without_inherited},
    },
    object::Metadata,
    probe::{Combined, Evidence, Need},
    ssa::{Entries, FieldSet, KindModel, LAST_APPLIED, WireEntry},
};

/// What is yet to be saved of one object.
pub struct Unsaved {
    /// What the writes with no backup have handed over.
    inherited: Vec<Inherited>,
    in_inherited_items: FieldSet,
    replicas: bool,
    level: BackupLevel,
}

/// A plan that also saves those values, unless it has a backup of its own.
pub struct SavingLate<P> {
    pub plan: P,
    pub unsaved: Unsaved,
}

impl Migration {
    /// `None` if there is nothing. `past` takes time, so it is asked only where one of the cases can apply.
    pub fn unsaved(
        &self,
        kind: &KindModel,
        object: &Metadata,
        lacks_backup: bool,
        past: impl FnOnce() -> Past,
    ) -> Option<Unsaved> {
        let replicas = has_unowned_replicas(kind, &object.managed_fields);
        let with_items = |entry: &&WireEntry| entry.subresource.is_empty() && entry.has_list_items();
        let may_share_an_item = object.managed_fields.iter().filter(with_items).count() > 1;
        if self.spec.backup == BackupLevel::None || !(lacks_backup || replicas || may_share_an_item) {
            return None;
        }
        let Past { inherited, unsaved, .. } = past();
        if inherited.is_empty() {
            return None;
        }
        let entries = Entries::parse(&object.managed_fields).unwrap_or_default();
        let mut in_inherited_items = Vec::new();
        for earlier in &inherited {
            let others: Vec<_> = entries.iter().filter(|entry| !entry.is_applied_by(&earlier.manager)).collect();
            let leaves = others.iter().flat_map(|other| other.fields.leaves());
            in_inherited_items.extend(leaves.filter(|leaf| goes_with_its_item(leaf, &earlier.fields, &others)));
        }
        let is_due = !unsaved.is_empty() || replicas || !in_inherited_items.is_empty();
        let in_inherited_items = in_inherited_items.into_iter().collect();
        is_due.then_some(Unsaved { inherited: unsaved, in_inherited_items, replicas, level: self.spec.backup })
    }
}

impl Unsaved {
    fn capture(&self, kind: &KindModel, object: &Metadata, live: &Value) -> Capture {
        let entries = Entries::parse(&object.managed_fields).unwrap_or_default();
        let applied = without_inherited(&entries, &self.inherited);
        let given: FieldSet = self.inherited.iter().map(|earlier| &earlier.fields).sum();
        let mut capture = Capture::new(&applied, &entries, &given, &FieldSet::default(), kind);
        for earlier in &self.inherited {
            capture.add_others_values(kind, "", &earlier.taken_from_others);
        }
        capture.add_open(kind, &self.in_inherited_items, &entries);
        if self.replicas {
            capture.add_replicas(kind, live);
        }
        capture
    }
}

impl<P: Plan> Plan for SavingLate<P> {
    fn check(&self, kind: &KindModel, evidence: &Evidence) -> Result<Decision, Need> {
        self.plan.check(kind, evidence)
    }

    fn explain(&self, kind: &KindModel, evidence: &Evidence, decision: &Decision) -> Result<Option<Preview>, Need> {
        self.plan.explain(kind, evidence, decision)
    }

    fn is_judgement(&self) -> bool {
        self.plan.is_judgement()
    }

    fn record(&self, kind: &KindModel, evidence: &Evidence, decision: &Decision) -> Result<ToStore, Need> {
        let mut to_store = self.plan.record(kind, evidence, decision)?;
        if to_store.backup.is_some() {
            return Ok(to_store);
        }
        let object = &evidence.object().metadata;
        let Some(live) = evidence.values(kind, &kind.api_version)? else { return Ok(to_store) };
        let capture = self.unsaved.capture(kind, object, live);
        let Some(values) = evidence.values(kind, &capture.api_version)? else { return Ok(to_store) };
        let mut is_whole = true;
        if capture.has_value_at_risk(values, |_| false) {
            let backup = capture.copy(self.unsaved.level, kind, object, values, FieldSet::default());
            is_whole = backup::fits(&backup) && backup.withheld.paths().iter().all(|path| *path == *LAST_APPLIED);
            to_store.backup = Some(backup).filter(backup::fits);
        }
        to_store.catches_up = is_whole && !self.unsaved.inherited.is_empty();
        Ok(to_store)
    }

    fn combine(&self, kind: &KindModel, evidence: &Evidence, need: &Need) -> Option<Combined> {
        self.plan.combine(kind, evidence, need)
    }
}

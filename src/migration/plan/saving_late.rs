//! Values that are saved after the write that put them at risk. There are two cases:
//!
//! - The write was made with no backup, backups are on now, and the target has not applied yet.
//! - The write has left replicas with no owner. The server does not track a scale of those, so no entry tells of it, and
//!   the next apply undoes it with no conflict. They are saved again whenever their object changes.

use super::{Decision, Migration, Past, Plan, Preview, ToStore};
use crate::{
    api::BackupLevel,
    migration::{
        backup::{self, Capture},
        follow::{Inherited, without_inherited},
    },
    object::Metadata,
    probe::{Combined, Evidence, Need},
    ssa::{Entries, FieldSet, KindModel, LAST_APPLIED},
};

/// What is yet to be saved of one object.
pub struct Unsaved {
    /// What the writes with no backup have handed over.
    inherited: Vec<Inherited>,
    replicas: FieldSet,
    level: BackupLevel,
}

/// A plan that also saves those values, unless it has a backup of its own.
pub struct SavingLate<P> {
    pub plan: P,
    pub unsaved: Unsaved,
}

impl Migration {
    /// `None` if there is nothing. `past` is asked only if the object `lacks_backup`, or a scale entry may have been taken.
    pub fn unsaved(&self, object: &Metadata, lacks_backup: bool, past: impl FnOnce() -> Past) -> Option<Unsaved> {
        let takes_scale = self.rules.takes_scale_by_hand();
        if self.spec.backup == BackupLevel::None || !(lacks_backup || takes_scale) {
            return None;
        }
        let Past { inherited, unsaved, .. } = past();
        let mut replicas: FieldSet = inherited.iter().map(|earlier| &earlier.taken_from_others).sum();
        if !takes_scale {
            replicas = FieldSet::default();
        } else if !replicas.is_empty() {
            replicas = replicas.difference(&Entries::parse(&object.managed_fields).unwrap_or_default().all_fields());
        }
        let is_due = !unsaved.is_empty() || !replicas.is_empty();
        is_due.then_some(Unsaved { inherited: unsaved, replicas, level: self.spec.backup })
    }
}

impl Unsaved {
    fn capture(&self, kind: &KindModel, object: &Metadata) -> Capture {
        let entries = Entries::parse(&object.managed_fields).unwrap_or_default();
        let applied = without_inherited(&entries, &self.inherited);
        let given: FieldSet = self.inherited.iter().map(|earlier| &earlier.fields).sum();
        let mut capture = Capture::new(&applied, &entries, &given, &FieldSet::default(), kind);
        for earlier in &self.inherited {
            capture.add_others_values(kind, "", &earlier.taken_from_others);
        }
        capture.add_others_values(kind, "", &self.replicas);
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
        let capture = self.unsaved.capture(kind, object);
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

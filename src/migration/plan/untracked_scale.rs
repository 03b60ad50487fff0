//! Replicas that a migration has left with no owner. The server does not track a scale of those, so no entry tells of
//! it, and the next apply undoes it with no conflict. They are therefore saved again whenever their object changes.

use super::{Decision, Migration, Past, Plan, Preview, ToStore};
use crate::{
    api::BackupLevel,
    migration::backup::{self, Capture},
    object::Metadata,
    probe::{Combined, Evidence, Need},
    ssa::{Entries, FieldSet, KindModel},
};

/// A plan that also saves such replicas, where it saves nothing by itself.
pub struct SavingReplicas<P> {
    pub plan: P,
    pub replicas: FieldSet,
    pub level: BackupLevel,
}

impl Migration {
    /// What it has taken from someone else, and no one owns now. Empty unless it takes scale entries and saves values.
    pub fn unowned_replicas(&self, object: &Metadata, past: impl FnOnce() -> Past) -> FieldSet {
        if self.spec.backup == BackupLevel::None || !self.rules.takes_scale_by_hand() {
            return FieldSet::default();
        }
        let taken: FieldSet = past().inherited.iter().map(|earlier| &earlier.taken_from_others).sum();
        if taken.is_empty() {
            return taken;
        }
        taken.difference(&Entries::parse(&object.managed_fields).unwrap_or_default().all_fields())
    }
}

impl<P: Plan> Plan for SavingReplicas<P> {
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
        if to_store.backup.is_none() {
            let mut capture = Capture::empty(kind);
            capture.add_others_values(kind, "", &self.replicas);
            if !capture.is_empty()
                && let Some(values) = evidence.values(kind, &kind.api_version)?
            {
                let backup = capture.copy(self.level, kind, &evidence.object().metadata, values, FieldSet::default());
                to_store.backup = Some(backup).filter(backup::fits);
            }
        }
        Ok(to_store)
    }

    fn combine(&self, kind: &KindModel, evidence: &Evidence, need: &Need) -> Option<Combined> {
        self.plan.combine(kind, evidence, need)
    }
}

//! Everything that comes before a write: read, rewrite, forecast, probe and dry run.

use std::{borrow::Cow, sync::Arc};

use serde_json::Value;
use tokio::time::Instant;

use super::{
    Migration, Preview,
    kind::{Kind, LARGEST_OBJECT},
    ledger::Work,
    state::{Sighting, State, Turn},
};
use crate::{
    api::{Acceptable, ObjectReason},
    cluster::{ApiError, Metadata, Object, Probe, Uid, Write},
    fieldset::Path,
    journal::{Step, StepId},
    rewrite::{Change, Effect, Entries, Finding, Forecast, KindModel, Transfer, Verdict, WireEntry, holds},
};

/// Room for etcd's own framing, and for encryption at rest.
const SIZE_MARGIN: usize = 16 << 10;

pub enum Examined {
    Settled(Sighting),
    Cleared(Job),
}

/// A write that has passed every check.
pub struct Job {
    pub step: Arc<Step>,
    /// Of the whole object, if it was read.
    pub size: Option<usize>,
    pub examined_at: Instant,
    /// The latest other migration that was taken into account.
    pub latest_rival: u64,
    /// For a revert: the steps that it undoes, and what there is to say afterwards.
    pub undoes: Vec<StepId>,
    pub note: Option<Finding>,
}

impl Migration {
    pub(super) async fn examine(&self, work: &mut Work) -> Result<Examined, ApiError> {
        if let Some(settled) = self.refuse_unread(work) {
            return Ok(Examined::Settled(settled));
        }
        if self.reverts() {
            return self.examine_revert(work).await;
        }
        let (resource, key) = (&work.kind.resource, &work.ticket.key);
        let kind = &resource.model;
        let latest_rival = self.latest_rival(work);
        // A cached object has no labels by which another migration could be seen to select it.
        let cached = work.cached.take().filter(|_| latest_rival == 0).and_then(|cached| cached.restore(key));
        let object = match cached {
            Some(metadata) if self.definition.reaches(kind, &metadata.namespace) => Object::from(metadata),
            _ => {
                let whole = self.definition.spec.preflight || self.previews();
                let object = self.engine.cluster.read_since(resource, key, whole, work.seen_at.take()).await?;
                self.journal.observe(&object.metadata);
                if !self.definition.selects(kind, &object.metadata) {
                    return Ok(Examined::Settled(Sighting::gone()));
                }
                object
            }
        };
        let metadata = &object.metadata;
        let (change, transfers) = match self.judge(kind, metadata) {
            Verdict::Write(change, transfers) => (change, transfers),
            verdict => return Ok(Examined::Settled(self.sight(kind, metadata, verdict))),
        };

        let after = change.after.to_wire();
        let mut case = Case {
            migration: self,
            kind: &work.kind,
            forecast: Forecast::new(&change, kind),
            object: &object,
            probed: None,
        };
        let state = match case.find_hold(&change, &after).await {
            Ok(Some(hold)) => State::Held(hold.into()),
            Ok(None) if self.previews() => State::Previewed,
            Ok(None) => return Ok(Examined::Cleared(Job { latest_rival, ..self.job(work, &object, after) })),
            // Someone who may only read still gets the forecast.
            Err(error @ ApiError::Forbidden(_)) if self.is_planned() => {
                State::Failed(super::pipeline::failure(&error).into())
            }
            Err(error) => return Err(error),
        };
        let entries = if state == State::Previewed { &after } else { &metadata.managed_fields };
        let details = self.details(self.previews().then(|| case.preview(transfers)), entries);
        let sighting = self.sight(kind, metadata, Verdict::Retained);
        Ok(Examined::Settled(Sighting { turn: case.turn_for(&state), state, details, ..sighting }))
    }

    pub(super) fn job(&self, work: &Work, object: &Object, after: Vec<WireEntry>) -> Job {
        let Metadata { uid, resource_version, managed_fields: before, .. } = object.metadata.clone();
        let (id, kind, key) = (self.journal.new_id(), work.kind.id.clone(), work.ticket.key.clone());
        let step = Arc::new(Step { id, kind, key, uid, resource_version, before, after });
        Job { step, size: object.size(), examined_at: Instant::now(), latest_rival: 0, undoes: Vec::new(), note: None }
    }

    /// 0 if no other migration can reach the object.
    pub(super) fn latest_rival(&self, work: &Work) -> u64 {
        let namespace = work.ticket.key.namespace().unwrap_or_default();
        let writers = self.engine.writers.borrow();
        let rivals = writers.iter().filter(|other| other.name != self.definition.name);
        rivals
            .filter(|other| other.reaches(&work.kind.resource.model, namespace))
            .map(|other| other.serial)
            .max()
            .unwrap_or(0)
    }

    /// Checks the size, and with `spec.preflight`, for which `object` is whole, has the server try the write.
    pub(super) async fn preflight(
        &self,
        kind: &Kind,
        object: &Object,
        after: &[WireEntry],
    ) -> Result<Option<Finding>, ApiError> {
        let metadata = &object.metadata;
        let size = |entries: &[WireEntry]| entries.iter().map(WireEntry::size).sum::<usize>();
        let growth = size(after).saturating_sub(size(&metadata.managed_fields));
        // No dry run shows this: the server finds out when it stores the object, and drops the entries to make it
        // fit. They may then not fit back in either, so it is worth a read even with no preflight.
        if growth > 0 && self.whole(kind, object).await?.size().unwrap_or(0) + growth + SIZE_MARGIN > LARGEST_OBJECT {
            return Ok(Some(holds::too_large()));
        }
        if !self.definition.spec.preflight {
            return Ok(None);
        }
        let write = Write {
            resource: &kind.resource,
            key: &metadata.key(),
            resource_version: &metadata.resource_version,
            entries: after,
            has_entries: !metadata.managed_fields.is_empty(),
        };
        let answer = self.engine.cluster.dry_run(write).await?;
        if !same_ownership(&answer.metadata.managed_fields, after, &kind.resource.model) {
            return Ok(Some(holds::dry_run_loses_entries()));
        }
        let changed = object.changed_paths(&answer);
        let is_held = !changed.is_empty() && !self.definition.rules.accepts(Acceptable::ChangesObject);
        Ok(is_held.then(|| holds::changes_object(&changed)))
    }

    /// Reads the rest of an object of which we have only the metadata. If it has changed since, a guard will notice.
    async fn whole<'a>(&self, kind: &Kind, object: &'a Object) -> Result<Cow<'a, Object>, ApiError> {
        match object.size() {
            Some(_) => Ok(Cow::Borrowed(object)),
            None => self.engine.cluster.read(&kind.resource, &object.metadata.key(), true).await.map(Cow::Owned),
        }
    }

    /// Outcomes that need no request.
    fn refuse_unread(&self, work: &Work) -> Option<Sighting> {
        if work.kind.is_stopped() {
            return Some(stopped(work.uid));
        }
        let window = self.engine.settings.contested_window;
        let matters = work.came_back && !self.definition.rules.accepts(Acceptable::Contested);
        let until = self.ledger.lock().contested_until(work.uid, window).filter(|_| matters)?;
        Some(Sighting::unread(work.uid, State::Held(holds::contested(window).into()), Turn::At(until)))
    }
}

pub(super) fn stopped(uid: Uid) -> Sighting {
    Sighting::unread(uid, State::Failed(Kind::stopped().into()), Turn::Idle)
}

pub(super) fn same_ownership(a: &[WireEntry], b: &[WireEntry], kind: &KindModel) -> bool {
    a == b
        || matches!((Entries::parse(a), Entries::parse(b)), (Ok(a), Ok(b)) if a.same_ownership(&b, kind.current_schema()))
}

/// One object under examination.
struct Case<'a> {
    migration: &'a Migration,
    kind: &'a Kind,
    object: &'a Object,
    forecast: Forecast,
    /// The object's values, and the server's answer.
    probed: Option<(Value, Probe)>,
}

impl Case<'_> {
    async fn find_hold(&mut self, change: &Change, after: &[WireEntry]) -> Result<Option<Finding>, ApiError> {
        let rules = &self.migration.definition.rules;
        let foreign = self.forecast.foreign_fields(change).filter(|_| !rules.accepts(Acceptable::DeletesForeignFields));
        let may_delete_most = foreign.is_none()
            && !rules.accepts(Acceptable::DeletesMostFields)
            && self.forecast.most_fields(|_| true).is_some();
        if may_delete_most || (self.migration.previews() && self.forecast.removes_anything()) {
            self.probe().await?;
        }
        let really_goes = |path: &Path| match &self.probed {
            Some((values, Probe::Accepted(probed))) => path.value_in(values) != path.value_in(probed),
            _ => true,
        };
        match foreign.or_else(|| may_delete_most.then(|| self.forecast.most_fields(really_goes))?) {
            Some(hold) => Ok(Some(hold)),
            None => self.migration.preflight(self.kind, self.object, after).await,
        }
    }

    async fn probe(&mut self) -> Result<(), ApiError> {
        let (cluster, resource, metadata) =
            (&self.migration.engine.cluster, &self.kind.resource, &self.object.metadata);
        let values = self.migration.whole(self.kind, self.object).await?.values();
        let probe = match self.forecast.probe_removals(&values).as_slice() {
            [] => Probe::Accepted(values.clone()),
            removals => cluster.probe(resource, metadata, removals).await?,
        };
        self.probed = Some((values, probe));
        Ok(())
    }

    /// What admission or conversion caused can end with no change to the object.
    fn turn_for(&self, state: &State) -> Turn {
        let probe_was_denied = matches!(self.probed, Some((_, Probe::Rejected(ApiError::Denied(_)))));
        match state.finding().map(|hold| hold.reason) {
            Some(ObjectReason::StaleVersion | ObjectReason::ChangesObject) => Turn::Retry,
            Some(ObjectReason::DeletesMostFields) if probe_was_denied => Turn::Retry,
            _ => Turn::Idle,
        }
    }

    fn preview(&self, transfers: Vec<Transfer>) -> Preview {
        let kind = &self.kind.resource.model;
        let (mut effects, rejected) = match &self.probed {
            Some((values, Probe::Accepted(probed))) => {
                (self.forecast.effects(kind, values, Some(probed)), self.forecast.leaves_null(kind, values))
            }
            Some((values, Probe::Rejected(why))) => (self.forecast.effects(kind, values, None), Some(why.to_string())),
            None => (self.forecast.effects(kind, &self.object.values(), None), None),
        };
        let is_probed = matches!(self.probed, Some((_, Probe::Accepted(_))));
        let starts_rollout =
            is_probed && effects.iter().any(|effect| !effect.is_harmless() && kind.rolls_out_on(&effect.path));
        // The operator remembers only what a status can show.
        let is_planned = self.migration.is_planned();
        if !is_planned {
            effects = effects.iter().filter(|effect| !effect.is_harmless()).map(Effect::without_values).collect();
        }
        Preview {
            transfers: if is_planned { transfers } else { Vec::new() },
            effects: (!self.forecast.is_missing(kind)).then_some(effects),
            gap: self.forecast.gap.clone(),
            rejected,
            starts_rollout,
            note: None,
        }
    }
}

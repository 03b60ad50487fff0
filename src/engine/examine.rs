//! Everything that comes before a write: read, rewrite, forecast, probe and dry run.

use std::sync::Arc;

use jiff::Timestamp;
use tokio::time::Instant;

use super::{
    Migration,
    case::Case,
    kind::Kind,
    ledger::Work,
    state::{Sighting, State, Turn},
};
use crate::{
    api::Acceptable,
    cluster::ApiError,
    journal::{Step, StepId},
    object::{Metadata, Object},
    rewrite::{Finding, Verdict, WireEntry, holds},
};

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
    /// The other migrations that were taken into account.
    pub peers: Vec<u64>,
    /// For a revert: the steps that it undoes, and what there is to say afterwards.
    pub undoes: Vec<StepId>,
    /// Older steps stay, to be undone after another migration's.
    pub is_partial: bool,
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
        let peers = self.peers_of(work);
        // A cached object has no labels by which another migration could be seen to select it.
        let cached = work.cached.take().filter(|_| peers.is_empty()).and_then(|cached| cached.restore(key));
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
        let (metadata, judged_at) = (&object.metadata, Timestamp::now());
        let (change, transfers) = match self.judge(kind, metadata) {
            Verdict::Write(change, transfers) => (change, transfers),
            verdict => return Ok(Examined::Settled(self.sight(kind, metadata, verdict))),
        };

        let after = change.after.to_wire();
        let outlook = self.in_company(|company| company.outlook(kind, metadata, &change, &transfers));
        let mut case = Case::new(self, &work.kind, &object, outlook);
        let state = match case.find_hold(&after).await {
            Ok(Some(hold)) => State::Held(hold.into()),
            Ok(None) if self.previews() => State::Previewed,
            Ok(None) => return Ok(Examined::Cleared(Job { peers, ..self.job(work, &object, after) })),
            // Someone who may only read still gets the forecast.
            Err(error @ (ApiError::Forbidden(_) | ApiError::NoDryRun(_))) if self.is_planned() => {
                State::failed_by(&error)
            }
            Err(error) => return Err(error),
        };
        // No event would tell of a migration that came or went while we waited for the server.
        if self.peers_of(work) != peers {
            return Err(ApiError::Conflict);
        }
        let entries = if state == State::Previewed { &after } else { &metadata.managed_fields };
        let details = self.details(self.previews().then(|| case.preview(&change, transfers)), entries);
        // An entry that comes of age can end a hold, and no event tells of that.
        let due = self.definition.rules.next_due(&metadata.managed_fields, judged_at);
        let turn = if case.needs_retry(&state) { Turn::Retry } else { due.map_or(Turn::Idle, Turn::when) };
        let sighting = self.sight(kind, metadata, Verdict::Untouched);
        Ok(Examined::Settled(Sighting { turn, state, details, ..sighting }))
    }

    pub(super) fn job(&self, work: &Work, object: &Object, after: Vec<WireEntry>) -> Job {
        let Metadata { uid, resource_version, managed_fields: before, .. } = object.metadata.clone();
        let (id, kind, key) = (self.journal.new_id(), work.kind.id.clone(), work.ticket.key.clone());
        let step = Arc::new(Step { id, kind, key, uid, resource_version, before, after });
        Job {
            step,
            size: object.size(),
            examined_at: Instant::now(),
            peers: Vec::new(),
            undoes: Vec::new(),
            is_partial: false,
            note: None,
        }
    }

    /// Outcomes that need no request.
    fn refuse_unread(&self, work: &Work) -> Option<Sighting> {
        if work.kind.is_stopped() {
            return Some(Kind::stopped(work.uid));
        }
        let window = self.engine.settings.contested_window;
        let matters = work.came_back && !self.definition.rules.accepts(Acceptable::Contested);
        let until = self.ledger.lock().comebacks.contested_until(work.uid, window).filter(|_| matters)?;
        Some(Sighting::unread(work.uid, State::Held(holds::contested(window).into()), Turn::At(until)))
    }
}

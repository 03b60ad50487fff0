//! The write and its verification.

use std::time::Duration;

use super::{
    Migration,
    bucket::Charge,
    examine::{Examined, Job},
    kind::Kind,
    ledger::Work,
    pipeline::CONFLICT_TRIES,
    state::{Sighting, WriteOutcome},
};
use crate::{
    cluster::{ApiError, Write},
    journal::Attempt,
    object::{Metadata, Uid},
};

/// Behind a slow rate an examination can grow old, and a webhook may have come since.
const EXAMINATION_LIFE: Duration = Duration::from_secs(60);

impl Migration {
    /// `None` if the migration or the kind's attachment ended before the write went out.
    pub(super) async fn commit(&self, work: &mut Work, mut job: Job) -> Option<Result<Sighting, ApiError>> {
        let (kind, pace) = (work.kind.clone(), &self.engine.pace);
        let Some(permit) = self.stop.run_until_cancelled(kind.permit()).await? else {
            return Some(Ok(Kind::stopped(work.uid)));
        };
        let turn = async {
            pace.writes.spend(1).await;
            (pace.bytes.charge(job.size.unwrap_or_else(|| kind.likely_size())).await, pace.slot().await)
        };
        let (mut charge, _slot) = self.stop.run_until_cancelled(turn).await?;

        for _ in 0..CONFLICT_TRIES {
            self.stop
                .run_until_cancelled(async { tokio::join!(self.lookups_are_current(), self.engine.lease_holds()) })
                .await?;
            self.ledger.lock().scopes.get(&work.ticket.scope)?;
            if kind.is_stopped() {
                return Some(Ok(Kind::stopped(work.uid)));
            }
            // A revert has no step of its own. A migration's is closed early only if its object has moved on.
            let is_valid = self.is_still_valid(work, &job);
            let attempt = is_valid.then(|| self.journal.attempt(&job.step)).flatten();
            if is_valid && (attempt.is_some() || self.reverts()) {
                match self.write(work, &job, &mut charge).await {
                    Ok(stored) if kind.resource.model.same_ownership(&stored.managed_fields, &job.step.after) => {
                        kind.verified();
                        return Some(Ok(self.note_written(work, job, &stored)));
                    }
                    Ok(stored) => {
                        kind.mismatched(permit);
                        return Some(Ok(self.repair(work, &job.step.before, stored, attempt).await));
                    }
                    Err(error @ (ApiError::Network(_) | ApiError::Server(_))) => return Some(Err(error)),
                    Err(refusal) => {
                        attempt.into_iter().for_each(Attempt::refused);
                        if refusal != ApiError::Conflict {
                            return Some(Err(refusal));
                        }
                    }
                }
            }
            match self.stop.run_until_cancelled(self.examine_again(work)).await? {
                Ok(Examined::Cleared(again)) => job = again,
                Ok(Examined::Settled(sighting)) => return Some(Ok(sighting)),
                Err(error) => return Some(Err(error)),
            }
        }
        Some(Err(ApiError::Conflict))
    }

    fn is_still_valid(&self, work: &Work, job: &Job) -> bool {
        let namespace = work.ticket.key.namespace().unwrap_or_default();
        let is_fresh = job.examined_at.elapsed() < EXAMINATION_LIFE || !self.definition.spec.preflight;
        let is_still_ours = || {
            self.definition.reaches(&work.kind.resource.model, namespace)
                && self.peers_of(work).iter().all(|peer| job.peers.contains(peer))
        };
        is_fresh && (self.reverts() || is_still_ours())
    }

    async fn examine_again(&self, work: &mut Work) -> Result<Examined, ApiError> {
        let examined = self.examine_through_conflicts(work).await?;
        if let Examined::Cleared(job) = &examined
            && !self.reverts()
        {
            self.journal.record(std::slice::from_ref(&job.step)).await?;
        }
        Ok(examined)
    }

    async fn write(&self, work: &Work, job: &Job, charge: &mut Charge<'_>) -> Result<Metadata, ApiError> {
        let (step, bytes) = (&job.step, &self.engine.pace.bytes);
        let write = Write {
            resource: &work.kind.resource,
            key: &step.key,
            resource_version: &step.resource_version,
            entries: &step.after,
            has_entries: !step.before.is_empty(),
        };
        // With no read before it, only the whole answer tells what the write cost etcd.
        let error = match self.engine.cluster.write(write, job.size.is_none() && bytes.is_limited()).await {
            Ok(answer) => {
                answer.size().inspect(|size| work.kind.saw_size(*size));
                charge.used(answer.size());
                return Ok(answer.metadata);
            }
            Err(error) => error,
        };
        self.count(match error {
            ApiError::Conflict => WriteOutcome::Conflict,
            ApiError::NotFound => WriteOutcome::Gone,
            _ if error.is_refusal() => WriteOutcome::Denied,
            _ => WriteOutcome::Error,
        });
        if matches!(error, ApiError::Network(_)) {
            charge.used(None);
        }
        Err(error)
    }

    fn note_written(&self, work: &Work, job: Job, stored: &Metadata) -> Sighting {
        tracing::debug!(kind = %work.kind.id, object = %work.ticket.key, "written");
        if self.reverts() {
            self.count(WriteOutcome::Reverted);
            return self.note_reverted(work, stored, &job.undoes, job.is_partial, job.note);
        }
        self.count(WriteOutcome::Written);
        self.journal.confirm(&job.step);
        if work.came_back {
            self.ledger.lock().comebacks.note(Uid::of(&stored.uid), self.engine.settings.contested_window);
        }
        let kind = &work.kind.resource.model;
        self.sight(kind, stored, self.judge(kind, stored))
    }

    pub(super) fn count(&self, outcome: WriteOutcome) {
        *self.ledger.lock().writes.entry(outcome).or_default() += 1;
    }
}

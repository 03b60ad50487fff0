//! The write, its verification, and the repair if the server stored something else.

use std::time::Duration;

use super::{
    Migration,
    examine::{Examined, Job, same_ownership, stopped},
    ledger::Work,
    pace::Charge,
    pipeline::CONFLICT_TRIES,
    state::{Sighting, State, Turn, WriteOutcome},
};
use crate::{
    api::ObjectReason,
    backoff::Backoff,
    cluster::{ApiError, Metadata, Uid, Write},
    rewrite::{Entries, Finding, WireEntry},
};

/// Behind a slow rate an examination can grow old, and a webhook may have come since.
const EXAMINATION_LIFE: Duration = Duration::from_secs(60);
const REPAIR_TRIES: usize = 4;

impl Migration {
    /// `None` if the migration or the kind's attachment ended before the write went out.
    pub(super) async fn commit(&self, work: &mut Work, mut job: Job) -> Option<Result<Sighting, ApiError>> {
        let (kind, pace) = (work.kind.clone(), &self.engine.pace);
        let Some(permit) = self.stop.run_until_cancelled(kind.permit()).await? else {
            return Some(Ok(stopped(work.uid)));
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
                return Some(Ok(stopped(work.uid)));
            }
            if self.is_still_valid(work, &job) {
                match self.write(work, &job, &mut charge).await {
                    Ok(stored) if same_ownership(&stored.managed_fields, &job.step.after, &kind.resource.model) => {
                        kind.verified();
                        return Some(Ok(self.note_written(work, job, &stored)));
                    }
                    Ok(stored) => {
                        kind.mismatched(permit);
                        return Some(Ok(self.repair(work, &job, stored).await));
                    }
                    Err(ApiError::Conflict) => {}
                    Err(error) => return Some(Err(error)),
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
            self.definition.reaches(&work.kind.resource.model, namespace) && self.latest_rival(work) <= job.latest_rival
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
        // A step is closed early only if its object has moved on, so this is a conflict without the request.
        let was_in_doubt = self.journal.set_doubt(step, true).or(self.reverts().then_some(false));
        let was_in_doubt = was_in_doubt.ok_or(ApiError::Conflict)?;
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
            ApiError::Denied(_) | ApiError::Invalid(_) | ApiError::Forbidden(_) => WriteOutcome::Denied,
            _ => WriteOutcome::Error,
        });
        match error {
            ApiError::Network(_) => charge.used(None),
            ApiError::Server(_) => {}
            _ => _ = self.journal.set_doubt(step, was_in_doubt),
        }
        Err(error)
    }

    fn note_written(&self, work: &Work, job: Job, stored: &Metadata) -> Sighting {
        tracing::debug!(kind = %work.kind.id, object = %work.ticket.key, "written");
        if self.reverts() {
            self.count(WriteOutcome::Reverted);
            return self.note_reverted(work, stored, &job.undoes, job.note);
        }
        self.count(WriteOutcome::Written);
        self.journal.confirm(&job.step);
        if work.came_back {
            self.ledger.lock().note_comeback(Uid::of(&stored.uid), self.engine.settings.contested_window);
        }
        let kind = &work.kind.resource.model;
        self.sight(kind, stored, self.judge(kind, stored))
    }

    /// The object is parked afterwards: another try would only do the same again.
    async fn repair(&self, work: &Work, job: &Job, mut stored: Metadata) -> Sighting {
        self.count(WriteOutcome::Mismatch);
        // The events of the repair must not pass for the write's.
        self.journal.set_doubt(&job.step, false);
        let (kind, before) = (&work.kind.resource.model, &job.step.before);
        // Where entries at an old version caused the wipe, the server won't take them back as they were.
        let relabelled = Entries::parse(before).map(|before| kind.relabel_where(&before, |_| true).to_wire());
        let what_happened = if same_ownership(&stored.managed_fields, before, kind) {
            "the server ignored the new entries, and nothing changed"
        } else if self.put_back(work, &mut stored, before).await {
            "the server did not store the entries as sent, so the previous ones were put back"
        } else if let Some(relabelled) = relabelled.ok().filter(|relabelled| !same_ownership(relabelled, before, kind))
            && self.put_back(work, &mut stored, &relabelled).await
        {
            "the server did not store the entries as sent, so the previous ones were put back, at the current version"
        } else {
            "the server did not store the entries as sent, nor take the previous ones back; a revert restores them"
        };
        self.journal.set_doubt(&job.step, stored.managed_fields.is_empty());
        let cure = "Look for a mutating or conversion webhook at fault, entries at an old version or an object near 1.5 MiB, and keep spec.preflight on";
        let finding = Finding::new(ObjectReason::WriteMismatch, format!("{what_happened}. {cure}."));
        tracing::error!(kind = %work.kind.id, object = %work.ticket.key, "{}", finding.message);
        Sighting { turn: Turn::Parked, ..Sighting::of(&stored, State::Failed(finding.into())) }
    }

    async fn put_back(&self, work: &Work, stored: &mut Metadata, entries: &[WireEntry]) -> bool {
        let (cluster, resource, key) = (&self.engine.cluster, &*work.kind.resource, &work.ticket.key);
        let mut backoff = Backoff::default();
        for _ in 0..REPAIR_TRIES {
            let has_entries = !stored.managed_fields.is_empty();
            let write = Write { resource, key, resource_version: &stored.resource_version, entries, has_entries };
            match cluster.write(write, false).await {
                Ok(answer) => {
                    *stored = answer.metadata;
                    return same_ownership(&stored.managed_fields, entries, &resource.model);
                }
                // Go on only if the other writer left no claim that we would overwrite.
                Err(ApiError::Conflict) => match cluster.read(resource, key, false).await.map(|object| object.metadata)
                {
                    Ok(now) if now.uid == stored.uid && now.managed_fields == stored.managed_fields => *stored = now,
                    _ => return false,
                },
                Err(error) if error.is_transient() => tokio::time::sleep(backoff.next()).await,
                Err(_) => return false,
            }
        }
        false
    }

    fn count(&self, outcome: WriteOutcome) {
        *self.ledger.lock().writes.entry(outcome).or_default() += 1;
    }
}

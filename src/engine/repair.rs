//! Puts the previous entries back when the server has stored something other than what we sent.

use super::{
    Migration,
    ledger::Work,
    state::{Sighting, State, Turn, WriteOutcome},
};
use crate::{
    api::ObjectReason,
    backoff::Backoff,
    cluster::{ApiError, Write},
    journal::Attempt,
    object::Metadata,
    rewrite::{Entries, Finding, WireEntry},
};

const REPAIR_TRIES: usize = 4;

impl Migration {
    /// The object is parked afterwards: another try would only do the same again.
    pub(super) async fn repair(
        &self,
        work: &Work,
        before: &[WireEntry],
        mut stored: Metadata,
        attempt: Option<Attempt<'_>>,
    ) -> Sighting {
        self.count(WriteOutcome::Mismatch);
        attempt.iter().for_each(Attempt::went_wrong);
        let kind = &work.kind.resource.model;
        // Where entries at an old version caused the wipe, the server won't take them back as they were.
        let relabelled = Entries::parse(before).map(|before| kind.relabel_where(&before, |_| true).to_wire());
        let what_happened = if kind.same_ownership(&stored.managed_fields, before) {
            "the server ignored the new entries, and nothing changed"
        } else if self.put_back(work, &mut stored, before).await {
            "the server did not store the entries as sent, so the previous ones were put back"
        } else if let Some(relabelled) = relabelled.ok().filter(|relabelled| !kind.same_ownership(relabelled, before))
            && self.put_back(work, &mut stored, &relabelled).await
        {
            "the server did not store the entries as sent, so the previous ones were put back, at the current version"
        } else {
            "the server did not store the entries as sent, nor take the previous ones back; a revert restores them"
        };
        if let Some(attempt) = attempt.filter(|_| stored.managed_fields.is_empty()) {
            attempt.erased_entries();
        }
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
                    return resource.model.same_ownership(&stored.managed_fields, entries);
                }
                // Go on only if the other writer left no claim that we would overwrite.
                Err(ApiError::Conflict) => match cluster.read(resource, key, false).await.map(|object| object.metadata)
                {
                    Ok(now) if now.uid == stored.uid && now.managed_fields == stored.managed_fields => *stored = now,
                    _ => return false,
                },
                Err(error) if error.is_transient() => tokio::time::sleep(error.delay(&mut backoff)).await,
                Err(_) => return false,
            }
        }
        false
    }
}

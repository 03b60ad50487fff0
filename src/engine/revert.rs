//! A revert takes its objects from the journal, and then shares the migration's way to the server.

use std::sync::Arc;

use super::{
    Migration, Preview,
    backlog::{ScopeId, Ticket},
    examine::{Examined, Job},
    kind::Kind,
    ledger::Work,
    state::{Sighting, State, Turn},
};
use crate::{
    api::{ObjectReason, SKIP_ANNOTATION, Target},
    cluster::ApiError,
    fieldset::{FieldSet, Path},
    journal::{History, OpenStep, StepId},
    object::{Metadata, Object, Uid},
    rewrite::{Entries, Finding, KindModel, holds},
    text,
};

impl Migration {
    pub(super) fn journalled_kinds(&self) -> Vec<Target> {
        let kinds = self.history.get().map(History::open_kinds).unwrap_or_default();
        kinds.into_iter().map(|kind| Target { group: kind.group, kind: kind.kind, ..Default::default() }).collect()
    }

    pub(super) fn admit_journalled(&self, kind: Arc<Kind>) -> ScopeId {
        let objects = self.history.get().map(|history| history.open_objects(&kind.id, |_| true)).unwrap_or_default();
        let mut ledger = self.ledger.lock();
        let scope = ledger.add_scope(kind);
        for (key, uid) in objects {
            // A kind is attached anew when its CRD changes. Undoing again could undo another migration's work.
            let (state, turn) = if ledger.reverted.contains(&uid) {
                (State::Clean, Turn::Idle)
            } else {
                (State::Pending, Turn::Queued)
            };
            ledger.see(Ticket { scope, key }, Sighting::unread(uid, state, turn), false);
        }
        ledger.end_list(scope);
        ledger.scopes.entry(scope).and_modify(|scope| scope.watching = true);
        self.work_arrived.notify_one();
        scope
    }

    pub(super) async fn examine_revert(&self, work: &Work) -> Result<Examined, ApiError> {
        let object = self.engine.cluster.read(&work.kind.resource, &work.ticket.key, true).await?;
        let metadata = &object.metadata;
        let settled = |state, preview, entries| {
            // A revert has no watch to tell it that an object was mended.
            let turn = if matches!(state, State::Held(_)) { Turn::Retry } else { Turn::Idle };
            let details = self.details(preview, entries);
            Ok(Examined::Settled(Sighting { turn, details, ..Sighting::of(metadata, state) }))
        };
        // An object that was made anew under the same name has none.
        let steps = self.history.get().map(|history| history.open_steps(&metadata.uid)).unwrap_or_default();
        if steps.is_empty() {
            return Ok(Examined::Settled(Sighting::gone()));
        }
        if metadata.is_skipped() {
            let message =
                format!("it is annotated {SKIP_ANNOTATION}, so it was left alone. Remove that, and revert again.");
            return settled(
                State::Noted(Finding::new(ObjectReason::Skipped, message).into()),
                None,
                &metadata.managed_fields,
            );
        }
        let undoes: Vec<_> = steps.iter().map(|open| open.step.id).collect();
        let (after, note) = match undo_all(&steps, &object, &work.kind.resource.model) {
            Ok((Some(after), note)) => (after.to_wire(), note),
            Ok((None, note)) if self.previews() => {
                return settled(done_with(note), None, &metadata.managed_fields);
            }
            Ok((None, note)) => return Ok(Examined::Settled(self.note_reverted(work, metadata, &undoes, note))),
            Err(hold) => return settled(State::Held(hold.into()), None, &metadata.managed_fields),
        };
        match self.preflight(&work.kind, &object, &after).await? {
            Some(hold) => settled(State::Held(hold.into()), None, &metadata.managed_fields),
            None if self.previews() => settled(
                State::Previewed,
                Some(Preview { effects: Some(Vec::new()), note, ..Default::default() }),
                &after,
            ),
            None => Ok(Examined::Cleared(Job { undoes, note, ..self.job(work, &object, after) })),
        }
    }

    pub(super) fn note_reverted(
        &self,
        work: &Work,
        object: &Metadata,
        steps: &[StepId],
        note: Option<Finding>,
    ) -> Sighting {
        self.journal.reverted(Uid::of(&object.uid), &work.kind.id, steps);
        self.ledger.lock().reverted.insert(Uid::of(&object.uid));
        // A revert records no steps for its marks to ride on.
        if self.journal.unsaved_marks() >= self.engine.pace.batch {
            self.journal_due.notify_one();
        }
        if let Some(note) = &note {
            tracing::info!(kind = %work.kind.id, object = %work.ticket.key, "{}", note.message);
        }
        Sighting::of(object, done_with(note))
    }
}

fn done_with(note: Option<Finding>) -> State {
    note.map_or(State::Clean, |note| State::Noted(note.into()))
}

/// The entries to write, unless the object has them already, and what there is to say about them.
fn undo_all(
    steps: &[OpenStep],
    object: &Object,
    kind: &KindModel,
) -> Result<(Option<Entries>, Option<Finding>), Finding> {
    let current = Entries::parse(&object.metadata.managed_fields)?;
    let values = object.values();
    // A path of another version can't be looked up in ours, and gets the benefit of the doubt.
    let exists =
        |path: &Path| path.value_in(&values).is_some() || kind.current_schema().is_some_and(|schema| !schema.has(path));
    let (mut entries, mut later, mut pruned) = (current.clone(), current.clone(), FieldSet::default());
    for OpenStep { step, confirmed } in steps.iter().rev() {
        let change = step.change().ok_or_else(|| holds::unreadable("a manager in the journal"))?;
        if *confirmed || change.took_effect(&later) {
            let undone = change.undo(&entries, exists);
            (entries, pruned) = (undone.entries, pruned.union(&undone.pruned));
        }
        later = change.before;
    }
    let is_stale = entries.not_in(&current).any(|entry| kind.is_stale(&entry.api_version));
    if is_stale {
        entries = kind.relabel_where(&entries, |entry| kind.is_stale(&entry.api_version));
    }
    let note = if !pruned.is_empty() {
        let paths = text::some_of(pruned.roots(), usize::MAX);
        let message = format!("these were removed meanwhile, and a revert restores ownership but no value: {paths}");
        Some(Finding { reason: ObjectReason::FieldsPruned, message })
    } else {
        let message =
            format!("the server no longer has the version of some old entries, so they are at {}.", kind.api_version);
        is_stale.then(|| Finding::new(ObjectReason::Relabelled, message))
    };
    match entries.same_ownership(&current, None) {
        true => Ok((None, note)),
        false if entries.is_empty() => Err(holds::erases_tracking()),
        false => Ok((Some(entries), note)),
    }
}

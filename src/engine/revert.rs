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
    fieldset::Path,
    journal::{History, OpenStep, StepId},
    object::{Metadata, Object, Uid},
    rewrite::{Entries, Finding, Flaw, JournalledChange, KindModel, Reversal, holds},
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
        let Some(history) = self.history.get() else { return Ok(Examined::Settled(Sighting::gone())) };
        let mut steps = history.open_steps(&metadata.uid);
        steps.retain(|open| !self.ledger.lock().undone_steps.contains(&open.step.id));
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
        let others = self.other_journals.open_steps(history, metadata).await?;
        let Reversal { entries, undone, note } = match reversal(&steps, &others, &object, &work.kind.resource.model) {
            Ok(reversal) => reversal,
            Err(hold) => return settled(State::Held(hold.into()), None, &metadata.managed_fields),
        };
        let undoes: Vec<_> = steps.iter().rev().take(undone).map(|open| open.step.id).collect();
        let is_partial = undone < steps.len();
        let after = match entries {
            Some(after) => after.to_wire(),
            None if self.previews() => return settled(done_with(note), None, &metadata.managed_fields),
            None => return Ok(Examined::Settled(self.note_reverted(work, metadata, &undoes, is_partial, note))),
        };
        match self.preflight(&work.kind, &object, &after).await? {
            Some(hold) => settled(State::Held(hold.into()), None, &metadata.managed_fields),
            None if self.previews() => settled(
                State::Previewed,
                Some(Preview { effects: Some(Vec::new()), note, ..Default::default() }),
                &after,
            ),
            None => Ok(Examined::Cleared(Job { undoes, is_partial, note, ..self.job(work, &object, after) })),
        }
    }

    pub(super) fn note_reverted(
        &self,
        work: &Work,
        object: &Metadata,
        steps: &[StepId],
        is_partial: bool,
        note: Option<Finding>,
    ) -> Sighting {
        self.journal.close(steps);
        // A revert records no steps for its marks to ride on.
        if self.journal.unsaved_marks() >= self.engine.pace.batch {
            self.journal_due.notify_one();
        }
        if let Some(note) = &note {
            tracing::info!(kind = %work.kind.id, object = %work.ticket.key, "{}", note.message);
        }
        if is_partial {
            self.ledger.lock().undone_steps.extend(steps);
            return Sighting::of(object, State::Pending);
        }
        self.journal.reverted(Uid::of(&object.uid), &work.kind.id);
        self.ledger.lock().reverted.insert(Uid::of(&object.uid));
        Sighting::of(object, done_with(note))
    }
}

fn done_with(note: Option<Finding>) -> State {
    note.map_or(State::Clean, |note| State::Noted(note.into()))
}

fn reversal(
    own: &[OpenStep],
    others: &[(String, OpenStep)],
    object: &Object,
    kind: &KindModel,
) -> Result<Reversal, Finding> {
    let current = Entries::parse(&object.metadata.managed_fields)?;
    let values = object.values();
    // A path of another version can't be looked up in ours, and gets the benefit of the doubt.
    let exists =
        |path: &Path| path.value_in(&values).is_some() || kind.current_schema().is_some_and(|schema| !schema.has(path));
    let others = others.iter().map(|(name, open)| (Some(name.as_str()), open));
    let mut steps: Vec<_> = own.iter().map(|open| (None, open)).chain(others).collect();
    steps.sort_by_key(|(_, open)| (open.step.resource_version.parse::<u64>().unwrap_or_default(), open.confirmed));
    let mut history = Vec::new();
    for (by_other, OpenStep { step, confirmed }) in steps {
        let change = step.change().ok_or_else(|| holds::unreadable("a manager in the journal", Flaw::FieldSet))?;
        history.push(JournalledChange { change, confirmed: *confirmed, by_other });
    }
    Reversal::new(&history, &current, object.metadata.asks_flux_to_merge(), exists, kind)
}

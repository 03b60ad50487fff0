//! The task of reverting an object from the journal.

use std::collections::HashSet;

use super::{Assignment, Prepared, Task};
use crate::{
    api::Notice,
    cluster::ApiError,
    common::{check::Check, sync::Lock},
    engine::{
        context::Context,
        tracker::{Next, Observation, WriteOutcome},
    },
    migration::{
        ownership::JournalledRewrite,
        plan::{Recheck, RevertPlan, State},
    },
    object::{Metadata, Uid},
    ssa::Unreadable,
    store::{Histories, History, IntentId, OpenIntent},
};

pub struct Reverting<'a> {
    context: &'a Context,
    history: &'a History,
    /// The intents that are undone on objects which have older ones left. `history` still shows them as open.
    undone: Lock<HashSet<IntentId>>,
}

/// What a revert's write achieves.
pub struct Undo {
    intents: Vec<IntentId>,
    /// Older intents stay open, to be undone after another migration's.
    is_partial: bool,
    note: Option<Notice>,
}

impl<'a> Reverting<'a> {
    pub fn new(context: &'a Context, history: &'a History) -> Self {
        Self { context, history, undone: Lock::default() }
    }
}

impl Task for Reverting<'_> {
    type Basis = Undo;
    const WRITTEN: WriteOutcome = WriteOutcome::Reverted;

    async fn read(&self, Assignment { job, kind }: &mut Assignment) -> Result<Option<Prepared<Undo>>, ApiError> {
        let object = self.context.engine.cluster.read(&kind.resource, &job.key.object, true).await?;
        let mut own = self.history.open_intents(&object.metadata.uid);
        own.retain(|open| !self.undone.lock().contains(&open.intent.id));
        // An object that was made anew under the same name has another UID, and so no intents.
        if own.is_empty() {
            return Ok(None);
        }
        let migration = self.context.planner().migration.clone();
        let journals = self.context.engine.journals.for_revert(&migration.name, &object.metadata).await?;
        self.context.note_other_journals(Histories::why_unread(Ok(&journals)));
        let others = journals.open_intents(&object.metadata);
        let plan = RevertPlan::new(migration, &kind.resource.model, &object, changes(&own, &others));
        let (undone, note) = plan.reversal().map_or((0, None), |reversal| (reversal.undone, reversal.note.clone()));
        let intents = own.iter().rev().take(undone).map(|open| open.intent.id).collect();
        Ok(Some(Prepared {
            object,
            plan: Box::new(plan),
            basis: Undo { intents, is_partial: undone < own.len(), note },
        }))
    }

    /// A later migration's write would change the object, which the write's guard notices.
    fn is_current(&self, _: &Assignment, _: &Undo) -> bool {
        true
    }

    fn done(
        &self,
        work: &Assignment,
        Undo { intents, is_partial, note }: Undo,
        object: &Metadata,
        _: &Check,
    ) -> Observation {
        self.context.journal.close(&intents);
        if let Some(note) = &note {
            tracing::info!(kind = %work.kind.id, object = %work.job.key.object, "{}", note.message);
        }
        let next = if is_partial {
            self.undone.lock().extend(intents);
            Next::Queue(None)
        } else {
            self.context.journal.reverted(Uid::of(&object.uid), &work.kind.id);
            note.map_or(Next::Forget, |note| Next::Leave(State::Noted(note.into()).into(), Recheck::Never))
        };
        Observation::new(self.context.version_of(&work.kind.resource.model, object), next)
    }
}

/// This migration's changes to an object and the other migrations', oldest first.
fn changes<'a>(
    own: &[OpenIntent],
    others: &'a [(String, OpenIntent)],
) -> Result<Vec<JournalledRewrite<'a>>, Unreadable> {
    let others = others.iter().map(|(name, open)| (Some(name.as_str()), open));
    let mut all: Vec<_> = own.iter().map(|open| (None, open)).chain(others).collect();
    all.sort_by_key(|(_, open)| (open.intent.resource_version.parse::<u64>().unwrap_or_default(), open.confirmed));
    let rewrite = |(by_other, OpenIntent { intent, confirmed }): (_, &OpenIntent)| {
        let in_journal =
            |entry: Unreadable| Unreadable { manager: format!("{} in the journal", entry.manager), ..entry };
        Ok(JournalledRewrite { rewrite: intent.rewrite().map_err(in_journal)?, confirmed: *confirmed, by_other })
    };
    all.into_iter().map(rewrite).collect()
}

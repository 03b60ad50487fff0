//! A run's reads and writes of the journal that it can't do without. It waits for them, and says why.

use std::sync::Arc;

use tokio::time::sleep;

use super::context::{Context, Message};
use crate::{
    api::{Blocker, Notice, ObjectReason, Reason},
    cluster::ApiError,
    engine::report::{JournalContents, Row},
    migration::plan::State,
    object::ObjectKey,
    ssa::KindModel,
    store::History,
};

/// The state in which a record that can't be read is reported: it fails a revert, and is only a note otherwise.
type UnreadableAs = fn(Arc<Notice>) -> State;

#[derive(Clone, Copy)]
pub enum Storage {
    Journal,
    Backups,
}

pub async fn open(context: &Context, unreadable_as: UnreadableAs) -> History {
    let name = context.planner().migration.name.clone();
    let history = retry(context, Storage::Journal, "read the journal", || context.engine.store.history(&name)).await;
    load(context, &history, unreadable_as);
    history
}

/// For a preview, which needs the journal only to know what was migrated before.
pub async fn try_to_open(context: &Context) -> Option<History> {
    let history = context.engine.store.history(&context.planner().migration.name).await;
    match &history {
        Ok(history) => load(context, history, State::Noted),
        Err(error) => {
            context.send(Message::JournalOpened(JournalContents {
                read_error: Some(error.to_string()),
                ..Default::default()
            }));
        }
    }
    history.ok()
}

/// Tries until it works, and shows the error as a blocker meanwhile. `doing` completes "Can't ...".
pub async fn retry<T, F>(context: &Context, storage: Storage, doing: &str, attempt: impl Fn() -> F) -> T
where
    F: Future<Output = Result<T, ApiError>>,
{
    let mut failures = 0;
    loop {
        let error = match attempt().await {
            Ok(value) if failures == 0 => return value,
            Ok(value) => {
                context.send(Message::JournalBlocked(None));
                return value;
            }
            Err(error) => error,
        };
        let Blocker { reason, message } =
            error.blocker(&format!("{doing} in namespace {}", context.engine.store.namespace()));
        let reason = match storage {
            _ if error.is_transient() => reason,
            Storage::Journal => reason.min(Reason::JournalUnavailable),
            Storage::Backups => Reason::BackupUnavailable,
        };
        context.send(Message::JournalBlocked(Some(Blocker::new(reason, message))));
        sleep(error.delay(failures)).await;
        failures = failures.saturating_add(1);
    }
}

fn load(context: &Context, history: &History, unreadable_as: UnreadableAs) {
    let namespace = context.engine.store.namespace();
    let kind = KindModel::by_name("", "ConfigMap", "v1");
    let unreadable = history.unreadable.iter().map(|(name, error)| {
        let notice = Notice::new(ObjectReason::UnreadableRecord, format!("this journal record {error}."));
        tracing::warn!(record = name, "{}", notice.message);
        Row::new(&kind, ObjectKey::new(namespace, name), unreadable_as(notice.into()).into(), Vec::new())
    });
    context.send(Message::JournalOpened(JournalContents {
        namespace: namespace.into(),
        kinds: history.open_kinds(),
        places_to_follow: history.places_to_follow(),
        missing_intents: context.journal.load(history),
        unreadable_records: unreadable.collect(),
        read_error: None,
    }));
}

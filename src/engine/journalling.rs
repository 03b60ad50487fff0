//! No object is written without the journal, so a migration waits for it and says why.

use tokio::time::sleep;

use super::Migration;
use crate::{
    api::{ObjectReason, Reason},
    backoff::Backoff,
    cluster::{ApiError, Obstacle},
    rewrite::Finding,
};

impl Migration {
    pub(super) async fn open_journal(&self) {
        let read = || self.engine.store.history(&self.definition.name);
        let history = match self.journal.store() {
            _ if self.reverts() => self.insist("read the journal", read).await,
            Some(_) if !self.previews() => self.insist("read the journal", read).await,
            // A preview wants only the count from it.
            Some(_) => match read().await {
                Ok(history) => history,
                Err(error) => return self.ledger.lock().journal_unread = Some(error),
            },
            None => return,
        };
        let missing_steps = self.journal.load(&history);
        self.ledger.lock().missing_steps = missing_steps;
        for (name, error) in &history.unreadable {
            let finding = Finding::new(ObjectReason::UnreadableRecord, format!("this journal record {error}."));
            tracing::warn!(record = name, "{}", finding.message);
            self.ledger.lock().unreadable_records.push((name.clone(), finding));
        }
        if self.reverts() {
            self.history.set(history).ok();
        }
    }

    /// Tries until the journal answers, and shows why it doesn't meanwhile.
    pub(super) async fn insist<T, F>(&self, doing: &str, attempt: impl Fn() -> F) -> T
    where
        F: Future<Output = Result<T, ApiError>>,
    {
        let mut backoff = Backoff::default();
        loop {
            let result = attempt().await;
            let obstacle = result.as_ref().err().map(|error| self.journal_obstacle(doing, error));
            if std::mem::replace(&mut self.ledger.lock().journal_obstacle, obstacle.clone()) != obstacle {
                self.report_now();
            }
            match result {
                Ok(value) => return value,
                Err(error) => sleep(error.delay(&mut backoff)).await,
            }
        }
    }

    fn journal_obstacle(&self, doing: &str, error: &ApiError) -> Obstacle {
        let Obstacle { reason, message } =
            error.obstacle(&format!("{doing} in namespace {}", self.engine.store.namespace()));
        let reason = if error.is_transient() { reason } else { reason.min(Reason::JournalUnavailable) };
        let way_round = if self.reverts() {
            ""
        } else {
            "; --state-namespace chooses another, and --no-journal goes on with no undo"
        };
        Obstacle::new(reason, format!("{message} Writes are stopped until it works{way_round}."))
    }
}

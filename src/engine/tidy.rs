//! Looks after the journal between bouts of work: saves the last marks, and compacts it.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    time::Duration,
};

use tokio::time::{sleep, timeout};

use super::{Migration, ledger::Ledger, pipeline::RECORD_INTERVAL};
use crate::{backoff::Backoff, cluster::ApiError, journal::History, object::Uid};

/// Fewer marks than this can wait a moment for another record to ride on.
const MARKS_WORTH_A_RECORD: usize = 100;
/// For a migration that is never idle.
const LONGEST_UNSAVED: Duration = Duration::from_secs(30);

impl Migration {
    /// In a bulk run marks ride on the next record instead, and the backlog's reader calls this when it runs out.
    pub(super) fn tidy_if_idle(&self, ledger: &Ledger) {
        if ledger.is_idle() {
            self.journal_due.notify_one();
        }
    }

    pub(super) async fn keep_journal_tidy(&self) {
        let mut backoff = Backoff::default();
        while !self.previews() {
            timeout(LONGEST_UNSAVED, self.journal_due.notified()).await.ok();
            if (1..MARKS_WORTH_A_RECORD).contains(&self.journal.unsaved_marks()) {
                sleep(RECORD_INTERVAL).await;
            }
            if self.journal.unsaved_marks() > 0 {
                let saved = self.save_marks().await;
                self.report_now();
                if !saved {
                    sleep(backoff.next()).await;
                    self.journal_due.notify_one();
                    continue;
                }
                backoff = Backoff::default();
            }
            self.compact_if_due().await;
        }
    }

    /// A migration's marks only spare a later run some work. A revert is not finished without its own.
    pub(super) async fn save_marks(&self) -> bool {
        let result = self.journal.save_marks().await;
        let mut ledger = self.ledger.lock();
        if let Some(error) = result.as_ref().err().filter(|_| ledger.marks_failing.is_none()) {
            tracing::warn!("can't note finished writes in the journal: {error}");
        }
        ledger.marks_failing = result.clone().err();
        result.is_ok()
    }

    pub async fn compact_if_due(&self) {
        let is_scanned = self.ledger.lock().scopes.values().all(|scope| scope.listed_once);
        let Some(store) =
            self.journal.store().filter(|_| is_scanned && !self.previews() && self.journal.wants_compaction())
        else {
            return;
        };
        let result = async {
            let history = store.history(&self.definition.name).await?;
            let gone = self.find_gone(&history).await?;
            store.compact(&self.definition.name, history, &gone).await
        };
        let size = result.await.inspect_err(|error| tracing::warn!("can't compact the journal: {error}"));
        self.journal.compacted(size.ok());
    }

    /// An object that we don't see may only be out of scope, so its namespace is listed to make sure.
    async fn find_gone(&self, history: &History) -> Result<HashSet<Uid>, ApiError> {
        let kinds: BTreeMap<_, _> =
            self.ledger.lock().scopes.values().map(|scope| (scope.kind.id.clone(), scope.kind.clone())).collect();
        let (mut gone, unmarked) = (HashSet::new(), self.journal.unmarked_in(history));
        for kind in kinds.values() {
            let is_seen = |uid| self.ledger.lock().scopes.values().any(|scope| scope.members.contains_key(&uid));
            let unseen = history.open_objects(&kind.id, |uid| !is_seen(uid) && !unmarked.contains(&uid));
            for namespace in unseen.iter().map(|(key, _)| key.namespace()).collect::<BTreeSet<_>>() {
                let mut missing: HashSet<_> =
                    unseen.iter().filter(|(key, _)| key.namespace() == namespace).map(|(_, uid)| *uid).collect();
                let collection = kind.resource.collection(namespace);
                match self.engine.cluster.scan(&collection, |object| _ = missing.remove(&Uid::of(&object.uid))).await {
                    Ok(_) => gone.extend(missing),
                    Err(ApiError::Forbidden(_)) => {}
                    Err(error) => return Err(error),
                }
            }
        }
        Ok(gone)
    }
}

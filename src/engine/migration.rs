//! One generation of one migration, from its start until it is stopped.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use tokio::{
    sync::{Notify, watch},
    time::sleep,
};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::{Definition, Duty, Engine, backlog::Ticket, ledger::Ledger, scopes::Lookups, state::Sighting};
use crate::{
    api::Mode,
    journal::{History, OtherJournals, Recorder, Totals},
    sync::Lock,
};

/// How often observers hear of a change of counts alone.
const REPORT_INTERVAL: Duration = Duration::from_secs(1);

/// Work that is over within this time, such as a lone late object, is reported only by its result.
const QUIET_WORK: Duration = Duration::from_millis(400);

pub struct Migration {
    pub definition: Arc<Definition>,
    pub(super) engine: Arc<Engine>,
    pub(super) ledger: Lock<Ledger>,
    pub(super) journal: Recorder,
    /// What a revert undoes.
    pub(super) history: OnceLock<History>,
    pub(super) other_journals: OtherJournals,
    pub(super) lookups: watch::Sender<Lookups>,
    pub(super) work_arrived: Notify,
    pub(super) journal_due: Notify,
    pub(super) stop: CancellationToken,
    changed: Notify,
    maybe_settled: Notify,
}

impl Migration {
    pub fn new(engine: Arc<Engine>, definition: Arc<Definition>, totals: Totals) -> Arc<Self> {
        let store = engine.settings.keeps_journal.then(|| engine.store.clone());
        Arc::new(Self {
            journal: Recorder::new(store, &definition.name, totals),
            other_journals: OtherJournals::new(engine.store.clone(), &definition.name),
            definition,
            engine,
            ledger: Lock::default(),
            history: OnceLock::new(),
            lookups: watch::Sender::default(),
            work_arrived: Notify::new(),
            journal_due: Notify::new(),
            stop: CancellationToken::new(),
            changed: Notify::new(),
            maybe_settled: Notify::new(),
        })
    }

    /// Returns after `stop`, once the writes in flight are done and noted.
    pub async fn run(self: Arc<Self>) {
        let span = tracing::info_span!("migration", name = self.definition.name);
        async {
            if self.stop.run_until_cancelled(self.open_journal()).await.is_none() {
                return;
            }
            let helpers = async { tokio::join!(self.follow_targets(), self.follow_roster(), self.keep_journal_tidy()) };
            tokio::join!(self.stop.run_until_cancelled(helpers), self.work());
            if !self.previews() {
                self.journal.abandon_unwritten();
                self.save_marks().await;
            }
        }
        .instrument(span)
        .await;
    }

    pub fn stop(&self) {
        self.stop.cancel();
    }

    /// Waits until there may be progress to report. For one observer.
    pub async fn next_report(&self) {
        let mut interval = std::pin::pin!(sleep(REPORT_INTERVAL));
        self.changed.notified().await;
        tokio::select! {
            _ = async { tokio::join!(&mut interval, sleep(QUIET_WORK)) } => {}
            () = self.maybe_settled.notified() => {}
        }
        // Lets a burst of events pass, and bounds how often a busy migration is summed up.
        sleep(Duration::from_millis(10)).await;
    }

    pub(super) fn previews(&self) -> bool {
        self.definition.spec.mode == Mode::DryRun || self.is_planned()
    }

    pub(super) fn is_planned(&self) -> bool {
        matches!(self.engine.settings.duty, Duty::Plan { .. })
    }

    pub(super) fn reverts(&self) -> bool {
        self.definition.spec.mode == Mode::Revert
    }

    pub(super) fn report_soon(&self) {
        self.changed.notify_one();
    }

    pub(super) fn report_now(&self) {
        self.changed.notify_one();
        self.maybe_settled.notify_one();
    }

    pub(super) fn finish(&self, ticket: Ticket, result: Sighting) {
        let mut ledger = self.ledger.lock();
        let changed = ledger.finish(ticket, result);
        match changed {
            true if ledger.is_idle() => self.report_now(),
            true => self.report_soon(),
            false => {}
        }
        self.work_arrived.notify_one();
    }
}

//! Three stages that run side by side: examine, journal in batches, and write.

use std::{pin::pin, time::Duration};

use futures::{StreamExt, stream};
use tokio::{
    sync::mpsc,
    time::{Instant, sleep_until, timeout},
};

use super::{
    Migration,
    examine::{Examined, Job},
    ledger::Work,
    state::{Sighting, State, Turn},
};
use crate::{cluster::ApiError, rewrite::WireEntry};

/// How often an object is read again at once when someone else wrote first. After that it backs off.
pub(super) const CONFLICT_TRIES: usize = 5;
/// An error that may pass is not reported until it has lasted this many tries.
const QUIET_TRIES: u8 = 4;
/// A trickle of objects makes at most one record in this time.
pub(super) const RECORD_INTERVAL: Duration = Duration::from_millis(200);
/// A batch is stored, full or not, when nothing has joined it for this long.
const LONGEST_LULL: Duration = Duration::from_secs(2);
/// Or when it is this old.
const LONGEST_GATHERING: Duration = Duration::from_secs(30);
/// Bounds the memory of a batch whose objects have very many fields.
const BATCH_BYTES: usize = 2 << 20;

type Cleared = (Work, Job);

impl Migration {
    /// Ends after a stop, when the writes in flight are done.
    pub(super) async fn work(&self) {
        let (to_journal, examined) = mpsc::channel(1);
        let (to_writers, journalled) = mpsc::channel(1);
        let before_writing =
            async { tokio::join!(self.examine_all(to_journal), self.journal_all(examined, to_writers)) };
        tokio::join!(self.stop.run_until_cancelled(before_writing), self.write_all(journalled));
    }

    async fn examine_all(&self, to_journal: mpsc::Sender<Cleared>) {
        let backlog = stream::repeat(()).then(|()| self.next_work());
        let examine = async |mut work: Work| {
            let pace = &self.engine.pace;
            pace.examinations.take(1).await;
            let slot = pace.slot().await;
            let examined = self.examine_through_conflicts(&mut work).await;
            drop(slot);
            match examined {
                Ok(Examined::Cleared(job)) => {
                    // Without a read there was no request to learn from.
                    if job.size.is_some() {
                        pace.note(None);
                    }
                    to_journal.send((work, job)).await.ok();
                }
                Ok(Examined::Settled(sighting)) => self.conclude(work, Ok(sighting)),
                Err(error) => self.conclude(work, Err(error)),
            }
        };
        backlog.for_each_concurrent(self.engine.settings.concurrency, examine).await;
    }

    pub(super) async fn examine_through_conflicts(&self, work: &mut Work) -> Result<Examined, ApiError> {
        for _ in 1..CONFLICT_TRIES {
            match self.examine(work).await {
                Err(ApiError::Conflict) => {}
                result => return result,
            }
        }
        self.examine(work).await
    }

    async fn next_work(&self) -> Work {
        loop {
            let next_due = {
                let mut ledger = self.ledger.lock();
                let had_tickets = ledger.backlog.queued() > 0;
                match ledger.take_work(Instant::now()) {
                    Some(work) => return work,
                    None if had_tickets => self.report_soon(),
                    None => {}
                }
                self.tidy_if_idle(&ledger);
                ledger.backlog.next_due()
            };
            tokio::select! {
                () = self.work_arrived.notified() => {}
                () = sleep_until(next_due.unwrap_or_else(Instant::now)), if next_due.is_some() => {}
            }
        }
    }

    async fn journal_all(&self, mut examined: mpsc::Receiver<Cleared>, to_writers: mpsc::Sender<Vec<Cleared>>) {
        let mut next_record = Instant::now();
        // Waiting for room first keeps examinations no more than one batch ahead of the writes.
        while let Ok(room) = to_writers.reserve().await {
            let Some(first) = examined.recv().await else { return };
            let mut batch = vec![first];
            if !self.reverts() {
                if self.journal.store().is_some() {
                    self.gather(&mut batch, &mut examined, next_record).await;
                }
                let steps: Vec<_> = batch.iter().map(|(_, job)| job.step.clone()).collect();
                self.insist("write the journal", || self.journal.record(&steps)).await;
                next_record = Instant::now() + RECORD_INTERVAL;
            }
            room.send(batch);
        }
    }

    async fn gather(&self, batch: &mut Vec<Cleared>, examined: &mut mpsc::Receiver<Cleared>, not_before: Instant) {
        const BREATH: Duration = Duration::from_millis(10);
        let started = Instant::now();
        let (mut bytes, mut last_joined) = (0, started);
        while batch.len() < self.engine.pace.batch && bytes < BATCH_BYTES && started.elapsed() < LONGEST_GATHERING {
            if let Ok(Some((work, job))) = timeout(BREATH, examined.recv()).await {
                bytes += job.step.before.iter().map(WireEntry::size).sum::<usize>();
                batch.push((work, job));
                last_joined = Instant::now();
            }
            let is_complete = Instant::now() >= not_before.max(started + BREATH) && !self.is_more_coming();
            if is_complete || last_joined.elapsed() > LONGEST_LULL {
                break;
            }
        }
    }

    fn is_more_coming(&self) -> bool {
        let ledger = self.ledger.lock();
        ledger.backlog.queued() > 0 || ledger.scopes.values().any(|scope| scope.listing && scope.obstacle.is_none())
    }

    async fn write_all(&self, mut journalled: mpsc::Receiver<Vec<Cleared>>) {
        let jobs = stream::poll_fn(|context| journalled.poll_recv(context)).flat_map(stream::iter);
        let write = async |(mut work, job): Cleared| match self.commit(&mut work, job).await {
            Some(result) => self.conclude(work, result),
            None => self.finish(work.ticket, Sighting::unread(work.uid, State::Pending, Turn::Idle)),
        };
        let jobs = pin!(jobs.take_until(self.stop.cancelled()));
        jobs.for_each_concurrent(self.engine.settings.concurrency, write).await;
    }

    fn conclude(&self, work: Work, result: Result<Sighting, ApiError>) {
        self.engine.pace.note(result.as_ref().err());
        let sighting = result.unwrap_or_else(|error| {
            let may_pass = error.is_transient() || error == ApiError::NoSuchResource;
            let state = match error {
                ApiError::NotFound => return Sighting::gone(),
                ApiError::Throttled(_) => State::Pending,
                _ if may_pass && work.tries < QUIET_TRIES => State::Pending,
                _ => State::failed_by(&error),
            };
            tracing::debug!(kind = %work.kind.id, object = %work.ticket.key, "will try again: {error}");
            Sighting::unread(work.uid, state, Turn::Retry)
        });
        self.finish(work.ticket, sighting);
    }
}

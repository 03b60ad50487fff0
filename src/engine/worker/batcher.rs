//! Stores backups and journals intents in batches, so that one request covers many writes.

use std::{sync::atomic::Ordering::Relaxed, time::Duration};

use tokio::{
    sync::mpsc,
    time::{Instant, timeout},
};

use super::{
    Assignment,
    backing_up::BackedUp,
    writer::{Then, ToCommit},
};
use crate::{
    engine::{
        context::Context,
        journalling::{self, Storage},
    },
    ssa::WireEntry,
    store::Recorder,
};

/// A trickle of objects makes at most one record in this time.
pub const RECORD_INTERVAL: Duration = Duration::from_millis(200);
/// A batch is stored, full or not, when nothing has joined it for this long.
const LONGEST_LULL: Duration = Duration::from_secs(2);
/// Or when it is this old.
const LONGEST_GATHERING: Duration = Duration::from_secs(30);
/// How often a batch that nothing joins is checked for being complete.
const CHECK_EVERY: Duration = Duration::from_millis(10);
/// Bounds the memory of a batch whose objects have very many fields.
const BATCH_BYTES: usize = 2 << 20;

type Item<Basis> = (Assignment, ToCommit<Basis>);

pub async fn journal_all<Basis>(
    context: &Context,
    journal: &Recorder,
    backed_up: &BackedUp,
    mut planned: mpsc::Receiver<Item<Basis>>,
    to_writer: mpsc::Sender<Vec<(Assignment, Then<Basis>)>>,
) {
    let mut next_record = Instant::now();
    // Waiting for room first keeps planning no more than one batch ahead of the writes.
    while let Ok(room) = to_writer.reserve().await {
        let Some(first) = planned.recv().await else { return };
        let mut batch = vec![first];
        if journal.store().is_some() || batch[0].1.backup.is_some() {
            gather(context, &mut batch, &mut planned, next_record).await;
        }
        let backups: Vec<_> = batch.iter().filter_map(|(_, prepared)| prepared.backup.as_deref()).collect();
        journalling::retry(context, Storage::Backups, "store a backup", || backed_up.store(context, &backups)).await;
        for uid in batch.iter().filter_map(|(_, prepared)| prepared.caught_up) {
            journal.note_backup(uid);
        }
        let intents: Vec<_> = batch.iter().filter_map(|(_, prepared)| prepared.intent.clone()).collect();
        journalling::retry(context, Storage::Journal, "write the journal", || journal.record(&intents)).await;
        next_record = Instant::now() + RECORD_INTERVAL;
        room.send(batch.into_iter().map(|(work, prepared)| (work, prepared.then)).collect());
    }
}

async fn gather<Basis>(
    context: &Context,
    batch: &mut Vec<Item<Basis>>,
    planned: &mut mpsc::Receiver<Item<Basis>>,
    not_before: Instant,
) {
    let started = Instant::now();
    let mut bytes = 0;
    let mut last_joined = started;
    while batch.len() < context.engine.throttle.batch && bytes < BATCH_BYTES && started.elapsed() < LONGEST_GATHERING {
        if let Ok(Some((work, prepared))) = timeout(CHECK_EVERY, planned.recv()).await {
            bytes += prepared.intent.iter().flat_map(|intent| &intent.before).map(WireEntry::size).sum::<usize>();
            bytes += prepared.backup.as_ref().map_or(0, |backup| backup.values.text().len());
            batch.push((work, prepared));
            last_joined = Instant::now();
        }
        let is_due = Instant::now() >= not_before.max(started + CHECK_EVERY);
        if (is_due && !context.more_jobs_are_coming.load(Relaxed)) || last_joined.elapsed() > LONGEST_LULL {
            break;
        }
    }
}

//! Puts a run together. This is the only place in the engine that knows what the run is for.
//!
//! | Activity | Source | Task | Workers |
//! |---|---|---|---|
//! | `Migrate` | informers | `Migrating` | plan, journal, write |
//! | `Preview` | informers | `Migrating` | preview |
//! | `Revert` | the journal | `Reverting` | plan, write |
//! | `PreviewRevert` | the journal | `Reverting` | preview |

use std::{collections::BTreeSet, sync::Arc};

use super::{
    Engine, Following, JournalUse,
    context::Context,
    feed::{self, Objects},
    journalling,
    worker::{self, Jobs, Migrating, Reads, Reverting},
};
use crate::{
    cluster::Resolution,
    engine::report::Activity,
    migration::plan::{Detail, Migration, PeerRole, Planner, State},
    probe::DryRuns,
    store::{self, Recorder, Store, Totals},
};

/// What a run needs to know before it starts.
pub struct Setup {
    /// With no peers yet.
    pub planner: Planner,
    /// Which peers the planner is given.
    pub counts_peer: fn(&PeerRole) -> bool,
    pub reads: Reads,
    /// `None` persists nothing.
    pub store: Option<Store>,
}

pub fn setup(engine: &Engine, migration: Arc<Migration>, activity: Activity) -> Setup {
    let fits_journal = if engine.settings.journal == JournalUse::Off { |_: &_, _: &_| true } else { store::fits };
    // `Settled` is a gate. But a migration with no preflight may have turned that off for a webhook that allows no dry run.
    let is_gate = engine.informers.following == Following::Watch && migration.spec.preflight;
    let dry_runs = if is_gate { DryRuns::All } else { engine.settings.dry_runs };
    let planner = Planner { dry_runs, detail: Detail::Status, fits_journal, ..Planner::new(migration) };
    match activity {
        // A migration that is only previewed must neither hold up a write nor excuse one.
        Activity::Migrate | Activity::Revert => Setup {
            counts_peer: |role| *role == PeerRole::Writer,
            reads: if planner.migration.spec.preflight || planner.migration.adopts_unowned() {
                Reads::Whole
            } else {
                Reads::Metadata
            },
            store: (engine.settings.journal == JournalUse::Keep).then(|| engine.store.clone()),
            planner,
        },
        Activity::Preview(detail) | Activity::PreviewRevert(detail) => {
            // An edit during the operator's DryRun is new too, so that must remember what it has seen.
            let notes_sightings = engine.informers.following == Following::Watch
                && engine.settings.journal == JournalUse::Keep
                && planner.migration.rules.dates_scale_entries();
            let store = notes_sightings.then(|| engine.store.clone());
            Setup { planner: Planner { detail, ..planner }, counts_peer: |_| true, reads: Reads::Whole, store }
        }
    }
}

/// Ends after a stop, when the writes in flight are done.
pub async fn work(context: &Arc<Context>, activity: Activity, reads: Reads, jobs: Jobs) -> Option<()> {
    let stop = &context.stop;
    let keeps_journal = context.engine.settings.journal == JournalUse::Keep;
    let read_journal = |unreadable_as| stop.run_until_cancelled(journalling::open(context, unreadable_as));
    match activity {
        Activity::Migrate => {
            let awaited =
                if keeps_journal { read_journal(State::Noted).await?.places_to_follow() } else { BTreeSet::new() };
            let migrating = Migrating::new(context, reads);
            let write = worker::write_all(context, &migrating, &context.journal, jobs);
            tokio::join!(feed::follow(context, Objects::Listed(&awaited), Resolution::require_schemas), write);
        }
        Activity::Preview(_) => {
            let awaited = match context.engine.settings.journal {
                JournalUse::Off => BTreeSet::new(),
                _ => stop
                    .run_until_cancelled(journalling::try_to_open(context))
                    .await?
                    .map(|history| history.places_to_follow())
                    .unwrap_or_default(),
            };
            let migrating = Migrating::new(context, reads);
            tokio::join!(
                feed::follow(context, Objects::Listed(&awaited), |_| {}),
                worker::preview_all(context, &migrating, jobs)
            );
        }
        Activity::Revert => {
            let history = read_journal(State::Failed).await?;
            // The journal already holds what a revert writes, so its own intents are kept in memory only.
            let reverting = Reverting::new(context, &history);
            let intents = Recorder::new(None, "", Totals::default());
            let write = worker::write_all(context, &reverting, &intents, jobs);
            tokio::join!(feed::follow(context, Objects::Journalled(&history), |_| {}), write);
        }
        Activity::PreviewRevert(_) => {
            let history = read_journal(State::Failed).await?;
            let reverting = Reverting::new(context, &history);
            let preview = worker::preview_all(context, &reverting, jobs);
            tokio::join!(feed::follow(context, Objects::Journalled(&history), |_| {}), preview);
        }
    }
    Some(())
}

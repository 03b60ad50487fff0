//! Runs migrations once, one after another, for `plan`, `migrate` and `revert`.

use std::{sync::Arc, time::Duration};

use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

use super::{
    Error,
    declared::Declared,
    output,
    report::{Outcome, Tense},
};
use crate::{
    api::{Counts, Mode, Reason},
    cluster::Cluster,
    engine::{Definition, Duty, Engine, Migration, Progress, Role, Roster, Settings},
};

/// How long trouble that may pass is waited out.
const PATIENCE: Duration = Duration::from_secs(45);
const REDRAW: Duration = Duration::from_millis(250);

pub struct Pass {
    cluster: Cluster,
    settings: Settings,
    interrupted: CancellationToken,
}

impl Pass {
    pub fn new(cluster: Cluster, settings: Settings, interrupted: CancellationToken) -> Self {
        Self { cluster, settings, interrupted }
    }

    pub async fn run(&self, definitions: Vec<Definition>) -> Result<Vec<Outcome>, Error> {
        let definitions: Vec<_> = definitions.into_iter().map(Arc::new).collect();
        let declared = self.interrupted.run_until_cancelled(Declared::fetch(&self.cluster, &definitions)).await;
        let mut declared = declared.ok_or(Error::Interrupted)??;
        let role = |own: &Arc<Definition>| match own.spec.mode {
            Mode::Revert => None,
            Mode::Migrate if self.settings.duty == Duty::Once => Some((own.clone(), Role::Writer)),
            _ => Some((own.clone(), Role::Planned)),
        };
        let writers = declared.writers.iter().map(|other| (other.clone(), Role::Writer));
        let mut roster = Roster(definitions.iter().filter_map(role).chain(writers).collect());
        let (acting, planning) = (self.engine(self.settings.duty), self.engine(Duty::Plan { with_entries: true }));
        let mut outcomes = Vec::new();
        for definition in definitions.into_iter().take_while(|_| !self.interrupted.is_cancelled()) {
            // `migrate` answers a file in DryRun mode with its plan.
            let is_asked_to_plan = self.settings.duty == Duty::Once && definition.spec.mode == Mode::DryRun;
            let engine = if is_asked_to_plan { &planning } else { &acting };
            engine.set_roster(roster.clone());
            let tense = if is_asked_to_plan || self.settings.duty != Duty::Once { Tense::Planned } else { Tense::Done };
            let totals = declared.totals.remove(&definition.name).unwrap_or_default();
            let mut outcome = self.run_one(Migration::new(engine.clone(), definition, totals), tense).await;
            outcome.warnings.append(&mut declared.warnings);
            roster.note_planned(&outcome.definition.name, &outcome.rows);
            outcomes.push(outcome);
        }
        Ok(outcomes)
    }

    fn engine(&self, duty: Duty) -> Arc<Engine> {
        Engine::new(self.cluster.clone(), Settings { duty, ..self.settings.clone() }, None)
    }

    async fn run_one(&self, migration: Arc<Migration>, tense: Tense) -> Outcome {
        let follow = async {
            let finished = self.interrupted.run_until_cancelled(follow(&migration)).await;
            let result = (finished.unwrap_or_else(|| migration.progress()), migration.rows());
            migration.stop();
            result
        };
        let ((progress, rows), ()) = tokio::join!(follow, migration.clone().run());
        self.interrupted.run_until_cancelled(migration.compact_if_due()).await;
        // Writes in flight may have ended since.
        let after = migration.progress();
        let error = match progress.reason {
            _ if self.interrupted.is_cancelled() => {
                Some("Interrupted. Nothing is half done; run it again to go on.".into())
            }
            Reason::ObjectsFailed | Reason::ObjectsHeld | Reason::TargetNeverSeen => None,
            reason if reason.is_ready() || !progress.is_obstructed => None,
            _ => Some(progress.message.clone()),
        };
        let (summary, written) = (Counts { migrated: after.summary.migrated, ..progress.summary }, after.written);
        Outcome {
            definition: migration.definition.clone(),
            tense,
            summary,
            written,
            rows,
            hint: progress.hint,
            warnings: progress.caveats,
            error,
        }
    }
}

/// Returns when the migration can get no further.
async fn follow(migration: &Migration) -> Progress {
    let bar = output::progress_bar(&migration.definition.name);
    let mut last_busy = Instant::now();
    loop {
        let progress = migration.progress();
        if progress.is_busy {
            last_busy = Instant::now();
        } else if !progress.is_retrying || last_busy.elapsed() > PATIENCE {
            return progress;
        }
        bar.set_length((progress.done + progress.backlog).unsigned_abs());
        bar.set_position(progress.done.unsigned_abs());
        bar.set_message(if progress.is_retrying {
            progress.message
        } else {
            format!("{} scanned", progress.summary.scanned)
        });
        timeout(REDRAW, migration.next_report()).await.ok();
    }
}

//! Runs migrations once, one after another, for `plan`, `migrate` and `revert`.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

use super::{
    output,
    report::{Outcome, Tense},
};
use crate::{
    api::{Counts, Mode, Reason},
    cluster::{Cluster, Collection},
    controller::spec_of,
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

    pub async fn run(&self, definitions: Vec<Definition>) -> Vec<Outcome> {
        let definitions: Vec<_> = definitions.into_iter().map(Arc::new).collect();
        let Some(mut roster) = self.interrupted.run_until_cancelled(self.roster(&definitions)).await else {
            return Vec::new();
        };
        let (acting, planning) = (self.engine(self.settings.duty), self.engine(Duty::Plan { with_entries: true }));
        let mut outcomes = Vec::new();
        for definition in definitions.into_iter().take_while(|_| !self.interrupted.is_cancelled()) {
            // `migrate` answers a file in DryRun mode with its plan.
            let is_asked_to_plan = self.settings.duty == Duty::Once && definition.spec.mode == Mode::DryRun;
            let engine = if is_asked_to_plan { &planning } else { &acting };
            engine.set_roster(roster.clone());
            let tense = if is_asked_to_plan || self.settings.duty != Duty::Once { Tense::Planned } else { Tense::Done };
            let outcome = self.run_one(Migration::new(engine.clone(), definition, BTreeMap::new()), tense).await;
            roster.note_planned(&outcome.definition.name, &outcome.rows);
            outcomes.push(outcome);
        }
        outcomes
    }

    fn engine(&self, duty: Duty) -> Arc<Engine> {
        Engine::new(self.cluster.clone(), Settings { duty, ..self.settings.clone() }, None)
    }

    /// Our migrations, and as far as we may see them, those that write in the cluster.
    async fn roster(&self, ours: &[Arc<Definition>]) -> Roster {
        let role = |own: &Arc<Definition>| match own.spec.mode {
            Mode::Revert => None,
            Mode::Migrate if self.settings.duty == Duty::Once => Some((own.clone(), Role::Writer)),
            _ => Some((own.clone(), Role::Planned)),
        };
        let declared = self.cluster.migrations().await.unwrap_or_default();
        let declared = declared
            .iter()
            .filter_map(|object| Definition::new(object.metadata.name.as_deref()?, spec_of(object).ok()?).ok());
        let others =
            declared.filter(|other| other.spec.mode == Mode::Migrate && ours.iter().all(|own| own.name != other.name));
        let all: Vec<_> =
            ours.iter().filter_map(role).chain(others.map(|other| (other.into(), Role::Writer))).collect();
        let mut namespaces = Vec::new();
        if all.iter().any(|(one, _)| one.spec.namespace_selector.is_some())
            && self.cluster.scan(&Collection::namespaces(), |namespace| namespaces.push(namespace)).await.is_ok()
        {
            all.iter().for_each(|(one, _)| one.select_namespaces(&namespaces));
        }
        Roster(all)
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
        Outcome { definition: migration.definition.clone(), tense, summary, written, rows, hint: progress.hint, error }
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

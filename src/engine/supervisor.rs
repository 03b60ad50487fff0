//! Keeps one running migration for each declared one.

use std::{collections::BTreeMap, sync::Arc};

use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use super::{Definition, Engine, Migration, Role, Roster};
use crate::{
    api::{InvalidSpec, Mode, Spec},
    journal::Totals,
};

/// A migration as the cluster declares it.
pub struct Declared<'a> {
    pub name: &'a str,
    pub uid: &'a str,
    pub generation: i64,
    /// Called only if this generation is new. Gives the spec, and the last known count of migrated objects.
    pub read: Box<dyn FnOnce() -> Reading + 'a>,
}

type Reading = (Result<Spec, InvalidSpec>, Totals);

pub struct Supervisor {
    engine: Arc<Engine>,
    /// Gets a migration's name when it may have progress to report.
    reports: mpsc::UnboundedSender<String>,
    current: BTreeMap<String, Current>,
    /// By name, also of deleted migrations that are still finishing their writes.
    tasks: BTreeMap<String, AbortOnDropHandle<()>>,
}

struct Current {
    uid: String,
    generation: i64,
    migration: Result<Arc<Migration>, InvalidSpec>,
}

impl Supervisor {
    pub fn new(engine: Arc<Engine>, reports: mpsc::UnboundedSender<String>) -> Self {
        Self { engine, reports, current: BTreeMap::new(), tasks: BTreeMap::new() }
    }

    /// Stops what is gone or edited, and starts what is new. Returns whether anything changed.
    pub fn declare(&mut self, all: Vec<Declared<'_>>) -> bool {
        let mut previous = std::mem::take(&mut self.current);
        let mut fresh = Vec::new();
        for Declared { name, uid, generation, read } in all {
            let current = match previous.remove(name) {
                Some(same) if same.uid == uid && same.generation == generation => same,
                older => {
                    let (spec, mut migrated) = read();
                    if let Some(Current { migration: Ok(older), uid: older_uid, .. }) = older {
                        older.stop();
                        migrated = if older_uid == uid { older.journal.totals() } else { migrated };
                    }
                    let definition = spec.and_then(|spec| Definition::new(name, spec));
                    let migration =
                        definition.map(|definition| Migration::new(self.engine.clone(), definition.into(), migrated));
                    fresh.push(migration.clone().ok());
                    Current { uid: uid.into(), generation, migration }
                }
            };
            self.current.insert(name.into(), current);
        }
        if fresh.is_empty() && previous.is_empty() {
            return false;
        }
        previous.values().flat_map(|gone| &gone.migration).for_each(|gone| gone.stop());
        // Each must know of all the others before it writes.
        let roster = self.migrations().filter_map(|migration| match migration.definition.spec.mode {
            Mode::Migrate => Some((migration.definition.clone(), Role::Writer)),
            Mode::DryRun => Some((migration.definition.clone(), Role::Draft)),
            Mode::Revert => None,
        });
        self.engine.set_roster(Roster(roster.collect()));
        self.tasks.retain(|_, task| !task.is_finished());
        fresh.into_iter().flatten().for_each(|migration| self.start(migration));
        true
    }

    /// `None` if that generation is not, or no longer, the current one.
    pub fn migration(&self, name: &str, uid: &str, generation: i64) -> Option<Result<Arc<Migration>, InvalidSpec>> {
        let current =
            self.current.get(name).filter(|current| current.uid == uid && current.generation == generation)?;
        Some(current.migration.clone())
    }

    pub fn all(&self) -> impl Iterator<Item = (&String, Option<&Arc<Migration>>)> {
        self.current.iter().map(|(name, current)| (name, current.migration.as_ref().ok()))
    }

    /// Stops everything. The future ends when the writes in flight are done; dropping it abandons them.
    pub fn shut_down(&mut self) -> impl Future<Output = ()> + use<> {
        self.migrations().for_each(|migration| migration.stop());
        let tasks = std::mem::take(&mut self.tasks);
        async { drop(futures::future::join_all(tasks.into_values()).await) }
    }

    fn migrations(&self) -> impl Iterator<Item = &Arc<Migration>> {
        self.current.values().flat_map(|current| &current.migration)
    }

    fn start(&mut self, migration: Arc<Migration>) {
        let name = migration.definition.name.clone();
        let predecessor = self.tasks.remove(&name);
        let (reports, reported_name) = (self.reports.clone(), name.clone());
        let task = tokio::spawn(async move {
            // It reads the journal, which must have the last writes of the one before.
            if let Some(predecessor) = predecessor {
                predecessor.await.ok();
            }
            let report = async {
                while reports.send(reported_name.clone()).is_ok() {
                    migration.next_report().await;
                }
            };
            tokio::join!(migration.stop.run_until_cancelled(report), migration.clone().run());
        });
        self.tasks.insert(name, AbortOnDropHandle::new(task));
    }
}

//! Keeps one run for each migration in the cluster.

use std::{collections::BTreeMap, sync::Arc};

use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use super::{Engine, Run};
use crate::{
    api::{InvalidSpec, Mode, Reason, Spec},
    engine::report::{Activity, Progress},
    migration::plan::{Detail, Migration, PeerRole, Peers},
    store::Totals,
};

/// A migration as the cluster declares it.
pub struct Declared<'a> {
    pub name: &'a str,
    pub uid: &'a str,
    pub generation: i64,
    /// The file that was last applied has a null that makes it invalid. That can change with no new generation.
    pub has_null: bool,
    /// Called only if this generation is new, or `has_null` has changed.
    pub read: Box<dyn FnOnce() -> Reading + 'a>,
}

pub struct Reading {
    pub spec: Result<Spec, InvalidSpec>,
    /// The last known count of migrated objects.
    pub totals: Totals,
    /// If its status says that this generation has finished.
    pub finished: Option<Progress>,
}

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
    has_null: bool,
    run: Result<Run, InvalidSpec>,
}

impl Supervisor {
    pub fn new(engine: Arc<Engine>, reports: mpsc::UnboundedSender<String>) -> Self {
        Self { engine, reports, current: BTreeMap::new(), tasks: BTreeMap::new() }
    }

    /// Stops what is gone or edited, and starts what is new. Returns whether anything changed.
    pub fn declare(&mut self, all: Vec<Declared<'_>>) -> bool {
        let mut previous = std::mem::take(&mut self.current);
        let mut fresh = Vec::new();
        for Declared { name, uid, generation, has_null, read } in all {
            let current = match previous.remove(name) {
                Some(same) if same.uid == uid && same.generation == generation && same.has_null == has_null => same,
                older => {
                    let Reading { spec, mut totals, finished } = read();
                    if let Some(Current { run: Ok(older), uid: older_uid, .. }) = older {
                        older.stop();
                        totals = if older_uid == uid { older.totals() } else { totals };
                    }
                    let mut started = None;
                    let run = spec.and_then(|spec| Migration::new(name, spec)).map(|migration| match finished {
                        Some(progress) => Run::finished(&self.engine, migration.into(), totals, progress),
                        None => {
                            let activity = Activity::of(migration.spec.mode, Detail::Status);
                            started.insert(Run::new(&self.engine, migration.into(), activity, totals)).0.clone()
                        }
                    });
                    fresh.push((name, started));
                    Current { uid: uid.into(), generation, has_null, run }
                }
            };
            self.current.insert(name.into(), current);
        }
        if fresh.is_empty() && previous.is_empty() {
            return false;
        }
        previous.values().flat_map(|gone| &gone.run).for_each(Run::stop);
        // Each must know of all the others before it writes.
        self.engine
            .peers
            .send_modify(|known| *known = self.peers(known, |name| fresh.iter().any(|(new, _)| *new == name)));
        self.tasks.retain(|_, task| !task.is_finished());
        for (run, work) in fresh.into_iter().filter_map(|(_, started)| started) {
            self.start(run, work);
        }
        true
    }

    /// `None` if that generation is not, or no longer, the current one.
    pub fn run(&self, name: &str, uid: &str, generation: i64) -> Option<Result<Run, InvalidSpec>> {
        let current = self.current.get(name).filter(|current| current.uid == uid && current.generation == generation);
        current.map(|current| current.run.clone())
    }

    /// An invalid migration has no run.
    pub fn all(&self) -> impl Iterator<Item = (&String, Option<&Run>)> {
        self.current.iter().map(|(name, current)| (name, current.run.as_ref().ok()))
    }

    /// Stops everything. The future ends when the writes in flight are done; dropping it abandons them.
    pub fn shut_down(&mut self) -> impl Future<Output = ()> + use<> {
        self.runs().for_each(Run::stop);
        let tasks = std::mem::take(&mut self.tasks);
        async { drop(futures::future::join_all(tasks.into_values()).await) }
    }

    fn runs(&self) -> impl Iterator<Item = &Run> {
        self.current.values().flat_map(|current| &current.run)
    }

    /// A run that goes on keeps its place in `known`, since it has put its selected namespaces there.
    fn peers(&self, known: &Peers, is_fresh: impl Fn(&str) -> bool) -> Peers {
        let peer = |run @ Run { migration, .. }: &Run| match migration.spec.mode {
            _ if run.progress().reason == Reason::Finished => None,
            _ if !is_fresh(&migration.name) => known.iter().find(|(peer, _)| peer.name == migration.name).cloned(),
            Mode::Migrate => Some((migration.clone(), PeerRole::Writer)),
            Mode::DryRun => Some((migration.clone(), PeerRole::Draft)),
            Mode::Revert => None,
        };
        self.runs().filter_map(peer).collect()
    }

    fn start(&mut self, mut run: Run, work: impl Future<Output: Send> + Send + 'static) {
        let name = run.migration.name.clone();
        let predecessor = self.tasks.remove(&name);
        let reports = self.reports.clone();
        let task = tokio::spawn(async move {
            // The run reads the journal first, which must have the last writes of the generation before.
            if let Some(predecessor) = predecessor {
                predecessor.await.ok();
            }
            let report = async {
                while reports.send(run.migration.name.clone()).is_ok() && run.changed().await {}
                // A run that finishes stops itself.
                reports.send(run.migration.name.clone()).ok();
            };
            tokio::join!(report, work);
        });
        self.tasks.insert(name, AbortOnDropHandle::new(task));
    }
}

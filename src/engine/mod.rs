//! Runs migrations. `run`, `plan`, `migrate` and `revert` all go this one way, so a preview can't differ from
//! the real thing.
//!
//! ```text
//! supervisor ─► migration ─► scopes ◄─ feed (one shared list and watch for each resource)
//!                              │ sightings
//!                              ▼
//!               progress ◄─ ledger ─ backlog ─► examine ─► journal ─► commit
//!                              ▲                   │                    │
//!                              └───────────────────┴────────────────────┘
//! ```

mod backlog;
mod bucket;
mod cache;
mod case;
mod comebacks;
mod commit;
mod company;
mod definition;
mod examine;
mod feed;
mod intern;
mod journalling;
mod kind;
mod ledger;
mod migration;
mod namespaces;
mod observe;
mod pace;
mod pipeline;
mod preflight;
mod progress;
mod reconsider;
mod repair;
mod revert;
mod roster;
mod rows;
mod scopes;
mod seen;
mod state;
mod summary;
mod supervisor;
mod tally;
mod tidy;

use std::{sync::Arc, time::Duration};

pub use definition::Definition;
pub use migration::Migration;
pub use progress::Progress;
pub use roster::{Role, Roster};
pub use rows::Row;
pub use state::{Preview, Standing, State, WriteOutcome};
pub use supervisor::{Declared, Supervisor};
use tokio::{sync::watch, time::Instant};

use self::{cache::Cache, feed::Feeds, pace::Pace};
use crate::{
    cluster::{Catalog, Cluster},
    journal::Store,
    sync::Lock,
};

#[derive(Clone, Debug)]
pub struct Settings {
    pub duty: Duty,
    pub concurrency: usize,
    /// 0 is no limit.
    pub writes_per_second: f64,
    /// 0 is no limit.
    pub bytes_per_second: u64,
    pub state_namespace: String,
    pub keeps_journal: bool,
    pub contested_window: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Duty {
    /// Watch, and go on for ever.
    Operate,
    /// List once.
    Once,
    /// List once, persist nothing whatever the mode, and keep the details of each object.
    Plan { with_entries: bool },
}

/// What all migrations in a process share.
pub struct Engine {
    settings: Settings,
    cluster: Cluster,
    catalog: Catalog,
    store: Store,
    feeds: Feeds,
    pace: Pace,
    cache: Lock<Cache>,
    roster: watch::Sender<Roster>,
    /// Until when our Lease lets us write, if we need one.
    fence: Option<watch::Receiver<Instant>>,
}

impl Engine {
    pub fn new(cluster: Cluster, settings: Settings, fence: Option<watch::Receiver<Instant>>) -> Arc<Self> {
        Arc::new(Self {
            catalog: Catalog::new(cluster.clone()),
            store: Store::new(cluster.clone(), &settings.state_namespace),
            feeds: Feeds::new(cluster.clone(), settings.duty == Duty::Operate),
            pace: Pace::new(&settings),
            cache: Lock::default(),
            roster: watch::Sender::default(),
            settings,
            cluster,
            fence,
        })
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn set_roster(&self, roster: Roster) {
        self.roster.send_replace(roster);
    }

    /// A migration's namespaces have changed, which can change what others make of their objects.
    fn announce_new_reach(&self, definition: &Definition) {
        definition.note_new_selection();
        self.roster.send_modify(|_| {});
    }

    /// A process that was frozen wakes with all its timers overdue, and its writers may come first.
    async fn lease_holds(&self) {
        if let Some(mut fence) = self.fence.clone()
            && fence.wait_for(|until| Instant::now() < *until).await.is_err()
        {
            std::future::pending().await
        }
    }
}

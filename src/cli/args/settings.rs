//! From flags to the settings of the client and the engine.

use std::time::Duration;

use super::{AccessArgs, ClusterArgs, Format, MigratingArgs, ResultArgs, StateArgs, WritingArgs};
use crate::{
    api::OWN_MANAGER,
    audit::NextStep,
    cluster::{Cluster, Connection},
    engine::{JournalUse, Settings},
    plan::Detail,
};

impl ClusterArgs {
    pub fn connection(self) -> Connection {
        Connection { kubeconfig: self.kubeconfig, context: self.context, request_timeout: self.request_timeout }
    }
}

impl StateArgs {
    pub fn next_step(&self, connection: &Connection) -> NextStep {
        let kubeconfig = connection.kubeconfig.as_ref().map(|file| file.to_string_lossy().into());
        NextStep::new([
            ("kubeconfig", kubeconfig),
            ("context", connection.context.clone()),
            ("state-namespace", self.state_namespace.clone()),
        ])
    }

    pub fn namespace<'a>(&'a self, cluster: &'a Cluster) -> &'a str {
        let default = if cluster.is_in_cluster { cluster.default_namespace() } else { OWN_MANAGER };
        self.state_namespace.as_deref().unwrap_or(default)
    }
}

impl AccessArgs {
    /// For a plan, which has no rate limit.
    pub fn settings(&self, cluster: &Cluster) -> Settings {
        Settings {
            concurrency: self.concurrency.into(),
            writes_per_second: 0.0,
            bytes_per_second: 0,
            state_namespace: self.state.namespace(cluster).into(),
            journal: JournalUse::Assume,
            contested_window: Duration::ZERO,
            // A command only lists.
            max_watches: usize::MAX,
        }
    }
}

impl WritingArgs {
    pub fn settings(&self, cluster: &Cluster, journal: JournalUse) -> Settings {
        let (writes_per_second, bytes_per_second) = (self.writes_per_second, self.write_bytes_per_second);
        Settings { writes_per_second, bytes_per_second, journal, ..self.access.settings(cluster) }
    }
}

impl MigratingArgs {
    pub fn journal(&self) -> JournalUse {
        if self.no_journal { JournalUse::Off } else { JournalUse::Keep }
    }
}

impl ResultArgs {
    pub fn detail(&self) -> Detail {
        if self.output == Format::Table { Detail::Table } else { Detail::Entries }
    }
}

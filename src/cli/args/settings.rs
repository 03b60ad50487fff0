//! From flags to the settings of the client and the engine.

use std::{path::PathBuf, time::Duration};

use super::{AccessArgs, ClusterArgs, Format, MigratingArgs, ResultArgs, StateArgs, WritingArgs};
use crate::{
    audit::NextStep,
    cluster::{Cluster, Connection},
    engine::{JournalUse, Settings},
    migration::plan::Detail,
    probe::DryRuns,
    store::Store,
    tools::OWN_MANAGER,
};

impl ClusterArgs {
    pub fn connection(self) -> Connection {
        Connection {
            kubeconfig: self.kubeconfig,
            context: self.context,
            server: self.server,
            certificate_authority: self.certificate_authority,
            insecure_skip_tls_verify: self.insecure_skip_tls_verify == Some(true),
            token: self.token,
            as_user: self.as_user,
            as_groups: self.as_group,
            request_timeout: self.request_timeout,
        }
    }
}

impl StateArgs {
    pub fn store(&self, cluster: &Cluster) -> Store {
        Store::new(cluster.clone(), self.namespace(cluster))
    }

    pub fn next_step(&self, connection: &Connection) -> NextStep {
        let path = |file: &Option<PathBuf>| file.as_ref().map(|file| file.to_string_lossy().into());
        let flags = [
            ("kubeconfig", path(&connection.kubeconfig)),
            ("context", connection.context.clone()),
            ("server", connection.server.clone()),
            ("certificate-authority", path(&connection.certificate_authority)),
            // The token itself is never printed.
            ("token", connection.token.as_ref().map(|_| "TOKEN".into())),
            ("as", connection.as_user.clone()),
        ];
        let groups = connection.as_groups.iter().map(|group| ("as-group", Some(group.clone())));
        let next =
            NextStep::new(flags.into_iter().chain(groups).chain([("state-namespace", self.state_namespace.clone())]));
        if connection.insecure_skip_tls_verify { next.with_switch("insecure-skip-tls-verify") } else { next }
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
            dry_runs: DryRuns::OfChanges,
            may_only_read: false,
        }
    }
}

impl WritingArgs {
    pub fn settings(&self, cluster: &Cluster, journal: JournalUse) -> Settings {
        let writes_per_second = self.writes_per_second;
        let bytes_per_second = self.write_bytes_per_second;
        Settings { writes_per_second, bytes_per_second, journal, ..self.access.settings(cluster) }
    }
}

impl MigratingArgs {
    pub fn journal(&self) -> JournalUse {
        if self.no_journal { JournalUse::Off } else { JournalUse::Keep }
    }
}

impl ResultArgs {
    /// Only a check that was made can pass a gate, so with one the server also tries the applies that change nothing.
    pub fn dry_runs(&self, has_gate: bool) -> DryRuns {
        if self.exit_code || has_gate { DryRuns::All } else { DryRuns::OfChanges }
    }

    pub fn detail(&self) -> Detail {
        if self.output == Format::Table { Detail::Table } else { Detail::Entries }
    }
}

//! From flags to the settings of the client and the engine.

use std::time::Duration;

use super::{AccessArgs, ClusterArgs, WritingArgs};
use crate::{
    api::OWN_MANAGER,
    cluster::{Cluster, Connection},
    engine::{Duty, Settings},
};

impl ClusterArgs {
    pub fn connection(self) -> Connection {
        Connection { kubeconfig: self.kubeconfig, context: self.context, request_timeout: self.request_timeout }
    }
}

impl AccessArgs {
    /// With no rate limit.
    pub fn settings(&self, duty: Duty, cluster: &Cluster) -> Settings {
        let default_namespace = if cluster.is_around_us { cluster.default_namespace() } else { OWN_MANAGER };
        Settings {
            duty,
            concurrency: self.concurrency.into(),
            writes_per_second: 0.0,
            bytes_per_second: 0,
            state_namespace: self.state_namespace.as_deref().unwrap_or(default_namespace).into(),
            keeps_journal: false,
            contested_window: Duration::ZERO,
        }
    }
}

impl WritingArgs {
    pub fn settings(&self, duty: Duty, cluster: &Cluster, keeps_journal: bool) -> Settings {
        let (writes_per_second, bytes_per_second) = (self.writes_per_second, self.write_bytes_per_second);
        Settings { writes_per_second, bytes_per_second, keeps_journal, ..self.access.settings(duty, cluster) }
    }
}

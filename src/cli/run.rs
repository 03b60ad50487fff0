//! `run`: the operator's process. It stands by, leads, and stands by again, until it is told to stop.

use std::{
    future::pending,
    sync::{Arc, Weak},
    time::Duration,
};

use tokio::{net::TcpListener, time::timeout};
use tokio_util::sync::CancellationToken;
use tracing::level_filters::LevelFilter;

use super::{Error, Exit, args::RunArgs, logging, signals};
use crate::{
    admin::{self, Health},
    cluster::{ApiError, Cluster, Connection},
    controller::Operator,
    engine::{Duty, Engine, Settings},
    lease::{self, Election},
    metrics::METRICS,
    sync::Lock,
};

/// Within the 30 s that a pod gets by default.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(20);

pub async fn run(args: RunArgs, connection: &Connection) -> Result<Exit, Error> {
    logging::start(&args.writing, LevelFilter::INFO);
    let interrupted = signals::interruption()?;
    let Some(cluster) = interrupted.run_until_cancelled(connect(connection)).await.transpose()? else {
        return Ok(Exit::Done);
    };
    let listener = TcpListener::bind(args.admin_address).await.map_err(|error| {
        Error::Failed(format!("can't listen on {}: {error}; choose another --admin-address", args.admin_address))
    })?;
    let settings = args.writing.settings(Duty::Operate, &cluster, !args.migrating.no_journal);
    let settings = Settings { contested_window: args.contested_window, ..settings };
    let address = listener.local_addr().unwrap_or(args.admin_address);
    tracing::info!(version = env!("CARGO_PKG_VERSION"), admin = %address, state_namespace = settings.state_namespace, "started");

    let health = Arc::new(Health::starting(!args.no_leader_election));
    let process = Process {
        election: (!args.no_leader_election)
            .then(|| Election::new(cluster.clone(), &settings.state_namespace, health.clone())),
        retention: settings.keeps_journal.then_some(args.journal_retention),
        leading: Arc::default(),
        health: health.clone(),
        cluster,
        settings,
    };
    let leading = process.leading.clone();
    let metrics = move || leading.lock().upgrade().map_or(Ok(Vec::new()), |operator| operator.metrics());
    tokio::select! {
        () = process.run(&interrupted) => Ok(Exit::Done),
        Err(error) = admin::serve(listener, health, metrics) => Err(Error::Failed(format!("the admin server failed: {error}"))),
    }
}

async fn connect(connection: &Connection) -> Result<Cluster, Error> {
    let cluster = Cluster::connect(connection).await?;
    match cluster.migrations().await {
        Err(ApiError::NoSuchResource) => Err(Error::Failed(
            "the ManagedFieldsMigration CRD is not installed; run `ssa-migrator crd | kubectl apply --server-side -f -`".into(),
        )),
        Err(error) if !error.is_transient() => Err(Error::Failed(format!("can't list migrations: {error}"))),
        _ => Ok(cluster),
    }
}

struct Process {
    cluster: Cluster,
    settings: Settings,
    retention: Option<Duration>,
    election: Option<Election>,
    health: Arc<Health>,
    leading: Arc<Lock<Weak<Operator>>>,
}

impl Process {
    async fn run(mut self, interrupted: &CancellationToken) {
        while !interrupted.is_cancelled() {
            if let Some(election) = &mut self.election {
                tracing::info!("standing by");
                interrupted.run_until_cancelled(election.win()).await;
            }
            if !interrupted.is_cancelled() {
                self.lead(interrupted).await;
            }
        }
        if let Some(election) = &mut self.election {
            election.resign().await;
        }
        tracing::info!("stopped");
    }

    async fn lead(&mut self, interrupted: &CancellationToken) {
        tracing::info!("leading");
        let engine =
            Engine::new(self.cluster.clone(), self.settings.clone(), self.election.as_ref().map(Election::fence));
        let operator = Operator::new(self.cluster.clone(), engine, self.health.clone());
        *self.leading.lock() = Arc::downgrade(&operator);
        METRICS.leader.set(1);

        let deposed = CancellationToken::new();
        let keep_leading = async {
            match &mut self.election {
                Some(election) => election.keep().await,
                None => pending().await,
            }
            tracing::warn!("lost the Lease; stopping all writes");
            deposed.cancel();
            tokio::time::sleep(lease::GRACE).await;
        };
        let work = async {
            interrupted.run_until_cancelled(deposed.run_until_cancelled(operator.run(self.retention))).await;
            tracing::info!("stopping; the writes in flight are finished first");
            timeout(SHUTDOWN_GRACE, operator.shut_down()).await.ok();
        };
        // The Lease is renewed until the last write is done, and no write outlasts the Lease.
        tokio::select! {
            () = keep_leading => {}
            () = work => {}
        }
        *self.leading.lock() = Weak::new();
        METRICS.leader.set(0);
        self.health.watch_trouble(None);
    }
}

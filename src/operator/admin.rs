//! `/metrics`, `/healthz` and `/readyz`.

use std::{io, sync::Arc, time::Duration};

use axum::{Router, routing::get};
use http::{StatusCode, header};
use prometheus::{TEXT_FORMAT, TextEncoder, proto::MetricFamily};
use tokio::{net::TcpListener, time::Instant};

use crate::{
    cluster::ApiError,
    common::{metrics::METRICS, sync::Lock},
};

/// The election goes round every few seconds, whatever the server does. Silence for this long is a hang.
const LONGEST_SILENCE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Health {
    last_lease_round: Lock<Option<Instant>>,
    lease_trouble: Lock<Option<String>>,
    /// `None` on a standby.
    watch_trouble: Lock<Option<String>>,
}

impl Health {
    pub fn starting(with_election: bool) -> Self {
        let health = Self::default();
        *if with_election { health.lease_trouble.lock() } else { health.watch_trouble.lock() } =
            Some("starting".into());
        health
    }

    pub fn lease_round(&self, error: Option<&ApiError>) {
        *self.last_lease_round.lock() = Some(Instant::now());
        // Losing a race for the Lease is part of an election.
        let error = error.filter(|error| **error != ApiError::Conflict);
        *self.lease_trouble.lock() = error.map(|error| format!("can't use the Lease: {error}"));
    }

    pub fn watch_trouble(&self, trouble: Option<String>) {
        *self.watch_trouble.lock() = trouble;
    }

    /// A restart would cure none of the server's troubles, so only a hang counts.
    fn why_not_alive(&self) -> Option<String> {
        let hangs = self.last_lease_round.lock().is_some_and(|round| round.elapsed() > LONGEST_SILENCE);
        hangs.then(|| "leader election hangs".into())
    }

    fn why_not_ready(&self) -> Option<String> {
        self.lease_trouble.lock().clone().or_else(|| self.watch_trouble.lock().clone())
    }
}

pub async fn serve(
    listener: TcpListener,
    health: Arc<Health>,
    migration_metrics: impl Fn() -> prometheus::Result<Vec<MetricFamily>> + Clone + Send + Sync + 'static,
) -> io::Result<()> {
    let probe = |check: fn(&Health) -> Option<String>| {
        let health = health.clone();
        get(async move || check(&health).map_or(Ok("ok\n"), |why| Err((StatusCode::SERVICE_UNAVAILABLE, why + "\n"))))
    };
    let metrics = async move || {
        let text =
            migration_metrics().and_then(|own| TextEncoder::new().encode_to_string(&[METRICS.gather(), own].concat()));
        text.map(|text| ([(header::CONTENT_TYPE, TEXT_FORMAT)], text)).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
    };
    let routes = Router::new()
        .route("/healthz", probe(Health::why_not_alive))
        .route("/readyz", probe(Health::why_not_ready))
        .route("/metrics", get(metrics));
    axum::serve(listener, routes).await
}

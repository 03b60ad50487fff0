//! Metrics of the process as a whole. Each migration's are made at scrape time, in `controller::gauges`.

use std::{sync::LazyLock, time::Duration};

use prometheus::{
    CounterVec, HistogramOpts, HistogramVec, IntCounterVec, IntGauge, Opts, Registry, core::Collector,
    proto::MetricFamily,
};
use strum::IntoStaticStr;

pub struct Metrics {
    registry: Registry,
    pub api_requests: IntCounterVec,
    pub api_latency: HistogramVec,
    throttled_seconds: CounterVec,
    pub watch_restarts: IntCounterVec,
    pub leader: IntGauge,
}

/// What held work back.
#[derive(Clone, Copy, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum ThrottleCause {
    Writes,
    Bytes,
    Server,
}

pub static METRICS: LazyLock<Metrics> = LazyLock::new(|| Metrics::new().expect("the metrics' names are constants"));

pub fn options(name: &str, help: &str) -> Opts {
    Opts::new(name, help).namespace("ssa_migrator")
}

/// Adds a metric to a registry, and hands it back for use.
pub fn register<M: Collector + Clone + 'static>(registry: &Registry, metric: M) -> prometheus::Result<M> {
    registry.register(Box::new(metric.clone())).map(|()| metric)
}

impl Metrics {
    fn new() -> prometheus::Result<Self> {
        let registry = Registry::new();
        #[cfg(target_os = "linux")]
        registry.register(Box::new(prometheus::process_collector::ProcessCollector::for_self()))?;
        let build = options("build_info", "The running version.").const_label("version", env!("CARGO_PKG_VERSION"));
        register(&registry, IntGauge::with_opts(build)?)?.set(1);

        let requests = options("api_requests_total", "Requests to the API server. The code is 0 where none came back.");
        let latency = HistogramOpts::from(options("api_request_duration_seconds", "Time to the API server's answer."));
        let throttled = options("throttled_seconds_total", "Time for which a limit or the server held work back.");
        let restarts = options("watch_restarts_total", "Lists and watches that were started again after an error.");
        let leader = options("leader", "1 on the replica that does the work.");
        Ok(Self {
            api_requests: register(&registry, IntCounterVec::new(requests, &["verb", "code"])?)?,
            api_latency: register(&registry, HistogramVec::new(latency, &["verb"])?)?,
            throttled_seconds: register(&registry, CounterVec::new(throttled, &["cause"])?)?,
            watch_restarts: register(&registry, IntCounterVec::new(restarts, &["resource"])?)?,
            leader: register(&registry, IntGauge::with_opts(leader)?)?,
            registry,
        })
    }

    pub fn note_throttling(&self, cause: ThrottleCause, time: Duration) {
        self.throttled_seconds.with_label_values(&[<&str>::from(cause)]).inc_by(time.as_secs_f64());
    }

    pub fn gather(&self) -> Vec<MetricFamily> {
        self.registry.gather()
    }
}

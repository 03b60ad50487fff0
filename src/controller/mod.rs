//! The operator while it leads: follows the migrations in the cluster, and is the only writer of their status.
//!
//! ```text
//! watch ─► supervisor (starts and stops migrations) ─ progress ─┐
//!   └────► kube-runtime Controller ◄────────────────────────────┘ ─► status, Events
//! ```

mod declared;
mod gauges;
mod reconcile;
mod status;

use std::{collections::HashSet, sync::Arc, time::Duration};

use futures::{Stream, StreamExt, stream};
use kube::{
    Api,
    api::{ApiResource, DynamicObject},
    runtime::{
        Controller, WatchStreamExt,
        reflector::{ObjectRef, Store, store::Writer},
        watcher,
    },
};
use tokio::{
    sync::{Notify, mpsc},
    time::sleep,
};

pub use self::declared::spec_of;
use self::reconcile::Reporter;
use crate::{
    admin::Health,
    api::ManagedFieldsMigration,
    backoff::{self, Backoff},
    cluster::Cluster,
    engine::{Engine, Supervisor},
    sync::Lock,
    text,
};

/// Journals that `migrate` leaves appear with no event, so they are looked for this often.
const SWEEP_EVERY: Duration = Duration::from_secs(6 * 3600);

/// One term as leader.
pub struct Operator {
    cluster: Cluster,
    engine: Arc<Engine>,
    supervisor: Lock<Supervisor>,
    reports: Lock<Option<mpsc::UnboundedReceiver<String>>>,
    health: Arc<Health>,
    declarations_changed: Notify,
}

impl Operator {
    pub fn new(cluster: Cluster, engine: Arc<Engine>, health: Arc<Health>) -> Arc<Self> {
        let (tell, reports) = mpsc::unbounded_channel();
        let supervisor = Lock::new(Supervisor::new(engine.clone(), tell));
        let reports = Lock::new(Some(reports));
        Arc::new(Self { cluster, engine, supervisor, reports, health, declarations_changed: Notify::new() })
    }

    /// Goes on until it is dropped. `retention` is `None` if journals are not ours to look after.
    pub async fn run(self: &Arc<Self>, retention: Option<Duration>) {
        let Some(mut reports) = self.reports.lock().take() else { return };
        let resource = ApiResource::erase::<ManagedFieldsMigration>(&());
        let writer = Writer::new(resource.clone());
        let store = writer.as_reader();
        let (operator, declared) = (self.clone(), store.clone());
        let changes = self.watch(&resource).reflect(writer).inspect(move |event| {
            if let Ok(watcher::Event::Apply(_) | watcher::Event::Delete(_) | watcher::Event::InitDone) = event {
                operator.declare(&declared, matches!(event, Ok(watcher::Event::InitDone)));
            }
        });
        let kind = resource.clone();
        let reports = stream::poll_fn(move |context| reports.poll_recv(context));
        let controller = Controller::for_stream_with(changes.applied_objects(), store, resource)
            .reconcile_on(reports.map(move |name| ObjectRef::new_with(&name, kind.clone())))
            .run(Reporter::reconcile, Reporter::retry, Arc::new(Reporter::new(self.clone())));
        tokio::join!(controller.for_each(async |_| {}), self.expire_journals(retention));
    }

    /// Stops all migrations, and ends when their writes in flight are done.
    pub fn shut_down(&self) -> impl Future<Output = ()> + use<> {
        self.supervisor.lock().shut_down()
    }

    /// Lists afresh after any error, since kube's watcher would otherwise retry a dead resourceVersion for ever.
    fn watch(
        &self,
        resource: &ApiResource,
    ) -> impl Stream<Item = watcher::Result<watcher::Event<DynamicObject>>> + use<> {
        let api = Api::<DynamicObject>::all_with(self.cluster.kube_client(), resource);
        let start = move || watcher(api.clone(), watcher::Config::default()).boxed();
        let state = (start(), start, Backoff::default(), self.health.clone());
        self.health.watch_trouble(Some("listing migrations".into()));
        stream::unfold(state, async |(mut events, start, mut backoff, health)| {
            loop {
                match events.next().await? {
                    Ok(event) => {
                        if matches!(event, watcher::Event::Apply(_)) {
                            backoff = Backoff::default();
                        }
                        return Some((Ok(event), (events, start, backoff, health)));
                    }
                    Err(watcher::Error::WatchError(status)) if status.code == 410 => {
                        sleep(backoff::delay(0, Duration::MAX)).await;
                        events = start();
                    }
                    Err(error) => {
                        let trouble = format!("can't watch migrations: {}", text::clip(&text::root_cause(&error), 500));
                        tracing::warn!("{trouble}");
                        health.watch_trouble(Some(trouble));
                        sleep(backoff.next()).await;
                        events = start();
                    }
                }
            }
        })
    }

    fn declare(&self, store: &Store<DynamicObject>, is_full_list: bool) {
        let objects = store.state();
        if self.supervisor.lock().declare(objects.iter().filter_map(|object| declared::declared(object)).collect())
            || is_full_list
        {
            self.declarations_changed.notify_one();
        }
        self.health.watch_trouble(None);
    }

    async fn expire_journals(&self, retention: Option<Duration>) {
        let Some(retention) = retention else { return };
        self.declarations_changed.notified().await;
        let mut failures = 0;
        loop {
            let declared: HashSet<_> = self.supervisor.lock().all().map(|(name, _)| name.clone()).collect();
            let result = self.engine.store().expire(&declared, retention).await;
            failures = if result.is_ok() { 0 } else { failures + 1 };
            let next = result.unwrap_or_else(|error| {
                tracing::warn!("can't look for expired journals: {error}");
                Some(backoff::delay(failures + 3, SWEEP_EVERY))
            });
            tokio::select! {
                () = self.declarations_changed.notified() => {}
                () = sleep(next.unwrap_or(SWEEP_EVERY).min(SWEEP_EVERY)) => {}
            }
        }
    }
}

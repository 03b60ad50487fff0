//! The watch on migrations, in the events that kube's controller takes.

use std::sync::Arc;

use futures::{Stream, StreamExt, stream};
use kube::{api::DynamicObject, runtime::watcher::Event};
use tokio::time::{Instant, sleep};

use super::Operator;
use crate::{
    cluster::{ApiError, Cluster, Collection, SHORTEST_HEALTHY_WATCH, Watch, WatchEvent},
    operator::admin::Health,
};

struct Migrations {
    cluster: Cluster,
    health: Arc<Health>,
    /// The resourceVersion up to which everything has been told. `None` if a list is needed.
    position: Option<String>,
    /// With the time at which it was opened.
    watch: Option<(Watch<DynamicObject>, Instant)>,
    failures: u32,
}

impl Operator {
    pub(super) fn watch(&self) -> impl Stream<Item = Event<DynamicObject>> + use<> {
        let cluster = self.cluster.clone();
        let health = self.health.clone();
        health.watch_trouble(Some("listing migrations".into()));
        let migrations = Migrations { cluster, health, position: None, watch: None, failures: 0 };
        stream::unfold(migrations, async |mut migrations| Some((stream::iter(migrations.next().await), migrations)))
            .flatten()
    }
}

impl Migrations {
    /// Lists afresh after any error, which also tells when the trouble is over.
    async fn next(&mut self) -> Vec<Event<DynamicObject>> {
        let error = match self.step().await {
            Ok(events) => return events,
            Err(error) => error,
        };
        self.close_watch();
        self.position = None;
        if error != ApiError::Expired {
            let trouble = format!("can't watch migrations: {error}");
            tracing::warn!("{trouble}");
            self.health.watch_trouble(Some(trouble));
        }
        self.cluster.watch_failed(&Collection::migrations(), &error).await;
        sleep(error.delay(self.failures)).await;
        self.failures = self.failures.saturating_add(1);
        Vec::new()
    }

    async fn step(&mut self) -> Result<Vec<Event<DynamicObject>>, ApiError> {
        let Some(position) = &self.position else {
            let list = self.cluster.migration_list().await?;
            self.position = Some(list.metadata.resource_version.unwrap_or_default());
            let objects = list.items.into_iter().map(Event::InitApply);
            return Ok([Event::Init].into_iter().chain(objects).chain([Event::InitDone]).collect());
        };
        let (watch, _) = match &mut self.watch {
            Some(watch) => watch,
            None => self.watch.insert((self.cluster.watch_migrations(position).await?, Instant::now())),
        };
        let Some(event) = watch.next().await.transpose()? else {
            return if self.close_watch() { Ok(Vec::new()) } else { Err(ApiError::watch_ended_at_once()) };
        };
        let (WatchEvent::Changed(object) | WatchEvent::Deleted(object) | WatchEvent::Bookmark(object)) = &event;
        self.position.clone_from(&object.metadata.resource_version);
        Ok(match event {
            WatchEvent::Changed(object) => vec![Event::Apply(object)],
            WatchEvent::Deleted(object) => vec![Event::Delete(object)],
            WatchEvent::Bookmark(_) => Vec::new(),
        })
    }

    /// Returns whether the watch had been healthy, which resets the backoff.
    fn close_watch(&mut self) -> bool {
        let was_healthy = self.watch.take().is_some_and(|(_, opened)| opened.elapsed() >= SHORTEST_HEALTHY_WATCH);
        if was_healthy {
            self.failures = 0;
        }
        was_healthy
    }
}

//! The list and watch of one of our own resources, in the events that kube's controller takes.

use futures::StreamExt;
use kube::{api::DynamicObject, runtime::watcher::Event};
use tokio::time::{Instant, sleep};

use crate::cluster::{ApiError, Cluster, Collection, SHORTEST_HEALTHY_WATCH, Watch, WatchEvent};

pub struct Declarations {
    cluster: Cluster,
    collection: Collection,
    /// The resourceVersion up to which everything has been told. `None` if a list is needed.
    position: Option<String>,
    /// With the time at which it was opened.
    watch: Option<(Watch<DynamicObject>, Instant)>,
    failures: u32,
}

impl Declarations {
    pub fn new(cluster: Cluster, collection: Collection) -> Self {
        Self { cluster, collection, position: None, watch: None, failures: 0 }
    }

    /// Lists afresh after any error, which also tells when the trouble is over.
    pub async fn next(&mut self) -> Result<Vec<Event<DynamicObject>>, ApiError> {
        let result = self.step().await;
        if result.is_err() {
            self.close_watch();
            self.position = None;
        }
        result
    }

    /// For an error that is a watch's failure, and not only a missing CRD or right.
    pub async fn note_failure(&mut self, error: &ApiError) {
        self.cluster.watch_failed(&self.collection, error).await;
    }

    pub async fn back_off(&mut self, error: &ApiError) {
        sleep(error.delay(self.failures)).await;
        self.failures = self.failures.saturating_add(1);
    }

    async fn step(&mut self) -> Result<Vec<Event<DynamicObject>>, ApiError> {
        let Some(position) = &self.position else {
            let list = self.cluster.list_own(&self.collection).await?;
            self.position = Some(list.metadata.resource_version.unwrap_or_default());
            let objects = list.items.into_iter().map(Event::InitApply);
            return Ok([Event::Init].into_iter().chain(objects).chain([Event::InitDone]).collect());
        };
        let (watch, _) = match &mut self.watch {
            Some(watch) => watch,
            None => self.watch.insert((self.cluster.watch_own(&self.collection, position).await?, Instant::now())),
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

//! One list and watch for each collection, shared by all who listen. It keeps no objects, so a newcomer gets a
//! list of its own. The watch waits meanwhile; what it then replays is old news that later events correct.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::Duration,
};

use futures::StreamExt;
use tokio::{
    sync::mpsc,
    time::{Instant, sleep},
};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    backoff::Backoff,
    cluster::{ApiError, Cluster, Collection, Watch, WatchEvent},
    metrics::METRICS,
    object::Metadata,
    sync::Lock,
};

/// A watch that ends sooner than this has failed, whatever it said.
const SHORTEST_HEALTHY_WATCH: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
pub enum FeedEvent<'a> {
    /// Whatever is not seen before `ListEnded` is gone.
    ListStarted,
    ListEnded,
    Seen(&'a Metadata),
    Deleted(&'a Metadata),
    Healthy,
    Failing(&'a ApiError),
}

type Listener = dyn Fn(FeedEvent<'_>) + Send + Sync;

pub struct Feeds {
    cluster: Cluster,
    watches: bool,
    feeds: Lock<HashMap<Collection, Weak<Feed>>>,
}

struct Feed {
    requests: mpsc::UnboundedSender<Request>,
    _task: AbortOnDropHandle<()>,
}

enum Request {
    Join(Weak<Listener>),
    Rescan(Weak<Listener>, String),
}

/// Events come for as long as this is kept. The feed ends with its last subscription.
pub struct Subscription {
    feed: Arc<Feed>,
    listener: Arc<Listener>,
}

impl Feeds {
    pub fn new(cluster: Cluster, watches: bool) -> Self {
        Self { cluster, watches, feeds: Lock::default() }
    }

    pub fn subscribe(
        &self,
        collection: Collection,
        listener: impl Fn(FeedEvent<'_>) + Send + Sync + 'static,
    ) -> Subscription {
        let mut feeds = self.feeds.lock();
        feeds.retain(|_, feed| feed.strong_count() > 0);
        let feed = feeds.get(&collection).and_then(Weak::upgrade).unwrap_or_else(|| {
            let (requests, inbox) = mpsc::unbounded_channel();
            let pump = Pump::new(self.cluster.clone(), collection.clone(), self.watches, inbox);
            let feed = Arc::new(Feed { requests, _task: AbortOnDropHandle::new(tokio::spawn(pump.run())) });
            feeds.insert(collection, Arc::downgrade(&feed));
            feed
        });
        let listener: Arc<Listener> = Arc::new(listener);
        feed.requests.send(Request::Join(Arc::downgrade(&listener))).ok();
        Subscription { feed, listener }
    }
}

impl Subscription {
    /// Shows one namespace's objects again.
    pub fn rescan(&self, namespace: &str) {
        self.feed.requests.send(Request::Rescan(Arc::downgrade(&self.listener), namespace.into())).ok();
    }
}

struct Pump {
    cluster: Cluster,
    collection: Collection,
    watches: bool,
    inbox: mpsc::UnboundedReceiver<Request>,
    listeners: Vec<Weak<Listener>>,
    newcomers: Vec<Weak<Listener>>,
    rescans: Vec<(Weak<Listener>, String)>,
    /// The resourceVersion up to which `listeners` know everything.
    position: Option<String>,
    watch: Option<(Watch, Instant)>,
    backoff: Backoff,
}

fn tell<'a>(listeners: impl IntoIterator<Item = &'a Weak<Listener>>, event: FeedEvent<'_>) {
    listeners.into_iter().filter_map(Weak::upgrade).for_each(|listener| listener(event));
}

impl Pump {
    fn new(cluster: Cluster, collection: Collection, watches: bool, inbox: mpsc::UnboundedReceiver<Request>) -> Self {
        let (listeners, newcomers, rescans, backoff) = Default::default();
        Self {
            cluster,
            collection,
            watches,
            inbox,
            listeners,
            newcomers,
            rescans,
            position: None,
            watch: None,
            backoff,
        }
    }

    async fn run(mut self) {
        loop {
            let Err(error) = self.step().await else { continue };
            tracing::debug!(resource = %self.collection, "restarting a watch: {error}");
            METRICS.watch_restarts.with_label_values(&[&self.collection.to_string()]).inc();
            if self.watch.take().is_some_and(|(_, opened)| opened.elapsed() >= SHORTEST_HEALTHY_WATCH) {
                self.backoff = Backoff::default();
            }
            if matches!(error, ApiError::Expired | ApiError::NoSuchResource) {
                self.position = None;
                self.newcomers.append(&mut self.listeners);
            }
            if error != ApiError::Expired {
                tell(self.listeners.iter().chain(&self.newcomers), FeedEvent::Failing(&error));
            }
            sleep(error.delay(&mut self.backoff)).await;
        }
    }

    async fn step(&mut self) -> Result<(), ApiError> {
        while let Ok(request) = self.inbox.try_recv() {
            self.accept(request);
        }
        if !self.newcomers.is_empty() {
            return self.list().await;
        }
        if let Some((listener, namespace)) = self.rescans.last() {
            let collection = self.collection.clone().within(Some(namespace));
            self.cluster.scan(&collection, |object| tell([listener], FeedEvent::Seen(&object))).await?;
            self.rescans.pop();
            return Ok(());
        }
        if let Some(position) = self.position.as_ref().filter(|_| self.watches && self.watch.is_none()) {
            self.watch = Some((self.cluster.watch(&self.collection, position).await?, Instant::now()));
            tell(&self.listeners, FeedEvent::Healthy);
        }
        let watch = self.watch.as_mut().map(|(watch, _)| watch);
        tokio::select! {
            Some(request) = self.inbox.recv() => self.accept(request),
            Some(event) = async { Some(watch?.next().await) } => self.pass_on(event)?,
            else => std::future::pending().await,
        }
        Ok(())
    }

    fn accept(&mut self, request: Request) {
        self.listeners.retain(|listener| listener.strong_count() > 0);
        match request {
            Request::Join(listener) => self.newcomers.push(listener),
            Request::Rescan(listener, namespace) => self.rescans.push((listener, namespace)),
        }
    }

    async fn list(&mut self) -> Result<(), ApiError> {
        let newcomers = &self.newcomers;
        tell(newcomers, FeedEvent::ListStarted);
        let listed = self.cluster.scan(&self.collection, |object| tell(newcomers, FeedEvent::Seen(&object))).await?;
        tell(newcomers, FeedEvent::ListEnded);
        if self.watch.is_some() || !self.watches {
            tell(self.listeners.iter().chain(newcomers), FeedEvent::Healthy);
        }
        self.position.get_or_insert(listed);
        self.listeners.append(&mut self.newcomers);
        Ok(())
    }

    fn pass_on(&mut self, event: Option<Result<WatchEvent, ApiError>>) -> Result<(), ApiError> {
        let Some(event) = event.transpose()? else {
            let healthy = self.watch.take().is_some_and(|(_, opened)| opened.elapsed() >= SHORTEST_HEALTHY_WATCH);
            healthy
                .then(|| self.backoff = Backoff::default())
                .ok_or(ApiError::Network("the watch ended at once".into()))?;
            return Ok(());
        };
        match &event {
            WatchEvent::Changed(object) => tell(&self.listeners, FeedEvent::Seen(object)),
            WatchEvent::Deleted(object) => tell(&self.listeners, FeedEvent::Deleted(object)),
            WatchEvent::Bookmark(_) => {}
        }
        let (WatchEvent::Changed(object) | WatchEvent::Deleted(object) | WatchEvent::Bookmark(object)) = event;
        self.position = Some(object.resource_version);
        Ok(())
    }
}

//! One list and watch for each collection, shared by all its subscribers.
//!
//! An informer keeps no objects, so a new subscriber gets a list of its own. The watch waits meanwhile. It may then
//! show that subscriber states that are older than its list, which the events after them correct.

use std::{
    ops::Deref,
    sync::{Arc, Weak},
    time::Duration,
};

use futures::StreamExt;
use tokio::{
    sync::{Mutex, OwnedSemaphorePermit, Semaphore, mpsc},
    time::{Instant, sleep},
};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    cluster::{ApiError, Call, Cluster, Collection, RequestLimiter, SHORTEST_HEALTHY_WATCH, Watch, WatchEvent},
    object::{Envelope, Metadata, ObjectKey},
};

/// An informer reads no further while this many objects wait in its subscribers' inboxes.
const UNREAD_OBJECTS: u16 = 500;
/// A rescan of more objects than this lists them all.
const READ_ONE_BY_ONE: usize = 100;

/// Informers that share an `InformerThrottle` start this many requests at once, and space out their repeated retries.
const REQUESTS_AT_ONCE: usize = 2;
const BETWEEN_RETRIES: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, PartialEq)]
pub enum Following {
    Watch,
    ListOnce,
}

#[derive(Clone)]
pub enum InformerEvent {
    ListStarted,
    /// The list is complete. An object with no `Applied` event since `ListStarted` has been deleted.
    Listed,
    Applied(Arc<Page>),
    Deleted(Arc<Page>),
    /// A `Rescan` is complete.
    Rescanned,
    Healthy,
    Failing(ApiError),
}

pub struct Page {
    objects: Vec<Metadata>,
    _unread: Option<OwnedSemaphorePermit>,
}

/// Shared by the informers of one kind that were started together. It keeps hundreds of them from crowding out others.
pub(super) struct InformerThrottle {
    requests: RequestLimiter,
    retries: Mutex<()>,
}

/// The informer ends when this is dropped.
pub(super) struct Handle {
    requests: mpsc::UnboundedSender<Request>,
    _task: AbortOnDropHandle<()>,
}

/// Events come for as long as this is kept.
pub struct Subscription {
    informer: Arc<Handle>,
    token: Arc<()>,
}

/// What to show a subscriber again.
#[derive(Clone)]
pub enum Rescan {
    Namespace(String),
    Objects(Vec<ObjectKey>),
}

enum Request {
    Subscribe(Subscriber),
    Rescan(Weak<()>, Rescan),
}

struct Subscriber {
    /// Lives as long as the subscription, and tells it from others.
    token: Weak<()>,
    /// Whether it has had a list from which the watch goes on.
    is_listed: bool,
    on_event: Box<dyn FnMut(InformerEvent) + Send>,
}

struct Informer {
    cluster: Cluster,
    collection: Collection,
    following: Following,
    throttle: Arc<InformerThrottle>,
    requests: mpsc::UnboundedReceiver<Request>,
    subscribers: Vec<Subscriber>,
    rescans: Vec<(Weak<()>, Rescan)>,
    unread: Arc<Semaphore>,
    /// The resourceVersion up to which the listed subscribers know everything.
    position: Option<String>,
    /// With the time at which it was opened.
    watch: Option<(Watch<Metadata>, Instant)>,
    failures: u32,
}

impl Deref for Page {
    type Target = [Metadata];

    fn deref(&self) -> &[Metadata] {
        &self.objects
    }
}

impl Default for InformerThrottle {
    fn default() -> Self {
        Self { requests: RequestLimiter::new(REQUESTS_AT_ONCE), retries: Mutex::default() }
    }
}

impl Handle {
    pub fn start(
        cluster: Cluster,
        collection: Collection,
        following: Following,
        throttle: Arc<InformerThrottle>,
    ) -> Arc<Self> {
        let (to_informer, requests) = mpsc::unbounded_channel();
        let informer = Informer {
            cluster,
            collection,
            following,
            throttle,
            requests,
            subscribers: Vec::new(),
            rescans: Vec::new(),
            unread: Semaphore::new(UNREAD_OBJECTS.into()).into(),
            position: None,
            watch: None,
            failures: 0,
        };
        Self { requests: to_informer, _task: AbortOnDropHandle::new(tokio::spawn(informer.run())) }.into()
    }

    /// `on_event` is called in the informer's task, and must not block.
    pub fn subscribe(self: Arc<Self>, on_event: impl FnMut(InformerEvent) + Send + 'static) -> Subscription {
        let token = Arc::new(());
        let subscriber = Subscriber { token: Arc::downgrade(&token), is_listed: false, on_event: Box::new(on_event) };
        self.requests.send(Request::Subscribe(subscriber)).ok();
        Subscription { informer: self, token }
    }
}

impl Subscription {
    pub(super) fn rescan(&self, rescan: Rescan) {
        self.informer.requests.send(Request::Rescan(Arc::downgrade(&self.token), rescan)).ok();
    }
}

impl Informer {
    async fn run(mut self) {
        loop {
            let Err(error) = self.step().await else { continue };
            self.close_watch();
            if matches!(error, ApiError::Expired | ApiError::NoSuchResource) {
                self.position = None;
                for subscriber in self.subscribers.iter_mut() {
                    subscriber.is_listed = false;
                }
            }
            if error != ApiError::Expired {
                self.tell(|_| true, &InformerEvent::Failing(error.clone()));
            }
            Box::pin(self.cluster.watch_failed(&self.collection, &error)).await;
            sleep(error.delay(self.failures)).await;
            if self.failures > 0 {
                let _turn = self.throttle.retries.lock().await;
                sleep(BETWEEN_RETRIES).await;
            }
            self.failures = self.failures.saturating_add(1);
        }
    }

    async fn step(&mut self) -> Result<(), ApiError> {
        while let Ok(request) = self.requests.try_recv() {
            self.accept(request);
        }
        self.subscribers.retain(|subscriber| subscriber.token.strong_count() > 0);
        if self.subscribers.iter().any(|subscriber| !subscriber.is_listed) {
            return self.list_for_newcomers().await;
        }
        if let Some((token, rescan)) = self.rescans.last().cloned() {
            let is_for = |subscriber: &Subscriber| subscriber.token.ptr_eq(&token);
            Box::pin(self.rescan(rescan, is_for)).await?;
            self.tell(is_for, &InformerEvent::Rescanned);
            self.rescans.pop();
            return Ok(());
        }
        if let (Following::Watch, None, Some(position)) = (self.following, &self.watch, &self.position) {
            let watch = self.throttle.requests.take(Box::pin(self.cluster.watch(&self.collection, position))).await?;
            self.watch = Some((watch, Instant::now()));
            self.tell(|_| true, &InformerEvent::Healthy);
        }
        let watch = self.watch.as_mut().map(|(watch, _)| watch);
        tokio::select! {
            Some(request) = self.requests.recv() => self.accept(request),
            Some(event) = async { Some(watch?.next().await) } => self.on_watch_event(event.transpose()?).await?,
            else => std::future::pending().await,
        }
        Ok(())
    }

    fn accept(&mut self, request: Request) {
        match request {
            Request::Subscribe(subscriber) => self.subscribers.push(subscriber),
            Request::Rescan(token, rescan) => self.rescans.push((token, rescan)),
        }
    }

    async fn list_for_newcomers(&mut self) -> Result<(), ApiError> {
        let is_new = |subscriber: &Subscriber| !subscriber.is_listed;
        self.tell(is_new, &InformerEvent::ListStarted);
        let listed = self.list(self.collection.clone(), is_new).await?;
        self.tell(is_new, &InformerEvent::Listed);
        if self.watch.is_some() || self.following == Following::ListOnce {
            self.tell(|_| true, &InformerEvent::Healthy);
        }
        self.position.get_or_insert(listed);
        for subscriber in self.subscribers.iter_mut() {
            subscriber.is_listed = true;
        }
        Ok(())
    }

    async fn rescan(&mut self, rescan: Rescan, is_for: impl Fn(&Subscriber) -> bool) -> Result<(), ApiError> {
        let keys = match rescan {
            Rescan::Namespace(namespace) => {
                return self.list(self.collection.clone().within(Some(&namespace)), is_for).await.map(drop);
            }
            Rescan::Objects(keys) if keys.len() > READ_ONE_BY_ONE => {
                return self.list(self.collection.clone(), is_for).await.map(drop);
            }
            Rescan::Objects(keys) => keys,
        };
        let mut objects = Vec::new();
        for key in keys {
            let collection = self.collection.clone().within(key.namespace());
            match self.cluster.fetch(Call::get(&collection, key.name()).metadata_only()).await {
                Ok(Envelope { metadata }) => objects.push(metadata),
                Err(ApiError::NotFound) => {}
                // A missing right or an odd name must not stop the watch, which others share.
                Err(error) if !error.is_transient() => {
                    return self.list(self.collection.clone(), is_for).await.map(drop);
                }
                Err(error) => return Err(error),
            }
        }
        let page = self.page(objects).await;
        self.tell(is_for, &InformerEvent::Applied(page));
        Ok(())
    }

    /// Returns the list's resourceVersion.
    async fn list(&mut self, collection: Collection, is_for: impl Fn(&Subscriber) -> bool) -> Result<String, ApiError> {
        let mut list = match self.following {
            // The operator has less memory to spare than a command.
            Following::Watch => self.cluster.list(collection),
            Following::ListOnce => self.cluster.list_quickly(collection),
        };
        // Boxed, like the start of the watch, so that an informer which only waits is small.
        while let Some(objects) = self.throttle.requests.take(Box::pin(list.next_page())).await? {
            let page = self.page(objects).await;
            self.tell(&is_for, &InformerEvent::Applied(page));
        }
        Ok(list.resource_version())
    }

    /// `None` is the end of the watch.
    async fn on_watch_event(&mut self, event: Option<WatchEvent<Metadata>>) -> Result<(), ApiError> {
        let (object, event): (_, Option<fn(_) -> _>) = match event {
            None if self.close_watch() => return Ok(()),
            None => return Err(ApiError::watch_ended_at_once()),
            Some(WatchEvent::Changed(object)) => (object, Some(InformerEvent::Applied)),
            Some(WatchEvent::Deleted(object)) => (object, Some(InformerEvent::Deleted)),
            Some(WatchEvent::Bookmark(object)) => (object, None),
        };
        self.position = Some(object.resource_version.clone());
        if let Some(event) = event {
            let page = self.page(vec![object]).await;
            self.tell(|_| true, &event(page));
        }
        Ok(())
    }

    /// Returns whether the watch had been healthy, which resets the backoff.
    fn close_watch(&mut self) -> bool {
        let was_healthy = self.watch.take().is_some_and(|(_, opened)| opened.elapsed() >= SHORTEST_HEALTHY_WATCH);
        self.failures = if was_healthy { 0 } else { self.failures };
        was_healthy
    }

    async fn page(&mut self, objects: Vec<Metadata>) -> Arc<Page> {
        let weight = objects.len().try_into().unwrap_or(u16::MAX).min(UNREAD_OBJECTS);
        Arc::new(Page { objects, _unread: self.unread.clone().acquire_many_owned(weight.into()).await.ok() })
    }

    fn tell(&mut self, is_for: impl Fn(&Subscriber) -> bool, event: &InformerEvent) {
        let subscribers = self.subscribers.iter_mut().filter(|one| one.token.strong_count() > 0 && is_for(one));
        for subscriber in subscribers {
            (subscriber.on_event)(event.clone());
        }
    }
}

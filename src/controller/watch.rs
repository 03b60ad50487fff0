//! The watch on migrations.

use std::time::Duration;

use futures::{Stream, StreamExt, stream};
use kube::{
    Api,
    api::{ApiResource, DynamicObject},
    runtime::watcher,
};
use tokio::time::sleep;

use super::Operator;
use crate::{
    backoff::{self, Backoff},
    text,
};

impl Operator {
    /// Lists afresh after any error, since kube's watcher would otherwise retry a dead resourceVersion for ever.
    pub(super) fn watch(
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
}

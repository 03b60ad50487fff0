//! The watch on migrations.

use futures::{Stream, StreamExt, stream};
use kube::{
    Api,
    api::{ApiResource, DynamicObject},
    runtime::watcher,
};
use tokio::time::sleep;

use super::Operator;
use crate::{backoff, text};

impl Operator {
    /// Lists afresh after any error, since kube's watcher would otherwise retry a dead resourceVersion for ever.
    pub(super) fn watch(
        &self,
        resource: &ApiResource,
    ) -> impl Stream<Item = watcher::Result<watcher::Event<DynamicObject>>> + use<> {
        let (cluster, resource) = (self.cluster.clone(), resource.clone());
        let start = move || {
            let (cluster, resource) = (cluster.clone(), resource.clone());
            let api = async move { Api::<DynamicObject>::all_with(cluster.kube_client().await, &resource) };
            stream::once(api).flat_map(|api| watcher(api, watcher::Config::default())).boxed()
        };
        let state = (start(), start, 0_u32, self.health.clone());
        self.health.watch_trouble(Some("listing migrations".into()));
        stream::unfold(state, async |(mut events, start, mut failures, health)| {
            loop {
                match events.next().await? {
                    Ok(event) => {
                        if matches!(event, watcher::Event::Apply(_)) {
                            failures = 0;
                        }
                        return Some((Ok(event), (events, start, failures, health)));
                    }
                    Err(watcher::Error::WatchError(status)) if status.code == 410 => {
                        sleep(backoff::delay(0, backoff::LONGEST)).await;
                        events = start();
                    }
                    Err(error) => {
                        let trouble = format!("can't watch migrations: {}", text::clip(&text::root_cause(&error), 500));
                        tracing::warn!("{trouble}");
                        health.watch_trouble(Some(trouble));
                        sleep(backoff::delay(failures, backoff::LONGEST)).await;
                        failures = failures.saturating_add(1);
                        events = start();
                    }
                }
            }
        })
    }
}

//! Follows which namespaces a `namespaceSelector` picks.

use std::{collections::HashSet, sync::Arc};

use tokio::sync::{Notify, mpsc};

use super::{
    Migration,
    feed::{FeedEvent, Subscription},
};
use crate::{
    cluster::{Collection, Obstacle},
    sync::Lock,
};

impl Migration {
    /// Returns once the namespaces are known. Each that later comes into or goes out of scope is sent to `moved`.
    pub(super) async fn follow_namespaces(
        self: &Arc<Self>,
        moved: mpsc::UnboundedSender<String>,
    ) -> Option<Subscription> {
        let selector = self.definition.spec.namespace_selector.clone().filter(|_| !self.reverts())?;
        let known = Arc::new(Notify::new());
        let (migration, tell_known) = (self.clone(), known.clone());
        let being_listed: Lock<Option<HashSet<String>>> = Lock::default();
        let subscription = self.engine.feeds.subscribe(Collection::namespaces(), move |event| {
            let selected = &migration.definition.selected_namespaces;
            let mut changed = Vec::new();
            match event {
                FeedEvent::ListStarted => *being_listed.lock() = Some(HashSet::new()),
                FeedEvent::Seen(namespace) => {
                    let (name, picked) = (&namespace.name, selector.matches(&namespace.labels));
                    let set =
                        |set: &mut HashSet<String>| if picked { set.insert(name.clone()) } else { set.remove(name) };
                    if being_listed.lock().as_mut().map(set).is_none() && selected.lock().as_mut().is_some_and(set) {
                        changed.push(name.clone());
                    }
                }
                FeedEvent::Deleted(namespace) => drop(selected.lock().as_mut().map(|set| set.remove(&namespace.name))),
                FeedEvent::ListEnded => {
                    let now = being_listed.lock().take().unwrap_or_default();
                    changed.extend(selected.lock().replace(now.clone()).iter().flat_map(|before| before ^ &now));
                    migration.engine.announce_new_reach(&migration.definition);
                    tell_known.notify_one();
                }
                FeedEvent::Healthy => migration.set_namespace_obstacle(None),
                FeedEvent::Failing(error) => {
                    migration
                        .set_namespace_obstacle(Some(error.obstacle("watch namespaces for spec.namespaceSelector")));
                }
            }
            for name in changed {
                migration.engine.announce_new_reach(&migration.definition);
                moved.send(name).ok();
            }
        });
        known.notified().await;
        Some(subscription)
    }

    fn set_namespace_obstacle(&self, obstacle: Option<Obstacle>) {
        self.ledger.lock().namespace_obstacle = obstacle;
        self.report_now();
    }
}

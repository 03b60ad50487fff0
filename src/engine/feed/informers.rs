//! The informers that run, each shared by all who want its collection, and the limit on their number.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use super::informer::{Following, Handle, InformerEvent, InformerThrottle, Subscription};
use crate::{
    api::{Blocker, Reason},
    cluster::{ApiError, Cluster, Collection},
    common::sync::Lock,
};

/// A migration that needs more new watches than this must leave a fifth of the limit to the others.
const FEW_WATCHES: usize = 100;

pub struct Informers {
    cluster: Cluster,
    pub following: Following,
    limit: usize,
    running: Lock<Running>,
}

type Running = HashMap<Collection, Weak<Handle>>;

impl Informers {
    pub fn new(cluster: Cluster, following: Following, limit: usize) -> Self {
        Self { cluster, following, limit, running: Lock::default() }
    }

    /// For the few watches that a run needs besides its targets'. They count towards the limit, but are never refused.
    pub(super) fn subscribe(
        &self,
        collection: Collection,
        on_event: impl FnMut(InformerEvent) + Send + 'static,
    ) -> Subscription {
        self.share_or_start(&mut self.running.lock(), collection, &Arc::default()).subscribe(on_event)
    }

    /// The informers for each of some kinds: all of them, or none.
    pub(super) fn reserve(&self, kinds: Vec<Vec<Collection>>) -> Result<Vec<Vec<Arc<Handle>>>, Blocker> {
        let running = &mut *self.running.lock();
        running.retain(|_, informer| informer.strong_count() > 0);
        let wanted = kinds.iter().flatten().filter(|collection| !running.contains_key(collection)).count();
        let room = room_for(wanted, running.len(), self.limit);
        if wanted > room {
            return Err(Blocker::new(
                Reason::TooManyWatches,
                format!(
                    "This migration needs {}, and the operator has room for {room}. With rights in single namespaces, it needs one for each kind in each of spec.namespaces. Grant the rights in a ClusterRole, migrate fewer namespaces or kinds at a time, or raise the operator's --max-watches and its memory.",
                    if wanted == 1 { "another watch".into() } else { format!("{wanted} watches") }
                ),
            ));
        }
        let of_kind = |collections: Vec<_>| {
            let throttle = Arc::default();
            collections.into_iter().map(|collection| self.share_or_start(running, collection, &throttle)).collect()
        };
        Ok(kinds.into_iter().map(of_kind).collect())
    }

    /// Whether our rights allow an informer for the collection. A proxy may refuse in words that are not RBAC's.
    pub(super) async fn may_follow(&self, collection: &Collection) -> Result<bool, ApiError> {
        let attempt = async {
            let revision = self.cluster.revision_of(collection).await?;
            match self.following {
                Following::Watch => self.cluster.watch(collection, &revision).await.map(drop),
                Following::ListOnce => Ok(()),
            }
        };
        match attempt.await {
            Err(error) if error.is_refusal() => Ok(false),
            answer => answer.map(|()| true),
        }
    }

    /// Whether half the limit is used up.
    pub(super) fn is_crowded(&self) -> bool {
        self.running.lock().values().filter(|informer| informer.strong_count() > 0).count() > self.limit / 2
    }

    fn share_or_start(
        &self,
        running: &mut Running,
        collection: Collection,
        throttle: &Arc<InformerThrottle>,
    ) -> Arc<Handle> {
        running.get(&collection).and_then(Weak::upgrade).unwrap_or_else(|| {
            let informer = Handle::start(self.cluster.clone(), collection.clone(), self.following, throttle.clone());
            running.insert(collection, Arc::downgrade(&informer));
            informer
        })
    }
}

fn room_for(wanted: usize, in_use: usize, limit: usize) -> usize {
    let for_others = if wanted > FEW_WATCHES { limit / 5 } else { 0 };
    (limit - for_others).saturating_sub(in_use)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wide_migration_leaves_room_for_narrow_ones() {
        for (wanted, in_use, room) in [(4000, 0, 4000), (101, 4000, 0), (100, 4000, 1000), (1, 5003, 0)] {
            assert_eq!(room_for(wanted, in_use, 5000), room, "{wanted} beside {in_use}");
        }
    }
}

//! Keeps a migration attached to the kinds that its targets name, as CRDs come, change and go.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use tokio::{
    sync::{mpsc, watch},
    time::sleep,
};

use super::{
    Duty, Migration,
    backlog::ScopeId,
    feed::{FeedEvent, Subscription},
    kind::Kind,
};
use crate::{
    api::{Reason, StaleVersions, Target},
    backoff,
    cluster::{Collection, Resolution, Resource, is_built_in},
    object::GroupKind,
};

/// How often targets are looked up while one is missing, or while we may not watch CRDs.
const LONGEST_POLL: Duration = Duration::from_secs(5);

/// Counts reasons to look the targets up again, and how many of them have been dealt with.
#[derive(Clone, Copy, Default)]
pub struct Lookups {
    wanted: u64,
    done: u64,
}

struct Attachment {
    resource: Arc<Resource>,
    scopes: Vec<ScopeId>,
    subscriptions: Vec<(Collection, Subscription)>,
}

impl Migration {
    pub(super) fn look_up_again(&self) {
        self.lookups.send_modify(|lookups| lookups.wanted += 1);
    }

    /// A changed CRD may have a new storage version, so no write goes out until we have looked.
    pub(super) async fn lookups_are_current(&self) {
        self.lookups.subscribe().wait_for(|lookups| lookups.done == lookups.wanted).await.ok();
    }

    pub(super) async fn follow_targets(self: &Arc<Self>) {
        let (tell_moved, mut moved_namespaces) = mpsc::unbounded_channel();
        let _namespaces = self.follow_namespaces(tell_moved).await;
        let targets = if self.reverts() { self.journalled_kinds() } else { self.definition.spec.targets.clone() };
        let (_crds, mut crds_watched) = self.follow_crds(&targets);
        crds_watched.wait_for(Option::is_some).await.ok();

        let needs_crds = self.definition.spec.stale_versions != StaleVersions::Hold;
        let mut attached = BTreeMap::new();
        let mut lookups = self.lookups.subscribe();
        let mut polls = 0;
        loop {
            let wanted = lookups.borrow().wanted;
            let is_complete = self.reattach(self.engine.catalog.resolve(&targets, needs_crds).await, &mut attached);
            self.lookups.send_modify(|lookups| lookups.done = wanted);
            self.report_now();

            let must_poll = !is_complete || *crds_watched.borrow_and_update() == Some(false);
            let mut poll = std::pin::pin!(sleep(backoff::delay(polls, LONGEST_POLL)));
            polls = loop {
                tokio::select! {
                    () = async { drop(lookups.wait_for(|lookups| lookups.wanted > wanted).await) } => break 0,
                    Ok(()) = crds_watched.changed() => break 0,
                    () = &mut poll, if must_poll => break polls.saturating_add(1),
                    Some(namespace) = moved_namespaces.recv() => attached.values().for_each(|kind| kind.rescan(&namespace)),
                }
            };
        }
    }

    /// Also tells whether the watch works, once that is known.
    fn follow_crds(self: &Arc<Self>, targets: &[Target]) -> (Option<Subscription>, watch::Receiver<Option<bool>>) {
        let custom = targets.iter().map(Target::api_group).filter(|group| !is_built_in(group));
        let groups: Vec<String> = custom.map(String::from).collect();
        if groups.is_empty() || self.engine.settings.duty != Duty::Operate {
            return (None, watch::channel(Some(true)).1);
        }
        let (tell, works) = watch::channel(None);
        let (migration, listed) = (self.clone(), AtomicBool::new(false));
        let subscription = self.engine.feeds.subscribe(Collection::crds(), move |event| {
            let say = |works| tell.send_if_modified(|known| known.replace(works) != Some(works));
            match event {
                FeedEvent::Seen(crd) | FeedEvent::Deleted(crd) => {
                    let is_ours =
                        crd.name.split_once('.').is_some_and(|(_, group)| groups.iter().any(|own| own == group));
                    if is_ours && listed.load(Relaxed) {
                        migration.look_up_again();
                    }
                }
                FeedEvent::ListStarted => {}
                FeedEvent::ListEnded => listed.store(true, Relaxed),
                FeedEvent::Healthy => drop(say(true)),
                FeedEvent::Failing(_) => drop(say(false)),
            }
        });
        (Some(subscription), works)
    }

    /// Returns whether every target is resolved.
    fn reattach(self: &Arc<Self>, resolution: Resolution, attached: &mut BTreeMap<GroupKind, Attachment>) -> bool {
        let Resolution { mut resources, mut obstacles, schema_pending } = resolution;
        let is_passing = obstacles.iter().any(|obstacle| obstacle.reason == Reason::Progressing);
        let has_all_schemas = schema_pending.is_empty();
        if !self.previews() && !self.reverts() {
            resources.retain(|kind, _| !schema_pending.contains_key(kind));
            obstacles.extend(schema_pending.into_values());
        }
        if self.reverts() {
            // A deleted CRD takes its objects along, so this is no obstacle. The summary names such kinds.
            obstacles.retain(|obstacle| obstacle.reason != Reason::KindNotFound);
        }
        let is_outdated = |kind: &GroupKind, old: &mut Attachment| match resources.get(kind) {
            Some(resource) => *resource != old.resource,
            None => !(is_passing && is_built_in(&kind.group)),
        };
        let outdated: Vec<_> = attached.extract_if(.., is_outdated).collect();
        let is_complete = obstacles.is_empty() && has_all_schemas;
        for (id, resource) in resources {
            attached.entry(id).or_insert_with(|| self.attach(resource));
        }
        let mut ledger = self.ledger.lock();
        ledger.scopes.retain(|id, _| !outdated.iter().any(|(_, old)| old.scopes.contains(id)));
        ledger.target_obstacles = Some(obstacles);
        is_complete
    }

    fn attach(self: &Arc<Self>, resource: Arc<Resource>) -> Attachment {
        let kind = Arc::new(Kind::new(resource.clone()));
        let mut attachment = Attachment { resource, scopes: Vec::new(), subscriptions: Vec::new() };
        if self.reverts() {
            attachment.scopes.push(self.admit_journalled(kind));
            return attachment;
        }
        // Listing only the given namespaces is what lets Roles there suffice.
        let mut namespaces = match &self.definition.spec.namespaces {
            Some(listed) if kind.resource.namespaced => listed.iter().map(|name| Some(name.as_str())).collect(),
            _ => vec![None],
        };
        namespaces.sort_unstable();
        namespaces.dedup();
        for namespace in namespaces {
            let scope = self.ledger.lock().add_scope(kind.clone());
            let collection = kind.resource.collection(namespace);
            let (migration, kind) = (self.clone(), kind.clone());
            let subscription =
                self.engine.feeds.subscribe(collection.clone(), move |event| migration.hear(scope, &kind, event));
            attachment.scopes.push(scope);
            attachment.subscriptions.push((collection, subscription));
        }
        attachment
    }
}

impl Attachment {
    fn rescan(&self, namespace: &str) {
        for (collection, subscription) in self.subscriptions.iter().filter(|_| self.resource.namespaced) {
            if collection.namespace.as_deref().is_none_or(|own| own == namespace) {
                subscription.rescan(namespace);
            }
        }
    }
}

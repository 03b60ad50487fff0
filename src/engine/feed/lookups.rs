//! Tells when a run must look its targets up again, and holds back the writes that depend on the answer.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use tokio::sync::watch;

use super::informer::{Following, InformerEvent, Subscription};
use crate::{
    api::{Spec, Target},
    cluster::{Collection, Resource, is_built_in},
    common::sync::Lock,
    engine::context::Context,
    object::Metadata,
    sources::watched_by,
};

#[derive(Default)]
pub struct Lookups(watch::Sender<Counts>);

#[derive(Default)]
struct Counts {
    requested: u64,
    answered: u64,
    /// The number of the last request that is about all kinds, and of the last about each CRD.
    about_all: u64,
    about_crds: HashMap<String, u64>,
}

/// Requests a lookup whenever a CRD in one of the targets' groups or one of the spec's sources changes, or a missing
/// namespace comes.
pub(super) struct Triggers {
    context: Arc<Context>,
    /// Whether each watch works, once that is known.
    works: watch::Sender<Vec<Option<bool>>>,
    changes: watch::Receiver<Vec<Option<bool>>>,
    subscriptions: Vec<(Collection, Subscription)>,
    /// Those in which something of ours may have changed since `take_changed`.
    changed: Arc<Lock<HashSet<Collection>>>,
    /// Those whose CRDs are watched.
    groups: BTreeSet<String>,
}

impl Lookups {
    pub fn request_for_all(&self) {
        self.0
            .send_modify(|counts| (counts.requested, counts.about_all) = (counts.requested + 1, counts.requested + 1));
    }

    pub fn request_for(&self, crd: String) {
        self.0.send_modify(|counts| {
            counts.requested += 1;
            counts.about_crds.insert(crd, counts.requested);
        });
    }

    /// A CRD may have a new storage version, or a manifest a new field, so every write waits for this.
    pub async fn answered_for(&self, resource: &Resource) {
        let is_answered = |counts: &Counts| {
            counts.answered >= counts.about_all
                && (counts.about_crds.is_empty() || !counts.about_crds.contains_key(&resource.crd_name()))
        };
        self.0.subscribe().wait_for(is_answered).await.ok();
    }

    /// A lookup answers only the requests that came before it began.
    pub(super) async fn answer<T>(&self, lookup: impl Future<Output = T>) -> T {
        let requested = self.0.borrow().requested;
        let result = lookup.await;
        self.0.send_modify(|counts| {
            counts.answered = requested;
            counts.about_crds.retain(|_, request| *request > requested);
        });
        result
    }

    pub(super) async fn requested(&self) {
        self.0.subscribe().wait_for(|counts| counts.answered < counts.requested).await.ok();
    }
}

impl Triggers {
    /// Returns when each watch has started or failed.
    pub async fn start(context: &Arc<Context>, sources: Option<&Spec>, missing_namespaces: &[String]) -> Self {
        let (works, changes) = watch::channel(Vec::new());
        let (subscriptions, changed, groups) = Default::default();
        let mut triggers = Self { context: context.clone(), works, changes, subscriptions, changed, groups };
        let for_all = |lookups: &Lookups, _: &str| lookups.request_for_all();
        for (collection, is_source) in sources.into_iter().flat_map(watched_by) {
            triggers.watch(collection, is_source, for_all);
        }
        if !missing_namespaces.is_empty() {
            let missing = missing_namespaces.to_vec();
            triggers.watch(Collection::namespaces(), move |namespace| missing.contains(&namespace.name), for_all);
        }
        triggers.started().await;
        triggers
    }

    /// Adds the groups that are new. Returns when their watch has started or failed.
    pub async fn watch_crds_of(&mut self, targets: &[Target]) {
        let custom = targets.iter().map(Target::api_group).filter(|group| !is_built_in(group));
        let new: BTreeSet<_> = custom.filter(|group| !self.groups.contains(*group)).map(String::from).collect();
        if new.is_empty() {
            return;
        }
        self.groups.extend(new.clone());
        let is_ours = move |crd: &Metadata| crd.name.split_once('.').is_some_and(|(_, group)| new.contains(group));
        self.watch(Collection::crds(), is_ours, |lookups, crd| lookups.request_for(crd.into()));
        self.started().await;
    }

    /// Includes those whose watch does not work.
    pub fn take_changed(&mut self) -> HashSet<Collection> {
        let mut changed = std::mem::take(&mut *self.changed.lock());
        let works = self.works.borrow();
        let failing = self.subscriptions.iter().zip(works.iter()).filter(|(_, works)| **works != Some(true));
        changed.extend(failing.map(|((collection, _), _)| collection.clone()));
        changed
    }

    /// Otherwise the run must poll.
    pub fn all_work(&mut self) -> bool {
        !self.changes.borrow_and_update().contains(&Some(false))
    }

    /// Returns when a watch has failed or recovered.
    pub async fn changed(&mut self) {
        self.changes.changed().await.ok();
    }

    async fn started(&mut self) {
        self.changes.wait_for(|works| works.iter().all(Option::is_some)).await.ok();
    }

    fn watch(
        &mut self,
        collection: Collection,
        is_ours: impl Fn(&Metadata) -> bool + Send + 'static,
        request: fn(&Lookups, &str),
    ) {
        let informers = &self.context.engine.informers;
        if informers.following == Following::ListOnce {
            return;
        }
        let works = self.works.clone();
        let position = self.subscriptions.len();
        works.send_modify(|works| works.push(None));
        let context = self.context.clone();
        let (changed, own) = (self.changed.clone(), collection.clone());
        let mut is_listed = false;
        let subscription = informers.subscribe(collection.clone(), move |event| {
            let note_change = || _ = changed.lock().insert(own.clone());
            let say = |now| _ = works.send_if_modified(|works| works[position].replace(now) != Some(now));
            match event {
                InformerEvent::Applied(page) | InformerEvent::Deleted(page) => {
                    for object in page.iter().filter(|object| is_listed && is_ours(object)) {
                        note_change();
                        request(&context.lookups, &object.name);
                    }
                }
                InformerEvent::ListStarted | InformerEvent::Rescanned => {}
                InformerEvent::Listed => {
                    note_change();
                    // A later list shows a deletion only by what it lacks.
                    if is_listed {
                        context.lookups.request_for_all();
                    }
                    is_listed = true;
                }
                InformerEvent::Healthy => say(true),
                InformerEvent::Failing(_) => say(false),
            }
        });
        self.subscriptions.push((collection, subscription));
    }
}

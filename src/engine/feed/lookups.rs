//! Tells when a run must look its targets up again, and holds back the writes that depend on the answer.

use std::{collections::HashMap, sync::Arc};

use tokio::sync::watch;

use super::informer::{Following, InformerEvent, Subscription};
use crate::{
    api::{ManifestSource, Target},
    cluster::{Collection, Resource, is_built_in},
    engine::context::Context,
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

/// Requests a lookup whenever a CRD in one of the targets' groups or a ConfigMap of `spec.manifests` changes, or a missing
/// namespace comes.
pub(super) struct Triggers {
    /// Whether each watch works, once that is known.
    works: watch::Sender<Vec<Option<bool>>>,
    changes: watch::Receiver<Vec<Option<bool>>>,
    subscriptions: Vec<Subscription>,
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
    pub async fn start(
        context: &Arc<Context>,
        targets: &[Target],
        manifests: &[ManifestSource],
        missing_namespaces: &[String],
    ) -> Self {
        let (works, changes) = watch::channel(Vec::new());
        let mut triggers = Self { works, changes, subscriptions: Vec::new() };
        if context.engine.informers.following == Following::ListOnce {
            return triggers;
        }
        let custom = targets.iter().map(Target::api_group).filter(|group| !is_built_in(group));
        let groups: Vec<String> = custom.map(String::from).collect();
        if !groups.is_empty() {
            let is_ours =
                move |crd: &str| crd.split_once('.').is_some_and(|(_, group)| groups.iter().any(|own| own == group));
            triggers.watch(context, Collection::crds(), is_ours, |lookups, crd| lookups.request_for(crd.into()));
        }
        let for_all = |lookups: &Lookups, _: &str| lookups.request_for_all();
        for config_map in manifests.iter().map(|source| source.config_map.clone()) {
            triggers.watch(
                context,
                Collection::config_maps(&config_map.namespace),
                move |name| name == config_map.name,
                for_all,
            );
        }
        if !missing_namespaces.is_empty() {
            let missing = missing_namespaces.to_vec();
            triggers.watch(
                context,
                Collection::namespaces(),
                move |name| missing.iter().any(|own| own == name),
                for_all,
            );
        }
        triggers.changes.wait_for(|works| works.iter().all(Option::is_some)).await.ok();
        triggers
    }

    /// Otherwise the run must poll.
    pub fn all_work(&mut self) -> bool {
        !self.changes.borrow_and_update().contains(&Some(false))
    }

    /// Returns when a watch has failed or recovered.
    pub async fn changed(&mut self) {
        self.changes.changed().await.ok();
    }

    fn watch(
        &mut self,
        context: &Arc<Context>,
        collection: Collection,
        is_ours: impl Fn(&str) -> bool + Send + 'static,
        request: fn(&Lookups, &str),
    ) {
        let works = self.works.clone();
        let position = self.subscriptions.len();
        works.send_modify(|works| works.push(None));
        let informers = &context.engine.informers;
        let context = context.clone();
        let mut is_listed = false;
        self.subscriptions.push(informers.subscribe(collection, move |event| {
            let say = |now| _ = works.send_if_modified(|works| works[position].replace(now) != Some(now));
            match event {
                InformerEvent::Applied(page) | InformerEvent::Deleted(page) => {
                    let changed = page.iter().filter(|object| is_listed && is_ours(&object.name));
                    for object in changed {
                        request(&context.lookups, &object.name);
                    }
                }
                InformerEvent::ListStarted => {}
                // A later list shows a deletion only by what it lacks.
                InformerEvent::Listed if is_listed => context.lookups.request_for_all(),
                InformerEvent::Listed => is_listed = true,
                InformerEvent::Healthy => say(true),
                InformerEvent::Failing(_) => say(false),
            }
        }));
    }
}
